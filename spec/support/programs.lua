-- Random elementwise programs, drawn with math.random and built twice over the same operands: step by step on
-- tensors, which is the oracle, and as a lazy expression. A pair is {eager, lazy}.
local random = require("spec.support.model_random")
local support = require("spec.support")
local wn = support.wn
local draw, choice, chance = math.random, random.choice, random.chance

local programs = {}

local function words(text)
  local list = {}
  for word in text:gmatch("%S+") do
    list[#list + 1] = word
  end
  return list
end

local UNARY =
  words([[neg abs sign square relu floor round reciprocal sqrt exp log1p sin tanh erf sigmoid gelu silu
  softplus isnan isfinite logical_not bitwise_not]])
local BINARY =
  words([[add add sub sub mul mul mul div div floor_divide remainder pow minimum maximum logaddexp eq
  ne lt le gt ge logical_and logical_xor bitwise_and bitwise_or bitwise_left_shift]])
local NUMBERS = { 0, 1, 2, 3, -1, 100, 300, 0.1, 0.5, -2.5, 1e-3, 70000.5, true }

function programs.dtype() return chance(0.4) and "float32" or choice(support.dtypes) end

local function dense(shape, dtype)
  local x = wn.randn(shape)
  if dtype == "bool" then return x:gt(0) end
  return (dtype:find("float") and x * 3 or x:abs() * 40 + 1):to(dtype)
end

local function resized(shape, dim, size)
  local other = { table.unpack(shape) }
  other[dim] = size
  return other
end

local function permutation(count) return wn.randperm(count) end

-- Views without repeats, which can be written.
local views = {
  dense,
  dense,
  function(shape, dtype) return dense(shape, dtype):transpose(1, -1):clone():transpose(1, -1) end,
  function(shape, dtype) return dense(shape, dtype):flip(draw(#shape)) end,
  function(shape, dtype)
    return dense(resized(shape, #shape, shape[#shape] + 3), dtype):narrow(-1, 2, shape[#shape])
  end,
  function(shape, dtype) return dense(shape, dtype)[permutation(shape[1])] end,
  function(shape, dtype) return dense(shape, dtype):index_view(-1, permutation(shape[#shape])) end,
  function(shape, dtype)
    return dense(resized(shape, 1, 2 * shape[1]), dtype)[permutation(2 * shape[1]):le(shape[1])]
  end,
}

function programs.target(shape, dtype) return choice(views)(shape, dtype) end

-- A tensor that broadcasts to the shape.
local function operand(shape, dtype)
  if chance(0.05) then return wn.tensor(choice(NUMBERS)):to(dtype) end
  local own = { table.unpack(shape, chance(0.15) and draw(#shape) or 1) }
  if chance(0.25) then own[draw(#own)] = 1 end
  if chance(0.05) then return wn.codebook(dense({ 5 }, "float32"), wn.randint(1, 5, own)) end
  return programs.target(own, dtype)
end

-- Applies a function to the eager and to the lazy sides of some pairs. They must fail alike, but that a zero
-- divisor is found only when the expression is evaluated.
local function both(apply, ...)
  local eager, lazy = {}, {}
  for i, pair in ipairs({ ... }) do
    eager[i], lazy[i] = pair[1], pair[2]
  end
  local function finished(arguments, evaluates)
    local result = apply(table.unpack(arguments))
    if evaluates and wn.is_tensor(result) then result:clone() end
    if support.device ~= "cpu" then wn.cuda.synchronize() end
    return result
  end
  local ok, want = pcall(finished, eager)
  local is_late = not ok and want:find("division by zero")
  local lazy_ok, got = pcall(finished, lazy, is_late)
  assert(ok == lazy_ok, tostring(ok and got or want))
  assert(ok or is_late or want == got, ok or want .. " became " .. got)
  return ok and wn.is_tensor(want) and { want, got } or nil
end

local function plain(value) return { value, value } end

local function step(pairs_so_far, shape)
  local function earlier() return pairs_so_far[math.max(draw(#pairs_so_far), draw(#pairs_so_far))] end
  local function any()
    if chance(0.3) then return plain(choice(NUMBERS)) end
    return chance(0.5) and earlier() or plain(operand(shape, programs.dtype()))
  end
  local last, kind, dtype, alpha = pairs_so_far[#pairs_so_far], draw(12), programs.dtype(), draw(3)
  local function bool(x) return wn.ne(x, 0) end
  if kind <= 2 then return both(wn[choice(UNARY)], last) end
  if kind <= 6 then return both(wn[choice(BINARY)], last, any()) end
  if kind == 7 then return both(wn[choice(BINARY)], any(), last) end
  if kind == 8 then
    return both(function(x) return x:to(dtype) end, last)
  end
  if kind == 9 then
    return both(function(c, a, b) return wn.where(bool(c), a, b) end, earlier(), last, any())
  end
  if kind == 10 then return both(wn.clamp, last, any(), any()) end
  if kind == 11 then
    return both(function(a, b) return wn.add(a, b, { alpha = alpha }) end, last, any())
  end
  return both(function(x, m, v) return x:masked_fill(bool(m), v) end, last, earlier(), plain(choice(NUMBERS)))
end

-- A pair of the given shape, of up to `length` steps, whose first operand is `first` if that is given.
function programs.pair(shape, length, first)
  first = first or programs.target(shape, programs.dtype())
  local made = { { first, first:lazy() } }
  for _ = 1, draw(length) do
    made[#made + 1] = step(made, shape)
  end
  return made[#made]
end

local PLAIN_UNARY = words("neg abs square relu reciprocal isnan logical_not")
local PLAIN_BINARY =
  words("add sub mul div minimum maximum eq ne lt le gt ge logical_and logical_or logical_xor")
local ODD_VALUES = { 0.0, -0.0, 1, math.huge, 0 / 0 }

-- The same of plain float32 arithmetic and masks, which the CPU keeps in registers, with ties, zeros and NaN.
function programs.plain_pair(shape, length, first)
  local function leaf()
    local x = operand(shape, chance(0.85) and "float32" or choice({ "bool", "float16", "int32" }))
    if x.dtype ~= "float32" or x.ndim == 0 or x:is_codebook() then return x end
    return x:masked_fill_(x:abs():lt(1), choice(ODD_VALUES))
  end
  first = first or programs.target(shape, "float32")
  local made = { { first, first:lazy() } }
  local function any()
    if chance(0.3) then return plain(choice({ 0, -0.0, 1, 0.5, -2 })) end
    return chance(0.5) and choice(made) or plain(leaf())
  end
  for _ = 1, draw(length) do
    local kind, last, next_pair = draw(8), made[#made]
    if kind == 1 then
      next_pair = both(wn[choice(PLAIN_UNARY)], last)
    elseif kind == 2 then
      next_pair = both(function(c, a, b) return wn.where(wn.gt(c, 0), a, b) end, last, any(), any())
    elseif kind == 3 then
      next_pair = both(function(x) return x:to("float32") end, last)
    else
      local pair = chance(0.7) and { last, any() } or { any(), last }
      next_pair = both(wn[choice(PLAIN_BINARY)], table.unpack(pair))
    end
    made[#made + 1] = next_pair
  end
  return made[#made]
end

-- A pair of masks, which are sometimes sparse.
function programs.mask(shape)
  local x, density = wn.rand(shape), choice({ 0.02, 0.5, 0.5, 0.95 })
  return { x:lt(density), x:lazy():lt(density) }
end

-- The same view of both sides, or nil if it is a Lua value or an error.
function programs.view(pair)
  local shape = pair[1].shape
  local dim, other = draw(#shape), draw(#shape)
  local size, first = shape[dim], draw(shape[dim])
  local index, mask = wn.randint(1, size, { draw(2 * size) }), wn.rand(shape[1]):lt(0.6)
  local positions = wn.randint(1, size, resized(shape, dim, draw(3)))
  local key = { { step = choice({ -2, -1, 2, 3 }) }, wn.newaxis }
  return both(
    choice({
      function(x) return x:narrow(dim, first, size - first + 1) end,
      function(x) return x:select(dim, first) end,
      function(x) return x:transpose(dim, other) end,
      function(x) return x:flip(dim) end,
      function(x) return x:unsqueeze(dim):squeeze() end,
      function(x) return x:expand(2, table.unpack(shape)) end,
      function(x) return x:unfold(dim, math.min(size, 2), 1) end,
      function(x) return x:diagonal(1, dim, other) end,
      function(x) return x:flatten() end,
      function(x) return x:index_view(dim, index) end,
      function(x) return x:gather_view(dim, positions) end,
      function(x) return x:index_select(dim, index) end,
      function(x) return x:gather(dim, positions) end,
      function(x) return x[mask] end,
      function(x) return x[{ mask, wn.ellipsis }] end,
      function(x) return x[key] end,
    }),
    pair
  )
end

-- The same values, by an expression with so many live at once that it is evaluated in small panels.
function programs.widened(e)
  local terms, forward, backward = {}, 0, 0
  for i = 1, 70 do
    terms[i] = e:to("float64") + i
  end
  for i = 1, #terms do
    forward, backward = forward + terms[i], backward + terms[#terms + 1 - i]
  end
  return wn.where(forward:eq(backward), e, e)
end

-- Equal dtypes, shapes and values, where NaN equals NaN and 0.0 is not -0.0. It uses no expression itself.
function programs.identical(got, want)
  if not wn.is_tensor(want) then return support.same(got, want) end
  assert(not wn.is_lazy(got) and got.dtype == want.dtype, got.dtype .. " is not " .. want.dtype)
  support.same(got.shape, want.shape)
  got, want = got:to("cpu"):reshape(-1), want:to("cpu"):reshape(-1)
  local is_same = (got:eq(want) & (1 / got):eq(1 / want)) | (got:isnan() & want:isnan())
  if is_same:all() then return end
  local at = is_same:argmin()
  error(("element %d is %s, not %s"):format(at, got[at], want[at]), 2)
end

return programs

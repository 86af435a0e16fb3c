-- Seeded random programs, lazy against eager, into every sink.
local programs = require("spec.support.programs")
local random = require("spec.support.model_random")
local support = require("spec.support")
local wn, identical = support.wn, programs.identical
local draw, choice, chance = math.random, random.choice, random.chance

local EPSILON = { float16 = 1e-3, bfloat16 = 8e-3, float32 = 2e-6, float64 = 1e-12 }

local function as_tensor(value)
  return wn.is_tensor(value) and value or wn.tensor({ value }, { dtype = "float64" })
end

-- Float totals may differ by rounding, in proportion to `scale`, the same total of magnitudes.
local function close(got, want, scale, dtype)
  if not EPSILON[dtype] then return identical(got, want) end
  got, want = as_tensor(got):to("float64"), as_tensor(want):to("float64")
  support.same(got.shape, want.shape)
  local allowed = as_tensor(scale):to("float64") * EPSILON[dtype] + 1e-7
  local is_close = (got - want):abs():le(allowed) | got:eq(want) | ~allowed:isfinite()
  assert(is_close:all(), "the totals differ by more than rounding")
end

-- Finite and moderate, so that the order of a total cannot decide whether it overflows.
local function tamed(pair)
  local function tame(x) return x.dtype:find("float") and x:masked_fill(x:isnan(), 1):clamp(-8, 8) or x end
  return { tame(pair[1]), tame(pair[2]) }
end

local function some_dims(ndim)
  local dims = {}
  for dim = 1, ndim do
    if chance(0.5) then dims[#dims + 1] = dim end
  end
  return #dims > 0 and dims or nil
end

local function check_reductions(pair, dims)
  local x, e = pair[1], pair[2]
  for _, name in ipairs({ "any", "all", "count_nonzero" }) do
    identical(e[name](e, dims), x[name](x, dims))
  end
  for _, name in ipairs({ "amin", "amax", "argmin", "argmax" }) do
    local ok, want = pcall(x[name], x, dims)
    local lazy_ok, got = pcall(e[name], e, dims)
    assert(ok == lazy_ok, tostring(got))
    if ok then support.same(got, want) end
  end
end

local function check_totals(pair, dims)
  local x, e = pair[1], pair[2]
  local size = x:to("float64"):abs()
  close(e:sum(dims), x:sum(dims), size:sum(dims), x.dtype)
  identical(e:sum(dims, { dtype = "int32" }), x:sum(dims, { dtype = "int32" }))
  close(
    e:logsumexp(dims),
    x:logsumexp(dims),
    size:logsumexp(dims) + 1,
    EPSILON[x.dtype] and x.dtype or "float32"
  )
  if not EPSILON[x.dtype] then return identical(e:prod(dims), x:prod(dims)) end
  close(e:mean(dims), x:mean(dims), size:mean(dims), x.dtype)
  close(e:var(dims), x:var(dims), size:square():mean(dims) * 2 + size:var(dims), x.dtype)
end

local function split_rows(rows)
  local lengths = {}
  while rows > 0 do
    lengths[#lengths + 1] = draw(0, chance(0.8) and math.min(rows, 9) or rows)
    rows = rows - lengths[#lengths]
  end
  return lengths
end

-- Runs a write with each side as the source, into equal targets.
local function check_write(pair, shape, dtype, write)
  local got = programs.target(shape, dtype)
  local want = got:clone()
  write(want, pair[1])
  write(got, pair[2])
  identical(got, want)
end

-- Whole numbers, so that no order of adding rounds.
local function whole(pair) return { pair[1]:to("int8"):to("float32"), pair[2]:to("int8"):to("float32") } end

-- Each takes `make`, which gives a random pair of a shape, perhaps over a first operand.
local sinks = {}

function sinks.clone(shape, make)
  local pair = make(shape)
  identical(pair[2]:clone(), pair[1]:clone())
end

function sinks.views(shape, make)
  local pair = make(shape)
  for _ = 1, 3 do
    pair = pair[1]:numel() > 0 and pair[1]:numel() < 200000 and programs.view(pair) or pair
    identical(pair[2]:clone(), pair[1]:clone())
  end
end

function sinks.reductions(shape, make) check_reductions(make(shape), some_dims(#shape)) end
function sinks.totals(shape, make) check_totals(tamed(make(shape)), some_dims(#shape)) end

function sinks.segment_reduce(shape, make)
  local pair, lengths = make(shape), split_rows(shape[1])
  local how = choice({ "max", "argmin", "sum" })
  if how == "sum" then pair = whole(pair) end
  support.same(pair[2]:segment_reduce(how, lengths), pair[1]:segment_reduce(how, lengths))
end

sinks["masks and selections"] = function(shape, make)
  local pair, bits = make(shape), make({ table.unpack(shape, 1, draw(#shape)) })
  local mask = chance(0.5) and programs.mask(bits[1].shape) or { bits[1]:gt(1), bits[2]:gt(1) }
  local want = pair[1]:masked_select(mask[1])
  identical(pair[2]:masked_select(mask[draw(2)]), want)
  identical(pair[1]:masked_select(mask[2], { mask_len = #want }), want)
  identical(pair[1][mask[2]]:clone(), want)
  identical(pair[2][mask[draw(2)]]:clone(), want)
  identical(pair[2]:argwhere(), pair[1]:argwhere())
  identical(mask[2]:nonzero(), (mask[1]:nonzero()))
end

sinks["reductions under a mask"] = function(shape, make)
  local pair, mask = make(shape), programs.mask({ table.unpack(shape, 1, draw(#shape)) })
  local dims = chance(0.2) and 1 or nil
  check_reductions({ pair[1][mask[1]], pair[2][mask[2]] }, dims)
  pair = tamed(pair)
  check_totals({ pair[1][mask[1]], pair[2][mask[2]] }, dims)
end

sinks["copy_ and assignment"] = function(shape, make)
  local dtype, index = programs.dtype(), wn.randint(1, shape[1], { shape[1] })
  check_write(make(shape), shape, dtype, wn.copy_)
  check_write(make({ table.unpack(shape, draw(#shape)) }), shape, dtype, wn.copy_)
  check_write(make(shape), shape, dtype, function(x, source) x[index] = source end)
  local mask = programs.mask({ table.unpack(shape, 1, draw(#shape)) })
  check_write(mask, shape, dtype, function(x, m) x[m] = 1 end)
  local rows = wn.zeros(shape)[mask[1]].shape
  if rows[1] > 0 then check_write(make(rows), shape, dtype, function(x, source) x[mask[2]] = source end) end
end

sinks["in-place arithmetic"] = function(shape, make)
  local pair, name = make(shape), choice({ "add", "mul", "maximum", "lt" })
  local x = programs.target(shape, choice({ pair[1].dtype, "float16", "float32", "float64" }))
  local want = x[name](x, pair[1]):to(x.dtype)
  identical(x[name .. "_"](x, pair[2]), want)
end

function sinks.scatters(shape, make)
  local pair, dim = whole(make(shape)), draw(#shape)
  local index, positions = wn.randint(1, shape[dim], { shape[dim] }), wn.randint(1, shape[dim], shape)
  local how = choice({ "sum", "amax", "amin", "mean" })
  local function check(write)
    check_write(pair, shape, "float32", function(x, source) write(x:round_(), source) end)
  end
  check(function(x, source) x:index_add_(dim, index, source, { alpha = 2 }) end)
  check(function(x, source) x:scatter_(dim, positions, source) end)
  check(
    function(x, source) x:scatter_reduce_(dim, positions, source, how, { include_self = how == "sum" }) end
  )
end

sinks["writes into an operand"] = function(shape, make)
  local x, index = programs.target(shape, programs.dtype()), wn.randint(1, shape[1], { shape[1] })
  local pair = make(shape, choice({ x, x:flip(-1), x[index], x[{ { 1 } }]:expand(shape) }))
  local want = x:clone()
  if chance(0.5) then
    want:copy_(pair[1])
    identical(x:copy_(pair[2]), want)
  else
    want[index] = pair[1]
    identical(x:index_copy_(1, index, pair[2]:to(x.dtype)), want)
  end
end

local function small_shape()
  local shape = random.list(draw(3), function() return draw(5) end)
  if chance(0.4) then shape[draw(#shape)] = draw(6, 150) end
  return shape
end

local LARGE =
  { { 40001 }, { 700, 64 }, { 33, 1500 }, { 300, 130 }, { 9000, 5 }, { 25, 17, 100 }, { 2, 3, 7000 } }
local THREADED = { { 300007 }, { 5000, 64 }, { 70, 33, 128 } }

local function run(sink, rounds, choose_shape, make)
  for round = 1, rounds do
    math.randomseed(round, #sink)
    wn.manual_seed(round)
    local shape = choose_shape()
    local ok, message = xpcall(sinks[sink], debug.traceback, shape, make)
    if not ok then error(("round %d, [%s]: %s"):format(round, table.concat(shape, ", "), message), 0) end
  end
end

local function narrow_program(shape, first) return programs.pair(shape, 8, first) end

local function plain_program(shape, first) return programs.plain_pair(shape, 10, first) end

local BLOCKS = { { 200 }, { 5, 64 }, { 21, 128 }, { 3, 7, 192 }, { 40, 50 }, { 2, 1100 }, { 3, 1088 } }

local function wide_program(shape, first)
  local pair = programs.pair(shape, 3, first)
  return { pair[1], programs.widened(pair[2]) }
end

local on_cpu = support.device == "cpu"

for _, sink in ipairs(support.sorted_keys(sinks)) do
  describe("random programs into " .. sink, function()
    it("agree with eager ones", function() run(sink, on_cpu and 100 or 8, small_shape, narrow_program) end)

    it("agree over many tiles #cpu", function()
      run(sink, 10, function() return choice(LARGE) end, narrow_program)
    end)

    it("agree in registers #cpu", function()
      run(sink, 60, function() return choice(BLOCKS) end, plain_program)
    end)

    it("agree by panels #cpu", function()
      run(sink, 5, function() return choice(LARGE) end, wide_program)
    end)

    it("agree on three threads #cpu #slow", function()
      local threads = wn.get_num_threads()
      finally(function() wn.set_num_threads(threads) end)
      wn.set_num_threads(3)
      run(sink, 2, function() return choice(THREADED) end, narrow_program)
    end)
  end)
end

-- Seeded random chains of views, selections and writes, run on the engine and on the naive model.
-- WINNOW_TEST_CHAINS sets how many for each dtype. A failure gives its seed and its steps.
local model = require("spec.support.model")
local random = require("spec.support.model_random")
local support = require("spec.support")
local wn = support.wn

local CHAINS = tonumber(os.getenv("WINNOW_TEST_CHAINS")) or (support.device == "cpu" and 100 or 8)
local STEPS, MOST_ELEMENTS, MOST_DIMS = 8, 1500, 6
local draw = math.random

-- The engine's form of an argument.
local function real(value)
  if value == "ellipsis" or value == "newaxis" then return wn[value] end
  if type(value) ~= "table" then return value end
  if getmetatable(value) ~= model then
    local list = {}
    for key, item in pairs(value) do
      list[key] = real(item)
    end
    return list
  end
  if value.expands then return real(value.expands):expand(value.shape) end
  if #value.shape == 0 then return value:values()[1] end
  return wn.tensor(value:values(), { dtype = value.dtype }):view(value.shape)
end

local function show(value)
  if type(value) ~= "table" then return tostring(value) end
  if getmetatable(value) == model then return "tensor" .. show(value.shape) .. show(value:values()) end
  local parts = random.list(math.min(#value, 12), function(i) return show(value[i]) end)
  parts[#parts + 1] = value.step and "step = " .. value.step
  return "{" .. table.concat(parts, ", ") .. "}"
end

local function flatten(value, into)
  if type(value) ~= "table" then
    into[#into + 1] = value
  else
    for _, item in ipairs(value) do
      flatten(item, into)
    end
  end
  return into
end

local function agree(got, want)
  local is_tensor = type(got) == "userdata"
  support.same(is_tensor and got.shape or {}, want.shape)
  support.same(flatten(is_tensor and got:tolist() or got, {}), want:values())
end

local function any_dim(m) return draw(#m.shape) end

local function used_dim(m)
  local dim = any_dim(m)
  return m.shape[dim] > 0 and dim or nil
end

local function leading_mask(m) return random.mask(table.move(m.shape, 1, any_dim(m), 1, {})) end

-- Each gives the arguments of the method of its name, or nothing if none suit.
local arguments = {
  flip = any_dim,
  squeeze = any_dim,
  masked_view = leading_mask,
  unsqueeze = function(m) return draw(#m.shape + 1) end,
  transpose = function(m) return any_dim(m), any_dim(m) end,
  permute = function(m) return random.permutation(#m.shape) end,
  expand = function(m)
    local shape = random.list(#m.shape, function(d) return m.shape[d] == 1 and draw(3) or m.shape[d] end)
    if random.chance(0.3) then table.insert(shape, 1, draw(2)) end
    return shape
  end,
  diagonal = function(m)
    local order = random.permutation(#m.shape)
    if #order > 1 then return draw(-1, 1), order[1], order[2] end
  end,
}

local along_a_dimension = {
  select = function(size) return random.position(size) end,
  unfold = function(size) return draw(math.min(size, 5)), draw(4) end,
  index_view = function(size) return random.index({ draw(size + 1) }, size) end,
  gather_view = function(_, m, dim) return random.gather_index(m.shape, dim) end,
  narrow = function(size)
    local start = draw(size)
    return start, draw(size - start + 1)
  end,
}
for name, rest in pairs(along_a_dimension) do
  arguments[name] = function(m)
    local dim = used_dim(m)
    if dim then return dim, rest(m.shape[dim], m, dim) end
  end
end

local function call(chain, name, ...)
  chain.log[#chain.log + 1] = name .. show({ ... })
  return chain.x[name](chain.x, table.unpack(real({ ... })))
end

local function log_key(chain, what, key)
  chain.log[#chain.log + 1] = what .. show(key)
  local bare = #key == 1 and (type(key[1]) == "number" or getmetatable(key[1]) == model)
  return real(bare and random.chance(0.5) and key[1] or key)
end

-- A view step returns the engine's result and the model's.
local views = {}

for name, make in pairs(arguments) do
  views[name] = function(chain)
    local args = { make(chain.m) }
    if #args > 0 then
      return call(chain, name, table.unpack(args)), chain.m[name](chain.m, table.unpack(args))
    end
  end
end

function views.key(chain)
  local key = random.key(chain.m.shape)
  return chain.x[log_key(chain, "index", key)], chain.m:index(key)
end
views.key_again, views.key_once_more, views.key_too = views.key, views.key, views.key

function views.reshape(chain)
  local shape = random.factors(#chain.m.cells)
  local x, m = call(chain, "reshape", shape), chain.m:reshape(shape)
  return x, wn.shares_memory(x, chain.x) and m or m:clone()
end

function views.split(chain)
  local dim, size = used_dim(chain.m), draw(3)
  if not dim then return end
  local parts = call(chain, "split", size, dim)
  local start = (#parts - 1) * size + 1
  return parts[#parts], chain.m:narrow(dim, start, chain.m.shape[dim] - start + 1)
end

local reads = {}

local twins = { index_select = "index_view", gather = "gather_view", masked_select = "masked_view" }
for twin, view in pairs(twins) do
  reads[twin] = function(chain)
    local args = { arguments[view](chain.m) }
    if #args > 0 then
      agree(call(chain, twin, table.unpack(args)), chain.m[view](chain.m, table.unpack(args)))
    end
  end
end

function reads.clone(chain) agree(call(chain, "clone"), chain.m) end

function reads.take(chain)
  local count = #chain.m.cells
  if count == 0 then return end
  local index = random.index({ draw(4), draw(4) }, count)
  agree(call(chain, "take", index), chain.m:reshape({ count }):index({ index }))
end

function reads.nonzero(chain)
  local got = { call(chain, "nonzero") }
  for d, want in ipairs(chain.m:nonzero()) do
    agree(got[d], want)
  end
end

function reads.sum(chain)
  local total = 0
  for _, value in ipairs(chain.m:values()) do
    total = total + (value == true and 1 or value or 0)
  end
  support.same(call(chain, "to", "float64"):sum(), total)
end

-- A write step returns the places that it writes, their source, the call, and perhaps how values combine.
local writes = {}

local function method(chain, ...)
  local args = { ... }
  return function() call(chain, table.unpack(args)) end
end

function writes.fill(chain)
  local value = random.tensor({}, chain.dtype)
  return chain.m, value, method(chain, "fill_", value)
end

function writes.copy(chain)
  local source = random.tensor(random.narrower(chain.m.shape), chain.dtype)
  if #source.shape > 0 then return chain.m, source, method(chain, "copy_", source) end
end

function writes.copy_overlapping(chain)
  local dim = any_dim(chain.m)
  chain.log[#chain.log + 1] = "copy_ its own flip " .. dim
  return chain.m, chain.m:flip(dim), function() chain.x:copy_(chain.x:flip(dim)) end
end

function writes.assign(chain)
  local key = random.key(chain.m.shape)
  local places = chain.m:index(key)
  local source = random.tensor(random.narrower(places.shape), chain.dtype)
  return places,
    source,
    function() chain.x[log_key(chain, "assign " .. show(source) .. " at ", key)] = real(source) end
end
writes.assign_again = writes.assign

function writes.assign_masked(chain)
  local mask = leading_mask(chain.m)
  local places = chain.m:masked_view(mask)
  local source = random.tensor(random.narrower(places.shape), chain.dtype)
  return places,
    source,
    function() chain.x[log_key(chain, "assign " .. show(source) .. " at ", { mask })] = real(source) end
end

function writes.masked_scatter(chain)
  local mask = leading_mask(chain.m)
  local places = chain.m:masked_view(mask)
  local source = random.tensor(places.shape, chain.dtype)
  return places, source, method(chain, "masked_scatter_", mask, source)
end

function writes.masked_fill(chain)
  local mask, value = random.mask(chain.m.shape), random.tensor({}, chain.dtype)
  return chain.m:masked_view(mask), value, method(chain, "masked_fill_", mask, value)
end

local function add(old, new)
  if type(old) == "boolean" then return old or new end
  return old + new
end

function writes.add(chain)
  local source = random.tensor(chain.m.shape, chain.dtype, 1)
  return chain.m, source, method(chain, "add_", source), add
end

for name, combine in pairs({ scatter_ = false, scatter_add_ = add, index_copy_ = false, index_add_ = add }) do
  writes[name] = function(chain)
    local dim, m = used_dim(chain.m), chain.m
    if not dim then return end
    local by_rows = name:find("^index")
    local index = by_rows and random.index({ draw(4) }, m.shape[dim]) or random.gather_index(m.shape, dim)
    local places = by_rows and m:index_view(dim, index) or m:gather_view(dim, index)
    local source = random.tensor(places.shape, chain.dtype, combine and 1 or nil)
    return places, source, method(chain, name, dim, index, source), combine
  end
end

-- In an order that does not depend on the hash seed.
local function chooser(steps)
  local names = support.sorted_keys(steps)
  return function(chain) return steps[random.choice(names)](chain) end
end

local some_view, some_read, some_write = chooser(views), chooser(reads), chooser(writes)

local function step_view(chain)
  local x, m = some_view(chain)
  if not m then return end
  agree(x, m)
  local is_worth_keeping = #m.cells > 0 or random.chance(0.2)
  if #m.shape == 0 or #m.shape > MOST_DIMS or #m.cells > MOST_ELEMENTS or not is_worth_keeping then
    chain.log[#chain.log + 1] = "(dropped)"
    return
  end
  chain.x, chain.m = x, m
  chain.history[#chain.history + 1] = { x, m }
end

local function step_write(chain, tally)
  local places, source, write, combine = some_write(chain)
  if not places then return end
  if chain.m:is_read_only() then
    support.raises(write, "read-only", "clone")
    tally.refused = tally.refused + 1
  else
    write()
    places:write(source, combine)
    tally.written = tally.written + 1
  end
  for _, earlier in ipairs(chain.history) do
    agree(earlier[1], earlier[2])
  end
end

local function run_chain(dtype, seed, tally)
  math.randomseed(seed)
  local m = random.tensor(random.shape(), dtype)
  local x = real(m)
  local chain = { dtype = dtype, x = x, m = m, history = { { x, m } }, log = { dtype .. show(m.shape) } }
  local ok, message = pcall(function()
    for _ = 1, STEPS do
      step_view(chain)
      if random.chance(0.4) then some_read(chain) end
      if random.chance(0.4) then step_write(chain, tally) end
    end
  end)
  if not ok then error(("seed %d: %s\n  %s"):format(seed, message, table.concat(chain.log, "\n  ")), 0) end
end

describe("a random chain of views, selections and writes", function()
  for number, dtype in ipairs(support.dtypes) do
    it("agrees with the naive model in " .. dtype, function()
      local tally = { written = 0, refused = 0 }
      for chain = 1, CHAINS do
        run_chain(dtype, number * 1000000 + chain, tally)
      end
      assert.is_true(tally.written > 0)
      assert.is_true(tally.refused > 0 or CHAINS < 50)
    end)
  end
end)

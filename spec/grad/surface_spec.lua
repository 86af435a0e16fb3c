-- Calls everything with tracked arguments. Finite differences must confirm each gradient, unless the
-- function is on the short list that cuts the graph, or refuses. So a new function with no rule fails here.
local calls = require("spec.robust.calls")
local lfs = require("lfs")
local samples = require("spec.robust.samples")
local support = require("spec.support")
local wn = support.wn

local function set_of(text)
  local set = {}
  for name in text:gmatch("%S+") do
    set[name] = true
  end
  return set
end

local CUTS = set_of("item tolist detach")
local REFUSES = set_of("cluster")
-- These print, write files, end a tensor, or give values that differ from call to call.
local LEFT_OUT =
  set_of("save show hist help bench empty empty_like memory __gc __close __pairs set_strict set_memory_limit")
local STEP, WANTED, MOST_TRIES = 1e-6, support.device == "cpu" and 6 or 1, 150

local function noise(count, seed)
  local values = {}
  for i = 1, count do
    values[i] = math.sin(seed * 78.233 + i * 12.9898) * 43758.5453 % 1
  end
  return wn.tensor(values, { dtype = "float64" })
end

-- Each kind of view, over a tensor made from the parameter, so that it may be written.
local function view_of(kind, parameter, shape)
  local doubled = { 2 * shape[1], table.unpack(shape, 2) }
  local count = 1
  for _, size in ipairs(doubled) do
    count = count * size
  end
  local whole = parameter:narrow(1, 1, count):clone():view(doubled)
  local x, rows = whole:narrow(1, 1, shape[1]), wn.arange(shape[1])
  if kind == "transposed" then return x:transpose(1, -1):clone():transpose(1, -1) end
  if kind == "flipped" then return x:flip(-1) end
  if kind == "expanded" then return x:narrow(1, 1, 1):expand(shape) end
  if kind == "stepped" then return whole[{ { step = 2 } }] end
  if kind == "indexed" or kind == "gathered" then return x[rows:flip(1)] end
  if kind == "repeated" then return x[(rows + 1) // 2] end
  if kind == "masked" then return whole[(wn.arange(2 * shape[1]) % 2):eq(0)] end
  if kind == "lazy" then return x:lazy() * 1 end
  if kind == "pending" then return whole:lazy()[(wn.arange(2 * shape[1]):lazy() % 2):eq(0)] end
  if kind ~= "coded" then return x end
  return wn.codebook(parameter:narrow(1, 1, 5), (wn.arange(count // 2) % 5 + 1):view(shape))
end

-- A weighted sum of every float in some values.
local function total(value, state)
  state.seed = state.seed + 1
  local is_float = wn.is_tensor(value) and value.dtype:find("float")
  if math.type(value) == "float" or is_float and value.ndim == 0 then return value * state.seed end
  if is_float and value:numel() > 0 then
    return (value:reshape(-1) * noise(value:numel(), state.seed):to(value.device)):sum()
  end
  local sum = 0
  for i = 1, type(value) == "table" and (value.n or #value) or 0 do
    sum = sum + total(value[i], state)
  end
  return sum
end

-- The call as a function of a list of parameters, their count, and whether a number is among them.
local function as_loss(callee)
  local count, has_number = 0, false
  local text = calls.arguments(callee, 0):gsub('"b?float%d+"', '"float64"')
  text = text:gsub('view%(("%a+"), "(%w+)", ([%d, ]+)%)', function(kind, dtype, sizes)
    if dtype == "bool" then return nil end
    count = count + 1
    return ("view_of(%s, p[%d], {%s})"):format(kind, count, sizes)
  end)
  text = text:gsub("1%.5", function()
    count, has_number = count + 1, true
    return ("p[%d][1] + 1"):format(count)
  end)
  local make = samples.evaluate(("function(view_of, p) return %s end"):format(text))
  local function loss(parameters)
    wn.manual_seed(1)
    local arguments = table.pack(make(view_of, parameters))
    local results = table.pack(callee.value(table.unpack(arguments, 1, arguments.n)))
    return total({ results, arguments }, { seed = 0 })
  end
  return loss, count, has_number, ("%s(%s)"):format(callee.path, text)
end

local function shifted(parameters, directions, step)
  local moved = {}
  for i, x in ipairs(parameters) do
    moved[i] = x + directions[i] * step
  end
  return moved
end

-- "confirmed", "wrong", "refused", or nil if the call says nothing; and the call as text.
local function try(callee)
  local loss, count, has_number, text = as_loss(callee)
  local parameters, directions = {}, {}
  for i = 1, count do
    parameters[i], directions[i] = noise(256, i) * 0.8 + 0.1, noise(256, -i) - 0.5
  end
  local function at(step)
    local value = loss(shifted(parameters, directions, step))
    if support.device ~= "cpu" then wn.cuda.synchronize() end
    return value
  end
  local is_valid, above = pcall(at, STEP)
  if support.device ~= "cpu" then pcall(wn.cuda.synchronize) end
  if count == 0 or not is_valid or above - above ~= 0 then return nil end
  local slope = (above - at(-STEP)) / (2 * STEP)
  local ok, gradients = pcall(wn.grad(loss), parameters)
  if not ok then
    -- Where only a Lua number will do, a tracked one is refused.
    if has_number and gradients:find("tensor") or gradients:find("detach") and has_number then return nil end
    return "refused", text .. ": " .. gradients
  end
  local found = 0
  for i = 1, count do
    found = found + (gradients[i] * directions[i]):sum()
  end
  local is_close = math.abs(found - slope) <= 1e-5 * math.max(1, math.abs(slope), math.abs(above) * 1e-2)
  return is_close and "confirmed" or "wrong", ("%s: %s, not %s"):format(text, found, slope)
end

describe("every function, given tracked arguments,", function()
  -- Samples write their files in the current folder.
  local root = lfs.currentdir()
  setup(function() assert(lfs.chdir(support.temp_dir())) end)
  teardown(function() assert(lfs.chdir(root)) end)

  local confirmed = 0
  for _, callee in ipairs(calls.callees()) do
    local name = callee.name
    if not LEFT_OUT[name] and not callee.path:find("optim") then
      it(callee.path .. " is differentiated, cuts the graph or refuses", function()
        math.randomseed(#callee.path + (tonumber(os.getenv("WINNOW_TEST_SEED")) or 0))
        local seen, expected = 0, CUTS[name] and "wrong" or REFUSES[name] and "refused" or "confirmed"
        for _ = 1, MOST_TRIES do
          local outcome, text = try(callee)
          if outcome then assert(outcome == expected, text) end
          seen = seen + (outcome and 1 or 0)
          if seen == WANTED then break end
        end
        if expected == "confirmed" and seen > 0 then confirmed = confirmed + 1 end
      end)
    end
  end

  it("has been tried, for the most part", function() assert.is_true(confirmed > 230, confirmed) end)
end)

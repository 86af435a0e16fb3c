-- Calls everything with wrong and extreme arguments, in the host spec/hosts/scarce.c. Each call must give
-- results that can be read, or an error that names the operation or is its argument's own, and do so at once.
local calls = require("spec.robust.calls")
local samples = require("spec.robust.samples")
local scarce = require("scarce")
local support = require("spec.support")
local wn = support.wn

local MEMORY_BYTES, SECONDS_PER_CALL, MOST_READ = 8 << 20, 10, 10000

local function is_clear(callee, message)
  if message == "not enough memory" or tostring(message):find("a metamethod ran") then return true end
  if type(message) ~= "string" or message:find("attempt to") or message:find("bad argument") then
    return false
  end
  if callee.name == "__index" and message:find("has no field or method") then return true end
  local label = message:gsub("^[^\n]-%.lua:%d+: ", ""):match("^([%w_.]+): %S")
  return label ~= nil and (callee.is_operator or label:match("[%w_]+$") == callee.name)
end

-- A view may be made without a fault and still point outside its storage.
local function read(value, depth)
  if wn.is_tensor(value) then
    if value:numel() <= MOST_READ then wn.clone(value) end
  elseif type(value) == "table" and depth < 2 then
    for _, item in next, value do
      read(item, depth + 1)
    end
  end
end

-- A device reports a call's faults when it is next waited for.
local function finished(call, ...)
  local results = { call(...) }
  if support.device ~= "cpu" then wn.cuda.synchronize() end
  return results
end

-- An expression divides when it is read, and a tree passes a released tensor through.
local function is_excused(message, arguments)
  return message:find("memory")
    or message:find("division by zero") and (arguments:find("lazy") or arguments:find("pending"))
    or message:find("released") and arguments:find("released")
end

local function try(callee, tally)
  local arguments = calls.arguments(callee, math.random() * 0.6)
  local text = ("%s(%s)"):format(callee.path, arguments)
  scarce.watch(text, SECONDS_PER_CALL)
  local ok, outcome = pcall(finished, callee.value, samples.evaluate(arguments))
  tally.calls = tally.calls + 1
  if ok then
    tally.results = tally.results + 1
    local was_read, message = pcall(finished, read, outcome, 0)
    if not was_read and not is_excused(tostring(message), arguments) then
      tally.fault("reading " .. text, message)
    end
  elseif not is_clear(callee, outcome) then
    tally.fault(text, outcome)
  end
  pcall(wn.cuda.synchronize)
end

-- Tries each function `rounds` times.
return function(tally, rounds)
  local callees, threads = calls.callees(), wn.get_num_threads()
  tally.functions, tally.calls, tally.results = #callees, 0, 0
  scarce.limit_tensors(MEMORY_BYTES)
  scarce.limit_heap(4 * MEMORY_BYTES)
  for _, callee in ipairs(callees) do
    for _ = 1, rounds do
      try(callee, tally)
      wn.set_memory_limit(0)
      wn.set_strict(false)
    end
    wn.set_num_threads(threads)
  end
end

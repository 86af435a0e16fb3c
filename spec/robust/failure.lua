-- Fails each allocation of a valid call in turn, once and from then on, in the host spec/hosts/scarce.c.
-- The call must do all that it does undisturbed, or say that memory ran out and leave its arguments and files
-- as they were. Nothing may stay allocated or open.
local calls = require("spec.robust.calls")
local large_calls = require("spec.robust.large_calls")
local samples = require("spec.robust.samples")
local scarce = require("scarce")
local support = require("spec.support")
local lfs = require("lfs")
local wn = support.wn

local SECONDS_PER_CALL, TRIES_PER_CALL = 60, 40

-- Their results differ from run to run.
local unsteady = { empty = true, empty_like = true, clock = true, memory = true, bench = true }
-- They end their argument, change later calls, or run for a set time.
local left_out =
  { __gc = true, __close = true, set_num_threads = true, set_memory_limit = true, bench = true }

local function digest(x)
  local flat = x:to("float64"):reshape(-1)
  if #flat > 200 then flat = (flat * wn.arange(#flat):to(flat.device)):sum(1, { keepdim = true }) end
  return flat:tolist()
end

local function describe(value)
  if wn.is_tensor(value) then
    -- An expression divides when it is read.
    local was_read, values = pcall(digest, value)
    assert(was_read or values:find("division by zero"), values)
    return ("%s %s %s"):format(value.dtype, describe(value.shape), describe(values))
  elseif type(value) == "table" then
    local parts = {}
    for key, item in pairs(value) do
      parts[#parts + 1] = key .. "=" .. describe(item)
    end
    table.sort(parts)
    return "{" .. table.concat(parts, " ") .. "}"
  elseif type(value) == "string" and value:find("^sample%.") then
    -- A zip archive holds the time at which it was written.
    return value:find("npz$") and describe((wn.load(value))) or support.read(value)
  end
  return type(value) == "function" and "function" or tostring(value)
end

local function count_entries(folder)
  local count = 0
  for name in lfs.dir(folder) do
    if not name:find("^mapped%-") and not name:find("^sample%.%a+$") then count = count + 1 end
  end
  return count
end

local function live_bytes()
  collectgarbage()
  collectgarbage()
  return wn.memory("cpu").live + wn.memory(support.device).live
end

local function holdings(tally)
  return ("%d bytes, %d open files, %d stray files"):format(
    live_bytes() - tally.stranded_bytes,
    count_entries("/proc/self/fd"),
    count_entries(".")
  )
end

local function forget_files()
  for name in lfs.dir(".") do
    if name:find("^sample%.%a+$") then os.remove(name) end
  end
end

-- What one run did: {refusals, message or results, the arguments before and after}.
local function observe(case, source, first, last)
  if case.writes_files then forget_files() end
  local arguments = table.pack(case.make_arguments())
  local before = describe(arguments)
  wn.empty_cache()
  wn.manual_seed(1)
  local outcome =
    table.pack(scarce.fail(source, first, last, case.call, table.unpack(arguments, 1, arguments.n)))
  local refusals, ok = table.remove(outcome, 1), table.remove(outcome, 1)
  if support.device ~= "cpu" then
    local is_sound, deferred = pcall(wn.cuda.synchronize)
    if not is_sound then
      ok, outcome = false, { deferred }
    end
  end
  return {
    refusals = refusals,
    message = not ok and tostring(outcome[1]),
    results = ok and not case.is_unsteady and describe(outcome),
    before = before,
    after = describe(arguments),
  }
end

local function fault_in(run, undisturbed)
  if not run.message then
    if run.results ~= undisturbed.results then return "the results differ" end
    return run.after ~= undisturbed.after and "the arguments end up different"
  end
  if not run.message:find("memory") then return run.message end
  -- A swap whose undoing fails too says what it has lost.
  if run.message:find("half way") then return false end
  return run.after ~= run.before and run.after ~= undisturbed.after and "an argument is half written"
end

-- False if the call is not valid.
local function fail_in_turn(case, source, tally)
  scarce.watch(case.text, SECONDS_PER_CALL)
  local undisturbed = observe(case, source, 0, 0)
  if undisturbed.message then return false, undisturbed.message end
  local held, live, dropped = holdings(tally), live_bytes(), scarce.dropped_finalizers()
  for first = 1, math.maxinteger do
    local refusals = 0
    -- Lua collects garbage and asks again, so it takes two refusals to fail it once.
    for _, last in ipairs({ source == "lua" and first + 1 or first, math.maxinteger }) do
      local where = ("%s, failing %s requests %d to %d"):format(case.text, source, first, last)
      scarce.watch(where, SECONDS_PER_CALL)
      local run = observe(case, source, first, last)
      local fault = fault_in(run, undisturbed)
      if fault then tally.fault(where, fault) end
      refusals = run.refusals
      if refusals == 0 then break end
      tally.failures = tally.failures + 1
    end
    if refusals == 0 then break end
  end
  -- A tensor whose finalizer Lua had no memory to call waits for lua_close, as the leak checker confirms.
  if scarce.dropped_finalizers() > dropped then
    tally.stranded_bytes = tally.stranded_bytes + live_bytes() - live
    tally.stranding_calls = tally.stranding_calls + 1
  end
  local holds = holdings(tally)
  if holds ~= held then tally.fault(case.text, ("holds %s, not %s"):format(holds, held)) end
  tally.calls = tally.calls + 1
  return true
end

local function fail_callee(callee, source, tally)
  for _ = 1, TRIES_PER_CALL do
    local arguments = calls.arguments(callee, 0)
    local case = {
      text = ("%s(%s)"):format(callee.path, arguments),
      call = callee.value,
      make_arguments = samples.compile(arguments),
      is_unsteady = unsteady[callee.name],
      writes_files = callee.name == "save",
    }
    if fail_in_turn(case, source, tally) then return end
  end
end

-- `source` is "lua", "engine", "device" or "launch". Tries `rounds` valid calls of each function.
return function(tally, source, rounds, with_large_calls)
  tally.calls, tally.failures, tally.stranded_bytes, tally.stranding_calls = 0, 0, 0, 0
  for _, callee in ipairs(calls.callees()) do
    for _ = 1, left_out[callee.name] and 0 or rounds do
      fail_callee(callee, source, tally)
    end
  end
  for _, call in ipairs(with_large_calls and large_calls or {}) do
    local body, arguments = call.body, call.arguments
    local text = ("%s where x, y = %s"):format(body, arguments)
    local case = {
      text = text,
      call = samples.evaluate(("function(x, y) return %s end"):format(body)),
      make_arguments = samples.compile(arguments),
      writes_files = body:find("save"),
    }
    local is_valid, message = fail_in_turn(case, source, tally)
    if not is_valid then tally.fault(text, message) end
  end
end

-- winnow's side of the benchmarks: runs each line of standard input as Lua and answers with one line.
-- The lines' globals live on, so a line can load the inputs that later ones time.
package.path = arg[0]:gsub("[^/]*$", "?.lua;") .. package.path
local wn = require("winnow")

local scope = setmetatable({ wn = wn }, { __index = _G })

---The most bytes that winnow holds during a call, beyond what it held before, and then beyond its result too.
---@param work fun(): any
---@return string
function scope.peak_bytes(work)
  collectgarbage()
  wn.reset_peak_memory()
  local before = wn.memory().live
  local results = { work() }
  local peak = wn.memory().peak
  collectgarbage()
  local after = wn.memory().live
  return ("%d %d"):format(peak - before, peak - (#results > 0 and after or before))
end

---Saves every `step`th element of a result, for comparing with the peers'.
---@param path string
---@param result any
---@param step integer
function scope.save_sample(path, result, step)
  if not wn.is_tensor(result) then result = wn.tensor({ result }, { dtype = "float64" }) end
  wn.save(path, step == 1 and result or result:take(wn.arange(1, result:numel(), step)))
end

---A result as a tensor or a number that NumPy can read.
---@param result any
---@return any
function scope.comparable(result)
  if type(result) == "boolean" then return result and 1 or 0 end
  if type(result) == "table" then return wn.tensor(result, { dtype = "float64" }) end
  return wn.is_tensor(result) and result.dtype == "bfloat16" and result:to("float32") or result
end

---The processor time of a call. One that writes is undone after each call, outside the time.
---@param work function
---@param restore? function
---@param calls integer
---@return number
function scope.cpu_seconds(work, restore, calls)
  local clock, total = os.clock, 0
  if not restore then
    local start = clock()
    for _ = 1, calls do
      work()
    end
    return (clock() - start) / calls
  end
  for _ = 1, calls do
    local before, start = clock(), clock()
    work()
    total = total + clock() - start - (start - before) -- less the time of reading the clock
    restore()
  end
  return total / calls
end

---The names of all functions, methods and operators.
---@return string
function scope.public_functions()
  local names = {}
  for _, entry in ipairs(dofile((arg[0]:gsub("[^/]*$", "../../spec/robust/surface.lua")))) do
    if type(entry.value) == "function" then
      names[#names + 1] = entry.path:match("^wn%.(.*)") or entry.name
    end
  end
  return table.concat(names, " ")
end

---Drops the data that earlier lines left.
function scope.forget()
  for name, value in pairs(scope) do
    if type(value) ~= "function" and value ~= wn then scope[name] = nil end
  end
  collectgarbage()
end

io.stdout:setvbuf("line")
for line in io.lines() do
  print((assert(load(line, "=benchmark", "t", scope))()))
end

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

io.stdout:setvbuf("line")
for line in io.lines() do
  print((assert(load(line, "=benchmark", "t", scope))()))
end

-- Times functions against each other. They take turns, so that a change in the machine's load hits all alike.
local check = require("winnow.check")
local wn = require("winnow.private").wn

local KEYWORDS = { { "seconds", "a positive number" }, { "samples", check.COUNT } }
check.declare("bench", "functions", KEYWORDS)

local USUAL_SECONDS = 0.5
local LEAST_SAMPLES, MOST_SAMPLES = 5, 1000
-- A sample repeats a quick function until it lasts this long, so that the clock's own cost vanishes.
local SAMPLE_SECONDS = 1e-3

---@class winnow.Contestant
---@field name string
---@field work function
---@field peak integer
---@field calls integer in each sample
---@field times number[] seconds for a call

---@param work function
---@param calls integer
---@return number seconds
local function time_calls(work, calls)
  wn.cuda.synchronize()
  local start = wn.clock()
  for _ = 1, calls do
    work()
  end
  wn.cuda.synchronize()
  return wn.clock() - start
end

---The most bytes of tensors that one call holds at once, beyond those there before it.
---@param work function
---@return integer
local function measure_peak(work)
  collectgarbage()
  wn.reset_peak_memory()
  local before = wn.memory("cpu").live + wn.memory("cuda").live
  time_calls(work, 1)
  return wn.memory("cpu").peak + wn.memory("cuda").peak - before
end

---The untimed calls here also warm the function up.
---@param name string
---@param work function
---@return winnow.Contestant
local function prepare(name, work)
  local peak, calls = measure_peak(work), 1
  while time_calls(work, calls) < SAMPLE_SECONDS do
    calls = calls * 2
  end
  return { name = name, work = work, peak = peak, calls = calls, times = {} }
end

---@param contestants winnow.Contestant[]
---@param keywords table
local function race(contestants, keywords)
  local deadline = wn.clock() + (keywords.seconds or USUAL_SECONDS) * #contestants
  for sample = 1, math.floor(keywords.samples or MOST_SAMPLES) do
    for _, contestant in ipairs(contestants) do
      contestant.times[sample] = time_calls(contestant.work, contestant.calls) / contestant.calls
    end
    if not keywords.samples and sample >= LEAST_SAMPLES and wn.clock() > deadline then return end
  end
end

---@param sorted number[]
---@param share number
---@return number
local function quantile(sorted, share)
  local rank = 1 + share * (#sorted - 1)
  local below, above = sorted[math.floor(rank)], sorted[math.ceil(rank)]
  return below + (above - below) * (rank % 1)
end

---@param value number
---@param units string[] each a thousand times the one before
---@return string
local function with_unit(value, units)
  local unit = 1
  while value >= 999.5 and unit < #units do
    value, unit = value / 1000, unit + 1
  end
  return (value < 999.5 and "%.3g %s" or "%.0f %s"):format(value, units[unit])
end

---@param names string[]
---@param results table<string, winnow.Timing>
---@return string
local function report(names, results)
  table.sort(names, function(a, b) return results[a].median < results[b].median end)
  local width = 0
  for _, name in ipairs(names) do
    width = math.max(width, #name)
  end
  local function row(name, ...) return name .. (" "):rep(width - #name) .. ("%10s%8s%10s%10s"):format(...) end
  local lines = { row("", "median", "spread", "ratio", "peak") }
  for i, name in ipairs(names) do
    local result = results[name]
    lines[i + 1] = row(
      name,
      with_unit(result.median * 1e9, { "ns", "us", "ms", "s" }),
      ("%.0f%%"):format(100 * result.spread / result.median),
      ("%.2f"):format(result.median / results[names[1]].median),
      with_unit(result.peak, { "B", "kB", "MB", "GB" })
    )
  end
  return table.concat(lines, "\n")
end

---@param functions table<string, function>
---@param keywords? table
---@return table<string, winnow.Timing>
return function(functions, keywords)
  check.argument("bench", "functions", functions, "a table")
  keywords = check.keywords("bench", keywords, KEYWORDS)
  local names, contestants, results = {}, {}, {}
  for name, work in next, functions do
    if type(name) ~= "string" then
      check.fail("bench", "each function needs a name: wn.bench{name = function}")
    end
    check.argument("bench", name, work, "a function")
    names[#names + 1] = name
  end
  if #names == 0 then check.fail("bench", "there is nothing to time: wn.bench{name = function}") end
  table.sort(names)
  for i, name in ipairs(names) do
    contestants[i] = prepare(name, functions[name])
  end
  race(contestants, keywords)
  for _, contestant in ipairs(contestants) do
    local times = contestant.times
    table.sort(times)
    local spread = quantile(times, 0.75) - quantile(times, 0.25)
    results[contestant.name] =
      { median = quantile(times, 0.5), spread = spread, peak = contestant.peak, samples = #times }
  end
  print(report(names, results))
  return results
end

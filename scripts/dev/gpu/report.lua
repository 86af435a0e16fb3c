-- Prints the table of the times that time_row.lua and torch_rows.py left in a folder, as far as they got.
-- Usage: winnow scripts/dev/gpu/report.lua FOLDER N...
local peers = require("gpu_peers")
local rows = require("scripts.dev.gpu.rows")

local is_simulated = peers.device():lower():find("simulat") ~= nil

---@param number integer
---@return table<string, number>
local function times_of(number)
  local times = {}
  local file <close> = io.open(("%s/%d.times"):format(arg[1], number))
  for name, time in (file and file:read("a") or ""):gmatch("(%S+) (%S+)") do
    times[name] = tonumber(time)
  end
  return times
end

---@param row GpuRow
---@param times table<string, number>
---@return string
local function verdict(row, times)
  local target = row.cub_target or row.copy_target
  if not times.ours then return "FAILED, or out of time" end
  if not target then return "" end
  if is_simulated then return "not judged" end
  local speed = (row.cub_target and times.cub or times.copy) / times.ours
  local rival = row.cub_target and "CUB" or "the copy"
  return ("%.2f of %s's speed, %.1f wanted: %s"):format(
    speed,
    rival,
    target,
    speed >= target and "met" or "MISSED"
  )
end

if is_simulated then
  print("THIS IS A REHEARSAL ON THE SIMULATOR. Simulator times mean nothing: no GPU produced them.")
  print("Inputs are much smaller than the titles say, and PyTorch runs on the CPU.")
end
print("Median milliseconds between events, each with a cold cache.")
print('"Waiting" is winnow with no length given. "Copy" moves as many bytes as the result has.\n')
local LINE = "%2s  %-42s %10s %10s %10s %10s %10s %10s  %s"
print(LINE:format("#", "Work", "winnow", "Waiting", "CUB", "Copy", "PyTorch", "RETURNN", "Target"))
for i = 2, #arg do
  local number = assert(math.tointeger(tonumber(arg[i])))
  local times = times_of(number)
  local cells = { number, rows[number].title }
  for _, name in ipairs({ "ours", "waiting", "cub", "copy", "torch", "returnn" }) do
    cells[#cells + 1] = times[name] and ("%.4f"):format(times[name]) or "-"
  end
  cells[#cells + 1] = verdict(rows[number], times)
  print(LINE:format(table.unpack(cells)))
end

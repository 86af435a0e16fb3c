-- Progress and the time left, on standard error: one line that changes on a terminal, and else a line
-- now and then.
local wn = require("winnow")

local SECONDS_BETWEEN_LINES = 20

---@class calibrate.Progress
---@field total number
---@field done number
---@field start number
---@field shown number when the last line was written
---@field on_terminal? boolean
local Progress = {}
Progress.__index = Progress

---@param total number the whole work, in any unit
---@return calibrate.Progress
function Progress.new(total)
  local fields =
    { total = total, done = 0, start = wn.clock(), shown = 0, on_terminal = os.execute("test -t 2") }
  return setmetatable(fields, Progress)
end

---@param seconds number
---@return string
local function show_time(seconds) return ("%d:%02d"):format(seconds // 60, seconds % 60 // 1) end

---Gives a function to call after each step of a stage.
---@param name string
---@param cost number of a step
---@return fun(steps?: number)
function Progress:stage(name, cost)
  local is_new = true
  return function(steps)
    self.done = math.min(self.done + cost * (steps or 1), self.total)
    local elapsed = wn.clock() - self.start
    if not (self.on_terminal or is_new or elapsed - self.shown >= SECONDS_BETWEEN_LINES) then return end
    local left = show_time(elapsed * (self.total / self.done - 1))
    local line = ("%3d%%  %-10s  %s so far, about %s left"):format(
      100 * self.done // self.total,
      name,
      show_time(elapsed),
      left
    )
    io.stderr:write(self.on_terminal and "\r\27[K" .. line or line .. "\n")
    is_new, self.shown = false, elapsed
  end
end

function Progress:finish()
  if self.on_terminal then io.stderr:write("\r\27[K") end
end

return Progress

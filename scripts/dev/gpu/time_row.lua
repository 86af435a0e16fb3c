-- Times one row of rows.lua on the GPU beside CUB and a copy, once its result has agreed with the CPU's.
-- It leaves FOLDER/N.KIND.npz for torch_rows.py, and the times in FOLDER/N.times for report.lua.
-- Usage: winnow scripts/dev/gpu/time_row.lua FOLDER N REPEATS
local wn = require("winnow")
local peers = require("gpu_peers")
local rows = require("scripts.dev.gpu.rows")

local folder, number, repeats = assert(arg[1], "give a folder"), tonumber(arg[2]), tonumber(arg[3])
local shrink = peers.device():lower():find("simulat") and 256 or 1
local WIDTHS = { bool = 1, float32 = 4, int64 = 8 }

---@param x any
---@return integer
local function byte_count(x) return x:numel() * WIDTHS[x.dtype] end

---@param x any
---@return string
local function bytes_of(x)
  wn.save(folder .. "/bytes.npy", x)
  local file <close> = assert(io.open(folder .. "/bytes.npy", "rb"))
  file:seek("end", -byte_count(x))
  return file:read("a")
end

---@param row GpuRow
---@param inputs table<string, any>
---@param length integer?
---@param expected any
---@return number
local function time_ours(row, inputs, length, expected)
  local got = row.run(inputs, length):to("cpu")
  local slack = row.tolerance and row.tolerance * expected:abs():max()
  local agrees = slack and got:allclose(expected, { rtol = 0, atol = slack }) or got:equal(expected)
  assert(agrees, "the GPU and the CPU disagree")
  return peers.time(repeats, function() local _ <close> = row.run(inputs, length) end)
end

---@param inputs table<string, any>
---@param expected any
---@return number
local function time_cub(inputs, expected)
  local time, bytes = peers.flagged(repeats, bytes_of(inputs.mask), inputs.x and bytes_of(inputs.x))
  assert(bytes == bytes_of(expected), "CUB and winnow disagree")
  return time
end

---@param name string
---@param time number
local function note(name, time)
  local file <close> = assert(io.open(("%s/%d.times"):format(folder, number), "a"))
  file:write(name, " ", time, "\n")
end

wn.manual_seed(1)
local row = rows[number]
local inputs, on_device = row.make(shrink), {}
for name, x in pairs(inputs) do
  on_device[name] = x:to("cuda")
end
local expected = row.run(inputs)

-- What the peers need comes first, so that their times are known even if ours fails.
local arrays = { expected = expected, tolerance = wn.tensor({ row.tolerance or 0.0 }) }
for name, x in pairs(inputs) do
  arrays[name] = x
end
wn.save(("%s/%d.%s.npz"):format(folder, number, row.kind), arrays)
note("copy", peers.copy(repeats, byte_count(expected)))
if row.cub_target then note("cub", time_cub(inputs, expected)) end
if row.takes_length then note("waiting", time_ours(row, on_device, nil, expected)) end
note("ours", time_ours(row, on_device, row.takes_length and #expected or nil, expected))

-- Times the rows of rows.lua on the GPU beside their peers, and prints a table. Nothing is timed until its
-- result has agreed with the CPU's. Usage: winnow scripts/dev/gpu/bench.lua SCRATCH_FOLDER [TORCH_COMMAND]
local wn = require("winnow")
local peers = require("gpu_peers")
local rows = require("scripts.gpu.rows")

local folder, torch_command = assert(arg[1], "give a scratch folder"), arg[2]
local is_simulated = peers.device():lower():find("simulat") ~= nil
local shrink, repeats = is_simulated and 256 or 1, is_simulated and 1 or 31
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
  local agrees = row.kind:find("sum") and got:allclose(expected, { rtol = 1e-4, atol = 1e-2 })
    or got:equal(expected)
  assert(agrees, row.title .. ": the GPU and the CPU disagree")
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

---@param row GpuRow
---@param inputs table<string, any>
---@param expected any
---@return number
local function time_torch(row, inputs, expected)
  local arrays = { expected = expected }
  for name, x in pairs(inputs) do
    arrays[name] = x
  end
  wn.save(folder .. "/row.npz", arrays)
  local device = is_simulated and "cpu" or "cuda"
  local pipe <close> =
    assert(io.popen(("%s %s '%s/row.npz' %s %d"):format(torch_command, row.kind, folder, device, repeats)))
  return assert(pipe:read("n"), row.title .. ": PyTorch gave no time")
end

---@param row GpuRow
---@return table<string, number>
local function measure(row)
  local inputs, on_device = row.make(shrink), {}
  for name, x in pairs(inputs) do
    on_device[name] = x:to("cuda")
  end
  local expected = row.run(inputs)
  return {
    ours = time_ours(row, on_device, row.takes_length and #expected or nil, expected),
    waiting = row.takes_length and time_ours(row, on_device, nil, expected) or nil,
    cub = row.cub_target and time_cub(inputs, expected),
    copy = peers.copy(repeats, byte_count(expected)),
    torch = torch_command and time_torch(row, inputs, expected),
  }
end

---@param row GpuRow
---@param times table<string, number>
---@return string
local function verdict(row, times)
  local target = row.cub_target or row.copy_target
  if not target then return "" end
  local speed = (row.cub_target and times.cub or times.copy) / times.ours
  local text = ("%.2f of %s's speed, %.1f wanted: "):format(
    speed,
    row.cub_target and "CUB" or "the copy",
    target
  )
  return is_simulated and "not judged" or text .. (speed >= target and "met" or "MISSED")
end

---@param time number?
---@return string
local function cell(time) return time and ("%.4f"):format(time) or "-" end

print("Device: " .. peers.device())
if is_simulated then
  print("THIS IS A REHEARSAL ON THE SIMULATOR. Simulator times mean nothing: no GPU produced them.")
  print(("Inputs are %d times smaller than the titles say, and PyTorch runs on the CPU."):format(shrink))
end
print(("Milliseconds between events: the median of %d, each with a cold cache."):format(repeats))
print('"Waiting" is winnow without mask_len or out_len. "Copy" moves as many bytes as the result has.\n')
local LINE = "%2s  %-42s %10s %10s %10s %10s %10s  %s"
print(LINE:format("#", "Work", "winnow", "Waiting", "CUB", "Copy", "PyTorch", "Target"))
wn.manual_seed(1)
for number, row in ipairs(rows) do
  local t = measure(row)
  print(
    LINE:format(
      number,
      row.title,
      cell(t.ours),
      cell(t.waiting),
      cell(t.cub),
      cell(t.copy),
      cell(t.torch),
      verdict(row, t)
    )
  )
  collectgarbage()
end

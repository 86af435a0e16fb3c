-- The memory promises, measured as the growth of the process's peak resident size.
-- Run as a script it prints them, and fails if one is broken.
local wn = require("winnow")

local MIB = 1 << 20

---@param field string
---@return number mebibytes
local function status(field)
  local file <close> = assert(io.open("/proc/self/status"))
  return file:read("a"):match(field .. ":%s*(%d+) kB") / 1024
end

---@param work fun(): ...
---@return number mebibytes
local function extra_peak(work)
  collectgarbage()
  wn.empty_cache()
  assert(io.open("/proc/self/clear_refs", "w")):write("5"):close()
  local before = status("VmRSS")
  work()
  return math.max(0, status("VmHWM") - before)
end

local lines, kept = { "| Work | Peak extra MiB | At most |", "|---|---|---|" }, true

---@param title string
---@param most number
---@param work fun(): ...
local function promise(title, most, work)
  local used = extra_peak(work)
  kept = kept and used <= most
  lines[#lines + 1] = ("| %s | %.1f | %d%s |"):format(title, used, most, used <= most and "" or " (broken)")
end

---@param count integer
---@return winnow.Tensor
local function half_true(count) return wn.randint(0, 1, { count }, { dtype = "uint8" }):to("bool") end

local function selections()
  local x, mask = wn.ones(8192, 8192), half_true(8192 * 8192):view(8192, 8192)
  promise("`masked_select`, 8192², 50% true (result 128)", 140, function() return x:masked_select(mask) end)
  promise("the same as a view", 12, function() return x[mask] end)
  local columns, places = wn.ones(4096, 1024), wn.randint(1, 1024, { 4096 }):expand(4096, -1)
  promise("row 9 as a view (a copy is 64)", 1, function() return columns:gather_view(2, places) end)
  local rows, index = wn.ones(200000, 256), wn.randint(1, 200000, { 65536 })
  promise("row 8 as a view (a copy is 64)", 1, function() return rows[index] end)
end

---@param name string
---@param view winnow.Tensor
local function operations_through(name, view)
  local vector = wn.ones(view.shape[view.ndim])
  promise("`sum`, `amax`, `mul_`, `fill_` and `matmul` by a vector on " .. name, 48, function()
    view:sum()
    view:amax()
    view:mul_(2):fill_(1)
    return view:matmul(vector)
  end)
end

local function gibibyte_views()
  local x = wn.ones(1 << 20, 256)
  operations_through("an index view of 1 GiB", x[wn.randperm(#x)])
  operations_through("a mask view of rows, across 1 GiB", x[half_true(#x)])
  operations_through("a mask view of elements, across 1 GiB", x:view(-1)[half_true(x:numel())])
end

local function expressions()
  local x, y = wn.randn(1 << 24), wn.randn(1 << 24)
  local e, mask = x:lazy(), x:lazy():gt(0) & y:lazy():lt(0.5)
  promise("row 16", 16, function() return e[e:gt(0)]:sum() end)
  promise("row 17", 16, function() return (e - y):square()[mask]:mean() end)
  promise("row 18 (result 22)", 22 + 16, function() return (e * 2 + y):masked_select(mask) end)
  promise(
    "`allclose`, `equal`, and `add_` across dtypes, 2^24",
    16,
    function() return x:allclose(y), x:equal(y), y:add_(mask:to("float16")) end
  )
  local rows, ids, weights = wn.randn(200000, 128), wn.randint(1, 200000, { 4096, 32 }), wn.randn(4096, 32, 1)
  promise("row 19 (result 2)", 2 + 16, function() return (rows[ids]:lazy() * weights):sum(2) end)
  local nodes, w = wn.randn(100000, 64), wn.randn(1000000, 1)
  local from, to = wn.randint(1, #nodes, { #w }), wn.randint(1, #nodes, { #w })
  promise("row 20 (result 3)", 3 + 16, function() return (nodes[from]:lazy() * nodes[to]):sum(2) end)
  promise(
    "row 21 (result 24)",
    24 + 16,
    function() return nodes:zeros_like():index_add_(1, to, nodes[from]:lazy() * w) end
  )
end

local function rings()
  for _, mode in ipairs({ "incremental", "generational" }) do
    collectgarbage(mode)
    for _, ring in ipairs({ { count = 4, size = 64 }, { count = 256, size = 1 } }) do
      local title = ("a ring of %d × %d MiB, %s collector"):format(ring.count, ring.size, mode)
      promise(title, 2 * ring.count * ring.size + 128, function()
        local live = {}
        for turn = 1, 8 * ring.count do
          live[turn % ring.count + 1] = wn.ones(ring.size * MIB // 4)
        end
        return live
      end)
    end
  end
end

local function lua_heaps()
  collectgarbage("generational")
  local w = wn.ones(256, 256)
  promise("1,000 batches of 1,000 Lua tables, between tensor calls", 32, function()
    for step = 1, 1000 do
      local batch = {}
      for i = 1, 1000 do
        batch[i] = { text = step .. ":" .. i }
      end
      for _ = 1, 3 do
        (w * #batch):sum()
      end
    end
  end)
  collectgarbage("incremental")
  local strings, x = {}, wn.ones(16 * MIB // 4)
  for i = 1, 1000000 do
    strings[i] = "token" .. i
  end
  promise("`x = x * 1` on 16 MiB beside 10^6 strings, incremental collector", 640, function()
    for _ = 1, 100 do
      x = x * 1
    end
    return strings
  end)
end

selections()
gibibyte_views()
expressions()
rings()
lua_heaps()
print(table.concat(lines, "\n"))
os.exit(kept, true)

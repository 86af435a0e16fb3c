-- What only CUDA has: waits, deferred errors and a second device. A real GPU skips #needs_simulator.
-- busted matches tags by prefix, so that one must not start with `sim`, the tag of the simulator's own specs.
local support = require("spec.support")
local wn = require("winnow")
local same, raises = support.same, support.raises

local CUDA = { device = "cuda" }

local function cuda(list) return wn.tensor(list, CUDA) end

local function output_of(code, environment)
  local output, status, errors = support.run({ "-e", code }, environment)
  assert.are.equal(0, status, errors)
  return output, errors
end

local function counts(code)
  local _, errors = output_of(code, "CUDASIM_STATS=1")
  local launches, syncs, read, written =
    errors:match("launches=(%d+) syncs=(%d+) bytes_read=(%d+) bytes_written=(%d+)")
  return { launches = tonumber(launches), syncs = tonumber(syncs), bytes = read + written }
end

-- What `work` adds to the counts of a process that has x, a mask of n true positions, an index and lengths.
local function cost(shape, density, work)
  local setup = ([[
    wn.manual_seed(1)
    local x, mask = wn.randn(%s), wn.rand(%s):lt(%s)
    local n, index, lengths = mask:count_nonzero(), wn.randint(1, #x, {3000}), wn.randint(0, 40, {100})
    x, mask, index, lengths = x:to("cuda"), mask:to("cuda"), index:to("cuda"), lengths:to("cuda")
  ]]):format(shape, shape:match("%d+"), density)
  local before, after = counts(setup), counts(setup .. "local _ = " .. work)
  for name, count in pairs(before) do
    after[name] = after[name] - count
  end
  return after
end

describe("CUDA's counts #cuda #needs_simulator #process", function()
  for _, shape in ipairs({ "1000", "100000", "40000, 8" }) do
    for _, work in ipairs({
      "x:masked_select(mask, {mask_len = n})",
      "x:masked_view(mask, {mask_len = n})",
      "mask:nonzero({out_len = n})",
      "wn.masked_select_bound(x, mask, 700)",
      "wn.nonzero_static(mask, 700)",
      "wn.sequence_mask(lengths, {maxlen = 40})",
      "x[index]",
      "x[{wn.tensor{3, 1}}]:sum(1, {keepdim = true})",
      "x:index_select(1, index)",
    }) do
      it(("show no wait and up to 4 launches: %s, [%s]"):format(work, shape), function()
        local added = cost(shape, 0.5, work)
        assert.are.equal(0, added.syncs)
        assert.is_true(added.launches >= 1 and added.launches <= 4, added.launches)
      end)
    end
  end

  local UNSIZED = { "x:masked_select(mask)", "x[mask]", "mask:nonzero()", "wn.sequence_mask(lengths)" }
  for _, work in ipairs(UNSIZED) do
    it(
      "show exactly one wait for " .. work,
      function() assert.are.equal(1, cost("100000", 0.5, work).syncs) end
    )
  end

  it(
    "show no wait for an upload larger than a staging page",
    function() assert.are.equal(0, cost("10", 0.5, "wn.ones(3000000):to('cuda')").syncs) end
  )

  it("show as many launches to cluster 64 groups as 2", function()
    local function launches(group)
      return cost("64, 32", 0.5, ("x:cluster(4, {group = %d})"):format(group)).launches
    end
    assert.are.equal(launches(32), launches(1))
  end)

  for density, most in pairs({ [0.5] = 8, [0.01] = 2.5 }) do
    it(("show at most %s bytes an element to select at density %s"):format(most, density), function()
      local each = cost("262144", density, "x:masked_select(mask, {mask_len = n})").bytes / 262144
      assert.is_true(each > 1 + 8 * density and each <= most, each)
    end)
  end
end)

describe("a CUDA index view #cuda", function()
  it("allocates only its map", function()
    local x, index = wn.zeros(1000, 64, CUDA), wn.randint(1, 1000, { 500 }, CUDA)
    collectgarbage()
    local before = wn.memory("cuda").live
    local view = x[index]
    assert.are.equal(view:memory().index, wn.memory("cuda").live - before)
    assert.is_true(view:memory().index <= 500 * 2 + 64)
  end)
end)

describe("a deferred error #cuda", function()
  after_each(function() same(cuda({ 1, 2 }):sum(), 3) end)

  it("comes at the next wait, once, and names the call that caused it", function()
    local picked = cuda({ 10, 20, 30 }):index_select(1, cuda({ 1, 7 }))
    local doubled = picked * 2
    raises(function() doubled:sum() end, "index_select", "7", "size 3")
    wn.cuda.synchronize()
  end)

  it("is the first of several, and does not hide a later one", function()
    local x = cuda({ 10, 20, 30 })
    x:index_select(1, cuda({ 44 }))
    x:take(cuda({ 55 }))
    raises(wn.cuda.synchronize, "index_select", "44")
    x:take(cuda({ 66 }))
    raises(wn.cuda.synchronize, "take", "66")
  end)

  it("gives both numbers for a wrong length, in one block or many", function()
    for _, size in ipairs({ 300, 70000 }) do
      local x, mask = wn.ones(size, CUDA), wn.ones(size, CUDA):to("bool")
      local short = x:masked_select(mask, { mask_len = 17 })
      raises(function() short:tolist() end, "masked_select", "17", tostring(size))
      mask:logical_not():nonzero({ out_len = 23 })
      raises(wn.cuda.synchronize, "nonzero", "23", "is 0")
    end
  end)

  it("reports a negative length", function()
    wn.sequence_mask(cuda({ 2, -5 }), { maxlen = 4 })
    raises(wn.cuda.synchronize, "sequence_mask", "-5")
  end)

  it("lets nothing be written through a bad index", function()
    local x, good = wn.zeros(6, 5, CUDA), cuda({ 2, 1 })
    local bad = wn.ones(3000, { device = "cuda", dtype = "int64" })
    bad[2999] = 9
    for _, write in ipairs({
      function() x[cuda({ 2, 9 })] = 1 end,
      function() x[bad] = wn.ones(3000, 5, CUDA) end,
      function() x:index_add_(1, bad, wn.ones(3000, 5, CUDA)) end,
      function() x[cuda({ 2, 9 })][good]:add_(1) end,
      function()
        x:index_fill_(1, cuda({ 2, 9 })[good], 1)
        x:index_fill_(1, cuda({ 3, 9 }), 1)
      end,
    }) do
      raises(write, "9")
      same(x:count_nonzero(), 0)
    end
  end)

  it("lets nothing be written through a mask of the wrong length", function()
    local x, mask = wn.zeros(4, CUDA), cuda({ true, false, true, true })
    raises(function() x:masked_view(mask, { mask_len = 2 }):fill_(1) end, "2", "3")
    raises(function() x:masked_scatter_(mask, wn.ones(2, CUDA)) end, "2", "3")
    same(x, { 0, 0, 0, 0 })
  end)

  it("leaves the target of an integer division by zero as it was", function()
    local x = cuda({ 6, 8 })
    raises(function() x:floor_divide_(cuda({ 2, 0 })) end, "zero")
    same(x, { 6, 8 })
  end)

  it(
    "reaches only its own context, and a forked child is refused #process",
    function()
      assert.are.equal(
        "70 of 70 threads\n70 of 70 threads\n"
          .. "child: CUDA cannot be used in a child forked after its first use\nparent: no error\n",
        (support.shell(support.quote(support.build .. "/cuda_sharing")))
      )
    end
  )

  it("comes at once with WINNOW_CUDA_BLOCKING=1 #process", function()
    local code = [[local x = wn.arange(3):to("cuda") print((pcall(x.index_select, x, 1, x + 1)))]]
    assert.are.equal("true\n", (output_of(code, "WINNOW_CUDA_BLOCKING=0")))
    assert.are.equal("false\n", (output_of(code, "WINNOW_CUDA_BLOCKING=1")))
  end)
end)

describe("a host that chose its second GPU #cuda #needs_simulator #process", function()
  it("opens no other from threads that chose none, and DLPack names it", function()
    local output =
      support.shell("CUDASIM_DEVICES=2 " .. support.quote(support.build .. "/cuda_sharing") .. " 1")
    assert.matches("^70 of 70 threads\n70 of 70 threads\n", output)
    assert.matches(
      "device 1: no error\ndevice 0: the DLPack tensor is on CUDA device 0, but winnow uses device 1\n$",
      output
    )
  end)
end)

describe("the lifetime of device memory #cuda #needs_simulator #process", function()
  it("ends after a wait if it is the host's, and quietly once the process exits", function()
    local _, status, trace =
      support.shell("CUDASIM_TRACE=1 " .. support.quote(support.build .. "/cuda_lifetimes"))
    assert.are.equal(0, status)
    local released = "launch %S+\ncudasim: sync cudaStreamSynchronize\nreleased\n"
    assert.matches(released .. "at exit: CUDA cannot be used while the process exits\n$", trace)
  end)

  it("is open to the other GPUs", function()
    local _, trace = output_of("wn.cuda.is_available()", "CUDASIM_DEVICES=3 CUDASIM_TRACE=1")
    assert.are.equal("cudasim: device 1 may access a pool\ncudasim: device 2 may access a pool\n", trace)
  end)
end)

describe("two devices #cuda", function()
  it("do not mix", function()
    raises(function() return cuda({ 1 }) + wn.tensor({ 1 }) end, "cpu", "cuda")
    raises(function() return wn.tensor({ 1 })[cuda({ 1 })] end, "cpu", "cuda")
    raises(function() return wn.ones(2, 2):matmul(wn.ones(2, 2, CUDA)) end, "cpu", "cuda")
  end)

  it("share an index or a mask that is on the CPU", function()
    local x = cuda({ 10, 20, 30 })
    same(x[wn.tensor({ 3, 1 })], { 30, 10 })
    same(x:masked_select(wn.tensor({ true, false, true })), { 10, 30 })
    assert.are.equal("cuda", x[wn.tensor({ 3, 1 })].device)
  end)

  it("exchange views by their elements", function()
    for from, to in pairs({ cpu = "cuda", cuda = "cpu" }) do
      local x = wn.arange(6):view(3, 2):to(from)
      local moved = x[wn.tensor({ 3, 1 })]:t():to(to)
      assert.are.equal(to, moved.device)
      same(moved, { { 5, 1 }, { 6, 2 } })
      same(x[x:gt(4)]:flip(1):to(to), { 6, 5 })
    end
  end)

  it("exchange codebooks with their codes still packed", function()
    local codes = wn.randint(1, 5, { 40, 50 })
    local there = wn.codebook(wn.tensor({ 0.5, 1.5, 2.5, 3.5, 4.5 }), codes):to("cuda")
    for _, book in ipairs({ there, there:to("cpu") }) do
      same(book, codes - 0.5)
      assert.is_true(book:memory().index <= 2000 * 3 // 8 + 64)
    end
    same(there[{ { 2, 30, step = 3 }, { 7, 9 } }]:to("cpu"):codes(), codes[{ { 2, 30, step = 3 }, { 7, 9 } }])
  end)

  it("take an upload's bytes before it returns", function()
    local x = wn.arange(1500000)
    local moved = x:to("cuda")
    x:zero_()
    assert.is_true(moved:to("cpu"):equal(wn.arange(1500000)))
  end)
end)

describe("a failing device #cuda #needs_simulator #process", function()
  it("says why there is none", function()
    local code = [[print(wn.cuda.is_available(), select(2, pcall(wn.to, wn.ones(1), "cuda")))]]
    for setting, reason in pairs({
      ["CUDASIM_DEVICES=0"] = "no GPU was found",
      ["CUDASIM_OPEN_ERROR=35"] = "no NVIDIA driver",
      ["CUDASIM_OPEN_ERROR=98"] = ".*set CUDA_ARCHS",
      ["CUDASIM_OPEN_ERROR=801"] = ".*no memory pools",
      ["CUDASIM_OPEN_ERROR=999"] = "the GPU could not be opened",
    }) do
      assert.matches("^false\t.*CUDA is not available: " .. reason, (output_of(code, setting)))
    end
  end)

  it("is tried again if it was full", function()
    local code = [[print(select(2, pcall(wn.to, wn.ones(1), "cuda")), wn.ones(5):to("cuda"):sum())]]
    assert.matches(
      "CUDA is not available: the GPU's memory is full.*\t5.0\n",
      (output_of(code, "CUDASIM_FAIL_ALLOC=1"))
    )
  end)

  it("never repeats a write whose call runs out of memory, nor leaves half of one", function()
    local code = [[
      local x, y = wn.zeros(4099):to("cuda"), wn.ones(4099):to("cuda")
      x:add_(1)
      wn.swap(x:flip(1), y:mul_(5))
      print(x:min(), x:max(), y:min(), y:max())
    ]]
    for launch = 1, 6 do
      assert.are.equal("5.0\t5.0\t1.0\t1.0\n", (output_of(code, "CUDASIM_FAIL_LAUNCH=" .. launch)))
    end
  end)

  it("multiplies without cuBLAS", function()
    local folder = support.temp_dir()
    for major = 12, 14 do
      support.write(("%s/libcublas.so.%d"):format(folder, major), "not a library")
    end
    local code = [[local x = wn.full({ 17, 17 }, 0.5):to("cuda") print(x:matmul(x):sum())]]
    local output, trace =
      output_of(code, ("CUDASIM_TRACE=1 LD_LIBRARY_PATH=%s:$LD_LIBRARY_PATH"):format(folder))
    assert.are.equal(17 ^ 3 / 4, tonumber(output))
    assert.matches("multiply_tiles", trace)
  end)

  it("refuses what does not fit, and then works", function()
    local code =
      [[print(select(2, pcall(wn.ones, 1 << 24, {device = "cuda"})), wn.ones(5, {device = "cuda"}):sum())]]
    assert.matches("out of memory.*\t5.0\n", (output_of(code, "CUDASIM_MEMORY=1000000")))
  end)

  it("survives running out at any point of an operation, and leaks nothing", function()
    local code = [[
      local x = wn.arange(3000):to("cuda"):flip(1)
      local index = x:clone()
      local function work()
        local y <close> = x:clone()
        y[index] = x:sort():cumsum(1)
        return y[1] + y:to("float64"):var() * 0
      end
      local failures, ballast = 0, {}
      while pcall(function() ballast[#ballast + 1] = wn.empty(2000, {device = "cuda"}) end) do end
      while true do
        local ok, result = pcall(work)
        if ok then print(failures > 5, result) break end
        assert(result:find("out of memory"), result)
        failures = failures + 1
        local _ <close> = table.remove(ballast)
      end
      x, index, ballast = nil, nil, nil
      collectgarbage()
      print(wn.memory("cuda").live)
    ]]
    assert.are.equal("true\t4501500.0\n0\n", (output_of(code, "CUDASIM_MEMORY=1000000")))
  end)
end)

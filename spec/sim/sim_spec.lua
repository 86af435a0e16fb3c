-- The simulator's own tests. Each runs one case of a program from cuda/simulator_tests/;
-- see `make sim-check`.
local build = os.getenv("WINNOW_TEST_BUILD") or "build"

-- Returns all that the case printed, and whether it exited normally. One that spins is stopped.
local function run(case, variables, setup)
  local command = "ulimit -c 0; ulimit -t 60; unset CUDASIM_SEED CUDASIM_STATS CUDASIM_LEAKS; "
    .. "LD_LIBRARY_PATH=%s/sim %s exec %s/simcheck/%s 2>&1"
  local pipe = assert(io.popen((setup or "") .. command:format(build, variables or "", build, case)))
  local output = pipe:read("a")
  return output, pipe:close() == true
end

local function passes(case, variables) assert.are.same({ "ok\n", true }, { run(case, variables) }) end

local function prints(text, case, variables)
  local output, exited_normally = run(case, variables)
  assert.matches(text, output, 1, true)
  assert.is_true(exited_normally)
end

local function aborts(text, case, variables)
  local output, exited_normally = run(case, variables)
  assert.matches(text, output, 1, true)
  assert.is_false(exited_normally)
end

describe("the CUDA simulator #sim", function()
  local sound = {
    algorithms = "block scan flagged radix_sort merge_sort segmented_sort segmented_radix_sort",
    blas = "products batches halves arguments",
    faults = "sound",
    maths = "float double narrowing rounding integers bits rare approximate",
    runtime = "device launches pools pointers events host_threads",
    streams = "ordered apart relaxed",
    threads = "calls jump_table collectives atomics waiting divergence spaces padding",
  }
  for program, cases in pairs(sound) do
    for name in cases:gmatch("%S+") do
      it(("gives the right results for %s %s, in order and shuffled"):format(program, name), function()
        passes(program .. " " .. name)
        passes(program .. " " .. name, "CUDASIM_SEED=7")
      end)
    end
  end

  local faulty = {
    ["faults overrun"] = "out of bounds: offset 132 in an allocation of 132 bytes",
    ["faults underrun"] = "out of bounds: offset -4 in an allocation of 32 bytes",
    ["faults misaligned"] = "misaligned access: 4 bytes",
    ["faults use_after_free"] = "used after free",
    ["faults double_free"] = "double free",
    ["faults host_pointer"] = "not device memory",
    ["faults shared_overrun"] = "offset 16 in 16 bytes of shared memory",
    ["faults local_overrun"] = "offset 16 in 16 bytes of local memory",
    ["faults copy_overrun"] = "cudaMemcpy: 36 bytes",
    ["faults overlapping_copy"] = "overlap",
    ["faults fresh_read"] = "never written: offset 12",
    ["faults fresh_copy"] = "never written: offset 0",
    ["faults missing_barrier"] = "a barrier is missing",
    ["faults early_reuse"] = "a barrier is missing",
    ["faults early_atomic"] = "a barrier is missing",
    ["faults divergent_barrier"] = "divergent barrier",
    ["faults absent_lanes"] = "deadlock",
    ["faults wrong_mask"] = "not in its own member mask",
    ["faults host_read"] = "the host read or wrote device memory",
    ["faults host_write"] = "the host read or wrote device memory",
    ["faults dead_stream"] = "not a live stream",
    ["faults unknown_opcode"] = "unknown opcode or modifier in `pmevent 1`",
    ["faults unknown_modifier"] = "unknown opcode or modifier in `add.sat.s32",
    ["faults trap"] = "trap",
    ["streams unordered"] = "an order between streams is missing",
    ["streams beside_legacy"] = "on stream 0 writes",
    ["streams backwards"] = "an order between streams is missing",
    ["streams early_event"] = "an order between streams is missing",
    ["streams early_free"] = "cudaFreeAsync on stream 1 writes what",
    ["streams early_use"] = "writes what cudaMallocAsync on stream 1",
    ["streams global"] = "forbidden during a capture in global mode",
    ["streams implicit"] = "disturbs a capture",
    ["blas overrun"] = "out of bounds",
    ["blas fresh_read"] = "never written",
    ["blas host_pointer"] = "not device memory",
  }
  for case, message in pairs(faulty) do
    it(("aborts on %s, whatever the order"):format(case), function()
      for seed = 0, 3 do
        aborts(message, case, "CUDASIM_SEED=" .. seed)
      end
    end)
  end

  it(
    "names the thread and the kernel at fault",
    function() aborts("in thread 33 of block (0, 0, 0) of put(int*, int)", "faults overrun") end
  )

  it(
    "lets reads of fresh memory pass on request",
    function() passes("faults fresh_read", "CUDASIM_FRESH_READS=1") end
  )

  it("orders blocks and warps by the seed", function()
    prints("0 1 2 3 4 5 6 7 8 9 ", "threads order")
    local shuffled = run("threads order", "CUDASIM_SEED=1")
    assert.are.equal(shuffled, (run("threads order", "CUDASIM_SEED=1")))
    assert.are_not.equal(shuffled, (run("threads order", "CUDASIM_SEED=2")))
    local blocks_inverted, warps_inverted, previous = false, false, 0
    for text in shuffled:gmatch("%d+") do
      local warp = tonumber(text)
      blocks_inverted = blocks_inverted or warp // 4 < previous // 4
      warps_inverted = warps_inverted or (warp // 4 == previous // 4 and warp < previous)
      previous = warp
    end
    assert.is_true(blocks_inverted and warps_inverted)
  end)

  it("counts launches, waits and traffic", function()
    prints("launches=2 syncs=0 bytes_read=80 bytes_written=80 ", "runtime asynchronous", "CUDASIM_STATS=1")
    prints("launches=0 syncs=6 bytes_read=0 bytes_written=0 ", "runtime synchronous", "CUDASIM_STATS=1")
    prints("cudasim: sync cudaFree\n", "runtime synchronous", "CUDASIM_TRACE=1")
  end)

  it("counts 32 for each instruction of a warp, however few its lanes, and whole sectors", function()
    local lines = {}
    local output = run("streams counted", "CUDASIM_STATS=2")
    for issued, float64, sectors in output:gmatch("instructions=(%d+) float64=(%d+) sector_bytes=(%d+)") do
      lines[#lines + 1] = { tonumber(issued), tonumber(float64), tonumber(sectors) }
    end
    local once, both = lines[2], lines[3]
    assert.are.same({ 2 * 32, 40 * 32 }, { once[2], once[3] })
    assert.are.equal(2 * 32 * 10 * 4, both[1] - 2 * once[1])
  end)

  it(
    "fails the chosen launch, which then does nothing",
    function()
      prints("no error 1, out of memory 1, no error 3", "streams launch_thrice", "CUDASIM_FAIL_LAUNCH=2")
    end
  )

  it("fails the chosen allocation, and any beyond the device's memory", function()
    prints("no error, out of memory, no error, 800 in use", "runtime allocate", "CUDASIM_FAIL_ALLOC=2")
    prints("no error, no error, out of memory, 800 in use", "runtime allocate", "CUDASIM_MEMORY=1199")
    prints("no error, no error, no error, 1200 in use", "runtime allocate", "CUDASIM_MEMORY=1200")
  end)

  it("deals addresses again once they are spent", function()
    local output, exited_normally = run("runtime recycling", "", "ulimit -v 400000; ")
    assert.are.same({ "ok\n", true }, { output, exited_normally })
  end)

  it("leaves alone a crash that is not about device memory", function()
    local output, exited_normally = run("faults host_crash")
    assert.are.same({ "", false }, { output, exited_normally })
  end)

  it("reports leaks, and only leaks", function()
    prints("cudasim: leak of 400 bytes", "runtime allocate", "CUDASIM_LEAKS=1")
    passes("runtime pools", "CUDASIM_LEAKS=1")
  end)

  it(
    "can have no device",
    function() prints("0: no CUDA-capable device is detected", "runtime describe", "CUDASIM_DEVICES=0") end
  )

  it(
    "refuses a setting that is not a number",
    function() aborts('CUDASIM_MEMORY is "1G"', "runtime describe", "CUDASIM_MEMORY=1G") end
  )
end)

local support = require("spec.support")

local PRELUDE = [[
local function threads()
  return tonumber(io.open("/proc/self/status"):read("a"):match("Threads:%s*(%d+)"))
end
local function work()
  local x = wn.arange(400000)
  assert(x:masked_select((x % 2):eq(0)):sum() == 200000 * 200001)
end
]]

local function output_of(script, prefix)
  local output, code, errors = support.run({ "-e", PRELUDE .. script }, prefix)
  assert.are.equal(0, code, errors)
  return output
end

describe("the thread pool #cpu #process", function()
  it("starts no thread for small work, and no more than it may use for large", function()
    local script = [[
      local before = threads()
      wn.ones(1000):clone()
      io.write(threads() - before, " ")
      work()
      io.write(threads() > 1 and "some" or "none", " ")
      local started = threads()
      wn.set_num_threads(5)
      work()
      io.write(threads() - started)
    ]]
    assert.are.equal("0 some 2", output_of(script, "WINNOW_NUM_THREADS=3"))
  end)

  it("gives right results from workers that spin and from workers that have fallen asleep", function()
    local script = [[
      for round = 1, 30 do
        wn.set_num_threads(round % 7 + 2)
        work()
        if round % 10 == 0 then os.execute("sleep 0.01") end
      end
      io.write("done")
    ]]
    assert.are.equal("done", output_of(script))
  end)

  it("leaves signals to the host's threads", function()
    local script = [[
      work()
      local pid = io.open("/proc/self/stat"):read("n")
      io.write(io.popen("cat /proc/" .. pid .. "/task/*/status"):read("a"))
    ]]
    local blocking = 0
    for mask in output_of(script, "WINNOW_NUM_THREADS=3"):gmatch("SigBlk:%s*(%x+)") do
      local interrupt_and_terminate = 1 << 1 | 1 << 14
      if tonumber(mask, 16) & interrupt_and_terminate == interrupt_and_terminate then
        blocking = blocking + 1
      end
    end
    assert.is_true(blocking >= 2)
  end)
end)

describe("WINNOW_ISA #cpu #process", function()
  it("is refused with the choices if it names no instruction set", function()
    local _, code, errors = support.run({ "-e", "wn.ones(1)" }, "WINNOW_ISA=mmx")
    assert.are_not.equal(0, code)
    assert.matches("WINNOW_ISA is 'mmx', but this CPU can run only portable", errors, 1, true)
  end)
end)

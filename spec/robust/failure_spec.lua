local run = require("spec.robust.run")

local rounds = run.is_soak and 20 or 1

describe("a call does all or nothing, and leaks nothing, #process", function()
  it(
    "whichever of the engine's allocations fails #cpu",
    function() assert.is_true(run.check("failure", "engine", rounds, true).failures > 3000) end
  )

  it(
    "whichever of Lua's allocations fails #cpu",
    function() assert.is_true(run.check("failure", "lua", rounds, run.is_soak).failures > 500) end
  )

  it(
    "whichever of the device's allocations fails #cuda #needs_simulator",
    function() assert.is_true(run.check("failure", "device", rounds, run.is_soak).failures > 200) end
  )

  it(
    "whichever launch fails #cuda #needs_simulator",
    function() assert.is_true(run.check("failure", "launch", rounds, run.is_soak).failures > 200) end
  )

  it("when threads cannot be started #cpu", function() assert.are.equal(4, run.check("threads").failures) end)
end)

local run = require("spec.robust.run")
local support = require("spec.support")

describe("wrong and extreme arguments #process", function()
  it("give a result or an error that names the operation #needs_simulator", function()
    local rounds = (support.device == "cpu" and 100 or 10) * (run.is_soak and 50 or 1)
    local counts = run.check("misuse", rounds)
    assert.is_true(counts.functions > 200)
    assert.is_true(counts.results > counts.calls // 5, "too few calls get past the checks of their arguments")
  end)

  it("include a table whose __pairs is not to be trusted, and a released topic for help", function()
    local function hostile(fields)
      return setmetatable(fields, { __pairs = function() error("was called") end })
    end
    support.raises(
      function() support.wn.show(support.wn.ones(1), hostile({ colour = 1 })) end,
      "show",
      "colour"
    )
    support.raises(function() support.wn.bench(hostile({ work = 1 })) end, "bench")
    local released
    do
      local x <close> = support.wn.ones(1)
      released = x
    end
    support.raises(function() support.wn.help(released) end, "help:", "released")
  end)

  it("include a released tensor given to a function that is written in Lua", function()
    local x = support.wn.ones(2)
    do
      local _ <close> = x
    end
    support.raises(function() support.wn.show(x) end, "show: input is a tensor that was released")
    support.raises(function() support.wn.hist(x) end, "hist: input is a tensor that was released")
  end)
end)

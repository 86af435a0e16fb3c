local support = require("spec.support")
local wn = support.wn
local same, raises, t = assert.are.same, support.raises, wn.tensor

local function release(x) local _ <close> = x end

local function live_bytes()
  collectgarbage()
  collectgarbage()
  return wn.memory(support.device).live + wn.memory("cpu").live
end

-- The host, spec/hosts/scarce.c, leaves the module unopened and can make allocations fail.
local function run_in_host(code)
  local output, status, errors =
    support.shell(support.quote(support.build .. "/spec/scarce") .. " " .. support.quote(code))
  same({ 0, "" }, { status, errors })
  return output
end

describe("a released tensor", function()
  it("gives its memory back at once", function()
    local before = live_bytes()
    local x = wn.zeros(1000)
    release(x)
    same(before, live_bytes())
    same("released tensor", tostring(x))
  end)

  it("can be released again, but not used", function()
    local x = t({ 1, 2 })
    release(x)
    release(x)
    debug.getmetatable(x).__close(x)
    for _, use in ipairs({
      function() return x[1] end,
      function() x[1] = 0 end,
      function() return x.shape end,
      function() return #x end,
      function() return x:clone() end,
      function() return t({ 1, 2 })[x] end,
      function() return t({ 1, 2 }):copy_(x) end,
      function() return wn.cat({ x }) end,
    }) do
      raises(use, "released")
    end
  end)

  it("leaves its views and conversions alive", function()
    local x = t({ 1, 2, 3 })
    local tail, converted = x[{ { 2, 3 } }], x:to("int64")
    release(x)
    same({ { 2, 3 }, { 1, 2, 3 } }, { tail:tolist(), converted:tolist() })
  end)
end)

describe("a tensor's metamethods", function()
  it("refuse other values", function()
    local metatable = debug.getmetatable(t(1))
    metatable.__close(io.stdout)
    metatable.__close()
    raises(function() metatable.__index(io.stdout, 1) end, "tensor")
    raises(function() metatable.__index({}, "shape") end, "tensor")
    raises(function() metatable.__newindex(7, 1, 1) end, "tensor")
  end)
end)

describe("a call", function()
  it("keeps nothing when it fails", function()
    local before = live_bytes()
    do
      local x = t({ 1, 2, 3 })
      raises(function() x:scatter(1, { 1, 2 }, { 1, "2" }) end, "string")
      raises(function() x:split({ 1, 1, 5 }) end, "add up")
    end
    same(before, live_bytes())
  end)

  it("fails clearly when memory cannot be had #cpu", function()
    raises(function() wn.empty(1 << 47, { dtype = "float64" }) end, "empty", "memory")
  end)
end)

describe("a finalizer #cpu #process", function()
  local function prints(want, code) same({ want, 0, "" }, { support.run({ "-e", code }) }) end

  it(
    "may release an argument and call the module in the middle of a call",
    function()
      prints(
        "true\t50000\t50000\nselect\n",
        [[
        local x, interrupted = wn.arange(50000):view(-1, 1), false
        collectgarbage("incremental")
        collectgarbage()
        local function finalize()
          interrupted = debug.getinfo(2, "f").func == wn.unbind
          pcall(wn.select, x, 1, 0)
          local _ <close> = x
        end
        setmetatable({}, { __gc = finalize })
        local rows = wn.unbind(x)
        print(interrupted, #rows, rows[#rows][1])
        print(select(2, pcall(wn.select, rows[1], 1, 0)):match(": (%w+):"))
      ]]
      )
    end
  )

  it(
    "may make tensors while the state closes",
    function()
      prints("2\n", "KEPT = setmetatable({}, { __gc = function() print(wn.tensor({ 1, 2 })[2]) end })")
    end
  )

  it("gets an error if it outlives the module", function()
    local output = run_in_host([[
      KEPT = setmetatable({}, { __gc = function() print(select(2, pcall(function() return X[1] end))) end })
      X = require("winnow").tensor({ 1 })
    ]])
    assert.matches("closing", output)
  end)
end)

describe("in the interpreter, a tensor #cpu #process", function()
  local function prints(want, code) same({ want, 0, "" }, { support.run({ "-e", code }) }) end

  it(
    "goes in one collection, in either mode",
    function()
      prints(
        "0\n0\n",
        [[
      for _, mode in ipairs({ "incremental", "generational" }) do
        collectgarbage(mode)
        wn.ones(1000)[{ { 2, 5 } }]:numel()
        collectgarbage()
        print(wn.memory().live)
      end
    ]]
      )
    end
  )

  it(
    "stays whole for a finalizer that brings it back",
    function()
      prints(
        "7\n",
        [[
      local holder = setmetatable({}, { __gc = function(self) BACK = self.x end })
      holder.x = wn.tensor({ 7 })
      holder = nil
      collectgarbage()
      collectgarbage()
      print(BACK[1])
    ]]
      )
    end
  )

  it(
    "is not released by a string that looks like its userdata",
    function()
      prints(
        "7\n",
        [[
      local x = wn.tensor({ 7 })
      local state = tonumber(("%p"):format(debug.getregistry()["winnow.state"]))
      for padding = 0, 16 do
        for place = 0, 70 do
          local _ = ("x"):rep(padding) .. string.pack("TTT", state, 1, place):sub(1, -2)
        end
      end
      collectgarbage()
      print(x[1])
    ]]
      )
    end
  )

  it(
    "may be left alive when the script closes the state",
    function() prints("", "KEPT = wn.ones(1000) wn.ones(9) os.exit(0, true)") end
  )

  it(
    "that a C module lent is given back where Lua may run",
    function()
      prints(
        "5.0\n1000\n",
        ([[
      package.cpath = %q
      local made = {}
      local function churn() for i = 1, 1000 do made[i] = { tostring(i) } end end
      print(require("lender")(churn):flip(1)[2])
      collectgarbage()
      print(#made)
    ]]):format(support.build .. "/spec/?.so")
      )
    end
  )

  it(
    "that a finalizer closes as a selection starts is refused",
    function()
      prints(
        "true\n",
        [[
      local index, refusals = wn.tensor({ 1 }), 0
      for _ = 1, 200 do
        local x = wn.ones(2, 2)
        setmetatable({}, { __gc = function() local _ <close> = x end })
        local _, message = pcall(function() while true do x:index_select(1, index) end end)
        if message:find("released") then refusals = refusals + 1 end
      end
      print(refusals == 200)
    ]]
      )
    end
  )
end)

describe("when memory is scarce #cpu #process", function()
  it("opening the module fails cleanly at each of Lua's allocations", function()
    local output = run_in_host([[
      local fail, failures = require("scarce").fail, 0
      while not select(2, fail("lua", failures + 1, math.maxinteger, require, "winnow")) do
        failures = failures + 1
      end
      collectgarbage()
      print(failures > 100, collectgarbage("count") < 1024, require("winnow").tensor({ 1, 2 })[2])
    ]])
    same("true\ttrue\t2\n", output)
  end)

  it("garbage is collected and the call is tried once more", function()
    local output = run_in_host([[
      local wn = require("winnow")
      require("scarce").limit_tensors(10000)
      collectgarbage("stop")
      for _ = 1, 100 do wn.empty(4000, { dtype = "uint8" }) end
      local kept = wn.empty(8000, { dtype = "uint8" })
      print(pcall(wn.clone, kept))
    ]])
    assert.matches("^false\t.*clone: .*memory", output)
  end)
end)

describe("requiring the module again", function()
  it("gives the same table", function()
    local first = require("winnow")
    package.loaded.winnow = nil
    assert.is_true(rawequal(first, (require("winnow"))))
  end)
end)

local support = require("spec.support")
local wn, same, raises = support.wn, support.same, support.raises
local t, T, F = wn.tensor, true, false

describe("a range", function()
  it("clips as string.sub does", function()
    local x, text = wn.arange(4), "\1\2\3\4"
    local ends = { -math.maxinteger, -5, -4, -1, 0, 1, 3, 4, 5, math.maxinteger }
    for _, first in ipairs(ends) do
      for _, last in ipairs(ends) do
        same(x[{ { first, last } }], { text:sub(first, last):byte(1, -1) })
      end
    end
  end)

  it("steps as a for loop does", function()
    local x = wn.arange(7)
    same(x[{ { 2, 7, step = 2 } }], { 2, 4, 6 })
    same(x[{ { 6, 1, step = -2 } }], { 6, 4, 2 })
    same(x[{ { 99, -99, step = -3 } }], { 7, 4, 1 })
    same(x[{ { 2, 5, step = -1 } }], {})
    same(x[{ { step = -1 } }], { 7, 6, 5, 4, 3, 2, 1 })
    same(x[{ { step = math.maxinteger } }], { 1 })
    same(x[{ { step = -math.maxinteger } }], { 7 })
    raises(function() return x[{ { step = 0 } }] end, "step")
  end)

  it("of one place keeps the dimension, and checks the place", function()
    same(wn.arange(3)[{ { -1 } }], { 3 })
    raises(function() return wn.arange(3)[{ { 4 } }] end, "4", "size 3")
  end)
end)

describe("a key with tensors", function()
  local x = wn.zeros(5, 6, 7)
  local two = t({ 1, 2 })

  it("gives PyTorch's shapes", function()
    same(x[{ 1, {}, two }].shape, { 6, 2 })
    same(x[{ two, {}, two }].shape, { 2, 6 })
    same(x[{ {}, two, two }].shape, { 5, 2 })
    same(x[{ two, 3, two }].shape, { 2 })
    same(x[{ {}, two, wn.newaxis, two }].shape, { 2, 5, 1 })
    same(x[{ wn.ellipsis, two:view(2, 1) }].shape, { 5, 6, 2, 1 })
    same(x[{ t(1), {}, two }].shape, { 6, 2 })
    same(x[t(T)].shape, { 1, 5, 6, 7 })
    same(x[t(F)].shape, { 0, 5, 6, 7 })
  end)

  it("pairs indices pointwise, and broadcasts them", function()
    local y = wn.arange(6):view(2, 3)
    same(y[{ t({ 2, 1 }), t({ -1, 2 }) }], { 6, 2 })
    same(y[{ t({ { 2 }, { 1 } }), t({ 3, 1 }) }], { { 6, 4 }, { 3, 1 } })
    same(y[{ t({ F, T }), t({ 3, 1 }) }], { 6, 4 })
    same(y[{ {}, t({ T, F, T }) }], { { 1, 3 }, { 4, 6 } })
    local z = t({ { 0, 5 }, { 7, 0 } })
    same(z[{ z:nonzero() }], { 5, 7 })
  end)

  it(
    "reads uint8 as positions",
    function() same(t({ 10, 20, 30 })[t({ 3, 1, 2 }, { dtype = "uint8" })], { 30, 10, 20 }) end
  )

  it("selects nothing with an all-false mask", function()
    local none = wn.ones(3, 2)[t({ F, F, F })]
    same({ none.shape, none:sum() }, { { 0, 2 }, 0 })
  end)

  it("is refused with the values that do not fit", function()
    raises(function() return x[{ {}, t({ 1, 7 }) }] end, "index 7", "dimension 2", "size 6")
    raises(function() return x[t({ -6 })] end, "-6")
    raises(function() return x[t({ math.mininteger })] end, tostring(math.mininteger))
    raises(function() return x[t({ 0 })] end, "start at 1")
    raises(function() return wn.zeros(0)[t({ 1 })] end, "index 1", "size 0")
    raises(function() return x[t({ 1.5 })] end, "integers", "float32")
    raises(function() return x[{ two, t({ 1, 2, 3 }) }] end, "[2]", "[3]", "broadcast")
    raises(function() return wn.arange(4)[t({ T, F })] end, "mask [2]", "[4]")
    raises(function() return wn.arange(1)[t({ { T } })] end, "mask [1, 1]", "[1]")
    raises(function() return x[{ {}, t({ T }) }] end, "mask [1]", "dimension 2")
    raises(function() return x[{ wn.ellipsis, wn.ellipsis }] end, "one wn.ellipsis")
  end)
end)

describe("a key", function()
  it("means the same in whatever order Lua keeps its entries", function()
    local x = wn.arange(6):view(2, 3)
    assert.are.equal(6, x[{ [2] = 3, [1] = 2 }])
    same(x[{ [1] = 1, [2] = 2, [3] = wn.newaxis }], { 2 })
    raises(function() return x[{ [1] = 1, [2] = 2, [3] = 1 }] end, "too many entries")
    raises(function() x[{ [1] = 1, [2] = 2, [3] = 1 }] = 0 end, "too many entries")
  end)
end)

describe("a habit from Python", function()
  it("gets a way out", function()
    local x = wn.arange(10)
    raises(function() return x[0] end, "start at 1")
    raises(function() return x[x > 0] end, "gt")
    raises(function() return x[{ 1, 5, 9 }] end, "wn.tensor")
    raises(function() return x[{ { 1, 5, 9 } }] end, "wn.tensor")
  end)
end)

-- Results so large that they are stored past the cache, against formulas for their elements.
local support = require("spec.support")
local wn, same = support.wn, support.same

describe("a large result #cpu", function()
  it("of nonzero is right across dense, sparse and empty stretches", function()
    local place = wn.arange(6000001)
    local mask = (place:le(4000000) & (place % 2):eq(1)) | (place:gt(5000000) & (place % 37):eq(0))
    local expected = wn.cat({ wn.arange(1, 4000000, 2), wn.arange(5000032, 6000001, 37) })
    assert.is_true(mask:nonzero():equal(expected))
  end)

  it("of a gather from small rows is right at any alignment", function()
    for _, width in ipairs({ 200, 300 }) do
      local x = wn.arange(3200 * width, { dtype = "int32" }):view(3200, width)
      local index = wn.arange(1003) * 7 % width + 1
      local expected = (wn.arange(0, 3199) * width):view(3200, 1) + index
      assert.is_true(x:index_select(2, index):to("int64"):equal(expected))
    end
  end)
end)

describe("a fill under a long mask #cpu", function()
  it("is right across mixed, full and empty stretches, at every width", function()
    local place = wn.arange(2400011)
    local stretch = place // 3001 % 4
    local mask = stretch:eq(1) | (stretch:gt(1) & (place * place % 7):lt(3))
    for _, dtype in ipairs({ "uint8", "int16", "float32", "int64" }) do
      local old = (place % 100):to(dtype)
      local x = old:clone()
      x[mask] = 120
      assert.is_true(x:equal(wn.where(mask, 120, old)), dtype)
    end
  end)
end)

describe("a selection from beyond the cache #cpu", function()
  it("takes negative positions among the others, and reports a bad one", function()
    local size = 3000000
    local x, index = wn.arange(size, { dtype = "int32" }), wn.arange(5000) * 7919 % size + 1
    local spelled = index:clone()
    spelled[3000] = index[3000] - size - 1
    assert.is_true(x:take(spelled):to("int64"):equal(index))
    spelled[2000] = math.maxinteger
    support.raises(function() x:take(spelled) end, tostring(math.maxinteger))
  end)
end)

describe("a float32 sum under a mask", function()
  it("takes just the selected elements, from any part of the view", function()
    local values, flags, kept = {}, {}, {}
    for i = 1, 3000 do
      flags[i] = i * i % 7 < 3
      values[i] = flags[i] and i or 0 / 0
      if flags[i] then kept[#kept + 1] = i end
    end
    local view = wn.tensor(values)[wn.tensor(flags)]
    for _, range in ipairs({ { 1, #kept }, { 5, 9 }, { 40, 1700 }, { #kept, #kept } }) do
      local total = 0
      for k = range[1], range[2] do
        total = total + kept[k]
      end
      same(view[{ range }]:sum(), total)
    end
  end)
end)

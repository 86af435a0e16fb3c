local support = require("spec.support")
local wn = support.wn
local same, raises, t = support.same, support.raises, wn.tensor
local T, F = true, false

describe("constants", function()
  it("fill a shape, given either way", function()
    same(wn.zeros(1, 2), { { 0, 0 } })
    same(wn.ones({ 2, 1 }, { dtype = "bool" }), { { T }, { T } })
    same(wn.full({ 2 }, math.maxinteger), { math.maxinteger, math.maxinteger })
    same(wn.empty(2, 0, 3).shape, { 2, 0, 3 })
    same(wn.ones(0).shape, { 0 })
  end)

  it("take their dtype from the value, or from a model", function()
    local model = t({ { 1, 2 } }, { dtype = "int8" }):t()
    local made =
      { wn.zeros(1), wn.full({ 1 }, 1), wn.full({ 1 }, 1.0), wn.full({ 1 }, T), wn.empty_like(model) }
    for i, dtype in ipairs({ "float32", "int64", "float32", "bool", "int8" }) do
      assert.are.equal(dtype, made[i].dtype)
    end
    same(wn.zeros_like(model), { { 0 }, { 0 } })
    same(wn.ones_like(model), { { 1 }, { 1 } })
    same(wn.full_like(model, 0.5, { dtype = "float16" }), { { 0.5 }, { 0.5 } })
    assert.are.equal(support.device, wn.zeros_like(model).device)
  end)

  it("include the identity", function()
    same(wn.eye(2), { { 1, 0 }, { 0, 1 } })
    same(wn.eye(3, 2, { dtype = "bool" }), { { T, F }, { F, T }, { F, F } })
    same(wn.eye(0, 4).shape, { 0, 4 })
  end)

  it("refuse bad sizes and values", function()
    raises(function() return wn.zeros(2, -1) end, "zeros", "-1")
    raises(function() return wn.ones(1 << 40, 1 << 40) end, "ones")
    raises(function() return wn.eye(-1) end, "eye", "-1")
    raises(function() return wn.full({ 1 }, 300, { dtype = "uint8" }) end, "300", "uint8")
  end)
end)

describe("ranges", function()
  it("count as Lua's for does", function()
    local top, bottom = math.maxinteger, math.mininteger
    local ranges = { { 2, 9, 3 }, { 5, 1, -2 }, { 3, 2, 1 }, { 2, 3, -1 }, { 0, 1, 0.25 }, { 1, -1, -0.75 } }
    for _, range in
      ipairs(table.move({ { 1.5, 1, 1 }, { bottom, top, top }, { top, bottom, bottom } }, 1, 3, 7, ranges))
    do
      local want = {}
      for value = range[1], range[2], range[3] do
        want[#want + 1] = value
      end
      same(wn.arange(table.unpack(range)), want)
    end
    same(wn.arange(3), { 1, 2, 3 })
    same(wn.arange(40000)[{ { 32768, 32769 } }], { 32768, 32769 })
  end)

  it("include an end that only rounding hides", function()
    same(wn.arange(0, 0.3, 0.1), { 0, 0.1, 0.2, 0.3 }, 1e-7)
    assert.are.equal(3, #wn.arange(0, 0.2999999, 0.1))
  end)

  it("are float32 if any argument is a float", function()
    assert.are.same({ "int64", "float32" }, { wn.arange(2).dtype, wn.arange(1, 2, 0.5).dtype })
    assert.are.equal("float16", wn.arange(2, { dtype = "float16" }).dtype)
  end)

  it("refuse what has no end or does not fit", function()
    raises(function() return wn.arange(1, 2, 0) end, "arange", "step")
    raises(function() return wn.arange(math.huge) end, "finite")
    raises(function() return wn.arange(math.mininteger, math.maxinteger) end, "2^48")
    raises(function() return wn.arange(0, 1, 1e-300) end, "2^48")
    raises(function() return wn.arange(300, { dtype = "uint8" }) end, "300", "uint8")
    raises(function() return wn.arange(2, { dtype = "bool" }) end, "bool")
    raises(function() return wn.arange(true) end, "number")
  end)

  it("from linspace hit both ends exactly", function()
    same(wn.linspace(1, 0, 5), { 1, 0.75, 0.5, 0.25, 0 })
    same(wn.linspace(0.1, 0.7, 50, { dtype = "float64" })[t({ 1, -1 })], { 0.1, 0.7 })
    same(wn.linspace(3, 9, 1), { 3 })
    same(wn.linspace(3, 9, 0), {})
    raises(function() return wn.linspace(0, 1, -2) end, "steps", "-2")
  end)
end)

describe("joining", function()
  local a, b = t({ { 1, 2 }, { 3, 4 } }), t({ { 0.5, 6 } })

  it("with cat follows any dimension, and promotes", function()
    same(wn.cat({ a, b }), { { 1, 2 }, { 3, 4 }, { 0.5, 6 } })
    same(wn.cat({ b:t(), a[t({ 2, 1 })] }, -1), { { 0.5, 3, 4 }, { 6, 1, 2 } })
    same(wn.cat({ wn.zeros(0), a, wn.zeros(2, 0) }, { dim = 2 }), { { 1, 2 }, { 3, 4 } })
  end)

  it("with stack adds a dimension", function()
    same(wn.stack({ a[1], a[2], b[1] }), { { 1, 2 }, { 3, 4 }, { 0.5, 6 } })
    same(wn.stack({ a[1], a[2] }, -1), { { 1, 3 }, { 2, 4 } })
    same(wn.stack({ t(1), t(2) }), { 1, 2 })
  end)

  it("names the tensor that does not fit", function()
    raises(function() return wn.cat({ a, b }, 2) end, "cat", "tensor 2", "[1, 2]", "[2, 2]")
    raises(function() return wn.cat({ a, a[1] }) end, "[2]")
    raises(function() return wn.stack({ a, b }) end, "stack", "[1, 2]", "[2, 2]")
    raises(function() return wn.cat({}) end, "at least one")
    raises(function() return wn.cat({ t(1) }) end, "stack")
    raises(function() return wn.stack({ a }, 4) end, "4")
  end)
end)

describe("triangles", function()
  it("keep one side of any diagonal, in every matrix of a batch", function()
    local x = wn.arange(24):view(2, 4, 3):transpose(2, 3)
    for _, diagonal in ipairs({ -5, -1, 0, 2, math.maxinteger }) do
      local lower, upper = x:tolist(), x:tolist()
      for k = 0, 23 do
        local batch, row, column = k // 12 + 1, k // 4 % 3 + 1, k % 4 + 1
        if column - row > diagonal then lower[batch][row][column] = 0 end
        if column - row < diagonal then upper[batch][row][column] = 0 end
      end
      same(x:tril(diagonal), lower)
      same(x:triu(diagonal), upper)
    end
  end)

  it("keep the dtype, and need a matrix", function()
    same(wn.ones(2, 2, { dtype = "bool" }):tril(), { { T, F }, { T, T } })
    same(wn.ones(0, 2):triu().shape, { 0, 2 })
    raises(function() return wn.ones(3):tril() end, "tril", "[3]")
  end)
end)

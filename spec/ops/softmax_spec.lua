local support = require("spec.support")
local wn = support.wn
local same, raises, t = support.same, support.raises, wn.tensor
local T, F = true, false
local inf, nan = math.huge, 0 / 0

-- Along each row of a list of lists.
local function naive(rows, keep, logarithm)
  local result = {}
  for r, row in ipairs(rows) do
    local total = 0
    for c, value in ipairs(row) do
      if not keep or keep[r][c] then total = total + math.exp(value) end
    end
    result[r] = {}
    for c, value in ipairs(row) do
      local share = (not keep or keep[r][c]) and math.exp(value) / total or 0
      result[r][c] = logarithm and math.log(share) or share
    end
  end
  return result
end

local function lines(x, dim) return x:transpose(dim, -1):reshape(-1, x:size(dim)):tolist() end

local function check(x, dim, tolerance)
  local mask = wn.rand(x.shape):lt(0.6)
  local rows = lines(x, dim)
  same(lines(x:softmax(dim), dim), naive(rows), tolerance)
  same(lines(x:log_softmax(dim), dim), naive(rows, nil, true), tolerance * 16)
  same(lines(x:masked_softmax(mask, dim), dim), naive(rows, lines(mask, dim)), tolerance)
end

describe("softmax", function()
  before_each(function() wn.manual_seed(1) end)

  for dtype, tolerance in pairs({ float16 = 5e-4, float32 = 3e-7, float64 = 1e-14 }) do
    it("matches a naive loop along every dimension in " .. dtype, function()
      for _, shape in ipairs({ { 5 }, { 3, 4, 37 }, { 2, 1100 }, { 1100, 2 } }) do
        for dim = 1, #shape do
          check(wn.randn(shape, { dtype = dtype }), dim, tolerance)
        end
      end
    end)
  end

  it("reads every view", function()
    local x = wn.randn(40, 30)
    local views = { x:t(), x:flip(2), x[t({ 7, 7, 2 })], x[x[{ {}, 1 }]:gt(0)], x[1]:expand(3, 30) }
    for _, view in ipairs(views) do
      check(view, 1, 3e-7)
      check(view, 2, 3e-7)
    end
  end)

  it("splits many rows among tasks #cpu", function() check(wn.randn(700, 50), 2, 3e-7) end)

  it("does not overflow", function()
    same(t({ 1000, 1000, -inf }):softmax(1), { 0.5, 0.5, 0 })
    same(t({ -1000.0, -2000.0 }):log_softmax(1), { 0, -1000 })
    same(t({ -5e300, -1e300 }, { dtype = "float64" }):softmax(1), { 0, 1 })
  end)

  it("spreads a NaN over its own line only", function()
    local x = t({ { 1, nan }, { -nan, 1 }, { 1, 1 } })
    same(x:softmax(2):isnan(), { { T, T }, { T, T }, { F, F } })
  end)

  it("gives masked places 0, whatever they hold", function()
    local x, mask = t({ { nan, 2, 2 }, { inf, 1, nan } }), t({ { F, T, T }, { F, F, F } })
    same(x:masked_softmax(mask, 2), { { 0, 0.5, 0.5 }, { 0, 0, 0 } })
    same(wn.masked_softmax(x, { { F, T, F } }, -1), { { 0, 1, 0 }, { 0, 1, 0 } })
  end)

  it("takes empty tensors, those with no dimensions, and a dtype", function()
    same(wn.zeros(0, 3):softmax(1).shape, { 0, 3 })
    assert.are.equal(1, t(4.0):softmax(1))
    same(t({ 3, 3 }):softmax(1, { dtype = "float64" }), { 0.5, 0.5 })
  end)

  it("refuses integers, a bad dimension and a bad mask", function()
    raises(function() return t({ 1, 2 }):softmax(1) end, "softmax", "int64")
    raises(function() return wn.ones(2):log_softmax(2) end, "log_softmax", "2")
    raises(function() return wn.ones(2, 3):masked_softmax(t({ T, F }), 2) end, "[2]", "[2, 3]")
  end)
end)

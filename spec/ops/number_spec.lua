-- Lua compares and divides its own integers and floats exactly, which makes it the oracle here.
local support = require("spec.support")
local wn, same, raises = support.wn, support.same, support.raises

local NAN, INF, NANOSECONDS = 0 / 0, math.huge, 1700000000000000000

local INTEGERS = {
  uint8 = { 0, 1, 2, 44, 100, 255 },
  int8 = { -128, -1, 0, 2, 100, 127 },
  int16 = { -32768, -1, 0, 1, 2, 32767 },
  int32 = { -(1 << 31), -1, 0, 2, (1 << 24) + 1, 1700000025, 1700000026, (1 << 31) - 1 },
  int64 = {
    math.mininteger,
    0,
    2,
    (1 << 53) + 1,
    NANOSECONDS - 1,
    NANOSECONDS,
    NANOSECONDS + 1,
    math.maxinteger,
  },
}

local function map(values, f)
  local results = {}
  for i, value in ipairs(values) do
    results[i] = f(value)
  end
  return results
end

describe("integers and a Lua float", function()
  local tests = {
    eq = function(a, b) return a == b end,
    ne = function(a, b) return a ~= b end,
    lt = function(a, b) return a < b end,
    le = function(a, b) return a <= b end,
    gt = function(a, b) return a > b end,
    ge = function(a, b) return a >= b end,
  }
  local floats = {
    0.5,
    -1.0,
    1e-60,
    2 + 1e-12,
    300.0,
    2 ^ 24,
    1700000025.5,
    2 ^ 53,
    1.7e18,
    2 ^ 63,
    -2 ^ 63,
    1e30,
    -INF,
    NAN,
  }

  for dtype, values in pairs(INTEGERS) do
    it("compare exactly in " .. dtype .. ", on either side", function()
      local x = wn.tensor(values, { dtype = dtype })
      for name, test in pairs(tests) do
        for _, float in ipairs(floats) do
          same(
            { name, float, wn[name](x, float) },
            { name, float, map(values, function(v) return test(v, float) end) }
          )
          same(
            { name, float, wn[name](float, x) },
            { name, float, map(values, function(v) return test(float, v) end) }
          )
        end
      end
    end)
  end

  it("compare exactly as bools, as two numbers, and in place", function()
    same(wn.tensor({ true, false }):ge(1e-60), { true, false })
    same(wn.tensor({ true, false }):eq(1.0), { true, false })
    same(wn.tensor({ true, false }):lt(2.0), { true, true })
    same(wn.gt((1 << 53) + 1, 2 ^ 53), true)
    same(wn.tensor({ 1700000025, 1700000026 }):gt_(1700000025.5), { 0, 1 })
  end)

  it("leave floats to compare in their own dtype", function() same(wn.tensor({ 0.1 }):eq(0.1), { true }) end)
end)

describe("a Lua integer that the dtype cannot hold", function()
  local divisions = {
    floor_divide = function(a, b) return a // b end,
    trunc_divide = function(a, b) return (a - math.fmod(a, b)) // b end,
    remainder = function(a, b) return a % b end,
  }

  for _, dtype in ipairs({ "uint8", "int8", "int16", "int32" }) do
    local values = INTEGERS[dtype]
    local large = values[#values] + 1

    it("divides " .. dtype .. ", and is divided by it, with no wrapping", function()
      local x, divisors = wn.tensor(values, { dtype = dtype }), { 1, 3, 100 }
      for name, divide in pairs(divisions) do
        for _, number in ipairs({ large, 2 * large, 2 * large + 3, values[1] - 1, -2 * large, 1 << 40 }) do
          same({ name, wn[name](x, number) }, { name, map(values, function(v) return divide(v, number) end) })
          local quotients = wn[name](number, wn.tensor(divisors, { dtype = dtype }))
          same({ name, quotients }, { name, map(divisors, function(v) return divide(number, v) end) })
        end
      end
      same({ (x // large).dtype, x:trunc_divide(2 * large).dtype, (x % 3).dtype }, { dtype, dtype, dtype })
    end)

    it("shifts every bit out of " .. dtype, function()
      local x = wn.tensor(values, { dtype = dtype })
      same(x << 2 * large, map(values, function() return 0 end))
      same(x >> 2 * large, map(values, function(v) return v < 0 and -1 or 0 end))
      same((1 << 40) >> wn.tensor({ 1, 38 }, { dtype = dtype }), { 1 << 39, 4 })
      same((x >> 2 * large).dtype, dtype)
    end)
  end

  it("is refused in place where the result might not fit", function()
    raises(function() wn.tensor({ -1 }, { dtype = "int8" }):remainder_(200) end, "200 does not fit int8")
  end)

  it(
    "divides in place where the result must fit",
    function() same(wn.tensor({ 100, 255 }, { dtype = "uint8" }):floor_divide_(256), { 0, 0 }) end
  )
end)

describe("a Lua list", function()
  local function count_below(sorted, value, right)
    local count = 0
    for _, item in ipairs(sorted) do
      if item < value or (right and item == value) then count = count + 1 end
    end
    return count
  end

  for name, case in pairs({
    float64 = { { 0.05, 0.15, 0.2, 1e60 }, { 0.15, 0.2, 0.2 + 1e-12, 1e59 } },
    int32 = { { 1700000024, 1700000025, 1700000026 }, { -INF, 1700000024.5, 1700000025, 1700000025.5 } },
    int64 = { { NANOSECONDS - 1, NANOSECONDS, NANOSECONDS + 1 }, { 1.7e18, NANOSECONDS + 1 } },
  }) do
    it("is searched at full precision beside " .. name .. ", as a number is", function()
      local own, listed = case[1], case[2]
      local x = wn.tensor(own, { dtype = name })
      for _, right in ipairs({ false, true }) do
        local options = { right = right }
        local positions = map(listed, function(v) return count_below(own, v, right) + 1 end)
        same(x:searchsorted(listed, options), positions)
        same(wn.bucketize(listed, x, options), positions)
        same(wn.searchsorted(own, listed, options), positions)
        same(map(listed, function(v) return x:searchsorted(v, options) end), positions)
        same(map(listed, function(v) return wn.bucketize(v, own, options) end), positions)
        local buckets = map(own, function(v) return count_below(listed, v, right) + 1 end)
        same(x:bucketize(listed, options), buckets)
        same(wn.searchsorted(listed, x, options), buckets)
      end
    end)
  end

  it("finds its own float32 values, and is not rounded to 16 bits", function()
    same(wn.tensor({ 0.1, 0.7 }):searchsorted({ 0.1, 0.7 }), { 1, 2 })
    same(wn.tensor({ 0.1, 0.7 }):searchsorted({ 0.1, 0.7 }, { right = true }), { 2, 3 })
    same(wn.tensor({ 256 }, { dtype = "bfloat16" }):bucketize({ 257 }, { right = true }), { 1 })
  end)

  it("is refused if a float in it would cost a long integer its last digits", function()
    raises(
      function() return wn.tensor({ NANOSECONDS }):bucketize({ NANOSECONDS + 1, INF }) end,
      "integers alone"
    )
  end)

  it(
    "weighs bincount in float64",
    function() same(wn.tensor({ 1, 1, 2 }):bincount({ 0.1, 0.2, 16777217 }), { 0.1 + 0.2, 16777217 }) end
  )

  it("keeps a tiny float that is not zero", function() same(wn.nonzero({ 0, 1e-60 }), { 2 }) end)
end)

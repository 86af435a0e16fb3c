local support = require("spec.support")
local wn = support.wn
local same, raises = support.same, support.raises

local function philox(seed, draw, block)
  local low = 0xffffffff
  local a, b, c, d, key_0, key_1 = block & low, block >> 32, draw & low, draw >> 32, seed & low, seed >> 32
  for _ = 1, 10 do
    local left, right = 0xD2511F53 * a, 0xCD9E8D57 * c
    a, b, c, d = right >> 32 ~ b ~ key_0, right & low, left >> 32 ~ d ~ key_1, left & low
    key_0, key_1 = (key_0 + 0x9E3779B9) & low, (key_1 + 0xBB67AE85) & low
  end
  return { a, b, c, d }
end

local function moments(x)
  local values, sums = x:tolist(), { 0, 0, 0, 0 }
  for _, value in ipairs(values) do
    for power = 1, 4 do
      sums[power] = sums[power] + value ^ power / #values
    end
  end
  return sums
end

local function counts(x)
  local seen = {}
  for _, value in ipairs(x:tolist()) do
    seen[value] = (seen[value] or 0) + 1
  end
  return seen
end

describe("random numbers", function()
  local seed = 0x123456789
  before_each(function() wn.manual_seed(seed) end)

  it("are Philox4x32-10, one draw for each call", function()
    -- The generator's published answer for a zero key and counter.
    assert.are.same({ 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8 }, philox(0, 0, 0))
    local n = 33001
    local uniform, normal = wn.rand(n), wn.randn(n)
    local integers = wn.randint(math.mininteger, math.maxinteger, { n })
    for _, k in ipairs({ 0, 1, 2, 3, 1023, 1024, n - 1 }) do
      assert.are.equal((philox(seed, 0, k // 4)[k % 4 + 1] >> 8) / 2 ^ 24, uniform[k + 1])
      local level, angle = table.unpack(philox(seed, 1, k // 4), (k & 2) + 1)
      local turn = (k % 2 == 0 and math.cos or math.sin)(2 * math.pi * angle / 2 ^ 32)
      same(normal[k + 1], math.sqrt(-2 * math.log(level / 2 ^ 32)) * turn, 1e-5)
      local words = philox(seed, 2, k)
      assert.are.equal(math.mininteger + (words[4] << 32 | words[3]), integers[k + 1])
    end
  end)

  it("do not depend on the number of threads #cpu", function()
    local threads, draws = wn.get_num_threads(), {}
    finally(function() wn.set_num_threads(threads) end)
    for i, count in ipairs({ 1, 3 }) do
      wn.set_num_threads(count)
      wn.manual_seed(seed)
      draws[i] = wn.randn(200001)
    end
    assert.is_true(draws[1]:equal(draws[2]))
  end)

  it("are not used up by a call that fails", function()
    local want = wn.rand(3):tolist()
    wn.manual_seed(seed)
    raises(function() return wn.rand(3, { dtype = "int32" }) end, "rand", "int32")
    raises(function() return wn.randn(-1) end, "-1")
    raises(function() return wn.randint(6, 1, { 3 }) end, "6", "1")
    raises(function() return wn.randint(0, 256, { 3 }, { dtype = "uint8" }) end, "256", "uint8")
    raises(function() return wn.randperm(200, { dtype = "int8" }) end, "200", "int8")
    same(wn.rand(3), want)
  end)

  for _, dtype in ipairs({ "float16", "bfloat16", "float32", "float64" }) do
    it("have the right moments in " .. dtype .. ", and uniform ones stay below 1", function()
      local uniform = wn.rand(20001, { dtype = dtype })
      same(moments(uniform), { 1 / 2, 1 / 3, 1 / 4, 1 / 5 }, 0.01)
      assert.is_true(uniform:amax() < 1 and uniform:amin() >= 0)
      local normal = moments(wn.randn_like(uniform))
      same({ normal[1], normal[2], normal[3] / 4, normal[4] / 8 }, { 0, 1, 0, 3 / 8 }, 0.04)
    end)
  end

  for dtype, digits in pairs({ bfloat16 = 8, float16 = 11 }) do
    it(
      "in " .. dtype .. " are the float32 ones rounded down, so that sparse masks have their density",
      function()
        local narrow = wn.rand(20000, { dtype = dtype }):tolist()
        for k = 0, #narrow - 1 do
          local bits = philox(seed, 0, k // 4)[k % 4 + 1] >> 8
          local dropped = 0
          while bits >> dropped >= 1 << digits do
            dropped = dropped + 1
          end
          assert(narrow[k + 1] == (bits >> dropped << dropped) / 2 ^ 24, k)
        end
        same(wn.rand(100000, { dtype = dtype }):lt(0.0001):sum(), 10, 10)
      end
    )
  end

  for dtype, most in pairs({
    bfloat16 = 1 << 8,
    float16 = 1 << 11,
    float32 = 1 << 24,
    float64 = 1 << 53,
  }) do
    it("from randint and randperm are refused where " .. dtype .. " would round them", function()
      local options = { dtype = dtype }
      raises(function() return wn.randperm(most + 1, options) end, dtype, tostring(most))
      raises(function() return wn.randint(0, most + 1, { 3 }, options) end, dtype, tostring(most + 1))
      raises(function() return wn.zeros(3, options):randint_like(-most - 1, 0) end, dtype)
      same(wn.randint(most - 1, most, { 64 }, options):unique(), { most - 1, most })
      same((wn.randperm(256, options):sort()), wn.arange(256))
    end)
  end

  it("from randint include both ends evenly", function()
    same(counts(wn.randint(1, 6, { 12000 })), { 2000, 2000, 2000, 2000, 2000, 2000 }, 170)
    same(counts(wn.randint(2, { 1000 })), { 500, 500 }, 70)
    same(wn.randint_like(wn.zeros(2), -4, -4), { -4, -4 })
    same(wn.randint_like(wn.zeros(2), 1), { 1, 1 })
    -- Taking 64 bits modulo this span would put half of the values in its first third.
    local wide = wn.randint(math.mininteger, (1 << 62) - 1, { 9000 })
    same(wide:lt(-(1 << 62)):sum(), 3000, 200)
  end)

  it("from randperm hold each position once", function()
    local order, once = wn.randperm(500, { dtype = "int16" }), {}
    for i = 1, 500 do
      once[i] = 1
    end
    same(counts(order), once)
    assert.is_true(order:eq(wn.arange(500)):sum() < 10)
    same(wn.randperm(0), {})
  end)
end)

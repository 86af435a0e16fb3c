local support = require("spec.support")
local wn = support.wn
local same, raises, t = support.same, support.raises, wn.tensor
local T, F = true, false
local inf, nan = math.huge, 0 / 0

local function of(dtype, values) return t(values, { dtype = dtype }) end

local function map(list, fn)
  local result = {}
  for i, value in ipairs(list) do
    result[i] = fn(value, i)
  end
  return result
end

-- As text, so that NaN equals itself and the sign of zero counts.
local function spelled(x)
  return table.concat(map(x:tolist(), function(v) return v ~= v and "nan" or ("%g"):format(v) end), " ")
end

local function erf(x)
  local term, total = x, x
  for n = 1, 80 do
    term = -term * x * x / n
    total = total + term / (2 * n + 1)
  end
  return total * 2 / math.sqrt(math.pi)
end

local function truncate(x) return x < 0 and math.ceil(x) or math.floor(x) end

-- Each holds for integers and for floats.
local arithmetic = {
  neg = function(a) return -a end,
  abs = math.abs,
  sign = function(a) return a > 0 and 1 or a < 0 and -1 or 0 end,
  square = function(a) return a * a end,
  relu = function(a) return math.max(a, 0) end,
  floor = math.floor,
  ceil = math.ceil,
  trunc = truncate,
}

local mathematics = {
  reciprocal = function(a) return 1 / a end,
  sqrt = math.sqrt,
  rsqrt = function(a) return a ^ -0.5 end,
  exp = math.exp,
  expm1 = function(a) return math.exp(a) - 1 end,
  log = math.log,
  log1p = function(a) return math.log(1 + a) end,
  log2 = function(a) return math.log(a, 2) end,
  log10 = function(a) return math.log(a, 10) end,
  sin = math.sin,
  cos = math.cos,
  tan = math.tan,
  tanh = function(a) return 1 - 2 / (math.exp(2 * a) + 1) end,
  erf = erf,
  sigmoid = function(a) return 1 / (1 + math.exp(-a)) end,
  silu = function(a) return a / (1 + math.exp(-a)) end,
  softplus = function(a) return math.log(1 + math.exp(a)) end,
  gelu = function(a) return a / 2 * (1 + erf(a / math.sqrt(2))) end,
}

local pairwise = {
  add = function(a, b) return a + b end,
  sub = function(a, b) return a - b end,
  mul = function(a, b) return a * b end,
  floor_divide = function(a, b) return a // b end,
  trunc_divide = function(a, b) return truncate(a / b) end,
  remainder = function(a, b) return a % b end,
  minimum = math.min,
  maximum = math.max,
  eq = function(a, b) return a == b end,
  ne = function(a, b) return a ~= b end,
  lt = function(a, b) return a < b end,
  le = function(a, b) return a <= b end,
  gt = function(a, b) return a > b end,
  ge = function(a, b) return a >= b end,
  logical_and = function(a, b) return a ~= 0 and b ~= 0 end,
  logical_or = function(a, b) return a ~= 0 or b ~= 0 end,
  logical_xor = function(a, b) return (a ~= 0) ~= (b ~= 0) end,
}

-- Long enough for whole vectors and a tail, and small enough for every signed dtype.
local left, right = {}, {}
for i = 1, 75 do
  left[i], right[i] = i * 7 % 19 - 9, ({ 3, -2, 1, -5, 4, -1, 2 })[i % 7 + 1]
end
local signed = { "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64" }

describe("elementwise values", function()
  for _, dtype in ipairs(signed) do
    it("match Lua's arithmetic in " .. dtype, function()
      local values = dtype:find("float") and map(left, function(v) return v / 4 end) or left
      local a, b = of(dtype, values), of(dtype, right)
      for name, fn in pairs(arithmetic) do
        assert.are.same({ name, map(values, function(v) return fn(v) end) }, { name, wn[name](a):tolist() })
      end
      for name, fn in pairs(pairwise) do
        local want = map(values, function(v, i) return fn(v, right[i]) end)
        assert.are.same({ name, want }, { name, a[name](a, b):tolist() })
      end
    end)
  end

  for name, fn in pairs(mathematics) do
    it("of " .. name .. " match Lua's", function()
      local values = map(left, function(v) return (v + 10) / (name == "tan" and 16 or 8) end)
      local want = map(values, function(v) return fn(v) end)
      same(wn[name](of("float64", values)), want, 1e-13)
      same(wn[name](of("float32", values)), want, 4e-6)
      same(wn[name](of("float16", values)), want, 8e-3)
    end)
  end

  it("follow the operators, with a Lua value on either side", function()
    local x = t({ 6, -7 })
    same({ (x + 1):tolist(), (1 - x):tolist(), (2 * x):tolist() }, { { 7, -6 }, { -5, 8 }, { 12, -14 } })
    same({ (x / 4):tolist(), (x // 4):tolist(), (20 % x):tolist() }, { { 1.5, -1.75 }, { 1, -2 }, { 2, -1 } })
    same({ (x ^ 3):tolist(), (2 ^ t({ 3 })):tolist(), (-x):tolist() }, { { 216, -343 }, { 8 }, { -6, 7 } })
    same({ (x & 3):tolist(), (1 | x):tolist(), (x ~ 5):tolist() }, { { 2, 1 }, { 7, -7 }, { 3, -4 } })
    same({ (~x):tolist(), (x << 2):tolist(), (x >> 1):tolist() }, { { -7, 6 }, { 24, -28 }, { 3, -4 } })
  end)

  it("of bools are logic", function()
    local a, b = t({ T, T, F, F }), t({ T, F, T, F })
    same(a & b, { T, F, F, F })
    same(a | b, { T, T, T, F })
    same(a ~ b, { F, T, T, F })
    same(~a, { F, F, T, T })
    same(a + b, { T, T, T, F })
    same(a * true, { T, T, F, F })
    same(a:gt(b), { F, T, F, F })
    same(t({ 0.0, nan, -0.0, 0.5 }):logical_not(), { T, F, T, F })
    same(t({ 256, 0 }):logical_and(0.5), { T, F })
  end)

  it("keep the edges of floats", function()
    for _, dtype in ipairs({ "float32", "float64" }) do
      local x = of(dtype, { nan, inf, -inf, 0.0, -2.5 })
      assert.are.equal("nan inf 0 1 0.082085", spelled(x:exp()))
      assert.are.equal("nan inf nan -inf nan", spelled(x:log()))
      assert.are.equal("nan 1 0 0.5 0.0758582", spelled(x:sigmoid()))
      assert.are.equal("nan 1 -1 0 -0.986614", spelled(x:tanh()))
      assert.are.equal("nan 1 -1 0 -0.999593", spelled(x:erf()))
      assert.are.equal("nan 1 -1 0 -1", spelled(x:clamp(-1, 1)))
      assert.are.equal("nan nan nan nan nan", spelled(x:clamp(nan, 1)))
      assert.are.equal("0 1 -1 0 -1", spelled(x:sign()))
      assert.are.equal("nan inf 0 0 0", spelled(x:relu()))
      assert.are.equal("nan 1 -inf 0 -2.5", spelled(x:minimum(1)))
      assert.are.equal("nan nan nan nan nan", spelled(x:maximum(nan)))
      assert.are.equal("nan inf -inf nan -inf", spelled(x // 0))
      same(x:isnan(), { T, F, F, F, F })
      same(x:isinf(), { F, T, T, F, F })
      same(x:isfinite(), { F, F, F, T, T })
      assert.are.equal("0 2 2 -0 -4", spelled(of(dtype, { 0.5, 1.5, 2.5, -0.5, -3.5 }):round()))
      assert.are.equal("9 -0", spelled(of(dtype, { 1, 0 }) // of(dtype, { 0.1, -1 })))
    end
    same(t({ 1 }):isfinite(), { T })
  end)

  it("of gelu's tanh form, softplus and logaddexp match their formulas", function()
    local values = map(left, function(v) return v / 2 end)
    local function gelu(a)
      return a / 2 * (1 + mathematics.tanh(math.sqrt(2 / math.pi) * (a + 0.044715 * a ^ 3)))
    end
    local function softplus(a) return a * 0.7 > 2 and a or math.log(1 + math.exp(a * 0.7)) / 0.7 end
    local function logaddexp(a, i) return math.log(math.exp(a) + math.exp(right[i])) end
    for dtype, tolerance in pairs({ float64 = 1e-13, float32 = 2e-6, float16 = 4e-3 }) do
      local x = of(dtype, values)
      same(x:gelu({ approximate = "tanh" }), map(values, gelu), tolerance)
      same(x:clone():gelu_({ approximate = "none" }), map(values, mathematics.gelu), tolerance + 1e-11)
      same(x:softplus(0.7, 2), map(values, softplus), tolerance)
      same(x:logaddexp(of(dtype, right)), map(values, logaddexp), tolerance)
      local a, b =
        of(dtype, { inf, -inf, inf, -inf, nan, 1, 1000 }), of(dtype, { inf, -inf, -inf, 2, 1, nan, 0 })
      assert.are.equal("inf -inf inf 2 nan nan 1000", spelled(a:logaddexp(b)))
      assert.are.equal("inf 0 inf 0 nan", spelled(a:narrow(1, 1, 5):softplus()))
    end
    raises(function() return t({ 1.0 }):gelu({ approximate = "erf" }) end, "approximate", "erf", "tanh")
    raises(function() return t({ 1 }):softplus() end, "softplus", "int64")
    raises(function() return wn.softplus_ end, 'no "softplus_"')
  end)

  it("of erf in float32 stay within a few last places of float64's", function()
    local x = wn.linspace(-5, 5, 4000)
    assert.is_true(x:erf():allclose(x:to("float64"):erf(), 4e-7, 0))
    same(t({ -1e30, 1e30 }):gelu() / 1e30, { 0, 1 })
  end)

  it("of log2, log10 and expm1 in float32 stay within two last places of float64's", function()
    local sizes = wn.cat({ wn.linspace(-103, 88, 20000):exp(), wn.linspace(0.01, 3, 20000) })
    for name, x in pairs({ log2 = sizes, log10 = sizes, expm1 = wn.cat({ -sizes, sizes:clamp(0, 88) }) }) do
      assert.is_true(x[name](x):to("float64"):allclose(x[name](x:to("float64")), 2 ^ -22, 0), name)
    end
  end)

  it("of logarithms are exact at powers of their base #cpu", function()
    same(t({ 2 ^ -149, 2 ^ -126, 0.5, 1, 8, 2 ^ 127 }):log2(), { -149, -126, -1, 0, 3, 127 })
    for power = 0, 10 do
      same(t({ 10.0 ^ power }):log10(), { power })
    end
    same(1 / t({ -0.0, 0.0 }):expm1(), { -math.huge, math.huge })
  end)

  it("overflow only where the true result does", function()
    local largest = 1.7976931348623157e308
    same(of("float64", { -largest }):pow(1) / largest, { -1 }, 1e-12)
    same(of("float64", { 709.782712 }):exp() / math.exp(709.782712), { 1 }, 1e-12)
    same(of("float64", { 709.782712 }):expm1() / math.exp(709.782712), { 1 }, 1e-12)
    same(of("float64", { largest }):log1p(), { math.log(largest) }, 1e-10)
    same(t({ 3.4e38 }):log1p(), { math.log(3.4e38) }, 1e-4)
    same(t({ 1e30 }):pow(3), { math.huge })
  end)

  it("of powers", function()
    local x = t({ 4.0, 0.25 })
    for _, power in ipairs({ 2, 0.5, -0.5, -1, 0, 1.5 }) do
      same(x ^ power, { 4 ^ power, 0.25 ^ power }, 1e-6)
      same(x:to("float64"):pow(of("float64", { power })), { 4 ^ power, 0.25 ^ power }, 1e-14)
    end
    same(t({ 2, 1, -1, -1, 3, 0 }):pow(t({ -1, -3, -3, -2, 39, 0 })), { 0, 1, -1, 1, 4052555153018976267, 1 })
    raises(function() return t({ 2 }) ^ -1 end, "negative power -1")
  end)

  it("wrap in integers", function()
    same(of("uint8", { 200, 3 }) + 100, { 44, 103 })
    same(-of("uint8", { 1 }), { 255 })
    same(of("int8", { -128 }):abs(), { -128 })
    same(of("int16", { 300 }):square(), { 24464 })
    same(of("int32", { 0x7fffffff }) + 1, { -0x80000000 })
    same(of("int32", { -0x80000000 }) // -1, { -0x80000000 })
    same(t({ math.maxinteger }) * 2, { -2 })
    same(t({ math.mininteger }) // -1, { math.mininteger })
    same(t({ math.mininteger }) % -1, { 0 })
    same(of("int8", { 100 }) // t(259), { 33 })
  end)

  it("shift every bit out when the count is too large or negative", function()
    for _, dtype in ipairs({ "int8", "int32", "int64" }) do
      local counts = of(dtype, { 1, 64, 100, -1 })
      same(of(dtype, { -5 }) << counts, { -10, 0, 0, 0 })
      same(of(dtype, { -5 }) >> counts, { -3, -1, -1, -1 })
    end
    same(of("int32", { 1 }) << of("int32", { 31, 32 }), { -0x80000000, 0 })
  end)

  it("compare integers exactly, and floats in the tensor's dtype", function()
    same(of("uint8", { 44 }):eq(300), { F })
    same(of("uint8", { 44 }):lt(t(300)), { T })
    same(of("uint8", { 255 }):gt(-1), { T })
    same(of("int32", { 0 }):ge(1 << 32), { F })
    same(t({ (1 << 53) + 1 }):eq(1 << 53), { F })
    same(t({ 0.1 }):eq(0.1), { T })
    same(of("float16", { 0.1 }):eq(0.1), { T })
    same(of("float16", { 2048 }):eq(t({ 2049 })), { T })
  end)

  it("take alpha and rounding_mode", function()
    local x = t({ 7, -7 })
    same(x:add(t({ 1, 2 }), { alpha = 3 }), { 10, -1 })
    same(t({ 1.0 }):sub_(t({ 4 }), { alpha = 0.5 }), { -1 })
    same(x:div(2, { rounding_mode = "floor" }), { 3, -4 })
    same(x:div(2, { rounding_mode = "trunc" }), { 3, -3 })
    raises(function() return x:add(x, { alpha = 0.5 }) end, "alpha", "0.5")
    raises(function() return x:add(x, { alpha = x }) end, "alpha", "tensor")
    raises(function() return x:div(2, { rounding_mode = "up" }) end, "up", "floor")
  end)

  it("clamp by either bound", function()
    local x = t({ 1, 5, 9 })
    same(x:clamp(2, 6), { 2, 5, 6 })
    same(x:clamp(4), { 4, 5, 9 })
    same(x:clamp(nil, 4), { 1, 4, 4 })
    same(x:clamp({ max = 4.5 }), { 1, 4.5, 4.5 })
    same(x:clamp(t({ 3, 0, 0 }), 7), { 3, 5, 7 })
    same(x:clamp(6, 2), { 2, 2, 2 })
    same(x:clone():clamp_({ min = 5 }), { 5, 5, 9 })
    raises(function() return x:clamp() end, "clamp", "min")
    raises(function() return of("uint8", { 1 }):clamp(0, 300) end, "300", "uint8")
  end)

  it("choose with where", function()
    same(wn.where(t({ { T }, { F } }), t({ 1, 2 }), 0.5), { { 1, 2 }, { 0.5, 0.5 } })
    same(wn.where({ T, F }, t({ nan, 1 }), 2):isnan(), { T, F })
    same(t({ 1, 2 }):where(t({ F, T }), 7), { 7, 2 })
    same(t({ 1, 2 }):where_(t({ T, F }), 7), { 1, 7 })
    same(wn.where(t({ T, F }), 1, 0), { 1, 0 })
    raises(function() return wn.where(t({ 1 }), 1, 0) end, "where", "bool", "int64")
  end)

  it("of Lua values alone are Lua values", function()
    assert.are.equal(math.sqrt(2), wn.sqrt(2))
    assert.are.equal(7, t(5) + 2)
  end)
end)

describe("elementwise dtypes", function()
  it("are PyTorch's", function()
    local function one(dtype) return wn.ones(1, { dtype = dtype }) end
    local cases = {
      { one("uint8") + one("int8"), "int16" },
      { one("int64") * one("float16"), "float16" },
      { one("float16") - one("bfloat16"), "float32" },
      { one("int8") + 1, "int8" },
      { one("bool") + 1, "int64" },
      { one("int64") + 1.0, "float32" },
      { one("bfloat16") * 2.5, "bfloat16" },
      { one("int8") + t(1), "int8" },
      { one("float16") + of("float64", 1), "float16" },
      { one("int32") + of("float64", 1), "float64" },
      { one("int32") / one("int64"), "float32" },
      { one("uint8"):exp(), "float32" },
      { one("bool"):square(), "int64" },
      { one("int16"):round(), "int16" },
      { one("float64"):lt(1), "bool" },
      { wn.where(one("bool"), 1.0, 0), "float32" },
    }
    for i, case in ipairs(cases) do
      assert.are.same({ i, case[2] }, { i, case[1].dtype })
    end
  end)

  it(
    "leave a factor of 16-bit floats unrounded",
    function() same(of("float16", { 0.5 }) * 1e5, { 49984 }) end
  )

  it("are refused by name", function()
    raises(function() return t({ 1.5 }) & 1 end, "float32", "integers")
    raises(function() return ~t({ 1.5 }) end, "float32", "bools")
    raises(function() return -t({ T }) end, "bool")
    raises(function() return 1 - t({ T }) end, "bool", "logical_not")
    raises(function() return t({ 1 }):gelu() end, "gelu", "int64")
    raises(function() return t({ 1 }) + "1" end, "string")
    raises(function() return wn.ones(2, 3) + wn.ones(2) end, "[2, 3]", "[2]")
  end)
end)

describe("an operation in place", function()
  it("returns its target, in the target's dtype", function()
    local x = of("int16", { 1, 2 })
    assert.is_true(rawequal(x, x:mul_(t({ 3, 40000 }))))
    same(x, { 3, 14464 })
    same(t({ 1.0, 5.0 }):gt_(2), { 0, 1 })
    same(wn.zeros(0, 2):exp_().shape, { 0, 2 })
  end)

  it("changes nothing when it fails", function()
    local x = t({ 4, 6 })
    raises(function() x:div_(2) end, "div_", "float32", "int64")
    raises(function() x:add_(wn.ones(2, 2, { dtype = "int64" })) end, "[2, 2]", "[2]")
    raises(function() x:floor_divide_(t({ 2, 0 })) end, "zero")
    raises(function() x:remainder_(0) end, "zero")
    raises(function() return x % t({ 1, 0 }) end, "zero")
    raises(function() x[t({ 1, 1 })]:add_(1) end, "clone")
    same(x, { 4, 6 })
  end)

  it("reads an overlapping source before it writes", function()
    local x = t({ { 1, 2 }, { 3, 4 } })
    same(x:add_(x:t()), { { 2, 5 }, { 5, 8 } })
    same(x:sub_(x[1]), { { 0, 0 }, { 3, 3 } })
  end)
end)

describe("elementwise operations on views", function()
  local rows, columns = 90, 450
  local function base() return wn.arange(rows * columns):view(rows, columns) end
  local views = {
    transposed = function(x) return x:t() end,
    stepped = function(x) return x[{ { step = -2 }, { 2, -1, step = 3 } }] end,
    cropped = function(x) return x[{ {}, { 3, -3 } }] end,
    rows = function(x) return x[wn.arange(rows, 1, -2)] end,
    masked = function(x) return x[(x % 7):lt(3)] end,
  }

  for name, view in pairs(views) do
    it("read and write one that is " .. name, function()
      local x = base()
      local before, want = view(x):flatten():tolist(), x:flatten():tolist()
      same((view(x) * 0.5):flatten(), map(before, function(v) return v / 2 end))
      view(x):mul_(-3)
      for _, place in ipairs(before) do
        want[place] = -3 * place
      end
      same(x:flatten(), want)
    end)
  end

  it("combine transposed operands", function()
    local x = base()
    local want = map(x:t():flatten():tolist(), function(v, k) return v * v - k end)
    same((x:t() * x:t() - x:view(columns, rows)):flatten(), want)
  end)

  it("broadcast rows of any length, and columns", function()
    for _, width in ipairs({ 1, 3, 1000, 1025 }) do
      local height = 35000 // width
      local got = wn.arange(height):view(height, 1) * 10000 + wn.arange(width)
      local want = {}
      for k = 0, height * width - 1 do
        want[k + 1] = (k // width + 1) * 10000 + k % width + 1
      end
      same(got:flatten(), want)
    end
  end)

  it("give an element the same result wherever it lies", function()
    -- Sizes from 0.001 to 1e17, so that each has quite different neighbours in the two orders.
    local mixed = wn.arange(1500) * 617 % 1500 + 1
    for _, dtype in ipairs({ "float32", "float64" }) do
      local x = wn.linspace(-7, 39, 1500, { dtype = dtype }):exp()
      for _, name in ipairs({ "sin", "cos", "tan", "tanh", "erf", "sigmoid", "log", "log1p", "softplus" }) do
        same(wn[name](x[mixed]), wn[name](x)[mixed]:tolist())
      end
    end
  end)

  it("fill an output that is larger than the caches #cpu", function()
    local n = (1 << 21) + 3
    local x = wn.arange(n) * 2
    assert.are.equal(n * (n + 1), x:sum())
    same(x[{ { -2, -1 } }], { 2 * n - 2, 2 * n })
  end)

  it("take no temporary in place #cpu", function()
    local x = wn.ones(1 << 20)
    local view = x[wn.arange(1 << 20):gt(5)]
    collectgarbage()
    wn.reset_peak_memory()
    local peak = wn.memory().peak
    view:mul_(2)
    assert.is_true(wn.memory().peak - peak < 1024)
    assert.are.equal((2 << 20) - 5, x:sum())
  end)
end)

describe("whole comparisons", function()
  it("equal needs the same shape and values", function()
    assert.is_true(t({ 1, 2 }):equal(t({ 1.0, 2.0 })))
    assert.is_false(t({ 1, 2 }):equal(t({ 1, 3 })))
    assert.is_false(t({ 1, 1 }):equal(t({ 1 })))
    assert.is_false(t({ nan }):equal(t({ nan })))
    assert.is_true(wn.zeros(0):equal(wn.zeros(0)))
  end)

  it("isclose allows atol + rtol * |other|", function()
    local a, b = t({ 100, 100, inf, inf, 1, nan }), t({ 100.0005, 100.01, inf, -inf, inf, nan })
    same(a:isclose(b), { T, F, T, F, F, F })
    same(a:isclose(b, { atol = 0.1, equal_nan = true }), { T, T, T, F, F, T })
    same(t({ 9, 11, 12 }):isclose(10, 0.1), { T, T, F })
    assert.is_true(wn.allclose(t({ { 1.0 }, { 1.000001 } }), t({ 1.0, 1.0 })))
    assert.is_false(a:allclose(b))
    raises(function() return a:allclose(b, { rtol = -1 }) end, "rtol", "-1")
  end)
end)

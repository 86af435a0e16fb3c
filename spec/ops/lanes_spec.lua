-- The CPU's loops for long runs: narrow integers, constant divisors, powers, remainders and extremes.
local support = require("spec.support")
local wn, same = support.wn, support.same
local inf, nan = math.huge, 0 / 0

local BITS = { uint8 = 8, int8 = 8, int16 = 16, int32 = 32, int64 = 64 }

local function wrap(dtype, value)
  local spare = 64 - BITS[dtype]
  return dtype == "uint8" and value & 255 or (value << spare) // (1 << spare)
end

local function lowest(dtype) return dtype == "uint8" and 0 or -1 << BITS[dtype] - 1 end

-- The ends of the range, zero and their neighbours, among random bits.
local function integers(dtype, count)
  local low, values = lowest(dtype), {}
  local edges = { low, low + 1, low - 1, low - 2, 0, 1, -1, 2, -2 }
  for i = 1, count do
    values[i] = wrap(dtype, i % 2 == 0 and edges[math.random(#edges)] or math.random(0) // (1 << i % 60))
  end
  table.move(edges, 1, 1, count, values)
  return values, wn.tensor(values, { dtype = dtype })
end

local function map(count, fn)
  local result = {}
  for i = 1, count do
    result[i] = fn(i)
  end
  return result
end

local function right_shift(a, b) return (b < 0 or b > 62) and (a < 0 and -1 or 0) or a // (1 << b) end

local BY_CONSTANT = {
  floor_divide = function(a, b) return a // b end,
  trunc_divide = function(a, b) return (a - math.fmod(a, b)) // b end,
  remainder = function(a, b) return a % b end,
  bitwise_left_shift = function(a, b) return b < 0 and 0 or a << b end,
  bitwise_right_shift = right_shift,
}

local OTHERS = {
  neg = function(a) return -a end,
  abs = math.abs,
  sign = function(a) return a > 0 and 1 or a < 0 and -1 or 0 end,
  square = function(a) return a * a end,
  relu = function(a) return math.max(a, 0) end,
  bitwise_not = function(a) return ~a end,
  isfinite = function() return true end,
}

local BINARY = {
  add = function(a, b) return a + b end,
  sub = function(a, b) return a - b end,
  mul = function(a, b) return a * b end,
  minimum = math.min,
  maximum = math.max,
  eq = function(a, b) return a == b end,
  ne = function(a, b) return a ~= b end,
  lt = function(a, b) return a < b end,
  le = function(a, b) return a <= b end,
  gt = function(a, b) return a > b end,
  ge = function(a, b) return a >= b end,
  bitwise_and = function(a, b) return a & b end,
  bitwise_or = function(a, b) return a | b end,
  bitwise_xor = function(a, b) return a ~ b end,
  bitwise_right_shift = right_shift,
}

local function naive(dtype, fn, a, b)
  return map(#a, function(i)
    local result = fn(a[i], type(b) == "table" and b[i] or b)
    return type(result) == "number" and wrap(dtype, result) or result
  end)
end

describe("integers in long runs #cpu", function()
  before_each(function() math.randomseed(1) end)

  for _, dtype in ipairs({ "uint8", "int8", "int16", "int32" }) do
    it(dtype .. " wraps and compares as a naive loop does", function()
      for _, count in ipairs({ 77, 4200 }) do
        local a, x = integers(dtype, count)
        local b, y = integers(dtype, count)
        for name, fn in pairs(OTHERS) do
          same(x[name](x), naive(dtype, fn, a))
        end
        for name, fn in pairs(BINARY) do
          local by_tensor, by_number = naive(dtype, fn, a, b), naive(dtype, fn, a, 2)
          same({ x[name](x, y), x[name](x:lazy(), y):clone() }, { by_tensor, by_tensor })
          same({ x[name](x, 2), x[name](x:lazy(), 2):clone() }, { by_number, by_number })
        end
        same(x:add(y, { alpha = 3 }), naive(dtype, BINARY.add, a, naive(dtype, BINARY.mul, b, 3)))
        same(x:sub(y, { alpha = 3 }), naive(dtype, BINARY.sub, a, naive(dtype, BINARY.mul, b, 3)))
        same(x:clamp(1, 100), naive(dtype, math.min, naive(dtype, math.max, a, 1), 100))
        same(x:clamp({ min = 3 }), naive(dtype, math.max, a, 3))
        same(x:clamp({ max = 3 }), naive(dtype, math.min, a, 3))
        same(wn.where(x:lt(y), x, y), naive(dtype, math.min, a, b))
        same(x:lazy():lt(300):clone(), naive(dtype, BINARY.lt, a, 300))
        same(x:clone():add_(y), naive(dtype, BINARY.add, a, b))
      end
    end)
  end

  it("mixed narrow dtypes meet in one that holds both", function()
    local a, x = integers("uint8", 99)
    local b, y = integers("int8", 99)
    same(x * y, naive("int16", BINARY.mul, a, b))
    same(x:lt(y), naive("int16", BINARY.lt, a, b))
    same(x:clone():maximum_(y), naive("uint8", math.max, a, b))
  end)

  for dtype in pairs(BITS) do
    it(dtype .. " divides and shifts by a constant or a tensor as Lua does", function()
      local a, x = integers(dtype, 75)
      local low = lowest(dtype)
      local constants =
        { 1, 2, 3, 7, 8, 15, 16, 31, 32, 100, 641, -1, -2, -3, -7, low + 1, low - 1, low, low // 2 }
      for _, constant in ipairs(constants) do
        local b = wrap(dtype, constant)
        for name, fn in pairs(b ~= 0 and BY_CONSTANT or {}) do
          same(x[name](x, b), naive(dtype, fn, a, b))
          same(x[name .. "_"](x:clone(), b), naive(dtype, fn, a, b))
        end
      end
      local b = integers(dtype, 75)
      b = map(75, function(i) return b[i] == 0 and 31 or b[i] end)
      for name, fn in pairs(BY_CONSTANT) do
        same(x[name](x, wn.tensor(b, { dtype = dtype })), naive(dtype, fn, a, b))
      end
      local almost = map(75, function(i) return i < 75 and 3 or 5 end)
      same(x // wn.tensor(almost, { dtype = dtype }), naive(dtype, BY_CONSTANT.floor_divide, a, almost))
    end)
  end
end)

describe("floats in long runs #cpu", function()
  local function rounded(dtype, value)
    return dtype == "float64" and value or (string.unpack("f", string.pack("f", value)))
  end

  local function floats(dtype, edges)
    math.randomseed(2)
    local values = { 0.0, -0.0, inf, -inf, nan, 1, -1, 1e-44, 5e-324, 3e38, -1e300, table.unpack(edges) }
    for i = #values + 1, 90 do
      values[i] = (math.random() - 0.4) * 2 ^ math.random(-3, i // 2)
    end
    return wn.tensor(values, { dtype = dtype })
  end

  -- As text, so that NaN equals itself and the sign of zero counts.
  local function spelled(value) return value ~= value and "nan" or ("%a"):format(value) end

  -- `check` sees every pair: once beside a constant, and once beside other values of both.
  local function for_pairs(x, y, name, check)
    local a, b = x:tolist(), y:tolist()
    local by_rows, by_columns = x[name](x, y:unsqueeze(2)):tolist(), x[name](x:unsqueeze(2), y):tolist()
    for i = 1, #a do
      for j = 1, #b do
        same(spelled(by_rows[j][i]), spelled(by_columns[i][j]))
        check(by_rows[j][i], a[i], b[j])
      end
    end
  end

  for dtype, unit in pairs({ float32 = 2 ^ -23, float64 = 2 ^ -52 }) do
    it(dtype .. " has the remainders and floored quotients that fmod gives", function()
      local x = floats(dtype, { 7, -7, 14, 0.1, 0.3, 2 ^ 24 - 1, 2 ^ 53 - 1 })
      local function rest_of(a, b)
        local rest = math.fmod(a, b)
        return rest, rest ~= 0 and (rest < 0) ~= (b < 0)
      end
      for_pairs(x, x, "remainder", function(got, a, b)
        local rest, is_over = rest_of(a, b)
        same(spelled(got), spelled(is_over and rounded(dtype, rest + b) or rest))
      end)
      for_pairs(x, x, "floor_divide", function(got, a, b)
        local rest, is_over = rest_of(a, b)
        local want = b == 0 and a / b or (a - rest) / b - (is_over and 1 or 0)
        if math.abs(want) < 2 ^ 20 then want = math.floor(want + 0.5) + 0.0 end
        if want == 0 then same(1 / got < 0, 1 / (a / b) < 0) end
        same(got, rounded(dtype, want), math.abs(want) < inf and math.abs(want) * 2 * unit or 0)
      end)
    end)

    it(dtype .. " has the C library's powers to a unit in the last place", function()
      local x =
        floats(dtype, { 2, 3, -2, -3, 4, 17, 63, 64, -64, 65, -65, 0.5, 1.7, -1.7, 1.001, 1e-100, 1e100 })
      local least = dtype == "float32" and 2 ^ -149 or 2 ^ -1074
      for_pairs(x, x, "pow", function(got, a, b)
        local want = rounded(dtype, a ^ b)
        if want == 0 and got == 0 then same(spelled(got), spelled(want)) end
        same(got, want, math.abs(want) < inf and math.max(least, math.abs(want) * unit) or 0)
      end)
    end)
  end
end)

describe("16-bit floats #cpu", function()
  it("change only their sign under abs and neg", function()
    for _, dtype in ipairs({ "float16", "bfloat16" }) do
      local x = wn.tensor({ -0.0, 0.0, -1.5, 2, -inf, nan }, { dtype = dtype }):tile(300):view(-1, 6)
      same(1 / x:abs()[300], { inf, inf, 1 / 1.5, 0.5, 0, nan }, 0.01)
      same(1 / x:t():neg():select(2, 300), { inf, -inf, 1 / 1.5, -0.5, 0, nan }, 0.01)
      same(x:neg_()[1], { 0, 0, 1.5, -2, inf, nan })
    end
  end)
end)

describe("the extremes of long runs #cpu", function()
  for dtype, edges in pairs({
    float32 = { nan, inf, -inf, 0.0, -0.0 },
    float64 = { nan, inf, -inf, 0.0, -0.0 },
    int32 = { -1 << 31, (1 << 31) - 1, 0 },
    int64 = { math.mininteger, math.maxinteger, 0 },
  }) do
    it("are the first of their kind in " .. dtype .. ", wherever they lie", function()
      for _, size in ipairs({ 32, 45 }) do
        for _, edge in ipairs(edges) do
          for name, sign in pairs({ max = -1, min = 1 }) do
            local rows = map(size, function(r)
              return map(size, function(i) return (i == r or i == r + 9) and edge or sign * (i % 7 + 1) end)
            end)
            local firsts = map(size, function(r)
              local row, best = rows[r], 1
              for i, value in ipairs(row) do
                local beats = sign < 0 and value > row[best] or sign > 0 and value < row[best]
                if beats or (value ~= value and row[best] == row[best]) then best = i end
              end
              return best
            end)
            local x = wn.tensor(rows, { dtype = dtype })
            same({ x[name](x, 2) }, { map(size, function(r) return rows[r][firsts[r]] end), firsts })
          end
        end
      end
    end)
  end
end)

describe("reductions of 8- and 16-bit elements #cpu", function()
  local function summary(values)
    local high, low, count = 1, 1, 0
    for i, value in ipairs(values) do
      high, low = value > values[high] and i or high, value < values[low] and i or low
      count = count + (value ~= 0 and 1 or 0)
    end
    return { values[high], values[low], high, low, count, count > 0, count == #values }
  end

  local function summaries(x, dim)
    local results = {}
    for i, name in ipairs({ "amax", "amin", "argmax", "argmin", "count_nonzero", "any", "all" }) do
      results[i] = x[name](x, dim):to(i > 5 and "bool" or "int64"):flatten():tolist()
    end
    return map(#results[1], function(j)
      return map(#results, function(i) return results[i][j] end)
    end)
  end

  for _, dtype in ipairs({ "bool", "uint8", "int8", "int16" }) do
    it(dtype .. " agrees with a naive loop along rows and columns", function()
      math.randomseed(3)
      for _, shape in ipairs({ { 300, 40 }, { 2, 5000 }, { 500, 3 } }) do
        local values, x = integers(dtype == "bool" and "uint8" or dtype, shape[1] * shape[2])
        local mild = wn.tensor(map(#values, function(i) return values[i] % 101 // 3 end))
        for _, source in ipairs({ x, mild, mild:gt(32), mild:lt(33) }) do
          local matrix = source:to(dtype):view(shape)
          for dim, lines in ipairs({ matrix:t():to("int64"):tolist(), matrix:to("int64"):tolist() }) do
            same(summaries(matrix, dim), map(#lines, function(i) return summary(lines[i]) end))
          end
        end
      end
    end)
  end

  it("a 16-bit float counts unless it is a zero of either sign", function()
    for _, dtype in ipairs({ "float16", "bfloat16" }) do
      local x = wn.tensor({ 0.0, -0.0, nan, -1, 1e-7 }, { dtype = dtype }):unsqueeze(1):expand(40, 5):clone()
      same({ x:count_nonzero(), x:count_nonzero(1) }, { 120, { 0, 0, 40, 40, 40 } })
    end
  end)

  it("find the one element that decides, wherever it is", function()
    local count = 600000
    for _, at in ipairs({ 1, 256, 257, 131072, 131073, 400000, count }) do
      local x = wn.zeros(count, { dtype = "bool" })
      x[at], x[count] = true, true
      same({ x:any(), (~x):all(), x:argmax(), (~x):argmin(), x:amax() }, { true, false, at, at, true })
      x[count] = at == count
      same(
        { x:any(), (~x):all(), x:equal(x:zeros_like()), x:to("float32"):any() },
        { true, false, false, true }
      )
    end
  end)

  it("stop at that element, in a view too long to read", function()
    local x = wn.ones(1, { dtype = "bool" }):expand(1 << 44)
    same({ x:any(), x:argmax(), x:equal(wn.zeros(1):expand(1 << 44)) }, { true, 1, false })
  end)
end)

local support = require("spec.support")
local wn = support.wn
local same, raises, t = support.same, support.raises, wn.tensor

local function mean_of(row, term)
  local sum = 0
  for _, value in ipairs(row) do
    sum = sum + term(value)
  end
  return sum / #row
end

local function naive(rows, is_centred, weight, bias, eps)
  for _, row in ipairs(rows) do
    local mean = is_centred and mean_of(row, function(x) return x end) or 0
    local deviation = math.sqrt(mean_of(row, function(x) return (x - mean) ^ 2 end) + eps)
    for j, value in ipairs(row) do
      row[j] = (value - mean) / deviation * (weight and weight[j] or 1) + (bias and bias[j] or 0)
    end
  end
  return rows
end

local function check(x, tolerance)
  local width = x:size(2)
  local weight, bias = wn.rand(width, { dtype = x.dtype }), wn.rand(width, { dtype = x.dtype })
  local w, b = weight:tolist(), bias:tolist()
  same(x:layer_norm(width), naive(x:tolist(), true, nil, nil, 1e-5), tolerance)
  same(x:layer_norm(width, weight, bias, 0.25), naive(x:tolist(), true, w, b, 0.25), tolerance)
  same(x:rms_norm(width, weight, 0.25), naive(x:tolist(), false, w, nil, 0.25), tolerance)
end

describe("layer_norm and rms_norm", function()
  before_each(function() wn.manual_seed(1) end)

  for dtype, tolerance in pairs({ bfloat16 = 2e-2, float16 = 2e-3, float32 = 2e-6, float64 = 1e-13 }) do
    it("match a naive loop in " .. dtype, function()
      for _, shape in ipairs({ { 3, 1 }, { 5, 7 }, { 40, 64 }, { 3, 1100 } }) do
        check(wn.randn(shape, { dtype = dtype }), tolerance)
      end
    end)
  end

  it("read every view", function()
    local x = wn.randn(12, 40)
    local columns = x:index_view(2, { 9, 9, 1, 30 })
    for _, view in ipairs({
      x:t(),
      x:flip(2),
      x[t({ 7, 7, 2 })],
      x[x:select(2, 1):gt(0)],
      x[1]:expand(3, 40),
      columns,
    }) do
      check(view, 2e-6)
    end
    check(wn.randn(2, 3, 1030):pack({ 3, 2 }), 2e-6)
    local weight = wn.rand(40, { dtype = "float64" }):flip(1)
    same(x:rms_norm(40, weight, 0), naive(x:tolist(), false, weight:tolist(), nil, 0), 2e-6)
  end)

  it("split many rows among tasks, and store a large result past the cache #cpu", function()
    check(wn.randn(1500, 50), 2e-6)
    local x = wn.randn(3100, 1024)
    local some = t({ 1, 64, 65, 3100 })
    same(x:layer_norm(1024)[some], naive(x[some]:tolist(), true, nil, nil, 1e-5), 2e-6)
  end)

  it("normalise several last dimensions together", function()
    local x, bias = wn.randn(4, 3, 2):transpose(1, 3), wn.randn(3, 4)
    local want = naive(x:reshape(2, 12):tolist(), true, nil, bias:flatten():tolist(), 1e-5)
    same(x:layer_norm({ 3, 4 }, { bias = bias }):view(2, 12), want, 2e-6)
  end)

  it("lose nothing to a large offset, and make a constant row 0", function()
    check(wn.randn(2, 300) + 10000, 2e-6)
    same(wn.full({ 1, 77 }, 0.1):layer_norm(77, { eps = 1e-12 }), wn.zeros(1, 77))
  end)

  it("default rms_norm's eps as PyTorch does", function()
    same(t({ 0.01, 0.01 }, { dtype = "float16" }):rms_norm(2), { 0.9995, 0.9995 }, 1e-4)
    same(t({ 1e-8 }, { dtype = "float64" }):rms_norm(1), { 1e-8 / math.sqrt(1e-16 + 2 ^ -52) }, 1e-14)
  end)

  it("take empty tensors", function()
    same(wn.zeros(0, 3):layer_norm(3).shape, { 0, 3 })
    same(wn.zeros(3, 0):rms_norm(0).shape, { 3, 0 })
  end)

  it("refuse what does not fit", function()
    local x = wn.ones(2, 3)
    raises(function() x:layer_norm(2) end, "layer_norm", "[2]", "[2, 3]")
    raises(function() x:layer_norm({ 1, 2, 3 }) end, "[1, 2, 3]")
    raises(function() x:rms_norm(3, wn.ones(1, 3)) end, "rms_norm", "weight [1, 3]", "[3]")
    raises(function() x:layer_norm(3, nil, t({ 1, 2, 3 })) end, "bias", "int64")
    raises(function() x:to("int32"):rms_norm(3) end, "input", "int32")
    raises(function() x:layer_norm(3, { eps = -1 }) end, "eps", "-1")
  end)
end)

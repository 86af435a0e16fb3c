local support = require("spec.support")
local wn, same, raises = support.wn, support.same, support.raises
local product = require("spec.support.product")

local function softmax(scores)
  local top, total, shares = math.max(table.unpack(scores)), 0, {}
  for i, score in ipairs(scores) do
    shares[i] = math.exp(score - top)
    total = total + shares[i]
  end
  for i, share in ipairs(shares) do
    shares[i] = share / total
  end
  return shares
end

describe("linear", function()
  it("takes views, a codebook and an empty batch", function()
    local x, bias = wn.tensor({ { 1.0, 2.0 }, { 3.0, 4.0 } }), wn.tensor({ 10.0, 20.0, 30.0 })
    local weight = wn.codebook(wn.tensor({ 0.0, 1.0, -1.0 }), { { 2, 1 }, { 1, 2 }, { 2, 3 } })
    same(x[wn.tensor({ 2, 1 })]:linear(weight, bias), { { 13, 24, 29 }, { 11, 22, 29 } })
    same(wn.zeros(0, 2):linear(weight, bias).shape, { 0, 3 })
    raises(function() x:linear(weight:t()) end, "input [2, 2] and weight [2, 3]")
  end)
end)

describe("dropout", function()
  before_each(function() wn.manual_seed(1) end)

  it("drops a share p and keeps the mean, in 16 bits too", function()
    for _, dtype in ipairs({ "float32", "bfloat16" }) do
      local y = wn.ones(4000, { dtype = dtype }):dropout(0.75)
      same({ y.dtype, y:unique() }, { dtype, { 0, 4 } })
      same(y:count_nonzero() / 4000, 0.25, 0.03)
    end
  end)

  it("has its edge cases, and may work in place", function()
    local x = wn.tensor({ 1.0, math.huge })
    assert.are.equal(x, x:dropout(0.5, false))
    same({ x:dropout(0), x:dropout(1) }, { { 1, math.huge }, { 0, 0 } })
    assert.are.equal(x, x:dropout(1, { inplace = true }))
    same(x, { 0, 0 })
    raises(function() x:lazy():dropout(0.5, { inplace = true }) end, "read-only")
    same({ wn.is_lazy(x:lazy():dropout(0)), wn.is_lazy(x:lazy():dropout(0.5)) }, { false, false })
    raises(function() x:dropout(1.5) end, "from 0 to 1, not 1.5")
  end)
end)

describe("labels", function()
  local logits = wn.tensor({ { 1.0, 2.0, 0.0 }, { 0.0, -1.0, 3.0 } })
  local first, second = -math.log(softmax({ 1, 2, 0 })[2]), -math.log(softmax({ 0, -1, 3 })[1])

  it("start at 1", function()
    same(wn.tensor({ 1, 3 }):one_hot(), { { 1, 0, 0 }, { 0, 0, 1 } })
    same(logits:cross_entropy({ 2, 1 }), (first + second) / 2, 1e-6)
    same(logits[1]:cross_entropy(2), first, 1e-6)
    same(logits:cross_entropy({ 2, 1 }, wn.tensor({ 3.0, 1.0, 9.0 })), (first + 3 * second) / 4, 1e-6)
    same(
      logits:cross_entropy(wn.tensor({ { 0, 1.0, 0 }, { 1, 0, 0 } }), { reduction = "none" }),
      { first, second },
      1e-6
    )
  end)

  it("out of range are errors that give the value", function()
    raises(function() logits:cross_entropy({ 0, 1 }) end, "cross_entropy: label 0", "start at 1")
    raises(function() logits:nll_loss({ 1, -1 }) end, "nll_loss: label -1")
    raises(function() logits:cross_entropy({ 1, 4 }) end, "label 4 is out of range for 3 classes")
    raises(function() wn.tensor({ 5 }):one_hot(4) end, "one_hot: label 5")
    raises(function() wn.tensor({ -1, 2 }):one_hot() end, "one_hot: label -1")
    raises(function() logits:cross_entropy({ 1.5, 1 }) end, "labels must hold integers")
    raises(function() logits:cross_entropy({ 1 }) end, "target [1] must be [2]")
  end)

  it("that are ignored do not count, whatever their rows hold", function()
    local spoiled = logits:clone()
    spoiled[2] = 0 / 0
    same(spoiled:cross_entropy({ 2, -100 }), first, 1e-6)
    same(
      spoiled:cross_entropy({ 2, 0 }, wn.ones(3), { ignore_index = 0, reduction = "none" }),
      { first, 0 },
      1e-6
    )
  end)

  it("may be none, which is a loss of 0", function()
    same(logits:cross_entropy({ -100, -100 }), 0)
    same(wn.zeros(0, 3):cross_entropy({}, wn.ones(3), { label_smoothing = 0.1 }), 0)
    same(wn.zeros(0, 3):cross_entropy(wn.zeros(0, 3)), 0)
    same(wn.one_hot(wn.zeros(0, { dtype = "int64" }), 3).shape, { 0, 3 })
  end)

  it("lose nothing beside large logits, and their total does not overflow float16", function()
    same((logits + 1e6):cross_entropy({ 2, 1 }), (first + second) / 2, 1e-6)
    same(wn.full({ 100, 1 }, -1000, { dtype = "float16" }):nll_loss(wn.ones(100, { dtype = "int64" })), 1000)
  end)
end)

describe("conv1d", function()
  before_each(function() wn.manual_seed(1) end)

  local function naive(x, w, stride, padding, dilation, groups)
    local result, channels = {}, #w[1]
    for o, kernel in ipairs(w) do
      result[o] = {}
      for start = 1 - padding, #x[1] + padding - (#kernel[1] - 1) * dilation, stride do
        local sum = 0
        for c, taps in ipairs(kernel) do
          for k, tap in ipairs(taps) do
            sum = sum + tap * (x[(o - 1) // (#w // groups) * channels + c][start + (k - 1) * dilation] or 0)
          end
        end
        table.insert(result[o], sum)
      end
    end
    return result
  end

  it("strides, pads, dilates and groups", function()
    for _, case in ipairs({ { 1, 0, 1, 1 }, { 2, 3, 1, 2 }, { 3, 1, 4, 1 }, { 1, 2, 2, 4 } }) do
      local x, w = product.whole({ 2, 4, 19 }):flip(3), product.whole({ 8, 4 // case[4], 3 })
      same(x:conv1d(w, nil, table.unpack(case))[2], naive(x[2]:tolist(), w:tolist(), table.unpack(case)))
    end
  end)

  it("takes an empty batch, and refuses what does not fit", function()
    local w = wn.ones(2, 3, 4)
    same(wn.zeros(0, 3, 9):conv1d(w, { padding = "same" }).shape, { 0, 2, 9 })
    raises(function() wn.zeros(3, 3):conv1d(w) end, "spans 4 steps", "has 3")
    raises(function() wn.zeros(4, 9):conv1d(w) end, "[4, 9]", "[2, 3, 4]")
    raises(function() wn.zeros(3, 9):conv1d(w, { stride = 0 }) end, "stride must be", "not 0")
  end)

  it("never holds a copy of each window #cpu", function()
    local x, w = wn.ones(1, 64, 20000), wn.ones(8, 64, 31)
    local threads = wn.get_num_threads()
    finally(function() wn.set_num_threads(threads) end)
    wn.set_num_threads(2)
    collectgarbage()
    wn.reset_peak_memory()
    local before = wn.memory().live
    same(x:conv1d(w)[{ 1, 1, 1 }], 64 * 31)
    assert.is_true(wn.memory().peak - before < 4 * x:memory().storage)
  end)
end)

describe("scaled_dot_product_attention", function()
  before_each(function() wn.manual_seed(1) end)

  local attend = wn.scaled_dot_product_attention

  local function naive_row(q, k, v, i, visible)
    local scores = product.naive({ q[i]:tolist() }, k:narrow(1, 1, visible):t():tolist())[1]
    return product.naive({ softmax(scores) }, v:narrow(1, 1, visible):tolist())[1]
  end

  it("shares the heads of keys and values among those of queries", function()
    local q, k, v = wn.randn(4, 3, 5), wn.randn(2, 6, 5), wn.randn(2, 6, 2)
    local result = attend(q, k, v, { scale = 1, enable_gqa = true })
    same(result[{ 2, 3 }], naive_row(q[2], k[1], v[1], 3, 6), 1e-5)
    same(result[{ 3, 1 }], naive_row(q[3], k[2], v[2], 1, 6), 1e-5)
  end)

  it("is causal across its blocks of queries #cpu", function()
    local q, k, v = wn.randn(1500, 4), wn.randn(1400, 4), wn.randn(1400, 2)
    local causal = attend(q, k, v, { scale = 1, is_causal = true })
    local masked = attend(q, k, v, wn.ones(1500, 1400, { dtype = "bool" }):tril(), { scale = 1 })
    for _, i in ipairs({ 1, 748, 749, 1400, 1500 }) do
      local want = naive_row(q, k, v, i, math.min(i, 1400))
      same({ causal[i], masked[i] }, { want, want }, 1e-5)
    end
  end)

  it("gives zeros for a query that sees no key, and takes an empty batch", function()
    local x, seen = wn.ones(2, 1), wn.tensor({ { false, false }, { true, false } })
    same(attend(x, x, x, seen), { { 0 }, { 1 } })
    same(attend(x, x, x, wn.where(seen, 0, -math.huge)), { { 0 }, { 1 } })
    same(attend(x, wn.zeros(0, 1), wn.zeros(0, 1)), { { 0 }, { 0 } })
    same(attend(x, x, x, { dropout_p = 1 }), { { 0 }, { 0 } })
    same(attend(wn.zeros(0, 2, 1), x, x, { is_causal = true }).shape, { 0, 2, 1 })
    raises(function() attend(x, x, x, seen:to("int64")) end, "bools or floats, not int64")
  end)
end)

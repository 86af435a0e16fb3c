local naive = require("spec.support.packed")
local support = require("spec.support")
local wn = support.wn
local same, raises, t = support.same, support.raises, wn.tensor

-- Random operands. `sizes` has the heads of q and of k, and the widths of q and of v.
local function operands(lengths, options, sizes, dtype)
  local _, queries = naive.spans(lengths)
  local _, keys = naive.spans(options.key_lengths or lengths)
  local made = { dtype = dtype or "float32" }
  return wn.randn(queries, sizes[1], sizes[3], made),
    wn.randn(keys, sizes[2], sizes[3], made),
    wn.randn(keys, sizes[2], sizes[4], made)
end

local function check(q, k, v, lengths, options, tolerance)
  local got = wn.packed_attention(q, k, v, lengths, options)
  same(got.dtype, q.dtype)
  same(got, naive.attention(q:tolist(), k:tolist(), v:tolist(), lengths, options), tolerance or 3e-6)
end

local function check_random(lengths, options, sizes, dtype, tolerance)
  local q, k, v = operands(lengths, options, sizes, dtype)
  check(q, k, v, lengths, options, tolerance)
end

describe("packed_attention", function()
  before_each(function() wn.manual_seed(1) end)

  for dtype, tolerance in pairs({ bfloat16 = 2e-2, float16 = 2e-3, float32 = 3e-6, float64 = 1e-13 }) do
    it("matches a naive loop in " .. dtype, function()
      for _, is_causal in ipairs({ false, true }) do
        check_random({ 3, 0, 37, 1, 9 }, { is_causal = is_causal }, { 2, 2, 5, 7 }, dtype, tolerance)
      end
    end)
  end

  it("takes sequences of several blocks", function()
    check_random({ 2, 70 }, { is_causal = true }, { 1, 1, 4, 4 })
    check_random({ 3 }, { key_lengths = { 200 }, scale = -1.5 }, { 1, 1, 3, 2 })
  end)

  it("splits long sequences among tasks #cpu", function()
    check_random({ 5, 610, 290 }, { is_causal = true }, { 1, 1, 3, 2 })
    check_random({ 130, 2 }, { is_causal = true }, { 5, 1, 2, 2 }, "float64")
  end)

  it("takes wide heads", function() check_random({ 3, 2 }, {}, { 1, 1, 70, 150 }) end)

  it("shares keys among neighbouring heads", function()
    check_random({ 4, 11 }, { is_causal = true }, { 6, 2, 8, 8 })
    check_random({ 1, 1 }, { key_lengths = { 40, 7 } }, { 3, 1, 8, 8 })
  end)

  it("aligns causal masks at the ends, and gives zeros where no key is seen", function()
    check_random({ 2, 5, 3, 0 }, { key_lengths = { 6, 2, 0, 4 }, is_causal = true }, { 2, 1, 4, 4 })
    local v = t({ 2.0, 4.0 }):view(2, 1, 1)
    local got = wn.packed_attention(wn.zeros(3, 1, 1), v, v, { 3 }, { key_lengths = { 2 }, is_causal = true })
    same(got:flatten(), { 0, 2, 3 })
  end)

  it("reads every view", function()
    local fused, cache = wn.randn(9, 3, 2, 6), wn.randn(20, 2, 6)
    local pages = t({ 20, 3, 3, 8, 1, 17, 4, 4, 9 })
    local q, k, v = fused:unbind(2)[1], fused:select(2, 2), fused:select(2, 3)
    check(q, k, v, { 4, 5 }, {})
    check(q:flip(1), cache[pages], cache[pages]:flip(3), { 4, 5 }, { is_causal = true })
    check(wn.randn(6, 2, 9):transpose(1, 3), k:index_view(3, { 6, 1, 1, 2, 3, 4 }), v, { 4, 5 }, {})
    check(wn.randn(2, 6, 2, 6):pack({ 4, 5 }), k[1]:expand(9, 2, 6), v, { 4, 5 }, {})
    same(
      wn.packed_attention(q, k, v, t({ 5, 4 }, { dtype = "uint8" }):flip(1)),
      wn.packed_attention(q, k, v, { 4, 5 })
    )
  end)

  it("does not overflow, and keeps a NaN in its own sequence", function()
    local big = t({ 300.0, -300.0, 200.0 }):view(3, 1, 1)
    same(wn.packed_attention(big, big, big, { 3 }):flatten(), { 300, -300, 300 })
    local x = t({ 1.0, 0 / 0, 1.0, 5.0 }):view(4, 1, 1)
    same(wn.packed_attention(x, x, x, { 2, 1, 1 }):flatten(), { 0 / 0, 0 / 0, 1, 5 })
  end)

  it("takes an empty batch, and no keys at all", function()
    local none = wn.zeros(0, 2, 4)
    same(wn.packed_attention(none, none, none, {}).shape, { 0, 2, 4 })
    same(wn.packed_attention(wn.ones(1, 2, 4), none, none, { 1 }, { key_lengths = { 0 } }), wn.zeros(1, 2, 4))
  end)

  it("holds no matrix of scores #cpu", function()
    local x = wn.randn(3000, 1, 4)
    collectgarbage()
    wn.reset_peak_memory()
    local before = wn.memory().live
    wn.packed_attention(x, x, x, { 3000 })
    assert.is_true(wn.memory().peak - before < 3000 * 3000)
  end)

  it("refuses operands and lengths that do not fit", function()
    local x, attend = wn.ones(4, 2, 3), wn.packed_attention
    raises(function() attend(x, x, x, t({ 1, 2 })) end, "packed_attention", "add up to 3", "q has size 4")
    raises(function() attend(x, x, x, t({ 9, -5 })) end, "negative", "-5")
    raises(function() attend(x, x, x, { 4 }, { key_lengths = t({ 70 }) }) end, "key_lengths add up to 70")
    raises(function() attend(x, x, x, { 4 }, { key_lengths = { 2, 2 } }) end, "1 sequences", "has 2")
    raises(function() attend(x[{ { 1, 3 } }], x, x, { 3 }) end, "give key_lengths")
    raises(function() attend(x[1], x, x, { 2 }) end, "[2, 3]", "[rows, heads, width]")
    raises(function() attend(wn.ones(4, 2, 5), x, x, { 4 }) end, "[4, 2, 5]", "one width")
    raises(function() attend(x, x, wn.ones(4, 1, 3), { 4 }) end, "same rows and heads")
    raises(function() attend(wn.ones(4, 3, 3), x, x, { 4 }) end, "must divide")
    raises(function() attend(x, x:to("float64"), x, { 4 }) end, "float32, float64 and float32")
    raises(function() attend(x, x, x, { 4 }, { scale = 1 / 0 }) end, "scale", "inf")
  end)
end)

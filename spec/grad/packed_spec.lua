-- Gradients of packed sequences and of the norms, against central differences and naive loops.
local naive = require("spec.support.packed")
local support = require("spec.support")
local wn = support.wn
local same, t = support.same, wn.tensor

local DOUBLE = { dtype = "float64" }

local function gradients_of(f, inputs, cotangent)
  return wn.grad(function(p) return (f(table.unpack(p)) * cotangent):sum() end)(inputs)
end

-- The slope along a random direction of each input in turn.
local function check(f, ...)
  local inputs, STEP = { ... }, 1e-6
  local cotangent = wn.randn(f(...).shape, DOUBLE)
  for i, gradient in ipairs(gradients_of(f, inputs, cotangent)) do
    local direction, moved = wn.randn(inputs[i].shape, DOUBLE), { ... }
    local function value_at(step)
      moved[i] = inputs[i] + direction * step
      return (f(table.unpack(moved)) * cotangent):sum()
    end
    local slope = (value_at(STEP) - value_at(-STEP)) / (2 * STEP)
    same((gradient * direction):sum(), slope, 1e-6 * (1 + math.abs(slope)))
  end
end

describe("the gradient", function()
  before_each(function() wn.manual_seed(1) end)

  local lengths = { 3, 0, 1, 5 }

  for _, name in ipairs({ "segment_softmax", "segment_log_softmax", "segment_cumsum", "unpack" }) do
    it("of " .. name .. " is its slope", function()
      check(function(x) return x[name](x, lengths) end, wn.randn(9, DOUBLE))
      check(function(x) return x[name](x:flip(1):transpose(2, 3), t(lengths)) end, wn.randn(9, 2, 3, DOUBLE))
    end)
  end

  it("of pack and segment_expand is their slope", function()
    check(function(x) return x:pack(lengths) end, wn.randn(4, 6, 2, DOUBLE))
    check(function(x) return x:segment_expand(lengths) end, wn.randn(4, 2, DOUBLE))
  end)

  for _, how in ipairs({ "sum", "mean", "min", "max", "prod", "logsumexp" }) do
    it("of segment_reduce by " .. how .. " is its slope", function()
      local sizes = how == "logsumexp" and { 3, 1, 5 } or lengths
      check(function(x) return x:segment_reduce(how, sizes) end, wn.randn(9, 2, DOUBLE))
    end)
  end

  it("of segment_reduce is shared among ties, and right at zeros", function()
    local function of(how, x)
      return gradients_of(function(y) return y:segment_reduce(how, { 3, 3 }) end, { x }, 1)[1]
    end
    same(of("max", t({ 2.0, 2, 1, 0, 5, 0 })), { 0.5, 0.5, 0, 0, 1, 0 })
    same(of("prod", t({ 2.0, 0, 3, 0, 5, 0 })), { 0, 6, 0, 0, 0, 0 })
  end)

  it("uses the lengths that the forward pass saw", function()
    local changing = t({ 1, 2 })
    local gradient = wn.grad(function(x)
      local sums = x:segment_cumsum(changing)
      changing:copy_(t({ 3, 0 }))
      return sums:sum()
    end)(wn.ones(3))
    same(gradient, { 1, 2, 1 })
  end)

  it("of the norms is their slope", function()
    for _, shape in ipairs({ { 1, 1 }, { 70, 5 }, { 2, 1100 } }) do
      local x, width = wn.randn(shape, DOUBLE), shape[2]
      local weight, bias = wn.randn(width, DOUBLE), wn.randn(width, DOUBLE)
      check(function(y, w, b) return y:layer_norm(width, w, b) end, x, weight, bias)
      check(function(y, w) return y:flip(2):rms_norm(width, w:flip(1), 0.1) end, x, weight)
    end
    check(function(x) return x:layer_norm({ 3, 2 }):t() end, wn.randn(3, 2, DOUBLE))
  end)

  it("of a norm's parameters adds up many rows, in their own dtypes #cpu", function()
    local x = t({ -3.0, 3.0 }, { dtype = "bfloat16" }):expand(100000, 2)
    local parameters = { wn.ones(2), wn.zeros(2, DOUBLE) }
    local got = gradients_of(function(w, b) return x:layer_norm(2, w, b, 0) end, parameters, 1)
    same(got, { { -100000, 100000 }, { 100000, 100000 } }, 0.02)
    same({ got[1].dtype, got[2].dtype }, { "float32", "float64" })
  end)

  local function check_attention(sizes, options, heads, widths, dtype, tolerance)
    local _, queries = naive.spans(sizes)
    local _, keys = naive.spans(options.key_lengths or sizes)
    local function random(...) return wn.randn({ ... }, { dtype = dtype or "float32" }) end
    local q, g = random(queries, heads[1], widths[1]), random(queries, heads[1], widths[2])
    local k, v = random(keys, heads[2], widths[1]), random(keys, heads[2], widths[2])
    local got = gradients_of(
      function(a, b, c) return wn.packed_attention(a, b, c, sizes, options) end,
      { q, k, v },
      g
    )
    local want =
      { select(2, naive.attention(q:tolist(), k:tolist(), v:tolist(), sizes, options, g:tolist())) }
    same(got, want, tolerance or 2e-5)
  end

  it("of packed_attention matches a naive loop", function()
    check_attention({ 3, 0, 37, 1 }, {}, { 2, 2 }, { 5, 7 })
    check_attention({ 2, 70 }, { is_causal = true }, { 2, 1 }, { 3, 2 }, "float64", 1e-12)
    check_attention(
      { 2, 5, 3, 0 },
      { key_lengths = { 6, 2, 0, 4 }, is_causal = true, scale = -1 },
      { 4, 2 },
      { 4, 4 }
    )
    check_attention({ 3, 2 }, {}, { 1, 1 }, { 40, 150 })
    check_attention({ 9 }, {}, { 1, 1 }, { 8, 8 }, "float16", 5e-3)
  end)

  it(
    "of packed_attention takes sequences of several blocks #cpu",
    function() check_attention({ 5, 310 }, { is_causal = true }, { 1, 1 }, { 3, 2 }) end
  )

  it("of packed_attention reaches a fused projection and an indexed cache", function()
    local slots = t({ 4, 1, 1, 2, 4 })
    check(function(x)
      local queries, cache = x:select(2, 1), x:select(2, 2)
      return wn.packed_attention(queries, cache[slots], cache, { 2, 3 })
    end, wn.randn(5, 2, 2, 3, DOUBLE))
  end)

  it("of an empty batch is zeros", function()
    local got = wn.grad(function(p)
      local x = p.x:narrow(1, 1, 0):layer_norm(2, p.weight):segment_softmax({ 0 })
      return wn.packed_attention(x, p.x, p.x, { 0 }, { key_lengths = { 1 } })
        :segment_reduce("mean", { 0 })
        :sum()
    end)({ x = wn.ones(1, 1, 2), weight = wn.ones(2) })
    same({ got.x, got.weight }, { { { { 0, 0 } } }, { 0, 0 } })
  end)

  it("holds no matrix of scores, and does not depend on the thread count #cpu", function()
    local x, weight, threads = wn.randn(3000, 2, 4), wn.randn(4), wn.get_num_threads()
    local function run(count)
      wn.set_num_threads(count)
      return gradients_of(function(y, w)
        y = y:layer_norm(4, w):segment_cumsum({ 2500, 500 }):segment_softmax({ 500, 2500 })
        return wn.packed_attention(y, x, y, { 2800, 200 })
      end, { x, weight }, x)
    end
    collectgarbage()
    wn.reset_peak_memory()
    local before, alone, together = wn.memory().live, run(1), run(3)
    wn.set_num_threads(threads)
    assert.is_true(wn.memory().peak - before < 2800 * 2800)
    same(together, alone)
  end)
end)

-- A product's gradient is added through its operand's layout. Values are small whole numbers, so sums are
-- exact, and the oracle adds the elements of a dense product one by one, in Lua.
local product = require("spec.support.product")
local support = require("spec.support")
local wn, same, whole = support.wn, support.same, product.whole

-- The gradient for w of the sum of g * (x times view(w)), where `addresses` is the same view of 1, 2, 3...
local function naive(x, g, addresses, count)
  local terms = x:to("float64"):transpose(-1, -2):clone():matmul(g:to("float64"):clone())
  local sums, at = {}, addresses:expand(terms.shape):reshape(-1):tolist()
  for i = 1, count do
    sums[i] = 0
  end
  for i, term in ipairs(terms:reshape(-1):tolist()) do
    sums[at[i]] = sums[at[i]] + term
  end
  return wn.tensor(sums, { dtype = "float64" })
end

local function gradient_of(x, w, g, view)
  return wn.grad(function(p) return (x:matmul(view(p)) * g):sum() end)(w)
end

local function check(x, w, view)
  local addresses = view(wn.arange(w:numel()):view(w.shape))
  local g = whole(x:matmul(view(w)).shape, w.dtype)
  same(gradient_of(x, w, g, view):flatten(), naive(x, g, addresses, w:numel()):to(w.dtype))
end

local function check_codebook(x, rows, columns, k, group, is_transposed)
  local codes, groups = wn.randint(k, { rows, columns }), -(-rows // group)
  local addresses = codes + (wn.arange(rows) - 1):unsqueeze(2) // group * k
  local function view(c) return is_transposed and c:t() or c end
  local c = wn.codebook(whole({ groups, k }, x.dtype), codes, { group = group })
  local g = whole(x:matmul(view(c)).shape, x.dtype)
  same(gradient_of(x, c, g, view):flatten(), naive(x, g, view(addresses), groups * k):to(x.dtype))
end

describe("the gradient of a product", function()
  before_each(function() wn.manual_seed(1) end)

  it("sums the items that share a matrix", function()
    local ids = wn.randint(3, { 20 })
    for _, dtype in ipairs({ "float32", "float64", "float16" }) do
      local x = whole({ 20, 2, 9 }, dtype)
      check(x, whole({ 4, 9, 7 }, dtype), function(w) return w[ids] end)
      check(x:flip(3), whole({ 4, 7, 9 }, dtype), function(w) return w[ids]:transpose(2, 3) end)
      check(x, whole({ 9, 4, 7 }, dtype), function(w) return w:transpose(1, 2):flip(3)[ids] end)
    end
  end)

  it("sums a broadcast batch, whether or not it merges with the rows", function()
    local x = whole({ 3, 4, 5, 6 })
    for _, batch in ipairs({ x, x:transpose(1, 3), x[wn.tensor({ 3, 1, 1 })] }) do
      check(batch, whole({ 6, 2 }), function(w) return w end)
      check(batch, whole({ 4, 6, 2 }), function(w) return w end)
    end
  end)

  it("goes through repeated rows and columns, windows and slices", function()
    local x, picks, ids = whole({ 6, 3, 5 }), wn.randint(3, { 5 }), wn.randint(2, { 6 })
    check(x, whole({ 3, 4 }), function(w) return w[picks] end)
    check(x, whole({ 2, 5, 3 }), function(w) return w[ids]:index_view(3, picks) end)
    check(x, whole({ 10, 4 }), function(w) return w:unfold(1, 5, 1):transpose(2, 3) end)
    check(x, whole({ 7, 4 }), function(w) return w:narrow(1, 2, 5) end)
  end)

  it("sums a codebook's weights by code", function()
    for _, k in ipairs({ 3, 16, 20, 200 }) do
      check_codebook(whole({ 3, 205 }), 6, 205, k, 4, true)
      check_codebook(whole({ 2, 2, 5 }, "float64"), 5, 21, k, 1, false)
    end
  end)

  it("does so in bands and tiles, for few vectors and for many #cpu", function()
    for _, case in ipairs({ { 16, 16 }, { 21, 32 }, { 5, 7 }, { 140, 16 }, { 3, 256 } }) do
      check_codebook(whole({ case[1], 1101 }), 70, 1101, case[2], 3, true)
    end
    check_codebook(whole({ 2, 256 }), 2100, 256, 256, 1, true)
  end)

  it("is cut into tiles and panels #cpu", function()
    local ids, picks = wn.randint(2, { 6 }), wn.randint(40, { 1100 })
    check(whole({ 6, 1, 300 }), whole({ 2, 300, 90 }), function(w) return w[ids] end)
    check(whole({ 2, 1100 }), whole({ 40, 1000 }), function(w) return w[picks] end)
  end)

  it("is accurate however many items share a matrix #cpu", function()
    local count = 300000
    local x, ids = wn.full({ count, 1, 2 }, 0.1), wn.ones(count, { dtype = "int64" })
    local gradient = gradient_of(x, wn.ones(2, 2, 2), wn.ones(count, 1, 2), function(w) return w[ids] end)
    same(gradient[{ 1, 1, 1 }] / (count * x[{ 1, 1, 1 }]), 1, 5e-6)
    same(gradient[2]:count_nonzero(), 0)
  end)

  it("does not depend on the thread count, and never holds the whole product #cpu", function()
    local threads, ids = wn.get_num_threads(), wn.randint(4, { 512 })
    finally(function() wn.set_num_threads(threads) end)
    local c = wn.codebook(wn.randn(2048, 16), wn.randint(16, { 2048, 2048 }), { group = 1 })
    for _, case in ipairs({
      { wn.randn(512, 1, 100), wn.randn(4, 100, 100), wn.randn(512, 1, 100), function(w) return w[ids] end },
      { wn.randn(8, 2048), c, wn.randn(8, 2048), wn.t },
    }) do
      wn.set_num_threads(1)
      local alone = gradient_of(table.unpack(case))
      wn.set_num_threads(3)
      collectgarbage()
      wn.reset_peak_memory()
      local before = wn.memory().live
      assert.is_true(gradient_of(table.unpack(case)):equal(alone))
      assert.is_true(wn.memory().peak - before < 10 << 20)
    end
  end)
end)

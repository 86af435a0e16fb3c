local product = require("spec.support.product")
local support = require("spec.support")
local wn, same = support.wn, support.same

local FLOATS = { "float16", "bfloat16", "float32", "float64" }

-- Sums of elementwise products, which share no code with matmul.
local function expected(x, w) return (x:to("float64"):unsqueeze(2) * w:to("float64")):sum(3) end

describe("a product of two float dtypes", function()
  before_each(function() wn.manual_seed(8) end)

  it("has the dtype of their sum, and rounds neither", function()
    for _, left in ipairs(FLOATS) do
      for _, right in ipairs(FLOATS) do
        for _, size in ipairs({ { 2, 3, 4 }, { 2, 40, 30 }, { 14, 80, 13 }, { 2, 0, 3 } }) do
          local x, w = product.whole({ size[1], size[2] }, left), product.whole({ size[3], size[2] }, right)
          local y = wn.linear(x, w)
          same({ y.dtype, y }, { (wn.ones(1):to(left) + wn.ones(1):to(right)).dtype, expected(x, w) })
        end
      end
    end
    local fine = wn.full({ 20, 100 }, 1 + 2 ^ -40, { dtype = "float64" })
    same(fine:matmul(wn.ones(100, 20))[{ 1, 1 }], 100 + 100 * 2 ^ -40)
  end)

  it("goes through an indexed batch", function()
    local x, w = product.whole({ 12, 1, 20 }, "float32"), product.whole({ 2, 20, 20 }, "float64")
    local picked = w[wn.randint(1, 2, { 12 })]
    same(x:bmm(picked), product.naive(x:tolist(), picked:tolist()))
  end)

  it("expands no codebook #cpu", function()
    local c =
      wn.codebook(product.whole({ 16 }, "bfloat16"), wn.randint(1, 16, { 2048, 1 }):expand(2048, 2048))
    for _, rows in ipairs({ 1, 20 }) do
      local x = wn.ones(rows, 2048)
      collectgarbage()
      wn.reset_peak_memory()
      local before = wn.memory().live
      same(wn.linear(x, c)[rows], c:select(2, 1):to("float32") * 2048)
      assert.is_true(wn.memory().peak - before < (rows == 1 and 1 or 8) << 20)
    end
  end)
end)

describe("a product with packed codes", function()
  local function check(k, dtype, group, width, counts)
    local centroids = wn.randint(-120, 120, group and { (9 + group) // group, k } or { k }):to(dtype)
    local c = wn.codebook(centroids, wn.randint(1, k, { 10, width }), { group = group })
    for _, view in ipairs({ c, c:flip(1):narrow(2, 2, width - 1) }) do
      for _, count in ipairs(counts) do
        local x = product.whole({ count, view:size(2) })
        assert.is_true(wn.linear(x, view):to("float64"):equal(expected(x, view)), k .. " " .. dtype)
      end
    end
  end

  it("takes centroids of another dtype", function()
    for _, k in ipairs({ 16, 32, 256 }) do
      check(k, "bfloat16", 3, 112, { 1, 13 })
    end
  end)

  it("is exact at every width, grouping and alignment #cpu", function()
    for _, k in ipairs({ 2, 3, 4, 8, 11, 16, 17, 32, 50, 64, 128, 200, 256 }) do
      for _, dtype in ipairs(FLOATS) do
        check(k, dtype, nil, 128, { 1, 7, 13 })
        check(k, dtype, 1, 139, { 1, 7, 13 })
        check(k, dtype, 4, 130, { 1, 7, 13 })
      end
    end
  end)

  it("keeps every bit of a centroid, and an unused infinity to itself #cpu", function()
    for _, k in ipairs({ 5, 16, 32, 64, 128 }) do
      for _, dtype in ipairs({ "float16", "bfloat16", "float32" }) do
        local centroids = wn.randn(300, k):to(dtype)
        centroids[{ {}, k }] = 1 / 0
        local c = wn.codebook(centroids, wn.randint(1, k - 1, { 300, 70 }), { group = 1 })
        same(wn.linear(wn.eye(70)[{ { 30, 36 } }], c):t(), c:narrow(2, 30, 7))
        same(wn.linear(wn.eye(70), c):t(), c)
      end
    end
  end)
end)

describe("linear with int8", function()
  local function random(k, dtype, group, width)
    local centroids = wn.randn((299 + group) // group, k):to(dtype)
    return wn.codebook(centroids, wn.randint(1, k, { 300, width }), { group = group })
  end

  before_each(function() wn.manual_seed(9) end)

  it("is within 2% of the exact product, even beside a huge input #cpu", function()
    for _, k in ipairs({ 2, 3, 8, 11, 16, 32, 50, 64, 128 }) do
      for _, dtype in ipairs({ "float16", "bfloat16", "float32" }) do
        for _, c in ipairs({ random(k, dtype, 1, 160), random(k, dtype, 7, 96):flip(1):narrow(2, 9, 64) }) do
          local x = wn.randn(c:size(2), 3):t()
          x[{ 2, 5 }] = 1000
          local want = expected(x, c)
          local errors = (wn.linear(x, c, { int8 = true }) - want):norm(2, 2) / want:norm(2, 2)
          assert.is_true(
            errors:max() < 0.02 and (errors:min() > 1e-5) == (wn.isa() ~= "portable"),
            k .. dtype
          )
        end
      end
    end
  end)

  it("is exact for whole numbers that fit, on any number of threads #cpu", function()
    local threads = wn.get_num_threads()
    finally(function() wn.set_num_threads(threads) end)
    local centroids = wn.randint(-127, 127, { 900, 32 }):to("bfloat16")
    centroids[{ {}, 3 }] = -127
    local c = wn.codebook(centroids, wn.randint(1, 32, { 900, 256 }), { group = 1 })
    local x = wn.randint(-63, 63, { 256 }):to("float32")
    x[{ { 1, -1, step = 4 } }] = 63
    for _, count in ipairs({ 1, 5 }) do
      wn.set_num_threads(count)
      same(wn.linear(x, c, wn.ones(900), { int8 = true }), expected(x:unsqueeze(1), c)[1] + 1)
    end
  end)

  it("gives zeros for zeros, and no finite result for what is not finite #cpu", function()
    local c = random(16, "float32", 100, 64)
    same(wn.linear(wn.zeros(64), c, { int8 = true }), wn.zeros(300))
    for _, value in ipairs({ 0 / 0, 1 / 0 }) do
      local x = wn.ones(64)
      x[7] = value
      assert.is_false(wn.linear(x, c, { int8 = true }):isfinite():any())
      c:centroids()[2] = value
      same(wn.linear(wn.ones(64), c, { int8 = true }):isfinite():sum(), 200)
    end
  end)

  it("stays exact under a gradient", function()
    local c, x = random(16, "float32", 100, 64), wn.randn(64)
    local value, gradient = wn.value_and_grad(function(v) return wn.linear(v, c, { int8 = true }):sum() end)(
      x
    )
    same({ value, gradient }, { (c * x):sum(), c:sum(1) }, 1e-3)
  end)

  it("stays exact where rounding would not pay", function()
    local c = random(16, "float32", 100, 64)
    for _, case in ipairs({
      { wn.randn(5, 64), c },
      { wn.randn(64), c:clone() },
      { wn.randn(40), c:narrow(2, 1, 40) },
      { wn.randn(64):to("float64"), c },
      { wn.randn(64), random(256, "float32", 100, 64) },
    }) do
      assert.is_true(wn.linear(case[1], case[2], { int8 = true }):equal(wn.linear(case[1], case[2])))
    end
  end)
end)

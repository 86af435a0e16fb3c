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

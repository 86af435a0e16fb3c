-- Where a composition could give NaN. The differential test holds the other gradients to PyTorch's.
local support = require("spec.support")
local wn, same = support.wn, support.same

describe("the gradient", function()
  it("of a norm or a distance is 0 at 0", function()
    for _, p in ipairs({ 0.5, 1, 2, 3, math.huge }) do
      same(wn.grad(function(x) return x:norm(p) end)(wn.zeros(2)), { 0, 0 })
    end
    local points = wn.tensor({ { 0.0, 0.0 }, { 3.0, 4.0 } })
    for _, mode in ipairs({ "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist" }) do
      local gradient = wn.grad(function(x) return x:cdist(x, 2, mode):sum() end)(points)
      same(gradient, { { -1.2, -1.6 }, { 1.2, 1.6 } }, 1e-6)
    end
  end)

  it("of attention is 0 for a query that sees no key", function()
    local seen = wn.tensor({ { false, false }, { true, false } })
    for _, mask in ipairs({ seen, wn.where(seen, 0, -math.huge) }) do
      local function loss(x) return x:scaled_dot_product_attention(x, x, mask):sum() end
      same(wn.grad(loss)(wn.tensor({ { 1.0 }, { 2.0 } })), { { 1 }, { 0 } })
    end
  end)

  it("of a loss is 0 for ignored rows, for classes of no probability, and with no labels", function()
    local logits = wn.tensor({ { 0, 0, -math.huge }, { 1, 2, 3 } })
    local gradient = wn.grad(function(x, labels) return x:cross_entropy(labels) end)
    same(gradient(logits, { 2, -100 }), { { 0.5, -0.5, 0 }, { 0, 0, 0 } }, 1e-6)
    same(gradient(logits, { -100, -100 }), { { 0, 0, 0 }, { 0, 0, 0 } })
    same(gradient(wn.zeros(0, 3), {}).shape, { 0, 3 })
  end)

  it("is 0 for a NaN that is skipped or replaced", function()
    local x = wn.tensor({ 1, 0 / 0, 3 })
    same(wn.grad(wn.nanmean)(x), { 0.5, 0, 0.5 })
    same(wn.grad(function(y) return y:nan_to_num():square():sum() end)(x), { 2, 0, 6 })
    local rows = wn.tensor({ { 0 / 0, 0 / 0 }, { 1, 3 } })
    same(wn.grad(function(y) return y:nanmean(2):nansum() end)(rows), { { 0, 0 }, { 0.5, 0.5 } })
  end)

  it("of dropout is its own mask and scale", function()
    local _, gradient, dropped = wn.value_and_grad(function(x)
      local y = x:dropout(0.5)
      return y:sum(), y
    end)(wn.ones(50))
    same(gradient, dropped)
  end)
end)

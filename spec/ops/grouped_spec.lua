local product = require("spec.support.product")
local support = require("spec.support")
local wn, whole = support.wn, product.whole

describe("a product through an indexed batch", function()
  before_each(function() wn.manual_seed(1) end)

  it("gives each item its own matrix, on either side and in every dtype", function()
    for _, dtype in ipairs({ "float32", "float64", "float16", "int8", "int64" }) do
      local x, w, ids = whole({ 24, 1, 20 }, dtype), whole({ 3, 20, 50 }, dtype), wn.randint(3, { 24 })
      product.check_large(x, w[ids])
      product.check_large(w[ids]:transpose(2, 3), x:transpose(2, 3))
      product.check_large(x, whole({ 3, 50, 20 }, dtype)[ids]:transpose(2, 3))
    end
  end)

  it("takes several rows an item, several batch dimensions and other views", function()
    local w, ids = whole({ 4, 18, 17 }), wn.randint(4, { 5, 4 })
    local x = whole({ 5, 4, 3, 18 })
    product.check_large(x, w[ids])
    product.check_large(x:flip(1, 4), w:flip(3)[ids])
    product.check_large(x[wn.randint(5, { 5 })], w:index_view(2, wn.randperm(18))[ids])
    product.check_large(x, w:expand(5, 4, 18, 17))
    product.check_large(x[1], w[wn.randperm(4)])
  end)

  it("tells apart items that only begin alike", function()
    local index = wn.randint(2, { 12, 16, 16 })
    index[{ {}, 1, 1 }] = 1
    product.check_large(whole({ 12, 1, 16 }), whole({ 2, 16, 16 }):gather_view(1, index))
  end)

  it("cuts large groups and large matrices #cpu", function()
    product.check_large(whole({ 900, 1, 30 }), whole({ 2, 30, 40 })[wn.randint(2, { 900 })])
    product.check_large(whole({ 12, 1, 300 }), whole({ 2, 300, 600 })[wn.randint(2, { 12 })])
  end)

  it("takes a batch longer than is grouped at once #cpu", function()
    local x, w, ids = whole({ 66000, 16 }), whole({ 2, 16, 16 }), wn.randint(2, { 66000 })
    local want = wn.where(ids:eq(1):unsqueeze(2), x:matmul(w[1]), x:matmul(w[2]))
    assert.is_true(x:unsqueeze(2):bmm(w[ids]):squeeze(2):equal(want))
  end)

  it("does not depend on the thread count #cpu", function()
    local x, w, ids = wn.randn(700, 1, 90), wn.randn(5, 90, 70), wn.randint(5, { 700 })
    local threads = wn.get_num_threads()
    finally(function() wn.set_num_threads(threads) end)
    wn.set_num_threads(1)
    local alone = x:bmm(w[ids])
    wn.set_num_threads(3)
    assert.is_true(x:bmm(w[ids]):equal(alone))
  end)
end)

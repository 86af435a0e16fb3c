-- What a newcomer from PyTorch tries first either works or says what to write.
local support = require("spec.support")
local wn, same, raises = support.wn, support.same, support.raises

describe("a newcomer's training code", function()
  it("shows its own functions in the traceback of an error under wn.grad #cpu #process", function()
    local script = [[
      local function failing_layer(w) local y = w:matmul(wn.ones(5)) return y end
      local function whole_loss(w) local h = failing_layer(w) return h:sum() end
      pcall(wn.grad(function(w) local y = whole_loss(w) return y end), wn.ones(2))
      %s]]
    local _, _, under =
      support.run({ "-e", script:format("wn.grad(function(w) return whole_loss(w) + 1 end)(wn.ones(2))") })
    assert.matches("matmul.*failing_layer.*whole_loss", under)
    local _, _, later = support.run({ "-e", script:format("failing_layer(wn.ones(2))") })
    assert.matches("matmul.*failing_layer", later)
    assert.is_nil(later:find("whole_loss"))
  end)

  it("stacks losses alike inside and outside wn.grad", function()
    local function f(p) return wn.stack({ p:sum(), p:mean(), 3 }):sum() end
    local p = wn.tensor({ 1.0, 3.0 })
    same({ f(p), wn.value_and_grad(f)(p) }, { 9, 9, { 1.5, 1.5 } })
    same(wn.stack({ 0.1, wn.tensor(0.2, { dtype = "float64" }) }):tolist(), { 0.1, 0.2 }, 0)
    raises(function() wn.cat({ 1, 2 }) end, "item 1", "must be a tensor")
  end)

  it("is told in strict mode of a loss with no parameter, and of a range from 0", function()
    local w = wn.ones(3)
    local constant = wn.grad(function() return w:sum() end)
    same({ constant(w), w[{ { 0, 2 } }] }, { { 0, 0, 0 }, { 1, 1 } })
    finally(function() wn.set_strict(false) end)
    wn.set_strict(true)
    raises(function() constant(w) end, "strict mode", "no parameter")
    raises(function() return w[{ { 0, 2 } }] end, "strict mode", "starts at 0")
    same(w[{ { 1, 0 } }].shape, { 0 })
  end)

  it("is told how to save nested tables", function()
    local path = support.temp_dir() .. "/w.safetensors"
    raises(function() wn.save(path, { head = { w = wn.ones(1) } }) end, "wn.tree.flatten")
  end)

  it("takes amax and amin as segment_reduce's names too", function()
    local x = wn.tensor({ 4, 7, 2 })
    same({ x:segment_reduce("amax", { 2, 1 }), x:segment_reduce("amin", { 2, 1 }) }, { { 7, 2 }, { 4, 2 } })
  end)

  it("is led out of the usual slips", function()
    local q, k = wn.ones(4, 5, 2), wn.ones(2, 5, 2)
    raises(function() wn.scaled_dot_product_attention(q, k, k) end, "4 heads", "enable_gqa")
    raises(function() q:cross_entropy(wn.ones(4, 5, { dtype = "int64" })) end, "dimension 2", "flatten")
    raises(function() wn.optim.sgd():step(q, 0.5, q) end, "grads is a number")
    raises(function() return q:max(1).values end, "local values, indices")
  end)
end)

local support = require("spec.support")
local wn, same, raises = support.wn, support.same, support.raises
local t = wn.tensor

local function doubles(list) return t(list, { dtype = "float64" }) end

-- PyTorch's documented algorithms, on one number.
local function naive(name, o, gradients)
  local p, m, v = 1.5, 0, 0
  for step, g in ipairs(gradients) do
    if name == "adamw" then
      p = p * (1 - o.lr * o.weight_decay)
    else
      g = g + o.weight_decay * p
    end
    if name == "sgd" then
      m = (o.momentum or 0) * m + g
      p = p - o.lr * m
    else
      local b1, b2 = table.unpack(o.betas)
      m, v = b1 * m + (1 - b1) * g, b2 * v + (1 - b2) * g * g
      p = p - o.lr * (m / (1 - b1 ^ step)) / (math.sqrt(v / (1 - b2 ^ step)) + o.eps)
    end
  end
  return p
end

local GRADIENTS = { 0.5, -2, 0, 3, 0.25 }
local SETTINGS = {
  { "sgd", { lr = 0.1, weight_decay = 0 } },
  { "sgd", { lr = 0.1, momentum = 0.9, weight_decay = 0.2 } },
  { "adam", { lr = 0.1, betas = { 0.8, 0.9 }, eps = 1e-3, weight_decay = 0.2 } },
  { "adamw", { lr = 0.1, betas = { 0.9, 0.999 }, eps = 1e-8, weight_decay = 0.2 } },
}

describe("an optimiser", function()
  it("follows PyTorch, also when it resumes from a saved state", function()
    local path = support.temp_dir() .. "/state.safetensors"
    for _, setting in ipairs(SETTINGS) do
      local name, options = table.unpack(setting)
      local params, optimizer = { layers = { { w = doubles({ 1.5 }) } } }, wn.optim[name](options)
      for step, g in ipairs(GRADIENTS) do
        optimizer:step(params, { layers = { { w = doubles({ g }) } } })
        if step == 2 then
          wn.save(path, optimizer:state())
          optimizer = wn.optim[name]()
          optimizer:load_state(wn.tree.unflatten((wn.load(path))))
        end
      end
      same(params.layers[1].w, { naive(name, options, GRADIENTS) }, 1e-12)
    end
  end)

  it("steps tied weights once, a codebook's centroids, and only a view's rows", function()
    local w, table, c = wn.ones(1), wn.ones(3, 1), wn.codebook(t({ 1.0, 2.0 }), { 2, 2, 1 })
    local g, optimizer = wn.ones(1), wn.optim.sgd({ lr = 1 })
    optimizer.lr = 0.5
    local params = { a = w, b = w, rows = table[t({ 3, 1 })], c = c, ids = t({ 1 }), frozen = wn.ones(1) }
    optimizer:step(
      params,
      { a = g, b = g, rows = t({ { 2.0 }, { 4.0 } }), c = t({ 2.0, 6.0 }), ids = params.ids }
    )
    same({ w, table, c, params.frozen }, { { 0.5 }, { { -1 }, { 1 }, { 0 } }, { -1, -1, 0 }, { 1 } })
  end)

  it("trains a parameter with no dimensions", function()
    for _, setting in ipairs(SETTINGS) do
      local name, options = table.unpack(setting)
      local x, optimizer = doubles(1.5), wn.optim[name](options)
      for _, g in ipairs(GRADIENTS) do
        optimizer:step(x, wn.grad(function(p) return p * g end)(x))
      end
      same(x, naive(name, options, GRADIENTS), 1e-12)
    end
  end)

  it("refuses two views of one weight, but not two parts of one buffer", function()
    local w, g, optimizer = wn.ones(2, 2), wn.ones(2, 2), wn.optim.sgd({ lr = 1 })
    raises(function() optimizer:step({ a = w, b = w:t() }, { a = g, b = g }) end, '"a" and "b"', "tie")
    optimizer:step(w:unbind(2), g:unbind(2))
    same(w, { { 0, 0 }, { 0, 0 } })
  end)

  it("keeps the moments of 16-bit parameters in float32", function()
    local x, optimizer = wn.ones(1, { dtype = "float16" }), wn.optim.adam({ lr = 0.25 })
    optimizer:step(x, wn.full({ 1 }, 1e-4, { dtype = "float16" }))
    same(x, { 0.75 }, 1e-3)
  end)

  it("changes nothing when a step is refused", function()
    local a, optimizer = wn.ones(2), wn.optim.adam({ lr = 1 })
    for _, case in ipairs({
      { wn.ones(2), wn.ones(3), "[3]" },
      { wn.ones(2), wn.ones(1), "[1]" },
      { wn.ones(2), t({ 1, 1 }), "int64" },
      { wn.ones(2):read_only(), wn.ones(2), "read-only" },
      { wn.ones(1):expand(2), wn.ones(2), "share one element" },
      { wn.ones(2):lazy() + 1, wn.ones(2), "expression" },
      { nil, wn.ones(2), "no such parameter" },
    }) do
      raises(
        function() optimizer:step({ a = a, z = case[1] }, { a = wn.ones(2), z = case[2] }) end,
        "step",
        case[3]
      )
    end
    optimizer.lr = "1"
    raises(function() optimizer:step(a, a) end, "lr")
    optimizer.lr = 1
    raises(function() optimizer:step({ a }, {}) end, "no gradient")
    raises(function() optimizer.step(a, a) end, "colon")
    same(a, { 1, 1 })
    assert.is_nil(optimizer:state()["step.a"])
  end)

  it("refuses another optimiser's or model's state, and bad settings", function()
    local x, adam, sgd = wn.ones(2), wn.optim.adam(), wn.optim.sgd()
    adam:step({ x = x }, { x = wn.ones(2) })
    raises(function() sgd:load_state(adam:state()) end, "load_state", "momentum")
    raises(function() wn.optim.adamw():load_state(adam:state()) end, "adamw")
    raises(function() adam.weight_decay = 1 end, "weight_decay", "only lr")
    raises(function() adam:zero_grad() end, "zero_grad", "docs/gradients.md")
    raises(function() adam:load_state({ x = x }) end, "lr")
    raises(function() adam:step({ x = wn.ones(3) }, { x = wn.ones(3) }) end, "[3]", "[2]")
    adam:load_state(adam:state())
    raises(function() adam:step({ y = x }, { y = x }) end, '"x"')
    raises(function() wn.optim.adam({ betas = { 0.9, 1 } }) end, "adam", "betas[2]")
    raises(function() wn.optim.sgd({ lr = -1 }) end, "sgd", "-1")
    raises(function() wn.optim.sgd({ learning_rate = 1 }) end, "learning_rate")
  end)
end)

describe("clip_grad_norm_", function()
  it("scales all gradients together, and counts a tied one once", function()
    local a = t({ 3.0 })
    local grads = { a = a, tied = a, inner = { t({ { 4.0 } }), t({ 100 }) } }
    same(wn.optim.clip_grad_norm_(grads, 10), 5)
    same(a, { 3 })
    same(wn.optim.clip_grad_norm_(grads, 1), 5)
    same({ a, grads.inner }, { { 0.6 }, { { { 0.8 } }, { 100 } } }, 1e-6)
  end)
end)

describe("wn.tree", function()
  it("goes to dotted names and back", function()
    local a, b = wn.ones(1), wn.ones(2)
    local flat = wn.tree.flatten({ layers = { { w = a }, { w = b } }, ["01"] = a, name = "dropped" })
    assert.are.same({ "01", "layers.1.w", "layers.2.w" }, support.sorted_keys(flat))
    local nested = wn.tree.unflatten(flat)
    assert.are.equal(b, nested.layers[2].w)
    assert.are.equal(a, nested["01"])
  end)

  it("refuses names that would lose a tensor", function()
    local x = wn.ones(1)
    raises(function() wn.tree.flatten({ ["a.b"] = x, a = { b = x } }) end, "flatten", '"a.b"')
    raises(function() wn.tree.flatten({ [true] = x }) end, "boolean")
    raises(function() wn.tree.unflatten({ a = x, ["a.b"] = x }) end, "unflatten", "clashes")
  end)
end)

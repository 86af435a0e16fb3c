-- Expected gradients are worked out by hand. spec/peers/differential/gradients.py compares with PyTorch.
local support = require("spec.support")
local wn, same, raises = support.wn, support.same, support.raises
local t, T, F = wn.tensor, true, false

local function gradient(f, ...) return wn.grad(f)(...) end
local function sum_of_squares(x) return x:square():sum() end

local function live_bytes()
  collectgarbage()
  collectgarbage()
  return wn.memory(support.device).live
end

local function peak_of(work)
  local before = live_bytes()
  wn.reset_peak_memory()
  work()
  return wn.memory(support.device).peak - before
end

describe("value_and_grad", function()
  it("gives a number, a gradient of the same structure, and the other results", function()
    local params = { w = t({ 1.0, 2.0 }), inner = { unused = wn.ones(2, { dtype = "float16" }), name = "a" } }
    params.ids = t({ 1 })
    local value, grads, doubled, mean, text = wn.value_and_grad(function(p, scale)
      same({ p.inner.name, p.ids }, { "a", { 1 } })
      return sum_of_squares(p.w) * scale, p.w * 2, p.w:mean(), "text"
    end)(params, 3)
    assert.are.same({ 15.0, 1.5, "text", "a" }, { value, mean, text, grads.inner.name })
    same({ grads.w, grads.inner.unused, doubled }, { { 6, 12 }, { 0, 0 }, { 2, 4 } })
    assert.are.equal("float16", grads.inner.unused.dtype)
    assert.are.equal(6.0, doubled:sum())
  end)

  it("follows the parameter and not its storage", function()
    local x = t({ 3.0 })
    same(gradient(function(p, alias) return (p * alias * x):sum() end, x, x), { 9 })
  end)

  it("gives tied weights the sum in both slots", function()
    local w = t({ 2.0 })
    local grads = gradient(function(p) return (p.a * 3 + p.b * 4):sum() end, { a = w, b = w })
    assert.are.equal(grads.a, grads.b)
    same(grads.a, { 7 })
  end)

  it("gives each parameter a gradient of its own to write into", function()
    local grads = gradient(function(p) return (p[1] + p[2]):sum() end, { wn.ones(2), wn.ones(2) })
    grads[1]:mul_(5)
    same(grads, { { 5, 5 }, { 1, 1 } })
  end)

  it("takes any view without repeats as a parameter", function()
    local base = wn.arange(6, { dtype = "float32" }):view(3, 2)
    for _, x in ipairs({
      base:t(),
      base[2],
      base:flip(1),
      base[t({ 3, 1 })],
      base[t({ T, F, T })],
      base[{ {}, 2 }],
    }) do
      same(gradient(sum_of_squares, x), x * 2)
    end
    raises(function() gradient(sum_of_squares, base[t({ 1, 1 })]) end, "grad", "share one element")
  end)

  it("gives a codebook the gradient of its centroids", function()
    local c = wn.codebook(t({ { 1.0, 2.0 }, { 3.0, 4.0 } }), { { 1, 1, 2 }, { 2, 2, 2 } }, { group = 1 })
    same(gradient(sum_of_squares, c), { { 4, 4 }, { 0, 24 } })
    same(
      gradient(function(w) return t({ { 1.0, 10, 100 } }):matmul(w:t()):sum() end, c),
      { { 11, 100 }, { 0, 111 } }
    )
    same(
      gradient(function(w) return w:centroids():sum() + w[2]:to("cpu"):sum():item() end, c),
      { { 1, 1 }, { 1, 1 } }
    )
  end)

  it("carries a gradient between devices", function()
    same(gradient(function(x) return sum_of_squares(x:to("cpu")) end, t({ 1.0, 2.0 })), { 2, 4 })
  end)

  it("refuses what is no parameter or no loss", function()
    raises(function() gradient(sum_of_squares, t({ 1 })) end, "grad", "float tensor", "int64")
    raises(function() gradient(sum_of_squares, { 1.5 }) end, "float tensor")
    raises(function()
      gradient(function(x) return x end, wn.ones(2))
    end, "sum()", "[2]")
    raises(function()
      gradient(function() end, wn.ones(2))
    end, "nil")
    raises(function() wn.grad(3) end, "function")
  end)

  it("says where PyTorch's spellings have gone", function()
    raises(function() wn.ones(1):backward() end, "wn.grad")
    raises(function() return wn.ones(1).requires_grad end, "wn.grad")
    raises(function() wn.ones(1, { requires_grad = true }) end, "wn.grad")
  end)
end)

describe("inside a differentiated call", function()
  local function inside(body)
    gradient(function(x)
      body(x)
      return 0
    end, t({ 1.0, 2.0 }))
  end

  it("a result with no dimensions stays a tensor, and acts as a number", function()
    inside(function(x)
      local total = x:sum()
      assert.is_true(wn.is_tensor(total) and wn.is_tensor(x[1]))
      assert.is_true(total < 4 and total <= 3 and 2.5 < total and x[1] < x[2])
      assert.is_false(total < 3)
      assert.are.equal("float16", (wn.ones(2, { dtype = "float16" }) * (total / 3)).dtype)
      assert.are.equal("float32", (wn.arange(2) * (total / 3)).dtype)
      assert.are.equal(3 / 7, (total / 7):item())
      assert.are.same({ 3.0, 2 }, { total:detach(), x:argmax() })
      raises(function() return x < 1 end, "x:lt(y)")
    end)
  end)

  it("no gradient is lost in silence", function()
    inside(function(x)
      raises(function() wn.full({ 2 }, x:sum()) end, "full", "detach")
      raises(function() wn.arange(x:sum()) end, "arange")
      raises(function() wn.tensor({ x[1], x[2] }) end, "tensor")
      raises(function() wn.cluster(x, 2) end, "cluster", "detach")
      raises(function() wn.save(support.temp_dir() .. "/x.npy", x) end, "save", "detach")
    end)
    same(gradient(function(x) return wn.zeros(3):fill_(x:sum()):sum() end, wn.ones(2)), { 3, 3 })
  end)

  it("tracked tensors print", function()
    inside(function(x) assert.matches("{2.0, 4.0} float32[2]", tostring(x * 2), 1, true) end)
  end)

  it("parameters and outside tensors are not written", function()
    local outside = wn.zeros(2)
    inside(function(x)
      raises(function() x:add_(1) end, "parameter", "clone")
      raises(function() x[t({ 1 })] = 0 end, "parameter", "clone")
      raises(function() (x * 2):detach():zero_() end, "detach", "clone")
      raises(function() outside:add_(x) end, "clone", "detach")
      raises(function() outside[1] = x[1] end, "clone", "detach")
      raises(function() outside[t({ T, F })] = x[1] end, "clone", "detach")
      raises(function() outside:index_add_(1, { 1, 2 }, x) end, "clone", "detach")
      raises(function() outside:scatter_reduce_(1, { 1, 2 }, x, "amax") end, "clone", "detach")
      outside:add_(x:detach())
    end)
    same(outside, { 1, 2 })
  end)

  it("a write that fails changes no gradient", function()
    same(
      gradient(function(x)
        local y = x * 2
        raises(function() y:copy_(wn.ones(3) * x[1]) end, "[3]")
        return y:sum()
      end, wn.ones(2)),
      { 2, 2 }
    )
  end)

  it("second derivatives and yields are errors", function()
    inside(function(x)
      raises(function() gradient(sum_of_squares, x) end, "second derivatives")
    end)
    raises(coroutine.wrap(function() inside(coroutine.yield) end), "yield")
    same(gradient(sum_of_squares, t({ 1.0 })), { 2 })
  end)

  it("an error leaves no tracking and no memory behind", function()
    local before, escaped = live_bytes(), nil
    raises(function()
      inside(function(x)
        escaped = (x:expand(5000, 2) * x):exp()
        error("stop")
      end)
    end, "stop")
    assert.are.equal("number", type(escaped:zero_():sum()))
    same(gradient(function(x) return (x + escaped):sum() end, wn.ones(2)), { 5000, 5000 })
    escaped = nil
    assert.are.equal(before, live_bytes())
  end)
end)

describe("what backward needs", function()
  it("is copied before it is overwritten", function()
    local weights, index = t({ 2.0, 3.0 }), t({ 1, 1 })
    same(
      gradient(function(x)
        local y = x:exp()
        local loss = (y * y * weights):sum() + x:index_select(1, index):sum()
        y:zero_()
        weights:zero_()
        index:fill_(2)
        return loss + y:sum()
      end, wn.zeros(2)),
      { 6, 6 }
    )
  end)

  it("survives a recurrence that fills one buffer", function()
    same(
      gradient(function(w)
        local states = wn.ones(11, 1)
        for i = 2, 11 do
          states[i] = states[i - 1] * w
        end
        return states[11]:sum()
      end, t({ 2.0 })),
      { 10 * 2 ^ 9 }
    )
  end)

  it("goes, among repeated positions, to the last writer", function()
    same(
      gradient(function(x)
        local y = wn.zeros(2)
        y[t({ 1, 2, 1 })] = x
        return (y * t({ 5.0, 7.0 })):sum()
      end, wn.ones(3)),
      { 0, 7, 5 }
    )
  end)
end)

describe("vjp", function()
  it("pulls back any number of cotangents, whatever is written meanwhile", function()
    local x = t({ 1.0, 2.0 })
    local y, pullback, extra = wn.vjp(function(p, n) return p.x:exp() * p.x, n end, { x = x }, 7)
    same({ y, extra }, { { math.exp(1), 2 * math.exp(2) }, 7 }, 1e-5)
    x:zero_()
    y:zero_()
    local cotangent = t({ 1.0, 0.0 })
    same(pullback(cotangent).x, { 2 * math.exp(1), 0 }, 1e-5)
    same(pullback(t({ 0.0, 2.0 })).x, { 0, 6 * math.exp(2) }, 1e-4)
    same(cotangent, { 1, 0 })
    raises(function() pullback(wn.ones(3)) end, "[2]", "[3]")
    raises(function()
      gradient(function() return pullback(cotangent) end, x)
    end, "second derivatives")
  end)

  it("keeps a codebook packed when its centroids change", function()
    local c = wn.codebook(t({ 1.0, 2.0 }), wn.ones(64, 64, { dtype = "int64" }))
    local _, pullback = wn.vjp(function(x) return x:matmul(c):sum() end, wn.ones(64))
    assert.is_true(peak_of(function() c:centroids():zero_() end) < 1024)
    same(pullback(2), wn.full({ 64 }, 128.0))
  end)

  it("frees its graph when it is collected", function()
    local before = live_bytes()
    assert.is_function((select(2, wn.vjp(function(x) return x:exp():exp() end, wn.ones(5000)))))
    assert.are.equal(before, live_bytes())
  end)
end)

describe("a gradient", function()
  it("is accurate however many terms meet", function()
    local ones = wn.ones(20000, { dtype = "int64" })
    for _, dtype in ipairs({ "bfloat16", "float32" }) do
      local x, tenths = wn.ones(2, { dtype = dtype }), wn.full({ 20000 }, 0.1)
      same(gradient(function(p) return (p[ones] * tenths):sum() end, x), { 2000, 0 }, 1e-3)
      same(gradient(function(p) return (p:narrow(1, 1, 1) * tenths):sum() end, x), { 2000, 0 }, 1e-3)
    end
  end)

  it("is accurate however many calls add to it #cpu", function()
    same(
      gradient(function(p)
        local total = 0
        for _ = 1, 20000 do
          total = total + p[1] * 0.1
        end
        return total
      end, wn.ones(2)),
      { 2000, 0 },
      1e-3
    )
  end)

  it("does not depend on the thread count #cpu", function()
    local threads, ids, found = wn.get_num_threads(), wn.randint(1, 300, { 30000 }), {}
    local e, w = wn.randn(300, 32), wn.randn(30000, 32)
    for i = 1, 3 do
      wn.set_num_threads(i)
      found[i] = gradient(function(p) return sum_of_squares((p[ids]:lazy() * w):sum(2)) end, e)
    end
    wn.set_num_threads(threads)
    assert.is_true(found[1]:equal(found[2]) and found[1]:equal(found[3]))
  end)

  it("of a thousand slices takes one buffer #cpu", function()
    local x = wn.ones(1000, 1024)
    local function loss(p)
      local total = 0
      for i = 1, 1000 do
        total = total + p[i]:sum() * i
      end
      return total
    end
    assert.is_true(peak_of(function() same(gradient(loss, x)[{ 700, 5 }], 700) end) < 1.1 * 4096000)
  end)

  it("of a few rows of a large table is as small as they are #cpu", function()
    local rows = wn.ones(10000, 100)[t({ 5, 9000 })]
    assert.is_true(peak_of(function() gradient(sum_of_squares, rows) end) < 16384)
  end)

  it("of an expression stores none of its steps #cpu", function()
    local e, ids, w = wn.ones(50, 256), wn.randint(1, 50, { 20000 }), wn.ones(20000, 256)
    local function loss(p) return sum_of_squares((p[ids]:lazy():exp() * w):sum(2)) end
    assert.is_true(peak_of(function() gradient(loss, e) end) < 4 << 20)
  end)

  it("of an expression with very many leaves is still found", function()
    local found = gradient(function(p)
      local e = p[1]:lazy()
      for i = 2, 100 do
        e = e + p[i]:lazy() * i
      end
      return e:sum()
    end, wn.ones(100, 1))
    same(found:view(-1), wn.arange(100))
  end)

  it("leaves memory flat over 10,000 steps #cpu", function()
    local params, optimizer = { w = wn.ones(8, 8), e = wn.ones(20, 8) }, wn.optim.adam()
    local step = wn.grad(function(p) return sum_of_squares(p.e[t({ 1, 5, 5 })]:matmul(p.w):tanh()) end)
    local bytes, heap = {}, {}
    for round = 1, 2 do
      for _ = 1, 5000 do
        optimizer:step(params, step(params))
      end
      bytes[round], heap[round] = live_bytes(), collectgarbage("count")
    end
    assert.are.equal(bytes[1], bytes[2])
    assert.is_true(heap[2] - heap[1] < 16)
  end)
end)

local programs = require("spec.support.programs")
local support = require("spec.support")
local wn, same, raises = support.wn, support.same, support.raises

-- The most bytes that a call holds beyond what is left after it.
local function scratch(work)
  collectgarbage()
  wn.reset_peak_memory()
  local result = work()
  local peak = wn.memory(support.device).peak
  collectgarbage()
  return peak - wn.memory(support.device).live, result
end

describe("a lazy expression", function()
  it("has a shape, a dtype and a device, and no elements of its own", function()
    local x = wn.ones(3, 1, { dtype = "int32" })
    local e = x:lazy() / wn.ones(4, { dtype = "int8" })
    assert.are.same(
      { 3, 4, 2, 3, 12, "float32", support.device },
      { e.shape[1], e:size(2), e.ndim, #e, e:numel(), e.dtype, e.device }
    )
    assert.are.same(
      { true, true, false, false },
      { wn.is_lazy(e), wn.is_tensor(e), wn.is_lazy(x), wn.is_lazy(1) }
    )
    assert.are.same({ 0, 0, false }, { e:memory().storage, e:memory().index, wn.shares_memory(e, x) })
    assert.is_false(
      wn.is_lazy(e:clone()) or wn.is_lazy(e:contiguous()) or wn.is_lazy(e:to("float64", { copy = true }))
    )
  end)

  it("comes from elementwise functions, casts, masked_fill and views", function()
    local x = wn.arange(6):view(2, 3)
    local e = x:lazy()
    for _, made in ipairs({
      -e,
      2 ^ e,
      x + e,
      wn.where(e:gt(2), 1, 0),
      e:to("int8"),
      e:isclose(x),
      x:masked_fill(e:gt(2), 0),
      e:t(),
      e[2],
      e[{ {}, { 2, 3 } }],
      e[wn.tensor({ 2, 2 })],
      e[x:gt(2)],
      e[e:gt(2)],
      e:view(3, 2),
      e:split(1)[2],
    }) do
      assert.is_true(wn.is_lazy(made))
    end
    assert.is_false(wn.is_lazy(x[e:gt(2)]))
  end)

  it("reads its operands each time", function()
    local x = wn.tensor({ 1, 2, 3 })
    local e = x:lazy() * 2
    local kept, tail = e:clone(), e[{ { 2, 3 } }]
    x[2] = 10
    same({ e, tail, kept }, { { 2, 20, 6 }, { 20, 6 }, { 2, 4, 6 } })
  end)

  it("keeps a snapshot of a mask that is a tensor, and reads a lazy one anew", function()
    local x = wn.tensor({ 1, 2, 3 })
    local mask = x:gt(1)
    local by_tensor, by_expression = x:lazy()[mask], x:lazy()[x:lazy():gt(1)]
    local doubled = by_expression * 2
    mask:fill_(false)
    x[1] = 7
    same({ by_tensor, by_expression, doubled }, { { 2, 3 }, { 7, 2, 3 }, { 4, 6 } })
    assert.are.same({ 3, 12 }, { #by_expression, by_expression:sum() })
  end)

  it("gives Lua values where there are no dimensions", function()
    local e = wn.tensor({ { 1, 2 }, { 3, 4 } }):lazy() + 1
    assert.are.same({ 14, 5, 4, 5, true }, { e:sum(), e:max(), e[{ 2, 1 }], e[2][2], e:gt(1):all() })
    assert.are.equal(6, wn.tensor(3):lazy() * 2)
    same({ e:max(2) }, { { 3, 5 }, { 2, 2 } })
  end)

  it("goes into any other function as its clone would", function()
    local e = wn.tensor({ 3, 1, 2 }):lazy() * 2
    same((e:sort()), { 2, 4, 6 })
    same(e:cumsum(1), { 6, 8, 12 })
    same(wn.cat({ e, e[{ { 1 } }] }), { 6, 2, 4, 6 })
    same(e:matmul(e), 56)
    same(wn.arange(10, 60, 10)[e], { 60, 20, 40 })
    same(wn.zeros(3, { dtype = "int64" }):masked_scatter_(e:gt(2), e), { 6, 0, 2 })
    same((wn.ones(2, 2):lazy() + wn.tensor({ 1, 2 })):view(4), { 2, 3, 2, 3 })
    same(wn.tensor(e):add_(1), { 7, 3, 5 })
  end)

  it("prints its values, of which it computes only those shown", function()
    local suffix = support.device == "cpu" and "" or " cuda"
    assert.are.equal("{2, 4} int64[2]" .. suffix .. " lazy", tostring(wn.arange(2):lazy() * 2))
    assert.matches("^{2.0, 2.0.*%.%.%..*lazy$", tostring(wn.ones(1):expand(1 << 40):lazy() * 2))
  end)

  it("explains its operands, its steps and what evaluation holds", function()
    local x = wn.ones(4, 3)
    local e = x[wn.tensor({ 2, 1 })]:lazy() * 0.5
    local text = wn.explain((e + e):gt(1):where(wn.tensor(true):expand(2, 3), false):to("int8"))
    assert.matches("^int8 %[2, 3%] on %a+, a lazy expression\n", text)
    assert.matches(
      "$1 = float32 [2, 3], an index or mask view\n  $2 = mul($1, 0.5), float32\n",
      text,
      1,
      true
    )
    assert.matches("$3 = add($2, $2), float32\n  $4 = gt($3, 1), bool\n", text, 1, true)
    assert.matches(support.device == "cpu" and "one pass and holds nothing" or "holds at most 8 MiB", text)
    assert.matches("a copy would take 6 B$", text)
    assert.matches("^float32 at most %[6%]", wn.explain(e[e:gt(0)]))
    assert.matches("and %d+ more\n  evaluation goes by panels", wn.explain(programs.widened(e)))
  end)

  it("keeps its operands alive, until it is closed or collected", function()
    collectgarbage()
    local before = wn.memory(support.device).live
    local e
    do
      local x <close> = wn.ones(1000)
      local first <close> = x:lazy()
      e = first + 1
    end
    assert.are.equal(2000, e:sum())
    do
      local _ <close> = e
    end
    assert.are.equal(before, wn.memory(support.device).live)
    raises(function() return e:sum() end, "released")
  end)
end)

describe("a lazy expression's errors", function()
  it("of shape and dtype come where it is built", function()
    local e = wn.ones(2, 3):lazy()
    raises(function() return e + wn.ones(4) end, "add", "[2, 3] and [4]")
    raises(function() return e & e end, "needs bools or integers")
    raises(function() return e:to("int32") // 0 end, "division by zero")
    raises(function() return e[wn.ones(3):lazy():gt(0)] end, "mask [3] does not match")
    raises(function() return e[3] end, "index 3 is out of range")
    raises(function() return e:to("uint8"):masked_fill(e:gt(0), 300) end, "300 does not fit uint8")
    raises(function() return e:masked_fill(e:gt(0), e) end, "the value must be one number")
    raises(function() return wn.ones(3):add_(e) end, "[2, 3] does not broadcast to [3]")
    raises(function() return wn.ones(2):copy_(e) end, "[2, 3] does not broadcast to [2]")
  end)

  it("refuse every write into it", function()
    local x = wn.ones(3)
    local e = x:lazy()
    for _, write in ipairs({
      function() e[1] = 0 end,
      function() e[x:gt(0)] = 0 end,
      function() e:add_(1) end,
      function() e:zero_() end,
      function() e:copy_(x) end,
      function() e[{ { 1, 2 } }]:fill_(0) end,
      function() e[e:gt(0)]:neg_() end,
      function() e:index_add_(1, { 1 }, wn.ones(1)) end,
      function() wn.swap(x, e) end,
    }) do
      raises(write, "a lazy expression is read-only", "clone")
    end
    same(x, { 1, 1, 1 })
  end)

  it("of a zero divisor come when it is read, and change nothing", function()
    local x, y = wn.tensor({ 6, 6, 6 }), wn.tensor({ 2, 3, 4 })
    local e = x:lazy() // (y:lazy() - 1) % y
    same(e, { 0, 0, 2 })
    y[3] = 1
    raises(function() return e:sum() end, "sum", "integer division by zero")
    raises(function() x:copy_(e) end, "copy_", "integer division by zero")
    same(x, { 6, 6, 6 })
  end)

  it("of a selection are the eager ones", function()
    local e = wn.tensor({ 1.5, -math.huge }):lazy()
    raises(function() return e[e:gt(2)]:max() end, "is empty")
    same({ e[e:lt(0)]:max(), e[e:gt(2)]:sum(), e[e:gt(2)]:mean() }, { -math.huge, 0, 0 / 0 })
    raises(function() return e:masked_select(e:gt(0), { mask_len = 2 }) end, "mask_len is 2")
    local x = wn.zeros(3)
    raises(function() x[x:eq(0)] = e end, "selects 3 positions, but the source has 2")
    same(x, { 0, 0, 0 })
  end)

  it("include a stale operand that is written back", function()
    local x, a, b = wn.arange(4), wn.tensor({ 1, 2 }), wn.tensor({ 3, 4 })
    raises(function()
      x[a], x[b] = x[b]:lazy() + 1, x[a]:lazy() + 1
    end, "wn.swap")
  end)

  it("include, in strict mode, an operand that was overwritten", function()
    finally(function() wn.set_strict(false) end)
    wn.set_strict(true)
    local x = wn.arange(4)
    local e = x[wn.tensor({ 1, 2 })]:lazy() + 1
    assert.are.equal(5, e:sum())
    x:zero_()
    raises(function() return e:sum() end, "strict mode")
  end)
end)

describe("evaluating an expression", function()
  it("rounds and wraps after each step", function()
    local half = wn.tensor({ 2048 }, { dtype = "float16" }):lazy()
    same(half + 1 + 1, { 2048 })
    same((wn.tensor({ 200 }, { dtype = "uint8" }):lazy() + 100) // 2, { 22 })
  end)

  it("takes the mean of values whose sum overflows", function()
    local e = wn.full({ 3 }, 2.0 ^ 127):lazy()
    assert.are.equal(2.0 ^ 127, e[e:gt(0)]:mean())
  end)

  it("adds up long runs and counts their masks #cpu", function()
    local x, y, z = wn.arange(300007) % 7, wn.arange(300007) % 5, wn.arange(300007) % 3
    local a, b, c = x:to("float32"):lazy(), y:to("float32"), z:to("float32")
    same(
      { (a * wn.tensor({ 2.0 })):sum(), (a * b):sum(), (a * b + c):sum() },
      { x:sum() * 2, (x * y):sum(), (x * y + z):sum() }
    )
    same(
      (a * b)[a:gt(2) & c:lazy():lt(2)]:mean(),
      (x * y)[x:gt(2) & z:lt(2)]:mean({ dtype = "float64" }),
      1e-6
    )
  end)

  it("serves large in-place arithmetic across dtypes", function()
    local half, whole = wn.ones(5000, { dtype = "float16" }), wn.full({ 5000 }, 2049)
    same(half:add_(whole):unique(), { 2048 }) -- 2049 rounds to 2048 first, and so does the sum
  end)

  it("takes empty operands", function()
    local e = wn.zeros(0, 3):lazy() + wn.ones(3)
    same({ e:clone().shape, e:sum(1), e:t().shape, e[e:gt(0)]:sum() }, { { 0, 3 }, { 0, 0, 0 }, { 3, 0 }, 0 })
    same(wn.zeros(0, 3):add_(e).shape, { 0, 3 })
  end)

  it("computes a part that is used twice once", function()
    local e = wn.ones(3, { dtype = "float64" }):lazy()
    for _ = 1, 200 do
      e = e + e
    end
    same(e[{ { 2, 3 } }], { 2.0 ^ 200, 2.0 ^ 200 })
  end)

  it("has no limit on depth or operands #cpu", function()
    local one, deep = wn.ones(2, { dtype = "int64" }), wn.zeros(2, { dtype = "int64" }):lazy()
    local broad = deep
    for _ = 1, 100000 do
      deep = deep + 1
    end
    for i = 1, 1000 do
      broad = (one * i):lazy() * 2 + broad
    end
    same({ deep:flip(1), broad }, { { 100000, 100000 }, { 1001000, 1001000 } })
    assert.matches("one pass", wn.explain(broad))
  end)

  it("gives the same bits on any number of threads #cpu", function()
    local threads = wn.get_num_threads()
    finally(function() wn.set_num_threads(threads) end)
    local x, index = wn.randn(6000, 64), wn.randint(1, 6000, { 6000 })
    local e = x[index]:lazy() * x:sum(2, { keepdim = true })
    local function results(count)
      wn.set_num_threads(count)
      return { e:sum(), e:sum(1), e:var(2), e[e:gt(0)]:mean(), x:index_add(1, index, e) }
    end
    local alone = results(1)
    for _, count in ipairs({ 2, 5 }) do
      for i, result in ipairs(results(count)) do
        programs.identical(result, alone[i])
      end
    end
  end)

  it("holds nothing of the expression's size #cpu", function()
    local x, index = wn.randn(500, 256), wn.randint(1, 500, { 8192 })
    local e, out, lengths = x[index]:lazy() * 2 + x[1], wn.zeros(8192, 256), wn.full({ 512 }, 16)
    local half, all = out:to("float16"), wn.ones(8192, { dtype = "bool" })
    for name, work in pairs({
      clone = function() return e:clone() end,
      sums = function() return { e:sum(), e:sum(1), e:argmax(2), e:sum({ dtype = "int64" }) } end,
      segments = function() return e:segment_reduce("sum", lengths) end,
      selected = function() return e:masked_select(e:gt(0)) end,
      predicate = function() return e[e:gt(0)]:mean() end,
      nonzero = function() return { e:gt(7):nonzero() } end,
      copy = function() return out:copy_(e):add_(e):mul_(out:lazy() + 1) end,
      assignment = function() out[all] = e end,
      scatter = function() return x:index_add_(1, index, x[index]:lazy() * 1e-3, { alpha = 2 }) end,
      comparisons = function() return { out:allclose(half), out:equal(half) } end,
      across_dtypes = function() return out:add_(half:lazy() * half) end,
    }) do
      assert.is_true(scratch(work) < 8192 * 256 * 4 / 8, name)
    end
  end)

  it("holds a wrong count against a mask that comes by panels", function()
    local x = wn.arange(support.device == "cpu" and 40000 or 15000)
    local mask = programs.widened((x:lazy() % 3):eq(0))
    same(x:masked_select(mask, { mask_len = #x // 3 }), wn.arange(3, #x, 3))
    raises(function() x[mask] = wn.zeros(7, { dtype = "int64" }) end, "the source has 7")
    assert.are.equal(0, x:eq(0):sum())
  end)
end)

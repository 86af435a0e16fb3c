-- Scatters against a loop in Lua's doubles, through layouts that take each of the backends' ways.
local support = require("spec.support")
local wn, same = support.wn, support.same
local t = wn.tensor

local function of(dtype, values) return t(values, { dtype = dtype }) end
local function all_to(position, count) return wn.full({ count }, position) end

-- Positions in [1, size], with repeats, that reach its end.
local function scrambled(count, size)
  local k = wn.arange(count)
  return size - (k - 1) * k * 7919 % math.max(1, math.min(size, count // 2)) * math.max(1, size // count)
end

local function values_of(shape, dtype, how)
  local k = wn.arange(wn.zeros(shape):numel()):view(shape)
  return (how == "prod" and (k * k % 7):ne(2) * 2 - 1 or k * 5 % 13 - 4):to(dtype)
end

local combiners = {
  sum = function(a, b) return a + b end,
  mean = function(a, b) return a + b end,
  prod = function(a, b) return a * b end,
  amin = math.min,
  amax = math.max,
}

-- `targets` has the source's shape, and says which of x's elements, in row-major order, each value goes to.
local function naive(x, targets, source, how, include_self)
  local want, counts, values = x:flatten():tolist(), {}, source:flatten():tolist()
  for k, at in ipairs(targets:flatten():tolist()) do
    local is_first = not counts[at] and not include_self
    want[at] = is_first and values[k] or combiners[how](want[at], values[k])
    counts[at] = (counts[at] or include_self and 1 or 0) + 1
  end
  for at, count in pairs(how == "mean" and counts or {}) do
    want[at] = x.dtype:find("float") and want[at] / count or want[at] // count
  end
  return of(x.dtype:find("float") and "float64" or "int64", want):to(x.dtype):view(x.shape)
end

local function check(x, dim, index, dtype, how, include_self)
  local numbers = wn.arange(x:numel()):view(x.shape)
  local by_rows = index.ndim == 1
  local targets = by_rows and numbers:index_select(dim, index) or numbers:gather(dim, index)
  local source = values_of(targets.shape, dtype, how)
  local want = naive(x, targets, source, how, include_self)
  x[by_rows and "index_reduce_" or "scatter_reduce_"](
    x,
    dim,
    index,
    source,
    how,
    { include_self = include_self }
  )
  assert.is_true(x:equal(want), ("%s of %s, include_self %s"):format(how, dtype, include_self))
end

describe("a scatter agrees with a loop", function()
  local cases = {
    ["for elements into few targets"] = { { 7 }, 1, 300 },
    ["for elements into a far larger target"] = { { 3000 }, 1, 40 },
    ["for short rows"] = { { 9, 3 }, 1, 50 },
    ["for short rows into a far larger target"] = { { 500, 3 }, 1, 12 },
    ["for many rows into few"] = { { 4, 20 }, 1, 30 },
    ["for fewer rows than targets"] = { { 40, 35 }, 1, 24 },
    ["for rows into a far larger target"] = { { 200, 17 }, 1, 8 },
    ["for rows longer than a tile"] = { { 5, 1030 }, 1, 4 },
    ["along a middle dimension"] = { { 3, 12, 16 }, 2, 8 },
    ["along the last dimension"] = { { 5, 6 }, 2, 20 },
    ["for one row"] = { { 3, 5 }, 1, 1 },
  }
  for name, case in pairs(cases) do
    it(name, function()
      local shape, dim, count = table.unpack(case)
      for _, dtype in ipairs({ "int8", "int64", "float16", "bfloat16", "float32", "float64" }) do
        for how in pairs(combiners) do
          for _, include_self in ipairs({ true, false }) do
            check(values_of(shape, dtype), dim, scrambled(count, shape[dim]), dtype, how, include_self)
          end
        end
      end
    end)
  end

  it("through strided and mapped views, and leaves the rest of their base alone", function()
    local views = {
      function(x) return x[{ {}, { 1, -1, step = 2 } }] end,
      function(x) return x[{ { step = -1 }, { step = -1 } }] end,
      function(x) return x:t() end,
      function(x) return x[wn.arange(30, 1, -2)] end,
      function(x) return x[{ {}, wn.arange(40, 1, -2) }] end,
      function(x) return x[wn.arange(30):gt(4)] end,
    }
    for _, view in ipairs(views) do
      for _, how in ipairs({ "sum", "mean", "prod" }) do
        for _, count in ipairs({ 8, 70 }) do
          local base, want = values_of({ 30, 40 }, "float32"), values_of({ 30, 40 }, "float32")
          local x = view(base)
          check(x, 1, scrambled(count, #x), "float32", how, true)
          check(x, 2, scrambled(count * 3, x.shape[2]):view(3, count), "float32", how, false)
          view(want):copy_(x:clone())
          assert.is_true(base:equal(want))
        end
      end
    end
  end)

  it("when threads share the work #cpu", function()
    for _, case in ipairs({
      { { 50 }, 140000 },
      { { 40000 }, 70000 },
      { { 20, 30 }, 5000 },
      { { 900, 64 }, 2500 },
    }) do
      for dtype, how in pairs({ float32 = "sum", float64 = "mean", int32 = "mean" }) do
        check(values_of(case[1], dtype), 1, scrambled(case[2], case[1][1]), dtype, how, true)
      end
    end
    check(wn.zeros(300, 200), 2, scrambled(90000, 200):view(300, 300), "float32", "sum", true)
  end)
end)

describe("a scatter is as accurate as a reduction", function()
  -- Into bins, a hash table, and sorted rows.
  local shapes = { { 1 }, { 100000 }, { 5000, 16 } }

  local function scattered(shape, self, terms, how)
    local x = wn.zeros(shape, { dtype = terms.dtype })
    x[1] = self
    local source = #shape == 1 and terms or terms:view(-1, 1):expand(#terms, shape[2])
    return x:index_reduce_(1, all_to(1, #terms), source, how):flatten()[1]
  end

  it("in 16-bit floats", function()
    for _, shape in ipairs(shapes) do
      assert.are.equal(1000, scattered(shape, 0, wn.ones(1000, { dtype = "bfloat16" }), "sum"))
      assert.are.equal(3000, scattered(shape, 0, wn.ones(3000, { dtype = "float16" }), "sum"))
      assert.are.equal(60000, scattered(shape, 60000, of("float16", { 60000, 60000 }), "mean"))
      assert.are.equal(1, scattered(shape, 1, of("float16", { 1024, 1024, 1 / 1024, 1 / 1024 }), "prod"))
    end
  end)

  it("in float32 and float64", function()
    for _, shape in ipairs(shapes) do
      assert.are.equal(t({ 400.0 })[1], scattered(shape, 0, wn.full({ 4000 }, 0.1), "sum"))
      assert.are.equal(400, scattered(shape, 0, wn.full({ 4000 }, 0.1, { dtype = "float64" }), "sum"))
      assert.are.equal(2, scattered(shape, 1e17, of("float64", { 1, -1e17, 1 }), "sum"))
      assert.are.equal(0, scattered(shape, 0, wn.full({ 20 }, 1e30), "prod"))
    end
  end)

  it("over a million terms #cpu", function()
    local n = 1 << 20
    same(wn.zeros(1):index_add_(1, all_to(1, n), wn.full({ n }, 0.1)), { 104857.6 }, 0.004)
    same(all_to(1, n):bincount(wn.full({ n }, 0.1, { dtype = "float64" })), { 104857.6 }, 2e-11)
  end)

  it("with infinities and NaN", function()
    local inf = math.huge
    for _, shape in ipairs(shapes) do
      for _, dtype in ipairs({ "float32", "float64" }) do
        assert.are.equal(inf, scattered(shape, 1, of(dtype, { inf, 2 }), "sum"))
        assert.are.equal(-inf, scattered(shape, -inf, of(dtype, { 1, 2 }), "mean"))
        local undefined = scattered(shape, 1, of(dtype, { inf, -inf }), "sum")
        assert.is_true(undefined ~= undefined)
      end
    end
  end)

  it("in integer means, which do not wrap", function()
    local most, least = math.maxinteger, math.mininteger
    for _, shape in ipairs(shapes) do
      assert.are.equal(200, scattered(shape, 200, of("uint8", { 250, 150 }), "mean"))
      assert.are.equal(-128, scattered(shape, -127, of("int8", { -128, -128 }), "mean"))
      assert.are.equal(most - 1, scattered(shape, most, t({ most, most - 1 }), "mean"))
      assert.are.equal(least + 1, scattered(shape, least + 5, t({ least, least }), "mean"))
      assert.are.equal(-1, scattered(shape, least, t({ least, most, most }), "mean"))
    end
  end)
end)

describe("a scatter's cost", function()
  local function scratch_of(work)
    collectgarbage()
    wn.reset_peak_memory()
    local before = wn.memory().peak
    work()
    return wn.memory().peak - before
  end

  it("follows the work, not the target #cpu", function()
    local x, index, rows = wn.zeros(20000, 128), scrambled(32, 20000), wn.ones(32, 128)
    for how in pairs(combiners) do
      assert.is_true(
        scratch_of(function() x:index_reduce_(1, index, rows, how, { include_self = false }) end) < 4096
      )
      assert.is_true(scratch_of(function() x:view(-1):scatter_reduce_(1, index, rows[1], how) end) < 4096)
    end
    local many = scrambled(50000, 20000)
    assert.is_true(scratch_of(function() x:index_add_(1, many, rows[1]:expand(50000, 128)) end) < 10 * 50000)
  end)

  it("changes no bit with the thread count #cpu", function()
    local threads = wn.get_num_threads()
    finally(function() wn.set_num_threads(threads) end)
    local cases = { { 16, 1, 300000 }, { 50000, 4, 100000 }, { 3000, 64, 6000 }, { 8, 2000, 200 } }
    for _, case in ipairs(cases) do
      local size, width, count = table.unpack(case)
      local index, source, results = wn.randint(1, size, { count }), wn.randn(count, width):mul_(9):exp_(), {}
      for _, n in ipairs({ 1, 2, 5 }) do
        wn.set_num_threads(n)
        results[n] = wn.zeros(size, width):index_add_(1, index, source)
      end
      assert.is_true(results[1]:equal(results[2]) and results[1]:equal(results[5]))
    end
  end)
end)

describe("a scatter of an expression", function()
  it("is one reduction, however many panels it is evaluated in", function()
    local n = 1100000
    local x, ramp = of("float64", { 7 }), wn.arange(n, { dtype = "float64" })
    x:index_reduce_(1, all_to(1, 1):expand(n), ramp:lazy() * 2, "mean", { include_self = false })
    same(x, { n + 1 })
  end)

  it("reads its rows in sorted order", function()
    local x, from, to = values_of({ 30, 40 }, "float32"), scrambled(200, 30), scrambled(200, 900)
    local source, targets = x[from] * from:unsqueeze(2), wn.arange(900 * 40):view(900, 40)[to]
    local got = wn.zeros(900, 40):index_add_(1, to, x[from]:lazy() * from:unsqueeze(2))
    assert.is_true(got:equal(naive(wn.zeros(900, 40), targets, source, "sum", true)))
  end)
end)

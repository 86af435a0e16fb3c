local support = require("spec.support")
local wn, same, raises = support.wn, support.same, support.raises
local t = wn.tensor
local NAN, INF = 0 / 0, math.huge

local function flat(x) return type(x) == "userdata" and x:flatten():tolist() or { x } end

local function fold(list, start, step)
  for _, value in ipairs(list) do
    start = step(start, value)
  end
  return start
end

local function best(list, better)
  local at = 1
  for i, value in ipairs(list) do
    if better(value, list[at]) then at = i end
  end
  return at
end

local naive = {}
function naive.sum(list)
  return fold(list, 0, function(a, b) return a + b end)
end
function naive.prod(list)
  return fold(list, 1, function(a, b) return a * b end)
end
function naive.mean(list) return naive.sum(list) / #list end
function naive.var(list)
  local mean = naive.mean(list)
  return fold(list, 0, function(a, b) return a + (b - mean) ^ 2 end) / (#list - 1)
end
function naive.argmax(list)
  return best(list, function(a, b) return a > b end)
end
function naive.argmin(list)
  return best(list, function(a, b) return a < b end)
end
function naive.amax(list) return list[naive.argmax(list)] end
function naive.amin(list) return list[naive.argmin(list)] end
function naive.logsumexp(list)
  return math.log(fold(list, 0, function(a, b) return a + math.exp(b) end))
end
function naive.count_nonzero(list)
  return fold(list, 0, function(a, b) return b ~= 0 and a + 1 or a end)
end
function naive.any(list) return naive.count_nonzero(list) > 0 end
function naive.all(list) return naive.count_nonzero(list) == #list end

-- The elements behind each result, both in row-major order.
local function groups_of(x, dims)
  local reduced, groups, shape = {}, {}, x.shape
  for _, dim in ipairs(dims) do
    reduced[dim] = true
  end
  for i, value in ipairs(flat(x)) do
    local rest, group, scale = i - 1, 1, 1
    for dim = #shape, 1, -1 do
      if not reduced[dim] then
        group, scale = group + rest % shape[dim] * scale, scale * shape[dim]
      end
      rest = rest // shape[dim]
    end
    groups[group] = groups[group] or {}
    table.insert(groups[group], value)
  end
  return groups
end

local function check_reductions(x, dims, names)
  local groups = groups_of(x, dims)
  for _, name in ipairs(names) do
    local got = flat(x[name](x, dims))
    assert.are.equal(#groups, #got)
    for i, group in ipairs(groups) do
      local want = naive[name](group)
      local is_rounded = name == "mean" or name == "var"
      if got[i] ~= want and not (is_rounded and math.abs(got[i] - want) <= 1e-5 * (1 + math.abs(want))) then
        error(("%s of %s, result %d: got %s, want %s"):format(name, x.dtype, i, got[i], want))
      end
    end
  end
end

local EXACT = { "sum", "amin", "amax", "argmin", "argmax", "count_nonzero", "any", "all" }
local OF_FLOATS = { "mean", "var", table.unpack(EXACT) }

local function sample(shape, dtype) return wn.randint(-40, 40, shape):to(dtype) end

describe("reductions", function()
  before_each(function() wn.manual_seed(5) end)

  local LAYOUTS = {
    { "one run", { 2100 }, { 1 } },
    { "long rows", { 3, 700 }, { 2 } },
    { "middling rows", { 40, 37 }, { 2 } },
    { "short rows", { 400, 3 }, { 2 } },
    { "two columns", { 600, 2 }, { 1 } },
    { "seven columns", { 200, 7 }, { 1 } },
    { "many columns", { 14, 70 }, { 1 } },
    { "more columns than a tile", { 2, 1100 }, { 1 } },
    { "short blocks of few columns", { 30, 4, 3 }, { 2 } },
    { "tall blocks of few columns", { 9, 20, 4 }, { 2 } },
    { "dimensions that are apart", { 5, 20, 9 }, { 1, 3 } },
    { "a short tail apart from the rest", { 5, 20, 2 }, { 1, 3 } },
  }
  for _, layout in ipairs(LAYOUTS) do
    it("agree with a loop over " .. layout[1], function()
      for _, dtype in ipairs({ "float32", "float64" }) do
        check_reductions(sample(layout[2], dtype), layout[3], OF_FLOATS)
      end
      for _, dtype in ipairs({ "int8", "int64" }) do
        check_reductions(sample(layout[2], dtype), layout[3], EXACT)
      end
    end)
  end

  it("read every kind of view", function()
    local base = sample({ 9, 6, 40 }, "float32")
    local views = {
      base:permute(3, 1, 2),
      base:flip(3),
      base[{ {}, { 1, 6, step = 2 }, { 2, 38 } }],
      base[t({ 9, 2, 2, 5, 1 })],
      base:index_view(3, t({ 40, 1, 7 })),
      base:gather_view(2, wn.randint(1, 6, { 9, 2, 40 })),
      base[wn.rand(9):lt(0.6)],
      base[wn.rand(9, 6):lt(0.5)]:unsqueeze(1):expand(2, -1, -1),
    }
    for _, view in ipairs(views) do
      for _, dims in ipairs({ { 1 }, { 3 }, { 1, 2 }, { 1, 2, 3 } }) do
        check_reductions(view, dims, { "sum", "argmax", "var" })
      end
    end
    check_reductions(base[base:gt(0)], { 1 }, OF_FLOATS)
  end)

  it("cut long reductions into parts without losing a place #cpu", function()
    check_reductions(
      wn.randint(-9999, 9999, { 140000 }):to("float64"),
      { 1 },
      { "sum", "var", "argmax", "amin" }
    )
    check_reductions(sample({ 300, 450 }, "float32"), { 1 }, { "sum", "argmin" })
  end)

  it("share out short, wide blocks #cpu", function()
    local x = wn.arange(400000):view(2, 200000)
    assert.is_true(x:sum(1):equal(wn.arange(200002, 600000, 2)))
  end)

  it("multiply, wrapping integers", function()
    for _, dtype in ipairs({ "int32", "int64", "float32", "float64" }) do
      check_reductions(wn.randint(-2, 2, { 5, 20 }):to(dtype), { 1 }, { "prod" })
      check_reductions(wn.randint(1, 2, { 5, 20 }):to(dtype), { 2 }, { "prod" })
    end
    assert.are.equal(0, t({ 1 << 32, 1 << 32 }):prod())
    assert.are.equal(math.mininteger, t({ math.maxinteger, 1 }):sum())
  end)

  it("keep dimensions, count them from the end, and give Lua values otherwise", function()
    local x = wn.arange(6):view(2, 3)
    assert.are.equal(21, x:sum())
    same(x:sum({ keepdim = true }), { { 21 } })
    same(x:sum(-1, { keepdim = true }), { { 6 }, { 15 } })
    same(x:amax(1, true), { { 4, 5, 6 } })
    assert.are.equal(6, x:argmax())
    assert.are.equal(5, t(5):sum(1))
    assert.are.same({}, t(5):sum({ keepdim = true }).shape)
  end)

  it("have PyTorch's dtypes", function()
    for _, dtype in ipairs(support.dtypes) do
      local x = wn.ones(2, 3, { dtype = dtype })
      assert.are.equal(dtype:find("float") and dtype or "int64", x:sum(1).dtype)
      assert.are.equal(dtype, x:amin(1).dtype)
      assert.are.equal(dtype == "uint8" and "uint8" or "bool", x:any(1).dtype)
      assert.are.same({ false, true }, { wn.zeros_like(x):any(), wn.ones_like(x):all() })
      same(x:sum(2), { 3, 3 })
      same(x:count_nonzero(1), { 2, 2, 2 })
    end
  end)

  it("cast to a given dtype first", function()
    assert.are.equal(2, t({ 1.75, 1.75 }):sum({ dtype = "int32" }))
    assert.are.equal(44, t({ 200, 100 }):sum({ dtype = "uint8" }))
    assert.is_true(t({ 1, -1 }):sum({ dtype = "bool" }))
    assert.is_false(t({ 1, 0 }):prod({ dtype = "bool" }))
    assert.are.equal(0.25, t({ true, false, false, false }):mean({ dtype = "float32" }))
    assert.are.equal(2 ^ 24 + 1, t({ 2.0 ^ 24, 1 }):sum({ dtype = "float64" }))
  end)

  it("let NaN win, and find the first of equals", function()
    for _, dtype in ipairs({ "float16", "float32", "float64" }) do
      local x = t({ 1, -INF, NAN, INF, NAN }, { dtype = dtype })
      assert.is_true(x:amax() ~= x:amax() and x:amin() ~= x:amin())
      assert.are.same({ 3, 3, 5 }, { x:argmax(), x:argmin(), x:count_nonzero() })
      local zeros = t({ -0.0, 0.0, -0.0 }, { dtype = dtype })
      assert.are.same({ 1, 1, false }, { zeros:argmax(), zeros:argmin(), zeros:any() })
    end
    assert.are.equal(1, t({ math.mininteger, math.mininteger }):argmax())
    assert.are.equal(math.maxinteger - 1, t({ math.maxinteger, math.maxinteger - 1 }):amin())
  end)

  it("give min and max three forms", function()
    local x = t({ { 3, 9, 9 }, { 7, 1, 1 } })
    assert.are.same({ 1, 9 }, { x:min(), x:max() })
    local values, positions = x:max(2)
    same(values, { 9, 7 })
    same(positions, { 2, 1 })
    values, positions = x:min(2, { keepdim = true })
    same(values, { { 3 }, { 1 } })
    same(positions, { { 1 }, { 2 } })
    assert.are.same({ 9, 2 }, { x[1]:max(1) })
    same(x[1]:min(x[2]), { 3, 1, 1 })
  end)

  it("measure spread with a correction, far from zero too", function()
    local x = t({ 2.0, 4, 4, 4, 5, 5, 7, 9 }, { dtype = "float64" })
    same(x:var(), 32 / 7, 1e-12)
    same(x:std({ correction = 0 }), 2, 1e-12)
    same(x:std({ unbiased = false }), 2, 1e-12)
    same((x + 1e12):var({ correction = 0 }), 4, 1e-6)
    assert.are.equal(INF, x:var({ correction = 8 }))
    same(t({ -1e30, 1e30 }):std({ correction = 0 }) / 1e30, 1, 1e-6)
  end)

  it("reduce nothing to the identity", function()
    local x = wn.zeros(0, 2)
    same(x:sum(1), { 0, 0 })
    same(x:prod(1), { 1, 1 })
    same(x:mean(1):isnan(), { true, true })
    assert.are.same({ false, true, 0 }, { x:any(), x:all(), x:count_nonzero() })
    assert.are.same({ 0 }, x:amax(2).shape)
  end)

  it("refuse what has no answer", function()
    local x = wn.ones(2, 3)
    raises(function() return wn.zeros(0, 2):amax(1) end, "amax", "[0, 2]", "empty")
    raises(function() return wn.zeros(0):argmin() end, "argmin", "empty")
    raises(function() return x:sum(0) end, "sum", "start at 1")
    raises(function() return x:sum(3) end, "sum", "3")
    raises(function() return x:sum({ 1, -2 }) end, "sum")
    raises(function() return x:max({ 1, 2 }) end, "max", "amax")
    raises(function() return x:max(x, true) end, "max", "keepdim")
    raises(function() return t({ 1 }):mean() end, "mean", "int64", "dtype")
    raises(function() return t({ 1 }):std() end, "std", "int64")
    raises(function() return x:var({ correction = NAN }) end, "var", "finite")
    raises(function() return x:var({ correction = 1, unbiased = true }) end, "var", "not both")
  end)

  it("sum 20 million ones exactly, along any dimension #cpu", function()
    assert.are.equal(2e7, wn.ones(1):expand(20000000):sum())
    local ones = wn.ones(20000000)
    same(ones:unsqueeze(1):expand(2, -1):sum(2), { 2e7, 2e7 })
    same(wn.ones(1, 2):expand(20000000, 2):sum(1), { 2e7, 2e7 })
    assert.are.equal(2e7, ones:cumsum(1)[-1])
    same(wn.full({ 100000, 16 }, 0.1):sum(1)[1], 1e4, 2e-3)
  end)

  it("give the same bits on any number of threads #cpu", function()
    local x = wn.randn(1200, 600, { dtype = "float64" })
    local function results(threads)
      wn.set_num_threads(threads)
      return { x:sum(), x:var(), x:sum(1):tolist(), x:view(-1, 3):mean(1):tolist(), x[x:gt(0)]:sum() }
    end
    local before = wn.get_num_threads()
    finally(function() wn.set_num_threads(before) end)
    assert.are.same(results(1), results(3))
  end)

  it("hold no copy of a view #cpu", function()
    local x = wn.ones(64, 4096)
    local view = x[wn.randint(1, 64, { 4096 })]
    wn.reset_peak_memory()
    local before = wn.memory().live
    assert.are.same({ 4096 * 4096, 1 }, { view:sum(), view:amax(1)[1] })
    assert.is_true(wn.memory().peak - before < 4 << 20)
  end)
end)

describe("cumsum", function()
  it("agrees with a loop along every dimension of a view", function()
    for _, dtype in ipairs({ "int16", "float32", "float64" }) do
      for _, x in ipairs({ sample({ 3, 50, 9 }, dtype):flip(2), sample({ 2, 2, 1100 }, dtype) }) do
        for dim = 1, 3 do
          local want = groups_of(x, { dim })
          for _, line in ipairs(want) do
            for i = 2, #line do
              line[i] = line[i] + line[i - 1]
            end
          end
          same(groups_of(x:cumsum(dim), { dim }), want)
        end
      end
    end
  end)

  it("counts bools, takes a dtype and carries more than it stores", function()
    same(t({ true, false, true }):cumsum(1), { 1, 1, 2 })
    same(t({ 1.5, 1.5 }):cumsum(1, { dtype = "int8" }), { 1, 2 })
    assert.are.equal(3000, wn.ones(3000, { dtype = "float16" }):cumsum(-1)[-1])
    assert.are.same({ 2, 0 }, wn.zeros(2, 0):cumsum(2).shape)
    assert.are.equal(4, t(4):cumsum(1))
    raises(function() return t({ 1 }):cumsum(1, { dtype = "bool" }) end, "cumsum", "bool")
  end)
end)

local function spelled(x)
  local words = {}
  for i, value in ipairs(flat(x)) do
    words[i] = value ~= value and "nan" or ("%.5g"):format(value)
  end
  return table.concat(words, " ")
end

describe("logsumexp", function()
  it("agrees with a loop over runs, rows and parts of any view", function()
    for _, shape in ipairs({ { 3, 50, 9 }, { 300, 2, 20 }, { 2, 2, 1100 } }) do
      for _, dtype in ipairs({ "int16", "float32", "float64" }) do
        local x = sample(shape, dtype)
        for _, view in ipairs({ x, x:flip(2), x[t({ 2, 1, 2 })] }) do
          for _, dims in ipairs({ { 1 }, { 2 }, { 3 }, { 1, 2 }, { 1, 2, 3 } }) do
            local want = groups_of(view, dims)
            for i, group in ipairs(want) do
              want[i] = naive.logsumexp(group)
            end
            same(flat(view:logsumexp(dims)), want, dtype == "float64" and 1e-12 or 4e-6)
          end
        end
      end
    end
  end)

  it("neither overflows nor stalls", function()
    local n = 300000
    local rising = wn.arange(n, { dtype = "float64" })
    same(rising:logsumexp(), n - math.log(1 - math.exp(-1)), 1e-9)
    same(wn.full({ n }, -2000.0):logsumexp(), math.log(n) - 2000, 2e-4)
    same(rising:view(-1, 20):logsumexp(1)[20], n - math.log(1 - math.exp(-20)), 1e-9)
    same(wn.zeros(5000, { dtype = "bfloat16" }):logsumexp(), math.log(5000), 0.04)
  end)

  it("keeps infinities and NaN, wherever they lie", function()
    local cases =
      { { -INF, -INF, "-inf" }, { -INF, -900, "-900" }, { INF, 900, "inf" }, { INF, -INF, "inf" } }
    table.move(
      { { INF, INF, "inf" }, { NAN, INF, "nan" }, { NAN, -INF, "nan" }, { NAN, 1, "nan" } },
      1,
      4,
      5,
      cases
    )
    for _, case in ipairs(cases) do
      for _, at in ipairs({ 1, 1100 }) do
        local x = wn.full({ 1100 }, -INF)
        x[at], x[1101 - at] = case[1], case[2]
        local columns = x:view(-1, 1):expand(1100, 16):clone()
        local got =
          { spelled(x:logsumexp()), spelled(columns:logsumexp(1)[3]), spelled(x:logcumsumexp(1)[-1]) }
        assert.are.same({ case[3], case[3], case[3] }, got)
      end
    end
    assert.are.equal("-inf -inf", spelled(wn.zeros(2, 0):logsumexp(2)))
  end)
end)

describe("the other scans", function()
  it("agree with a loop along every dimension of a view", function()
    for _, dtype in ipairs({ "int16", "float32", "float64" }) do
      for _, x in ipairs({ sample({ 3, 20, 9 }, dtype):flip(2), sample({ 2, 1, 2100 }, dtype) }) do
        for dim = 1, 3 do
          for name, sign in pairs({ cummax = 1, cummin = -1 }) do
            local values, positions = groups_of(x, { dim }), {}
            for k, line in ipairs(values) do
              positions[k] = { 1 }
              for i = 2, #line do
                local is_record = sign * line[i] >= sign * line[i - 1]
                line[i], positions[k][i] =
                  is_record and line[i] or line[i - 1], is_record and i or positions[k][i - 1]
              end
            end
            local got, where = x[name](x, dim)
            same({ groups_of(got, { dim }), groups_of(where, { dim }) }, { values, positions })
          end
          local signs = x:sign() + x:eq(0)
          local products, sums = groups_of(signs, { dim }), groups_of(x, { dim })
          for k, line in ipairs(products) do
            for i = 2, #line do
              line[i], sums[k][i] = line[i] * line[i - 1], naive.logsumexp({ sums[k][i], sums[k][i - 1] })
            end
          end
          same(groups_of(signs:cumprod(dim), { dim }), products)
          same(groups_of(x:logcumsumexp(dim), { dim }), sums, dtype == "float64" and 1e-11 or 2e-6)
        end
      end
    end
  end)

  it("take NaN, bools, extremes and nothing as PyTorch does", function()
    local values, positions = t({ -INF, 2, NAN, 5, NAN }):cummax(1)
    assert.are.same({ "-inf 2 nan nan nan", "1 2 3 3 5" }, { spelled(values), spelled(positions) })
    same(t({ true, false, true }):cummin(1), { true, false, false })
    same(t({ math.maxinteger, math.maxinteger - 1 }):cummin(1), { math.maxinteger, math.maxinteger - 1 })
    same(t({ 100, 100, 2 }, { dtype = "int8" }):cumprod(1), { 100, 10000, 20000 })
    same(t({ 1e30, 1e30, 1e-30, 1e-30 }):cumprod(1)[4], 1, 1e-6)
    assert.are.same({ 4, 1 }, { t(4):cummax(1) })
    assert.are.same({ 2, 0 }, select(2, wn.zeros(2, 0):cummin(2)).shape)
    raises(function() return t({ 1 }):cummax(2) end, "cummax", "2")
  end)
end)

describe("segment_reduce", function()
  local NAMES = { sum = "sum", mean = "mean", min = "amin", max = "amax" }

  it("gives products, logsumexps and the rows of extremes", function()
    local lengths = { 0, 3, 1, 0, 6, 0 }
    for how, empty in pairs({ prod = 1, logsumexp = -INF, argmin = 0, argmax = 0 }) do
      for _, width in ipairs({ 1, 3, 40, 1030 }) do
        local x =
          sample({ 12, width }, width == 3 and "int16" or "float64")[t({ 12, 1, 3, 3, 8, 2, 5, 7, 11, 4 })]
        local columns, want, first = groups_of(x, { 1 }), {}, 1
        for _, length in ipairs(lengths) do
          for _, column in ipairs(columns) do
            local run, before =
              { table.unpack(column, first, first + length - 1) }, how:find("arg") and first - 1 or 0
            want[#want + 1] = length > 0 and naive[how](run) + before or empty
          end
          first = first + length
        end
        assert.is_true(
          x:segment_reduce(how, lengths)
            :flatten()
            :to("float64")
            :allclose(t(want, { dtype = "float64" }), 1e-6)
        )
      end
      assert.are.same({ empty }, wn.zeros(0):segment_reduce(how, { 0 }):tolist())
    end
  end)

  it("reduces each run of rows, and an empty one to zero", function()
    local lengths = { 0, 3, 1, 0, 0, 6, 0 }
    for _, width in ipairs({ 1, 3, 40, 1030 }) do
      local x = sample({ 12, width }, "float32")[t({ 12, 1, 3, 3, 8, 2, 5, 7, 11, 4 })]
      local columns = groups_of(x, { 1 })
      for how, name in pairs(NAMES) do
        local want, first = {}, 1
        for _, length in ipairs(lengths) do
          for _, column in ipairs(columns) do
            want[#want + 1] = length > 0 and naive[name]({ table.unpack(column, first, first + length - 1) })
              or 0
          end
          first = first + length
        end
        same(wn.segment_reduce(x, how, { lengths = lengths }):flatten(), want, 1e-5)
      end
    end
  end)

  it("reduces short and long runs of indexed rows #cpu", function()
    local lengths, want, ids = { 1, 1100, 0, 1016, 9 }, {}, {}
    for s = 6, 300 do
      lengths[s] = s * s % 23
    end
    for s, length in ipairs(lengths) do
      local total = 0
      for _ = 1, length do
        ids[#ids + 1] = #ids * 7 % 50 + 1
        total = total + ids[#ids]
      end
      want[s] = {}
      for column = 1, 45 do
        want[s][column] = total * column
      end
    end
    local rows = (wn.arange(50):view(50, 1) * wn.arange(45)):to("float32")
    same(wn.segment_reduce(rows[t(ids)], "sum", { lengths = lengths }), want)
  end)

  it("reduces short and long runs of a vector in any layout #cpu", function()
    local lengths, values, sums, firsts = { 256, 257, 0, 1500, 1 }, {}, {}, {}
    for s = 1, 200 do
      lengths[s], sums[s], firsts[s] = lengths[s] or s * s % 41, 0, 0
      for _ = 1, lengths[s] do
        local at = #values + 1
        values[at] = at * 37 % 101
        sums[s] = sums[s] + values[at]
        if firsts[s] == 0 or values[at] > values[firsts[s]] then firsts[s] = at end
      end
    end
    for _, dtype in ipairs({ "uint8", "float32" }) do
      local x = t(values, { dtype = dtype })
      local doubled = x:repeat_interleave(2)
      for _, view in ipairs({
        x,
        doubled[{ { step = 2 } }],
        doubled[(wn.arange(#doubled) % 2):eq(0)],
        x:lazy() * 1,
      }) do
        same(view:segment_reduce("sum", lengths), sums)
        same(view:segment_reduce("argmax", lengths), firsts)
      end
    end
  end)

  it("shares many segments among tasks #cpu", function()
    local lengths = wn.randint(0, 9, { 60000 })
    assert.is_true(
      wn.segment_reduce(wn.ones(lengths:sum()):gt(0), "sum", { lengths = lengths }):equal(lengths)
    )
  end)

  it("takes no rows and no segments", function()
    same(wn.segment_reduce(wn.zeros(0, 2), "max", { lengths = { 0 } }), { { 0, 0 } })
    assert.are.same({ 0, 2 }, wn.segment_reduce(wn.zeros(0, 2), "sum", { lengths = {} }).shape)
  end)

  it("refuses lengths that do not cover the rows", function()
    local function attempt(x, how, lengths)
      return function() return wn.segment_reduce(x, how, { lengths = lengths }) end
    end
    raises(attempt(wn.ones(3), "sum", { 2, 2 }), "segment_reduce", "4", "3")
    raises(attempt(wn.ones(3), "sum", {}), "0", "3")
    raises(attempt(wn.ones(3), "sum", { 4, -1 }), "negative", "-1")
    raises(attempt(wn.ones(3), "sum", { math.maxinteger, math.maxinteger, 5 }), "limit")
    raises(attempt(wn.ones(3), "sum", { { 3 } }), "lengths", "[1, 1]")
    raises(attempt(wn.ones(3), "median", { 3 }), "median")
    raises(attempt(t({ 1 }), "mean", { 1 }), "int64")
    raises(attempt(t(1), "sum", { 1 }), "dimension")
  end)
end)

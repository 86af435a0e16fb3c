local support = require("spec.support")
local wn, same, raises = support.wn, support.same, support.raises
local t = wn.tensor
local NAN, INF = 0 / 0, math.huge

local function is_less(a, b) return a < b or (a == a and b ~= b) end

local function stable_order(list, descending)
  local order = {}
  for i = 1, #list do
    order[i] = i
  end
  table.sort(order, function(i, j)
    if is_less(list[i], list[j]) then return not descending end
    if is_less(list[j], list[i]) then return descending end
    return i < j
  end)
  return order
end

local function check_ranking(x, k, descending, values, positions)
  local list, got_values, got_positions = x:tolist(), values:tolist(), positions:tolist()
  local order = stable_order(list, descending)
  assert.are.same({ k, k }, { #got_values, #got_positions })
  for i = 1, k do
    local got, want = got_values[i], list[order[i]]
    if got_positions[i] ~= order[i] or is_less(got, want) or is_less(want, got) then
      error(
        ("%s of %d, rank %d: got %s at %d, want %s at %d"):format(
          x.dtype,
          #list,
          i,
          got,
          got_positions[i],
          want,
          order[i]
        )
      )
    end
  end
end

-- For rows too long to sort in Lua: a permutation whose values ascend, with ties in their first order.
local function check_long_sort(x)
  local values, positions = x:sort()
  assert.is_true(positions:bincount():eq(1):all())
  assert.is_true(values:equal(x[positions]))
  local head, tail = { { 1, -2 } }, { { 2, -1 } }
  local in_order = values[head]:lt(values[tail])
    | values[head]:eq(values[tail])
    & positions[head]:lt(positions[tail])
  assert.is_true(in_order:all())
  return values, positions
end

-- Small integers beside both extremes: their order hangs on the lowest bits of a 64-bit key.
local function with_outliers(n)
  local x = wn.randint(-50, 50, { n })
  x[1], x[-1] = math.maxinteger, math.mininteger
  return x
end

local function samples(n)
  return {
    wn.randn(n),
    wn.randn(n, { dtype = "float64" }),
    wn.randn(n):to("bfloat16"),
    wn.randint(-3, 3, { n }):to("int8"),
    wn.randint(-(1 << 31), (1 << 31) - 1, { n }):to("int32"),
    wn.randint(-(1 << 62), 1 << 62, { n }),
    with_outliers(n),
    wn.zeros(n),
  }
end

describe("sort", function()
  before_each(function() wn.manual_seed(9) end)

  for _, n in ipairs({ 1, 2, 7, 96, 97, 300, 2100 }) do
    it(("is stable on rows of %d"):format(n), function()
      for i, x in ipairs(samples(n)) do
        local descending = (i + n) % 2 == 0
        check_ranking(x, n, descending, x:sort(1, descending))
      end
    end)
  end

  it("splits long rows among threads #cpu", function()
    for _, x in ipairs(samples(150000)) do
      local values, positions = check_long_sort(x)
      local few, places = x:topk(40000, 1, false)
      assert.is_true(few:equal(values[{ { 1, 40000 } }]) and places:equal(positions[{ { 1, 40000 } }]))
    end
    check_long_sort(wn.randn(140000)[{ { step = -2 } }])
  end)

  it("puts NaN last and keeps both zeros in their order", function()
    for _, dtype in ipairs({ "float16", "float32", "float64" }) do
      local x = t({ NAN, 0.0, INF, -0.0, -NAN, -INF, 0.0 }, { dtype = dtype })
      same(x:argsort(), { 6, 2, 4, 7, 3, 1, 5 })
      same(x:argsort({ descending = true, stable = true }), { 1, 5, 3, 2, 4, 7, 6 })
      assert.are.equal(-INF, 1 / x:sort()[3])
    end
  end)

  it("sorts any dimension of any view into a dense result", function()
    local x = wn.randint(1, 9, { 4, 5, 6 }):flip(1)[{ {}, t({ 5, 1, 1 }) }]
    local values, positions = x:sort(1)
    assert.is_true(values:is_contiguous() and positions:is_contiguous())
    for j = 1, 3 do
      check_ranking(x[{ {}, j, 2 }], 4, false, values[{ {}, j, 2 }], positions[{ {}, j, 2 }])
    end
    local wide = wn.randn(1100, 3):t()
    values, positions = wide:sort()
    check_ranking(wide[3], 1100, false, values[3], positions[3])
  end)

  it("takes bools, nothing and a lone value", function()
    same(t({ true, false, true }):sort(), { false, true, true })
    assert.are.same({ 2, 0 }, wn.zeros(2, 0):sort().shape)
    assert.are.same({ 5, 1 }, { t(5):sort() })
    raises(function() return wn.zeros(2):sort(2) end, "sort", "2")
  end)
end)

describe("topk and kthvalue", function()
  it("pick what a sort would put first", function()
    for i, x in ipairs(samples(1500)) do
      for _, k in ipairs({ 1, 60, 1400 }) do
        check_ranking(x, k, i % 2 == 0, x:topk(k, 1, i % 2 == 0))
      end
    end
    local rising = wn.arange(900)
    check_ranking(rising, 3, true, rising:topk(3))
  end)

  it("work row by row", function()
    local x = wn.randint(1, 50, { 100, 6 })
    local values, positions = x:topk(2, { dim = 1 })
    check_ranking(x[{ {}, 6 }], 2, true, values[{ {}, 6 }], positions[{ {}, 6 }])
    assert.are.same({ 100, 0 }, x:topk(0).shape)
  end)

  it("find the k-th smallest", function()
    local x = t({ { 4, NAN, 1 }, { 2, 2, 8 } })
    local values, positions = x:kthvalue(2)
    same(values, { 4, 2 })
    same(positions, { 1, 2 })
    same(x:kthvalue(1, 1, true), { { 2, 2, 1 } })
    assert.are.same({ 8, 3 }, { x[2]:kthvalue(3) })
  end)

  it("refuse a k that is out of range", function()
    raises(function() return wn.ones(3):topk(4) end, "topk", "4", "3")
    raises(function() return wn.ones(3):topk(-1) end, "topk", "-1")
    raises(function() return wn.ones(3):kthvalue(0) end, "kthvalue", "starts at 1")
  end)
end)

describe("unique", function()
  it("gives values, each element's place among them, and counts", function()
    local x = t({ { 7, 2, 7 }, { 9, 2, 7 } })
    local values, inverse, counts = x:unique({ return_inverse = true, return_counts = true })
    same(values, { 2, 7, 9 })
    same(inverse, { { 2, 1, 2 }, { 3, 1, 2 } })
    same(counts, { 2, 3, 1 })
    same(select(2, x:unique({ return_counts = true })), { 2, 3, 1 })
    assert.are.equal(1, select("#", x:unique()))
  end)

  it("keeps each NaN, joins the zeros and takes nothing", function()
    same(select(2, t({ NAN, 0.0, NAN, -0.0 }):unique({ return_counts = true })), { 2, 1, 1 })
    local values, inverse, counts = wn.zeros(0, 2):unique({ return_inverse = true, return_counts = true })
    assert.are.same({ { 0 }, { 0, 2 }, { 0 } }, { values.shape, inverse.shape, counts.shape })
  end)
end)

describe("bincount", function()
  it("counts value k at position k", function()
    local x = t({ 3, 1, 3 }, { dtype = "uint8" })
    same(x:bincount(), { 1, 0, 2 })
    same(x:bincount({ minlength = 4 }), { 1, 0, 2, 0 })
    same(x:bincount({ weights = { 0.5, 2, 0.25 } }), { 2, 0, 0.75 })
    assert.are.same({ "float32", "float64" }, { x:bincount(wn.ones(3)).dtype, x:bincount(x).dtype })
    same(wn.zeros(0, { dtype = "int64" }):bincount({ minlength = 2 }), { 0, 0 })
  end)

  it("refuses what has no bin", function()
    raises(function() return t({ 1, 0 }):bincount() end, "bincount", "0", "start at 1")
    raises(function() return t({ 1, -1 }):bincount() end, "-1")
    raises(function() return t({ 1.5 }):bincount() end, "float32")
    raises(function() return t({ { 1 } }):bincount() end, "[1, 1]")
    raises(function() return t({ 1 }):bincount(wn.ones(2)) end, "[2]", "[1]")
    raises(function() return t({ 1 }):bincount({ minlength = -1 }) end, "minlength")
    raises(function() return t({ math.maxinteger }):bincount() end, "bincount")
  end)
end)

describe("bucketize and searchsorted", function()
  it("agree with counting", function()
    for _, dtype in ipairs({ "int8", "int32", "int64", "float16", "float32", "float64" }) do
      local boundaries, x = wn.randint(-9, 9, { 13 }):to(dtype):sort(), wn.randint(-11, 11, { 150 }):to(dtype)
      local column = x:unsqueeze(2)
      same(x:bucketize(boundaries), (column:gt(boundaries):sum(2) + 1):tolist())
      same(x:bucketize(boundaries, { right = true }), (column:ge(boundaries):sum(2) + 1):tolist())
    end
  end)

  it("take numbers and lists, compare exactly and treat NaN as largest", function()
    local bytes = t({ 10, 44, 200 }, { dtype = "uint8" })
    assert.are.same(
      { 4, 2, 3 },
      { bytes:searchsorted(300), bytes:searchsorted(10.5), bytes:searchsorted(44, { side = "right" }) }
    )
    same(bytes:searchsorted({ 11, 201 }), { 2, 4 })
    assert.are.equal(1, t({ 0.1 }):searchsorted(0.1))
    same(t({ 0.5, 2.5 }):bucketize({ 1, 2 }), { 1, 3 })
    same(t({ NAN, INF }):bucketize(t({ 1, NAN })), { 2, 2 })
    same(t({ NAN, INF }):bucketize(t({ 1, NAN }), { right = true }), { 3, 2 })
    same(wn.ones(2):bucketize(wn.zeros(0)), { 1, 1 })
  end)

  it("search row by row", function()
    same(wn.searchsorted(t({ { 1, 3, 5 }, { 2, 4, 6 } }), t({ { 3, 6 }, { 3, 6 } })), { { 2, 4 }, { 2, 3 } })
    raises(function() return wn.searchsorted(wn.ones(2, 3), wn.ones(3, 3)) end, "[2, 3]", "[3, 3]")
    raises(function() return wn.ones(2):bucketize(wn.ones(2, 3)) end, "bucketize", "[2, 3]")
    raises(function() return wn.ones(2):searchsorted(1, { right = true, side = "left" }) end, "contradicts")
  end)
end)

describe("repeat_interleave", function()
  it("repeats positions by short, long and empty runs", function()
    local counts, want = {}, {}
    for run = 1, 60 do
      counts[run] = run > 55 and run % 2 or run * run % 19
      for _ = 1, counts[run] do
        want[#want + 1] = run
      end
    end
    same(wn.repeat_interleave(t(counts)), want)
  end)

  local x = t({ { 1, 2 }, { 3, 4 } })

  it("repeats elements or slices", function()
    same(x:repeat_interleave(2), { 1, 1, 2, 2, 3, 3, 4, 4 })
    same(x:t():repeat_interleave(t({ 2 }), 2), { { 1, 1, 3, 3 }, { 2, 2, 4, 4 } })
    same(x:repeat_interleave({ 0, 2 }, 1, { output_size = 2 }), { { 3, 4 }, { 3, 4 } })
    same(wn.repeat_interleave(t({ 0, 2, 0, 1, 0 })), { 2, 2, 4 })
    assert.are.same({ 2, 0 }, x:repeat_interleave(0, 2).shape)
    assert.are.same({ 0, 2 }, x:repeat_interleave({ 0, 0 }, 1).shape)
  end)

  it("refuses counts that do not fit", function()
    raises(function() return x:repeat_interleave(-1) end, "repeat_interleave", "-1")
    raises(function() return x:repeat_interleave({ 2, -1 }, 1) end, "-1")
    raises(function() return x:repeat_interleave(math.maxinteger) end, "limit")
    raises(function() return x:repeat_interleave({ 1, 2, 3 }, 1) end, "[3]", "2")
    raises(function() return x:repeat_interleave({ 1, 2 }, 1, { output_size = 4 }) end, "4", "3")
    raises(function() return x:repeat_interleave(2, 1, { output_size = 5 }) end, "5", "4")
    raises(function() return x:repeat_interleave(2, { output_size = -1 }) end, "-1")
  end)
end)

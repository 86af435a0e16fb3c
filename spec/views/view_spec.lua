local support = require("spec.support")
local wn, same, raises = support.wn, support.same, support.raises
local t, T, F = wn.tensor, true, false

local function grid(...)
  local count = 1
  for _, size in ipairs({ ... }) do
    count = count * size
  end
  return wn.arange(count):view(...)
end

describe("a strided view", function()
  it("writes into its base", function()
    local x = wn.zeros(100)
    local part = x[{ { 33, 64 } }]
    part:fill_(1)
    same({ #part, x[32], x[33], x[64], x[65] }, { 32, 0, 1, 1, 0 })
  end)

  it("narrows, selects and drops or adds dimensions", function()
    local x = grid(2, 3)
    same(x:narrow(2, -2, 2), { { 2, 3 }, { 5, 6 } })
    same(x:narrow(2, 4, 0).shape, { 2, 0 })
    same(x:select(-1, 2), { 2, 5 })
    same(x:unsqueeze(2).shape, { 2, 1, 3 })
    same(x:unsqueeze(-1):stride(), { 3, 1, 1 })
    same(wn.zeros(1, 2, 1):squeeze().shape, { 2 })
    same(wn.zeros(1, 2, 1):squeeze(3).shape, { 1, 2 })
  end)

  it("reorders, flips and expands", function()
    same(grid(2, 3):transpose(1, 2), { { 1, 4 }, { 2, 5 }, { 3, 6 } })
    same(grid(1, 2, 3):permute(3, 1, -2), { { { 1, 4 } }, { { 2, 5 } }, { { 3, 6 } } })
    same(grid(2, 2):flip({ 1, 2 }), { { 4, 3 }, { 2, 1 } })
    same(grid(2, 1):expand(1, -1, 2), { { { 1, 1 }, { 2, 2 } } })
  end)

  it("makes windows and diagonals, of index views too", function()
    same(wn.arange(5):unfold(1, 3, 2), { { 1, 2, 3 }, { 3, 4, 5 } })
    same(wn.arange(5)[t({ 5, 1, 3 })]:unfold(1, 2, 1), { { 5, 1 }, { 1, 3 } })
    same(t(7):unfold(1, 1, 1), { 7 })
    same(grid(3, 3):diagonal(1), { 2, 6 })
    same(grid(3, 3)[t({ 3, 2, 1 })]:diagonal(), { 7, 5, 3 })
    same(grid(3, 3):diagonal(math.maxinteger).shape, { 0 })
  end)

  it("reshapes without a copy wherever it can", function()
    local x = grid(4, 6)
    assert.is_true(wn.shares_memory(x, x:t():view(2, 3, 2, 2)))
    assert.is_true(wn.shares_memory(x, x[t({ 4, 1 })]:view(2, 2, 3)))
    assert.is_false(wn.shares_memory(x, x:t():reshape(-1)))
    same(grid(2, 2):t():flatten(), { 1, 3, 2, 4 })
    same(grid(2, 3, 4):flatten(2).shape, { 2, 12 })
    same(wn.zeros(0, 3):view(3, 0, 5).shape, { 3, 0, 5 })
  end)

  it("refuses what does not fit, with the values", function()
    local x = grid(2, 3)
    raises(function() x:narrow(2, 2, 3) end, "narrow", "length 3", "size 3")
    raises(function() x:narrow(2, 0, 1) end, "start at 1")
    raises(function() x:select(3, 1) end, "select", "dimension 3", "1 to 2")
    raises(function() x:select(0, 1) end, "start at 1")
    raises(function() t(1):select(1, 1) end, "no dimensions")
    raises(function() x:permute(1) end, "1 dimensions", "[2, 3]")
    raises(function() x:permute(2, -1) end, "dimension 2", "twice")
    raises(function() x:expand(4, 3) end, "[2, 3]", "[4, 3]")
    raises(function() x:expand(1 << 30, 1 << 30, 2, 3) end, "2^48")
    raises(function() x:unfold(2, 4, 1) end, "size 4", "0 to 3")
    raises(function() x:diagonal(0, 2, -1) end, "two dimensions")
    raises(function() x:view(4, -1) end, "[4, -1]", "6 elements")
    raises(function() x:view(-1, -1) end, "more than one")
    raises(function() x:view(-2, -3) end, "negative")
    raises(function() x:t():view(6) end, "reshape")
    raises(function() x:flatten(2, 1) end, "comes after")
    raises(function() wn.zeros(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1):unsqueeze(1) end, "17", "16")
  end)
end)

describe("an index or mask view", function()
  it("is live", function()
    local x = wn.arange(10) * 10
    local picked = x[t({ 1, 5, 9 })]
    x[5] = -1
    same(picked, { 10, -1, 90 })
    assert.is_true(wn.shares_memory(x, picked))
    x[x:lt(35)]:zero_()
    same(x, { 0, 0, 0, 40, 0, 60, 70, 80, 90, 100 })
  end)

  it("keeps its own snapshot", function()
    local index, mask, x = t({ 1 }), t({ T, F }), t({ 10, 20 })
    local by_index, by_mask = x[index], x:masked_view(mask)
    index[1], mask[1], mask[2] = 6, F, T
    same({ by_index, by_mask }, { { 10 }, { 10 } })
  end)

  it("holds only the distinct entries of an expanded index", function()
    local x = t({ { 0.25, 0.5 }, { 1, 2 }, { 3, 4 }, { -5, 6 }, { -7, 8 } })
    local view = x:gather_view(2, t({ 1, 2, 1, 1, 2, 2, 1, 2 }):expand(5, -1))
    same(view[4], { -5, 6, -5, -5, 6, 6, -5, 6 })
    assert.is_true(view:memory().index <= 64)
  end)

  it("takes the smaller of a bitmap and a list", function()
    local x = wn.arange(8192)
    assert.is_true(x[(x % 2):eq(0)]:memory().index < 8192 / 8 * 1.2)
    local sparse = x[(x % 2048):eq(0)]
    same(sparse, { 2048, 4096, 6144, 8192 })
    assert.is_true(sparse:memory().index <= 64)
  end)

  it("stays one map deep however often it is indexed", function()
    local view, reversed = wn.arange(4), t({ 4, 3, 2, 1 })
    for _ = 1, 51 do
      view = view[reversed]
    end
    same(view, { 4, 3, 2, 1 })
    assert.is_true(view:memory().index <= 64)
  end)

  it("takes more outer indices than a layout has terms", function()
    local view, swap = grid(2, 2, 2, 2, 3), t({ 2, 1 })
    view = view:index_view(5, t({ 3, 2, 1 }))
    for dim = 1, 4 do
      view = view:index_view(dim, swap)
    end
    same(view:flatten(), wn.arange(48, 1, -1))
    local other = grid(2, 2, 2, 3):index_view(1, swap):index_view(2, swap):index_view(3, swap)
    same(other:index_view(4, t({ 3, 2, 1 })):flatten(), wn.arange(24, 1, -1))
  end)

  it("masks dimensions that do not collapse", function()
    local mask = t({ { T, F }, { F, T }, { T, T } })
    same(grid(2, 3):t()[mask], { 1, 5, 3, 6 })
    same(grid(2, 3):t():flip(1)[mask], { 3, 5, 1, 4 })
    same(grid(3, 2)[t({ 3, 1, 2 })][mask], { 5, 2, 3, 4 })
  end)
end)

describe("shares_memory", function()
  it("is exact", function()
    local x = wn.arange(8)
    assert.is_false(wn.shares_memory(x[{ { 1, 4 } }], x[{ { 5, 8 } }]))
    assert.is_false(wn.shares_memory(x[{ { step = 2 } }], x[{ { 2, 8, step = 2 } }]))
    assert.is_false(wn.shares_memory(x[t({ 1, 8 })], x[t({ 2, 7 })]))
    assert.is_true(wn.shares_memory(x[t({ 1, 8 })], x[x:gt(7)]))
    assert.is_false(wn.shares_memory(x, x:clone()))
    assert.is_false(wn.shares_memory(x, x[{ { 1, 0 } }]))
  end)

  it("agrees with a list of the elements, for any slices, transposes and indices", function()
    local x = grid(6, 9, 8)
    local function any_view()
      local key = {}
      for d = 1, 3 do
        local first, last = math.random(x:size(d)), math.random(x:size(d))
        key[d] = { first, last, step = math.random(3) * (first <= last and 1 or -1) }
      end
      local view = math.random(4) == 1 and x:view(8, 6, 9)[key] or x[key]
      if view:numel() > 0 and math.random(3) == 1 then view = view[t({ 1, -1 })] end
      return view:transpose(math.random(3), math.random(3))
    end
    for _ = 1, support.device == "cpu" and 1500 or 40 do
      local a, b, seen, common = any_view(), any_view(), {}, false
      for _, value in ipairs(a:flatten():tolist()) do
        seen[value] = true
      end
      for _, value in ipairs(b:flatten():tolist()) do
        common = common or seen[value] or false
      end
      assert.are.equal(common, wn.shares_memory(a, b))
    end
  end)

  it("needs little memory for few elements that lie far apart", function()
    local size = support.device == "cpu" and 1 << 26 or 1 << 20
    local x <close> = wn.empty(size, { dtype = "uint8" })
    local ends, spread = x[t({ 2, size })], x[{ { step = 29 } }]
    wn.reset_peak_memory()
    local peak = wn.memory().peak
    assert.is_false(wn.shares_memory(ends, x[t({ 1, size - 1 })]))
    assert.is_true(wn.shares_memory(ends, x[t({ 1, size })]))
    if support.device ~= "cpu" then return end
    assert.is_false(wn.shares_memory(ends, spread))
    assert.is_true(wn.shares_memory(spread, x[t({ 2, 29 * 2000000 + 1 })]))
    assert.is_true(wn.memory().peak - peak < 1 << 20)
  end)
end)

describe("explain", function()
  it("says how a view is addressed and what a copy would take", function()
    local x = wn.zeros(600, 512)
    local text = wn.explain(x[t({ 1, 2, 3 })])
    for _, part in ipairs({
      "float32 [3, 512]",
      "3 entries of 16 bits",
      "along dimension 1",
      "1.2 MiB",
      "6.0 KiB",
    }) do
      assert.matches(part, text, 1, true)
    end
    assert.matches("bitmap with 200 of 600 positions", wn.explain(x[wn.arange(600):le(200)]))
    assert.matches("dense", wn.explain(x))
    assert.matches("strided view", wn.explain(x:t()))
  end)
end)

describe("split", function()
  it("takes a tensor of lengths", function()
    same(wn.arange(3):split(wn.tensor({ 1, 0, 2 })), { { 1 }, {}, { 2, 3 } })
    raises(function() wn.arange(3):split(wn.tensor({ 1, 1 })) end, "add up to 2")
    raises(function() wn.arange(3):split(wn.tensor({ 1.5, 1.5 })) end, "integer", "1.5")
    raises(function() wn.arange(3):split(wn.tensor({ { 3 } })) end, "vector")
  end)
end)

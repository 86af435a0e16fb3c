local support = require("spec.support")
local wn, same, raises = support.wn, support.same, support.raises
local t, T, F = wn.tensor, true, false

describe("masked_select", function()
  it("covers the leading dimensions", function()
    local x, mask = wn.arange(8):view(2, 2, 2), t({ { T, F }, { F, T } })
    same(x:masked_select(mask), { { 1, 2 }, { 7, 8 } })
    same(x:masked_select(mask, { mask_len = 2 }), { { 1, 2 }, { 7, 8 } })
    same(x:masked_select(mask, { mask_len = t({ 2 }) }), { { 1, 2 }, { 7, 8 } })
    same(x:masked_select({ F, T }), { { { 5, 6 }, { 7, 8 } } })
    same(wn.zeros(2, 0):masked_select({ T, T }).shape, { 2, 0 })
  end)

  it("is in row-major order whatever the strides", function()
    local x = t({ { 1, 2, 3 }, { 4, 5, 6 } }):t()
    same(x:masked_select(x:gt(1)), { 4, 2, 5, 3, 6 })
  end)

  it("gives both numbers for a wrong mask_len", function()
    local x, mask = wn.arange(4), t({ T, F, T, F })
    for _, wrong in ipairs({ -1, 0, 1, 3, 5, math.maxinteger }) do
      raises(function() x:masked_select(mask, { mask_len = wrong }) end, "mask_len is " .. wrong, "is 2")
      raises(function() x:masked_view(mask, { mask_len = wrong }) end, "mask_len is " .. wrong, "is 2")
    end
    raises(function() wn.zeros(0):masked_select({}, { mask_len = 1 }) end, "1", "is 0")
  end)

  it("refuses a mask that PyTorch would broadcast, and one that is not bool", function()
    raises(function() wn.zeros(2, 3):masked_select(t({ T, T, T })) end, "[3]", "[2, 3]", "expand_as")
    raises(function() wn.zeros(2):masked_select(t({ 1, 0 })) end, "bool", "int64")
  end)
end)

describe("nonzero", function()
  it("gives one vector per dimension; NaN counts and -0.0 does not", function()
    same(wn.nonzero(t({ F, T, T, F, T }), { out_len = 3 }), { 2, 3, 5 })
    same({ t({ { 0, 0 / 0 }, { 2, -0.0 } }):nonzero() }, { { 1, 2 }, { 2, 1 } })
    same({ wn.zeros(0, 2):nonzero() }, { {}, {} })
    same(t(3):nonzero(), { 1 })
    raises(function() t({ 1, 1 }):nonzero({ out_len = 1 }) end, "out_len is 1", "is 2")
  end)

  it("has argwhere as its matrix form", function()
    same(t({ { 0, 1, 1 }, { 1, 0, 0 } }):argwhere(), { { 1, 2 }, { 1, 3 }, { 2, 1 } })
    same(t(3):argwhere().shape, { 1, 0 })
  end)
end)

describe("a bounded selection", function()
  it("shows padding and overflow", function()
    same({ wn.nonzero_static(t({ 1, 0, 0 }), 2) }, { { { 1 }, { 0 } }, { 1 } })
    same({ wn.nonzero_static(t({ 1, 0, 1 }), 1, { fill_value = -1 }) }, { { { 1 } }, { 2 } })
    same({ wn.nonzero_static(wn.zeros(0), 2, { fill_value = -1 }) }, { { { -1 }, { -1 } }, { 0 } })
    same({ wn.masked_select_bound(t({ 4, 5, 6 }), t({ T, T, T }), 2) }, { { 4, 5 }, { 3 } })
    same({ wn.masked_select_bound(t({ 4, 5, 6 }), t({ F, T, F }), 4) }, { { 5, 0, 0, 0 }, { 1 } })
    same({ wn.masked_select_bound(t({ 4 }), t({ T }), 0) }, { {}, { 1 } })
    same({ wn.masked_select_bound(wn.zeros(0), {}, 1) }, { { 0 }, { 0 } })
    raises(function() wn.masked_select_bound(t({ 4 }), t({ T }), -1) end, "bound", "-1")
  end)
end)

describe("a sequence mask", function()
  it("is batch-major or time-major, for any batch rank", function()
    same(wn.sequence_mask(t({ 2, 0, 3 })), { { T, T, F }, { F, F, F }, { T, T, T } })
    same(wn.sequence_mask(t({ 1, 9 }, { dtype = "int32" }), { maxlen = 2 }), { { T, F }, { T, T } })
    same(wn.sequence_mask_time_major(t({ 2, 0, 1 })), { { T, F, T }, { T, F, F } })
    same(wn.sequence_mask_time_major({ { 1, 4, 2 }, { 0, 3, 1 } }).shape, { 4, 2, 3 })
    same(wn.sequence_mask({}).shape, { 0, 0 })
  end)

  it("refuses negative lengths, even when it has no room for any", function()
    raises(function() wn.sequence_mask(t({ 2, -1 })) end, "-1")
    raises(function() wn.sequence_mask(t({ -3 })) end, "-3")
    raises(function() wn.sequence_mask(t({ 1 }), { maxlen = -2 }) end, "maxlen", "-2")
    raises(function() wn.sequence_mask(t({ 1.5 })) end, "integers")
  end)
end)

describe("a copy by index", function()
  local x = wn.arange(6):view(2, 3)

  it("is independent of its source", function()
    local copy = x:index_select(2, t({ 3, -3, 3 }))
    same(copy, { { 3, 1, 3 }, { 6, 4, 6 } })
    assert.is_false(wn.shares_memory(x, copy))
  end)

  it("gathers and takes", function()
    same(x:gather(1, t({ { 2, 1 } })), { { 4, 2 } })
    same(x:take(t({ { 6 }, { -6 } })), { { 6 }, { 1 } })
    same(x:t():take({ 2, 5 }), { 4, 3 })
    same(x[t({ 2, 1 })]:take({ 1, 6 }), { 4, 3 })
    same(x:take_along_dim(t({ { 3, 1 } }), 2), { { 3, 1 }, { 6, 4 } })
    same(x:index_select(1, t(2)), { { 4, 5, 6 } })
    same(t(5):gather(1, t({ 1, 1 })), { 5, 5 })
  end)

  it("reports a bad position, even when the result is empty", function()
    raises(function() x:index_select(1, t({ 1, 3 })) end, "index_select", "index 3", "dimension 1", "size 2")
    raises(function() x:take(t({ 7 })) end, "take", "index 7", "6 elements")
    raises(function() x:gather(2, t({ { 0 } })) end, "gather", "start at 1")
    raises(function() wn.zeros(2, 0):index_select(1, t({ 3 })) end, "index 3")
    raises(function() wn.zeros(0):take(t({ 1 })) end, "index 1")
  end)

  it("reports a bad position whatever the source's layout and the index's length", function()
    local vector = wn.arange(3)
    for _, source in ipairs({
      vector,
      vector[t({ 3, 2, 1 })],
      t({ 7 }):expand(3),
      wn.zeros(3, 200),
      wn.zeros(2, 3):t(),
    }) do
      for _, length in ipairs({ 1, 9, 5000 }) do
        local index = wn.ones(length, { dtype = "int64" })
        index[-1] = 4
        raises(function() source:index_select(1, index) end, "index 4", "size 3")
      end
    end
    raises(function() vector:take(t({ -4 })) end, "index -4", "3 elements")
  end)

  it("refuses an index of the wrong shape", function()
    raises(function() x:index_select(1, t({ { 1 } })) end, "[1, 1]", "vector")
    raises(function() x:gather(2, t({ 1 })) end, "[1]", "[2, 3]")
    raises(function() x:gather(2, t({ { 1 }, { 1 }, { 1 } })) end, "[3, 1]", "[2, 3]")
    raises(function() x:take_along_dim(t({ { 1, 1 } }), 1) end, "[1, 2]", "broadcast")
  end)
end)

describe("unravel_index", function()
  it("gives one tensor per dimension", function()
    same({ wn.unravel_index(t({ 1, 5, -1 }), { 2, 3 }) }, { { 1, 2, 2 }, { 1, 2, 3 } })
    raises(function() wn.unravel_index(t({ 7 }), { 2, 3 }) end, "index 7", "6 elements")
  end)
end)

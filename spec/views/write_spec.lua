local support = require("spec.support")
local wn, same, raises = support.wn, support.same, support.raises
local t, T, F = wn.tensor, true, false

describe("x[key] = v", function()
  it("broadcasts and casts its source", function()
    local x = wn.zeros(3, 2, { dtype = "int32" })
    x[{ {}, 1 }] = 7
    x[t({ 3, 1 })] = t({ { { 1.9, -2.9 } } })
    x[t({ F, T, F })] = t({ 5.5, 6.5 })
    same(x, { { 1, -2 }, { 5, 6 }, { 1, -2 } })
  end)

  it("reads an overlapping source before it writes", function()
    local x = t({ 5, 6, 7 })
    x[t({ 3, 2, 1 })] = x
    same(x, { 7, 6, 5 })
    x[{ { 2, 3 } }] = x[{ { 1, 2 } }]
    same(x, { 7, 7, 6 })
    x[t({ F, T, T })] = x[{ { 2, 3 } }]:flip(1)
    same(x, { 7, 6, 7 })
    x[{ {} }] = x
    same(x, { 7, 6, 7 })
  end)

  it("reads its own index and mask before it writes", function()
    local x, mask = t({ 2, 3, 1 }), t({ T, T, F })
    x[x] = t({ 10, 20, 30 })
    mask[mask:flip(1)] = t({ F, T })
    same({ x, mask }, { { 30, 10, 20 }, { T, F, T } })
  end)

  it("lets the last of repeated positions win", function()
    local x, twice = wn.zeros(2), t({ 1, 1, 2 })
    x[twice] = t({ 1.0, 2.0, 3.0 })
    same(x, { 2, 3 })
    x[twice] = x[twice] + 1
    same(x, { 3, 4 })
  end)

  it("changes nothing when it fails", function()
    local x = wn.arange(3):to("uint8")
    raises(function() x[t({ 1, 4 })] = 0 end, "4", "3")
    raises(function() x[t({ T, F, T })] = t({ 7, 8, 9 }) end, "selects 2", "has 3")
    raises(function() x[t({ T, F, T })] = wn.zeros(0) end, "selects 2", "has 0")
    raises(function() x[{ { 1, 2 } }] = t({ 7, 8, 9 }) end, "[3]", "[2]")
    raises(function() x[1] = 300 end, "300", "uint8", "255")
    raises(function() x[{ {} }] = -1 end, "-1", "uint8")
    raises(function() x:fill_(256) end, "256")
    same(x, { 1, 2, 3 })
  end)
end)

describe("a view in which two positions share an element", function()
  it("is read-only, so a beam cache cannot be corrupted", function()
    local cache = t({ { 10, 0 }, { 20, 0 } })
    local beams = cache[t({ 1, 1 })]
    raises(function() beams[{ {}, 2 }] = t({ 1, 2 }) end, "clone")
    raises(function() beams[{ 1, 2 }] = 1 end, "clone")
    raises(function() cache[1]:expand(2, 2):fill_(1) end, "clone")
    raises(function() wn.arange(4):unfold(1, 2, 1):add_(1) end, "clone")
    raises(function() cache:gather_view(2, t({ { 1, 2 }, { 2, 2 } })):zero_() end, "clone")
    same(cache, { { 10, 0 }, { 20, 0 } })
  end)

  it("has parts without repeats, which are writable", function()
    local x = wn.zeros(4)
    x[t({ 1, 1, 2 })][{ { 2, 3 } }]:add_(1)
    x:expand(3, 4)[2]:add_(1)
    x:unfold(1, 2, 1)[{ { step = 2 } }]:add_(1)
    same(x, { 3, 3, 2, 2 })
  end)
end)

describe("writing a live view back", function()
  it("is loud in the swap idiom, and wn.swap works", function()
    local x, a, b = wn.arange(4), t({ 1, 2 }), t({ 3, 4 })
    wn.swap(x[a], x[b])
    same(x, { 3, 4, 1, 2 })
    raises(function()
      x[a], x[b] = x[b], x[a]
    end, "wn.swap", "clone")
    local whole = x[t({ 4, 3, 2, 1 })]
    raises(function()
      whole[a], whole[b] = whole[b], whole[a]
    end, "wn.swap")
    raises(function() wn.swap(x, x[a]) end, "[4]", "[2]")
  end)

  it("is loud in save-and-restore, which clone and copy_ allow", function()
    local x, mask = wn.arange(3), t({ T, F, T })
    local old, kept = x[mask], x[mask]:clone()
    x[mask] = 0
    raises(function() x[mask] = old end, "clone")
    x[{ { 1, 2 } }]:copy_(old)
    x[mask] = kept
    same(x, { 1, 0, 3 })
  end)

  it("is fine after writes through the view itself", function()
    local x, index = wn.arange(4), t({ 1, 2, 3 })
    x[4] = 0
    local view = x[index]
    view:mul_(2)
    view[1] = 5
    view[{ { 2, 3 } }]:add_(1)
    view[t({ F, F, T })]:neg_()
    x[t({ 2, 3, 4 })] = view
    same(x, { 5, 5, 5, -7 })
  end)
end)

describe("masked_fill_", function()
  it("broadcasts the mask's dimensions of size 1", function()
    same(wn.zeros(2, 2):masked_fill_(t({ { T }, { F } }), 1), { { 1, 1 }, { 0, 0 } })
    same(wn.zeros(2, 2):masked_fill(t({ { F, T } }), t({ 2.0 })), { { 0, 2 }, { 0, 2 } })
    raises(function() wn.zeros(2, 2):masked_fill_(t({ T, F }), 1) end, "[2]", "[2, 2]", "unsqueeze")
    raises(function() wn.zeros(2):masked_fill_(t({ T, F }), t({ 1, 2 })) end, "[2]")
  end)
end)

describe("masked_scatter_", function()
  local mask = t({ T, F, T })

  it("undoes masked_select, and ignores a surplus", function()
    local x = wn.arange(6):view(3, 2)
    same(wn.zeros_like(x):masked_scatter_(mask, x:masked_select(mask)), { { 1, 2 }, { 0, 0 }, { 5, 6 } })
    same(x:masked_scatter(mask, wn.arange(11, 17)), { { 11, 12 }, { 3, 4 }, { 13, 14 } })
  end)

  it("refuses too little, or another dtype", function()
    local x = wn.arange(3)
    raises(function() x:masked_scatter_(mask, t({ 9 })) end, "selects 2", "only 1")
    raises(function() x:masked_scatter_(mask, t({ 1.0, 2.0 })) end, "float32", "int64")
    same(x, { 1, 2, 3 })
  end)
end)

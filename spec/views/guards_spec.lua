local support = require("spec.support")
local wn, same, raises = support.wn, support.same, support.raises
local t, T, F = wn.tensor, true, false

-- Every way to write, on a float vector of three.
local WRITES = {
  function(x) x[1] = 0 end,
  function(x) x[{ { 1, 2 } }] = 0 end,
  function(x) x[t({ 1, 2 })] = t({ 0.0, 0.0 }) end,
  function(x) x[t({ T, F, F })] = 0 end,
  function(x) x:fill_(0) end,
  function(x) x:copy_(wn.zeros(3)) end,
  function(x) x:mul_(0) end,
  function(x) x:masked_fill_({ T, F, F }, 0) end,
  function(x) x:masked_scatter_({ T, F, F }, { 0 }) end,
  function(x) x:index_add_(1, { 1 }, { 1 }) end,
  function(x) x:scatter_reduce_(1, { 1 }, { 0 }, "mean", { include_self = false }) end,
  function(x) wn.swap(wn.zeros(3), x) end,
}

describe("a read-only view", function()
  it("refuses every write, through its own views too", function()
    local base = wn.ones(3)
    local guarded = base:read_only()
    for _, x in ipairs({ guarded, guarded:flip(1), guarded[t({ 3, 1, 2 })], guarded[t({ T, T, T })] }) do
      for _, write in ipairs(WRITES) do
        raises(function() write(x) end, "read-only", "clone")
      end
    end
    same(base, { 1, 1, 1 })
  end)

  it("stays live, and its copies are writable", function()
    local base = wn.ones(2)
    local guarded = base:read_only()
    base[1] = 5
    same(guarded:clone():add_(1), { 6, 2 })
    same(guarded:masked_fill({ T, F }, 0), { 0, 1 })
  end)

  it("guards a codebook's centroids, both ways", function()
    local centroids = t({ 1.0, 2.0 })
    raises(function() wn.codebook(centroids, { 1, 2 }):read_only():centroids():zero_() end, "clone")
    raises(function() wn.codebook(centroids:read_only(), { 1, 2 }):centroids():zero_() end, "clone")
    wn.codebook(centroids, { 1, 2 }):centroids():zero_()
    same(centroids, { 0, 0 })
  end)
end)

describe("a view that is written back", function()
  it("is fresh after writes to other elements of one cache", function()
    for _, layers in ipairs({ 2, 100 }) do
      local cache, beam, views = wn.arange(3 * layers):view(layers, 3), t({ 2, 3, 1 }), {}
      for layer = 1, layers do
        views[layer] = cache[layer][beam]
      end
      for layer = 1, layers do
        cache[layer] = views[layer]
      end
      same(cache[layers], { 3 * layers - 1, 3 * layers, 3 * layers - 2 })
    end
  end)

  it("tells interleaved, indexed, masked and single elements apart", function()
    local x = wn.arange(6)
    local even = x[t({ 2, 4 })]
    x[{ { step = 2 } }] = 0
    x[t({ 1, 3 })] = 7
    x[t({ F, F, T, F, T, F })] = 8
    x[6] = 9
    x[t({ 4, 2 })] = even
    same(x, { 7, 4, 8, 2, 8, 9 })
  end)

  it("is stale after any kind of write to one of its elements, however long ago", function()
    for _, write in ipairs(WRITES) do
      local x = wn.ones(50)
      local old = x[t({ 1, 4 })]
      write(x:narrow(1, 1, 3))
      raises(function() x[t({ 1, 4 })] = old end, "clone")
      for i = 5, 50 do
        x[i] = 0
      end
      raises(function() x[t({ 1, 4 })] = old end, "clone")
    end
  end)

  it("holds little memory for the writes that it has missed", function()
    local x, index = wn.zeros(1 << 16), wn.arange(1 << 14)
    local view <close> = x[t({ -1, -2 })]
    collectgarbage()
    local before = wn.memory(support.device).live
    for _ = 1, 20 do
      x[index] = 1
    end
    assert.is_true(wn.memory(support.device).live - before < 128 * 1024)
    same(view, { 0, 0 })
  end)
end)

describe("strict mode", function()
  before_each(function() wn.set_strict(true) end)
  after_each(function() wn.set_strict(false) end)

  it("names the line of a selection whose elements were overwritten", function()
    for _, write in ipairs(WRITES) do
      local x = wn.ones(3)
      local labels, line = x[t({ T, T, F })], debug.getinfo(1, "l").currentline
      local part = labels:narrow(1, 1, 1)
      write(x)
      raises(function() return labels:sum() end, "guards_spec.lua:" .. line, "clone")
      raises(function() return labels[1] end, "clone")
      raises(function() return part + 1 end, "clone")
      raises(function() return wn.cat({ x, labels }) end, "clone")
      same({ #labels, labels.shape[1], labels:numel() }, { 2, 2, 2 })
    end
  end)

  it("lets a selection be read after other elements were written", function()
    local ids, mask = t({ 11, 12, 13 }), t({ F, T, F })
    local labels = ids[mask]
    ids[~mask] = -100
    ids[1] = 0
    same(labels, { 12 })
  end)

  it("refuses writes through x[idx] and x[mask], and keeps the named views live", function()
    local x = wn.ones(3)
    for _, view in ipairs({ x[t({ 1, 2, 3 })], x[t({ T, T, T })], x[{ t({ 3, 2, 1 }) }]:flip(1) }) do
      for _, write in ipairs(WRITES) do
        raises(function() write(view) end, "strict", "clone")
      end
    end
    local live = x:index_view(1, { 1 })
    x[t({ 1, 2 })] = 2
    live:add_(1)
    x:masked_view({ F, T, F }):add_(2)
    x:gather_view(1, { 3 }):add_(4)
    same(x, { 3, 4, 5 })
    local rows = wn.zeros(2, 1)
    rows[t(2)]:add_(1)
    same(rows, { { 0 }, { 1 } })
  end)

  it("names the line that made the view, for a write through a view of it", function()
    local program = "local x = ...\nlocal rows = x[x:gt(0)]\nlocal part = rows:narrow(1, 1, 1)\n"
    for _, write in ipairs({
      "part:add_(1)",
      "part[1] = 2",
      "require('winnow').swap(x:narrow(1, 2, 1), part)",
    }) do
      raises(function() load(program .. write, "=port")(wn.ones(3)) end, "made at port:2")
    end
  end)

  it("refuses a write to a reshaped selection, which PyTorch's selection would see", function()
    local rows = wn.ones(3, 2)[t({ 3, 1 })]
    for _, alias in ipairs({ rows:reshape(-1), rows:flatten(), rows:contiguous() }) do
      raises(function() alias:add_(1) end, "strict", "clone")
      same(alias:sum(), 4)
    end
  end)

  it("watches flip, which PyTorch copies too", function()
    local x = wn.arange(3)
    local flipped = x:flip(1)
    raises(function() flipped:add_(1) end, "strict", "clone")
    x[1] = 7
    raises(function() return flipped:sum() end, "strict", "clone")
  end)

  it("refuses negative entries where PyTorch does", function()
    local x = wn.arange(3)
    for _, name in ipairs({ "gather", "index_select" }) do
      raises(function() x[name](x, 1, { 1, -1 }) end, "strict", "-1")
    end
    for _, name in ipairs({ "scatter_", "scatter_add_", "index_add_", "index_copy_" }) do
      raises(function() x[name](x:clone(), 1, { -2 }, { 5 }) end, "strict", "-2")
    end
    same(x[t({ -1 })], { 3 })
  end)

  it("refuses a Lua boolean as an operand or a condition", function()
    local y = wn.arange(2)
    raises(function() return wn.where(y == 1, y, 0) end, "strict", "eq")
    raises(function() return y * (y == 1) end, "strict", "eq")
    raises(function() return y:gt(1) & (y ~= 1) end, "strict", "ne")
    same(y:gt(1):masked_fill({ T, F }, true), { T, T })
  end)

  it("refuses a fill value that the dtype cannot hold", function()
    local half, bytes = wn.zeros(2, { dtype = "float16" }), wn.zeros(2, { dtype = "uint8" })
    raises(function() half:masked_fill_({ T, F }, -1e10) end, "float16", "-1e+10")
    raises(function() half[1] = 70000 end, "float16")
    raises(function() bytes:fill_(0 / 0) end, "uint8")
    raises(function() wn.full({ 2 }, 256.0, { dtype = "uint8" }) end, "uint8", "256")
    same(half:fill_(-math.huge), { -math.huge, -math.huge })
    same(bytes:fill_(255.5), { 255, 255 })
  end)

  it("is turned on by a flag or by the environment #cpu #process", function()
    local code = "print(wn.is_strict())"
    assert.are.equal("false\n", (support.run({ "-e", code })))
    assert.are.equal("true\n", (support.run({ "--strict", "-e", code })))
    assert.are.equal("true\n", (support.run({ "-e", code }, "WINNOW_STRICT=1")))
    assert.matches("0 or 1", (select(3, support.run({ "-e", code }, "WINNOW_STRICT=yes"))))
  end)
end)

describe("masked_scatter", function()
  it("broadcasts a mask of the input's rank", function()
    local filled = wn.zeros(1, 3, 2):masked_scatter({ { { T }, { F }, { T } } }, { { 1.0, 2 }, { 3, 4 } })
    same(filled, { { { 1, 2 }, { 0, 0 }, { 3, 4 } } })
  end)
end)

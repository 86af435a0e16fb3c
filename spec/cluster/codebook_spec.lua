local product = require("spec.support.product")
local support = require("spec.support")
local wn = support.wn
local same, raises, whole = support.same, support.raises, product.whole

describe("a codebook view", function()
  local function plain() return wn.codebook(wn.tensor({ 0.5, -1, 8 }), { { 1, 2, 3 }, { 3, 3, 1 } }) end
  local function grouped()
    return wn.codebook(wn.tensor({ { 1, 2 }, { 30, 40 } }), { { 1, 2 }, { 2, 2 }, { 2, 1 } }, { group = 2 })
  end

  before_each(function() wn.manual_seed(2) end)

  it("reads as its centroids", function()
    same(plain(), { { 0.5, -1, 8 }, { 8, 8, 0.5 } })
    same(grouped(), { { 1, 2 }, { 2, 2 }, { 40, 30 } })
    same(grouped():sum(1), { 43, 34 })
    same(
      { plain():is_codebook(), plain()[1]:is_codebook(), plain():clone():is_codebook() },
      { true, true, false }
    )
  end)

  it("gives back its parts, through any view", function()
    same(plain():centroids(), { 0.5, -1, 8 })
    same(grouped()[3]:centroids(), { { 1, 2 }, { 30, 40 } })
    assert.are.equal("int64", plain():codes().dtype)
    same(plain():t():codes(), { { 1, 3 }, { 2, 3 }, { 3, 1 } })
    same(grouped()[wn.tensor({ 3, 1 })]:codes(), { { 2, 1 }, { 1, 2 } })
  end)

  it("moves every weight when a centroid is written", function()
    local c = plain()
    local row = c[2]
    c:centroids()[3] = 7
    same({ c, row }, { { { 0.5, -1, 7 }, { 7, 7, 0.5 } }, { 7, 7, 0.5 } })
  end)

  it("shares contiguous centroids, and keeps a snapshot of the codes", function()
    local centroids, codes = wn.tensor({ 9, 9, 1, 2 }), wn.tensor({ 2, 1, 2 })
    local c = wn.codebook(centroids[{ { 3, 4 } }], codes)
    centroids[4], codes[1] = 5, 1
    same({ c, c:centroids(), c:codes(), c:to("cpu") }, { { 5, 1, 5 }, { 1, 5 }, { 2, 1, 2 }, { 5, 1, 5 } })
    same(wn.codebook(centroids:flip(1), { 1, 2 }), { 5, 1 })
  end)

  it("is read-only", function()
    raises(function() plain():mul_(2) end, "clone")
  end)

  it("packs codes into the fewest bits, also when sliced or indexed", function()
    for k, bits in pairs({
      [1] = 1,
      [2] = 1,
      [3] = 2,
      [16] = 4,
      [17] = 5,
      [256] = 8,
      [257] = 16,
      [65536] = 16,
    }) do
      local codes = wn.randint(1, k, { 4, 500 })
      local c = wn.codebook(wn.arange(k), codes)
      assert.is_true(c:equal(codes) and c:codes():equal(codes))
      same(c:memory().index, 2000 * bits // 8, 100)
      same(c[wn.tensor({ 4, 1 })]:memory().index, 1000 * bits // 8, 100)
    end
  end)

  it("may be empty, or have no dimensions", function()
    same(wn.codebook(wn.ones(2), {}):codes().shape, { 0 })
    same(wn.codebook(wn.ones(0, 2), wn.ones(0, 3, { dtype = "int64" }), { group = 4 }).shape, { 0, 3 })
    same(wn.codebook(wn.tensor({ 4, 5 }), wn.tensor(2)):item(), 5)
  end)

  it("checks its parts", function()
    local three = wn.ones(3)
    for _, code in ipairs({ 0, -1, 4 }) do
      raises(function() wn.codebook(three, { 1, code }) end, "codebook: ", "code " .. code, "3 centroids")
    end
    raises(function() wn.codebook(three, three) end, "codes", "float32")
    raises(function() wn.codebook(wn.ones(0), {}) end, "1 to 65536", "not 0")
    raises(function() wn.codebook(wn.ones(2, 3), { 1 }) end, "[2, 3]", "group")
    raises(function() wn.codebook(wn.ones(2, 3), { 1, 1, 1 }, { group = 1 }) end, "[3, k], not [2, 3]")
    raises(function() wn.codebook(three, { 1 }, { group = 0 }) end, "group must be at least 1")
    raises(function() wn.codebook(three, wn.tensor(1), { group = 1 }) end, "no rows")
    raises(function() three:centroids() end, "centroids: ", "not a codebook")
    raises(function() three:codes() end, "codes: ", "not a codebook")
  end)

  it("stays packed through a file, as any view", function()
    local c = wn.codebook(wn.randn(300, 5), wn.randint(1, 5, { 300, 3 }), { group = 1 })
    local views = { c, c[{ { 1, 3 } }], c:t():flip(1), c[7], c[c:gt(0)], c[{ { 1, 0 } }], plain(), grouped() }
    local path = support.temp_dir() .. "/views.safetensors"
    for _, view in ipairs(views) do
      wn.save(path, { w = view })
      local loaded = wn.load(path).w
      same(
        { loaded:is_codebook(), loaded.shape, loaded, loaded:codes() },
        { true, view.shape, view, view:codes() }
      )
    end
  end)

  it("is not rebuilt from a file whose parts disagree", function()
    local path = support.temp_dir() .. "/damaged.safetensors"
    wn.save(path, { w = wn.codebook(wn.ones(2, 3), { { 1, 2 }, { 3, 1 }, { 1, 1 } }, { group = 2 }) })
    -- The file ends with two bytes of codes and the groups of three rows.
    local whole_file = support.read(path)
    for text, damaged in pairs({
      ["a stored code is 3"] = whole_file:sub(1, -6) .. "\3\0\0\0\1",
      ["a stored group is 2"] = whole_file:sub(1, -2) .. "\2",
      ["groups [1, 3] do not broadcast"] = whole_file:gsub("%[3,1%]", "[1,3]"),
      ["centroids"] = whole_file:gsub("%[2,3%]", "[6]  "),
    }) do
      support.write(path, damaged)
      raises(function() wn.load(path) end, "damaged.safetensors", text)
    end
  end)

  local function random(rows, columns, k, group, dtype)
    local centroids = whole(group and { (rows - 1) // group + 1, k } or { k }, dtype)
    return wn.codebook(centroids, wn.randint(1, k, { rows, columns }), { group = group })
  end

  it("multiplies vectors", function()
    for _, w in ipairs({ random(12, 131, 16), random(12, 131, 256, 5) }) do
      product.check(w, whole({ 131, 1 }))
      product.check(whole({ 2, 131 }), w:t())
      product.check(whole({ 1, 12 }), w)
    end
  end)

  it("multiplies at every width, group and count of vectors #cpu", function()
    for _, k in ipairs({ 2, 4, 7, 11, 16, 32, 64, 100, 256, 300 }) do
      for _, w in ipairs({ random(23, 211, k), random(23, 211, k, 4), random(23, 211, k, 1, "float16") }) do
        for _, count in ipairs({ 1, 2, 3, 5, 12, 13 }) do
          product.check_large(w, whole({ 211, count }, w.dtype))
          product.check_large(whole({ count, 210 }, w.dtype), w[{ { step = -1 }, { 2, -1 } }]:t())
          product.check_large(whole({ count, 23 }, w.dtype), w)
        end
      end
    end
  end)

  it("keeps all the bits of a centroid in a product #cpu", function()
    for _, k in ipairs({ 16, 256 }) do
      local w = wn.codebook(wn.randn(k), wn.randint(1, k, { 20, 128 }))
      assert.is_true(w:matmul(wn.eye(128)):equal(w))
      for _, column in ipairs({ 1, 38, 127 }) do
        same(w:matmul(wn.eye(128)[column]), w:select(2, column))
      end
    end
  end)

  it("is never expanded by a product #cpu", function()
    local w, x = random(300, 9000, 16, 64), whole({ 9000, 1 })
    product.check_large(w, x)
    collectgarbage()
    wn.reset_peak_memory()
    local before = wn.memory().live
    w:matmul(x)
    w:matmul(x:expand(9000, 20))
    assert.is_true(wn.memory().peak - before < w:numel() + wn.get_num_threads() * (1 << 19))
  end)
end)

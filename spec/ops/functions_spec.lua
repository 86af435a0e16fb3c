-- The tensor functions that are written in Lua. The differential test holds them to PyTorch at random.
local support = require("spec.support")
local wn, same, raises = support.wn, support.same, support.raises

local NAN, INF = 0 / 0, math.huge

describe("rearranging", function()
  local x = wn.tensor({ { 1, 2, 3 }, { 4, 5, 6 } })

  it("rolls, tiles and pads", function()
    same(x:roll(1), { { 6, 1, 2 }, { 3, 4, 5 } })
    same(x:roll({ 1, -4 }, { 1, 2 }), { { 5, 6, 4 }, { 2, 3, 1 } })
    same(x[1]:tile(2, 2), { { 1, 2, 3, 1, 2, 3 }, { 1, 2, 3, 1, 2, 3 } })
    same(x:pad({ 1, -1, 0, 1 }, { value = 9 }), { { 9, 1, 2 }, { 9, 4, 5 }, { 9, 9, 9 } })
    same(x[1]:pad({ 2, 1 }, "replicate"), { 1, 1, 1, 2, 3, 3 })
    same(x[1]:pad({ 2, 1 }, "circular"), { 2, 3, 1, 2, 3, 1 })
    raises(function() x:pad({ 3, 0 }, "reflect") end, "pad 3 is too large", "size 3")
    raises(function() x:pad({ -2, -2 }) end, "take more than dimension 2")
  end)

  it("pads two dimensions, corners included, as a naive loop does", function()
    local sources = {
      reflect = function(i, size) return i < 1 and 2 - i or i > size and 2 * size - i or i end,
      replicate = function(i, size) return math.max(1, math.min(size, i)) end,
      circular = function(i, size) return (i - 1) % size + 1 end,
    }
    for mode, source in pairs(sources) do
      local cropping = mode ~= "circular" and { -1, 2, 2, -1 } or nil
      for _, pad in ipairs({ { 2, 3, 1, 2 }, { 0, 1, 2, 0 }, cropping }) do
        local want = {}
        for i = 1 - pad[3], 3 + pad[4] do
          want[#want + 1] = {}
          for j = 1 - pad[1], 4 + pad[2] do
            table.insert(want[#want], 4 * (source(i, 3) - 1) + source(j, 4))
          end
        end
        same(wn.arange(12):view(3, 4):pad(pad, mode), want)
      end
    end
  end)

  it("rolls one dimension twice, and tiles more dimensions than can be doubled", function()
    same(x:roll({ 1, 2, 1 }, { 2, 1, -1 }), { { 2, 3, 1 }, { 5, 6, 4 } })
    local want = {}
    for i = 1, 1 << 10 do
      want[i] = 2 - i % 2
    end
    local tiled = wn.arange(2):tile({ 2, 2, 2, 2, 2, 2, 2, 2, 2 })
    same({ tiled.shape, tiled:flatten() }, { { 2, 2, 2, 2, 2, 2, 2, 2, 4 }, want })
  end)

  it("copies where PyTorch does, even if nothing changes", function()
    local floats = x:to("float32")
    for _, copy in ipairs({
      x:roll(0),
      x:tile(1),
      x:pad({ 0, 0 }),
      x:pad({ 0, 0 }, "reflect"),
      x:diff(0),
      x:nan_to_num(),
    }) do
      assert.is_false(copy:shares_memory(x))
    end
    assert.is_false(floats:nan_to_num():shares_memory(floats))
  end)

  it("gives views from movedim, unflatten and meshgrid", function()
    local picked = x:flatten()[wn.tensor({ 6, 1, 2, 4 })]:unflatten(1, 2, -1):movedim(1, 2)
    same({ picked, picked:shares_memory(x) }, { { { 6, 2 }, { 1, 4 } }, true })
    same(wn.zeros(0, 6):unflatten(2, { -1, 2 }).shape, { 0, 3, 2 })
    local across, down = wn.meshgrid(x[1], x[2][{ { 1, 2 } }], { indexing = "xy" })
    same({ across, down }, { { { 1, 2, 3 }, { 1, 2, 3 } }, { { 4, 4, 4 }, { 5, 5, 5 } } })
    assert.is_true(across:shares_memory(x))
    raises(function() x:movedim({ 1, 2 }, { 1, -2 }) end, "repeated in [1, -2]")
  end)
end)

describe("index_put", function()
  local rows, columns = wn.tensor({ 1, 2, -2 }), wn.tensor({ 2, 1, 2 })

  it("assigns, or adds through repeats", function()
    local x = wn.ones(2, 2)
    same(x:index_put({ rows, columns }, { 5, 6, 7 }), { { 1, 7 }, { 6, 1 } })
    same(x:index_put({ rows, columns }, { 5, 6, 7 }, true), { { 1, 13 }, { 7, 1 } })
    same(x, { { 1, 1 }, { 1, 1 } })
    x:t():index_put_({ wn.tensor({ true, false }) }, wn.tensor({ 1.0, 2.0 }), { accumulate = true })
    same(x, { { 2, 1 }, { 3, 1 } })
  end)

  it("reads first, and changes nothing if it fails", function()
    local x = wn.arange(3)
    same(x:index_put_({ wn.tensor({ 2, 3, 3 }) }, x, true), { 1, 3, 8 })
    raises(function() x:index_put_({ wn.tensor({ 1, 4 }) }, 1, true) end, "index_put_: index 4")
    raises(function() x:read_only():index_put_({ rows }, 1, true) end, "read-only")
    raises(function() x:index_put_({}, 1) end, "at least one")
    same(x, { 1, 3, 8 })
  end)
end)

describe("einsum", function()
  local a = wn.tensor({ { 1, 2 }, { 3, 4 } })

  it("multiplies, sums, transposes and takes diagonals", function()
    same(wn.einsum("ij,jk", a, a), { { 7, 10 }, { 15, 22 } })
    same(wn.einsum("ij,jk,kl->il", { a, a, a }), { { 37, 54 }, { 81, 118 } })
    same(
      { wn.einsum("ii", a), wn.einsum("ii->i", a), wn.einsum("ji", a) },
      { 5, { 1, 4 }, { { 1, 3 }, { 2, 4 } } }
    )
    same(wn.einsum("...i, ...i -> ...", a, a[1]), { 5, 11 })
    same({ a[1]:outer(a[2]), a:diff(1, 1) }, { { { 3, 4 }, { 6, 8 } }, { { 2, 2 } } })
  end)

  it("takes a batch of dot products, however its operands lie", function()
    local x = wn.tensor({ { 1.0, 2, 3 }, { 4, 5, 6 } })
    local y = wn.tensor({ { 1.0, 10 }, { 100, 1000 }, { 2, 3 } })
    same(wn.einsum("ij,ji->i", x, y), { 1 + 200 + 6, 40 + 5000 + 18 })
    same(wn.einsum("ij,jik->j", x, y:unsqueeze(3):expand(3, 2, 2)), { 2 * 41, 2 * 5200, 2 * 24 })
  end)

  it("says what is wrong with an equation", function()
    raises(function() wn.einsum("ij,jk", a) end, "has 2 operands, but 1")
    raises(function() wn.einsum("ijk", a) end, '"ijk" does not suit operand 1, [2, 2]')
    raises(function() wn.einsum("ij->ik", a) end, 'has "k", which no operand has')
    raises(function() wn.einsum("ij,j", a, wn.arange(3)) end, 'sizes 2 and 3 of "j"')
    raises(function() wn.einsum("i1", a) end, "only letters")
  end)

  it("makes the small product first, and keeps an indexed batch a view #cpu", function()
    local tall, x, w = wn.ones(4000, 1), wn.ones(500, 64), wn.ones(2, 64, 64)[wn.randint(2, { 500 })]
    collectgarbage()
    wn.reset_peak_memory()
    local before = wn.memory().live
    same(wn.einsum("ij,kj,kl->il", tall, tall, tall)[{ 1, 1 }], 4000)
    same(wn.einsum("bi,bio->bo", x, w)[{ 1, 1 }], 64)
    assert.is_true(wn.memory().peak - before < 2 << 20)
  end)
end)

describe("distinct values", function()
  it("may be slices", function()
    local rows = wn.tensor({ { 2, 1, 5 }, { 1, 9, 0 }, { 2, 1, 5 }, { 2, 1, 4 } })
    local want = { { { 1, 9, 0 }, { 2, 1, 4 }, { 2, 1, 5 } }, { 3, 1, 3, 2 }, { 1, 1, 2 } }
    same({ rows:unique(true, true, true, 1) }, want)
    same(rows:t():unique({ dim = -1 }):t(), want[1])
    same(wn.zeros(0, 3):unique({ dim = 1 }).shape, { 0, 3 })
  end)

  it("may be neighbours only", function()
    same(
      { wn.tensor({ 7, 7, 1, 7 }):unique_consecutive(true, true) },
      { { 7, 1, 7 }, { 1, 1, 2, 3 }, { 2, 1, 1 } }
    )
    same({ wn.zeros(0):unique_consecutive(true, true) }, { {}, {}, {} })
  end)

  it("are found in a list at the tensor's own precision, and NaN never", function()
    for _, dtype in ipairs({ "float16", "float32", "float64" }) do
      same(wn.tensor({ 0.1, 0.2, NAN }, { dtype = dtype }):isin({ NAN, 0.1 }), { true, false, false })
    end
    same(wn.tensor({ 1700000025, 1700000026 }):isin({ 1700000025.0 }), { true, false })
    same({ wn.isin(2, wn.arange(3)), wn.arange(2):isin({}, { invert = true }) }, { true, { true, true } })
  end)

  it("are found among integers of a short range, a long one, or one at the limits", function()
    local values = { -128, -5, -4, -3, 0, 6, 7, 8, 127 }
    for _, members in ipairs({
      { 7, -4, 0, 7 },
      { 6, 1000 },
      { 130, 127 },
      { math.mininteger },
      { math.maxinteger },
    }) do
      for _, dtype in ipairs({ "int8", "int64" }) do
        if dtype == "int64" then
          values[10], values[11] = math.mininteger, math.maxinteger
        end
        local want = {}
        for i, value in ipairs(values) do
          want[i] = false
          for _, member in ipairs(members) do
            want[i] = want[i] or value == member
          end
        end
        same(wn.tensor(values, { dtype = dtype }):isin(members), want)
        values[10], values[11] = nil, nil
      end
    end
  end)

  it("are searched through a sorter", function()
    local x = wn.tensor({ 30, 10, 20 })
    same(x:searchsorted({ 15, 35 }, { sorter = x:argsort() }), { 2, 4 })
    raises(function() x:searchsorted(15, { sorter = { 1, 2 } }) end, "sorter must have the shape")
  end)
end)

describe("multinomial", function()
  local weights = wn.tensor({ 1.0, 0.0, 3.0, 4.0, 0.0 })
  local function shares(draws) return draws:bincount({ minlength = 5 }) / #draws end
  before_each(function() wn.manual_seed(1) end)

  it("draws in proportion to the weights", function()
    local found = shares(weights:multinomial(4000, true))
    same(found, { 1 / 8, 0, 3 / 8, 4 / 8, 0 }, 0.03)
    same({ found[2], found[5] }, { 0, 0 })
  end)

  it("draws in turn without replacement", function()
    local draws = weights:expand(support.device == "cpu" and 20000 or 600, 5):multinomial(3)
    local tolerance = 2 / math.sqrt(#draws)
    same(draws:sort(2):unique({ dim = 1 }), { { 1, 3, 4 } })
    same(shares(draws:select(2, 1)), { 1 / 8, 0, 3 / 8, 4 / 8, 0 }, tolerance)
    same(shares(draws:select(2, 2))[1], 3 / 8 * 1 / 5 + 4 / 8 * 1 / 4, tolerance)
  end)

  it("takes an empty batch, and refuses what is no distribution", function()
    same(
      { wn.ones(0, 3):multinomial(2).shape, wn.ones(0, 3):multinomial(2, true).shape },
      { { 0, 2 }, { 0, 2 } }
    )
    raises(function() wn.tensor({ 1, -0.5 }):multinomial(1) end, "one is -0.5")
    raises(function() wn.tensor({ 1, INF }):multinomial(1) end, "one is inf")
    raises(function() weights:multinomial(4) end, "3 positive weights", "at least 4")
    raises(function() wn.zeros(2):multinomial(1, true) end, "0 positive weights")
  end)
end)

describe("statistics", function()
  local x = wn.tensor({ { 4, 1, 3, 2 }, { 1, NAN, 5, 0 } })

  it("let NaN win, or skip it", function()
    same({ x:median(2) }, { { 2, NAN }, { 4, 2 } })
    same({ x:median(), x[1]:median(), x:quantile(0.5, 2) }, { NAN, 2, { 2.5, NAN } })
    same({ x:nansum(2), x:nanmean(2), x:nansum() }, { { 10, 6 }, { 2.5, 2 }, 16 })
    same(wn.tensor({ NAN, INF, -INF }, { dtype = "float16" }):nan_to_num_(), { 0, 65504, -65504 })
  end)

  it("take an empty batch", function()
    local none = wn.zeros(0, 3)
    for _, result in ipairs({ (none:median(2)), none:quantile(0.5, 2), none:norm(2, 2), none:nanmean(2) }) do
      same(result.shape, { 0 })
    end
    same({ none:norm(), none:nansum(), none:cdist(wn.ones(30, 3)).shape }, { 0, 0, { 0, 30 } })
    raises(function() none:median(1) end, "dimension 1 of input [0, 3] is empty")
    raises(function() x:quantile(1.5) end, "from 0 to 1, not 1.5")
  end)

  it("have norms of every order, whose squares do not overflow float16", function()
    local v = wn.tensor({ 3.0, 0.0, -4.0 })
    same({ v:norm(), v:norm(1), v:norm(0), v:norm(INF), v:norm(-INF), v:norm(-1) }, { 5, 7, 2, 4, 0, 0 })
    same((v * 100):to("float16"):norm(), 500)
    raises(function() v:norm("nuc") end, 'not the string "nuc"')
  end)

  it("measure distances directly or by a product", function()
    local points = wn.tensor({ { 0.0, 0.0 }, { 3.0, 4.0 } })
    same(
      { points:cdist(points), points:cdist(points, 1) },
      { { { 0, 5 }, { 5, 0 } }, { { 0, 7 }, { 7, 0 } } }
    )
    same(points:cdist(points, 2, "use_mm_for_euclid_dist"), { { 0, 5 }, { 5, 0 } })
  end)

  it("know the limits of dtypes", function()
    same(
      { wn.finfo().eps, wn.finfo("float64").tiny, wn.finfo("bfloat16").max },
      { 2 ^ -23, 2 ^ -1022, 0x1.fep127 }
    )
    same({ wn.iinfo("int64").max, wn.iinfo("uint8").max }, { math.maxinteger, 255 })
    raises(function() wn.iinfo("bool") end, "not bool")
  end)
end)

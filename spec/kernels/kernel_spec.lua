-- Each selection kernel against a naive loop over flat Lua lists, at sizes that cross the edges of
-- warps (32), words (64), blocks (512), tiles (1024) and tasks.
local support = require("spec.support")
local wn = support.wn

local ON_CPU = support.device == "cpu"
local WIDTHS = { "uint8", "int16", "float32", "int64" }
local SIZES = ON_CPU and { 1, 7, 31, 33, 63, 64, 65, 129, 511, 512, 513, 1023, 1025, 2500, 4097 }
  or { 1, 33, 65, 513, 1025 }
local DENSITIES = { 0, 0.01, 0.1, 0.5, 0.95, 1, "runs" }
local draw = math.random

local function list(count, make)
  local items = {}
  for i = 1, count do
    items[i] = make(i)
  end
  return items
end

local function numbers(count)
  return list(count, function() return draw(1, 250) end)
end

local function flags(count, density)
  local on = false
  return list(count, function()
    if density ~= "runs" then return draw() < density end
    if draw(150) == 1 then on = not on end
    return on
  end)
end

local function tensor(values, dtype, ...) return wn.tensor(values, { dtype = dtype }):view(...) end

local function check(got, want, case)
  got = got:reshape(got:numel()):tolist()
  if #got ~= #want then error(("%s: %d elements, not %d"):format(case, #got, #want), 2) end
  for i = 1, #want do
    if got[i] ~= want[i] then error(("%s: element %d is %s, not %s"):format(case, i, got[i], want[i]), 2) end
  end
end

-- Each makes a [rows, columns] view of the given values, over storage that Lua has arranged to suit.
local layouts = {}

function layouts.dense(values, dtype, rows, columns) return tensor(values, dtype, rows, columns) end

function layouts.transposed(values, dtype, rows, columns)
  local stored = list(#values, function(i) return values[(i - 1) % rows * columns + (i - 1) // rows + 1] end)
  return tensor(stored, dtype, columns, rows):t()
end

function layouts.stepped(values, dtype, rows, columns)
  local stored = list(2 * #values, function(i) return values[(i + 1) // 2] end)
  return tensor(stored, dtype, rows, 2 * columns)[{ {}, { step = 2 } }]
end

function layouts.padded(values, dtype, rows, columns)
  local stored = list(
    rows * (columns + 1),
    function(i) return values[math.max(1, i - 1 - (i - 1) // (columns + 1))] end
  )
  return tensor(stored, dtype, rows, columns + 1):narrow(2, 2, columns)
end

function layouts.flipped(values, dtype, rows, columns)
  local stored = list(#values, function(i) return values[#values + 1 - i] end)
  return tensor(stored, dtype, rows, columns):flip(1, 2)
end

function layouts.indexed(values, dtype, rows, columns)
  local stored = list(#values, function(i) return values[(i - 1 + columns) % #values + 1] end)
  local order = list(rows, function(r) return (r - 2) % rows + 1 end)
  return tensor(stored, dtype, rows, columns)[wn.tensor(order)]
end

function layouts.masked(values, dtype, rows, columns)
  local stored = list(
    2 * #values,
    function(i) return values[(i - 1) // (2 * columns) * columns + (i - 1) % columns + 1] end
  )
  local keep = list(2 * rows, function(r) return r % 4 < 2 end)
  return tensor(stored, dtype, 2 * rows, columns)[wn.tensor(keep)]
end

local LAYOUTS = { "dense", "transposed", "stepped", "padded", "flipped", "indexed", "masked" }

local function rows_at(values, columns, positions)
  local picked = {}
  for k, row in ipairs(positions) do
    table.move(values, (row - 1) * columns + 1, row * columns, (k - 1) * columns + 1, picked)
  end
  return picked
end

local function positions_of(mask)
  local positions = {}
  for i, on in ipairs(mask) do
    if on then positions[#positions + 1] = i end
  end
  return positions
end

local function put_rows(values, columns, positions, source)
  for k, row in ipairs(positions) do
    table.move(source, (k - 1) * columns + 1, k * columns, (row - 1) * columns + 1, values)
  end
end

-- A case has rows, columns, a dtype, a layout, a density, and `whole` if its mask covers both dimensions.
local function prepare(case)
  local values = numbers(case.rows * case.columns)
  local x = layouts[case.layout](values, case.dtype, case.rows, case.columns)
  local name = ("%s %s [%d, %d] at %s"):format(case.layout, case.dtype, case.rows, case.columns, case.density)
  return x, values, name
end

local function prepare_mask(case)
  local on = flags(case.whole and case.rows * case.columns or case.rows, case.density)
  local mask = case.whole and tensor(on, "bool", case.rows, case.columns) or wn.tensor(on)
  return mask, positions_of(on), case.whole and 1 or case.columns
end

local kernels = {}

function kernels.compress(case)
  local x, values, name = prepare(case)
  local mask, positions, row = prepare_mask(case)
  local want = rows_at(values, row, positions)
  check(x:masked_select(mask), want, name)
  check(x[mask]:clone(), want, name .. " as a view")
  local bound = draw(#positions + 3)
  local padded = list(bound * row, function(i) return want[i] or 0 end)
  check(wn.masked_select_bound(x, mask, bound), padded, name .. " with a bound")
end

function kernels.decompress(case)
  local x, values, name = prepare(case)
  local mask, positions, row = prepare_mask(case)
  if #positions == 0 then return check(x:masked_fill_(mask:view(case.rows, -1), 0), values, name) end
  local function write(how, source, act)
    act(case.whole and tensor(source, case.dtype, -1) or tensor(source, case.dtype, -1, row))
    put_rows(values, row, positions, source)
    check(x, values, name .. how)
  end
  local count = #positions * row
  write(" scattered", numbers(count), function(source) x:masked_scatter_(mask, source) end)
  write(" filled", list(count, function() return 251 end), function() x[mask] = 251 end)
  write(" through a view", numbers(count), function(source) x[mask]:copy_(source) end)
end

function kernels.coordinates(case)
  local on = flags(case.rows * case.columns, case.density)
  local values = list(#on, function(i) return on[i] and 1 << draw(0, 7) or 0 end)
  local x = layouts[case.layout](values, case.dtype, case.rows, case.columns)
  local name = ("%s %s [%d, %d]"):format(case.layout, case.dtype, case.rows, case.columns)
  local positions, rows, columns, both = positions_of(on), {}, {}, {}
  for k, i in ipairs(positions) do
    rows[k], columns[k] = (i - 1) // case.columns + 1, (i - 1) % case.columns + 1
    both[2 * k - 1], both[2 * k] = rows[k], columns[k]
  end
  local got_rows, got_columns = x:nonzero()
  check(got_rows, rows, name)
  check(got_columns, columns, name)
  check(x:reshape(-1):nonzero(), positions, name .. " flat")
  local size = draw(#positions + 3)
  local padded = list(2 * size, function(i) return both[i] or -7 end)
  check(wn.nonzero_static(x, size, { fill_value = -7 }), padded, name .. " with a size")
end

local function some_positions(count, size)
  local positions = list(count, function() return draw(size) end)
  return positions, list(count, function(i) return positions[i] - (draw(8) == 1 and size + 1 or 0) end)
end

function kernels.gather(case)
  local x, values, name = prepare(case)
  local rows, columns = case.rows, case.columns
  local positions, spelled = some_positions(rows, rows)
  local want = rows_at(values, columns, positions)
  check(x:index_select(1, wn.tensor(spelled)), want, name)
  check(x[tensor(spelled, "int32", -1)]:clone(), want, name .. " as a view")
  check(x[wn.tensor(positions)]:clone(), want, name .. " as a view by plain positions")
  positions, spelled = some_positions(#values, rows)
  want = list(#values, function(i) return values[(positions[i] - 1) * columns + (i - 1) % columns + 1] end)
  check(x:gather(1, tensor(spelled, "int64", rows, columns)), want, name .. " by element")
  positions, spelled = some_positions(columns, columns)
  want = list(
    #values,
    function(i) return values[(i - 1) // columns * columns + positions[(i - 1) % columns + 1]] end
  )
  check(x:gather(2, wn.tensor(spelled):expand(rows, columns)), want, name .. " by column")
  positions, spelled = some_positions(#values, #values)
  check(x:take(wn.tensor(spelled)), rows_at(values, 1, positions), name .. " flat")
end

function kernels.scatter(case)
  local x, values, name = prepare(case)
  local positions, spelled = some_positions(case.rows, case.rows)
  local index, source = wn.tensor(spelled), numbers(#values)
  x:index_copy_(1, index, tensor(source, case.dtype, case.rows, case.columns))
  put_rows(values, case.columns, positions, source)
  check(x, values, name .. " replaced")
  x:index_add_(1, index, tensor(source, case.dtype, case.rows, case.columns))
  for i, value in ipairs(source) do
    local place = (positions[(i - 1) // case.columns + 1] - 1) * case.columns + (i - 1) % case.columns + 1
    values[place] = (values[place] + value) & (case.dtype == "uint8" and 255 or -1)
  end
  check(x, values, name .. " added")
end

function kernels.copy(case)
  local x, values, name = prepare(case)
  check(x:clone(), values, name)
  check(x:to("float64"), values, name .. " cast")
  local source = numbers(#values)
  local layout, dtype = LAYOUTS[draw(#LAYOUTS)], draw(2) == 1 and case.dtype or "float16"
  check(x:copy_(layouts[layout](source, dtype, case.rows, case.columns)), source, name .. " from " .. layout)
  check(x:fill_(9), list(#values, function() return 9 end), name .. " filled")
end

local function with_threads(counts, run)
  local before = wn.get_num_threads()
  local ok, message = pcall(function()
    for _, count in ipairs(counts) do
      wn.set_num_threads(count)
      math.randomseed(count)
      run()
    end
  end)
  wn.set_num_threads(before)
  if not ok then error(message, 0) end
end

local function case_of(rows, columns, dtype, layout, density, whole)
  return { rows = rows, columns = columns, dtype = dtype, layout = layout, density = density, whole = whole }
end

local function any(choices) return choices[draw(#choices)] end

for _, name in ipairs({ "compress", "decompress", "coordinates", "gather", "scatter", "copy" }) do
  local kernel = kernels[name]
  local uses_mask = name == "compress" or name == "decompress" or name == "coordinates"

  describe("the " .. name .. " kernel", function()
    it("handles single elements of every width at every edge", function()
      math.randomseed(1)
      for i, size in ipairs(SIZES) do
        for j, dtype in ipairs(WIDTHS) do
          kernel(case_of(size, 1, dtype, "dense", DENSITIES[(i + j) % #DENSITIES + 1], true))
        end
      end
    end)

    if uses_mask then
      it("handles every width at every density", function()
        math.randomseed(2)
        for _, density in ipairs(DENSITIES) do
          for _, dtype in ipairs(WIDTHS) do
            kernel(case_of(ON_CPU and 4200 or 300, 1, dtype, "dense", density, true))
          end
        end
      end)
    end

    it("handles every layout with rows of every kind of length", function()
      math.randomseed(3)
      for _, layout in ipairs(LAYOUTS) do
        for _, columns in ipairs(ON_CPU and { 1, 2, 3, 7, 16, 70, 130, 1100 } or { 1, 3, 70 }) do
          local rows = (ON_CPU and 1500 or 200) // columns + (columns == 70 and ON_CPU and 50 or 2)
          kernel(case_of(rows, columns, any(WIDTHS), layout, any(DENSITIES), false))
          if uses_mask then kernel(case_of(rows, columns, any(WIDTHS), layout, any(DENSITIES), true)) end
        end
      end
    end)

    if uses_mask then
      it("handles wide transposed matrices, sparse or dense", function()
        math.randomseed(6)
        for _, density in ipairs(ON_CPU and { 0.01, 0.5, 1 } or { 0.5 }) do
          kernel(case_of(ON_CPU and 100 or 33, ON_CPU and 135 or 5, any(WIDTHS), "transposed", density, true))
        end
      end)
    end

    it("handles a few places in every layout, up to where it changes its way", function()
      math.randomseed(5)
      local shapes = { { 1, 1 }, { 5, 1 }, { 5, 2 }, { 4, 3 }, { 32, 4 }, { 33, 3 }, { 128, 1 }, { 43, 3 } }
      for _, layout in ipairs(LAYOUTS) do
        for _, shape in ipairs(ON_CPU and shapes or { { 5, 2 } }) do
          for _, dtype in ipairs(ON_CPU and WIDTHS or { any(WIDTHS) }) do
            kernel(case_of(shape[1], shape[2], dtype, layout, any({ 0, 0.5, 0.5, 1 }), draw(2) == 1))
          end
        end
      end
    end)

    it("shares large inputs among threads #cpu #slow", function()
      with_threads({ 1, 3 }, function() kernel(case_of(70001, 1, "int64", "dense", 0.5, true)) end)
      with_threads({ 4 }, function()
        kernel(case_of(70, 1000, "int64", "dense", 0.6, false))
        kernel(case_of(1100, 65, "int64", "transposed", 0.5, true))
        kernel(case_of(23000, 3, "int64", "indexed", "runs", false))
      end)
    end)
  end)
end

describe("an output too large for the cache #cpu #slow", function()
  -- Element i of the input is i, so the expected values need no second list.
  local function holds(got, expected)
    for i, value in ipairs(got:view(-1):tolist()) do
      if value ~= expected(i) then error(("element %d is %d, not %d"):format(i, value, expected(i))) end
    end
  end

  it("takes rows, selected elements and coordinates", function()
    local rows, columns = 1701, 1001
    local x = wn.arange(rows * columns):view(rows, columns)
    local reversed = x:index_select(1, wn.arange(rows):flip(1))
    holds(reversed, function(i) return (rows - 1 - (i - 1) // columns) * columns + (i - 1) % columns + 1 end)
    local mask = (x % 21):ne(0)
    local function kept(i) return i + (i - 1) // 20 end
    holds(x:masked_select(mask), kept)
    holds(mask:view(-1):nonzero(), kept)
    holds(x:take(wn.arange(rows * columns):flip(1)), function(i) return rows * columns + 1 - i end)
  end)
end)

describe("positions beyond 2^32 #cpu", function()
  it("are read through an expanded view", function()
    local x = wn.tensor({ 5, 6, 7 }):expand(1 << 40, 3)
    support.same(x:take(wn.tensor({ 3 << 40, (3 << 39) + 1, -2 })), { 7, 5, 6 })
    support.same(x[wn.tensor({ 1 << 40, 1 << 33 })]:clone(), { { 5, 6, 7 }, { 5, 6, 7 } })
  end)
end)

describe("a bad position", function()
  it("is found wherever it stands", function()
    local x = wn.zeros(50, 3)
    for _, at in ipairs({ 1, 4, 1024, 1025, 1300 }) do
      for _, bad in ipairs({ 0, 51, -51, math.mininteger }) do
        local index = wn.tensor(list(1300, function(i) return i == at and bad or 7 end))
        local text = ("index %d "):format(bad)
        support.raises(function() return x:index_select(1, index) end, text)
        support.raises(function() return x:select(2, 1):clone():index_select(1, index) end, text)
        support.raises(function() return x[index] end, text)
      end
    end
  end)

  it("is the first of several, however threads meet them #cpu", function()
    local index = wn.ones(300000, { dtype = "int64" })
    index[{ { 100000, 300000 } }] = 9
    index[99999] = 8
    with_threads({ 1, 4 }, function()
      support.raises(function() return wn.zeros(5)[index] end, "index 8 ")
    end)
  end)
end)

describe("a repeated position", function()
  it("is found among few or many, in a short span or a long one", function()
    for _, sizes in
      ipairs(ON_CPU and { { 3000, 3000 }, { 40, 900000 }, { 3000, 900000 } } or { { 40, 9000 } })
    do
      local count, span = sizes[1], sizes[2]
      local x = wn.zeros(span, { dtype = "uint8" })
      local positions = list(count, function(i) return i * 7919 % span + 1 end)
      x[wn.tensor(positions)]:fill_(1)
      assert.are.equal(count, x:sum())
      positions[count] = positions[2]
      support.raises(function() x[wn.tensor(positions)]:fill_(2) end, "read-only")
    end
  end)
end)

describe("a repeated position in a span too long for one pass #cpu #slow", function()
  it("is found in the far part", function()
    local count, span = 2200000, (1 << 28) + 5000
    local x <close> = wn.empty(span, { dtype = "uint8" })
    local positions = wn.arange(count)
    positions[3], positions[count] = span, (1 << 28) + 2
    x[positions]:fill_(1)
    assert.are.equal(1, x[span])
    positions[count] = span
    support.raises(function() x[positions]:fill_(2) end, "read-only")
  end)
end)

describe("the combining kernel", function()
  local combiners = {
    sum = function(a, b) return a + b end,
    prod = function(a, b) return a * b end,
    amin = math.min,
    amax = math.max,
  }

  it("combines elements and rows of every dtype in every way", function()
    math.randomseed(4)
    local positions = { 2, 3, 2, 1, 2 }
    for d = 2, #support.dtypes do
      for how, combine in pairs(combiners) do
        for _, columns in ipairs({ 1, 37 }) do
          local dtype = support.dtypes[d]
          local values, source =
            list(3 * columns, function() return draw(3) end), list(5 * columns, function() return draw(3) end)
          local x, index =
            tensor(values, dtype, 3, columns), wn.tensor(positions):view(5, 1):expand(5, columns)
          x:scatter_reduce_(1, index, tensor(source, dtype, 5, columns), how)
          for i, value in ipairs(source) do
            local place = (positions[(i - 1) // columns + 1] - 1) * columns + (i - 1) % columns + 1
            values[place] = combine(values[place], value)
          end
          check(x, values, how .. " in " .. dtype)
        end
      end
    end
  end)
end)

describe("the casting kernel", function()
  it("keeps small whole numbers between every pair of dtypes", function()
    local values = list(ON_CPU and 530 or 40, function(i) return i % 100 end)
    for _, from in ipairs(support.dtypes) do
      local x = wn.tensor(values):to(from)
      for _, to in ipairs(support.dtypes) do
        local want = list(#values, function(i)
          if to == "bool" then return values[i] ~= 0 end
          return from == "bool" and math.min(values[i], 1) or values[i]
        end)
        check(x:to(to), want, from .. " to " .. to)
      end
    end
  end)

  it("truncates floats on both sides of each limit, in any chunk", function()
    local edges = { 127.5, 128, 255.5, 256, 32768, 2 ^ 31 - 128, 2 ^ 31, 2 ^ 31 + 256, 2 ^ 40, 0.75 }
    for _, from in ipairs({ "float32", "float64" }) do
      edges[11] = from == "float64" and 2 ^ 31 - 0.5 or 1
      local values = list(ON_CPU and 1100 or 45, function(i)
        local size = i > 45 and i < 1070 and i % 300 + 0.5 or edges[i // 2 % 11 + 1]
        return i % 2 == 0 and -size or size
      end)
      for _, to in ipairs({ "uint8", "int8", "int16", "int32", "int64" }) do
        local limits = wn.iinfo(to)
        local want = list(
          #values,
          function(i)
            return math.max(limits.min, math.min(limits.max, math.tointeger((math.modf(values[i])))))
          end
        )
        check(wn.tensor(values, { dtype = from }):to(to), want, from .. " to " .. to)
      end
    end
  end)

  it("widens every byte to floats", function()
    local values = list(259, function(i) return i % 256 end)
    for _, to in ipairs({ "float32", "float64", "float16" }) do
      check(wn.tensor(values, { dtype = "uint8" }):to(to), values, to)
    end
  end)

  it("saturates floats, in a vector's lanes as in its tail", function()
    local cycle = { 1e30, -1e30, 0 / 0, -2.9, 100.9 }
    for dtype, highest in pairs({ int8 = 127, int16 = 32767, int32 = 2147483647, int64 = math.maxinteger }) do
      local want = { highest, -highest - 1, 0, -2, 100 }
      local x = wn.tensor(list(75, function(i) return cycle[i % 5 + 1] end))
      check(x:to(dtype), list(75, function(i) return want[i % 5 + 1] end), dtype)
    end
  end)
end)

describe("scattered positions whose first and last are near", function()
  it("are taken from a transposed matrix", function()
    local positions = list(201, function(i) return (i - 1) * 777 % 200 * 25 + 1 end)
    local want = list(
      201,
      function(i) return (positions[i] - 1) % 50 * 100 + (positions[i] - 1) // 50 + 1 end
    )
    check(wn.arange(5000):view(50, 100):t():take(positions), want, "take")
  end)
end)

describe("a long copy #cpu", function()
  it("is right however its two sides lie in their pages", function()
    local values = list(5000, function(i) return i % 251 end)
    local source, room = wn.tensor(values, { dtype = "uint8" }), wn.zeros(6 * 4096, { dtype = "uint8" })
    local from = room:narrow(1, 1, 5000):copy_(source)
    for _, shift in ipairs({ 0, 1, 31, 32 }) do
      check(room:narrow(1, 2 * 4096 + 1 + shift, 5000):zero_():copy_(from), values, "shift " .. shift)
    end
  end)
end)

describe("the codebook kernel", function()
  it("decodes codes of every length into values of every width, from any start", function()
    math.randomseed(5)
    for _, k in ipairs({ 2, 3, 8, 16, 17, 64, 100, 256, 300 }) do
      for _, dtype in ipairs({ "float16", "float32", "float64" }) do
        local centroids, codes = numbers(k), list(203, function() return draw(k) end)
        local view = wn.codebook(tensor(centroids, dtype, k), wn.tensor(codes))
        local want = rows_at(centroids, 1, codes)
        check(view:clone(), want, k .. " of " .. dtype)
        check(view[{ { 4, 200 } }]:clone(), table.move(want, 4, 200, 1, {}), k .. " sliced")
        check(view:flip(1):clone(), list(203, function(i) return want[204 - i] end), k .. " flipped")
      end
    end
  end)
end)

describe("the sequence mask kernel", function()
  local function compare(batch, maxlen)
    local lengths = list(batch, function() return draw(0, maxlen + 2) end)
    local name, options = batch .. " by " .. maxlen, { maxlen = maxlen }
    local want = list(
      batch * maxlen,
      function(i) return (i - 1) % maxlen < lengths[(i - 1) // maxlen + 1] end
    )
    check(wn.sequence_mask(wn.tensor(lengths), options), want, name)
    want = list(batch * maxlen, function(i) return (i - 1) // batch < lengths[(i - 1) % batch + 1] end)
    check(wn.sequence_mask_time_major(tensor(lengths, "int16", -1), options), want, name .. ", time-major")
  end

  it("handles short and long rows", function()
    math.randomseed(6)
    for _, sizes in ipairs({ { 1, 1 }, { 1100, 3 }, { 33, 16 }, { 16, 17 }, { 19, 300 } }) do
      compare(sizes[1], sizes[2])
    end
  end)

  it("shares large masks among threads #cpu #slow", function()
    with_threads({ 3 }, function()
      compare(1030, 290)
      compare(30000, 5)
    end)
  end)
end)

-- Operands whose memory lies along different dimensions, at sizes that cross the edges of units, bands and
-- boxes. The naive model says which element of its base each position of a view is.
local model = require("spec.support.model")
local random = require("spec.support.model_random")
local support = require("spec.support")
local wn, list = support.wn, random.list

local WIDTHS = { "uint8", "int16", "float32", "int64" }

local function check(got, want, case)
  got = got:reshape(got:numel()):tolist()
  assert.are.equal(#want, #got)
  for i = 1, #want do
    if got[i] ~= want[i] then error(("%s: element %d is %s, not %s"):format(case, i, got[i], want[i]), 2) end
  end
end

local function both(shape, values, is_mask)
  local twin = model.new(shape, values)
  twin.is_mask = is_mask
  return { wn.tensor(values):view(shape), twin }
end

-- Each gives the shape of a base, and how to make a [rows, columns] view of a tensor (1) or of a model (2).
local layouts = {}

function layouts.transposed(rows, columns)
  return { columns, rows }, function(x) return x:transpose(1, 2) end
end

function layouts.padded(rows, columns)
  return { columns, rows + 520 }, function(x) return x:narrow(2, 2, rows):transpose(1, 2) end
end

function layouts.reversed(rows, columns)
  return { columns, rows }, function(x) return x:flip(2):transpose(1, 2) end
end

function layouts.rows_indexed(rows, columns)
  local order = both({ columns }, random.permutation(columns))
  return { columns, rows }, function(x, k) return x:index_view(1, order[k]):transpose(1, 2) end
end

function layouts.elements_indexed(rows, columns)
  local order = both({ rows }, random.permutation(rows))
  return { columns, rows }, function(x, k) return x:transpose(1, 2):index_view(1, order[k]) end
end

function layouts.masked(rows, columns)
  local size = rows * columns // 2 * 3 + rows * columns % 2
  local mask = both({ size }, list(size, function(i) return i % 3 ~= 2 end), true)
  return { size }, function(x, k) return x:masked_view(mask[k]):reshape({ columns, rows }):transpose(1, 2) end
end

-- Calls test(view, values, case, base, base's values, addresses) for each width.
local function each_width(name, shape, make, test)
  local size = model.product(shape)
  local addresses = make(model.new(shape, list(size, function(i) return i end)), 2):values()
  local stored = list(size, function() return math.random(120) end)
  local values = list(#addresses, function(i) return stored[addresses[i]] end)
  for _, dtype in ipairs(WIDTHS) do
    local base = wn.tensor(stored, { dtype = dtype })
    local view = make(base:view(shape), 1)
    test(view, values, ("%s %s [%s]"):format(name, dtype, table.concat(shape, ", ")), base, stored, addresses)
  end
end

local function check_reads(x, values, case)
  local doubled = list(#values, function(i) return 2 * values[i] end)
  local dense = wn.tensor(values, { dtype = x.dtype }):view(x.shape)
  assert.is_true((x + x):is_contiguous())
  check(x:clone(), values, case)
  check(x:to("float64"), values, case)
  check(x + x, doubled, case)
  check(dense + x, doubled, case)
  check((x:lazy() + x):clone(), doubled, case)
  check(x:gt(60), list(#values, function(i) return values[i] > 60 end), case)
  assert.is_true(x:equal(dense))
  check(dense:add_(x), doubled, case)
end

local function check_writes(x, values, case, base, stored, addresses)
  local want = table.move(stored, 1, #stored, 1, {})
  local fresh = list(#values, function(i) return i % 113 end)
  for i, address in ipairs(addresses) do
    want[address] = 2 * fresh[i]
  end
  local source = wn.tensor(fresh, { dtype = x.dtype }):view(x.shape)
  x:copy_(source):add_(source)
  check(base, want, case)
  x:fill_(0):copy_(source:lazy() * 2)
  check(base, want, case)
end

local function check_all(...)
  check_reads(...)
  check_writes(...)
end

describe("a crosswise operand #cpu", function()
  for _, name in ipairs(support.sorted_keys(layouts)) do
    it("is read and written when " .. name:gsub("_", " "), function()
      for _, size in ipairs({ { 35, 37 }, { 301, 67 } }) do
        local shape, make = layouts[name](table.unpack(size))
        each_width(name, shape, make, check_all)
      end
    end)
  end

  it("may be thin, or several boxes wide", function()
    for _, thin in ipairs({ 2, 3, 4, 5, 17 }) do
      each_width("thin", { thin, 531 }, select(2, layouts.transposed()), check_all)
      each_width("thin", { 531, thin }, select(2, layouts.transposed()), check_all)
    end
    each_width("wide", { 259, 263 }, select(2, layouts.transposed()), check_reads)
  end)

  it("may be any permutation", function()
    for _, order in ipairs({ { 1, 4, 2, 3 }, { 1, 3, 4, 2 }, { 4, 3, 2, 1 }, { 2, 4, 1, 3 } }) do
      each_width("permuted", { 3, 19, 5, 33 }, function(x) return x:permute(order) end, check_all)
    end
  end)

  it("goes with others that broadcast, are cast or lie a third way", function()
    local shape, want = { 50, 6, 70 }, {}
    local count = model.product(shape)
    local a = wn.arange(count, { dtype = "int32" }):view(70, 6, 50):permute(3, 2, 1)
    local b = wn.arange(count, { dtype = "float64" }):view(50, 70, 6):permute(1, 3, 2)
    local rows, columns = wn.arange(50):view(50, 1, 1), wn.arange(70)
    for _, case in ipairs({
      { a + rows, function(u, _, i) return u + i end },
      { a + columns, function(u, _, _, k) return u + k end },
      { a - b, function(u, v) return u - v end },
      { wn.where(a:gt(9000), a, b), function(u, v) return u > 9000 and u or v end },
    }) do
      for at = 0, count - 1 do
        local i, j, k = at // 420, at // 70 % 6, at % 70
        want[at + 1] = case[2](k * 300 + j * 50 + i + 1, i * 420 + k * 6 + j + 1, i + 1, k + 1)
      end
      check(case[1], want, "mixed")
    end
  end)

  it("is swapped, and scattered into with the last of repeated positions winning", function()
    local function permuted(first) return wn.arange(first, first + 359):view(4, 10, 9):permute(3, 1, 2) end
    local function modelled(first)
      return model.new({ 4, 10, 9 }, list(360, function(i) return first + i - 1 end)):permute({ 3, 1, 2 })
    end
    local a, b = permuted(1), permuted(1001)
    wn.swap(a, b)
    check(a, modelled(1001):values(), "swap")
    check(b, modelled(1):values(), "swap")
    for dim, size in ipairs({ 9, 4, 10 }) do
      local index = model.new({ size }, list(size, function(i) return i * i % 3 + 1 end))
      local x, twin, positions = permuted(1), modelled(1), wn.tensor(index:values())
      twin:index_view(dim, index):write(modelled(1001))
      check(x:index_copy_(dim, positions, permuted(1001)), twin:values(), "index_copy_")
      twin:index_view(dim, index):write(modelled(5), function(old, new) return old + new end)
      check(x:index_add_(dim, positions, permuted(5)), twin:values(), "index_add_")
      twin:index_view(dim, index):write(model.new({}, { 0 }))
      check(x:index_fill_(dim, positions, 0), twin:values(), "index_fill_")
    end
    local x, rows = wn.zeros(3, 3):t(), wn.tensor({ { 2, 1 }, { 1, 2 } })
    x[{ rows, rows }] = wn.tensor({ { 1, 3 }, { 2, 4 } }):t()
    check(x, { 3, 0, 0, 0, 4, 0, 0, 0, 0 }, "pointwise")
  end)

  it("may be a codebook", function()
    local codes = list(70 * 301, function() return math.random(11) end)
    local book = wn.codebook(wn.arange(11.0) * 3, wn.tensor(codes):view(70, 301))
    local want = list(#codes, function(i) return 3 * codes[(i - 1) % 70 * 301 + (i - 1) // 70 + 1] end)
    check_reads(book:t(), want, "codebook")
  end)

  it("gives a large result, whose rows may or may not fill cache lines #slow", function()
    for _, case in ipairs({ { "int32", 1024, 800 }, { "int32", 1001, 803 }, { "uint8", 1795, 1793 } }) do
      local dtype, rows, columns = table.unpack(case)
      local x = (wn.arange(rows * columns) % 101):to(dtype):view(columns, rows):t()
      local want = (wn.arange(rows):view(rows, 1) + wn.arange(0, columns - 1) * rows) % 101
      assert.is_true(x:clone():to("int64"):equal(want))
      assert.is_true((x + x):to("int64"):equal(want * 2))
      assert.is_true((want + x):equal(want * 2))
      assert.is_true(x:to("float64"):to("int64"):equal(want))
    end
  end)
end)

local naive = require("spec.support.packed")
local support = require("spec.support")
local wn = support.wn
local same, raises, t = support.same, support.raises, wn.tensor
local inf, nan = math.huge, 0 / 0

local LINE_FUNCTIONS = {}

function LINE_FUNCTIONS.segment_softmax(line)
  local total, shares = 0, {}
  for _, value in ipairs(line) do
    total = total + math.exp(value)
  end
  for i, value in ipairs(line) do
    shares[i] = math.exp(value) / total
  end
  return shares
end

function LINE_FUNCTIONS.segment_log_softmax(line)
  local shares = LINE_FUNCTIONS.segment_softmax(line)
  for i, share in ipairs(shares) do
    shares[i] = math.log(share)
  end
  return shares
end

function LINE_FUNCTIONS.segment_cumsum(line)
  for i = 2, #line do
    line[i] = line[i - 1] + line[i]
  end
  return line
end

function LINE_FUNCTIONS.segment_argsort(line, first)
  local order = {}
  for i = 1, #line do
    order[i] = first + i - 1
  end
  table.sort(order, function(a, b)
    local x, y = line[a - first + 1], line[b - first + 1]
    return x < y or (x == y and a < b)
  end)
  return order
end

local function columns_of(x) return x:reshape(#x, -1):t():tolist() end

local function check(name, x, lengths, tolerance)
  local want = columns_of(x)
  for _, column in ipairs(want) do
    for _, span in ipairs((naive.spans(lengths))) do
      local line = LINE_FUNCTIONS[name](table.move(column, span[1], span[2], 1, {}), span[1])
      table.move(line, 1, #line, span[1], column)
    end
  end
  local got = x[name](x, lengths)
  same(got.shape, x.shape)
  same(columns_of(got), want, tolerance)
end

local function check_all(x, lengths, tolerance)
  check("segment_softmax", x, lengths, tolerance)
  check("segment_log_softmax", x, lengths, tolerance * 16)
  check("segment_cumsum", x, lengths, tolerance * 64)
  check("segment_argsort", x, lengths)
end

describe("functions within segments", function()
  before_each(function() wn.manual_seed(1) end)

  for dtype, tolerance in pairs({ float16 = 5e-4, float32 = 3e-7, float64 = 1e-14 }) do
    it("match naive loops in " .. dtype, function()
      check_all(wn.randn(330, { dtype = dtype }), { 0, 8, 1, 0, 21, 300, 0 }, tolerance)
      check_all(wn.randn(45, 3, 3, { dtype = dtype }), { 5, 0, 40 }, tolerance)
      check_all(wn.randn(5, 257, { dtype = dtype }), { 2, 3 }, tolerance)
    end)
  end

  it("read every view", function()
    local x = wn.randn(6, 6)
    local rows = t({ 5, 5, 2, 1, 1, 6 })
    for _, view in ipairs({ x:t(), x:flip(1), x[rows], x[1]:expand(6, 6), x:pack({ 1, 0, 2, 0, 0, 3 }) }) do
      check_all(view, { 4, 2 }, 3e-7)
    end
  end)

  it("split many segments among tasks #cpu", function()
    local lengths = wn.randint(0, 60, { 1200 }):tolist()
    lengths[700] = 17000
    local x = wn.randn((select(2, naive.spans(lengths))))
    check_all(x, lengths, 1e-6)
    check("segment_softmax", x:to("bfloat16"), lengths, 4e-3)
  end)

  it("sum integers and bools in int64", function()
    same(t({ 200, 200, 200 }, { dtype = "uint8" }):segment_cumsum({ 2, 1 }), { 200, 400, 200 })
    same(t({ true, true, false }):segment_cumsum({ 3 }).dtype, "int64")
  end)

  it(
    "sort descending and stably, with NaN largest",
    function()
      same(t({ 1, nan, 1, 3, 5, 5 }):segment_argsort({ 4, 2 }, { descending = true }), { 2, 4, 1, 3, 5, 6 })
    end
  )

  it("do not overflow, and keep a NaN or a huge value in its own segment", function()
    same(t({ 1000, 1000, -inf, 1, nan, -9000 }):segment_softmax({ 3, 2, 1 }), { 0.5, 0.5, 0, nan, nan, 1 })
    same(t({ -1000.0, -2000.0 }):segment_log_softmax({ 2 }), { 0, -1000 })
    same(t({ 1e30, inf, 1, 2 }):segment_cumsum({ 1, 1, 2 })[{ { 2, 4 } }], { inf, 1, 3 })
  end)

  for name in pairs(LINE_FUNCTIONS) do
    it(name .. " takes an empty batch, and refuses lengths that do not fit", function()
      local f = wn[name]
      same(f(wn.zeros(0, 3), {}).shape, { 0, 3 })
      same(f(wn.zeros(0), { lengths = t({ 0, 0 }) }).shape, { 0 })
      raises(function() f(wn.ones(4), t({ 1, 2 })) end, name, "add up to 3", "size 4")
      raises(function() f(wn.ones(4), t({ 6, -2 })) end, name, "negative", "-2")
      raises(function() f(wn.ones(4), {}) end, "add up to 0")
      raises(function() f(wn.ones(4), { 1 << 48, 1 << 48 }) end, "2^48")
      raises(function() f(wn.ones(4), { 1.5, 2.5 }) end, "integers")
      raises(function() f(wn.ones(4), { { 4 } }) end, "one dimension", "[1, 1]")
      raises(function() f(t(1.0), { 1 }) end, "at least one dimension")
    end)
  end

  it("refuse a softmax of integers", function()
    raises(function() t({ 1, 2 }):segment_softmax({ 2 }) end, "segment_softmax", "int64")
  end)
end)

describe("packing", function()
  local function padded() return wn.arange(12):view(3, 2, 2) end

  it("gives a live view of the real rows", function()
    local x = padded()
    for _, lengths in ipairs({ { 2, 0, 1 }, t({ 2, 0, 1 }, { dtype = "int8" }) }) do
      same(x:pack(lengths), { { 1, 2 }, { 3, 4 }, { 9, 10 } })
      same(x:transpose(2, 3):pack(lengths, { total = 3 }), { { 1, 3 }, { 2, 4 }, { 9, 11 } })
    end
    x:pack({ 0, 1, 0 }):fill_(0)
    same(x[2], { { 0, 0 }, { 7, 8 } })
  end)

  it("unpacks into a padded copy", function()
    same(t({ 1, 2, 3 }):flip(1):unpack(t({ 1, 0, 2 })), { { 3, 0 }, { 0, 0 }, { 2, 1 } })
    same(t({ { true } }):unpack({ 1 }, { maxlen = 2 }), { { { true }, { false } } })
    same(t({ 1.0 }):unpack({ 0, 1 }, { fill_value = -inf }), { { -inf }, { 1 } })
  end)

  it("numbers segments, and the rows within them", function()
    same(wn.segment_ids(t({ 0, 2, 0, 3, 0 })), { 2, 2, 4, 4, 4 })
    same(wn.segment_ids(t({ 3 }), { total = 3 }), { 1, 1, 1 })
    same(wn.segment_positions(t({ 0, 2, 0, 3, 0 }, { dtype = "uint8" }), { total = 5 }), { 1, 2, 1, 2, 3 })
  end)

  it("expands rows as a view", function()
    local x = t({ { 1, 2 }, { 3, 4 }, { 5, 6 } })
    local expanded = x:segment_expand({ 2, 0, 1 })
    x:neg_()
    same(expanded, { { -1, -2 }, { -1, -2 }, { -5, -6 } })
  end)

  it("groups by key, stably", function()
    same({ wn.group_by(t({ 7, -1, 7, 3, -1, 7 })) }, { { 2, 5, 4, 1, 3, 6 }, { 2, 1, 3 }, { -1, 3, 7 } })
    same({ t({ 0.5, nan, 0.5 }):group_by() }, { { 1, 3, 2 }, { 2, 1 }, { 0.5, nan } })
    same({ wn.group_by({}) }, { {}, {}, {} })
  end)

  it("takes empty batches and sequences", function()
    same(wn.zeros(0, 5, 2):pack({}).shape, { 0, 2 })
    same(wn.zeros(2, 0):pack({ 0, 0 }).shape, { 0 })
    same(wn.zeros(0, 2):unpack({}).shape, { 0, 0, 2 })
    same(wn.zeros(0):unpack({ 0, 0 }, { maxlen = 1 }), { { 0 }, { 0 } })
    same({ wn.segment_ids({}), wn.segment_positions({ 0 }), wn.zeros(0):segment_expand({}) }, { {}, {}, {} })
  end)

  it("never clips lengths to fit", function()
    local x = padded()
    raises(function() x:pack(t({ 3, 0, 0 }), { total = 2 }) end, "pack", "a length is 3", "padded size is 2")
    raises(function() x:pack(t({ 1, -1, 1 }), { total = 1 }) end, "pack", "negative", "-1")
    raises(function() x:pack(t({ 1, 1, 1 }), { total = 2 }) end, "add up to 3", "total is 2")
    raises(function() x:pack({ 1, 1 }) end, "2 sequences", "size 3")
    raises(function() x:pack({ 1, 1, 1 }, { total = -3 }) end, "total", "-3")
    raises(function() x[1][1]:pack({ 1, 1 }) end, "[batch, time, ...]", "[2]")
    raises(function() x:unpack(t({ 3 }), { maxlen = 2 }) end, "unpack", "a length is 3")
    raises(function() x:unpack(t({ 1, 1 })) end, "unpack", "add up to 2", "size 3")
    raises(function() x:unpack({ 3 }, { maxlen = -1 }) end, "maxlen is -1")
    raises(function() x:segment_expand({ 1 }) end, "segment_expand", "1 sequences")
    raises(function() wn.segment_ids(t({ 1, 4 }), { total = 3 }) end, "segment_ids", "add up to 5")
    raises(function() wn.segment_positions(t({ 4, -1 })) end, "segment_positions", "-1")
    raises(function() wn.group_by(x) end, "group_by", "[3, 2, 2]")
  end)
end)

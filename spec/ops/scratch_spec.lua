-- The ways in which the CPU avoids a sort or a copy of a large operand, against naive loops.
local support = require("spec.support")
local wn, same, raises = support.wn, support.same, support.raises
local inf, nan = math.huge, 0 / 0

local function map(count, fn)
  local result = {}
  for i = 1, count do
    result[i] = fn(i)
  end
  return result
end

local function assert_holds_under(bytes, work)
  collectgarbage()
  collectgarbage()
  local before = wn.memory().live
  wn.reset_peak_memory()
  work()
  local held = wn.memory().peak - before
  assert.is_true(held < bytes, "bytes held: " .. held)
end

local function is_before(a, b) return a < b or (a == a and b ~= b) end

describe("kthvalue #cpu", function()
  before_each(function() math.randomseed(1) end)

  -- In a stable sort, with NaN last.
  local function rank_of(values, position)
    local rank, value = 1, values[position]
    for i, other in ipairs(values) do
      if is_before(other, value) or (i < position and not is_before(value, other)) then rank = rank + 1 end
    end
    return rank
  end

  local function check(x, ks)
    local rows = (x.dtype == "bool" and x:to("int64") or x):tolist()
    for _, k in ipairs(ks) do
      local values, positions = x:kthvalue(k, 2)
      for r, row in ipairs(rows) do
        same({ rank_of(row, positions[r]), values[r] }, { k, x[{ r, positions[r] }] })
      end
    end
  end

  local EDGES = { 0.0, -0.0, nan, inf, -inf, 1, -1 }
  local SOURCES = {
    float32 = function() return math.random(8) == 1 and EDGES[math.random(#EDGES)] or math.random() - 0.5 end,
    float64 = function() return math.random(2) == 1 and EDGES[math.random(#EDGES)] or math.random() ^ 9 end,
    bfloat16 = function() return math.random() end,
    int64 = function() return ({ math.mininteger, math.maxinteger, math.random(0) })[math.random(3)] end,
    int32 = function() return math.random(-1 << 31, (1 << 31) - 1) end,
    bool = function() return math.random(2) == 1 end,
  }

  for dtype, source in pairs(SOURCES) do
    it("is the k-th of a stable sort of " .. dtype, function()
      for _, shape in ipairs({ { 30, 9 }, { 7, 48 }, { 3, 1001 }, { 1, 33000 } }) do
        local rows, size = table.unpack(shape)
        local x = wn.tensor(map(rows * size, source), { dtype = dtype })
        check(x:view(size, rows):t(), {
          2,
          9,
          size // 3,
          size // 2,
          size // 2 + 1,
          size * 9 // 10,
          size,
        })
      end
    end)
  end

  it("is right where a sample of the row misleads", function()
    local size = 200000
    for _, mislead in ipairs({ function(i) return i - 9000 end, function(i) return i << 18 end }) do
      local values = map(size, function(i) return i * 7919 % size end)
      for i = 0, 8191 do
        values[math.floor((i * 0x9E3779B97F4A7C15 >> 16) * 2 ^ -48 * size) + 1] = mislead(i)
      end
      check(wn.tensor({ values }, { dtype = "int32" }), { 100, size // 2 })
    end
  end)

  it("holds a small part of its input, as median and quantile do", function()
    local x = wn.randn(1 << 20)
    assert_holds_under(1 << 20, function() return x:kthvalue(1 << 19), x:median(), x:quantile(0.3) end)
    assert_holds_under(2 << 20, function() return x:view(-1, 32):kthvalue(16) end)
  end)
end)

describe("a few quantiles of long rows #cpu", function()
  it("lie between the sorted values, and are NaN where one is", function()
    local x = wn.randn(3, 5001, { dtype = "float64" })
    x[{ 2, 77 }] = nan
    local levels = { 0, 0.25, 0.3331, 1 }
    local want = map(#levels, function() return { 0, nan, 0 } end)
    for _, r in ipairs({ 1, 3 }) do
      local sorted = x[r]:tolist()
      table.sort(sorted)
      for i, level in ipairs(levels) do
        local low, share = math.modf(level * 5000)
        low = math.tointeger(low) + 1
        want[i][r] = sorted[low] + share * ((sorted[low + 1] or 0) - sorted[low])
      end
    end
    same(x:quantile(levels, 2), want, 1e-12)
    same(x[1]:quantile(0.25, { interpolation = "lower" }), want[2][1])
  end)

  it("share their gradient between the two neighbours", function()
    local x = wn.arange(5001):flip(1):to("float64")
    local gradient = wn.grad(function(v) return v:quantile(0.00025) end)(x)
    same({ gradient:count_nonzero(), gradient[5000], gradient[4999] }, { 2, 0.75, 0.25 }, 1e-9)
  end)
end)

describe("unique of integers in a small range #cpu", function()
  for dtype, low in pairs({ bool = 0, int8 = -128, int32 = 1000, int64 = math.mininteger }) do
    it("counts " .. dtype .. " as a naive loop does", function()
      local count = 20000
      local values = map(count, function(i) return low + (dtype == "bool" and i % 3 // 2 or i * i % 251) end)
      local tally = {}
      for _, value in ipairs(values) do
        tally[value] = (tally[value] or 0) + 1
      end
      local sorted = support.sorted_keys(tally)
      local x = wn.tensor(values):to(dtype):view(-1, 4)
      local distinct, inverse, counts = x:unique({ return_inverse = true, return_counts = true })
      same({ distinct.dtype, distinct:to("int64") }, { dtype, sorted })
      same(counts, map(#sorted, function(i) return tally[sorted[i]] end))
      same(distinct[inverse], x)
    end)
  end

  it(
    "sorts those whose range would overflow",
    function()
      same(
        wn.tensor({ math.maxinteger, math.mininteger }):tile(200):unique(),
        { math.mininteger, math.maxinteger }
      )
    end
  )

  it("holds little", function()
    local x = wn.rand(1 << 20):gt(0.5)
    assert_holds_under(1 << 18, function() same(x:unique(), { false, true }) end)
  end)
end)

describe("bincount of many values #cpu", function()
  it("counts and weighs them, and names the first that has no bin", function()
    local x = (wn.arange(40000) % 4 + 1):to("int8")
    same(x:bincount(), { 10000, 10000, 10000, 10000 })
    same(x:bincount(x:to("float32")), { 10000, 20000, 30000, 40000 })
    x[30000], x[39000] = -3, 0
    raises(function() x:bincount() end, "value -3 has no bin")
  end)
end)

describe("a few searches of a large sequence #cpu", function()
  local size = 50000

  it("read it where it lies, whatever its dtype and layout", function()
    local thirds = wn.arange(size) // 3
    local column, reversed = wn.stack({ thirds, thirds }, 2):select(2, 1), thirds:flip(1):clone()
    local picked, masked = reversed[wn.arange(size):flip(1)], thirds[thirds:ge(0)]
    for _, sorted in ipairs({ thirds:to("int32"), thirds:to("float32"), column, picked, masked }) do
      assert_holds_under(4096, function()
        same({ sorted:searchsorted(5), sorted:searchsorted(5, { right = true }) }, { 15, 18 })
        same(sorted:searchsorted(wn.tensor({ -inf, 0.5, 16666, nan })), { 1, 3, 49998, size + 1 })
      end)
    end
  end)

  it("keep to each row's own", function()
    local sorted = wn.arange(size):view(-1, 2):t()
    same(
      sorted:searchsorted(wn.tensor({ { 0, 4, size }, { 0, 4, size } })),
      { { 1, 3, 25001 }, { 1, 2, 25000 } }
    )
  end)
end)

describe("a large operand #cpu", function()
  it("is rounded to a narrower dtype as it is read", function()
    local wide = wn.tensor({ 2049, 3 }, { dtype = "int32" }):tile(1 << 16)
    local halves = wn.ones(1 << 17, { dtype = "float16" })
    assert_holds_under(3 << 17, function() same((wide - halves):view(-1, 2):amax(1), { 2047, 2 }) end)
  end)

  it("gives masked_scatter_ only the slices that it reads", function()
    local source, x = wn.arange(1 << 18):view(-1, 512):t(), wn.zeros(1200, { dtype = "int64" })
    local mask = (wn.arange(1200) % 2):eq(0)
    assert_holds_under(1 << 14, function() x:masked_scatter_(mask, source) end)
    same(x[mask], map(600, function(i) return (i - 1) % 512 * 512 + (i - 1) // 512 + 1 end))
    same(x:masked_scatter_(mask & ~mask, source)[2], 1)
    local all = wn.ones(1 << 19, { dtype = "bool" })
    raises(function() all:to("int64"):masked_scatter_(all, source) end, "can fill only 262144")
  end)
end)

describe("a long sum into few of many elements #cpu", function()
  for dtype, large in pairs({ float32 = 2 ^ 24, float64 = 2 ^ 53 }) do
    it("rounds each " .. dtype .. " once, whether it gets one term or several", function()
      for _, size in ipairs({ 300000, 1500000 }) do
        math.randomseed(size)
        local x, totals = wn.full({ size }, large, { dtype = dtype }), {}
        local index = map(33000, function(i) return i % 9 == 0 and math.random(99) or math.random(size) end)
        local terms = map(#index, function() return math.random(5) end)
        for i, at in ipairs(index) do
          totals[at] = (totals[at] or 0) + terms[i]
        end
        x:index_add_(1, wn.tensor(index), wn.tensor(terms, { dtype = dtype }))
        local want =
          wn.tensor(map(#index, function(i) return large + totals[index[i]] end), { dtype = dtype })
        same(x[wn.tensor(index)], want)
        same(x:index_fill_(1, wn.tensor(index), large):ne(large):any(), false)
      end
    end)
  end
end)

describe("large zeros #cpu #process #capped", function()
  it("take no memory until they are written, and never show what was there before", function()
    local output = support.run({
      "-e",
      [[
        local function resident() return io.open("/proc/self/status"):read("a"):match("RSS:%s*(%d+)") + 0 end
        for _, count in ipairs({ 1 << 19, 1 << 19, 1 << 27, 1 << 27 }) do
          local x <close> = wn.zeros(count)
          print(resident() < 64 << 10, x[1] + x[count // 2] + x[count])
          x[1], x[count // 2], x[count] = 1, 1, 1
        end
        print(1 / wn.full({ 1 << 21 }, -0.0)[7])
      ]],
    })
    same(output, ("true\t0.0\n"):rep(4) .. "-inf\n")
  end)
end)

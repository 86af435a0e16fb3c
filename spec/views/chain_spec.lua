-- Views that are large enough to keep a mask's bitmap in the place of a list, against the naive model.
local model = require("spec.support.model")
local random = require("spec.support.model_random")
local support = require("spec.support")
local wn, list, same = support.wn, random.list, support.same

-- A tensor and its model, which take every step together.
local function twins(shape, values, dtype)
  local twin = model.new(shape, values)
  twin.is_mask = dtype == "bool"
  return { wn.tensor(values, { dtype = dtype }):view(shape), twin }
end

local function step(x, name, ...)
  local results = {}
  for k = 1, 2 do
    local args = { ... }
    for i, arg in ipairs(args) do
      if type(arg) == "table" and type(arg[1]) == "userdata" then args[i] = arg[k] end
    end
    results[k] = x[k][name](x[k], table.unpack(args))
  end
  return results
end

local function numbers(shape, dtype)
  return twins(shape, list(model.product(shape), function(i) return i % 251 end), dtype or "int32")
end

local function mask(shape, density)
  return twins(shape, list(model.product(shape), function() return random.chance(density) end), "bool")
end

local function masked(x, density, dims)
  return step(x, "masked_view", mask(table.move(x[2].shape, 1, dims or #x[2].shape, 1, {}), density))
end

local function shuffled(x, dim)
  local size = x[2].shape[dim]
  return step(x, "index_view", dim, twins({ size }, random.permutation(size), "int64"))
end

local function stepped(x, by) return { x[1][{ { step = by } }], x[2]:index({ { step = by } }) } end

local function matrix(x, columns)
  local rows = x[2].shape[1] // columns
  return step(
    step(x, "narrow", 1, x[2].shape[1] - rows * columns + 1, rows * columns),
    "reshape",
    { rows, columns }
  )
end

local function check(x) same(x[1]:clone():flatten(), x[2]:values()) end

local function check_fully(view, base)
  local values, total = view[2]:values(), 0
  for _, value in ipairs(values) do
    total = total + value
  end
  check(view)
  same(view[1]:sum(), total)
  same((view[1]:lazy() + 0):clone():flatten(), values)
  same(view[1][view[2].shape], values[#values])
  check(step(view, "narrow", 1, 2 * view[2].shape[1] // 3, 1))
  local source = numbers(view[2].shape, base[1].dtype)
  view[1]:copy_(source[1])
  view[2]:write(source[2])
  check(base)
  stepped(view, -1)[1]:fill_(7)
  view[2]:write(model.new({}, { 7 }))
  check(base)
end

local bases = {
  transposed = function(x) return step(x, "transpose", 1, 2) end,
  sliced = function(x) return step(x, "narrow", 2, 2, 140) end,
  reversed = function(x) return stepped(x, -2) end,
  ["indexed by rows"] = function(x) return shuffled(x, 1) end,
  ["indexed both ways"] = function(x) return shuffled(shuffled(x, 1), 2) end,
  ["masked by rows"] = function(x) return masked(x, 0.7, 1) end,
  masked = function(x) return masked(x, 0.7) end,
  ["masked and cut into rows"] = function(x) return step(matrix(masked(x, 0.9), 101), "narrow", 2, 1, 99) end,
}

describe("a mask view #cpu", function()
  for _, name in ipairs(support.sorted_keys(bases)) do
    it("of a base that is " .. name .. " holds only bitmaps", function()
      for dtype, density in pairs({ uint8 = 0.9, int64 = 0.5, float32 = 0.155 }) do
        local x = numbers({ 260, 150 }, dtype)
        local view = masked(bases[name](x), density)
        if density >= 0.5 then assert.is_true(view[1]:memory().index < 2 * 260 * 150 / 8 * 1.125 + 3000) end
        check_fully(view, x)
      end
    end)
  end

  it("takes rows, and dimensions after the first, of such a base", function()
    local x = numbers({ 3, 90, 80, 2 })
    local base, keep = shuffled(step(shuffled(x, 2), "permute", { 1, 3, 2, 4 }), 1), mask({ 80, 90 }, 0.8)
    check_fully({ base[1][{ {}, keep[1] }], base[2]:index({ {}, keep[2] }) }, x)
    check_fully(masked(step(base, "select", 1, 2), 0.8, 2), x)
  end)

  it("takes rows of a gather, whose map varies along them too", function()
    local x = numbers({ 70, 60, 3 })
    local index =
      twins({ 70, 60, 3 }, list(70 * 60 * 3, function(i) return (i + i // 3) % 3 + 1 end), "int64")
    check(masked(step(step(x, "gather_view", 3, index), "transpose", 1, 2), 0.9, 2))
  end)

  it("can be masked any number of times", function()
    local x = numbers({ 200, 150 })
    local view = bases.transposed(x)
    for _ = 1, 4 do
      view = masked(view, 0.8)
      check(view)
    end
    check_fully(view, x)
  end)

  it("is read and written backwards and by steps", function()
    for _, by in ipairs({ -1, 2, -3, 16, 17, 100 }) do
      local x = numbers({ 30000 }, "int16")
      check_fully(stepped(masked(x, 0.6), by), x)
    end
    local x = numbers({ 200, 150 })
    check_fully(stepped(masked(bases.sliced(x), 0.6), -3), x)
  end)

  it("is indexed by rows, columns or single positions, however unevenly its bits lie", function()
    local x = numbers({ 60000 })
    local uneven = list(
      60000,
      function(i) return random.chance(i < 9000 and 0.99 or i < 40000 and 0.01 or 0.5) end
    )
    local view = step(x, "masked_view", twins({ 60000 }, uneven, "bool"))
    for _, columns in ipairs({ 9, 300, 5000 }) do
      check_fully(shuffled(matrix(view, columns), 1), x)
      check_fully(shuffled(matrix(view, columns), 2), x)
    end
    check_fully(shuffled(view, 1), x)
    assert.is_true(shuffled(matrix(view, 300), 1)[1]:memory().index < 60000 / 8 * 1.125 + 3000)
  end)

  it(
    "says how it is addressed",
    function()
      assert.matches(
        "entries that are worked out when read",
        wn.explain(masked(bases.transposed(numbers({ 99, 99 })), 0.5)[1])
      )
    end
  )
end)

describe("a long selection from a view #cpu", function()
  it("is right whatever the index's strides, and reports a bad position", function()
    local x = numbers({ 300, 400 })
    local flat = step(x, "reshape", { 120000 })
    for _, view in ipairs({
      masked(flat, 0.7),
      masked(bases.sliced(x), 0.9),
      shuffled(flat, 1),
      bases.transposed(x),
      bases["indexed by rows"](x),
    }) do
      local values = view[2]:values()
      local wanted = random.index({ 34000 }, #values):values()
      local want = list(#wanted, function(i) return values[wanted[i] % (#values + 1)] end)
      local stepped_index = wn.zeros(34000, 2, { dtype = "int64" }):select(2, 2):copy_(wn.tensor(wanted))
      local reversed = wn.tensor(wanted):flip(1):clone():flip(1)
      local transposed = wn.tensor(wanted):view(170, 200):t():clone():t()
      for _, index in ipairs({ wn.tensor(wanted), stepped_index, reversed, transposed }) do
        same(view[1]:take(index):flatten(), want)
        index[-1] = 120001
        support.raises(function() view[1]:take(index) end, "index 120001 is out of range")
      end
    end
  end)
end)

describe("a codebook view", function()
  it("is read backwards and by steps", function()
    local codes = list(9000, function() return math.random(7) end)
    local book = { wn.codebook(wn.arange(7.0), wn.tensor(codes)), model.new({ 9000 }, codes) }
    for _, by in ipairs({ -1, 2, -4, 5 }) do
      check(stepped(book, by))
    end
  end)
end)

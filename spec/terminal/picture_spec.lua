local support = require("spec.support")
local console = require("spec.support.console")
local wn, same, raises = support.wn, assert.are.same, support.raises

local function lines_of(call, ...)
  local lines = {}
  for line in console.printed(call, ...):gmatch("[^\n]+") do
    lines[#lines + 1] = line
  end
  return lines
end

local function picture(...)
  local lines = lines_of(wn.show, ...)
  return table.move(lines, 2, #lines - 1, 1, {})
end

describe("show", function()
  it(
    "draws a mask",
    function()
      same(
        { "bool[2, 3], 4 of 6 true", "##....", "######", "false .:+*# true" },
        lines_of(wn.show, wn.sequence_mask(wn.tensor({ 1, 3 })))
      )
    end
  )

  it("draws a heat map from the least value to the greatest", function()
    same({ "int64[9]", ".:-=+*%#@", "1 .:-=+*%#@ 9" }, lines_of(wn.show, wn.arange(9), { width = 9 }))
    same({ "..++@@" }, picture(wn.tensor({ -5, 5, 50 }), { min = 0, max = 10 }))
    same({ "..@@" }, picture(wn.tensor({ -1e308, 1e308 }, { dtype = "float64" })))
    same({ ".." }, picture(wn.tensor(5)))
  end)

  it("marks what is not finite", function()
    same(
      { "..????@@", "1 .:-=+*%#@ 2   ? not finite" },
      { table.unpack(lines_of(wn.show, wn.tensor({ 1, 0 / 0, 1 / 0, 2 })), 2) }
    )
    same({ "??" }, picture(wn.tensor({ 0 / 0 })))
  end)

  it("shrinks to fit, and loses neither the last block nor a lone element", function()
    local mask = wn.zeros(41, 50, { dtype = "bool" })
    mask[{ 41, 50 }] = true
    mask[{ { 1, 14 }, { 1, 13 } }] = true
    same({ "#...", "....", "...:" }, picture(mask, { width = 4, height = 3 }))
    same({ "#..", "...", "...", "..:" }, picture(mask:t(), { width = 3, height = 4 }))
    assert.matches("a cell is the mean of 3 x 1$", lines_of(wn.show, mask)[1])
  end)

  it("stacks leading dimensions as rows, in any view", function()
    local x = wn.arange(8):view(2, 2, 2):transpose(1, 2)
    same(picture(x:clone(), { width = 1 }), picture(x, { width = 1 }))
    same({ ".", "%", "=", "@" }, picture(x, { width = 1 }))
  end)

  it("draws what a view selects of its base", function()
    local x = wn.zeros(3, 4)
    same(
      { ".#.#", "....", ".#.#" },
      picture(x[{ wn.tensor({ 3, 1, 3 }), { 2, 4, step = 2 } }], { base = x, width = 4 })
    )
    same({ "#..", ".#.", "..#", "..." }, picture(x[wn.eye(3, 4):gt(0)], { base = x:t(), width = 3 }))
    same({ ".#.." }, picture(x:diagonal(), { base = x[2], width = 4 }))
    same({ "...." }, picture(x[{ { 1, 0 } }], { base = x[2], width = 4 }))
    same("float32[3, 4], 4 of 12 selected", lines_of(wn.show, x[2], { base = x })[1])
    raises(function() wn.show(x:clone(), { base = x }) end, "show: the tensor is not a view of base")
  end)

  it("takes an empty tensor, and refuses bad arguments", function()
    same({ "float32[0, 2] has no elements" }, lines_of(wn.show, wn.zeros(0, 2)))
    raises(function() wn.show({ 1 }) end, "show: input must be a tensor, not a table")
    raises(function() wn.ones(1):show({ width = 0 }) end, "width must be an integer from 1")
    raises(function() wn.ones(1):show({ min = 2, max = 1 }) end, "min 2 must be less than max 1")
  end)
end)

describe("hist", function()
  it("counts floats in even bins, the last with both its ends", function()
    same(
      { "float32[6], 1 not finite", "0.0 to 2.0  1 ##", "2.0 to 4.0  4 ########" },
      lines_of(wn.hist, wn.tensor({ 0, 2, 3, 4, 4, 0 / 0 }), { bins = 2, width = 22 })
    )
    same({ "float32[2]", "1  2 #" }, lines_of(wn.hist, wn.ones(2), { width = 1 }))
  end)

  it("gives whole numbers whole bins", function()
    same({ "int64[3]", "7  2 #", "8  0", "9  1 #" }, lines_of(wn.hist, wn.tensor({ 7, 9, 7 }), { width = 1 }))
    same(
      { "int64[5]", "1 to 3  3 #", "4 to 5  2 #" },
      lines_of(wn.hist, wn.arange(5), { bins = 2, width = 1 })
    )
    same({ "bool[3]", "false  1 #", " true  2 #" }, lines_of(wn.hist, wn.arange(3):gt(1), { width = 1 }))
  end)

  it("says what it leaves out", function()
    same(
      { "int64[9], 7 outside the range", "4  1 #", "5  1 #" },
      lines_of(wn.hist, wn.arange(9), { min = 4, max = 5, width = 1 })
    )
    same({ "float32[0] has no finite values" }, lines_of(wn.hist, wn.zeros(0)))
    raises(function() wn.hist(wn.ones(1), { bins = 1.5 }) end, "hist: bins must be an integer")
  end)

  it("takes the widest and the narrowest ranges", function()
    for _, ends in ipairs({
      { -1e308, 1e308 },
      { 1, 1 + 2 ^ -52 },
      { 0, 5e-324 },
      { math.mininteger, math.maxinteger },
    }) do
      local total, dtype = 0, math.type(ends[2]) == "float" and "float64" or "int64"
      for count in console.printed(wn.hist, wn.tensor(ends, { dtype = dtype })):gmatch("  (%d+) #") do
        total = total + tonumber(count)
      end
      same(2, total)
    end
  end)

  it("reads a large view in pieces #cpu", function()
    for _, shape in ipairs({ { 2, 600000, 2 }, { 1, 2, 600000, 2 } }) do
      local lines = lines_of(wn.hist, wn.arange(2):expand(shape), { width = 1 })
      same({ "1  1200000 #", "2  1200000 #" }, { lines[2], lines[3] })
    end
  end)
end)

describe("bench", function()
  it("reports the median, the spread and the peak of each function", function()
    local now, clock, winnow = 0, wn.clock, require("winnow")
    local durations, call = { 9, 9, 0.1, 0.2, 0.9, 0.4, 0.3 }, 0
    local function slow()
      call = call + 1
      now = now + durations[call]
      local _ <close> = wn.zeros(1 << 14)
    end
    winnow.clock = function() return now end
    finally(function() winnow.clock = clock end)
    local text, results = console.printed(wn.bench, { slow = slow, quick = function() now = now + 1e-4 end })
    support.same(results.slow, { median = 0.3, spread = 0.2, peak = 1 << 16, samples = 5 }, 1e-9)
    assert.matches("\nquick +100 us +0%% +1.00 +0 B\nslow +300 ms +67%% +3000.00 +65.5 kB\n$", text)
  end)

  it("refuses what it cannot time", function()
    raises(function() wn.bench({}) end, "nothing to time")
    raises(function() wn.bench({ print }) end, "needs a name")
    raises(function() wn.bench({ a = 1 }) end, "a must be a function, not 1")
    raises(function() wn.bench({ a = print }, { seconds = 0 }) end, "seconds must be a positive number")
  end)
end)

describe("a picture in a terminal #cpu #process", function()
  local arguments =
    "-e 'wn.show(wn.eye(2):gt(0)) wn.show(wn.arange(41 * 200):view(41, 200) / 0) wn.hist(wn.arange(2))'"

  it("is in colour, with two rows to a line if it must", function()
    local shown = console.drive({}, { arguments = arguments, environment = "NO_COLOR=" })
    assert.matches("\n\27[48;5;51m  \27[0m\27[48;5;236m  \27[0m\r\n", shown, 1, true)
    same(11 * 67, select(2, shown:gsub("▀", "")))
    assert.matches("1  1 \27[36m" .. ("█"):rep(75) .. "\27[0m", shown, 1, true)
  end)

  it("is plain ASCII with NO_COLOR", function()
    local shown = console.drive({ "<##..\r\n..##" }, { arguments = arguments })
    assert.is_nil(shown:find("[\27\128-\255]"))
  end)
end)

describe("a host without the debug library #cpu #process", function()
  it("still hears what was wrong with an argument", function()
    local output = support.run({ "-e", "debug = nil print(select(2, pcall(wn.show, 1)))" })
    assert.matches("show: input must be a tensor, not 1", output)
  end)
end)

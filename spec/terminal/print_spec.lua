local support = require("spec.support")
local wn = support.wn
local t = wn.tensor

local function prints(x, ...)
  local text = tostring(x):gsub("] cuda", "]")
  assert.are.equal(table.concat({ ... }, "\n"), text)
end

describe("printing", function()
  it("shows values, dtype and shape", function()
    prints(t({ 1, -20, 300 }), "{1, -20, 300} int64[3]")
    prints(t({ true, false }), "{true, false} bool[2]")
    prints(t({ math.mininteger }), "{-9223372036854775808} int64[1]")
    prints(t(2.5), "2.5000 float32[]")
    prints(t({ {}, {} }), "{} float32[2, 0]")
  end)

  it(
    "names a device other than the CPU",
    function() assert.are.equal(support.device == "cuda", tostring(t({ 1 })):find("cuda") ~= nil) end
  )

  it("aligns columns and parts matrices", function()
    prints(t({ { 1, -20 }, { 300, 4 } }), "{{  1, -20},", " {300,   4}} int64[2, 2]")
    prints(
      t({ { { 1 }, { 2 } }, { { 3 }, { 4 } } }),
      "{{{1},",
      "  {2}},",
      "",
      " {{3},",
      "  {4}}} int64[2, 2, 1]"
    )
  end)

  it("picks one format for all floats", function()
    prints(t({ 1.0, -2 }), "{1.0, -2.0} float32[2]")
    prints(t({ 1, 0.25 }), "{1.0000, 0.2500} float32[2]")
    prints(t({ 1, 1e-6 }), "{1.0000e+00, 1.0000e-06} float32[2]")
    prints(t({ 1e300 }, { dtype = "float64" }), "{1.0000e+300} float64[1]")
    prints(t({ 0 / 0, -(0 / 0), 1 / 0, -1 / 0, 0.5 }), "{nan, nan, inf, -inf, 0.5000} float32[5]")
  end)

  it("says what kind of view it is", function()
    local x = t({ 5, 6, 7 })
    prints(x:flip(1), "{7, 6, 5} int64[3] strided view")
    prints(x:index_view(1, { 3, 1, 1 }), "{7, 5, 5} int64[3] indexed view")
  end)

  it("wraps long rows and shows all of 1,000 elements", function()
    local count = 0
    for line in tostring(wn.arange(1000)):match("%b{}"):gmatch("[^\n]+") do
      assert.is_true(#line <= 100)
      count = count + select(2, line:gsub("%d+", ""))
    end
    assert.are.equal(1000, count)
  end)

  it("summarises more", function()
    prints(wn.arange(1001), "{1, 2, 3, ..., 999, 1000, 1001} int64[1001]")
    prints(
      wn.arange(1002):view(501, 2),
      "{{   1,    2},",
      " {   3,    4},",
      " {   5,    6},",
      " ...,",
      " { 997,  998},",
      " { 999, 1000},",
      " {1001, 1002}} int64[501, 2]"
    )
  end)

  it("reads only what it shows of a huge view #cpu", function()
    prints(t({ 7 }):expand(1 << 47), "{7, 7, 7, ..., 7, 7, 7} int64[140737488355328] strided view")
    local text = tostring(t({ 7 }):expand(5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5))
    local count = select(2, text:gsub("7", ""))
    assert.is_true(count > 100 and count <= 1000)
  end)

  it("writes a point whatever the locale does", function()
    local strings = getmetatable("")
    local methods = strings.__index
    local function format_with_comma(...) return (string.format(...):gsub("%.", ",")) end
    strings.__index = setmetatable({ format = format_with_comma }, { __index = methods })
    local _, text = pcall(tostring, t({ 1.5 }))
    strings.__index = methods
    assert.matches("{1.5000}", text, 1, true)
  end)
end)

local files = require("spec.support.files")
local formats = require("spec.support.formats")
local support = require("spec.support")
local wn = support.wn

-- The image's size, and a function from a pixel's row and column to its {red, green, blue}.
local function decode(bytes)
  assert.are.equal("\137PNG\r\n\26\n", bytes:sub(1, 8))
  local chunks, at = {}, 9
  while at <= #bytes do
    local size, kind = string.unpack(">I4c4", bytes, at)
    chunks[kind] = (chunks[kind] or "") .. bytes:sub(at + 8, at + 7 + size)
    at = at + size + 12
  end
  local width, height = string.unpack(">I4I4", chunks.IHDR)
  -- gzip inflates the stream; that the trailer is missing it only says afterwards.
  local path = files.put(".gz", formats.pack("B", { 31, 139, 8, 0, 0, 0, 0, 0, 0, 3 }) .. chunks.IDAT:sub(3))
  local rows = support.shell("gzip -dc " .. support.quote(path))
  assert.are.equal(height * (width + 1), #rows)
  return { height, width }, function(row, column)
    assert.are.equal(0, rows:byte((row - 1) * (width + 1) + 1))
    local entry = rows:byte((row - 1) * (width + 1) + 1 + column)
    return { chunks.PLTE:byte(3 * entry + 1, 3 * entry + 3) }
  end
end

local function draw(x, options) return decode(files.saved(".png", x, options)) end

-- CIE L*, which is not the space that the scale was laid out in.
local function lightness(colour)
  local luminance = 0
  for i, weight in ipairs({ 0.2126, 0.7152, 0.0722 }) do
    local level = colour[i] / 255
    luminance = luminance + weight * (level <= 0.04045 and level / 12.92 or ((level + 0.055) / 1.055) ^ 2.4)
  end
  return 116 * luminance ^ (1 / 3) - 16
end

describe("saving .png", function()
  it("draws a mask in black and white, scaled up", function()
    local size, pixel = draw(wn.tensor({ { true, false, false }, { false, false, true } }))
    local white, black = { 255, 255, 255 }, { 0, 0, 0 }
    assert.are.same({ 512, 768 }, size)
    assert.are.same(
      { white, black, black, white },
      { pixel(256, 256), pixel(256, 257), pixel(257, 1), pixel(512, 768) }
    )
  end)

  it("gives equal steps in value nearly equal steps in lightness", function()
    local _, pixel = draw(wn.arange(11), { scale = 1 })
    for column = 2, 11 do
      assert.is_near(7.8, lightness(pixel(1, column)) - lightness(pixel(1, column - 1)), 1.5)
    end
  end)

  it("shows NaN in red, and clamps infinities and values beyond min and max", function()
    local x = wn.tensor({ -1e308, 1e308, 0 / 0, -math.huge, math.huge, 0, 1 }, { dtype = "float64" })
    local _, pixel = draw(x, { scale = 1 })
    local low, high, middle = pixel(1, 1), pixel(1, 2), pixel(1, 6)
    assert.are.same({ { 255, 0, 0 }, low, high }, { pixel(1, 3), pixel(1, 4), pixel(1, 5) })
    _, pixel = draw(x, { scale = 1, min = 0, max = 1 })
    assert.are.same({ low, low, high, high }, { pixel(1, 1), pixel(1, 6), pixel(1, 7), pixel(1, 2) })
    _, pixel = draw(wn.ones(1, 1, 1), { scale = 1 })
    assert.are.same(middle, pixel(1, 1))
  end)

  it("keeps a long vector visible", function() assert.are.same({ 32, 2000 }, (draw(wn.zeros(2000)))) end)

  it("refuses what it cannot draw", function()
    support.raises(function() draw(wn.zeros(2, 3, 4)) end, "[2, 3, 4]")
    support.raises(function() draw(wn.zeros(0, 3)) end, "[0, 3]")
    support.raises(function() draw(wn.zeros(3), { scale = 500000 }) end, "1,000,000")
    support.raises(function() draw(wn.zeros(3), { min = 1, max = 1 }) end, "min below max")
    files.refuses(".png", "x", "can only be saved")
  end)
end)

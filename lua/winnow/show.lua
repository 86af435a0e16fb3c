-- A tensor as a picture. Each cell is the mean of a block of elements, found on the tensor's own device, so
-- Lua only ever sees a screenful of numbers.
local check = require("winnow.check")
local private = require("winnow.private")
local terminal = require("winnow.terminal")
local wn = private.wn

local KEYWORDS = {
  { "base", check.TENSOR },
  { "min", check.NUMBER },
  { "max", check.NUMBER },
  { "width", check.COUNT },
  { "height", check.COUNT },
}
check.declare("show", "input", KEYWORDS)

-- The caption, the legend and the next prompt.
local SPARE_ROWS = 4

---From the lowest level to the highest. Colours are of the 256 that terminals share.
---@alias winnow.Palette { letters: string, colours: integer[] }
local HEAT = {
  letters = ".:-=+*%#@",
  colours = { 53, 54, 61, 25, 31, 30, 36, 35, 71, 77, 113, 149, 184, 226 },
}
local MASK = { letters = ".:+*#", colours = { 236, 24, 31, 38, 51 } }
local NOT_FINITE = { letter = "?", colour = 196 }

---The means of runs of `block` positions along a dimension. The last run may be shorter.
---@param x winnow.Tensor
---@param dim integer
---@param block integer
---@return winnow.Tensor
local function pool(x, dim, block)
  if block == 1 then return x end
  local size, wide = x.shape[dim], { dtype = "float64" }
  local whole = x:unfold(dim, block, block):mean(-1, wide)
  if size % block == 0 then return whole end
  return wn.cat({ whole, x:narrow(dim, size - size % block + 1, size % block):mean(dim, true, wide) }, dim)
end

---@param x winnow.Tensor
---@param down integer rows to a cell, where every dimension but the last counts as rows
---@param across integer
---@return winnow.Tensor
local function shrink(x, down, across)
  local is_matrix, matrix = pcall(x.view, x, -1, x.shape[x.ndim] or 1)
  if not is_matrix and x.ndim < 2 then error(matrix, 0) end -- only memory can have been lacking
  if not is_matrix then return pool(pool(x, x.ndim, across):flatten(1, -2), 1, down) end
  if down > across then return pool(pool(matrix, 1, down), 2, across) end
  return pool(pool(matrix, 2, across), 1, down)
end

---@class winnow.Scale
---@field palette winnow.Palette
---@field level fun(value: number, count: integer): integer which of `count` levels a finite value has
---@field low string
---@field high string

---Only a block that is all false or all true gets an end of the scale, so one stray element always shows.
---@param names [string, string]
---@return winnow.Scale
local function mask_scale(names)
  local function level(share, count) return share == 1 and count or 1 + math.ceil(share * (count - 2)) end
  return { palette = MASK, level = level, low = names[1], high = names[2] }
end

---@param cells winnow.Tensor
---@param keywords table
---@return winnow.Scale
local function heat_scale(cells, keywords)
  local finite = cells[cells:isfinite()]
  local low = keywords.min or (#finite > 0 and finite:min() or 0)
  local high = keywords.max or math.max(#finite > 0 and finite:max() or 0, low)
  low = math.min(low, high)
  local function level(value, count)
    -- Halves, since the whole range might overflow.
    local share = high > low and (value / 2 - low / 2) / (high / 2 - low / 2) or 0
    return math.floor(math.max(math.min(share * count, count - 1), 0)) + 1
  end
  return { palette = HEAT, level = level, low = ("%.4g"):format(low), high = ("%.4g"):format(high) }
end

---@param value number
---@param scale winnow.Scale
---@return string
local function letter_of(value, scale)
  if value - value ~= 0 then return NOT_FINITE.letter end
  local level = scale.level(value, #scale.palette.letters)
  return scale.palette.letters:sub(level, level)
end

---@param value number
---@param scale winnow.Scale
---@return integer
local function colour_of(value, scale)
  if value - value ~= 0 then return NOT_FINITE.colour end
  return scale.palette.colours[scale.level(value, #scale.palette.colours)]
end

---@param colour integer
---@param width integer
---@return string
local function swatch(colour, width) return ("\27[48;5;%dm%s\27[0m"):format(colour, (" "):rep(width)) end

---In colour, a line of text can hold two rows: a half block in one colour on a ground of another.
---@param rows number[][]
---@param scale winnow.Scale
---@param cell_width integer
---@param rows_per_line integer
---@return string
local function draw(rows, scale, cell_width, rows_per_line)
  local lines, in_colour = {}, terminal.has_colour()
  for row = 1, #rows, rows_per_line do
    local cells, below = {}, rows[row + 1]
    for column, value in ipairs(rows[row]) do
      if not in_colour then
        cells[column] = letter_of(value, scale):rep(cell_width)
      elseif rows_per_line == 1 then
        cells[column] = swatch(colour_of(value, scale), cell_width)
      else
        local ground = below and ";48;5;" .. colour_of(below[column], scale) or ""
        cells[column] = ("\27[38;5;%d%sm%s\27[0m"):format(
          colour_of(value, scale),
          ground,
          ("▀"):rep(cell_width)
        )
      end
    end
    lines[#lines + 1] = table.concat(cells)
  end
  return table.concat(lines, "\n")
end

---@param scale winnow.Scale
---@param has_gaps boolean
---@return string
local function legend(scale, has_gaps)
  local ramp, gap = scale.palette.letters, NOT_FINITE.letter
  if terminal.has_colour() then
    ramp, gap = "", swatch(NOT_FINITE.colour, 2)
    for _, colour in ipairs(scale.palette.colours) do
      ramp = ramp .. swatch(colour, 2)
    end
  end
  return ("%s %s %s%s"):format(
    scale.low,
    ramp,
    scale.high,
    has_gaps and ("   %s not finite"):format(gap) or ""
  )
end

---@param input winnow.Tensor
---@param keywords? table
return function(input, keywords)
  check.argument("show", "input", input, check.TENSOR)
  input = input:detach()
  keywords = check.keywords("show", keywords, KEYWORDS)
  local x = keywords.base and private.footprint(input, keywords.base) or input
  local caption = ("%s[%s]"):format((keywords.base or x).dtype, table.concat(x.shape, ", "))
  if x:numel() == 0 then return print(caption .. " has no elements") end
  local names = keywords.base and { "left out", "selected" } or { "false", "true" }
  if x.dtype == "bool" then
    caption = ("%s, %d of %d %s"):format(caption, x:count_nonzero(), x:numel(), names[2])
  end

  local columns, lines = terminal.size()
  columns, lines = keywords.width or columns, keywords.height or math.max(lines - SPARE_ROWS, 1)
  local width = x.shape[x.ndim] or 1
  local height = x:numel() // width
  local rows_per_line = terminal.has_colour() and (height > lines or 2 * width > columns) and 2 or 1
  local down, across = math.ceil(height / (lines * rows_per_line)), math.ceil(width / columns)
  if down * across > 1 then caption = ("%s; a cell is the mean of %d x %d"):format(caption, down, across) end

  local cells = shrink(x, down, across):to("cpu", "float64")
  local scale = x.dtype == "bool" and mask_scale(names) or heat_scale(cells, keywords)
  local picture = draw(cells:tolist(), scale, 2 * width <= columns and 2 or 1, rows_per_line)
  print(("%s\n%s\n%s"):format(caption, picture, legend(scale, not cells:isfinite():all())))
end

-- A histogram. The tensor is read twice, a piece at a time, so the memory needed does not grow with it.
local check = require("winnow.check")
local terminal = require("winnow.terminal")
local wn = require("winnow.private").wn

local KEYWORDS =
  { { "bins", check.COUNT }, { "min", check.NUMBER }, { "max", check.NUMBER }, { "width", check.COUNT } }
check.declare("hist", "input", KEYWORDS)

local PIECE = 1 << 20
local USUAL_BINS = 16
local EIGHTHS = { [0] = "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" }

---Visits the finite values as vectors, none empty: int64 for integers and bools, and otherwise float64.
---@param x winnow.Tensor
---@param visit fun(values: winnow.Tensor)
local function each_piece(x, visit)
  if x:numel() <= PIECE then
    local values = x:reshape(-1):to(x.dtype:find("float") and "float64" or "int64")
    local finite <close> = values:masked_select(values:isfinite())
    if #finite > 0 then visit(finite) end
    return
  end
  local rows = math.max(PIECE // (x:numel() // #x), 1)
  for first = 1, #x, rows do
    each_piece(
      rows == 1 and x:narrow(1, first, 1):squeeze(1) or x:narrow(1, first, math.min(rows, #x - first + 1)),
      visit
    )
  end
end

---@param x winnow.Tensor
---@return integer finite_count
---@return number least
---@return number most
local function survey(x)
  local count, least, most = 0, math.huge, -math.huge
  each_piece(x, function(values)
    count, least, most = count + #values, math.min(least, values:min()), math.max(most, values:max())
  end)
  return count, least, most
end

---Bins that each hold as many whole numbers, so that the bars show no pattern that the data lacks.
---@param low integer
---@param high integer
---@param bins integer
---@return number[] starts
---@return string[] labels
local function integer_bins(low, high, bins)
  local starts, labels, step = {}, {}, (high - low) // bins + 1
  for start = low, high, step do
    starts[#starts + 1] = start
    labels[#starts] = step == 1 and tostring(start)
      or ("%d to %d"):format(start, start + math.min(step - 1, high - start))
  end
  return starts, labels
end

---@param low number
---@param high number
---@param bins integer
---@return number[] starts
---@return string[] labels
local function real_bins(low, high, bins)
  if low == high then return { low + 0.0 }, { ("%.6g"):format(low) } end
  local starts, texts, labels, step = {}, {}, {}, high / bins - low / bins
  local decimals, magnitude = 1 - math.floor(math.log(math.max(step, 1e-300), 10)), math.max(-low, high)
  local digits = math.ceil(math.log(math.min(magnitude / step, 1e15), 10)) + 1
  local format = decimals <= 6 and magnitude < 1e8 and "%." .. math.max(decimals, 0) .. "f"
    or "%." .. digits .. "e"
  for i = 0, bins do
    starts[i + 1] = low * (1 - i / bins) + high * (i / bins)
    texts[i + 1] = format:format(starts[i + 1])
  end
  local width = math.max(#texts[1], #texts[bins + 1])
  for i = 1, bins do
    labels[i] = texts[i] .. " to " .. (" "):rep(width - #texts[i + 1]) .. texts[i + 1]
  end
  starts[bins + 1] = nil
  return starts, labels
end

---@param x winnow.Tensor
---@param starts number[] a bin holds its start, and the last one `high` too
---@param high number
---@return integer[]
local function count_bins(x, starts, high)
  local dtype = math.type(starts[1]) == "integer" and "int64" or "float64"
  local boundaries = wn.tensor(starts, { dtype = dtype, device = x.device })
  local counts = wn.zeros(#starts + 1, { dtype = "int64", device = x.device })
  each_piece(x, function(piece)
    local values = piece:to(dtype)
    local positions <close> = values:masked_select(values:le(high)):bucketize(boundaries, { right = true })
    counts:add_(positions:bincount({ minlength = #counts }))
  end)
  return counts:narrow(1, 2, #starts):tolist()
end

---A bin that holds anything has a bar.
---@param length number
---@return string
local function bar(length)
  if length == 0 then return "" end
  if not terminal.has_colour() then return " " .. ("#"):rep(math.ceil(length)) end
  local eighths = math.ceil(length * 8)
  return " " .. terminal.paint(terminal.CYAN, ("█"):rep(eighths // 8) .. EIGHTHS[eighths % 8])
end

---@param labels string[]
---@param counts integer[]
---@param columns integer
---@return string
local function draw(labels, counts, columns)
  local most, label_width, lines = math.max(1, table.unpack(counts)), 0, {}
  for _, label in ipairs(labels) do
    label_width = math.max(label_width, #label)
  end
  for i, label in ipairs(labels) do
    local start = ("%" .. label_width .. "s  %" .. #tostring(most) .. "d"):format(label, counts[i])
    lines[i] = start .. bar(counts[i] / most * math.max(columns - #start - 1, 1))
  end
  return table.concat(lines, "\n")
end

---@param input winnow.Tensor
---@param keywords? table
return function(input, keywords)
  check.argument("hist", "input", input, check.TENSOR)
  input = input:detach()
  keywords = check.keywords("hist", keywords, KEYWORDS)
  local caption = ("%s[%s]"):format(input.dtype, table.concat(input.shape, ", "))
  local finite_count, least, most = survey(input)
  if finite_count == 0 then return print(caption .. " has no finite values") end

  local low = keywords.min or math.min(least, keywords.max or least)
  local high, bins = keywords.max or math.max(most, low), math.floor(keywords.bins or USUAL_BINS)
  local is_whole = math.type(least) == "integer"
    and math.type(high - low) == "integer"
    and high + 0.0 - low < 2 ^ 62
  local starts, labels = (is_whole and integer_bins or real_bins)(low, high, bins)
  if input.dtype == "bool" and low == 0 and high == 1 and bins > 1 then labels = { "false", "true" } end
  local counts = count_bins(input, starts, is_whole and high or high + 0.0)

  local outside = finite_count - wn.tensor(counts):sum()
  if outside > 0 then caption = ("%s, %d outside the range"):format(caption, outside) end
  if finite_count < input:numel() then
    caption = ("%s, %d not finite"):format(caption, input:numel() - finite_count)
  end
  print(caption .. "\n" .. draw(labels, counts, keywords.width or terminal.size()))
end

-- A tensor as text: its values in aligned, nested braces, then what it is, as in `{1, 2, 3} int64[3]`.
-- Only the elements that are shown are read, so a huge view costs no more than a small one.

local MOST_ELEMENTS = 1000
local EDGE = 3
local LINE_WIDTH = 100
local GAP = "..."

---How many positions to show at the start and at the end of one dimension.
---@alias winnow.Edges { head: integer, tail: integer }

---@param edges winnow.Edges[]
---@return integer
local function shown_count(edges)
  local count = 1
  for _, edge in ipairs(edges) do
    count = count * (edge.head + edge.tail)
  end
  return count
end

---Trims every dimension of a large tensor, then its outer ones further while too much is left.
---@param shape integer[]
---@return winnow.Edges[]
local function choose_edges(shape)
  local edges = {}
  for dim, size in ipairs(shape) do
    edges[dim] = { head = size, tail = 0 }
  end
  if shown_count(edges) <= MOST_ELEMENTS then return edges end
  for dim, size in ipairs(shape) do
    if size > 2 * EDGE then edges[dim] = { head = EDGE, tail = EDGE } end
  end
  for tail = 1, 0, -1 do
    for dim, size in ipairs(shape) do
      if size > 1 + tail and shown_count(edges) > MOST_ELEMENTS then
        edges[dim] = { head = 1, tail = tail }
      end
    end
  end
  return edges
end

---Nested lists of the shown values, with GAP where some are left out.
---@param x any a tensor
---@param edges winnow.Edges[]
---@param dim integer
---@return table
local function read_shown(x, edges, dim)
  local head, tail, size = edges[dim].head, edges[dim].tail, #x
  local items = {}
  local function add(first, count)
    if count == 0 then return end
    local part <close> = x:narrow(1, first, count)
    if dim == #edges then return table.move(part:tolist(), 1, count, #items + 1, items) end
    for position = 1, count do
      local row <close> = part[position]
      items[#items + 1] = read_shown(row, edges, dim + 1)
    end
  end
  add(1, head)
  if head + tail < size then items[#items + 1] = GAP end
  add(size - tail + 1, tail)
  return items
end

---@param items table
---@param visit fun(value: any): any returns the value's replacement, or nil to keep it
local function each_value(items, visit)
  for i, item in ipairs(items) do
    if type(item) == "table" then
      each_value(item, visit)
    elseif item ~= GAP then
      items[i] = visit(item) or item
    end
  end
end

---@param value number|boolean
---@return boolean
local function is_float(value) return math.type(value) == "float" end

---One format for all floats, so that their points line up.
---@param items table
---@return string
local function choose_float_format(items)
  local least, most, all_whole = math.huge, 0, true
  each_value(items, function(value)
    local size = is_float(value) and math.abs(value) or 0
    if size > 0 and size < math.huge then
      least, most = math.min(least, size), math.max(most, size)
      all_whole = all_whole and size % 1 == 0
    end
  end)
  if most >= 1e8 or least < 1e-4 then return "%.4e" end
  return all_whole and "%.1f" or "%.4f"
end

---@param value number|boolean
---@param float_format string
---@return string
local function value_text(value, float_format)
  if not is_float(value) then return tostring(value) end
  if value ~= value then return "nan" end
  if value == math.huge or value == -math.huge then return value == math.huge and "inf" or "-inf" end
  -- Whatever the locale uses for a point is the only thing here that is no digit, sign or exponent.
  return (float_format:format(value):gsub("[^0-9e+-]+", "."))
end

---Replaces the values with their texts, and returns the widest one's width.
---@param items table
---@return integer
local function write_values(items)
  local float_format, width = choose_float_format(items), 0
  each_value(items, function(value)
    local text = value_text(value, float_format)
    width = math.max(width, #text)
    return text
  end)
  return width
end

---A lone line has nothing to line up with, so it is not padded.
---@param texts string[]
---@param width integer
---@param indent integer
---@return string
local function lay_out_row(texts, width, indent)
  local per_line = math.max((LINE_WIDTH - indent) // (width + 2), 1)
  if indent == 1 and #texts <= per_line then return table.concat(texts, ", ") end
  local lines = {}
  for i, text in ipairs(texts) do
    if text ~= GAP then texts[i] = (" "):rep(width - #text) .. text end
  end
  for first = 1, #texts, per_line do
    lines[#lines + 1] = table.concat(texts, ", ", first, math.min(first + per_line - 1, #texts))
  end
  return table.concat(lines, ",\n" .. (" "):rep(indent))
end

---@param items table
---@param width integer
---@param dim integer
---@param ndim integer
---@return string
local function lay_out(items, width, dim, ndim)
  if dim == ndim then return "{" .. lay_out_row(items, width, dim) .. "}" end
  local parts = {}
  for i, item in ipairs(items) do
    parts[i] = item == GAP and GAP or lay_out(item, width, dim + 1, ndim)
  end
  local line_break = ndim - dim > 1 and ",\n\n" or ",\n"
  return "{" .. table.concat(parts, line_break .. (" "):rep(dim)) .. "}"
end

---@param x any a tensor
---@return string
local function body(x)
  if x:numel() == 0 then return "{}" end
  local items = x.ndim == 0 and { x:item() } or read_shown(x, choose_edges(x.shape), 1)
  local width = write_values(items)
  return x.ndim == 0 and items[1] or lay_out(items, width, 1, x.ndim)
end

---@param x any a tensor
---@return string
local function caption(x)
  local words = { ("%s[%s]"):format(x.dtype, table.concat(x.shape, ", ")) }
  if x.device ~= "cpu" then words[#words + 1] = x.device end
  local summary = x:explain():match("[^\n]*")
  if x:is_lazy() then
    words[#words + 1] = "lazy"
  elseif summary:find("codebook", 1, true) then
    words[#words + 1] = "codebook view"
  elseif summary:find("index", 1, true) then
    words[#words + 1] = "indexed view"
  elseif not x:is_contiguous() then
    words[#words + 1] = "strided view"
  end
  return table.concat(words, " ")
end

---@param x any a tensor
---@return string
return function(x)
  -- Debuggers and test runners print whatever they meet, so this is the one use that a release allows.
  local is_usable, problem = pcall(x.numel, x)
  if not is_usable and tostring(problem):find("released", 1, true) then return "released tensor" end
  return body(x) .. " " .. caption(x)
end

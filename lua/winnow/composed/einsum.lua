-- Einstein summation, as matrix products of two operands at a time. A label is a letter, or for a dimension
-- of the ellipsis its position from the ellipsis's end.
local require = select(2, ...)
local common = require("winnow.composed.common")
local fail, show = common.fail, common.show

---@alias winnow.Label string|integer

---An operand, with a distinct label for each dimension.
---@class winnow.Factor
---@field tensor winnow.Tensor
---@field labels winnow.Label[]

---@param labels winnow.Label[]
---@return table<winnow.Label, integer>
local function positions_of(labels)
  local positions = {}
  for position, label in ipairs(labels) do
    positions[label] = position
  end
  return positions
end

---@param term string
---@param dots integer how many dimensions an ellipsis stands for
---@return winnow.Label[]
local function parse_term(term, dots)
  local marked, labels = term:gsub("%.%.%.", "\0", 1), {}
  if term:find("\0") or marked:find("[^a-zA-Z\0]") then
    fail('"%.40s" may hold only letters and one "..."', term:gsub("%c", "?"))
  end
  for letter in marked:gmatch(".") do
    for count = letter == "\0" and dots or 1, 1, -1 do
      labels[#labels + 1] = letter == "\0" and count or letter
    end
  end
  return labels
end

---@param inputs string
---@param operands winnow.Tensor[]
---@return winnow.Factor[] factors whose labels may still repeat
---@return integer dots the most dimensions in an ellipsis
local function parse_inputs(inputs, operands)
  local terms, factors, most = {}, {}, 0
  for term in (inputs .. ","):gmatch("([^,]*),") do
    terms[#terms + 1] = term
  end
  if #terms ~= #operands then fail("the equation has %d operands, but %d are given", #terms, #operands) end
  for i, x in ipairs(operands) do
    local dots = math.max(x.ndim - #parse_term(terms[i], 0), 0)
    factors[i], most = { tensor = x, labels = parse_term(terms[i], dots) }, math.max(most, dots)
    if #factors[i].labels ~= x.ndim then
      fail('"%.40s" does not suit operand %d, %s', terms[i], i, show(x))
    end
    common.check_alike(operands[1], x)
  end
  return factors, most
end

---Without an arrow: the ellipsis, then the letters that occur once, in order.
---@param inputs string
---@return string
local function implicit_output(inputs)
  local letters = { "..." }
  for byte = ("A"):byte(), ("z"):byte() do
    local letter = string.char(byte)
    if letter:find("[a-zA-Z]") and select(2, inputs:gsub(letter, "")) == 1 then
      letters[#letters + 1] = letter
    end
  end
  return table.concat(letters)
end

---@param label winnow.Label
---@return string
local function name_of(label) return type(label) == "string" and '"' .. label .. '"' or '"..."' end

---@param factors winnow.Factor[]
---@return table<winnow.Label, integer>
local function sizes_of(factors)
  local sizes = {}
  for _, factor in ipairs(factors) do
    for dim, label in ipairs(factor.labels) do
      local size, known = factor.tensor:size(dim), sizes[label] or 1
      if size ~= known and size ~= 1 and known ~= 1 then
        fail("the sizes %d and %d of %s do not broadcast", known, size, name_of(label))
      end
      sizes[label] = known == 1 and size or known
    end
  end
  return sizes
end

---Takes the diagonal for a repeated label.
---@param factor winnow.Factor
local function merge_repeats(factor)
  local labels, x = factor.labels, factor.tensor
  for first, label in ipairs(labels) do
    local last = positions_of(labels)[label]
    if last ~= first then
      if x:size(first) ~= x:size(last) then
        fail("%s is repeated for the sizes %d and %d", name_of(label), x:size(first), x:size(last))
      end
      factor.tensor = x:diagonal(0, first, last)
      table.remove(labels, last)
      table.insert(labels, table.remove(labels, first))
      return merge_repeats(factor)
    end
  end
end

---Drops the dimensions that only broadcast.
---@param factor winnow.Factor
---@param sizes table<winnow.Label, integer>
local function drop_broadcast(factor, sizes)
  for dim = #factor.labels, 1, -1 do
    if factor.tensor:size(dim) ~= sizes[factor.labels[dim]] then
      factor.tensor = factor.tensor:squeeze(dim)
      table.remove(factor.labels, dim)
    end
  end
end

---Sums over the labels that are not among `kept`.
---@param factor winnow.Factor
---@param kept table<winnow.Label, any>
---@param dtype? string
---@return winnow.Factor
local function summed(factor, kept, dtype)
  local dims, labels = {}, {}
  for dim, label in ipairs(factor.labels) do
    table.insert(kept[label] and labels or dims, kept[label] and label or dim)
  end
  return #dims == 0 and factor or { tensor = factor.tensor:sum(dims, { dtype = dtype }), labels = labels }
end

---@param ... any[]
---@return any[]
local function joined(...)
  local all = {}
  for _, list in ipairs({ ... }) do
    table.move(list, 1, #list, #all + 1, all)
  end
  return all
end

---@param factor winnow.Factor
---@param labels winnow.Label[] its own, in any order
---@return winnow.Tensor
local function ordered(factor, labels)
  local positions, order = positions_of(factor.labels), {}
  for i, label in ipairs(labels) do
    order[i] = positions[label]
  end
  return #order > 1 and factor.tensor:permute(order) or factor.tensor
end

---The batch keeps its dimensions, so that an indexed one stays a view.
---@param factor winnow.Factor
---@param batch winnow.Label[]
---@param rows winnow.Label[]
---@param columns winnow.Label[]
---@return winnow.Tensor
local function as_matrices(factor, batch, rows, columns)
  local x, shape = ordered(factor, joined(batch, rows, columns)), {}
  shape[#batch + 1], shape[#batch + 2] = 1, 1
  for dim, size in ipairs(x.shape) do
    local to = dim <= #batch and dim or dim <= #batch + #rows and #batch + 1 or #batch + 2
    shape[to] = (shape[to] or 1) * size
  end
  return x:reshape(shape)
end

---@param a winnow.Factor
---@param b winnow.Factor
---@param needed table<winnow.Label, any> by the result or by another factor
---@param sizes table<winnow.Label, integer>
---@return winnow.Factor
local function contract(a, b, needed, sizes)
  local in_a, in_b, dtype = positions_of(a.labels), positions_of(b.labels), a.tensor.dtype
  local batch, inner, rows, columns = {}, {}, {}, {}
  for _, label in ipairs(a.labels) do
    local list = in_b[label] and (needed[label] and batch or inner) or needed[label] and rows or {}
    list[#list + 1] = label
  end
  for _, label in ipairs(b.labels) do
    if needed[label] and not in_a[label] then columns[#columns + 1] = label end
  end
  if #rows + #columns == 0 and #batch > 0 and #inner > 0 and (dtype == "float32" or dtype == "float64") then
    -- A batch of dot products is one pass, in any layout.
    local both = positions_of(joined(batch, inner))
    local x, y = summed(a, both, dtype), summed(b, both, dtype)
    return summed({ tensor = x.tensor:lazy() * ordered(y, x.labels), labels = x.labels }, needed, dtype)
  end
  local left = as_matrices(summed(a, positions_of(joined(batch, rows, inner)), dtype), batch, rows, inner)
  local right =
    as_matrices(summed(b, positions_of(joined(batch, inner, columns)), dtype), batch, inner, columns)
  local labels, shape = joined(batch, rows, columns), {}
  for dim, label in ipairs(labels) do
    shape[dim] = sizes[label]
  end
  return { tensor = (#inner == 0 and left * right or left:matmul(right)):view(shape), labels = labels }
end

---The labels of the output and of all factors but two.
---@param factors winnow.Factor[]
---@param output winnow.Label[]
---@param i integer
---@param j integer
---@return table<winnow.Label, any>
local function needed_without(factors, output, i, j)
  local lists = { output }
  for k, factor in ipairs(factors) do
    if k ~= i and k ~= j then lists[#lists + 1] = factor.labels end
  end
  return positions_of(joined(table.unpack(lists)))
end

-- Choosing a pair looks at every pair, so among more factors than this the first two are taken.
local MOST_COMPARED = 8

---The two factors whose product is smallest.
---@param factors winnow.Factor[]
---@param output winnow.Label[]
---@param sizes table<winnow.Label, integer>
---@return integer, integer
local function cheapest_pair(factors, output, sizes)
  local least, first, second = math.huge, 1, 2
  for j = 2, #factors <= MOST_COMPARED and #factors or 0 do
    for i = 1, j - 1 do
      local needed, size = needed_without(factors, output, i, j), 1.0
      for _, label in ipairs(joined(factors[i].labels, factors[j].labels)) do
        if needed[label] then
          size, needed[label] = size * sizes[label], nil
        end
      end
      if size < least then
        least, first, second = size, i, j
      end
    end
  end
  return first, second
end

local einsum = {}

---@param equation string
---@param operands winnow.Tensor[]
---@return winnow.Tensor
function einsum.einsum(equation, operands)
  equation = equation:gsub(" ", "")
  local inputs, written = equation:match("^(.-)%->(.*)$")
  local factors, dots = parse_inputs(inputs or equation, operands)
  local output, sizes = parse_term(written or implicit_output(equation), dots), sizes_of(factors)
  local in_output = positions_of(output)
  for position, label in ipairs(output) do
    if not sizes[label] then fail("the output has %s, which no operand has", name_of(label)) end
    if in_output[label] ~= position then fail("the output has %s twice", name_of(label)) end
  end
  for _, factor in ipairs(factors) do
    merge_repeats(factor)
    drop_broadcast(factor, sizes)
  end
  while #factors > 1 do
    local i, j = cheapest_pair(factors, output, sizes)
    factors[i] = contract(factors[i], factors[j], needed_without(factors, output, i, j), sizes)
    table.remove(factors, j)
  end
  return ordered(summed(factors[1], in_output), output)
end

return einsum

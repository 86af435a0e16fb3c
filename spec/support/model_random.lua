-- Random arguments for the property tests, drawn with math.random. Tensors among them are models.
local model = require("spec.support.model")

local random = {}
local draw = math.random

function random.choice(list) return list[draw(#list)] end

function random.chance(share) return draw() < share end

function random.list(count, make)
  local list = {}
  for i = 1, count do
    list[i] = make(i)
  end
  return list
end

function random.permutation(count)
  local list = {}
  for i = 1, count do
    local at = draw(i)
    list[i] = list[at]
    list[at] = i
  end
  return list
end

-- Mostly small; sometimes with a dimension that is empty, or longer than a word of mask bits.
function random.shape()
  local shape = random.list(draw(4), function() return draw(4) end)
  if random.chance(0.25) then shape[draw(#shape)] = draw(20, 260 // #shape) end
  if random.chance(0.03) then shape[draw(#shape)] = 0 end
  return shape
end

-- Whole numbers up to `highest`, which every dtype holds exactly.
function random.tensor(shape, dtype, highest)
  local values = random.list(model.product(shape), function()
    if dtype == "bool" then return random.chance(0.5) end
    return draw(0, highest or 60)
  end)
  local result = model.new(shape, values)
  result.dtype = dtype
  return result
end

function random.mask(shape)
  local density = random.choice({ 0.1, 0.5, 0.5, 0.8, 0.8, 1 })
  local mask =
    model.new(shape, random.list(model.product(shape), function() return random.chance(density) end))
  mask.dtype, mask.is_mask = "bool", true
  return mask
end

function random.position(size) return draw(size) - (random.chance(0.3) and size + 1 or 0) end

-- Half of them repeat no position while they need not, so that their views stay writable.
function random.index(shape, size)
  local dtype = size < 128 and random.choice({ "int64", "int64", "int32", "int16", "int8", "uint8" })
    or "int64"
  local distinct = random.chance(0.5) and random.permutation(size) or {}
  local index = model.new(
    shape,
    random.list(
      model.product(shape),
      function(i) return distinct[i] or (dtype == "uint8" and draw(size) or random.position(size)) end
    )
  )
  index.dtype = dtype
  return index
end

function random.gather_index(shape, dim)
  local sizes = random.list(#shape, function(d) return d == dim and draw(4) or shape[d] end)
  local stored = random.list(#shape, function(d) return d ~= dim and random.chance(0.3) and 1 or sizes[d] end)
  local index = random.index(stored, shape[dim])
  local expanded = index:expand(sizes)
  expanded.expands = index
  return expanded
end

-- A shape that broadcasts to the given one.
function random.narrower(shape)
  local skipped = random.chance(0.3) and draw(0, #shape) or 0
  return random.list(#shape - skipped, function(d) return random.chance(0.2) and 1 or shape[d + skipped] end)
end

function random.factors(count)
  local shape = {}
  for _ = 1, draw(0, 2) do
    local size = draw(6)
    if count % size == 0 then
      shape[#shape + 1], count = size, count // size
    end
  end
  table.insert(shape, draw(#shape + 1), count)
  return shape
end

local function range(size)
  local kind, step = draw(4), random.choice({ 1, 1, 2, 3, -1, -2 })
  if kind == 1 or size == 0 then return {} end
  if kind == 2 then return { step = step } end
  if kind == 3 and random.chance(0.3) then return { random.position(size) } end
  local first, last = draw(size), draw(size + 1)
  if (last - first) * step < 0 and random.chance(0.9) then
    first, last = last, first
  end
  return { first, last <= size and random.chance(0.3) and last - size - 1 or last, step = step }
end

-- The index tensors of one key broadcast to `common`, which a mask among them decides.
local function tensor_entry(shape, dim, common)
  if not common and random.chance(0.45) then
    local mask = random.mask(table.move(shape, dim, math.min(#shape, dim + draw(0, 1)), 1, {}))
    return mask, #mask.shape, mask:nonzero()[1].shape
  end
  if not common then
    common = random.chance(0.3) and { draw(3), draw(3) } or { draw(math.min(shape[dim] + 1, 40)) }
  end
  local sizes = random.list(#common, function(d) return random.chance(0.15) and 1 or common[d] end)
  return random.index(sizes, shape[dim]), 1, common
end

function random.key(shape)
  local key, dim, common = {}, 1, nil
  local has_ellipsis = false
  while dim <= #shape do
    local kind, entry, taken = draw(12), range(shape[dim]), 1
    if kind == 1 then
      entry, taken = "newaxis", 0
    elseif kind == 2 and not has_ellipsis then
      entry, taken, has_ellipsis = "ellipsis", draw(0, #shape - dim + 1), true
    elseif kind <= 4 and shape[dim] > 0 then
      entry = random.position(shape[dim])
    elseif kind <= 9 and shape[dim] > 0 then
      entry, taken, common = tensor_entry(shape, dim, common)
    end
    key[#key + 1], dim = entry, dim + taken
    if not has_ellipsis and random.chance(0.2) then break end
  end
  return key
end

return random

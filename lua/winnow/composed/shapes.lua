-- Rearranging a tensor. As in PyTorch, movedim, unflatten and meshgrid give views, and the others copy.
local require = select(2, ...)
local common = require("winnow.composed.common")
local wn, fail, show = require("winnow.private").wn, common.fail, common.show

local shapes = {}

local MOST_DIMS = 16

---@param x winnow.Tensor
---@param dim integer
---@param size integer
---@return integer[]
local function resized(x, dim, size)
  local shape = common.sizes(x)
  shape[dim] = size
  return shape
end

---@param input winnow.Tensor
---@param source integer[]
---@param destination integer[]
---@return winnow.Tensor
function shapes.movedim(input, source, destination)
  if #source ~= #destination then
    fail("source %s and destination %s must have one length", show(source), show(destination))
  end
  local order, is_moved = {}, {}
  for i = 1, #source do
    local from, to = common.dim(source[i], input.ndim), common.dim(destination[i], input.ndim)
    if is_moved[from] or order[to] then
      fail("a dimension is repeated in %s", show(is_moved[from] and source or destination))
    end
    order[to], is_moved[from] = from, true
  end
  if input.ndim == 0 then return input end
  local vacant = 1
  for dim = 1, input.ndim do
    while order[vacant] do
      vacant = vacant + 1
    end
    if not is_moved[dim] then order[vacant] = dim end
  end
  return input:permute(order)
end

---@param input winnow.Tensor
---@param dim integer
---@param sizes integer[]
---@return winnow.Tensor
function shapes.unflatten(input, dim, sizes)
  local size = input:size(dim)
  if #sizes == 0 then fail("sizes must not be empty") end
  -- A view of one vector works out a size of -1, even where the tensor has no elements.
  local parts = wn.zeros(1):expand(size):view(sizes).shape
  local shape = common.sizes(input)
  dim = common.dim(dim, #shape)
  table.remove(shape, dim)
  for i = #parts, 1, -1 do
    table.insert(shape, dim, parts[i])
  end
  return input:view(shape)
end

---@param tensors winnow.Tensor[]
---@param indexing? string
---@return winnow.Tensor ...
function shapes.meshgrid(tensors, indexing)
  if #tensors == 0 then fail("needs at least one tensor") end
  local shape, grids = {}, {}
  for i, x in ipairs(tensors) do
    if x.ndim > 1 then fail("tensor %d must be a vector, not %s", i, show(x)) end
    common.check_alike(tensors[1], x)
    shape[i] = x:numel()
  end
  for i, x in ipairs(tensors) do
    local line = {}
    for dim = 1, #shape do
      line[dim] = dim == i and shape[i] or 1
    end
    grids[i] = x:view(line):expand(shape)
    if indexing == "xy" and #shape > 1 then grids[i] = grids[i]:transpose(1, 2) end
  end
  return table.unpack(grids)
end

---Copies the two parts of each shifted dimension from `dim` on.
---@param to winnow.Tensor
---@param from winnow.Tensor
---@param shifts integer[] by dimension, each below its size
---@param dim integer
local function copy_rolled(to, from, shifts, dim)
  while shifts[dim] == 0 do
    dim = dim + 1
  end
  local shift = shifts[dim]
  if not shift then
    to:copy_(from)
    return
  end
  local kept = from:size(dim) - shift
  copy_rolled(to:narrow(dim, 1, shift), from:narrow(dim, kept + 1, shift), shifts, dim + 1)
  copy_rolled(to:narrow(dim, shift + 1, kept), from:narrow(dim, 1, kept), shifts, dim + 1)
end

---@param input winnow.Tensor
---@param shifts integer[]
---@param dims? integer[]
---@return winnow.Tensor
function shapes.roll(input, shifts, dims)
  if #shifts ~= (dims and #dims or 1) then
    fail("shifts %s must have one entry for each of dims, or one without dims", show(shifts))
  end
  local x, by_dim = dims and input or input:flatten(), {}
  for dim = 1, x.ndim do
    by_dim[dim] = 0
  end
  for i, shift in ipairs(shifts) do
    local dim = dims and dims[i] or 1
    local size = math.max(x:size(dim), 1)
    dim = common.dim(dim, x.ndim)
    by_dim[dim] = (by_dim[dim] + shift % size) % size
  end
  if input:numel() == 0 then return input:clone() end
  local result = input:empty_like()
  copy_rolled(dims and result or result:view(-1), x, by_dim, 1)
  return result
end

---@param input winnow.Tensor
---@param dims integer[]
---@return winnow.Tensor
function shapes.tile(input, dims)
  local x = input
  while x.ndim < #dims do
    x = x:unsqueeze(1)
  end
  local shape = common.sizes(x)
  for i = #dims, 1, -1 do
    local dim, count = #shape - #dims + i, dims[i]
    if count < 0 then fail("dims %s must not be negative", show(dims)) end
    if count ~= 1 then
      if x.ndim == MOST_DIMS then x = x:clone():view(shape) end
      x = x:unsqueeze(dim)
      x, shape[dim] = x:expand(resized(x, dim, count)), shape[dim] * count
    end
  end
  return x:clone():view(shape)
end

---The slices that go before or after the `size` slices from `first`.
---@param x winnow.Tensor
---@param dim integer
---@param first integer
---@param size integer
---@param count integer
---@param mode string
---@param is_after boolean
---@return winnow.Tensor
local function border(x, dim, first, size, count, mode, is_after)
  local last = first + size - 1
  if mode == "reflect" then return x:narrow(dim, is_after and last - count or first + 1, count):flip(dim) end
  if mode == "circular" then return x:narrow(dim, is_after and first or last - count + 1, count) end
  return x:narrow(dim, is_after and last or first, 1)
end

---x without what negative pads take away.
---@param x winnow.Tensor
---@param pad integer[]
---@return winnow.Tensor
local function cropped(x, pad)
  for i = 1, #pad // 2 do
    local before, after = pad[2 * i - 1], pad[2 * i]
    if before < 0 or after < 0 then
      local dim, size = x.ndim + 1 - i, x:size(-i)
      local left = size + math.min(before, 0) + math.min(after, 0)
      if before < -size or after < -size or left < 0 then
        fail("pads %d and %d take more than dimension %d of size %d has", before, after, dim, size)
      end
      x = x:narrow(dim, 1 - math.min(before, 0), left)
    end
  end
  return x
end

---A tensor that has the input inside it.
---@param input winnow.Tensor
---@param pad integer[] of which the negative ones count as 0
---@param value? winnow.Tensor|number|boolean for the borders, which are otherwise unset
---@return winnow.Tensor
local function framed(input, pad, value)
  local shape = common.sizes(input)
  for i, count in ipairs(pad) do
    if count > 1 << 48 then fail("pad %d is too large", count) end
    local dim = #shape - (i - 1) // 2
    shape[dim] = shape[dim] + math.max(count, 0)
  end
  local result = wn.empty(shape, { dtype = input.dtype, device = input.device })
  local inside = value ~= nil and result:copy_(value) or result
  for i = 1, #pad // 2 do
    inside = inside:narrow(-i, 1 + math.max(pad[2 * i - 1], 0), input:size(-i))
  end
  inside:copy_(input)
  return result
end

---Each dimension's borders are copied from the result itself, and so take along the earlier ones' corners.
---@param input winnow.Tensor
---@param pad integer[]
---@param mode string
---@return winnow.Tensor
local function with_borders(input, pad, mode)
  for i, count in ipairs(pad) do
    local dim = input.ndim - (i - 1) // 2
    local size = input:size(dim)
    if
      count > 0 and (size == 0 or mode ~= "replicate" and count > (mode == "reflect" and size - 1 or size))
    then
      fail('pad %d is too large for mode "%s" and dimension %d of size %d', count, mode, dim, size)
    end
  end
  local result = framed(input, pad)
  for i = 1, #pad // 2 do
    local dim, before, after = input.ndim + 1 - i, math.max(pad[2 * i - 1], 0), pad[2 * i]
    local size, part = input:size(dim), result
    for later = i + 1, #pad // 2 do
      part = part:narrow(-later, 1 + math.max(pad[2 * later - 1], 0), input:size(-later))
    end
    if before > 0 then
      part:narrow(dim, 1, before):copy_(border(part, dim, before + 1, size, before, mode, false))
    end
    if after > 0 then
      part:narrow(dim, -after, after):copy_(border(part, dim, before + 1, size, after, mode, true))
    end
  end
  return result
end

---@param input winnow.Tensor
---@param pad integer[]
---@param mode? string
---@param value? winnow.Tensor|number|boolean
---@return winnow.Tensor
function shapes.pad(input, pad, mode, value)
  if #pad % 2 == 1 or #pad > 2 * input.ndim then
    fail("pad %s must hold a pair for each of the last dimensions of %s", show(pad), show(input))
  end
  if not mode or mode == "constant" or #pad == 0 then return framed(cropped(input, pad), pad, value or 0) end
  if value and value ~= 0 then fail('only mode "constant" takes a value, not "%s"', mode) end
  if mode == "circular" then return with_borders(cropped(input, pad), pad, mode) end
  return cropped(with_borders(input, pad, mode), pad):contiguous()
end

return shapes

-- Rearranging a tensor. As in PyTorch, movedim, unflatten and meshgrid give views, and the others copy.
local require = select(2, ...)
local common = require("winnow.composed.common")
local wn, fail, show = require("winnow.private").wn, common.fail, common.show

local shapes = {}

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

---@param input winnow.Tensor
---@param shifts integer[]
---@param dims? integer[]
---@return winnow.Tensor
function shapes.roll(input, shifts, dims)
  if #shifts ~= (dims and #dims or 1) then
    fail("shifts %s must have one entry for each of dims, or one without dims", show(shifts))
  end
  local x = dims and input or input:flatten()
  for i, shift in ipairs(shifts) do
    local dim = dims and dims[i] or 1
    local size = x:size(dim)
    local kept = size - shift % math.max(size, 1)
    x = wn.cat({ x:narrow(dim, kept + 1, size - kept), x:narrow(dim, 1, kept) }, dim)
  end
  return #shifts == 0 and x:clone() or x:view(input.shape)
end

---@param input winnow.Tensor
---@param dims integer[]
---@return winnow.Tensor
function shapes.tile(input, dims)
  local x, is_copy = input, false
  while x.ndim < #dims do
    x = x:unsqueeze(1)
  end
  for i = #dims, 1, -1 do
    local dim, count = x.ndim - #dims + i, dims[i]
    if count < 0 then fail("dims %s must not be negative", show(dims)) end
    if count ~= 1 then
      local single = x:unsqueeze(dim)
      x, is_copy = single:expand(resized(single, dim, count)):clone():flatten(dim, dim + 1), true
    end
  end
  return is_copy and x or x:clone()
end

---The slices that go before or after x.
---@param x winnow.Tensor
---@param dim integer
---@param count integer
---@param mode string
---@param is_after boolean
---@return winnow.Tensor
local function border(x, dim, count, mode, is_after)
  local size = x:size(dim)
  if size == 0 or (mode == "reflect" and count >= size) or (mode == "circular" and count > size) then
    fail('pad %d is too large for mode "%s" and dimension %d of size %d', count, mode, dim, size)
  end
  if mode == "reflect" then return x:narrow(dim, is_after and size - count or 2, count):flip(dim) end
  if mode == "circular" then return x:narrow(dim, is_after and 1 or size - count + 1, count) end
  return x:narrow(dim, is_after and size or 1, 1):expand(resized(x, dim, count))
end

---x without what negative pads take away.
---@param x winnow.Tensor
---@param dim integer
---@param before integer
---@param after integer
---@return winnow.Tensor
local function cropped(x, dim, before, after)
  local size = x:size(dim)
  if before < -size or after < -size or size + math.min(before, 0) + math.min(after, 0) < 0 then
    fail("pads %d and %d take more than dimension %d of size %d has", before, after, dim, size)
  end
  return x:narrow(dim, 1 - math.min(before, 0), size + math.min(before, 0) + math.min(after, 0))
end

---@param x winnow.Tensor
---@param dim integer
---@param before integer
---@param after integer
---@param mode string
---@return winnow.Tensor
local function with_borders(x, dim, before, after, mode)
  if mode == "circular" then
    x, before, after = cropped(x, dim, before, after), math.max(before, 0), math.max(after, 0)
  end
  local parts = { x }
  if before > 0 then table.insert(parts, 1, border(x, dim, before, mode, false)) end
  if after > 0 then table.insert(parts, border(x, dim, after, mode, true)) end
  return cropped(wn.cat(parts, dim), dim, before, after):contiguous()
end

---@param input winnow.Tensor
---@param pad integer[]
---@param value winnow.Tensor|number|boolean
---@return winnow.Tensor
local function with_constant(input, pad, value)
  local shape = common.sizes(input)
  for i = 1, #pad // 2 do
    local dim, before, after = #shape + 1 - i, pad[2 * i - 1], pad[2 * i]
    if math.max(before, after) > 1 << 48 then fail("pad %d is too large", math.max(before, after)) end
    input = cropped(input, dim, before, after)
    shape[dim] = shape[dim] + before + after
  end
  local result = wn.empty(shape, { dtype = input.dtype, device = input.device }):copy_(value)
  local inside = result
  for i = 1, #pad // 2 do
    inside = inside:narrow(-i, 1 + math.max(pad[2 * i - 1], 0), input:size(-i))
  end
  inside:copy_(input)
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
  if not mode or mode == "constant" or #pad == 0 then return with_constant(input, pad, value or 0) end
  if value and value ~= 0 then fail('only mode "constant" takes a value, not "%s"', mode) end
  for i = 1, #pad // 2 do
    input = with_borders(input, input.ndim + 1 - i, pad[2 * i - 1], pad[2 * i], mode)
  end
  return input
end

return shapes

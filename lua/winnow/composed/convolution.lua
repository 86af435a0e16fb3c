-- Convolution as one matrix product. The input is copied once, with its channels last, so that each window is
-- a run of memory and all of them are a view.
local require = select(2, ...)
local common = require("winnow.composed.common")
local wn, fail, show = require("winnow.private").wn, common.fail, common.show

local convolution = {}

-- No tensor is longer, and products of two such numbers are checked as floats.
local LONGEST = 1 << 48

---PyTorch takes a number, or a list of one.
---@param name string
---@param value any
---@param least integer also the default
---@return integer
local function setting(name, value, least)
  if type(value) == "table" and rawlen(value) == 1 then value = rawget(value, 1) end
  if value == nil then return least end
  local number = type(value) == "number" and math.tointeger(value)
  if not number or number < least or number > LONGEST then
    fail("%s must be an integer from %d to 2^48, not %s", name, least, common.describe(value))
  end
  return number --[[@as integer]]
end

---@param input winnow.Tensor
---@param weight winnow.Tensor
---@param bias? winnow.Tensor
---@param groups integer
local function check_shapes(input, weight, bias, groups)
  if input.ndim < 2 or input.ndim > 3 then
    fail("input must be [batch, channels, length] or [channels, length], not %s", show(input))
  end
  if weight.ndim ~= 3 or weight:numel() == 0 then
    fail("weight must be [outputs, channels / groups, width] and not empty, not %s", show(weight))
  end
  if groups < 1 or #weight % groups ~= 0 or weight:size(2) * groups ~= input:size(-2) then
    fail("input %s and weight %s do not suit %d groups", show(input), show(weight), groups)
  end
  if bias and (bias.ndim ~= 1 or #bias ~= #weight) then
    fail("bias %s must have one element for each of the %d outputs", show(bias), #weight)
  end
end

---@param steps winnow.Tensor [batch, groups, length, channels], where the length is a multiple of `dilation`
---@param width integer
---@param count integer
---@param stride integer
---@param dilation integer
---@return winnow.Tensor windows [batch, groups, count, width * channels]
local function windows_of(steps, width, count, stride, dilation)
  local length, channels = steps:size(3), steps:size(4)
  if dilation == 1 then
    return steps:flatten(3):unfold(3, width * channels, math.min(stride, length) * channels)
  end
  -- Steps that lie a dilation apart are first brought together.
  local phases = steps:unflatten(3, { length // dilation, dilation }):transpose(3, 4):flatten(3)
  local starts = wn.arange(0, (count - 1) * stride, stride, { device = steps.device })
  local moved = starts % dilation * (length // dilation) + starts // dilation + 1
  return phases:unfold(3, width * channels, channels):index_view(3, moved)
end

---@param input winnow.Tensor
---@param weight winnow.Tensor
---@param bias? winnow.Tensor
---@param stride any
---@param padding any
---@param dilation any
---@param groups? integer
---@return winnow.Tensor
function convolution.conv1d(input, weight, bias, stride, padding, dilation, groups)
  stride, dilation, groups = setting("stride", stride, 1), setting("dilation", dilation, 1), groups or 1
  check_shapes(input, weight, bias, groups)
  local channels, width, length = weight:size(2), weight:size(3), input:size(-1)
  if width == 1 then dilation = 1 end
  local reach = math.tointeger(math.min((width - 1.0) * dilation, 4.0 * LONGEST))
  if padding == "same" and stride > 1 then fail('padding "same" needs a stride of 1, not %d', stride) end
  local before = padding == "same" and reach // 2
    or padding == "valid" and 0
    or setting("padding", padding, 0)
  local padded = length + (padding == "same" and reach or 2 * before)
  if padded <= reach then
    fail("the kernel spans %d steps, but the padded input has %d", reach + 1, padded)
  end

  local x = input.ndim == 2 and input:unsqueeze(1) or input
  local count, after = (padded - reach - 1) // stride + 1, padded - length - before + -padded % dilation
  local steps = x:unflatten(2, { groups, channels }):transpose(3, 4):pad({ 0, 0, before, after })
  local windows = windows_of(steps, width, count, stride, dilation)
  local kernels = weight:transpose(2, 3):reshape(groups, #weight // groups, width * channels)
  local result = kernels:matmul(windows:transpose(3, 4)):flatten(2, 3)
  if bias then result:add_(bias:unsqueeze(2)) end
  return input.ndim == 2 and result:squeeze(1) or result
end

return convolution

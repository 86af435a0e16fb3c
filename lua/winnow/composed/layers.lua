-- Layers with the arguments and results of torch.nn.functional.
local require = select(2, ...)
local common = require("winnow.composed.common")
local private = require("winnow.private")
local wn, fail, show = private.wn, common.fail, common.show

local layers = {}

---@param input winnow.Tensor
---@param weight winnow.Tensor
---@param bias? winnow.Tensor
---@param int8? boolean
---@return winnow.Tensor
function layers.linear(input, weight, bias, int8)
  local product = int8 and private.linear_int8(input, weight)
  if not product then
    local rank = weight.ndim
    if rank < 1 or rank > 2 or input.ndim == 0 or input:size(-1) ~= weight:size(-1) then
      fail("input %s and weight %s must be [..., inputs] and [outputs, inputs]", show(input), show(weight))
    end
    product = input:matmul(weight:t())
  end
  return bias and product:add_(bias) or product
end

---A mask that outlives the draws, which are four times as large.
---@param draws winnow.Tensor
---@param p number
---@return winnow.Tensor
local function at_least(draws, p)
  local _ <close> = draws
  return draws:ge(p)
end

---@param input winnow.Tensor
---@param p? number
---@param training? boolean
---@param inplace? boolean
---@return winnow.Tensor
function layers.dropout(input, p, training, inplace)
  p = p or 0.5
  if p ~= p or p < 0 or p > 1 then fail("p must be from 0 to 1, not %g", p) end
  if training == false or p == 0 then return wn.is_lazy(input) and input:clone() or input end
  common.check_floats("input", input)
  local kept <close> = at_least(input:rand_like({ dtype = "float32" }), p)
  local result <close> = (input:lazy() * (p < 1 and 1 / (1 - p) or 0)):where(kept, 0)
  return inplace and input:copy_(result) or result:clone()
end

---@param input winnow.Tensor|number|boolean
---@param num_classes? integer
---@return winnow.Tensor
function layers.one_hot(input, num_classes)
  local labels = wn.is_tensor(input) and input --[[@as winnow.Tensor]] or wn.tensor(input)
  if not num_classes or num_classes == -1 then
    private.check_labels(labels, math.maxinteger)
    num_classes = labels:numel() > 0 and math.max(common.item(labels:amax()), 1) or 0
  elseif num_classes < 0 then
    fail("num_classes must be at least 0, or -1 for the largest label, not %d", num_classes)
  end
  private.check_labels(labels, num_classes)
  local shape = common.sizes(labels)
  shape[#shape + 1] = num_classes
  return wn.zeros(shape, { dtype = "int64", device = labels.device }):scatter_(-1, labels:unsqueeze(-1), 1)
end

return layers

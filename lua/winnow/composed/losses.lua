-- Losses over classes, which are the second dimension of the input, or its only one. A mean over no labels is
-- 0, where PyTorch gives NaN.
local require = select(2, ...)
local common = require("winnow.composed.common")
local private = require("winnow.private")
local fail, show = common.fail, common.show

local losses = {}

local IGNORED = -100

---@param input winnow.Tensor
---@param weight? winnow.Tensor
---@return integer dim that of the classes
local function check_classes(input, weight)
  common.check_floats("input", input)
  if input.ndim == 0 then fail("input must be [classes] or [batch, classes, ...], not []") end
  local dim = math.min(input.ndim, 2)
  if weight and (weight.ndim ~= 1 or #weight ~= input:size(dim)) then
    fail("weight %s must have one element for each of the %d classes", show(weight), input:size(dim))
  end
  return dim
end

---@param input winnow.Tensor
---@param dim integer
---@param target winnow.Tensor
---@param ignore_index? integer
---@return winnow.Tensor labels with 1 for each ignored one
---@return winnow.Tensor counted
local function read_labels(input, dim, target, ignore_index)
  local shape = common.sizes(input)
  local classes = table.remove(shape, dim)
  if not common.same_sizes(shape, target.shape) then
    local advice = input.ndim > 2
        and "; classes are dimension 2, so flatten(1, -2) an input that has them last"
      or ""
    fail(
      "target %s must be %s, a label for each row of input %s%s",
      show(target),
      show(shape),
      show(input),
      advice
    )
  end
  local counted = target:ne(ignore_index or IGNORED)
  local labels = target:where(counted, target.dtype == "bool" or 1)
  private.check_labels(labels, classes)
  return labels, counted
end

---The sum over classes of an expression, each term times its class's weight.
---@param terms winnow.Tensor
---@param dim integer
---@param weight? winnow.Tensor
---@return winnow.Tensor
local function sum_classes(terms, dim, weight)
  if weight then terms = (terms:transpose(dim, -1) * weight):transpose(dim, -1) end
  return terms:sum(dim)
end

---log_softmax as an expression, so that nothing as large as the logits is stored.
---@param logits winnow.Tensor
---@param dim integer
---@return winnow.Tensor
local function log_probabilities(logits, dim)
  local shifted = common.widened(logits:lazy()) - logits:detach():amax(dim, true)
  return shifted - shifted:exp():sum(dim, true):log()
end

---@param each winnow.Tensor
---@param reduction? string
---@param total winnow.Tensor|integer what a mean divides by
---@return winnow.Tensor
local function reduce(each, reduction, total)
  if reduction == "none" then return each end
  local sum = each:sum() --[[@as winnow.Tensor]]
  if reduction == "sum" then return sum end
  if type(total) == "number" then return sum / math.max(total, 1) end
  ---@cast total winnow.Tensor
  return sum / total:where(total:ne(0), 1)
end

---@param scores winnow.Tensor log-probabilities, as an expression of float32 or float64
---@param target winnow.Tensor
---@param options {weight: winnow.Tensor?, ignore_index: integer?, reduction: string?, smoothing: number}
---@return winnow.Tensor
local function loss_of_labels(scores, target, options)
  local dim, weight, smoothing = math.min(scores.ndim, 2), options.weight, options.smoothing
  local labels, counted = read_labels(scores, dim, target, options.ignore_index)
  local each = (-scores:gather_view(dim, labels:unsqueeze(dim))):clone():squeeze(dim)
  local weights = weight and common.widened(weight:take(labels)):where(counted, 0)
  if weights then each = each:where(counted, 0) * weights end
  if smoothing > 0 then
    each = each * (1 - smoothing) - sum_classes(scores, dim, weight) * (smoothing / scores:size(dim))
  end
  return reduce(each:where(counted, 0), options.reduction, (weights or counted):sum())
end

---@param input winnow.Tensor
---@param target winnow.Tensor|number|boolean
---@param weight? winnow.Tensor
---@param ignore_index? integer
---@param reduction? string
---@return winnow.Tensor
function losses.nll_loss(input, target, weight, ignore_index, reduction)
  check_classes(input, weight)
  local options = { weight = weight, ignore_index = ignore_index, reduction = reduction, smoothing = 0 }
  return loss_of_labels(common.widened(input:lazy()), common.beside(input, target), options):to(input.dtype)
end

---@param input winnow.Tensor
---@param target winnow.Tensor|number|boolean
---@param weight? winnow.Tensor
---@param ignore_index? integer
---@param reduction? string
---@param label_smoothing? number
---@return winnow.Tensor
function losses.cross_entropy(input, target, weight, ignore_index, reduction, label_smoothing)
  local dim, smoothing = check_classes(input, weight), label_smoothing or 0
  if smoothing ~= smoothing or smoothing < 0 or smoothing > 1 then
    fail("label_smoothing must be from 0 to 1, not %g", smoothing)
  end
  target = common.beside(input, target)
  local scores = log_probabilities(input, dim)
  if not (common.is_float(target) and common.same_sizes(target.shape, input.shape)) then
    local options =
      { weight = weight, ignore_index = ignore_index, reduction = reduction, smoothing = smoothing }
    return loss_of_labels(scores, target, options):to(input.dtype)
  end
  if ignore_index and ignore_index >= 1 then fail("ignore_index needs labels, not probabilities") end
  if smoothing > 0 then
    target = common.widened(target:lazy()) * (1 - smoothing) + smoothing / input:size(dim)
  end
  local each = -sum_classes(scores * target, dim, weight)
  return reduce(each, reduction, each:numel()):to(input.dtype)
end

return losses

-- Reductions made of others: those that skip NaN, order statistics, and norms.
local require = select(2, ...)
local common = require("winnow.composed.common")
local wn, fail, show = require("winnow.private").wn, common.fail, common.show

local statistics = {}

-- float32 holds every rank up to this one.
local MOST_SINGLE_RANKS = 1 << 24
-- On the CPU, finding each of so many quantiles of a row this long is quicker than sorting it.
local FEW_LEVELS, LONG_ROW = 8, 4096
-- Above so many points, PyTorch finds Euclidean distances by a matrix product.
local FEW_POINTS = 25

---@param input winnow.Tensor
---@param dim? integer[]
---@param keepdim? boolean
---@param dtype? string
---@return winnow.Tensor
function statistics.nansum(input, dim, keepdim, dtype)
  local x = input:lazy()
  ---@cast dim -? nil reduces everything, which in a body also gives a tensor
  return wn.sum(common.is_float(x) and x:where(x:eq(x), 0) or x, dim, keepdim, { dtype = dtype })
end

---@param input winnow.Tensor
---@param dim? integer[]
---@param keepdim? boolean
---@param dtype? string
---@return winnow.Tensor
function statistics.nanmean(input, dim, keepdim, dtype)
  common.check_floats("input", input)
  dtype = dtype or input.dtype
  if not dtype:find("float") then fail("dtype must be a float, not %s", dtype) end
  local total = statistics.nansum(input, dim, keepdim, dtype == "float64" and dtype or "float32")
  ---@cast dim -? nil reduces everything, which in a body also gives a tensor
  return (total / input:lazy():eq(input):count_nonzero(dim, keepdim)):to(dtype)
end

---@param input winnow.Tensor
---@return winnow.Tensor|number
local function median_of_all(input)
  local count = input:numel()
  if count == 0 and common.is_float(input) then return input:mean() end
  if count == 0 then fail("input %s is empty, so it has no median", show(input)) end
  local middle = input:detach():flatten():kthvalue((count + 1) // 2)
  if not common.is_float(input) then return middle end
  -- As the greatest of what is not above it, so that a NaN wins and ties share the gradient.
  local x = input:lazy()
  return x:where(~x:gt(middle), -math.huge):amax()
end

---@param input winnow.Tensor
---@param dim? integer
---@param keepdim? boolean
---@return winnow.Tensor|number, winnow.Tensor?
function statistics.median(input, dim, keepdim)
  if not dim then
    if keepdim then fail("keepdim needs a dim") end
    return median_of_all(input)
  end
  dim = common.dim(dim, input.ndim)
  local size = input.shape[dim] or 1
  if size == 0 then fail("dimension %d of input %s is empty, so it has no median", dim, show(input)) end
  local values, positions = input:kthvalue((size + 1) // 2, dim, keepdim)
  if not common.is_float(input) then return values, positions end
  local greatest, first = input:max(dim, keepdim)
  local has_nan = greatest:isnan()
  return greatest:where(has_nan, values), first:where(has_nan, positions)
end

---@type table<string, fun(ranks: winnow.Tensor): winnow.Tensor>
local ROUNDINGS = { lower = wn.floor, higher = wn.ceil, nearest = wn.round }

---@alias winnow.RankReader fun(whole: winnow.Tensor): winnow.Tensor the values at ranks from 0

---A row that has a NaN gives its last rank for every other.
---@param rows winnow.Tensor
---@param ranks winnow.Tensor
---@return winnow.RankReader, winnow.Tensor
local function by_sorting(rows, ranks)
  local sorted, size = rows:sort(-1), rows:size(-1)
  local function at(whole) return sorted:gather(-1, whole:to("int64") + 1) end
  return at, wn.where(sorted:narrow(-1, size, 1):isnan(), size - 1, ranks)
end

---@param rows winnow.Tensor
---@param ranks winnow.Tensor
---@return winnow.RankReader, winnow.Tensor
local function by_selecting(rows, ranks)
  local has_nan = rows:detach():amax(-1, true):isnan()
  local last = common.item(has_nan:any()) and rows:kthvalue(rows:size(-1), -1, true)
  local function at(whole)
    local columns = {}
    for i, rank in ipairs(whole:to("int64"):tolist()) do
      columns[i] = rows:kthvalue(rank + 1, -1, true)
    end
    return last and last:where(has_nan, wn.cat(columns, -1)) or wn.cat(columns, -1)
  end
  return at, ranks
end

---@param rows winnow.Tensor
---@param ranks winnow.Tensor a vector, from 0
---@param interpolation? string
---@return winnow.Tensor
local function at_ranks(rows, ranks, interpolation)
  local selects = rows.device == "cpu" and #ranks > 0 and #ranks <= FEW_LEVELS and rows:size(-1) >= LONG_ROW
  local at
  at, ranks = (selects and by_selecting or by_sorting)(rows, ranks)
  if ROUNDINGS[interpolation] then return at(ROUNDINGS[interpolation](ranks)) end
  local below, above = common.widened(at(ranks:floor())), common.widened(at(ranks:ceil()))
  local share = interpolation == "midpoint" and ranks:full_like(0.5) or ranks - ranks:floor()
  local gap = above - below
  return wn.where(share:lt(0.5), below + gap * share, above - gap * (1 - share)):to(rows.dtype)
end

---@param input winnow.Tensor
---@param q any
---@param dim? integer
---@param keepdim? boolean
---@param interpolation? string
---@return winnow.Tensor
function statistics.quantile(input, q, dim, keepdim, interpolation)
  common.check_floats("input", input)
  dim = dim and common.dim(dim, input.ndim)
  local rows = dim and input.ndim > 0 and input:movedim(dim, -1) or input:flatten()
  local size = rows:size(-1)
  if size == 0 then fail("input %s has no values to take a quantile of", show(input)) end
  local dtype = (input.dtype == "float64" or size > MOST_SINGLE_RANKS) and "float64" or "float32"
  q = wn.is_tensor(q) and q:to(dtype) or wn.tensor(q, { dtype = dtype })
  if q.ndim > 1 then fail("q must be a number or a vector, not %s", show(q)) end
  local levels = q:flatten()
  local outside = levels[~(levels:ge(0) & levels:le(1))]
  if #outside > 0 then fail("q must be from 0 to 1, not %g", outside:select(1, 1):item()) end

  local ranks = common.beside(input, levels) * (size - 1)
  local shape = q.ndim > 0 and { #q } or {}
  for d, length in ipairs(input.shape) do
    local is_reduced = not dim or d == dim
    if keepdim or not is_reduced then shape[#shape + 1] = is_reduced and 1 or length end
  end
  return at_ranks(rows, ranks, interpolation):movedim(-1, 1):contiguous():view(shape)
end

---A power whose gradient at 0 is 0, as PyTorch's norms have it, and not infinite.
---@param x winnow.Tensor
---@param exponent number
---@return winnow.Tensor
local function power(x, exponent)
  if exponent >= 1 then return exponent == 1 and x or x ^ exponent end
  local is_usual = x:ne(0)
  return (x:where(is_usual, 1) ^ exponent):where(is_usual, 0 ^ exponent)
end

---@param x winnow.Tensor an expression of float32 or float64
---@param p number
---@param dim? integer|integer[]
---@param keepdim? boolean
---@return winnow.Tensor
local function norm_of(x, p, dim, keepdim)
  ---@cast dim -? nil reduces everything, which in a body also gives a tensor
  if p == 0 then return x:count_nonzero(dim, keepdim):to(x.dtype) end
  if p == math.huge then return x:abs():amax(dim, keepdim) end
  if p == -math.huge then return x:abs():amin(dim, keepdim) end
  return power((p == 2 and x:square() or power(x:abs(), p)):sum(dim, keepdim), 1 / p)
end

---@param input winnow.Tensor
---@param p any
---@param dim? integer[]
---@param keepdim? boolean
---@param dtype? string
---@return winnow.Tensor
function statistics.norm(input, p, dim, keepdim, dtype)
  if p == nil or p == "fro" then p = 2 end
  if type(p) ~= "number" or p ~= p then fail('p must be a number or "fro", not %s', common.describe(p)) end
  local x = input:lazy():to(dtype or input.dtype)
  common.check_floats("input", x)
  return norm_of(common.widened(x), p, dim, keepdim):to(x.dtype)
end

---@param x1 winnow.Tensor
---@param x2 winnow.Tensor
---@return winnow.Tensor
local function distances_by_product(x1, x2)
  local first, second = x1:lazy():square():sum(-1, true), x2:lazy():square():sum(-1):unsqueeze(-2)
  local products <close> = x1:matmul(x2:transpose(-1, -2))
  return power((first + (second - 2 * products:lazy())):relu(), 0.5)
end

---@param x1 winnow.Tensor
---@param x2 winnow.Tensor
---@param p? number
---@param compute_mode? string
---@return winnow.Tensor
function statistics.cdist(x1, x2, p, compute_mode)
  p = p or 2
  if p ~= p or p < 0 then fail("p must be at least 0, not %g", p) end
  common.check_floats("x1", x1)
  common.check_alike(x1, x2)
  if x1.ndim < 2 or x2.ndim < 2 or x1:size(-1) ~= x2:size(-1) then
    fail("x1 %s and x2 %s must be [..., points, width], of one width", show(x1), show(x2))
  end
  local are_many = math.max(x1:size(-2), x2:size(-2)) > FEW_POINTS
  local may_multiply = compute_mode ~= "donot_use_mm_for_euclid_dist"
  if p == 2 and may_multiply and (are_many or compute_mode == "use_mm_for_euclid_dist") then
    return distances_by_product(common.widened(x1), common.widened(x2)):to(x1.dtype):clone()
  end
  local gaps = common.widened(x1:unsqueeze(-2):lazy()) - common.widened(x2:unsqueeze(-3):lazy())
  return norm_of(gaps, x1:size(-1) == 0 and 1 or p, -1):to(x1.dtype)
end

return statistics

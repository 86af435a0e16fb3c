-- Distinct values, membership, and drawing from a distribution.
local require = select(2, ...)
local common = require("winnow.composed.common")
local private = require("winnow.private")
local wn, fail, show = private.wn, common.fail, common.show

local sets = {}

-- A table of members is no larger than a search's positions, and its bounds are far from wrapping.
local TABLE_PER_ELEMENT, FAR = 8, 1 << 61

---@param values winnow.Tensor
---@param inverse? winnow.Tensor|false
---@param counts? winnow.Tensor|false
---@return winnow.Tensor ...
local function those_wanted(values, inverse, counts)
  local results = { values }
  results[#results + 1] = inverse or nil
  results[#results + 1] = counts or nil
  return table.unpack(results)
end

---The slices along a dimension, as rows of at least one element.
---@param input winnow.Tensor
---@param dim integer
---@return winnow.Tensor
local function as_rows(input, dim)
  local size = input:size(dim)
  if input:numel() == 0 then return wn.zeros(size, 1, { device = input.device }) end
  return input:movedim(dim, 1):reshape(size, -1)
end

---Each row's rank among the distinct rows, in lexicographic order, and how many those are. Neighbouring
---columns of ranks are paired and ranked again until one is left, so wide rows take few sorts.
---@param rows winnow.Tensor
---@return winnow.Tensor, integer
local function rank_rows(rows)
  local distinct, ranks = private.unique(rows, true, true)
  while ranks:size(2) > 1 do
    local pairs = ranks:pad({ 0, ranks:size(2) % 2 }):unflatten(2, { -1, 2 })
    distinct, ranks = private.unique(pairs:select(3, 1) * (#distinct + 1) + pairs:select(3, 2), true, true)
  end
  return ranks:flatten(), #distinct
end

---@param input winnow.Tensor
---@param sorted? boolean
---@param return_inverse? boolean
---@param return_counts? boolean
---@param dim? integer
---@return winnow.Tensor ...
function sets.unique(input, sorted, return_inverse, return_counts, dim)
  if not dim then return private.unique(input, sorted, return_inverse, return_counts) end
  local inverse, count = rank_rows(as_rows(input, dim))
  local positions = wn.arange(#inverse, { device = input.device })
  local examples = wn.zeros(count, { dtype = "int64", device = input.device }):scatter_(1, inverse, positions)
  local counts = return_counts and inverse:bincount()
  return those_wanted(input:index_select(dim, examples), return_inverse and inverse, counts)
end

---@param input winnow.Tensor
---@param return_inverse? boolean
---@param return_counts? boolean
---@param dim? integer
---@return winnow.Tensor ...
function sets.unique_consecutive(input, return_inverse, return_counts, dim)
  local x = dim and input or input:flatten()
  local rows = x.ndim == 1 and x or as_rows(x, dim or 1)
  local size = x:size(dim or 1)
  local begins = wn.ones(math.min(size, 1), { dtype = "bool", device = input.device })
  if size > 1 then
    local later, earlier = rows:narrow(1, 2, size - 1), rows:narrow(1, 1, size - 1)
    local changes <close> = x.ndim == 1 and later:ne(earlier) or later:lazy():ne(earlier):any(2)
    begins = wn.cat({ begins, changes })
  end
  local starts = begins:nonzero()
  local inverse = return_inverse and begins:cumsum(1):view(dim and size or input.shape)
  local counts = return_counts and starts:pad({ 0, 1 }, { value = size + 1 }):diff()
  return those_wanted(x:index_select(dim or 1, starts), inverse, counts)
end

---Integers of a short range are looked up in a table, whose two ends stand for all others. CUDA would have to
---wait for the range.
---@param elements winnow.Tensor
---@param candidates winnow.Tensor not empty
---@return winnow.Tensor?
local function found_in_table(elements, candidates)
  if elements.device ~= "cpu" or candidates.device ~= "cpu" then return end
  if not (elements.dtype:find("int") and candidates.dtype:find("int")) then return end
  local low, high = common.item(candidates:amin()), common.item(candidates:amax())
  if low < -FAR or high > FAR or high - low > TABLE_PER_ELEMENT * elements:numel() then return end
  local is_member <close> = wn.zeros(high - low + 3, { dtype = "bool" })
  is_member:index_fill_(1, candidates:flatten():to("int64") - (low - 2), true)
  local positions <close> = (elements:lazy():to("int64"):clamp(low - 1, high + 1) - (low - 2)):clone()
  return is_member:take(positions)
end

---@param elements winnow.Tensor
---@param candidates winnow.Tensor
---@return winnow.Tensor
local function found_among(elements, candidates)
  local count = candidates:numel()
  if count == 0 then return elements:zeros_like({ dtype = "bool" }) end
  local found = found_in_table(elements, candidates)
  if found then return found end
  local sorted = candidates:flatten():sort()
  local positions <close> = sorted:searchsorted(elements)
  return elements:eq(sorted[positions:clamp_({ max = count })])
end

---A list becomes a tensor. Its floats take the other's dtype, so that 0.1 finds the float32 0.1.
---@param name string
---@param value any
---@param other any
---@return any
local function read_values(name, value, other)
  if wn.is_tensor(value) or type(value) == "number" or type(value) == "boolean" then return value end
  if type(value) ~= "table" then
    fail(
      "%s must be a tensor, a list or a number, not %s",
      name,
      value == nil and "nil" or common.describe(value)
    )
  end
  local x, has_other = wn.tensor(value), wn.is_tensor(other)
  if common.is_float(x) then
    x = wn.tensor(value, { dtype = has_other and common.is_float(other) and other.dtype or "float64" })
  end
  return has_other and x:to(other.device) or x
end

---@param elements any
---@param test_elements any
---@param _ boolean? whether both are known to be unique, which spares nothing here
---@param invert? boolean
---@return winnow.Tensor
function sets.isin(elements, test_elements, _, invert)
  elements = read_values("elements", elements, test_elements)
  test_elements = read_values("test_elements", test_elements, elements)
  local found
  if not wn.is_tensor(elements) then
    found = wn.eq(test_elements, elements):any() --[[@as winnow.Tensor]]
  elseif not wn.is_tensor(test_elements) then
    found = elements:eq(test_elements)
  else
    -- A tensor with no dimensions would yield its dtype in a comparison.
    local values = elements.ndim > 0 and elements or elements:view(1)
    found = found_among(values, common.beside(elements, test_elements)):view(elements.shape)
  end
  return (invert and ~found or found):contiguous()
end

---@param weights winnow.Tensor
---@param needed integer how many of each row must be positive
local function check_weights(weights, needed)
  local x = weights:lazy()
  local is_bad = ~(x:ge(0) & x:isfinite())
  if common.item(is_bad:any()) then
    fail(
      "weights must be finite and not negative, but one is %g",
      weights:masked_select(is_bad):select(1, 1):item()
    )
  end
  local counts = weights:count_nonzero(-1)
  local fewest = counts:numel() > 0 and common.item(counts:amin()) or needed
  if fewest < needed then fail("a row has %d positive weights, and needs at least %d", fewest, needed) end
end

---@param input winnow.Tensor
---@param num_samples integer
---@param replacement? boolean
---@return winnow.Tensor
function sets.multinomial(input, num_samples, replacement)
  common.check_floats("input", input)
  if input.ndim < 1 or input.ndim > 2 then fail("input must be a vector or a matrix, not %s", show(input)) end
  if num_samples < 1 then fail("num_samples must be at least 1, not %d", num_samples) end
  check_weights(input, replacement and 1 or num_samples)
  local shape, wide = common.sizes(input), { dtype = "float64", device = input.device }
  if replacement or num_samples == 1 then
    local sums = input:cumsum(-1, { dtype = "float64" })
    shape[#shape] = num_samples
    return sums:div_(sums:narrow(-1, -1, 1)):searchsorted(wn.rand(shape, wide), { right = true })
  end
  -- The Gumbel trick: the largest of the perturbed logarithms are draws in turn.
  local keys = input:lazy():to("float64"):log() - (-wn.rand(shape, wide):lazy():log()):log()
  return (select(2, keys:topk(num_samples)))
end

return sets

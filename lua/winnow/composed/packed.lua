-- Going between padded and packed batches. Lengths are checked on their own device, and only then moved to
-- the tensor's. So CUDA waits only for a size that it alone knows.
local require = select(2, ...)
local common = require("winnow.composed.common")
local private = require("winnow.private")
local wn, fail, show = private.wn, common.fail, common.show

local packed = {}

---@param lengths winnow.Tensor
---@param total? integer
---@param longest? integer
---@return integer
local function checked_total(lengths, total, longest)
  local ends = private.segment_ends(lengths, longest, total)
  return total or (#ends > 0 and ends:select(1, -1):item() or 0)
end

---@param input winnow.Tensor
---@param lengths winnow.Tensor
---@return winnow.Tensor
local function beside(input, lengths)
  if lengths.device ~= "cpu" and input.device == "cpu" then
    fail("lengths is on %s but the tensor is on cpu; move one with to(device)", lengths.device)
  end
  return lengths:to("int64"):to(input.device)
end

---@param input winnow.Tensor
local function check_rows(input)
  if input.ndim == 0 then fail("input must have at least one dimension") end
end

---@param input winnow.Tensor
---@param lengths winnow.Tensor
local function check_one_each(input, lengths)
  if lengths.ndim ~= 1 or #lengths == #input then return end
  fail("lengths has %d sequences, but dimension 1 of input has size %d", #lengths, #input)
end

---@param lengths winnow.Tensor int64, and checked
---@param total integer
---@return winnow.Tensor
local function ids_of(lengths, total) return wn.repeat_interleave(lengths, { output_size = total }) end

---@param input winnow.Tensor
---@param lengths winnow.Tensor
---@param total? integer
---@return winnow.Tensor
function packed.pack(input, lengths, total)
  if input.ndim < 2 then fail("input must be [batch, time, ...], not %s", show(input)) end
  check_one_each(input, lengths)
  total = checked_total(lengths, total, input:size(2))
  local real = wn.sequence_mask(beside(input, lengths), { maxlen = input:size(2) })
  return input:masked_view(real, { mask_len = total })
end

---@param input winnow.Tensor
---@param lengths winnow.Tensor
---@param maxlen? integer
---@param fill_value? winnow.Tensor|number|boolean
---@return winnow.Tensor
function packed.unpack(input, lengths, maxlen, fill_value)
  check_rows(input)
  if maxlen and maxlen < 0 then fail("maxlen is %d; it must be 0 or more", maxlen) end
  private.segment_ends(lengths, maxlen, #input, true)
  maxlen = maxlen or (#lengths > 0 and common.item(lengths:amax()) or 0)
  local shape = { #lengths, maxlen, table.unpack(input.shape, 2) }
  local padded = wn.full(shape, fill_value or 0, { dtype = input.dtype, device = input.device })
  padded[wn.sequence_mask(beside(input, lengths), { maxlen = maxlen })] = input
  return padded
end

---@param lengths winnow.Tensor
---@param total? integer
---@return winnow.Tensor
function packed.segment_ids(lengths, total)
  total = checked_total(lengths, total)
  return ids_of(lengths:to("int64"), total)
end

---@param lengths winnow.Tensor
---@param total? integer
---@return winnow.Tensor
function packed.segment_positions(lengths, total)
  local rows = checked_total(lengths, total)
  local one = wn.ones(1, { dtype = "int64", device = lengths.device })
  return one:expand(rows):segment_cumsum(lengths)
end

---@param keys winnow.Tensor
---@return winnow.Tensor order
---@return winnow.Tensor lengths
---@return winnow.Tensor distinct
function packed.group_by(keys)
  if keys.ndim ~= 1 then fail("keys must have one dimension, not shape %s", show(keys)) end
  local sorted, order = keys:sort()
  local distinct, lengths = sorted:unique_consecutive({ return_counts = true })
  return order, lengths, distinct
end

---@param input winnow.Tensor
---@param lengths winnow.Tensor
---@param total? integer
---@return winnow.Tensor
function packed.segment_expand(input, lengths, total)
  check_rows(input)
  check_one_each(input, lengths)
  total = checked_total(lengths, total)
  return input:index_view(1, ids_of(beside(input, lengths), total))
end

---Sorts all the rows by value, and then stably by segment.
---@param input winnow.Tensor
---@param lengths winnow.Tensor
---@param descending? boolean
---@return winnow.Tensor
function packed.segment_argsort(input, lengths, descending)
  check_rows(input)
  private.segment_ends(lengths, nil, #input, true)
  local ids <close> = ids_of(beside(input, lengths), #input)
  local by_value <close> = input:argsort(1, descending or false)
  return by_value:gather(1, ids:take(by_value):argsort(1))
end

return packed

-- The limits of dtypes, and arithmetic that the engine has no single operation for.
local require = select(2, ...)
local common = require("winnow.composed.common")
local wn, fail, show = require("winnow.private").wn, common.fail, common.show

local numbers = {}

---Each float dtype's bits in all, those of its fraction, and its decimal digits.
local FLOATS =
  { float16 = { 16, 10, 3 }, bfloat16 = { 16, 7, 2 }, float32 = { 32, 23, 6 }, float64 = { 64, 52, 15 } }

---@param dtype? string
---@return table
function numbers.finfo(dtype)
  dtype = dtype or "float32"
  if not FLOATS[dtype] then fail("dtype must be a float, not %s (iinfo describes integers)", dtype) end
  local bits, fraction, digits = table.unpack(FLOATS[dtype])
  local highest, eps = (1 << bits - fraction - 2) - 1, 2.0 ^ -fraction
  local max, tiny = (2 - eps) * 2.0 ^ highest, 2.0 ^ (1 - highest)
  return {
    dtype = dtype,
    bits = bits,
    eps = eps,
    max = max,
    min = -max,
    tiny = tiny,
    smallest_normal = tiny,
    resolution = 1 / 10 ^ digits,
  }
end

---@param dtype string
---@return table
function numbers.iinfo(dtype)
  local bits = tonumber(dtype:match("int(%d+)"))
  if not bits then fail("dtype must be an integer, not %s (finfo describes floats)", dtype) end
  local min = dtype == "uint8" and 0 or -(1 << bits - 1)
  return { dtype = dtype, bits = bits, min = min, max = min + (1 << bits) - 1 }
end

---@param input winnow.Tensor
---@param nan? number
---@param posinf? number
---@param neginf? number
---@return winnow.Tensor expression
local function made_finite(input, nan, posinf, neginf)
  if not common.is_float(input) then return input end
  local x, max = input:lazy(), numbers.finfo(input.dtype).max
  return x:where(x:ne(math.huge), posinf or max)
    :where(x:ne(-math.huge), neginf or -max)
    :where(x:eq(x), nan or 0)
end

---@param input winnow.Tensor
---@param ... number?
---@return winnow.Tensor
function numbers.nan_to_num(input, ...) return made_finite(input, ...):clone() end

---@param input winnow.Tensor
---@param ... number?
---@return winnow.Tensor
function numbers.nan_to_num_(input, ...) return input:copy_(made_finite(input, ...)) end

---@param input winnow.Tensor
---@param vec2 winnow.Tensor
---@return winnow.Tensor
function numbers.outer(input, vec2)
  if input.ndim ~= 1 or vec2.ndim ~= 1 then
    fail("needs two vectors, not %s and %s", show(input), show(vec2))
  end
  return input:unsqueeze(2) * vec2
end

---@param input winnow.Tensor
---@param n? integer
---@param dim? integer
---@param prepend? winnow.Tensor
---@param append? winnow.Tensor
---@return winnow.Tensor
function numbers.diff(input, n, dim, prepend, append)
  n, dim = n or 1, dim or -1
  input:size(dim)
  if n < 0 then fail("n must be at least 0, not %d", n) end
  if n == 0 then return input:clone() end
  local parts = { input, append }
  if prepend then table.insert(parts, 1, prepend) end
  local x = #parts > 1 and wn.cat(parts, dim) or input
  local subtract, size = x.dtype == "bool" and wn.logical_xor or wn.sub, x:size(dim)
  if n >= size or x:numel() == 0 then return x:narrow(dim, 1, math.max(size - n, 0)):clone() end
  for length = size - 1, size - n, -1 do
    x = subtract(x:narrow(dim, 2, length), x:narrow(dim, 1, length))
  end
  return x
end

return numbers

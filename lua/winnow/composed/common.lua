-- What the bodies of functions written in Lua share. vm/composed.h says how they are called.
local require = select(2, ...)
local wn = require("winnow.private").wn

local common = {}

---Raises an error, to which the binding adds the user's line and the function's name.
---@param format string
---@param ... any
function common.fail(format, ...) error({ format:format(...) }) end

---A tensor's shape, or a list of sizes, as messages show it.
---@param x winnow.Tensor|integer[]
---@return string
function common.show(x) return "[" .. table.concat(type(x) == "table" and x or x.shape, ", ") .. "]" end

---Any value, as messages show it.
---@param value any
---@return string
function common.describe(value)
  if type(value) == "string" then return ('the string "%s"'):format(value:sub(1, 40):gsub("%c", "?")) end
  if type(value) == "number" or type(value) == "boolean" then return tostring(value) end
  return "a " .. (wn.is_tensor(value) and "tensor" or type(value))
end

---x's shape as a plain list, to be edited.
---@param x winnow.Tensor
---@return integer[]
function common.sizes(x) return { table.unpack(x.shape) } end

---@param a integer[]
---@param b integer[]
---@return boolean
function common.same_sizes(a, b) return table.concat(a, " ") == table.concat(b, " ") end

---@param x winnow.Tensor
---@return boolean
function common.is_float(x) return x.dtype:find("float", 1, true) ~= nil end

---@param name string
---@param x winnow.Tensor
function common.check_floats(name, x)
  if common.is_float(x) then return end
  common.fail('%s must hold floats, not %s; convert with to("float32")', name, x.dtype)
end

---@param a winnow.Tensor
---@param b winnow.Tensor
function common.check_alike(a, b)
  if a.dtype ~= b.dtype then
    common.fail("the dtypes %s and %s differ (convert one with to(dtype))", a.dtype, b.dtype)
  elseif a.device ~= b.device then
    common.fail("one tensor is on %s and another on %s; move one with to(device)", a.device, b.device)
  end
end

---A dimension counted from 1. As in the engine, a tensor with none takes 1 and -1.
---@param dim integer
---@param ndim integer
---@return integer
function common.dim(dim, ndim)
  ndim = math.max(ndim, 1)
  if dim == 0 or dim > ndim or dim < -ndim then
    common.fail("dimension %d is out of range 1 to %d, or -1 to -%d from the end", dim, ndim, ndim)
  end
  return dim < 0 and dim + ndim + 1 or dim
end

---16-bit floats as float32, for work of several steps that should round once.
---@param x winnow.Tensor
---@return winnow.Tensor
function common.widened(x) return x.dtype:find("float16", 1, true) and x:to("float32") or x end

---The Lua value of a reduction over everything. In a body that is a tensor, though its declared type is not.
---@param reduced any
---@return any
function common.item(reduced) return reduced:item() end

---A Source as a tensor on x's device.
---@param x winnow.Tensor
---@param source winnow.Tensor|number|boolean
---@return winnow.Tensor
function common.beside(x, source)
  if not wn.is_tensor(source) then return wn.tensor(source, { device = x.device }) end
  ---@cast source winnow.Tensor
  return source.device == "cpu" and source:to(x.device) or source
end

return common

-- PyTorch's spelling of x[key] = values.
local require = select(2, ...)
local common = require("winnow.composed.common")
local private = require("winnow.private")

local writes = {}

---@param input winnow.Tensor
---@param indices winnow.Tensor[]
---@param values any
---@param accumulate? boolean
---@return winnow.Tensor
function writes.index_put_(input, indices, values, accumulate)
  if #indices == 0 then common.fail("indices must hold at least one tensor") end
  if accumulate then
    private.accumulate(input, indices, values)
  else
    input[indices] = values
  end
  return input
end

---@param input winnow.Tensor
---@param ... any
---@return winnow.Tensor
function writes.index_put(input, ...) return writes.index_put_(input:clone(), ...) end

return writes

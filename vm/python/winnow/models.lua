-- The entry points behind winnow.cluster, save and load. Each takes one value and gives one.
local host = ...
local wn = require("winnow")

local budget = require("winnow.budget") -- a part of the module, so that comes first

local entries = {}

---A codebook matrix as plain tensors.
---@class python.Parts
---@field centroids winnow.Tensor
---@field codes winnow.Tensor packed
---@field shape integer[]
---@field group integer 0 for a single codebook

---Nil if its codebooks do not serve equal runs of rows.
---@param x winnow.Tensor
---@return python.Parts?
local function parts_of(x)
  local is_regular, group = pcall(x.group_size, x)
  if not is_regular then return nil end
  return { centroids = x:centroids(), codes = host.packed_codes(x), shape = x.shape, group = group or 0 }
end

---Chooses as scripts/cluster.lua does.
---@param request {matrices: winnow.Matrix[], bits: integer?}
---@return {bits: integer?, group: integer?}[] with no bits for a matrix that would not shrink
function entries.plan(request)
  local plans, bits = {}, request.bits
  if not bits then budget.allot_unseen(request.matrices, nil, 0) end
  for i, matrix in ipairs(request.matrices) do
    local x = matrix.x
    local plan = { bits = bits or matrix.bits, group = matrix.group or bits and budget.group_for(x, bits) }
    plans[i] = plan.bits and budget.bytes_of(x, plan.bits, plan.group) < budget.bytes_of(x) and plan or {}
  end
  return plans
end

---@param matrix {name: string, x: winnow.Tensor, bits: integer, group: integer?, hessian: winnow.Tensor?}
---@return python.Parts?
function entries.cluster(matrix)
  if not matrix.hessian then return parts_of(budget.cluster_unseen(matrix)) end
  local options = { group = matrix.group, hessian = matrix.hessian, keep_zeros = budget.is_pruned(matrix.x) }
  return parts_of(wn.cluster(matrix.x, 1 << matrix.bits, options))
end

---@param request {path: string, tensors: table<string, winnow.Tensor|python.Parts>}
function entries.save(request)
  local tensors = {}
  for name, x in pairs(request.tensors) do
    tensors[name] = wn.is_tensor(x) and x
      or host.codebook(x.centroids, x.codes, x.shape[1], x.shape[2], x.group)
  end
  wn.save(request.path, tensors, { metadata = { format = "pt" } })
end

---@param request {path: string, packable: table<string, boolean>} other codebooks are expanded
---@return table<string, winnow.Tensor|python.Parts>
function entries.load(request)
  local tensors = wn.load(request.path) --[[@as table]]
  for name, x in pairs(tensors) do
    tensors[name] = request.packable[name] and x:is_codebook() and x.ndim == 2 and parts_of(x) or x
  end
  return tensors
end

return entries

-- Magnitude pruning: zero the smallest weights of a layer.
local wn = require("winnow")

---@param weight winnow.Tensor
---@param sparsity number the share to zero; weights that tie with the last one go too
---@return winnow.Tensor pruned
local function prune(weight, sparsity)
  local count = math.floor(weight:numel() * sparsity)
  if count == 0 then return weight:clone() end
  local magnitude = weight:abs()
  local threshold = magnitude:flatten():kthvalue(count)
  return wn.where(magnitude:gt(threshold), weight, 0)
end

if ... then return prune end -- loaded as a module

wn.manual_seed(1)
local weight = wn.randn(512, 512)
for _, sparsity in ipairs({ 0, 0.5, 0.9, 0.99 }) do
  local pruned = prune(weight, sparsity)
  local kept, energy = pruned:count_nonzero(), (pruned:norm() / weight:norm()) ^ 2
  print(("sparsity %.2f: %6d weights keep %5.1f%% of the energy"):format(sparsity, kept, 100 * energy))
end

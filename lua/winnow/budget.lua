-- Choosing the bits and groups of a model's matrices, for a size. Each further bit quarters a matrix's
-- squared error, so bits go wherever that saves the most for its bytes.
local require = select(2, ...)
local wn = require("winnow.private").wn

local budget = {}

-- What centroids may add to each weight, in bits. Codebooks this small leave no room for clipping the few
-- huge weights that models depend on, and smaller ones gain less than the same bytes of codes would.
local CENTROID_BITS = 1 / 6

local MOST_BITS = 8

---@class winnow.Matrix
---@field name string
---@field x winnow.Tensor
---@field importance? number what its error costs, at equal bits
---@field bits? integer none if it stays as it is
---@field group? integer none for a single codebook

---@param tensors table<string, any>
---@return string[]
function budget.sorted_names(tensors)
  local names = {}
  for name in pairs(tensors) do
    names[#names + 1] = name
  end
  table.sort(names)
  return names
end

---How many weights should share a codebook.
---@param x winnow.Tensor
---@param bits integer
---@return number
local function codebook_length(x, bits) return (1 << bits) * 8 * x:element_size() / CENTROID_BITS end

---x with its leading dimensions merged while a row is too long for one codebook, as in a stack of matrices.
---@param x winnow.Tensor
---@return winnow.Tensor
function budget.rows_of(x)
  while x.ndim > 2 and x:numel() // #x > codebook_length(x, MOST_BITS) do
    x = x:flatten(1, 2)
  end
  return x
end

---A safe number of rows for each codebook, or nil if one serves all.
---@param x winnow.Tensor
---@param bits integer
---@return integer?
function budget.group_for(x, bits)
  local group = math.max(1, math.floor(codebook_length(x, bits) * #x / x:numel() + 0.5))
  return group < #x and group or nil
end

---What x takes in a file: as it is, or clustered.
---@param x winnow.Tensor
---@param bits? integer
---@param group? integer
---@return integer
function budget.bytes_of(x, bits, group)
  if not bits and x:is_codebook() then return budget.bytes_of(x:centroids()) + x:memory().index end
  if not bits then return x:numel() * x:element_size() end
  local codebooks = group and (#x - 1) // group + 1 or 1
  local numbers = not group and 0 or #x * (codebooks <= 1 << 8 and 1 or codebooks <= 1 << 15 and 2 or 4)
  return (x:numel() * bits + 7) // 8 + (codebooks << bits) * x:element_size() + numbers
end

---A bound on what a tensor adds to a file's header.
---@param name string
---@param x winnow.Tensor
---@param is_clustered boolean
---@return integer
function budget.header_bytes(name, x, is_clustered)
  local entry = #name + 80 + #table.concat(x.shape, ",")
  return is_clustered and 4 * entry + 30 or entry
end

---The same for a file's metadata and framing, where a character may take a six-byte escape.
---@param metadata? table<string, string>
---@return integer
function budget.metadata_bytes(metadata)
  local bytes = 80
  for key, value in pairs(metadata or {}) do
    bytes = bytes + 6 + #(key .. value):gsub('[%c"\\]', "escape")
  end
  return bytes
end

---Each way to give a matrix one more bit, or at last to keep it, the best first.
---@param matrices winnow.Matrix[]
---@return {matrix: winnow.Matrix, from: integer, to: integer?, cost: integer}[]
local function list_upgrades(matrices)
  local upgrades = {}
  for _, matrix in ipairs(matrices) do
    local x, worth = matrix.x, math.huge
    for bits = 1, matrix.bits and MOST_BITS or 0 do
      local larger = budget.bytes_of(x, bits + 1, budget.group_for(x, bits + 1))
      local to = bits < MOST_BITS and larger < budget.bytes_of(x) and bits + 1 or nil
      local cost = budget.bytes_of(x, to, to and budget.group_for(x, to))
        - budget.bytes_of(x, bits, budget.group_for(x, bits))
      worth = math.min(worth, matrix.importance * 4.0 ^ -bits / math.max(cost, 1))
      upgrades[#upgrades + 1] =
        { matrix = matrix, from = bits, to = to, cost = cost, worth = worth, order = #upgrades }
      if not to then break end
    end
  end
  table.sort(
    upgrades,
    function(a, b) return a.worth > b.worth or (a.worth == b.worth and a.order < b.order) end
  )
  return upgrades
end

---Sets each matrix's bits and group. A matrix of no importance stays at one bit.
---@param matrices winnow.Matrix[]
---@param bytes number the most in all
---@param overhead number the part of that which is not the matrices'
function budget.allot(matrices, bytes, overhead)
  local spent = overhead
  for _, matrix in ipairs(matrices) do
    local least, as_it_is =
      budget.bytes_of(matrix.x, 1, budget.group_for(matrix.x, 1)), budget.bytes_of(matrix.x)
    matrix.bits, spent = least < as_it_is and 1 or nil, spent + math.min(least, as_it_is)
  end
  if spent > bytes then
    error(
      ("%g MB is too small: with one bit a weight the file takes %.3f MB"):format(
        bytes / 1e6,
        spent / 1e6 + 0.0005
      ),
      0
    )
  end
  for _, upgrade in ipairs(list_upgrades(matrices)) do
    local matrix = upgrade.matrix
    if matrix.bits == upgrade.from and matrix.importance > 0 and spent + upgrade.cost <= bytes then
      matrix.bits, spent = upgrade.to, spent + upgrade.cost
    end
  end
  for _, matrix in ipairs(matrices) do
    matrix.group = matrix.bits and budget.group_for(matrix.x, matrix.bits)
  end
end

---- From the weights alone ----

-- The default size is a third of the matrices' own, within these bits a weight.
local DEFAULT_SHARE, LEAST_DEFAULT_BITS, MOST_DEFAULT_BITS = 1 / 3, 5, 6.5

-- A matrix with so many rows for each column is a vocabulary's embedding or classifier.
local TALL = 16

-- A column's mean needs so many rows to mean anything, and a constant column must not take every centroid.
local FEWEST_ROWS, MOST_COLUMN_WEIGHT = 64, 100

---@param x winnow.Tensor
---@return boolean
local function is_tall(x) return x.ndim == 2 and #x >= TALL * x:size(2) end

---@param x winnow.Tensor
---@return boolean
local function has_two_values(x)
  local values = x:lazy()
  return (values:eq(x:amin()) | values:eq(x:amax())):all()
end

---Sets bits and groups with no data to show what matters. Spare bits go first to a vocabulary's matrix, whose
---errors reach the output directly, and then to small matrices, of which each weight does more work.
---@param matrices winnow.Matrix[]
---@param bytes? number
---@param overhead number
function budget.allot_unseen(matrices, bytes, overhead)
  local default, typical = overhead, 1
  for _, matrix in ipairs(matrices) do
    typical = typical * matrix.x:numel() ^ (1 / #matrices)
  end
  for _, matrix in ipairs(matrices) do
    local x = matrix.x
    local is_mask = has_two_values(x)
    local bits =
      math.max(LEAST_DEFAULT_BITS, math.min(8 * x:element_size() * DEFAULT_SHARE, MOST_DEFAULT_BITS))
    local share = math.max(0.7, math.min((x:numel() / typical) ^ -0.25, 1.4))
    matrix.importance = is_mask and 0 or x:numel() * (is_tall(x) and 2 or share)
    default = default + (is_mask and budget.bytes_of(x, 1, budget.group_for(x, 1)) or x:numel() * bits / 8)
  end
  budget.allot(matrices, bytes or default, overhead)
end

---How much each weight's error is likely to matter. A model leans on its largest weights; and a column whose
---mean stands out from its spread usually meets a large input. Nil if x is zero or not finite.
---@param x winnow.Tensor
---@return winnow.Tensor?
local function likely_weights(x)
  local largest = math.max(x:amax(), -x:amin())
  if not (largest > 0 and largest < math.huge) then return nil end
  local values = (x:lazy():to("float64") / largest):to("float32")
  local squares = values:square()
  local weights = (squares / squares:mean() + 1):sqrt()
  if #x >= FEWEST_ROWS then
    local means = values:mean(1):square_()
    local variances = (squares:mean(1) - means):clamp_({ min = 1e-30 })
    weights = weights * ((means / variances):clamp_({ max = MOST_COLUMN_WEIGHT }) + 1)
  end
  return weights:to("bfloat16"):clone()
end

---@param x winnow.Tensor
---@return boolean
function budget.is_pruned(x) return x:count_nonzero() < 0.9 * x:numel() end

---Clusters a matrix with its bits and group. A pruned one keeps its zeros.
---@param matrix winnow.Matrix
---@return winnow.Tensor
function budget.cluster_unseen(matrix)
  local x = matrix.x
  local weights <close> = likely_weights(x)
  local is_pruned = budget.is_pruned(x)
  return wn.cluster(x, 1 << matrix.bits, { group = matrix.group, weights = weights, keep_zeros = is_pruned })
end

return budget

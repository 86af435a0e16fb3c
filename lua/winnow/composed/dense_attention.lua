-- Attention over padded batches, with PyTorch's arguments. The plain case is packed_attention's. Otherwise
-- queries go in blocks, which bounds the scores that exist at once and lets a causal block skip later keys.
local require = select(2, ...)
local common = require("winnow.composed.common")
local wn, fail, show = require("winnow.private").wn, common.fail, common.show

local attention = {}

-- A block has about so many scores, but enough queries to make its products efficient.
local BLOCK_SCORES, FEWEST_QUERIES = 1 << 20, 64
-- So few queries have few scores, and products of vectors are faster than the kernel.
local FEW_QUERIES = 4

---@param query winnow.Tensor
---@param key winnow.Tensor
---@param value winnow.Tensor
---@param enable_gqa? boolean
local function check_shapes(query, key, value, enable_gqa)
  common.check_floats("query", query)
  common.check_alike(query, key)
  common.check_alike(query, value)
  local has_ranks = math.min(query.ndim, key.ndim, value.ndim) >= (enable_gqa and 3 or 2)
  if not has_ranks or query:size(-1) ~= key:size(-1) or key:size(-2) ~= value:size(-2) then
    fail(
      "query %s, key %s and value %s must be [..., L, E], [..., S, E] and [..., S, V]",
      show(query),
      show(key),
      show(value)
    )
  end
  local heads, key_heads = query.shape[-3] or 1, key.shape[-3] or 1
  if not enable_gqa and heads ~= key_heads and heads ~= 1 and key_heads ~= 1 then
    fail("query has %d heads and key %d; to share keys among heads pass enable_gqa = true", heads, key_heads)
  end
  for _, x in ipairs(enable_gqa and { key, value } or {}) do
    if x:size(-3) == 0 or query:size(-3) % x:size(-3) ~= 0 then
      fail("the %d heads of query are no multiple of the %d of key or value", query:size(-3), x:size(-3))
    end
  end
end

---a times b, where with `is_grouped` each head of b serves several consecutive heads of a.
---@param a winnow.Tensor
---@param b winnow.Tensor
---@param is_grouped? boolean
---@return winnow.Tensor
local function multiply(a, b, is_grouped)
  if not is_grouped then return a:matmul(b) end
  local heads = b:size(-3)
  return a:unflatten(-3, { heads, a:size(-3) // heads }):matmul(b:unsqueeze(-3)):flatten(-4, -3)
end

---@param scores winnow.Tensor which this changes
---@param mask? winnow.Tensor
---@param first? integer the first query's position, if the attention is causal
---@return winnow.Tensor
local function weights_of(scores, mask, first)
  local seen = mask
  if mask and mask.dtype ~= "bool" then
    scores:add_(mask)
    seen = mask:ne(-math.huge)
  end
  if first then
    local earlier = wn.ones(scores:size(-2), scores:size(-1), { dtype = "bool", device = scores.device })
      :tril(first - 1)
    seen = seen and seen & earlier or earlier
  end
  return seen and scores:masked_softmax(seen:expand(scores.shape), -1) or scores:softmax(-1)
end

---A mask whose last two dimensions are the queries and the keys, in full.
---@param mask winnow.Tensor
---@param query winnow.Tensor
---@param keys integer
---@return winnow.Tensor
local function stretched(mask, query, keys)
  if mask.dtype ~= "bool" and not common.is_float(mask) then
    fail("attn_mask must hold bools or floats, not %s", mask.dtype)
  end
  local shape = { table.unpack(mask.shape, 1, mask.ndim - 2) }
  shape[#shape + 1] = query:size(-2)
  shape[#shape + 1] = keys
  return common.beside(query, mask):expand(shape)
end

---Whether nothing is empty and nothing broadcasts, so that the batch may count as further heads.
---@param query winnow.Tensor
---@param key winnow.Tensor
---@param value winnow.Tensor
---@param enable_gqa? boolean
---@return boolean
local function is_regular(query, key, value, enable_gqa)
  local function batch(x, inner) return table.concat(x.shape, " ", 1, x.ndim - inner) end
  local inner = enable_gqa and 3 or 2
  if query:numel() == 0 or value:numel() == 0 then return false end
  return batch(key, 2) == batch(value, 2) and batch(query, inner) == batch(key, inner)
end

---@param query winnow.Tensor
---@param key winnow.Tensor
---@param value winnow.Tensor
---@param options table
---@return winnow.Tensor
local function as_one_sequence(query, key, value, options)
  local function rows(x) return x:reshape(-1, x:size(-2), x:size(-1)):transpose(1, 2) end
  local shape = common.sizes(query)
  shape[#shape], options.key_lengths = value:size(-1), { key:size(-2) }
  local result <close> = wn.packed_attention(rows(query), rows(key), rows(value), { query:size(-2) }, options)
  return result:transpose(1, 2):contiguous():view(shape)
end

---@param query winnow.Tensor
---@param key winnow.Tensor
---@param value winnow.Tensor
---@param attn_mask? winnow.Tensor
---@param dropout_p? number
---@param is_causal? boolean
---@param scale? number
---@param enable_gqa? boolean
---@return winnow.Tensor
function attention.scaled_dot_product_attention(
  query,
  key,
  value,
  attn_mask,
  dropout_p,
  is_causal,
  scale,
  enable_gqa
)
  check_shapes(query, key, value, enable_gqa)
  dropout_p = dropout_p or 0
  if dropout_p ~= dropout_p or dropout_p < 0 or dropout_p > 1 then
    fail("dropout_p must be from 0 to 1, not %g", dropout_p)
  end
  local queries, keys, width = query:size(-2), key:size(-2), math.max(query:size(-1), 1)
  local is_plain = not attn_mask and dropout_p == 0 and (not is_causal or queries == keys)
  if is_plain and queries > FEW_QUERIES and is_regular(query, key, value, enable_gqa) then
    return as_one_sequence(query, key, value, { is_causal = is_causal, scale = scale })
  end
  local mask = attn_mask and stretched(attn_mask, query, keys)
  local scores_a_query = query:numel() / math.max(queries, 1) / width * keys
  local step = scores_a_query > 0 and math.max(math.floor(BLOCK_SCORES / scores_a_query), FEWEST_QUERIES)
    or queries + 1
  scale = scale or width ^ -0.5
  local blocks = {}
  for first = 1, math.max(queries, 1), step do
    local count = math.min(step, queries - first + 1)
    local visible = is_causal and math.min(keys, first + count - 1) or keys
    local scaled <close> = common.widened(query:narrow(-2, first, count)) * scale
    local scores <close> = multiply(scaled, key:narrow(-2, 1, visible):transpose(-1, -2), enable_gqa)
    local part = mask and mask:narrow(-2, first, count):narrow(-1, 1, visible)
    local weights <close> = weights_of(scores, part, is_causal and first or nil)
    blocks[#blocks + 1] = multiply(weights:dropout(dropout_p), value:narrow(-2, 1, visible), enable_gqa)
  end
  return (#blocks == 1 and blocks[1] or wn.cat(blocks, -2)):to(query.dtype)
end

return attention

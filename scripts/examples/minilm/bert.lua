-- A BERT encoder with mean pooling. The sentences' tokens are packed, so there is no padding anywhere.
-- Nothing here knows whether a weight is dense or a codebook view.
local wn = require("winnow")

local bert = {}

---@class minilm.Model
---@field weights table<string, winnow.Tensor>
---@field layers integer
---@field heads integer
---@field epsilon number
---@field longest integer the most pieces in a sentence
---@field device string

---@param config_path string
---@param weights_path string
---@param device string
---@return minilm.Model
function bert.load(config_path, weights_path, device)
  local file <close> = assert(io.open(config_path))
  local config = file:read("a") or ""
  local function setting(name)
    return tonumber(config:match('"' .. name .. '"%s*:%s*([%d.eE+-]+)'))
      or error(("%s does not give %s"):format(config_path, name), 0)
  end

  local weights = wn.load(weights_path, { device = device })
  if wn.is_tensor(weights) then error(weights_path .. " holds one tensor, not a model", 0) end
  local function complain(_, name) error(("%s has no tensor %s"):format(weights_path, name), 0) end
  return {
    weights = setmetatable(weights, { __index = complain }),
    layers = setting("num_hidden_layers"),
    heads = setting("num_attention_heads"),
    epsilon = setting("layer_norm_eps"),
    longest = setting("max_position_embeddings"),
    device = device,
  }
end

---@param model minilm.Model
---@param name string
---@return winnow.Tensor weight, winnow.Tensor bias
local function affine(model, name) return model.weights[name .. ".weight"], model.weights[name .. ".bias"] end

---@param model minilm.Model
---@param name string
---@param x winnow.Tensor [tokens, width]
---@return winnow.Tensor
local function layer_norm(model, name, x)
  local weight, bias = affine(model, name .. "LayerNorm")
  return x:layer_norm(x:size(2), weight, bias, model.epsilon)
end

---@param model minilm.Model
---@param name string
---@param x winnow.Tensor [tokens, width]
---@param lengths winnow.Tensor
---@return winnow.Tensor
local function layer(model, name, x, lengths)
  local function linear(part, input) return input:linear(affine(model, name .. part)) end
  local function heads(part) return linear("attention.self." .. part, x):view(#x, model.heads, -1) end
  local mixed = wn.packed_attention(heads("query"), heads("key"), heads("value"), lengths):flatten(2)
  x = layer_norm(model, name .. "attention.output.", linear("attention.output.dense", mixed):add_(x))
  local hidden = linear("intermediate.dense", x):gelu_()
  return layer_norm(model, name .. "output.", linear("output.dense", hidden):add_(x))
end

---@param model minilm.Model
---@param sentences integer[][] each one's pieces, as positions in the vocabulary
---@return winnow.Tensor embeddings [sentences, width], of length 1
function bert.embed(model, sentences)
  local all_pieces, counts = {}, {}
  for i, pieces in ipairs(sentences) do
    table.move(pieces, 1, #pieces, #all_pieces + 1, all_pieces)
    counts[i] = #pieces
  end
  local lengths, weights = wn.tensor(counts), model.weights
  local x = weights["embeddings.word_embeddings.weight"][wn.tensor(all_pieces)]
    + weights["embeddings.position_embeddings.weight"][wn.segment_positions(lengths)]
    + weights["embeddings.token_type_embeddings.weight"][1]
  x = layer_norm(model, "embeddings.", x)
  for number = 0, model.layers - 1 do
    x = layer(model, ("encoder.layer.%d."):format(number), x, lengths)
  end
  local means = x:segment_reduce("mean", lengths)
  return means / means:square():sum(2, { keepdim = true }):sqrt()
end

return bert

-- A decoder of the Llama family, from Hugging Face's files. Weights stay as they were saved, dense or
-- clustered and in any float dtype; activations are float32.
local files = require("llama.files")
local wn = require("winnow")

---@class llama.Model
---@field config table
---@field weights table<string, winnow.Tensor>
---@field head string the layer that gives logits
---@field frequencies winnow.Tensor the angle by which each pair of a head's features turns at each position
---@field products {int8: boolean} keywords for `linear`
---@field longest integer the most tokens in a sequence
local Model = {}
Model.__index = Model

Model.EMBEDDING = "model.embed_tokens"

---@class llama.Cache
---@field length integer
---@field [string] winnow.Tensor each layer's keys and values so far

---@param config table
---@return number[]
local function rotary_frequencies(config)
  local rope = config.rope_parameters or config.rope_scaling or {}
  local kind, theta = rope.rope_type or rope.type or "default", rope.rope_theta or config.rope_theta or 10000
  local width, frequencies = config.head_dim or config.hidden_size // config.num_attention_heads, {}
  for i = 1, width // 2 do
    local frequency = theta ^ (-2 * (i - 1) / width)
    local kept = ({ default = 1, linear = 0 })[kind] -- the share that is not slowed down
    if kind == "llama3" then
      local turns = rope.original_max_position_embeddings * frequency / (2 * math.pi)
      kept = (turns - rope.low_freq_factor) / (rope.high_freq_factor - rope.low_freq_factor)
    end
    if not kept then error(("rotary scaling of type %s is not supported"):format(kind), 0) end
    kept = math.max(0, math.min(kept, 1))
    frequencies[i] = frequency * (kept + (1 - kept) / (rope.factor or 1))
  end
  return frequencies
end

---@param folder string
---@return string
function Model.weights_path(folder)
  local index = folder .. "/model.safetensors.index.json"
  local file <close> = io.open(index)
  return file and index or folder .. "/model.safetensors"
end

---@param folder string
---@param path? string other weights than the folder's
---@param device? winnow.Device
---@return llama.Model
function Model.load(folder, path, device)
  local config = files.json(folder .. "/config.json")
  local kind, activation = config.model_type, config.hidden_act or "silu"
  if (kind ~= "llama" and kind ~= "mistral") or activation ~= "silu" then
    error(
      ("%s holds a %s model with %s; it must be llama or mistral with silu"):format(folder, kind, activation),
      0
    )
  end
  local weights = wn.load(path or Model.weights_path(folder), { device = device }) --[[@as table]]
  for name, x in pairs(weights) do
    if x.ndim == 1 then weights[name] = x:to("float32") end
  end
  return setmetatable({
    config = config,
    weights = weights,
    products = { int8 = true },
    head = config.tie_word_embeddings and Model.EMBEDDING or "lm_head",
    frequencies = wn.tensor(rotary_frequencies(config), { device = device }),
    longest = math.min(config.max_position_embeddings or 2048, config.sliding_window or math.maxinteger),
  }, Model)
end

---The same model with some fields or methods replaced.
---@param fields table
---@return llama.Model
function Model:with(fields) return setmetatable(fields, { __index = self }) end

---@param layer string
---@return winnow.Tensor
function Model:weight(layer)
  return self.weights[layer .. ".weight"] or error(("the weights lack %s.weight"):format(layer), 0)
end

---@param ids winnow.Tensor
---@return winnow.Tensor
function Model:embed(ids) return self:weight(Model.EMBEDDING)[ids]:to("float32", { copy = true }) end

---@param layer string
---@param x winnow.Tensor
---@return winnow.Tensor
function Model:linear(layer, x)
  return wn.linear(x, self:weight(layer), self.weights[layer .. ".bias"], self.products)
end

---@param layer string
---@param x winnow.Tensor
---@return winnow.Tensor
function Model:norm(layer, x)
  return x:rms_norm(x:size(-1), self:weight(layer), self.config.rms_norm_eps or 1e-6)
end

---Gives a function that splits rows into heads, and turns each by its position.
---@param first integer how many tokens came before
---@param count integer
---@return fun(x: winnow.Tensor): winnow.Tensor
function Model:rotation(first, count)
  local half, device = #self.frequencies, self.frequencies.device
  local angles = (wn.arange(count, { device = device }) + (first - 1)):view(count, 1, 1, 1) * self.frequencies
  local cos, sin = angles:cos(), wn.cat({ -angles:sin(), angles:sin() }, 3)
  return function(x)
    local halves = x:view(count, -1, 2, half)
    return (halves * cos + halves:flip(3) * sin):view(count, -1, 2 * half)
  end
end

---Appends rows to one of the cache's tensors, which doubles when it is full, and gives all its rows so far.
---@param cache llama.Cache
---@param name string
---@param rows winnow.Tensor
---@return winnow.Tensor
local function remember(cache, name, rows)
  local stored, length = cache[name], cache.length + #rows
  if not stored or #stored < length then
    cache[name] = wn.empty(2 * length, rows:size(2), rows:size(3), { device = rows.device })
    if stored then cache[name]:narrow(1, 1, #stored):copy_(stored) end
  end
  cache[name]:narrow(1, cache.length + 1, #rows):copy_(rows)
  return cache[name]:narrow(1, 1, length)
end

---@param layer string
---@param x winnow.Tensor
---@param rotate fun(x: winnow.Tensor): winnow.Tensor
---@param cache? llama.Cache
---@return winnow.Tensor
function Model:attention(layer, x, rotate, cache)
  local q, k = rotate(self:linear(layer .. ".q_proj", x)), rotate(self:linear(layer .. ".k_proj", x))
  local v = self:linear(layer .. ".v_proj", x):view(k.shape)
  if cache then
    k, v = remember(cache, layer .. ".k", k), remember(cache, layer .. ".v", v)
  end
  local mixed = wn.packed_attention(q, k, v, { #q }, { key_lengths = { #k }, is_causal = true })
  return self:linear(layer .. ".o_proj", mixed:view(#q, -1))
end

---@param layer string
---@param x winnow.Tensor
---@return winnow.Tensor
function Model:feed_forward(layer, x)
  local gate, up = self:linear(layer .. ".gate_proj", x), self:linear(layer .. ".up_proj", x)
  return self:linear(layer .. ".down_proj", gate:silu() * up)
end

---The last layer's state at each token. With a cache, the tokens follow those that it holds, and join them.
---@param ids winnow.Tensor
---@param cache? llama.Cache at first {length = 0}
---@return winnow.Tensor
function Model:states(ids, cache)
  local first = cache and cache.length or 0
  if first + #ids > self.longest then
    error(("the model takes at most %d tokens, not %d"):format(self.longest, first + #ids), 0)
  end
  local x, rotate = self:embed(ids), self:rotation(first, #ids)
  for number = 0, self.config.num_hidden_layers - 1 do
    local layer = "model.layers." .. number
    x = x + self:attention(layer .. ".self_attn", self:norm(layer .. ".input_layernorm", x), rotate, cache)
    x = x + self:feed_forward(layer .. ".mlp", self:norm(layer .. ".post_attention_layernorm", x))
  end
  if cache then cache.length = first + #ids end
  return self:norm("model.norm", x)
end

---@param states winnow.Tensor
---@return winnow.Tensor
function Model:logits(states) return self:linear(self.head, states) end

---An endless iterator over the tokens that follow a prompt: the likeliest, or drawn at a temperature.
---@param prompt integer[]
---@param temperature number
---@return fun(): integer
function Model:generate(prompt, temperature)
  local cache, ids = { length = 0 }, prompt
  return function()
    local logits = self:logits(self:states(wn.tensor(ids), cache):select(1, -1))
    ids = { temperature > 0 and (logits / temperature):softmax(1):multinomial(1):item() or logits:argmax() }
    return ids[1]
  end
end

return Model

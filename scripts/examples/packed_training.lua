-- Trains a small transformer encoder to tag tokens. The batch arrives padded and is packed once, as a view,
-- so no layer computes or stores anything for the padding, forward or backward.
local wn = require("winnow")

---@alias training.Affine { weight: winnow.Tensor, bias: winnow.Tensor }

---@class training.Model
---@field words winnow.Tensor
---@field positions winnow.Tensor
---@field layers table<string, training.Affine>[]
---@field norm training.Affine
---@field head training.Affine

---@param p training.Affine
---@param x winnow.Tensor
---@return winnow.Tensor
local function linear(p, x) return x:linear(p.weight, p.bias) end

---@param p training.Affine
---@param x winnow.Tensor
---@return winnow.Tensor
local function norm(p, x) return x:layer_norm(x:size(2), p.weight, p.bias) end

---@param model training.Model
---@param tokens winnow.Tensor [batch, time], positions in the vocabulary
---@param tags winnow.Tensor [batch, time]
---@param lengths winnow.Tensor [batch]
---@param heads integer
---@return winnow.Tensor|number loss the mean over the real tokens
local function loss(model, tokens, tags, lengths, heads)
  local x = model.words[tokens:pack(lengths)] + model.positions[wn.segment_positions(lengths)]
  for _, p in ipairs(model.layers) do
    local qkv = linear(p.qkv, norm(p.norm1, x)):view(#x, 3, heads, x:size(2) // heads)
    local mixed = wn.packed_attention(qkv:select(2, 1), qkv:select(2, 2), qkv:select(2, 3), lengths)
    x = x + linear(p.out, mixed:flatten(2))
    x = x + linear(p.down, linear(p.up, norm(p.norm2, x)):gelu())
  end
  return linear(model.head, norm(model.norm, x)):cross_entropy(tags:pack(lengths))
end

local step = wn.value_and_grad(loss)

if ... then return step end -- loaded as a module

local WORDS, TIME, WIDTH, HEADS = 12, 48, 32, 4

---@param inputs integer
---@param outputs integer
---@return training.Affine
local function new_linear(inputs, outputs)
  return { weight = wn.randn(outputs, inputs) / math.sqrt(inputs), bias = wn.zeros(outputs) }
end

---@return training.Affine
local function new_norm() return { weight = wn.ones(WIDTH), bias = wn.zeros(WIDTH) } end

wn.manual_seed(1)
local layer = {
  norm1 = new_norm(),
  qkv = new_linear(WIDTH, 3 * WIDTH),
  out = new_linear(WIDTH, WIDTH),
  norm2 = new_norm(),
  up = new_linear(WIDTH, 2 * WIDTH),
  down = new_linear(2 * WIDTH, WIDTH),
}
local model = {
  words = wn.randn(WORDS, WIDTH),
  positions = wn.randn(TIME, WIDTH),
  layers = { layer },
  norm = new_norm(),
  head = new_linear(WIDTH, WORDS),
}

-- Each token's tag is the first word of its sequence, which only attention can find.
local optimizer = wn.optim.adam({ lr = 0.01 })
for number = 1, 100 do
  local tokens, lengths = wn.randint(1, WORDS, { 16, TIME }), wn.randint(1, TIME, { 16 })
  local value, gradients = step(model, tokens, tokens:narrow(2, 1, 1):expand(16, TIME), lengths, HEADS)
  optimizer:step(model, gradients)
  if number == 1 or number % 25 == 0 then print(("step %3d: loss %.3f"):format(number, value)) end
end

-- A mixture of experts: each token goes to its two best experts, and a full expert turns tokens away.
local wn = require("winnow")

---@param tokens winnow.Tensor [count, width]
---@param router winnow.Tensor [width, experts]
---@param experts winnow.Tensor [experts, width, width]
---@param capacity integer the most tokens that one expert takes
---@return winnow.Tensor output [count, width]
---@return integer dropped how many choices were turned away
local function route(tokens, router, experts, capacity)
  local scores, choices = tokens:matmul(router):topk(2, 2)
  -- Transposed, so that every first choice queues ahead of every second choice.
  local order, lengths = wn.group_by(choices:t():flatten())
  local rank, token = wn.unravel_index(order[wn.segment_positions(lengths):le(capacity)], 2, #tokens)
  local results = wn.einsum("ni,nio->no", tokens[token], experts[choices[{ token, rank }]])
  local gated = results:lazy() * scores:softmax(2)[{ token, rank }]:unsqueeze(2)
  return tokens:zeros_like():index_add_(1, token, gated), #order - #token
end

if ... then return route end -- loaded as a module

wn.manual_seed(1)
local tokens, router, experts = wn.randn(1024, 64), wn.randn(64, 8) / 8, wn.randn(8, 64, 64) / 8
for _, capacity in ipairs({ 128, 256, 320 }) do
  local output, dropped = route(tokens, router, experts, capacity)
  local unserved = output:eq(0):all(2):sum()
  print(("capacity %d: %4d of 2048 choices dropped, %2d tokens unserved"):format(capacity, dropped, unserved))
end

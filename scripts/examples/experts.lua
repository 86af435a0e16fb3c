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
  local gates = scores:softmax(2)
  local output, dropped = wn.zeros_like(tokens), 0
  for e = 1, #experts do
    -- Transposed, so that every first choice queues ahead of every second choice.
    local rank, token = choices:t():eq(e):nonzero()
    dropped = dropped + math.max(#token - capacity, 0)
    rank, token = rank[{ { 1, capacity } }], token[{ { 1, capacity } }]
    local result = tokens[token]:matmul(experts[e])
    output:index_add_(1, token, result:lazy() * gates[{ token, rank }]:unsqueeze(2))
  end
  return output, dropped
end

if ... then return route end -- loaded as a module

wn.manual_seed(1)
local tokens, router, experts = wn.randn(1024, 64), wn.randn(64, 8) / 8, wn.randn(8, 64, 64) / 8
for _, capacity in ipairs({ 128, 256, 320 }) do
  local output, dropped = route(tokens, router, experts, capacity)
  local unserved = output:eq(0):all(2):sum()
  print(("capacity %d: %4d of 2048 choices dropped, %2d tokens unserved"):format(capacity, dropped, unserved))
end

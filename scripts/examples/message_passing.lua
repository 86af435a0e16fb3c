-- One layer of message passing on a graph with edge weights. Nothing of the size [edges, width] is stored.
local wn = require("winnow")

---Each node becomes the mean of the nodes that point to it, weighted by the edge and its ends' likeness.
---@param nodes winnow.Tensor [nodes, width]
---@param from winnow.Tensor [edges]
---@param to winnow.Tensor [edges]
---@param weights winnow.Tensor [edges], positive
---@return winnow.Tensor updated [nodes, width]; zeros for a node that nothing points to
local function pass_messages(nodes, from, to, weights)
  local senders = nodes[from]:lazy()
  local gates = (senders * nodes[to]):mean(2):sigmoid_():mul_(weights)
  local sums = nodes:zeros_like():index_add_(1, to, senders * gates:unsqueeze(2))
  local totals = wn.zeros(#nodes, { dtype = gates.dtype, device = gates.device }):index_add_(1, to, gates)
  return sums:div_(totals:clamp_(1e-12):unsqueeze(2))
end

if ... then return pass_messages end -- loaded as a module

wn.manual_seed(1)
local nodes, weights = wn.randn(5000, 64), wn.rand(100000)
local from, to = wn.randint(1, #nodes, { #weights }), wn.randint(1, #nodes, { #weights })
wn.reset_peak_memory()
local before = wn.memory().live
local updated = pass_messages(nodes, from, to, weights)
print(("%d messages took the nodes' spread from %.2f to %.2f"):format(#weights, nodes:std(), updated:std()))
print(
  ("that held %.1f MiB; the messages alone would take %.1f"):format(
    (wn.memory().peak - before) / 2 ^ 20,
    #weights * nodes:size(2) * nodes:element_size() / 2 ^ 20
  )
)

-- Beam search over a small attention decoder. The cache is written once and never moved: reordering the
-- beams reorders a table of ancestors, and each beam reads its own history through a view.
local wn = require("winnow")

---@param embedding winnow.Tensor [vocabulary, width]; token 1 starts every sequence
---@param positions winnow.Tensor [steps, width]
---@param head winnow.Tensor [width, vocabulary]
---@param beams integer
---@return winnow.Tensor tokens [beams, steps], the best first
---@return winnow.Tensor scores [beams], their log-probabilities
local function search(embedding, positions, head, beams)
  local device, width, steps = embedding.device, embedding:size(2), #positions
  local cache = wn.empty(steps, beams, width, { device = device })
  local tokens = wn.empty(steps, beams, { dtype = "int64", device = device })
  local times, slots = wn.arange(steps, { device = device }), wn.arange(beams, { device = device })
  -- ancestors[{b, t}] is the slot that beam b's sequence had at step t.
  local ancestors = wn.ones(beams, steps + 1, { dtype = "int64", device = device })
  local latest, scores = wn.ones_like(slots), wn.where(slots:eq(1), 0, -math.huge)
  for step = 1, steps do
    cache[step] = embedding[latest] + positions[step]
    local history = cache[{ times[{ { 1, step } }], ancestors[{ {}, { 1, step } }] }]
    local query = cache[step]:unsqueeze(2)
    local context = wn.scaled_dot_product_attention(query, history, history, { scale = 1 / width })
    local totals = context:squeeze(2):matmul(head):log_softmax(2):add_(scores:unsqueeze(2))
    local best, parents
    scores, best = totals:flatten():topk(beams)
    parents, latest = wn.unravel_index(best, totals.shape)
    tokens[step], ancestors = latest, ancestors:index_select(1, parents)
    ancestors[{ {}, step + 1 }] = slots
  end
  return tokens[{ times, ancestors[{ {}, { 2, -1 } }] }], scores
end

if ... then return search end -- loaded as a module

wn.manual_seed(1)
local tokens, scores = search(wn.randn(50, 16), wn.randn(10, 16), wn.randn(16, 50), 4)
for b, sequence in ipairs(tokens:tolist()) do
  print(("%7.3f  %s"):format(scores[b], table.concat(sequence, " ")))
end

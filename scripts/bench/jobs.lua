-- The examples as jobs: name -> function(inputs), which gives a table of outputs. Inputs and outputs are
-- named as in twins.py, which writes the former with positions already counted from 1.
local examples = debug.getinfo(1, "S").source:match("^@(.-)[^/]*$") .. "../examples/"

---@param name string
---@return function
local function example(name) return assert(loadfile(examples .. name .. ".lua"))(name) end

local joint, route, search = example("transducer"), example("experts"), example("beam_search")
local embedding_bag, prune = example("embedding_bag"), example("pruning")
local cross_entropy, nms = example("cross_entropy"), example("nms")
local pass_messages = example("message_passing")

---@type table<string, fun(inputs: table<string, winnow.Tensor>): table<string, winnow.Tensor|number>>
return {
  transducer = function(x)
    return { scores = joint(x.audio, x.audio_lengths, x.text, x.text_lengths, x.weight, x.bias) }
  end,
  experts = function(x)
    local output, dropped = route(x.tokens, x.router, x.experts, x.capacity:item())
    return { output = output, dropped = dropped }
  end,
  beam_search = function(x)
    local tokens, scores = search(x.embedding, x.positions, x.head, x.beams:item())
    return { token_ids = tokens, scores = scores }
  end,
  embedding_bag = function(x) return { means = embedding_bag(x.embedding, x.row_ids, x.lengths) } end,
  pruning = function(x) return { pruned = prune(x.weight, x.sparsity:item()) } end,
  cross_entropy = function(x) return { loss = cross_entropy(x.logits, x.target_ids, x.lengths) } end,
  message_passing = function(x)
    local updated = pass_messages(x.nodes, x.from_ids, x.to_ids, x.weights)
    return { updated = updated }
  end,
  nms = function(x) return { kept_ids = nms(x.boxes, x.scores, x.threshold:item()) } end,
}

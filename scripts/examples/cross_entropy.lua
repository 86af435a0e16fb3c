-- The cross-entropy loss of a padded batch. Padding is never read, so it may hold anything.
local wn = require("winnow")

---@param logits winnow.Tensor [batch, time, vocabulary]
---@param targets winnow.Tensor [batch, time], positions in the vocabulary
---@param lengths winnow.Tensor [batch]
---@return number loss the mean over the real tokens
local function cross_entropy(logits, targets, lengths)
  return logits:pack(lengths):cross_entropy(targets:pack(lengths))
end

if ... then return cross_entropy end -- loaded as a module

wn.manual_seed(1)
local targets, lengths = wn.randint(1, 1000, { 16, 64 }), wn.randint(8, 64, { 16 })
local logits = wn.zeros(16, 64, 1000)
local loss = cross_entropy(logits, targets, lengths)
print(("a model that guesses: loss %.3f (log 1000 is %.3f)"):format(loss, math.log(1000)))
logits:gather_view(3, targets:unsqueeze(3)):fill_(10)
print(("a model that knows:   loss %.3f"):format(cross_entropy(logits, targets, lengths)))

-- A speech transducer's joint network, run on the real (frame, label) pairs of a padded batch only.
local wn = require("winnow")

---@param audio winnow.Tensor [batch, frames, width], from the encoder
---@param audio_lengths winnow.Tensor
---@param text winnow.Tensor [batch, labels, width], from the predictor
---@param text_lengths winnow.Tensor
---@param weight winnow.Tensor [vocabulary, width]
---@param bias winnow.Tensor [vocabulary]
---@return winnow.Tensor log_probabilities [real pairs, vocabulary]
local function joint(audio, audio_lengths, text, text_lengths, weight, bias)
  local frames = wn.sequence_mask(audio_lengths, { maxlen = audio:size(2) })
  local labels = wn.sequence_mask(text_lengths, { maxlen = text:size(2) })
  local b, t, u = (frames:unsqueeze(3) & labels:unsqueeze(2)):nonzero()
  -- Both terms are views, so one pass makes the only tensor of this size.
  local hidden = audio[{ b, t }]:lazy() + text[{ b, u }]
  return hidden:relu():linear(weight, bias):log_softmax(2)
end

if ... then return joint end -- loaded as a module

wn.manual_seed(1)
local audio, text = wn.randn(8, 100, 64), wn.randn(8, 20, 64)
local scores =
  joint(audio, wn.randint(30, 100, { 8 }), text, wn.randint(5, 20, { 8 }), wn.randn(32, 64) / 8, wn.zeros(32))
print(("scored %d real pairs of the %d in the padded batch"):format(#scores, 8 * 100 * 20))
print(("the likeliest token has probability %.2f on average"):format(scores:amax(2):exp():mean()))

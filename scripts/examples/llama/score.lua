-- How well a model predicts a text, and how far its predictions are from another model's.
local wn = require("winnow")

local score = {}

score.WINDOW = 512

---Cuts a text's tokens into windows of one size, or gives one shorter window. Each starts as a text would.
---@param ids integer[]
---@param size integer
---@param first? integer the token that starts every text, and so `ids`
---@return winnow.Tensor windows [count, size]
function score.windows(ids, size, first)
  local tokens = wn.tensor(table.move(ids, first and 2 or 1, #ids, 1, {}), { dtype = "int64" })
  size = math.min(first and size - 1 or size, #tokens)
  if size < 2 then error("the text is too short to score", 0) end
  local windows = tokens:narrow(1, 1, #tokens // size * size):view(-1, size)
  return first and wn.cat({ wn.full({ #windows, 1 }, first), windows }, 2) or windows
end

---Means over every token but the first of each window.
---@param model llama.Model
---@param windows winnow.Tensor
---@param reference? llama.Model
---@param on_window? fun()
---@return number perplexity
---@return number divergence KL(reference || model)
---@return number reference_perplexity
function score.measure(model, windows, reference, on_window)
  local loss, divergence, reference_loss, length = 0, 0, 0, windows:size(2) - 1
  for w = 1, #windows do
    local ids, targets = windows[w]:narrow(1, 1, length), windows[w]:narrow(1, 2, length)
    local predicted <close> = model:logits(model:states(ids)):log_softmax(2)
    loss = loss + wn.nll_loss(predicted, targets)
    if reference then
      local wanted <close> = reference:logits(reference:states(ids)):log_softmax(2)
      reference_loss = reference_loss + wn.nll_loss(wanted, targets)
      divergence = divergence - predicted:sub_(wanted):mul_(wanted:exp_()):sum() / length
    end
    if on_window then on_window() end
  end
  return math.exp(loss / #windows), divergence / #windows, math.exp(reference_loss / #windows)
end

return score

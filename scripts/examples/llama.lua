-- Continues a prompt or scores a text with a Llama-family model, on dense or clustered weights.
package.path = (arg[0]:match("^.*/") or "") .. "?.lua;" .. package.path
local Model = require("llama.model")
local Tokenizer = require("llama.tokenizer")
local files = require("llama.files")
local score = require("llama.score")
local wn = require("winnow")

local options = require("winnow.options") -- a part of the module, so that comes first

---@type winnow.Command
local command = {
  name = "llama.lua",
  about = "Continues a prompt, or scores a text. MODEL_DIR holds config.json, tokenizer.json and the\n"
    .. "weights of a Llama-family model, such as HuggingFaceTB/SmolLM2-135M-Instruct.",
  arguments = { "MODEL_DIR" },
  options = {
    { name = "weights", value = "FILE", help = "other weights, such as those that cluster.lua wrote" },
    { name = "prompt", value = "TEXT", default = "Once upon a time", help = "the text to continue" },
    { name = "tokens", value = "N", integer = true, default = 64, help = "the most tokens to add" },
    { name = "temperature", value = "T", number = true, default = 0, help = "0 takes the likeliest token" },
    { name = "seed", value = "N", integer = true, help = "for a temperature above 0" },
    {
      name = "score",
      value = "FILE",
      help = "give this text's perplexity, and with --weights the KL divergence",
    },
    {
      name = "windows",
      value = "N",
      integer = true,
      default = 4,
      help = "the most windows of 512 tokens to score",
    },
    { name = "device", value = "NAME", default = "cpu", help = "cpu or cuda" },
  },
}

local given = options.parse(command, arg)
for name, least in pairs({ tokens = 1, windows = 1, temperature = 0 }) do
  if given[name] < least then
    options.fail(command, ("--%s must be at least %d, not %g"):format(name, least, given[name]), 2)
  end
end

---@param model llama.Model
---@param tokenizer llama.Tokenizer
local function print_score(model, tokenizer)
  local ids = tokenizer:encode(files.text(given.score))
  local windows =
    score.windows(ids, math.min(score.WINDOW, model.longest), tokenizer.first)[{ { 1, given.windows } }]
  local dense = given.weights and Model.load(given[1], nil, given.device)
  local perplexity, divergence, dense_perplexity = score.measure(model, windows, dense)
  print(("Perplexity %.4f on %d of the text's %d tokens"):format(perplexity, windows:numel(), #ids))
  if dense then
    print(("KL %.4f from the dense model, whose perplexity is %.4f"):format(divergence, dense_perplexity))
  end
end

---@param model llama.Model
---@param tokenizer llama.Tokenizer
local function print_continuation(model, tokenizer)
  if not utf8.len(given.prompt) then error("the prompt is not valid UTF-8", 0) end
  local prompt, ends, stop = tokenizer:encode(given.prompt), {}, model.config.eos_token_id
  if #prompt == 0 then error("the prompt is empty", 0) end
  for _, id in ipairs(type(stop) == "table" and stop or { stop }) do
    ends[id + 1] = true
  end
  if given.seed then wn.manual_seed(given.seed) end
  local next_token = model:generate(prompt, given.temperature)
  local id, count, start = next_token(), 0, wn.clock()
  io.write(given.prompt)
  while not ends[id] do
    io.write(tokenizer:decode(id)):flush()
    if count + 1 == given.tokens or #prompt + count == model.longest then break end
    id, count = next_token(), count + 1
  end
  print()
  if count > 0 then io.stderr:write(("%.1f tokens a second\n"):format(count / (wn.clock() - start))) end
end

options.guard(command, function()
  local model = Model.load(given[1], given.weights, given.device)
  local tokenizer = Tokenizer.load(given[1] .. "/tokenizer.json")
  if given.score then return print_score(model, tokenizer) end
  print_continuation(model, tokenizer)
end)

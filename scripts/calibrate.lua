-- Shrinks a Llama-family model to a size, using a text to keep its predictions close to the dense model's.
local here = arg[0]:match("^.*/") or ""
package.path = ("%s?.lua;%sexamples/?.lua;%s"):format(here, here, package.path)
local Model = require("llama.model")
local Progress = require("calibrate.progress")
local Tokenizer = require("llama.tokenizer")
local files = require("llama.files")
local score = require("llama.score")
local steps = require("calibrate.steps")
local wn = require("winnow")

local budget = require("winnow.budget") -- parts of the module, so that comes first
local options = require("winnow.options")

-- Short windows give many steps for their cost.
local WINDOW = 256
local HELD_OUT_WINDOWS = 8
local FEWEST_WINDOWS = 4
local DEFAULT_BITS = 4.5
local METADATA = { format = "pt" }

---@type winnow.Command
local command = {
  name = "calibrate.lua",
  about = "Clusters a Llama-family model for the inputs that its layers see on TEXT, and tunes the\n"
    .. "centroids against the dense model. A part of TEXT is held out for the closing scores.",
  arguments = { "MODEL_DIR", "TEXT", "OUT.safetensors" },
  options = {
    {
      name = "size",
      value = "MB",
      number = true,
      help = "the file's largest size (default: 4.5 bits a weight)",
    },
    {
      name = "windows",
      value = "N",
      integer = true,
      default = 32,
      help = "windows of 256 tokens for the Hessians",
    },
    {
      name = "steps",
      value = "N",
      integer = true,
      default = 24,
      help = "steps of tuning, on one window each",
    },
  },
}

local given = options.parse(command, arg)
local folder, text_path, out_path = given[1], given[2], given[3]

local function check_command_line()
  for name, least in pairs({ windows = 1, steps = 0 }) do
    if given[name] < least then
      options.fail(command, ("--%s must be at least %d, not %d"):format(name, least, given[name]), 2)
    end
  end
  if not out_path:lower():find("%.safetensors$") then
    options.fail(command, out_path .. " must be a .safetensors file", 2)
  end
  options.check_writable(command, out_path)
end

---`count` of the windows in a fixed random order, with repeats only once all have been taken.
---@param windows winnow.Tensor
---@param first integer how many to pass over
---@param count integer
---@return winnow.Tensor
local function take(windows, first, count) return windows[(wn.arange(count) + (first - 1)) % #windows + 1] end

---@param model llama.Model
---@return winnow.Tensor for_hessians, winnow.Tensor for_tuning, winnow.Tensor held_out
local function read_text(model)
  local tokenizer, size = Tokenizer.load(folder .. "/tokenizer.json"), math.min(WINDOW, model.longest)
  local ids = tokenizer:encode(files.text(text_path))
  if #ids < FEWEST_WINDOWS * size then
    error(
      ("%s has %d tokens, but calibration needs at least %d"):format(text_path, #ids, FEWEST_WINDOWS * size),
      0
    )
  end
  local windows = score.windows(ids, size, tokenizer.first)
  wn.manual_seed(1)
  windows = windows[wn.randperm(#windows)]
  local held = math.min(HELD_OUT_WINDOWS, #windows // FEWEST_WINDOWS)
  local rest = windows:narrow(1, held + 1, #windows - held)
  local observed = math.min(given.windows, #rest)
  return take(rest, 0, observed), take(rest, observed, given.steps), windows:narrow(1, 1, held)
end

local function calibrate()
  local model = Model.load(folder)
  local tensors = wn.load(Model.weights_path(folder), { mmap = true }) --[[@as table]]
  if model.head == Model.EMBEDDING then tensors["lm_head.weight"] = nil end
  local matrices, overhead, count = {}, budget.metadata_bytes(METADATA), 0
  for _, name in ipairs(budget.sorted_names(tensors)) do
    local x = tensors[name]
    if x.ndim == 2 then
      matrices[#matrices + 1], count = { name = name, x = x, importance = 1 }, count + x:numel()
    end
    overhead = overhead
      + budget.header_bytes(name, x, x.ndim == 2)
      + (x.ndim == 2 and 0 or budget.bytes_of(x))
  end
  local bytes = given.size and given.size * 1e6 or count * DEFAULT_BITS / 8 + overhead
  budget.allot(matrices, bytes, overhead) -- refuses an impossible size before the work begins
  local for_hessians, for_tuning, held_out = read_text(model)

  local progress = Progress.new(#for_hessians * 3.5 + steps.CLUSTERING_COST + #for_tuning * 4 + #held_out * 2)
  local statistics = steps.observe(model, for_hessians, progress:stage("Hessians", 3.5))
  local clustered = steps.cluster(matrices, statistics, bytes, overhead, progress:stage("clustering", 1))
  for name, x in pairs(clustered) do
    tensors[name] = x
  end
  steps.tune(model, tensors, for_tuning, progress:stage("tuning", 4))
  wn.save(out_path, tensors, { metadata = METADATA })

  local small = Model.load(folder, out_path)
  local perplexity, divergence, dense_perplexity =
    score.measure(small, held_out, model, progress:stage("scoring", 2))
  progress:finish()
  local file <close> = assert(io.open(out_path, "rb"))
  local size = file:seek("end")
  print(("Wrote %s: %.2f MB, %.2f bits a weight"):format(out_path, size / 1e6, 8 * size / count))
  local summary = "On %d held-out tokens: perplexity %.2f (dense: %.2f), KL %.4f"
  print(summary:format(held_out:numel(), perplexity, dense_perplexity, divergence))
end

check_command_line()
options.guard(command, calibrate)

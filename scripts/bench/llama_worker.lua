-- winnow's side of llama_race.py:
--   prepare MODEL_DIR CALIBRATION_TEXT SCORED_TEXT OUT
--   time MODEL_DIR WEIGHTS
package.path = (arg[0]:match("^.*/") or "") .. "../examples/?.lua;" .. package.path
local Model = require("llama.model")
local Tokenizer = require("llama.tokenizer")
local files = require("llama.files")
local score = require("llama.score")
local wn = require("winnow")

local SCORED_WINDOWS, CALIBRATION_WINDOWS, DECODED = 4, 16, 64

---Saves the windows to score, and each layer's mean squared inputs: llama.cpp's importance matrix.
---@param folder string
---@param calibration_text string
---@param scored_text string
---@param out string
local function prepare(folder, calibration_text, scored_text, out)
  local model, tokenizer = Model.load(folder), Tokenizer.load(folder .. "/tokenizer.json")
  local function windows_of(path)
    return score.windows(tokenizer:encode(files.text(path)), score.WINDOW, tokenizer.first)
  end
  local saved, windows =
    { windows = windows_of(scored_text)[{ { 1, SCORED_WINDOWS } }] - 1 }, windows_of(calibration_text)
  local function observe(layer, x)
    saved[layer .. ".weight"] = x:square():mean(1) / CALIBRATION_WINDOWS + (saved[layer .. ".weight"] or 0)
  end
  local observed = model:with({
    linear = function(_, layer, x)
      observe(layer, x)
      return model:linear(layer, x)
    end,
  })
  for w = 1, CALIBRATION_WINDOWS do
    observe(model.head, observed:states(windows[w * #windows // CALIBRATION_WINDOWS]))
  end
  wn.save(out, saved)
end

---For each line of input, prints tokens a second: decoding after one token, or reading a prompt of 512.
---@param folder string
---@param weights string
local function time(folder, weights)
  local model = Model.load(folder, weights)
  for job in io.lines() do
    local is_prompt = job == "prompt"
    local next_token = model:generate(wn.arange(is_prompt and score.WINDOW or 1):tolist(), 0)
    local start = wn.clock()
    for _ = 1, is_prompt and 1 or DECODED do
      next_token()
    end
    io.write((is_prompt and score.WINDOW or DECODED) / (wn.clock() - start), "\n"):flush()
  end
end

local jobs = { prepare = prepare, time = time }
jobs[arg[1]](table.unpack(arg, 2))

-- Trains a small language model on any text: an embedding table over the last few bytes, then routed experts.
local wn = require("winnow")

local options = require("winnow.options")

local CONTEXT, WIDTH, HIDDEN, EXPERTS, BYTES, BATCH = 8, 64, 64, 16, 256, 256
local RATE, BALANCE, MOST_NORM = 4e-3, 0.01, 1

local model = {}

-- The table has a row for each byte at each position in the context.
local first_rows = wn.arange(0, CONTEXT - 1) * BYTES

---@return table params
function model.new()
  return {
    table = wn.randn(CONTEXT * BYTES, WIDTH) * 0.1,
    router = wn.randn(EXPERTS, WIDTH) / WIDTH ^ 0.5,
    experts = {
      up = wn.randn(EXPERTS, WIDTH, HIDDEN) / WIDTH ^ 0.5,
      down = wn.randn(EXPERTS, HIDDEN, WIDTH) / HIDDEN ^ 0.5,
    },
    head = { weight = wn.randn(BYTES, WIDTH) * 0.01, bias = wn.zeros(BYTES) },
  }
end

---@param p table
---@param contexts winnow.Tensor [batch, CONTEXT] of bytes, from 1
---@return winnow.Tensor logits
---@return winnow.Tensor shares of each expert
local function predict(p, contexts)
  local h = p.table[contexts + first_rows]:sum(2)
  local shares = wn.linear(h, p.router):softmax(2)
  local gate, expert = shares:max(2)
  -- Each vector meets its own expert's weights, which are never copied.
  local mixed = h:unsqueeze(2):bmm(p.experts.up[expert]):relu():bmm(p.experts.down[expert]):squeeze(2)
  return wn.linear(h + mixed:lazy() * gate:unsqueeze(2), p.head.weight, p.head.bias), shares
end

local loss_and_gradient = wn.value_and_grad(function(p, windows)
  local logits, shares = predict(p, windows:narrow(2, 1, CONTEXT))
  local loss = wn.cross_entropy(logits, windows:select(2, -1))
  -- Least when the experts are used evenly.
  return loss + shares:mean(1):square():sum() * (BALANCE * EXPERTS), loss
end)

---A batch depends on the step's number alone, so a resumed run sees what an unbroken one would.
---@param text winnow.Tensor
---@param step integer
---@return winnow.Tensor windows [BATCH, CONTEXT + 1] of bytes, from 1
function model.batch(text, step)
  wn.manual_seed(step)
  local windows = text:unfold(1, CONTEXT + 1, 1)
  return windows[wn.randint(1, #windows, { BATCH })]:to("int64") + 1
end

---@return table
function model.optimizer() return wn.optim.adam({ lr = RATE }) end

---@param params table
---@param optimizer table
---@param windows winnow.Tensor
---@return number loss
function model.step(params, optimizer, windows)
  local _, grads, loss = loss_and_gradient(params, windows)
  wn.optim.clip_grad_norm_(grads, MOST_NORM)
  optimizer:step(params, grads)
  return loss
end

---@param path string
---@return winnow.Tensor uint8
function model.read(path)
  local file <close> = assert(io.open(path, "rb"))
  local pieces = { wn.zeros(0, { dtype = "uint8" }) }
  for piece in file:lines(1 << 16) do
    if piece:find("\0", 1, true) then error(path .. " has zero bytes; unpack it, or save it as UTF-8", 0) end
    pieces[#pieces + 1] = wn.tensor({ piece:byte(1, -1) }, { dtype = "uint8" })
  end
  local text = wn.cat(pieces)
  if #text <= CONTEXT then
    error(("%s has %d bytes; it needs at least %d"):format(path, #text, CONTEXT + 1), 0)
  end
  return text
end

-- `require` passes a module its name and its path.
if (...) == "train_experts" and select("#", ...) == 2 then return model end

---@param params table
---@param text winnow.Tensor
---@param length integer
---@return string
local function sample(params, text, length)
  local bytes = text:narrow(1, 1, CONTEXT):tolist()
  for i = 1, length do
    local logits = predict(params, wn.tensor({ table.move(bytes, i, i + CONTEXT - 1, 1, {}) }) + 1)
    bytes[#bytes + 1] = (logits[1] / 0.8):softmax(1):multinomial(1)[1] - 1
  end
  for i, byte in ipairs(bytes) do
    bytes[i] = string.char(byte)
  end
  -- A model of bytes can spell what is no character.
  return (
    table.concat(bytes):gsub("[\0-\8\11-\31\127]", ""):gsub(
      "[\128-\255][\128-\191]*",
      function(character) return utf8.len(character) and character or "\u{FFFD}" end
    )
  )
end

---@param losses number[]
local function draw_curve(losses)
  local columns, rows = math.min(#losses, 64), 10
  local parts = {}
  for i, part in ipairs(wn.tensor(losses):chunk(columns)) do
    parts[i] = part:mean()
  end
  local low, high = math.min(table.unpack(parts)), math.max(table.unpack(parts))
  for row = rows, 1, -1 do
    local level, line = low + (high - low) * (row - 1) / (rows - 1), {}
    for i, loss in ipairs(parts) do
      line[i] = (row == 1 or loss >= level - (high - low) / (2 * rows)) and "#" or " "
    end
    print((("%6.2f |%s"):format(level, table.concat(line)):gsub(" +$", "")))
  end
  print(("       +%s %d steps"):format(("-"):rep(#parts), #losses))
end

---@param path string
---@param params table
---@param optimizer table
---@param losses number[]
local function save(path, params, optimizer, losses)
  wn.save(
    path,
    wn.tree.flatten({ params = params, optimizer = optimizer:state(), losses = wn.tensor(losses) })
  )
end

---@param path string
---@param optimizer table
---@return table params
---@return number[] losses
local function resume(path, optimizer)
  local saved = wn.tree.unflatten((wn.load(path)))
  if not (saved.params and saved.optimizer and saved.losses) then
    error(path .. " is no checkpoint of this script", 0)
  end
  optimizer:load_state(wn.tree.flatten(saved.optimizer))
  return saved.params, saved.losses:tolist()
end

---@type winnow.Command
local command = {
  name = "train_experts.lua",
  about = "Trains a small language model with routed experts on a text, and samples from it.",
  arguments = { "TEXT_FILE" },
  options = {
    { name = "steps", value = "N", integer = true, default = 3000, help = "train until step N" },
    { name = "checkpoint", value = "FILE", default = "experts.safetensors", help = "save here as it goes" },
    { name = "resume", help = "go on from the checkpoint" },
    { name = "sample", value = "N", integer = true, default = 300, help = "end with N bytes of text" },
  },
}

local given = options.parse(command, arg)
options.guard(command, function()
  if given.steps < 1 then error("--steps must be at least 1, not " .. given.steps, 0) end
  wn.manual_seed(0)
  local text, params, optimizer, losses = model.read(given[1]), model.new(), model.optimizer(), {}
  if given.resume then
    params, losses = resume(given.checkpoint, optimizer)
  end
  local first, started, every = #losses + 1, wn.clock(), math.max(given.steps // 10, 1)
  for step = first, given.steps do
    losses[step] = model.step(params, optimizer, model.batch(text, step))
    if step % every == 0 or step == given.steps then
      save(given.checkpoint, params, optimizer, losses)
      local each, recent = (wn.clock() - started) / (step - first + 1), wn.tensor(losses)[{ { -every, -1 } }]
      local report = "step %5d of %d   loss %.3f   %.1f ms a step   %.0f s left"
      print(report:format(step, given.steps, recent:mean(), each * 1e3, each * (given.steps - step)))
    end
  end
  draw_curve(losses)
  print(("The checkpoint is %s.\n"):format(given.checkpoint))
  wn.manual_seed(#losses)
  print(sample(params, text, given.sample))
end)

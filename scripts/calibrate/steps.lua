-- The three steps of calibration. To second order, an error e in row i of a layer's weights costs
-- rows[i] * e H e' of the model's loss, where H sums the layer's inputs as x'x, and both H's tokens and the
-- rows are weighted by the loss's squared gradients at the layer's outputs.
local Model = require("llama.model")
local wn = require("winnow")

local budget = require("winnow.budget") -- a part of the module, so that comes first

local steps = {}

---Clustering takes about as long as so many windows take to pass through the model.
steps.CLUSTERING_COST = 80

-- Adam's step for a centroid, as a share of its codebook's typical gap; for a vector, of its typical size.
local CENTROID_RATE, VECTOR_RATE = 0.01, 0.001

---@class calibrate.Statistics
---@field hessian winnow.Tensor
---@field rows winnow.Tensor
---@field weight number the sum of the tokens' weights in the Hessian

---A few tokens have huge gradients. Weighing by their root keeps the others from being drowned.
---@param statistics table<string, calibrate.Statistics>
---@param layer string
---@param x winnow.Tensor
---@param gradient winnow.Tensor
local function add_tokens(statistics, layer, x, gradient)
  local squares <close> = gradient:square()
  local weights = squares:sum(2, { keepdim = true }):sqrt()
  local hessian <close> = (x * weights):t():matmul(x)
  local sums = statistics[layer] or { hessian = hessian:zeros_like(), rows = 0, weight = 0 }
  statistics[layer] = {
    hessian = sums.hessian:add_(hessian),
    rows = sums.rows + squares:sum(1),
    weight = sums.weight + weights:sum(),
  }
end

---Gradients at the outputs are those of zeros that are added there.
---@param model llama.Model
---@param windows winnow.Tensor
---@param advance fun()
---@return table<string, calibrate.Statistics> by tensor name
function steps.observe(model, windows, advance)
  local length, statistics, inputs = windows:size(2) - 1, {}, {}
  local probes = { lookup = wn.zeros(length, model.config.hidden_size) }
  for name, x in pairs(model.weights) do
    local layer = name:match("^(.*)%.weight$")
    if x.ndim == 2 and (layer == model.head or layer:find("_proj$")) then
      probes[layer] = wn.zeros(length, #x)
    end
  end
  local gradients_of = wn.grad(function(zeros, ids)
    local probed = model:with({
      embed = function(_, tokens) return model:embed(tokens) + zeros.lookup end,
      linear = function(_, layer, x)
        inputs[layer] = x:detach()
        return model:linear(layer, x) + zeros[layer]
      end,
    })
    local logits = probed:logits(probed:states(ids:narrow(1, 1, length)))
    return wn.cross_entropy(logits, ids:narrow(1, 2, length), { reduction = "sum" })
  end)
  local of_lookup = 0
  for w = 1, #windows do
    local gradients = gradients_of(probes, windows[w])
    for layer, x in pairs(inputs) do
      add_tokens(statistics, layer .. ".weight", x, gradients[layer])
    end
    of_lookup = of_lookup + gradients.lookup:t():matmul(gradients.lookup)
    advance()
  end
  for _, sums in pairs(statistics) do
    sums.hessian:mul_(sums.rows:sum() / math.max(sums.weight, 1e-30))
  end
  -- A row of the embedding is also an output, whose error the loss meets through its gradient.
  local tied, tokens = statistics[Model.EMBEDDING .. ".weight"], #model:weight(Model.EMBEDDING)
  local rows = tied and tied.rows
    or wn.zeros(tokens):index_add_(1, windows:flatten(), wn.ones(windows:numel()))
  statistics[Model.EMBEDDING .. ".weight"] =
    { hessian = of_lookup + (tied and tied.hessian or 0), rows = rows }
  return statistics
end

---@param matrix winnow.Matrix
---@param statistics calibrate.Statistics
---@return winnow.Tensor clustered, winnow.Tensor row_weights
local function cluster_matrix(matrix, statistics)
  -- Rows that this text left idle must still serve others.
  local rows = (statistics.rows / math.max(statistics.rows:mean(), 1e-30) + 0.25):sqrt():unsqueeze(2)
  if not matrix.bits then return matrix.x, rows end
  return wn.cluster(
    matrix.x,
    1 << matrix.bits,
    { group = matrix.group, hessian = statistics.hessian, weights = rows }
  ),
    rows
end

---What the loss would grow by at 0 bits, if each bit quarters it. Some rows at 4 bits stand for all.
---@param x winnow.Tensor
---@param statistics calibrate.Statistics
---@return number
local function importance_of(x, statistics)
  local SAMPLE, BITS = 96, 4
  local share = statistics.rows / math.max(statistics.rows:sum(), 1e-30)
  local picked = share:cumsum(1):searchsorted((wn.arange(SAMPLE) - 0.5) / SAMPLE):clamp(1, #x)
  local sample = x[picked]:to("float32")
  local errors = wn.cluster(sample, 1 << BITS, { group = 1, hessian = statistics.hessian }) - sample
  return (errors:matmul(statistics.hessian) * errors):sum() / SAMPLE * 4 ^ BITS
end

---Gives bits to the matrices that the loss is most sensitive to, and clusters each for its Hessian.
---@param matrices winnow.Matrix[]
---@param statistics table<string, calibrate.Statistics>
---@param bytes number
---@param overhead number the part of `bytes` that is not the matrices'
---@param advance fun(steps: number)
---@return table<string, winnow.Tensor>
function steps.cluster(matrices, statistics, bytes, overhead, advance)
  local count, clustered = 0, {}
  for _, matrix in ipairs(matrices) do
    count = count + matrix.x:numel()
  end
  for _, matrix in ipairs(matrices) do
    local own = statistics[matrix.name] or error(("the model does not use %s"):format(matrix.name), 0)
    matrix.importance = importance_of(matrix.x, own)
    advance(0.25 * steps.CLUSTERING_COST / #matrices)
  end
  budget.allot(matrices, bytes, overhead)
  for _, matrix in ipairs(matrices) do
    clustered[matrix.name] = cluster_matrix(matrix, statistics[matrix.name])
    statistics[matrix.name] = nil
    advance(0.75 * steps.CLUSTERING_COST * matrix.x:numel() / count)
  end
  return clustered
end

---How far one unit of a tuned parameter moves each value of a tensor; nil if it is not tuned.
---@param x winnow.Tensor
---@return winnow.Tensor? start, winnow.Tensor|number? unit
local function tunable(x)
  if x:is_codebook() then
    local centroids = x:centroids():to("float32")
    local gaps = centroids:size(-1) > 1 and centroids:diff(1, -1):median(-1, { keepdim = true }) or 0
    return centroids, gaps * CENTROID_RATE
  end
  if x.ndim == 1 then return x:to("float32"), x:to("float32"):abs():median() * VECTOR_RATE end
end

---Moves centroids and vectors to lower the KL divergence from the dense model. Replaces them in `tensors`.
---@param model llama.Model
---@param tensors table<string, winnow.Tensor>
---@param windows winnow.Tensor
---@param advance fun()
function steps.tune(model, tensors, windows, advance)
  local starts, units, moves = {}, {}, {}
  for name, x in pairs(tensors) do
    starts[name], units[name] = tunable(x)
    moves[name] = starts[name] and starts[name]:zeros_like()
  end
  ---@param name string
  ---@param move winnow.Tensor
  ---@param dtype winnow.Dtype
  local function moved(name, move, dtype)
    local values = (starts[name] + move * units[name]):to(dtype)
    return tensors[name]:is_codebook() and tensors[name]:with_centroids(values) or values
  end
  local gradients_of = wn.grad(function(tracked, ids, wanted)
    local weights = setmetatable({}, { __index = tensors })
    for name, move in pairs(tracked) do
      weights[name] = moved(name, move, "float32")
    end
    local small = model:with({ weights = weights })
    return wn.cross_entropy(small:logits(small:states(ids)), wanted)
  end)
  local optimizer = wn.optim.adam({ lr = 1, betas = { 0.9, 0.99 }, eps = 1e-12 })
  for step = 1, #windows do
    local wanted <close> = model:logits(model:states(windows[step])):softmax(2)
    optimizer.lr = math.min(step / 5, 1) * (1 - (step - 1) / #windows)
    optimizer:step(moves, gradients_of(moves, windows[step], wanted))
    advance()
  end
  for name, move in pairs(moves) do
    tensors[name] = moved(name, move, tensors[name].dtype)
  end
end

return steps

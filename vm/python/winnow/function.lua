-- The entry points behind a winnow.Function. Each takes one value and gives one.
local wn = require("winnow")

local grad, tree = require("winnow.grad"), require("winnow.tree") -- parts of the module, so that comes first

local entries = {}

---@type function
local user_function

---@type table<integer, function> pullbacks
local graphs = {}

---@class python.Request
---@field arguments any[]
---@field count integer
---@field parameters winnow.Tensor[] those tensors of the arguments that need a gradient
---@field seed integer? for the random numbers of this call
---@field graph integer the number under which to keep the pullback

---Each result in a list of its own, so that nil survives, with expressions evaluated.
---@param ... any
---@return any[][]
local function as_results(...)
  local results = {}
  for i = 1, select("#", ...) do
    results[i] = { (select(i, ...)) }
  end
  return tree.map(results, function(x)
    if not wn.is_lazy(x) then return x end
    return x.ndim > 0 and x:clone() or x:unsqueeze(1):clone():view({})
  end)
end

---@param request {[1]: string, [2]: integer} the source, and a seed
---@return string[]? problem its kind, and a message
function entries.start(request)
  _G.wn = wn
  math.randomseed(request[2])
  local chunk, message = load(request[1], "=<lua>", "t")
  if not chunk then return { "syntax", message } end
  user_function = chunk()
  if type(user_function) == "function" then return nil end
  return { "result", "function: the source must return a function, not " .. type(user_function) }
end

---@param seed integer
local function set_seed(seed)
  wn.manual_seed(seed)
  math.randomseed(seed)
end

---@return string
local function next_draws() return ("%d %d"):format(wn.randint(1 << 62, { 1 })[1], math.random(0)) end

---@param request python.Request
---@param arguments any[]
---@return {results: any[][], used_seed: boolean?}
local function call(request, arguments)
  if request.seed then set_seed(request.seed) end
  local reply = { results = as_results(user_function(table.unpack(arguments, 1, request.count))) }
  if request.seed then
    local draws = next_draws()
    set_seed(request.seed)
    reply.used_seed = draws ~= next_draws()
  end
  return reply
end

---@param request python.Request
---@return table
function entries.call(request) return call(request, request.arguments) end

---@param request python.Request
---@return table
function entries.record(request)
  local reply, outputs, is_output = {}, {}, {}
  graphs[request.graph] = grad.pullback_of_list(function(parameters)
    local tracked = {}
    for i, x in ipairs(request.parameters) do
      tracked[x] = parameters[i]
    end
    reply = call(request, tree.map(request.arguments, function(x) return tracked[x] or x end))
    tree.map(reply.results, function(x)
      if tree.is_float(x) and not is_output[x] then
        outputs[#outputs + 1], is_output[x] = x, true
      end
      return x
    end)
    return outputs
  end, request.parameters)
  reply.outputs = outputs
  return reply
end

---@param request {[1]: integer, [2]: table<integer, winnow.Tensor>} a graph, and some outputs' gradients
---@return winnow.Tensor[]
function entries.pull_back(request) return graphs[request[1]](request[2]) end

---@param graph integer
function entries.forget(graph) graphs[graph] = nil end

return entries

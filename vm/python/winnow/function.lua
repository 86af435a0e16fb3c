-- The entry points behind a winnow.Function. Each takes one value and gives one.
local wn = require("winnow")

local tree = require("winnow.tree") -- a part of the module, so that comes first

local entries = {}

---@type function
local user_function

---@type table<integer, function> pullbacks
local graphs = {}

---@class python.Request
---@field arguments any[]
---@field count integer
---@field parameters winnow.Tensor[] those tensors of the arguments that need a gradient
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

---@param request python.Request
---@return table
function entries.call(request)
  return { results = as_results(user_function(table.unpack(request.arguments, 1, request.count))) }
end

---A tape has one result, so several are joined.
---@param tensors winnow.Tensor[]
---@return winnow.Tensor|number
local function joined(tensors)
  if #tensors <= 1 then return tensors[1] or 0 end
  local vectors = {}
  for i, x in ipairs(tensors) do
    vectors[i] = x:reshape({ x:numel() })
  end
  return wn.cat(vectors)
end

---@param request python.Request
---@return table
function entries.record(request)
  local results, outputs, is_output = nil, {}, {}
  local _, pullback = wn.vjp(function(parameters)
    local tracked = {}
    for i, x in ipairs(request.parameters) do
      tracked[x] = parameters[i]
    end
    local arguments = tree.map(request.arguments, function(x) return tracked[x] or x end)
    results = tree.map(as_results(user_function(table.unpack(arguments, 1, request.count))), function(x)
      if tree.is_float(x) and not is_output[x] then
        outputs[#outputs + 1], is_output[x] = x, true
      end
      return x
    end)
    return joined(outputs)
  end, request.parameters)
  graphs[request.graph] = pullback
  return { results = results, outputs = outputs }
end

---@param request {[1]: integer, [2]: winnow.Tensor[]} a graph, and the gradients of its outputs
---@return winnow.Tensor[]
function entries.pull_back(request) return graphs[request[1]](joined(request[2])) end

---@param graph integer
function entries.forget(graph) graphs[graph] = nil end

return entries

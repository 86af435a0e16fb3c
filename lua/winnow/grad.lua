-- wn.grad, wn.value_and_grad and wn.vjp. The engine keeps the tape; this file walks the tables.
local require = select(2, ...)
local private = require("winnow.private")
local check, tree = require("winnow.check"), require("winnow.tree")
local wn = private.wn

---What one call of f left behind.
---@class winnow.Recording
---@field tape winnow.Tape
---@field params any a tree like f's, which nobody else can change
---@field numbers table<winnow.Tensor, integer> the number on the tape of each of its parameters

---@param value any
---@return string
local function describe(value)
  if wn.is_tensor(value) then return ("%s %s"):format(value.dtype, value.shape) end
  return value == nil and "nil" or "a " .. type(value)
end

---@param label string
---@param params any
---@param body fun(tracked: any) it names its results
---@return winnow.Recording
local function record(label, params, body)
  local numbers, tracked, count = {}, {}, 0
  local structure
  ---One tensor in two slots is one parameter.
  local function track(x)
    if not tracked[x] and tree.is_float(x) then
      tracked[x], count = private.track(label, x), count + 1
      numbers[tracked[x]] = count
    end
    return tracked[x] or x
  end
  local tape = private.record(label, function()
    structure = tree.map(params, track)
    if count == 0 then
      local given = type(params) == "table" and "a table with none" or describe(params)
      check.fail(label, "the first argument must be a float tensor or nested tables of them, not " .. given)
    end
    body(tree.map(params, track))
  end)
  return { tape = tape, params = structure, numbers = numbers }
end

---Only f's first result is differentiated.
---@param label string
---@param f function
---@param params any
---@param ... any
---@return winnow.Recording, table results f's, untracked
local function record_call(label, f, params, ...)
  local arguments, results = table.pack(...), nil
  local recording = record(label, params, function(tracked)
    results = table.pack(f(tracked, table.unpack(arguments, 1, arguments.n)))
    local first = results[1]
    local is_single = label == "vjp" or (wn.is_tensor(first) and first:numel() == 1)
    if tree.is_float(first) and is_single then
      results[1] = private.add_result(label, first)
    elseif type(first) ~= "number" then
      local wanted = label == "vjp" and "a float tensor" or "one float, such as a sum() or a mean()"
      check.fail(label, ("the function must return %s, not %s"):format(wanted, describe(first)))
    elseif wn.is_strict() then
      check.fail(
        label,
        "strict mode: the result depends on no parameter; use f's first argument, and no item()"
      )
    end
    for i = 2, results.n do
      if wn.is_tensor(results[i]) and results[i].ndim == 0 then results[i] = results[i]:detach() end
    end
  end)
  return recording, results --[[@as table]]
end

---@param label string
---@param recording winnow.Recording
---@param cotangents table<integer, winnow.Operand>
---@param keep boolean
---@return any
local function pull_back(label, recording, cotangents, keep)
  local gradients = private.backward(label, recording.tape, cotangents, keep)
  return tree.map(recording.params, function(x) return gradients[recording.numbers[x]] or x end)
end

---@param label string
---@param f function
---@param params any
---@param ... any
---@return any gradient, table results
local function differentiate(label, f, params, ...)
  local recording, results = record_call(label, f, params, ...)
  local _ <close> = recording.tape
  return pull_back(label, recording, { 1 }, false), results
end

local grad = {}

---@param f function
---@return function
function grad.grad(f)
  check.argument("grad", "f", f, "a function")
  return function(...) return (differentiate("grad", f, ...)) end
end

---@param f function
---@return function
function grad.value_and_grad(f)
  check.argument("value_and_grad", "f", f, "a function")
  return function(...)
    local gradient, results = differentiate("value_and_grad", f, ...)
    local value = results[1]
    return type(value) == "number" and value or value:item(), gradient, table.unpack(results, 2, results.n)
  end
end

---@param f function
---@param params any
---@param ... any
---@return winnow.Tensor, function, any ...
function grad.vjp(f, params, ...)
  check.argument("vjp", "f", f, "a function")
  local recording, results = record_call("vjp", f, params, ...)
  local result = wn.is_tensor(results[1]) and results[1] or wn.tensor(results[1], { dtype = "float64" })
  local shape = tostring(result.shape)
  local function pullback(cotangent)
    if shape == "[]" and type(cotangent) ~= "userdata" then
      check.argument("vjp", "the cotangent", cotangent or 1, check.NUMBER)
    elseif not (wn.is_tensor(cotangent) and tostring(cotangent.shape) == shape) then
      check.fail(
        "vjp",
        ("the cotangent must be a tensor of the result's shape, %s, not %s"):format(
          shape,
          describe(cotangent)
        )
      )
    end
    return pull_back("vjp", recording, { cotangent or 1 }, true)
  end
  return result, pullback, table.unpack(results, 2, results.n)
end

---For hosts. A result with no cotangent is left out, where zeros times an infinite slope would give NaN.
---@param f fun(params: any): winnow.Tensor[]
---@param params any
---@return fun(cotangents: table<integer, winnow.Tensor>): any
function grad.pullback_of_list(f, params)
  local recording = record("vjp", params, function(tracked)
    for _, x in ipairs(f(tracked)) do
      private.add_result("vjp", x)
    end
  end)
  return function(cotangents) return pull_back("vjp", recording, cotangents, true) end
end

return grad

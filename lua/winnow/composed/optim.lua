-- wn.optim. A step first checks everything and builds each write as an expression; only then does it write.
local require = select(2, ...)
local private = require("winnow.private")
local check, common, tree = require("winnow.check"), require("winnow.composed.common"), require("winnow.tree")
local wn = private.wn

---Gives a list of targets, each followed by what it becomes.
---@alias winnow.Update
---| fun(self: winnow.Optimizer, p: winnow.Tensor, g: winnow.Tensor, slots: table, step: integer): table

---@class winnow.Optimizer
---@field lr number
---@field package settings table<string, number>
---@field package update winnow.Update
---@field package kept table<string, table> by parameter: its slots, and `step`
---@field package was_loaded boolean
local Optimizer = {}
Optimizer.__name = "optimizer"

local FIELDS = "it has lr, step(params, grads), state() and load_state(state); see docs/gradients.md"

---@param name any
---@return any
function Optimizer.__index(_, name)
  -- Tools probe any table for such keys.
  if Optimizer[name] or type(name) ~= "string" or name:sub(1, 1) == "_" then return Optimizer[name] end
  check.fail("optimizer", ('there is no "%s": %s'):format(name, FIELDS))
end

---@param name any
---@param value any
function Optimizer:__newindex(name, value)
  if name ~= "lr" then check.fail("optimizer", ('cannot set "%s": only lr can change'):format(name)) end
  rawset(self, name, value)
end

---What is kept for each parameter.
---@param settings table<string, number>
---@return string[]
local function slot_names(settings)
  if settings.beta1 then return { "exp_avg", "exp_avg_sq" } end
  return settings.momentum > 0 and { "momentum_buffer" } or {}
end

---Arithmetic on a tensor with no dimensions would give a Lua number at once.
---@param x winnow.Tensor
---@return winnow.Tensor
local function with_dimensions(x) return x.ndim == 0 and x:unsqueeze(1) or x end

---@param label string
---@param self any
local function check_self(label, self)
  if getmetatable(self) ~= Optimizer then check.fail(label, "call an optimiser's method with a colon") end
end

---@param label string
---@param root any
---@return table<string, winnow.Tensor>, string[]
local function by_name(label, root)
  local flat, names = tree.by_name(root)
  if not flat then
    check.fail(label, names --[[@as string]])
  end
  ---@cast flat -?
  ---@cast names string[]
  return flat, names
end

---Moments of 16-bit parameters are kept in float32, where small terms are not lost.
---@param self winnow.Optimizer
---@param name string
---@param p winnow.Tensor
---@return table
local function slots_for(self, name, p)
  local old, dtype = self.kept[name], p.dtype == "float64" and "float64" or "float32"
  ---@type table<string, any>
  local slots = { step = old and old.step + 1 or 1 }
  for _, slot in ipairs(slot_names(self.settings)) do
    local x = old and old[slot]:to(p.device, dtype) or wn.zeros_like(p, { dtype = dtype })
    if not common.same_sizes(x.shape, p.shape) then
      check.fail(
        "step",
        ('"%s" has shape %s, but the state kept for it has %s'):format(name, p.shape, x.shape)
      )
    end
    slots[slot] = x
  end
  return slots
end

---@param name string
---@param p winnow.Tensor
---@param g winnow.Tensor
local function check_gradient(name, p, g)
  if tree.is_float(g) and common.same_sizes(g.shape, p.shape) and g.device == p.device then return end
  local message = 'the gradient of "%s" is %s %s on %s, but it needs floats %s on %s'
  check.fail("step", message:format(name, g.dtype, g.shape, g.device, p.shape, p.device))
end

---Two views of one weight would each be stepped by its own part of the gradient.
---@param seen table<string, winnow.Tensor> the parameters so far that have p's storage
---@param name string
---@param p winnow.Tensor
local function check_apart(seen, name, p)
  for other_name, other in next, seen do
    if wn.shares_memory(p, other) then
      local message = '"%s" and "%s" share elements; to tie weights, put one tensor in both slots'
      check.fail("step", message:format(other_name, name))
    end
  end
  seen[name] = p
end

---@param params any a tree, whose tensors change in place
---@param grads any a tree like it; a parameter that it leaves out is not stepped
function Optimizer:step(params, grads)
  check_self("step", self)
  if type(self.lr) ~= "number" or not (self.lr >= 0 and self.lr < math.huge) then
    check.fail("step", "lr must be a finite number from 0, not " .. tostring(self.lr))
  end
  if type(grads) == "number" then
    check.fail("step", "grads is a number; value_and_grad gives the value first, and then the gradient")
  end
  local parameters, gradients, names = by_name("step", params), by_name("step", grads)
  for name in next, self.was_loaded and self.kept or {} do
    if not parameters[name] then
      check.fail("step", ('the loaded state is for "%s", which is no parameter'):format(name))
    end
  end
  local writes, kept, is_stepped, by_storage = {}, {}, {}, {}
  for _, name in ipairs(names) do
    local parameter = parameters[name]
    if not parameter then
      check.fail("step", ('there is a gradient for "%s", but no such parameter'):format(name))
    end
    if tree.is_float(parameter) and not is_stepped[parameter] then
      local p, storage = private.trained_part("step", parameter)
      check_gradient(name, p, gradients[name])
      by_storage[storage] = by_storage[storage] or {}
      check_apart(by_storage[storage], name, p)
      p = with_dimensions(p)
      is_stepped[parameter], kept[name] = true, slots_for(self, name, p)
      local g = common.widened(with_dimensions(gradients[name]):lazy())
      writes[#writes + 1] = self:update(p, g, kept[name], kept[name].step)
    end
  end
  if #writes == 0 then check.fail("step", "grads has no gradient for any parameter") end
  for name, slots in next, kept do
    self.kept[name] = slots
  end
  self.was_loaded = false
  for _, list in ipairs(writes) do
    for i = 1, #list, 2 do
      list[i]:copy_(list[i + 1])
    end
  end
end

---@return table<string, winnow.Tensor> copies
function Optimizer:state()
  check_self("state", self)
  local flat = { lr = wn.tensor(self.lr, { dtype = "float64" }) }
  for name, value in next, self.settings do
    flat[name] = wn.tensor(value, { dtype = "float64" })
  end
  for name, slots in next, self.kept do
    for slot, value in next, slots do
      flat[slot .. "." .. name] = wn.tensor(value)
    end
  end
  return flat
end

---@param state table as `state` gives it, or that unflattened
function Optimizer:load_state(state)
  check_self("load_state", self)
  check.argument("load_state", "state", state, "a table")
  local flat, kept, settings = by_name("load_state", state), {}, {}
  local function entry(key)
    local x = flat[key]
    if not x then
      check.fail("load_state", ('there is no "%s": is this another kind of optimiser?'):format(key))
    end
    return x
  end
  local lr = entry("lr"):item()
  for name in next, self.settings do
    settings[name] = entry(name):item()
  end
  if settings.decoupled ~= self.settings.decoupled then
    check.fail("load_state", "one of the state and the optimiser is adam, and the other adamw")
  end
  local wanted = { "step", table.unpack(slot_names(settings)) }
  for key in next, flat do
    local slot, name = key:match("^([%w_]+)%.(.*)$")
    if name and not kept[name] then
      kept[name] = {}
      for _, each in ipairs(wanted) do
        local x = entry(each .. "." .. name)
        kept[name][each] = each == "step" and x:item() or x:clone()
      end
    end
    if key ~= "lr" and not settings[key] and not (name and kept[name][slot]) then
      check.fail("load_state", ('"%s" is no part of this optimiser\'s state'):format(key))
    end
  end
  self.lr, self.settings, self.kept, self.was_loaded = lr, settings, kept, true
end

---@param name string
---@param value any
---@param limit? number
---@return number
local function checked(name, value, limit)
  if type(value) == "number" and value >= 0 and value < (limit or math.huge) then return value end
  return common.fail(
    "%s must be at least 0 and %s, not %s",
    name,
    limit and "below " .. limit or "finite",
    value
  ) --[[@as number]]
end

---@param lr number?
---@param settings table
---@param update winnow.Update
---@return winnow.Optimizer
local function new(lr, settings, update)
  local fields = { settings = settings, update = update, kept = {}, was_loaded = false }
  fields.lr = checked("lr", lr or 1e-3)
  return setmetatable(fields, Optimizer)
end

---@param g winnow.Tensor
---@param p winnow.Tensor
---@param weight_decay number
---@return winnow.Tensor
local function decayed(g, p, weight_decay)
  return weight_decay == 0 and g or g + common.widened(p:lazy()) * weight_decay
end

---@type winnow.Update
local function sgd(self, p, g, slots)
  local buffer, values = slots.momentum_buffer, common.widened(p:lazy())
  g = decayed(g, p, self.settings.weight_decay)
  if not buffer then return { p, values - g * self.lr } end
  return { buffer, buffer:lazy() * self.settings.momentum + g, p, values - buffer:lazy() * self.lr }
end

---@type winnow.Update
local function adam(self, p, g, slots, step)
  local settings, m, v = self.settings, slots.exp_avg:lazy(), slots.exp_avg_sq:lazy()
  local beta1, beta2, values = settings.beta1, settings.beta2, common.widened(p:lazy())
  if settings.decoupled == 1 then
    values = values * (1 - self.lr * settings.weight_decay)
  else
    g = decayed(g, p, settings.weight_decay)
  end
  local denominator = v:sqrt() * (1 / math.sqrt(1 - beta2 ^ step)) + settings.eps
  return {
    slots.exp_avg,
    m + (g - m) * (1 - beta1),
    slots.exp_avg_sq,
    v * beta2 + g:square() * (1 - beta2),
    p,
    values - m / denominator * (self.lr / (1 - beta1 ^ step)),
  }
end

---@param is_decoupled boolean
---@return function
local function adam_maker(is_decoupled)
  return function(lr, betas, eps, weight_decay)
    betas = betas == nil and { 0.9, 0.999 } or betas
    if type(betas) ~= "table" or rawlen(betas) ~= 2 then
      common.fail("betas must be a list of two numbers")
    end
    return new(lr, {
      beta1 = checked("betas[1]", betas[1], 1),
      beta2 = checked("betas[2]", betas[2], 1),
      eps = checked("eps", eps or 1e-8),
      weight_decay = checked("weight_decay", weight_decay or is_decoupled and 0.01 or 0),
      decoupled = is_decoupled and 1 or 0,
    }, adam)
  end
end

local bodies = { ["optim.adam"] = adam_maker(false), ["optim.adamw"] = adam_maker(true) }

---@param lr number?
---@param momentum number?
---@param weight_decay number?
---@return winnow.Optimizer
bodies["optim.sgd"] = function(lr, momentum, weight_decay)
  local settings = {
    momentum = checked("momentum", momentum or 0),
    weight_decay = checked("weight_decay", weight_decay or 0),
  }
  return new(lr, settings, sgd)
end

---The sum is in the order of the names, so that a run repeats exactly. CUDA waits once, for the result.
---@param grads any
---@param max_norm number
---@return winnow.Tensor|number
bodies["optim.clip_grad_norm_"] = function(grads, max_norm)
  if max_norm ~= max_norm or max_norm < 0 then
    common.fail("max_norm must be at least 0, not %s", max_norm)
  end
  local flat, names = tree.by_name(grads)
  if not flat then
    return common.fail("%s", names) --[[@as number]]
  end
  ---@cast names string[]
  local distinct, is_seen, total = {}, {}, nil
  for _, name in ipairs(names) do
    local g = flat[name]
    if tree.is_float(g) and not is_seen[g] then
      is_seen[g], distinct[#distinct + 1] = true, (private.trained_part("clip_grad_norm_", g))
      local squares = common.widened(g:lazy()):square():sum() --[[@as winnow.Tensor]]
      squares = squares:to("float64")
      total = total and total + squares:to(total.device) or squares
    end
  end
  if not total then return 0.0 end
  local norm = total:sqrt()
  local scale = (max_norm / (norm + 1e-6)):clamp({ max = 1 })
  if scale.device == "cpu" and scale:item() == 1 then return norm end
  for _, g in ipairs(distinct) do
    g:mul_(scale:to(g.device))
  end
  return norm
end

return bodies

-- The names that generated calls are written with: `samples.evaluate('view("flipped", "int8", 4, 6)')`.
-- Evaluating a text again gives equal, fresh values. Files go in the current folder.
local support = require("spec.support")
local wn = support.wn

local function release(x) local _ <close> = x end

-- Small values with repeats and zeros; floats are not whole.
local function dense(dtype, shape)
  local count = 1
  for _, size in ipairs(shape) do
    count = count * size
  end
  local values = wn.arange(count) * 7 % 5
  return (dtype:find("float") and values * 0.75 or values):to(dtype):view(shape)
end

local function with_first(shape, size) return { size, table.unpack(shape, 2) } end
local function doubled(dtype, shape) return dense(dtype, with_first(shape, 2 * shape[1])) end

local views = { dense = dense }

function views.transposed(dtype, shape)
  local turned = dense(dtype, shape):transpose(1, -1):clone()
  return turned:transpose(1, -1)
end
function views.flipped(dtype, shape) return dense(dtype, shape):flip(-1) end
function views.expanded(dtype, shape) return dense(dtype, with_first(shape, 1)):expand(shape) end
function views.stepped(dtype, shape) return doubled(dtype, shape)[{ { step = 2 } }] end
function views.indexed(dtype, shape)
  return dense(dtype, shape):index_view(-1, wn.arange(shape[#shape], 1, -1))
end
function views.repeated(dtype, shape) return dense(dtype, shape)[wn.ones(shape[1], { dtype = "int64" })] end

function views.masked(dtype, shape) return doubled(dtype, shape)[(wn.arange(2 * shape[1]) % 2):eq(0)] end

function views.gathered(dtype, shape)
  local x = dense(dtype, shape)
  return x:gather_view(1, x:to("float32"):argsort(1))
end

function views.coded(dtype, shape)
  return wn.codebook(dense(dtype:find("float") and dtype or "float32", { 5 }), dense("int64", shape) + 1)
end

function views.lazy(dtype, shape)
  local e = views.indexed(dtype, shape):lazy()
  return e:where(e:ne(3), dense(dtype, { shape[#shape] }))
end

function views.pending(dtype, shape)
  return doubled(dtype, shape):lazy()[(wn.arange(2 * shape[1]):lazy() % 2):eq(0)]
end

function views.mapped(dtype, shape)
  local path = ("mapped-%s-%s.safetensors"):format(dtype, table.concat(shape, "-"))
  local ok, tensors = pcall(wn.load, path, { mmap = true })
  if ok then return tensors.x end
  wn.save(path, { x = dense(dtype, shape) })
  return wn.load(path, { mmap = true }).x
end

local names = setmetatable({ wn = wn, release = release }, { __index = _G })

names.widened = require("spec.support.programs").widened

function names.view(kind, dtype, ...) return views[kind](dtype, { ... }) end

-- Positions from 1 to 4, with repeats.
function names.positions(kind, dtype, ...)
  local x = views[kind](dtype, { ... })
  if kind == "expanded" or kind == "repeated" then return (x[{ { 1 } }] % 4 + 1):expand(...) end
  return x:copy_(x % 4 + 1)
end

function names.released()
  local x = wn.ones(4, 6)
  release(x)
  return x
end

function names.cyclic(key)
  local list = {}
  list[key] = list
  return list
end

function names.nested(depth) return depth == 0 and 1 or { names.nested(depth - 1) } end

function names.repeated(value, count)
  local list = {}
  for i = 1, count do
    list[i] = value
  end
  return list
end

-- A table whose every metamethod does `act`.
function names.trapped(list, act)
  local metatable = {}
  for event in ("index newindex len pairs tostring call eq lt le concat"):gmatch("%S+") do
    metatable["__" .. event] = act
  end
  return setmetatable(list, metatable)
end

function names.raise() error("a metamethod ran") end

-- A list of tensors, any of whose metamethods releases them.
function names.treacherous()
  local x = wn.ones(4, 6)
  return names.trapped({ x, x }, function()
    release(x)
    return 2
  end)
end

-- A file of the format, which exists.
function names.file(extension)
  local path = "sample." .. extension
  local exists <close> = io.open(path)
  local x = dense("float32", { 4, 6 })
  local by_format = { npz = { x = x, y = x }, safetensors = { x = x, y = views.coded("float32", { 4, 6 }) } }
  if not exists then wn.save(path, by_format[extension] or x) end
  return path
end

local samples = {}

function samples.compile(text) return assert(load("return " .. text, "=call", "t", names)) end
function samples.evaluate(text) return samples.compile(text)() end

samples.kinds = {}
for kind in pairs(views) do
  samples.kinds[#samples.kinds + 1] = kind
end
table.sort(samples.kinds)

return samples

-- Walking a tree: a tensor, or nested tables with tensors and other values in them.
local require = select(2, ...)
local wn = require("winnow.private").wn

local tree = {}

---@param value any
---@return boolean
function tree.is_float(value) return wn.is_tensor(value) and value.dtype:find("float", 1, true) ~= nil end

---A tree of the same structure, with each tensor changed. A table that is reached twice is copied once, and
---one in which nothing changes is passed through.
---@param value any
---@param change fun(x: winnow.Tensor): any
---@param copies? table<table, table>
---@return any
function tree.map(value, change, copies)
  if type(value) ~= "table" then return wn.is_tensor(value) and change(value) or value end
  copies = copies or {}
  if copies[value] then return copies[value] end
  local copy, has_changed = {}, false
  copies[value] = copy
  for key, item in next, value do
    copy[key] = tree.map(item, change, copies)
    has_changed = has_changed or (type(item) ~= "number" and not rawequal(copy[key], item))
  end
  local metatable = getmetatable(value)
  if type(metatable) == "table" and has_changed then setmetatable(copy, metatable) end
  copies[value] = has_changed and copy or value
  return copies[value]
end

---Each tensor by its dotted name, and those names in order; or nil and what is wrong.
---A lone tensor's name is "".
---@param root any
---@return table<string, winnow.Tensor>?, string[]|string
function tree.by_name(root)
  local flat, names, on_path = {}, {}, {}
  ---@return string? problem
  local function visit(value, name, prefix, odd_key)
    if wn.is_tensor(value) then
      if odd_key then
        return ("a tensor is under a %s key; keys must be strings or integers"):format(odd_key)
      end
      if flat[name] then return ('two tensors have the name "%s"'):format(name) end
      flat[name], names[#names + 1] = value, name
    elseif type(value) == "table" and not on_path[value] then
      on_path[value] = true
      for key, item in next, value do
        if type(item) == "table" or type(item) == "userdata" then
          local is_plain = type(key) == "string" or math.type(key) == "integer"
          local inner = is_plain and prefix .. key or prefix
          local problem =
            visit(item, inner, inner .. ".", odd_key or not is_plain and (math.type(key) or type(key)))
          if problem then return problem end
        end
      end
      on_path[value] = nil
    end
  end
  if type(root) ~= "table" and not wn.is_tensor(root) then
    return nil, ("needs a tensor or nested tables of them, not a %s"):format(type(root))
  end
  local problem = visit(root, "", "")
  if problem then return nil, problem end
  table.sort(names)
  return flat, names
end

return tree

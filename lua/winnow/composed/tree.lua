-- wn.tree: between nested tables and a flat one with dotted names.
local require = select(2, ...)
local common, tree = require("winnow.composed.common"), require("winnow.tree")

local bodies = {}

---@param params any
---@return table<string, winnow.Tensor>
bodies["tree.flatten"] = function(params)
  local flat, problem = tree.by_name(params)
  return flat or common.fail("%s", problem) --[[@as table]]
end

---@param part string
---@return string|integer
local function key_of(part)
  local number = math.tointeger(tonumber(part))
  return number and tostring(number) == part and number or part
end

---@param flat any
---@return table
bodies["tree.unflatten"] = function(flat)
  if type(flat) ~= "table" then
    common.fail("flat must be a table of name to tensor, not a %s", type(flat))
  end
  local root, is_branch = {}, {}
  for name, value in next, flat do
    if type(name) ~= "string" then common.fail("names must be strings, and one is a %s", type(name)) end
    local branch, key = root, nil
    for part in (name .. "."):gmatch("(.-)%.") do
      if key then
        if branch[key] == nil then
          branch[key] = {}
          is_branch[branch[key]] = true
        end
        branch = branch[key]
      end
      key = key_of(part)
      if branch ~= root and not is_branch[branch] then break end
    end
    if (branch ~= root and not is_branch[branch]) or branch[key] ~= nil then
      common.fail('"%s" clashes with another name: one is the start of the other', name)
    end
    branch[key] = value
  end
  return root
end

return bodies

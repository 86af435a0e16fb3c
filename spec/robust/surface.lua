-- Everything that a script can call, found by walking the module, with the parameters that it declares.
local wn = require("winnow")
local signatures = require("winnow.private").signatures

local function parameters_of(call, path)
  -- A function that is plain Lua declares them as its file loads.
  if not signatures[call] then pcall(require, "winnow." .. path:match("[%w_]+$")) end
  local positional, keywords = {}, {}
  for star, name in assert(signatures[call], path .. " declares no parameters"):gmatch("(%*?)([%w_]+)") do
    table.insert(star == "" and positional or keywords, name)
  end
  return positional, keywords
end

local surface = {}

local function add(path, value, is_method)
  local entry = { path = path, name = path:match("[%w_]+$"), value = value, is_method = is_method }
  if type(value) == "function" then
    entry.positional, entry.keywords = parameters_of(value, path)
  end
  surface[#surface + 1] = entry
end

local members = debug.getregistry()["winnow.members"]

local function walk(prefix, group)
  for name, value in pairs(group) do
    if type(value) == "table" then
      walk(prefix .. name .. ".", value)
    else
      add(prefix .. name, value, rawget(members, name) == value)
    end
  end
end

walk("wn.", wn)
for name, value in pairs(members) do
  add((type(value) == "function" and "x:" or "x.") .. name, value, true)
end
for name, value in pairs(debug.getmetatable(wn.tensor(0))) do
  if type(value) == "function" then
    surface[#surface + 1] = { path = "operator " .. name, name = name, value = value, is_operator = true }
  end
end
table.sort(surface, function(a, b) return a.path < b.path end)

return surface

-- Writes the module's LuaLS definitions to standard output.
local KEYWORDS = require("winnow.repl.lexer").KEYWORDS
local reference = require("winnow.reference")

---@param text string
---@return string
local function qualified(text) return (text:gsub("%f[%w]%u%l+", "winnow.%0")) end

---Lua's own keywords cannot be parameters.
---@param parameter winnow.Parameter
---@return string
local function name_of(parameter) return parameter.name .. (KEYWORDS[parameter.name] and "_" or "") end

---The type of a trailing table that names the parameters from `first` on; nil if there are none.
---@param parameters winnow.Parameter[]
---@param first integer
---@return string?
local function keywords_from(parameters, first)
  local fields = {}
  for i = first, #parameters do
    local name = parameters[i].name
    if not KEYWORDS[name] then
      fields[#fields + 1] = ("%s?: %s"):format(name, qualified(parameters[i].type))
    end
  end
  return #fields > 0 and "{ " .. table.concat(fields, ", ") .. " }" or nil
end

---Each parameter's name and type. The table of keywords may stand in the place of any but the first.
---@param form winnow.Form
---@return [string, string][]
local function parameters_of(form)
  local list = {}
  for i, parameter in ipairs(form.parameters) do
    local keywords, type = keywords_from(form.parameters, i), qualified(parameter.type)
    if parameter.is_keyword then break end
    if keywords and (i > 1 or parameter.mark ~= "") then type = type .. "|" .. keywords end
    if parameter.mark == "..." then return table.move({ { "...", type } }, 1, 1, i, list) end
    list[i] = { name_of(parameter) .. parameter.mark, type }
  end
  local keywords = keywords_from(form.parameters, #list + 1)
  list[#list + 1] = keywords and { "keywords?", keywords }
  return list
end

---@param form winnow.Form
---@return string[]
local function results_of(form)
  local results = {}
  for result in qualified(form.results):gmatch("%S+") do
    results[#results + 1] = result:gsub(",$", ""):gsub("%.%.%.$", " ...")
  end
  return results
end

---@param form winnow.Form
---@return string
local function overload(form)
  local parts, results = {}, table.concat(results_of(form), ", ")
  for i, parameter in ipairs(parameters_of(form)) do
    parts[i] = parameter[1] .. ": " .. parameter[2]
  end
  return ("---@overload fun(%s)%s"):format(table.concat(parts, ", "), results ~= "" and ": " .. results or "")
end

---@param entry winnow.Entry
local function write_comment(entry)
  print(("\n---%s\n---```lua\n---%s\n---```"):format(entry.text, table.concat(entry.example, "\n---")))
end

---@param owner string
---@param forms winnow.Form[] all of one name
local function write_function(owner, forms)
  local last, names = table.remove(forms), {}
  write_comment(last.entry)
  for i, parameter in ipairs(parameters_of(last)) do
    print(("---@param %s %s"):format(parameter[1], parameter[2]))
    names[i] = parameter[1]:gsub("?", "")
  end
  for _, result in ipairs(results_of(last)) do
    print("---@return " .. result)
  end
  for _, form in ipairs(forms) do
    print(overload(form))
  end
  print(("function %s.%s(%s) end"):format(owner, last.name, table.concat(names, ", ")))
end

---@param owner string
---@param flag "in_module"|"on_tensor"
local function write_functions(owner, flag)
  local last_forms, forms = reference.by_name(flag), {}
  for _, form in ipairs(reference.forms()) do
    if form.kind == "function" and form[flag] then
      forms[#forms + 1] = form
      if form.parameters == last_forms[form.name].parameters then
        write_function(owner, forms)
        forms = {}
      end
    end
  end
end

---As assignments, since LuaLS would demand a @field of every list that is passed in a tensor's place.
---@param owner string
---@param kind string
local function write_fields(owner, kind)
  for _, form in ipairs(reference.forms()) do
    if form.kind == kind then
      write_comment(form.entry)
      print(("---@type %s\n%s.%s = nil"):format(qualified(form.results), owner, form.name))
    end
  end
end

local function write_operators()
  for _, form in ipairs(reference.forms()) do
    local is_arithmetic = form.kind == "operator" and form.results == "Tensor" and form.name ~= "__index"
    local operand = form.spelling:find(" y$") and "(winnow.Operand)" or ""
    if is_arithmetic then print(("---@operator %s%s: winnow.Tensor"):format(form.name:sub(3), operand)) end
  end
  print("---@operator len: integer\n---@field [number|table|winnow.Tensor] any")
end

print("---@meta winnow\n")
for _, type in ipairs(reference.TYPES) do
  print(("---@alias winnow.%s %s"):format(type[1], qualified(type[2])))
end
print("\n---@class winnow.Tensor")
write_operators()
print("local Tensor = {}")
write_fields("Tensor", "field")
write_functions("Tensor", "on_tensor")
print("\n---@class winnow")
print("local winnow = {}\n\nwinnow.cuda = {}\nwinnow.optim = {}\nwinnow.tree = {}")
write_fields("winnow", "value")
write_functions("winnow", "in_module")
print("\n---The interpreter predefines it.\nwn = winnow\n\nreturn winnow")

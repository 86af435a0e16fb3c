-- Reads the files of reference/, the one source of the help, docs/reference.md and the editor definitions.
-- It needs no C, so plain Lua can run it. A file is a title and then entries, with empty lines between:
--
--   sum(input) -> number                        a function and a method; wn.NAME or x:NAME is only one
--   sum(input, dim: Dims, {dtype}) -> Tensor    further forms, of which the last has every parameter
--     What it does.
--     > wn.arange(3):sum() --> 6                an example; the part after the arrow is checked
--
-- NAME[_] stands for NAME and its twin that works in place. `x.NAME: TYPE` is a field, `wn.NAME: TYPE` a
-- value, and `FORM (__NAME) -> TYPE` an operator. A parameter is `name?: Type`, where ? makes it optional
-- and ... repeats it; those in braces are keywords only.
local reference = {}

local TOPICS = {
  "create",
  "tensor",
  "operators",
  "views",
  "selection",
  "writes",
  "elementwise",
  "reduce",
  "order",
  "weights",
  "layers",
  "packed",
  "gradients",
  "system",
}

-- The type of a parameter that names none.
local USUAL_TYPES = {
  input = "Tensor",
  other = "Operand",
  dim = "integer",
  k = "integer",
  keepdim = "boolean",
  size = "Shape",
  index = "Index",
  mask = "Mask",
  dtype = "Dtype",
  device = "Device",
}

---Each short type's name, what it is to LuaLS, and what it is in words.
reference.TYPES = {
  { "Scalar", "number|boolean", "a number or a boolean" },
  { "Operand", "Tensor|Scalar", "a tensor, a number or a boolean" },
  { "Source", "Operand|table", "an Operand, or nested lists" },
  { "Index", "Tensor|table", "a tensor or nested lists of integers" },
  { "Mask", "Tensor|table", "a tensor or nested lists of booleans" },
  { "Length", "integer|Tensor", "an integer or a one-element tensor; an integer spares CUDA a wait" },
  { "Shape", "integer|integer[]", "a size or a list of sizes" },
  { "Dims", "integer|integer[]", "a dimension or a list of them" },
  { "Dtype", "string", "bool, uint8, int8, int16, int32, int64, float16, bfloat16, float32 or float64" },
  { "Device", "string", "cpu or cuda" },
  { "Memory", "{ live: integer, peak: integer, cached: integer }", "a table of live, peak and cached bytes" },
  {
    "Timing",
    "{ median: number, spread: number, peak: integer, samples: integer }",
    "a table of median and spread in seconds, peak bytes, and the count of samples",
  },
}

---@class winnow.Parameter
---@field name string
---@field type string
---@field mark ""|"?"|"..."
---@field is_keyword boolean

---One way to spell something.
---@class winnow.Form
---@field kind "function"|"field"|"value"|"operator"
---@field name string
---@field spelling string its name with no underscore for a twin, or how an operator is written
---@field in_module boolean
---@field on_tensor boolean
---@field has_twin? boolean
---@field parameters winnow.Parameter[]
---@field results string
---@field entry winnow.Entry

---@class winnow.Entry
---@field forms winnow.Form[]
---@field text string
---@field example string[]

---@class winnow.Topic
---@field title string
---@field entries winnow.Entry[]

---@param list string
---@return winnow.Parameter[]
local function parse_parameters(list)
  local parameters = {}
  for part, text in ipairs({ list:match("^([^{]*){?([^}]*)") }) do
    for name, mark, type in text:gmatch("([%w_]+)([?.]*):? ?([^,]*)") do
      type = type ~= "" and type or assert(USUAL_TYPES[name], name .. " has no type")
      parameters[#parameters + 1] = { name = name, mark = mark, type = type, is_keyword = part == 2 }
    end
  end
  return parameters
end

---@param line string
---@return table
local function parse_form(line)
  local spelling, event, type = line:match("^(.*) %((__%a+)%) ?%-?>? ?(.*)$")
  if spelling then
    return { kind = "operator", name = event, spelling = spelling, results = type, parameters = {} }
  end
  local prefix = line:match("^wn%.") or line:match("^x[.:]") or ""
  local name, twin, rest = line:sub(#prefix + 1):match("^([%w_.]+)(%[?_?%]?)(.*)$")
  local list, results = rest:match("^%((.-)%) ?%-?>? ?(.*)$")
  return {
    kind = list and "function" or prefix == "x." and "field" or "value",
    name = name,
    spelling = name,
    in_module = prefix == "" or prefix == "wn.",
    on_tensor = prefix ~= "wn.",
    has_twin = twin ~= "",
    parameters = parse_parameters(list or ""),
    results = results or rest:sub(3),
  }
end

---@param paragraph string
---@return winnow.Entry
local function parse_entry(paragraph)
  local entry, sentences = { forms = {}, example = {} }, {}
  for line in paragraph:gsub(",\n    +", ", "):gmatch("[^\n]+") do
    if line:find("^  > ") then
      table.insert(entry.example, (line:sub(5):gsub("^(.-) %-%-> ", "print(%1) --> ")))
    elseif line:find("^  ") then
      table.insert(sentences, line:sub(3))
    else
      table.insert(entry.forms, parse_form(line))
      entry.forms[#entry.forms].entry = entry
    end
  end
  entry.text = table.concat(sentences, " ")
  return entry
end

---@type winnow.Topic[]
reference.topics = {}
for i, name in ipairs(TOPICS) do
  local title, body = require("winnow.reference." .. name):match("^([^\n]+)\n\n(.*)$")
  reference.topics[i] = { title = title, entries = {} }
  for paragraph in (body .. "\n"):gmatch("(.-)\n\n") do
    table.insert(reference.topics[i].entries, parse_entry(paragraph))
  end
end

---@param form winnow.Form
---@return winnow.Form
local function twin_of(form)
  return setmetatable({ name = form.name .. "_", results = "Tensor" }, { __index = form })
end

---Every form in order, with each twin after its own.
---@return winnow.Form[]
function reference.forms()
  local forms = {}
  for _, topic in ipairs(reference.topics) do
    for _, entry in ipairs(topic.entries) do
      for _, form in ipairs(entry.forms) do
        forms[#forms + 1] = form
        if form.has_twin then forms[#forms + 1] = twin_of(form) end
      end
    end
  end
  return forms
end

---The last form of each name, of all or of those that have a flag.
---@param flag? "in_module"|"on_tensor"
---@return table<string, winnow.Form>
function reference.by_name(flag)
  local found = {}
  for _, form in ipairs(reference.forms()) do
    if not flag or form[flag] then found[form.name] = form end
  end
  return found
end

---A tensor's methods and fields.
---@return table<string, winnow.Form>
function reference.members() return reference.by_name("on_tensor") end

---@param form winnow.Form
---@return string
local function parameter_list(form)
  local positional, keywords = {}, {}
  for i, parameter in ipairs(form.parameters) do
    local text = parameter.name .. parameter.mark .. ": " .. parameter.type
    if i > 1 or not form.on_tensor then
      table.insert(parameter.is_keyword and keywords or positional, text)
    end
  end
  if #keywords > 0 then table.insert(positional, "{" .. table.concat(keywords, ", ") .. "}") end
  return table.concat(positional, ", ")
end

---A method is shown as one, on `x` or on its first parameter if that has a name of its own.
---@param form winnow.Form
---@return string
function reference.signature(form)
  local results = form.results ~= "" and " -> " .. form.results or ""
  if form.kind == "operator" then return form.spelling .. results end
  if form.kind ~= "function" then
    return ("%s.%s: %s"):format(form.on_tensor and "x" or "wn", form.name, form.results)
  end
  local owner = form.on_tensor and form.parameters[1].name:gsub("^input$", "x") .. ":" or "wn."
  return ("%s%s(%s)%s"):format(owner, form.name, parameter_list(form), results)
end

return reference

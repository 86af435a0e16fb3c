-- wn.help: one entry of the reference, the entries that mention a word, or the list of all names.
local check = require("winnow.check")
local reference = require("winnow.reference")
local suggest = require("winnow.suggest")
local terminal = require("winnow.terminal")
local wn = require("winnow.private").wn

local WIDEST = 100

---@param text string
---@param indent string
---@return string
local function paragraph(text, indent)
  return indent .. terminal.wrap(text, math.min(terminal.size(), WIDEST) - #indent):gsub("\n", "\n" .. indent)
end

---@param form winnow.Form
---@return string
local function short_name(form)
  if form.kind ~= "operator" then return form.name end
  return (form.spelling:gsub(" ?(%p+) ?", "%1"))
end

---@return string
local function overview()
  local lines =
    { "help(wn.sum) or help('sum'), and at the prompt ?sum, explain a name. Any other word is searched for." }
  for _, topic in ipairs(reference.topics) do
    local names = {}
    for i, entry in ipairs(topic.entries) do
      names[i] = short_name(entry.forms[1]) .. (entry.forms[1].has_twin and "[_]" or "")
    end
    lines[#lines + 1] = terminal.paint(terminal.BOLD, topic.title)
      .. "\n"
      .. paragraph(table.concat(names, " "), "  ")
  end
  lines[1] = paragraph(lines[1], "")
  return table.concat(lines, "\n")
end

---@param form winnow.Form
---@return string
local function describe(form)
  local lines, entry = {}, form.entry
  for i, each in ipairs(entry.forms) do
    local shown = form.has_twin and each.has_twin and form or each
    local signature = paragraph(reference.signature(shown):gsub(": ", ":\0"), "    "):sub(5):gsub("%z", " ")
    lines[i] = terminal.paint(terminal.BOLD, signature)
  end
  local twin = form.has_twin and (" %s_ works in place and returns x."):format(form.spelling) or ""
  lines[#lines + 1] = paragraph(entry.text .. twin, "  ") .. "\n"
  for _, line in ipairs(entry.example) do
    lines[#lines + 1] = "  " .. terminal.paint(terminal.CYAN, line)
  end
  return table.concat(lines, "\n")
end

---@param word string
---@return string
local function search(word)
  local names = {}
  for name, form in pairs(reference.by_name()) do
    local is_twin = form.has_twin and name ~= form.spelling
    if not is_twin and (name .. " " .. form.entry.text):lower():find(word:lower(), 1, true) then
      names[#names + 1] = short_name(form)
    end
  end
  table.sort(names)
  local answer = ('There is no entry for "%s"%s'):format(word, suggest.advice(word, reference.by_name(), ""))
  return answer .. (#names > 0 and "\nThese mention it:\n" .. paragraph(table.concat(names, " "), "  ") or "")
end

local GROUPS = { "cuda", "optim", "tree" }

---@param name string such as "sum", "wn.sum", "x:sum", "synchronize" or "//"
---@return winnow.Form?
local function form_named(name)
  local forms, last_word = reference.by_name(), name:match("([%w_]*)[()]*$")
  local found = forms[last_word]
  for _, group in ipairs(GROUPS) do
    found = (name:find(group .. ".", 1, true) or not found) and forms[group .. "." .. last_word] or found
  end
  if found then return found end
  for _, form in ipairs(reference.forms()) do
    if form.kind == "operator" and form.spelling:gsub("[xy ]", "") == name:gsub("[xy ]", "") then
      return form
    end
  end
end

---@param value any
---@return winnow.Form?
local function form_of(value)
  local tensor = wn.zeros(1)
  for _, form in ipairs(reference.forms()) do
    local group, name = form.name:match("^(%a+)%.(.*)$")
    if form.in_module and rawequal(rawget(group and wn[group] or wn, name or form.name), value) then
      return form
    end
    if form.on_tensor and rawequal(tensor[form.name], value) then return form end
  end
end

check.declare("help", "topic?", {})

---@param topic any
return function(topic)
  if topic == nil or topic == wn or topic == "wn" then return print(overview()) end
  for _, group in ipairs(GROUPS) do
    if topic == wn[group] then return print(search(group .. ".")) end
  end
  if wn.is_tensor(topic) then
    check.argument("help", "topic", topic, check.TENSOR)
    return print(topic:explain())
  end
  local form
  if type(topic) == "string" then
    form = form_named(topic)
    return print(form and describe(form) or search(topic:match("[.:]([%w_]+)$") or topic))
  end
  form = form_of(topic)
  if not form then
    check.fail("help", ("this %s is not part of winnow; help() lists what is"):format(type(topic)))
  end
  print(describe(assert(form)))
end

-- Writes docs/reference.md to standard output.
local reference = require("winnow.reference")

local INTRODUCTION = [[
# Reference

Every function, method, field and operator. `make reference` writes this page from `lua/winnow/reference/`,
which also feeds [the help](repl.md#help) and the editor definitions.

- `x:name(...)` is also `wn.name(x, ...)`. `name[_]` has a twin that works in place and returns x.
- Positions and dimensions start at 1, negative ones count from the end, and ranges include both ends.
- A result with no dimensions is a Lua value, even where the signature says Tensor.
- `?` marks an optional parameter and `...` a repeated one. Those in braces go in a trailing table of
  keywords, where the others may go too: `x:sum(2, {keepdim = true})`.
]]

---@param entry winnow.Entry
---@return string
local function row(entry)
  local signatures = {}
  for i, form in ipairs(entry.forms) do
    local signature = reference.signature(form):gsub("%(", form.has_twin and "[_](" or "(", 1)
    signatures[i] = "`" .. signature .. "`"
  end
  return ("| %s | %s |"):format(table.concat(signatures, "<br>"):gsub("|", "\\|"), entry.text)
end

print(INTRODUCTION)
local links = {}
for i, topic in ipairs(reference.topics) do
  links[i] = ("[%s](#%s)"):format(topic.title, topic.title:lower():gsub(",", ""):gsub(" ", "-"))
end
print(table.concat(links, " · "))

print("\n| Type | Is |\n|---|---|")
for _, type in ipairs(reference.TYPES) do
  print(("| %s | %s |"):format(type[1], type[3]))
end

for _, topic in ipairs(reference.topics) do
  print(("\n## %s\n\n| Signature | Meaning |\n|---|---|"):format(topic.title))
  for _, entry in ipairs(topic.entries) do
    print(row(entry))
  end
  print("\n```lua")
  for _, entry in ipairs(topic.entries) do
    print(table.concat(entry.example, "\n"))
  end
  print("```")
end

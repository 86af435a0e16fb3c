-- Usage: lua5.4 embed.lua lua/winnow/FILE.lua...
-- Writes C that defines vm_embedded_files, in which lua/winnow/format.lua is "winnow.format".

---@param path string
---@return string
local function read_file(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read("a")
end

---@param text string
---@return string
local function as_bytes(text)
  return (text:gsub(".", function(char) return char:byte() .. (char == "\n" and ",\n" or ",") end))
end

local entries = {}
print('#include "module.h"')
for i, path in ipairs(arg) do
  local name = path:match("^lua/(.*)%.lua$"):gsub("/", ".")
  print(("static const unsigned char file_%d[] = {\n%s};"):format(i, as_bytes(read_file(path))))
  entries[i] = ('{"%s", file_%d, sizeof file_%d},\n'):format(name, i, i)
end
print(("const vm_embedded_file vm_embedded_files[] = {\n%s{0}};"):format(table.concat(entries)))

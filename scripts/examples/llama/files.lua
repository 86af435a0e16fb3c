-- Reading a model's JSON files, and texts as editors save them.
local wn = require("winnow")

local files = {}

---@param path string
---@return string
local function read(path)
  local file <close>, reason = io.open(path, "rb")
  if not file then error(reason, 0) end
  local bytes, failure = file:read("a")
  return bytes or error(("%s: %s"):format(path, failure), 0)
end

---@param path string
---@return table
function files.json(path)
  local ok, value = pcall(wn.parse_json, read(path))
  if not ok then error(("%s: %s"):format(path, tostring(value):gsub("^.*parse_json: ", "")), 0) end
  return type(value) == "table" and value or error(path .. " does not hold a JSON object", 0)
end

---Without a byte-order mark, and with Unix line ends.
---@param path string
---@return string
function files.text(path)
  local text = read(path)
  if not utf8.len(text) or text:find("\0", 1, true) then
    error(("%s is not UTF-8 text; unpack it, or convert it with iconv"):format(path), 0)
  end
  return (text:gsub("^\u{FEFF}", ""):gsub("\r\n?", "\n"))
end

return files

-- Runs StyLua on Lua 5.4: lua5.4 scripts/dev/format-lua.lua [--check] FILE...
-- conda-forge's StyLua parses only Lua 5.1, so newer tokens go through it disguised as older ones of the same
-- width. It keeps operators in order, which is how they are recognised afterwards.
local STYLUA = os.getenv("STYLUA") or ".tools/lint/bin/stylua"

local STAND_INS = { ["//"] = "..", ["<<"] = "..", [">>"] = "..", ["&"] = "+", ["|"] = "+", ["~"] = "+" }
local IS_STAND_IN = { [".."] = true, ["+"] = true, ["#"] = true }
local BEFORE_OPERANDS = " and or not return if elseif while until in "
local TOKENS = {
  "^%s+",
  "^%-%-[^\n]*",
  "^0[xX][%x.]+[pP][+-]?%d+",
  "^%d[%d.]*[eE][+-]?%d+",
  "^<close>",
  "^<const>",
  "^::[%w_]+::",
  "^goto [%w_]+",
  "^[%w_]+",
  "^%.%.?%.?",
  "^[~<>=]=",
  "^//",
  "^<<",
  "^>>",
  "^.",
}

---@param text string
---@param at integer
---@return string
local function token_at(text, at)
  local level = text:match("^%-%-%[(=*)%[", at) or text:match("^%[(=*)%[", at)
  if level then return text:sub(at, select(2, text:find("]" .. level .. "]", at, true))) end
  local quote = text:match("^[\"']", at)
  if quote then
    local last = at + 1
    while last < #text and text:sub(last, last) ~= quote do
      last = last + (text:sub(last, last) == "\\" and 2 or 1)
    end
    return text:sub(at, last)
  end
  for _, pattern in ipairs(TOKENS) do
    local token = text:match(pattern, at)
    if token then return token end
  end
  error("no token at byte " .. at)
end

---@param text string
---@param change fun(token: string, previous: string): string?
---@return string
local function map_tokens(text, change)
  local parts, at, previous = {}, 1, ""
  while at <= #text do
    local token = token_at(text, at)
    parts[#parts + 1] = change(token, previous) or token
    if not token:find("^%s") and not token:find("^%-%-") then previous = token end
    at = at + #token
  end
  return table.concat(parts)
end

---@param token string
---@return boolean
local function ends_operand(token)
  return token:find("[%w_)%]}\"']$") ~= nil and not BEFORE_OPERANDS:find(" " .. token .. " ", 1, true)
end

---@param text string
---@return string disguised, string[] operators, table<string, string> words
local function disguise(text)
  local operators, words, count = {}, {}, 0
  ---@param original string
  ---@param width integer
  local function word_for(original, width)
    count = count + 1
    local word = ("Q%dQ"):format(count)
    word = word .. ("_"):rep(width - #word)
    words[word] = original
    return word
  end
  local disguised = map_tokens(text, function(token, previous)
    if STAND_INS[token] or IS_STAND_IN[token] then operators[#operators + 1] = token end
    if token == "~" and not ends_operand(previous) then return "#" end
    if STAND_INS[token] then return " " .. STAND_INS[token] .. " " end
    if token:find("^[\"']") then return (token:gsub("\\z\n", "QzQ\\\n")) end
    if token:find("^<%a+>$") then return "\0" .. word_for(" " .. token, #token + 1) end
    if token:find("^0[xX].*[pP]") then return word_for(token, #token) end
    if token:find("^::") or token:find("^goto ") then return word_for(token, #token - 2) .. "()" end
  end)
  return (disguised:gsub(" *%z", "")), operators, words
end

---@param text string
---@param operators string[]
---@param words table<string, string>
---@return string
local function reveal(text, operators, words)
  local seen = 0
  text = map_tokens(text, function(token)
    if not IS_STAND_IN[token] then return nil end
    seen = seen + 1
    return operators[seen]
  end)
  assert(seen == #operators, "StyLua changed the number of operators")
  return (text:gsub("QzQ\\\n", "\\z\n"):gsub("(Q%d+Q_*)%(%)", words):gsub("Q%d+Q_*", words))
end

---@param text string
---@return string? formatted nil if StyLua refused it
local function format(text)
  local disguised, operators, words = disguise(text)
  local path = os.tmpname()
  assert(io.open(path, "wb")):write(disguised):close()
  local pipe = assert(io.popen(("%s --config-path .stylua.toml - <%s"):format(STYLUA, path)))
  local formatted = pipe:read("a")
  local succeeded = pipe:close()
  os.remove(path)
  return succeeded and reveal(formatted, operators, words) or nil
end

local only_check, all_well = arg[1] == "--check", true
for index = only_check and 2 or 1, #arg do
  local file = assert(io.open(arg[index], "rb"))
  local text = file:read("a")
  file:close()
  local formatted = format(text)
  if not formatted or (only_check and formatted ~= text) then
    io.stderr:write(arg[index], formatted and ": not formatted (make format)\n" or ": cannot be parsed\n")
    all_well = false
  elseif formatted ~= text then
    assert(io.open(arg[index], "wb")):write(formatted):close()
  end
end
os.exit(all_well)

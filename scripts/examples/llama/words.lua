-- Cuts text into the words inside which tokens are merged. A tokenizer does that with regular expressions
-- over Unicode classes. Here each character becomes an ASCII one of its class, so Lua's patterns can do it.
local unicode = require("llama.unicode")

local words = {}

-- Each rule is a list of alternatives, which capture where their match ends.
local GPT2 =
  { "'[stmd]()", "'[rv]e()", "'ll()", " ?%a+()", " ?%d+()", " ?[^%s%w]+()", "%s+()$", "%s+()%s", "%s()" }
local LLAMA3 = {
  "'[stmdSTMD]()",
  "'[rvRV][eE]()",
  "'[lL][lL]()",
  "[^\r\n%w]?%a+()",
  "%d%d?%d?()",
  " ?[^%s%w]+[\r\n]*()",
  "%s*[\r\n]()",
  "%s+()$",
  "%s+()%s",
  "%s()",
}
local LLAMA3_REGEX = [[(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|]]
  .. [[ ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+]]

-- SentencePiece merges across the whole text, but has no token with a space after another character.
words.SENTENCEPIECE = { " *[^ ]*()" }

---The rule for one step of a tokenizer.json's pre_tokenizer; nil if it is unknown.
---@param step table
---@return string[]?
function words.rule_for(step)
  if step.type == "Digits" then return { step.individual_digits and "%d()" or "%d+()", "%D+()" } end
  if step.type == "ByteLevel" and not step.add_prefix_space then
    return step.use_regex == false and { ".+()" } or GPT2
  end
  local is_llama3 = step.type == "Split"
    and step.pattern.Regex == LLAMA3_REGEX
    and step.behavior == "Isolated"
  return is_llama3 and LLAMA3 or nil
end

---@type table<string, string>
local stand_ins = setmetatable({}, {
  __index = function(known, character)
    local code = utf8.codepoint(character)
    known[character] = "#"
    local classes = { x = unicode.letters, ["0"] = unicode.numbers, ["\v"] = unicode.spaces }
    for stand_in, ranges in pairs(classes) do
      for first, last in ranges:gmatch("(%x+)%-?(%x*)") do
        if code >= tonumber(first, 16) and code <= tonumber(last == "" and first or last, 16) then
          known[character] = stand_in
        end
      end
    end
    return known[character]
  end,
})

---@param text string
---@param rule string[]
---@param into string[]
local function split_by(text, rule, into)
  local classes, at, byte = text:gsub("[\xC2-\xF4][\x80-\xBF]*", stand_ins), 1, 1
  while at <= #classes do
    local after
    for _, pattern in ipairs(rule) do
      after = after or classes:match("^" .. pattern, at)
    end
    local next_byte = utf8.offset(text, after - at + 1, byte)
    into[#into + 1], at, byte = text:sub(byte, next_byte - 1), after, next_byte
  end
end

---@param text string valid UTF-8
---@param rules string[][] each splits what the one before gave
---@return string[]
function words.split(text, rules)
  local parts = { text }
  for _, rule in ipairs(rules) do
    local finer = {}
    for _, part in ipairs(parts) do
      split_by(part, rule, finer)
    end
    parts = finer
  end
  return parts
end

return words

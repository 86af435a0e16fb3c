-- Byte-pair encoding from a tokenizer.json: byte-level as in GPT-2 and Llama 3, or SentencePiece's as in
-- Llama 2. Token ids count from 1, so each is one more than the file's.
local files = require("llama.files")
local words = require("llama.words")

---@class llama.Tokenizer
---@field ids table<string, integer>
---@field tokens table<integer, string>
---@field ranks table<string, integer> of merges, as "left\0right"
---@field added table<string, integer> tokens that are found in the text as they stand
---@field rules string[][]
---@field first? integer the token that starts every text
---@field spaced? string SentencePiece only: which parts of a text get a space before them
---@field whole_words boolean whether a word that is a token is not merged
local Tokenizer = {}
Tokenizer.__index = Tokenizer

-- Byte-level tokens spell each byte as a printable character.
local spellings, spelled, unprintable = {}, {}, 0
for byte = 0, 255 do
  local is_printable = (byte > 32 and byte < 127) or (byte > 160 and byte ~= 173)
  local character = utf8.char(is_printable and byte or 256 + unprintable)
  spellings[string.char(byte)], spelled[character] = character, string.char(byte)
  unprintable = unprintable + (is_printable and 0 or 1)
end

---The steps of one stage of a tokenizer, which may be missing or a sequence.
---@param stage? table
---@return table[]
local function steps_of(stage)
  return stage and (stage.normalizers or stage.pretokenizers or stage.processors) or { stage }
end

---@param self llama.Tokenizer
---@param file table
---@return string? unknown what this reader lacks
local function read_steps(self, file)
  for _, step in ipairs(steps_of(file.normalizer)) do
    if step.prepend ~= "▁" and step.content ~= "▁" then return step.type end
    self.spaced, self.rules = step.prepend and "all" or self.spaced or "never", { words.SENTENCEPIECE }
  end
  for _, step in ipairs(steps_of(file.pre_tokenizer)) do
    local is_metaspace = step.type == "Metaspace" and step.split == false
    local rule = is_metaspace and words.SENTENCEPIECE or words.rule_for(step)
    if not rule then return step.type end
    self.rules[#self.rules + 1], self.spaced = rule, is_metaspace and step.prepend_scheme or self.spaced
  end
  for _, step in ipairs(steps_of(file.post_processor)) do
    local first = step.single and step.single[1].SpecialToken
    if first then self.first = step.special_tokens[first.id].ids[1] + 1 end
  end
end

---@param path string
---@return llama.Tokenizer
function Tokenizer.load(path)
  local file = files.json(path)
  local self = setmetatable({ ids = {}, tokens = {}, ranks = {}, added = {}, rules = {} }, Tokenizer)
  local unknown = not (file.model and file.model.merges) and "a model other than BPE"
    or read_steps(self, file)
  if unknown then error(("%s uses %s in a way that this example cannot follow"):format(path, unknown), 0) end
  self.whole_words = file.model.ignore_merges
  for token, id in pairs(file.model.vocab) do
    self.ids[token], self.tokens[id + 1] = id + 1, token
  end
  for rank, merge in ipairs(file.model.merges) do
    self.ranks[type(merge) == "table" and table.concat(merge, "\0") or merge:gsub(" ", "\0")] = rank
  end
  for _, token in ipairs(file.added_tokens or {}) do
    self.added[token.content], self.tokens[token.id + 1] = token.id + 1, token.content
  end
  return self
end

---A word's symbols before any merge. One that is no token falls back to bytes, or is dropped.
---@param word string
---@return string[]
function Tokenizer:symbols(word)
  local symbols = {}
  for character in word:gmatch(utf8.charpattern) do
    if self.ids[character] then symbols[#symbols + 1] = character end
    for i = 1, self.ids[character] and 0 or #character do
      local byte = ("<0x%02X>"):format(character:byte(i))
      symbols[#symbols + 1] = self.ids[byte] and byte or nil
    end
  end
  return symbols
end

---Joins the pair of the lowest rank, wherever it occurs, until no pair has one.
---@param word string
---@return string[]
function Tokenizer:merge(word)
  word = self.spaced and word:gsub(" ", "▁") or word:gsub(".", spellings)
  local symbols = self.whole_words and self.ids[word] and { word } or self:symbols(word)
  while true do
    local best, left, right = math.huge, nil, nil
    for i = 2, #symbols do
      local rank = self.ranks[symbols[i - 1] .. "\0" .. symbols[i]]
      if rank and rank < best then
        best, left, right = rank, symbols[i - 1], symbols[i]
      end
    end
    if not left then return symbols end
    local joined = {}
    for _, symbol in ipairs(symbols) do
      local joins = symbol == right and joined[#joined] == left
      joined[#joined + (joins and 0 or 1)] = joins and left .. right or symbol
    end
    symbols = joined
  end
end

---Where added tokens start, and the longest at each.
---@param text string
---@return table<integer, string>
function Tokenizer:find_added(text)
  local found = {}
  for token in pairs(self.added) do
    local at = text:find(token, 1, true)
    while at do
      if #token > #(found[at] or "") then found[at] = token end
      at = text:find(token, at + 1, true)
    end
  end
  return found
end

---@param text string valid UTF-8
---@return integer[]
function Tokenizer:encode(text)
  local ids, added, merged, start = { self.first }, self:find_added(text), {}, 1
  ---@param last integer
  local function add_text(last)
    local part = text:sub(start, last)
    local wants_space = self.spaced == "always" or (self.spaced == "first" and start == 1)
    if part ~= "" and (self.spaced == "all" or (wants_space and part:sub(1, 1) ~= " ")) then
      part = " " .. part
    end
    for _, word in ipairs(words.split(part, self.rules)) do
      merged[word] = merged[word] or self:merge(word)
      for _, symbol in ipairs(merged[word]) do
        ids[#ids + 1] = self.ids[symbol]
      end
    end
  end
  for at = 1, #text do
    if added[at] and at >= start then
      add_text(at - 1)
      ids[#ids + 1], start = self.added[added[at]], at + #added[at]
    end
  end
  add_text(#text)
  return ids
end

---One token's bytes, which may be part of a character.
---@param id integer
---@return string
function Tokenizer:decode(id)
  local token = self.tokens[id] or ""
  if self.added[token] then return token end
  if not self.spaced then return (token:gsub(utf8.charpattern, spelled)) end
  local byte = token:match("^<0x(%x%x)>$")
  return byte and string.char(tonumber(byte, 16)) or (token:gsub("▁", " "))
end

return Tokenizer

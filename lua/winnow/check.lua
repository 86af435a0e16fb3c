-- Argument checks for the functions that are written in Lua, worded as the bindings word theirs.
local private = require("winnow.private")
local wn = private.wn

local check = {}

---Raises at the user's own line.
---@param label string
---@param message string
function check.fail(label, message)
  local level = 1
  repeat
    level = level + 1
    -- A host may leave the debug library out.
    local frame = debug and debug.getinfo(level, "Sl")
  until not frame or (frame.currentline > 0 and not frame.source:find("^=%[winnow%]"))
  error(("%s: %s"):format(label, message), level)
end

---@type table<string, fun(value: any): any>
local TESTS = {
  ["a tensor"] = wn.is_tensor,
  ["a table"] = function(value) return type(value) == "table" end,
  ["a function"] = function(value) return type(value) == "function" end,
  ["a finite number"] = function(value) return type(value) == "number" and value - value == 0 end,
  ["a positive number"] = function(value) return type(value) == "number" and value > 0 end,
  ["an integer from 1 to 10000"] = function(value)
    return type(value) == "number" and value % 1 == 0 and value >= 1 and value <= 10000
  end,
}

check.TENSOR, check.NUMBER, check.COUNT = "a tensor", "a finite number", "an integer from 1 to 10000"

---@param label string
---@param name string
---@param value any
---@param wanted string a key of TESTS
function check.argument(label, name, value, wanted)
  if wn.is_tensor(value) and tostring(select(2, pcall(wn.numel, value))):find("released") then
    check.fail(label, name .. " is a tensor that was released (by <close>)")
  end
  if TESTS[wanted](value) then return end
  local is_plain = value == nil or type(value) == "number" or type(value) == "boolean"
  local given = is_plain and tostring(value) or "a " .. (wn.is_tensor(value) and "tensor" or type(value))
  check.fail(label, ("%s must be %s, not %s"):format(name, wanted, given))
end

---@param label string
---@param given table?
---@param allowed [string, string][] each keyword's name and what it must be
---@return table
function check.keywords(label, given, allowed)
  if given == nil then return {} end
  check.argument(label, "the keywords", given, "a table")
  local names, wanted = {}, {}
  for i, keyword in ipairs(allowed) do
    names[i], wanted[keyword[1]] = keyword[1], keyword[2]
  end
  for name, value in next, given do
    if not wanted[name] then
      check.fail(label, ('unknown keyword "%s" (allowed: %s)'):format(name, table.concat(names, ", ")))
    end
    check.argument(label, name, value, wanted[name])
  end
  if given.min and given.max and given.min >= given.max then
    check.fail(label, ("min %s must be less than max %s"):format(given.min, given.max))
  end
  return given
end

---Records a function's parameters beside the bindings', for tools.
---@param name string
---@param positional string
---@param keywords [string, string][] as check.keywords takes them
function check.declare(name, positional, keywords)
  local words = { positional }
  for i, keyword in ipairs(keywords) do
    words[i + 1] = "*" .. keyword[1]
  end
  private.signatures[wn[name]] = table.concat(words, ", ")
end

return check

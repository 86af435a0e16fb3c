-- An error as the prompt shows it: the message, a hint at a slip that Python teaches, and the user's calls.
local hints = require("winnow.hints")
local suggest = require("winnow.suggest")
local wn = require("winnow")

local explain = {}

local MOST_FRAMES = 10

local FOREIGN_GLOBALS = {
  np = "the module is wn",
  numpy = "the module is wn",
  torch = "the module is wn",
  winnow = "the module is wn",
  len = "#x is the length",
  range = "loop with: for i = 1, n do ... end",
  exit = "Ctrl-D leaves",
  quit = "Ctrl-D leaves",
}

local SYNTAX_HINTS = {
  { "!=", "Lua writes != as ~=, and for a mask use x:ne(y)" },
  { "[%+%-%*/]=", "Lua has no += or the like: write a = a + b, or in place a:add_(b)" },
  { "%*%*", "Lua writes ** as ^" },
  { "@", "use a:matmul(b)" },
  { "^%s*import ", "the module is already here, as wn" },
  { "[%(=]%s*%[[^%[=]", "Lua writes lists in braces: {1, 2, 3}" },
  { "%[[^%[%]{}()]*[,:][^%[%]()]*%]", "a key is one table: x[{2, 3}], or with ranges x[{{1, 5}, {}}]" },
  { "%([^{}]*[%w_]%s*=[^=]", "keywords go in a trailing table: x:sum(2, {keepdim = true})" },
}

---@param message string
---@param hint string?
---@return string
local function with_hint(message, hint) return hint and ("%s\nhint: %s"):format(message, hint) or message end

---@param problem string
---@param code string
---@return string
function explain.syntax_error(problem, code)
  for _, rule in ipairs(SYNTAX_HINTS) do
    if code:find(rule[1]) then return with_hint(problem, rule[2]) end
  end
  return problem
end

---@param message string
---@param scope winnow.Scope
---@return string?
local function hint_for(message, scope)
  local global = message:match("a nil value %(global '([%w_]+)'%)")
  if global then
    if rawget(wn, global) then return ("did you mean wn.%s?"):format(global) end
    return FOREIGN_GLOBALS[global] or suggest.closest(global, scope:names(), "")
  end
  local name = message:match("attempt to call a %a+ value %(%a+ '([%w_]+)'%)")
  local member = name and require("winnow.reference").members()[name]
  return member and member.kind == "field" and ("a tensor's %s is a field: x.%s"):format(name, name) or nil
end

---The user's own calls, innermost first. A lone one says no more than the message.
---@return string
local function traceback()
  local lines = {}
  for level = 1, 100 do
    local frame = debug.getinfo(level, "Sln")
    if not frame then break end
    if frame.currentline > 0 and not frame.source:find("^=%[winnow%]") and #lines < MOST_FRAMES then
      local caller = debug.getinfo(level + 1, "S")
      local is_input = caller and caller.source:find("^=%[winnow%] winnow%.repl")
      local name = frame.name and frame.name ~= "?" and not is_input and " in " .. frame.name or ""
      lines[#lines + 1] = ("\n  at %s:%d%s"):format(frame.short_src, frame.currentline, name)
    end
  end
  return #lines > 1 and table.concat(lines) or ""
end

---A message handler for xpcall.
---@param problem any
---@param scope winnow.Scope
---@return string
function explain.runtime_error(problem, scope)
  local message = require("winnow.repl.pretty")(problem):gsub("^%[winnow%][^:]*:%d+: ", "")
  return with_hint(message, hints(message) or hint_for(message, scope)) .. traceback()
end

return explain

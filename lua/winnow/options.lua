-- Command lines for scripts: options may stand anywhere, as `--name value` or `--name=value`, until `--`.
local options = {}

---@class winnow.Option
---@field name string without its dashes; in the result, inner dashes become underscores
---@field help string
---@field value? string what its value is called in the help; an option without one is a switch
---@field integer? boolean
---@field number? boolean
---@field repeatable? boolean whether its values are gathered in a list
---@field default? any

---@class winnow.Command
---@field name string
---@field about string
---@field arguments string[] a last one that ends in "..." takes one value or more
---@field options? winnow.Option[]

---Prints one line and exits with status 1, or 2 for a wrong command line.
---@param command winnow.Command
---@param message string
---@param status? integer
function options.fail(command, message, status)
  io.stderr:write(("%s: %s\n"):format(command.name, message))
  os.exit(status or 1, true)
end

---Runs a script's work, and turns an error into one line, without the script's own file and line.
---@param command winnow.Command
---@param work fun()
function options.guard(command, work)
  local ok, message = pcall(work)
  if not ok then options.fail(command, (tostring(message):gsub("^[^\n]-%.lua:%d+: ", ""))) end
end

---Fails unless a path's folder exists, so that long work does not end in that error.
---@param command winnow.Command
---@param path string
function options.check_writable(command, path)
  local folder <close>, reason = io.open((path:match("^.*/") or "") .. ".")
  if not folder then options.fail(command, ("cannot write %s: %s"):format(path, reason)) end
end

---@param command winnow.Command
---@return string
local function help_text(command)
  local lines =
    { ("Usage: winnow %s [OPTIONS] %s"):format(command.name, table.concat(command.arguments, " ")) }
  table.move({ "", command.about, "", "Options:" }, 1, 4, 2, lines)
  for _, option in ipairs(command.options or {}) do
    local default = option.default and (" (default: %s)"):format(option.default) or ""
    lines[#lines + 1] = ("  --%-18s %s%s"):format(
      option.name .. " " .. (option.value or ""),
      option.help,
      default
    )
  end
  lines[#lines + 1] = ("  --%-18s %s"):format("help", "show this help")
  return table.concat(lines, "\n")
end

---@param command winnow.Command
---@param message string
local function refuse(command, message) options.fail(command, message .. " (see --help)", 2) end

---@param command winnow.Command
---@param option winnow.Option
---@param text string?
---@return any
local function value_of(command, option, text)
  if not option.value then
    if text then refuse(command, ("--%s takes no value"):format(option.name)) end
    return true
  end
  if not text then refuse(command, ("--%s needs a value, %s"):format(option.name, option.value)) end
  if option.number then
    return tonumber(text) or refuse(command, ("--%s needs a number, not '%s'"):format(option.name, text))
  end
  if not option.integer then return text end
  return math.tointeger(tonumber(text))
    or refuse(command, ("--%s needs an integer, not '%s'"):format(option.name, text))
end

---@param command winnow.Command
---@param given integer
local function check_count(command, given)
  local wanted = command.arguments
  local takes_more = #wanted > 0 and wanted[#wanted]:sub(-3) == "..."
  if given < #wanted then refuse(command, wanted[given + 1] .. " is missing") end
  if given > #wanted and not takes_more then
    refuse(command, ("%d arguments were given, but it takes %d"):format(given, #wanted))
  end
end

---Gives the arguments by position and the options by name. `--help` and a wrong command line exit.
---@param command winnow.Command
---@param words string[]
---@return table
function options.parse(command, words)
  local parsed, by_word = {}, {}
  for _, option in ipairs(command.options or {}) do
    by_word["--" .. option.name] = option
    parsed[(option.name:gsub("-", "_"))] = option.repeatable and {} or option.default
  end
  local at, only_arguments = 1, false
  while words[at] do
    local word = words[at]
    local name, text = word:match("^(%-%-[^=]+)=(.*)$")
    local option = by_word[name or word]
    if only_arguments or not word:find("^%-.") then
      parsed[#parsed + 1] = word
    elseif word == "--" then
      only_arguments = true
    elseif word == "--help" or word == "-h" then
      print(help_text(command))
      os.exit(0, true)
    elseif option then
      if option.value and not text then
        at = at + 1
        text = words[at]
      end
      local key, value = option.name:gsub("-", "_"), value_of(command, option, text)
      if option.repeatable then
        table.insert(parsed[key], value)
      else
        parsed[key] = value
      end
    else
      refuse(command, ("unknown option '%s'"):format(word))
    end
    at = at + 1
  end
  check_count(command, #parsed)
  return parsed
end

return options

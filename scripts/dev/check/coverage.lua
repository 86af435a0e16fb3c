-- Usage: gcov --stdout FILE... | lua coverage.lua LEAST_PERCENT MISSED_FILE
-- Counts the lines of tensor/ and vm/ that ran. A line that is compiled several times counts once.

---@type table<string, boolean> whether each "file:line" ran
local ran = {}
local source = nil
for line in io.lines() do
  local count, number, text = line:match("^%s*([^%s:]+):%s*(%d+):(.*)")
  if number == "0" then
    source = text:match("^Source:(.*)") or source
  elseif count and count ~= "-" and source and (source:find("^tensor/") or source:find("^vm/")) then
    local place = ("%s:%04d"):format(source, number)
    ran[place] = ran[place] or count:find("^%d") ~= nil
  end
end

local total, missed = 0, {}
for place, has_run in pairs(ran) do
  total = total + 1
  if not has_run then missed[#missed + 1] = place end
end
table.sort(missed)
assert(assert(io.open(arg[2], "w")):write(table.concat(missed, "\n"), "\n")):close()

local percent = 100 * (total - #missed) / math.max(total, 1)
local is_enough = percent >= tonumber(arg[1])
print(("%.1f%% of %d lines ran, and %s%% must; %s lists the rest"):format(percent, total, arg[1], arg[2]))
print(is_enough and "coverage: 1 passed, 0 failed" or "coverage: 0 passed, 1 failed")
os.exit(is_enough)

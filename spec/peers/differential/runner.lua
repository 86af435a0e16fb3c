-- Reads cases from standard input, each a chunk that ends at an empty line, and prints one verdict for each.
local support = require("spec.support")

local case = setmetatable({ wn = support.wn }, { __index = _G })

local function show(value)
  if type(value) == "table" then return "[" .. table.concat(value, ", ") .. "]" end
  return math.type(value) == "float" and ("%.17g"):format(value) or tostring(value)
end

local function demand(what, got, want)
  if got ~= want then error(("%s is %s, not %s"):format(what, got, want), 3) end
end

local function kind_of(value) return math.type(value) or type(value) end

local function flatten(nested, list)
  if type(nested) ~= "table" then
    list[#list + 1] = nested
    return list
  end
  for _, item in ipairs(nested) do
    flatten(item, list)
  end
  return list
end

local function is_close(got, want, bounds)
  if got == want or (got ~= got and want ~= want) then return true end
  if not bounds.rtol or math.abs(want) == math.huge then return false end
  return math.abs(got - want) <= bounds.atol + bounds.rtol * math.abs(want)
end

-- `want` has a dtype, flat values, perhaps tolerances, and a shape unless it is a Lua value.
function case.expect(got, want)
  demand("the result", kind_of(got), want.shape and "userdata" or kind_of(want.values[1]))
  if want.shape then
    demand("the shape", show(got.shape), show(want.shape))
    demand("the dtype", got.dtype, want.dtype)
    demand("the device", got.device, support.device)
    got = got:tolist()
  end
  local values = flatten(got, {})
  demand("the number of values", #values, #want.values)
  for i, value in ipairs(want.values) do
    if not is_close(values[i], value, want) then
      error(("element %d is %s, not %s"):format(i, show(values[i]), show(value)), 2)
    end
  end
end

function case.count(wanted, ...)
  demand("the number of results", select("#", ...), wanted)
  return { ... }
end

case.fails = support.raises

-- Runs a program as one who ports it would: each error of strict mode that names a line gets a clone() there.
function case.port(strict, source)
  local lines = {}
  for line in source:gmatch("[^\n]+") do
    lines[#lines + 1] = line
  end
  while true do
    support.wn.set_strict(strict)
    local ok, message = pcall(assert(load(table.concat(lines, "\n"), "=port", "t", case)))
    support.wn.set_strict(false)
    if ok then return end
    local named = tonumber(message:match("strict mode: .*made at port:(%d+).*clone"))
    if not named or lines[named]:find(":clone%(%)$") then error(message, 0) end
    lines[named] = lines[named] .. ":clone()"
  end
end

local function run(source)
  local ok, message = pcall(function()
    assert(load(source, "=line", "t", case))()
    if support.device ~= "cpu" then support.wn.cuda.synchronize() end
  end)
  -- An error that the device still holds belongs to this case, not the next.
  if not ok and support.device ~= "cpu" then pcall(support.wn.cuda.synchronize) end
  return ok and "ok" or (tostring(message):gsub("\n", " "))
end

support.wn.zeros(1)
io.stdout:setvbuf("line")
print("ready")
local lines = {}
for line in io.lines() do
  if line == "" then
    print(run(table.concat(lines, "\n")))
    lines = {}
  else
    lines[#lines + 1] = line
  end
end

-- Usage: winnow scripts/dev/check/promises.lua BUILD [--record]
-- Compares the public names of today's build with spec/promises.txt, one a line. Recording only ever adds.
local wn = require("winnow")

local RECORD = "spec/promises.txt"
local build, is_recording = arg[1], arg[2] == "--record"

---@param command string
---@return string
local function output_of(command)
  local pipe = assert(io.popen(command))
  local output = pipe:read("a")
  assert(pipe:close(), command .. " failed")
  return output
end

---@type table<string, true>
local offered = {}

---@param format string
---@param ... any
local function offer(format, ...) offered[format:format(...)] = true end

local function offer_lua_names()
  for _, entry in ipairs(require("spec.robust.surface")) do
    offer("lua %s", entry.path)
    -- A method that is also in the module has its parameters recorded there.
    if entry.path:find("^wn%.") or rawget(wn, entry.name) ~= entry.value then
      for position, name in ipairs(entry.positional or {}) do
        offer("lua %s %d=%s", entry.path, position, name)
      end
      for _, name in ipairs(entry.keywords or {}) do
        offer("lua %s {%s}", entry.path, name)
      end
    end
  end
end

-- Functions must be both declared and defined; types, constants and macros are found by their prefix.
local function offer_c_names()
  local headers = output_of("cat tensor/winnow.h tensor/winnow/*.h $(ls vm/winnow*.h 2>/dev/null)")
  local defined = output_of(("nm --defined-only %s/winnow"):format(build))
  headers = headers:gsub("/%*.-%*/", "")
  for name in headers:gmatch("WN_API[^;(#]-([%w_]+)%s*%(") do
    if defined:find(" " .. name .. "\n", 1, true) then offer("c %s()", name) end
  end
  for name, after in headers:gmatch("%f[%w_]([wW][nN]_[%w_]+)(%(?)") do
    if after == "" and not name:find("_H$") then offer("c %s", name) end
  end
end

---@param script string empty for the interpreter
local function offer_flags(script)
  local help = output_of(("%s/winnow %s --help"):format(build, script))
  for flags in help:gmatch("\n  (%-[^\n]-)  ") do
    for flag in (" " .. flags):gmatch(" (%-[%w-]*)") do
      offer("flag %s %s", script == "" and "winnow" or script, flag)
    end
  end
  for name in help:gmatch("WINNOW_[%u_]+") do
    offer("environment %s", name)
  end
end

-- A version counts as offered while its fixture loads, and each version up to the one written must be.
local function offer_formats()
  local header = output_of("cat tensor/io/safetensors/safetensors.h")
  for version = 1, tonumber(header:match('define WN_CODEBOOK_VERSION "(%d+)"')) do
    assert(next((wn.load(("spec/fixtures/codebook-%d.safetensors"):format(version)))))
    offer("format codebook %d", version)
  end
end

offer_lua_names()
offer_c_names()
for _, script in ipairs({ "", "scripts/pack.lua", "scripts/cluster.lua" }) do
  offer_flags(script)
end
offer_formats()

local promised, gone = {}, 0
for line in io.lines(RECORD) do
  promised[#promised + 1] = line
  if not offered[line] then
    gone = gone + 1
    print("FAIL promised but gone: " .. line)
  end
  offered[line] = nil
end

local unrecorded = 0
for line in pairs(offered) do
  promised[#promised + 1] = line
  if not is_recording then
    unrecorded = unrecorded + 1
    print("FAIL new: " .. line)
  end
end
if is_recording then
  table.sort(promised)
  assert(assert(io.open(RECORD, "w")):write(table.concat(promised, "\n"), "\n")):close()
elseif unrecorded > 0 then
  print("A public name is kept for ever. To promise the new ones, run `make record-promises` and commit.")
end
print(("promises: %d passed, %d failed"):format(#promised - gone - unrecorded, gone + unrecorded))
os.exit(gone + unrecorded == 0, true)

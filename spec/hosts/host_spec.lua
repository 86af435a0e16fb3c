-- The libraries, their headers, and the C programs that embed them. Each host lists its own cases.
local support = require("spec.support")
local quote, shell = support.quote, support.shell

local function in_build(command) return ("cd %s && %s"):format(quote(support.build), command) end

local function succeeds(command)
  local output, code, errors = shell(command)
  assert.are.same({ 0, "" }, { code, errors })
  return output
end

-- Blocks in malloc's per-thread cache would count as leaked.
local NO_CACHE = "GLIBC_TUNABLES=glibc.malloc.tcache_count=0"

local function run_cases(host)
  local names = shell(in_build("spec/" .. host))
  if names == "" then it("has been built", function() error("run `make hosts`") end) end
  for name in names:gmatch("[^\n]+") do
    it(
      name,
      function()
        assert.are.equal("", succeeds(in_build(("%s spec/%s %s"):format(NO_CACHE, host, quote(name)))))
      end
    )
  end
end

for _, host in ipairs({ "buffers", "misuse", "dlpack", "expressions", "states", "threads", "unload" }) do
  describe(("the host %s #cpu #process"):format(host), function() run_cases(host) end)
end

describe("the host dlpack on CUDA #cuda #process", function() run_cases("dlpack") end)

local function sorted_matches(text, pattern)
  local found = {}
  for name in text:gmatch(pattern) do
    found[#found + 1] = name
  end
  table.sort(found)
  return found
end

local function declared(headers)
  return sorted_matches(succeeds("cat " .. headers), "\nWN_API [^(]-([%w_]+)%(")
end

local function symbols(options, file)
  local listing = succeeds(in_build(("nm --format=just-symbols %s %s"):format(options, file)))
  return sorted_matches(listing, "%f[^\n\0](%a[%w_]*)[@\n]")
end

describe("the libraries #cpu #process", function()
  for library, headers in pairs({
    libwinnow = "tensor/winnow/*.h tensor/internal/*.h",
    ["libwinnow-lua"] = "vm/winnow_lua.h",
  }) do
    it(library .. " exports what its headers declare, and nothing else", function()
      assert.are.same(declared(headers), symbols("--defined-only --dynamic", library .. ".so"))
      assert.are.same(declared(headers), symbols("--defined-only --extern-only", library .. ".a"))
    end)

    it(library .. " has a soname, stays loaded and brings no Lua", function()
      local dynamic = succeeds(in_build("LC_ALL=C readelf --dynamic " .. library .. ".so"))
      assert.matches("[" .. library .. ".so.0]", dynamic, 1, true)
      assert.matches("NODELETE", dynamic)
      assert.not_matches("liblua", dynamic)
    end)

    it(library .. " calls nothing that prints or ends the process #uncounted", function()
      local banned =
        " exit abort puts printf vprintf putchar perror stdout stderr signal sigaction setlocale "
      local used = symbols("--undefined-only --dynamic", library .. ".so")
      assert.is_true(#used > 10)
      for _, name in ipairs(used) do
        assert.not_matches(" " .. name .. " ", banned, 1, true)
      end
    end)
  end

  it("keeps Lua out of the engine, and exports one name from the module", function()
    assert.not_matches("lua", table.concat(symbols("--undefined-only --dynamic", "libwinnow.so"), " "))
    assert.are.same({ "luaopen_winnow" }, symbols("--defined-only --dynamic", "winnow.so"))
  end)

  it("has a case of misuse for each function that takes a context and a tensor or an enum", function()
    local cases = support.read("spec/hosts/misuse.c")
    for name, rest in succeeds("cat tensor/winnow/*.h"):gmatch("([%w_]+)%(wn_context %*cx,(.-)%)") do
      if rest:find("wn_") and name ~= "wn_fail" then assert(cases:find(name .. "%f[^%w_]"), name) end
    end
  end)
end)

describe("the headers #cpu #process", function()
  local flags = " -Wall -Wextra -pedantic -Werror -fsyntax-only -Itensor "
  for _, compiler in ipairs({ "cc -x c -std=c11", "c++ -x c++ -std=c++11" }) do
    it("compile with " .. compiler, function()
      succeeds("echo '#include <winnow.h>' | " .. compiler .. flags .. "-")
      succeeds(
        "echo '#include <winnow_lua.h>' | " .. compiler .. flags .. "-Ivm $(pkg-config --cflags lua5.4) -"
      )
    end)
  end

  it("give C++ the names that the libraries export", function()
    local source =
      "#include <winnow_lua.h>\nvoid f(lua_State *L) { lua_gettop(L); wn_lua_push(L, wn_retain(0)); }"
    local compile = "c++ -x c++ -S -o - -Itensor -Ivm $(pkg-config --cflags lua5.4) -"
    assert.not_matches("_Z%d+%a+_", succeeds(("echo %s | %s"):format(quote(source), compile)))
  end)
end)

describe("the example hosts #cpu #process", function()
  local frames = quote(support.build .. "/spec/frames")

  local function filter(code)
    local path = support.temp_dir() .. "/filter.lua"
    support.write(path, code)
    return shell(frames .. " " .. quote(path))
  end

  it("host.c is under 40 lines, is the one in the manual, and changes its array", function()
    local source = support.read("scripts/examples/host.c")
    assert.is_true(select(2, source:gsub("\n", "")) < 40)
    assert.matches(source:match("#include.*"), support.read("docs/embedding.md"), 1, true)
    assert.are.equal("1 -4 3 -8\n", succeeds(in_build("spec/host")))
  end)

  it("result.c is the one in the manual, and reads a mask view of integers", function()
    local source = support.read("scripts/examples/result.c")
    assert.matches(source:match("/%* x may.*"), support.read("docs/embedding.md"), 1, true)
    assert.are.equal("5\n6\n", succeeds(in_build("spec/result")))
  end)

  it("frames.c sees what the filter wrote", function()
    local wanted = ""
    for number = 1, 3 do
      wanted = wanted
        .. ("frame %d: %d replaced\nframe %d: brightest pixel 10\n"):format(number, number, number)
    end
    assert.are.equal(wanted, succeeds(frames .. " scripts/examples/despeckle.lua"))
  end)

  it("frames.c lets a filter keep or close a frame", function()
    local output, code = filter([[
      local first
      return function(frame)
        local closed <close> = frame
        first = first or frame[1]
        frame:fill_(first[2] + 1)
      end]])
    assert.are.same({ "11 12 12 ", 0 }, { (output:gsub("[^\n]* (%d+)\n", "%1 ")), code })
  end)

  it("frames.c reports a filter that fails, takes too much memory or is interrupted", function()
    for code, message in pairs({
      ["return 5"] = "must return a function",
      ["return function(frame) return frame[0] end"] = "filter.lua:1: .*0 is out of range",
      ["return function() require('winnow').zeros(1 << 30) end"] = "limit",
      ["return function() io.popen('kill -INT $PPID'); while true do end end"] = "filter.lua:1: interrupted",
    }) do
      local output, status, errors = filter(code)
      assert.are.same({ "", 1 }, { output, status })
      assert.matches(message, errors)
    end
  end)
end)

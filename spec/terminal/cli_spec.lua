local support = require("spec.support")
local same, run, quote = assert.are.same, support.run, support.quote

local function script(code)
  local path = support.temp_dir() .. "/script.lua"
  support.write(path, code)
  return path
end

local function piped(code, words)
  return support.shell(("echo %s | %s %s"):format(quote(code), quote(support.interpreter), words))
end

describe("the interpreter #cpu #process", function()
  it("runs a script with its arguments", function()
    local path = script("#!/usr/bin/env winnow\nprint(#arg, arg[0], arg[-1], wn.tensor({ 7 })[1], ...)")
    same({ ("2\t%s\t--\t7\t-e\tb c\n"):format(path), 0, "" }, { run({ "--", path, "-e", "b c" }) })
    same({ ("1\t%s\t%s\t7\t--help\n"):format(path, support.interpreter), 0, "" }, { run({ path, "--help" }) })
  end)

  it(
    "runs each -e in order, then the script",
    function() same({ "12\n", 0, "" }, { run({ "-e", "X = 1", "-eX = X .. 2", script("print(X)") }) }) end
  )

  it("explains a method that is called on a Lua number or boolean", function()
    for code, hint in pairs({
      ["wn.ones(2):sum():sqrt()"] = "wn.sqrt(x:sum())",
      ["(wn.ones(2) == 1):sum()"] = "x:eq(y)",
    }) do
      local _, status, errors = run({ script(code) })
      same(1, status)
      assert.matches(hint, errors:match("value\nhint: ([^\n]*)\nstack traceback"), 1, true)
    end
  end)

  it("reads standard input for -, or when it has nothing else to run", function()
    same({ "a\n", 0, "" }, { piped("print(...)", "- a") })
    same({ "1\n", 0, "" }, { piped("print(1)", "") })
    same({ "", 0, "" }, { piped("print(1)", "-e ''") })
  end)

  it("has the module both as wn and for require, in any directory", function()
    local code = "package.loaded.winnow = nil print(require('winnow') == wn, wn.tensor({ 1 }))"
    same({ "true\t{1} int64[1]\n", 0, "" }, { run({ "-e", code }, "cd / &&") })
  end)

  it("shows its help and its version", function()
    local help, help_status = run({ "--help" })
    local version, version_status = run({ "--version" })
    same({ 0, 0 }, { help_status, version_status })
    assert.matches("^Usage: winnow.*%-e CODE", help)
    assert.matches("winnow " .. support.wn.version, version, 1, true)
  end)

  it("gives one line for a wrong flag or a missing script, and runs nothing", function()
    for text, words in pairs({
      ["--frob"] = { "-e", "print(1)", "--frob" },
      ["-e"] = { "-e" },
      ["no-such-script.lua"] = { "no-such-script.lua" },
    }) do
      local output, status, errors = run(words)
      same({ "", 1 }, { output, status })
      assert.matches("^winnow: [^\n]*\n$", errors)
      assert.matches(text, errors, 1, true)
    end
  end)

  it("refuses a bad setting in the environment", function()
    local _, status, errors = run({ "-e", "" }, "WINNOW_NUM_THREADS=many")
    same(1, status)
    assert.matches("WINNOW_NUM_THREADS", errors)
  end)

  it("reports errors and exits as lua does", function()
    local _, status, errors = run({ script("\nwn.tensor({ 1 }):select(1, 0)") })
    same(1, status)
    assert.matches("^winnow: [^\n]*script.lua:2: select: .*\nstack traceback:", errors)
    assert.matches("near", (select(3, run({ "-e", "x = = 1" }))))
    assert.matches("error object is a table value", (select(3, run({ "-e", "error({})" }))))
    local object = "error(setmetatable({}, { __tostring = function() return 'mine' end }))"
    same({ "", 1, "winnow: mine\n" }, { run({ "-e", object }) })
    same({ "", 3, "" }, { run({ "-e", "os.exit(3)" }) })
  end)

  it(
    "loads C modules",
    function() same({ "function\n", 0, "" }, { run({ "-e", "print(type(require('lfs').dir))" }) }) end
  )

  it("leaves no tracking behind when Ctrl-C stops a differentiated call", function()
    local code = [[
      KILLER = io.popen('sleep 0.1; kill -INT $PPID')
      local _, message = pcall(wn.grad(function(x) KEPT = x * 2; while true do end end), wn.ones(2))
      print(message:match("interrupted"), KEPT:sum(), wn.grad(wn.sum)(KEPT)[1])]]
    same({ "interrupted\t4.0\t1.0\n", 0, "" }, { run({ "-e", code }, "timeout 20") })
  end)

  it("stops Lua code and the engine on Ctrl-C", function()
    local start = "KILLER = io.popen('sleep 0.1; kill -INT $PPID') "
    for _, work in ipairs({ "while true do end", "wn.ones(1):expand(1 << 46):sum()" }) do
      local _, status, errors = run({ "-e", start .. work }, "timeout 20")
      same(1, status)
      assert.matches("interrupted", errors)
    end
  end)
end)

describe("the module #cpu #process", function()
  local module = support.build .. "/winnow.so"

  it("loads into the stock interpreter", function()
    -- Only a sanitized program can load a sanitized module, so there our own interpreter stands in.
    local code = ("print(package.loadlib(%q, 'luaopen_winnow')().tensor({ 1, 2 }))"):format(module)
    local is_sanitized = support.shell("nm -D " .. quote(module)):find("san_")
    local lua = is_sanitized and quote(support.interpreter) or "lua5.4"
    same({ "{1, 2} int64[2]\n", 0, "" }, { support.shell(("cd / && %s -e %s"):format(lua, quote(code))) })
  end)

  it("exports one name, links no Lua and is never unloaded", function()
    same("luaopen_winnow\n", (support.shell("nm -D --defined-only --format=just-symbols " .. quote(module))))
    local dynamic = support.shell("readelf -d " .. quote(module))
    assert.matches("NODELETE", dynamic)
    assert.is_nil(dynamic:find("liblua"))
  end)
end)

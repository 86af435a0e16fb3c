local support = require("spec.support")
local console = require("spec.support.console")
local same, quote = assert.are.same, support.quote

local CTRL_C, CTRL_D, UP = "\3", "\4", "\27[A"

local function piped(lines, words)
  local input = quote(table.concat(lines, "\n"))
  return support.shell(("printf '%%s\\n' %s | %s %s"):format(input, quote(support.interpreter), words or ""))
end

local function prints(want, lines) same({ want, 0, "" }, { piped(lines) }) end

describe("the REPL, with piped input, #cpu #process", function()
  it(
    "prints values with no prompt, and keeps the last in _",
    function()
      prints(
        "{1, 2} int64[2]\n3\ta\n4\nnil\n5\n",
        { "wn.arange(2)", "_:sum(), 'a'", "_ + 1", "nil", "_ + 1;", "_" }
      )
    end
  )

  it(
    "waits for the rest of a statement or an expression",
    function()
      prints("1\n2\n3\na\nb\n", { "for i = 1, 2 do", "print(i) -- end", "end", "1 +", "2", "[[a", "b]]" })
    end
  )

  it("prints tables", function()
    prints('{1, "a\\n\\xff", [9] = true, b = {}, ["end"] = 2, me = <cycle>}\n{{{{{{...}}}}}}\n', {
      "local t = {1, 'a\\n\\xff', b = {}, [9] = true, ['end'] = 2}; t.me = t",
      "t",
      "{{{{{{{}}}}}}}",
    })
    prints("{\n  w = {{1.0, 0.0},\n       {0.0, 1.0}} float32[2, 2]\n}\n", { "{w = wn.eye(2)}" })
    assert.matches("^{\n  1, 2, 3, .* 100, %.%.%. 900 more\n}\n$", (piped({ "wn.arange(1000):tolist()" })))
  end)

  it(
    "keeps locals as a script would",
    function()
      prints("120\n3\t2\tnil\n3\t10\nnil\tnil\nnil\n7\n7\n", {
        "local function factorial(n) return n < 2 and 1 or n * factorial(n - 1) end",
        "factorial(5)",
        "local a, b, c = 1, 2",
        "local function bump() a = a + 1 end function peek() return a end",
        "bump() bump()",
        "a, b, c",
        "local a = 10",
        "peek(), a",
        "do local inner = 1 end local text = 'local fake' --[[ local other ]]",
        "inner, rawget(_G, 'a')",
        "b = 5 local b = nil print(b)",
        "local last = 7 return last",
        "last",
      })
    end
  )

  it("keeps a constant constant, and closes at the end", function()
    local output, status, errors = piped({
      "local N <const>, x <close> = 3, setmetatable({}, { __close = function() print('closed') end })",
      "local M <const> = 4",
      "N = 4",
      "local bad <close> = 5",
      "N + M",
    })
    same({ "7\nclosed\n", 1 }, { output, status })
    assert.matches("assign to const variable 'N'.*'bad' got a non%-closable value", errors)
  end)

  it("has no limit on how many locals it keeps", function()
    local lines = {}
    for i = 1, 300 do
      lines[i] = ("local v%d = %d"):format(i, i)
    end
    lines[301] = "v1 + v300"
    prints("301\n", lines)
  end)

  it("reports an error, goes on, and fails at the end", function()
    local output, status, errors =
      piped({ "function f() error({ code = 7 }) end", "f() f()", "1", "if x then" })
    same({ "1\n", 1 }, { output, status })
    same("{code = 7}\n  at stdin:1 in f\n  at stdin:1\nstdin:1: 'end' expected near <eof>\n", errors)
  end)

  it("hints at the slips of Python's users", function()
    local lines, hints = { "local weights = wn.ones(2, 2)" }, {}
    for code, hint in pairs({
      ["weights:sum():sqrt()"] = "wn.sqrt(x:sum())",
      ["np.zeros(2)"] = "the module is wn",
      ["zeros(2)"] = "did you mean wn.zeros?",
      ["wieghts:sum()"] = "did you mean weights?",
      ["weights:shape()"] = "is a field: x.shape",
      ["weights[1, 2]"] = "x[{2, 3}]",
      ["1 != 2"] = "~=",
      ["weights:sum(dim=1)"] = "trailing table",
      ["wn.tensor([1, 2])"] = "lists in braces",
    }) do
      lines[#lines + 1], hints[#hints + 1] = code, hint
    end
    local errors, at = select(3, piped(lines)), 0
    for line in errors:gmatch("\nhint: ([^\n]*)") do
      at = at + 1
      assert.matches(hints[at], line, 1, true)
    end
    same(#hints, at)
  end)

  it("gives help", function()
    local text = console.printed(support.wn.help, "masked_select")
    prints(text:rep(3), { "?masked_select", "wn.masked_select?", "help(wn.masked_select)" })
    prints(console.printed(support.wn.help):rep(2), { "?", "help" })
  end)

  it(
    "leaves coroutines working",
    function()
      prints("true\t2\n5\nfalse\tno\n", {
        "coroutine.resume(coroutine.create(function(a) coroutine.yield(a + 1) end), 1)",
        "coroutine.wrap(math.max)(4, 5)",
        "pcall(coroutine.wrap(function() error('no', 0) end))",
      })
    end
  )

  it("follows -e and a script with -i, even if they fail", function()
    same({ "5\n", 0, "" }, { piped({ "X" }, "-i -e 'X = 5'") })
    local script = support.temp_dir() .. "/script.lua"
    support.write(script, "X = ... error('no')")
    same({ "a\n", 1 }, { table.unpack({ piped({ "X" }, "-i " .. quote(script) .. " a") }, 1, 2) })
  end)
end)

describe("the REPL, in a terminal, #cpu #process", function()
  -- Each step waits for a prompt, types, and may wait for an answer, which must differ from what was typed.
  local function converse(exchanges, options)
    local steps = {}
    for _, exchange in ipairs(exchanges) do
      steps[#steps + 1] = exchange.prompt ~= false and "<" .. (exchange.prompt or "wn> ") or nil
      steps[#steps + 1] = ">" .. exchange[1]
      steps[#steps + 1] = exchange[2] and "<" .. exchange[2]
    end
    return console.drive(table.move({ "<wn> ", ">" .. CTRL_D }, 1, 2, #steps + 1, steps), options)
  end

  local function more(keys, answer) return { keys, answer, prompt = false } end

  it(
    "keeps a local across lines and after an error",
    function()
      converse({
        { "local x = wn.arange(\r" },
        { "100)\r", prompt = "..> " },
        { "x:maskedselect(x)\r", "did you mean masked_select?" },
        { "x:sum()\r", "5050" },
        { "#'é' * 1111\r", "2222" },
      })
    end
  )

  it("completes locals, globals, the module, methods, fields, help and paths", function()
    converse({
      { "local tensor = wn.aran\t", "ge" },
      more("(100)\r"),
      { "te\t", "nsor" },
      more(":cums", "cums"), -- or its echo would pass for the completion
      more("\t", "um"),
      more("(1):nu\t", "mel"),
      more("() + 11\r", "111"),
      { "tensor.dt\t", "ype" },
      more("\r", "int64"),
      { "tostri\t", "ng" },
      more("(wn.cuda.sy\t", "nchronize"),
      more(CTRL_C),
      { "io.stdout:setv\t", "buf" },
      more(CTRL_C),
      { "tensor:masked_s\t", "masked_select_bound" },
      more(CTRL_C),
      { "?unrav\t", "el_index" },
      more(CTRL_C),
      { "io.open('spec/terminal/repl_sp\t", "ec.lua" },
      more(CTRL_C),
    })
  end)

  it("keeps whole statements in a history that outlasts it", function()
    local options = { environment = "env -u WINNOW_HISTORY HOME=" .. quote(support.temp_dir()) }
    converse(
      { { "6 *\r" }, { "111\r", "666", prompt = "..> " }, { "2 * 111\r", "222" }, { UP .. "\r", "222" } },
      options
    )
    converse({ { UP .. UP .. "\r", "666" } }, options)
  end)

  it("runs a marked paste as a script, with its tabs, and stops at an error", function()
    local function paste(text) return "\27[200~" .. text .. "\27[201~\r" end
    local shown = converse({
      { paste("local n = wn.arange(100)\r\n\t:sum()\r\nn + #'wn.ara\t'"), "5057" },
      { paste("n = 1111\rerror('a' .. 'b')\rn = 0"), "ab" },
      { "n * 3\r", "3333" },
    })
    assert.matches("\27[?2004h", shown, 1, true)
  end)

  it(
    "completes nothing in a paste that is not marked",
    function() converse({ { "for i = 1, 1 do\r\tprint(#'tostri\t' * 111)\rend\r", "777" } }) end
  )

  it("cancels a line, a loop or an operation on Ctrl-C, and keeps the variables", function()
    local exchanges =
      { { "local kept = 111\r" }, { "if true then\r" }, { "kept = 0", "0", prompt = "..> " }, more(CTRL_C) }
    for _, work in ipairs({
      "started() while true do end",
      "started() wn.ones(1):expand(1 << 46):sum()",
      "local spin = coroutine.create(function() started() while true do end end) "
        .. "coroutine.wrap(function() coroutine.resume(spin) while true do end end)()",
    }) do
      exchanges[#exchanges + 1] = { work .. "\r", "GO" }
      exchanges[#exchanges + 1] = more(CTRL_C, "interrupted")
    end
    table.insert(exchanges, 1, { "function started() print(('go'):upper()) end\r" })
    exchanges[#exchanges + 1] = { "kept * 7\r", "777" }
    converse(exchanges)
  end)

  it(
    "gets past pcall on a second Ctrl-C",
    function()
      converse({
        { "while true do pcall(function() print(('go'):upper()) while true do end end) end\r", "GO" },
        more(CTRL_C, "GO"),
        more(CTRL_C, "interrupted"),
      })
    end
  )

  it("uses colour unless NO_COLOR is set", function()
    local steps = { "<wn>", ">error('x')\r", "<stdin:1", "<wn>", ">" .. CTRL_D }
    assert.matches("\27[31mstdin:1: x", console.drive(steps, { environment = "NO_COLOR=" }), 1, true)
    assert.is_nil(console.drive(steps):find("\27%[[%d;]*m"))
  end)

  it("works without editing when its output goes to a file", function()
    local path = support.temp_dir() .. "/output"
    converse({ { "6 * 7\r" } }, { arguments = ">" .. quote(path) })
    same("42\n", support.read(path))
  end)
end)

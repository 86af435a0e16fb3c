local support = require("spec.support")

local function pages()
  local paths = {}
  for path in support.shell("ls *.md docs/*.md"):gmatch("[^\n]+") do
    paths[#paths + 1] = path
  end
  return paths
end

-- A line `print(...) --> text` becomes a check of what it prints.
local PRELUDE = ([[
local function shown(...)
  local values = table.pack(...)
  for i = 1, values.n do values[i] = tostring(values[i]) end
  return table.concat(values, "\t")
end
local function expect(got, want)
  if got ~= want then error(("printed %q, not %q"):format(got, want), 2) end
end
]]):gsub("\n", " ")

local function with_checks(code)
  return PRELUDE
    .. code:gsub(
      "print(%b()) +%-%-> ([^\n]*)",
      function(call, text) return ("expect(shown%s, %q)"):format(call, text) end
    )
end

local function anchors_of(path)
  local anchors = {}
  for title in ("\n" .. support.read(path)):gmatch("\n#+ ([^\n]+)") do
    anchors[title:lower():gsub("[^%w _-]", ""):gsub(" ", "-")] = true
  end
  return anchors
end

-- Pages with no Lua to run. Each other page must have some, so that a changed fence cannot hide its examples.
local WITHOUT_EXAMPLES = {}
for name in ("CONTRIBUTING architecture embedding install performance python testing"):gmatch("%S+") do
  WITHOUT_EXAMPLES[name .. ".md"] = true
end

-- The engine's folders may be named without `tensor/`.
local SOURCE_FOLDERS = " tensor vm cuda lua scripts spec docs core view ops io cpu lazy grad "

local function examples_in(text)
  local examples = {}
  for at, code in text:gmatch("\n```lua\n()(.-)\n```") do
    examples[#examples + 1] = text:sub(1, at - 1):gsub("[^\n]", "") .. with_checks(code)
  end
  return examples
end

describe("the manual #cpu #process", function()
  it("is found", function() assert.is_true(#pages() > 10) end)

  for _, path in ipairs(pages()) do
    local text = support.read(path)

    it("has examples in " .. path .. " that run and print what they say", function()
      local folder, examples = support.temp_dir(), examples_in(text)
      local _, fences = text:lower():gsub("[`~][`~][`~] *lua", "")
      assert(
        #examples == fences,
        path .. " has a Lua block that is indented or oddly fenced, and so never runs"
      )
      assert(#examples > 0 or WITHOUT_EXAMPLES[path:match("[^/]+$")], path .. " has no example")
      for _, example in ipairs(examples) do
        assert(
          not example:find("%-%-> "),
          path .. " has a `-->` that follows no print, and so is never checked"
        )
        support.write(folder .. "/example.lua", example)
        local _, status, errors = support.run({ "example.lua" }, "cd " .. support.quote(folder) .. " &&")
        assert(status == 0, path .. ": " .. errors)
      end
    end)

    it("names source files in " .. path .. " that exist", function()
      for name in text:gmatch("`(%a+/[%w_/]*%.?%a*)`") do
        if SOURCE_FOLDERS:find(" " .. name:match("%a+") .. " ") then
          assert(io.open(name) or io.open("tensor/" .. name), path .. " names " .. name):close()
        end
      end
    end)

    it("has links in " .. path .. " that lead somewhere", function()
      for target, anchor in
        text:gsub("```.-```", ""):gsub("`[^`\n]*`", ""):gmatch("%]%(([^)#:]*)#?([^):]*)%)")
      do
        local file = target == "" and path or path:gsub("[^/]*$", "", 1) .. target
        assert(io.open(file), path .. " links to " .. target):close()
        assert(anchor == "" or anchors_of(file)[anchor], path .. " links to #" .. anchor)
      end
    end)
  end
end)

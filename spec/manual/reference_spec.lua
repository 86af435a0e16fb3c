local support = require("spec.support")
local console = require("spec.support.console")
local reference = require("winnow.reference")
local wn = require("winnow")
local same = assert.are.same

local tensor = wn.zeros(1)
local metatable = debug.getmetatable(tensor)

local function same_keys(real, listed)
  local odd = {}
  for _, name in ipairs(support.sorted_keys(real)) do
    odd[#odd + 1] = not listed[name] and name .. " has no entry" or nil
  end
  for _, name in ipairs(support.sorted_keys(listed)) do
    odd[#odd + 1] = not rawget(real, name) and name .. " does not exist" or nil
  end
  same("", table.concat(odd, ", "))
end

local function module_values()
  local values = {}
  for name, value in pairs(wn) do
    for inner, member in pairs(type(value) == "table" and value or { [""] = value }) do
      values[name .. (inner == "" and "" or "." .. inner)] = member
    end
  end
  return values
end

local function members() return debug.getregistry()["winnow.members"] end

local function parameters_of(form)
  local positional, keywords = {}, {}
  for _, parameter in ipairs(form.parameters) do
    table.insert(parameter.is_keyword and keywords or positional, parameter.name)
  end
  return { positional, keywords }
end

describe("the reference #cpu", function()
  it(
    "has an entry for each name in the module, and no other",
    function() same_keys(module_values(), reference.by_name("in_module")) end
  )

  it(
    "has an entry for each method and field, and no other",
    function() same_keys(members(), reference.members()) end
  )

  it("has an entry for each operator, and no other", function()
    local operators = { __name = true, __metatable = true }
    for name, form in pairs(reference.by_name()) do
      operators[name] = form.kind == "operator" or nil
    end
    same_keys(metatable, operators)
  end)

  it("names the parameters as the functions do", function()
    local in_module, on_tensor, count = reference.by_name("in_module"), reference.members(), 0
    for _, entry in ipairs(require("spec.robust.surface")) do
      local name = entry.path:match("^wn%.(.*)")
      if entry.positional and (name or rawget(wn, entry.name) ~= entry.value) then
        local form = assert(name and in_module[name] or on_tensor[entry.name], entry.path .. " has no entry")
        same({ entry.positional, entry.keywords }, parameters_of(form), entry.path)
        count = count + 1
      end
    end
    assert.is_true(count > 200)
  end)

  it("gives each entry a sentence, and an example that uses it", function()
    for _, form in ipairs(reference.forms()) do
      assert.matches("%.$", form.entry.text)
      local example = table.concat(form.entry.example, "\n")
      assert.matches(form.kind == "operator" and "-->" or form.spelling, example, 1, true)
    end
  end)

  it("is in docs/reference.md as `make reference` writes it #process", function()
    local page = support.run({ "scripts/dev/make/reference_page.lua" })
    assert(page == support.read("docs/reference.md"), "docs/reference.md is stale: run `make reference`")
  end)

  it("gives editors a definition of each function #process", function()
    local environment = {}
    local defined = assert(loadfile(support.build .. "/types/winnow.lua", "t", environment))()
    same(defined, environment.wn)
    for name, value in pairs(wn) do
      if type(value) == "function" then same("function", type(defined[name]), name) end
    end
    local text = support.read(support.build .. "/types/winnow.lua")
    assert.matches(
      "---@return winnow.Tensor\nfunction Tensor.masked_select(input, mask, keywords) end",
      text,
      1,
      true
    )
    assert.matches("---@operator add(winnow.Operand): winnow.Tensor", text, 1, true)
  end)
end)

describe("help #cpu", function()
  local function help(...) return console.printed(wn.help, ...) end

  it("shows a signature, a sentence and an example", function()
    local text = help(wn.masked_select)
    assert.matches(
      "^x:masked_select%(mask: Mask, {mask_len: Length}%) %-> Tensor\n  A dense copy.*\n\n  print%(",
      text
    )
    for _, name in ipairs({ "masked_select", "wn.masked_select", "x:masked_select()" }) do
      same(text, help(name))
    end
  end)

  it("knows twins, methods, fields, values and operators", function()
    assert.matches("^x:add_%(.*works%s+in%s+place", help(wn.add_))
    assert.matches("x:where(condition", help(tensor.where), 1, true)
    assert.matches("^x.shape: integer", help("shape"))
    assert.matches("^wn.ellipsis", help(wn.ellipsis))
    assert.matches("^wn.cuda.synchronize", help("wn.cuda.synchronize"))
    assert.matches("^x // y", help("//"))
    assert.matches("cuda.is_available", help(wn.cuda))
    same(tensor:explain() .. "\n", help(tensor))
  end)

  it("lists every name, and searches for other words", function()
    assert.matches("Selection\n  masked_select ", help())
    assert.matches("These mention it:\n  cluster", help("k-means"))
    assert.matches("did you mean masked_select?", help("maskedselect"), 1, true)
    support.raises(function() wn.help(print) end, "not part of winnow")
  end)
end)

describe("a wrong name", function()
  local x = support.wn.ones(2)

  it("gets the nearest right one", function()
    support.raises(function() x:maskedselect(x) end, 'method "maskedselect"; did you mean masked_select?')
    support.raises(function() x:indexAdd_() end, "did you mean index_add_?")
    support.raises(function() return x.shpae end, "did you mean shape?")
    support.raises(function() x:count() end, "did you mean count_nonzero?")
    support.raises(function() wn.zeroes(2) end, 'wn has no "zeroes"; did you mean wn.zeros?')
    support.raises(function() wn.cuda.sync() end, "did you mean wn.cuda.synchronize?")
    same('wn has no "qqqqq"', support.raises(function() return wn.qqqqq end))
  end)

  it("from NumPy or PyTorch gets our spelling", function()
    support.raises(function() wn.concatenate({ x, x }) end, "use wn.cat(")
    support.raises(function() x:astype("int8") end, "use x:to(dtype)")
    support.raises(function() return wn.float32 end, 'the string "float32"')
    support.raises(function() x:cuda() end, 'x:to("cuda")')
    support.raises(function() x:cat(x) end, "use wn.cat")
    support.raises(function() x.sum() end, "colon")
  end)

  it("is reported at the user's line", function()
    for _, code in ipairs({
      "local _, x = ...\nx:nope()",
      "local wn = ...\nwn.nope()",
      "local wn = ...\nwn.show(1)",
    }) do
      assert.matches("^mine:2: ", select(2, pcall(load(code, "=mine"), wn, x)))
    end
  end)

  it("can be tested for with rawget", function()
    same({ true, false }, { rawget(wn, "cat") ~= nil, rawget(wn, "concatenate") ~= nil })
    assert.is_nil(wn._NAME or wn[1])
  end)
end)

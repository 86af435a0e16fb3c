local support = require("spec.support")
local wn = require("winnow")

describe("parse_json #cpu", function()
  it("gives Lua's values", function()
    local long = ("twenty-four bytes, twice"):rep(2)
    local text =
      '\xEF\xBB\xBF{"a": [1, 2.5, true, false, [], {}], "none": null, "\\u00e9": "x\\u0000", "": "%s"}'
    local value = wn.parse_json(text:format(long))
    assert.are.same({ a = { 1, 2.5, true, false, {}, {} }, ["é"] = "x\0", [""] = long }, value)
    assert.are.same({ "integer", "float" }, { math.type(value.a[1]), math.type(wn.parse_json("1.0")) })
    assert.are.same({ [1] = "a", [3] = "c" }, wn.parse_json('["a", null, "c"]'))
  end)

  it(
    "reads an integer that is too large as a float",
    function() assert.are.same({ 1e30, 2 }, wn.parse_json("[1000000000000000019884624838656, 2]")) end
  )

  it("says where a text is damaged, and bounds its depth", function()
    support.raises(function() wn.parse_json('{\n"a" 1}') end, "parse_json: line 2, column 5")
    support.raises(function() wn.parse_json("") end, "end of file")
    support.raises(function() wn.parse_json(("["):rep(100000)) end, "depth")
    assert.is_table(wn.parse_json(("["):rep(2000) .. ("]"):rep(2000)))
  end)
end)

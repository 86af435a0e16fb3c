local support = require("spec.support")
local wn = support.wn
local same, raises, t = assert.are.same, support.raises, wn.tensor

describe("arguments", function()
  local x
  before_each(function() x = t({ { 1, 2, 3 }, { 4, 5, 6 } }) end)

  it("come by position or by keyword", function()
    local want = { { 2, 3 }, { 5, 6 } }
    same(want, x:narrow(2, 2, { length = 2 }):tolist())
    same(want, x:narrow({ dim = 2, start = 2, length = 2 }):tolist())
    same(want, wn.narrow(x, 2, 2, 2, {}):tolist())
    same(want, wn.narrow(x, 2, 2, 2, nil):tolist())
    same({ 6 }, x:flatten(nil, 2).shape)
    same({ 6 }, x:flatten({}).shape)
  end)

  it("give a shape as several integers or as a list", function()
    for _, view in ipairs({ x:view(3, 2), x:view({ 3, 2 }), x:view(6 / 2, 2, {}), x:view({ 3, 2 }, nil) }) do
      same({ 3, 2 }, view.shape)
    end
    same({ 3, 2 }, x:view({ size = { 3, 2 } }).shape)
    raises(function() x:view(6, nil) end, "size", "nil")
    raises(function() x:view() end, "size", "nil")
    raises(function() x:view({ 3 }, 2) end, "too many")
    raises(function() x:view({ 3, "2" }) end, "size", 'the string "2"')
    raises(function() x:view(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 6) end, "17", "16")
  end)

  it("are refused when unknown, repeated, missing or surplus", function()
    raises(function() x:flatten({ start = 1 }) end, "flatten", '"start"', "start_dim, end_dim")
    raises(function() x:numel({ dim = 1 }) end, '"dim"', "none")
    raises(function() x:size({ ["dim\0"] = 1 }) end, "unknown keyword")
    raises(function() x:size({ dim = 1, [x] = 2 }) end, "size")
    raises(function() x:select(1, 1, { dim = 2 }) end, "dim", "both")
    raises(function() x:select(1) end, "index is missing")
    raises(function() x:select(1, 1, 1) end, "too many", "input, dim, index")
    raises(function() x:masked_select({ true, true }, 2) end, "too many", "mask_len")
  end)

  it("show a dot used for a colon", function()
    raises(function() x.clone() end, "colon")
    raises(function() x.unsqueeze(1) end, "colon")
    raises(function() wn.clone({ 1 }) end, "wn.tensor")
  end)

  it("are integers only if they are whole numbers", function()
    same({ 4, 5, 6 }, x:select(1.0, 4 / 2):tolist())
    for value, text in pairs({
      ["1"] = 'the string "1"',
      [1.5] = "1.5",
      [math.huge] = "inf",
      [2.0 ^ 63] = "e+18",
      [true] = "true",
      [print] = "a function",
      [io.stdout] = "a userdata",
    }) do
      raises(function() x:select(value, 1) end, "select", "dim must be an integer", text)
    end
    raises(function() x:select(0 / 0, 1) end, "not nan")
  end)

  it("never take the smallest integer for an absent one", function()
    raises(function() x:nonzero({ out_len = math.mininteger }) end, "out_len", "-9223372036854775808")
    raises(function() x:nonzero({ out_len = t({ math.mininteger }) }) end, "out_len")
    same({ { math.mininteger } }, t({ 0 }):nonzero_static(1, { fill_value = math.mininteger }):tolist())
  end)

  it("take a length from a tensor of one integer", function()
    same({ 1, 3 }, wn.sequence_mask({ 1 }, { maxlen = t({ 3 }, { dtype = "uint8" }) }).shape)
    raises(function() wn.sequence_mask({ 1 }, { maxlen = t({ 3, 4 }) }) end, "maxlen", "one element")
    raises(function() wn.sequence_mask({ 1 }, { maxlen = t({ 3.0 }) }) end, "maxlen", "float32")
  end)

  it("are checked for their type", function()
    raises(function() x:to("int8", { copy = 1 }) end, "copy", "true or false")
    raises(function() x:fill_("1") end, "value", "a number")
    raises(function() x:expand_as(io.stdout) end, "other must be a tensor")
    raises(function() t(1, { dtype = "int" }) end, "dtype", "int64", '"int"')
    raises(function() t(1, { dtype = "int8\0" }) end, "zero byte")
    raises(function() t(1, { device = "gpu" }) end, "cpu, cuda", '"gpu"')
    raises(function() wn.cat(x) end, "a list of tensors")
    raises(function() wn.cat({ x, 1 }) end, "item 2", "a tensor")
  end)

  it("are read without their metamethods #cpu", function()
    local function trap() error("a metamethod ran") end
    local traps = { __index = trap, __len = trap, __pairs = trap, __tostring = trap }
    same({ 1, 2 }, t(setmetatable({ 1, 2 }, traps), setmetatable({}, traps)):tolist())
    same({ 6 }, x:view(setmetatable({ 6 }, traps)).shape)
    same({ 2, 3 }, x[setmetatable({ 1, setmetatable({ 2, 3 }, traps) }, traps)]:tolist())
  end)
end)

describe("an error", function()
  local function place_of(code)
    local chunk = assert(load("local x = ...\n\n" .. code, "=user"))
    local succeeded, message = pcall(chunk, t({ 1, 2 }))
    assert.is_false(succeeded)
    return message:match("^[^ ]* [%w_]*")
  end

  it("starts with the user's line and the operation", function()
    same("user:3: select", place_of("x:select(1, 9)"))
    same("user:3: index", place_of("local _ = x[9]"))
    same("user:3: assignment", place_of("x[9] = 1"))
    same("user:3: select", place_of("error(select(2, pcall(x.select, x, 1, 9)), 0)"))
  end)

  it(
    "skips the module's own Lua code",
    function() same("user:3: len", place_of("for _ in pairs(require('winnow').tensor(5)) do end")) end
  )
end)

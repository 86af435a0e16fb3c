local files = require("spec.support.files")
local formats = require("spec.support.formats")
local support = require("spec.support")
local wn, same, npy, pack = support.wn, support.same, formats.npy, formats.pack

local function load(bytes, options) return files.parse(".npy", bytes, options) end
local function refuses(bytes, text) files.refuses(".npy", bytes, text) end

describe("loading .npy", function()
  it("takes two raw bytes for bfloat16 on request, as JAX and MLX write it", function()
    for descr, order in pairs({ ["<V2"] = "<", ["|V2"] = "<", [">V2"] = ">" }) do
      local bytes = npy(descr, "(2,)", pack(order .. "I2", { 0x3F80, 0xC040 }))
      refuses(bytes, '{dtype = "bfloat16"}')
      local x = load(bytes, { dtype = "bfloat16" })
      same({ x.dtype, x }, { "bfloat16", { 1, -3 } })
    end
    files.refuses(".npy", npy("<f2", "(1,)", "ab"), "holds float16, not raw", { dtype = "bfloat16" })
  end)

  for _, case in ipairs({
    { "b1", "B", "bool", { 0, 1, 2 }, { false, true, true } },
    { "u1", "B", "uint8", { 0, 255, 7 } },
    { "i1", "b", "int8", { -128, 127, 7 } },
    { "i2", "i2", "int16", { -32768, 32767, 7 } },
    { "i4", "i4", "int32", { -2147483648, 2147483647, 7 } },
    { "i8", "i8", "int64", { math.mininteger, math.maxinteger, (1 << 53) + 1 } },
    { "f2", "I2", "float16", { 0x3C00, 0xC100, 0x7C00 }, { 1, -2.5, math.huge } },
    { "f4", "f", "float32", { 0.5, -2.25, 0 / 0 } },
    { "f8", "d", "float64", { 0.1, -1e300, 5e-324 } },
    { "u2", "I2", "int32", { 65535, 1, 40000 } },
    { "u4", "I4", "int64", { 4294967295, 1, 3000000000 } },
    { "u8", "I8", "int64", { math.maxinteger, 1, 0 } },
  }) do
    it(("reads %s as %s in either byte order"):format(case[1], case[3]), function()
      for _, order in ipairs({ "<", ">" }) do
        local x = load(npy(order .. case[1], "(3,)", pack(order .. case[2], case[4])))
        assert.are.equal(case[3], x.dtype)
        assert.are.equal(support.device, x.device)
        same(x, case[5] or case[4])
      end
    end)
  end

  it("takes every spelling of the header, in versions 1 to 3, before trailing bytes", function()
    for _, header in ipairs({
      "{'descr': '=f8', 'fortran_order': False, 'shape': (2,), }",
      '{"shape":(2L,),"descr":"f8","fortran_order":False}',
      "{ u'fortran_order' : True ,\n 'shape' : ( 2 , ) , 'descr' : u'<d' }  \n",
      "{'descr': 'float64', 'fortran_order': False, 'shape': (2)}",
    }) do
      for version = 1, 3 do
        same(load(formats.raw_npy(header, pack("<d", { 1.5, -2 }) .. "extra", version)), { 1.5, -2 })
      end
    end
    same(load(npy("?", "(1,)", "\1")), { true })
    same(load(npy("<u1", "(1,)", "\200")), { 200 })
  end)

  it("reads no dimensions and zero sizes", function()
    local x = load(npy("<i4", "()", pack("<i4", { 7 })))
    same({ x.ndim, x:item() }, { 0, 7 })
    same(load(npy("<f4", "(2, 0, 3)", "", true)).shape, { 2, 0, 3 })
  end)

  it("reads Fortran order as strides", function()
    local x = load(npy("|i1", "(2, 3)", "\1\2\3\4\5\6", true))
    same(x, { { 1, 3, 5 }, { 2, 4, 6 } })
    assert.is_false(x:is_contiguous())
  end)

  it("widens and swaps data that spans several pieces #cpu", function()
    local x = load(npy(">u2", "(600000,)", pack(">I2", { 1, 65535, 258 }):rep(200000)))
    assert.is_true(
      x:view(200000, 3):equal(wn.tensor({ 1, 65535, 258 }, { dtype = "int32" }):expand(200000, 3))
    )
  end)

  it("refuses other dtypes by name", function()
    for descr, kind in pairs({
      ["|O"] = "object",
      ["<U3"] = "string",
      ["|S1"] = "string",
      ["<c8"] = "complex",
      ["|V2"] = "raw",
      ["<M8[s]"] = "datetime",
      ["<m8"] = "timedelta",
      ["<f16"] = "the",
    }) do
      refuses(npy(descr, "(0,)", ""), ("%s dtype '%s' is not supported"):format(kind, descr))
    end
    refuses(formats.raw_npy("{'descr': [('a', '<i4')]}", ""), "structured")
    refuses(npy("<u8", "(1,)", ("\255"):rep(8)), "18446744073709551615 does not fit int64")
  end)

  it("refuses a damaged header", function()
    for header, text in pairs({
      ["[]"] = "expected '{'",
      ["{descr: 1}"] = "expected a key",
      ["{'descr': '<f4"] = "expected a dtype",
      ["{'descr': '<f4' 'shape': ()}"] = "expected ',' or '}'",
      ["{'descr': '<f4', 'shape': ()}"] = "no 'fortran_order'",
      ["{'shape': (), 'shape': ()}"] = "once each",
      ["{'colour': 1}"] = "once each",
      ["{'fortran_order': 0}"] = "True or False",
      ["{'shape': 3}"] = "expected a shape",
      ["{'shape': (-1,)}"] = "expected a size",
      ["{'shape': (1.5,)}"] = "expected ')'",
      ["{} x \n"] = 'expected its end at "x"',
    }) do
      refuses(formats.raw_npy(header, ""), text)
    end
    refuses(formats.raw_npy("{}", "", 4), "version 4.0")
    refuses("PK\3\4\255bcdefgh", '"PK???bcd", as an .npz file does')
  end)

  it("refuses a file cut at any byte", function()
    local bytes = formats.raw_npy("{'descr':'<i2','fortran_order':False,'shape':(2,)}", "abcd")
    for length = 1, #bytes - 1 do
      refuses(bytes:sub(1, length), "truncated")
    end
  end)
end)

describe("saving .npy", function()
  it("writes version 1, aligned to 64 bytes", function()
    local x = wn.tensor({ { 1, -2, 3 }, { 4, 5, 6 } }, { dtype = "int16" })
    assert.are.equal(npy("<i2", "(2, 3)", pack("<i2", { 1, -2, 3, 4, 5, 6 })), files.saved(".npy", x))
    assert.are.equal(npy("<f4", "(1,)", pack("<f", { 0.5 })), files.saved(".npy", wn.tensor({ 0.5 })))
    assert.are.equal(npy("<i8", "()", pack("<i8", { 5 })), files.saved(".npy", wn.tensor(5)))
    assert.are.equal(npy("<f4", "(0, 3)", ""), files.saved(".npy", wn.zeros(0, 3)))
  end)

  it(
    "writes true as 1, whatever byte holds it",
    function()
      assert.are.equal(
        npy("|b1", "(3,)", "\0\1\1"),
        files.saved(".npy", load(npy("|b1", "(3,)", "\0\7\255")))
      )
    end
  )

  it("writes a view's values in row-major order", function()
    local x = wn.tensor({ { 1, 2, 3 }, { 4, 5, 6 } }, { dtype = "uint8" })
    assert.are.equal(npy("|u1", "(3, 2)", "\1\4\2\5\3\6"), files.saved(".npy", x:t()))
    assert.are.equal(npy("|u1", "(3,)", "\4\5\6"), files.saved(".npy", x[2]))
    assert.are.equal(npy("|u1", "(2, 2)", "\3\1\6\4"), files.saved(".npy", x:index_view(2, { 3, 1 })))
    assert.are.equal(npy("|u1", "(2,)", "\5\6"), files.saved(".npy", x[x:gt(4)]))
  end)

  it("writes large views in pieces, with no full copy #cpu #process", function()
    local x = wn.arange(3 * 5 * 50021):view(3, 5, 50021)
    local views =
      { x:permute(3, 1, 2), x:flip(2), x[x:ne(9)], x:index_view(2, { 5, 5, 1 }), x:view(-1):flip(1) }
    for _, view in ipairs(views) do
      wn.save(files.path("large.npy"), view)
      assert.is_true(wn.load(files.path("large.npy")):equal(view))
    end
    local output = support.run({
      "-e",
      ("wn.save(%q, wn.arange(1000):expand(2000, 1000)) print(wn.memory().peak)"):format(
        files.path("large.npy")
      ),
    })
    assert.is_true(tonumber(output) < 2e6)
  end)

  it("passes more than one piece to and from the device", function()
    local bytes = npy("<i8", "(135000,)", pack("<i8", { 1, -2, 3 }):rep(45000))
    assert.is_true(bytes == files.saved(".npy", load(bytes)))
  end)

  it("refuses bfloat16 and says what to do", function()
    local x = wn.zeros(1, { dtype = "bfloat16" })
    support.raises(function() files.saved(".npy", x) end, "NumPy has no bfloat16", "float32")
  end)
end)

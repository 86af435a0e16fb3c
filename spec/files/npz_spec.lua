local files = require("spec.support.files")
local formats = require("spec.support.formats")
local support = require("spec.support")
local wn, same, zip = support.wn, support.same, formats.zip

local pair = formats.npy("|i1", "(2,)", "\1\2")

local function refuses(bytes, text, options) files.refuses(".npz", bytes, text, options) end

describe(".npz", function()
  it("reads NumPy's deflated zip64 archive, whose zeros shrink a thousandfold", function()
    local arrays = files.load("spec/fixtures/numpy.npz")
    same(arrays.a, { { 0, 1, 2 }, { 3, 4, 5 } })
    same(arrays["dir/é"], { 0.5, -1 })
    same(arrays.zeros.shape, { 250000 })
    assert.are.equal(0, arrays.zeros:narrow(1, 249000, 1001):count_nonzero())
  end)

  it("strips one .npy, and passes over folders and macOS's extras", function()
    local members = { { "a.npy.npy", pair }, { "b", pair .. "extra" }, { "d/", "" }, { "__MACOSX/._b", "x" } }
    assert.are.same({ "a.npy", "b" }, files.names(files.parse(".npz", zip(members))))
  end)

  it("names the way around a member that is no numeric array", function()
    for _, other in ipairs({
      formats.npy("|S3", "()", "csr"),
      formats.npy("<V2", "()", "ab"),
      formats.raw_npy("{'descr': [('a', '<i1')], 'fortran_order': False, 'shape': (), }", "a"),
      "a note in plain text",
      "{}",
    }) do
      local bytes = zip({ { "data.npy", pair }, { "format.npy", other } })
      refuses(bytes, "{names = {...}} loads the others")
      same(files.parse(".npz", bytes, { names = { "data" } }).data, { 1, 2 })
    end
  end)

  it("reads raw members as bfloat16 on request, and the others as they are", function()
    local bytes = zip({ { "a.npy", pair }, { "w.npy", formats.npy("<V2", "(1,)", "\x40\x40") } })
    local arrays = files.parse(".npz", bytes, { dtype = "bfloat16" })
    same({ arrays.a.dtype, arrays.w.dtype, arrays.w }, { "int8", "bfloat16", { 3 } })
  end)

  it("keeps names with control characters, and reads old ones in code page 437", function()
    local names, tensors = { "\1", "__MACOSX/w", "a\27b\127", "tab\t\n", "é\2" }, {}
    for _, name in ipairs(names) do
      tensors[name] = wn.ones(1)
    end
    assert.are.same(names, files.names(files.parse(".npz", files.saved(".npz", tensors))))
    assert.are.same({ "é" }, files.names(files.parse(".npz", zip({ { "\x82.npy", pair, flags = 0 } }))))
  end)

  it("loads only the names asked for, and lists the others for a wrong one", function()
    local bytes = zip({ { "a.npy", pair }, { "bad.npy", formats.npy("|O", "()", "") } })
    assert.are.same({ "a" }, files.names(files.parse(".npz", bytes, { names = { "a", "a" } })))
    assert.are.same({}, files.parse(".npz", bytes, { names = {} }))
    refuses(bytes, "tensor 'bad': the object dtype")
    refuses(bytes, "no tensor is named 'c'; the file holds 2: 'a', 'bad'", { names = { "c" } })
  end)

  it("refuses damage", function()
    refuses(pair, "not an .npz file")
    refuses(zip({ { "a.npy", pair } }):sub(1, -10), "truncated")
    refuses(zip({ { "a.npy", pair, crc = 1 } }), "tensor 'a': damaged archive: CRC")
    refuses(zip({ { "a.npy", pair }, { "a", pair } }), "two tensors are named 'a'")
    local oversized = zip({ { "a.npy", pair } }):gsub("(PK\1\2" .. ("."):rep(19) .. ").", "%1\1")
    refuses(oversized, "larger than the file")
    refuses(zip({ { "a.npy", pair, method = 12 } }), "compression method 12")
    refuses(zip({ { "a.npy", pair, method = 8 } }), "damaged archive")
    refuses(zip({ { "a.npy", pair, flags = 1 } }), "cannot unpack")
    refuses(zip({ { "a.npy", pair, size = 1 << 31 } }), "cannot unpack to 2147483648")
    refuses(zip({ { "a.npy", pair, method = 8, size = 1 << 31 } }), "cannot unpack to 2147483648")
    refuses(zip({ { "a.npy", pair:sub(1, -2) } }), "tensor 'a': truncated")
  end)

  it("writes stored members, sorted, with their checksums", function()
    local x = wn.tensor({ 2, 1 }, { dtype = "int8" })
    local bytes = files.saved(".npz", { z = x, ["dir/é"] = x:flip(1) })
    local method, _, _, crc, _, size, name_size, extra_size, at = string.unpack("<I2I2I2I4I4I4I2I2", bytes, 9)
    assert.are.same({ 0, formats.crc32(pair), #pair }, { method, crc, size })
    assert.are.equal("dir/é.npy", bytes:sub(at, at + name_size - 1))
    assert.are.equal(pair, bytes:sub(at + name_size + extra_size):sub(1, size))
  end)

  it("compresses on request, across pieces #cpu", function()
    local x = (wn.arange(300000) % 7):view(3, -1):t()
    assert.is_true(#files.saved(".npz", { x = x, none = wn.zeros(0) }, { compress = true }) < 100000)
    local back = wn.load(files.path("output.npz"))
    assert.is_true(back.x:equal(x))
    same(back.none.shape, { 0 })
  end)

  it("writes the same bytes in any time zone #process", function()
    local path, bytes = files.path("zone.npz"), files.saved(".npz", { a = wn.tensor({ 1 }) })
    support.run({ "-e", ("wn.save(%q, { a = wn.tensor({ 1 }) })"):format(path) }, "TZ=XYZ-13")
    assert.are.equal(bytes, support.read(path))
  end)

  it("writes and reads an empty archive", function()
    assert.are.equal(zip({}), files.saved(".npz", {}))
    assert.are.same({}, files.parse(".npz", zip({})))
  end)

  it("names the tensor that cannot be saved", function()
    support.raises(
      function() files.saved(".npz", { w = wn.zeros(1, { dtype = "bfloat16" }) }) end,
      "tensor 'w'"
    )
    support.raises(
      function() files.saved(".npz", { [("n"):rep(70000)] = wn.zeros(1) }) end,
      "nnn...",
      "at most"
    )
  end)
end)

local files = require("spec.support.files")
local formats = require("spec.support.formats")
local support = require("spec.support")
local wn, same, described, pack = support.wn, support.same, formats.described, formats.pack

local function file(data, ...) return formats.safetensors("{" .. table.concat({ ... }, ",") .. "}", data) end
local function load(bytes, options) return files.parse(".safetensors", bytes, options) end
local function refuses(bytes, text) files.refuses(".safetensors", bytes, text) end
local function saved(value, options) return files.saved(".safetensors", value, options) end

describe("loading .safetensors", function()
  it("takes unaligned data, any order, extra fields, and empty and 0-d tensors", function()
    local tensors, metadata = load(
      file(
        "\7" .. pack("<f", { 1.5, -2 }) .. pack("<I2", { 0x3FC0, 65535 }),
        described("wide", "U16", "[1]", 11, 13),
        described("half", "BF16", "[1]", 9, 11),
        '"f": { "data_offsets": [1, 9], "note": {"x": ["},\\"", 1]}, "shape": [2], "dtype": "F32" }\n',
        described("empty", "I64", "[3,0]", 1, 1),
        '"__metadata__": null ',
        described("\\u00e9", "U8", "[]", 0, 1)
      )
    )
    same(
      { tensors.f, tensors.half, tensors.wide, tensors.empty.shape },
      { { 1.5, -2 }, { 1.5 }, { 65535 }, { 3, 0 } }
    )
    same({ tensors["é"].ndim, tensors["é"]:item(), tensors.half.dtype }, { 0, 7, "bfloat16" })
    assert.are.same({}, metadata)
  end)

  it("gives the metadata as a second result", function()
    local tensors, metadata = load(file("", '"__metadata__":{"format":"pt","a\\n":"{\\"}"}'))
    assert.are.same({ {}, { format = "pt", ["a\n"] = '{"}' } }, { tensors, metadata })
  end)

  it("fails by name on an unsupported dtype, and loads the others", function()
    local bytes = file("\1\2", described("q", "F8_E3M4", "[1]", 0, 1), described("a", "I8", "[1]", 1, 2))
    refuses(bytes, "tensor 'q': the dtype F8_E3M4 is not supported")
    same(load(bytes, { names = { "a" } }).a, { 2 })
  end)

  for name, mantissa_bits in pairs({ F8_E4M3 = 3, F8_E5M2 = 2 }) do
    it("widens every " .. name .. " value exactly, mapped or not", function()
      local top = (1 << 7 - mantissa_bits) - 1
      local bytes, want = {}, {}
      for byte = 0, 255 do
        local exponent, mantissa = (byte & 127) >> mantissa_bits, byte % (1 << mantissa_bits)
        local value = (mantissa / 2 ^ mantissa_bits + math.min(exponent, 1))
          * 2.0 ^ (math.max(exponent, 1) - top // 2)
        if exponent == top and name == "F8_E5M2" then value = mantissa == 0 and math.huge or 0 / 0 end
        if byte & 127 == 127 then value = 0 / 0 end
        bytes[byte + 1], want[byte + 1] = byte, byte < 128 and value or -value
      end
      -- More than one piece of the reader's.
      local rows = 2100
      local data =
        file(pack("B", bytes):rep(rows), described("w", name, ("[%d,256]"):format(rows), 0, 256 * rows))
      for _, w in ipairs({ load(data).w, load(data, { mmap = true, device = "cpu" }).w }) do
        same({ w.dtype, w[1], w[rows] }, { "bfloat16", want, want })
      end
    end)
  end

  it("refuses data that the tensors do not tile", function()
    local a = described("a", "U8", "[2]", 0, 2)
    refuses(file("1234", a, described("b", "U8", "[1]", 3, 4)), "'b' leaves a hole")
    refuses(file("123", a, described("b", "U8", "[2]", 1, 3)), "'b' overlaps another")
    refuses(file("123", a), "1 trailing bytes")
    refuses(file("1", a), "truncated")
    refuses(
      file("1234", described("a", "F32", "[2]", 0, 4)),
      "[2] needs 8 bytes, but its data_offsets span 4"
    )
    refuses(file("1234", a, described("\\u0061", "U8", "[2]", 2, 4)), "two tensors are named 'a'")
  end)

  it("refuses a damaged header", function()
    for header, text in pairs({
      [""] = "not one whole object",
      ["[]"] = "not one whole object",
      ['{"a":{}'] = "not one whole object",
      ['{"a"}'] = "not one whole object",
      ["{} x"] = "not one whole object",
      ["{a:1}"] = "expected a string",
      ['{"a\\u0000":1}'] = "u0000",
      ['{"a\255":1}'] = "damaged JSON",
      ['{"a":{"dtype":"U8","dtype":"U8"}}'] = "duplicate",
      ['{"a":1}'] = "tensor 'a': it has no dtype",
      ['{"a":{"dtype":"U8","shape":[1.0]}}'] = "not a list of sizes",
      ['{"a":{"dtype":"U8","shape":[-1]}}'] = "not a list of sizes",
      ['{"a":{"dtype":"U8","shape":[],"data_offsets":[1,0]}}'] = "not a start and an end",
      ['{"a":{"x":"' .. ("x"):rep(70000) .. '"}}'] = "64 KiB",
      ['{"__metadata__":{"k":1}}'] = "metadata 'k': expected a string",
      ['{"__metadata__":{"k":"1","k":"2"}}'] = "'k' twice",
      ['{"__metadata__":{},"__metadata__":{}}'] = "__metadata__ twice",
      ['{"__metadata__":[]}'] = "__metadata__ is not one whole object",
      ["{" .. described("__metadata__", "U8", "[0]", 0, 0) .. "}"] = "no tensor may be named __metadata__",
    }) do
      refuses(formats.safetensors(header), text)
    end
    refuses("1234", "truncated")
    refuses("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer")
  end)
end)

describe("saving .safetensors", function()
  it("writes the widest dtype first, then by name, after a padded header", function()
    local header = '{"__metadata__":{"a":"\\"é\\n","b":""},'
      .. table.concat({
        described("z", "I64", "[]", 0, 8),
        described("a", "BOOL", "[1,2]", 8, 10),
        described("b", "I8", "[0]", 10, 10),
      }, ",")
      .. "}"
    local tensors =
      { b = wn.zeros(0, { dtype = "int8" }), a = wn.tensor({ { true, false } }), z = wn.tensor(5) }
    assert.are.equal(
      formats.safetensors(header .. (" "):rep(-#header % 8), pack("<i8", { 5 }) .. "\1\0"),
      saved(tensors, { metadata = { b = "", a = '"é\n' } })
    )
    assert.are.equal(formats.safetensors("{}      "), saved({}))
  end)

  it("keeps every dtype", function()
    local tensors = {}
    for _, dtype in ipairs(support.dtypes) do
      tensors[dtype] = wn.tensor({ 0, 3, 100 }):to(dtype)
    end
    for dtype, x in pairs(load(saved(tensors))) do
      same({ x.dtype, x }, { dtype, dtype == "bool" and { false, true, true } or { 0, 3, 100 } })
      tensors[dtype] = nil
    end
    assert.are.same({}, tensors)
  end)

  it("refuses reserved and invalid names", function()
    support.raises(function() saved({ __metadata__ = wn.zeros(1) }) end, "no tensor may be named")
    support.raises(function() saved({ ["a\255"] = wn.zeros(1) }) end, "must be UTF-8")
    support.raises(function() saved({}, { metadata = { ["winnow.codebook:w"] = "" } }) end, "reserved")
  end)
end)

describe("codebooks in .safetensors", function()
  -- Three centroids, so two bits each: the codes 0, 1, 2, 2, 1 from the lowest bit up.
  local function by_hand(changes)
    local entry = changes.entry or '{"shape":[5],"bits":2,"grouped":false}'
    return file(
      pack("<f", { 0.5, 1.5, 2.5 }) .. (changes.codes or "\164\1"),
      ('"__metadata__":{"mine":"kept",%s"winnow.codebook:w":"%s","z":"too"}'):format(
        changes.version or '"winnow.codebook.version":"1",',
        (entry:gsub('"', '\\"'))
      ),
      described("w.centroids", "F32", "[3]", 0, 12),
      described("w.codes", changes.dtype or "U8", "[2]", 12, 14),
      table.unpack({ changes.extra })
    )
  end

  it("reads the documented format as one tensor, and hides its metadata", function()
    local tensors, metadata = load(by_hand({}), { names = { "w" } })
    assert.are.same({ { "w" }, { mine = "kept", z = "too" } }, { files.names(tensors), metadata })
    same({ tensors.w, tensors.w:codes() }, { { 0.5, 1.5, 2.5, 2.5, 1.5 }, { 1, 2, 3, 3, 2 } })
  end)

  it("opens the file saved in format version 1", function()
    local tensors, metadata = files.load("spec/fixtures/codebook-1.safetensors")
    same(tensors.plain, { { 0.5, 2.5, -1 }, { -1, -1, 0.5 } })
    same(tensors.grouped, { { 1, 2 }, { 2, 2 }, { 20, 10 } })
    same(tensors.wide, { 300, 1, 257 })
    same(tensors.bias, { 7, 8 })
    same(tensors.grouped:centroids(), { { 1, 2 }, { 10, 20 } })
    assert.are.same({ note = "format 1" }, metadata)
  end)

  it("keeps codes packed, for any view of a codebook", function()
    local codes = wn.randint(1, 16, { 40, 64 })
    local w = wn.codebook(wn.randn(5, 16), codes, { group = 8 })
    assert.is_true(#saved({ w = w }) < 40 * 64 / 2 + 5 * 16 * 4 + 500)
    for _, view in ipairs({
      w,
      w:t(),
      w[{ { 7, 20 }, { step = -3 } }],
      w[wn.tensor({ 40, 1 })],
      w[{ { 1, 0 } }],
    }) do
      local back = load(saved({ w = view })).w
      same({ back.shape, back, back:codes() }, { view.shape, view, view:codes() })
    end
  end)

  it("saves the values in other formats", function()
    local w = wn.codebook(wn.tensor({ 0.5, 2 }), wn.tensor({ 2, 1 }))
    assert.are.equal(formats.npy("<f4", "(2,)", pack("<f", { 2, 0.5 })), files.saved(".npy", w))
  end)

  it("refuses a later version, and parts that do not fit", function()
    refuses(by_hand({ version = '"winnow.codebook.version":"2",' }), "version 2 needs a later winnow")
    refuses(by_hand({ version = "" }), "no winnow.codebook.version")
    refuses(by_hand({ codes = "\255\1" }), "codebook 'w': ")
    refuses(by_hand({ dtype = "I8" }), "must be 2 bytes of U8")
    refuses(by_hand({ entry = "{" }), "codebook 'w': damaged JSON")
    refuses(by_hand({ entry = '{"shape":[5],"bits":3}' }), "bits must be 2 for 3 centroids")
    refuses(by_hand({ entry = '{"shape":[1000000000000],"bits":2}' }), "must be 250000000000 bytes")
    refuses(by_hand({ entry = '{"shape":[5],"bits":2,"grouped":true}' }), "'w.groups' is missing")
    refuses(by_hand({ extra = described("w", "U8", "[0]", 0, 0) }), "both named 'w'")
  end)

  it("refuses to save a tensor under the name of a part", function()
    local w = wn.codebook(wn.tensor({ 0.5, 2 }), wn.tensor({ 2, 1 }))
    support.raises(function() saved({ w = w, ["w.codes"] = wn.zeros(1) }) end, "'w.codes' is needed")
  end)
end)

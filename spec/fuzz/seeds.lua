-- Writes the fuzzers' first inputs into FOLDER/npy, FOLDER/npz and so on. Usage: lua5.4 seeds.lua FOLDER
local formats = require("spec.support.formats")

local function fixture(name)
  local file <close> = assert(io.open("spec/fixtures/" .. name, "rb"))
  return file:read("a")
end

local seeds = { npy = {}, keys = {} }

for descr in ("|b1 <u1 <i2 >u2 <f2 <u4 >f4 =f8 <u8 <U1 |O <V2"):gmatch("%S+") do
  table.insert(seeds.npy, formats.npy(descr, "(2, 3)", ("\1"):rep(48), #seeds.npy % 2 == 0))
end
for version, shape in ipairs({ "()", "(2L,)", "(0, 4)" }) do
  local header = ('{"shape":%s,"fortran_order":False,"descr":"i1"}'):format(shape)
  table.insert(seeds.npy, formats.raw_npy(header, "ab", version))
end

seeds.npz = {
  fixture("numpy.npz"),
  formats.zip({}),
  formats.zip({ { "a.npy", seeds.npy[3] }, { "d/", "" }, { "d/é.npy", seeds.npy[13] } }),
  formats.zip({ { "\1.npy", seeds.npy[12], flags = 0 }, { "\x82", "{}", flags = 0 } }),
}

local function safetensors(data, ...)
  return formats.safetensors("{" .. table.concat({ ... }, ",") .. "}", data)
end

local described = formats.described
seeds.safetensors = {
  fixture("codebook-1.safetensors"),
  safetensors("", '"__metadata__":null'),
  safetensors("12345", described("a", "F32", "[]", 1, 5), described("b\\u00e9", "F8_E4M3", "[1]", 0, 1)),
  safetensors("123", described("a", "F8_E5M2", "[2]", 0, 2), described("b", "F4", "[2]", 2, 3)),
  safetensors("1234", '"__metadata__":{"k":"v"}', described("a", "U16", "[2,1]", 0, 4)),
  safetensors(
    "12345",
    [["__metadata__":{"winnow.codebook.version":"1",]]
      .. [["winnow.codebook:a":"{\"shape\":[2,2],\"bits\":1,\"grouped\":false}"}]],
    described("a.centroids", "F16", "[2]", 0, 4),
    described("a.codes", "U8", "[1]", 4, 5)
  ),
}

seeds.json = {
  '{"metadata": {"total_size": 8, "f": "pt"}, "weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}',
  '\xEF\xBB\xBF{"weight_map":{},"metadata":null,"other":[{"a":"}"}]}',
  '{"weight_map":{"a":"1.safetensors","\\u00e9":"1.safetensors"}}',
}

seeds.csv = {
  'token\tn\n"\t7\n##ing\t9\n"\t1\n',
  '"a" "b"\n"r1" 5 1700000000000000001\n',
  ",0\nx,y\n,\n0,1.5\n,\n\n# 1,2\n",
  "a,b\n1,2.5\n-3e2,NA\n",
  "\xEF\xBB\xBFTitle;;\r\n\r\na;b;c\r\n1.234,5;\u{2212}2;TRUE\r\n",
  'sep=|\n"a ""x"""|"b\nc"\n"1"|inf\nTotal|2\n',
  "# a b\n1 2\n0.12345678901234567890123 9223372036854775807\n",
  "name\t2020\t2021\ncaf\xE9\t1 000\t#N/A\n",
  "\xFF\xFE" .. formats.utf16("a\tb\n1\t2\n", "<"),
}

-- Each is a base of [4, 3, 5] and then a count of entries, each with its kind and fields: see keys.c.
for _, key in ipairs({
  { 2, 0, 2, 2, 0, 1, 0 },
  { 3, 5, 6, 3, 1 },
  { 1, 4, 0, 5, 1, 3, 0, 1, 2, 1, 4, 0, 3, 1, 2, 0, 0 },
  { 1, 4, 1, 2, 4, 3, 1, 0, 1, 1, 0, 0, 1, 1, 1, 0, 1, 0, 2, 3, 1, 1, 2 },
  { 3, 4, 0, 4, 2, 2, 1, 0, 2, 3, 0, 4, 0, 5, 1, 2, 1, 3 },
}) do
  table.insert(seeds.keys, string.char(3, 4, 3, 5, table.unpack(key)))
end

for target, inputs in pairs(seeds) do
  for i, bytes in ipairs(inputs) do
    local file <close> = assert(io.open(("%s/%s/%d"):format(arg[1], target, i), "wb"))
    assert(file:write(bytes))
  end
end

local files = require("spec.support.files")
local formats = require("spec.support.formats")
local support = require("spec.support")
local wn, same = support.wn, support.same

local nan = 0 / 0

local function reads(text, values, names, options)
  local x, found = files.parse(".csv", text, options)
  same(x, values)
  assert.are.same(names, found)
  return x
end

local function refuses(text, message, options) files.refuses(".csv", text, message, options) end

describe("loading CSV", function()
  local clean = "size,prix €\n1.5,-2\n1000.25,4\n"
  for name, text in pairs({
    ["commas"] = clean,
    ["no final line end"] = clean:sub(1, -2),
    ["CRLF"] = clean:gsub("\n", "\r\n"),
    ["CR"] = clean:gsub("\n", "\r"),
    ["tabs"] = clean:gsub(",", "\t"),
    ["bars"] = clean:gsub(",", "|"),
    ["semicolons"] = clean:gsub(",", ";"),
    ["semicolons and decimal commas"] = "size;prix €\n1,5;-2\n1.000,25;4\n",
    ["quoted decimal commas"] = 'size,prix €\n"1,5",-2\n"1 000,25",4\n',
    ["thousands"] = 'size,prix €\n1.5,\u{2212}2\n"1,000.25",+4.\n',
    ["exponents"] = "size,prix €\n15E-1,-.2e+1\n1'000.25,4e0\n",
    ["a byte-order mark"] = "\u{FEFF}" .. clean,
    ["UTF-16"] = formats.utf16("\u{FEFF}" .. clean, "<"),
    ["big-endian UTF-16"] = formats.utf16("\u{FEFF}" .. clean, ">"),
    ["UTF-16 with no mark"] = formats.utf16(clean, "<"),
    ["UTF-32"] = formats.pack("<I4", { 0xFEFF, utf8.codepoint(clean, 1, -1) }),
    ["Windows-1252"] = clean:gsub("€", "\x80"),
    ["quotes"] = '"size","prix €"\n"1.5", " -2" \n"1000.25","4"\n',
    ["spaces"] = " size , prix €\t\n 1.5 ,\u{A0}-2\u{A0}\n1000.25,  4  \n",
    ["aligned columns"] = 'size    "prix €"\n   1.5 -2\n1000.25 \t4 \n',
    ["empty rows"] = "\n,\nsize,prix €\n\n1.5,-2\n , \n1000.25,4\n\n\n",
    ["a separator at each line's end"] = clean:gsub("\n", ",\n"),
    ["a title"] = "Prices; by size\n" .. clean,
    ["padded titles"] = "Prices,\n2024 edition,\n,\n" .. clean,
    ["notes and a gap"] = "Exported,today\n\n" .. clean,
    ["comments"] = "# made, today\n" .. clean .. "# 2 rows\n",
    ["a commented header"] = "# " .. clean,
    ["Excel's sep line"] = "sep=:\n" .. clean:gsub(",", ":"),
  }) do
    it("reads a table with " .. name, function()
      local x = reads(text, { { 1.5, -2 }, { 1000.25, 4 } }, { "size", "prix €" })
      same({ x.dtype, x.device }, { "float64", support.device })
    end)
  end

  it("reads a table with no header, or with no rows", function()
    reads("1,2\n3,4\n", { { 1, 2 }, { 3, 4 } })
    reads("1,5;2,5\n", { { 1.5, 2.5 } })
    reads("NA,NA\n3,4\n", { { nan, nan }, { 3, 4 } })
    reads("Title\n1,2,3\n", { { 1, 2, 3 } })
    reads("5.1,setosa\n4.9,virginica\n", { { 5.1 }, { 4.9 } }, nil, { columns = { 1 } })
    same(reads("a;b;c\n", {}, { "a", "b", "c" }).shape, { 0, 3 })
    refuses("\n,\n", "no rows")
    refuses("\n", "no rows", { header = false })
  end)

  it("reads one column", function()
    reads('my value\n1\n\n""\n2.5\n', { { 1 }, { nan }, { 2.5 } }, { "my value" })
    reads("x\n1,5\n2\n", { { 1.5 }, { 2 } }, { "x" }, { decimal = "," })
    same(files.parse(".tsv", "1,5\n2,5\n"), { { 1.5 }, { 2.5 } })
  end)

  it("reads missing values, infinities and booleans", function()
    reads("a,b,c\n,NA,nan\n#N/A,null,-Inf\nTRUE,false,1e999\n", {
      { nan, nan, nan },
      { nan, nan, -math.huge },
      { 1, 0, math.huge },
    }, { "a", "b", "c" })
    reads("a,b\n-,-999\n1,2\n", { { nan, nan }, { 1, 2 } }, { "a", "b" }, { missing = { "-", "-999" } })
  end)

  it("rounds as Lua's own parser does", function()
    local texts =
      { "0.1", "9007199254740993.0", "1e23", "2.2250738585072011e-308", "5e-324", "123456789012345678901234" }
    texts[#texts + 1] = "9007199254740993." .. ("0"):rep(150) .. "1"
    math.randomseed(1)
    for i = #texts + 1, 500 do
      texts[i] = ("%." .. math.random(0, 22) .. "e"):format(math.random() * 10.0 ^ math.random(-30, 30))
    end
    local values = {}
    for i, text in ipairs(texts) do
      values[i] = { tonumber(text) }
    end
    reads(table.concat(texts, "\n"), values)
    reads("9007199254740993." .. ("0"):rep(900) .. "1", { { 9007199254740994 } })
  end)

  it("reads integers exactly, and refuses what does not fit", function()
    local text = "9223372036854775807,-9223372036854775808,9007199254740993.00,12e2\n"
    reads(text, { { math.maxinteger, math.mininteger, (1 << 53) + 1, 1200 } }, nil, { dtype = "int64" })
    for _, cell in ipairs({ "9223372036854775808", "1.5", "1e30", "inf", "1.00000000000000000001" }) do
      refuses(
        "1," .. cell,
        ("column 2: '%s' is not a whole number that fits"):format(cell),
        { dtype = "int64" }
      )
    end
    refuses("256", "fits uint8", { dtype = "uint8" })
    refuses("a,b\n1,\n", "line 2, column 2 ('b'): '' is a missing value", { dtype = "int32" })
    reads("true,0", { { true, false } }, nil, { dtype = "bool" })
  end)

  it("picks columns by name or position, around text", function()
    local text = 'id,note,v\n1,"a, ""b""\nc",NA\n2,5" disk,20\n'
    reads(text, { { nan, 1, nan }, { 20, 2, 20 } }, { "v", "id", "v" }, { columns = { "v", 1, -1 } })
    refuses(
      text,
      "line 2, column 2 ('note'): 'a, \"\"b\"\"?c' is not a number; pick the numeric columns with {columns"
    )
    reads(text, { { 1 }, { 2 } }, { "id" }, { columns = { "ID" } })
    refuses(text, "no column is named 'w': the header has 'id', 'note', 'v'", { columns = { "w" } })
    refuses(text, "column 4 is out of range for 3", { columns = { 4 } })
    refuses(text, "positions start at 1", { columns = { 0 } })
    refuses("a,a\n1,2\n", "several columns are named 'a'", { columns = { "a" } })
    refuses("1,2\n", "with no header", { columns = { "a" }, header = false })
    reads("c,v\n#ff0000,1\nred,2\n", { { 1 }, { 2 } }, { "v" }, { columns = { "v" } })
    reads(",a\n0,5\n", { { 0, 5 } }, { "", "a" })
  end)

  it("never passes over a damaged row", function()
    refuses("a,b\n1,oops\n2,3\n", "line 2, column 2 ('b'): 'oops'")
    refuses('a,b\n"x\n\ny",1\r\nz,2 kg\n', "line 5, column 2", { columns = { 2 } })
    refuses("a,b,c\noops\n1,2,3\n", "line 2 has 1 cell")
    refuses("1;2;3\n4,5,6\n7,8,9\n", "line 2 has 3 cells, but line 1 has 1")
    refuses("a,b\n1,2\n3\n", "line 3 has 1 cell, but line 1 has 2")
    refuses("1,2\n3,4,5\n6,7,8\n", "line 2 has 3 cells, but line 1 has 2")
    refuses('a,b\n1,2\n3,"4\n', "line 3: a quote opens")
    refuses(
      "a;b\n1.5;2\n2,5;3\n",
      "line 3, column 1 ('a'): '2,5' is not a number with the decimal mark '.' of line 2"
    )
    for _, cell in ipairs({ "1.2.3", "12 34", "1e", "0x10", "-", "-true", "5%", "." }) do
      refuses("a,b\n1,2\n3," .. cell, "is not a number")
    end
  end)

  it("refuses each ambiguity, and takes the option that settles it", function()
    local names = { "a", "b" }
    refuses("a;b\n1.234;5\n", "line 2, column 1 ('a'): '1.234' could be a fraction or thousands")
    reads("a;b\n1.234;5\n", { { 1234, 5 } }, names, { decimal = "," })
    reads("a;b\n1.234;5\n", { { 1.234, 5 } }, names, { decimal = "." })
    reads("a;b\n1.234;0,5\n", { { 1234, 0.5 } }, names)
    refuses('a,b\n"1,234",5\n', "fraction or thousands")

    refuses("x\n1,5\n2,5\n", "line 1 has 1 cells, but the rows below have 2")
    reads("x\n1,5\n", { { 1, 5 } }, nil, { separator = "," })

    refuses("128 255\n64 100\n", "the spaces in line 2 could part columns or thousands")
    reads("128 255\n", { { 128, 255 } }, nil, { separator = " " })
    reads("128 255\n", { { 128255 } }, nil, { separator = ";" })
    reads("x\n128 255\n", { { 128255 } }, { "x" })

    refuses("id,2020\n1,5\n", "line 1 ('id,2020') could be a header or data")
    reads("id,2020\n1,5\n", { { 1, 5 } }, { "id", "2020" }, { header = true })
    reads("id,2020\n1,5\n", { { 5 } }, { "2020" }, { columns = { "2020" } })
    refuses("name,2020,2021\nx,1,2\n", "could be a header or data", { columns = { 2 } })
    reads("name,2020,2021\nx,1,2\n", { { 2020 }, { 1 } }, nil, { columns = { 2 }, header = false })
    reads("name,2020,2021\nx,1,2\n", { { 2 } }, { "2021" }, { columns = { "2021" } })
    refuses("T\n\n,0,1\n0,5,6\n", "{skip = 2, header = true}")
    refuses("x,\ny,1\n", "could be a header or data", { columns = { 2 } })

    refuses("a,b\ncm,kg\n1,2\n", "lines 1 and 2 both hold text")
    reads("a,b\ncm,kg\n1,2\n", { { 1, 2 } }, names, { header = 2 })
    reads("a,b\ncm,kg\n1,2\n", { { 1, 2 } }, { "cm", "kg" }, { skip = 1 })
    refuses("a,b\n", "ends before its header", { header = 2 })

    refuses("a,b\nx,1\ny,2\nTotal,3\n", "line 4 looks like a total: pass {rows = 2}", { columns = { 2 } })
    reads("a,b\nx,1\ny,2\nTotal,3\n", { { 1 }, { 2 } }, { "b" }, { columns = { 2 }, rows = 2 })
  end)

  it("takes another encoding, and refuses what is not text", function()
    reads("\xE6\xE0\xF0\n1\n", { { 1 } }, { "жар" }, { encoding = "CP1251" })
    reads("\xE9\x81\n1\n", { { 1 } }, { "é\u{81}" })
    refuses("a\n1\n", "'klingon' is not available", { encoding = "klingon" })
    refuses("\xFF\xFEa\0b", "byte 5 is not valid UTF-16LE")
    refuses("PK\3\4\20\0\0\0", "workbook")
    refuses("\x1F\x8B\8", "gzip")
    refuses("a,b\n1,\0002\n", "line 2 has a zero byte")
  end)
end)

describe("saving CSV", function()
  local function saved(x, options) return files.saved(".csv", x, options) end

  it("writes matrices and vectors", function()
    local x = wn.tensor({ { 0.1, -2 }, { nan, -math.huge } })
    assert.are.equal("0.1,-2\nNaN,-inf\n", saved(x))
    assert.are.equal("a\tb\n0.1\tNaN\n-2\t-inf\n", files.saved(".tsv", x:t(), { columns = { "a", "b" } }))
    assert.are.equal("0,1;-2\nNaN;-inf\n", saved(x, { decimal = "," }))
    assert.are.equal("1\n0\n", saved(wn.tensor({ true, false })))
    assert.are.equal(
      "-9223372036854775808 0\n",
      saved(wn.tensor({ { math.mininteger, 0 } }), { separator = " " })
    )
    assert.are.equal('"1,5"\n2\n', saved(wn.tensor({ 1.5, 2 }), { decimal = "," }))
    assert.are.equal("-0\n", saved(wn.tensor({ -0.0 })))
  end)

  it("writes floats that read back exactly", function()
    for _, dtype in ipairs({ "float16", "bfloat16", "float32", "float64" }) do
      local x = (wn.randn(100, 3, { dtype = "float64" }) * 8):exp():to(dtype)
      same(files.parse(".csv", saved(x), { dtype = dtype }), x)
    end
    local values = { 1 / 3, 5e-324, 1.7976931348623157e308, 2 ^ 53 + 2 }
    local lines = saved(wn.tensor(values, { dtype = "float64" })):gmatch("[^\n]+")
    same({ tonumber(lines()), tonumber(lines()), tonumber(lines()), tonumber(lines()) }, values)
  end)

  it("writes names that stay text in a spreadsheet, and reads them back", function()
    local names = { "ID", "=SUM(A1)", "@x", "2020", "1/2", "NA", "", "'-1", "'tis", 'a, "b"\n', " é ", "2d" }
    local text = saved(wn.ones(1, #names), { columns = names })
    assert.are.equal(
      '\u{FEFF}"ID",\'=SUM(A1),\'@x,\'2020,\'1/2,\'NA,\',\'\'-1,\'tis,"a, ""b""\n"," é ",2d\n',
      text:sub(1, -2 * #names - 1)
    )
    assert.are.same(names, select(2, files.parse(".csv", text)))
  end)

  it("refuses what is not a table", function()
    support.raises(function() saved(wn.zeros(1, 2, 3)) end, "[1, 2, 3]")
    support.raises(function() saved(wn.zeros(1, 2), { columns = { "a" } }) end, "1 names were given for 2")
    support.raises(function() saved(wn.zeros(1), { separator = ",", decimal = "," }) end, "both")
  end)

  it("ignores a locale with a decimal comma #cpu #process", function()
    local folder = support.temp_dir()
    support.shell(("localedef -i de_DE -f ISO-8859-1 %s/comma"):format(folder))
    local script = [[
      assert(os.setlocale("comma") and ("%.1f"):format(1.5) == "1,5")
      wn.save(PATH, wn.tensor({ 1.5, 1 / 3 }, { dtype = "float64" }))
      print(wn.load(PATH)[{ 2, 1 }] == 1 / 3)]]
    local path = files.path("german.csv")
    local output, _, errors =
      support.run({ "-e", ("PATH = %q "):format(path) .. script }, "LOCPATH=" .. folder)
    assert.are.same({ "true\n", "" }, { output, errors })
    assert.are.equal("1.5\n0.3333333333333333\n", support.read(path))
  end)
end)

-- A table must neither lose a row nor gain one.
local files = require("spec.support.files")
local support = require("spec.support")
local same = support.same

local nan = 0 / 0

local function reads(extension, text, values, names, options)
  local x, found = files.parse(extension, text, options)
  same(x, values)
  assert.are.same(names, found)
end

describe("an empty row", function()
  local keep, gap = { keep_empty_rows = true }, { nan, nan }

  it("is kept on request, wherever it is among the data", function()
    reads(
      ".csv",
      "T,\n,\na,b\n,\n1.5,1\n\n,\n2.5,3\n,\n\n",
      { gap, { 1.5, 1 }, gap, { 2.5, 3 }, gap },
      { "a", "b" },
      keep
    )
    reads(".csv", ",\n1,2\n", { gap, { 1, 2 } }, nil, keep)
    reads(".csv", "# made today\n,\n1,2\n", { gap, { 1, 2 } }, nil, keep)
    reads(".csv", "# a,b\n,\n1,2\n", { gap, { 1, 2 } }, nil, keep)
    reads(".csv", "a,b\n,\n", { gap }, { "a", "b" }, keep)
    reads(".tsv", "\t\n1\t2\n", { gap, { 1, 2 } }, nil, { keep_empty_rows = true, header = false })
    reads(".csv", "a,b\n,\n1,2\n", { gap }, { "a", "b" }, { keep_empty_rows = true, header = true, rows = 1 })
  end)

  it(
    "is a blank line in a table of one column",
    function() reads(".csv", "a\n\n1\n\n2\n", { { nan }, { 1 }, { nan }, { 2 } }, { "a" }, keep) end
  )

  it("counts among the header's rows, as a comment does", function()
    for _, third in ipairs({ ",", "", "# in cm", "# of cars,kg" }) do
      local text = "group,a\nside,x\n" .. third .. "\n0,1.5\n1,3.5\n"
      reads(".csv", text, { { 0, 1.5 }, { 1, 3.5 } }, { "group", "a" }, { header = 3 })
    end
  end)
end)

describe("a line that starts with #", function()
  it("is a row below the header if it has a row's cells", function()
    local text = "# pieces, counted\ntoken,n\n##s,1\nplay,5\n# more\n##ing,7\n# ,2\n"
    reads(".csv", text, { { 1 }, { 5 }, { 7 }, { 2 } }, { "n" }, { columns = { "n" } })
    reads(".csv", text, { { 5 } }, { "n" }, { columns = { "n" }, comments = true })
    reads(".csv", "token,n\n##s,1\n", { { 1 } }, { "n" }, { columns = { "n" } })
    reads(".tsv", "play\t5\n##ing\t7\n", { { 5 }, { 7 } }, nil, { columns = { 2 } })
  end)

  it("names the option that makes it a comment, if it holds no numbers", function()
    files.refuses(
      ".csv",
      "a,b\n1,2\n# 3,4\n",
      "line 3, column 1 ('a'): '# 3' is not a number; pass {comments = true}"
    )
    reads(".csv", "a,b\n1,2\n# 3,4\n", { { 1, 2 } }, { "a", "b" }, { comments = true })
  end)

  it("is refused where it could be the first row", function()
    local text = "##ing,7\nplay,5\n"
    files.refuses(".csv", text, "line 1 could be a comment or a row", { columns = { 2 } })
    files.refuses(".csv", text, "{comments = false}", { columns = { 2 }, header = false })
    reads(".csv", text, { { 7 }, { 5 } }, nil, { columns = { 2 }, comments = false })
    reads(".csv", text, { { 5 } }, nil, { columns = { 2 }, comments = true })
  end)

  it("is refused where it could be the header that was asked for", function()
    files.refuses(".csv", "# a,b\n0,1\n2,3\n", "line 1 could be the header or a comment", { header = true })
    reads(".csv", "# a,b\n0,1\n2,3\n", { { 2, 3 } }, { "0", "1" }, { header = true, comments = true })
    reads(".csv", "# a,b\n0,1\n", { { 0, 1 } }, nil, { header = false })
  end)
end)

describe("quotes around several lines", function()
  for _, separator in ipairs({ "\t", "|", " " }) do
    it(("are refused between %q if they could be bare"):format(separator), function()
      local text = ('token,n\n",7\nthe,9\n",1\n'):gsub(",", separator)
      files.refuses(".tsv", text, "line 2: quotes make one cell", { columns = { "n" } })
      reads(".tsv", text, { { 7 }, { 9 }, { 1 } }, { "n" }, { columns = { "n" }, quotes = false })
      reads(".tsv", text, { { 1 } }, { "n" }, { columns = { "n" }, quotes = true, separator = separator })
    end)
  end

  it("make one cell in CSV, or if they hold no separator", function()
    reads(".csv", 'text,n\n"a,7\nb",1\n', { { 1 } }, { "n" }, { columns = { "n" } })
    reads(".tsv", 'text\tn\n"a\nb"\t1\n', { { 1 } }, { "n" }, { columns = { "n" } })
  end)

  it("name the option if they never close", function()
    local text = 'token\tn\n"\t7\nthe\t9\n'
    files.refuses(".tsv", text, "{quotes = false}", { columns = { "n" } })
  end)
end)

describe("a table from", function()
  it("R's write.table has no name for its row names", function()
    local text = "a\tb\nr1\t5\t6\nr2\t7\t8\n"
    reads(".tsv", text, { { 6 }, { 8 } }, { "b" }, { columns = { "b" } })
    reads(".tsv", text, { { 5 }, { 7 } }, { "a" }, { columns = { 2 }, header = true })
    reads(".tsv", "a\nr1\t5\n", { { 5 } }, { "a" }, { columns = { "a" } })
    reads(".txt", '"a" "b"\n"r1" 5 6\n"r2" 7 8\n', { { 6 }, { 8 } }, { "b" }, { columns = { "b" } })
    reads(".txt", '"a" "b"\n"1" 5 6\n"2" 7 8\n', { { 1, 5, 6 }, { 2, 7, 8 } }, { "", "a", "b" })
    files.refuses(".csv", "a,b\n1,2,3\n", "line 1 has 2 cells", { columns = { "b" } })
    files.refuses(".csv", "x\n1,5\n", "line 2 has 2 cells", { header = true })
  end)

  it("a pandas Series asks whether it has a header", function()
    files.refuses(".csv", ",0\n0,1.5\n1,2.5\n", "line 1 (',0') could be a header or data")
    reads(".csv", ",0\n0,1.5\n1,2.5\n", { { 0, 1.5 }, { 1, 2.5 } }, { "", "0" }, { header = true })
    reads(".csv", ",1\n0,1.5\n", { { nan, 1 }, { 0, 1.5 } })
  end)

  it("NumPy's savetxt loads as .txt, which cannot be saved", function()
    reads(".txt", "# x y\n1.0e+00 2.0e+00\n3.0e+00 4.0e+00\n", { { 1, 2 }, { 3, 4 } }, { "x", "y" })
    reads(".TXT", "1,2\n3,4\n", { { 1, 2 }, { 3, 4 } })
    support.raises(function() files.saved(".txt", support.wn.ones(1)) end, "can only be loaded")
  end)
end)

describe("an integer that float64 cannot hold", function()
  it("is refused unless a dtype is given", function()
    for _, cell in ipairs({ "1700000000000000001", "-9007199254740993", "9223372036854775807" }) do
      local text = "t\n" .. cell .. "\n"
      files.refuses(".csv", text, 'is an integer that float64 cannot hold: pass {dtype = "int64"}')
      reads(".csv", text, { { tonumber(cell) } }, { "t" }, { dtype = "int64" })
      reads(".csv", text, { { tonumber(cell) + 0.0 } }, { "t" }, { dtype = "float64" })
    end
    reads(".csv", "1700000000000000000,17000000000000001e2\n", { { 1.7e18, 17000000000000001e2 } })
  end)
end)

describe("the options of tables", function()
  it("are refused for other formats", function()
    for name, value in pairs({ keep_empty_rows = true, quotes = false, comments = true }) do
      files.refuses(".npy", "x", ("'%s' is only for"):format(name), { [name] = value })
    end
  end)
end)

local support = require("spec.support")
local wn, same = support.wn, support.same

describe("pack.lua #cpu #process", function()
  local folder = support.temp_dir()
  local source, lengths, out = folder .. "/in.npy", folder .. "/lengths.npy", folder .. "/out.npy"
  local padded = wn.arange(12):view(2, 3, 2)

  local function run(input, counts, ...)
    wn.save(source, input)
    wn.save(lengths, wn.tensor(counts))
    os.remove(out)
    return support.run({ "scripts/pack.lua", source, lengths, out, ... })
  end

  local function refused(wanted_code, text, output, code, errors)
    same({ output, code, select(2, errors:gsub("\n", "")) }, { "", wanted_code, 1 })
    assert.matches(text, errors, 1, true)
    assert.is_nil((io.open(out)))
  end

  it("packs and reports", function()
    local report = run(padded, { 1, 2 })
    same(wn.load(out), { { 1, 2 }, { 7, 8 }, { 9, 10 } })
    assert.matches("3 of 6 frames are real; 50.0% is padding", report, 1, true)
  end)

  it("packs a time-major batch", function()
    run(padded, { 2, 0, 1 }, "--time-major")
    same(wn.load(out), { { 1, 2 }, { 5, 6 }, { 7, 8 } })
  end)

  it("unpacks", function()
    run(wn.arange(3), { 1, 2 }, "--unpack")
    same(wn.load(out), { { 1, 0 }, { 2, 3 } })
    run(wn.arange(3), { 2, 1 }, "--unpack", "--time-major", "--maxlen=3")
    same(wn.load(out), { { 1, 2 }, { 3, 0 }, { 0, 0 } })
  end)

  it("refuses inputs that do not agree, in one line", function()
    refused(1, "length 4 at position 2", run(padded, { 1, 4 }))
    refused(1, "length -1 at position 1", run(padded, { -1, 1 }))
    refused(1, "3 lengths", run(padded, { 1, 1, 1 }))
    refused(1, "vector of integers", run(padded, { 1.5, 1 }))
    refused(1, "add up to 4", run(wn.arange(3), { 2, 2 }, "--unpack"))
    refused(1, "longest length, 2", run(wn.arange(3), { 1, 2 }, "--unpack", "--maxlen", "1"))
    refused(
      1,
      "missing.npy",
      support.run({ "scripts/pack.lua", "--", folder .. "/missing.npy", lengths, out })
    )
  end)

  it("explains its command line", function()
    assert.matches("--time-major", (support.run({ "scripts/pack.lua", "--help" })), 1, true)
    refused(2, "unknown option '--fast'", run(padded, { 1, 1 }, "--fast"))
    refused(2, "takes no value", run(padded, { 1, 1 }, "--unpack=yes"))
    refused(2, "needs an integer, not 'x'", run(padded, { 1, 1 }, "--maxlen", "x"))
    refused(2, "needs a value", run(padded, { 1, 1 }, "--maxlen"))
    refused(2, "it takes 3", run(padded, { 1, 1 }, "more"))
    refused(2, "LENGTHS.npy is missing", support.run({ "scripts/pack.lua", source }))
  end)
end)

describe("demo.lua #cpu #process #slow", function()
  it("shows each view beside its copy", function()
    local output, code = support.run({ "scripts/demo.lua" })
    same(code, 0)
    same(select(2, output:gsub("\n  copy ", "")), 4)
    assert.matches("view  x%[{{1, 65536}}%] +0 B", output)
    assert.matches("copy  x:index_select%(1, idx%) +64.0 MiB", output)
  end)
end)

local support = require("spec.support")
local wn = require("winnow")
local same = support.same

describe("cluster.lua #cpu #process", function()
  local folder, model, dense, out

  local function run(...) return support.run({ "scripts/cluster.lua", ... }) end

  setup(function()
    wn.manual_seed(4)
    folder = support.temp_dir()
    dense = folder .. "/dense.safetensors"
    model = {
      ["layer.weight"] = wn.randn(96, 128),
      ["layer.bias"] = wn.randn(2048),
      ["half-width.weight"] = wn.randn(8, 16, 32):to("bfloat16"),
      small = wn.randn(4, 4),
      positions = wn.arange(2048):view(2, 1024),
    }
    wn.save(dense, model, { metadata = { format = "pt" } })
  end)

  before_each(function() out = support.temp_dir() .. "/out.safetensors" end)

  it("clusters large float matrices, and keeps the rest and the metadata", function()
    local output, code, errors = run(dense, out, "--group", "100")
    same({ code, errors }, { 0, "" })
    local tensors, metadata = wn.load(out)
    same(metadata.format, "pt")
    for name, x in pairs(model) do
      local clustered = name:find("weight") ~= nil
      same({ tensors[name]:is_codebook(), tensors[name].dtype }, { clustered, x.dtype })
      assert.is_true(tensors[name]:equal(clustered and wn.cluster(x, 16, { group = 100 }) or x))
    end
    -- The best 16 levels leave a normal variable 0.95% of its variance.
    same(tonumber(output:match("layer.weight +%[96, 128%] +49.2 kB +6.%d kB +([%d.]+)%%")), 9.75, 0.3)
    assert.is_truthy(output:find("small +%[4, 4%] +64 B +64 B +kept\n"))
    assert.is_truthy(output:find("times smaller\n$"))
  end)

  it("takes bits, groups and patterns to skip", function()
    run(dense, out, "--bits", "3", "--group", "40", "--skip", "half-width")
    local tensors = wn.load(out)
    same(
      { tensors["layer.weight"]:centroids().shape, tensors["half-width.weight"]:is_codebook() },
      { { 3, 8 }, false }
    )
    local output, _, errors = run(dense, out, "--skip", "^layer%.w", "--skip", "[")
    assert.is_truthy(output:find("layer.weight[^\n]*skipped"))
    same(errors, "cluster.lua: --skip [ matches no tensor\n")
  end)

  local function saved(tensors)
    local path = support.temp_dir() .. "/in.safetensors"
    wn.save(path, tensors)
    return path
  end

  it("keeps a huge weight by default or with --bits alone, and warns when large groups clip it", function()
    local w = wn.randn(700, 512):to("bfloat16")
    w[{ 5, 5 }] = 18
    local path = saved({ w = w })
    for _, words in ipairs({ {}, { "--bits", "4" } }) do
      local _, code, errors = run(path, out, table.unpack(words))
      same({ code, errors, wn.load(out).w[{ 5, 5 }] }, { 0, "", 18 }, 0.5)
      assert.is_true(#support.read(out) <= #support.read(path) / 3 + 1000)
    end
    same(wn.load(out).w:centroids():size(2), 16)
    local output, code, errors = run(path, out, "--group", "700")
    local wrong = wn.load(out).w[5]:to("float32") - w[5]
    same(
      { code, tonumber(output:match("%% +([%d.]+)%%")) },
      { 0, 100 * wrong:norm() / w[5]:to("float32"):norm() },
      0.1
    )
    assert.is_truthy(errors:find("warning: 1 of the tensors.* in w%."))
  end)

  it("spends a size, and keeps what fits as it is", function()
    for _, bytes in ipairs({ 20000, 26000 }) do
      run(dense, out, "--size", bytes / 1e6 + 0.014)
      local size = #support.read(out)
      assert.is_true(size <= bytes + 14000 and size > bytes + 8000, size)
    end
    run(dense, out, "--size", "1")
    assert.is_true(wn.load(out)["layer.weight"]:equal(model["layer.weight"]))
  end)

  it("keeps masks and a pruned matrix's zeros exact, and gives a stack of matrices small groups", function()
    local lower = wn.ones(64, 64):tril()
    local tensors = {
      added = lower:log(),
      multiplied = lower:view(1, 1, 64, 64),
      zeros = wn.zeros(64, 64),
      pruned = wn.randn(64, 64):tril(),
      stack = wn.randn(2, 64, 512):to("float16"),
    }
    assert.is_truthy(run(saved(tensors), out):find("added[^\n]*infinite"))
    local small = wn.load(out)
    for _, name in ipairs({ "added", "multiplied", "zeros" }) do
      assert.is_true(small[name]:equal(tensors[name]))
    end
    same({ #small.multiplied:centroids(), small.pruned:triu(1):count_nonzero() }, { 2, 0 })
    same({ small.stack.shape, #small.stack:centroids() > 2 }, { { 2, 64, 512 }, true })
    same(small.stack, tensors.stack, 0.5)
  end)

  it("takes a sharded model", function()
    local index = support.temp_dir() .. "/model.safetensors.index.json"
    wn.save((index:gsub("model.*$", "1.safetensors")), { a = model["layer.weight"] })
    wn.save((index:gsub("model.*$", "2.safetensors")), { b = model.small })
    support.write(
      index,
      '{"metadata": {"total_size": 9}, "weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}'
    )
    assert.is_truthy(run(index, out):find("from 49.2 kB"))
    local tensors, metadata = wn.load(out)
    assert.are.same(
      { true, true, { format = "pt" } },
      { tensors.a:is_codebook(), tensors.b:equal(model.small), metadata }
    )
  end)

  it("keeps a matrix that would not shrink", function()
    assert.is_truthy(run(dense, out, "--bits", "8", "--group", "1"):find("layer.weight[^\n]*no gain"))
    assert.is_false(wn.load(out)["layer.weight"]:is_codebook())
  end)

  it("expands a file, even in place", function()
    run(dense, out)
    local clustered = wn.load(out)
    same(select(2, run(out, out, "--expand")), 0)
    local expanded = wn.load(out)
    for name in pairs(model) do
      assert.is_true(not expanded[name]:is_codebook() and expanded[name]:equal(clustered[name]))
    end
  end)

  it("refuses bad input in one line, and writes nothing", function()
    local spoiled, weight = folder .. "/nan.safetensors", wn.ones(64, 64)
    weight[{ 3, 5 }] = 0 / 0
    wn.save(spoiled, { w = weight })
    for text, words in pairs({
      ["1 to 8, or 16, not 9"] = { dense, out, "--bits", "9" },
      ["--group must be at least 1"] = { dense, out, "--group", "0" },
      ["0.001 MB is too small"] = { dense, out, "--size", "0.001" },
      ["does not go with --bits"] = { dense, out, "--size", "1", "--bits", "4" },
      ["--expand does not go with"] = { dense, out, "--expand", "--bits", "4" },
      ["must be a .safetensors file"] = { dense, folder .. "/out.npz" },
      ["cannot write"] = { dense, folder .. "/missing/out.safetensors" },
      ["absent.safetensors"] = { folder .. "/absent.safetensors", out },
      ["tensor w: the value at position [3, 5] is nan"] = { spoiled, out },
    }) do
      local output, code, errors = run(table.unpack(words))
      assert.is_true(output == "" and code > 0 and errors:find("^[^\n]*\n$") ~= nil, errors)
      assert.is_truthy(errors:find(text, 1, true), errors)
      assert.is_nil(io.open(out))
    end
  end)

  it("explains itself", function() assert.is_truthy(run("--help"):find("--group ROWS", 1, true)) end)
end)

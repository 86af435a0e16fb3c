local files = require("spec.support.files")
local formats = require("spec.support.formats")
local support = require("spec.support")
local same, described = support.same, formats.described

local INDEX = ".safetensors.index.json"

local function shard(name, data, ...)
  support.write(files.path(name), formats.safetensors("{" .. table.concat({ ... }, ",") .. "}", data))
end

local function index(map) return ('{"weight_map": {%s}}'):format(map) end

describe("a sharded model", function()
  setup(function()
    shard("1.safetensors", "\1\2\3", described("a", "U8", "[2]", 0, 2), described("c", "U8", "[1]", 2, 3))
    shard("2.safetensors", "\4\5", described("b", "I8", "[1]", 0, 1), described("c", "U8", "[1]", 1, 2))
  end)

  local whole = [[{
    "metadata": { "total_size": 4 , "format": "pt" },
    "weight_map": { "c": "2.safetensors", "a": "1.safetensors", "b": "2.safetensors" }
  }]]

  it("takes each tensor from the shard that its index names", function()
    for _, text in ipairs({ whole, "\u{FEFF}" .. whole:gsub("\n", "\r\n") }) do
      local tensors, metadata = files.parse(INDEX, text)
      assert.are.same({ "a", "b", "c" }, files.names(tensors))
      same({ tensors.a, tensors.b, tensors.c, tensors.a.device }, { { 1, 2 }, { 4 }, { 5 }, support.device })
      assert.are.same({ total_size = "4", format = "pt" }, metadata)
    end
    assert.are.same({}, (files.parse(INDEX, '{"metadata": null, "weight_map": {}}')))
  end)

  it("opens only the shards that hold the names asked for", function()
    local text = index('"a": "1.safetensors", "z": "absent.safetensors"')
    same(files.parse(INDEX, text, { names = { "a" } }).a, { 1, 2 })
    files.refuses(INDEX, text, "shard 'absent.safetensors': cannot open")
    files.refuses(INDEX, text, "no tensor is named 'b'; the file holds 2: 'a', 'z'", { names = { "b" } })
  end)

  it("maps its shards #cpu", function()
    local a = files.parse(INDEX, whole, { mmap = true }).a
    same(a, { 1, 2 })
    support.raises(function() a:fill_(0) end, "read-only")
  end)

  it("keeps a codebook packed, from the working folder too #cpu #process", function()
    local script = [[
      wn.save("w.safetensors", { w = wn.codebook({ 0.5, 2 }, { 2, 1, 2 }) })
      io.open("m.safetensors.index.json", "w"):write('{"weight_map": {"w": "w.safetensors"}}'):close()
      local w = wn.load("m.safetensors.index.json").w
      print(w:sum(), w:centroids():numel())]]
    local command = 'program=$(realpath %s) && cd %s && "$program" -e %s'
    local quote = support.quote
    same(
      support.shell(command:format(quote(support.interpreter), quote(files.path("")), quote(script))),
      "4.5\t2\n"
    )
  end)

  it("refuses an index that is damaged, or that does not match its shards", function()
    for text, cause in pairs({
      ['{"architectures": ["Bert"]}'] = "no weight_map",
      [whole:sub(1, -8)] = "damaged JSON",
      ['{"weight_map": []}'] = "weight_map is not one whole object",
      ['{"metadata": {"a": 1, "a": 2}}'] = "'a' twice",
      ['{"metadata": {"a": \xFF}}'] = "not UTF-8",
      [index('"a": 1')] = "tensor 'a': expected a string",
      [index('"a": "1.safetensors", "a": "2.safetensors"')] = "two tensors are named 'a'",
      [index('"b": "1.safetensors"')] = "shard '1.safetensors': no tensor is named 'b'",
      [index('"a": "../1.safetensors"')] = "in the index's own folder",
      [index('"a": "pytorch_model-00001-of-00002.bin"')] = "must be a .safetensors file",
    }) do
      files.refuses(INDEX, text, cause)
    end
    support.raises(function() files.saved(INDEX, {}) end, "can only be loaded")
  end)
end)

-- The expected words are those of the tokenizers package's BertNormalizer and BertPreTokenizer. The expected
-- embeddings are those of transformers' BertModel, in float64, with the weights below.
local support = require("spec.support")
local wn = require("winnow")
local same = support.same

package.path = "scripts/examples/?.lua;" .. package.path
local wordpiece = require("minilm.wordpiece")
local words_of = require("minilm.words")

local WIDTH, INNER = 32, 48
local VOCABULARY = "[PAD] [UNK] [CLS] [SEP] the cat ##s ! cafe c ##at ##a "
local SENTENCES = { "The cats!", "CAFÉ", "dog the the the the the the the" }

local function tiny_weights()
  local shapes = {
    ["embeddings.word_embeddings.weight"] = { 12, WIDTH },
    ["embeddings.position_embeddings.weight"] = { 8, WIDTH },
    ["embeddings.token_type_embeddings.weight"] = { 2, WIDTH },
  }
  local function add(name, shape)
    shapes[name .. ".weight"], shapes[name .. ".bias"] = shape, { shape[1] }
  end
  add("embeddings.LayerNorm", { WIDTH })
  for _, layer in ipairs({ "encoder.layer.0.", "encoder.layer.1." }) do
    for _, part in ipairs({ "self.query", "self.key", "self.value", "output.dense" }) do
      add(layer .. "attention." .. part, { WIDTH, WIDTH })
    end
    add(layer .. "attention.output.LayerNorm", { WIDTH })
    add(layer .. "intermediate.dense", { INNER, WIDTH })
    add(layer .. "output.dense", { WIDTH, INNER })
    add(layer .. "output.LayerNorm", { WIDTH })
  end
  local names, weights = {}, {}
  for name in pairs(shapes) do
    names[#names + 1] = name
  end
  table.sort(names)
  for n, name in ipairs(names) do
    local i = wn.arange(shapes[name][1] * (shapes[name][2] or 1)):view(shapes[name])
    weights[name] = ((i * i * 31 + i * n * 17) % 101 - 50) / 256 + (name:find("LayerNorm.weight") and 1 or 0)
  end
  return weights
end

describe("the MiniLM example #cpu", function()
  local folder

  setup(function()
    folder = support.temp_dir()
    support.write(folder .. "/vocab.txt", (VOCABULARY:gsub(" ", "\r\n")))
    support.write(
      folder .. "/config.json",
      '{"layer_norm_eps": 1e-12, "max_position_embeddings": 8, "num_attention_heads": 4,\n'
        .. '"num_hidden_layers": 2}'
    )
    wn.save(folder .. "/model.safetensors", tiny_weights())
  end)

  it("splits words as BERT does", function()
    for text, words in pairs({
      ["Hello, WORLD! don't"] = "hello , world ! don ' t",
      ["Ça coûte «très» İ Łódź Việt"] = "ca coute « tres » i łodz viet",
      ["e\u{301} a\u{200B}b\u{A0}c\td\a"] = "e ab c d",
      ["ΟΔΌΣ Ёж が"] = "οδοσ еж か",
      ["東京x。$5"] = "東 京 x 。 $ 5",
      ["한"] = "\u{1112}\u{1161}\u{11AB}",
    }) do
      same(table.concat(words_of(text), " "), words)
    end
  end)

  it("takes the longest pieces, and gives up on a word as a whole", function()
    local vocabulary = wordpiece.load(folder .. "/vocab.txt")
    same(wordpiece.encode(vocabulary, "cats catat catx", 20), { 3, 6, 7, 6, 11, 2, 4 })
    same(wordpiece.encode(vocabulary, "cats cats", 5), { 3, 6, 7, 6, 4 })
    same(wordpiece.encode(vocabulary, "c" .. ("a"):rep(100), 20), { 3, 2, 4 })
    same(wordpiece.encode(vocabulary, "", 20), { 3, 4 })
  end)

  local function run(...) return support.run({ "scripts/examples/minilm.lua", ... }) end

  local function embeddings(weights)
    local path = folder .. "/embeddings.npy"
    local output, code, errors = run(folder, "--weights", weights, "--save", path, table.unpack(SENTENCES))
    same({ code, errors }, { 0, "" })
    return wn.load(path), output
  end

  it("gives PyTorch's embeddings and prints their similarities #process", function()
    local got, output = embeddings(folder .. "/model.safetensors")
    same(got[{ {}, { 1, 4 } }], {
      { 0.125072, 0.17478, 0.380281, -0.248605 },
      { 0.148219, 0.047177, 0.397649, -0.098187 },
      { 0.127966, 0.087486, 0.36763, -0.271516 },
    }, 1e-5)
    same(output:match("[^\n]*"), " 1.0000  0.9191  0.9265  The cats!")
  end)

  it("runs clustered weights as it runs their expansion #process", function()
    local clustered, expanded = folder .. "/clustered.safetensors", folder .. "/expanded.safetensors"
    support.run({ "scripts/cluster.lua", folder .. "/model.safetensors", clustered, "--group", "16" })
    support.run({ "scripts/cluster.lua", clustered, expanded, "--expand" })
    assert.is_true(wn.load(clustered)["encoder.layer.1.output.dense.weight"]:is_codebook())
    same(embeddings(clustered), embeddings(expanded), 1e-5)
  end)

  it("works from any directory #process", function()
    local command =
      'root=$PWD; winnow=$(realpath %s); cd %s; "$winnow" "$root/scripts/examples/minilm.lua" . cat'
    same(
      support.shell(command:format(support.quote(support.interpreter), support.quote(folder))),
      " 1.0000  cat\n"
    )
  end)

  it("names what is missing or malformed #process", function()
    wn.save(folder .. "/other.safetensors", { w = wn.ones(2) })
    for text, words in pairs({
      ["/nowhere/config.json"] = { folder .. "/nowhere", "cat" },
      ["has no tensor embeddings.word_embeddings.weight"] = {
        folder,
        "--weights",
        folder .. "/other.safetensors",
        "cat",
      },
      ["sentence 2 is not valid UTF-8"] = { folder, "cat", "caf\xE9" },
    }) do
      local _, code, errors = run(table.unpack(words))
      same(code, 1)
      assert.is_truthy(errors:find(text, 1, true), errors)
    end
  end)
end)

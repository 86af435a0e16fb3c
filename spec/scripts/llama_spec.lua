-- Expected values are those of transformers and tokenizers, from spec/peers/make_llama_fixtures.py.
local support = require("spec.support")
local wn = require("winnow")
local same, raises = support.same, support.raises

package.path = "scripts/examples/?.lua;" .. package.path
local Model = require("llama.model")
local Tokenizer = require("llama.tokenizer")
local score = require("llama.score")

local FOLDER = "spec/fixtures/llama"
local expected = wn.parse_json(support.read(FOLDER .. "/expected.json"))

local function from_one(ids) return (wn.tensor(ids, { dtype = "int64" }) + 1):tolist() end

local function spelled(tokenizer, ids)
  local parts = {}
  for i, id in ipairs(ids) do
    parts[i] = tokenizer:decode(id)
  end
  return table.concat(parts)
end

---A copy of the model with another config, and a head of its own.
local function folder_for(config)
  local folder, weights = support.temp_dir(), wn.load(FOLDER .. "/model.safetensors")
  weights["lm_head.weight"] = weights["model.embed_tokens.weight"]:flip(1)
  wn.save(folder .. "/model.safetensors", weights)
  support.write(folder .. "/config.json", config)
  support.write(folder .. "/tokenizer.json", support.read(FOLDER .. "/llama3.json"))
  return folder
end

describe("the Llama example", function()
  local ids = wn.tensor(from_one(expected.ids.tokenizer[1]))[{ { 1, 32 } }]

  it("gives Hugging Face's tokens, and spells them back #cpu", function()
    for kind, all in pairs(expected.ids) do
      local tokenizer = Tokenizer.load(("%s/%s.json"):format(FOLDER, kind))
      for i, text in ipairs(expected.texts) do
        assert.are.same(from_one(all[i]), tokenizer:encode(text), kind .. ": " .. text)
      end
      same((spelled(tokenizer, from_one(all[4])):gsub("^<s> ?", "")), expected.texts[4])
    end
  end)

  it("gives its logits, perplexity and continuation, with each kind of rotation and head", function()
    for name, want in pairs(expected.variants) do
      if support.device == "cpu" or name == "plain" then
        local model = Model.load(folder_for(want.config), nil, support.device)
        same(model:logits(model:states(ids))[{ -1, { 1, 8 } }], want.logits, 1e-4)
        same(score.measure(model, ids:unsqueeze(1)) / want.perplexity, 1, 1e-4)
        local next_token = model:generate(ids[{ { 1, 3 } }]:tolist(), 0)
        for _, id in ipairs(from_one(want.continued)) do
          same(next_token(), id)
        end
      end
    end
  end)

  it("measures the KL divergence from the reference #cpu", function()
    local model = Model.load(FOLDER)
    local uniform = model:with({ logits = function(_, states) return wn.zeros(#states, 320) end })
    local p = model:logits(model:states(ids[{ { 1, -2 } }])):softmax(2)
    local perplexity, divergence = score.measure(uniform, ids:unsqueeze(1), model)
    same({ perplexity, divergence }, { 320, (p * (p * 320):log()):sum(2):mean() }, 1e-3)
    same(score.windows({ 9, 1, 2, 3, 4, 5 }, 3, 9), { { 9, 1, 2 }, { 9, 3, 4 } })
  end)

  it("refuses what it cannot follow #cpu", function()
    local config = expected.variants.linear.config
    raises(function() Model.load(folder_for((config:gsub('"llama"', '"gpt2"')))) end, "gpt2 model")
    raises(function() Model.load(folder_for((config:gsub("linear", "yarn")))) end, "type yarn")
    raises(function() Model.load(folder_for("{")) end, "config.json: line 1")
    raises(function() Model.load(FOLDER):states(wn.arange(33)) end, "at most 32 tokens, not 33")
    local path = support.temp_dir() .. "/tokenizer.json"
    support.write(path, (support.read(FOLDER .. "/tokenizer.json"):gsub('"Digits"', '"Punctuation"')))
    raises(function() Tokenizer.load(path) end, "uses Punctuation")
  end)
end)

describe("llama.lua #cpu #process", function()
  local function run(...) return support.run({ "scripts/examples/llama.lua", FOLDER, ... }) end

  it("continues a prompt", function()
    local tokenizer = Tokenizer.load(FOLDER .. "/tokenizer.json")
    local prompt = spelled(tokenizer, from_one({ table.unpack(expected.ids.tokenizer[1], 1, 3) }))
    local greedy = prompt .. spelled(tokenizer, from_one(expected.variants.plain.continued)) .. "\n"
    same(run("--prompt", prompt, "--tokens", "12"), greedy)
    local drawn, code = run("--prompt", prompt, "--temperature", "5", "--seed", "1")
    assert.is_true(code == 0 and drawn:sub(1, #greedy - 1) ~= greedy:sub(1, -2))
  end)

  it("scores a text as an editor saved it, dense or clustered", function()
    local text, small = support.temp_dir() .. "/text.txt", support.temp_dir() .. "/small.safetensors"
    support.write(text, "\u{FEFF}" .. expected.texts[1])
    same(
      tonumber(run("--score", text):match("Perplexity (%S+)")) / expected.variants.plain.perplexity,
      1,
      1e-4
    )
    support.run({ "scripts/cluster.lua", FOLDER .. "/model.safetensors", small, "--bits", "6" })
    local divergence = tonumber(run("--score", text, "--weights", small):match("KL (%S+)"))
    assert.is_true(divergence > 0 and divergence < 0.05)
  end)

  it("refuses bad input in one line", function()
    for text, words in pairs({
      ["not UTF-8 text"] = { "--score", FOLDER .. "/model.safetensors" },
      ["the prompt is empty"] = { "--prompt", "" },
      ["--tokens must be at least 1"] = { "--tokens", "0" },
      ["--temperature needs a number"] = { "--temperature", "hot" },
      ["the weights lack"] = { "--weights", "spec/fixtures/examples/nms.inputs.safetensors" },
    }) do
      local output, code, errors = run(table.unpack(words))
      assert.is_true(output == "" and code > 0 and errors:find("^[^\n]*\n$") ~= nil, errors)
      assert.is_truthy(errors:find(text, 1, true), errors)
    end
  end)
end)

describe("calibrate.lua #cpu #process", function()
  local text, out

  local function run(folder, ...) return support.run({ "scripts/calibrate.lua", folder, text, out, ... }) end

  local function divergence_of(folder, ...)
    local output, code, errors = run(folder, ...)
    assert.are.equal(0, code, errors)
    assert.is_truthy(errors:find("left\n"))
    return tonumber(output:match("held%-out tokens: perplexity %S+ %(dense: %S+%), KL (%S+)\n$"))
  end

  before_each(function()
    local folder = support.temp_dir()
    text, out = folder .. "/text.txt", folder .. "/out.safetensors"
    support.write(text, table.concat(expected.texts):rep(20))
  end)

  it("meets a size, and each stage brings the model closer to the dense one", function()
    support.run({ "scripts/cluster.lua", FOLDER .. "/model.safetensors", out, "--size", "0.025" })
    local plain = support.run({ "scripts/examples/llama.lua", FOLDER, "--score", text, "--weights", out })
    local untuned = divergence_of(FOLDER, "--size", "0.025", "--steps", "0")
    local tuned = divergence_of(FOLDER, "--size", "0.025", "--steps", "80")
    assert.is_true(tuned < 0.95 * untuned and untuned < 0.8 * tonumber(plain:match("KL (%S+)")))
    assert.is_true(#support.read(out) <= 25000 and #support.read(out) > 22000)
    same(wn.load(out)["model.embed_tokens.weight"]:centroids().dtype, "bfloat16")
  end)

  it("takes a model with a head of its own", function()
    assert.is_true(divergence_of(folder_for(expected.variants.llama3.config), "--steps", "2") < 0.2)
    assert.is_true(wn.load(out)["lm_head.weight"]:is_codebook())
  end)

  it("refuses a size or a text that is too small, and writes nothing", function()
    assert.is_truthy(select(3, run(FOLDER, "--size", "0.001")):find("0.001 MB is too small", 1, true))
    assert.is_truthy(select(3, run(FOLDER, "--steps", "-1")):find("--steps must be at least 0", 1, true))
    support.write(text, "Too short.")
    assert.is_truthy(select(3, run(FOLDER)):find("needs at least 128", 1, true))
    assert.is_nil(io.open(out))
  end)
end)

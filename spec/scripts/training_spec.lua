-- The fixtures are padded PyTorch's. To write them again:
-- python scripts/bench/packed_models.py fixture spec/fixtures/examples
local support = require("spec.support")
local wn = support.wn

local SCRIPT = "scripts/examples/packed_training.lua"

local function fixture(part)
  return wn.load(
    ("spec/fixtures/examples/packed_training.%s.safetensors"):format(part),
    { device = support.device }
  )
end

describe("the example packed_training", function()
  it("gives the loss and gradients of its padded twin", function()
    local step, x, want = assert(loadfile(SCRIPT))("as a module"), fixture("inputs"), fixture("outputs")
    local model = wn.tree.unflatten(fixture("model"))
    local loss, gradients = step(model, x.token_ids, x.tag_ids, x.lengths, x.heads:item())
    local got = wn.tree.flatten(gradients)
    got.loss = loss
    support.same(support.sorted_keys(got), support.sorted_keys(want))
    for name, tensor in pairs(want) do
      support.same(got[name], tensor, 1e-5)
    end
  end)

  it("learns, as a script #cpu #process", function()
    local output, code, errors = support.run({ SCRIPT })
    assert.are.same({ 0, "" }, { code, errors })
    assert.is_true(tonumber(output:match("step   1: loss ([%d.]+)")) > 2, output)
    assert.is_true(tonumber(output:match("step 100: loss ([%d.]+)")) < 0.2, output)
  end)
end)

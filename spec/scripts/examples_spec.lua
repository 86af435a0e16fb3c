-- The fixtures are PyTorch's. To write them again: python scripts/bench/twins.py small spec/fixtures/examples
local support = require("spec.support")
local wn = support.wn
local jobs = dofile("scripts/bench/jobs.lua")

local function fixture(name, side)
  local tensors = wn.load(("spec/fixtures/examples/%s.%s.safetensors"):format(name, side))
  for key, tensor in pairs(tensors) do
    tensors[key] = tensor:to(support.device)
  end
  return tensors
end

local reports = {
  transducer = "real pairs of the 16000",
  experts = "capacity 320:",
  beam_search = "^ *%-%d+%.%d+  %d+ %d+",
  embedding_bag = "into 512 bags",
  pruning = "sparsity 0.50: 131072 weights",
  cross_entropy = "loss 6.908",
  message_passing = "that held %d%.%d MiB; the messages alone would take 24.4",
  nms = "kept 3 of 300",
}

for name, job in pairs(jobs) do
  describe("the example " .. name, function()
    it("gives PyTorch's results", function()
      local got, want = job(fixture(name, "inputs")), fixture(name, "outputs")
      assert.is_not_nil(next(want))
      for key, tensor in pairs(want) do
        support.same(got[key], tensor:tolist(), 1e-5)
      end
    end)

    it("runs as a script #cpu #process", function()
      local output, code, errors = support.run({ "scripts/examples/" .. name .. ".lua" })
      assert.are.same({ 0, "" }, { code, errors })
      assert.matches(reports[name], output)
    end)
  end)
end

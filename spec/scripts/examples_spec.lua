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

it("the example nms keeps what a greedy loop keeps, over several blocks #cpu", function()
  wn.manual_seed(4)
  local corners, scores = wn.randint(0, 90, { 600, 2 }):to("float32"), wn.rand(600)
  local boxes, kept = wn.cat({ corners, corners + 12 }, 2), {}
  local at = corners:tolist()
  for _, i in ipairs(scores:argsort({ descending = true }):tolist()) do
    local is_kept = true
    for _, j in ipairs(kept) do
      local shared = math.max(12 - math.abs(at[i][1] - at[j][1]), 0)
        * math.max(12 - math.abs(at[i][2] - at[j][2]), 0)
      is_kept = is_kept and shared <= (2 * 144 - shared) / 2
    end
    if is_kept then kept[#kept + 1] = i end
  end
  support.same(jobs.nms({ boxes = boxes, scores = scores, threshold = wn.tensor(0.5) }).kept_ids, kept)
end)

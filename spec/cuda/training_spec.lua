-- A whole training step on packed sequences: embedding, norm, attention, pooling, loss, backward and Adam.
local support = require("spec.support")
local wn = require("winnow")

-- Gives the parameters, and a function that takes one step and returns its loss and gradients.
local TRAINER = [[
  local wn, device = require("winnow"), ...
  wn.manual_seed(5)
  local function there(x) return x:to(device) end
  local function weight(...) return there(wn.randn(...) * 0.3) end
  local params = { words = weight(20, 8), places = weight(9, 8), qkv = weight(24, 8), head = weight(3, 8) }
  params.gain = there(wn.ones(8))
  local padded, labels = there(wn.randint(1, 20, { 4, 9 })), there(wn.tensor({ 1, 3, 2, 3 }))
  local lengths, total = there(wn.tensor({ 9, 1, 4, 6 })), 20
  local step, optimizer = wn.value_and_grad(function(p)
    local x = p.words[padded:pack(lengths, { total = total })]
      + p.places[wn.segment_positions(lengths, { total = total })]
    local q, k, v = table.unpack(wn.linear(x:rms_norm(8, p.gain), p.qkv):view(total, 3, 2, 4):unbind(2))
    x = x + wn.packed_attention(q, k, v, lengths, { is_causal = true }):view(total, 8):gelu()
    return wn.cross_entropy(wn.linear(x:layer_norm(8):segment_reduce("mean", lengths), p.head), labels)
  end), wn.optim.adam({ lr = 0.01, eps = 1e-3 })
  return params, function()
    local loss, grads = step(params)
    optimizer:step(params, grads)
    return loss, grads
  end
]]

describe("a packed training step #cuda", function()
  it("agrees with the CPU's in loss, gradients and new weights", function()
    local trainer = assert(load(TRAINER))
    local wanted, step_on_cpu = trainer("cpu")
    local got, step_on_cuda = trainer("cuda")
    for _ = 1, 3 do
      local wanted_loss, wanted_grads = step_on_cpu()
      local loss, grads = step_on_cuda()
      support.same(loss, wanted_loss, 1e-4)
      for name, grad in pairs(wanted_grads) do
        assert.is_true(wn.is_tensor(grads[name]) and grads[name].device == "cuda" and grad:ne(0):any(), name)
        support.same(grads[name], grad, 1e-4)
        support.same(got[name], wanted[name], 1e-4)
      end
    end
  end)

  it("waits once, to read its loss #needs_simulator #process", function()
    local code = ([[local _, step = load(%q)("cuda")
      for _ = 1, 2 do io.stderr:write("<") step() io.stderr:write(">") end]]):format(TRAINER)
    local _, status, trace = support.run({ "-e", code }, "CUDASIM_TRACE=1")
    assert.are.equal(0, status, trace)
    local waits = {}
    for step in trace:gmatch("%b<>") do
      waits[#waits + 1] = select(2, step:gsub("cudasim: sync", ""))
    end
    assert.are.same({ 1, 1 }, waits)
  end)
end)

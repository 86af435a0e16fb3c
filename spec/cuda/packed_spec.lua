-- What packed sequences promise on CUDA alone.
local support = require("spec.support")
local wn = require("winnow")

local SETUP = [[
  local on_host = wn.tensor({3, 0, 5})
  local lengths = on_host:to("cuda")
  local padded, x = wn.ones(3, 5, {device = "cuda"}), wn.ones(8, 1, 2, {device = "cuda"})
]]

local function waits(work)
  local _, status, errors = support.run({ "-e", SETUP .. work }, "CUDASIM_STATS=1")
  assert.are.equal(0, status, errors)
  return tonumber(errors:match("syncs=(%d+)"))
end

describe("packed sequences #cuda", function()
  for work, count in pairs({
    ["padded:pack(lengths, {total = 8}) padded:segment_expand(lengths, {total = 8})"] = 0,
    ["wn.segment_ids(lengths, {total = 8}) wn.segment_positions(lengths, {total = 8})"] = 0,
    ["x:unpack(lengths, {maxlen = 5})"] = 0,
    ["x:segment_softmax(lengths) x:segment_cumsum(lengths) x:segment_argsort(lengths)"] = 0,
    ["wn.packed_attention(x, x, x, lengths) x:layer_norm(2) x:rms_norm(2)"] = 0,
    ["padded:pack(on_host):unpack(on_host) padded:segment_expand(on_host)"] = 0,
    ["wn.grad(function(p) return wn.packed_attention(p, p, p:rms_norm(2), lengths):sum() end)(x)"] = 0,
    ["wn.grad(function(p) return p:segment_softmax(lengths):segment_cumsum(lengths):sum() end)(x)"] = 0,
    ["wn.grad(function(p) return p:pack(lengths, {total = 8}):unpack(lengths, {maxlen = 5}):sum() end)\z
      (padded)"] = 0,
    ["padded:pack(lengths)"] = 1,
    ["x:unpack(lengths)"] = 1,
    ["wn.segment_positions(lengths)"] = 1,
  }) do
    it(
      ("wait %d times: %s #needs_simulator #process"):format(count, work),
      function() assert.are.equal(count, waits(work) - waits("")) end
    )
  end

  it("stay within their tensors until bad lengths are reported", function()
    local x = wn.ones(40, 1, 2, { device = "cuda" })
    for _, bad in ipairs({ { 1, 2 }, { 90, -50 }, { -7, 1 << 62, math.mininteger, 3 } }) do
      local lengths = wn.tensor(bad, { device = "cuda" })
      support.raises(function()
        local mixed =
          wn.packed_attention(x, x, x, lengths, { key_lengths = lengths:flip(1), is_causal = true })
        return mixed:segment_softmax(lengths):segment_cumsum(lengths):unpack(lengths, { maxlen = 9 }) + 1
      end, "packed_attention")
    end
  end)

  it("refuse lengths on CUDA for a tensor on the CPU", function()
    local lengths = wn.tensor({ 1 }, { device = "cuda" })
    support.raises(function() wn.ones(1, 1):pack(lengths) end, "pack", "lengths is on cuda")
    support.raises(function() wn.ones(1):segment_cumsum(lengths) end, "lengths is on cuda")
  end)
end)

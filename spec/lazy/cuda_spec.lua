-- What expressions promise on CUDA: the eager values, no added wait and bounded memory, however many panels.
local programs = require("spec.support.programs")
local support = require("spec.support")
local wn, identical = support.wn, programs.identical

local function waits(work)
  local setup = [[
    local x, ids = wn.ones(150, 100, {device = "cuda"}), wn.arange(150, {device = "cuda"})
    local out, lengths = x:clone(), wn.full({50}, 3, {device = "cuda"})
    local e = require("spec.support.programs").widened(x:lazy())
  ]]
  local function count(code)
    local _, status, errors = support.run({ "-e", setup .. code }, "CUDASIM_STATS=1")
    assert.are.equal(0, status, errors)
    return tonumber(errors:match("syncs=(%d+)"))
  end
  return count(work) - count("")
end

describe("an expression of several panels on CUDA #cuda", function()
  local x, e
  setup(function()
    x = wn.randint(-50, 50, { 151, 100 }):to("float32")
    e = programs.widened(x:lazy())
  end)

  it("is reduced in parts", function()
    assert.are.same({ x:sum(), x:argmax() }, { e:sum(), e:argmax() })
    support.same(e:var(1), x:var(1), 1e-3)
  end)

  it("is selected, scattered and reduced by segments", function()
    identical(e:argwhere(), x:argwhere())
    local index, lengths = wn.randint(1, 9, { #x }), { 100, 0, 51 }
    identical(wn.zeros(9, 100):index_add_(1, index, e), wn.zeros(9, 100):index_add_(1, index, x))
    identical(e:segment_reduce("max", lengths), x:segment_reduce("max", lengths))
  end)

  it("adds no wait #needs_simulator #process", function()
    local work = [[
      local mask = x:lazy():gt(0)
      local _ = { e:argmin(1), e:nonzero({out_len = 15000}), out:index_add_(1, ids, e) }
      _ = { x:lazy():segment_reduce("sum", lengths), x:lazy()[mask]:mean({keepdim = true}) }
      _ = { (x:lazy() * 2):masked_select(mask, {mask_len = 15000}), out:add_(x:lazy() * 2) }
    ]]
    assert.are.equal(0, waits(work))
  end)

  it("holds its panels and no more", function()
    local big = wn.ones(1, { dtype = "float64" }):expand(3 << 19):lazy()
    collectgarbage()
    wn.reset_peak_memory()
    local before = wn.memory("cuda").live
    assert.are.equal(9 << 19, (big * 2 + 1):sum())
    assert.is_true(wn.memory("cuda").peak - before < 9 << 20)
  end)
end)

local support = require("spec.support")
local wn = support.wn
local same, raises = support.same, support.raises

local function is_ascending(c)
  local centroids = c:centroids()
  return centroids:equal((centroids:sort(-1)))
end

describe("cluster with weights", function()
  before_each(function() wn.manual_seed(5) end)

  it("finds weighted means, and moves the cut towards what matters", function()
    local x = wn.tensor({ 0.0, 4, 10, 20 })
    same(wn.cluster(x, 2, { weights = { 3, 1, 0, 1 } }):centroids(), { 1, 20 }, 1e-5)
    same(wn.cluster(x, 2, { weights = { 1000, 1000, 0, 0 } }), { 0, 4, 4, 4 }, 1e-5)
  end)

  it("counts a weight of n as n copies of the value", function()
    local x, counts = wn.randn(60, { dtype = "float64" }), wn.randint(1, 9, { 60 })
    local repeated = wn.cluster(x:repeat_interleave(counts), 5):centroids()
    for _, scale in ipairs({ 1, 2.0 ^ -1060, 2.0 ^ 1000 }) do
      same(wn.cluster(x, 5, { weights = counts:to("float64") * scale }):centroids(), repeated, 1e-9)
    end
  end)

  it("broadcasts them, and gives each group its own", function()
    local x = wn.randn(9, 5):t()
    for _, weights in ipairs({ wn.rand(9), wn.rand(5, 1), wn.rand(9, 5):t() }) do
      local c, full = wn.cluster(x, 3, { group = 2, weights = weights }), weights:expand(5, 9):clone()
      for _, rows in ipairs({ { { 1, 2 } }, { { 5, 5 } } }) do
        same(c[rows], wn.cluster(x[rows], 3, { weights = full[rows] }))
      end
    end
  end)

  it(
    "treats all values alike if none has any weight",
    function() same(wn.cluster(wn.tensor({ 1.0, 3, 10 }), 2, { weights = wn.zeros(3) }), { 2, 2, 10 }) end
  )

  it("refuses weights that make no sense", function()
    local x = wn.ones(2, 3)
    raises(function() wn.cluster(x, 2, { weights = wn.ones(2) }) end, "weights [2]", "[2, 3]")
    for text, value in pairs({ ["is -1"] = -1, ["is nan"] = 0 / 0, ["is inf"] = 1 / 0 }) do
      raises(function() wn.cluster(x, 2, { weights = { 1.0, value, 1 } }) end, "cluster: weights", text)
    end
  end)
end)

describe("cluster with keep_zeros", function()
  it("keeps zeros exact, and spends no centroid where there are none", function()
    local x = wn.tensor({ { 0, 1, 9, 11 }, { 1, 3, 9, 11.0 } })
    same(wn.cluster(x, 2, { group = 1, keep_zeros = true }), { { 0, 0, 10, 10 }, { 2, 2, 10, 10 } })
    same(wn.cluster(x, 2, { group = 1 })[1], { 0.5, 0.5, 10, 10 })
  end)

  it("finds one zero among many values #cpu", function()
    wn.manual_seed(1)
    local x = wn.rand(50000) + 1
    x[777] = 0
    local c = wn.cluster(x, 3, { keep_zeros = true })
    same(c[777], 0)
    same(c:centroids(), { 0, 1.25, 1.75 }, 0.01)
  end)
end)

describe("cluster with a Hessian", function()
  local w, inputs, hessian

  local function output_error(c, row_weights)
    return (inputs:matmul((c:to("float32") - w):t()):square() * (row_weights or 1)):sum()
  end

  setup(function()
    wn.manual_seed(6)
    w = wn.randn(12, 40)
    inputs = wn.randn(100, 6):matmul(wn.randn(6, 40)) + wn.randn(100, 40) * 0.3
    hessian = inputs:t():matmul(inputs)
  end)

  it("leaves far less error in the outputs than k-means does", function()
    for _, case in ipairs({ { 4 }, { 8, 5 }, { 6, 1 }, { 270 } }) do
      local c = wn.cluster(w, case[1], { group = case[2], hessian = hessian })
      assert.is_true(output_error(c) < 0.5 * output_error(wn.cluster(w, case[1], { group = case[2] })))
      same({ c.device, c:group_size() or 0, is_ascending(c) }, { support.device, case[2] or 0, true })
    end
  end)

  -- Two inputs that are always equal: only the sum of their weights matters.
  it("lets one weight make up for another's rounding", function()
    local x = wn.tensor({ { 0.0, 0 }, { 0, 0 }, { 0, 0 }, { 1, 1 }, { 1, 1 }, { 1, 1 }, { 0.45, 0.45 } })
    local c = wn.cluster(x, 2, { hessian = wn.ones(2, 2) })
    same(c:sum(2), x:sum(2), 0.11)
  end)

  it("gives one centroid the value that least squares gives", function()
    local x, h = wn.tensor({ { 1.0, 5 }, { 9, 9 } }), wn.tensor({ { 4.0, -1 }, { -1, 2 } })
    -- A row alone gives (3 * 1 + 1 * 5) / 4, but for the damping.
    same(wn.cluster(x, 1, { group = 1, hessian = h }):centroids(), { { 2 }, { 9 } }, 0.05)
    same(wn.cluster(x, 1, { hessian = h, weights = { { 6 }, { 1 } } }):centroids(), { 3 }, 0.05)
  end)

  it("keeps zeros, dtypes and weights of any size", function()
    local sparse = w:masked_fill(w:abs():lt(0.3), 0)
    for dtype, scale in pairs({ bfloat16 = 1e30, float16 = 1, float32 = 1e-30, float64 = 1e200 }) do
      local x = (sparse:to("float64") * scale):to(dtype)
      local c = wn.cluster(x, 8, { group = 4, hessian = hessian:to("float64") * scale, keep_zeros = true })
      same({ c.dtype, c[sparse:eq(0)]:count_nonzero(), is_ascending(c) }, { dtype, 0, true })
      local errors = inputs:matmul((c:to("float64") / scale - sparse):t())
      assert.is_true(errors:square():sum() < 0.02 * inputs:matmul(sparse:t()):square():sum())
    end
  end)

  it("takes inputs that were always zero, and empty matrices", function()
    same(wn.cluster(wn.tensor({ { 1.0, 3, 10 } }), 2, { hessian = wn.zeros(3, 3) }), { { 2, 2, 10 } }, 1e-5)
    same(wn.cluster(wn.ones(0, 3), 2, { hessian = wn.eye(3) }).shape, { 0, 3 })
  end)

  it("gives the same result on any number of threads, for groups of any size #cpu", function()
    local threads = wn.get_num_threads()
    finally(function() wn.set_num_threads(threads) end)
    local x = wn.randn(450, 40)
    for _, group in ipairs({ 1, 7, 200 }) do
      wn.set_num_threads(5)
      local c = wn.cluster(x, 16, { group = group, hessian = hessian })
      wn.set_num_threads(1)
      assert.is_true(c:equal(wn.cluster(x, 16, { group = group, hessian = hessian })) and is_ascending(c))
      local plain = wn.cluster(x, 16, { group = group })
      assert.is_true(
        inputs:matmul((c - x):t()):square():sum() < 0.5 * inputs:matmul((plain - x):t()):square():sum()
      )
    end
  end)

  it("refuses what cannot be a Hessian", function()
    local function with(rows, weights)
      return function() wn.cluster(wn.ones(3, 2), 2, { hessian = wn.tensor(rows), weights = weights }) end
    end
    raises(with({ { 1.0 } }), "input [3, 2] and hessian [1, 1]")
    raises(with({ { 1, 0 }, { 0 / 0, 1 } }), "finite", "nan at position [2, 1]")
    raises(with({ { 1, 0 }, { 0.5, 1 } }), "symmetric", "[2, 1]")
    raises(with({ { 1, 2 }, { 2, 1.0 } }), "not positive semidefinite")
    raises(with({ { -1, 0 }, { 0, 1.0 } }), "not positive semidefinite")
    raises(with({ { 1, 0 }, { 0, 1.0 } }, { 1, 2 }), "must be [3, 1], not [2]")
  end)
end)

describe("with_centroids", function()
  it("shares the codes and the new centroids, and takes their dtype", function()
    local c = wn.codebook(
      wn.tensor({ { 1.0, 2 }, { 3, 4 } }),
      { { 1, 2 }, { 2, 2 }, { 2, 1 } },
      { group = 2 }
    )
    local centroids = wn.tensor({ { 0, 0 }, { 10, 20 }, { 30, 40 } }, { dtype = "float16" })[{ { 2, 3 } }]
    local other = c:t():with_centroids(centroids)
    centroids[{ 2, 1 }] = 5
    same({ other, other.dtype, other:is_codebook() }, { { { 10, 20, 40 }, { 20, 20, 5 } }, "float16", true })
    same({ c:with_centroids(centroids:t())[3], c[3] }, { { 40, 20 }, { 4, 3 } })
  end)

  it("refuses another shape, and a tensor that is no codebook", function()
    raises(function() wn.ones(4):cluster(2):with_centroids(wn.ones(3)) end, "must be [2]", "not [3]")
    raises(function() wn.ones(4):with_centroids(wn.ones(2)) end, "not a codebook")
  end)
end)

describe("group_size", function()
  it("gives the group that rebuilds the view", function()
    local x, path = wn.randn(10, 3), support.temp_dir() .. "/c.safetensors"
    assert.is_nil(x:cluster(2):group_size())
    for group, want in pairs({ [1] = 1, [4] = 4, [9] = 9, [50] = 10 }) do
      local c = x:cluster(2, { group = group })
      wn.save(path, { c = c })
      same(
        { c:group_size(), c:select(2, 1):group_size(), wn.load(path).c:group_size() },
        { want, want, want }
      )
    end
    same(wn.ones(4, 0):cluster(2, { group = 2 }):group_size(), 2)
  end)

  it("refuses views that have none", function()
    local c = wn.randn(6, 6):cluster(2, { group = 2 })
    for _, view in ipairs({ c:t(), c:flip(1), c[{ { 1, 3 } }], c[wn.tensor({ 1, 2, 3, 5, 4, 6 })] }) do
      raises(function() view:group_size() end, "3 codebooks in equal runs")
    end
  end)
end)

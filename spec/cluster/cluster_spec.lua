local support = require("spec.support")
local wn = support.wn
local same, raises = support.same, support.raises

local function squared_error(c, x) return ((c:to("float64") - x) ^ 2):sum() end

-- The textbook dynamic programme: every start of every last cluster is tried.
local function least_error(x, k)
  local values = x:tolist()
  table.sort(values)
  local best = { [0] = 0 }
  for _ = 1, k do
    local next_best = { [0] = 0 }
    for last = 1, #values do
      local mean, squares, least = 0, 0, math.huge
      for first = last, 1, -1 do
        local step = values[first] - mean
        mean = mean + step / (last - first + 1)
        squares = squares + step * (values[first] - mean)
        least = math.min(least, squares + (best[first - 1] or math.huge))
      end
      next_best[last] = least
    end
    best = next_best
  end
  return best[#values]
end

describe("cluster", function()
  before_each(function() wn.manual_seed(3) end)

  it("finds the means of clear clusters, in ascending order", function()
    local c = wn.cluster(wn.tensor({ { 10.0, 1, 12 }, { -7, 2, 11 } }), 3)
    same({ c, c:centroids(), c:codes() }, {
      { { 11, 1.5, 11 }, { -7, 1.5, 11 } },
      { -7, 1.5, 11 },
      { { 3, 2, 3 }, { 1, 2, 3 } },
    })
    same(wn.tensor({ 1.0, 2, 6 }):cluster(1), { 3, 3, 3 })
  end)

  it("gives each group of rows a codebook", function()
    local c = wn.cluster(wn.tensor({ { 1.0, 2 }, { 9, 11 }, { 100, 200 } }), 2, { group = 2 })
    same(c:centroids(), { { 1.5, 10 }, { 100, 200 } })
    same(c, { { 1.5, 1.5 }, { 10, 10 }, { 100, 200 } })
    same(wn.cluster(wn.ones(3, 2), 2, { group = math.maxinteger }):centroids().shape, { 1, 2 })
  end)

  it("is exact for at most k distinct values, in every float dtype", function()
    for _, dtype in ipairs({ "float16", "bfloat16", "float32", "float64" }) do
      local x = wn.randn(5):to(dtype)[wn.randint(1, 5, { 6, 7 })]:t()
      for _, k in ipairs({ 5, 300 }) do
        local c = wn.cluster(x, k)
        same({ c, c.dtype, #c:centroids() }, { x, dtype, k })
      end
    end
    local neighbours = wn.tensor({ 1, 1 + 2 ^ -23, 1 + 2 ^ -22, 0, 2 ^ -149, 3e38, -3e38 })
    same(wn.cluster(neighbours, 7), neighbours)
  end)

  it("keeps a few rare values of a long tensor exactly", function()
    local x = wn.zeros(20003)
    x[wn.tensor({ 5, 900, 20000 })] = wn.tensor({ -1e-30, 0.1, 1e30 })
    assert.is_true(wn.cluster(x, 4):equal(x))
  end)

  it("is within 0.5% of the optimum", function()
    local function normal() return wn.randn(200, { dtype = "float64" }) end
    local samples = {
      normal(),
      normal() / normal(),
      (normal() * 20):exp(),
      normal() + 1e9,
      wn.cat({ normal(), wn.tensor({ -1e30, 1e20, 1e25 }, { dtype = "float64" }) }),
      normal() + wn.randint(0, 1, { 200 }) * 1e12,
      wn.arange(120):to("float64"),
      (normal() * 4):round(),
    }
    for _, x in ipairs(samples) do
      for _, k in ipairs({ 2, 7, 17 }) do
        assert.is_true(squared_error(wn.cluster(x, k), x) <= 1.005 * least_error(x, k))
      end
    end
  end)

  it("works at the ends of float64's range", function()
    for _, scale in ipairs({ 2.0 ^ 1020, 2.0 ^ -1070 }) do
      local x = wn.tensor({ -15, -13, 0, 2, 13, 15 }, { dtype = "float64" }) * scale
      same(wn.cluster(x, 3):centroids(), { -14 * scale, scale, 14 * scale })
    end
  end)

  it("reaches the known error of the best quantizer #cpu", function()
    local normal = wn.randn(400000)
    same(squared_error(wn.cluster(normal, 16), normal) / 400000, 0.009497, 0.0001)
    for _, k in ipairs({ 256, 20000 }) do
      local even, run = wn.randperm(k * 20):to("float32"), 20
      assert.is_true(squared_error(wn.cluster(even, k), even) <= 1.005 * #even * (run ^ 2 - 1) / 12)
    end
  end)

  it("clusters each group as it would alone, on any number of threads #cpu", function()
    local threads = wn.get_num_threads()
    finally(function() wn.set_num_threads(threads) end)
    for group, x in pairs({ [1] = wn.randn(3000, 50), [100] = wn.randn(1050, 1001) }) do
      wn.set_num_threads(5)
      local c = wn.cluster(x, 8, { group = group })
      wn.set_num_threads(1)
      for _, first in ipairs({ 1, 901, 1001 }) do
        local rows = { { first, first + group - 1 } }
        assert.is_true(c[rows]:equal(wn.cluster(x[rows], 8)))
      end
    end
  end)

  it("takes empty tensors and those with no dimensions", function()
    same(wn.cluster(wn.ones(0), 2):centroids(), { 0, 0 })
    same(wn.cluster(wn.ones(0, 3), 2, { group = 1 }).shape, { 0, 3 })
    same(wn.cluster(wn.ones(3, 0), 2, { group = 2 }):centroids().shape, { 2, 2 })
    same(wn.cluster(wn.tensor(2.5), 2):item(), 2.5)
  end)

  it("gives the position of a value that is not finite", function()
    for name, value in pairs({ nan = 0 / 0, inf = 1 / 0, ["-inf"] = -1 / 0 }) do
      local x = wn.randn(5, 4)
      x[{ 5, 2 }] = value
      raises(function() wn.cluster(x, 2) end, "cluster: ", "position [5, 2] is " .. name)
      raises(function() wn.cluster(x, 2, { group = 2 }) end, "position [5, 2]")
      raises(function() wn.cluster(x:t(), 2) end, "position [2, 5]")
    end
  end)

  it("checks its arguments", function()
    raises(function() wn.cluster(wn.ones(3), 0) end, "1 to 65536", "not 0")
    raises(function() wn.cluster(wn.ones(3), 65537) end, "not 65537")
    raises(function() wn.cluster(wn.arange(3), 2) end, "floats, not int64")
    raises(function() wn.cluster(wn.ones(3), 2, { group = -1 }) end, "group", "-1")
  end)
end)

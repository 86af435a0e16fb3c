-- The expected values of scatter_reduce are PyTorch's.
local support = require("spec.support")
local wn, same, raises = support.wn, support.same, support.raises
local t = wn.tensor

describe("scatter_", function()
  it("takes the source's corner, or one value", function()
    local index = t({ { 3, 1 } })
    same(wn.zeros(2, 3):scatter_(2, index, t({ { 1.0, 2, 3 }, { 4, 5, 6 } })), { { 2, 0, 1 }, { 0, 0, 0 } })
    same(wn.zeros(2, 3):scatter(2, index, 7), { { 7, 0, 7 }, { 0, 0, 0 } })
    same(t({ 1, 2 }):scatter_(1, t(2), t({ 9 })), { 1, 9 })
  end)

  it("changes nothing when it fails", function()
    local x = wn.zeros(3)
    raises(function() x:scatter_add_(1, t({ 1, 4 }), wn.ones(2)) end, "scatter_add_", "index 4")
    raises(function() x:scatter_reduce_(1, t({ 1, 4 }), wn.ones(2), "mean") end, "index 4")
    raises(function() x:scatter_(1, t({ 1, 2 }), wn.ones(1)) end, "source [1]", "index [2]")
    raises(function() x:scatter_(1, t({ 1 }), t({ 1 })) end, "int64", "float32")
    raises(function() x:index_add_(1, t({ 1, 2 }), wn.ones(3)) end, "[3]", "[2]")
    same(x, { 0, 0, 0 })
  end)
end)

describe("scatter_reduce", function()
  local expected = {
    sum = { { 5, 14, 8, 4 }, { 4, 12, 5, 4 } },
    prod = { { 3, 96, 15, 4 }, { 3, 48, 5, 4 } },
    mean = { { 5 / 3, 3.5, 4, 4 }, { 2, 4, 5, 4 } },
    amax = { { 3, 6, 5, 4 }, { 3, 6, 5, 4 } },
    amin = { { 1, 2, 3, 4 }, { 1, 2, 5, 4 } },
  }
  local index = t({ 1, 2, 1, 2, 3, 2 })

  for how, results in pairs(expected) do
    it(how .. " counts the old value only with include_self", function()
      for _, dtype in ipairs({ "float32", "int64" }) do
        local x, source = wn.arange(4):to(dtype), wn.arange(6):to(dtype)
        local tolerance = dtype == "int64" and how == "mean" and 0.7 or 1e-6
        same(x:scatter_reduce(1, index, source, how), results[1], tolerance)
        same(x:scatter_reduce(1, index, source, how, { include_self = false }), results[2], tolerance)
      end
    end)
  end

  it("floors an integer mean, and has none for bool", function()
    same(t({ -1 }):scatter_reduce(1, t({ 1 }), t({ -2 }), "mean"), { -2 })
    raises(function() t({ true }):scatter_reduce(1, t({ 1 }), t({ true }), "mean") end, "bool")
  end)
end)

describe("writes by row", function()
  it("add, copy and fill", function()
    local rows = t({ { 1.0, 2 }, { 3, 4 }, { 5, 6 } })
    same(wn.ones(2, 2):index_add_(1, t({ 2, 1, 2 }), rows), { { 4, 5 }, { 7, 9 } })
    same(wn.ones(2, 2):index_copy(1, t({ 2, 1, 2 }), rows), { { 3, 4 }, { 5, 6 } })
    same(wn.ones(2, 2):index_fill(2, { -1 }, 0), { { 1, 0 }, { 1, 0 } })
  end)

  it("read the target first when it is the source", function()
    local x = t({ 1, 10, 100 })
    same(x:index_add_(1, t({ 2, 3, 1 }), x), { 101, 11, 110 })
  end)
end)

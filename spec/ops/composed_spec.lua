local support = require("spec.support")
local wn, same, raises = support.wn, support.same, support.raises

describe("a function written in Lua", function()
  local x, w = wn.ones(2, 3), wn.ones(1, 3)

  it("takes arguments by position or by keyword, and is a method", function()
    local bias, want = wn.tensor({ 0.5 }), { { 3.5 }, { 3.5 } }
    same(wn.linear(x, w, bias), want)
    same(x:linear(w, { bias = bias }), want)
    same(x:linear({ weight = w, bias = bias }), want)
  end)

  it("refuses arguments in the words of the bindings", function()
    raises(function() x:linear(w, { bais = 1 }) end, 'linear: unknown keyword "bais" (allowed: weight, bias,')
    raises(function() x:linear() end, "linear: weight is missing")
    raises(function() x:linear(w, w, w) end, "linear: too many arguments")
    raises(function() x:linear("w") end, 'linear: weight must be a tensor, not the string "w"')
    raises(function() x:dropout(0.5, 1) end, "dropout: training must be true or false, not 1")
    raises(function() x:nll_loss({ 1, 1 }, { reduction = "avg" }) end, "must be one of mean, sum, none")
  end)

  it("reports every error under its own name, at the user's line", function()
    for _, call in ipairs({ "x:linear(x:t())", "x:linear(x, x:view(6))", "x:linear(1)" }) do
      local _, message = pcall(load("local x = ...\n" .. call, "=mine"), x)
      assert.matches("^mine:2: linear: ", message)
    end
    raises(function() x:nll_loss({ 1, 4 }) end, "nll_loss: label 4")
    raises(function() x:view(5) end, "view: ")
  end)

  it("gives a result with no dimensions as a Lua value, as do the calls after it", function()
    assert.are.equal(3.0, x[1]:linear(w[1]))
    raises(function() x:linear(x:t()) end)
    assert.are.equal(6.0, x:sum())
  end)
end)

local support = require("spec.support")
local wn = support.wn
local same, raises, t = assert.are.same, support.raises, wn.tensor
local T, F = true, false

local function lists(tensors)
  local all = {}
  for i, x in ipairs(tensors) do
    all[i] = x:tolist()
  end
  return all
end

describe("a shape", function()
  it("counts from the end, and prints in brackets", function()
    local x = wn.zeros(2, 3, 4)
    for _, shape in ipairs({ x.shape, x:size(), x[wn.arange(2)].shape }) do
      same({ 4, 3, 2, 4 }, { shape[-1], shape[-2], shape[-3], shape[-1.0] })
      same({}, { shape[-4], shape[0], shape[4], shape[-0.5], shape["-1"], shape[math.mininteger] })
      same("[2, 3, 4]", tostring(shape))
    end
    same("[]", tostring(t(1).shape))
  end)

  it("is still a list of its own", function()
    local x = wn.zeros(2, 3)
    local shape, seen = x.shape, {}
    table.insert(shape, 5)
    for dim, size in pairs(shape) do
      seen[dim] = size
    end
    same({ { 2, 3, 5 }, 3, 5, "2x3x5" }, { seen, #shape, shape[-1], table.concat(shape, "x") })
    same({ { 2, 3, 5 }, { 2, 3 } }, { wn.zeros(shape).shape, { table.unpack(x.shape) } })
  end)
end)

describe("wn.tensor", function()
  it("infers bool, int64 and float32", function()
    same("bool", t({ T, F }).dtype)
    same("int64", t({ 1, 2 }).dtype)
    same("float32", t({ 1, 2.0 }).dtype)
    same("float32", t({}).dtype)
    same({ { 1, 2 }, { 3, 4.5 } }, t({ { 1, 2 }, { 3, 4.5 } }):tolist())
    same({ 2, 0 }, t({ {}, {} }).shape)
  end)

  it("makes a tensor with no dimensions from one value", function()
    local x = t(5)
    same({ {}, 0, 5, 5 }, { x.shape, x.ndim, x:item(), x:tolist() })
    same(0, x:to("float64"):clone():contiguous().ndim)
    raises(function() return #x end, "no dimensions", "item")
  end)

  it("never passes an int64 through a double", function()
    local edges = { math.maxinteger, math.mininteger, (1 << 53) + 1 }
    same(edges, t(edges):tolist())
    same({ (1 << 53) + 1, 1 }, t({ (1 << 53) + 1, 1.5 }, { dtype = "int64" }):tolist())
  end)

  it("keeps all of a float64", function() same(0.1, t({ 0.1 }, { dtype = "float64" })[1]) end)

  it("gives back Lua values of each dtype's kind", function()
    for _, dtype in ipairs({ "uint8", "int8", "int16", "int32", "int64" }) do
      same("integer", math.type(t({ 1 }, { dtype = dtype }):tolist()[1]))
    end
    for _, dtype in ipairs({ "float16", "bfloat16", "float32", "float64" }) do
      same("float", math.type(t({ 1 }, { dtype = dtype }):tolist()[1]))
    end
    same({ F, T, T, T, F }, t({ 0, 256, 0.5, T, -0.0 }, { dtype = "bool" }):tolist())
  end)

  it("saturates floats and refuses integers that do not fit", function()
    same({ 127, -128, 0, -1 }, t({ 1e9, -1e9, 0 / 0, -1.9 }, { dtype = "int8" }):tolist())
    same({ math.maxinteger, math.mininteger }, t({ 2.0 ^ 63, -1 / 0 }, { dtype = "int64" }):tolist())
    raises(function() t({ 300 }, { dtype = "uint8" }) end, "300", "uint8", "255")
    raises(function() t({ -129 }, { dtype = "int8" }) end, "-129", "int8")
  end)

  it("copies a tensor", function()
    local x = t({ 1, 2 })
    local copy, converted = t(x), t(x, { dtype = "int8" })
    x[1] = 9
    same({ { 1, 2 }, { 1, 2 }, "int8" }, { copy:tolist(), converted:tolist(), converted.dtype })
  end)

  it("refuses tables that are not boxes of values", function()
    local cycle = {}
    cycle[1] = cycle
    raises(function() t(cycle) end, "16", "holds itself")
    raises(function() t({ { 1, 2 }, { 3 } }) end, "ragged", "2", "1")
    raises(function() t({ { 1 }, 2 }) end, "ragged")
    raises(function() t({ 1, { 2 } }) end, "ragged")
    raises(function() t({ 1, nil, 3 }) end, "hole", "2")
    raises(function() t({ [1] = 1, [9] = 3 }) end, "hole", "2")
    raises(function() t({ 1, 2, dtype = "int8" }) end, "dtype")
    raises(function() t({ "1" }) end, 'the string "1"')
    raises(function() t({ 1, T }) end, "mixes")
    raises(function() t({ t({ 1 }) }) end, "wn.stack")
  end)
end)

describe("a tensor", function()
  local x
  before_each(function() x = t({ { 1, 2, 3 }, { 4, 5, 6 } }) end)

  it("tells its shape, dtype and device", function()
    same({ { 2, 3 }, 2, "int64", support.device, 2 }, { x.shape, x.ndim, x.dtype, x.device, #x })
    same({ { 2, 3 }, 3, 6, 8 }, { x:size(), x:size(-1), x:numel(), x:element_size() })
    same({ { 1, 3 }, 1, 3 }, { x:t():stride(), x:stride(2), x:stride(-2) })
    same({ T, F }, { x:is_contiguous(), x:t():is_contiguous() })
    raises(function() x:size(3) end, "size", "3")
    raises(function() x:index_view(2, { 3, 1, 3 }):stride() end, "no strides")
  end)

  it("has no other fields, and none that can be set", function()
    raises(function() return x.shap end, "shap")
    raises(function() x.shape = { 6 } end, "shape")
    same("tensor", getmetatable(x))
  end)

  it(
    "is told from other values",
    function()
      same(
        { T, F, F, F },
        { wn.is_tensor(x), wn.is_tensor({ a = 1 }), wn.is_tensor(io.stdout), wn.is_tensor(nil) }
      )
    end
  )

  it("converts with `to`, copying only if it must", function()
    same("float16", x:to("float16").dtype)
    same("int8", x:to({ dtype = "int8" }).dtype)
    same("float32", x:to(t({ 0.5 })).dtype)
    local moved = x:to("cpu", "int16")
    same({ "cpu", "int16", x:tolist() }, { moved.device, moved.dtype, moved:tolist() })
    same(T, wn.shares_memory(x, x:to("int64")))
    same(F, wn.shares_memory(x, x:to("int64", { copy = true })))
    raises(function() x:to("float") end, "float32", "cuda", '"float"')
  end)

  it("refuses to list more than Lua can hold", function()
    raises(function() t({ 1 }):expand(1 << 40):tolist() end, "too many")
    raises(function() t({ {} }):expand(1 << 40, 0):tolist() end, "too many")
  end)

  it("gives its rows to pairs and ipairs", function()
    for _, iterate in ipairs({ pairs, ipairs }) do
      local rows, values = {}, {}
      for i, row in iterate(x) do
        rows[i] = row:tolist()
      end
      for i, value in iterate(t({ T, F, T })) do
        values[i] = value
      end
      same({ { { 1, 2, 3 }, { 4, 5, 6 } }, { T, F, T } }, { rows, values })
    end
    raises(function() return x[3] end, "3", "2")
  end)

  it("names the way out of a comparison", function()
    raises(function() return x > 0 end, "gt")
    raises(function() return x <= x end, "le")
    raises(function() return x[true] end, "gt", "eq")
  end)

  it("reads and writes single elements", function()
    x[{ 2, -1 }] = 60
    x[1][4 / 2] = 20
    same({ 60, 20, 4 }, { x[{ 2, 3 }], x[{ 1.0, 2 }], x[2][1] })
  end)

  it("takes every form of key", function()
    same({ { 2 }, { 5 } }, x[{ {}, { 2 } }]:tolist())
    same({ 1, 3 }, x[{ 1, { 1, -1, step = 2 } }]:tolist())
    same({ 6, 5, 4 }, x[{ 2, { step = -1 } }]:tolist())
    same({ { 3 }, { 6 } }, x[{ wn.ellipsis, 3, wn.newaxis }]:tolist())
    same({ 1, 2, 3 }, x[wn.newaxis].shape)
    same({ 2, 3 }, x[{}].shape)
    same(5, x[{ [2] = 2, [1] = 2 }])
    same({ "wn.ellipsis", "wn.newaxis" }, { tostring(wn.ellipsis), tostring(wn.newaxis) })
  end)

  it("refuses a malformed key, for reading and for writing", function()
    local many = {}
    for i = 1, 40 do
      many[i] = wn.newaxis
    end
    for key, text in pairs({
      [1.5] = "1.5",
      [0] = "start at 1",
      [{ 1, 0 / 0 }] = "nan",
      [{ 1, "2" }] = 'the string "2"',
      [{ 1, 1, 1 }] = "wn.tensor{1, 5, 9}",
      [{ { 1, 2, 3 } }] = "wn.tensor{1, 5, 9}",
      [{ { 1, step = 2 } }] = "both ends",
      [{ { nil, 2 } }] = "both ends",
      [{ { 1, 2, stp = 2 } }] = "stp",
      [{ { 1, 2.5 } }] = "2.5",
      [{ 1, 2, step = 2 }] = "own braces",
      [{ nil, 2 }] = "hole",
      [{ io.stdout }] = "userdata",
      [many] = "at most 33",
    }) do
      raises(function() return x[key] end, text)
      raises(function() x[key] = 0 end, text)
    end
    same({ { 1, 2, 3 }, { 4, 5, 6 } }, x:tolist())
  end)

  it("is assigned a list in its own dtype", function()
    local exact = t({ 0, 0, 0 }, { dtype = "float64" })
    exact[{ { 1, 2 } }] = { 0.1, 0.2 }
    same({ 0.1, 0.2, 0 }, exact:tolist())
    raises(function() x[1] = nil end, "the value", "nil")
    raises(function() x[{ 1, 1 }] = "7" end, 'the string "7"')
  end)

  it("has views by name", function()
    same({ 3, 2 }, x:view_as(x:t()).shape)
    same({ 1, 4, 2, 5, 3, 6 }, x:t():reshape(-1):tolist())
    same({ 1, 4, 2, 5, 3, 6 }, x:permute(2, 1):flatten():tolist())
    same({ { 1, 2, 3 }, { 1, 2, 3 } }, x[1]:expand_as(x):tolist())
    same({ { 6, 5, 4 }, { 3, 2, 1 } }, x:flip({ 1, 2 }):tolist())
    same({ { 2, 3 }, { 5, 6 } }, x:narrow(2, 2, 2):tolist())
    same({ 2, 5 }, x:transpose(1, 2):select(1, 2):tolist())
    same({ 2, 6 }, x:diagonal(1):tolist())
    same({ { 1, 2 }, { 2, 3 } }, x[1]:unfold(1, 2, 1):tolist())
    local padded = x:unsqueeze(1):unsqueeze(-1)
    same({ { 2, 3 }, { 2, 3, 1 } }, { padded:squeeze().shape, padded:squeeze(1).shape })
    same({ 1, 2, 3, 1 }, padded:squeeze({}).shape)
    same({ 3 }, x[1]:t().shape)
    raises(function() padded:t() end, "4", "permute")
  end)

  it("is cut into lists of views", function()
    same({ { { 1, 2 }, { 4, 5 } }, { { 3 }, { 6 } } }, lists(x:split(2, 2)))
    same({ { 1 }, {}, { 2, 3 }, {} }, lists(x[1]:split({ 1, 0, 2, 0 })))
    same({ { 1, 2 }, { 3, 4 }, { 5, 6 } }, lists(x:view(6):chunk(4)))
    same({ { 1, 4 }, { 2, 5 }, { 3, 6 } }, lists(x:unbind({ dim = 2 })))
    same({ 4, 5, 6 }, x[2]:unbind())
    same({ 1, 3 }, { #t({}):split(2), #t({}):chunk(3) })
    x:split(1)[2]:zero_()
    same({ 0, 0, 0 }, x[2]:tolist())
  end)

  it("refuses cuts that do not fit", function()
    raises(function() x:split({ 1 }) end, "1", "2")
    raises(function() x:split({ 1, math.maxinteger }) end, "more than")
    raises(function() x:split({ -1, 3 }) end, "-1")
    raises(function() x:split(0) end, "positive")
    raises(function() x:chunk(0) end, "positive")
    raises(function() t(1):unbind() end, "no dimensions")
    raises(function() t({ 1 }):expand(1 << 40):unbind() end, "too many")
  end)

  it("takes lists as indices and masks", function()
    same({ { 3, 2 }, { 6, 5 } }, x:index_select(2, { 3, 4 / 2 }):tolist())
    same({ { 0, 3 }, { 0, 3 } }, { x:index_view(1, {}).shape, x[{ { 1, 0 } }]:masked_select({}).shape })
    same({ { 4, 5, 6 } }, x:masked_view({ F, T }):tolist())
    same({ { 3 }, { 4 } }, x:gather(2, { { 3 }, { 1 } }):tolist())
    same({ { 3 }, { 4 } }, x:take_along_dim({ { 3 }, { 1 } }, 2):tolist())
    same({ 6, 1 }, x:take_along_dim({ { 6 }, { 1 } }):tolist())
    same({ { 6 }, { 1 } }, x:take({ { 6 }, { 1 } }):tolist())
    same({ { 2 } }, wn.argwhere({ F, T }):tolist())
    raises(function() x:index_select(1, { 1.5 }) end, "index")
    raises(function() x:index_select(1, 1) end, "a tensor or a list")
  end)

  it("unravels positions into one result per dimension", function()
    same({ { 1, 2 }, { 3, 1 } }, lists({ wn.unravel_index({ 3, 4 }, x.shape) }))
    same({ 2, 2 }, { wn.unravel_index(5, 2, 3) })
  end)

  it("is written in place, or as a clone by the twin without an underscore", function()
    for _, case in ipairs({
      { "masked_fill", { { T, F, T }, 0 }, { 0, 2, 0 } },
      { "masked_scatter", { { T, F, T }, { 7, 8 } }, { 7, 2, 8 } },
      { "scatter", { 1, { 3, 1 }, { 7, 8 } }, { 8, 2, 7 } },
      { "scatter_add", { 1, { 3, 3 }, { 7, 8 } }, { 1, 2, 18 } },
      { "scatter_reduce", { 1, { 3, 3 }, { 7, 8 }, "amin", { include_self = false } }, { 1, 2, 7 } },
      { "index_copy", { 1, { 2 }, { 9 } }, { 1, 9, 3 } },
      { "index_fill", { 1, { 1, 2 }, 9 }, { 9, 9, 3 } },
      { "index_add", { 1, { 1, 1 }, { 1, 2 }, { alpha = 10 } }, { 31, 2, 3 } },
      { "index_add", { 1, { 1, 1 }, 1, { alpha = 10 } }, { 21, 2, 3 } },
      { "index_reduce", { 1, { 2, 2 }, { 3, 4 }, "prod" }, { 1, 24, 3 } },
    }) do
      local name, arguments, want = table.unpack(case)
      local target = t({ 1, 2, 3 })
      same(want, wn[name](target, table.unpack(arguments)):tolist(), name)
      same({ 1, 2, 3 }, target:tolist(), name)
      assert.is_true(rawequal(target, target[name .. "_"](target, table.unpack(arguments))), name)
      same(want, target:tolist(), name)
    end
  end)

  it(
    "scales a number by alpha in full precision",
    function() same(0.1 * 3, t({ 0 }, { dtype = "float64" }):index_add_(1, { 1 }, 0.1, { alpha = 3 })[1]) end
  )

  it("is filled, copied into and swapped", function()
    x[1]:fill_(t({ 7 }))
    x[2]:copy_({ 8, 9, 10 })
    wn.swap(x[1], x[2])
    same({ { 8, 9, 10 }, { 7, 7, 7 } }, x:tolist())
  end)

  it("tells what it holds", function()
    same({ storage = 48, index = 0 }, x:memory())
    assert.is_true(x:index_view(2, { 3, 1, 3 }):memory().index > 0)
    assert.matches("int64", wn.explain(x))
  end)
end)

describe("the module", function()
  it("counts live and peak bytes", function()
    collectgarbage()
    wn.reset_peak_memory()
    local before = wn.memory(support.device).live
    do
      local _ <close> = wn.empty(1024, { dtype = "uint8" })
      same(before + 1024, wn.memory(support.device).live)
    end
    same({ before, before + 1024 }, { wn.memory(support.device).live, wn.memory(support.device).peak })
    wn.empty_cache()
    same(0, wn.memory().cached)
  end)

  it("sets the thread count", function()
    local before = wn.get_num_threads()
    wn.set_num_threads(3)
    same(3, wn.get_num_threads())
    wn.set_num_threads(before)
    raises(function() wn.set_num_threads(0) end, "set_num_threads", "0")
  end)

  it("repeats random numbers from a seed", function()
    wn.manual_seed(math.mininteger)
    local first = wn.rand(4):tolist()
    wn.manual_seed(math.mininteger)
    same(first, wn.rand(4):tolist())
    assert.are_not.same(first, wn.rand(4):tolist())
  end)

  it("has a clock that advances", function()
    local start, cpu_start = wn.clock(), os.clock()
    repeat
    until os.clock() > cpu_start + 0.002
    assert.is_true(wn.clock() > start)
  end)

  it("tells its version, its instruction set and whether it has CUDA", function()
    assert.matches("^%d+%.%d+%.%d+$", wn.version)
    assert.is_true(({ portable = T, avx2 = T, avx512 = T })[wn.isa()])
    local is_available, reason = wn.cuda.is_available()
    same(is_available and "nil" or "string", type(reason))
    wn.cuda.synchronize()
  end)
end)

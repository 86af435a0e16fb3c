local product = require("spec.support.product")
local support = require("spec.support")
local wn = support.wn
local same, raises, whole = support.same, support.raises, product.whole

describe("matmul", function()
  before_each(function() wn.manual_seed(1) end)

  it("multiplies matrices and vectors", function()
    local a, v = wn.tensor({ { 1, 2, 3 }, { 4, 5, 6 } }), wn.tensor({ 1, 0, -1 })
    same(a:matmul(a:t()), { { 14, 32 }, { 32, 77 } })
    same(wn.matmul(a, v), { -2, -2 })
    same(v:matmul(a:t()), { -2, -2 })
    assert.are.equal(2, v:matmul(v))
  end)

  it("has PyTorch's names for fixed ranks", function()
    local a, v = wn.tensor({ { 1, 2 }, { 3, 4 } }), wn.tensor({ 1, 1 })
    same({ v:dot(v), a:mv(v), a:mm(a) }, { 2, { 3, 7 }, { { 7, 10 }, { 15, 22 } } })
    same(a:unsqueeze(1):bmm(a:unsqueeze(1)), { { { 7, 10 }, { 15, 22 } } })
    raises(function() a:mm(v) end, "mm: ", "2 and 2 dimensions, not 2 and 1")
    raises(function() a:unsqueeze(1):bmm(a:expand(3, 2, 2)) end, "batch sizes 1 and 3")
  end)

  it("broadcasts batches", function()
    local a, b = whole({ 2, 1, 3, 4 }), whole({ 5, 4, 2 })
    same(a:matmul(b), product.naive(a:expand(2, 5, 3, 4):tolist(), b:expand(2, 5, 4, 2):tolist()))
    same(b:matmul(b[1]:t()), product.naive(b:tolist(), b[1]:t():expand(5, 2, 4):tolist()))
    local crossed = b:transpose(1, 2)
    same(crossed:matmul(b[1]:t()), product.naive(crossed:tolist(), b[1]:t():expand(4, 2, 4):tolist()))
    same(whole({ 4 }):matmul(b).shape, { 5, 2 })
    same(a:matmul(whole({ 4 })).shape, { 2, 1, 3 })
  end)

  it("takes more than 65,535 batches", function()
    local a = wn.ones(65600, 1, 2)
    a[-1] = 3
    local sums = a:matmul(wn.ones(65600, 2, 1))
    same({ sums:sum(), sums[{ -1, 1, 1 }] }, { 2 * 65599 + 6, 6 })
  end)

  it("takes 16-bit operands at odd offsets", function()
    local a, b = whole({ 2, 17, 18 }), whole({ 2, 17, 20 })
    local function odd(x) return x:narrow(3, 2, 17) end
    local want = product.naive(odd(a):tolist(), odd(b):tolist())
    same(odd(a:to("float16")):matmul(odd(b:to("float16"))), want)
  end)

  it("gives empty results, and zeros for an empty sum", function()
    same(wn.ones(0, 3):matmul(wn.ones(3, 2)).shape, { 0, 2 })
    same(wn.ones(0, 2, 3):matmul(wn.ones(1, 3, 2)).shape, { 0, 2, 2 })
    same(wn.ones(2, 0):matmul(wn.ones(0, 1)), { { 0 }, { 0 } })
    same(wn.ones(0):matmul(wn.ones(0)), 0)
  end)

  it("keeps every dtype but bool", function()
    for i = 2, #support.dtypes do
      local dtype = support.dtypes[i]
      for _, k in ipairs({ 3, 180 }) do
        local a, b = wn.randint(0, 1, { 6, k }):to(dtype), wn.randint(0, 1, { k, 5 }):to(dtype)
        assert.are.equal(dtype, a:matmul(b).dtype)
        product.check(a, b)
      end
    end
  end)

  it("wraps integers and never rounds them", function()
    same(wn.tensor({ 200, 3 }, { dtype = "uint8" }):dot(wn.tensor({ 2, 1 }, { dtype = "uint8" })), 147)
    same(wn.tensor({ (1 << 53) + 1, 2 }):dot(wn.tensor({ 1, 1 })), (1 << 53) + 3)
    same(wn.tensor({ math.maxinteger }):dot(wn.tensor({ 2 })), -2)
  end)

  it("sums 16-bit floats as float32", function()
    for _, dtype in ipairs({ "float16", "bfloat16" }) do
      local ones = wn.ones(4096, { dtype = dtype })
      same(ones:dot(ones), 4096)
    end
  end)

  it("spreads NaN and infinity only where they belong", function()
    local a = wn.tensor({ { 1 / 0, 1 }, { 0 / 0, 1 }, { 1, 1 } })
    same(a:matmul(wn.tensor({ { 1.0, 0 }, { 1, 1 } })), { { 1 / 0, 0 / 0 }, { 0 / 0, 0 / 0 }, { 2, 1 } })
  end)

  it("names what is wrong", function()
    local a = wn.ones(2, 3)
    raises(function() a:matmul(a) end, "matmul: ", "[2, 3] by [2, 3]", "3 and 2")
    raises(function() a:matmul(a:t():to("int64")) end, "float32 and int64")
    raises(function() a:gt(0):matmul(a:t():gt(0)) end, "not bool")
    raises(function() a:matmul(wn.tensor(2.0)) end, "at least one dimension")
    raises(function() a:matmul(2) end, "other")
    raises(function() wn.ones(2, 2, 3):matmul(wn.ones(4, 3, 2)) end, "do not broadcast")
    local tall = wn.ones(1, 1):expand(1 << 30, 1)
    raises(function() tall:matmul(tall:t()) end, "matmul: ", "elements")
  end)

  local views = {
    function(m, n, dtype) return whole({ m, n }, dtype) end,
    function(m, n, dtype) return whole({ n, m }, dtype):t() end,
    function(m, n, dtype) return whole({ m + 2, n + 3 }, dtype)[{ { 2, -2 }, { 3, -2 } }] end,
    function(m, n, dtype) return whole({ m, 2 * n }, dtype)[{ { step = -1 }, { step = 2 } }] end,
    function(m, n, dtype) return whole({ n }, dtype):expand(m, n) end,
    function(m, n, dtype) return whole({ m + n - 1 }, dtype):unfold(1, n, 1) end,
    function(m, n, dtype) return whole({ 9, n }, dtype)[wn.randint(1, 9, { m })] end,
    function(m, n, dtype) return whole({ 2 * m, n }, dtype)[(wn.arange(2 * m) % 2):eq(0)] end,
    function(m, n, dtype) return whole({ m, 7 }, dtype):gather_view(2, wn.randint(1, 7, { m, n })) end,
    function(m, n, dtype) return wn.codebook(whole({ 16 }, dtype), wn.randint(1, 16, { m, n })) end,
  }

  it("takes every view on either side", function()
    for _, size in ipairs({ { 3, 4, 5 }, { 1, 40, 30 }, { 30, 40, 2 }, { 14, 80, 13 } }) do
      for i, view in ipairs(views) do
        product.check(view(size[1], size[2]), views[i % #views + 1](size[2], size[3]))
      end
    end
  end)

  it("takes every pair of views, at sizes for each kernel #cpu", function()
    local dtypes = { "float32", "float64", "int32", "int64", "float16", "int16", "float32" }
    local sizes = { { 7, 9, 27 }, { 1, 75, 43 }, { 43, 75, 1 }, { 4, 43, 75 }, { 75, 43, 3 }, { 21, 70, 19 } }
    local count = 0
    for _, size in ipairs(sizes) do
      for _, left in ipairs(views) do
        for _, right in ipairs(views) do
          count = count + 1
          local dtype = dtypes[count % #dtypes + 1]
          product.check_large(left(size[1], size[2], dtype), right(size[2], size[3], dtype))
        end
      end
    end
  end)

  it("joins tiles, panels and parts of the sum #cpu", function()
    local sizes = { { 1, 600000, 1 }, { 2, 4200, 130 }, { 4200, 130, 2 }, { 1, 70, 9000 }, { 1030, 20, 7 } }
    table.move({ { 70, 600, 66 }, { 6, 60000, 5 }, { 5000, 3, 3 } }, 1, 3, #sizes + 1, sizes)
    for _, size in ipairs(sizes) do
      for dtype, view in pairs({ float32 = views[1], int16 = views[2], float64 = views[7] }) do
        product.check_large(view(size[1], size[2], dtype), view(size[2], size[3], dtype))
      end
    end
  end)

  it("multiplies many small matrices, and batches that are views #cpu", function()
    product.check_large(whole({ 5000, 3, 3 }), whole({ 5000, 3, 3 }):transpose(2, 3))
    product.check_large(whole({ 3000, 1, 20 }, "float16"), whole({ 3000, 20, 1 }, "float16"))
    product.check_large(whole({ 3, 4, 40, 33 }), whole({ 5, 33, 9 })[wn.tensor({ 5, 1, 1, 2 })])
    product.check_large(whole({ 3, 2, 40, 33 }, "float16"), whole({ 2, 33, 9 }, "float16"))
    local coded = wn.codebook(whole({ 2, 16 }), wn.randint(1, 16, { 3, 2, 30, 70 }), { group = 2 })
    product.check_large(coded, whole({ 2, 70, 2 }))
    product.check_large(whole({ 3, 9, 70 }):index_view(2, wn.randint(1, 9, { 30 })), whole({ 3, 70, 1 }))
    product.check_large(whole({ 2, 3, 70000 }), whole({ 2, 70000, 4 }))
  end)

  it("gives the same bits on any number of threads #cpu", function()
    local threads = wn.get_num_threads()
    finally(function() wn.set_num_threads(threads) end)
    for _, size in ipairs({ { 300, 200, 250 }, { 1, 3000, 500 }, { 3000, 500, 1 }, { 8, 50000, 8 } }) do
      local a, b = wn.randn(size[1], size[2]), wn.randn(size[2], size[3])
      wn.set_num_threads(1)
      local alone = a:matmul(b)
      for _, count in ipairs({ 2, 7 }) do
        wn.set_num_threads(count)
        assert.is_true(a:matmul(b):equal(alone))
      end
    end
  end)

  it("keeps a long sum accurate #cpu", function()
    local ones = wn.ones(1):expand(20000000)
    same(ones:dot(ones), 20000000)
  end)

  it("never expands a view #cpu", function()
    local view = wn.ones(8, 2048)[wn.randint(1, 8, { 8192 })]
    local across, down = wn.ones(2048), wn.ones(8192)
    wn.reset_peak_memory()
    local before = wn.memory().live
    same({ view:matmul(across)[8192], down:matmul(view)[1] }, { 2048, 8192 })
    assert.is_true(wn.memory().peak - before < (1 << 20) + wn.get_num_threads() * (1 << 18))
  end)
end)

describe("matmul with OpenBLAS #cpu #process", function()
  local script = "local a = wn.ones(200, 200) print(a:matmul(a[1])[1]) print(a:matmul(a)[{1, 1}])"

  it("needs it only for large products, and names it when it is missing", function()
    local output, code, errors = support.run({ "-e", script }, "WINNOW_OPENBLAS=/missing/libopenblas.so")
    same({ output, code }, { "200.0\n", 1 })
    assert.is_truthy(errors:find("matmul: cannot load OpenBLAS: /missing/libopenblas.so", 1, true))
  end)

  it("starts none of its threads", function()
    local count = " print(io.open('/proc/self/status'):read('a'):match('Threads:%s*(%d+)'))"
    same(support.run({ "-e", script .. count }, "WINNOW_NUM_THREADS=1"), "200.0\n200.0\n1\n")
  end)

  local function in_host(case, library)
    local setting = library and "WINNOW_OPENBLAS=" .. support.quote(support.build .. "/spec/" .. library)
      or ""
    local command = ("%s %s %s"):format(setting, support.quote(support.build .. "/spec/products"), case)
    return function() same({ support.shell(command) }, { "ok\n", 0, "" }) end
  end
  it("serves several host threads, and a child forked meanwhile #fork", in_host("fork"))
  it("keeps the thread count that the host set", in_host("setting"))
  it("stops a long product when interrupted", in_host("interrupt"))
  it("neither hangs nor exits when its buffers do not fit #rlimit", in_host("memory"))
  it(
    "does not hang in a version that takes a buffer as it loads #rlimit",
    in_host("memory", "serial_blas.so")
  )
  it("lets one call at a time into a build that has no locks #fork", in_host("fork", "serial_blas.so"))
end)

describe("a few vectors times picked columns", function()
  for _, dtype in ipairs({ "float32", "int32" }) do
    it("equal a loop's in " .. dtype, function()
      local x, v = wn.randint(9, { 2, 70, 60 }):to(dtype), wn.randint(9, { 2, 70 }):to(dtype)
      local index = wn.randint(30, { 40 }) + 20
      for _, picked in ipairs({
        x[2]:index_view(2, index),
        x[2]:index_view(2, index):flip(2),
        x[1]:flip(1):index_view(2, index)[{ {}, { step = 3 } }],
        x[2]:index_view(2, index):index_view(2, wn.tensor({ 40, 1, 1 })),
        x[1]:t()[wn.arange(60):remainder(3):ne(0)]:t(),
      }) do
        product.check(v, picked)
        product.check(picked:t(), v:t())
      end
      local stacked = v:unsqueeze(2):matmul(x:index_view(3, index))
      same(stacked[2], product.naive({ v[2]:tolist() }, x[2]:index_view(2, index):tolist()))
    end)
  end

  it("are not spoiled by NaN in the other columns", function()
    local x = wn.ones(70, 3)
    x[{ {}, 2 }] = 0 / 0
    same(wn.ones(70):matmul(x:index_view(2, wn.tensor({ 3, 1 }))), { 70, 70 })
  end)
end)

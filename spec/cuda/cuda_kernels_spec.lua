-- Each CUDA kernel against the CPU backend, which shares no loop with it, at sizes that cross the edges of a
-- warp (32), a block of threads (256), a block of bits (512) and the one-block paths.
local support = require("spec.support")
local wn = require("winnow")

-- Runs `work` on CPU tensors and on their CUDA copies. With no tolerance the results must be equal.
local function agree(work, inputs, tolerance)
  local on_cpu, on_cuda = {}, {}
  for i, x in ipairs(inputs) do
    on_cuda[i] = x:to("cuda")
    on_cpu[i] = x:memory().index > 0 and x or x:clone()
  end
  local wanted, got = { work(table.unpack(on_cpu)) }, { work(table.unpack(on_cuda)) }
  assert.is_true(#wanted > 0)
  for i, want in ipairs(wanted) do
    if type(want) == "userdata" then
      assert.are.same({ "cuda", want.dtype, want.shape }, { got[i].device, got[i].dtype, got[i].shape })
    end
    local is_equal = type(want) == "userdata" and got[i]:to("cpu"):equal(want)
    if not is_equal then support.same(got[i], want, tolerance) end
  end
end

local function values(dtype, ...)
  local x = wn.randint(-100, 100, { ... })
  return dtype == "bool" and x:gt(0) or x:to(dtype)
end

local function mask(density, ...) return wn.rand(...):lt(density) end

local WIDTHS = { "uint8", "float16", "float32", "int64" }

describe("CUDA kernels #cuda", function()
  before_each(function() wn.manual_seed(7) end)

  it("select single elements at every density and width", function()
    for turn, size in ipairs({ 1, 15, 17, 511, 512, 513, 2049, 32768, 32769, 50001 }) do
      local bound = size // 3 + 40
      for i, density in ipairs({ 0, 0.01, 0.1, 0.5, 1 }) do
        agree(
          function(x, m) return x:masked_select(m), m:nonzero(), wn.masked_select_bound(x, m, bound) end,
          { values(WIDTHS[(turn + i) % 4 + 1], size), mask(density, size) }
        )
      end
    end
  end)

  it("rank a mask so long that the number of stretches stops growing", function()
    local size = 1024 * 32 * 512 + 777
    agree(function(m) return m:nonzero() end, { mask(0.0005, size) })
  end)

  it("take any byte that is not zero as true, and masks of any dtype and layout", function()
    agree(function(x) return x:nonzero() end, { wn.arange(0, 1023):to("uint8") })
    agree(function(x) return x:nonzero() end, { wn.tensor({ 0.0, -0.0, 0 / 0, 1e-45, -1.0 }) })
    for _, dtype in ipairs(support.dtypes) do
      agree(
        function(x) return x:t():argwhere(), wn.nonzero_static(x[{ { 2, -1 } }], 900) end,
        { (values("int64", 41, 29) % 2):to(dtype) }
      )
    end
    agree(
      function(x, m) return x[{ { 2, -1 } }]:masked_select(m[{ { 4, -1 } }]) end,
      { wn.randn(40001), mask(0.4, 40003) }
    )
  end)

  it("select and scatter rows of every length and alignment", function()
    for _, row in ipairs({ 1, 2, 3, 4, 6, 40, 300 }) do
      for _, dtype in ipairs({ "uint8", "float32" }) do
        agree(function(x, m)
          local packed, odd = x:masked_select(m), x:flip(3):masked_select(m)
          return packed,
            odd,
            x[m]:clone(),
            x:clone():masked_scatter_(m, odd),
            wn.masked_select_bound(x, m, 600)
        end, { values(dtype, 3, 180, row), mask(0.6, 3, 180) })
      end
    end
  end)

  it("read and write through mask views", function()
    for _, density in ipairs({ 0.01, 0.5 }) do
      agree(function(x, m)
        local view = x[m]
        view:mul_(2)
        local results =
          { view:sum(), view:sum(1), view:amax(2), view:argmin(1), view[{ { 2, -1 } }]:clone(), view:mean(1) }
        view:copy_(view:flip(1))
        view[{ {}, 2 }]:fill_(7)
        return x, table.unpack(results)
      end, { values("float64", 1500, 3), mask(density, 1500) }, 1e-12)
    end
  end)

  it("gather rows and elements through maps of each width", function()
    for _, case in ipairs({ { 200, 1 }, { 300, 33 }, { 40, 128 }, { 9, 1100 }, { 70000, 2 } }) do
      for _, dtype in ipairs(WIDTHS) do
        agree(
          function(x, index)
            return x:index_select(1, index),
              x[index][{ {}, { step = -1 } }]:clone(),
              x:t():index_select(2, index),
              x[index][index % 50 + 1]:clone()
          end,
          { values(dtype, case[1], case[2]), wn.randint(1, case[1], { 50 }) }
        )
      end
    end
  end)

  it("make sequence masks of each alignment", function()
    for _, maxlen in ipairs({ 1, 6, 20, 24, 48 }) do
      for _, batch in ipairs({ 1, 36, 257 }) do
        agree(
          function(lengths)
            return wn.sequence_mask(lengths, { maxlen = maxlen }),
              wn.sequence_mask_time_major(lengths, { maxlen = maxlen })
          end,
          { wn.randint(0, maxlen + 2, { batch }) }
        )
      end
    end
  end)

  it("cast between all dtypes", function()
    local edges = wn.tensor(
      { 0.0, -0.0, 0.5, -1.5, 255.9, 65520.0, 1e-7, 3e9, -1e19, 1e300, 1 / 0, 0 / 0 },
      { dtype = "float64" }
    )
    for _, from in ipairs(support.dtypes) do
      for _, to in ipairs(support.dtypes) do
        agree(function(x) return x:to(to) end, { edges:to(from) })
      end
    end
  end)

  it("apply operations to dense runs, their tails and strided operands", function()
    for _, dtype in ipairs(support.dtypes) do
      for _, size in ipairs({ 260, 4099 }) do
        agree(
          function(a, b)
            return a + b, a * 3, a:lt(b), wn.where(a:gt(b), a, b), a:logical_and(b), a:flip(1):maximum(b)
          end,
          { values(dtype, size), values(dtype, size) }
        )
      end
    end
    agree(function(x) return x:t():add_(x[{ {}, 1 }]:clone()) end, { wn.randn(33, 20) })
  end)

  it("apply operations under broadcasting, to transposes and to layouts of every depth", function()
    for turn, shape in ipairs({ { 9, 2 }, { 7, 5 }, { 33, 36 }, { 41, 70 } }) do
      local dtype, rows, columns = WIDTHS[turn], shape[1], shape[2]
      agree(function(x, turned, index)
        local deep = x:expand(2, 2, 3, rows, columns):flip(3)
        return x + x[1][1],
          x * x[{ {}, {}, { 1, 1 } }],
          x - turned:transpose(2, 3),
          turned:transpose(2, 3):contiguous(),
          turned[{ {}, index }]:transpose(2, 3):clone(),
          x[{ {}, {}, index }] * 2,
          deep + 1,
          x[{ {}, index }][{ {}, {}, index }]:to("float64"),
          x:clone():transpose(2, 3):add_(turned)
      end, { values(dtype, 3, rows, columns), values(dtype, 3, columns, rows), wn.randint(1, 2, { 9 }) })
    end
  end)

  it("walk the bitmap of short rows, and list that of long ones", function()
    for turn, row in ipairs({ 1, 3, 16, 21 }) do
      local first = mask(0.5, 1300)
      agree(function(x, y, m, other)
        local view = x[m]
        view:add_(y[m]):mul_(y[other]):sub_(view:clone():flip(1))
        local part = view[{ { 3, -2 } }]
        y[m] = x[m]
        y[other] = x[m]
        return x,
          y,
          view * 2,
          view:to("int32"),
          part + 1,
          part:t():clone(),
          part:cumsum(1),
          part:sum(1),
          view:sum(),
          view:amax(1),
          part:topk(2, 1)
      end, {
        wn.randint(-3, 3, { 1300, row }):to(WIDTHS[turn]),
        wn.randint(-3, 3, { 1300, row }):to(WIDTHS[turn]),
        first,
        first:flip(1),
      }, 1e-2)
    end
    agree(
      function(x, m) return x[m]:softmax(1), x[m]:cumsum(1), x[m]:sum(), x[m]:sort() end,
      { values("float32", 9001), mask(0.6, 9001) },
      1e-5
    )
  end)

  it("sum and count consecutive elements from every alignment", function()
    for _, dtype in ipairs(support.dtypes) do
      for first, last in pairs({ 5, 40, [4] = 700, [8] = 9000 }) do
        agree(function(x)
          local part = x[{ { first, last } }]:unsqueeze(1)
          return part:sum(2), part:count_nonzero(2), part:all(2), part:any(2), part:argmax(2)
        end, { (wn.randint(-1, 1, { 9000 }) * -1.0):to(dtype) })
      end
    end
  end)

  it("select the first few of rows of every length, ties by position", function()
    for turn, case in ipairs({
      { 70, 2, 1 },
      { 70, 9, 4 },
      { 9, 64, 3 },
      { 3, 1000, 40 },
      { 2, 1026, 5 },
      { 1, 20000, 128 },
    }) do
      for _, dtype in ipairs({ WIDTHS[turn % 4 + 1], turn % 2 == 0 and "float64" or "bool" }) do
        local x = values(dtype, case[1], case[2])
        if dtype:find("float") then x[{ 1, { 1, 2 } }] = wn.tensor({ -1 / 0, 0 / 0 }) end
        agree(function(rows) return rows:topk(case[3], 2) end, { x })
        agree(function(rows) return rows:flip(2):topk(case[3], 2, { largest = false }) end, { x })
      end
    end
  end)

  it("let the last of repeated places win, with a slot for each address or hashed", function()
    for _, case in ipairs({
      { 50, 1, "uint8" },
      { 50, 12, "float32" },
      { 9000, 1, "int64" },
      { 9000, 3, "float16" },
      { 50, 3, "int32" },
    }) do
      agree(function(x, index, rows)
        x[index] = rows
        return x, x:t():clone():index_copy_(2, index, rows:t())
      end, {
        values(case[3], case[1], case[2]),
        wn.randint(1, 50, { 700 }) * (case[1] // 50),
        values(case[3], 700, case[2]),
      })
    end
    agree(
      function(x, index, source) return x:scatter_(2, index, source) end,
      { wn.zeros(30, 9), wn.randint(1, 9, { 30, 40 }), wn.randn(30, 40) }
    )
  end)

  it("tell a repeated place from none", function()
    for _, step in ipairs({ 1, 9 }) do
      local x, index = wn.zeros(9000, 2, { device = "cuda" }), (wn.randperm(1000) * step):to("cuda")
      x[index]:add_(1)
      support.same(x:sum(), 2000)
      index[1000] = index[3]
      support.raises(function() x[index]:add_(1) end, "clone")
    end
  end)

  it("combine colliding places in every dtype", function()
    for _, dtype in ipairs(support.dtypes) do
      for _, how in ipairs({ "sum", "prod", "amin", "amax" }) do
        local source = how == "prod" and wn.randint(0, 1, { 300 }) * 2 - 1 or wn.randint(-2, 2, { 300 })
        agree(
          function(x, index, given) return x:scatter_reduce_(1, index, given, how) end,
          { wn.ones(7):to(dtype), wn.randint(1, 7, { 300 }), source:to(dtype) }
        )
      end
    end
  end)

  it("reduce along, across and in parts", function()
    for _, shape in ipairs({ { 1, 1 }, { 3, 33 }, { 300, 5 }, { 2, 20000 }, { 5000, 3 }, { 600, 40 } }) do
      for dim = 1, 2 do
        agree(
          function(x, whole)
            return x:sum(dim),
              x:var(dim),
              x:amin(dim),
              whole:argmax(dim),
              whole:sum(dim),
              whole:prod(dim),
              whole:all(dim),
              whole:t():count_nonzero()
          end,
          { wn.randn(shape, { dtype = "float64" }), values("int16", table.unpack(shape)) },
          1e-10
        )
      end
    end
  end)

  it("reduce segments, short and long", function()
    for _, case in ipairs({ { 300, 6, 1 }, { 20, 50, 7 }, { 2, 30000, 1 } }) do
      local lengths = wn.randint(0, case[2], { case[1] })
      for _, how in ipairs({ "sum", "mean", "min", "max" }) do
        agree(
          function(x, runs) return wn.segment_reduce(x, how, { lengths = runs }) end,
          { values("float64", lengths:sum(), case[3]), lengths },
          1e-12
        )
      end
    end
  end)

  it("scan by warps and by threads, in one chunk or many", function()
    for _, shape in ipairs({ { 1, 15 }, { 5, 33 }, { 2, 5000 }, { 4200, 3 } }) do
      for _, dtype in ipairs({ "int32", "float32" }) do
        agree(function(x) return x:cumsum(1), x:cumsum(2) end, { values(dtype, table.unpack(shape)) })
      end
    end
  end)

  it("take the softmax along and across", function()
    for _, shape in ipairs({ { 1, 1 }, { 70, 9 }, { 3, 2500 }, { 1, 20001 }, { 9000, 2 } }) do
      for dim = 1, 2 do
        agree(
          function(x, m) return x:softmax(dim), x:log_softmax(dim), wn.masked_softmax(x, m, dim) end,
          { wn.randn(shape, { dtype = dim == 1 and "float32" or "float64" }), mask(0.5, shape) },
          1e-5
        )
      end
    end
  end)

  it("take the softmax of infinities and NaN in any part of a long line", function()
    local x = wn.full({ 5, 17000 }, -1 / 0)
    x[{ { 2, 5 }, { 16990, -1 } }] = wn.randn(4, 11) - 500
    x[{ 3, 5 }], x[{ 4, 9000 }], x[{ 5, 300 }] = 1 / 0, 0 / 0, 200
    agree(function(rows) return rows:softmax(2), rows:log_softmax(2) end, { x }, 1e-5)
  end)

  it("sort short and long rows stably", function()
    local cases = {
      { "float32", 300, 3 },
      { "int64", 5, 257 },
      { "bfloat16", 1, 2048 },
      { "float32", 1, 2049 },
      { "int8", 3, 2100 },
      { "float32", 2, 9000 },
      { "float64", 2, 2100 },
      { "float64", 1, 2049 },
      { "int64", 1, 12000 },
    }
    for i, case in ipairs(cases) do
      local x = values(table.unpack(case))
      if case[1]:find("float") then x[{ 1, { 1, 3 } }] = wn.tensor({ 0 / 0, -0.0, -1 / 0 }) end
      agree(function(rows) return rows:sort(2, { descending = i % 2 == 0 }) end, { x })
      agree(function(rows) return rows:topk(2, 2) end, { x })
    end
  end)

  it("search boundaries", function()
    for _, right in ipairs({ false, true }) do
      agree(
        function(x, boundaries) return wn.bucketize(x, boundaries, { right = right }) end,
        { values("float32", 700), (values("float32", 33):sort()) }
      )
    end
  end)

  it("multiply dense, transposed, batched and mapped matrices", function()
    for _, dtype in ipairs({ "int32", "float16", "float32", "float64" }) do
      agree(
        function(a, b, index)
          return a:matmul(b),
            b:t():matmul(a:transpose(2, 3)),
            a:transpose(1, 2):matmul(b),
            a[{ {}, index }]:matmul(b:flip(2)),
            a:unsqueeze(2):matmul(b:expand(3, 35, 18):flip(1))
        end,
        { values(dtype, 2, 17, 35) // 30, values(dtype, 35, 18) // 30, wn.randint(1, 17, { 20 }) }
      )
    end
  end)

  it("multiply a mapped operand that is larger than a panel, on either side", function()
    agree(function(x, index, vector)
      local tall = x[index]
      return tall:matmul(vector), vector:matmul(tall:t()), tall:view(3, 700, 2048):matmul(vector)
    end, { values("float64", 9, 2048), wn.randint(1, 9, { 2100 }), values("float64", 2048) })
  end)

  it("generate the CPU's ranges and random numbers", function()
    agree(function(x)
      local place = { device = x.device }
      wn.manual_seed(3)
      return wn.arange(700, place),
        wn.linspace(0, 1, 300, place),
        wn.rand(301, place),
        wn.randn(301, place),
        wn.randint(1, 6, { 99 }, place)
    end, { wn.zeros(1) }, 1e-5)
  end)

  it("multiply packed codes by vectors on either side", function()
    for _, k in ipairs({ 5, 13, 200, 300 }) do
      for _, group in ipairs({ 40, 8 }) do
        local book = wn.cluster(wn.randn(40, 296), k, { group = group })
        agree(
          function(w, x)
            return w:matmul(x),
              w:matmul(x[{ {}, 1 }]),
              x:t():matmul(w:t()),
              w[{ { 3, 9 }, { 9, -1 } }]:matmul(x[{ { 9, -1 } }])
          end,
          { book, wn.randn(296, 3) },
          1e-3
        )
      end
    end
  end)
end)

-- The workloads of `make gpu-check`. A row makes its inputs on the CPU, and runs on the device that has them.
-- scripts/dev/gpu/torch_rows.py has PyTorch's spellings under the same kinds.
local wn = require("winnow")

---@class GpuRow
---@field title string
---@field kind string
---@field make fun(shrink: integer): table<string, any> Inputs, `shrink` times smaller than in full.
---@field run fun(inputs: table<string, any>, length: integer?): any `length` is the result's, if known.
---@field takes_length boolean? Whether knowing it spares a wait.
---@field tolerance number? The error allowed, as a share of the largest result; by default none.
---@field is_key boolean? Whether the short form has it.
---@field cub_target number? The speed wanted, as a multiple of CUB's.
---@field copy_target number? The speed wanted, as a share of a copy's of as many bytes.

---@param size integer
---@param density number
---@return fun(shrink: integer): table<string, any>
local function masked(size, density)
  return function(shrink)
    return { x = wn.randn(size // shrink), mask = wn.rand(size // shrink):lt(density) }
  end
end

---@param power integer
---@param percent integer
---@return GpuRow
local function selection(power, percent)
  return {
    title = ("masked_select, 2^%d, %d%%"):format(power, percent),
    kind = "masked_select",
    make = masked(1 << power, percent / 100),
    run = function(inputs, length) return inputs.x:masked_select(inputs.mask, { mask_len = length }) end,
    takes_length = true,
    is_key = power == 24 and percent <= 50,
    cub_target = percent == 1 and 2 or 1,
  }
end

---@param percent integer
---@return GpuRow
local function nonzero(percent)
  return {
    title = ("nonzero, 2^24, %d%%"):format(percent),
    kind = "nonzero",
    make = function(shrink) return { mask = wn.rand((1 << 24) // shrink):lt(percent / 100) } end,
    run = function(inputs, length) return inputs.mask:nonzero({ out_len = length }) end,
    takes_length = true,
    cub_target = 1,
  }
end

---@param shrink integer
---@return table<string, any>
local function embedding(shrink)
  local rows = 200000 // shrink
  return { x = wn.randn(rows, 256), index = wn.randint(1, rows, { 65536 // shrink }) }
end

-- A call on x, [4096, 4096], that does not select.
---@param title string
---@param kind string
---@param run fun(inputs: table<string, any>): any
---@param tolerance number?
---@return GpuRow
local function on_matrix(title, kind, run, tolerance)
  local function make(shrink)
    local rows = 4096 // shrink
    return { x = wn.randn(rows, 4096), bias = wn.randn(4096), mask = wn.rand(rows):lt(0.5) }
  end
  return { title = title .. ", 4096 by 4096", kind = kind, make = make, run = run, tolerance = tolerance }
end

---@param shrink integer
---@return table<string, any>
local function bags(shrink)
  local rows, count = 200000 // shrink, 4096 // shrink
  return { x = wn.randn(rows, 128), index = wn.randint(1, rows, { count, 32 }), w = wn.randn(count, 32) }
end

---@param x any
---@param inputs table<string, any>
---@return any
local function bag_sums(x, inputs) return (x:lazy()[inputs.index] * inputs.w:unsqueeze(3)):sum(2) end

---@param shrink integer
---@return table<string, any>
local function sequences(shrink)
  local lengths = wn.randint(20, shrink > 1 and 30 or 500, { math.max(2, 32 // shrink) })
  local shape = { lengths:sum(), 8, 64 }
  return { x = wn.randn(shape), k = wn.randn(shape), v = wn.randn(shape), lengths = lengths }
end

---@param q any
---@param inputs table<string, any>
---@return any
local function attend(q, inputs) return wn.packed_attention(q, inputs.k, inputs.v, inputs.lengths) end

-- Four bits and a codebook for each row. PyTorch reads `w` expanded.
---@param vectors integer
---@return fun(shrink: integer): table<string, any>
local function coded(vectors)
  return function(shrink)
    local rows = 4096 // shrink
    local centroids, codes = wn.randn(rows, 16), wn.randint(1, 16, { rows, 4096 }):to("uint8")
    local x = wn.randn(math.max(vectors // shrink, math.min(vectors, 16)), 4096)
    return {
      x = x,
      centroids = centroids,
      codes = codes,
      w = wn.codebook(centroids, codes:to("int64"), { group = 1 }),
    }
  end
end

---@type GpuRow[]
return {
  selection(24, 1),
  selection(24, 50),
  selection(24, 99),
  selection(16, 50),
  nonzero(1),
  nonzero(50),
  {
    title = "pack [32, 500, 1024] by a sequence mask",
    kind = "pack",
    make = function(shrink)
      local mask = wn.sequence_mask(wn.randint(100, 500, { 32 }), { maxlen = 500 })
      return { x = wn.randn(32, 500, math.max(1, 1024 // shrink)), mask = mask }
    end,
    run = function(inputs, length) return inputs.x:masked_select(inputs.mask, { mask_len = length }) end,
    takes_length = true,
    is_key = true,
    copy_target = 0.8,
  },
  {
    title = "index_select 65,536 rows of [200000, 256]",
    kind = "index_select",
    make = embedding,
    run = function(inputs) return inputs.x:index_select(1, inputs.index) end,
    copy_target = 0.8,
  },
  {
    title = "gather [4096, 1024] by 4,096 positions",
    kind = "gather",
    make = function(shrink)
      return { x = wn.randn(4096 // shrink, 1024), index = wn.randint(1, 1024, { 4096 }) }
    end,
    run = function(inputs) return inputs.x:gather(2, inputs.index:expand(#inputs.x, 4096)) end,
  },
  {
    title = "take 2^22 of 2^24",
    kind = "take",
    make = function(shrink)
      local size = (1 << 24) // shrink
      return { x = wn.randn(size), index = wn.randint(1, size, { size // 4 }) }
    end,
    run = function(inputs) return inputs.x:take(inputs.index) end,
  },
  {
    title = "sequence_mask, 4,096 by 4,096",
    kind = "sequence_mask",
    make = function(shrink) return { lengths = wn.randint(0, 4096, { 4096 // shrink }) } end,
    run = function(inputs) return wn.sequence_mask(inputs.lengths, { maxlen = 4096 }) end,
  },
  {
    title = "x[mask] = 1, 2^24, 50%",
    kind = "fill",
    make = masked(1 << 24, 0.5),
    run = function(inputs)
      inputs.x[inputs.mask] = 1
      return inputs.x:view(-1)
    end,
  },
  {
    title = "x[mask]:sum(), 2^24, 50%",
    kind = "masked_sum",
    make = masked(1 << 24, 0.5),
    run = function(inputs) return inputs.x[inputs.mask]:sum(1, { keepdim = true }) end,
    tolerance = 1e-3,
  },
  {
    title = "x[idx]:sum(1) on row 8's data",
    kind = "indexed_sum",
    make = embedding,
    run = function(inputs) return inputs.x[inputs.index]:sum(1) end,
    tolerance = 1e-4,
  },
  {
    title = "x[mask]:abs_(), 2^24, 50%",
    kind = "masked_update",
    make = masked(1 << 24, 0.5),
    run = function(inputs)
      inputs.x[inputs.mask]:abs_()
      return inputs.x:view(-1)
    end,
    is_key = true,
  },
  on_matrix("x[rows]:abs_()", "row_update", function(inputs)
    inputs.x[inputs.mask]:abs_()
    return inputs.x:view(-1, 4096)
  end),
  on_matrix("x + bias", "broadcast", function(inputs) return inputs.x + inputs.bias end),
  on_matrix("x:t():contiguous()", "transpose", function(inputs) return inputs.x:t():contiguous() end),
  on_matrix("cumsum of all", "cumsum", function(inputs) return inputs.x:view(-1):cumsum(1) end, 1e-3),
  on_matrix("softmax", "softmax", function(inputs) return inputs.x:softmax(2) end, 1e-5),
  on_matrix("topk(5)", "topk", function(inputs) return (inputs.x:topk(5)) end),
  {
    title = "lazy (x - y):square():sum(), 2^24",
    kind = "distance",
    make = function(shrink)
      return { x = wn.randn((1 << 24) // shrink), y = wn.randn((1 << 24) // shrink) }
    end,
    run = function(inputs) return (inputs.x:lazy() - inputs.y):square():sum(1, { keepdim = true }) end,
    tolerance = 1e-4,
    is_key = true,
  },
  {
    title = "lazy weighted bags, [4096, 32] of 128",
    kind = "bags",
    make = bags,
    run = function(inputs) return bag_sums(inputs.x, inputs) end,
    tolerance = 1e-5,
  },
  {
    title = "the gradient of their squares",
    kind = "bags_gradient",
    make = bags,
    run = function(inputs)
      return wn.grad(function(x) return bag_sums(x, inputs):square():sum() end)(inputs.x)
    end,
    tolerance = 1e-5,
    is_key = true,
  },
  {
    title = "rms_norm of packed [32, 500, 1024]",
    kind = "packed_norm",
    make = function(shrink)
      local lengths = wn.randint(100, 500, { math.max(2, 32 // shrink) })
      return { x = wn.randn(#lengths, 500, shrink > 1 and 32 or 1024), lengths = lengths }
    end,
    run = function(inputs, length)
      return inputs.x:pack(inputs.lengths, { total = length }):rms_norm(inputs.x.shape[3], { eps = 1e-6 })
    end,
    takes_length = true,
    tolerance = 1e-5,
  },
  {
    title = "segment_softmax, 100,000 of 1 to 79",
    kind = "segment_softmax",
    make = function(shrink)
      local lengths = wn.randint(1, 79, { 100000 // shrink })
      return { x = wn.randn(lengths:sum()), lengths = lengths }
    end,
    run = function(inputs) return inputs.x:segment_softmax(inputs.lengths) end,
    tolerance = 1e-5,
  },
  {
    title = "packed_attention, 32 of 20 to 500",
    kind = "attention",
    make = sequences,
    run = function(inputs) return attend(inputs.x, inputs) end,
    tolerance = 1e-4,
    is_key = true,
  },
  {
    title = "the gradient of its squares for q",
    kind = "attention_gradient",
    make = sequences,
    run = function(inputs)
      return wn.grad(function(q) return attend(q, inputs):square():sum() end)(inputs.x)
    end,
    tolerance = 1e-4,
  },
  {
    title = "linear, 4-bit [4096, 4096], 1 vector",
    kind = "linear",
    make = coded(1),
    run = function(inputs) return wn.linear(inputs.x, inputs.w) end,
    tolerance = 1e-4,
    is_key = true,
  },
  {
    title = "the same, 512 vectors",
    kind = "linear",
    make = coded(512),
    run = function(inputs) return wn.linear(inputs.x, inputs.w) end,
    tolerance = 1e-4,
  },
  {
    title = "the centroids' gradient, 16 vectors",
    kind = "centroid_gradient",
    make = coded(16),
    run = function(inputs)
      return wn.grad(function(w) return wn.linear(inputs.x, w):square():sum() end)(inputs.w)
    end,
    tolerance = 1e-4,
  },
}

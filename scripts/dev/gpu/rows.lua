-- The workloads of `make gpu-check`. A row makes its inputs on the CPU, and runs on the device that has them.
-- scripts/dev/gpu/torch_rows.py has PyTorch's spellings under the same kinds.
local wn = require("winnow")

---@class GpuRow
---@field title string
---@field kind string
---@field make fun(shrink: integer): table<string, any> Inputs, `shrink` times smaller than in full.
---@field run fun(inputs: table<string, any>, length: integer?): any `length` is the result's, if known.
---@field takes_length boolean? Whether knowing it spares a wait.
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
  },
  {
    title = "x[idx]:sum(1) on row 8's data",
    kind = "indexed_sum",
    make = embedding,
    run = function(inputs) return inputs.x[inputs.index]:sum(1) end,
  },
}

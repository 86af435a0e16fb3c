-- The instructions that kernels issue for each of 2^20 source elements, as the simulator counts them.
-- A budget is about what an H100 can issue at full bandwidth: 10 for each byte that must move.
local support = require("spec.support")

local ELEMENTS = 1 << 20

local SETUP = [[
  wn.manual_seed(1)
  local function there(x) return x:to("cuda") end
  local values, flags = wn.randn(1 << 20), wn.rand(1 << 20):lt(0.5)
  x, h, b, mask = there(values), there(values:to("float16")), there(values:to("bfloat16")), there(flags)
  ints, rising = there((values * 100):to("int32")), there(wn.arange(1 << 20):to("float32"))
  m, bias, idx = x:view(1024, 1024), there(wn.randn(1024)), there(wn.randperm(1024))
  odd = x:narrow(1, 1, 1023 * 1025):view(1025, 1023)
  picked, picked_halves, rows, shuffled = x[mask], h[mask], m[there(wn.rand(1024):lt(0.5))], m[idx]
  triples = x:narrow(1, 1, 349525 * 3):view(-1, 3)[mask:narrow(1, 1, 349525)]
  shuffled:mul_(1)
]]

-- A call and its budgets for one element. The rows after the first of a group are others of its kind.
-- The few of those that issue over 10 for each byte are held near what they issue.
local ROWS = {
  { "picked:mul_(2)", instructions = 90 },
  { "picked_halves:exp_()", instructions = 90 },
  { "triples:add_(triples)", instructions = 90 },

  { "rows:mul_(2)", instructions = 40 },
  { "rows:add_(bias)", instructions = 40 },
  { "rows[{ { 2, -1 } }]:mul_(2)", instructions = 40 },
  { "rows:sum(2)", instructions = 20 },

  { "picked * 2", instructions = 60 },
  { "picked:to('float64')", instructions = 80 },
  { "picked:sum()", instructions = 45 },

  { "m + bias", instructions = 80 },
  { "m * bias:unsqueeze(2)", instructions = 80 },
  { "odd + odd[1]", instructions = 80 },
  { "shuffled * 2", instructions = 80 },

  { "shuffled:sum(1)", instructions = 40, float64 = 2 },
  { "shuffled:mean(2)", instructions = 40 },
  { "shuffled:amax(1)", instructions = 60 },

  { "h:sum()", instructions = 20 },
  { "b[{ { 2, -1 } }]:mean()", instructions = 20 },
  { "x:sum()", instructions = 40, float64 = 1.5 },
  { "x:argmax()", instructions = 50 },
  { "mask:count_nonzero()", instructions = 10 },
  { "mask[{ { 2, -1 } }]:sum()", instructions = 10 },
  { "mask:view(1024, 1024):any(2)", instructions = 10 },

  { "h + h", instructions = 60 },
  { "b * b", instructions = 60 },
  { "h:to('float32')", instructions = 60 },

  { "x:cumsum(1)", instructions = 80, float64 = 8 },
  { "m:cumsum(1)", instructions = 80, float64 = 8 },
  { "odd:cumsum(2)", instructions = 80, float64 = 8 },
  { "ints:cumsum(1)", instructions = 80 },

  { "m:softmax(2)", instructions = 80 },
  { "m:log_softmax(1)", instructions = 95 },
  { "x:view(8, -1):softmax(2)", instructions = 90, launches = 2 },

  { "wn.randn(1 << 20, { device = 'cuda' })", instructions = 80 },
  { "wn.rand(1 << 20, { device = 'cuda' })", instructions = 50 },

  { "m:topk(5)", instructions = 80 },
  { "rising:topk(5)", instructions = 80 },
  { "x:view(-1, 64):topk(2)", instructions = 80 },

  { "m:t():contiguous()", instructions = 80, sector_bytes = 8.1 },
  { "m + m:t()", instructions = 120, sector_bytes = 12.1 },

  { "x:masked_select(mask)", instructions = 70 },
  { "m:index_select(1, idx)", instructions = 80 },
  { "x + x", instructions = 80 },
}

-- What each row adds to the counts, which CUDASIM_STATS=2 prints at every wait.
local function measure()
  local code = { SETUP, "local function mark() wn.cuda.synchronize() io.stderr:write('mark\\n') end mark()" }
  for _, row in ipairs(ROWS) do
    code[#code + 1] = ("_ = %s mark()"):format(row[1])
  end
  local _, status, errors = support.run({ "-e", table.concat(code, "\n") }, "CUDASIM_STATS=2")
  assert.are.equal(0, status, errors)
  local added, before = {}, nil
  for line in errors:gmatch("([^\n]*)\nmark") do
    local now, difference = {}, {}
    for name, count in line:gmatch("([%w_]+)=(%d+)") do
      now[name] = tonumber(count)
      difference[name] = before and now[name] - before[name]
    end
    added[#added + 1], before = before and difference, now
  end
  return added
end

describe("CUDA keeps its budget #cuda #needs_simulator #process", function()
  local added
  lazy_setup(function() added = measure() end)

  for i, row in ipairs(ROWS) do
    it("for " .. row[1], function()
      if os.getenv("WINNOW_TEST_COUNTS") then
        print(
          ("%-42s %6.1f instructions %5.2f float64 %5.1f sector bytes"):format(
            row[1],
            added[i].instructions / ELEMENTS,
            added[i].float64 / ELEMENTS,
            added[i].sector_bytes / ELEMENTS
          )
        )
      end
      assert.is_true(added[i].instructions > ELEMENTS, "the call did no work")
      for _, name in ipairs({ "instructions", "float64", "sector_bytes" }) do
        local each = added[i][name] / ELEMENTS
        assert.is_true(each <= (row[name] or math.huge), ("%.1f %s an element"):format(each, name))
      end
      assert.are.equal(row.launches or added[i].launches, added[i].launches)
    end)
  end
end)

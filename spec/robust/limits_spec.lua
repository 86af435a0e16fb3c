-- Each case runs in a process of its own, which the system ends if it passes its CPU time or address space.
-- The allowances are far above linear cost and far below quadratic.
local formats = require("spec.support.formats")
local support = require("spec.support")

local is_soak = os.getenv("WINNOW_TEST_SOAK") ~= nil

local function run(code, seconds, gibibytes)
  local caps = ("ulimit -t %d; ulimit -v %d;"):format(seconds, (gibibytes or 1) << 20)
  local prefix = ("cd %s; %s WINNOW_NUM_THREADS=2"):format(support.quote(support.temp_dir()), caps)
  return support.run({ "-e", code }, prefix)
end

local function prints(expected, code, seconds, gibibytes)
  local output, status, errors = run(code, seconds, gibibytes)
  assert.are.same({ expected .. "\n", 0, "" }, { output, status, errors })
end

local function refuses(code, text)
  local _, status, errors = run(code, 1)
  assert.are.equal(1, status)
  assert.matches(text, (errors:gsub("(%d),(%d)", "%1%2")), 1, true)
end

local function loading(name, bytes)
  local path = support.temp_dir() .. "/" .. name
  support.write(path, bytes)
  return ("wn.load(%q)"):format(path), path
end

describe("within a second and 1 GiB, winnow refuses #cpu #process #capped", function()
  for what, case in pairs({
    ["a 17th dimension"] = { "wn.zeros(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1):unsqueeze(1)", "16" },
    ["a cyclic table"] = { "local t = {} t[1] = t wn.tensor(t)", "16" },
    ["more than 2^48 elements"] = { "wn.zeros(1):expand((1 << 48) + 1)", "2^48" },
    ["sizes whose product overflows"] = { "wn.zeros(1 << 32, 1 << 32)", "2^48" },
    ["a tensor that does not fit"] = { "wn.zeros(1 << 30)", "memory" },
    ["a copy that does not fit"] = { "wn.zeros(1):expand(1 << 48):clone()", "memory" },
    ["a sort that does not fit"] = { "wn.zeros(1):expand(1 << 40):sort()", "memory" },
    ["a product that does not fit"] = { "wn.ones(1 << 16, 1):matmul(wn.ones(1, 1 << 16))", "memory" },
    ["lists that share rows and do not fit"] = {
      "local t = 1 for _ = 1, 12 do t = { t, t, t, t, t, t, t, t } end wn.tensor(t)",
      "memory",
    },
    ["more than 2^24 pieces"] = { "wn.zeros(1):expand((1 << 24) + 1):unbind()", "pieces" },
    ["a 34th entry in a key"] = {
      "local key = {} for i = 1, 34 do key[i] = wn.newaxis end return wn.ones(1)[key]",
      "33",
    },
    ["too long a name in an archive"] = { "wn.save('x.npz', { [('n'):rep(65532)] = wn.ones(1) })", "65531" },
    ["a 257th thread"] = { "wn.set_num_threads(257)", "256" },
    ["a 65,537th centroid"] = { "wn.cluster(wn.ones(4, 4), 65537)", "65536" },
    ["too wide an image"] = { "wn.save('x.png', wn.zeros(1, 1):expand(1, 1000001))", "1000000" },
  }) do
    it(what, function() refuses(case[1], case[2]) end)
  end

  it(
    "a long .npy header",
    function() refuses(loading("x.npy", formats.raw_npy((" "):rep(65537), "", 2)), "64 KiB") end
  )

  it("a long .safetensors header", function()
    local code, path = loading("x.safetensors", string.pack("<I8", 100000001) .. "{")
    support.shell("truncate -s 100000009 " .. support.quote(path))
    refuses(code, "100000000")
  end)

  it("a long description of one tensor", function()
    local header = ('{"a":{"x":"%s"}}'):format(("x"):rep(65537))
    refuses(loading("x.safetensors", formats.safetensors(header)), "64 KiB")
  end)

  it("a 1,000,001st tensor in a file", function()
    local code = "local x, all = wn.zeros(0), {} for i = 1, 1000001 do all['t' .. i] = x end "
    local _, status, errors = run(code .. "wn.save('x.safetensors', all)", 20) -- the table takes most of it
    assert.are.equal(1, status)
    assert.matches("1,?000,?000", errors)
  end)
end)

describe("within 1 GiB, winnow #cpu #process #capped", function()
  it("multiplies matrices on many threads", function()
    local code = "wn.set_num_threads(16) print(wn.ones(600, 600):matmul(wn.ones(600, 600)):amin())"
    prints("600.0", code, 20)
  end)

  it("works on after memory has run out", function()
    local code = [[
      local kept = {}
      while pcall(function() kept[#kept + 1] = wn.empty(1 << 22) end) do end
      local ok, result = pcall(function() return wn.ones(300, 300):matmul(wn.ones(300, 300)):amin() end)
      assert(ok and result == 300 or result:find("memory"), result)
      kept = nil
      print(wn.ones(1 << 24):sum() == 1 << 24)
    ]]
    prints("true", code, 20)
  end)
end)

describe("cost is linear in #cpu #process #capped #slow", function()
  it("a chain of 100,000 views", function()
    local code = [[
      local x = wn.arange(8)
      local view, turn = x, wn.tensor({ 2, 3, 4, 5, 6, 7, 8, 1 })
      local all = turn:gt(0)
      for _ = 1, 25001 do view = view[turn][all]:flip(1)[{ { step = -1 } }] end
      x:mul_(10)
      print(view[1])
    ]]
    prints("20", code, 10)
  end)

  it(
    "100,000 live tensors",
    function()
      prints(
        "100000",
        "local all = {} for i = 1, 100000 do all[i] = wn.ones(256) end print(#wn.stack(all))",
        10
      )
    end
  )

  for _, extension in ipairs({ "safetensors", "npz" }) do
    it("a file of 100,000 tensors: " .. extension, function()
      local code = [[
        local all = {}
        for i = 1, 100000 do all["t" .. i] = wn.tensor({ i }) end
        wn.save(path, all)
        local sum = 0
        for _, x in pairs((wn.load(path))) do sum = sum + x[1] end
        print(sum)
      ]]
      prints("5000050000", ("local path = 'x.%s' %s"):format(extension, code), 40)
    end)
  end

  if is_soak then
    it("ten times the usual batch", function()
      local code = [[
        local x = wn.ones(320, 500, 1024)
        local mask = wn.sequence_mask(wn.arange(320), { maxlen = 500 })
        x[mask]:mul_(2)
        print(x:masked_select(mask):sum() == 2 * 1024 * 320 * 321 // 2)
      ]]
      prints("true", code, 20, 2)
    end)
  end
end)

describe("more than 2^32 elements #cpu #process #capped", function()
  it("are indexed and selected from in a view", function()
    local code = [[
      local x = wn.arange(7):expand(1 << 33, 7)
      local flat = x[{ { 2, -1 } }]:t()
      print(x:numel(), x:take({ (1 << 33) * 7 - 1 })[1], flat[{ 3, wn.tensor({ (1 << 32) + 5 }) }][1])
    ]]
    prints(("%d\t6\t3"):format(7 << 33), code, 5)
  end)

  it("are reduced in a view #slow", function()
    local code = "print(wn.ones(1 << 16, { dtype = 'bool' }):expand((1 << 16) + 1, -1):count_nonzero())"
    prints((1 << 32) + (1 << 16), code, 60)
  end)

  if is_soak then
    it("are selected from, indexed and reduced in memory", function()
      local code = [[
        local far = (1 << 32) + 7
        local x = wn.zeros(far + 100, { dtype = "uint8" })
        x[wn.tensor({ 5, far })] = wn.tensor({ 3, 9 })
        local mask = x:ne(0)
        print(x:sum(), x:argmax(), x:nonzero()[2], x:masked_select(mask)[2], x[mask][2], x:flip(1)[101])
      ]]
      prints(("12\t%d\t%d\t9\t9\t9"):format((1 << 32) + 7, (1 << 32) + 7), code, 300, 12)
    end)
  end
end)

describe("under a cap of 1 GiB #cpu #process #capped", function()
  it("a product on many threads leaves half of it", function()
    local code =
      "wn.set_num_threads(8) local x = wn.ones(1500, 1500) print(x:matmul(x)[1][1], #wn.empty(1 << 27))"
    prints("1500.0\t134217728", code, 5)
  end)
end)

local support = require("spec.support")

local KIB, MIB = 1 << 10, 1 << 20

-- The interpreter frees tensors from its allocator, and a host by finalizers.
local PROGRAMS = {
  ["the interpreter"] = support.quote(support.interpreter) .. " -e ",
  ["a host"] = support.quote(support.build .. "/spec/scarce") .. " ",
}

-- The tensors are never written, so they cost address space and no time.
local RING = [[
  collectgarbage(%q)
  local ballast = ("x"):rep(%d)
  local length, sizes, ring = %d, { %s }, {}
  for i = 1, 3 * length + 8 + (512 << 20) // sizes[1] do
    ring[i %% length] = wn.empty(sizes[i %% #sizes + 1], { dtype = "uint8" })
    ring[i %% length]:numel()
  end
  print(wn.memory().peak)
]]

local function collector_cases(program)
  -- Each case has a process to itself, since the size of Lua's heap decides how often it is collected.
  local function number_from(code, ...)
    local script = "local wn = require('winnow') " .. code:format(...)
    local output, status, errors = support.shell(program .. support.quote(script))
    assert.are.same({ 0, "" }, { status, errors })
    return assert(tonumber(output))
  end

  for _, mode in ipairs({ "incremental", "generational" }) do
    for _, ring in ipairs({
      { length = 1, sizes = { 512 * MIB } },
      { length = 4, sizes = { 64 * MIB } },
      { length = 256, sizes = { MIB } },
      { length = 1000, sizes = { 16 * KIB } },
      { length = 2, sizes = { 400 * MIB, 60 * MIB } },
    }) do
      local sizes = table.concat(ring.sizes, ", ")
      it(("bounds a ring of %d tensors of %s bytes in %s mode"):format(ring.length, sizes, mode), function()
        local live = 0
        for i = 1, ring.length do
          live = live + ring.sizes[i % #ring.sizes + 1]
        end
        for _, ballast in ipairs({ 0, 8 * MIB }) do
          local peak = number_from(RING, mode, ballast, ring.length, sizes)
          assert.is_true(peak >= live and peak < 2 * live + 128 * MIB, "the peak is " .. peak)
        end
      end)
    end

    it(("keeps up with a flood of small views in %s mode"):format(mode), function()
      local most_kib = number_from(
        [[
          collectgarbage(%q)
          local x, most = wn.zeros(4, 4), 0
          for _ = 1, 300000 do
            local _ = x[1]
            most = math.max(most, collectgarbage("count"))
          end
          print(most)
        ]],
        mode
      )
      assert.is_true(most_kib < 4 * KIB, "the heap reached KiB: " .. most_kib)
    end)

    it(("lets Lua collect its own old garbage in %s mode"):format(mode), function()
      local most_kib = number_from(
        [[
          collectgarbage(%q)
          local kept, most = {}, 0
          for i = 1, 30000 do kept["token" .. i] = i end
          collectgarbage()
          for step = 1, 400 do
            local batch = {}
            for i = 1, 1000 do batch[i] = { text = step .. ":" .. i } end
            for _ = 1, 6 do wn.empty(1 << 19):numel() end
            most = math.max(most, collectgarbage("count"))
          end
          print(most)
        ]],
        mode
      )
      assert.is_true(most_kib < 24 * KIB, "the heap reached KiB: " .. most_kib)
    end)

    it(("runs seldom once a list has made the heap large, in %s mode"):format(mode), function()
      local runs = number_from(
        [[
          collectgarbage(%q)
          wn.empty(1 << 22):numel()
          local list, count = {}, 0
          for i = 1, 400000 do list[i] = {} end
          local function watch() setmetatable({}, { __gc = function() count = count + 1 watch() end }) end
          watch()
          for _ = 1, 2000 do
            list[#list + 1] = {}
            wn.empty(1 << 16)
          end
          print(count)
        ]],
        mode
      )
      assert.is_true(runs <= 100, "runs: " .. runs)
    end)
  end

  it("recycles medium results within a few megabytes", function()
    local peak = number_from("for _ = 1, 1000 do wn.empty(1 << 16) end print(wn.memory().peak)")
    assert.is_true(peak < 16 * MIB, "the peak is " .. peak)
  end)

  it("does not collect again and again beside one large tensor", function()
    local collections = number_from([[
      local x, count = wn.empty(1 << 27), 0
      local function watch() setmetatable({}, { __gc = function() count = count + 1 watch() end }) end
      watch()
      for _ = 1, 1000 do x:numel() end
      print(count)
    ]])
    assert.is_true(collections <= 2, "collections: " .. collections)
  end)

  it("stays stopped when the user stops it", function()
    local live = number_from([[
      collectgarbage("stop")
      for _ = 1, 10 do wn.empty(32 << 20, { dtype = "uint8" }) end
      print(wn.memory().live)
    ]])
    assert.are.equal(320 * MIB, live)
  end)
end

for name, program in pairs(PROGRAMS) do
  describe(("the collector in %s #cpu #process"):format(name), function() collector_cases(program) end)
end

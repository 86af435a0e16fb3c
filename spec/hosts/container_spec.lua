-- The limits of a cgroup, from mock files. Without one the host has 8 threads and keeps 32 MiB cached.
local support = require("spec.support")
local same = assert.are.same

local MIB = 1 << 20

local function threads_and_cache(groups, files, setting)
  local root = support.temp_dir()
  local function write(path, text)
    support.shell("mkdir -p " .. support.quote(root .. path:match("^(.*)/")))
    support.write(root .. path, text .. "\n")
  end
  if groups then write("/proc/self/cgroup", groups) end
  for path, text in pairs(files) do
    write("/sys/fs/cgroup/" .. path, text)
  end
  local host = support.quote(support.build .. "/spec/container")
  local output, code, errors =
    support.shell(("cd %s && WINNOW_NUM_THREADS=%s %s"):format(support.quote(root), setting or "", host))
  same(0, code, errors)
  return output
end

describe("in a container #cpu #process", function()
  it("follows a version 2 group, rounding its quota up", function()
    same("3 8\n", threads_and_cache("0::/", { ["cpu.max"] = "250000 100000", ["memory.max"] = 64 * MIB }))
    same("1 32\n", threads_and_cache("0::/", { ["cpu.max"] = "1000 100000" }))
  end)

  it("takes the least limit of the group and those above it, and of no other", function()
    local files = {
      ["pod/cpu.max"] = "100000 50000",
      ["pod/memory.max"] = 128 * MIB,
      ["pod/a:b/cpu.max"] = "400000 100000",
      ["pod/a:b/memory.max"] = 32 * MIB,
      ["pod/other/cpu.max"] = "100000 100000",
    }
    same("2 4\n", threads_and_cache("0::/pod/a:b", files))
  end)

  it("follows version 1 groups, also where the container's own is mounted as the root", function()
    for _, folder in ipairs({ "/docker/1f/", "/" }) do
      local groups = "5:cpuset:/small\n4:cpuacct,cpu:/docker/1f\n3:memory:/docker/1f\n1:name=systemd:/\n0::/"
      local files = {
        ["cpu" .. folder .. "cpu.cfs_quota_us"] = 200000,
        ["cpu" .. folder .. "cpu.cfs_period_us"] = 50000,
        ["cpu/small/cpu.cfs_quota_us"] = 1000,
        ["cpu/small/cpu.cfs_period_us"] = 1000,
        ["memory" .. folder .. "memory.limit_in_bytes"] = 16 * MIB,
      }
      same("4 2\n", threads_and_cache(groups, files))
    end
  end)

  it("uses the whole machine where there is no limit, or none that makes sense", function()
    local unlimited_v1 = {
      ["cpu/cpu.cfs_quota_us"] = -1,
      ["cpu/cpu.cfs_period_us"] = 100000,
      ["memory/memory.limit_in_bytes"] = "9223372036854771712",
    }
    same("8 32\n", threads_and_cache("2:cpu:/\n1:memory:/", unlimited_v1))
    same("8 32\n", threads_and_cache("0::/", { ["cpu.max"] = "max 100000", ["memory.max"] = "max" }))
    same("8 32\n", threads_and_cache("0::/", { ["cpu.max"] = "6400000 100000" }))
    same("8 32\n", threads_and_cache("0::/", { ["cpu.max"] = "5 0", ["memory.max"] = "" }))
    same("8 32\n", threads_and_cache("nonsense\n:\n0::/" .. ("x"):rep(9000), {}))
    same("8 32\n", threads_and_cache(nil, {}))
  end)

  it(
    "lets WINNOW_NUM_THREADS pass the quota",
    function() same("5 32\n", threads_and_cache("0::/", { ["cpu.max"] = "100000 100000" }, 5)) end
  )
end)

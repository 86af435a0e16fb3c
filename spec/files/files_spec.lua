local files = require("spec.support.files")
local formats = require("spec.support.formats")
local support = require("spec.support")
local wn, same, raises, shell = support.wn, support.same, support.raises, support.shell

local readable = { ".npy", ".npz", ".safetensors", ".csv", ".tsv" }
local is_archive = { [".npz"] = true, [".safetensors"] = true }

local function listing(folder) return (shell("ls -A " .. folder)) end

-- AddressSanitizer cannot start under a cap on the address space.
local function capped()
  local cap = "ulimit -v 1048576;"
  return shell(("%s %s -e '' && echo starts"):format(cap, support.quote(support.interpreter))) ~= "" and cap
    or ""
end

describe("paths and arguments", function()
  it("picks the format by the extension, in any case", function()
    assert.are.equal("1\n", files.saved(".Csv", wn.ones(1)))
    same(files.parse(".NPY", formats.npy("|i1", "(1,)", "\5")), { 5 })
    raises(function() wn.load("model.pt") end, "load: model.pt: the extension", ".safetensors")
    raises(function() wn.save("", wn.ones(1)) end, "save: '': the extension")
  end)

  it("names a missing file, an empty one, a folder and a pipe", function()
    for _, extension in ipairs(readable) do
      local folder, pipe = files.path("folder" .. extension), files.path("pipe" .. extension)
      shell(("mkdir %s; mkfifo %s"):format(folder, pipe))
      local value = is_archive[extension] and {} or wn.ones(1)
      raises(
        function() wn.load(files.path("none" .. extension)) end,
        "none" .. extension .. ": cannot open: No such"
      )
      raises(function() wn.load(folder) end, "is a directory")
      raises(function() wn.load(pipe) end, "not a regular file")
      raises(function() wn.save(folder, value) end, "is a directory")
      raises(function() wn.save(pipe, value) end, "not a regular file")
      files.refuses(extension, "", "the file is empty")
    end
    raises(
      function() wn.save(files.path("none/x.npy"), wn.ones(1)) end,
      "none/x.npy: cannot create",
      "No such"
    )
    raises(function() wn.save(("x"):rep(5000) .. ".npy", wn.ones(1)) end, "...xxx", "too long")
  end)

  it("refuses arguments that do not suit the format", function()
    local x, npy, npz, csv = wn.ones(1), files.path("a.npy"), files.path("a.npz"), files.path("a.csv")
    for text, call in pairs({
      ["the path comes first"] = { wn.save, x, npy },
      ["one tensor"] = { wn.save, npy, { a = x } },
      ["a table of name to tensor"] = { wn.save, npz, x },
      ["names must be strings"] = { wn.save, npz, { x } },
      ["'a' must be a tensor"] = { wn.save, npz, { a = 1 } },
      ["zero byte"] = { wn.save, npz, { ["a\0"] = x } },
      ["'metadata' is only for .safetensors"] = { wn.save, npz, {}, { metadata = { a = "b" } } },
      ["metadata values must be strings"] = { wn.save, npz, {}, { metadata = { a = 1 } } },
      ["string to string"] = { wn.save, npz, {}, { metadata = "a" } },
      ["'compress' is only for .npz"] = { wn.save, npy, x, { compress = true } },
      ["'scale' is only for .png"] = { wn.save, npy, x, { scale = 2 } },
      ["'names' is only for"] = { wn.load, npy, { names = {} } },
      ["'dtype' is only for .csv"] = { wn.load, npy, { dtype = "int8" } },
      ["names or whole positions"] = { wn.load, csv, { columns = { 1.5 } } },
      ["one character"] = { wn.load, csv, { separator = ", " } },
      ["separator must be one of"] = { wn.load, csv, { separator = "1" } },
      ["decimal must be"] = { wn.load, csv, { decimal = ";" } },
      ["must not be negative"] = { wn.load, csv, { skip = -1 } },
      ["at least 1"] = { wn.load, csv, { rows = 0 } },
      ["true, false or a number"] = { wn.load, csv, { header = 0 } },
      ["mmap gives CPU tensors"] = { wn.load, npy, { mmap = true, device = "cuda" } },
    }) do
      raises(function() call[1](table.unpack(call, 2)) end, text)
    end
  end)
end)

describe("read_only", function()
  it("refuses writes into what was loaded, in every kind of format", function()
    local x, options = wn.ones(2, 2), { read_only = true }
    local codebook = wn.codebook(wn.tensor({ 1.0, 2.0 }), { 1, 1, 1, 1 })
    local archive = files.parse(".safetensors", files.saved(".safetensors", { x = x, c = codebook }), options)
    local array = files.parse(".npy", files.saved(".npy", x), options)
    local matrix = files.parse(".csv", "1\n", options)
    for _, loaded in ipairs({ array, archive.x, archive.c:centroids(), matrix }) do
      support.raises(function() loaded:add_(1) end, "read-only", "clone")
    end
    support.same({ array, archive.x, archive.c }, { x, x, { 1, 1, 1, 1 } })
  end)
end)

describe("mmap #cpu", function()
  local function map(extension, bytes) return wn.load(files.put(extension, bytes), { mmap = true }) end

  it("shows the file's own bytes, and refuses writes", function()
    local x = map(".npy", formats.npy("<i2", "(2,)", "\1\0\2\0"))
    local file <close> = assert(io.open(files.path("input.npy"), "r+b"))
    assert(file:seek("end", -2) and file:write("\9") and file:flush())
    same(x, { 1, 9 })
    raises(function() x[1] = 0 end, "read-only", "clone")
  end)

  it("reads what cannot be mapped, and is read-only all the same", function()
    local header = "{'descr':'<i2','fortran_order':False,'shape':(1,)}"
    for _, x in ipairs({
      map(".npy", formats.raw_npy(header .. (" "):rep((#header + 1) % 2), "\2\0")),
      map(".npy", formats.npy(">i2", "(1,)", "\0\2")),
      map(".npy", formats.npy("<u2", "(1,)", "\2\0")),
      map(".npz", formats.zip({ { "a.npy", formats.npy("|i1", "(1,)", "\2") } })).a,
    }) do
      same(x, { 2 })
      raises(function() x:zero_() end, "read-only")
    end
    same(map(".npy", formats.npy("<f4", "(0,)", "")).shape, { 0 })
  end)

  it("keeps a tensor whole when its file is replaced and its neighbours are gone", function()
    local path = files.path("mapped.safetensors")
    wn.save(path, { a = wn.tensor({ 1, 2, 3 }), b = wn.ones(2) })
    local a = wn.load(path, { mmap = true }).a
    collectgarbage()
    wn.save(path, { a = a:flip(1) })
    same({ a, wn.load(path).a }, { { 1, 2, 3 }, { 3, 2, 1 } })
  end)

  it("selects rows of a 16 GiB file without reading the rest #process", function()
    local path = files.put(".npy", formats.npy("<i8", "(2097152, 1024)", ""))
    local file <close> = assert(io.open(path, "r+b"))
    assert(file:seek("end", (16 << 30) - 8) and file:write(string.pack("<i8", 42)) and file:flush())
    local script = [[
      local function resident() return io.open("/proc/self/status"):read("a"):match("VmRSS:%%s*(%%d+)") end
      local before = resident()
      print(wn.load(%q, { mmap = true })[wn.tensor({ 1, 1000000, -1 })]:sum(), resident() - before < 100000)]]
    assert.are.equal("42\ttrue\n", (support.run({ "-e", script:format(path) })))
    os.remove(path)
  end)
end)

describe("replacing a file #cpu #process", function()
  it("keeps its permissions, and gives a new one the usual", function()
    local folder = support.temp_dir()
    shell(("cd %s; touch old.npy; chmod 604 old.npy"):format(folder))
    local script = ("wn.save('%s/old.npy', wn.ones(1)) wn.save('%s/new.npy', wn.ones(1))"):format(
      folder,
      folder
    )
    support.run({ "-e", script }, "umask 027;")
    assert.are.equal("640 132\n604 132\n", (shell(("stat -c '%%a %%s' %s/*"):format(folder))))
  end)

  it("follows links, even to a file that is not there yet", function()
    local folder = support.temp_dir()
    shell(("cd %s; mkdir d; ln -s d/b a.csv; ln -s $PWD/d/real d/b; ln -s loop.csv loop.csv"):format(folder))
    for value = 1, 2 do
      wn.save(folder .. "/a.csv", wn.tensor({ value }))
      assert.are.equal(value .. "\n", support.read(folder .. "/d/real"))
    end
    raises(function() wn.save(folder .. "/loop.csv", wn.ones(1)) end, "symbolic links")
  end)

  for _, extension in ipairs({ ".npy", ".npz", ".safetensors", ".csv", ".png" }) do
    it("leaves an old " .. extension .. " whole, and no litter, when the disk fills", function()
      local folder = support.temp_dir()
      local path = folder .. "/old" .. extension
      support.write(path, "old")
      -- A coverage build must not cut its own counts short.
      local full_disk = "trap '' XFSZ; ulimit -f 1; GCOV_PREFIX=" .. support.temp_dir()
      for _, side in ipairs({ 18, 300 }) do
        local script = (is_archive[extension] and "wn.save(%q, { x = %s })" or "wn.save(%q, %s)"):format(
          path,
          ("wn.rand(%d, %d)"):format(side, side)
        )
        local _, code, errors = support.run({ "-e", script }, full_disk)
        assert.are.equal(1, code)
        assert.matches(extension .. ": cannot write: File too large", errors, 1, true)
        assert.are.same({ "old", "old" .. extension .. "\n" }, { support.read(path), listing(folder) })
      end
    end)
  end

  -- Starts a save that would take hours, and sends the signal once its temporary file has bytes.
  local function signal_during_save(signal)
    local folder = support.temp_dir()
    support.write(folder .. "/old.csv", "old")
    local script = ("wn.save('%s/old.csv', wn.rand(1000):expand(100000000, 1000))"):format(folder)
    local watcher = ("until [ -s %s/*.tmp ]; do kill -0 $$ || exit; sleep 0.01; done; kill -%s $$"):format(
      folder,
      signal
    )
    local command = ("(%s) & exec %s -e %s"):format(
      watcher,
      support.quote(support.interpreter),
      support.quote(script)
    )
    local _, _, errors = shell(("sh -c %s; true"):format(support.quote(command)))
    assert.are.equal("old", support.read(folder .. "/old.csv"))
    return listing(folder), errors
  end

  it(
    "leaves the old file whole when killed",
    function() assert.matches("%.tmp\n", (signal_during_save("KILL"))) end
  )

  it("stops and cleans up when interrupted", function()
    local left, errors = signal_during_save("INT")
    assert.are.equal("old.csv\n", left)
    assert.matches("interrupted", errors)
  end)
end)

describe("limits #cpu #process", function()
  it("refuses each under a 1 GiB cap, by name and not for lack of memory", function()
    local cap, deep = capped(), ("1,"):rep(16) .. "1"
    local function tensor(shape)
      return formats.safetensors("{" .. formats.described("a", "U8", shape, 0, 1) .. "}")
    end
    local zip64_end = "PK\6\6" .. string.pack("<I8I2I2I4I4I8I8I8I8", 44, 45, 45, 0, 0, 1000001, 1000001, 0, 0)
    for _, case in ipairs({
      { ".npy", formats.npy("<f8", "(" .. deep .. ")", ""), "more than 16 dimensions" },
      { ".npy", formats.npy("<f8", "(99999999999999999999,)", ""), "2^48" },
      { ".npy", formats.npy("<f8", "(4294967296, 4294967296)", ""), "2^48" },
      { ".npy", formats.npy("<f8", "(1000000000,)", "x"), "needs 8000000000 bytes, but 1 are left" },
      { ".npy", formats.raw_npy((" "):rep(65537), "", 2), "64 KiB" },
      { ".npz", zip64_end .. ("\0"):rep(20) .. formats.zip({}), "1,000,000 tensors" },
      { ".safetensors", string.pack("<I8", 100000001), "100,000,000" },
      { ".safetensors", string.pack("<I8", 100000000), "truncated" },
      { ".safetensors", tensor("[" .. deep .. "]"), "16" },
      { ".safetensors", tensor("[4294967296,4294967296]"), "2^48" },
      {
        ".safetensors",
        formats.safetensors("{" .. ('"a":{},'):rep(1000000) .. '"a":{}}'),
        "1,000,000 tensors",
      },
    }) do
      local _, code, errors = support.run({ "-e", ("wn.load(%q)"):format(files.put(case[1], case[2])) }, cap)
      assert.are.equal(1, code)
      assert.matches(case[3], errors:match("input[^\n]*"), 1, true)
    end
  end)

  it("saves and loads 100,000 tensors #slow", function()
    local tensors, base = {}, wn.arange(100000):view(-1, 1)
    for i = 1, #base do
      tensors["layer." .. i] = base[i]
    end
    for extension in pairs(is_archive) do
      wn.save(files.path("many" .. extension), tensors)
      local count = 0
      for name, x in pairs((wn.load(files.path("many" .. extension)))) do
        count = count + (name == "layer." .. x:item() and 1 or 0)
      end
      assert.are.equal(100000, count)
    end
  end)
end)

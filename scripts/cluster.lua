-- Shrinks a model by clustering its weights, or makes a clustered one dense again.
local wn = require("winnow")

local budget = require("winnow.budget") -- parts of the module, so that comes first
local options = require("winnow.options")

-- Smaller tensors save next to nothing, and are often those that a model is most sensitive to.
local FEWEST_ELEMENTS = 1024

-- A row's error in a sound matrix is near 10% at 4 bits. A clipped huge weight makes it far larger.
local MOST_ROW_ERROR = 0.35

---@type winnow.Command
local command = {
  name = "cluster.lua",
  about = ("Clusters each float matrix of at least %d elements, "):format(FEWEST_ELEMENTS)
    .. "and keeps the other tensors. By default it\n"
    .. "picks each one's bits and groups. IN may be a model's folder, or its .safetensors.index.json.",
  arguments = { "IN.safetensors", "OUT.safetensors" },
  options = {
    { name = "size", value = "MB", number = true, help = "the file's largest size" },
    { name = "bits", value = "N", integer = true, help = "bits for every weight: 1 to 8, or 16" },
    {
      name = "group",
      value = "ROWS",
      integer = true,
      help = "a codebook for every ROWS rows, of 4 bits unless --bits is given",
    },
    {
      name = "skip",
      value = "PATTERN",
      repeatable = true,
      help = "keep tensors whose name holds this text or Lua pattern; may be repeated",
    },
    { name = "expand", help = "the reverse: write dense weights, which PyTorch can load" },
  },
}

local given = options.parse(command, arg)
local in_path, out_path, bits = given[1], given[2], given.bits or (given.group and 4)
for _, name in ipairs({ "/model.safetensors.index.json", "/model.safetensors" }) do
  local file <close> = io.open(given[1] .. name)
  in_path = file and given[1] .. name or in_path
end
local is_sharded = in_path:lower():find("%.safetensors%.index%.json$")

---@param format string
---@param ... any
local function refuse(format, ...) options.fail(command, format:format(...), 2) end

local function check_command_line()
  if given.expand and (bits or given.size or #given.skip > 0) then
    refuse("--expand does not go with --size, --bits, --group or --skip")
  end
  if given.size and bits then
    refuse("--size picks bits and groups, so it does not go with --bits or --group")
  end
  if bits and (bits < 1 or (bits > 8 and bits ~= 16)) then
    refuse("--bits must be 1 to 8, or 16, not %d", bits)
  end
  if given.group and given.group < 1 then refuse("--group must be at least 1, not %d", given.group) end
  for _, path in ipairs(is_sharded and { out_path } or { in_path, out_path }) do
    if not path:lower():find("%.safetensors$") then refuse("%s must be a .safetensors file", path) end
  end
  options.check_writable(command, out_path)
end

---@param name string
---@param pattern string
---@return boolean
local function matches(name, pattern)
  local is_valid, found = pcall(string.find, name, pattern)
  return (is_valid and found or name:find(pattern, 1, true)) ~= nil
end

---@param names string[]
---@return table<string, boolean>
local function names_to_skip(names)
  local skipped = {}
  for _, pattern in ipairs(given.skip) do
    local is_used = false
    for _, name in ipairs(names) do
      if matches(name, pattern) then
        skipped[name], is_used = true, true
      end
    end
    if not is_used then
      io.stderr:write(("%s: --skip %s matches no tensor\n"):format(command.name, pattern))
    end
  end
  return skipped
end

---Why a tensor stays as it is, if it must.
---@param x winnow.Tensor
---@return string?
local function reason_to_keep(x)
  if x.ndim < 2 or not x.dtype:find("float") or x:numel() < FEWEST_ELEMENTS then return "kept" end
  if x:amax() == math.huge or x:amin() == -math.huge then return "infinite" end
end

---Chooses bits and groups.
---@param tensors table<string, winnow.Tensor>
---@param metadata table<string, string>
---@return table<string, winnow.Matrix> matrices, table<string, string> notes on the other tensors
local function plan(tensors, metadata)
  local names, matrices, by_name, notes = budget.sorted_names(tensors), {}, {}, {}
  local skipped, overhead = names_to_skip(names), budget.metadata_bytes(metadata)
  for _, name in ipairs(names) do
    local x = tensors[name]
    notes[name] = given.expand and "kept" or skipped[name] and "skipped" or reason_to_keep(x)
    overhead = overhead + budget.header_bytes(name, x, not notes[name] or x:is_codebook())
    if notes[name] then
      overhead = overhead + budget.bytes_of(x)
    else
      x = given.group and x or budget.rows_of(x)
      by_name[name] =
        { name = name, x = x, bits = bits, group = given.group or (bits and budget.group_for(x, bits)) }
      matrices[#matrices + 1] = by_name[name]
    end
  end
  if not bits then budget.allot_unseen(matrices, given.size and given.size * 1e6, overhead) end
  return by_name, notes
end

---The norm of the change over that of the weights: in all, and in the worst row. A small row is measured
---against the median row, since it has little effect.
---@param clustered winnow.Tensor
---@param weights winnow.Tensor
---@return number overall, number worst_row
local function relative_errors(clustered, weights)
  local errors, norms, scale = {}, {}, math.max(weights:amax(), -weights:amin())
  if scale == 0 then return 0, 0 end
  local rows_at_once = math.max(1, (1 << 18) * #weights // weights:numel())
  for first = 1, #weights, rows_at_once do
    local rows = { { first, first + rows_at_once - 1 } }
    local wanted <close> = weights[rows]:to("float64", { copy = true })
    local difference <close> = clustered[rows] - wanted
    errors[#errors + 1] = difference:div_(scale):square_():flatten(2):sum(2)
    norms[#norms + 1] = wanted:div_(scale):square_():flatten(2):sum(2)
  end
  local row_errors, row_norms = wn.cat(errors), wn.cat(norms)
  local least = row_norms[row_norms:gt(0)]:median()
  return math.sqrt(row_errors:sum() / row_norms:sum()),
    math.sqrt((row_errors / row_norms:clamp({ min = least })):amax())
end

---@param matrix winnow.Matrix
---@return winnow.Tensor?
local function cluster(matrix)
  local x = matrix.x
  if not matrix.bits or budget.bytes_of(x, matrix.bits, matrix.group) >= budget.bytes_of(x) then
    return nil
  end
  local ok, result
  if given.group then
    ok, result = pcall(wn.cluster, x, 1 << matrix.bits, { group = matrix.group })
  else
    ok, result = pcall(budget.cluster_unseen, matrix)
  end
  if ok then return result end
  error(("%s: tensor %s: %s"):format(in_path, matrix.name, tostring(result):gsub("^.*cluster: ", "")), 0)
end

---@param bytes integer
---@return string
local function show_bytes(bytes)
  if bytes < 1000 then return bytes .. " B" end
  return bytes < 1e6 and ("%.1f kB"):format(bytes / 1e3) or ("%.2f MB"):format(bytes / 1e6)
end

---@param path string
---@return integer
local function file_size(path)
  local file <close> = assert(io.open(path, "rb"))
  return (assert(file:seek("end")))
end

---@param rows string[][] two columns of text, then those of numbers
local function print_table(rows)
  local widths = {}
  for _, row in ipairs(rows) do
    for column, cell in ipairs(row) do
      widths[column] = math.max(widths[column] or 0, utf8.len(cell) or #cell)
    end
  end
  for _, row in ipairs(rows) do
    local cells = {}
    for column, cell in ipairs(row) do
      local padding = (" "):rep(widths[column] - (utf8.len(cell) or #cell))
      cells[column] = column <= 2 and cell .. padding or padding .. cell
    end
    print(table.concat(cells, "  "))
  end
end

local on_terminal = os.execute("test -t 2")

---@param text string replaces the line of progress
local function show_progress(text)
  if on_terminal then io.stderr:write("\r\27[K", (text:gsub("%c", "?"):sub(1, 79))) end
end

---@param x winnow.Tensor
---@param matrix? winnow.Matrix
---@param note? string
---@return winnow.Tensor result
---@return string[] cells the table's last
---@return number? worst_row
local function convert_tensor(x, matrix, note)
  if given.expand and x:is_codebook() then return x:clone(), { "0.00%" } end
  local result = matrix and cluster(matrix)
  if not (matrix and result) then return x, { note or (matrix and matrix.bits and "no gain" or "dense") } end
  local overall, worst = relative_errors(result, matrix.x)
  local cells = {
    ("%.2f%%"):format(100 * overall),
    ("%.1f%%"):format(100 * worst),
    tostring(matrix.bits),
    tostring(matrix.group or "all"),
  }
  return result:view(x.shape), cells, worst
end

---@return string[][] rows, integer size_before, {name: string, error: number}[] damaged
local function convert()
  local tensors, metadata = wn.load(in_path, { mmap = true })
  if is_sharded then metadata = { format = "pt" } end -- an index's own metadata describes its shards
  local names, total, done, bytes = budget.sorted_names(tensors), 0, 0, 0
  for _, x in pairs(tensors) do
    total, bytes = total + x:numel(), bytes + budget.bytes_of(x)
  end
  local size_before, matrices, notes = is_sharded and bytes or file_size(in_path), plan(tensors, metadata)
  local rows, damaged =
    { { "tensor", "shape", "before", "after", "error", "worst row", "bits", "group" } }, {}
  for number, name in ipairs(names) do
    show_progress(("%3d%%  %d of %d  %s"):format(100 * done // math.max(total, 1), number, #names, name))
    local x = tensors[name]
    local result, cells, worst = convert_tensor(x, matrices[name], notes[name])
    local shape, before, after =
      "[" .. table.concat(x.shape, ", ") .. "]", budget.bytes_of(x), budget.bytes_of(result)
    rows[#rows + 1] = { name, shape, show_bytes(before), show_bytes(after), table.unpack(cells) }
    if worst and worst > MOST_ROW_ERROR then damaged[#damaged + 1] = { name = name, error = worst } end
    tensors[name], done = result, done + x:numel()
  end
  show_progress("writing " .. out_path)
  wn.save(out_path, tensors, { metadata = metadata })
  return rows, size_before, damaged
end

---@param damaged {name: string, error: number}[]
local function warn(damaged)
  table.sort(damaged, function(a, b) return a.error > b.error or (a.error == b.error and a.name < b.name) end)
  local text = "%s: warning: %d of the tensors have a row that is off by more than %.0f%%, "
    .. "up to %.0f%% in %s. The model may be ruined: test it, or use more bits or smaller groups.\n"
  io.stdout:flush()
  io.stderr:write(
    text:format(command.name, #damaged, 100 * MOST_ROW_ERROR, 100 * damaged[1].error, damaged[1].name)
  )
end

check_command_line()
options.guard(command, function()
  local ok, rows, before, damaged = pcall(convert)
  show_progress("")
  if not ok then error(rows, 0) end
  print_table(rows)
  local after = file_size(out_path)
  local change = after <= before and ("%.2f times smaller"):format(before / after)
    or ("%.2f times larger"):format(after / before)
  print(("Wrote %s: %s from %s, %s"):format(out_path, show_bytes(after), show_bytes(before), change))
  if #damaged > 0 then warn(damaged) end
end)

-- Fails if one of the given files includes a header of a layer that it must not know, in quotes or in <>.

-- For each folder, the header paths that it may include beyond its own folder's. The first match counts.
local ABOVE_VIEWS = { "^winnow/", "^internal/", "^core/", "^view/", "^ops/", "^lazy/", "^grad/" }
local ALLOWED = {
  { "^tensor/winnow", { "^winnow/" } },
  { "^tensor/internal/", { "^winnow/" } },
  { "^tensor/core/", { "^winnow/", "^core/" } },
  { "^tensor/view/", { "^winnow/", "^core/", "^view/", "^lazy/", "^grad/record%.h" } },
  { "^tensor/ops/device%.c", { "^winnow/", "^core/", "^ops/", "^cpu/" } },
  -- k-means runs on the host for every device, over the sorted values or a summary of them.
  { "^tensor/ops/cluster%.c", { "^winnow/", "^core/", "^view/", "^ops/", "^cpu/cluster/" } },
  -- The host has two faster ways beside the general one, which every device takes.
  { "^tensor/ops/add_product%.c", { "^internal/", "^core/", "^view/", "^ops/", "^cpu/matmul/" } },
  -- A rounded product exists on the host alone, so it is no entry of the backend table.
  { "^tensor/ops/linear_int8%.c", { "^internal/", "^core/", "^cpu/matmul/int8%.h" } },
  { "^tensor/ops/", { "^winnow/", "^internal/", "^core/", "^view/", "^ops/", "^lazy/", "^grad/record%.h" } },
  -- The host runs an expression inside its entries; every device can take one by panels.
  { "^tensor/lazy/evaluate%.c", { "^view/", "^lazy/", "^cpu/lazy/" } },
  { "^tensor/lazy/", ABOVE_VIEWS },
  { "^tensor/grad/", ABOVE_VIEWS },
  -- It defines what internal/json.h declares.
  { "^tensor/io/json_items%.c", { "^internal/json%.h", "^io/" } },
  { "^tensor/io/", { "^winnow/", "^core/", "^view/", "^ops/", "^io/" } },
  { "^tensor/cpu/pool%.c", { "^internal/team%.h", "^cpu/" } },
  { "^tensor/cpu/", { "^winnow/", "^core/", "^cpu/" } },
  { "^cuda/", { "^winnow/", "^core/", "^[%w_/]+%.cuh$" } },
  { "^vm/", { "^winnow%.h", "^internal/", "^cli/", "^%.%./[%w_]+%.h$" } },
}

---Whether the compiler finds this header in the tree, and not among the system's.
---@param header string
---@return boolean
local function is_ours(header)
  for _, folder in ipairs({ "tensor/", "vm/", "cuda/backend/" }) do
    local file <close> = io.open(folder .. header)
    if file then return true end
  end
  return false
end

---@param path string
---@param header string
---@return boolean
local function may_include(path, header)
  if not header:find("/") then return true end
  if header:find("/..", 1, true) then return false end
  for _, rule in ipairs(ALLOWED) do
    if path:find(rule[1]) then
      for _, pattern in ipairs(rule[2]) do
        if header:find(pattern) then return true end
      end
      return false
    end
  end
  return false
end

---@param path string
---@param header string
---@return boolean
local function is_foreign(path, header)
  local is_lua, is_cuda =
    header:find("^lua") or header:find("^lauxlib"), header:find("^cuda") or header:find("^cub")
  local is_module = path:find("^vm/") or path:find("^cuda/bench/")
  return (is_lua and not is_module) or (is_cuda and not path:find("^cuda/")) or false
end

local all_well = #arg > 0
for _, path in ipairs(arg) do
  local number = 0
  for line in io.lines(path) do
    number = number + 1
    local quote, header = line:match('^%s*#%s*include%s*([<"])(.-)[>"]')
    local is_in_tree = header and (quote == '"' or is_ours(header))
    if header and (is_foreign(path, header) or (is_in_tree and not may_include(path, header))) then
      io.stderr:write(
        ("%s:%d: this layer may not include %s (docs/architecture.md)\n"):format(path, number, header)
      )
      all_well = false
    end
  end
end
os.exit(all_well)

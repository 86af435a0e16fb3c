-- What to use in place of a name that does not exist. It needs no other file, so it works in any host.
local suggest = {}

local MOST_OFFERED = 3
-- Longer than any name, and short enough to compare with all of them quickly.
local LONGEST = 40

-- Names from NumPy, PyTorch and Torch7, and how winnow says the same.
local FOREIGN = {
  ["concatenate concat hstack vstack append"] = "wn.cat({a, b}, dim)",
  ["array asarray as_tensor from_numpy Tensor ndarray FloatTensor LongTensor"] = "wn.tensor(list)",
  ["astype type type_as cast"] = "x:to(dtype)",
  ["float"] = 'x:to("float32")',
  ["double"] = 'x:to("float64")',
  ["half"] = 'x:to("float16")',
  ["long"] = 'x:to("int64")',
  ["int"] = 'x:to("int32")',
  ["byte"] = 'x:to("uint8")',
  ["bool uint8 int8 int16 int32 int64"] = 'the string "NAME", as in x:to("NAME")',
  ["float16 bfloat16 float32 float64"] = 'the string "NAME", as in x:to("NAME")',
  ["cpu cuda"] = 'x:to("NAME")',
  ["numpy totable to_list"] = "x:tolist()",
  ["backward grad requires_grad requires_grad_ retain_grad autograd"] = "wn.grad(f) or "
    .. "wn.value_and_grad(f); see docs/gradients.md",
  ["no_grad zero_grad inference_mode"] = "nothing: only calls inside wn.grad are tracked; "
    .. "see docs/gradients.md",
  ["copy deepcopy"] = "x:clone(), or x:copy_(src) to write",
  ["ascontiguousarray"] = "x:contiguous()",
  ["dim ndimension nDimension rank"] = "x.ndim",
  ["shape ndim dtype device"] = "the field x.NAME",
  ["len length"] = "#x",
  ["nelement nElement"] = "x:numel()",
  ["nbytes storage"] = "x:memory()",
  ["itemsize"] = "x:element_size()",
  ["T"] = "x:t()",
  ["mT swapaxes swapdims"] = "x:transpose(dim0, dim1)",
  ["moveaxis"] = "x:movedim(source, destination)",
  ["ravel flat"] = "x:flatten()",
  ["expand_dims"] = "x:unsqueeze(dim)",
  ["broadcast_to"] = "x:expand(size)",
  ["repeat repeatTensor"] = "x:tile(dims) or x:repeat_interleave(repeats, dim)",
  ["array_split tensor_split"] = "x:chunk(chunks, dim) or x:split(sizes, dim)",
  ["sliding_window_view"] = "x:unfold(dim, size, step)",
  ["diag"] = "x:diagonal()",
  ["identity"] = "wn.eye(n)",
  ["range"] = "wn.arange(first, last)",
  ["random uniform uniform_"] = "wn.rand, wn.randn, wn.randint or wn.randperm",
  ["normal normal_ standard_normal"] = "wn.randn(size)",
  ["permutation shuffle choice"] = "x[wn.randperm(#x)]",
  ["seed"] = "wn.manual_seed(seed)",
  ["compress extract boolean_mask"] = "x[mask] or x:masked_select(mask)",
  ["flatnonzero"] = "x:flatten():nonzero()",
  ["take_along_axis"] = "x:take_along_dim(indices, dim)",
  ["put put_"] = "x[index] = values",
  ["put_along_axis"] = "x:scatter_(dim, index, src)",
  ["clip"] = "x:clamp(min, max)",
  ["clamp_min clamp_max"] = "x:clamp({min = a}) or x:clamp({max = b})",
  ["subtract"] = "x:sub(other)",
  ["multiply cmul"] = "x:mul(other)",
  ["divide true_divide cdiv"] = "x:div(other)",
  ["power"] = "x:pow(exponent)",
  ["mod fmod"] = "x:remainder(other)",
  ["less"] = "x:lt(other)",
  ["less_equal"] = "x:le(other)",
  ["greater"] = "x:gt(other)",
  ["greater_equal"] = "x:ge(other)",
  ["not_equal"] = "x:ne(other)",
  ["array_equal"] = "x:equal(other)",
  ["invert"] = "~x",
  ["average"] = "x:mean(dim)",
  ["percentile"] = "x:quantile(percent / 100, dim)",
  ["argpartition partition"] = "x:topk(k, dim)",
  ["vector_norm linalg"] = "x:norm(p, dim)",
  ["in1d"] = "x:isin(test_elements)",
  ["digitize"] = "x:bucketize(boundaries)",
  ["histogram histc"] = "wn.hist(x) to draw one, or x:bucketize(boundaries):bincount()",
  ["tensordot inner"] = "x:matmul(other) or wn.einsum(equation, a, b)",
  ["imshow matshow plot"] = "wn.show(x)",
  ["timeit"] = "wn.bench{name = function}",
  ["loadtxt genfromtxt read_csv load_file"] = "wn.load(path)",
  ["savez savez_compressed savetxt save_file"] = "wn.save(path, value)",
  ["may_share_memory"] = "wn.shares_memory(a, b)",
  ["kmeans"] = "wn.cluster(w, k)",
  ["values indices"] = "the call's several results: local values, indices = x:max(dim)",
  ["nn functional Module Linear"] = "a table of parameters and wn.linear(x, p.w); see docs/gradients.md",
  ["embedding Embedding"] = "weight[ids]",
  ["new_zeros new_empty"] = "wn.zeros(size, {dtype = x.dtype, device = x.device})",
  ["bernoulli bernoulli_"] = "wn.rand(size):lt(p)",
  ["mse_loss"] = "(x:lazy() - y):square():mean()",
  ["binary_cross_entropy_with_logits"] = "(x:lazy():softplus() - x:lazy() * y):mean()",
  ["normalize"] = "x / x:norm(2, dim, true):clamp(1e-12)",
  ["cosine_similarity"] = "(a:lazy() * b):sum(dim) / (a:norm(2, dim) * b:norm(2, dim))",
  ["leaky_relu"] = "x:maximum(x * slope)",
  ["lerp"] = "a + (b - a) * weight",
  ["inf"] = "math.huge",
  ["nan"] = "0/0",
  ["pi"] = "math.pi",
}

---The edits that turn one word into the other, where swapping two neighbours is one.
---@param a string
---@param b string
---@return integer
local function distance(a, b)
  local rows = {}
  for i = 0, #a do
    local row = { [0] = i }
    for j = 1, #b do
      if i == 0 then
        row[j] = j
      else
        local change = a:byte(i) == b:byte(j) and 0 or 1
        row[j] = math.min(rows[i - 1][j] + 1, row[j - 1] + 1, rows[i - 1][j - 1] + change)
        local is_swap = i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j)
        if is_swap then row[j] = math.min(row[j], rows[i - 2][j - 2] + 1) end
      end
    end
    rows[i] = row
  end
  return rows[#a][#b]
end

---Letter case and underscores count for little, so maskedSelect finds masked_select.
---@param name string
---@param candidate string
---@return number? cost nil if they are too unlike
local function cost_of(name, candidate)
  local a, b = name:lower():gsub("_", ""), candidate:lower():gsub("_", "")
  local allowed = #a < 3 and 0 or #a < 6 and 1 or 2
  local edits = math.abs(#a - #b) <= allowed and distance(a, b) or math.huge
  if edits > allowed then edits = #a >= 4 and b:sub(1, #a) == a and allowed + 1 or math.huge end
  if edits == math.huge then return nil end
  return edits + ((name:sub(-1) == "_") == (candidate:sub(-1) == "_") and 0 or 0.5)
end

---@param name string
---@param known table<any, any> its keys are the names
---@param prefix string
---@return string? question
function suggest.closest(name, known, prefix)
  local best, least = {}, math.huge
  for candidate in next, known do
    local cost = type(candidate) == "string" and #name <= LONGEST and cost_of(name, candidate)
    if cost and cost < least then
      best, least = {}, cost
    end
    if cost == least then best[#best + 1] = prefix .. candidate end
  end
  if #best == 0 then return nil end
  table.sort(best)
  return ("did you mean %s?"):format(table.concat(best, " or ", 1, math.min(#best, MOST_OFFERED)))
end

---@param name string
---@param known table<any, any>
---@param prefix string
---@return string advice to follow a message, with its own semicolon
function suggest.advice(name, known, prefix)
  for names, ours in pairs(FOREIGN) do
    if name:find("^[%w_]+$") and (" " .. names .. " "):find(" " .. name .. " ", 1, true) then
      return "; use " .. ours:gsub("NAME", name)
    end
  end
  local question = suggest.closest(name, known, prefix)
  return question and "; " .. question or ""
end

return suggest

-- Random calls as Lua text, drawn with math.random: arguments that suit their parameters' names, so that a
-- call gets deep, of which some are then replaced by wrong or extreme ones.
local samples = require("spec.robust.samples")
local support = require("spec.support")

local function pick(list) return list[math.random(#list)] end

local function split(text)
  local list = {}
  for item in text:gmatch("[^;%s][^;\n]*") do
    list[#list + 1] = item
  end
  return list
end

local function one_of(text)
  local list = split(text)
  return function() return pick(list) end
end

local extreme_number = one_of([[
  0; -1; 17; -17; 256; 257; 65537; 0.5; -0.0; 0/0; 1/0; -1/0; 1e308; 5e-324; 2^53; 2^63; -2^63
  (1 << 31) - 1; 1 << 31; -(1 << 31); 1 << 32; (1 << 32) + 1; 1 << 47; 1 << 48; (1 << 48) + 1; 1 << 61
  1 << 62; math.maxinteger; math.maxinteger - 1; math.mininteger; math.mininteger + 1
]])

local wrong_value = one_of([[
  nil; true; false; ""; "1"; "%s%n"; "a\0b"; "\xff"; ("x"):rep(5000); "cuda:9"; "float"; "absent/x.npy"
  print; coroutine.create(print); io.stdin; wn.ellipsis; wn.newaxis; {}; {{}}; {{}, {}}; {1, nil, 3}
  {nil, 2}; {[0] = 1}; {[2^40] = 1}; {[true] = 1}; {1, x = 2}; {"1"}; {1, true}; {{1, 2}, {3}}; {{1}, 2}
  {1, {2}}; {print}; {io.stdin}; {released()}; {x = released()}; cyclic(1); cyclic("step"); nested(16)
  nested(17); nested(150); repeated(1, 16); repeated(1, 17); repeated(1, 300); repeated(wn.newaxis, 17)
  repeated({}, 40); {wn.ellipsis, wn.ellipsis}; trapped({}, raise); trapped({1, 2}, raise)
  trapped({dim = 1}, raise); treacherous()
]])

local odd_tensor = one_of([[
  released(); wn.tensor(2); wn.tensor(true); wn.tensor({1}); wn.zeros(0); wn.zeros(4, 0); wn.zeros(0, 6)
  wn.zeros(0, {dtype = "int64"}); wn.zeros(0, {dtype = "bool"}); wn.zeros(4, 0, {dtype = "bool"})
  wn.zeros(0, 1 << 47); wn.zeros(1 << 47, 0); wn.zeros(1 << 47, 0, {dtype = "int64"})
  wn.zeros(1 << 47, 0, {dtype = "bool"}); wn.ones(repeated(1, 16))
  wn.ones(repeated(1, 16), {dtype = "int64"}); wn.ones(repeated(1, 16), {dtype = "bool"})
  wn.full({4, 6}, 0/0); wn.full({4, 6}, -1/0); wn.full({4}, 1e308, {dtype = "float64"})
  wn.full({4}, -128, {dtype = "int8"}); wn.full({4}, math.maxinteger); wn.full({4, 6}, math.maxinteger)
  wn.full({4}, math.mininteger); wn.full({4, 6}, math.mininteger); wn.full({4}, 1 << 62)
  wn.full({4}, 1 << 32); wn.full({4, 6}, -1); wn.zeros(4, {dtype = "int64"}); wn.tensor({math.maxinteger})
  wn.ones(4, 6):to("cpu"); wn.ones(4, {dtype = "int64"}):to("cpu")
  wn.ones(4, 6, {dtype = "bool"}):to("cpu")
]])

local extreme_table = one_of([[
  {N}; {N, N}; {N, 0}; {0, N, N}; {4, N}; {{N}}; {{N, N}}; {{N, N, step = N}}; {{step = N}, {N, 2}}
  {{1, N}, N}
]])

local function extreme()
  return (extreme_table():gsub("N", function() return extreme_number() end))
end

local function wrong() return pick({ extreme_number, extreme_number, wrong_value, odd_tensor, extreme })() end

-- The tensors of one call mostly share a dtype, as many operations demand.
local shared_dtype
local writable_kinds = split("dense; transposed; flipped; stepped; indexed; masked; gathered; expanded")
local shape = one_of("4, 6; 4, 6; 4, 6; 4, 6; 4, 6; 4; 4; 6; 6, 4; 4, 6, 2; 1")

local function view(dtype, sizes) return ("view(%q, %q, %s)"):format(pick(samples.kinds), dtype, sizes) end
local function tensor() return view(math.random(6) == 1 and pick(support.dtypes) or shared_dtype, shape()) end
local function mask() return view("bool", pick({ "4", "4, 6", "4, 6", "4, 1" })) end

local function index()
  if math.random(8) == 1 then return "{4, 1, -1, 2}" end
  local dtype = pick({ "int64", "int64", "int32", "uint8" })
  return ("positions(%q, %q, %s)"):format(pick(writable_kinds), dtype, pick({ "4", "4", "4, 6", "2, 3" }))
end

local small, flag, number =
  one_of("1; 1; 2; 2; 3; 4"), one_of("true; false"), one_of("0; 1; 2; -3; 1.5; true")
local range = one_of("{}; {2}; {2, 3}; {step = -1}; {1, -1, step = 2}; wn.ellipsis; wn.newaxis")
local function operand() return pick({ tensor, tensor, number })() end
local function entry() return pick({ small, range, index, mask })() end

local suits = {}
for names, make in pairs({
  ["input a b left centroids weights boundaries view base x y w"] = tensor,
  ["other value src source exponent right"] = operand,
  ["mask condition"] = mask,
  ["index codes repeats"] = index,
  ["normalized_shape"] = one_of("6; 6; {4, 6}; 2"),
  ["keys"] = tensor,
  ["lengths key_lengths"] = function() return pick({ index(), "{1, 0, 3}" }) end,
  ["dim dim0 dim1 dim2 dimension start_dim end_dim"] = one_of("1; 1; 2; -1"),
  ["dims"] = one_of("{2, 1}; 1"),
  ["size shape"] = one_of("{4, 6}; {2, -1}; {2, 4, 6}; {1, 3}; 2; 24"),
  ["fill_value alpha min max rtol atol"] = number,
  ["keepdim descending largest sorted stable copy mmap compress header include_self equal_nan"] = flag,
  ["return_inverse return_counts unbiased keep_zeros int8"] = flag,
  ["hessian"] = one_of("wn.eye(6); wn.ones(6, 6); wn.zeros(4, 4)"),
  ["text"] = one_of('"[1, {}]"; "2.5"; "["'),
  ["dtype"] = function() return ("%q"):format(pick(support.dtypes)) end,
  ["target"] = function() return ("%q"):format(pick(support.dtypes)) end,
  ["device"] = function() return ("%q"):format(pick({ "cpu", support.device })) end,
  ["reduce how"] = one_of('"sum"; "mean"; "max"; "amin"; "prod"'),
  ["rounding_mode"] = one_of('"floor"; "trunc"'),
  ["data"] = one_of("{{1, 2}, {3, 4.5}}; {true}; 3; {wn.ones(2), wn.ones(2)}"),
  ["tensors operands"] = function() return ("{%s, %s}"):format(tensor(), tensor()) end,
  ["path"] = one_of('file("npy"); file("npz"); file("safetensors"); file("csv"); file("tsv"); file("png")'),
  ["names columns"] = one_of('{"x"}; {1, 2}'),
  ["weight bias vec2 query x1 x2 prepend append elements test_elements"] = tensor,
  ["attn_mask"] = function() return view(pick({ "bool", shared_dtype }), "4, 4") end,
  ["sorter"] = index,
  ["indices"] = function() return math.random(2) == 1 and index() or ("{%s}"):format(index()) end,
  ["training inplace is_causal enable_gqa replacement invert assume_unique accumulate"] = flag,
  ["p q dropout_p label_smoothing"] = one_of("0; 0.25; 1; 2"),
  ["pad"] = one_of("{1, 2}; {0, -1, 3, 1}"),
  ["shifts destination sizes"] = one_of("1; {2, 1}; {2, -1}"),
  ["mode"] = one_of('"constant"; "reflect"; "replicate"; "circular"'),
  ["reduction"] = one_of('"mean"; "sum"; "none"'),
  ["interpolation"] = one_of('"linear"; "nearest"; "midpoint"'),
  ["indexing"] = one_of('"ij"; "xy"'),
  ["compute_mode"] = one_of('"use_mm_for_euclid_dist"; "donot_use_mm_for_euclid_dist"'),
  ["equation"] = one_of('"ij,kj->ik"; "...i,...i"; "ii,j->"; "i..., j"'),
  ["topic"] = one_of('"sum"; "mask"; wn.sum; wn.ones(2)'),
  ["metadata"] = one_of('{made = "here"}'),
  ["separator decimal"] = one_of('","; "."; "|"'),
  ["key"] = function() return pick({ entry(), ("{%s, %s}"):format(entry(), entry()) }) end,
}) do
  for name in names:gmatch("%S+") do
    suits[name] = make
  end
end

-- Elsewhere q is a quantile and k a count.
local function heads() return view(shared_dtype, pick({ "4, 2, 3", "4, 2, 3", "4, 1, 3" })) end
local own_suits =
  { packed_attention = { q = heads, k = heads, v = heads, lengths = one_of("{1, 0, 3}; {4}") } }

local function argument(callee, name, wrong_share)
  local suit = (own_suits[callee.name] or {})[name] or suits[name] or small
  return math.random() < wrong_share and wrong() or suit()
end

local operator_parameters = { __index = { "input", "key" }, __newindex = { "input", "key", "value" } }

local calls = {}

-- The arguments for an entry of the surface, each of them wrong with a chance of `wrong_share`.
function calls.arguments(callee, wrong_share)
  shared_dtype = pick({ "float32", "int64", pick(support.dtypes), pick(support.dtypes) })
  local names = callee.positional or operator_parameters[callee.name] or { "input", "other" }
  local count = callee.is_operator and #names or math.min(#names, math.random(#names + 2))
  local arguments, keywords = {}, {}
  for i = 1, count do
    arguments[i] = argument(callee, names[i], wrong_share)
  end
  -- The metatable is hidden, so these are only ever called on a tensor.
  if callee.name == "__tostring" or callee.name == "__pairs" then
    return math.random() < wrong_share and odd_tensor() or tensor()
  end
  if callee.name == "save" and count > 1 and math.random(2) == 1 then
    arguments[2] = ("{x = %s}"):format(arguments[2])
  end
  if math.random() < wrong_share / 4 then arguments[#arguments + 1] = wrong() end
  for _, name in ipairs(callee.keywords or {}) do
    if math.random(#callee.keywords + 1) == 1 then
      keywords[#keywords + 1] = ("%s = %s"):format(name, argument(callee, name, wrong_share))
    end
  end
  if #keywords > 0 then arguments[#arguments + 1] = "{" .. table.concat(keywords, ", ") .. "}" end
  return table.concat(arguments, ", ")
end

-- Each function once, though most are both in the module and a method.
function calls.callees()
  local callees, seen = {}, {}
  for _, callee in ipairs(require("spec.robust.surface")) do
    if type(callee.value) == "function" and not seen[callee.value] then callees[#callees + 1] = callee end
    seen[callee.value] = true
  end
  return callees
end

return calls

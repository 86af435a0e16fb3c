-- Calls that are large enough for threads, scratch memory and the paths that small calls skip, and calls that
-- random arguments seldom find.
local rows = 'view("dense", "float32", 300, 256)'
local long = 'view("dense", "float32", 80000)'
local order = "wn.arange(300, 1, -1)"

local calls = {}
for _, call in ipairs({
  { "x[y]:clone()", rows, 'view("transposed", "bool", 300, 256)' },
  { "x:masked_select(y)", 'view("indexed", "int16", 300, 256)', 'view("dense", "bool", 300, 256)' },
  { "x[{ y, { step = 2 } }][{ { 2, -1 } }][{ {}, { 3, 9 } }]:clone()", rows, order },
  { "x[y]:mul_(2)", rows, order },
  { "x[y]:add_(1)", long, "wn.arange(80000, 1, -200)" },
  { "x:copy_(x[y])", rows, order },
  { "wn.swap(x[{ { 1, 150 } }], x[y[{ { 1, 150 } }]])", rows, order },
  { "x:index_add_(1, y, x)", rows, order },
  { "x:scatter_reduce_(1, y:view(-1, 1):expand(300, 256), x, 'mean')", rows, order },
  { "x:masked_scatter_(y, x)", long, 'view("dense", "bool", 80000)' },
  { "x:nonzero()", rows },
  {
    "wn.value_and_grad(function(p) local h = p[y]:exp(); h[1] = p[2]; "
      .. "return h:matmul(p:t()):amax(2):sum() end)(x)",
    'view("dense", "float32", 4, 6)',
    "wn.tensor({ 1, 3, 3 })",
  },
  { "wn.grad(function(p) return (p:lazy() * y):tanh():softmax(1)[1] end)(x)", "wn.ones(3)", "wn.ones(3)" },
  { "(x:lazy() * x[y]):sum(1), (x:lazy() + 1)[y]:t():clone(), x:allclose(x[y])", rows, order },
  { "x:index_add_(1, y, x[y]:lazy() * 2)", rows, order },
  { "x:add_(x:lazy()[{ { 1 } }] * y:lazy():unsqueeze(2))", rows, order },
  { "x:lazy():square()[x:lazy():gt(1)]:mean(), (x:lazy() * 2):masked_select(x:lazy():gt(1))", long },
  { "y:var(), y:argmax(), y:nonzero()", "nil", 'widened(view("dense", "float32", 15000))' },
  { "x:take(y), x:index_select(1, y), x:gather(1, y)", 'view("indexed", "int16", 300)', order },
  { "x:masked_fill_(y, 1)", 'view("transposed", "int16", 40, 30)', 'view("dense", "bool", 40, 30)' },
  { "x:sum(), x:sum(1), x:var(2), x:max(1)", rows },
  { "x:cumsum(1)", long },
  { "x:cummax(1)", long },
  { "x:logsumexp(1)", rows },
  { "x:view(-1):index_reduce_(1, y, x[{ {}, 1 }], 'prod')", rows, order },
  { "x:softmax(1), x:log_softmax(2)", rows },
  { "x:softmax(1)", long },
  { "x:sort()", long },
  { "x:sort(1)", 'view("dense", "float64", 300, 16)' },
  { "x:topk(5), x:kthvalue(30000)", long },
  { "x:unique({ return_inverse = true, return_counts = true })", 'view("dense", "int32", 5000)' },
  { "(x + 1):bincount(y)", 'view("dense", "int64", 80000)', long },
  { "wn.segment_reduce(x, 'mean', { lengths = y })", rows, "wn.tensor({ 100, 0, 200 })" },
  { "x:segment_softmax(y), x:segment_cumsum(y)", 'view("dense", "float16", 300, 257)', "{ 100, 0, 200 }" },
  { "x:segment_argsort(y), x:unpack(y):pack(y)", 'view("dense", "float32", 30, 2)', "{ 10, 0, 20 }" },
  {
    "wn.grad(function(p) return wn.packed_attention(p, p:layer_norm(2, p[1][1]), p, y):sum() end)(x)",
    'view("dense", "float16", 5, 1, 2)',
    "{ 3, 2 }",
  },
  {
    "wn.grad(function(p) return p:segment_softmax(y):segment_log_softmax(y):segment_cumsum(y)[2] end)(x)",
    "wn.ones(3)",
    "{ 2, 1 }",
  },
  { "wn.packed_attention(x, x, x, y)", 'view("indexed", "float32", 40, 2, 8)', "{ 30, 10 }" },
  {
    "x:layer_norm(1100, y, y), x:rms_norm(1100)",
    'view("dense", "float16", 3, 1100)',
    "wn.ones(1100):flip(1)",
  },
  { "x:matmul(y:t())", rows, 'view("masked", "float32", 70, 256)' },
  { "x:matmul(y:t())", 'view("dense", "float32", 2, 256)', 'view("coded", "float32", 300, 256)' },
  { "x:matmul(x:t())", 'view("dense", "int32", 70, 90)' },
  { "wn.cluster(x:cumsum(2), 4, { group = 10 })", 'view("dense", "float32", 20, 300)' },
  { "wn.randperm(5000), wn.randn(80000)", "nil" },
  { "tostring(x), wn.explain(x[y])", 'view("dense", "int8", 300, 4)', order },
  { "wn.save(y, x)", 'view("masked", "float32", 300, 256)', 'file("npy")' },
  { "wn.save(y, { a = x, b = x }, { compress = true })", 'view("flipped", "int8", 30, 8)', 'file("npz")' },
  {
    "wn.save(y, { a = x }, { metadata = { k = 'v' } })",
    'view("coded", "float32", 30, 8)',
    'file("safetensors")',
  },
  { "wn.save(y, x, { columns = { 'a', 'b' } })", 'view("dense", "float64", 30, 2)', 'file("csv")' },
  { "wn.save(y, x)", 'view("dense", "float32", 30, 8)', 'file("png")' },
  { "wn.load(x), wn.load(x, { mmap = true })", 'file("npy")' },
  { "wn.load(x), wn.load(x, { names = { 'y' } })", 'file("npz")' },
  { "wn.load(x), wn.load(x, { mmap = true, names = { 'y' } })", 'file("safetensors")' },
  { "wn.load(x), wn.load(x, { columns = { 2, 1 } })", 'file("csv")' },
}) do
  calls[#calls + 1] = { body = call[1], arguments = table.concat(call, ", ", 2) }
end

return calls

return [==[
Making tensors

wn.tensor(data: Source, {dtype, device}) -> Tensor
  A new tensor from nested lists, one value or another tensor. Booleans, integers and floats become bool,
  int64 and float32.
  > wn.tensor{1.5, 2} --> {1.5000, 2.0000} float32[2]

wn.zeros(size..., {dtype, device}) -> Tensor
  A tensor of zeros, float32 by default.
  > wn.zeros(2, {dtype = "int8"}) --> {0, 0} int8[2]

wn.ones(size..., {dtype, device}) -> Tensor
  A tensor of ones, float32 by default.
  > wn.ones(2, 3):sum() --> 6.0

wn.empty(size..., {dtype, device}) -> Tensor
  A tensor whose elements are unset, float32 by default.
  > wn.empty({2, 3}):numel() --> 6

wn.full(size, fill_value: Operand, {dtype, device}) -> Tensor
  A tensor with one value everywhere, which also sets the default dtype.
  > wn.full({3}, 7) --> {7, 7, 7} int64[3]

zeros_like(input, {dtype, device}) -> Tensor
  Zeros with x's shape, dtype and device.
  > wn.arange(2):zeros_like() --> {0, 0} int64[2]

ones_like(input, {dtype, device}) -> Tensor
  Ones with x's shape, dtype and device.
  > wn.arange(2):ones_like() --> {1, 1} int64[2]

empty_like(input, {dtype, device}) -> Tensor
  Unset elements with x's shape, dtype and device.
  > wn.arange(2):empty_like().dtype --> int64

full_like(input, fill_value: Operand, {dtype, device}) -> Tensor
  One value everywhere, with x's shape, dtype and device.
  > wn.arange(2):full_like(9) --> {9, 9} int64[2]

wn.arange(end: number, {dtype, device}) -> Tensor
wn.arange(start: number, end: number, step?: number, {dtype, device}) -> Tensor
  The numbers from `start` to `end`, both included. The start and the step default to 1. Unlike Lua's `for`,
  it keeps an end that only rounding puts out of reach.
  > wn.arange(3) --> {1, 2, 3} int64[3]
  > wn.arange(10, 0, -5) --> {10, 5, 0} int64[3]
  > #wn.arange(0, 0.3, 0.1) --> 4

wn.linspace(start: number, end: number, steps: integer, {dtype, device}) -> Tensor
  Evenly spaced numbers, both ends included.
  > wn.linspace(0, 4, 3) --> {0.0, 2.0, 4.0} float32[3]

wn.eye(n: integer, m?: integer, {dtype, device}) -> Tensor
  A matrix of n rows and m (by default n) columns, with ones on its diagonal and zeros elsewhere.
  > wn.eye(2):flatten() --> {1.0, 0.0, 0.0, 1.0} float32[4]

wn.rand(size..., {dtype, device}) -> Tensor
  Uniform random floats, from 0 up to but not including 1. 16-bit floats are rounded down and are coarse
  near 1, so make a sparse mask with `lt`, not `gt`.
  > wn.rand(100):lt(1):all() --> true

wn.randn(size..., {dtype, device}) -> Tensor
  Normal random floats with mean 0 and variance 1.
  > math.abs(wn.randn(10000):mean()) < 0.1 --> true

wn.randint(high: integer, size, {dtype, device}) -> Tensor
wn.randint(low: integer, high: integer, size, {dtype, device}) -> Tensor
  Uniform random integers, both ends included. The low end defaults to 1. A float dtype must hold them all.
  > wn.randint(1, 6, {1000}):max() --> 6

wn.randperm(n: integer, {dtype, device}) -> Tensor
  The integers from 1 to n in random order.
  > wn.randperm(4):sum() --> 10

rand_like(input, {dtype, device}) -> Tensor
  As `rand`, with x's shape, dtype and device.
  > wn.zeros(5):rand_like():numel() --> 5

randn_like(input, {dtype, device}) -> Tensor
  As `randn`, with x's shape, dtype and device.
  > wn.zeros(5):randn_like():numel() --> 5

randint_like(input, high: integer, {dtype, device}) -> Tensor
randint_like(input, low: integer, high: integer, {dtype, device}) -> Tensor
  As `randint`, with x's shape, dtype and device.
  > wn.arange(2):randint_like(7, 7) --> {7, 7} int64[2]

wn.finfo(dtype?) -> table
  A float dtype's `bits`, `eps`, `max`, `min`, `tiny` or `smallest_normal`, and `resolution`; by default
  float32's.
  > wn.finfo("float16").max --> 65504.0

wn.iinfo(dtype) -> table
  An integer dtype's `bits`, `max` and `min`.
  > wn.iinfo("int8").min --> -128

wn.manual_seed(seed: integer)
  Restarts the random numbers. A seed gives the same ones on every device and thread count.
  > wn.manual_seed(1); local first = wn.rand(3); wn.manual_seed(1)
  > wn.rand(3):equal(first) --> true

wn.cat(tensors: Tensor[], dim?) -> Tensor
  Joins tensors along a dimension that they have, by default the first, in their common dtype.
  > wn.cat{wn.arange(2), wn.arange(1)} --> {1, 2, 1} int64[3]

wn.stack(tensors: Tensor[]|number[], dim?) -> Tensor
  Joins tensors of one shape along a new dimension, by default the first. A number is a tensor with no
  dimensions, so results such as `x:sum()` stack alike inside and outside `wn.grad`.
  > wn.stack({wn.arange(2), wn.arange(2)}, 2):flatten() --> {1, 1, 2, 2} int64[4]

tril(input, diagonal?: integer) -> Tensor
  A copy with zeros above a diagonal of the last two dimensions: 0 is the main one, 1 the next above it.
  > wn.tensor{{1, 2}, {3, 4}}:tril():flatten() --> {1, 0, 3, 4} int64[4]

triu(input, diagonal?: integer) -> Tensor
  A copy with zeros below a diagonal, numbered as for `tril`.
  > wn.tensor{{1, 2}, {3, 4}}:triu():flatten() --> {1, 2, 0, 4} int64[4]

wn.meshgrid(tensors...: Tensor|Tensor[], {indexing: string}) -> Tensor...
  Each vector stretched over the grid of them all, as a read-only view. "xy" exchanges the first two
  dimensions of the default, "ij".
  > local rows, columns = wn.meshgrid(wn.arange(2), wn.arange(3))
  > columns[2] --> {1, 2, 3} int64[3]

roll(input, shifts: Shape, dims?: Dims) -> Tensor
  A copy shifted along dimensions, or as if flat; what leaves one end comes back at the other.
  > wn.arange(4):roll(1) --> {4, 1, 2, 3} int64[4]

tile(input, dims...: Shape) -> Tensor
  A copy with the whole repeated so many times along each of the last dimensions.
  > wn.arange(2):tile(2) --> {1, 2, 1, 2} int64[4]

pad(input, pad: integer[], mode?: string, value?: Operand) -> Tensor
  A copy with `{before, after}` more positions in the last dimension; a further pair is for the one before it,
  and a negative number crops. The mode is "constant", of `value` or 0, "reflect", "replicate" or "circular".
  > wn.arange(3):pad({2, 1}, "reflect") --> {3, 2, 1, 2, 3, 2} int64[6]
]==]

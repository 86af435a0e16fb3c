return [==[
Reductions

sum(input) -> number
sum(input, dim: Dims, keepdim?, {dtype}) -> Tensor
  The sum over everything, one dimension or a list. Integers and bools sum as int64. Float sums stay accurate,
  and do not depend on the thread count.
  > wn.tensor{{1, 2}, {3, 4}}:sum(1) --> {4, 6} int64[2]
  > wn.arange(4):sum({keepdim = true}) --> {10} int64[1]

mean(input) -> number
mean(input, dim: Dims, keepdim?, {dtype}) -> Tensor
  The mean of floats. Integers need a float `dtype`.
  > wn.tensor{1.0, 2.0}:mean() --> 1.5

nansum(input) -> number
nansum(input, dim: Dims, keepdim?, {dtype}) -> Tensor
  The sum of what is not NaN.
  > wn.tensor{1, 0/0, 3}:nansum() --> 4.0

nanmean(input) -> number
nanmean(input, dim: Dims, keepdim?, {dtype}) -> Tensor
  The mean of what is not NaN.
  > wn.tensor{1, 0/0, 3}:nanmean() --> 2.0

norm(input, p?: number|string) -> number
norm(input, p: number|string, dim: Dims, keepdim?, {dtype}) -> Tensor
  The p-norm of floats, taken as one vector. p defaults to 2, also spelled "fro", and may be 0 or infinite.
  > wn.tensor{3.0, -4.0}:norm() --> 5.0

prod(input) -> number
prod(input, dim: Dims, keepdim?, {dtype}) -> Tensor
  The product. Integers and bools multiply as int64.
  > wn.arange(4):prod() --> 24

logsumexp(input) -> number
logsumexp(input, dim: Dims, keepdim?) -> Tensor
  The logarithm of the sum of exponentials, with no overflow. Integers give float32.
  > wn.tensor{{1000.0, 1000.0}}:logsumexp(2) --> {1000.6932} float32[1]

var(input) -> number
var(input, dim: Dims, unbiased?: boolean, keepdim?, {correction: number}) -> Tensor
  The variance of floats: squared deviations over the count less `correction`, which defaults to 1.
  > wn.tensor{1.0, 3.0}:var() --> 2.0

std(input) -> number
std(input, dim: Dims, unbiased?: boolean, keepdim?, {correction: number}) -> Tensor
  The standard deviation, the square root of `var`.
  > wn.tensor{1.0, 3.0}:std({correction = 0}) --> 1.0

min(input) -> number
min(input, other: Tensor) -> Tensor
min(input, dim, keepdim?) -> Tensor, Tensor
  The least element; or `minimum`; or the least values along a dimension and their positions. NaN wins.
  > wn.tensor{4, 2, 7}:min() --> 2

max(input) -> number
max(input, other: Tensor) -> Tensor
max(input, dim, keepdim?) -> Tensor, Tensor
  The greatest element; or `maximum`; or the greatest values along a dimension and their positions. NaN wins.
  > local values, positions = wn.tensor{{1, 9}, {8, 2}}:max(2)
  > positions --> {2, 1} int64[2]

amin(input) -> number
amin(input, dim: Dims, keepdim?) -> Tensor
  The least values, without their positions.
  > wn.tensor{{1, 9}, {8, 2}}:amin(2) --> {1, 2} int64[2]

amax(input) -> number
amax(input, dim: Dims, keepdim?) -> Tensor
  The greatest values, without their positions.
  > wn.tensor{{1, 9}, {8, 2}}:amax(2) --> {9, 8} int64[2]

argmin(input) -> integer
argmin(input, dim: Dims, keepdim?) -> Tensor
  The position of the first least value, in row-major order over the reduced dimensions.
  > wn.tensor{4, 2, 2}:argmin() --> 2

argmax(input) -> integer
argmax(input, dim: Dims, keepdim?) -> Tensor
  The position of the first greatest value, in row-major order over the reduced dimensions.
  > wn.tensor{4, 7, 7}:argmax() --> 2

any(input) -> boolean
any(input, dim: Dims, keepdim?) -> Tensor
  Whether some element is non-zero.
  > wn.tensor{false, true}:any() --> true

all(input) -> boolean
all(input, dim: Dims, keepdim?) -> Tensor
  Whether every element is non-zero.
  > wn.tensor{false, true}:all() --> false

count_nonzero(input) -> integer
count_nonzero(input, dim: Dims, keepdim?) -> Tensor
  How many elements are non-zero.
  > wn.tensor{3, 0, 5}:count_nonzero() --> 2

equal(input, other) -> boolean
  Whether the shapes and all the values are the same.
  > wn.arange(2):equal(wn.tensor{1, 2}) --> true

allclose(input, other, rtol?: number, atol?: number, equal_nan?: boolean) -> boolean
  Whether `isclose` holds everywhere.
  > wn.ones(2):allclose(1.05, {atol = 0.1}) --> true

cumsum(input, dim, {dtype}) -> Tensor
  The running sum along a dimension.
  > wn.arange(4):cumsum(1) --> {1, 3, 6, 10} int64[4]

cumprod(input, dim, {dtype}) -> Tensor
  The running product along a dimension.
  > wn.arange(4):cumprod(1) --> {1, 2, 6, 24} int64[4]

logcumsumexp(input, dim) -> Tensor
  The running `logsumexp` along a dimension.
  > wn.zeros(2):logcumsumexp(1) --> {0.0000, 0.6931} float32[2]

cummin(input, dim) -> Tensor, Tensor
  The least value so far along a dimension, and the position where it came last. NaN wins.
  > (wn.tensor{3, 1, 2}:cummin(1)) --> {3, 1, 1} int64[3]

cummax(input, dim) -> Tensor, Tensor
  The greatest value so far along a dimension, and the position where it came last. NaN wins.
  > local values, positions = wn.tensor{3, 1, 3}:cummax(1)
  > positions --> {1, 1, 3} int64[3]

diff(input, n?: integer, dim?, prepend?: Tensor, append?: Tensor) -> Tensor
  Each element less the one before it, n times over, along a dimension that defaults to the last.
  > wn.tensor{1, 4, 9}:diff() --> {3, 5} int64[2]

segment_reduce(input, reduce: string, lengths: Index) -> Tensor
  The "sum", "prod", "mean", "min", "max", "logsumexp", "argmin" or "argmax" of each run of rows. The lengths
  add up to `#x`, and positions are rows of x. An empty run gives 0, but 1 for "prod" and -inf for
  "logsumexp".
  > wn.arange(4):segment_reduce("sum", {lengths = {1, 0, 3}}) --> {1, 0, 9} int64[3]

softmax(input, dim, {dtype}) -> Tensor
  The exponentials of floats, scaled to sum to 1 along a dimension.
  > wn.zeros(2):softmax(1) --> {0.5000, 0.5000} float32[2]

log_softmax(input, dim, {dtype}) -> Tensor
  The logarithm of `softmax`, without its underflow.
  > wn.zeros(2):log_softmax(1) --> {-0.6931, -0.6931} float32[2]

masked_softmax(input, mask, dim) -> Tensor
  `softmax` over the elements where the mask is true, and zeros elsewhere. The mask is as for `masked_fill`.
  > wn.zeros(3):masked_softmax({true, false, true}, 1) --> {0.5000, 0.0000, 0.5000} float32[3]
]==]

return [==[
Sorting and searching

sort(input, dim?, descending?: boolean, {stable: boolean}) -> Tensor, Tensor
  The sorted values along a dimension, by default the last, and where they came from. Every order is stable,
  with NaN largest.
  > (wn.tensor{3, 1, 2}:sort({descending = true})) --> {3, 2, 1} int64[3]

argsort(input, dim?, descending?: boolean, {stable: boolean}) -> Tensor
  The positions that `sort` gives.
  > wn.tensor{30, 10, 20}:argsort() --> {2, 3, 1} int64[3]

topk(input, k: integer, dim?, largest?: boolean, sorted?: boolean) -> Tensor, Tensor
  The k largest values along a dimension, by default the last, and their positions, the most extreme first.
  > (wn.tensor{5, 9, 7}:topk(2)) --> {9, 7} int64[2]

kthvalue(input, k: integer, dim?, keepdim?) -> any, any
  The k-th smallest value along a dimension, by default the last, and its position.
  > (wn.tensor{5, 9, 7}:kthvalue(2)) --> 7

unique(input, sorted?: boolean, return_inverse?: boolean, return_counts?: boolean, dim?) -> Tensor...
  The distinct values, or slices along `dim`, ascending; then, if asked for, each one's position among them,
  and their counts.
  > wn.tensor{3, 1, 3}:unique() --> {1, 3} int64[2]

unique_consecutive(input, return_inverse?: boolean, return_counts?: boolean, dim?) -> Tensor...
  As `unique`, but it only merges equal neighbours, and does not sort.
  > wn.tensor{3, 3, 1, 3}:unique_consecutive() --> {3, 1, 3} int64[3]

isin(elements: Source, test_elements: Source, {assume_unique: boolean, invert: boolean}) -> Tensor
  A mask of the elements that are among `test_elements`, or with `invert` that are not.
  > wn.arange(3):isin{3, 1} --> {true, false, true} bool[3]

median(input) -> number
median(input, dim, keepdim?) -> Tensor, Tensor
  The middle value, or the lower of the two; along a dimension also its position. NaN wins.
  > wn.tensor{7, 1, 4, 9}:median() --> 4

quantile(input, q: Source, dim?, keepdim?, {interpolation: string}) -> any
  The value below which a share q of the floats lie. A vector q adds a first dimension. Between two values
  it takes "linear", "lower", "higher", "midpoint" or "nearest". NaN wins.
  > wn.tensor{1.0, 3.0, 9.0}:quantile{0.25, 1} --> {2.0, 9.0} float32[2]

multinomial(input, num_samples: integer, replacement?: boolean) -> Tensor
  Positions drawn at random from a vector of weights, or from each row. Weights are finite and not negative,
  and a zero is never drawn. CUDA waits for that check.
  > wn.tensor{0.0, 5.0, 0.0}:multinomial(2, true) --> {2, 2} int64[2]

bincount(input: Index, weights?: Tensor|table, minlength?: integer) -> Tensor
  Position k counts the elements that equal k, or sums their weights. Elements start at 1.
  > wn.tensor{1, 3, 3}:bincount() --> {1, 0, 2} int64[3]

bucketize(input: Source, boundaries: Tensor|table, {right: boolean}) -> Tensor
  Where each value would go among ascending boundaries: before its equals, or with `right` after them.
  > wn.tensor{5, 10, 25}:bucketize{10, 20} --> {1, 1, 3} int64[3]

searchsorted(sorted_sequence: Tensor|table, values: Source, {right: boolean, side: string,
    sorter: Index}) -> Tensor
  As `bucketize` with the arguments exchanged, and each row of values may have its own sorted row. A sequence
  that is not sorted needs its `argsort` as `sorter`.
  > wn.tensor{10, 20}:searchsorted({10, 25}, {side = "right"}) --> {2, 3} int64[2]
]==]

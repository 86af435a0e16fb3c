return [==[
Products and codebooks

matmul(input, other: Tensor) -> Tensor
  The matrix product of the last two dimensions; the others broadcast. Either may be a vector or any view.
  Both have one dtype, or are floats, which promote with no expanded copy.
  > wn.tensor{{1, 2}, {3, 4}}:matmul(wn.tensor{1, 1}) --> {3, 7} int64[2]

dot(input, other: Tensor) -> number
  `matmul` of two vectors.
  > wn.arange(3):dot(wn.arange(3)) --> 14

mv(input, vec: Tensor) -> Tensor
  `matmul` of a matrix and a vector.
  > wn.tensor{{1, 2}}:mv(wn.tensor{3, 4}) --> {11} int64[1]

mm(input, mat2: Tensor) -> Tensor
  `matmul` of two matrices.
  > wn.ones(1, 3):mm(wn.ones(3, 2)) --> {{3.0, 3.0}} float32[1, 2]

bmm(input, mat2: Tensor) -> Tensor
  `matmul` of two batches of matrices, of one batch size.
  > wn.ones(2, 1, 3):bmm(wn.ones(2, 3, 1)):flatten() --> {3.0, 3.0} float32[2]

outer(input, vec2: Tensor) -> Tensor
  The matrix of each element of one vector times each of another.
  > wn.arange(2):outer(wn.arange(3))[2] --> {2, 4, 6} int64[3]

wn.einsum(equation: string, operands...: Tensor|Tensor[]) -> any
  Products and sums in Einstein's notation, with "..." for further dimensions. Operands have one dtype, and
  the pair with the smallest product is multiplied first.
  > wn.einsum("ij,j->i", wn.tensor{{1, 2}, {3, 4}}, wn.arange(2)) --> {5, 11} int64[2]

cdist(x1: Tensor, x2: Tensor, p?: number, compute_mode?: string) -> Tensor
  The p-norm distance from each row of x1 to each of x2. As in PyTorch, p = 2 takes a matrix product above 25
  rows, which is inexact for close points; "donot_use_mm_for_euclid_dist" prevents that.
  > wn.zeros(1, 2):cdist(wn.tensor{{3.0, 4.0}}) --> {{5.0}} float32[1, 1]

cluster(input, k, {group: integer, weights: Tensor|table, hessian: Tensor, keep_zeros: boolean}) -> Tensor
  Runs k-means on floats and returns a read-only codebook view of x's shape, with one codebook, or one for
  each `group` rows. A code takes ceil(log2 k) bits up to k = 256, and 16 bits above. `weights` broadcasts to
  x and weighs each squared error. `hessian` is `inputs:t():matmul(inputs)` of a layer whose weight is x, and
  makes the error of the layer's outputs the objective. `keep_zeros` keeps exact zeros exact.
  > wn.tensor{1.0, 3.0, 10.0}:cluster(2) --> {2.0, 2.0, 10.0} float32[3] codebook view

codebook(centroids: Tensor|table, codes: Index, {group: integer}) -> Tensor
  A codebook view from its parts: `[k]` centroids, or `[groups, k]` with `group`, and codes from 1 to k.
  > wn.codebook({5.0, 7.0}, {2, 1, 2}) --> {7.0, 5.0, 7.0} float32[3] codebook view

centroids(input) -> Tensor
  A codebook view's centroids, live and writable: one write moves every weight that shares the centroid.
  > local c = wn.codebook({5.0, 7.0}, {2, 1, 2}); c:centroids()[2] = 0
  > c:sum() --> 5.0

with_centroids(input, centroids: Tensor) -> Tensor
  A codebook view that shares x's codes, with the values and dtype of other centroids of the same shape.
  > wn.codebook({5.0, 7.0}, {2, 1}):with_centroids(wn.tensor{1, 2}) --> {2, 1} int64[2] codebook view

group_size(input) -> integer?
  How many rows share each codebook, or nil if x was made without `group`. It is an error for a view whose
  rows do not take the codebooks in equal runs.
  > wn.randn(6, 8):cluster(2, {group = 4}):group_size() --> 4

codes(input) -> Tensor
  A copy of a codebook view's codes, from 1.
  > wn.tensor{9.0, 1.0, 9.0}:cluster(2):codes() --> {2, 1, 2} int64[3]

is_codebook(input) -> boolean
  Whether x is a codebook view, or a view of one.
  > wn.ones(2):is_codebook() --> false
]==]

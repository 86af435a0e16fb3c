return [==[
Views

view(input, size...) -> Tensor
  The same elements in another shape, of which one size may be -1. It is an error where that needs a copy.
  > wn.arange(6):view(-1, 2)[2] --> {3, 4} int64[2]

view_as(input, other: Tensor) -> Tensor
  A view in another tensor's shape.
  > wn.arange(2):view_as(wn.zeros(1, 2)) --> {{1, 2}} int64[1, 2]

reshape(input, shape...: Shape) -> Tensor
  As `view`, but it copies where no view exists.
  > wn.tensor{{1, 2}, {3, 4}}:t():reshape(4) --> {1, 3, 2, 4} int64[4]

flatten(input, start_dim?: integer, end_dim?: integer) -> Tensor
  Merges a run of dimensions, by default all. It copies only where no view exists.
  > wn.zeros(2, 3, 4):flatten(2):size(2) --> 12

unflatten(input, dim, sizes...: Shape) -> Tensor
  A view with one dimension split into several, of which one size may be -1.
  > wn.arange(6):unflatten(1, {-1, 2})[3] --> {5, 6} int64[2]

narrow(input, dim, start: integer, length: integer) -> Tensor
  A view of `length` consecutive slices along a dimension.
  > wn.arange(5):narrow(1, 2, 3) --> {2, 3, 4} int64[3]

select(input, dim, index: integer) -> any
  A view of one slice along a dimension, without that dimension.
  > wn.tensor{{1, 2}, {3, 4}}:select(2, 1) --> {1, 3} int64[2] strided view

squeeze(input, dim...: Dims) -> Tensor
  A view without the dimensions of size 1: all of them, or those among the given ones.
  > wn.zeros(1, 3, 1):squeeze().ndim --> 1

unsqueeze(input, dim) -> Tensor
  A view with a new dimension of size 1.
  > wn.arange(2):unsqueeze(1) --> {{1, 2}} int64[1, 2]

transpose(input, dim0: integer, dim1: integer) -> Tensor
  A view with two dimensions exchanged.
  > wn.zeros(2, 3, 4):transpose(1, 3):size(1) --> 4

t(input) -> Tensor
  A view of a matrix with rows and columns exchanged.
  > wn.tensor{{1, 2}, {3, 4}}:t()[{1, 2}] --> 3

permute(input, dims...: Dims) -> Tensor
  A view with the dimensions in the given order.
  > table.concat(wn.zeros(2, 3, 4):permute(3, 1, 2).shape, " ") --> 4 2 3

movedim(input, source: Dims, destination: Dims) -> Tensor
  A view with dimensions moved to new positions; the others keep their order.
  > table.concat(wn.zeros(2, 3, 4):movedim(1, -1).shape, " ") --> 3 4 2

expand(input, size...) -> Tensor
  A read-only view that stretches dimensions of size 1 and adds leading ones. A size of -1 stays as it is.
  > wn.tensor{7}:expand(3) --> {7, 7, 7} int64[3] strided view

expand_as(input, other: Tensor) -> Tensor
  As `expand`, to another tensor's shape.
  > wn.arange(3):expand_as(wn.zeros(2, 3)):sum() --> 12

flip(input, dims...: Dims) -> Tensor
  A view with the given dimensions reversed. PyTorch copies here.
  > wn.arange(3):flip(1) --> {3, 2, 1} int64[3] strided view

unfold(input, dimension: integer, size: integer, step: integer) -> Tensor
  A view of sliding windows along a dimension, each window in a new last dimension.
  > wn.arange(4):unfold(1, 2, 1):sum(2) --> {3, 5, 7} int64[3]

diagonal(input, offset?: integer, dim1?: integer, dim2?: integer) -> Tensor
  A view of a diagonal of two dimensions, by default the first two, as a new last dimension.
  > wn.tensor{{1, 2}, {3, 4}}:diagonal() --> {1, 4} int64[2] strided view

split(input, split_size: integer|Index, dim?) -> Tensor[]
  A list of views, of one size or of the listed sizes, along a dimension that defaults to the first.
  > wn.arange(5):split({2, 3})[2] --> {3, 4, 5} int64[3]

chunk(input, chunks: integer, dim?) -> Tensor[]
  A list of at most `chunks` views, all of one size but the last.
  > wn.arange(5):chunk(2)[2] --> {4, 5} int64[2]

unbind(input, dim?) -> any[]
  A list with the view of each slice along a dimension, by default the first.
  > wn.tensor{{1, 2}, {3, 4}}:unbind()[2] --> {3, 4} int64[2]

read_only(input) -> Tensor
  A view of all of x through which, and through whose own views and centroids, a write is an error.
  > local w = wn.ones(2):read_only()
  > (pcall(w.add_, w, 1)) --> false

lazy(input) -> Tensor
  x as an expression. Arithmetic on it is computed only when it is read, in one pass with no temporary.
  > local x = wn.arange(3); local e = x:lazy() * 2 + 1; x[1] = 10
  > e:sum() --> 33

is_lazy(value: any) -> boolean
  Whether a value is a lazy expression.
  > wn.is_lazy(wn.ones(2):lazy() + 1) --> true

index_view(input, dim, index) -> Tensor
  The slices along a dimension that an index lists, as a live view. Its copying twin is `index_select`.
  > local x = wn.arange(3); x:index_view(1, {1, 3}):mul_(10)
  > x --> {10, 2, 30} int64[3]

gather_view(input, dim, index) -> Tensor
  What `gather` would copy, as a live view.
  > local x = wn.tensor{{1, 2}, {3, 4}}; x:gather_view(2, {{2}, {1}}):zero_()
  > x:flatten() --> {1, 0, 0, 4} int64[4]

masked_view(input, mask, {mask_len: Length}) -> Tensor
  What `masked_select` would copy, as a live view: the same as `x[mask]`.
  > local x = wn.arange(3); x:masked_view(x:gt(1)):neg_()
  > x --> {1, -2, -3} int64[3]
]==]

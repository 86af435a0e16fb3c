return [==[
Writing

copy_(input, src: Source) -> Tensor
  Writes a source that broadcasts into x, from any dtype and device, and returns x.
  > wn.zeros(2):copy_(wn.arange(2)) --> {1.0, 2.0} float32[2]

fill_(input, value: Operand) -> Tensor
  Sets every element to one value, and returns x.
  > wn.arange(2):fill_(7) --> {7, 7} int64[2]

zero_(input) -> Tensor
  Sets every element to zero, and returns x.
  > wn.arange(2):zero_() --> {0, 0} int64[2]

swap(input, other: Tensor)
  Exchanges the elements of two tensors or views of one shape and dtype.
  > local x = wn.arange(4); wn.swap(x[{{1, 2}}], x[{{3, 4}}])
  > x --> {3, 4, 1, 2} int64[4]

masked_fill[_](input, mask, value: Operand) -> Tensor
  x with a value where the mask is true. The mask has x's rank, and its dimensions of size 1 broadcast.
  > wn.arange(3):masked_fill({false, true, false}, 0) --> {1, 0, 3} int64[3]

masked_scatter[_](input, mask, source: Source) -> Tensor
  The inverse of `masked_select`: the source's elements go, in order, to where the mask is true.
  > wn.arange(3):masked_scatter({true, false, true}, {8, 9}) --> {8, 2, 9} int64[3]

scatter[_](input, dim, index, src: Source) -> Tensor
  The inverse of `gather`. Among repeated positions the last wins.
  > wn.arange(3):scatter(1, {3, 1}, {8, 9}) --> {9, 2, 8} int64[3]

scatter_add[_](input, dim, index, src: Source) -> Tensor
  As `scatter`, but it adds, so repeated positions accumulate.
  > wn.arange(3):scatter_add(1, {1, 1}, {10, 20}) --> {31, 2, 3} int64[3]

scatter_reduce[_](input, dim, index, src: Source, reduce: string, {include_self: boolean}) -> Tensor
  As `scatter`, combining by "sum", "prod", "mean", "amin" or "amax". With `include_self = false` the old
  value of a selected position does not count. Floats are as accurate as in `sum`, and are rounded once.
  A mean of integers is floored, and never wraps.
  > wn.arange(3):scatter_reduce(1, {1, 1}, {9, 5}, "amax") --> {9, 2, 3} int64[3]

index_copy[_](input, dim, index, source: Source) -> Tensor
  The inverse of `index_select`: the source's slices go to the listed positions of a dimension.
  > wn.arange(3):index_copy(1, {3, 1}, {8, 9}) --> {9, 2, 8} int64[3]

index_fill[_](input, dim, index, value: Source) -> Tensor
  x with a value in the listed positions of a dimension.
  > wn.arange(3):index_fill(1, {1, 3}, 0) --> {0, 2, 0} int64[3]

index_add[_](input, dim, index, source: Source, {alpha: Operand}) -> Tensor
  Adds the source's slices, times `alpha`, to the listed positions of a dimension. Repeated ones accumulate.
  > wn.arange(3):index_add(1, {2, 2}, {10, 20}) --> {1, 32, 3} int64[3]

index_put[_](input, indices: Tensor[], values: Source, accumulate?: boolean) -> Tensor
  `x[indices] = values`, with an index or a mask for each leading dimension. With `accumulate` it adds, and
  repeated positions get the sum.
  > wn.arange(3):index_put({wn.tensor{2, 2}}, 10, true) --> {1, 22, 3} int64[3]

index_reduce[_](input, dim, index, source: Source, reduce: string, {include_self: boolean}) -> Tensor
  As `index_add`, combining in any of the ways of `scatter_reduce`.
  > wn.arange(3):index_reduce(1, {2, 2}, {3, 4}, "prod") --> {1, 24, 3} int64[3]
]==]

return [==[
Selection

masked_select(input, mask, {mask_len: Length}) -> Tensor
  A dense copy of the elements where the mask is true, `[count, rest...]`. The mask's shape equals x's leading
  dimensions. `mask_len` is the count, if known, and a wrong one is an error.
  > wn.tensor{5, 6, 7}:masked_select{true, false, true} --> {5, 7} int64[2]

masked_select_bound(input, mask, bound: Length) -> Tensor, Tensor
  As `masked_select`, but zero-padded or cut to `bound` rows, and the true count as a one-element tensor.
  > local rows, count = wn.tensor{5, 6}:masked_select_bound({false, true}, 3)
  > rows --> {6, 0, 0} int64[3]
  > count:item() --> 1

index_select(input, dim, index) -> Tensor
  A dense copy of the slices along a dimension that an index lists.
  > wn.tensor{5, 6, 7}:index_select(1, {3, 1, -1}) --> {7, 5, 7} int64[3]

gather(input, dim, index) -> Tensor
  A dense copy in the index's shape: for each element, the index replaces the position along `dim`.
  > wn.tensor{{1, 2}, {3, 4}}:gather(2, {{2}, {1}}):flatten() --> {2, 3} int64[2]

take(input, index) -> Tensor
  A copy of the elements at row-major positions, in the index's shape.
  > wn.tensor{{5, 6}, {7, 8}}:take{1, 4} --> {5, 8} int64[2]

take_along_dim(input, indices: Index, dim?) -> Tensor
  As `gather`, but x and the indices broadcast. Without `dim` both are flattened.
  > local x = wn.tensor{30, 10, 20}
  > x:take_along_dim(x:argsort(), 1) --> {10, 20, 30} int64[3]

wn.where(condition: Mask|boolean, input: Operand, other) -> Tensor
x:where[_](input, condition: Mask|boolean, other) -> Tensor
  The input where the condition is true, and `other` elsewhere. All three broadcast.
  > wn.where({true, false}, wn.arange(2), 0) --> {1, 0} int64[2]

nonzero(input: Mask, {out_len: Length}) -> Tensor...
  The positions of the non-zero elements, one vector per dimension as in NumPy. NaN counts and -0.0 does not.
  > local rows, columns = wn.tensor{{0, 1}, {1, 0}}:nonzero()
  > columns --> {2, 1} int64[2]

argwhere(input: Mask, {out_len: Length}) -> Tensor
  The positions of the non-zero elements as one `[count, ndim]` tensor.
  > wn.tensor{{0, 1}, {0, 0}}:argwhere() --> {{1, 2}} int64[1, 2]

nonzero_static(input: Mask, size: Length, {fill_value: integer}) -> Tensor, Tensor
  As `argwhere`, but padded or cut to `size` rows, and the true count. The default fill, 0, is no position.
  > wn.tensor{0, 9}:nonzero_static(2):flatten() --> {2, 0} int64[2]

sequence_mask(lengths: Index, maxlen?: Length) -> Tensor
  A bool `[batch..., maxlen]` that is true for the first `length` steps of each sequence. `maxlen` defaults to
  the largest length, and longer ones clip.
  > wn.sequence_mask({1, 3})[1] --> {true, false, false} bool[3]

sequence_mask_time_major(lengths: Index, maxlen?: Length) -> Tensor
  As `sequence_mask`, but `[maxlen, batch...]`.
  > wn.sequence_mask_time_major({1, 3})[2] --> {false, true} bool[2]

unravel_index(indices: Index|integer, shape...: Shape) -> any...
  Turns row-major positions in a shape into coordinates, one result per dimension.
  > local row, column = wn.unravel_index(6, {2, 4})
  > row * 10 + column --> 22

repeat_interleave(input: Index, repeats?: Index|integer, dim?, {output_size: Length}) -> Tensor
  A copy with each slice of `dim`, or each element, repeated. Given only a vector of counts, it repeats their
  positions. `output_size` is the total, if known.
  > wn.tensor{5, 6}:repeat_interleave{2, 1} --> {5, 5, 6} int64[3]
]==]

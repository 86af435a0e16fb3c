return [==[
Packed sequences

pack(input, lengths: Index, {total: Length}) -> Tensor
  A view of the real rows of a padded `[batch, time, ...]`, as `[total, ...]`. A length beyond the time is an
  error. `total` is the sum of the lengths.
  > wn.tensor{{1, 2, 0}, {3, 0, 0}}:pack{2, 1} --> {1, 2, 3} int64[3] indexed view

unpack(input, lengths: Index, {maxlen: Length, fill_value: Operand}) -> Tensor
  The padded copy of packed rows, `[batch, maxlen, ...]`. `maxlen` defaults to the largest length, and
  `fill_value` to 0.
  > wn.tensor{1, 2, 3}:unpack{2, 1}[2] --> {3, 0} int64[2]

wn.segment_ids(lengths: Index, {total: Length}) -> Tensor
  The segment of each packed row.
  > wn.segment_ids{2, 0, 1} --> {1, 1, 3} int64[3]

wn.segment_positions(lengths: Index, {total: Length}) -> Tensor
  The position of each packed row within its segment.
  > wn.segment_positions{2, 0, 1} --> {1, 2, 1} int64[3]

group_by(keys: Tensor|table) -> Tensor, Tensor, Tensor
  For a vector of keys: an order such that `x[order]` is x packed by key, stably; the groups' lengths; and the
  distinct keys, ascending. CUDA waits for their number.
  > (wn.group_by{7, 5, 7, 5}) --> {2, 4, 1, 3} int64[4]

segment_expand(input, lengths: Index, {total: Length}) -> Tensor
  A view that repeats row s for each row of segment s.
  > wn.tensor{5, 6}:segment_expand{1, 2}:clone() --> {5, 6, 6} int64[3]

segment_softmax(input, lengths: Index) -> Tensor
  `softmax` along dimension 1, within each segment.
  > wn.zeros(3):segment_softmax{2, 1} --> {0.5000, 0.5000, 1.0000} float32[3]

segment_log_softmax(input, lengths: Index) -> Tensor
  `log_softmax` along dimension 1, within each segment.
  > wn.zeros(3):segment_log_softmax{2, 1} --> {-0.6931, -0.6931, 0.0000} float32[3]

segment_cumsum(input, lengths: Index) -> Tensor
  `cumsum` along dimension 1, starting again at each segment.
  > wn.tensor{1, 2, 3, 4}:segment_cumsum{2, 2} --> {1, 3, 3, 7} int64[4]

segment_argsort(input, lengths: Index, {descending: boolean}) -> Tensor
  `argsort` along dimension 1, within each segment. Positions are rows of x.
  > wn.tensor{9, 8, 2, 1}:segment_argsort{2, 2} --> {2, 1, 4, 3} int64[4]

wn.packed_attention(q: Tensor, k: Tensor, v: Tensor, lengths: Index, {key_lengths: Index,
    is_causal: boolean, scale: number}) -> Tensor
  Attention within each sequence, of `[total, heads, width]`. k and v may have a divisor of q's heads, and
  their own `key_lengths`. Causal masks align at the ends, and a query that sees no key gives zeros. `scale`
  defaults to 1 / sqrt(width).
  > local x = wn.tensor{1.0, 3.0, 7.0}:view(3, 1, 1)
  > wn.packed_attention(x * 0, x, x, {2, 1}):flatten() --> {2.0, 2.0, 7.0} float32[3]
]==]

return [==[
Layers and losses

linear(input, weight: Tensor, bias?: Tensor, {int8: boolean}) -> Tensor
  `[..., inputs]` times the transpose of a weight `[outputs, inputs]`, plus a bias. `int8` allows a faster
  product with a codebook, which rounds inputs and centroids to bytes; docs/clustering.md says when.
  > wn.linear(wn.ones(3), wn.ones(2, 3), wn.tensor{0.0, 1.0}) --> {3.0, 4.0} float32[2]

layer_norm(input, normalized_shape: Shape, weight?: Tensor, bias?: Tensor, eps?: number) -> Tensor
  `(x - mean) / sqrt(variance + eps) * weight + bias` over the last dimensions, whose sizes are
  `normalized_shape`. `eps` defaults to 1e-5.
  > wn.tensor{1.0, 5.0}:layer_norm(2, {eps = 0}) --> {-1.0, 1.0} float32[2]

rms_norm(input, normalized_shape: Shape, weight?: Tensor, eps?: number) -> Tensor
  `x / sqrt(mean(x^2) + eps) * weight` over the last dimensions. `eps` defaults to float32's epsilon, or to
  float64's for float64.
  > wn.tensor{-3.0, 3.0}:rms_norm(2, {eps = 0}) --> {-1.0, 1.0} float32[2]

conv1d(input, weight: Tensor, bias?: Tensor, stride?: Shape, padding?: Shape|string, dilation?: Shape,
    groups?: integer) -> Tensor
  Slides a weight `[outputs, channels / groups, width]` along `[batch, channels, length]`, or along one such
  item. `padding` is the zeros at each end, "valid" or "same".
  > wn.tensor{{1.0, 2.0, 4.0}}:conv1d(wn.tensor{{{-1.0, 1.0}}}) --> {{1.0, 2.0}} float32[1, 2]

scaled_dot_product_attention(query: Tensor, key: Tensor, value: Tensor, attn_mask?: Tensor,
    dropout_p?: number, is_causal?: boolean, {scale: number, enable_gqa: boolean}) -> Tensor
  Attention over `[..., heads, length, width]`. A mask is true where a query may look, or is added to the
  scores, and a query that sees no key gives zeros. With `is_causal`, query i sees keys 1 to i. With
  `enable_gqa`, key and value may have fewer heads.
  > local q, v = wn.zeros(2, 1), wn.tensor{{2.0}, {4.0}}
  > wn.scaled_dot_product_attention(q, q, v, {is_causal = true}):flatten() --> {2.0, 3.0} float32[2]

dropout(input, p?: number, training?: boolean, inplace?: boolean) -> Tensor
  Zeroes each element with probability p, by default 0.5, and divides the others by 1 - p. With
  `training = false` it returns x itself.
  > wn.ones(1000):dropout(0.75):max() --> 4.0

one_hot(input: Source, num_classes?: integer) -> Tensor
  An int64 `[..., num_classes]` with a 1 at each label. Labels start at 1. `num_classes` defaults to the
  largest, for which CUDA waits.
  > wn.one_hot({2}, 3) --> {{0, 1, 0}} int64[1, 3]

cross_entropy(input, target: Source, weight?: Tensor, {ignore_index: integer, reduction: string,
    label_smoothing: number}) -> any
  The loss of logits `[batch, classes, ...]` against labels from 1, or against probabilities of the same
  shape. Labels equal to `ignore_index`, by default -100, do not count; any other below 1 is an error.
  `reduction` is "mean", "sum" or "none", and a mean over no labels is 0.
  > wn.zeros(2, 4):cross_entropy({3, -100}, {reduction = "none"}) --> {1.3863, 0.0000} float32[2]

nll_loss(input, target: Source, weight?: Tensor, {ignore_index: integer, reduction: string}) -> any
  As `cross_entropy` with labels, but of log-probabilities.
  > wn.tensor{{-1.0, -2.0}, {-3.0, -4.0}}:nll_loss{2, 1} --> 2.5
]==]

/* Packed sequences: the rows of a batch of sequences one after another, with no padding. Each sequence is a
 * segment. `lengths` is an integer vector that adds up to the first size of the tensor; it may be on the CPU
 * beside a tensor on CUDA. Results are dense, and nothing here waits for CUDA. */
#ifndef WINNOW_PACKED_H
#define WINNOW_PACKED_H

#include "types.h"

WN_BEGIN_DECLARATIONS

/* As wn_softmax, wn_log_softmax and wn_cumsum along dimension 1, within each segment. */
WN_API wn_tensor *wn_segment_softmax(wn_context *cx, const wn_tensor *x, const wn_tensor *lengths);
WN_API wn_tensor *wn_segment_log_softmax(wn_context *cx, const wn_tensor *x, const wn_tensor *lengths);
WN_API wn_tensor *wn_segment_cumsum(wn_context *cx, const wn_tensor *x, const wn_tensor *lengths);

/* softmax(scale * q times k transposed) times v, for each head of each segment. All are [rows, heads, width],
 * of one float dtype. k and v may have a divisor of q's heads, and v may have its own width.
 * If `key_lengths` is NULL it is `lengths`, and if `scale` is NULL it is 1 / sqrt(q's width). Causal masks
 * align at the ends of a segment, and a query that sees no key gives zeros. */
WN_API wn_tensor *wn_packed_attention(wn_context *cx, const wn_tensor *q, const wn_tensor *k,
                                      const wn_tensor *v, const wn_tensor *lengths,
                                      const wn_tensor *key_lengths, bool is_causal, const double *scale);

WN_END_DECLARATIONS

#endif

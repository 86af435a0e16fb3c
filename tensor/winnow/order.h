/* Sorting, ranking and counting. Every order is stable, with NaN largest and -0.0 equal to 0.0.
 * A `wn_tensor **` receives a further result, or NULL on failure; pass NULL to do without it. */
#ifndef WINNOW_ORDER_H
#define WINNOW_ORDER_H

#include "types.h"

WN_BEGIN_DECLARATIONS

WN_API wn_tensor *wn_sort(wn_context *cx, const wn_tensor *x, int64_t dim, bool descending,
                          wn_tensor **positions);
WN_API wn_tensor *wn_argsort(wn_context *cx, const wn_tensor *x, int64_t dim, bool descending);

/* The k largest, or smallest, values, the most extreme first. */
WN_API wn_tensor *wn_topk(wn_context *cx, const wn_tensor *x, int64_t k, int64_t dim, bool largest,
                          wn_tensor **positions);

/* The k-th smallest value, counted from 1. */
WN_API wn_tensor *wn_kthvalue(wn_context *cx, const wn_tensor *x, int64_t k, int64_t dim, bool keepdim,
                              wn_tensor **positions);

/* The distinct values, ascending; each NaN is distinct. `inverse` has x's shape and holds each element's
 * position among them, and `counts` how often each occurs. Waits for CUDA. */
WN_API wn_tensor *wn_unique(wn_context *cx, const wn_tensor *x, wn_tensor **inverse, wn_tensor **counts);

/* Position k counts the elements of the vector x that equal k, or sums their `weights` unless that is NULL.
 * Elements are at least 1, and the result has at least `minlength` positions. Waits for CUDA. */
WN_API wn_tensor *wn_bincount(wn_context *cx, const wn_tensor *x, const wn_tensor *weights,
                              int64_t minlength);

/* Where each value would go among ascending ones: before its equals, or after them if `right`. `sorted` is a
 * vector, or has the leading dimensions of `values` and one sorted row for each of their rows. */
WN_API wn_tensor *wn_searchsorted(wn_context *cx, const wn_tensor *sorted, const wn_tensor *values,
                                  bool right);

/* The same for a vector of boundaries. */
WN_API wn_tensor *wn_bucketize(wn_context *cx, const wn_tensor *x, const wn_tensor *boundaries, bool right);

/* A dense copy with each slice of `dim` repeated; with WN_ABSENT, each element of the flattened x. `repeats`
 * is one count, or one for each slice. `output_size`, their total, may be WN_ABSENT; giving it spares CUDA
 * its wait. */
WN_API wn_tensor *wn_repeat_interleave(wn_context *cx, const wn_tensor *x, const wn_tensor *repeats,
                                       int64_t dim, int64_t output_size);

/* Each position k of the vector `repeats`, repeats[k] times. */
WN_API wn_tensor *wn_repeat_positions(wn_context *cx, const wn_tensor *repeats, int64_t output_size);

WN_END_DECLARATIONS

#endif

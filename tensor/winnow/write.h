/* Writes. Sources, indices and masks are read before anything is written, and a failed write changes nothing.
 * A source is a tensor or a wn_number; it broadcasts and is cast to the target's dtype. */
#ifndef WINNOW_WRITE_H
#define WINNOW_WRITE_H

#include "view.h"

WN_BEGIN_DECLARATIONS

/* The source may be on another device. */
WN_API bool wn_copy(wn_context *cx, wn_tensor *target, const wn_tensor *source);
WN_API bool wn_fill(wn_context *cx, wn_tensor *target, wn_scalar value);

/* Writes the element at one position per dimension. */
WN_API bool wn_set(wn_context *cx, wn_tensor *x, const int64_t *positions, wn_scalar value);

/* x[{keys...}] = source. Among repeated positions the last wins. */
WN_API bool wn_assign(wn_context *cx, wn_tensor *x, int count, const wn_key *keys, const wn_tensor *source);

/* Exchanges the elements of two tensors of one shape and dtype. */
WN_API bool wn_swap(wn_context *cx, wn_tensor *a, wn_tensor *b);

/* The mask has x's rank; its dimensions of size 1 broadcast. */
WN_API bool wn_masked_fill(wn_context *cx, wn_tensor *x, const wn_tensor *mask, const wn_tensor *value);

/* The inverse of wn_masked_select: the source's elements, in row-major order, go to the selected positions.
 */
WN_API bool wn_masked_scatter(wn_context *cx, wn_tensor *x, const wn_tensor *mask, const wn_tensor *source);

/* How a scattered value meets the one in its place. */
typedef enum wn_combine {
    WN_COMBINE_REPLACE = 0,
    WN_COMBINE_SUM = 1,
    WN_COMBINE_PROD = 2,
    WN_COMBINE_MIN = 3,
    WN_COMBINE_MAX = 4,
    WN_COMBINE_MEAN = 5,
    /* For wn_segment_reduce only. */
    WN_COMBINE_LOGSUMEXP = 6,
    WN_COMBINE_ARGMIN = 7,
    WN_COMBINE_ARGMAX = 8
} wn_combine;

/* Combines the source into the positions that wn_gather_view, or wn_index_view, selects. Without
 * `include_self` the old value of a selected position does not count. */
WN_API bool wn_scatter(wn_context *cx, wn_tensor *x, int64_t dim, const wn_tensor *index,
                       const wn_tensor *source, wn_combine how, bool include_self);
WN_API bool wn_index_scatter(wn_context *cx, wn_tensor *x, int64_t dim, const wn_tensor *index,
                             const wn_tensor *source, wn_combine how, bool include_self);

WN_END_DECLARATIONS

#endif

/* Cutting a tensor along a dimension into views. The pieces come one at a time, so that their taker can own
 * each as it is made. Not public. */
#ifndef WN_INTERNAL_SPLIT_H
#define WN_INTERNAL_SPLIT_H

#include "winnow/types.h"

/* It borrows `x` and `lengths`. */
typedef struct wn_cut {
    const wn_tensor *x;
    int64_t dim, size, count;
    int64_t length; /* of all but the last, unless there are `lengths` */
    const int64_t *lengths;
    bool drops_dim;
    int64_t taken, done; /* pieces, and positions of the dimension */
} wn_cut;

/* Each checks its arguments and starts a cut, as PyTorch's function of that name has it. */
WN_API bool wn_split(wn_context *cx, wn_cut *cut, const wn_tensor *x, int64_t dim, int64_t length);
WN_API bool wn_split_with_sizes(wn_context *cx, wn_cut *cut, const wn_tensor *x, int64_t dim, int64_t count,
                                const int64_t *lengths);
WN_API bool wn_chunk(wn_context *cx, wn_cut *cut, const wn_tensor *x, int64_t dim, int64_t chunks);
WN_API bool wn_unbind(wn_context *cx, wn_cut *cut, const wn_tensor *x, int64_t dim);

/* To be called cut->count times. */
WN_API wn_tensor *wn_next_piece(wn_context *cx, wn_cut *cut);

#endif

/* A selection of at most 128 rows on the host is done in one loop, with no indexer, bitmap or iterator, which
 * would cost more than the copying does. Each function gives NULL, 0 or false for whatever it does not serve,
 * bad input included, and leaves that to the general path. */
#ifndef WN_VIEW_SMALL_SELECTION_H
#define WN_VIEW_SMALL_SELECTION_H

#include "core/tensor.h"

/* The rows of x at an int64 vector's positions. */
wn_tensor *wn_small_index_select(wn_context *cx, const wn_tensor *x, const wn_tensor *index);

/* The same as a view. */
wn_tensor *wn_small_view(wn_context *cx, const wn_tensor *x, const wn_tensor *index);

/* In the next two the mask must fit x. */
wn_tensor *wn_small_masked_select(wn_context *cx, const wn_tensor *x, const wn_tensor *mask);

/* Writes one element, of x's dtype, at the true positions. The caller records the write. */
bool wn_small_masked_fill(const wn_tensor *x, const wn_tensor *mask, const wn_cell *value);

/* As wn_nonzero. */
int wn_small_nonzero(wn_context *cx, const wn_tensor *x, wn_tensor **vectors);

#endif

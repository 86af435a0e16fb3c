/* The views of an expression that are not strided. Each is the same view of every leaf. */
#ifndef WN_LAZY_VIEWS_H
#define WN_LAZY_VIEWS_H

#include "lazy/expression.h"
#include "winnow/view.h"

/* The shape has as many elements as x. If some leaf has no view of that shape, x is evaluated. */
wn_tensor *wn_expression_reshape(wn_context *cx, const wn_tensor *x, int ndim, const int64_t *shape);

wn_tensor *wn_expression_index(wn_context *cx, const wn_tensor *x, int count, const wn_key *keys);

/* `view` is wn_index_view or wn_gather_view. */
typedef wn_tensor *wn_view_along(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_tensor *index);
wn_tensor *wn_expression_along(wn_context *cx, const wn_tensor *x, wn_view_along *view, int64_t dim,
                               const wn_tensor *index);

/* As wn_bitmap_view, which takes over the bitmap. */
wn_tensor *wn_expression_rows(wn_context *cx, const wn_tensor *x, int dims, const wn_map *bitmap);

#endif

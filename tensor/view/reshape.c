/* The same elements in the same row-major order, in another shape. */
#include "winnow/view.h"

#include "lazy/views.h"
#include "view/dense.h"

#include <inttypes.h>

/* Checks the shape against x and fills in a size of -1. */
static bool complete_shape(wn_context *cx, const wn_tensor *x, int ndim, const int64_t *shape,
                           int64_t *sizes) {
    if (!wn_given_lazy(cx, x) || !wn_check_rank(cx, ndim) || (ndim && !wn_given(cx, shape))) return false;
    int open = -1;
    for (int d = 0; d < ndim; d++) {
        if (shape[d] == -1 && open >= 0) {
            return wn_fail(cx, WN_ERROR_ARGUMENT, "shape %s has more than one size of -1",
                           wn_show_sizes(ndim, shape).text);
        }
        if (shape[d] == -1) open = d;
        sizes[d] = open == d ? 1 : shape[d];
    }
    if (!wn_check_shape(cx, ndim, sizes)) return false;
    int64_t known = 1, count = wn_numel(x);
    for (int d = 0; d < ndim; d++) known *= sizes[d];
    if (open >= 0 ? known == 0 || count % known != 0 : known != count) {
        return wn_fail(cx, WN_ERROR_ARGUMENT, "shape %s does not fit the %" PRId64 " elements of %s",
                       wn_show_sizes(ndim, shape).text, count, wn_show_shape(x).text);
    }
    if (open >= 0) sizes[open] = count / known;
    return true;
}

static wn_tensor *reshape(wn_context *cx, const wn_tensor *x, int ndim, const int64_t *shape, bool may_copy) {
    int64_t sizes[WN_MAX_DIMS] = {0};
    if (!complete_shape(cx, x, ndim, shape, sizes)) return NULL;
    if (x->node) return wn_expression_reshape(cx, x, ndim, sizes);
    wn_layout layout;
    wn_layout_copy(&layout, wn_layout_of(x));
    if (wn_layout_reshape(&layout, ndim, sizes)) return wn_tensor_view(cx, x, &layout, false);
    if (!may_copy) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT,
                            "this %s is not laid out so that it has a view of shape %s; reshape copies it",
                            wn_show_shape(x).text, wn_show_sizes(ndim, sizes).text);
    }
    WN_OWNED wn_tensor *copy = wn_clone(cx, x);
    wn_layout_dense(&layout, ndim, sizes);
    return copy ? wn_tensor_view(cx, copy, &layout, false) : NULL;
}

wn_tensor *wn_view(wn_context *cx, const wn_tensor *x, int ndim, const int64_t *shape) {
    return reshape(cx, x, ndim, shape, false);
}

wn_tensor *wn_reshape(wn_context *cx, const wn_tensor *x, int ndim, const int64_t *shape) {
    return reshape(cx, x, ndim, shape, true);
}

wn_tensor *wn_flatten(wn_context *cx, const wn_tensor *x, int64_t first_dim, int64_t last_dim) {
    int first, last;
    if (!wn_given_lazy(cx, x) || !wn_resolve_dim(cx, first_dim, wn_ndim(x), &first)) return NULL;
    if (!wn_resolve_dim(cx, last_dim, wn_ndim(x), &last)) return NULL;
    if (first > last) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "the first dimension, %d, comes after the last, %d",
                            first + 1, last + 1);
    }
    int64_t shape[WN_MAX_DIMS] = {1};
    int ndim = 0;
    for (int d = 0; d < wn_ndim(x); d++) {
        if (d > first && d <= last) {
            shape[first] *= wn_shape(x)[d];
        } else {
            shape[ndim++] = wn_shape(x)[d];
        }
    }
    return wn_reshape(cx, x, ndim ? ndim : 1, shape);
}

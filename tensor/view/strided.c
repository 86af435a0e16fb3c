/* The views that only change offsets and strides. */
#include "winnow/view.h"

#include "lazy/expression.h"
#include "view/operand.h"

#include <inttypes.h>

/* Copies x's layout for editing and resolves one of its dimensions. */
static bool begin(wn_context *cx, const wn_tensor *x, int64_t dim, wn_layout *layout, int *resolved) {
    if (!wn_given_lazy(cx, x) || !wn_resolve_dim(cx, dim, wn_ndim(x), resolved)) return false;
    wn_layout_copy(layout, wn_layout_of(x));
    return true;
}

/* Adds to one dimension's step that of another, which may be in another layout with the same maps. */
static void add_step(wn_layout *to, int at, const wn_layout *from, int dim) {
    to->strides[at] += from->strides[dim];
    for (int t = 0; t < from->term_count; t++) to->terms[t].strides[at] += from->terms[t].strides[dim];
}

wn_tensor *wn_narrow(wn_context *cx, const wn_tensor *x, int64_t dim, int64_t start, int64_t length) {
    int d;
    if (!wn_check_has_dims(cx, x) || !wn_resolve_dim(cx, dim, wn_layout_of(x)->ndim, &d)) return NULL;
    int64_t size = wn_layout_of(x)->shape[d], first = size;
    /* An empty part may start just past the end. */
    if (start != size + 1 && !wn_resolve_position(cx, start, size, d, &first)) return NULL;
    if (length < 0 || length > size - first) {
        return wn_fail_null(cx, WN_ERROR_INDEX,
                            "length %" PRId64 " from position %" PRId64
                            " does not fit dimension %d of size %" PRId64,
                            length, start, d + 1, size);
    }
    wn_layout layout;
    wn_layout_copy(&layout, wn_layout_of(x));
    wn_layout_slice(&layout, d, first, length, 1);
    return wn_strided_view(cx, x, &layout, false);
}

wn_tensor *wn_select(wn_context *cx, const wn_tensor *x, int64_t dim, int64_t position) {
    int d;
    int64_t index;
    if (!wn_check_has_dims(cx, x) || !wn_resolve_dim(cx, dim, wn_layout_of(x)->ndim, &d) ||
        !wn_resolve_position(cx, position, wn_layout_of(x)->shape[d], d, &index))
        return NULL;
    wn_layout layout;
    wn_layout_copy(&layout, wn_layout_of(x));
    wn_layout_slice(&layout, d, index, 1, 1);
    wn_layout_remove(&layout, d);
    return wn_strided_view(cx, x, &layout, false);
}

wn_tensor *wn_squeeze(wn_context *cx, const wn_tensor *x, int count, const int64_t *dims) {
    uint32_t listed;
    if (!wn_given_lazy(cx, x) || !wn_resolve_dims(cx, count, dims, wn_ndim(x), &listed)) return NULL;
    if (count <= 0 && !dims) listed = UINT32_MAX;
    const wn_layout *old = wn_layout_of(x);
    wn_layout layout;
    wn_layout_begin(&layout, old);
    for (int d = 0; d < old->ndim; d++) {
        if (old->shape[d] != 1 || !(listed >> d & 1)) wn_layout_append(&layout, old, d);
    }
    return wn_strided_view(cx, x, &layout, false);
}

wn_tensor *wn_unsqueeze(wn_context *cx, const wn_tensor *x, int64_t dim) {
    int d;
    if (!wn_given_lazy(cx, x) || !wn_check_rank(cx, wn_ndim(x) + 1)) return NULL;
    if (!wn_resolve_dim(cx, dim, wn_ndim(x) + 1, &d)) return NULL;
    wn_layout layout;
    wn_layout_copy(&layout, wn_layout_of(x));
    wn_layout_insert(&layout, d, 1);
    /* The stride is never used, but users compare it with PyTorch's. */
    layout.strides[d] = layout.term_count     ? 0
                        : d + 1 < layout.ndim ? layout.shape[d + 1] * layout.strides[d + 1]
                                              : 1;
    return wn_strided_view(cx, x, &layout, false);
}

wn_tensor *wn_transpose(wn_context *cx, const wn_tensor *x, int64_t dim_a, int64_t dim_b) {
    wn_layout layout;
    int a, b, order[WN_MAX_DIMS];
    if (!begin(cx, x, dim_a, &layout, &a) || !wn_resolve_dim(cx, dim_b, layout.ndim, &b)) return NULL;
    for (int d = 0; d < layout.ndim; d++) order[d] = d == a ? b : d == b ? a : d;
    wn_layout_permute(&layout, order);
    return wn_strided_view(cx, x, &layout, false);
}

wn_tensor *wn_permute(wn_context *cx, const wn_tensor *x, int count, const int64_t *dims) {
    if (!wn_given_lazy(cx, x)) return NULL;
    if (count != wn_ndim(x)) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "the order lists %d dimensions, but shape %s has %d",
                            count, wn_show_shape(x).text, wn_ndim(x));
    }
    uint32_t listed;
    if (!wn_resolve_dims(cx, count, dims, count, &listed)) return NULL;
    wn_layout layout;
    wn_layout_begin(&layout, wn_layout_of(x));
    for (int d = 0; d < count; d++)
        wn_layout_append(&layout, wn_layout_of(x), (int)wn_from_position(dims[d], count));
    return wn_strided_view(cx, x, &layout, false);
}

wn_tensor *wn_expand(wn_context *cx, const wn_tensor *x, int ndim, const int64_t *shape) {
    if (!wn_given_lazy(cx, x) || !wn_check_rank(cx, ndim) || (ndim && !wn_given(cx, shape))) return NULL;
    int64_t sizes[WN_MAX_DIMS];
    int added = ndim - wn_ndim(x);
    for (int d = 0; d < ndim; d++)
        sizes[d] = shape[d] == -1 && d >= added ? wn_shape(x)[d - added] : shape[d];
    if (!wn_check_shape(cx, ndim, sizes)) return NULL;
    wn_layout layout;
    wn_layout_copy(&layout, wn_layout_of(x));
    if (!wn_layout_broadcast(&layout, ndim, sizes)) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT,
                            "cannot expand %s to %s: only sizes of 1 can change, aligned from the right",
                            wn_show_shape(x).text, wn_show_sizes(ndim, shape).text);
    }
    return wn_strided_view(cx, x, &layout, wn_layout_numel(&layout) > wn_numel(x));
}

wn_tensor *wn_flip(wn_context *cx, const wn_tensor *x, int count, const int64_t *dims) {
    uint32_t listed;
    if (!wn_given_lazy(cx, x) || !wn_resolve_dims(cx, count, dims, wn_ndim(x), &listed)) return NULL;
    wn_layout layout;
    wn_layout_copy(&layout, wn_layout_of(x));
    for (int d = 0; d < layout.ndim; d++) {
        if (listed >> d & 1) wn_layout_slice(&layout, d, layout.shape[d] - 1, layout.shape[d], -1);
    }
    return wn_strided_view(cx, x, &layout, false);
}

wn_tensor *wn_unfold(wn_context *cx, const wn_tensor *x, int64_t dim, int64_t size, int64_t step) {
    wn_layout layout;
    int d;
    if (!begin(cx, x, dim, &layout, &d) || !wn_check_rank(cx, layout.ndim + 1)) return NULL;
    int64_t length = layout.ndim ? layout.shape[d] : 1;
    if (size < 0 || size > length || step < 1) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT,
                            "windows of size %" PRId64 " and step %" PRId64
                            " do not fit: the size must be from 0 to %" PRId64 " and the step at least 1",
                            size, step, length);
    }
    wn_layout_append_constant(&layout, size);
    if (layout.ndim > 1) {
        add_step(&layout, layout.ndim - 1, wn_layout_of(x), d);
        wn_layout_slice(&layout, d, 0, (length - size) / step + 1, step);
    }
    if (!wn_check_shape(cx, layout.ndim, layout.shape)) return NULL;
    return wn_strided_view(cx, x, &layout, step < size);
}

wn_tensor *wn_diagonal(wn_context *cx, const wn_tensor *x, int64_t offset, int64_t dim_a, int64_t dim_b) {
    wn_layout square, layout;
    int a, b;
    if (!begin(cx, x, dim_a, &square, &a) || !wn_resolve_dim(cx, dim_b, square.ndim, &b)) return NULL;
    if (a == b)
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "a diagonal needs two dimensions, but both are %d", a + 1);
    offset = wn_max(-WN_MAX_ELEMENTS, wn_min(offset, WN_MAX_ELEMENTS));
    int64_t first_a = wn_max(0, -offset), first_b = wn_max(0, offset);
    int64_t length = wn_max(0, wn_min(square.shape[a] - first_a, square.shape[b] - first_b));
    wn_layout_slice(&square, a, first_a, length, 1);
    wn_layout_slice(&square, b, first_b, length, 1);
    wn_layout_begin(&layout, &square);
    for (int d = 0; d < square.ndim; d++) {
        if (d != a && d != b) wn_layout_append(&layout, &square, d);
    }
    wn_layout_append(&layout, &square, a);
    add_step(&layout, layout.ndim - 1, &square, b);
    return wn_strided_view(cx, x, &layout, false);
}

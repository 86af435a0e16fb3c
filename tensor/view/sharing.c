/* Most questions of sharing are settled by strides alone; the backend looks at addresses for the rest. */
#include "view/sharing.h"

#include "view/terms.h"

#include <stdlib.h>

/* A dimension cannot cause a repeat if one of its steps clears all the others together, or if all of its
 * steps together stay within the others' smallest. */
static bool is_independent(const wn_layout *layout, int dim) {
    if (layout->shape[dim] == 1) return true;
    if (layout->strides[dim] == 0 || wn_layout_is_mapped(layout, dim)) return false;
    int64_t low, high, step = llabs(layout->strides[dim]), extent = step * (layout->shape[dim] - 1);
    wn_layout_bounds(layout, &low, &high);
    return step > high - low - extent || extent < wn_layout_unit(layout, dim);
}

static void drop_what_cannot_repeat(wn_layout *layout) {
    for (int t = layout->term_count - 1; t >= 0; t--) {
        if (!wn_term_dims(layout, &layout->terms[t])) layout->terms[t] = layout->terms[--layout->term_count];
    }
    for (int d = layout->ndim - 1; d >= 0; d--) {
        if (!is_independent(layout, d)) continue;
        wn_layout_remove(layout, d);
        d = layout->ndim;
    }
}

static bool find_repeats(wn_context *cx, const wn_tensor *x, bool *repeats) {
    int64_t count = wn_numel(x), shift, unit;
    wn_layout layout;
    wn_layout_copy(&layout, wn_layout_of(x));
    wn_layout_unexpand(&layout);
    *repeats = wn_layout_numel(&layout) < count;
    if (*repeats || count <= 1) return true;
    drop_what_cannot_repeat(&layout);
    if (layout.ndim == 0) return true;
    int64_t span = wn_layout_normalize(&layout, &shift, &unit);
    *repeats = wn_layout_numel(&layout) > span;
    return *repeats || wn_backend_of(x)->find_repeat(cx, &layout, span, repeats);
}

bool wn_has_repeats(wn_context *cx, const wn_tensor *x, bool *repeats) {
    wn_sharing known = atomic_load_explicit(&x->sharing, memory_order_relaxed);
    *repeats = known == WN_SHARING_SOME;
    if (known != WN_SHARING_UNKNOWN) return true;
    if (!find_repeats(cx, x, repeats)) return false;
    atomic_store_explicit(&((wn_tensor *)x)->sharing, *repeats ? WN_SHARING_SOME : WN_SHARING_NONE,
                          memory_order_relaxed);
    return true;
}

wn_extent wn_extent_of(const wn_tensor *x) {
    int64_t low, high, width = wn_width(wn_dtype_of(x));
    wn_layout_bounds(wn_layout_of(x), &low, &high);
    uintptr_t data = (uintptr_t)x->array.data;
    return (wn_extent){data + (uintptr_t)(low * width), data + (uintptr_t)((high + 1) * width)};
}

wn_extent wn_extent_of_both(const wn_tensor *a, const wn_tensor *b) {
    wn_extent first = wn_extent_of(a), second = wn_extent_of(b);
    return (wn_extent){first.start < second.start ? first.start : second.start,
                       first.end > second.end ? first.end : second.end};
}

bool wn_may_overlap(const wn_tensor *a, const wn_tensor *b) {
    if (a->storage != b->storage && a->storage->account && b->storage->account) return false;
    if (wn_backend_of(a) != wn_backend_of(b) || wn_numel(a) == 0 || wn_numel(b) == 0) return false;
    wn_extent first = wn_extent_of(a), second = wn_extent_of(b);
    return first.start < second.end && second.start < first.end;
}

static bool same_strides(const wn_layout *layout, const int64_t *a, const int64_t *b) {
    for (int d = 0; d < layout->ndim; d++) {
        if (a[d] != b[d] && layout->shape[d] > 1) return false;
    }
    return true;
}

bool wn_same_elements(const wn_tensor *a, const wn_tensor *b) {
    const wn_layout *first = wn_layout_of(a), *second = wn_layout_of(b);
    if (a->array.data != b->array.data || a->array.dtype != b->array.dtype || first->offset != second->offset)
        return false;
    if (first->term_count != second->term_count || !wn_layout_same_shape(first, second)) return false;
    for (int t = 0; t < first->term_count; t++) {
        const wn_term *one = &first->terms[t], *other = &second->terms[t];
        if (one->map.data != other->map.data || one->scale != other->scale || one->offset != other->offset)
            return false;
        if (!same_strides(first, one->strides, other->strides)) return false;
    }
    return same_strides(first, first->strides, second->strides);
}

/* Exactly which elements two tensors have in common. There is one mark for each element between the lowest
 * and the highest address of either: one tensor's layout writes the marks, and the other's reads them. */
#include "view/dense.h"
#include "view/sharing.h"

/* x's positions in `marks`, which stand for the elements from the address `start` on. */
static void lay_over(wn_array *over, const wn_tensor *x, const wn_tensor *marks, uintptr_t start) {
    wn_array_copy(over, &x->array);
    over->data = marks->array.data;
    over->dtype = WN_BOOL;
    over->layout.offset += (int64_t)((uintptr_t)x->array.data - start) / wn_width(wn_dtype_of(x));
}

/* Makes `common`, of a's shape, true where b has that element too, and returns the marks that it reads. Both
 * tensors have elements, of one width. */
static wn_tensor *mark_common(wn_context *cx, const wn_tensor *a, const wn_tensor *b, wn_array *common) {
    wn_extent both = wn_extent_of_both(a, b);
    int64_t span = (int64_t)(both.end - both.start) / wn_width(wn_dtype_of(a));
    WN_OWNED wn_tensor *marks = wn_filled(cx, wn_backend_of(a), WN_BOOL, 1, &span, wn_boolean(false));
    if (!marks) return NULL;
    wn_array positions, marked;
    lay_over(&positions, b, marks, both.start);
    wn_layout_unexpand(&positions.layout);
    wn_array_constant(&marked, WN_BOOL, wn_boolean(true), positions.layout.ndim, positions.layout.shape);
    lay_over(common, a, marks, both.start);
    return wn_backend_of(a)->scatter(cx, WN_COMBINE_REPLACE, &positions, &marked) ? wn_retain(marks) : NULL;
}

wn_tensor *wn_footprint(wn_context *cx, const wn_tensor *view, const wn_tensor *base) {
    if (!wn_given(cx, view) || !wn_given(cx, base)) return NULL;
    if (view->storage != base->storage || wn_dtype_of(view) != wn_dtype_of(base))
        return wn_fail_null(cx, WN_ERROR_ARGUMENT,
                            "the tensor is not a view of base: they have different storage");
    const wn_backend *backend = wn_backend_of(base);
    if (wn_numel(view) == 0 || wn_numel(base) == 0)
        return wn_filled(cx, backend, WN_BOOL, wn_ndim(base), wn_shape(base), wn_boolean(false));
    wn_array common;
    WN_OWNED wn_tensor *marks = mark_common(cx, base, view, &common);
    return marks ? wn_materialize(cx, backend, &common, WN_BOOL) : NULL;
}

bool wn_marks_meet(wn_context *cx, const wn_tensor *a, const wn_tensor *b, bool *shared) {
    const wn_backend *backend = wn_backend_of(a);
    wn_array common;
    WN_OWNED wn_tensor *marks = mark_common(cx, a, b, &common);
    WN_OWNED wn_tensor *found = marks ? wn_tensor_new(cx, backend, WN_BOOL, 0, NULL) : NULL;
    if (!found) return false;
    wn_layout_unexpand(&common.layout);
    wn_scalar any;
    if (!backend->reduce(cx, WN_REDUCE_ANY, 0, &found->array, &common, (1U << common.layout.ndim) - 1) ||
        !wn_item(cx, found, &any))
        return false;
    *shared = any.integer;
    return true;
}

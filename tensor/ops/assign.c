/* Writes that replace elements: copy, fill, x[key] = v and swap. */
#include "winnow/write.h"

#include "ops/guards.h"
#include "ops/masked_write.h"
#include "ops/write.h"
#include "view/dense.h"
#include "view/operand.h"

bool wn_copy(wn_context *cx, wn_tensor *target, const wn_tensor *source) {
    if (!wn_check_writable(cx, target) || !wn_given_lazy(cx, source)) return false;
    bool is_near = source->is_number || wn_backend_of(source) == wn_backend_of(target);
    WN_OWNED wn_tensor *near = is_near ? wn_retain(source) : wn_transfer(cx, source, wn_backend_of(target));
    return near && wn_write(cx, target, near, WN_COMBINE_REPLACE);
}

bool wn_fill(wn_context *cx, wn_tensor *target, wn_scalar value) {
    if (!wn_check_writable(cx, target) || !wn_check_fits(cx, value, wn_dtype_of(target))) return false;
    if (!wn_is_tracked(cx, target)) return wn_write_value(cx, target, wn_layout_of(target), value);
    WN_OWNED wn_tensor *number = wn_number(cx, value);
    return wn_write(cx, target, number, WN_COMBINE_REPLACE);
}

/* As in NumPy and PyTorch, an assigned value may have surplus leading dimensions of size 1. */
static wn_tensor *without_surplus(wn_context *cx, const wn_tensor *source, int ndim) {
    int surplus = 0;
    while (wn_ndim(source) - surplus > ndim && wn_shape(source)[surplus] == 1) surplus++;
    return surplus ? wn_view(cx, source, wn_ndim(source) - surplus, wn_shape(source) + surplus)
                   : wn_retain(source);
}

static const wn_tensor *sole_mask(int count, const wn_key *keys) {
    if (count != 1 || !keys || keys[0].kind != WN_KEY_TENSOR || !keys[0].tensor) return NULL;
    return wn_dtype_of(keys[0].tensor) == WN_BOOL ? keys[0].tensor : NULL;
}

bool wn_assign(wn_context *cx, wn_tensor *x, int count, const wn_key *keys, const wn_tensor *source) {
    if (!wn_check_writable(cx, x) || !wn_given_lazy(cx, source) || !wn_check_fresh(cx, x, source))
        return false;
    const wn_tensor *mask = sole_mask(count, keys);
    if (mask) {
        WN_OWNED wn_tensor *trimmed = without_surplus(cx, source, wn_ndim(x) - wn_ndim(mask) + 1);
        return trimmed && wn_assign_masked(cx, x, mask, trimmed);
    }
    WN_OWNED wn_tensor *view = wn_index(cx, x, count, keys);
    if (!view) return false;
    /* Nobody else sees this view: the write is one through x. */
    wn_set_origin(view, x->inherited.origin);
    WN_OWNED wn_tensor *trimmed = without_surplus(cx, source, wn_ndim(view));
    return trimmed && wn_write(cx, view, trimmed, WN_COMBINE_REPLACE);
}

/* Returns false. Once undone, the first write no longer stands in the way of another attempt. */
static bool undo_half_swap(wn_context *cx, wn_tensor *a, const wn_tensor *old_a, uint64_t writes_before) {
    if (!wn_write(cx, a, old_a, WN_COMBINE_REPLACE)) {
        return wn_fail(cx, wn_last_status(cx),
                       "%s half way: the first tensor has lost its values, and holds the second's",
                       wn_last_status(cx) == WN_ERROR_MEMORY ? "memory ran out" : "the device failed");
    }
    cx->lasting_writes = writes_before;
    return false;
}

bool wn_swap(wn_context *cx, wn_tensor *a, wn_tensor *b) {
    if (!wn_check_writable(cx, a) || !wn_check_writable(cx, b) || !wn_check_same_device(cx, a, b))
        return false;
    if (wn_dtype_of(a) != wn_dtype_of(b) || !wn_layout_same_shape(wn_layout_of(a), wn_layout_of(b))) {
        return wn_fail(cx, WN_ERROR_ARGUMENT,
                       "cannot exchange %s %s with %s %s: shapes and dtypes must be equal",
                       wn_dtype_name(wn_dtype_of(a)), wn_show_shape(a).text, wn_dtype_name(wn_dtype_of(b)),
                       wn_show_shape(b).text);
    }
    WN_OWNED wn_tensor *old_a = wn_clone_in_order(cx, a);
    uint64_t writes_before = cx->lasting_writes;
    if (!old_a || !wn_write(cx, a, b, WN_COMBINE_REPLACE)) return false;
    return wn_write(cx, b, old_a, WN_COMBINE_REPLACE) || undo_half_swap(cx, a, old_a, writes_before);
}

/* cat and stack: each part is copied, from whatever view it is, into its slice of one new tensor. */
#include "grad/record.h"
#include "view/operand.h"
#include "winnow/create.h"

static bool check_parts(wn_context *cx, int64_t count, const wn_tensor *const *parts, wn_dtype *common) {
    *common = WN_BOOL;
    if (count < 1) return wn_fail(cx, WN_ERROR_ARGUMENT, "needs at least one tensor");
    if (!wn_given(cx, parts)) return false;
    for (int64_t i = 0; i < count; i++) {
        if (!wn_given(cx, parts[i])) return false;
        if (parts[i]->is_number) {
            return wn_fail(cx, WN_ERROR_ARGUMENT, "item %lld is a number, not a tensor", (long long)i + 1);
        }
        if (!wn_check_same_device(cx, parts[0], parts[i])) return false;
        *common = wn_promote(*common, parts[i]->array.dtype);
    }
    return true;
}

/* Whether the shapes agree in every dimension but `along`. */
static bool lines_up(const wn_tensor *a, const wn_tensor *b, int along) {
    if (wn_ndim(a) != wn_ndim(b)) return false;
    for (int d = 0; d < wn_ndim(a); d++) {
        if (d != along && wn_shape(a)[d] != wn_shape(b)[d]) return false;
    }
    return true;
}

/* As in PyTorch, an empty vector joins anything, so a loop can start from one. */
static bool is_placeholder(const wn_tensor *x) {
    return wn_ndim(x) == 1 && wn_shape(x)[0] == 0;
}

static bool copy_parts(wn_context *cx, const wn_tensor *out, int64_t count, const wn_tensor *const *parts,
                       int along) {
    for (int64_t i = 0, at = 0; i < count; i++) {
        if (wn_numel(parts[i]) == 0) continue;
        bool stacks = wn_ndim(parts[i]) < wn_ndim(out);
        int64_t size = stacks ? 1 : wn_shape(parts[i])[along];
        wn_array slice;
        wn_array_copy(&slice, &out->array);
        wn_layout_slice(&slice.layout, along, at, size, 1);
        if (stacks) wn_layout_remove(&slice.layout, along);
        if (!wn_backend_of(out)->copy(cx, &slice, &parts[i]->array)) return false;
        if (wn_is_tracked(cx, parts[i])) {
            WN_OWNED wn_tensor *recorded =
                wn_record_copy(cx, wn_tensor_view(cx, out, &slice.layout, false), parts[i]);
            if (!recorded) return false;
        }
        at += size;
    }
    return true;
}

wn_tensor *wn_cat(wn_context *cx, int64_t count, const wn_tensor *const *parts, int64_t dim) {
    wn_dtype dtype;
    if (!check_parts(cx, count, parts, &dtype)) return NULL;
    const wn_tensor *model = parts[0];
    for (int64_t i = 1; i < count && is_placeholder(model); i++) model = parts[i];
    if (wn_ndim(model) == 0)
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "cannot join tensors with no dimensions (use stack)");
    int along;
    if (!wn_resolve_dim(cx, dim, wn_ndim(model), &along)) return NULL;
    int64_t shape[WN_MAX_DIMS];
    memcpy(shape, wn_shape(model), wn_ndim(model) * sizeof *shape);
    shape[along] = 0;
    for (int64_t i = 0; i < count && shape[along] <= WN_MAX_ELEMENTS; i++) {
        if (is_placeholder(parts[i])) continue;
        if (!lines_up(model, parts[i], along)) {
            return wn_fail_null(
                cx, WN_ERROR_ARGUMENT, "tensor %lld is %s, which must match %s except in dimension %d",
                (long long)i + 1, wn_show_shape(parts[i]).text, wn_show_shape(model).text, along + 1);
        }
        shape[along] += wn_shape(parts[i])[along];
    }
    WN_OWNED wn_tensor *out = wn_tensor_new(cx, wn_backend_of(model), dtype, wn_ndim(model), shape);
    return out && copy_parts(cx, out, count, parts, along) ? wn_retain(out) : NULL;
}

wn_tensor *wn_stack(wn_context *cx, int64_t count, const wn_tensor *const *parts, int64_t dim) {
    wn_dtype dtype;
    int along;
    if (!check_parts(cx, count, parts, &dtype)) return NULL;
    const wn_tensor *model = parts[0];
    int ndim = wn_ndim(model) + 1;
    if (!wn_resolve_dim(cx, dim, ndim, &along)) return NULL;
    for (int64_t i = 1; i < count; i++) {
        if (lines_up(model, parts[i], -1)) continue;
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "tensor %lld is %s, which must match the first, %s",
                            (long long)i + 1, wn_show_shape(parts[i]).text, wn_show_shape(model).text);
    }
    int64_t shape[WN_MAX_DIMS + 1];
    for (int d = 0; d < ndim; d++) shape[d] = d == along ? count : wn_shape(model)[d - (d > along)];
    WN_OWNED wn_tensor *out = wn_tensor_new(cx, wn_backend_of(model), dtype, ndim, shape);
    return out && copy_parts(cx, out, count, parts, along) ? wn_retain(out) : NULL;
}

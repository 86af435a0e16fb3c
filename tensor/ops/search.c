/* Finding where values would go among sorted ones. Both sides are compared in their common dtype. */
#include "ops/typing.h"
#include "view/dense.h"
#include "view/operand.h"
#include "winnow.h"

/* A Lua number keeps its value, unless it meets floats, which it joins. */
static wn_dtype common_dtype(const wn_tensor *sorted, const wn_tensor *values) {
    if (!values->is_number) return wn_promote(sorted->array.dtype, values->array.dtype);
    if (wn_is_float(sorted->array.dtype)) return sorted->array.dtype;
    return wn_number_is_whole(values) ? WN_INT64 : WN_FLOAT64;
}

static bool check_shapes(wn_context *cx, const wn_tensor *sorted, const wn_tensor *values) {
    int ndim = wn_ndim(sorted);
    if (ndim == 1) return true;
    if (ndim > 1 && ndim == wn_ndim(values) &&
        memcmp(wn_shape(sorted), wn_shape(values), (size_t)(ndim - 1) * sizeof(int64_t)) == 0)
        return true;
    return wn_fail(
        cx, WN_ERROR_ARGUMENT,
        "the sorted sequence %s must be a vector, or match the values %s in all but the last dimension",
        wn_show_shape(sorted).text, wn_show_shape(values).text);
}

/* The host can search any view, but a dense copy repays itself if the values are many. */
static wn_tensor *as_boundaries(wn_context *cx, const wn_tensor *sorted, const wn_tensor *values,
                                wn_dtype dtype) {
    enum { BOUNDARIES_PER_SEARCH = 32, MOST_COPIED = 1024 };
    if (wn_backend_of(sorted)->is_host &&
        wn_numel(sorted) > MOST_COPIED + BOUNDARIES_PER_SEARCH * wn_numel(values))
        return wn_retain(sorted);
    WN_OWNED wn_tensor *cast = wn_to_dtype(cx, sorted, dtype);
    return wn_contiguous(cx, cast);
}

wn_tensor *wn_searchsorted(wn_context *cx, const wn_tensor *sorted, const wn_tensor *values, bool right) {
    if (!wn_given(cx, sorted) || !wn_given(cx, values) || !check_shapes(cx, sorted, values)) return NULL;
    wn_dtype dtype = common_dtype(sorted, values);
    WN_OWNED wn_tensor *near =
        values->is_number ? wn_retain(sorted) : wn_beside(cx, values, sorted, "the sorted sequence");
    if (!near) return NULL;
    const wn_backend *backend = wn_backend_of(near);
    if (wn_numel(sorted) == 0 || wn_numel(values) == 0)
        return wn_filled(cx, backend, WN_INT64, wn_ndim(values), wn_shape(values), wn_integer(1));
    WN_OWNED wn_tensor *ready = as_boundaries(cx, near, values, dtype);
    wn_array operand;
    if (!ready || !wn_operand(cx, &operand, values, dtype, wn_ndim(values), wn_shape(values))) return NULL;
    WN_OWNED wn_tensor *out = wn_tensor_new(cx, backend, WN_INT64, wn_ndim(values), wn_shape(values));
    return out && backend->search(cx, &out->array, &operand, &ready->array, right) ? wn_retain(out) : NULL;
}

wn_tensor *wn_bucketize(wn_context *cx, const wn_tensor *x, const wn_tensor *boundaries, bool right) {
    if (!wn_given(cx, boundaries)) return NULL;
    if (wn_ndim(boundaries) == 1) return wn_searchsorted(cx, boundaries, x, right);
    return wn_fail_null(cx, WN_ERROR_ARGUMENT, "boundaries must have one dimension, not shape %s",
                        wn_show_shape(boundaries).text);
}

/* Softmax and its two variants, which share one entry of the backend. */
#include "grad/record.h"
#include "view/operand.h"
#include "winnow/elementwise.h"

static wn_tensor *softmax(wn_context *cx, const wn_tensor *x, const wn_tensor *mask, int64_t dim,
                          bool logarithm) {
    int along;
    if (!wn_given(cx, x) || !wn_resolve_dim(cx, dim, wn_ndim(x), &along)) return NULL;
    if (!wn_is_float(x->array.dtype)) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "needs floats, not %s (convert with to(dtype))",
                            wn_dtype_name(x->array.dtype));
    }
    WN_OWNED wn_tensor *out = wn_tensor_new(cx, wn_backend_of(x), x->array.dtype, wn_ndim(x), wn_shape(x));
    if (!out || wn_numel(out) == 0) return wn_retain(out);
    /* A backend needs a dimension to work along, even if the tensor has none. */
    int ndim = (int)wn_max(wn_ndim(x), 1);
    const int64_t one = 1, *shape = wn_ndim(x) > 0 ? wn_shape(x) : &one;
    wn_array to, from, keep;
    bool done = wn_operand(cx, &to, out, x->array.dtype, ndim, shape) &&
                wn_operand(cx, &from, x, x->array.dtype, ndim, shape) &&
                (!mask || wn_operand(cx, &keep, mask, WN_BOOL, ndim, shape)) &&
                wn_backend_of(x)->softmax(cx, &to, &from, mask ? &keep : NULL, along, logarithm);
    return done ? wn_record_softmax(cx, wn_retain(out), x, along, logarithm) : NULL;
}

wn_tensor *wn_softmax(wn_context *cx, const wn_tensor *x, int64_t dim) {
    return softmax(cx, x, NULL, dim, false);
}

wn_tensor *wn_log_softmax(wn_context *cx, const wn_tensor *x, int64_t dim) {
    return softmax(cx, x, NULL, dim, true);
}

wn_tensor *wn_masked_softmax(wn_context *cx, const wn_tensor *x, const wn_tensor *mask, int64_t dim) {
    if (!wn_given(cx, x) || !wn_given(cx, mask)) return NULL;
    WN_OWNED wn_tensor *expanded = wn_broadcast_mask(cx, x, mask);
    return expanded ? softmax(cx, x, expanded, dim, false) : NULL;
}

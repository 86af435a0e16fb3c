/* Softmax and running sums within segments, which share one entry of the backend. */
#include "ops/lengths.h"
#include "view/operand.h"
#include "winnow/packed.h"

static wn_tensor *within(wn_context *cx, wn_segment_op op, const wn_tensor *x, const wn_tensor *ends) {
    wn_dtype dtype = wn_is_float(x->array.dtype) ? x->array.dtype : WN_INT64;
    const wn_backend *backend = wn_backend_of(x);
    WN_OWNED wn_tensor *out = wn_tensor_new(cx, backend, dtype, wn_ndim(x), wn_shape(x));
    if (!out || wn_numel(out) == 0) return wn_retain(out);
    return backend->within_segments(cx, op, &out->array, &x->array, &ends->array) ? wn_retain(out) : NULL;
}

static wn_tensor *run(wn_context *cx, wn_segment_op op, const wn_tensor *x, const wn_tensor *lengths) {
    if (!wn_given(cx, x)) return NULL;
    if (op != WN_SEGMENT_CUMSUM && !wn_is_float(x->array.dtype)) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "needs floats, not %s (convert with to(dtype))",
                            wn_dtype_name(x->array.dtype));
    }
    WN_OWNED wn_tensor *ends = wn_ends_beside(cx, x, lengths, WN_TOTAL_OF_INPUT);
    return ends ? within(cx, op, x, ends) : NULL;
}

wn_tensor *wn_segment_softmax(wn_context *cx, const wn_tensor *x, const wn_tensor *lengths) {
    return run(cx, WN_SEGMENT_SOFTMAX, x, lengths);
}

wn_tensor *wn_segment_log_softmax(wn_context *cx, const wn_tensor *x, const wn_tensor *lengths) {
    return run(cx, WN_SEGMENT_LOG_SOFTMAX, x, lengths);
}

wn_tensor *wn_segment_cumsum(wn_context *cx, const wn_tensor *x, const wn_tensor *lengths) {
    return run(cx, WN_SEGMENT_CUMSUM, x, lengths);
}

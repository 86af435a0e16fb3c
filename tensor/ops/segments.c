/* Softmax and running sums within segments, which share one entry of the backend, and their gradients. */
#include "grad/record.h"
#include "ops/lengths.h"
#include "ops/typing.h"
#include "view/operand.h"
#include "winnow.h"

/* What an entry on the tape saves. */
enum { LENGTHS, RESULT };

static wn_tensor *lazily(wn_context *cx, wn_op op, const wn_tensor *a, const wn_tensor *b) {
    return wn_lazy_row(cx, op, (const wn_tensor *[]){a, b, NULL});
}

/* For each row, the sum of its segment. */
static wn_tensor *segment_totals(wn_context *cx, const wn_tensor *x, const wn_tensor *lengths) {
    WN_OWNED wn_tensor *sums = wn_segment_reduce(cx, x, WN_COMBINE_SUM, lengths);
    WN_OWNED wn_tensor *near = wn_beside(cx, sums, lengths, "lengths");
    WN_OWNED wn_tensor *whole = wn_to_dtype(cx, near, WN_INT64);
    WN_OWNED wn_tensor *ids = whole ? wn_repeat_positions(cx, whole, wn_shape(x)[0]) : NULL;
    return wn_index_view(cx, sums, 1, ids);
}

/* y * (g - sum of g * y) */
static bool softmax_backward(wn_context *cx, const wn_entry *entry, const wn_tensor *gradient) {
    WN_OWNED wn_tensor *products = lazily(cx, WN_OP_MUL, gradient, entry->saved[RESULT]);
    WN_OWNED wn_tensor *totals = segment_totals(cx, products, entry->saved[LENGTHS]);
    WN_OWNED wn_tensor *excess = lazily(cx, WN_OP_SUB, gradient, totals);
    WN_OWNED wn_tensor *part = lazily(cx, WN_OP_MUL, excess, entry->saved[RESULT]);
    return wn_add_gradient(cx, entry, 0, part);
}

/* g - exp(y) * sum of g */
static bool log_softmax_backward(wn_context *cx, const wn_entry *entry, const wn_tensor *gradient) {
    WN_OWNED wn_tensor *shares = lazily(cx, WN_OP_EXP, entry->saved[RESULT], NULL);
    WN_OWNED wn_tensor *totals = segment_totals(cx, gradient, entry->saved[LENGTHS]);
    WN_OWNED wn_tensor *taken = lazily(cx, WN_OP_MUL, shares, totals);
    WN_OWNED wn_tensor *part = lazily(cx, WN_OP_SUB, gradient, taken);
    return wn_add_gradient(cx, entry, 0, part);
}

/* The running sums from each segment's end. */
static bool cumsum_backward(wn_context *cx, const wn_entry *entry, const wn_tensor *gradient) {
    const int64_t rows = 1;
    WN_OWNED wn_tensor *reversed = wn_flip(cx, gradient, 1, &rows);
    WN_OWNED wn_tensor *lengths = wn_flip(cx, entry->saved[LENGTHS], 1, &rows);
    WN_OWNED wn_tensor *sums = wn_segment_cumsum(cx, reversed, lengths);
    WN_OWNED wn_tensor *part = wn_flip(cx, sums, 1, &rows);
    return wn_add_gradient(cx, entry, 0, part);
}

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
    wn_tensor *out = ends ? within(cx, op, x, ends) : NULL;
    if (!wn_needs_gradient(cx, x)) return out;
    static wn_backward_rule *const rules[] = {[WN_SEGMENT_SOFTMAX] = softmax_backward,
                                              [WN_SEGMENT_LOG_SOFTMAX] = log_softmax_backward,
                                              [WN_SEGMENT_CUMSUM] = cumsum_backward};
    return wn_record(
        cx, out,
        &(wn_operation){rules[op], .inputs = {x}, .saved = {lengths, op == WN_SEGMENT_CUMSUM ? NULL : out}});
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

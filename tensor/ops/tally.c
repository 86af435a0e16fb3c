/* Counting how often values occur, built from sorts, scans and scatters so that it runs on every device. */
#include "view/dense.h"
#include "view/operand.h"
#include "winnow.h"

#include <inttypes.h>

/* bincount goes through its input in pieces of this many, or as many as it has bins, which bounds its copies.
 */
enum { PIECE = 1 << 20 };

/* [count + 1]: true where a new value begins in the sorted vector, and at the end. */
static wn_tensor *boundaries_of(wn_context *cx, const wn_tensor *sorted) {
    int64_t count = wn_numel(sorted);
    WN_OWNED wn_tensor *marks =
        wn_filled(cx, wn_backend_of(sorted), WN_BOOL, 1, (const int64_t[]){count + 1}, wn_boolean(true));
    if (!marks || count < 2) return wn_retain(marks);
    WN_OWNED wn_tensor *inside = wn_narrow(cx, marks, 1, 2, count - 1);
    WN_OWNED wn_tensor *before = wn_narrow(cx, sorted, 1, 1, count - 1);
    WN_OWNED wn_tensor *after = wn_narrow(cx, sorted, 1, 2, count - 1);
    const wn_tensor *neighbours[] = {before, after};
    return wn_apply_into(cx, inside, WN_OP_NE, 2, neighbours) ? wn_retain(marks) : NULL;
}

static wn_tensor *inverse_of(wn_context *cx, const wn_tensor *x, const wn_tensor *starts,
                             const wn_tensor *order) {
    WN_OWNED wn_tensor *groups = wn_cumsum(cx, starts, 1, NULL);
    WN_OWNED wn_tensor *flat =
        groups ? wn_tensor_new(cx, wn_backend_of(x), WN_INT64, 1, wn_shape(order)) : NULL;
    if (!wn_index_scatter(cx, flat, 1, order, groups, WN_COMBINE_REPLACE, true)) return NULL;
    return wn_view(cx, flat, wn_ndim(x), wn_shape(x));
}

static wn_tensor *counts_of(wn_context *cx, const wn_tensor *marks, int64_t distinct) {
    if (distinct == 0) return wn_tensor_new(cx, wn_backend_of(marks), WN_INT64, 1, &distinct);
    wn_tensor *vectors[WN_MAX_DIMS];
    if (!wn_nonzero(cx, marks, distinct + 1, vectors)) return NULL;
    WN_OWNED wn_tensor *positions = vectors[0];
    WN_OWNED wn_tensor *starts = wn_narrow(cx, positions, 1, 1, distinct);
    WN_OWNED wn_tensor *ends = wn_narrow(cx, positions, 1, 2, distinct);
    return wn_apply(cx, WN_OP_SUB, 2, (const wn_tensor *[]){ends, starts});
}

wn_tensor *wn_unique(wn_context *cx, const wn_tensor *x, wn_tensor **inverse, wn_tensor **counts) {
    if (inverse) *inverse = NULL;
    if (counts) *counts = NULL;
    WN_OWNED wn_tensor *flat = wn_flatten(cx, x, 1, -1);
    WN_OWNED wn_tensor *order = NULL;
    WN_OWNED wn_tensor *sorted = wn_sort(cx, flat, 1, false, inverse ? &order : NULL);
    if (!sorted) return NULL;
    WN_OWNED wn_tensor *marks = boundaries_of(cx, sorted);
    WN_OWNED wn_tensor *starts = wn_narrow(cx, marks, 1, 1, wn_numel(x));
    WN_OWNED wn_tensor *values = wn_masked_select(cx, sorted, starts, WN_ABSENT);
    if (!values) return NULL;
    WN_OWNED wn_tensor *positions = inverse ? inverse_of(cx, x, starts, order) : NULL;
    if (inverse && !positions) return NULL;
    if (counts) *counts = counts_of(cx, marks, wn_numel(values));
    if (counts && !*counts) return NULL;
    if (inverse) *inverse = wn_retain(positions);
    return wn_retain(values);
}

static void complain_of_bin(wn_context *cx, const wn_rule *rule, int64_t value) {
    (void)rule;
    wn_fail(cx, WN_ERROR_INDEX,
            "value %" PRId64 " has no bin: k is counted at position k, and positions start at 1", value);
}

static bool check_bincount(wn_context *cx, const wn_tensor *x, const wn_tensor *weights, int64_t minlength) {
    if (!wn_check_integers(cx, x, "input")) return false;
    if (wn_ndim(x) != 1)
        return wn_fail(cx, WN_ERROR_ARGUMENT, "input must have one dimension, not shape %s",
                       wn_show_shape(x).text);
    if (minlength < 0)
        return wn_fail(cx, WN_ERROR_ARGUMENT, "minlength must be at least 0, not %" PRId64, minlength);
    if (weights && !wn_layout_same_shape(wn_layout_of(weights), wn_layout_of(x))) {
        return wn_fail(cx, WN_ERROR_ARGUMENT, "weights %s must have the shape of input %s",
                       wn_show_shape(weights).text, wn_show_shape(x).text);
    }
    wn_rule rule = {.low = 1, .high = INT64_MAX, .complain = complain_of_bin};
    return (!weights || wn_check_same_device(cx, x, weights)) && wn_check_values(cx, x, &rule);
}

static bool count_piece(wn_context *cx, wn_tensor *bins, const wn_tensor *x, const wn_tensor *weights,
                        int64_t first, int64_t count) {
    WN_OWNED wn_tensor *index = wn_narrow(cx, x, 1, first + 1, count);
    WN_OWNED wn_tensor *given =
        weights ? wn_narrow(cx, weights, 1, first + 1, count) : wn_number(cx, wn_integer(1));
    WN_OWNED wn_tensor *amounts = weights ? wn_to_dtype(cx, given, WN_FLOAT64) : wn_retain(given);
    return wn_index_scatter(cx, bins, 1, index, amounts, WN_COMBINE_SUM, true);
}

wn_tensor *wn_bincount(wn_context *cx, const wn_tensor *x, const wn_tensor *weights, int64_t minlength) {
    if (!check_bincount(cx, x, weights, minlength)) return NULL;
    wn_scalar highest = wn_integer(0);
    if (wn_numel(x) > 0) {
        WN_OWNED wn_tensor *found = wn_amax(cx, x, NULL);
        if (!wn_item(cx, found, &highest)) return NULL;
    }
    int64_t size = wn_max(minlength, highest.integer);
    /* Weights are summed in double so that long sums stay accurate. */
    WN_OWNED wn_tensor *bins =
        wn_filled(cx, wn_backend_of(x), weights ? WN_FLOAT64 : WN_INT64, 1, &size, wn_integer(0));
    if (!bins) return NULL;
    for (int64_t first = 0, piece = wn_max(PIECE, size); first < wn_numel(x); first += piece) {
        if (!wn_may_continue(cx) ||
            !count_piece(cx, bins, x, weights, first, wn_min(piece, wn_numel(x) - first)))
            return NULL;
    }
    return weights && weights->array.dtype == WN_FLOAT32 ? wn_to_dtype(cx, bins, WN_FLOAT32)
                                                         : wn_retain(bins);
}

/* Counting how often values occur, built from sorts, scans and scatters so that it runs on every device. The
 * host counts integers of a small range directly. */
#include "lazy/expression.h"
#include "view/dense.h"
#include "view/operand.h"
#include "winnow.h"

#include <inttypes.h>

/* bincount goes through its input in pieces of this many, or as many as it has bins, which bounds its copies.
 */
enum { PIECE = 1 << 20 };

/* The host reads so many at a time, which stay in its cache. */
enum { HOST_PIECE = 1 << 14 };

static void complain_of_bin(wn_context *cx, const wn_rule *rule, int64_t value) {
    (void)rule;
    wn_fail(cx, WN_ERROR_INDEX,
            "value %" PRId64 " has no bin: k is counted at position k, and positions start at 1", value);
}

/* The first of the int64 `bins` is that of the value `low`. Each value of the vector x adds 1 to its bin, or
 * else, with `found`, has its bin's content put there. */
static bool visit_bins(wn_context *cx, const wn_tensor *bins, int64_t low, const wn_tensor *x,
                       int64_t *found) {
    int64_t *counts = wn_data(bins), size = wn_numel(bins);
    for (int64_t first = 0; first < wn_numel(x); first += HOST_PIECE) {
        int64_t count = wn_min(HOST_PIECE, wn_numel(x) - first);
        WN_OWNED wn_tensor *piece = wn_may_continue(cx) ? wn_narrow(cx, x, 1, first + 1, count) : NULL;
        WN_OWNED wn_tensor *wide = wn_to_dtype(cx, piece, WN_INT64);
        WN_OWNED wn_tensor *dense = wn_contiguous(cx, wide);
        if (!dense) return false;
        const int64_t *values = wn_data(dense);
        for (int64_t i = 0; i < count; i++) {
            uint64_t bin = (uint64_t)values[i] - (uint64_t)low;
            if (bin >= (uint64_t)size) {
                complain_of_bin(cx, NULL, values[i]);
                return false;
            }
            if (found) {
                found[first + i] = counts[bin];
            } else {
                counts[bin]++;
            }
        }
    }
    return true;
}

static bool find_extreme(wn_context *cx, const wn_tensor *x, bool is_max, int64_t *value) {
    WN_OWNED wn_tensor *found = is_max ? wn_amax(cx, x, NULL) : wn_amin(cx, x, NULL);
    wn_scalar extreme;
    if (!wn_item(cx, found, &extreme)) return false;
    *value = extreme.integer;
    return true;
}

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

/* Each way to be unique takes x and its flattened twin. */

static wn_tensor *unique_by_sorting(wn_context *cx, const wn_tensor *x, const wn_tensor *flat,
                                    wn_tensor **inverse, wn_tensor **counts) {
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

/* The values are the `span` from `low`. Each bin that is not empty ends as the number of its value. */
static wn_tensor *unique_by_counting(wn_context *cx, const wn_tensor *x, const wn_tensor *flat, int64_t low,
                                     int64_t span, wn_tensor **inverse, wn_tensor **counts) {
    const wn_backend *host = wn_backend_of(x);
    WN_OWNED wn_tensor *bins = wn_filled(cx, host, WN_INT64, 1, &span, wn_integer(0));
    if (!bins || !visit_bins(cx, bins, low, flat, NULL)) return NULL;
    int64_t *bin = wn_data(bins), distinct = 0;
    for (int64_t b = 0; b < span; b++) distinct += bin[b] != 0;
    WN_OWNED wn_tensor *wide = wn_tensor_new(cx, host, WN_INT64, 1, &distinct);
    WN_OWNED wn_tensor *totals = wide ? wn_tensor_new(cx, host, WN_INT64, 1, &distinct) : NULL;
    if (!totals) return NULL;
    int64_t *value = wn_data(wide), *total = wn_data(totals);
    for (int64_t b = 0, found = 0; b < span; b++) {
        if (!bin[b]) continue;
        value[found] = low + b, total[found] = bin[b];
        bin[b] = ++found;
    }
    WN_OWNED wn_tensor *values = wn_to_dtype(cx, wide, wn_dtype_of(x));
    WN_OWNED wn_tensor *numbers =
        values && inverse ? wn_tensor_new(cx, host, WN_INT64, wn_ndim(x), wn_shape(x)) : NULL;
    if (!values || (inverse && (!numbers || !visit_bins(cx, bins, low, flat, wn_data(numbers))))) return NULL;
    if (inverse) *inverse = wn_retain(numbers);
    if (counts) *counts = wn_retain(totals);
    return wn_retain(values);
}

wn_tensor *wn_unique(wn_context *cx, const wn_tensor *x, wn_tensor **inverse, wn_tensor **counts) {
    enum { LEAST_COUNTED = 256 };
    if (inverse) *inverse = NULL;
    if (counts) *counts = NULL;
    WN_OWNED wn_tensor *flat = wn_flatten(cx, x, 1, -1);
    if (!wn_given(cx, flat)) return NULL;
    if (wn_backend_of(x)->is_host && !wn_is_float(wn_dtype_of(x)) && wn_numel(x) >= LEAST_COUNTED) {
        int64_t low, high;
        if (!find_extreme(cx, x, false, &low) || !find_extreme(cx, x, true, &high)) return NULL;
        if ((uint64_t)high - (uint64_t)low < (uint64_t)wn_numel(x))
            return unique_by_counting(cx, x, flat, low, high - low + 1, inverse, counts);
    }
    return unique_by_sorting(cx, x, flat, inverse, counts);
}

/* Such a count checks its values as it goes. */
static bool is_counted_directly(const wn_tensor *x, const wn_tensor *weights) {
    return wn_backend_of(x)->is_host && !weights;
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
    if (is_counted_directly(x, weights)) return true;
    wn_rule rule = {.low = 1, .high = INT64_MAX, .complain = complain_of_bin};
    return (!weights || wn_check_same_device(cx, x, weights)) && wn_check_values(cx, x, &rule);
}

static bool count_piece(wn_context *cx, wn_tensor *bins, const wn_tensor *x, const wn_tensor *weights,
                        int64_t first, int64_t count) {
    WN_OWNED wn_tensor *index = wn_narrow(cx, x, 1, first + 1, count);
    WN_OWNED wn_tensor *given =
        weights ? wn_narrow(cx, weights, 1, first + 1, count) : wn_number(cx, wn_integer(1));
    if (!given) return false;
    bool is_streamed = wn_backend_of(x)->is_host && count > HOST_PIECE && wn_dtype_of(given) != WN_FLOAT64;
    WN_OWNED wn_tensor *amounts =
        weights ? (is_streamed ? wn_expression_cast : wn_to_dtype)(cx, given, WN_FLOAT64) : wn_retain(given);
    return wn_index_scatter(cx, bins, 1, index, amounts, WN_COMBINE_SUM, true);
}

wn_tensor *wn_bincount(wn_context *cx, const wn_tensor *x, const wn_tensor *weights, int64_t minlength) {
    if (!check_bincount(cx, x, weights, minlength)) return NULL;
    int64_t highest = 0;
    if (wn_numel(x) > 0 && !find_extreme(cx, x, true, &highest)) return NULL;
    int64_t size = wn_max(minlength, highest);
    /* Weights are summed in double so that long sums stay accurate. */
    WN_OWNED wn_tensor *bins =
        wn_filled(cx, wn_backend_of(x), weights ? WN_FLOAT64 : WN_INT64, 1, &size, wn_integer(0));
    if (!bins) return NULL;
    if (is_counted_directly(x, weights)) return visit_bins(cx, bins, 1, x, NULL) ? wn_retain(bins) : NULL;
    for (int64_t first = 0, piece = wn_max(PIECE, size); first < wn_numel(x); first += piece) {
        if (!wn_may_continue(cx) ||
            !count_piece(cx, bins, x, weights, first, wn_min(piece, wn_numel(x) - first)))
            return NULL;
    }
    return weights && weights->array.dtype == WN_FLOAT32 ? wn_to_dtype(cx, bins, WN_FLOAT32)
                                                         : wn_retain(bins);
}

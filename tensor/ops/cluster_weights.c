/* Weights keep their broadcast shape, and are only ever expanded for the rows that are being sorted. */
#include "ops/cluster_weights.h"

#include "view/dense.h"
#include "view/operand.h"

#include <math.h>

static bool check_values(wn_context *cx, const wn_tensor *weights) {
    const char *data = wn_data(weights);
    wn_dtype dtype = weights->array.dtype;
    for (int64_t i = 0, count = wn_numel(weights); i < count; i++) {
        double weight = wn_load_real(data + i * wn_width(dtype), dtype);
        if (weight >= 0 && isfinite(weight)) continue;
        return wn_fail(cx, WN_ERROR_ARGUMENT, "weights must be finite and at least 0, but one is %g",
                       isnan(weight) ? NAN : weight);
    }
    return true;
}

wn_tensor *wn_cluster_weights(wn_context *cx, const wn_tensor *x, const wn_tensor *weights, bool by_row) {
    if (!wn_given(cx, weights)) return NULL;
    wn_layout layout;
    wn_layout_copy(&layout, wn_layout_of(weights));
    if (layout.ndim > wn_ndim(x) || !wn_layout_broadcast(&layout, wn_ndim(x), wn_shape(x))) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "weights %s do not broadcast to the input's shape %s",
                            wn_show_shape(weights).text, wn_show_shape(x).text);
    }
    if (by_row && wn_ndim(weights) > 0 && wn_shape(weights)[wn_ndim(weights) - 1] != 1) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT,
                            "with a hessian, weights weigh each output and must be [%lld, 1], not %s",
                            (long long)wn_shape(x)[0], wn_show_shape(weights).text);
    }
    WN_OWNED wn_tensor *dense = by_row ? wn_copy_as(cx, weights, WN_FLOAT64) : wn_contiguous(cx, weights);
    WN_OWNED wn_tensor *near = wn_to_device(cx, dense, WN_CPU);
    if (!near || !check_values(cx, near)) return NULL;
    wn_layout_copy(&layout, wn_layout_of(near));
    wn_layout_broadcast(&layout, wn_ndim(x), wn_shape(x));
    return wn_tensor_view(cx, near, &layout, true);
}

static wn_tensor *dense_rows(wn_context *cx, const wn_tensor *weights, int64_t first, int64_t count) {
    wn_array rows;
    wn_array_copy(&rows, &weights->array);
    if (count < wn_numel(weights)) {
        int64_t length = wn_numel(weights) / wn_shape(weights)[0];
        wn_layout_slice(&rows.layout, 0, first / length, count / length, 1);
    }
    return wn_materialize(cx, wn_backend_of(weights), &rows, WN_FLOAT64);
}

wn_tensor *wn_sorted_weights(wn_context *cx, const wn_tensor *weights, const double *costs, int64_t columns,
                             const wn_tensor *positions, int64_t first) {
    int64_t count = wn_numel(positions), length = wn_shape(positions)[1];
    WN_OWNED wn_tensor *order = wn_to_device(cx, positions, WN_CPU);
    WN_OWNED wn_tensor *unsorted = order && weights ? dense_rows(cx, weights, first, count) : NULL;
    wn_tensor *sorted = order && (unsorted || !weights) ? wn_empty(cx, WN_CPU, WN_FLOAT64, 1, &count) : NULL;
    if (!sorted) return NULL;
    const int64_t *position = wn_data(order);
    const double *from = unsorted ? wn_data(unsorted) : NULL;
    double *to = wn_data(sorted);
    for (int64_t start = 0; start < count; start += length) {
        for (int64_t i = start; i < start + length; i++) {
            /* Costs are at most a little above 1, so half of one overflows nothing. */
            to[i] = (from ? from[start + position[i] - 1] : 1) *
                    (costs ? costs[(position[i] - 1) % columns] / 2 : 1);
        }
    }
    return sorted;
}

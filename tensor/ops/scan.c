/* Running reductions along a dimension. Each is one call of the backend's `scan` with a row of WN_COMBINERS.
 */
#include "winnow/reduce.h"

#include "grad/record.h"
#include "ops/reduce.h"
#include "ops/typing.h"
#include "view/dense.h"
#include "winnow.h"

static wn_tensor *scan(wn_context *cx, wn_reduction how, const wn_tensor *x, int64_t dim, wn_dtype dtype) {
    int along;
    if (!wn_given(cx, x) || !wn_resolve_dim(cx, dim, wn_ndim(x), &along)) return NULL;
    if (wn_ndim(x) == 0) return wn_copy_as(cx, x, dtype);
    WN_OWNED wn_tensor *source = wn_cast_if_needed(cx, x, dtype);
    WN_OWNED wn_tensor *out =
        source ? wn_tensor_new(cx, wn_backend_of(x), dtype, wn_ndim(x), wn_shape(x)) : NULL;
    if (!out || (wn_numel(x) > 0 && !wn_backend_of(x)->scan(cx, how, &out->array, &source->array, along)))
        return NULL;
    bool picks = how == WN_REDUCE_MIN || how == WN_REDUCE_MAX;
    return picks ? wn_retain(out) : wn_record_scan(cx, wn_retain(out), source, how, along);
}

static wn_tensor *scan_numbers(wn_context *cx, wn_reduction how, const wn_tensor *x, int64_t dim,
                               const wn_dtype *asked) {
    wn_dtype dtype;
    if (!wn_choose_total_dtype(cx, x, asked, &dtype)) return NULL;
    if (dtype == WN_BOOL) return wn_fail_null(cx, WN_ERROR_ARGUMENT, "dtype must be of numbers, not bool");
    return scan(cx, how, x, dim, dtype);
}

wn_tensor *wn_cumsum(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_dtype *dtype) {
    return scan_numbers(cx, WN_REDUCE_SUM, x, dim, dtype);
}

wn_tensor *wn_cumprod(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_dtype *dtype) {
    return scan_numbers(cx, WN_REDUCE_PROD, x, dim, dtype);
}

wn_tensor *wn_logcumsumexp(wn_context *cx, const wn_tensor *x, int64_t dim) {
    return wn_given(cx, x) ? scan(cx, WN_REDUCE_LOGSUMEXP, x, dim, wn_real_dtype(x)) : NULL;
}

/* Where x sets or equals its running extreme. A NaN always does. */
static wn_tensor *records_of(wn_context *cx, const wn_tensor *x, const wn_tensor *extremes) {
    WN_OWNED wn_tensor *equal = wn_apply_row(cx, WN_OP_EQ, (const wn_tensor *[]){x, extremes});
    if (!equal || !wn_is_float(x->array.dtype)) return wn_retain(equal);
    WN_OWNED wn_tensor *is_nan = wn_apply_row(cx, WN_OP_ISNAN, &x);
    return is_nan ? wn_apply_row(cx, WN_OP_LOGICAL_OR, (const wn_tensor *[]){equal, is_nan}) : NULL;
}

/* The position of the latest record is a running maximum too. */
static wn_tensor *positions_of(wn_context *cx, const wn_tensor *x, const wn_tensor *extremes, int64_t dim) {
    const wn_backend *backend = wn_backend_of(x);
    int along;
    if (wn_ndim(x) == 0 || wn_numel(x) == 0)
        return wn_filled(cx, backend, WN_INT64, wn_ndim(x), wn_shape(x), wn_integer(1));
    if (!wn_resolve_dim(cx, dim, wn_ndim(x), &along)) return NULL;
    int64_t shape[WN_MAX_DIMS];
    for (int d = 0; d < wn_ndim(x); d++) shape[d] = d == along ? wn_shape(x)[d] : 1;
    WN_OWNED wn_tensor *records = records_of(cx, x, extremes);
    WN_OWNED wn_tensor *range = records ? wn_arange(cx, backend->device, WN_INT64, wn_integer(1),
                                                    wn_integer(shape[along]), wn_integer(1))
                                        : NULL;
    WN_OWNED wn_tensor *line = range ? wn_view(cx, range, wn_ndim(x), shape) : NULL;
    WN_OWNED wn_tensor *found =
        line ? wn_apply_row(cx, WN_OP_MUL, (const wn_tensor *[]){records, line}) : NULL;
    return found && backend->scan(cx, WN_REDUCE_MAX, &found->array, &found->array, along) ? wn_retain(found)
                                                                                          : NULL;
}

static wn_tensor *scan_extremes(wn_context *cx, wn_reduction how, const wn_tensor *x, int64_t dim,
                                wn_tensor **positions) {
    WN_OWNED wn_tensor *values = wn_given(cx, x) ? scan(cx, how, x, dim, x->array.dtype) : NULL;
    bool is_tracked = wn_needs_gradient(cx, x) && wn_ndim(x) > 0;
    if (!positions && !is_tracked) return wn_retain(values);
    WN_OWNED wn_tensor *found = values ? positions_of(cx, x, values, dim) : NULL;
    wn_tensor *out = found ? wn_retain(values) : NULL;
    if (is_tracked) out = wn_record_gather(cx, out, x, (int)wn_from_position(dim, wn_ndim(x)), found);
    if (positions) *positions = out ? wn_retain(found) : NULL;
    return out;
}

wn_tensor *wn_cummin(wn_context *cx, const wn_tensor *x, int64_t dim, wn_tensor **positions) {
    return scan_extremes(cx, WN_REDUCE_MIN, x, dim, positions);
}

wn_tensor *wn_cummax(wn_context *cx, const wn_tensor *x, int64_t dim, wn_tensor **positions) {
    return scan_extremes(cx, WN_REDUCE_MAX, x, dim, positions);
}

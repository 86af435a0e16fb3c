/* Operations on runs of given lengths: reducing each run to a row, and repeating each row into a run.
 * Lengths are checked by rules, so a device need not wait unless it alone knows their total. */
#include "grad/record.h"
#include "lazy/evaluate.h"
#include "ops/lengths.h"
#include "ops/reduce.h"
#include "ops/typing.h"
#include "view/dense.h"
#include "view/operand.h"
#include "winnow.h"

#include <inttypes.h>

static void complain_of_length(wn_context *cx, const wn_rule *rule, int64_t value) {
    (void)rule;
    wn_fail(cx, WN_ERROR_ARGUMENT,
            value < 0 ? "a run's length cannot be negative, but one is %" PRId64
                      : "runs of %" PRId64 " elements are past the limit of 2^48",
            value);
}

static void complain_of_output_size(wn_context *cx, const wn_rule *rule, int64_t total) {
    wn_fail(cx, WN_ERROR_ARGUMENT, "output_size is %" PRId64 ", but repeats add up to %" PRId64, rule->low,
            total);
}

/* Where each run ends. No end can wrap without an earlier one breaking the rule. */
static wn_tensor *ends_of(wn_context *cx, const wn_tensor *lengths) {
    wn_rule rule = {.low = 0, .high = WN_MAX_ELEMENTS, .complain = complain_of_length};
    wn_dtype whole = WN_INT64;
    if (!wn_check_values(cx, lengths, &rule)) return NULL;
    WN_OWNED wn_tensor *ends = wn_cumsum(cx, lengths, 1, &whole);
    return ends && wn_check_values(cx, ends, &rule) ? wn_retain(ends) : NULL;
}

static bool check_total(wn_context *cx, const wn_tensor *ends, const wn_rule *rule) {
    if (wn_numel(ends) == 0) {
        if (rule->low != 0) rule->complain(cx, rule, 0);
        return rule->low == 0;
    }
    WN_OWNED wn_tensor *last = wn_narrow(cx, ends, 1, -1, 1);
    return last && wn_check_values(cx, last, rule);
}

static bool check_vector(wn_context *cx, const wn_tensor *x, const char *role) {
    return wn_check_integers(cx, x, role) &&
           (wn_ndim(x) == 1 || wn_fail(cx, WN_ERROR_ARGUMENT, "%s must have one dimension, not shape %s",
                                       role, wn_show_shape(x).text));
}

static bool plan_segments(wn_context *cx, const wn_tensor *x, wn_combine how, wn_reduction *reduction,
                          wn_dtype *dtype) {
    *dtype = x->array.dtype;
    if (wn_ndim(x) == 0) return wn_fail(cx, WN_ERROR_ARGUMENT, "input must have at least one dimension");
    switch (how) {
    case WN_COMBINE_MIN: *reduction = WN_REDUCE_MIN; return true;
    case WN_COMBINE_MAX: *reduction = WN_REDUCE_MAX; return true;
    case WN_COMBINE_SUM: *reduction = WN_REDUCE_SUM; return wn_choose_total_dtype(cx, x, NULL, dtype);
    case WN_COMBINE_PROD: *reduction = WN_REDUCE_PROD; return wn_choose_total_dtype(cx, x, NULL, dtype);
    case WN_COMBINE_LOGSUMEXP: *reduction = WN_REDUCE_LOGSUMEXP, *dtype = wn_real_dtype(x); return true;
    case WN_COMBINE_ARGMIN: *reduction = WN_REDUCE_ARGMIN, *dtype = WN_INT64; return true;
    case WN_COMBINE_ARGMAX: *reduction = WN_REDUCE_ARGMAX, *dtype = WN_INT64; return true;
    case WN_COMBINE_MEAN:
        *reduction = WN_REDUCE_MEAN;
        return wn_is_float(*dtype) ||
               wn_fail(cx, WN_ERROR_ARGUMENT,
                       "a mean needs floats, not %s (convert input with to(\"float32\"))",
                       wn_dtype_name(*dtype));
    case WN_COMBINE_REPLACE: break;
    }
    return wn_fail(cx, WN_ERROR_ARGUMENT,
                   "a segment is reduced by sum, prod, mean, min, max, logsumexp, argmin or argmax");
}

wn_tensor *wn_segment_reduce(wn_context *cx, const wn_tensor *x, wn_combine how, const wn_tensor *lengths) {
    wn_reduction reduction = WN_REDUCE_SUM;
    wn_dtype dtype;
    if (!wn_given_lazy(cx, x) || !plan_segments(cx, x, how, &reduction, &dtype)) return NULL;
    int64_t shape[WN_MAX_DIMS];
    memcpy(shape, wn_shape(x), (size_t)wn_ndim(x) * sizeof *shape);
    WN_OWNED wn_tensor *ends = wn_ends_beside(cx, x, lengths, WN_TOTAL_OF_INPUT);
    if (!ends) return NULL;
    shape[0] = wn_numel(ends);
    const wn_backend *backend = wn_backend_of(x);
    if (wn_numel(x) == 0)
        return wn_record_segments(
            cx,
            wn_filled(cx, backend, dtype, wn_ndim(x), shape, wn_real(wn_value_of_empty_segment(reduction))),
            x, reduction, ends);
    WN_OWNED wn_tensor *out = wn_tensor_new(cx, backend, dtype, wn_ndim(x), shape);
    bool is_done =
        out && (x->node ? wn_lazy_reduce_segments(cx, reduction, &out->array, x, &ends->array)
                        : backend->reduce_segments(cx, reduction, &out->array, &x->array, &ends->array));
    return is_done ? wn_record_segments(cx, wn_retain(out), x, reduction, ends) : NULL;
}

/* The total of the runs: `output_size`, held to be right, or else the last end, for which it waits. */
static bool find_total(wn_context *cx, const wn_tensor *ends, int64_t output_size, int64_t *total) {
    wn_rule rule = {.low = output_size, .high = output_size, .complain = complain_of_output_size};
    *total = output_size;
    if (output_size != WN_ABSENT) return check_total(cx, ends, &rule);
    wn_scalar last = wn_integer(0);
    if (wn_numel(ends) > 0 && !wn_get(cx, ends, (const int64_t[]){-1}, &last)) return false;
    *total = last.integer;
    return true;
}

static bool check_output_size(wn_context *cx, int64_t output_size) {
    return output_size == WN_ABSENT || (output_size >= 0 && output_size < WN_MAX_ELEMENTS) ||
           wn_fail(cx, WN_ERROR_ARGUMENT, "output_size must be at least 0 and below 2^48, not %" PRId64,
                   output_size);
}

enum { POSITIONS_AT_ONCE = 8 };

/* A run is written in whole steps, and the next one overwrites the excess. So short runs cost no branch. */
static void fill_positions(int64_t *restrict out, int64_t total, const int64_t *restrict ends, int64_t runs) {
    for (int64_t run = 0, start = 0; run < runs; start = ends[run++]) {
        int64_t at = start;
        if (ends[run] + POSITIONS_AT_ONCE > total) {
            for (; at < ends[run]; at++) out[at] = run + 1;
            continue;
        }
        do {
            for (int k = 0; k < POSITIONS_AT_ONCE; k++) out[at + k] = run + 1;
            at += POSITIONS_AT_ONCE;
        } while (at < ends[run]);
    }
}

/* A device marks each run's start, and counts the marks so far. Empty runs at the end start in one spare
 * position. */
wn_tensor *wn_repeat_positions(wn_context *cx, const wn_tensor *repeats, int64_t output_size) {
    if (!check_vector(cx, repeats, "repeats") || !check_output_size(cx, output_size)) return NULL;
    int64_t total;
    WN_OWNED wn_tensor *ends = ends_of(cx, repeats);
    if (!ends || !find_total(cx, ends, output_size, &total)) return NULL;
    const wn_backend *backend = wn_backend_of(repeats);
    if (total == 0 || backend->is_host) {
        wn_tensor *out = wn_tensor_new(cx, backend, WN_INT64, 1, &total);
        if (out && total > 0)
            fill_positions((int64_t *)out->array.data, total, (const int64_t *)ends->array.data,
                           wn_numel(ends));
        return out;
    }
    WN_OWNED wn_tensor *one = wn_number(cx, wn_integer(1));
    const wn_tensor *to_start[] = {ends, repeats}, *to_position[] = {ends, one};
    if (!one || !wn_apply_into(cx, ends, WN_OP_SUB, 2, to_start) ||
        !wn_apply_into(cx, ends, WN_OP_ADD, 2, to_position))
        return NULL;
    WN_OWNED wn_tensor *marks =
        wn_filled(cx, backend, WN_INT64, 1, (const int64_t[]){total + 1}, wn_integer(0));
    if (!marks || !wn_index_scatter(cx, marks, 1, ends, one, WN_COMBINE_SUM, true)) return NULL;
    WN_OWNED wn_tensor *inside = wn_narrow(cx, marks, 1, 1, total);
    return wn_cumsum(cx, inside, 1, NULL);
}

/* One count that the host knows needs no index: the result is a copy of an expanded view. */
static wn_tensor *repeat_evenly(wn_context *cx, const wn_tensor *x, int dim, int64_t count,
                                int64_t output_size) {
    int64_t shape[WN_MAX_DIMS];
    memcpy(shape, wn_shape(x), (size_t)wn_ndim(x) * sizeof *shape);
    if (count < 0 || count > WN_MAX_ELEMENTS / wn_max(1, shape[dim])) {
        complain_of_length(cx, NULL, count);
        return NULL;
    }
    shape[dim] *= count;
    if (output_size != WN_ABSENT && output_size != shape[dim]) {
        complain_of_output_size(cx, &(wn_rule){.low = output_size}, shape[dim]);
        return NULL;
    }
    WN_OWNED wn_tensor *out = wn_tensor_new(cx, wn_backend_of(x), x->array.dtype, wn_ndim(x), shape);
    if (!out || wn_numel(out) == 0) return wn_retain(out);
    wn_array from, to;
    wn_array_copy(&from, &x->array);
    wn_array_copy(&to, &out->array);
    wn_layout_insert(&from.layout, dim + 1, count);
    wn_layout_dense(&to.layout, from.layout.ndim, from.layout.shape);
    if (!wn_backend_of(x)->copy(cx, &to, &from)) return NULL;
    if (!wn_is_tracked(cx, x)) return wn_retain(out);
    WN_OWNED wn_tensor *repeated = wn_tensor_view(cx, x, &from.layout, true);
    return wn_record_copy(cx, wn_retain(out), repeated);
}

static wn_tensor *repeat_along(wn_context *cx, const wn_tensor *x, const wn_tensor *repeats, int dim,
                               int64_t output_size) {
    int64_t size = wn_shape(x)[dim];
    if (wn_ndim(repeats) > 1 || (wn_numel(repeats) != 1 && wn_numel(repeats) != size)) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT,
                            "repeats %s must be one count, or one for each of the %" PRId64 " slices",
                            wn_show_shape(repeats).text, size);
    }
    wn_scalar count;
    if (wn_numel(repeats) == 1 && wn_backend_of(repeats)->is_host && wn_ndim(x) < WN_MAX_DIMS)
        return wn_item(cx, repeats, &count) ? repeat_evenly(cx, x, dim, count.integer, output_size) : NULL;
    WN_OWNED wn_tensor *whole = wn_cast_if_needed(cx, repeats, WN_INT64);
    WN_OWNED wn_tensor *near = whole ? wn_beside(cx, x, whole, "repeats") : NULL;
    WN_OWNED wn_tensor *each = wn_expand(cx, near, 1, &size);
    WN_OWNED wn_tensor *index = wn_repeat_positions(cx, each, output_size);
    return wn_index_select(cx, x, dim + 1, index);
}

wn_tensor *wn_repeat_interleave(wn_context *cx, const wn_tensor *x, const wn_tensor *repeats, int64_t dim,
                                int64_t output_size) {
    if (!wn_given(cx, x) || !wn_check_integers(cx, repeats, "repeats") || !check_output_size(cx, output_size))
        return NULL;
    int along = 0;
    if (dim != WN_ABSENT && !wn_resolve_dim(cx, dim, wn_ndim(x), &along)) return NULL;
    WN_OWNED wn_tensor *source =
        dim == WN_ABSENT || wn_ndim(x) == 0 ? wn_flatten(cx, x, 1, -1) : wn_retain(x);
    return source ? repeat_along(cx, source, repeats, along, output_size) : NULL;
}

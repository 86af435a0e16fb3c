/* Tensors made from nothing: constants, ranges and random numbers. */
#include "winnow/create.h"

#include "core/allocator.h"
#include "core/sequence.h"
#include "view/operand.h"

#include <float.h>

static bool fill(wn_context *cx, const wn_tensor *x, const wn_array *part, wn_scalar value) {
    if (wn_layout_numel(&part->layout) == 0) return true;
    wn_array constant;
    wn_array_constant(&constant, part->dtype, value, part->layout.ndim, part->layout.shape);
    return wn_backend_of(x)->copy(cx, part, &constant);
}

static bool fills_lazily(const wn_tensor *fresh, wn_scalar value) {
    wn_cell cell = {.i64 = 0};
    wn_store_scalar(&cell, fresh->array.dtype, value);
    return cell.i64 == 0 && wn_backend_of(fresh)->is_host &&
           wn_host_zero_lazily(fresh->storage->data, fresh->storage->bytes);
}

wn_tensor *wn_full(wn_context *cx, wn_device device, wn_dtype dtype, int ndim, const int64_t *shape,
                   wn_scalar value) {
    WN_OWNED wn_tensor *out = wn_empty(cx, device, dtype, ndim, shape);
    if (!out || !wn_check_fits(cx, value, dtype)) return NULL;
    return fills_lazily(out, value) || fill(cx, out, &out->array, value) ? wn_retain(out) : NULL;
}

wn_tensor *wn_eye(wn_context *cx, wn_device device, wn_dtype dtype, int64_t rows, int64_t columns) {
    WN_OWNED wn_tensor *out = wn_full(cx, device, dtype, 2, (int64_t[]){rows, columns}, wn_integer(0));
    if (!out) return NULL;
    wn_array diagonal;
    wn_array_copy(&diagonal, &out->array);
    wn_layout_dense(&diagonal.layout, 1, (int64_t[]){wn_min(rows, columns)});
    diagonal.layout.strides[0] = columns + 1;
    return fill(cx, out, &diagonal, wn_integer(1)) ? wn_retain(out) : NULL;
}

static bool generate(wn_context *cx, const wn_tensor *out, const wn_sequence *sequence) {
    return wn_numel(out) == 0 || wn_backend_of(out)->generate(cx, &out->array, sequence);
}

static bool check_ends_fit(wn_context *cx, int64_t first, int64_t last, wn_dtype dtype) {
    if (dtype == WN_BOOL && (wn_min(first, last) < 0 || wn_max(first, last) > 1)) {
        return wn_fail(cx, WN_ERROR_ARGUMENT, "the range from %lld to %lld does not fit bool",
                       (long long)first, (long long)last);
    }
    return wn_check_fits(cx, wn_integer(first), dtype) && wn_check_fits(cx, wn_integer(last), dtype);
}

/* Each of these two gives the range's length, or anything above the limit if it is too long. */
static int64_t integer_length(int64_t first, int64_t last, int64_t step) {
    if (step > 0 ? first > last : first < last) return 0;
    uint64_t distance = step > 0 ? (uint64_t)last - (uint64_t)first : (uint64_t)first - (uint64_t)last;
    uint64_t steps = distance / (step > 0 ? (uint64_t)step : 0 - (uint64_t)step);
    return steps < WN_MAX_ELEMENTS ? (int64_t)steps + 1 : INT64_MAX;
}

/* An end that only rounding puts out of reach is included, as 0.3 is by steps of 0.1. */
static int64_t real_length(double first, double last, double step) {
    double slack = fmin(2 * DBL_EPSILON * fmax(fabs(first), fabs(last)) / fabs(step), 0x1p-10);
    double steps = floor((last - first) / step + slack);
    return steps < 0 ? 0 : steps < (double)WN_MAX_ELEMENTS ? (int64_t)steps + 1 : INT64_MAX;
}

wn_tensor *wn_arange(wn_context *cx, wn_device device, wn_dtype dtype, wn_scalar first, wn_scalar last,
                     wn_scalar step) {
    if (!wn_check_scalar(cx, first) || !wn_check_scalar(cx, last) || !wn_check_scalar(cx, step)) return NULL;
    wn_sequence range = {.kind = WN_REAL_RANGE,
                         .start = wn_scalar_real(first),
                         .step = wn_scalar_real(step),
                         .end = wn_scalar_real(last)};
    if (!isfinite(range.start) || !isfinite(range.end) || !isfinite(range.step) || range.step == 0) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT,
                            "needs finite ends and a finite step that is not zero, not %g to %g by %g",
                            range.start, range.end, range.step);
    }
    if (wn_is_float(first.dtype) || wn_is_float(last.dtype) || wn_is_float(step.dtype)) {
        range.length = range.pivot = real_length(range.start, range.end, range.step);
    } else {
        range.kind = WN_INTEGER_RANGE;
        range.first = first.integer;
        range.stride = step.integer;
        range.length = integer_length(first.integer, last.integer, step.integer);
    }
    if (range.length > WN_MAX_ELEMENTS) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "%g to %g by %g has more than the limit of 2^48 elements",
                            range.start, range.end, range.step);
    }
    WN_OWNED wn_tensor *out = wn_empty(cx, device, dtype, 1, &range.length);
    if (!out || range.length == 0) return wn_retain(out);
    if (!check_ends_fit(cx, range.first, wn_integer_range_at(&range, range.length - 1), dtype)) return NULL;
    return generate(cx, out, &range) ? wn_retain(out) : NULL;
}

wn_tensor *wn_linspace(wn_context *cx, wn_device device, wn_dtype dtype, double first, double last,
                       int64_t steps) {
    if (steps < 0)
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "steps must be at least 0, not %lld", (long long)steps);
    /* Each half is measured from its own end, so that both ends are exact. */
    wn_sequence range = {
        .kind = WN_REAL_RANGE, .start = first, .end = last, .length = steps, .pivot = wn_max(steps / 2, 1)};
    range.step = steps > 1 ? (last - first) / (double)(steps - 1) : 0;
    WN_OWNED wn_tensor *out = wn_empty(cx, device, dtype, 1, &steps);
    return out && generate(cx, out, &range) ? wn_retain(out) : NULL;
}

static bool draw(wn_context *cx, const wn_tensor *out, wn_sequence sequence) {
    sequence.seed = cx->seed;
    sequence.draw = cx->random_counter;
    return generate(cx, out, &sequence);
}

/* Only a call that succeeds uses up its draw. */
static wn_tensor *drawn(wn_context *cx, wn_tensor *result) {
    cx->random_counter += result != NULL;
    return result;
}

static wn_tensor *random_floats(wn_context *cx, wn_sequence_kind kind, wn_device device, wn_dtype dtype,
                                int ndim, const int64_t *shape) {
    WN_OWNED wn_tensor *out = wn_empty(cx, device, dtype, ndim, shape);
    if (out && !wn_is_float(dtype)) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "needs a float dtype, not %s (randint makes integers)",
                            wn_dtype_name(dtype));
    }
    return out && draw(cx, out, (wn_sequence){.kind = kind}) ? drawn(cx, wn_retain(out)) : NULL;
}

wn_tensor *wn_rand(wn_context *cx, wn_device device, wn_dtype dtype, int ndim, const int64_t *shape) {
    return random_floats(cx, WN_RANDOM_UNIFORM, device, dtype, ndim, shape);
}

wn_tensor *wn_randn(wn_context *cx, wn_device device, wn_dtype dtype, int ndim, const int64_t *shape) {
    return random_floats(cx, WN_RANDOM_NORMAL, device, dtype, ndim, shape);
}

/* Rounding would repeat some integers, and carry others past the ends. */
static bool check_holds_all(wn_context *cx, int64_t low, int64_t high, wn_dtype dtype) {
    if (!wn_is_float(dtype)) return check_ends_fit(cx, low, high, dtype);
    int64_t most = INT64_C(1) << wn_digits(dtype);
    if (low >= -most && high <= most) return true;
    return wn_fail(cx, WN_ERROR_ARGUMENT,
                   "%s holds every integer only up to %lld, not from %lld to %lld (use an integer dtype)",
                   wn_dtype_name(dtype), (long long)most, (long long)low, (long long)high);
}

wn_tensor *wn_randint(wn_context *cx, wn_device device, wn_dtype dtype, int ndim, const int64_t *shape,
                      int64_t low, int64_t high) {
    if (low > high) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "low %lld is above high %lld (both ends are included)",
                            (long long)low, (long long)high);
    }
    wn_sequence integers = {
        .kind = WN_RANDOM_INTEGER, .first = low, .span = (uint64_t)high - (uint64_t)low + 1};
    WN_OWNED wn_tensor *out = wn_empty(cx, device, dtype, ndim, shape);
    return out && check_holds_all(cx, low, high, dtype) && draw(cx, out, integers) ? drawn(cx, wn_retain(out))
                                                                                   : NULL;
}

/* The order that sorts random 64-bit keys. */
wn_tensor *wn_randperm(wn_context *cx, wn_device device, wn_dtype dtype, int64_t n) {
    if (!wn_check_dtype(cx, dtype) || !check_holds_all(cx, 1, wn_max(n, 1), dtype)) return NULL;
    WN_OWNED wn_tensor *keys = wn_empty(cx, device, WN_INT64, 1, &n);
    WN_OWNED wn_tensor *order = keys ? wn_empty(cx, device, WN_INT64, 1, &n) : NULL;
    if (!order || !draw(cx, keys, (wn_sequence){.kind = WN_RANDOM_INTEGER})) return NULL;
    if (n > 0 && !wn_backend_of(keys)->sort(cx, NULL, &order->array, &keys->array, false)) return NULL;
    return drawn(cx, wn_to_dtype(cx, order, dtype));
}

/* Layer and RMS normalisation, which share one entry of the backend, and their gradients. */
#include "winnow/norm.h"

#include "core/norm.h"
#include "grad/record.h"
#include "view/dense.h"
#include "view/operand.h"
#include "winnow.h"

#include <math.h>

static bool check_floats(wn_context *cx, const wn_tensor *x, const char *role) {
    return wn_is_float(x->array.dtype) ||
           wn_fail(cx, WN_ERROR_ARGUMENT, "%s must hold floats, not %s (convert with to(dtype))", role,
                   wn_dtype_name(x->array.dtype));
}

static bool ends_with(const wn_tensor *x, int ndim, const int64_t *shape) {
    return ndim <= wn_ndim(x) &&
           memcmp(wn_shape(x) + wn_ndim(x) - ndim, shape, (size_t)ndim * sizeof *shape) == 0;
}

static bool check_input(wn_context *cx, const wn_tensor *x, int ndim, const int64_t *shape, double eps) {
    if (!wn_given(cx, x) || !wn_check_shape(cx, ndim, shape) || !check_floats(cx, x, "input")) return false;
    if (ndim == 0 || !ends_with(x, ndim, shape)) {
        return wn_fail(cx, WN_ERROR_ARGUMENT,
                       "normalized_shape %s must be the last sizes of input %s, at least one",
                       wn_show_sizes(ndim, shape).text, wn_show_shape(x).text);
    }
    return (eps >= 0 && isfinite(eps)) ||
           wn_fail(cx, WN_ERROR_ARGUMENT, "eps must be a finite number of at least 0, not %g", eps);
}

static bool check_parameter(wn_context *cx, const wn_tensor *x, const wn_tensor *parameter, const char *role,
                            int ndim, const int64_t *shape) {
    if (!parameter) return true;
    if (!wn_given(cx, parameter)) return false;
    if (wn_ndim(parameter) != ndim || !ends_with(parameter, ndim, shape)) {
        return wn_fail(cx, WN_ERROR_ARGUMENT, "%s %s must have the normalized_shape %s", role,
                       wn_show_shape(parameter).text, wn_show_sizes(ndim, shape).text);
    }
    return check_floats(cx, parameter, role) && wn_check_same_device(cx, x, parameter);
}

/* A parameter as a backend takes it. */
static wn_tensor *dense_row(wn_context *cx, const wn_tensor *x, const wn_tensor *parameter) {
    wn_dtype compute = wn_compute_dtype(x->array.dtype);
    bool is_ready = parameter->array.dtype == compute && wn_layout_is_dense(wn_layout_of(parameter));
    return is_ready ? wn_retain(parameter) : wn_copy_as(cx, parameter, compute);
}

/* Fills in the call's operands, and gives its `out`. */
static wn_tensor *run(wn_context *cx, wn_norm call, const wn_tensor *x, const wn_tensor *weight,
                      const wn_tensor *bias) {
    WN_OWNED wn_tensor *out = wn_tensor_new(cx, wn_backend_of(x), x->array.dtype, wn_ndim(x), wn_shape(x));
    if (!out || wn_numel(out) == 0) return wn_retain(out);
    WN_OWNED wn_tensor *factors = weight ? dense_row(cx, x, weight) : NULL;
    WN_OWNED wn_tensor *offsets = bias ? dense_row(cx, x, bias) : NULL;
    if ((weight && !factors) || (bias && !offsets)) return NULL;
    call.out = &out->array;
    call.in = &x->array;
    call.weight = factors ? &factors->array : NULL;
    call.bias = offsets ? &offsets->array : NULL;
    return wn_backend_of(x)->normalize(cx, &call) ? wn_retain(out) : NULL;
}

/* The operands of an entry on the tape, of which it saves the first two. */
enum { INPUT, WEIGHT, BIAS };

/* Enough parts to share among threads, but few enough that their sums are small beside the input. */
static int64_t count_parts(int64_t rows, int64_t width) {
    enum { MOST_PARTS = 64, FEWEST_ROWS = 16, FEWEST_ELEMENTS = 1 << 14 };
    int64_t each = wn_max(wn_ceil_div(rows, MOST_PARTS), wn_max(FEWEST_ROWS, FEWEST_ELEMENTS / width));
    return wn_ceil_div(rows, each);
}

static bool add_to_parameter(wn_context *cx, const wn_entry *entry, int parameter, const wn_tensor *sums) {
    if (!wn_wants(entry, parameter)) return true;
    const wn_tensor *x = entry->saved[INPUT];
    int ndim = (int)entry->integers[2];
    WN_OWNED wn_tensor *own = wn_select(cx, sums, 2, parameter == WEIGHT ? 1 : 2);
    WN_OWNED wn_tensor *total = wn_sum(cx, own, &(wn_over){1, (const int64_t[]){1}, false}, NULL);
    WN_OWNED wn_tensor *part = wn_view(cx, total, ndim, wn_shape(x) + wn_ndim(x) - ndim);
    return wn_add_gradient(cx, entry, parameter, part);
}

static bool backward(wn_context *cx, const wn_entry *entry, const wn_tensor *gradient) {
    const wn_tensor *x = entry->saved[INPUT];
    if (wn_numel(x) == 0) return true;
    wn_norm call = {.width = entry->integers[0], .is_centred = entry->integers[1], .eps = entry->reals[0]};
    const int64_t shape[] = {count_parts(wn_numel(x) / call.width, call.width), 2, call.width};
    WN_OWNED wn_tensor *sums = wn_tensor_new(cx, wn_backend_of(x), WN_FLOAT64, 3, shape);
    if (!sums) return false;
    call.gradient = &gradient->array;
    call.sums = &sums->array;
    WN_OWNED wn_tensor *part = run(cx, call, x, entry->saved[WEIGHT], NULL);
    return wn_add_gradient(cx, entry, INPUT, part) && add_to_parameter(cx, entry, WEIGHT, sums) &&
           add_to_parameter(cx, entry, BIAS, sums);
}

static wn_tensor *normalize(wn_context *cx, bool is_centred, const wn_tensor *x, int ndim,
                            const int64_t *shape, const wn_tensor *weight, const wn_tensor *bias,
                            double eps) {
    if (!check_input(cx, x, ndim, shape, eps) || !check_parameter(cx, x, weight, "weight", ndim, shape) ||
        !check_parameter(cx, x, bias, "bias", ndim, shape))
        return NULL;
    wn_norm call = {.width = 1, .eps = eps, .is_centred = is_centred};
    for (int d = 0; d < ndim; d++) call.width *= shape[d];
    wn_tensor *out = run(cx, call, x, weight, bias);
    if (!wn_needs_gradient(cx, x) && !wn_needs_gradient(cx, weight) && !wn_needs_gradient(cx, bias))
        return out;
    return wn_record(cx, out,
                     &(wn_operation){backward, .inputs = {x, weight, bias}, .saved = {x, weight},
                                     .integers = {call.width, is_centred, ndim}, .reals = {eps}});
}

wn_tensor *wn_layer_norm(wn_context *cx, const wn_tensor *x, int ndim, const int64_t *shape,
                         const wn_tensor *weight, const wn_tensor *bias, double eps) {
    return normalize(cx, true, x, ndim, shape, weight, bias, eps);
}

wn_tensor *wn_rms_norm(wn_context *cx, const wn_tensor *x, int ndim, const int64_t *shape,
                       const wn_tensor *weight, double eps) {
    return normalize(cx, false, x, ndim, shape, weight, NULL, eps);
}

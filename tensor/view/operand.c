/* Each message about an argument's values, dtype, device or shape is worded here, once. */
#include "view/operand.h"
#include "view/dense.h"

#include "lazy/expression.h"
#include "winnow/view.h"

#include <inttypes.h>
#include <math.h>

static void complain_of_position(wn_context *cx, const wn_rule *rule, int64_t value) {
    const char *hint = value == 0 ? " (positions start at 1)" : "";
    if (rule->detail < 0) {
        wn_fail(cx, WN_ERROR_INDEX, "index %" PRId64 " is out of range for %" PRId64 " elements%s", value,
                rule->high, hint);
    } else {
        wn_fail(cx, WN_ERROR_INDEX,
                "index %" PRId64 " is out of range for dimension %" PRId64 " of size %" PRId64 "%s", value,
                rule->detail + 1, rule->high, hint);
    }
}

wn_rule wn_position_rule(int64_t size, int dim) {
    return (wn_rule){
        .low = -size, .high = size, .refuse_zero = true, .detail = dim, .complain = complain_of_position};
}

static void complain_of_sign(wn_context *cx, const wn_rule *rule, int64_t value) {
    (void)rule;
    wn_fail(cx, WN_ERROR_INDEX,
            "strict mode: index %" PRId64
            " counts from the end here, but PyTorch refuses it; mask out padding "
            "ids, or give the position from 1",
            value);
}

bool wn_check_strict_index(wn_context *cx, const wn_tensor *index) {
    static const wn_rule rule = {.low = 0, .high = INT64_MAX, .complain = complain_of_sign};
    return !cx->strict || (wn_check_integers(cx, index, "the index") && wn_check_values(cx, index, &rule));
}

static void complain_of_length(wn_context *cx, const wn_rule *rule, int64_t value) {
    (void)rule;
    wn_fail(cx, WN_ERROR_ARGUMENT, "length %" PRId64 " is negative; it must be 0 or more", value);
}

wn_rule wn_length_rule(void) {
    return (wn_rule){.low = 0, .high = INT64_MAX, .complain = complain_of_length};
}

static void complain_of_zero(wn_context *cx, const wn_rule *rule, int64_t value) {
    (void)rule, (void)value;
    wn_fail(cx, WN_ERROR_ARGUMENT, "integer division by zero");
}

wn_rule wn_divisor_rule(void) {
    return (wn_rule){.low = INT64_MIN, .high = INT64_MAX, .refuse_zero = true, .complain = complain_of_zero};
}

bool wn_check_values(wn_context *cx, const wn_tensor *values, const wn_rule *rule) {
    if (wn_numel(values) == 0) return true;
    wn_array distinct;
    wn_array_copy(&distinct, &values->array);
    wn_layout_unexpand(&distinct.layout);
    return wn_backend_of(values)->check(cx, &distinct, rule);
}

bool wn_check_same_device(wn_context *cx, const wn_tensor *a, const wn_tensor *b) {
    if (wn_backend_of(a) == wn_backend_of(b) || a->is_number || b->is_number) return true;
    return wn_fail(cx, WN_ERROR_DEVICE, "one tensor is on %s and another on %s; move one with to(device)",
                   wn_device_name(wn_device_of(a)), wn_device_name(wn_device_of(b)));
}

/* False for a value that would saturate or become infinite. */
static bool is_held(wn_scalar value, wn_dtype dtype) {
    double real = wn_scalar_real(value);
    if (wn_is_integer(dtype)) {
        return value.dtype != WN_FLOAT64 ||
               (trunc(real) >= (double)wn_lowest(dtype) && trunc(real) < (double)wn_highest(dtype) + 1);
    }
    wn_cell cell;
    wn_store_scalar(&cell, dtype, value);
    return !isfinite(real) || isfinite(wn_scalar_real(wn_load_scalar(&cell, dtype)));
}

bool wn_check_fits(wn_context *cx, wn_scalar value, wn_dtype dtype) {
    if (!wn_check_scalar(cx, value)) return false;
    if (cx->strict && !is_held(value, dtype)) {
        return wn_fail(cx, WN_ERROR_ARGUMENT,
                       "strict mode: %s cannot hold %g; use a value within its range, or a wider dtype",
                       wn_dtype_name(dtype), wn_scalar_real(value));
    }
    if (value.dtype != WN_INT64 || !wn_is_integer(dtype)) return true;
    if (value.integer >= wn_lowest(dtype) && value.integer <= wn_highest(dtype)) return true;
    return wn_fail(cx, WN_ERROR_ARGUMENT, "%" PRId64 " does not fit %s, which holds %" PRId64 " to %" PRId64,
                   value.integer, wn_dtype_name(dtype), wn_lowest(dtype), wn_highest(dtype));
}

bool wn_check_integers(wn_context *cx, const wn_tensor *x, const char *role) {
    if (!wn_given(cx, x)) return false;
    if (wn_is_integer(wn_dtype_of(x)) || wn_numel(x) == 0) return true;
    return wn_fail(cx, WN_ERROR_ARGUMENT, "%s must hold integers, not %s; convert with to(\"int64\")", role,
                   wn_dtype_name(wn_dtype_of(x)));
}

bool wn_check_mask(wn_context *cx, const wn_tensor *mask) {
    if (!wn_given_lazy(cx, mask)) return false;
    if (wn_dtype_of(mask) == WN_BOOL || wn_numel(mask) == 0) return true;
    return wn_fail(cx, WN_ERROR_ARGUMENT, "the mask must be bool, not %s; make one with ne(0)",
                   wn_dtype_name(wn_dtype_of(mask)));
}

wn_tensor *wn_beside(wn_context *cx, const wn_tensor *x, const wn_tensor *helper, const char *role) {
    if (!wn_given_lazy(cx, x) || !wn_given_lazy(cx, helper)) return NULL;
    if (wn_backend_of(x) == wn_backend_of(helper)) return wn_retain(helper);
    if (!wn_backend_of(helper)->is_host) {
        return wn_fail_null(cx, WN_ERROR_DEVICE,
                            "%s is on %s but the tensor is on %s; move one with to(device)", role,
                            wn_device_name(wn_device_of(helper)), wn_device_name(wn_device_of(x)));
    }
    /* An expanded helper travels at its own size. */
    wn_layout layout;
    wn_layout_copy(&layout, wn_layout_of(helper));
    wn_layout_unexpand(&layout);
    WN_OWNED wn_tensor *distinct = wn_strided_view(cx, helper, &layout, false);
    WN_OWNED wn_tensor *uploaded = wn_transfer(cx, distinct, wn_backend_of(x));
    return wn_expand(cx, uploaded, wn_ndim(helper), wn_shape(helper));
}

wn_tensor *wn_broadcast_mask(wn_context *cx, const wn_tensor *x, const wn_tensor *mask) {
    if (!wn_given_lazy(cx, x) || !wn_check_mask(cx, mask)) return NULL;
    bool fits = wn_ndim(mask) == wn_ndim(x);
    for (int d = 0; fits && d < wn_ndim(x); d++)
        fits = wn_shape(mask)[d] == wn_shape(x)[d] || wn_shape(mask)[d] == 1;
    if (!fits) {
        return wn_fail_null(
            cx, WN_ERROR_ARGUMENT,
            "mask %s does not match input %s: it needs as many dimensions, each of the same size or 1 "
            "(unsqueeze adds one)",
            wn_show_shape(mask).text, wn_show_shape(x).text);
    }
    WN_OWNED wn_tensor *near = wn_beside(cx, x, mask, "the mask");
    return wn_expand(cx, near, wn_ndim(x), wn_shape(x));
}

bool wn_broadcast_sizes(int *ndim, int64_t *shape, int other_ndim, const int64_t *other) {
    for (int back = 1; back <= *ndim && back <= other_ndim; back++) {
        int64_t a = shape[*ndim - back], b = other[other_ndim - back];
        if (a != b && a != 1 && b != 1) return false;
    }
    int rank = (int)wn_max(*ndim, other_ndim);
    for (int back = 1; back <= rank; back++) {
        int64_t size = back <= *ndim ? shape[*ndim - back] : 1;
        shape[rank - back] = size == 1 && back <= other_ndim ? other[other_ndim - back] : size;
    }
    *ndim = rank;
    return true;
}

bool wn_broadcast_shape(wn_context *cx, int *ndim, int64_t *shape, const wn_tensor *x) {
    if (wn_broadcast_sizes(ndim, shape, wn_ndim(x), wn_shape(x))) return wn_check_shape(cx, *ndim, shape);
    return wn_fail(cx, WN_ERROR_ARGUMENT,
                   "shapes %s and %s do not broadcast: from the right, sizes must be equal or 1",
                   wn_show_sizes(*ndim, shape).text, wn_show_shape(x).text);
}

wn_scalar wn_number_value(const wn_tensor *number) {
    return wn_load_scalar(number->array.data, number->array.dtype);
}

bool wn_operand(wn_context *cx, wn_array *operand, const wn_tensor *x, wn_dtype number_dtype, int ndim,
                const int64_t *shape) {
    if (x->is_number) {
        wn_array_constant(operand, number_dtype, wn_number_value(x), ndim, shape);
        return true;
    }
    wn_array_copy(operand, &x->array);
    if (wn_layout_broadcast(&operand->layout, ndim, shape)) return true;
    return wn_fail(cx, WN_ERROR_ARGUMENT,
                   "shape %s does not broadcast to %s: from the right, its sizes must be equal or 1",
                   wn_show_shape(x).text, wn_show_sizes(ndim, shape).text);
}

/* Comparisons of whole tensors, built from elementwise operations and wn_all. Large ones are expressions,
 * so they hold nothing of their operands' size. */
#include "lazy/expression.h"
#include "ops/typing.h"
#include "view/dense.h"
#include "view/operand.h"
#include "winnow/elementwise.h"
#include "winnow/reduce.h"

/* Up to here a few small temporaries cost less than compiling an expression. */
enum { MOST_EAGER = 4096 };

static bool is_large(const wn_tensor *a, const wn_tensor *b) {
    return wn_numel(a) > MOST_EAGER || wn_numel(b) > MOST_EAGER;
}

static wn_tensor *apply(wn_context *cx, wn_op op, const wn_tensor *a, const wn_tensor *b,
                        const wn_tensor *c) {
    return wn_apply_row(cx, op, (const wn_tensor *[]){a, b, c});
}

static bool holds_everywhere(wn_context *cx, const wn_tensor *mask, bool *answer) {
    WN_OWNED wn_tensor *all = wn_all(cx, mask, NULL);
    wn_scalar value;
    if (!wn_item(cx, all, &value)) return false;
    *answer = value.integer != 0;
    return true;
}

/* atol + rtol * |b| */
static wn_tensor *allowance(wn_context *cx, const wn_tensor *b, double rtol, double atol) {
    WN_OWNED wn_tensor *relative = wn_number(cx, wn_real(rtol));
    WN_OWNED wn_tensor *absolute = wn_number(cx, wn_real(atol));
    WN_OWNED wn_tensor *size = apply(cx, WN_OP_ABS, b, NULL, NULL);
    return apply(cx, WN_OP_ADD_SCALED, absolute, size, relative);
}

static wn_tensor *or_both_nan(wn_context *cx, const wn_tensor *close, const wn_tensor *a,
                              const wn_tensor *b) {
    WN_OWNED wn_tensor *a_is_nan = apply(cx, WN_OP_ISNAN, a, NULL, NULL);
    WN_OWNED wn_tensor *b_is_nan = apply(cx, WN_OP_ISNAN, b, NULL, NULL);
    WN_OWNED wn_tensor *both = apply(cx, WN_OP_LOGICAL_AND, a_is_nan, b_is_nan, NULL);
    return apply(cx, WN_OP_LOGICAL_OR, close, both, NULL);
}

/* A number becomes a tensor on the other's device. */
static wn_tensor *as_dtype(wn_context *cx, const wn_tensor *x, const wn_tensor *other, wn_dtype dtype) {
    if (!x->is_number)
        return is_large(x, other) ? wn_expression_cast(cx, x, dtype) : wn_to_dtype(cx, x, dtype);
    return wn_filled(cx, wn_backend_of(other), dtype, 0, wn_shape(x), wn_number_value(x));
}

static wn_tensor *closeness(wn_context *cx, const wn_tensor *a, const wn_tensor *b, double rtol, double atol,
                            bool equal_nan) {
    if (!wn_given_lazy(cx, a) || !wn_given_lazy(cx, b)) return NULL;
    if (!(rtol >= 0 && atol >= 0)) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "rtol and atol must be at least 0, not %g and %g", rtol,
                            atol);
    }
    wn_dtype common = wn_common_dtype(2, (const wn_tensor *[]){a, b});
    if (!wn_is_float(common) || (a->is_number && b->is_number)) common = WN_FLOAT64;
    WN_OWNED wn_tensor *value = as_dtype(cx, a, b, common);
    WN_OWNED wn_tensor *reference = as_dtype(cx, b, a, common);
    WN_OWNED wn_tensor *allowed = allowance(cx, reference, rtol, atol);
    WN_OWNED wn_tensor *close = apply(cx, WN_OP_WITHIN, value, reference, allowed);
    return close && equal_nan ? or_both_nan(cx, close, value, reference) : wn_retain(close);
}

wn_tensor *wn_isclose(wn_context *cx, const wn_tensor *a, const wn_tensor *b, double rtol, double atol,
                      bool equal_nan) {
    WN_OWNED wn_tensor *each = closeness(cx, a, b, rtol, atol, equal_nan);
    return each && each->node && !a->node && !b->node ? wn_clone(cx, each) : wn_retain(each);
}

bool wn_allclose(wn_context *cx, const wn_tensor *a, const wn_tensor *b, double rtol, double atol,
                 bool equal_nan, bool *close) {
    WN_OWNED wn_tensor *each = closeness(cx, a, b, rtol, atol, equal_nan);
    return wn_given(cx, close) && holds_everywhere(cx, each, close);
}

bool wn_equal(wn_context *cx, const wn_tensor *a, const wn_tensor *b, bool *equal) {
    if (!wn_given_lazy(cx, a) || !wn_given_lazy(cx, b) || !wn_given(cx, equal) ||
        !wn_check_same_device(cx, a, b))
        return false;
    *equal = false;
    if (!wn_layout_same_shape(wn_layout_of(a), wn_layout_of(b))) return true;
    WN_OWNED wn_tensor *each =
        (is_large(a, b) ? wn_lazy_row : wn_apply_row)(cx, WN_OP_EQ, (const wn_tensor *[]){a, b});
    return holds_everywhere(cx, each, equal);
}

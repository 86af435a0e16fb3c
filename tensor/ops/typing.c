/* The type rules of elementwise operations: each row's own, and the few exceptions to them. */
#include "ops/typing.h"

#include "view/operand.h"

#include <math.h>

#define TRAITS(id, name, meaning, arity, kinds, typing, in_place) [id] = {name, kinds, typing, in_place},
const wn_op_traits wn_op_table[WN_OP_COUNT] = {WN_OPS(TRAITS)};

typedef enum standing { NUMBER, NO_DIMENSIONS, DIMENSIONS, STANDINGS } standing;

static standing standing_of(const wn_tensor *x) {
    return wn_promotes_as_number(x) ? NUMBER : wn_layout_of(x)->ndim == 0 ? NO_DIMENSIONS : DIMENSIONS;
}

wn_dtype wn_common_dtype(int count, const wn_tensor *const *inputs) {
    wn_dtype groups[STANDINGS] = {WN_BOOL, WN_BOOL, WN_BOOL};
    for (int i = 0; i < count; i++) {
        wn_dtype *group = &groups[standing_of(inputs[i])];
        *group = wn_promote(*group, inputs[i]->array.dtype);
    }
    wn_dtype common = wn_is_float(groups[NUMBER]) ? WN_FLOAT32 : groups[NUMBER];
    for (int s = NO_DIMENSIONS; s < STANDINGS; s++) {
        if (wn_kind_of(groups[s]) >= wn_kind_of(common)) common = groups[s];
    }
    return common;
}

static bool holds(wn_dtype dtype, int64_t value) {
    return value >= wn_lowest(dtype) && value <= wn_highest(dtype);
}

/* An integer dtype that holds every value of the inputs. */
static wn_dtype exact_dtype(wn_dtype common, int count, const wn_tensor *const *inputs) {
    for (int i = 0; i < count; i++) {
        if (inputs[i]->is_number && holds(common, wn_number_value(inputs[i]).integer)) continue;
        common = wn_promote(common, inputs[i]->array.dtype);
    }
    return common;
}

bool wn_number_is_whole(const wn_tensor *number) {
    wn_scalar value = wn_number_value(number);
    if (!wn_is_float(value.dtype)) return true;
    return value.real >= -0x1p63 && value.real < 0x1p63 && value.real == (double)(int64_t)value.real;
}

/* The Lua float that a comparison has beside integers or bools, or NULL. */
static const wn_tensor *float_among_integers(wn_op op, const wn_tensor *const *inputs) {
    if (wn_op_table[op].typing != WN_TESTS || wn_op_inputs(op) != 2) return NULL;
    bool first = wn_is_float(inputs[0]->array.dtype), second = wn_is_float(inputs[1]->array.dtype);
    return first != second && inputs[second]->is_number ? inputs[second] : NULL;
}

/* An integer that a cast rounds is too large to reach a fraction that the same dtype holds. */
static wn_dtype dtype_to_compare(wn_dtype integers, const wn_tensor *number) {
    double value = wn_number_value(number).real;
    if (wn_number_is_whole(number)) return holds(integers, (int64_t)value) ? integers : WN_INT64;
    return fabs(value) < 0x1p23 && (float)value == value ? WN_FLOAT32 : WN_FLOAT64;
}

/* 2^63 is above every integer, but float64 rounds the largest to it. As an int64 it is the largest itself, so
 * a test that no integer passes, or one that all do, gives the answer. */
static wn_op op_beside_limit(wn_op op, bool limit_is_second) {
    bool holds_if_below = op == WN_OP_LT || op == WN_OP_LE;
    bool is_true = op == WN_OP_NE || (op != WN_OP_EQ && holds_if_below == limit_is_second);
    if (limit_is_second) return is_true ? WN_OP_LE : WN_OP_GT;
    return is_true ? WN_OP_GE : WN_OP_LT;
}

static wn_signature exact_comparison(wn_op op, const wn_tensor *const *inputs, const wn_tensor *number) {
    bool is_second = number == inputs[1];
    if (wn_number_value(number).real == 0x1p63)
        return (wn_signature){op_beside_limit(op, is_second), WN_INT64, WN_BOOL};
    return (wn_signature){op, dtype_to_compare(inputs[!is_second]->array.dtype, number), WN_BOOL};
}

/* Sums, products and bits come out the same whether a number wraps first or the result does. Quotients and
 * shifts do not, so they are done in int64. The result keeps the tensor's dtype if that always holds it. */
static void keep_number_whole(wn_signature *signature, const wn_tensor *const *inputs) {
    wn_op op = signature->op;
    bool shifts = op == WN_OP_LEFT_SHIFT || op == WN_OP_RIGHT_SHIFT;
    if (!wn_is_integer(signature->common) || !(shifts || wn_op_table[op].typing == WN_DIVIDES)) return;
    for (int i = op == WN_OP_LEFT_SHIFT; i < 2; i++) {
        if (!inputs[i]->is_number || holds(signature->common, wn_number_value(inputs[i]).integer)) continue;
        bool is_negative = wn_number_value(inputs[i]).integer < 0,
             is_signed = wn_is_signed(signature->common);
        bool escapes = is_signed ? op == WN_OP_REMAINDER : is_negative;
        if (i == 0 || (escapes && !shifts)) signature->result = WN_INT64;
        signature->common = WN_INT64;
    }
}

static bool all_numbers(int count, const wn_tensor *const *inputs) {
    for (int i = 0; i < count; i++) {
        if (!wn_promotes_as_number(inputs[i])) return false;
    }
    return true;
}

/* The inputs before its parameters, such as alpha, which have no say in the dtype. */
static int operand_count(wn_op op) {
    if (op == WN_OP_SOFTPLUS) return 1;
    return op == WN_OP_ADD_SCALED || op == WN_OP_SUB_SCALED ? 2 : wn_op_inputs(op);
}

static wn_dtype common_for(wn_op op, const wn_tensor *const *inputs) {
    wn_typing typing = wn_op_table[op].typing;
    int count = operand_count(op), first = typing == WN_CHOOSES;
    wn_dtype common = wn_common_dtype(count - first, inputs + first);
    if (typing == WN_TO_BOOL) return WN_BOOL;
    if (typing == WN_TESTS && !wn_is_float(common)) return exact_dtype(common, count, inputs);
    if (typing == WN_TO_FLOAT && !wn_is_float(common)) common = WN_FLOAT32;
    if (op == WN_OP_SQUARE && common == WN_BOOL) return WN_INT64;
    /* With no tensor to yield to, numbers keep their precision. */
    return wn_is_float(common) && all_numbers(count, inputs) ? WN_FLOAT64 : common;
}

static bool check_kind(wn_context *cx, wn_op op, wn_dtype common) {
    static const char *const wanted[] = {[WN_INTEGERS] = "integers",
                                         [WN_FLOATS] = "floats",
                                         [WN_BITS] = "bools or integers",
                                         [WN_NUMBERS] = "integers or floats"};
    int kinds = wn_op_table[op].kinds;
    if (kinds & wn_kind_of(common)) return true;
    return wn_fail(cx, WN_ERROR_ARGUMENT, "needs %s, not %s (convert with to(dtype))",
                   wanted[op == WN_OP_BITWISE_NOT ? WN_BITS : kinds], wn_dtype_name(common));
}

static bool check_subtraction(wn_context *cx, const wn_tensor *const *inputs) {
    if (inputs[0]->array.dtype != WN_BOOL && inputs[1]->array.dtype != WN_BOOL) return true;
    return wn_fail(cx, WN_ERROR_ARGUMENT,
                   "cannot subtract with a bool (use logical_not or logical_xor, or convert with to(dtype))");
}

static bool check_alpha(wn_context *cx, const wn_tensor *alpha, wn_dtype common) {
    if (!alpha->is_number) return wn_fail(cx, WN_ERROR_ARGUMENT, "alpha must be a number, not a tensor");
    if (wn_is_float(common) || !wn_is_float(alpha->array.dtype)) return true;
    return wn_fail(cx, WN_ERROR_ARGUMENT, "alpha must be an integer for %s, not the float %g",
                   wn_dtype_name(common), wn_number_value(alpha).real);
}

/* For operations whose result would be nonsense if a number wrapped. */
static bool check_numbers_fit(wn_context *cx, wn_op op, const wn_tensor *const *inputs, wn_dtype common) {
    for (int i = 0; i < wn_op_inputs(op); i++) {
        if (inputs[i]->is_number && !wn_check_fits(cx, wn_number_value(inputs[i]), common)) return false;
    }
    return true;
}

static bool check_exponent(wn_context *cx, const wn_tensor *exponent, wn_dtype common) {
    if (wn_is_float(common) || !exponent->is_number || wn_number_value(exponent).integer >= 0) return true;
    return wn_fail(cx, WN_ERROR_ARGUMENT, "cannot raise %s to the negative power %lld (use a float)",
                   wn_dtype_name(common), (long long)wn_number_value(exponent).integer);
}

static bool check_condition(wn_context *cx, const wn_tensor *condition) {
    if (condition->array.dtype == WN_BOOL) return true;
    return wn_fail(cx, WN_ERROR_ARGUMENT, "the condition must be bool, not %s (compare first, as in x:ne(0))",
                   wn_dtype_name(condition->array.dtype));
}

static bool check_exceptions(wn_context *cx, wn_op op, const wn_tensor *const *inputs, wn_dtype common) {
    switch (op) {
    case WN_OP_SUB: return check_subtraction(cx, inputs);
    case WN_OP_SUB_SCALED: return check_subtraction(cx, inputs) && check_alpha(cx, inputs[2], common);
    case WN_OP_ADD_SCALED: return check_alpha(cx, inputs[2], common);
    case WN_OP_POW: return check_exponent(cx, inputs[1], common) && check_numbers_fit(cx, op, inputs, common);
    case WN_OP_WHERE: return check_condition(cx, inputs[0]) && check_numbers_fit(cx, op, inputs, common);
    case WN_OP_SOFTPLUS:
        return (inputs[1]->is_number && inputs[2]->is_number) ||
               wn_fail(cx, WN_ERROR_ARGUMENT, "beta and threshold must be numbers, not tensors");
    case WN_OP_CLAMP_MIN:
    case WN_OP_CLAMP_MAX:
    case WN_OP_MINIMUM:
    case WN_OP_MAXIMUM:
    case WN_OP_CLAMP: return check_numbers_fit(cx, op, inputs, common);
    default: return true;
    }
}

/* The common powers have operations of their own, many times faster. Only a float takes the last three. */
static wn_op power_op(const wn_tensor *exponent) {
    if (!exponent->is_number) return WN_OP_POW;
    double power = wn_scalar_real(wn_number_value(exponent));
    if (power == 2) return WN_OP_SQUARE;
    if (power == -1) return WN_OP_RECIPROCAL;
    return power == 0.5 ? WN_OP_SQRT : power == -0.5 ? WN_OP_RSQRT : WN_OP_POW;
}

bool wn_find_signature(wn_context *cx, wn_signature *signature, wn_op op, const wn_tensor *const *inputs) {
    const wn_tensor *number = float_among_integers(op, inputs);
    if (number) {
        *signature = exact_comparison(op, inputs, number);
        return true;
    }
    wn_dtype common = common_for(op, inputs);
    if (op == WN_OP_BITWISE_NOT && common == WN_BOOL) op = WN_OP_LOGICAL_NOT;
    if (!check_exceptions(cx, op, inputs, common) || !check_kind(cx, op, common)) return false;
    signature->op = op == WN_OP_POW ? power_op(inputs[1]) : op;
    signature->common = common;
    signature->result = wn_op_table[op].typing == WN_TESTS ? WN_BOOL : common;
    keep_number_whole(signature, inputs);
    return true;
}

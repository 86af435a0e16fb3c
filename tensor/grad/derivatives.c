/* The derivative of each row of core/op_list.h. No switch has a default, so a new row does not compile
 * without one. At ties and kinks they follow PyTorch. */
#include "grad/formula.h"

#include "view/dense.h"
#include "view/operand.h"

#include <math.h>

static wn_part squared(wn_formula *f, wn_part a) {
    return wn_unary(f, WN_OP_SQUARE, a);
}

static wn_part complement(wn_formula *f, wn_part a) {
    return minus(f, wn_constant(f, 1), a);
}

static wn_part negated(wn_formula *f, wn_part a) {
    return wn_unary(f, WN_OP_NEG, a);
}

static wn_part below(wn_formula *f, wn_part a, wn_part b) {
    return wn_binary(f, WN_OP_LT, a, b);
}

static wn_part at_most(wn_formula *f, wn_part a, wn_part b) {
    return wn_binary(f, WN_OP_LE, a, b);
}

static wn_part both(wn_formula *f, wn_part a, wn_part b) {
    return wn_binary(f, WN_OP_LOGICAL_AND, a, b);
}

static wn_part either(wn_formula *f, wn_part a, wn_part b) {
    return wn_binary(f, WN_OP_LOGICAL_OR, a, b);
}

static wn_part gaussian(wn_formula *f, wn_part a, double width) {
    return wn_unary(f, WN_OP_EXP, scaled(f, squared(f, a), -width));
}

static wn_part of_gelu(wn_formula *f, wn_part a) {
    wn_part cdf = scaled(f, shifted(f, wn_unary(f, WN_OP_ERF, scaled(f, a, M_SQRT1_2)), 1), 0.5);
    return plus(f, cdf, times(f, a, scaled(f, gaussian(f, a, 0.5), 0.5 * M_2_SQRTPI * M_SQRT1_2)));
}

static wn_part of_gelu_tanh(wn_formula *f, wn_part a) {
    const double linear = M_2_SQRTPI * M_SQRT1_2, cubic = linear * 0.044715;
    wn_part square = squared(f, a);
    wn_part t = wn_unary(f, WN_OP_TANH, times(f, a, shifted(f, scaled(f, square, cubic), linear)));
    wn_part slope = times(f, complement(f, squared(f, t)), shifted(f, scaled(f, square, 3 * cubic), linear));
    return scaled(f, plus(f, shifted(f, t, 1), times(f, a, slope)), 0.5);
}

static wn_part of_silu(wn_formula *f, wn_part a) {
    wn_part s = wn_unary(f, WN_OP_SIGMOID, a);
    return times(f, s, shifted(f, times(f, a, complement(f, s)), 1));
}

static double value_of(wn_part number) {
    return wn_scalar_real(wn_number_value(number));
}

static wn_part of_base(wn_formula *f, wn_part a, wn_part b, wn_part g, bool *is_zero) {
    *is_zero = b->is_number && value_of(b) == 0;
    wn_part lower = b->is_number ? wn_constant(f, value_of(b) - 1) : shifted(f, b, -1);
    wn_part part = times(f, g, times(f, b, wn_binary(f, WN_OP_POW, a, lower)));
    return b->is_number ? part : unless(f, equals(f, b, 0), part);
}

static wn_part of_exponent(wn_formula *f, wn_part a, wn_part b, wn_part y, wn_part g) {
    wn_part part = times(f, y, a->is_number ? wn_constant(f, log(value_of(a))) : wn_unary(f, WN_OP_LOG, a));
    if (a->is_number && value_of(a) != 0) return times(f, g, part);
    wn_part is_flat = at_most(f, wn_constant(f, 0), b);
    return times(f, g, unless(f, a->is_number ? is_flat : both(f, equals(f, a, 0), is_flat), part));
}

/* A tie shares evenly. */
static wn_part of_extreme(wn_formula *f, wn_op loses, wn_part own, wn_part other, wn_part g) {
    wn_part shared = choose(f, wn_binary(f, WN_OP_EQ, own, other), scaled(f, g, 0.5), g);
    return unless(f, wn_binary(f, loses, own, other), shared);
}

/* A bound that is a number takes all of a tie. */
static wn_part of_bound(wn_formula *f, wn_op loses, int i, const wn_part *x, wn_part g) {
    if (!x[1]->is_number) return of_extreme(f, loses, x[i], x[!i], g);
    return only_if(f, wn_binary(f, loses, x[1], x[0]), g);
}

static wn_part of_clamp(wn_formula *f, int i, wn_part a, wn_part low, wn_part high, wn_part g) {
    if (!g) return NULL;
    if (low->is_number && high->is_number) return only_if(f, both(f, below(f, low, a), below(f, a, high)), g);
    /* Two numbers cannot be compared in an expression. */
    if (a->is_number)
        a = wn_hold(f, wn_filled(f->cx, wn_backend_of(g), wn_dtype_of(g), 0, NULL, wn_number_value(a)));
    wn_part is_open = below(f, low, high), half = scaled(f, g, 0.5);
    wn_part at_low = both(f, is_open, wn_binary(f, WN_OP_LE, a, low));
    wn_part at_high = both(f, is_open, wn_binary(f, WN_OP_GE, a, high));
    if (i == 1)
        return choose(f, both(f, below(f, a, low), at_most(f, low, high)), g, only_if(f, at_low, half));
    if (i == 2)
        return choose(f, either(f, below(f, high, a), below(f, high, low)), g, only_if(f, at_high, half));
    return unless(f, either(f, below(f, a, low), below(f, high, a)),
                  choose(f, either(f, at_low, at_high), half, g));
}

static wn_part of_softplus(wn_formula *f, wn_part a, wn_part beta, wn_part threshold, wn_part g) {
    wn_part z = times(f, a, beta);
    return choose(f, below(f, threshold, z), g, times(f, g, wn_unary(f, WN_OP_SIGMOID, z)));
}

wn_part wn_derivative(wn_formula *f, wn_op op, int i, const wn_part *x, wn_part y, wn_part gradient,
                      bool *is_zero) {
    wn_part a = x[0], b = x[1], g = gradient, other = i == 0 ? b : a;
    switch (op) {
    case WN_OP_NEG: return negated(f, g);
    case WN_OP_ABS: return times(f, g, wn_unary(f, WN_OP_SIGN, a));
    case WN_OP_SQUARE: return times(f, g, scaled(f, a, 2));
    case WN_OP_RELU: return unless(f, at_most(f, y, wn_constant(f, 0)), g);
    case WN_OP_RECIPROCAL: return negated(f, times(f, g, squared(f, y)));
    case WN_OP_SQRT: return over(f, g, scaled(f, y, 2));
    case WN_OP_RSQRT: return times(f, scaled(f, g, -0.5), times(f, squared(f, y), y));
    case WN_OP_EXP: return times(f, g, y);
    case WN_OP_EXPM1: return times(f, g, shifted(f, y, 1));
    case WN_OP_LOG: return over(f, g, a);
    case WN_OP_LOG1P: return over(f, g, shifted(f, a, 1));
    case WN_OP_LOG2: return over(f, g, scaled(f, a, M_LN2));
    case WN_OP_LOG10: return over(f, g, scaled(f, a, M_LN10));
    case WN_OP_SIN: return times(f, g, wn_unary(f, WN_OP_COS, a));
    case WN_OP_COS: return negated(f, times(f, g, wn_unary(f, WN_OP_SIN, a)));
    case WN_OP_TAN: return times(f, g, shifted(f, squared(f, y), 1));
    case WN_OP_TANH: return times(f, g, complement(f, squared(f, y)));
    case WN_OP_ERF: return times(f, g, scaled(f, gaussian(f, a, 1), M_2_SQRTPI));
    case WN_OP_SIGMOID: return times(f, times(f, g, complement(f, y)), y);
    case WN_OP_GELU: return times(f, g, of_gelu(f, a));
    case WN_OP_GELU_TANH: return times(f, g, of_gelu_tanh(f, a));
    case WN_OP_SILU: return times(f, g, of_silu(f, a));
    case WN_OP_SOFTPLUS: return of_softplus(f, a, b, x[2], g);
    case WN_OP_ADD: return g;
    case WN_OP_SUB: return i == 0 ? g : negated(f, g);
    case WN_OP_ADD_SCALED: return i == 0 ? g : times(f, g, x[2]);
    case WN_OP_SUB_SCALED: return i == 0 ? g : negated(f, times(f, g, x[2]));
    case WN_OP_MUL: return times(f, g, other);
    case WN_OP_DIV: return i == 0 ? over(f, g, b) : negated(f, times(f, g, over(f, over(f, a, b), b)));
    case WN_OP_REMAINDER: return i == 0 ? g : negated(f, times(f, g, wn_binary(f, WN_OP_FLOOR_DIVIDE, a, b)));
    case WN_OP_POW: return i == 0 ? of_base(f, a, b, g, is_zero) : of_exponent(f, a, b, y, g);
    case WN_OP_LOGADDEXP: return times(f, g, wn_unary(f, WN_OP_SIGMOID, minus(f, x[i], other)));
    case WN_OP_MINIMUM: return of_extreme(f, WN_OP_GT, x[i], other, g);
    case WN_OP_MAXIMUM: return of_extreme(f, WN_OP_LT, x[i], other, g);
    case WN_OP_CLAMP_MIN: return of_bound(f, WN_OP_LT, i, x, g);
    case WN_OP_CLAMP_MAX: return of_bound(f, WN_OP_GT, i, x, g);
    case WN_OP_CLAMP: return of_clamp(f, i, a, b, x[2], g);
    case WN_OP_WHERE: return i == 1 ? only_if(f, a, g) : unless(f, a, g);
    /* Flat wherever they have a derivative, or never of floats. */
    case WN_OP_SIGN:
    case WN_OP_FLOOR:
    case WN_OP_CEIL:
    case WN_OP_ROUND:
    case WN_OP_TRUNC:
    case WN_OP_FLOOR_DIVIDE:
    case WN_OP_TRUNC_DIVIDE:
    case WN_OP_ISNAN:
    case WN_OP_ISINF:
    case WN_OP_ISFINITE:
    case WN_OP_EQ:
    case WN_OP_NE:
    case WN_OP_LT:
    case WN_OP_LE:
    case WN_OP_GT:
    case WN_OP_GE:
    case WN_OP_WITHIN:
    case WN_OP_LOGICAL_NOT:
    case WN_OP_LOGICAL_AND:
    case WN_OP_LOGICAL_OR:
    case WN_OP_LOGICAL_XOR:
    case WN_OP_BITWISE_NOT:
    case WN_OP_BITWISE_AND:
    case WN_OP_BITWISE_OR:
    case WN_OP_BITWISE_XOR:
    case WN_OP_LEFT_SHIFT:
    case WN_OP_RIGHT_SHIFT: break;
    }
    *is_zero = true;
    return NULL;
}

/* The meaning of each elementwise operation, for the CPU and for CUDA.
 *
 * A value has a field for each kind of arithmetic, and a meaning works on all of them side by side. A caller
 * fills and reads one field, and the compiler drops the others, so one function serves every dtype.
 * Narrower integers use the int64 field and wrap when stored; bools enter it as 0 or 1, and all but 0 is
 * true. A test gives 0 or 1. Every meaning is defined for every input: a zero divisor gives 0. */
#ifndef WN_CORE_OP_MATH_H
#define WN_CORE_OP_MATH_H

#include "core/op_list.h"

#include <math.h>

typedef struct wn_value {
    int64_t i;
    float f;
    double d;
} wn_value;

WN_SHARED wn_value wn_value_of(int64_t i, float f, double d) {
    wn_value value = {i, f, d};
    return value;
}

WN_SHARED wn_value wn_integer_value(int64_t i) {
    return wn_value_of(i, 0, 0);
}

WN_SHARED wn_value wn_float_value(float f, double d) {
    return wn_value_of(0, f, d);
}

WN_SHARED wn_value wn_truth_value(bool i, bool f, bool d) {
    return wn_value_of(i, f ? 1.0F : 0.0F, d ? 1.0 : 0.0);
}

#define WN_SQRT_HALF 0.70710678118654752440

WN_SHARED wn_value wn_op_add(wn_value a, wn_value b) {
    return wn_value_of((int64_t)((uint64_t)a.i + (uint64_t)b.i), a.f + b.f, a.d + b.d);
}

WN_SHARED wn_value wn_op_sub(wn_value a, wn_value b) {
    return wn_value_of((int64_t)((uint64_t)a.i - (uint64_t)b.i), a.f - b.f, a.d - b.d);
}

WN_SHARED wn_value wn_op_mul(wn_value a, wn_value b) {
    return wn_value_of((int64_t)((uint64_t)a.i * (uint64_t)b.i), a.f * b.f, a.d * b.d);
}

WN_SHARED wn_value wn_op_div(wn_value a, wn_value b) {
    return wn_float_value(a.f / b.f, a.d / b.d);
}

WN_SHARED wn_value wn_op_neg(wn_value a) {
    return wn_value_of((int64_t)(0 - (uint64_t)a.i), -a.f, -a.d);
}

WN_SHARED wn_value wn_op_abs(wn_value a) {
    return wn_value_of(a.i < 0 ? wn_op_neg(a).i : a.i, fabsf(a.f), fabs(a.d));
}

/* The sign of NaN is 0. */
WN_SHARED wn_value wn_op_sign(wn_value a) {
    return wn_value_of((a.i > 0) - (a.i < 0), (float)((a.f > 0) - (a.f < 0)), (a.d > 0) - (a.d < 0));
}

WN_SHARED wn_value wn_op_square(wn_value a) {
    return wn_op_mul(a, a);
}

WN_SHARED wn_value wn_op_relu(wn_value a) {
    return wn_value_of(a.i < 0 ? 0 : a.i, a.f < 0 ? 0 : a.f, a.d < 0 ? 0 : a.d);
}

WN_SHARED wn_value wn_op_floor(wn_value a) {
    return wn_value_of(a.i, floorf(a.f), floor(a.d));
}

WN_SHARED wn_value wn_op_ceil(wn_value a) {
    return wn_value_of(a.i, ceilf(a.f), ceil(a.d));
}

/* Halves go to the even neighbour. */
WN_SHARED wn_value wn_op_round(wn_value a) {
    return wn_value_of(a.i, rintf(a.f), rint(a.d));
}

WN_SHARED wn_value wn_op_trunc(wn_value a) {
    return wn_value_of(a.i, truncf(a.f), trunc(a.d));
}

WN_SHARED wn_value wn_op_reciprocal(wn_value a) {
    return wn_float_value(1 / a.f, 1 / a.d);
}

WN_SHARED wn_value wn_op_sqrt(wn_value a) {
    return wn_float_value(sqrtf(a.f), sqrt(a.d));
}

WN_SHARED wn_value wn_op_rsqrt(wn_value a) {
    return wn_op_reciprocal(wn_op_sqrt(a));
}

WN_SHARED wn_value wn_op_exp(wn_value a) {
    return wn_float_value(expf(a.f), exp(a.d));
}

WN_SHARED wn_value wn_op_expm1(wn_value a) {
    return wn_float_value(expm1f(a.f), expm1(a.d));
}

WN_SHARED wn_value wn_op_log(wn_value a) {
    return wn_float_value(logf(a.f), log(a.d));
}

WN_SHARED wn_value wn_op_log1p(wn_value a) {
    return wn_float_value(log1pf(a.f), log1p(a.d));
}

WN_SHARED wn_value wn_op_log2(wn_value a) {
    return wn_float_value(log2f(a.f), log2(a.d));
}

WN_SHARED wn_value wn_op_log10(wn_value a) {
    return wn_float_value(log10f(a.f), log10(a.d));
}

WN_SHARED wn_value wn_op_sin(wn_value a) {
    return wn_float_value(sinf(a.f), sin(a.d));
}

WN_SHARED wn_value wn_op_cos(wn_value a) {
    return wn_float_value(cosf(a.f), cos(a.d));
}

WN_SHARED wn_value wn_op_tan(wn_value a) {
    return wn_float_value(tanf(a.f), tan(a.d));
}

WN_SHARED wn_value wn_op_tanh(wn_value a) {
    return wn_float_value(tanhf(a.f), tanh(a.d));
}

WN_SHARED wn_value wn_op_erf(wn_value a) {
    return wn_float_value(erff(a.f), erf(a.d));
}

WN_SHARED wn_value wn_op_sigmoid(wn_value a) {
    return wn_float_value(1 / (1 + expf(-a.f)), 1 / (1 + exp(-a.d)));
}

WN_SHARED wn_value wn_op_gelu(wn_value a) {
    return wn_float_value(a.f * 0.5F * (1 + erff(a.f * (float)WN_SQRT_HALF)),
                          a.d * 0.5 * (1 + erf(a.d * WN_SQRT_HALF)));
}

/* Half of 1 + tanh(u) is sigmoid(2u), which does not cancel. These are 2u's coefficients of x and x^3. */
#define WN_GELU_LINEAR 1.59576912160573071176
#define WN_GELU_CUBIC (WN_GELU_LINEAR * 0.044715)

WN_SHARED wn_value wn_op_gelu_tanh(wn_value a) {
    return wn_float_value(a.f / (1 + expf(-a.f * ((float)WN_GELU_LINEAR + (float)WN_GELU_CUBIC * a.f * a.f))),
                          a.d / (1 + exp(-a.d * (WN_GELU_LINEAR + WN_GELU_CUBIC * a.d * a.d))));
}

WN_SHARED wn_value wn_op_silu(wn_value a) {
    return wn_float_value(a.f / (1 + expf(-a.f)), a.d / (1 + exp(-a.d)));
}

WN_SHARED wn_value wn_op_isnan(wn_value a) {
    return wn_truth_value(false, a.f != a.f, a.d != a.d);
}

WN_SHARED wn_value wn_op_isinf(wn_value a) {
    return wn_truth_value(false, fabsf(a.f) == INFINITY, fabs(a.d) == (double)INFINITY);
}

WN_SHARED wn_value wn_op_isfinite(wn_value a) {
    return wn_truth_value(true, fabsf(a.f) < INFINITY, fabs(a.d) < (double)INFINITY);
}

WN_SHARED wn_value wn_op_logical_not(wn_value a) {
    return wn_integer_value(a.i == 0);
}

WN_SHARED wn_value wn_op_bitwise_not(wn_value a) {
    return wn_integer_value(~a.i);
}

WN_SHARED wn_value wn_op_trunc_divide(wn_value a, wn_value b) {
    int64_t whole = b.i == 0 ? 0 : b.i == -1 ? wn_op_neg(a).i : a.i / b.i;
    return wn_value_of(whole, truncf(a.f / b.f), trunc(a.d / b.d));
}

/* What is left by a division that rounds towards zero. */
WN_SHARED wn_value wn_truncated_rest(wn_value a, wn_value b) {
    return wn_value_of(b.i == 0 || b.i == -1 ? 0 : a.i % b.i, fmodf(a.f, b.f), fmod(a.d, b.d));
}

/* 1 where such a division lands one above the floor. */
WN_SHARED wn_value wn_overshoot(wn_value rest, wn_value b) {
    return wn_truth_value(rest.i != 0 && (rest.i < 0) != (b.i < 0), rest.f != 0 && (rest.f < 0) != (b.f < 0),
                          rest.d != 0 && (rest.d < 0) != (b.d < 0));
}

WN_SHARED wn_value wn_op_where(wn_value a, wn_value b, wn_value c) {
    return wn_value_of(a.i != 0 ? b.i : c.i, a.f != 0 ? b.f : c.f, a.d != 0 ? b.d : c.d);
}

/* Has the divisor's sign. */
WN_SHARED wn_value wn_op_remainder(wn_value a, wn_value b) {
    wn_value rest = wn_truncated_rest(a, b);
    return wn_op_where(wn_overshoot(rest, b), wn_op_add(rest, b), rest);
}

/* Floats go by way of the exact remainder, so that 1 // 0.1 is 9 although 1 / 0.1 rounds to 10. */
WN_SHARED wn_value wn_op_floor_divide(wn_value a, wn_value b) {
    wn_value rest = wn_truncated_rest(a, b), over = wn_overshoot(rest, b);
    float f = rintf((a.f - rest.f) / b.f - over.f);
    double d = rint((a.d - rest.d) / b.d - over.d);
    f = b.f == 0 ? a.f / b.f : f == 0 ? copysignf(0, a.f / b.f) : f;
    d = b.d == 0 ? a.d / b.d : d == 0 ? copysign(0.0, a.d / b.d) : d;
    return wn_value_of(wn_op_trunc_divide(a, b).i - over.i, f, d);
}

/* A negative exponent leaves a fraction, which truncates to 0, unless the base is 1 or -1. */
WN_SHARED int64_t wn_integer_power(int64_t base, int64_t exponent) {
    if (exponent < 0) return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
    uint64_t power = 1, factor = (uint64_t)base;
    for (; exponent > 0; exponent >>= 1, factor *= factor) power *= exponent & 1 ? factor : 1;
    return (int64_t)power;
}

WN_SHARED wn_value wn_op_pow(wn_value a, wn_value b) {
    return wn_value_of(wn_integer_power(a.i, b.i), powf(a.f, b.f), pow(a.d, b.d));
}

/* NaN wins, here and in the next two. */
WN_SHARED wn_value wn_op_minimum(wn_value a, wn_value b) {
    return wn_value_of(wn_min(a.i, b.i), ((a.f < b.f) | (a.f != a.f)) ? a.f : b.f,
                       ((a.d < b.d) | (a.d != a.d)) ? a.d : b.d);
}

WN_SHARED wn_value wn_op_maximum(wn_value a, wn_value b) {
    return wn_value_of(wn_max(a.i, b.i), ((a.f > b.f) | (a.f != a.f)) ? a.f : b.f,
                       ((a.d > b.d) | (a.d != a.d)) ? a.d : b.d);
}

WN_SHARED wn_value wn_op_clamp(wn_value a, wn_value b, wn_value c) {
    float f = a.f < b.f ? b.f : a.f;
    double d = a.d < b.d ? b.d : a.d;
    f = f > c.f ? c.f : f;
    d = d > c.d ? c.d : d;
    return wn_value_of(wn_min(wn_max(a.i, b.i), c.i), ((b.f != b.f) | (c.f != c.f)) ? NAN : f,
                       ((b.d != b.d) | (c.d != c.d)) ? (double)NAN : d);
}

WN_SHARED wn_value wn_op_eq(wn_value a, wn_value b) {
    return wn_truth_value(a.i == b.i, a.f == b.f, a.d == b.d);
}

WN_SHARED wn_value wn_op_ne(wn_value a, wn_value b) {
    return wn_truth_value(a.i != b.i, a.f != b.f, a.d != b.d);
}

WN_SHARED wn_value wn_op_lt(wn_value a, wn_value b) {
    return wn_truth_value(a.i < b.i, a.f < b.f, a.d < b.d);
}

WN_SHARED wn_value wn_op_le(wn_value a, wn_value b) {
    return wn_truth_value(a.i <= b.i, a.f <= b.f, a.d <= b.d);
}

WN_SHARED wn_value wn_op_gt(wn_value a, wn_value b) {
    return wn_truth_value(a.i > b.i, a.f > b.f, a.d > b.d);
}

WN_SHARED wn_value wn_op_ge(wn_value a, wn_value b) {
    return wn_truth_value(a.i >= b.i, a.f >= b.f, a.d >= b.d);
}

/* Equal infinities are no distance apart. */
WN_SHARED wn_value wn_op_logaddexp(wn_value a, wn_value b) {
    wn_value gap = wn_op_where(wn_op_eq(a, b), wn_integer_value(0), wn_op_neg(wn_op_abs(wn_op_sub(a, b))));
    return wn_op_add(wn_op_maximum(a, b), wn_op_log1p(wn_op_exp(gap)));
}

/* b is beta, and c the threshold above which it is linear. */
WN_SHARED wn_value wn_op_softplus(wn_value a, wn_value b, wn_value c) {
    wn_value scaled = wn_op_mul(a, b);
    return wn_op_where(wn_op_gt(scaled, c), a, wn_op_div(wn_op_log1p(wn_op_exp(scaled)), b));
}

WN_SHARED wn_value wn_op_bitwise_and(wn_value a, wn_value b) {
    return wn_integer_value(a.i & b.i);
}

WN_SHARED wn_value wn_op_bitwise_or(wn_value a, wn_value b) {
    return wn_integer_value(a.i | b.i);
}

WN_SHARED wn_value wn_op_bitwise_xor(wn_value a, wn_value b) {
    return wn_integer_value(a.i ^ b.i);
}

/* A count that is negative or too large shifts every bit out, here and in the next. */
WN_SHARED wn_value wn_op_left_shift(wn_value a, wn_value b) {
    return wn_integer_value((uint64_t)b.i < 64 ? (int64_t)((uint64_t)a.i << b.i) : 0);
}

WN_SHARED wn_value wn_op_right_shift(wn_value a, wn_value b) {
    return wn_integer_value(a.i >> ((uint64_t)b.i < 64 ? b.i : 63));
}

WN_SHARED wn_value wn_op_add_scaled(wn_value a, wn_value b, wn_value c) {
    return wn_op_add(a, wn_op_mul(b, c));
}

WN_SHARED wn_value wn_op_sub_scaled(wn_value a, wn_value b, wn_value c) {
    return wn_op_sub(a, wn_op_mul(b, c));
}

/* Whether a and b are equal, or a finite distance of at most c apart. */
WN_SHARED wn_value wn_op_within(wn_value a, wn_value b, wn_value c) {
    wn_value gap = wn_op_abs(wn_op_sub(a, b));
    return wn_truth_value(false, (a.f == b.f) | ((gap.f < INFINITY) & (gap.f <= c.f)),
                          (a.d == b.d) | ((gap.d < (double)INFINITY) & (gap.d <= c.d)));
}

/* clang-format off */
#define WN_CALL_1(meaning) meaning(a)
#define WN_CALL_2(meaning) meaning(a, b)
#define WN_CALL_3(meaning) meaning(a, b, c)
#define WN_MEANING_CASE(id, name, meaning, arity, ...) case id: return WN_CALL_##arity(meaning);
/* clang-format on */

/* Any operation, chosen at run time. Inputs beyond its number are ignored. */
WN_SHARED wn_value wn_evaluate(wn_op op, wn_value a, wn_value b, wn_value c) {
    switch (op) { WN_OPS(WN_MEANING_CASE) }
    return a;
}

/* For bool, int32 and int64. */
WN_SHARED int64_t wn_evaluate_integer(wn_op op, int64_t a, int64_t b, int64_t c) {
    return wn_evaluate(op, wn_integer_value(a), wn_integer_value(b), wn_integer_value(c)).i;
}

WN_SHARED float wn_evaluate_float(wn_op op, float a, float b, float c) {
    return wn_evaluate(op, wn_float_value(a, 0), wn_float_value(b, 0), wn_float_value(c, 0)).f;
}

WN_SHARED double wn_evaluate_double(wn_op op, double a, double b, double c) {
    return wn_evaluate(op, wn_float_value(0, a), wn_float_value(0, b), wn_float_value(0, c)).d;
}

#endif

/* The operations that no compiler vectorises, by way of SLEEF, for the AVX2 build. One that is not in the
 * list at the end runs its meaning from core/op_math.h. A lane's result never depends on the other lanes.
 * SLEEF's errors are at most 1 unit in the last place, or 3.5 for the float32 functions named u35, which are
 * several times faster. */
#ifndef WN_CPU_ELEMENTWISE_KERNELS_VECTOR_MATH_H
#define WN_CPU_ELEMENTWISE_KERNELS_VECTOR_MATH_H

#include "core/op_math.h"
#include "cpu/elementwise/kernels/vector_power.h"
#include "cpu/elementwise/kernels/vector_series.h"

#include <immintrin.h>
#include <sleef.h>
#include <string.h>

/* SLEEF's erf takes four times as long as its exp, which would dominate a transformer's gelu. This is x times
 * a ratio of polynomials in x^2, fitted to a relative error of 2e-8 up to 3.92, where erf rounds to 1. With
 * rounding, the relative error is below 4e-7. */
WN_SHARED __m256 wn_vector_erf(__m256 a) {
    static const float above[] = {2.05008246e-06F, 0.000284883776F, 0.00376565591F,
                                  0.0527488403F,   0.190407351F,    1.12837911F};
    static const float below[] = {3.8091719e-05F, 0.00116254529F, 0.014969294F,
                                  0.114109479F,   0.502076864F,   1};
    __m256 sign = _mm256_and_ps(a, _mm256_set1_ps(-0.0F)), x = _mm256_xor_ps(a, sign),
           one = _mm256_set1_ps(1);
    __m256 p = wn_polynomial_f(x * x, above, sizeof above / sizeof *above);
    __m256 q = wn_polynomial_f(x * x, below, sizeof below / sizeof *below);
    __m256 is_far = _mm256_cmp_ps(x, _mm256_set1_ps(3.92F), _CMP_GE_OQ);
    return _mm256_or_ps(sign, _mm256_blendv_ps(_mm256_min_ps(one, x * p / q), one, is_far));
}

WN_SHARED __m256 wn_of_angle_f(wn_op op, __m256 a) {
    if (op == WN_OP_TAN) return Sleef_tanf8_u10avx2(a);
    return op == WN_OP_SIN ? Sleef_sinf8_u35avx2(a) : Sleef_cosf8_u35avx2(a);
}

WN_SHARED __m256d wn_of_angle_d(wn_op op, __m256d a) {
    if (op == WN_OP_TAN) return Sleef_tand4_u10avx2(a);
    return op == WN_OP_SIN ? Sleef_sind4_u10avx2(a) : Sleef_cosd4_u10avx2(a);
}

/* SLEEF reduces an angle in one of three ways, and its releases choose by the largest lane. So lanes on
 * different sides of its two bounds go in separate calls. */
WN_SHARED __m256 wn_by_size_f(wn_op op, __m256 a) {
    __m256 near = (__m256)(wn_size_f(a) < 125.0F);
    if (_mm256_movemask_ps(near) == 0xFF) return wn_of_angle_f(op, a);
    __m256 within = (__m256)(wn_size_f(a) < 39000.0F), result = wn_of_angle_f(op, _mm256_and_ps(within, a));
    if (_mm256_movemask_ps(near))
        result = WN_CHOOSE_F(near, wn_of_angle_f(op, _mm256_and_ps(near, a)), result);
    return _mm256_movemask_ps(within) == 0xFF ? result : WN_CHOOSE_F(within, result, wn_of_angle_f(op, a));
}

WN_SHARED __m256d wn_by_size_d(wn_op op, __m256d a) {
    __m256d near = (__m256d)(wn_size_d(a) < 15.0);
    if (_mm256_movemask_pd(near) == 0xF) return wn_of_angle_d(op, a);
    __m256d within = (__m256d)(wn_size_d(a) < 1e14), result = wn_of_angle_d(op, _mm256_and_pd(within, a));
    if (_mm256_movemask_pd(near))
        result = WN_CHOOSE_D(near, wn_of_angle_d(op, _mm256_and_pd(near, a)), result);
    return _mm256_movemask_pd(within) == 0xF ? result : WN_CHOOSE_D(within, result, wn_of_angle_d(op, a));
}

WN_SHARED __m256 wn_logaddexp_f(__m256 a, __m256 b) {
    __m256 gap = _mm256_andnot_ps((__m256)(a == b), -wn_size_f(a - b));
    return _mm256_max_ps(a, b) + Sleef_log1pf8_u10avx2(Sleef_expf8_u10avx2(gap));
}

WN_SHARED __m256d wn_logaddexp_d(__m256d a, __m256d b) {
    __m256d gap = _mm256_andnot_pd((__m256d)(a == b), -wn_size_d(a - b));
    return _mm256_max_pd(a, b) + Sleef_log1pd4_u10avx2(Sleef_expd4_u10avx2(gap));
}

static __attribute__((noinline, unused)) double wn_meaning_of_division(wn_op op, wn_dtype compute, double a,
                                                                       double b) {
    wn_value x = wn_float_value((float)a, a), y = wn_float_value((float)b, b);
    if (compute == WN_FLOAT32)
        return (op == WN_OP_REMAINDER ? wn_op_remainder(x, y) : wn_op_floor_divide(x, y)).f;
    return (op == WN_OP_REMAINDER ? wn_op_remainder(x, y) : wn_op_floor_divide(x, y)).d;
}

/* A remainder or a floored quotient, bit for bit as its meaning has it. While the rounded quotient keeps its
 * units, it is the true one or one more, so a fused multiply-add gives fmod exactly. */
WN_SHARED __m256 wn_divided_f(wn_op op, __m256 a, __m256 b) {
    __m256 ratio = a / b, whole = _mm256_floor_ps(wn_size_f(ratio)), sign = _mm256_set1_ps(-0.0F);
    __m256 size = _mm256_fnmadd_ps(whole, wn_size_f(b), wn_size_f(a));
    __m256 rest = _mm256_or_ps(WN_CHOOSE_F(size < 0, size + wn_size_f(b), size), _mm256_and_ps(sign, a));
    __m256 is_over = (__m256)((rest != 0) & ((rest < 0) ^ (b < 0))),
           result = WN_CHOOSE_F(is_over, rest + b, rest);
    if (op == WN_OP_FLOOR_DIVIDE) {
        result = _mm256_round_ps((a - rest) / b - _mm256_and_ps(is_over, _mm256_set1_ps(1)), _MM_FROUND_RINT);
        result = WN_CHOOSE_F(result == 0, _mm256_and_ps(sign, ratio), result);
    }
    int left = ~_mm256_movemask_ps((__m256)((whole < 0x1p24F) & (wn_size_f(b) < INFINITY))) & 0xFF;
    for (; left; left &= left - 1) {
        int lane = __builtin_ctz(left);
        result[lane] = (float)wn_meaning_of_division(op, WN_FLOAT32, a[lane], b[lane]);
    }
    return result;
}

WN_SHARED __m256d wn_divided_d(wn_op op, __m256d a, __m256d b) {
    __m256d ratio = a / b, whole = _mm256_floor_pd(wn_size_d(ratio)), sign = _mm256_set1_pd(-0.0);
    __m256d size = _mm256_fnmadd_pd(whole, wn_size_d(b), wn_size_d(a));
    __m256d rest = _mm256_or_pd(WN_CHOOSE_D(size < 0, size + wn_size_d(b), size), _mm256_and_pd(sign, a));
    __m256d is_over = (__m256d)((rest != 0) & ((rest < 0) ^ (b < 0))),
            result = WN_CHOOSE_D(is_over, rest + b, rest);
    if (op == WN_OP_FLOOR_DIVIDE) {
        result = _mm256_round_pd((a - rest) / b - _mm256_and_pd(is_over, _mm256_set1_pd(1)), _MM_FROUND_RINT);
        result = WN_CHOOSE_D(result == 0, _mm256_and_pd(sign, ratio), result);
    }
    int left = ~_mm256_movemask_pd((__m256d)((whole < 0x1p53) & (wn_size_d(b) < (double)INFINITY))) & 0xF;
    for (; left; left &= left - 1) {
        int lane = __builtin_ctz(left);
        result[lane] = wn_meaning_of_division(op, WN_FLOAT64, a[lane], b[lane]);
    }
    return result;
}

/* A row is X(id, its eight floats, its four doubles), of the inputs a, b and c. */
/* clang-format off */
#define WN_VECTOR_OPS(X) \
    X(WN_OP_EXP,       Sleef_expf8_u10avx2(a),               Sleef_expd4_u10avx2(a)) \
    X(WN_OP_EXPM1,     wn_expm1_f(a),                        Sleef_expm1d4_u10avx2(a)) \
    X(WN_OP_LOG,       Sleef_logf8_u35avx2(a),               Sleef_logd4_u10avx2(a)) \
    X(WN_OP_LOG2,      wn_logarithm_f(a, false),             Sleef_log2d4_u10avx2(a)) \
    X(WN_OP_LOG10,     wn_logarithm_f(a, true),              Sleef_log10d4_u10avx2(a)) \
    X(WN_OP_LOG1P,     Sleef_log1pf8_u10avx2(a),             Sleef_log1pd4_u10avx2(a)) \
    X(WN_OP_SIN,       wn_by_size_f(op, a),                  wn_by_size_d(op, a)) \
    X(WN_OP_COS,       wn_by_size_f(op, a),                  wn_by_size_d(op, a)) \
    X(WN_OP_TAN,       wn_by_size_f(op, a),                  wn_by_size_d(op, a)) \
    X(WN_OP_TANH,      Sleef_tanhf8_u35avx2(a),              Sleef_tanhd4_u10avx2(a)) \
    X(WN_OP_ERF,       wn_vector_erf(a),                     Sleef_erfd4_u10avx2(a)) \
    X(WN_OP_POW,       wn_power_f(a, b),                     wn_power_d(a, b)) \
    X(WN_OP_REMAINDER, wn_divided_f(op, a, b),               wn_divided_d(op, a, b)) \
    X(WN_OP_FLOOR_DIVIDE, wn_divided_f(op, a, b),            wn_divided_d(op, a, b)) \
    X(WN_OP_LOGADDEXP, wn_logaddexp_f(a, b),                 wn_logaddexp_d(a, b)) \
    X(WN_OP_SIGMOID,   1.0F / (1.0F + Sleef_expf8_u10avx2(-a)), \
                       1.0 / (1.0 + Sleef_expd4_u10avx2(-a))) \
    X(WN_OP_SILU,      a / (1.0F + Sleef_expf8_u10avx2(-a)), \
                       a / (1.0 + Sleef_expd4_u10avx2(-a))) \
    X(WN_OP_GELU,      a * 0.5F * (1.0F + wn_vector_erf(a * (float)WN_SQRT_HALF)), \
                       a * 0.5 * (1.0 + Sleef_erfd4_u10avx2(a * WN_SQRT_HALF))) \
    X(WN_OP_GELU_TANH, a / (1.0F + Sleef_expf8_u10avx2(-a * ((float)WN_GELU_LINEAR + (float)WN_GELU_CUBIC * a * a))), \
                       a / (1.0 + Sleef_expd4_u10avx2(-a * (WN_GELU_LINEAR + WN_GELU_CUBIC * a * a)))) \
    X(WN_OP_SOFTPLUS,  WN_CHOOSE_F(a * b > c, a, Sleef_log1pf8_u10avx2(Sleef_expf8_u10avx2(a * b)) / b), \
                       WN_CHOOSE_D(a * b > c, a, Sleef_log1pd4_u10avx2(Sleef_expd4_u10avx2(a * b)) / b))

#define WN_IS_VECTOR_OP(id, floats, doubles) op == (id) ||
#define WN_FLOATS_CASE(id, floats, doubles) case id: return floats;
#define WN_DOUBLES_CASE(id, floats, doubles) case id: return doubles;
/* clang-format on */

WN_SHARED bool wn_has_vector_math(wn_op op, wn_dtype compute) {
    return wn_is_float(compute) && (WN_VECTOR_OPS(WN_IS_VECTOR_OP) false);
}

WN_SHARED __m256 wn_vector_float(wn_op op, __m256 a, __m256 b, __m256 c) {
    switch ((int)op) { WN_VECTOR_OPS(WN_FLOATS_CASE) }
    __builtin_unreachable();
}

WN_SHARED __m256d wn_vector_double(wn_op op, __m256d a, __m256d b, __m256d c) {
    switch ((int)op) { WN_VECTOR_OPS(WN_DOUBLES_CASE) }
    __builtin_unreachable();
}

/* SLEEF's pow, log1p and float64 exp overflow a little too soon, so the C library checks their infinities. */
WN_SHARED bool wn_overflows_early(wn_op op, wn_dtype compute) {
    return op == WN_OP_POW || op == WN_OP_LOG1P || op == WN_OP_SOFTPLUS ||
           (compute == WN_FLOAT64 && (op == WN_OP_EXP || op == WN_OP_EXPM1));
}

static __attribute__((noinline, unused)) double wn_second_opinion(wn_op op, double a, double b, double c) {
    return wn_evaluate_double(op, a, b, c);
}

WN_SHARED __m256 wn_checked_float(wn_op op, __m256 a, __m256 b, __m256 c) {
    __m256 result = wn_vector_float(op, a, b, c);
    if (!wn_overflows_early(op, WN_FLOAT32)) return result;
    for (int left = _mm256_movemask_ps((__m256)(wn_size_f(result) == INFINITY)); left; left &= left - 1) {
        int lane = __builtin_ctz(left);
        result[lane] = (float)wn_second_opinion(op, a[lane], b[lane], c[lane]);
    }
    return result;
}

WN_SHARED __m256d wn_checked_double(wn_op op, __m256d a, __m256d b, __m256d c) {
    __m256d result = wn_vector_double(op, a, b, c);
    if (!wn_overflows_early(op, WN_FLOAT64)) return result;
    for (int left = _mm256_movemask_pd((__m256d)(wn_size_d(result) == (double)INFINITY)); left;
         left &= left - 1) {
        int lane = __builtin_ctz(left);
        result[lane] = wn_second_opinion(op, a[lane], b[lane], c[lane]);
    }
    return result;
}

/* Eight floats or four doubles. */
WN_SHARED void wn_vector_step(wn_op op, wn_dtype compute, void *out, const void *a, const void *b,
                              const void *c) {
    if (compute == WN_FLOAT32) {
        _mm256_storeu_ps(out,
                         wn_checked_float(op, _mm256_loadu_ps(a), _mm256_loadu_ps(b), _mm256_loadu_ps(c)));
    } else {
        _mm256_storeu_pd(out,
                         wn_checked_double(op, _mm256_loadu_pd(a), _mm256_loadu_pd(b), _mm256_loadu_pd(c)));
    }
}

WN_SHARED void wn_vector_loop(wn_op op, wn_dtype compute, char *out, const char *a, const char *b,
                              const char *c, int64_t count) {
    size_t bytes = (size_t)count * wn_width(compute), at = 0;
    for (; at + sizeof(__m256) <= bytes; at += sizeof(__m256))
        wn_vector_step(op, compute, out + at, a + at, b + at, c + at);
    if (at == bytes) return;
    /* The spare lanes hold no zero divisor, which would take the slow way. */
    __m256 x = {0}, y = _mm256_set1_ps(1), z = {0};
    memcpy(&x, a + at, bytes - at);
    memcpy(&y, b + at, bytes - at);
    memcpy(&z, c + at, bytes - at);
    wn_vector_step(op, compute, &x, &x, &y, &z);
    memcpy(out + at, &x, bytes - at);
}

#endif

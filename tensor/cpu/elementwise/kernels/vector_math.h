/* The operations that no compiler vectorises, by way of SLEEF, for the AVX2 build. Its `finz` functions give
 * each lane a result that the other lanes cannot change. Errors are at most 1 unit in the last position,
 * or 3.5 for the float32 functions named u35, which are several times faster. */
#ifndef WN_CPU_ELEMENTWISE_KERNELS_VECTOR_MATH_H
#define WN_CPU_ELEMENTWISE_KERNELS_VECTOR_MATH_H

#include "core/op_math.h"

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
    __m256 p = _mm256_set1_ps(above[0]), q = _mm256_set1_ps(below[0]);
    for (size_t k = 1; k < sizeof above / sizeof *above; k++) {
        p = _mm256_fmadd_ps(p, x * x, _mm256_set1_ps(above[k]));
        q = _mm256_fmadd_ps(q, x * x, _mm256_set1_ps(below[k]));
    }
    __m256 is_far = _mm256_cmp_ps(x, _mm256_set1_ps(3.92F), _CMP_GE_OQ);
    return _mm256_or_ps(sign, _mm256_blendv_ps(_mm256_min_ps(one, x * p / q), one, is_far));
}

WN_SHARED __m256 wn_vector_float(int op, __m256 a, __m256 b) {
    switch (op) {
    case WN_OP_EXP: return Sleef_finz_expf8_u10avx2(a);
    case WN_OP_EXPM1: return Sleef_finz_expm1f8_u10avx2(a);
    case WN_OP_LOG: return Sleef_finz_logf8_u35avx2(a);
    case WN_OP_LOG2: return Sleef_finz_log2f8_u10avx2(a);
    case WN_OP_LOG10: return Sleef_finz_log10f8_u10avx2(a);
    case WN_OP_LOG1P: return Sleef_finz_log1pf8_u10avx2(a);
    case WN_OP_SIN: return Sleef_finz_sinf8_u35avx2(a);
    case WN_OP_COS: return Sleef_finz_cosf8_u35avx2(a);
    case WN_OP_TANH: return Sleef_finz_tanhf8_u35avx2(a);
    case WN_OP_ERF: return wn_vector_erf(a);
    case WN_OP_SIGMOID: return 1.0F / (1.0F + Sleef_finz_expf8_u10avx2(-a));
    case WN_OP_GELU: return a * 0.5F * (1.0F + wn_vector_erf(a * (float)WN_SQRT_HALF));
    default: return Sleef_finz_powf8_u10avx2(a, b);
    }
}

WN_SHARED __m256d wn_vector_double(int op, __m256d a, __m256d b) {
    switch (op) {
    case WN_OP_EXP: return Sleef_finz_expd4_u10avx2(a);
    case WN_OP_EXPM1: return Sleef_finz_expm1d4_u10avx2(a);
    case WN_OP_LOG: return Sleef_finz_logd4_u10avx2(a);
    case WN_OP_LOG2: return Sleef_finz_log2d4_u10avx2(a);
    case WN_OP_LOG10: return Sleef_finz_log10d4_u10avx2(a);
    case WN_OP_LOG1P: return Sleef_finz_log1pd4_u10avx2(a);
    case WN_OP_SIN: return Sleef_finz_sind4_u10avx2(a);
    case WN_OP_COS: return Sleef_finz_cosd4_u10avx2(a);
    case WN_OP_TANH: return Sleef_finz_tanhd4_u10avx2(a);
    case WN_OP_ERF: return Sleef_finz_erfd4_u10avx2(a);
    case WN_OP_SIGMOID: return 1.0 / (1.0 + Sleef_finz_expd4_u10avx2(-a));
    case WN_OP_GELU: return a * 0.5 * (1.0 + Sleef_finz_erfd4_u10avx2(a * WN_SQRT_HALF));
    default: return Sleef_finz_powd4_u10avx2(a, b);
    }
}

/* The op list keeps these together, from exp to gelu. */
WN_SHARED bool wn_has_vector_math(int op, wn_dtype compute) {
    return wn_is_float(compute) && (op == WN_OP_POW || (op >= WN_OP_EXP && op <= WN_OP_GELU));
}

/* SLEEF's pow, log1p and float64 exp overflow a little too soon, so the C library checks their infinities. */
WN_SHARED double wn_second_opinion(int op, double a, double b) {
    return op == WN_OP_POW ? pow(a, b) : op == WN_OP_LOG1P ? log1p(a) : op == WN_OP_EXP ? exp(a) : expm1(a);
}

WN_SHARED __m256 wn_checked_float(int op, __m256 a, __m256 b) {
    __m256 result = wn_vector_float(op, a, b);
    if (op != WN_OP_POW && op != WN_OP_LOG1P) return result;
    __m256 size = _mm256_andnot_ps(_mm256_set1_ps(-0.0F), result);
    for (int left = _mm256_movemask_ps(_mm256_cmp_ps(size, _mm256_set1_ps(INFINITY), _CMP_EQ_OQ)); left;
         left &= left - 1) {
        int lane = __builtin_ctz(left);
        result[lane] = (float)wn_second_opinion(op, a[lane], b[lane]);
    }
    return result;
}

WN_SHARED __m256d wn_checked_double(int op, __m256d a, __m256d b) {
    __m256d result = wn_vector_double(op, a, b);
    if (op != WN_OP_POW && op != WN_OP_LOG1P && op != WN_OP_EXP && op != WN_OP_EXPM1) return result;
    __m256d size = _mm256_andnot_pd(_mm256_set1_pd(-0.0), result);
    for (int left = _mm256_movemask_pd(_mm256_cmp_pd(size, _mm256_set1_pd(INFINITY), _CMP_EQ_OQ)); left;
         left &= left - 1) {
        int lane = __builtin_ctz(left);
        result[lane] = wn_second_opinion(op, a[lane], b[lane]);
    }
    return result;
}

/* Eight floats or four doubles. Only pow reads `b`. */
WN_SHARED void wn_vector_step(int op, wn_dtype compute, void *out, const void *a, const void *b) {
    if (compute == WN_FLOAT32) {
        _mm256_storeu_ps(out, wn_checked_float(op, _mm256_loadu_ps(a), _mm256_loadu_ps(b)));
    } else {
        _mm256_storeu_pd(out, wn_checked_double(op, _mm256_loadu_pd(a), _mm256_loadu_pd(b)));
    }
}

WN_SHARED void wn_vector_loop(int op, wn_dtype compute, char *out, const char *a, const char *b,
                              int64_t count) {
    size_t bytes = (size_t)count * wn_width(compute), at = 0;
    for (; at + sizeof(__m256) <= bytes; at += sizeof(__m256))
        wn_vector_step(op, compute, out + at, a + at, b + at);
    if (at == bytes) return;
    __m256 x = {0}, y = {0};
    memcpy(&x, a + at, bytes - at);
    memcpy(&y, b + at, bytes - at);
    wn_vector_step(op, compute, &x, &x, &y);
    memcpy(out + at, &x, bytes - at);
}

#endif

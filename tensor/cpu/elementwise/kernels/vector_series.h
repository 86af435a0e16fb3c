/* log2, log10 and expm1 of float32 for the AVX2 build, within 2 units in the last place. SLEEF's carry twice
 * the digits, which takes several times as long, so they get only the unusual lanes. */
#ifndef WN_CPU_ELEMENTWISE_KERNELS_VECTOR_SERIES_H
#define WN_CPU_ELEMENTWISE_KERNELS_VECTOR_SERIES_H

#include "cpu/elementwise/kernels/vector_power.h"

#include <float.h>
#include <stdbool.h>

/* The highest coefficient comes first. */
WN_SHARED __m256 wn_polynomial_f(__m256 x, const float *coefficients, size_t count) {
    __m256 sum = _mm256_set1_ps(coefficients[0]);
    for (size_t k = 1; k < count; k++) sum = _mm256_fmadd_ps(sum, x, _mm256_set1_ps(coefficients[k]));
    return sum;
}

/* x times a constant, to twice float32's digits, plus a smaller term. */
WN_SHARED __m256 wn_scaled_sum(__m256 x, double factor, __m256 rest) {
    rest = _mm256_fmadd_ps(x, _mm256_set1_ps((float)(factor - (float)factor)), rest);
    return _mm256_fmadd_ps(x, _mm256_set1_ps((float)factor), rest);
}

WN_SHARED __m256 wn_logarithm_f(__m256 a, bool is_decimal) {
    /* A fit of (log(1 + f) - f) / f^2, where 1 + f is within a factor of sqrt(2) of 1. */
    static const float terms[] = {0.0694199502F, -0.116565935F, 0.117889039F,  -0.124027461F, 0.14233014F,
                                  -0.16668582F,  0.200014517F,  -0.249999911F, 0.333333224F,  -0.5F};
    const double scale = is_decimal ? M_LOG10E : M_LOG2E;
    __m256i twos = _mm256_srai_epi32(_mm256_sub_epi32((__m256i)a, (__m256i)_mm256_set1_ps(M_SQRT1_2)), 23);
    __m256 f = (__m256)_mm256_sub_epi32((__m256i)a, _mm256_slli_epi32(twos, 23)) - 1;
    __m256 tail = f * f * (float)scale * wn_polynomial_f(f, terms, sizeof terms / sizeof *terms);
    __m256 part = wn_scaled_sum(f, scale, tail), whole = _mm256_cvtepi32_ps(twos);
    __m256 result = whole + part;
    if (is_decimal) result = wn_scaled_sum(whole, M_LN2 * M_LOG10E, part);
    __m256 is_usual = (__m256)((a >= FLT_MIN) & (a <= FLT_MAX));
    if (_mm256_movemask_ps(is_usual) == 0xFF) return result;
    return WN_CHOOSE_F(is_usual, result, is_decimal ? Sleef_log10f8_u10avx2(a) : Sleef_log2f8_u10avx2(a));
}

WN_SHARED __m256 wn_expm1_f(__m256 a) {
    /* A fit of (expm1(r) - r) / r^2, where r is within log(2) / 2 of 0. */
    static const float terms[] = {0.000199004309F, 0.00139346125F, 0.00833329745F,
                                  0.0416664556F,   0.166666672F,   0.5F};
    __m256i twos = _mm256_cvtps_epi32(a * (float)M_LOG2E);
    __m256 whole = _mm256_cvtepi32_ps(twos), r = _mm256_fnmadd_ps(whole, _mm256_set1_ps(M_LN2), a);
    r = _mm256_fnmadd_ps(whole, _mm256_set1_ps((float)(M_LN2 - (float)M_LN2)), r);
    __m256 part = _mm256_fmadd_ps(r * r, wn_polynomial_f(r, terms, sizeof terms / sizeof *terms), r);
    __m256 power = (__m256)_mm256_slli_epi32(_mm256_add_epi32(twos, _mm256_set1_epi32(127)), 23);
    /* The sign is the input's, for zeros too. */
    __m256 sign = _mm256_xor_ps(a, wn_size_f(a)), is_usual = (__m256)(wn_size_f(a) < 87);
    __m256 result = _mm256_or_ps(sign, _mm256_fmadd_ps(part, power, power - 1));
    if (_mm256_movemask_ps(is_usual) == 0xFF) return result;
    return WN_CHOOSE_F(is_usual, result, Sleef_expm1f8_u10avx2(a));
}

#endif

/* Powers for the AVX2 build. Lanes that these quick ways do not cover are left to SLEEF, so a lane's result
 * never depends on the others. Both ways carry enough digits to round within 0.51 units in the last place. */
#ifndef WN_CPU_ELEMENTWISE_KERNELS_VECTOR_POWER_H
#define WN_CPU_ELEMENTWISE_KERNELS_VECTOR_POWER_H

#include "core/shared.h"

#include <immintrin.h>
#include <math.h>
#include <sleef.h>

WN_SHARED __m256 wn_size_f(__m256 a) {
    return _mm256_andnot_ps(_mm256_set1_ps(-0.0F), a);
}

WN_SHARED __m256d wn_size_d(__m256d a) {
    return _mm256_andnot_pd(_mm256_set1_pd(-0.0), a);
}

/* Each lane of a where a comparison holds, and of b elsewhere. */
#define WN_CHOOSE_F(holds, a, b) _mm256_blendv_ps(b, a, (__m256)(holds))
#define WN_CHOOSE_D(holds, a, b) _mm256_blendv_pd(b, a, (__m256d)(holds))

/* Whole exponents up to this size are taken by squaring. */
#define WN_MOST_SQUARED 64

/* A product and, if that is wanted, what its roundings have lost. */
typedef struct wn_product_d {
    __m256d high, low;
} wn_product_d;

WN_SHARED wn_product_d wn_times(wn_product_d a, wn_product_d b) {
    __m256d high = a.high * b.high, lost = _mm256_fmsub_pd(a.high, b.high, high);
    return (wn_product_d){high, _mm256_fmadd_pd(a.high, b.low, _mm256_fmadd_pd(a.low, b.high, lost))};
}

/* Exponents are not negative. */
WN_SHARED wn_product_d wn_by_squaring(__m256d a, __m128i exponents) {
    __m256i n = _mm256_cvtepi32_epi64(exponents);
    wn_product_d factor = {a, {0}},
                 power = {WN_CHOOSE_D(_mm256_slli_epi64(n, 63), a, _mm256_set1_pd(1)), {0}};
    while (n = _mm256_srli_epi64(n, 1), !_mm256_testz_si256(n, n)) {
        factor = wn_times(factor, factor);
        wn_product_d more = wn_times(power, factor);
        __m256i is_odd = _mm256_slli_epi64(n, 63);
        power = (wn_product_d){WN_CHOOSE_D(is_odd, more.high, power.high),
                               WN_CHOOSE_D(is_odd, more.low, power.low)};
    }
    return power;
}

WN_SHARED __m256d wn_power_d(__m256d a, __m256d b) {
    __m256d is_whole = (__m256d)((wn_size_d(b) <= WN_MOST_SQUARED) & (b == _mm256_floor_pd(b)));
    if (!_mm256_movemask_pd(is_whole)) return Sleef_powd4_u10avx2(a, b);
    wn_product_d p = wn_by_squaring(a, _mm256_cvttpd_epi32(_mm256_and_pd(is_whole, wn_size_d(b))));
    __m256d power = WN_CHOOSE_D(a == 0, p.high, p.high + p.low);
    if (_mm256_movemask_pd(b)) {
        __m256d q = 1 / p.high, lost = _mm256_fnmadd_pd(p.high, q, _mm256_set1_pd(1)) - p.low * q;
        power = WN_CHOOSE_D(b < 0, WN_CHOOSE_D(a == 0, q, _mm256_fmadd_pd(q, lost, q)), power);
    }
    /* Further out, the lost digits underflow. */
    __m256d size = wn_size_d(p.high);
    __m256d is_done = _mm256_and_pd(is_whole, (__m256d)(((size > 0x1p-900) & (size < 0x1p900)) | (a == 0)));
    return _mm256_movemask_pd(is_done) == 0xF ? power
                                              : WN_CHOOSE_D(is_done, power, Sleef_powd4_u10avx2(a, b));
}

WN_SHARED __m128 wn_whole_power_f(__m128 a, __m128i exponents) {
    __m256d power = wn_by_squaring(_mm256_cvtps_pd(a), _mm_abs_epi32(exponents)).high;
    if (_mm_movemask_ps((__m128)exponents))
        power = WN_CHOOSE_D(_mm256_cvtepi32_epi64(exponents), 1 / power, power);
    return _mm256_cvtpd_ps(power);
}

/* An odd number of coefficients, the highest first. Even and odd powers go apart, which halves the latency.
 */
WN_SHARED __m256d wn_polynomial(__m256d x, const double *coefficients, int count) {
    __m256d sums[] = {_mm256_set1_pd(coefficients[0]), _mm256_set1_pd(coefficients[1])};
    for (int k = 2; k < count; k++)
        sums[k % 2] = _mm256_fmadd_pd(sums[k % 2], x * x, _mm256_set1_pd(coefficients[k]));
    return _mm256_fmadd_pd(sums[1], x, sums[0]);
}

/* exp(b log a) in double, by the series of atanh and of exp, for finite inputs and a base with no sign. */
WN_SHARED __m128 wn_real_power_f(__m128 base, __m128 exponent) {
    static const double atanh_terms[] = {2. / 13, 2. / 11, 2. / 9, 2. / 7, 2. / 5, 2. / 3, 2};
    static const double exp_terms[] = {1. / 40320, 1. / 5040, 1. / 720, 1. / 120, 1. / 24, 1. / 6, 0.5, 1, 1};
    /* Adding this rounds to an integer, which then stands in the low bits. */
    const __m256d rounder = _mm256_set1_pd(0x1.8p52), a = _mm256_cvtps_pd(base);
    __m256i biased = _mm256_srli_epi64((__m256i)(a * M_SQRT2), 52);
    __m256d near_one = (__m256d)_mm256_sub_epi64((__m256i)a, _mm256_slli_epi64(biased - 1023, 52));
    __m256d s = (near_one - 1) / (near_one + 1),
            twos = (__m256d)((__m256i)rounder + biased) - (rounder + 1023);
    __m256d log = _mm256_fmadd_pd(s * M_LOG2E, wn_polynomial(s * s, atanh_terms, 7), twos);
    __m256d t = WN_CHOOSE_D(a == 0, _mm256_set1_pd(-1e200), log) * _mm256_cvtps_pd(exponent);
    t = _mm256_min_pd(_mm256_max_pd(t, _mm256_set1_pd(-200)), _mm256_set1_pd(200));
    __m256d whole = t + rounder, power = wn_polynomial((t - (whole - rounder)) * M_LN2, exp_terms, 9);
    return _mm256_cvtpd_ps((__m256d)_mm256_add_epi64((__m256i)power, _mm256_slli_epi64((__m256i)whole, 52)));
}

WN_SHARED __m256 wn_power_f(__m256 a, __m256 b) {
    __m128 a0 = _mm256_castps256_ps128(a), a1 = _mm256_extractf128_ps(a, 1);
    __m256 is_whole = (__m256)((wn_size_f(b) <= WN_MOST_SQUARED) & (b == _mm256_floor_ps(b))), power = a;
    if (_mm256_movemask_ps(is_whole)) {
        __m256i n = _mm256_cvttps_epi32(_mm256_and_ps(is_whole, b));
        power = _mm256_set_m128(wn_whole_power_f(a1, _mm256_extracti128_si256(n, 1)),
                                wn_whole_power_f(a0, _mm256_castsi256_si128(n)));
        if (_mm256_movemask_ps(is_whole) == 0xFF) return power;
    }
    __m256 real = _mm256_set_m128(wn_real_power_f(a1, _mm256_extractf128_ps(b, 1)),
                                  wn_real_power_f(a0, _mm256_castps256_ps128(b)));
    power = WN_CHOOSE_F(is_whole, power, real);
    /* Only the sign bits count here. */
    __m256 is_done =
        _mm256_or_ps(is_whole, _mm256_andnot_ps(a, (__m256)((a < INFINITY) & (wn_size_f(b) < INFINITY))));
    return _mm256_movemask_ps(is_done) == 0xFF ? power
                                               : WN_CHOOSE_F(is_done, power, Sleef_powf8_u10avx2(a, b));
}

#endif

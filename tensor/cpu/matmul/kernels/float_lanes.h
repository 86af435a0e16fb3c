/* More arithmetic on the registers of multiply_add.h, for float32 and float64 only. */
#ifndef WN_CPU_MATMUL_KERNELS_FLOAT_LANES_H
#define WN_CPU_MATMUL_KERNELS_FLOAT_LANES_H

#include "cpu/matmul/kernels/multiply_add.h"

#include <math.h>

#ifdef WN_BUILD_AVX2
#include "cpu/elementwise/kernels/vector_math.h"
#endif

WN_SHARED lanes lanes_of(wn_dtype dtype, double value) {
    float narrow = (float)value;
    return dtype == WN_FLOAT32 ? lanes_repeat(dtype, &narrow) : lanes_repeat(dtype, &value);
}

WN_SHARED double lanes_first(wn_dtype dtype, lanes x) {
    return dtype == WN_FLOAT32 ? x[0] : ((lanes_f64)x)[0];
}

WN_SHARED double lanes_sum(wn_dtype dtype, lanes x) {
    return lanes_first(dtype, lanes_total(dtype, x));
}

WN_SHARED lanes lanes_subtract(wn_dtype dtype, lanes a, lanes b) {
    return dtype == WN_FLOAT32 ? a - b : (lanes)((lanes_f64)a - (lanes_f64)b);
}

WN_SHARED lanes lanes_multiply(wn_dtype dtype, lanes a, lanes b) {
    return dtype == WN_FLOAT32 ? a * b : (lanes)((lanes_f64)a * (lanes_f64)b);
}

WN_SHARED lanes lanes_select(lanes_u32 condition, lanes a, lanes b) {
    return (lanes)((condition & (lanes_u32)a) | (~condition & (lanes_u32)b));
}

/* b if either is NaN. */
WN_SHARED lanes lanes_maximum(wn_dtype dtype, lanes a, lanes b) {
#ifdef WN_BUILD_AVX2
    return dtype == WN_FLOAT32 ? (lanes)_mm256_max_ps(a, b) : (lanes)_mm256_max_pd((__m256d)a, (__m256d)b);
#else
    return lanes_select(dtype == WN_FLOAT32 ? (lanes_u32)(a > b) : (lanes_u32)((lanes_f64)a > (lanes_f64)b),
                        a, b);
#endif
}

/* The largest lane, in every lane. */
WN_SHARED lanes lanes_largest(wn_dtype dtype, lanes x) {
#ifdef WN_BUILD_AVX2
    x = lanes_maximum(dtype, x, _mm256_permute2f128_ps(x, x, 1));
    x = lanes_maximum(dtype, x, _mm256_permute_ps(x, 0x4E));
    return dtype == WN_FLOAT64 ? x : lanes_maximum(dtype, x, _mm256_permute_ps(x, 0xB1));
#else
    x = lanes_maximum(dtype, x, (lanes){x[2], x[3], x[0], x[1]});
    return dtype == WN_FLOAT64 ? x : lanes_maximum(dtype, x, (lanes){x[1], x[0], x[3], x[2]});
#endif
}

/* All ones in the first `bytes` bytes, of which there are at most LANE_BYTES. */
WN_SHARED lanes_u32 lanes_leading(int64_t bytes) {
    static const int32_t edge[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    return (lanes_u32)lanes_load((const char *)(edge + 8) - bytes);
}

/* These move a whole register, or only the `bytes` that are left if those are fewer. */
WN_SHARED lanes lanes_load_up_to(const void *from, int64_t bytes) {
    return bytes >= LANE_BYTES ? lanes_load(from) : lanes_load_part(from, bytes);
}

WN_SHARED void lanes_store_up_to(void *to, lanes value, int64_t bytes) {
    if (bytes >= LANE_BYTES) {
        lanes_store(to, value);
    } else {
#ifdef WN_BUILD_AVX2
        _mm256_maskstore_ps(to, (__m256i)lanes_leading(bytes), value);
#else
        lanes_store_part(to, value, bytes);
#endif
    }
}

/* e^x = 2^n * e^r, where |r| <= log(2) / 2 and e^r is its Taylor series. With no overflow to handle and no
 * call, it takes less than half the time of SLEEF's. The relative error is below 2e-7, and what would be
 * less than 1e-38 is 0. */
WN_SHARED lanes lanes_exp_float32(lanes x) {
    static const float series[] = {1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1, 1};
    const wn_dtype f32 = WN_FLOAT32;
    /* Adding this rounds to an integer, and leaves the exponent of 2^n in the lowest bits. */
    lanes rounder = lanes_of(f32, 0x1.8p23 + 127);
    x = lanes_maximum(f32, lanes_of(f32, -88), x);
    lanes rounded = lanes_multiply_add(f32, x, lanes_of(f32, M_LOG2E), rounder), n = rounded - rounder;
    lanes r = lanes_multiply_add(f32, n, lanes_of(f32, -0x1.63p-1), x);
    r = lanes_multiply_add(f32, n, lanes_of(f32, 0x1.63p-1 - M_LN2), r);
    lanes power = lanes_of(f32, series[0]);
    for (size_t k = 1; k < sizeof series / sizeof *series; k++)
        power = lanes_multiply_add(f32, power, r, lanes_of(f32, series[k]));
    return power * (lanes)((lanes_u32)rounded << 23);
}

/* e^(x - top), where `top` is not below x by more than rounding. */
WN_SHARED lanes lanes_exp_below(wn_dtype dtype, lanes x, lanes top) {
    if (dtype == WN_FLOAT32) return lanes_exp_float32(x - top);
    lanes_f64 shifted = (lanes_f64)x - (lanes_f64)top;
#ifdef WN_BUILD_AVX2
    return (lanes)wn_vector_double(WN_OP_EXP, shifted, shifted, shifted);
#else
    return (lanes)(lanes_f64){exp(shifted[0]), exp(shifted[1])};
#endif
}

#endif

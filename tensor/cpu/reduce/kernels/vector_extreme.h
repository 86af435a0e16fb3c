/* The extreme of a run, for the AVX2 build. Vectors of values are quicker compared as they
 * are than by way of keys. The last vectors of a run overlap the others. */
#ifndef WN_CPU_REDUCE_KERNELS_VECTOR_EXTREME_H
#define WN_CPU_REDUCE_KERNELS_VECTOR_EXTREME_H

#include "cpu/sort/order_key.h"

#include <immintrin.h>

WN_SHARED __m256i wn_vector_at(wn_dtype dtype, const void *values, int i) {
    return _mm256_loadu_si256((const void *)((const char *)values + (ptrdiff_t)i * wn_width(dtype)));
}

WN_SHARED __m256i wn_greater_lanes(wn_dtype dtype, __m256i a, __m256i b) {
    if (dtype == WN_FLOAT32) return (__m256i)_mm256_max_ps((__m256)a, (__m256)b);
    if (dtype == WN_FLOAT64) return (__m256i)_mm256_max_pd((__m256d)a, (__m256d)b);
    if (dtype == WN_INT32) return _mm256_max_epi32(a, b);
    return _mm256_blendv_epi8(b, a, _mm256_cmpgt_epi64(a, b));
}

WN_SHARED __m256i wn_either_is_nan(wn_dtype dtype, __m256i a, __m256i b) {
    if (dtype == WN_FLOAT32) return (__m256i)_mm256_cmp_ps((__m256)a, (__m256)b, _CMP_UNORD_Q);
    if (dtype == WN_FLOAT64) return (__m256i)_mm256_cmp_pd((__m256d)a, (__m256d)b, _CMP_UNORD_Q);
    return _mm256_setzero_si256();
}

WN_SHARED __m256i wn_equal_lanes(wn_dtype dtype, __m256i a, __m256i b) {
    if (dtype == WN_FLOAT32) return (__m256i)_mm256_cmp_ps((__m256)a, (__m256)b, _CMP_EQ_OQ);
    if (dtype == WN_FLOAT64) return (__m256i)_mm256_cmp_pd((__m256d)a, (__m256d)b, _CMP_EQ_OQ);
    return dtype == WN_INT32 ? _mm256_cmpeq_epi32(a, b) : _mm256_cmpeq_epi64(a, b);
}

/* The highest key and, if `position` is given and that beats `to_beat`, where it first comes. Fails for a
 * short run, and where only keys can tell: at a NaN, or at a zero whose sign is wanted. */
WN_SHARED bool wn_vector_extreme(wn_dtype dtype, wn_ordering ordering, const void *values, int count,
                                 int64_t to_beat, int64_t *key, int64_t *position) {
    int width = wn_width(dtype), lanes = 32 / width, last = count - 4 * lanes;
    if (last < 0) return false;
    uint64_t sign = dtype == WN_FLOAT32 ? 0x8000000080000000 : dtype == WN_FLOAT64 ? 1ULL << 63 : UINT64_MAX;
    __m256i flip = _mm256_set1_epi64x((int64_t)sign & ordering.flip), best[4];
    for (int k = 0; k < 4; k++) best[k] = wn_vector_at(dtype, values, last + k * lanes) ^ flip;
    __m256i nan = wn_either_is_nan(dtype, best[0], best[1]) | wn_either_is_nan(dtype, best[2], best[3]);
    for (int i = 0; i < last; i += 4 * lanes) {
        __m256i next[4];
        for (int k = 0; k < 4; k++) next[k] = wn_vector_at(dtype, values, i + k * lanes) ^ flip;
        for (int k = 0; k < 4; k++) best[k] = wn_greater_lanes(dtype, next[k], best[k]);
        nan |= wn_either_is_nan(dtype, next[0], next[1]) | wn_either_is_nan(dtype, next[2], next[3]);
    }
    __m256i all = wn_greater_lanes(dtype, wn_greater_lanes(dtype, best[0], best[1]),
                                   wn_greater_lanes(dtype, best[2], best[3]));
    all = wn_greater_lanes(dtype, all, _mm256_permute4x64_epi64(all, 0x4E));
    all = wn_greater_lanes(dtype, all, _mm256_shuffle_epi32(all, 0x4E));
    if (width == 4) all = wn_greater_lanes(dtype, all, _mm256_shuffle_epi32(all, 0xB1));
    all ^= flip;
    union {
        float f32[8];
        double f64[4];
        int32_t i32[8];
        int64_t i64[4];
    } extreme;
    _mm256_storeu_si256((void *)&extreme, all);
    bool is_zero = dtype == WN_FLOAT32 ? extreme.f32[0] == 0 : dtype == WN_FLOAT64 && extreme.f64[0] == 0;
    if (!_mm256_testz_si256(nan, nan) || (is_zero && !position)) return false;
    *key = wn_key_of(&extreme, 0, dtype, ordering, true);
    for (int i = 0; position && *key > to_beat; i += 2 * lanes) {
        int at = (int)wn_min(i, count - 2 * lanes);
        uint64_t low =
            (uint32_t)_mm256_movemask_epi8(wn_equal_lanes(dtype, wn_vector_at(dtype, values, at), all));
        uint64_t high = (uint32_t)_mm256_movemask_epi8(
            wn_equal_lanes(dtype, wn_vector_at(dtype, values, at + lanes), all));
        if (!(low | high) && at == i) continue;
        *position = at + __builtin_ctzll(low | high << 32 | 1ULL << 63) / width;
        break;
    }
    return true;
}

#endif

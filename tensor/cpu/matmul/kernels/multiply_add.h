/* One vector register of any compute dtype. Callers pass the dtype as a constant, so that each function
 * becomes an instruction or two. Integers are unsigned here, because their sums wrap. */
#ifndef WN_CPU_MATMUL_KERNELS_MULTIPLY_ADD_H
#define WN_CPU_MATMUL_KERNELS_MULTIPLY_ADD_H

#include "core/convert.h"

#ifdef WN_BUILD_AVX2
#include <immintrin.h>
enum { LANE_BYTES = 32 };
#else
enum { LANE_BYTES = 16 };
#endif

typedef float lanes __attribute__((vector_size(LANE_BYTES)));
typedef double lanes_f64 __attribute__((vector_size(LANE_BYTES)));
typedef uint32_t lanes_u32 __attribute__((vector_size(LANE_BYTES)));
typedef uint64_t lanes_u64 __attribute__((vector_size(LANE_BYTES)));

/* Copies a multiple of 4 bytes below LANE_BYTES, without a call. */
WN_SHARED void copy_part(char *to, const char *from, int64_t bytes) {
    if (LANE_BYTES > 16 && bytes & 16) memcpy(to, from, 16);
    if (bytes & 8) memcpy(to + (bytes & 16), from + (bytes & 16), 8);
    if (bytes & 4) memcpy(to + (bytes & 24), from + (bytes & 24), 4);
}

WN_SHARED lanes lanes_load(const void *from) {
    lanes value;
    memcpy(&value, from, sizeof value);
    return value;
}

WN_SHARED void lanes_store(void *to, lanes value) {
    memcpy(to, &value, sizeof value);
}

/* The first `bytes` bytes, fewer than all, and then zeros. */
WN_SHARED lanes lanes_load_part(const void *from, int64_t bytes) {
#ifdef WN_BUILD_AVX2
    __m256i starts = _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28);
    return _mm256_maskload_ps(from, _mm256_cmpgt_epi32(_mm256_set1_epi32((int)bytes), starts));
#else
    uint32_t words[3] = {0};
    memcpy(&words[0], from, 4);
    if (bytes > 4) memcpy(&words[1], (const char *)from + 4, 4);
    if (bytes > 8) memcpy(&words[2], (const char *)from + 8, 4);
    return (lanes)(lanes_u32){words[0], words[1], words[2], 0};
#endif
}

WN_SHARED void lanes_store_part(void *to, lanes value, int64_t bytes) {
    copy_part(to, (const char *)&value, bytes);
}

/* One element in every lane. */
WN_SHARED lanes lanes_repeat(wn_dtype dtype, const void *element) {
    if (wn_width(dtype) == 4) return (lanes)((lanes_u32){0} + *(const uint32_t *)element);
    return (lanes)((lanes_u64){0} + *(const uint64_t *)element);
}

WN_SHARED lanes lanes_add(wn_dtype dtype, lanes a, lanes b) {
    switch (dtype) {
    case WN_FLOAT32: return a + b;
    case WN_FLOAT64: return (lanes)((lanes_f64)a + (lanes_f64)b);
    case WN_INT32: return (lanes)((lanes_u32)a + (lanes_u32)b);
    default: return (lanes)((lanes_u64)a + (lanes_u64)b);
    }
}

/* a * b + sum */
WN_SHARED lanes lanes_multiply_add(wn_dtype dtype, lanes a, lanes b, lanes sum) {
    switch (dtype) {
#ifdef WN_BUILD_AVX2
    case WN_FLOAT32: return _mm256_fmadd_ps(a, b, sum);
    case WN_FLOAT64: return (lanes)_mm256_fmadd_pd((__m256d)a, (__m256d)b, (__m256d)sum);
#else
    case WN_FLOAT32: return a * b + sum;
    case WN_FLOAT64: return (lanes)((lanes_f64)a * (lanes_f64)b + (lanes_f64)sum);
#endif
    case WN_INT32: return (lanes)((lanes_u32)a * (lanes_u32)b + (lanes_u32)sum);
    default: return (lanes)((lanes_u64)a * (lanes_u64)b + (lanes_u64)sum);
    }
}

/* The sum of all lanes, in the first. */
WN_SHARED lanes lanes_total(wn_dtype dtype, lanes x) {
#ifdef WN_BUILD_AVX2
    x = lanes_add(dtype, x, _mm256_permute2f128_ps(x, x, 1));
    x = lanes_add(dtype, x, _mm256_permute_ps(x, 0x4E));
    return wn_width(dtype) == 8 ? x : lanes_add(dtype, x, _mm256_permute_ps(x, 0xB1));
#else
    x = lanes_add(dtype, x, (lanes){x[2], x[3], x[0], x[1]});
    return wn_width(dtype) == 8 ? x : lanes_add(dtype, x, (lanes){x[1], x[0], x[3], x[2]});
#endif
}

#ifdef WN_BUILD_AVX2
/* lanes_total of four registers, side by side, with the same order of additions. */
WN_SHARED lanes lanes_four_totals(wn_dtype dtype, const lanes *x) {
    lanes even =
        lanes_add(dtype, _mm256_blend_ps(x[0], x[2], 0xF0), _mm256_permute2f128_ps(x[0], x[2], 0x21));
    lanes odd = lanes_add(dtype, _mm256_blend_ps(x[1], x[3], 0xF0), _mm256_permute2f128_ps(x[1], x[3], 0x21));
    lanes pairs = lanes_add(dtype, _mm256_shuffle_ps(even, odd, 0x44), _mm256_shuffle_ps(even, odd, 0xEE));
    if (wn_width(dtype) == 8) return pairs;
    lanes later = _mm256_permute2f128_ps(pairs, pairs, 1);
    return lanes_add(dtype, _mm256_shuffle_ps(pairs, later, 0x88), _mm256_shuffle_ps(pairs, later, 0xDD));
}
#endif

#endif

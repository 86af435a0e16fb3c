/* A quotient by a constant is a product with its reciprocal, rounded up to a lane (Granlund and Montgomery,
 * 1994). In a lane of w bits that is exact for every dividend from 0 to 2^(w - 1). */
#include "cpu/elementwise/kernels/by_constant.h"

#ifdef WN_BUILD_AVX2
#include "core/convert.h"

#include <immintrin.h>

/* Fewer elements do not repay finding the reciprocal. */
enum { LEAST_COUNT = 32 };

__extension__ typedef unsigned __int128 uint128;

typedef struct constant {
    int64_t value;
    uint64_t reciprocal;
    int shift;
} constant;

/* No vector multiplies bytes. */
WN_SHARED int lane_bits(wn_dtype dtype) {
    return wn_width(dtype) == 1 ? 16 : 8 * wn_width(dtype);
}

/* Its size is at least 2. */
static constant divisor_of(int64_t value, int bits) {
    uint64_t size = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    int shift = 63 - __builtin_clzll(size - 1);
    return (constant){value, (uint64_t)((((uint128)1 << (bits + shift)) - 1) / size) + 1, shift};
}

/* A mask of ones negates or complements. A negative floor is the complement of the complement's. */
WN_SHARED uint64_t of_int64(wn_op op, uint64_t a, constant b) {
    bool negates = op != WN_OP_TRUNC_DIVIDE && b.value < 0;
    uint64_t mask = (uint64_t)((int64_t)(negates ? (0 - a) & ~a : a) >> 63), n = (negates ? 0 - a : a) ^ mask;
    if (op == WN_OP_TRUNC_DIVIDE) n -= mask, mask ^= (uint64_t)(b.value >> 63);
    uint64_t q = (uint64_t)((uint128)n * b.reciprocal >> 64) >> b.shift ^ mask;
    return op == WN_OP_TRUNC_DIVIDE ? q - mask : op == WN_OP_REMAINDER ? a - q * (uint64_t)b.value : q;
}

/* The same in lanes of 16 or 32 bits. */

WN_SHARED __m256i spread(int bits, uint64_t value) {
    return bits == 16 ? _mm256_set1_epi16((int16_t)value) : _mm256_set1_epi32((int32_t)value);
}

WN_SHARED __m256i minus(int bits, __m256i a, __m256i b) {
    return bits == 16 ? _mm256_sub_epi16(a, b) : _mm256_sub_epi32(a, b);
}

WN_SHARED __m256i times(int bits, __m256i a, uint64_t b) {
    return bits == 16 ? _mm256_mullo_epi16(a, spread(bits, b)) : _mm256_mullo_epi32(a, spread(bits, b));
}

WN_SHARED __m256i shifted_down(int bits, __m256i a, int by) {
    return bits == 16 ? _mm256_srai_epi16(a, by) : _mm256_srai_epi32(a, by);
}

WN_SHARED __m256i over_size(int bits, __m256i n, constant b) {
    __m256i m = spread(bits, b.reciprocal);
    if (bits == 16) return _mm256_srli_epi16(_mm256_mulhi_epu16(n, m), b.shift);
    __m256i even = _mm256_srli_epi64(_mm256_mul_epu32(n, m), 32),
            odd = _mm256_mul_epu32(_mm256_srli_epi64(n, 32), m);
    return _mm256_srli_epi32(_mm256_blend_epi32(even, odd, 0xAA), b.shift);
}

WN_SHARED __m256i of_lanes(wn_op op, int bits, __m256i a, constant b) {
    if (op == WN_OP_LEFT_SHIFT) return times(bits, a, UINT64_C(1) << b.shift);
    if (op == WN_OP_RIGHT_SHIFT) return shifted_down(bits, a, b.shift);
    bool negates = op != WN_OP_TRUNC_DIVIDE && b.value < 0;
    __m256i n = negates ? minus(bits, _mm256_setzero_si256(), a) : a;
    __m256i mask = shifted_down(bits, negates ? _mm256_andnot_si256(a, n) : a, bits - 1);
    n ^= mask;
    if (op == WN_OP_TRUNC_DIVIDE) n = minus(bits, n, mask), mask ^= spread(bits, (uint64_t)(b.value >> 63));
    __m256i q = over_size(bits, n, b) ^ mask;
    if (op == WN_OP_TRUNC_DIVIDE) return minus(bits, q, mask);
    return op == WN_OP_REMAINDER ? minus(bits, a, times(bits, q, (uint64_t)b.value)) : q;
}

/* Even and odd bytes take turns in 16-bit lanes. */
WN_SHARED __m256i of_vector(wn_op op, int width, bool is_signed, __m256i a, constant b) {
    if (width > 1) return of_lanes(op, 8 * width, a, b);
    __m256i low = spread(16, 0xFF), kept = is_signed ? spread(16, 0xFFFF) : low;
    __m256i even = shifted_down(16, _mm256_slli_epi16(a, 8), 8) & kept, odd = shifted_down(16, a, 8) & kept;
    return (of_lanes(op, 16, even, b) & low) | _mm256_slli_epi16(of_lanes(op, 16, odd, b), 8);
}

/* The last vector overlaps the others, so it is read before `out` is written. */
WN_SHARED void over_vectors(wn_op op, int width, bool is_signed, char *out, const char *a, constant b,
                            int64_t count) {
    int64_t last = count * width - (int64_t)sizeof(__m256i);
    __m256i tail = of_vector(op, width, is_signed, _mm256_loadu_si256((const void *)(a + last)), b);
    for (int64_t at = 0; at < last; at += sizeof(__m256i)) {
        _mm256_storeu_si256((void *)(out + at),
                            of_vector(op, width, is_signed, _mm256_loadu_si256((const void *)(a + at)), b));
    }
    _mm256_storeu_si256((void *)(out + last), tail);
}

WN_SHARED void run_as(wn_op op, wn_dtype dtype, void *out, const void *a, constant b, int64_t count) {
    if (wn_width(dtype) == 1) over_vectors(op, 1, wn_is_signed(dtype), out, a, b, count);
    if (wn_width(dtype) == 2) over_vectors(op, 2, true, out, a, b, count);
    if (wn_width(dtype) == 4) over_vectors(op, 4, true, out, a, b, count);
    if (dtype != WN_INT64 || wn_op_typing(op) != WN_DIVIDES) return;
    for (int64_t k = 0; k < count; k++) ((uint64_t *)out)[k] = of_int64(op, ((const uint64_t *)a)[k], b);
}

bool wn_by_constant(wn_op op, wn_dtype dtype, void *out, const void *a, const void *b, int64_t count) {
    int width = wn_width(dtype);
    bool divides = wn_op_typing(op) == WN_DIVIDES;
    if (count < LEAST_COUNT || (!divides && dtype == WN_INT64)) return false;
    int64_t value = wn_load_integer(b, dtype);
    if (divides ? value >= -1 && value <= 1 : value < 0 || value >= lane_bits(dtype)) return false;
    if (memcmp(b, (const char *)b + width, (size_t)((count - 1) * width)) != 0) return false;
    constant c = divides ? divisor_of(value, lane_bits(dtype)) : (constant){.shift = (int)value};
    if (op == WN_OP_LEFT_SHIFT) run_as(WN_OP_LEFT_SHIFT, dtype, out, a, c, count);
    if (op == WN_OP_RIGHT_SHIFT) run_as(WN_OP_RIGHT_SHIFT, dtype, out, a, c, count);
    if (op == WN_OP_TRUNC_DIVIDE) run_as(WN_OP_TRUNC_DIVIDE, dtype, out, a, c, count);
    if (op == WN_OP_FLOOR_DIVIDE) run_as(WN_OP_FLOOR_DIVIDE, dtype, out, a, c, count);
    if (op == WN_OP_REMAINDER) run_as(WN_OP_REMAINDER, dtype, out, a, c, count);
    return true;
}
#endif

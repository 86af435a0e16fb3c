/* 4-bit codes on AVX2, 64 at a time. A table of 16 floats is four tables of 16 bytes, each of which one byte
 * shuffle looks up for 32 codes; interleaving the four results gives the floats exactly.
 *
 * They come out in this order: the even codes of a block and then the odd ones, each as four registers, of
 * which register q has four from positions 8q to 8q + 7 and four from 32 positions later. A product reorders
 * the vector once rather than every line. */
#ifndef WN_CPU_MATMUL_KERNELS_NIBBLES_H
#define WN_CPU_MATMUL_KERNELS_NIBBLES_H

#include "cpu/matmul/kernels/multiply_add.h"
#include "cpu/matmul/product.h"

enum { NIBBLE_BLOCK = 64 };

typedef struct byte_planes {
    __m256i of[4];
} byte_planes;

WN_SHARED byte_planes split_table(const float *table) {
    __m256i by_byte =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
    __m256i quarters[4];
    for (int q = 0; q < 4; q++) {
        __m128i four = _mm_loadu_si128((const __m128i *)table + q);
        quarters[q] = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(four), by_byte);
    }
    __m256i low01 = _mm256_unpacklo_epi32(quarters[0], quarters[1]);
    __m256i low23 = _mm256_unpacklo_epi32(quarters[2], quarters[3]);
    __m256i high01 = _mm256_unpackhi_epi32(quarters[0], quarters[1]);
    __m256i high23 = _mm256_unpackhi_epi32(quarters[2], quarters[3]);
    return (byte_planes){{_mm256_unpacklo_epi64(low01, low23), _mm256_unpackhi_epi64(low01, low23),
                          _mm256_unpacklo_epi64(high01, high23), _mm256_unpackhi_epi64(high01, high23)}};
}

/* The values of every second code from number `first` on, 32 in all. */
WN_SHARED void decode_alternate(const byte_planes *planes, const uint8_t *codes_in_pairs, int first,
                                lanes *values) {
    __m256i pairs = _mm256_loadu_si256((const __m256i *)(codes_in_pairs + first / 2));
    __m256i shifted = first % 2 ? _mm256_srli_epi16(pairs, 4) : pairs;
    __m256i codes = _mm256_and_si256(shifted, _mm256_set1_epi8(15)), bytes[4];
    for (int b = 0; b < 4; b++) bytes[b] = _mm256_shuffle_epi8(planes->of[b], codes);
    __m256i low = _mm256_unpacklo_epi8(bytes[0], bytes[1]), high = _mm256_unpacklo_epi8(bytes[2], bytes[3]);
    values[0] = (lanes)_mm256_unpacklo_epi16(low, high);
    values[1] = (lanes)_mm256_unpackhi_epi16(low, high);
    low = _mm256_unpackhi_epi8(bytes[0], bytes[1]);
    high = _mm256_unpackhi_epi8(bytes[2], bytes[3]);
    values[2] = (lanes)_mm256_unpacklo_epi16(low, high);
    values[3] = (lanes)_mm256_unpackhi_epi16(low, high);
}

WN_SHARED void arrange_for_nibbles(float *vector, int64_t length) {
    for (float *block = vector; vector + length - block >= NIBBLE_BLOCK; block += NIBBLE_BLOCK) {
        lanes arranged[8];
        for (int64_t q = 0; q < 4; q++) {
            __m256 front = _mm256_loadu2_m128(block + 8 * q + 32, block + 8 * q);
            __m256 back = _mm256_loadu2_m128(block + 8 * q + 36, block + 8 * q + 4);
            arranged[q] = _mm256_shuffle_ps(front, back, 0x88);
            arranged[q + 4] = _mm256_shuffle_ps(front, back, 0xDD);
        }
        memcpy(block, arranged, sizeof arranged);
    }
}

/* This and the next do the whole blocks of the line that starts at entry `first`, and say how far they got.
 */
WN_SHARED int64_t expand_nibbles(const wn_coded_lines *lines, int64_t first, float *to) {
    byte_planes planes = split_table(lines->table);
    const uint8_t *bytes = (const uint8_t *)lines->codes->data + first / 2;
    int64_t i = 0;
    for (; i + NIBBLE_BLOCK <= lines->length; i += NIBBLE_BLOCK) {
        lanes even[4], odd[4];
        decode_alternate(&planes, bytes + i / 2, (int)(first & 1), even);
        decode_alternate(&planes, bytes + i / 2, (int)(first & 1) + 1, odd);
        for (int64_t q = 0; q < 4; q++) {
            float *position = to + i + 8 * q;
            _mm256_storeu2_m128(position + 32, position, _mm256_unpacklo_ps(even[q], odd[q]));
            _mm256_storeu2_m128(position + 36, position + 4, _mm256_unpackhi_ps(even[q], odd[q]));
        }
    }
    return i;
}

/* `skew` is 1 for a line that starts in the middle of a byte. */
WN_SHARED int64_t dot_nibbles(const wn_coded_lines *lines, const uint8_t *bytes, int skew,
                              const float *vectors, int count, lanes *totals) {
    byte_planes planes = split_table(lines->table);
    /* Four running sums in all hide the latency of an addition. */
    int chains = count == 1 ? 4 : count == 2 ? 2 : 1;
    lanes sums[4] = {0};
    int64_t i = 0;
    for (; i + NIBBLE_BLOCK <= lines->length; i += NIBBLE_BLOCK, bytes += NIBBLE_BLOCK / 2) {
#pragma GCC unroll 2
        for (int half = 0; half < 2; half++) {
            lanes values[4];
            decode_alternate(&planes, bytes, skew + half, values);
#pragma GCC unroll 16
            for (int step = 0; step < 4 * count; step++) {
                int q = step / count, v = step % count;
                lanes factors = lanes_load(vectors + v * lines->length + i + 32 * half + 8 * q);
                lanes *sum = &sums[v * chains + q % chains];
                *sum = _mm256_fmadd_ps(values[q], factors, *sum);
            }
        }
    }
    for (int chain = 0; chain < count * chains; chain++) totals[chain / chains] += sums[chain];
    return i;
}

#endif

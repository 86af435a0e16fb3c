/* Looking up packed codes of up to 7 bits on AVX2, a block of 32 at a time, exactly.
 *
 * The codes are unpacked to a byte each. Sixteen centroids are two or four planes of 16 bytes, each of which
 * one byte shuffle looks up for the whole block; interleaving the results gives the floats. They come out in
 * the order of code_at, so a product reorders its vector once rather than every line. */
#ifndef WN_CPU_MATMUL_KERNELS_LOOKUP_H
#define WN_CPU_MATMUL_KERNELS_LOOKUP_H

#include "cpu/matmul/kernels/multiply_add.h"

enum { BLOCK = 32, PART = 16, MOST_PARTS = 8 };

/* Codes stream from memory, where the hardware's prefetcher stops at each page. */
enum { PREFETCHED_BYTES = 1536 };

/* Constants after inlining. `nibbles` says that codes have 4 bits and lines start at whole bytes. */
typedef struct block_format {
    wn_dtype dtype;
    int parts;
    bool nibbles;
} block_format;

/* A shuffle gives 0 for a negative byte. So each part holds its difference (by XOR) from the one before, and
 * the lookups of code, code - 16, code - 32... add up to the centroid. */
typedef struct planes {
    __m256i of[MOST_PARTS][4];
} planes;

/* Each even or odd code is shuffled into a 16-bit word, where a multiplication shifts it into place. */
typedef struct unpacker {
    __m256i even_bytes, even_shift, odd_bytes, odd_shift;
} unpacker;

WN_SHARED __m256i in_both_halves(const void *sixteen_bytes) {
    return _mm256_broadcastsi128_si256(_mm_loadu_si128(sixteen_bytes));
}

/* For a block that starts `skew` bits into a byte. */
static unpacker unpacker_for(int bits, int skew) {
    uint16_t words[4][8];
    for (int i = 0; i < 8; i++) {
        int even = skew + 2 * i * bits, odd = even + bits, high = (even + 7) / 8;
        words[0][i] = (uint16_t)(high << 8 | (uint8_t)(high - 1));
        words[1][i] = (uint16_t)(1 << (8 + 8 * high - even));
        words[2][i] = (uint16_t)((odd / 8 + 1) << 8 | odd / 8);
        words[3][i] = (uint16_t)(1 << (8 - odd % 8));
    }
    return (unpacker){in_both_halves(words[0]), in_both_halves(words[1]), in_both_halves(words[2]),
                      in_both_halves(words[3])};
}

WN_SHARED __m256i unpack(const unpacker *u, const uint8_t *bytes, int64_t bits) {
    __m256i packed = _mm256_loadu2_m128i((const __m128i *)(bytes + 2 * bits), (const __m128i *)bytes);
    __m256i even = _mm256_mulhi_epu16(_mm256_shuffle_epi8(packed, u->even_bytes), u->even_shift);
    __m256i odd = _mm256_mullo_epi16(_mm256_shuffle_epi8(packed, u->odd_bytes), u->odd_shift);
    __m256i both = _mm256_blendv_epi8(odd, even, _mm256_set1_epi16(0xFF));
    return _mm256_and_si256(both, _mm256_set1_epi8((char)((1 << bits) - 1)));
}

/* The even codes, and then the odd ones. */
WN_SHARED __m256i unpack_nibbles(const uint8_t *bytes) {
    __m256i shifted = _mm256_srlv_epi64(in_both_halves(bytes), _mm256_setr_epi64x(0, 0, 4, 4));
    return _mm256_and_si256(shifted, _mm256_set1_epi8(15));
}

WN_SHARED void split_part(wn_dtype dtype, const char *centroids, __m256i *to) {
    if (dtype != WN_FLOAT32) {
        static const uint8_t BY_BYTE[] = {0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15};
        __m256i halves = _mm256_shuffle_epi8((__m256i)lanes_load(centroids), in_both_halves(BY_BYTE));
        to[0] = _mm256_permute4x64_epi64(halves, 0x88);
        to[1] = _mm256_permute4x64_epi64(halves, 0xDD);
        return;
    }
    static const uint8_t BY_BYTE[] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    __m256i quarters[4];
    for (int64_t q = 0; q < 4; q++)
        quarters[q] = _mm256_shuffle_epi8(in_both_halves(centroids + 16 * q), in_both_halves(BY_BYTE));
    __m256i low01 = _mm256_unpacklo_epi32(quarters[0], quarters[1]);
    __m256i low23 = _mm256_unpacklo_epi32(quarters[2], quarters[3]);
    __m256i high01 = _mm256_unpackhi_epi32(quarters[0], quarters[1]);
    __m256i high23 = _mm256_unpackhi_epi32(quarters[2], quarters[3]);
    to[0] = _mm256_unpacklo_epi64(low01, low23);
    to[1] = _mm256_unpackhi_epi64(low01, low23);
    to[2] = _mm256_unpacklo_epi64(high01, high23);
    to[3] = _mm256_unpackhi_epi64(high01, high23);
}

/* Reads whole parts, whatever the codebook's size. */
WN_SHARED void split_table(block_format format, const char *centroids, planes *table) {
    int64_t width = wn_width(format.dtype);
    for (int64_t part = 0; part < format.parts; part++)
        split_part(format.dtype, centroids + part * PART * width, table->of[part]);
    for (int part = format.parts - 1; part > 0; part--) {
        for (int b = 0; b < width; b++) table->of[part][b] ^= table->of[part - 1][b];
    }
}

/* The block's values, in four registers. */
WN_SHARED void look_up_block(block_format format, const planes *table, __m256i codes, lanes *values) {
    /* A bfloat16 is the top half of a float32. */
    int width = wn_width(format.dtype);
    __m256i bytes[4] = {0}, *top = bytes + 4 - width;
#pragma GCC unroll 8
    for (int part = 0; part < format.parts; part++) {
        for (int b = 0; b < width; b++) top[b] ^= _mm256_shuffle_epi8(table->of[part][b], codes);
        codes = _mm256_sub_epi8(codes, _mm256_set1_epi8(PART));
    }
    __m256i front = _mm256_unpacklo_epi8(bytes[2], bytes[3]), back = _mm256_unpackhi_epi8(bytes[2], bytes[3]);
    if (format.dtype == WN_FLOAT16) {
        values[0] = _mm256_cvtph_ps(_mm256_castsi256_si128(front));
        values[1] = _mm256_cvtph_ps(_mm256_castsi256_si128(back));
        values[2] = _mm256_cvtph_ps(_mm256_extracti128_si256(front, 1));
        values[3] = _mm256_cvtph_ps(_mm256_extracti128_si256(back, 1));
        return;
    }
    __m256i low_front = width == 2 ? bytes[0] : _mm256_unpacklo_epi8(bytes[0], bytes[1]);
    __m256i low_back = width == 2 ? bytes[0] : _mm256_unpackhi_epi8(bytes[0], bytes[1]);
    values[0] = (lanes)_mm256_unpacklo_epi16(low_front, front);
    values[1] = (lanes)_mm256_unpackhi_epi16(low_front, front);
    values[2] = (lanes)_mm256_unpacklo_epi16(low_back, back);
    values[3] = (lanes)_mm256_unpackhi_epi16(low_back, back);
}

/* Which of a block's codes gives value number `position`. */
WN_SHARED int code_at(block_format format, int position) {
    int byte =
        format.dtype == WN_FLOAT16 ? position : position / 4 % 2 * 16 + position / 8 * 4 + position % 4;
    return format.nibbles ? byte % 16 * 2 + byte / 16 : byte;
}

/* Reorders what `unpack` gave, so that the values come out in order. */
WN_SHARED __m256i in_order(block_format format, __m256i codes) {
    if (format.dtype == WN_FLOAT16) return codes;
    return _mm256_permutevar8x32_epi32(codes, _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7));
}

#endif

/* The method of kernels/int8.c, for 64 codes at a time: one permutation looks them up, and one instruction
 * sums their products in fours. */
#include "cpu/matmul/int8.h"

#include "cpu/matmul/avx512/lookup.h"

/* It takes the room of two wn_rounded_blocks. */
typedef struct rounded_pair {
    __m512i values;
    __m512 scales;
} rounded_pair;

WN_SHARED __m512i size_bits(__m512 values) {
    return (__m512i)((word_lanes)values & INT32_MAX);
}

/* Each lane becomes the larger of itself and the lane whose number differs by the bit `distance`. */
WN_SHARED __m512i meet(__m512i sizes, uint32_t distance) {
    return _mm512_max_epi32(sizes, _mm512_permutexvar_epi32((__m512i)(word_numbers() ^ distance), sizes));
}

/* The step that makes each size at most `steps`, and has a finite inverse. */
WN_SHARED __m512 step_for(__m512i sizes, int steps) {
    return (__m512)_mm512_max_epi32(sizes, (__m512i)_mm512_set1_ps(0x1p-118F)) * (1.0F / (float)steps);
}

/* Adding this rounds to an integer, and leaves it in the lowest byte. */
static const float ROUNDER = 0x1.8p23F;

static void round_vector(const float *vector, int64_t length, int bits, wn_rounded_vector *to) {
    (void)bits;
    __m512 sum = {0};
    for (int64_t at = 0; at < length; at += BLOCK) {
        __m512 rounded[4] = {0}, scales = {0};
        for (int64_t q = 0; q < 4 && at + q * LANES < length; q++) {
            __m512 values = _mm512_loadu_ps(vector + at + q * LANES);
            __m512 steps = step_for(meet(meet(size_bits(values), 1), 2), WN_LARGEST_VALUE);
            rounded[q] = values / steps + ROUNDER;
            sum += (rounded[q] - ROUNDER) * steps;
            scales = _mm512_mask_mov_ps(scales, (uint16_t)(15 << 4 * q),
                                        _mm512_permutexvar_ps((__m512i)(word_numbers() * 4), steps));
        }
        ((rounded_pair *)to->blocks)[at / BLOCK] = (rounded_pair){plane_of(rounded, 0), scales};
    }
    to->sum = total_of(sum);
}

/* Writes a line's codebook of so many sixteens as bytes, and returns their scale. */
WN_SHARED float round_table(const wn_coded_lines *lines, int64_t line, int64_t sixteens, __m512i picks,
                            __m512i *to) {
    __m512 centroids[8];
    __m512i sizes = {0};
#pragma GCC unroll 8
    for (int64_t i = 0; i < sixteens; i++) {
        centroids[i] = load_centroids(lines, line, i * LANES);
        sizes = i ? _mm512_max_epi32(sizes, size_bits(centroids[i])) : size_bits(centroids[i]);
    }
    float step = step_for(meet(meet(meet(meet(sizes, 1), 2), 4), 8), WN_LARGEST_CENTROID)[0];
#pragma GCC unroll 8
    for (int64_t i = 0; i < sixteens; i++)
        centroids[i] =
            _mm512_fmadd_ps(centroids[i], _mm512_set1_ps(1 / step), _mm512_set1_ps(ROUNDER + WN_ZERO_BYTE));
    if (sixteens <= 2)
        to[0] = _mm512_permutex2var_epi8((__m512i)centroids[0], picks, (__m512i)centroids[sixteens - 1]);
    for (int64_t part = 0; part < sixteens / 4; part++) to[part] = plane_of(centroids + 4 * part, 0);
    return step;
}

WN_SHARED __m512 add_block(const __m512i *table, bool is_double, __m512i codes, const rounded_pair *block,
                           __m512 sum) {
    __m512i weights = is_double ? _mm512_permutex2var_epi8(table[0], codes, table[1])
                                : _mm512_permutexvar_epi8(codes, table[0]);
    __m512i fours = _mm512_dpbusd_epi32(_mm512_setzero_si512(), weights, block->values);
    return _mm512_fmadd_ps(_mm512_cvtepi32_ps(fours), block->scales, sum);
}

WN_SHARED void dots_as(const wn_coded_lines *given, const wn_rounded_vector *vector, float *sums,
                       int64_t sixteens) {
    const wn_coded_lines lines = *given;
    const wn_rounded_vector x = *vector;
    const int64_t bits = lines.codes->bits, blocks = wn_ceil_div(lines.length, BLOCK);
    const unpacker u = unpacker_for((int)bits);
    const __m512i picks = (__m512i)((byte_numbers() & (uint8_t)((1 << bits) - 1)) * 4);
    /* A last half block reads on into the next line or the padding, and multiplies that by zeros. */
    const uint64_t wanted = first_lanes(BLOCK / 8 * bits);
    const uint8_t *first = (const uint8_t *)lines.codes->data + lines.first / 8 * bits;
    for (int64_t ahead = 0; ahead < PREFETCHED_BYTES; ahead += WN_CACHE_LINE) wn_prefetch(first, ahead);
    __m512i table[2] = {0}, next[2] = {0};
    float scale = 0, next_scale = round_table(&lines, 0, sixteens, picks, next);
    for (int64_t line = 0; line < lines.count; line++) {
        /* A codebook takes long to come out, so it is begun a line early. */
        table[0] = next[0], table[1] = next[1], scale = next_scale;
        if (line + 1 < lines.count && wn_has_new_table(&lines, line + 1))
            next_scale = round_table(&lines, line + 1, sixteens, picks, next);
        const uint8_t *bytes = first + line * (lines.step / 8 * bits);
        const rounded_pair *block = (const rounded_pair *)x.blocks;
        __m512 sum = {0};
        for (int64_t b = 0; b < blocks; b++, bytes += BLOCK / 8 * bits) {
            wn_prefetch(bytes, PREFETCHED_BYTES);
            sum = add_block(table, sixteens == 8, unpack(&u, bytes, 0, wanted), block + b, sum);
        }
        sums[line] = scale * (total_of(sum) - WN_ZERO_BYTE * x.sum);
    }
}

static void dots(const wn_coded_lines *lines, const wn_rounded_vector *vector, float *sums) {
    switch (lines->codes->bits) {
    case 5: dots_as(lines, vector, sums, 2); break;
    case 6: dots_as(lines, vector, sums, 4); break;
    case 7: dots_as(lines, vector, sums, 8); break;
    default: dots_as(lines, vector, sums, 1);
    }
}

const wn_int8_kernels wn_int8_avx512 = {round_vector, dots};

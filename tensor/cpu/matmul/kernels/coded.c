/* Reading float32 values straight from packed codes. Loads may run into a map's padding, but only codes
 * inside a line are ever looked up. */
#include "cpu/isa.h"
#include "cpu/matmul/kernels/multiply_add.h"
#include "cpu/matmul/product.h"

#ifdef WN_BUILD_AVX2
#include "cpu/matmul/kernels/nibbles.h"
#endif

enum { LANES = LANE_BYTES / sizeof(float), MOST_VECTORS = 4 };

WN_SHARED void add_products(lanes *sums, int count, lanes values, const float *vectors, int64_t length) {
    for (int v = 0; v < count; v++) {
        sums[v] = lanes_multiply_add(WN_FLOAT32, values, lanes_load(vectors + v * length), sums[v]);
    }
}

/* The values of LANES codes from an entry on. */
WN_SHARED lanes look_up(const wn_coded_lines *lines, int64_t entry, int bits) {
    uint64_t word, mask = (1U << bits) - 1, bit = (uint64_t)entry * bits;
    memcpy(&word, (const uint8_t *)lines->codes->data + bit / 8, sizeof word);
    word >>= bit % 8;
    const float *table = lines->table;
#ifdef WN_BUILD_AVX2
    /* Broadcasts and blends beat the gather instruction, which is microcoded on many processors. */
    __m256 each[LANES];
    for (int i = 0; i < LANES; i++) each[i] = _mm256_broadcast_ss(table + (word >> i * bits & mask));
    __m256 low = _mm256_blend_ps(_mm256_blend_ps(each[0], each[1], 0x02),
                                 _mm256_blend_ps(each[2], each[3], 0x08), 0x0C);
    __m256 high = _mm256_blend_ps(_mm256_blend_ps(each[4], each[5], 0x20),
                                  _mm256_blend_ps(each[6], each[7], 0x80), 0xC0);
    return _mm256_blend_ps(low, high, 0xF0);
#else
    return (lanes){table[word & mask], table[word >> bits & mask], table[word >> 2 * bits & mask],
                   table[word >> 3 * bits & mask]};
#endif
}

WN_SHARED void expand_as(const wn_coded_lines *given, float *to, int bits) {
    const wn_coded_lines lines = *given;
    for (int64_t line = 0; line < lines.count; line++, to += lines.length) {
        int64_t first = lines.first + line * lines.step, i = 0;
#ifdef WN_BUILD_AVX2
        if (bits == 4) i = expand_nibbles(&lines, first, to);
#endif
        for (; i + LANES <= lines.length; i += LANES) lanes_store(to + i, look_up(&lines, first + i, bits));
        for (; i < lines.length; i++) to[i] = lines.table[wn_packed_entry(lines.codes, first + i)];
    }
}

static void expand(const wn_coded_lines *lines, float *to) {
    switch (lines->codes->bits) {
    case 4: expand_as(lines, to, 4); break;
    case 8: expand_as(lines, to, 8); break;
    default: expand_as(lines, to, lines->codes->bits);
    }
}

static void arrange(float *vector, int64_t length, int bits) {
#ifdef WN_BUILD_AVX2
    if (bits == 4) arrange_for_nibbles(vector, length);
#else
    (void)vector, (void)length, (void)bits;
#endif
}

WN_SHARED void dots_as(const wn_coded_lines *lines, const float *vectors, int count, float *sums,
                       int64_t sum_step, int bits) {
    int64_t length = lines->length;
    for (int64_t line = 0; line < lines->count; line++) {
        int64_t first = lines->first + line * lines->step, i = 0;
        lanes even[MOST_VECTORS] = {0}, odd[MOST_VECTORS] = {0};
#ifdef WN_BUILD_AVX2
        if (bits == 4) {
            const uint8_t *bytes = (const uint8_t *)lines->codes->data + first / 2;
            i = first & 1 ? dot_nibbles(lines, bytes, 1, vectors, count, even)
                          : dot_nibbles(lines, bytes, 0, vectors, count, even);
        }
#endif
        for (; i + 2 * LANES <= length; i += 2 * LANES) {
            add_products(even, count, look_up(lines, first + i, bits), vectors + i, length);
            add_products(odd, count, look_up(lines, first + i + LANES, bits), vectors + i + LANES, length);
        }
#pragma GCC unroll 4
        for (int v = 0; v < count; v++) {
            float sum = lanes_total(WN_FLOAT32, even[v] + odd[v])[0];
            for (int64_t j = i; j < length; j++) {
                sum += lines->table[wn_packed_entry(lines->codes, first + j)] * vectors[v * length + j];
            }
            sums[v * sum_step + line] += sum;
        }
    }
}

WN_SHARED void dots_with(const wn_coded_lines *lines, const float *vectors, int count, float *sums,
                         int64_t sum_step) {
    switch (lines->codes->bits) {
    case 4: dots_as(lines, vectors, count, sums, sum_step, 4); break;
    case 8: dots_as(lines, vectors, count, sums, sum_step, 8); break;
    default: dots_as(lines, vectors, count, sums, sum_step, lines->codes->bits);
    }
}

static void dots(const wn_coded_lines *lines, const float *vectors, int64_t count, float *sums,
                 int64_t sum_step) {
    for (int64_t v = 0; v < count; v += MOST_VECTORS) {
        const float *some = vectors + v * lines->length;
        switch (count - v) {
        case 1: dots_with(lines, some, 1, sums + v * sum_step, sum_step); break;
        case 2: dots_with(lines, some, 2, sums + v * sum_step, sum_step); break;
        case 3: dots_with(lines, some, 3, sums + v * sum_step, sum_step); break;
        default: dots_with(lines, some, MOST_VECTORS, sums + v * sum_step, sum_step);
        }
    }
}

const wn_coded_kernels WN_BUILT_AS(wn_coded_portable, wn_coded_avx2) = {expand, arrange, dots};

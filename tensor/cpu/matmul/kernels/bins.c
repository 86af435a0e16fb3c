/* Codes are decoded eight at a time from one load, which may run into the map's padding. */
#include "cpu/matmul/kernels/bins.h"

#include "cpu/isa.h"
#include "cpu/matmul/kernels/multiply_add.h"

enum { LANES = LANE_BYTES / sizeof(float), REGISTERS = WN_BINNED_LANES / LANES };

/* Eight codes of fewer than 8 bits still fit after the shift, and those of 8 bits need none. */
WN_SHARED uint64_t eight_codes(const wn_map *codes, int64_t entry, int bits) {
    uint64_t word, bit = (uint64_t)entry * bits;
    memcpy(&word, (const uint8_t *)codes->data + bit / 8, sizeof word);
    return word >> bit % 8;
}

WN_SHARED uint64_t code_at(uint64_t word, int j, int bits) {
    return word >> j * bits & ((1U << bits) - 1);
}

/* With few bins, each of the eight has its own copy of them, so that an addition seldom waits for another. */
WN_SHARED void sum_as(double *sums, const wn_map *codes, int64_t entry, const float *values, int64_t count,
                      int bits) {
    float bins[WN_MOST_BINS] = {0};
    int64_t copy_step = 1 << bits <= WN_FEW_BINS ? WN_FEW_BINS : 0, i = 0;
    for (; i + 8 <= count; i += 8) {
        uint64_t word = eight_codes(codes, entry + i, bits);
#pragma GCC unroll 8
        for (int j = 0; j < 8; j++) (bins + j * copy_step)[code_at(word, j, bits)] += values[i + j];
    }
    for (; i < count; i++) bins[wn_packed_entry(codes, entry + i)] += values[i];
    for (int copy = 1; copy < 8 && copy_step > 0; copy++) {
        for (int bin = 0; bin < WN_FEW_BINS; bin++) bins[bin] += bins[copy * copy_step + bin];
    }
    for (int64_t bin = 0; bin < codes->limit; bin++) sums[bin] += bins[bin];
}

static void sum(double *sums, const wn_map *codes, int64_t entry, const float *values, int64_t count) {
    switch (codes->bits) {
    case 4: sum_as(sums, codes, entry, values, count, 4); break;
    case 5: sum_as(sums, codes, entry, values, count, 5); break;
    case 8: sum_as(sums, codes, entry, values, count, 8); break;
    default: sum_as(sums, codes, entry, values, count, codes->bits);
    }
}

/* Adds vector j to its bin in each row. */
WN_SHARED void add_vector(wn_vector_bins *bins, const uint64_t *words, const float *vectors, int j,
                          int bits) {
    lanes vector[REGISTERS];
#pragma GCC unroll 4
    for (int v = 0; v < REGISTERS; v++) vector[v] = lanes_load(vectors + j * WN_BINNED_LANES + v * LANES);
#pragma GCC unroll 4
    for (int r = 0; r < WN_BINNED_ROWS; r++) {
        float *bin = bins->sums[r][code_at(words[r], j, bits)];
#pragma GCC unroll 4
        for (int v = 0; v < REGISTERS; v++)
            lanes_store(bin + v * LANES, lanes_load(bin + v * LANES) + vector[v]);
    }
}

WN_SHARED void sum_vectors_as(wn_vector_bins *bins, const wn_map *codes, const int64_t *entries,
                              const float *vectors, int64_t count, int bits) {
    for (int64_t i = 0; i < count; i += 8, vectors += 8 * WN_BINNED_LANES) {
        uint64_t words[WN_BINNED_ROWS];
#pragma GCC unroll 4
        for (int r = 0; r < WN_BINNED_ROWS; r++) words[r] = eight_codes(codes, entries[r] + i, bits);
        if (i + 8 <= count) {
#pragma GCC unroll 8
            for (int j = 0; j < 8; j++) add_vector(bins, words, vectors, j, bits);
        } else {
            for (int j = 0; j < count - i; j++) add_vector(bins, words, vectors, j, bits);
        }
    }
}

static void sum_vectors(wn_vector_bins *bins, const wn_map *codes, const int64_t *entries,
                        const float *vectors, int64_t count) {
    for (int r = 0; r < WN_BINNED_ROWS; r++)
        memset(bins->sums[r], 0, (size_t)codes->limit * sizeof **bins->sums);
    if (codes->bits == 4) {
        sum_vectors_as(bins, codes, entries, vectors, count, 4);
    } else {
        sum_vectors_as(bins, codes, entries, vectors, count, codes->bits);
    }
}

static void add_dots(double *sums, int64_t count, const wn_vector_bins *bins, int row, const float *factors) {
    for (int64_t bin = 0; bin < count; bin++) {
        lanes dot = {0};
        for (int at = 0; at < WN_BINNED_LANES; at += LANES)
            dot += lanes_load(factors + at) * lanes_load(bins->sums[row][bin] + at);
        sums[bin] += lanes_total(WN_FLOAT32, dot)[0];
    }
}

const wn_bins_kernels WN_BUILT_AS(wn_bins_portable, wn_bins_avx2) = {sum, sum_vectors, add_dots};

/* Summing values by their packed codes. */
#ifndef WN_CPU_MATMUL_KERNELS_BINS_H
#define WN_CPU_MATMUL_KERNELS_BINS_H

#include "core/map.h"

enum { WN_MOST_BINS = 256, WN_FEW_BINS = WN_MOST_BINS / 8, WN_BINNED_ROWS = 4, WN_BINNED_LANES = 16 };

/* For several rows of codes at once, a sum of vectors in each of a few bins. */
typedef struct wn_vector_bins {
    _Alignas(64) float sums[WN_BINNED_ROWS][WN_FEW_BINS][WN_BINNED_LANES];
} wn_vector_bins;

typedef struct wn_bins_kernels {
    /* Adds values[i] to sums[code entry + i]. The run is summed in float32 first, so keep it short. */
    void (*sum)(double *sums, const wn_map *codes, int64_t entry, const float *values, int64_t count);
    /* Each row's bins become the sums of `count` vectors, by the codes from that row's entry on. */
    void (*sum_vectors)(wn_vector_bins *bins, const wn_map *codes, const int64_t *entries,
                        const float *vectors, int64_t count);
    /* Adds to each of `count` sums its bin of a row, dot one vector. */
    void (*add_dots)(double *sums, int64_t count, const wn_vector_bins *bins, int row, const float *factors);
} wn_bins_kernels;

extern const wn_bins_kernels wn_bins_portable, wn_bins_avx2;

#endif

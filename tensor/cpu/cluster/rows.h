/* The inner loops of clustering for a Hessian. */
#ifndef WN_CPU_CLUSTER_ROWS_H
#define WN_CPU_CLUSTER_ROWS_H

#include <stdint.h>

typedef struct wn_hessian_kernels {
    /* to += from * factor */
    void (*add_scaled)(float *restrict to, const float *restrict from, float factor, int64_t count);
    /* sums[c][i] is the sum of matrix[j][i] over all j > i whose code is c. The matrix is [n, n]. */
    void (*sum_by_code)(float *restrict sums, int64_t k, const float *restrict matrix, const uint16_t *codes,
                        int64_t n);
} wn_hessian_kernels;

extern const wn_hessian_kernels wn_hessian_portable, wn_hessian_avx2;

#endif

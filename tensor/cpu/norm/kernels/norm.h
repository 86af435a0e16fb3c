/* Normalising dense rows of float32 or float64, as core/norm.h defines it. */
#ifndef WN_CPU_NORM_KERNELS_NORM_H
#define WN_CPU_NORM_KERNELS_NORM_H

#include "core/convert.h"

/* `out` may be `in`. `weight` and `bias` may be NULL. */
typedef struct wn_norm_rows {
    wn_dtype dtype;
    bool is_centred;
    double eps;
    int64_t count, width;
    char *out;
    const char *in, *weight, *bias;

    /* Forward: whether to store past the cache, after which the row kernels' `settle` must follow; and NULL
     * or as many rows again, which are prefetched meanwhile. */
    bool bypasses;
    const char *next;

    /* Backward: the result's gradient, and [2, width] sums to which the weight's and bias's are added. */
    const char *gradient;
    double *sums;
} wn_norm_rows;

typedef struct wn_norm_kernels {
    void (*forward)(const wn_norm_rows *rows);
    void (*backward)(const wn_norm_rows *rows);
} wn_norm_kernels;

extern const wn_norm_kernels wn_norm_portable, wn_norm_avx2;

#endif

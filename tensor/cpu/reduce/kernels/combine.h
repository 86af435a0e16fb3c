/* Combining rows into scattered positions, in order. */
#ifndef WN_CPU_REDUCE_KERNELS_COMBINE_H
#define WN_CPU_REDUCE_KERNELS_COMBINE_H

#include "core/backend.h"
#include "cpu/iterator/kernels/rows.h"

typedef struct wn_combine_kernels {
    /* SUM, PROD, MIN or MAX of each row of `to` with the next of `from`. */
    void (*combine)(wn_reduction how, wn_dtype dtype, const wn_scattered *to, const char *from);
} wn_combine_kernels;

extern const wn_combine_kernels wn_combine_portable, wn_combine_avx2;

#endif

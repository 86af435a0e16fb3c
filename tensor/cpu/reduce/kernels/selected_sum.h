/* Summing the elements that a bitmap selects, where they lie. */
#ifndef WN_CPU_REDUCE_KERNELS_SELECTED_SUM_H
#define WN_CPU_REDUCE_KERNELS_SELECTED_SUM_H

#include "cpu/isa.h"

typedef struct wn_selected_sum_kernels {
    /* Over the set bits from position `first` to position `last`, both included. */
    double (*floats)(const float *values, const uint64_t *words, int64_t first, int64_t last);
} wn_selected_sum_kernels;

extern const wn_selected_sum_kernels wn_selected_sum_portable, wn_selected_sum_avx2;

#endif

/* A running reduction down rows of `width` elements that starts again every `length` rows. */
#ifndef WN_CPU_REDUCE_SCAN_H
#define WN_CPU_REDUCE_SCAN_H

#include "core/reduction.h"

typedef struct wn_scan {
    wn_reduction how;
    wn_dtype dtype; /* float32, float64 or int64 */
    wn_cell *carry; /* a double or an int64 for each column */
    int64_t width, length;
    int64_t done; /* rows since the last start; at 0 the carry is unset */
} wn_scan;

typedef struct wn_scan_kernels {
    void (*advance)(wn_scan *scan, void *results, const void *values, int64_t rows);
} wn_scan_kernels;

extern const wn_scan_kernels wn_scan_portable, wn_scan_avx2;

#endif

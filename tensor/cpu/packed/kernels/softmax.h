/* Softmax down each column of each segment, of float32 or float64 in memory. */
#ifndef WN_CPU_PACKED_KERNELS_SOFTMAX_H
#define WN_CPU_PACKED_KERNELS_SOFTMAX_H

#include "core/convert.h"

/* The most columns in a block: a sum of each fits the first-level cache many times over. */
enum { WN_SEGMENT_COLUMNS = 256 };

/* `count` segments, of which the first starts at row `first_row`, where `in` and `out` point. Their rows have
 * `width` elements and are `pitch` elements apart. `out` may be `in`. */
typedef struct wn_segment_block {
    wn_dtype dtype;
    char *out;
    const char *in;
    const int64_t *ends;
    int64_t count, first_row, width, pitch;
} wn_segment_block;

typedef struct wn_segment_kernels {
    void (*softmax)(const wn_segment_block *block, bool logarithm);
} wn_segment_kernels;

extern const wn_segment_kernels wn_segment_portable, wn_segment_avx2;

#endif

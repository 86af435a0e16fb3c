/* Softmax of float32 or float64 elements in memory. `out` may be `in`. */
#ifndef WN_CPU_REDUCE_KERNELS_SOFTMAX_H
#define WN_CPU_REDUCE_KERNELS_SOFTMAX_H

#include "cpu/iterator/iterator.h"

/* `count` lines of `length` elements each. */
typedef struct wn_softmax_block {
    wn_dtype compute;
    bool logarithm;
    char *out;
    const char *in;
    int64_t count, length;
} wn_softmax_block;

typedef struct wn_softmax_kernels {
    /* Lines follow one another, and are one long line or at most a tile in all. */
    void (*rows)(const wn_softmax_block *block);

    /* At most a tile of lines lie side by side, each with `stride` between its elements. */
    void (*columns)(const wn_softmax_block *block, int64_t stride);

    /* out = keep ? in : fill */
    void (*hide)(wn_dtype compute, void *out, const void *in, const uint8_t *keep, int64_t count,
                 double fill);
} wn_softmax_kernels;

extern const wn_softmax_kernels wn_softmax_portable, wn_softmax_avx2;

#endif

/* A tile of a sequence at a time. */
#ifndef WN_CPU_ELEMENTWISE_KERNELS_GENERATE_H
#define WN_CPU_ELEMENTWISE_KERNELS_GENERATE_H

#include "core/sequence.h"
#include "cpu/iterator/iterator.h"

typedef struct wn_generate_kernels {
    /* Makes up to a tile of elements, from a multiple of WN_TILE, for a tensor of `dtype`.
     * Returns the dtype that it left them in. */
    wn_dtype (*make)(const wn_sequence *sequence, int64_t first, int count, wn_dtype dtype, wn_tile *tile);
} wn_generate_kernels;

extern const wn_generate_kernels wn_generate_portable, wn_generate_avx2;

#endif

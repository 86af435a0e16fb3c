/* Packing a transposed matrix into a bitmap. */
#ifndef WN_CPU_SELECT_MASK_COLUMNS_H
#define WN_CPU_SELECT_MASK_COLUMNS_H

#include "core/layout.h"

/* Whether a coalesced layout is a matrix whose columns lie side by side, and are long enough to pack. */
static inline bool wn_has_long_columns(const wn_layout *layout) {
    return layout->ndim == 2 && layout->term_count == 0 && layout->strides[0] == 1 && layout->shape[0] >= 32;
}

/* Sets the bits and each block's count for positions [first, end): whole rows, starting at a block. */
void wn_pack_columns(const wn_map *out, const wn_array *mask, int64_t first, int64_t end);

#endif

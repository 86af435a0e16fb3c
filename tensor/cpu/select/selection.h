/* An operand's selected rows as one row-major sequence, for layouts of any kind. */
#ifndef WN_CPU_SELECT_SELECTION_H
#define WN_CPU_SELECT_SELECTION_H

#include "core/backend.h"

/* The elements in one row: the product of the sizes after the first `dims`. */
static inline int64_t wn_row_size(const wn_layout *layout, int dims) {
    int64_t size = 1;
    for (int d = dims; d < layout->ndim; d++) size *= layout->shape[d];
    return size;
}

/* Cuts each selected row into `pieces` pieces of `piece` elements, and gives the row-major positions in the
 * whole operand at which up to WN_TILE of them start. */
void wn_selected_positions(int64_t *positions, const wn_map *rows, int64_t pieces, int64_t piece,
                           int64_t first, int64_t count);

#endif

/* An array as a stack of matrices: its last two dimensions are theirs, and the others are the batch. */
#ifndef WN_CORE_MATRICES_H
#define WN_CORE_MATRICES_H

#include "core/layout.h"

static inline int64_t wn_matrix_rows(const wn_array *x) {
    return x->layout.shape[x->layout.ndim - 2];
}

static inline int64_t wn_matrix_columns(const wn_array *x) {
    return x->layout.shape[x->layout.ndim - 1];
}

static inline void wn_copy_transposed(wn_array *to, const wn_array *from) {
    int order[WN_MAX_DIMS], last = from->layout.ndim - 1;
    for (int d = 0; d <= last; d++) order[d] = d < last - 1 ? d : 2 * last - 1 - d;
    wn_array_copy(to, from);
    wn_layout_permute(&to->layout, order);
}

/* Whether the address stays the same along a dimension. */
static inline bool wn_repeats_along(const wn_layout *layout, int dim) {
    return layout->shape[dim] == 1 || (layout->strides[dim] == 0 && !wn_layout_is_mapped(layout, dim));
}

/* Whether each row is a run of packed codes into one table. `along` is the dimension that a row runs along.
 */
static inline bool wn_has_coded_lines(const wn_layout *layout, int along) {
    if (layout->term_count == 0) return false;
    for (int t = 1; t < layout->term_count; t++) {
        if (layout->terms[t].strides[along] != 0) return false;
    }
    const wn_term *codes = &layout->terms[0];
    return layout->strides[along] == 0 && codes->strides[along] == 1 && codes->scale == 1 &&
           codes->map.encoding == WN_PACKED && codes->map.bits <= 8;
}

#endif

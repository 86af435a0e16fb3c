/* Moving a grid of cells: rows that start anywhere, in each of which the cells lie at the same offsets. */
#ifndef WN_CPU_ITERATOR_KERNELS_GRID_H
#define WN_CPU_ITERATOR_KERNELS_GRID_H

#include "cpu/isa.h"

/* Cell j of row i, of 1, 2, 4 or 8 `bytes`, is at base + starts[i] * unit + offsets[j]. */
typedef struct wn_grid {
    char *base;
    const int64_t *starts, *offsets;
    int64_t unit, rows, columns;
    int bytes;
} wn_grid;

/* Neither keeps to row-major order. */
typedef struct wn_grid_kernels {
    /* The rows of `to` are `pitch` bytes apart. */
    void (*gather)(char *to, int64_t pitch, const wn_grid *from);
    void (*fill)(const wn_grid *to, const void *cell);
} wn_grid_kernels;

extern const wn_grid_kernels wn_grid_portable, wn_grid_avx2;

static inline const wn_grid_kernels *wn_grids(void) {
    return WN_CHOSEN(wn_grid_portable, wn_grid_avx2);
}

#endif

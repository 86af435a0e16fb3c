/* Several rows go together, so that each offset is read once for all of them, and neighbouring rows of a
 * transposed matrix share the cache line that was just fetched. */
#include "cpu/iterator/kernels/grid.h"

#include "cpu/iterator/kernels/widths.h"

enum {
    /* More rows would not fit the registers. */
    TOGETHER = 4,
    /* All the rows take so many columns at a time, whose cache lines they may share. */
    STRIP = 64
};

WN_SPECIALISED void move_band(const wn_grid *grid, int64_t top, int height, char *to, int64_t pitch,
                              bool fills, uint64_t cell, int bytes) {
    const int64_t *offsets = grid->offsets;
    char *rows[TOGETHER];
    for (int i = 0; i < height; i++) rows[i] = grid->base + grid->starts[top + i] * grid->unit;
    for (int64_t j = 0, columns = grid->columns; j < columns; j++) {
        int64_t offset = offsets[j];
        for (int i = 0; i < height; i++) {
            if (fills) {
                wn_set_lane(rows[i] + offset, 0, bytes, cell);
            } else {
                wn_set_lane(to + (top + i) * pitch, j, bytes, wn_lane(rows[i] + offset, 0, bytes));
            }
        }
    }
}

WN_SPECIALISED void move_sized(wn_grid grid, char *to, int64_t pitch, const void *cell, bool fills,
                               int bytes) {
    uint64_t value = fills ? wn_lane(cell, 0, bytes) : 0;
    for (int64_t left = 0, columns = grid.columns; left < columns;
         left += STRIP, grid.offsets += grid.columns) {
        char *strip = fills ? NULL : to + left * bytes;
        int64_t top = 0;
        grid.columns = wn_min(STRIP, columns - left);
        for (; top + TOGETHER <= grid.rows; top += TOGETHER)
            move_band(&grid, top, TOGETHER, strip, pitch, fills, value, bytes);
        for (; top < grid.rows; top++) move_band(&grid, top, 1, strip, pitch, fills, value, bytes);
    }
}

WN_SPECIALISED void move(const wn_grid *grid, char *to, int64_t pitch, const void *cell, bool fills) {
    switch (grid->bytes) {
    case 1: move_sized(*grid, to, pitch, cell, fills, 1); break;
    case 2: move_sized(*grid, to, pitch, cell, fills, 2); break;
    case 4: move_sized(*grid, to, pitch, cell, fills, 4); break;
    default: move_sized(*grid, to, pitch, cell, fills, 8);
    }
}

static void gather(char *to, int64_t pitch, const wn_grid *from) {
    move(from, to, pitch, NULL, false);
}

static void fill(const wn_grid *to, const void *cell) {
    move(to, NULL, 0, cell, true);
}

const wn_grid_kernels WN_BUILT_AS(wn_grid_portable, wn_grid_avx2) = {gather, fill};

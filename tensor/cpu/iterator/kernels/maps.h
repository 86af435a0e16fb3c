/* Reading and making maps, and the arithmetic that turns positions into addresses. */
#ifndef WN_CPU_ITERATOR_KERNELS_MAPS_H
#define WN_CPU_ITERATOR_KERNELS_MAPS_H

#include "core/backend.h"
#include "cpu/isa.h"

/* Reading a borrowed map checks its entries, and spoils it if one is bad. */
typedef struct wn_map_kernels {
    /* One entry. */
    int64_t (*entry)(const wn_map *map, int64_t k);
    /* Entries first, first + step, ... */
    void (*decode)(int64_t *indices, const wn_map *map, int64_t first, int64_t step, int64_t count);
    /* Replaces each of up to a tile of ks by entry k. */
    void (*look_up)(int64_t *ks, const wn_map *map, int64_t count);
    /* to[i] = table[entry first + i], of `width` bytes. False if it has no shortcut for such a map, or none
     * that `bypasses` the cache. */
    bool (*pick)(char *to, const char *table, const wn_map *map, int64_t first, int64_t count, int width,
                 bool bypasses);
    /* The same for a borrowed map, whose elements are `step` bytes apart in the table. It may stop at a
     * negative or bad position, and says how many it took. */
    int64_t (*pick_borrowed)(char *to, const char *table, int64_t step, const wn_map *map, int64_t first,
                             int64_t count, bool is_far, int width);
    /* Stores entries of a packed map, from a multiple of 8. */
    void (*encode)(const wn_map *map, int64_t first, const int64_t *indices, int64_t count);
    /* The first value that breaks the rule, or `count`. */
    int64_t (*find_breach)(const int64_t *values, int64_t count, const wn_rule *rule);
    /* Positions counted from 0; 0 for a bad one. True if none was bad. */
    bool (*from_positions)(int64_t *indices, const int64_t *positions, int64_t count, int64_t limit);
    /* sums[i] = first + i * step */
    void (*ramp)(int64_t *sums, int64_t first, int64_t step, int64_t count);
    /* to[i] = values[i] * factor + offset, perhaps in place */
    void (*scale)(int64_t *to, const int64_t *values, int64_t factor, int64_t offset, int64_t count);
    /* sums[i] += values[i] * scale */
    void (*add_scaled)(int64_t *sums, const int64_t *values, int64_t scale, int64_t count);
    /* sums[i * columns + j] = starts[i] + offsets[j] */
    void (*add_outer)(int64_t *sums, const int64_t *starts, int64_t rows, const int64_t *offsets,
                      int64_t columns);
    /* Leaves the quotients in `values`, which are below WN_MAX_ELEMENTS; remainders count from `origin`. */
    void (*divide)(int64_t *values, int64_t *remainders, int64_t divisor, int64_t origin, int64_t count);
} wn_map_kernels;

extern const wn_map_kernels wn_maps_portable, wn_maps_avx2;

static inline const wn_map_kernels *wn_maps(void) {
    return WN_CHOSEN(wn_maps_portable, wn_maps_avx2);
}

#endif

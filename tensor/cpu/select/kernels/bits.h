/* Kernels that use a bitmap as a predicate over elements that lie side by side. */
#ifndef WN_CPU_SELECT_KERNELS_BITS_H
#define WN_CPU_SELECT_KERNELS_BITS_H

#include "core/dtype.h"
#include "core/map.h"
#include "cpu/isa.h"

/* The next `count` set bits from bit `first` on, which must exist. A kernel touches exactly `count` elements
 * on the dense side. On the other it may read, and write back, the unselected elements of those words whose
 * set bits are all in the span, so spans of one bitmap never meet. */
typedef struct wn_bit_span {
    const wn_map *map;
    int64_t first, count;
} wn_bit_span;

typedef struct wn_bit_kernels {
    /* Sets a bit for each value with any of the `significant` bits, in ceil(count / 64) whole words, and
     * counts each block's as `count` does. */
    void (*pack)(uint64_t *words, int64_t *counts, const void *values, int64_t count, int width,
                 uint64_t significant);
    /* How many bits are set in each block. */
    void (*count)(int64_t *counts, const uint64_t *words, int64_t blocks);
    /* Each returns the bit from which the next span goes on. */
    int64_t (*compress)(char *dense, const char *spaced, wn_bit_span span, int width);
    /* The same past the cache, into `dense` aligned to a cache line. The row kernels' `settle` must follow.
     */
    int64_t (*compress_bypassing)(char *dense, const char *spaced, wn_bit_span span, int width);
    int64_t (*expand)(char *spaced, const char *dense, wn_bit_span span, int width);
    int64_t (*fill)(char *spaced, const void *value, wn_bit_span span, int width);
    /* The bits' positions, plus `origin`; with `bypasses`, stored as compress_bypassing stores. */
    int64_t (*positions)(int64_t *positions, wn_bit_span span, int64_t origin, bool bypasses);
} wn_bit_kernels;

extern const wn_bit_kernels wn_bits_portable, wn_bits_avx2, wn_bits_avx512;

static inline const wn_bit_kernels *wn_bits(void) {
    return WN_CHOSEN_OF_THREE(wn_bits_portable, wn_bits_avx2, wn_bits_avx512);
}

static inline void wn_pack_values(uint64_t *words, int64_t *counts, const void *values, int64_t count,
                                  wn_dtype dtype) {
    wn_bits()->pack(words, counts, values, count, wn_width(dtype), wn_significant_bits(dtype));
}

static inline int64_t wn_set_bits(const wn_map *bitmap) {
    return bitmap->ranks[wn_bitmap_blocks(bitmap->limit)];
}

#endif

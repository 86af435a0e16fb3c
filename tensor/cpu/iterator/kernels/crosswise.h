/* Transposing a block of elements. Steps are in bytes, and the two blocks do not overlap. */
#ifndef WN_CPU_ITERATOR_KERNELS_CROSSWISE_H
#define WN_CPU_ITERATOR_KERNELS_CROSSWISE_H

#include "cpu/isa.h"

/* Element j of to's row i becomes element i of from's row j. `rows` and `columns` are those of `to`. */
typedef struct wn_transposition {
    char *to;
    const char *from;
    int64_t to_step, from_step, rows, columns;
} wn_transposition;

typedef struct wn_crosswise_kernels {
    /* It is quickest if `from` is in the cache. With `bypasses`, it stores as the row kernels' `bypass` does.
     */
    void (*transpose)(const wn_transposition *job, int width, bool bypasses);
} wn_crosswise_kernels;

extern const wn_crosswise_kernels wn_crosswise_portable, wn_crosswise_avx2;

static inline const wn_crosswise_kernels *wn_crosswise(void) {
    return WN_CHOSEN(wn_crosswise_portable, wn_crosswise_avx2);
}

static inline void wn_transpose_block(char *to, int64_t to_step, const char *from, int64_t from_step,
                                      int64_t rows, int64_t columns, int width) {
    wn_crosswise()->transpose(&(wn_transposition){to, from, to_step, from_step, rows, columns}, width, false);
}

#endif

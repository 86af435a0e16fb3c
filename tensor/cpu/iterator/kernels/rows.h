/* Moving rows: runs of bytes, of which a single element is the shortest. Steps and sizes are in bytes.
 * Rows move in order, and no kernel touches a byte outside them. */
#ifndef WN_CPU_ITERATOR_KERNELS_ROWS_H
#define WN_CPU_ITERATOR_KERNELS_ROWS_H

#include "cpu/isa.h"

#include <string.h>

/* Below this, the partial lines at a row's ends cost more than bypassing the cache saves. */
enum { WN_BYPASS_ROW = 256 };

/* Row i of `count` starts at base + positions[i] * step. */
typedef struct wn_scattered {
    char *base;
    const int64_t *positions;
    int64_t step, count, bytes;
    bool is_far; /* likely to miss the cache, so worth prefetching */
} wn_scattered;

typedef struct wn_row_kernels {
    void (*strided)(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
                    int64_t bytes);
    /* With `bypass`, long rows are stored past the cache. */
    void (*gather)(char *to, const wn_scattered *from, bool bypass);
    void (*scatter)(const wn_scattered *to, const char *from);
    /* Both repeat one element of `width` bytes. */
    void (*fill)(char *to, int64_t bytes, const void *value, int width);
    void (*fill_scattered)(const wn_scattered *to, const void *value, int width);
    /* Stores past the cache. `settle` must follow before another thread reads the bytes. */
    void (*bypass)(char *to, const char *from, int64_t bytes);
    void (*settle)(void);
} wn_row_kernels;

extern const wn_row_kernels wn_rows_portable, wn_rows_avx2;

static inline const wn_row_kernels *wn_rows(void) {
    return WN_CHOSEN(wn_rows_portable, wn_rows_avx2);
}

/* memmove. AMD's string copy takes twelve times as long when the target lies a few bytes further into its
 * page than the source, as after a shift or a pad. The C library copies short pieces with vectors instead. */
static inline void wn_move_bytes(char *to, const char *from, int64_t bytes) {
    enum { PAGE = 4096, NEAR = 32, PIECE = 2048 };
    uintptr_t gap = (uintptr_t)to - (uintptr_t)from;
    bool is_slow = gap % PAGE > 0 && gap % PAGE < NEAR && gap >= (uintptr_t)bytes;
    for (; is_slow && bytes > PIECE; to += PIECE, from += PIECE, bytes -= PIECE)
        memmove(to, from, (size_t)PIECE);
    memmove(to, from, (size_t)bytes);
}

#endif

/* A short row moves as two overlapping pieces of a constant size, so it costs no call and no loop. */
#include "cpu/iterator/kernels/rows.h"

#include "cpu/iterator/kernels/widths.h"

#include <stdlib.h>

enum {
    /* How far prefetching runs ahead: about as many lines as a core can have in flight. */
    AHEAD_ROWS = 32,
    AHEAD_BYTES = 2048,
    /* From here on memcpy is worth its call. */
    LONG_ROW = 512
};

/* Rows of `bytes` bytes, moved in pieces of `piece`; `piece` is 0 for long rows. */
WN_SPECIALISED void move_row(char *to, const char *from, int64_t bytes, int piece) {
    if (piece == 0) {
        wn_move_bytes(to, from, bytes);
        return;
    }
    if (piece == 32) {
        for (int64_t i = 0; i < bytes - 32; i += 32) wn_move32(to + i, from + i);
        wn_move32(to + bytes - 32, from + bytes - 32);
        return;
    }
    if (bytes != piece) memcpy(to, from, (size_t)piece);
    memcpy(to + bytes - piece, from + bytes - piece, (size_t)piece);
}

WN_SPECIALISED void prefetch_row(const char *row, int64_t bytes, int piece) {
    if (piece == 0 || piece == 32) {
        for (int64_t i = 0; i < wn_min(bytes, AHEAD_BYTES); i += WN_CACHE_LINE) wn_prefetch(row, i);
    } else {
        wn_prefetch(row, 0);
    }
    if (bytes != piece) wn_prefetch(row, bytes - 1);
}

WN_SPECIALISED int64_t rows_ahead(int64_t bytes) {
    return bytes <= WN_CACHE_LINE ? AHEAD_ROWS : (AHEAD_BYTES + bytes - 1) / bytes;
}

typedef enum motion { STRIDED, GATHER, SCATTER } motion;

/* STRIDED takes no positions: it reads `rows` by their step. `other` is the side that is not `rows`. */
WN_SPECIALISED void move_rows(motion how, const wn_scattered *rows, char *other, int64_t other_step,
                              int64_t bytes, int piece) {
    char *base = rows->base;
    const int64_t *positions = rows->positions;
    int64_t step = rows->step, count = rows->count, i = 0;
    if (how == STRIDED && (piece == 0 || piece == 32) && rows->is_far) {
        for (int64_t ahead = rows_ahead(bytes) * step; i < count; i++) {
            for (int64_t at = 0; at < bytes; at += WN_CACHE_LINE) wn_prefetch(base, i * step + ahead + at);
            move_row(other + i * other_step, base + i * step, bytes, piece);
        }
    } else if (how != STRIDED && rows->is_far) {
        int64_t ahead = wn_min(rows_ahead(bytes), count);
        for (int64_t j = 0; j < ahead; j++) prefetch_row(base + positions[j] * step, bytes, piece);
        for (; i < count - ahead; i++) {
            prefetch_row(base + positions[i + ahead] * step, bytes, piece);
            char *row = base + positions[i] * step, *mate = other + i * other_step;
            move_row(how == SCATTER ? row : mate, how == SCATTER ? mate : row, bytes, piece);
        }
    }
#pragma GCC unroll 4
    for (; i < count; i++) {
        char *row = base + (how == STRIDED ? i : positions[i]) * step, *mate = other + i * other_step;
        move_row(how == SCATTER ? row : mate, how == SCATTER ? mate : row, bytes, piece);
    }
}

WN_SPECIALISED void move_any_rows(motion how, const wn_scattered *rows, char *other, int64_t other_step) {
    int64_t bytes = rows->bytes;
    switch (bytes) {
    case 1: move_rows(how, rows, other, other_step, 1, 1); return;
    case 2: move_rows(how, rows, other, other_step, 2, 2); return;
    case 4: move_rows(how, rows, other, other_step, 4, 4); return;
    case 8: move_rows(how, rows, other, other_step, 8, 8); return;
    case 16: move_rows(how, rows, other, other_step, 16, 16); return;
    case 64: move_rows(how, rows, other, other_step, 64, 32); return;
    default: break;
    }
    if (bytes < 4) {
        move_rows(how, rows, other, other_step, 3, 2);
    } else if (bytes < 8) {
        move_rows(how, rows, other, other_step, bytes, 4);
    } else if (bytes < 16) {
        move_rows(how, rows, other, other_step, bytes, 8);
    } else if (bytes <= 32) {
        move_rows(how, rows, other, other_step, bytes, 16);
    } else if (bytes < LONG_ROW) {
        move_rows(how, rows, other, other_step, bytes, 32);
    } else {
        move_rows(how, rows, other, other_step, bytes, 0);
    }
}

WN_SPECIALISED void fill_pattern(char *to, int64_t bytes, uint64_t pattern) {
    uint64_t wide __attribute__((vector_size(32))) = {pattern, pattern, pattern, pattern};
    if (bytes >= 32) {
        for (int64_t i = 0; i < bytes - 32; i += 32) wn_move32(to + i, &wide);
        wn_move32(to + bytes - 32, &wide);
    } else if (bytes >= 8) {
        for (int64_t i = 0; i < bytes - 8; i += 8) wn_set_lane(to + i, 0, 8, pattern);
        wn_set_lane(to + bytes - 8, 0, 8, pattern);
    } else if (bytes >= 4) {
        wn_set_lane(to, 0, 4, pattern);
        wn_set_lane(to + bytes - 4, 0, 4, pattern);
    } else if (bytes >= 2) {
        wn_set_lane(to, 0, 2, pattern);
        wn_set_lane(to + bytes - 2, 0, 2, pattern);
    } else if (bytes == 1) {
        wn_set_lane(to, 0, 1, pattern);
    }
}

static void fill(char *to, int64_t bytes, const void *value, int width) {
    fill_pattern(to, bytes, wn_repeated(value, width));
}

/* Constant steps let the compiler use shuffles. */
WN_SPECIALISED void pick_lanes(char *restrict to, const char *restrict from, int64_t step, int64_t count,
                               int width) {
    for (int64_t i = 0; i < count; i++) wn_set_lane(to, i, width, wn_lane(from, i * step, width));
}

WN_SPECIALISED bool pick_common(char *to, const char *from, int64_t from_step, int64_t count, int width) {
    if (from_step == 0) {
        fill(to, count * width, from, width);
    } else if (from_step == -width) {
        pick_lanes(to, from, -1, count, width);
    } else if (from_step == 2 * width) {
        pick_lanes(to, from, 2, count, width);
    } else {
        return false;
    }
    return true;
}

static void strided(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
                    int64_t bytes) {
    if (to_step == bytes) {
        if (bytes == 1 && pick_common(to, from, from_step, count, 1)) return;
        if (bytes == 2 && pick_common(to, from, from_step, count, 2)) return;
        if (bytes == 4 && pick_common(to, from, from_step, count, 4)) return;
        if (bytes == 8 && pick_common(to, from, from_step, count, 8)) return;
    }
    /* The hardware does not follow short rows that lie far apart. */
    bool is_far = bytes <= AHEAD_BYTES && llabs(from_step) >= bytes + AHEAD_BYTES;
    wn_scattered rows = {(char *)from, NULL, from_step, count, bytes, is_far};
    move_any_rows(STRIDED, &rows, to, to_step);
}

/* `next`, unless it is NULL, is prefetched in step with the copy. */
WN_SPECIALISED void bypass_row(char *to, const char *from, int64_t bytes, const char *next) {
#ifdef WN_BUILD_AVX2
    int64_t i = wn_min((int64_t)(-(uintptr_t)to % WN_CACHE_LINE), bytes);
    if (i) memcpy(to, from, (size_t)i);
    for (; i + WN_CACHE_LINE <= bytes; i += WN_CACHE_LINE) {
        if (next) wn_prefetch(next, i);
        wn_bypass_line(to + i, from + i);
    }
    if (i < bytes) memcpy(to + i, from + i, (size_t)(bytes - i));
#else
    if (next) prefetch_row(next, bytes, 0);
    memcpy(to, from, (size_t)bytes);
#endif
}

static void bypass(char *to, const char *from, int64_t bytes) {
    bypass_row(to, from, bytes, NULL);
}

static void settle(void) {
#ifdef WN_BUILD_AVX2
    _mm_sfence();
#endif
}

static void gather(char *to, const wn_scattered *from, bool bypasses) {
    int64_t bytes = from->bytes;
    if (!bypasses || bytes < WN_BYPASS_ROW) {
        move_any_rows(GATHER, from, to, bytes);
        return;
    }
    int64_t ahead = rows_ahead(bytes);
    for (int64_t i = 0; i < from->count; i++) {
        const char *next = from->base + from->positions[wn_min(i + ahead, from->count - 1)] * from->step;
        bypass_row(to + i * bytes, from->base + from->positions[i] * from->step, bytes, next);
    }
}

static void scatter(const wn_scattered *to, const char *from) {
    move_any_rows(SCATTER, to, (char *)from, to->bytes);
}

static void fill_scattered(const wn_scattered *to, const void *value, int width) {
    uint64_t pattern = wn_repeated(value, width), row[LONG_ROW / 8];
    if (to->bytes < LONG_ROW) {
        fill_pattern((char *)row, to->bytes, pattern);
        move_any_rows(SCATTER, to, (char *)row, 0);
        return;
    }
    for (int64_t i = 0; i < to->count; i++)
        fill_pattern(to->base + to->positions[i] * to->step, to->bytes, pattern);
}

const wn_row_kernels WN_BUILT_AS(wn_rows_portable, wn_rows_avx2) = {strided,        gather, scatter, fill,
                                                                    fill_scattered, bypass, settle};

/* The matrix is packed as it lies in memory, a band of 64 columns at a time, and then only bits move: one by
 * one where they are few, and else as squares of 64 a side. */
#include "cpu/select/mask_columns.h"

#include "cpu/iterator/iterator.h"
#include "cpu/select/kernels/bits.h"

enum {
    SIDE = 64,
    BAND_WORDS = WN_TILE / SIDE,
    /* Transposing a square costs as much as moving this many bits. */
    SQUARE_COST = 250
};

/* Word w of column j holds its rows 64w to 64w + 63. */
typedef struct band {
    uint64_t words[SIDE][BAND_WORDS];
    int64_t columns;
} band;

/* The bitmap's rows of `pitch` bits, from the position of a square's corner. */
typedef struct target {
    uint64_t *words;
    int64_t corner, pitch;
} target;

static void move_bits(target to, const band *from, int64_t w) {
    for (int64_t j = 0; j < from->columns; j++) {
        for (uint64_t word = from->words[j][w]; word; word &= word - 1) {
            int64_t position = to.corner + __builtin_ctzll(word) * to.pitch + j;
            to.words[position >> 6] |= UINT64_C(1) << (position & 63);
        }
    }
}

/* Swaps the two off-diagonal quarters of the square, then of each quarter, and so on. */
static void transpose_square(uint64_t square[SIDE]) {
    uint64_t low = UINT32_MAX;
#pragma GCC unroll 6
    for (int half = SIDE / 2; half > 0; half /= 2, low ^= low << half) {
        for (int first = 0; first < SIDE; first += 2 * half) {
            for (int i = first; i < first + half; i++) {
                uint64_t differences = (square[i] >> half ^ square[i + half]) & low;
                square[i] ^= differences << half;
                square[i + half] ^= differences;
            }
        }
    }
}

/* Touches no word that gets no bit, since it may be another thread's or past the end. */
static void move_square(target to, const band *from, int64_t w) {
    uint64_t square[SIDE] = {0};
    for (int64_t j = 0; j < from->columns; j++) square[j] = from->words[j][w];
    transpose_square(square);
    for (int64_t i = 0, position = to.corner; i < SIDE; i++, position += to.pitch) {
        uint64_t spill = square[i] >> 1 >> (63 - (position & 63));
        if (square[i]) to.words[position >> 6] |= square[i] << (position & 63);
        if (spill) to.words[(position >> 6) + 1] |= spill;
    }
}

/* Returns how many bits it set. */
static int64_t pack_band(band *into, const wn_array *mask, int64_t top, int64_t rows, int64_t left) {
    int64_t width = wn_width(mask->dtype), pitch = mask->layout.strides[1] * width, total = 0;
    const char *values = mask->data + (mask->layout.offset + top) * width + left * pitch;
    for (int64_t j = 0; j < into->columns; j++) {
        int64_t counts[WN_TILE / WN_BLOCK_BITS] = {0};
        bool has_later = left + j + 2 < mask->layout.shape[1];
        for (int64_t at = 0; has_later && at < wn_min(rows * width, WN_TILE); at += 64)
            __builtin_prefetch(values + (j + 2) * pitch + at);
        wn_pack_values(into->words[j], counts, values + j * pitch, rows, mask->dtype);
        for (int b = 0; b < WN_TILE / WN_BLOCK_BITS; b++) total += counts[b];
    }
    return total;
}

void wn_pack_columns(const wn_map *out, const wn_array *mask, int64_t first, int64_t end) {
    int64_t columns = mask->layout.shape[1], first_block = first / WN_BLOCK_BITS;
    uint64_t *words = out->data;
    memset(words + first / 64, 0, (size_t)wn_ceil_div(end - first, 64) * sizeof *words);
    band some;
    for (int64_t top = first / columns, bottom = end / columns; top < bottom; top += WN_TILE) {
        int64_t rows = wn_min(WN_TILE, bottom - top), squares = wn_ceil_div(rows, SIDE);
        for (int64_t left = 0; left < columns; left += SIDE) {
            some.columns = wn_min(SIDE, columns - left);
            int64_t total = pack_band(&some, mask, top, rows, left);
            for (int64_t w = 0; total > 0 && w < squares; w++) {
                target to = {words, (top + w * SIDE) * columns + left, columns};
                (total > squares * SQUARE_COST ? move_square : move_bits)(to, &some, w);
            }
        }
    }
    wn_bits()->count(out->ranks + first_block + 1, words + first / 64, wn_bitmap_blocks(end) - first_block);
}

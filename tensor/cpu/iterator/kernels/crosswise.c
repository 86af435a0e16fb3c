/* The unit is a square of 16 bytes a side, or with AVX2 two of them side by side. A block at an edge overlaps
 * the one before it, so only a matrix that is thinner than a unit needs another loop. */
#include "cpu/iterator/kernels/crosswise.h"

#include "cpu/elementwise/kernels/values.h"
#include "cpu/iterator/kernels/rows.h"
#include "cpu/iterator/kernels/widths.h"

#ifdef WN_BUILD_AVX2
enum { VECTOR = 32 };
typedef __m256i vector;

WN_SPECIALISED vector load_row(const char *from, int64_t next_square) {
    return _mm256_loadu2_m128i((const void *)(from + next_square), (const void *)from);
}

WN_SPECIALISED void store_row(char *to, vector row) {
    _mm256_storeu_si256((void *)to, row);
}

WN_SPECIALISED void zip(vector *pair, vector a, vector b, int width) {
    switch (width) {
    case 1: pair[0] = _mm256_unpacklo_epi8(a, b), pair[1] = _mm256_unpackhi_epi8(a, b); break;
    case 2: pair[0] = _mm256_unpacklo_epi16(a, b), pair[1] = _mm256_unpackhi_epi16(a, b); break;
    case 4: pair[0] = _mm256_unpacklo_epi32(a, b), pair[1] = _mm256_unpackhi_epi32(a, b); break;
    default: pair[0] = _mm256_unpacklo_epi64(a, b), pair[1] = _mm256_unpackhi_epi64(a, b);
    }
}
#else
enum { VECTOR = 16 };
typedef uint8_t vector __attribute__((vector_size(16)));

WN_SPECIALISED vector load_row(const char *from, int64_t next_square) {
    (void)next_square;
    vector row;
    memcpy(&row, from, sizeof row);
    return row;
}

WN_SPECIALISED void store_row(char *to, vector row) {
    memcpy(to, &row, sizeof row);
}

WN_SPECIALISED void zip(vector *pair, vector a, vector b, int width) {
    switch (width) {
    case 1:
        pair[0] = __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        pair[1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
        break;
    case 2:
        pair[0] = __builtin_shufflevector(a, b, 0, 1, 16, 17, 2, 3, 18, 19, 4, 5, 20, 21, 6, 7, 22, 23);
        pair[1] = __builtin_shufflevector(a, b, 8, 9, 24, 25, 10, 11, 26, 27, 12, 13, 28, 29, 14, 15, 30, 31);
        break;
    case 4:
        pair[0] = __builtin_shufflevector(a, b, 0, 1, 2, 3, 16, 17, 18, 19, 4, 5, 6, 7, 20, 21, 22, 23);
        pair[1] = __builtin_shufflevector(a, b, 8, 9, 10, 11, 24, 25, 26, 27, 12, 13, 14, 15, 28, 29, 30, 31);
        break;
    default:
        pair[0] = __builtin_shufflevector(a, b, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23);
        pair[1] = __builtin_shufflevector(a, b, 8, 9, 10, 11, 12, 13, 14, 15, 24, 25, 26, 27, 28, 29, 30, 31);
    }
}
#endif

enum {
    /* Rows that are stored past the cache collect in a buffer with this many bytes for each. */
    BAND_PITCH = 512,
    /* A result that reaches no further is most likely in the cache. */
    NEAR_BYTES = 48 << 10,
    /* A thin matrix goes in pieces of this length, which stay in the cache. */
    PIECE = 256
};

/* log2(side) rounds of zipping its two halves transpose a square. */
WN_SPECIALISED void transpose_unit(char *to, int64_t to_step, const char *from, int64_t from_step,
                                   int width) {
    const int side = 16 / width;
    vector rows[16], zipped[16];
#pragma GCC unroll 16
    for (int i = 0; i < side; i++) rows[i] = load_row(from + i * from_step, side * from_step);
#pragma GCC unroll 4
    for (int round = 1; round < side; round *= 2) {
        for (int i = 0; i < side / 2; i++) zip(&zipped[2 * i], rows[i], rows[i + side / 2], width);
        for (int i = 0; i < side; i++) rows[i] = zipped[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < side; i++) store_row(to + i * to_step, rows[i]);
}

/* At most a cache line's worth of rows, so that each line of `from` is used up while it is at hand. */
WN_SPECIALISED void transpose_band(wn_transposition band, int width) {
    const int tall = 16 / width, wide = VECTOR / width;
    for (int64_t left = 0; left < band.columns; left += wide) {
        int64_t j = wn_min(left, band.columns - wide);
        char *to = band.to + j * width;
        const char *from = band.from + j * band.from_step;
#pragma GCC unroll 1
        for (int64_t top = 0; top < band.rows; top += tall) {
            int64_t i = wn_min(top, band.rows - tall);
            transpose_unit(to + i * band.to_step, band.to_step, from + i * width, band.from_step, width);
        }
    }
}

static void transpose_any_band(const wn_transposition *band, int width) {
    switch (width) {
    case 1: transpose_band(*band, 1); break;
    case 2: transpose_band(*band, 2); break;
    case 4: transpose_band(*band, 4); break;
    default: transpose_band(*band, 8);
    }
}

/* The ends of a row that fill no cache line are stored as usual, so the next band's are prefetched. */
static void bypass_band(const wn_transposition *band, int width) {
    _Alignas(64) char buffer[WN_CACHE_LINE * BAND_PITCH / 2];
    int64_t pitch = width == 1 ? BAND_PITCH / 2 : BAND_PITCH, most = pitch / width, wide = VECTOR / width;
    for (int64_t left = 0; left < band->columns; left += most) {
        int64_t j = wn_min(left, band->columns - wide), bytes = wn_min(most, band->columns - j) * width;
        transpose_any_band(&(wn_transposition){buffer, band->from + j * band->from_step, pitch,
                                               band->from_step, band->rows, bytes / width},
                           width);
        for (int64_t i = 0; i < band->rows; i++) {
            char *row = band->to + i * band->to_step + j * width;
            int64_t later = band->rows * band->to_step;
            if (((uintptr_t)row | (uintptr_t)bytes) % WN_CACHE_LINE == 0) {
                for (int64_t at = 0; at < bytes; at += WN_CACHE_LINE)
                    wn_bypass_line(row + at, buffer + i * pitch + at);
                continue;
            }
            wn_prefetch(row, later);
            wn_prefetch(row, later + bytes - 1);
            wn_rows()->bypass(row, buffer + i * pitch, bytes);
        }
    }
}

/* With a constant number of channels the compiler shuffles whole vectors. */
WN_SPECIALISED void move_channels(char *restrict to, const char *restrict from, int64_t step, int64_t length,
                                  bool interleaves, int channels, int width) {
    WN_IN_STEP
    for (int64_t k = 0; k < length; k++) {
        for (int c = 0; c < channels; c++) {
            if (interleaves) wn_set_lane(to, k * channels + c, width, wn_lane(from + c * step, k, width));
            if (!interleaves) wn_set_lane(to + c * step, k, width, wn_lane(from, k * channels + c, width));
        }
    }
}

WN_SPECIALISED bool move_few(const wn_transposition *job, int channels, int width) {
    if (job->columns == channels && job->to_step == channels * width) {
        move_channels(job->to, job->from, job->from_step, job->rows, true, channels, width);
    } else if (job->rows == channels && job->from_step == channels * width) {
        move_channels(job->to, job->from, job->to_step, job->columns, false, channels, width);
    } else {
        return false;
    }
    return true;
}

WN_SPECIALISED bool move_any_few(const wn_transposition *job, int width) {
    return move_few(job, 2, width) || move_few(job, 3, width) || move_few(job, 4, width);
}

static void transpose_thin(const wn_transposition *job, int width) {
    if (width == 1   ? move_any_few(job, 1)
        : width == 2 ? move_any_few(job, 2)
        : width == 4 ? move_any_few(job, 4)
                     : move_any_few(job, 8))
        return;
    bool is_wide = job->columns >= job->rows;
    int64_t length = is_wide ? job->columns : job->rows, lines = is_wide ? job->rows : job->columns;
    int64_t to_along = is_wide ? width : job->to_step, to_across = is_wide ? job->to_step : width;
    int64_t from_along = is_wide ? job->from_step : width, from_across = is_wide ? width : job->from_step;
    for (int64_t at = 0; at < length; at += PIECE) {
        for (int64_t line = 0; line < lines; line++)
            wn_rows()->strided(job->to + at * to_along + line * to_across, to_along,
                               job->from + at * from_along + line * from_across, from_along,
                               wn_min(PIECE, length - at), width);
    }
}

static void transpose(const wn_transposition *job, int width, bool bypasses) {
    int64_t tall = 16 / width, side = WN_CACHE_LINE / width, bytes = job->columns * width;
    if (job->rows < tall || bytes < VECTOR) {
        transpose_thin(job, width);
        return;
    }
    bypasses &= bytes >= WN_BYPASS_ROW ||
                ((uintptr_t)job->to | (uintptr_t)job->to_step | (uintptr_t)bytes) % WN_CACHE_LINE == 0;
    /* The hardware does not follow short rows that lie far apart. */
    bool prefetches = !bypasses && bytes <= BAND_PITCH && job->rows * job->to_step > NEAR_BYTES;
    wn_transposition band = *job;
    for (int64_t top = 0; top < job->rows; top += side) {
        int64_t i = wn_min(top, job->rows - tall);
        band.to = job->to + i * job->to_step, band.from = job->from + i * width;
        band.rows = wn_min(side, job->rows - i);
        for (int64_t r = side; prefetches && r < 2 * side; r++) {
            for (int64_t at = 0; at < bytes; at += WN_CACHE_LINE) wn_prefetch(band.to, r * job->to_step + at);
        }
        (bypasses ? bypass_band : transpose_any_band)(&band, width);
    }
}

const wn_crosswise_kernels WN_BUILT_AS(wn_crosswise_portable, wn_crosswise_avx2) = {transpose};

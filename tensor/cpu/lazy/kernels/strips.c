/* Rows are prefetched a strip ahead of being copied. */
#include "cpu/lazy/kernels/strips.h"

#include "cpu/iterator/kernels/rows.h"
#include "cpu/iterator/kernels/widths.h"

static void gather(char *to, const char *data, wn_pieces pieces, int width) {
    int64_t bytes = pieces.length * width;
    for (int64_t i = pieces.count; i < pieces.count + pieces.ahead; i++) {
        const char *row = data + pieces.firsts[i] * width;
        for (int64_t at = 0; at < bytes; at += WN_CACHE_LINE) wn_prefetch(row, at);
        wn_prefetch(row, bytes - 1);
    }
    wn_rows()->gather(to, &(wn_scattered){(char *)data, pieces.firsts, width, pieces.count, bytes, false},
                      false);
}

WN_SPECIALISED void repeat_as(char *to, const char *data, wn_pieces pieces, int width) {
    int64_t bytes = pieces.length * width;
    for (int64_t i = 0; i < pieces.ahead; i++) wn_prefetch(data, pieces.firsts[pieces.count + i] * width);
    for (int64_t i = 0; i < pieces.count; i++, to += bytes) {
        uint64_t one = wn_repeated(data + pieces.firsts[i] * width, width);
        uint64_t many __attribute__((vector_size(32))) = {one, one, one, one};
        if (bytes < 32) {
            for (int64_t k = 0; k < pieces.length; k++) wn_set_lane(to, k, width, one);
            continue;
        }
        for (int64_t at = 0; at < bytes - 32; at += 32) wn_move32(to + at, &many);
        wn_move32(to + bytes - 32, &many);
    }
}

static void repeat(char *to, const char *data, wn_pieces pieces, int width) {
    switch (width) {
    case 1: repeat_as(to, data, pieces, 1); break;
    case 2: repeat_as(to, data, pieces, 2); break;
    case 4: repeat_as(to, data, pieces, 4); break;
    default: repeat_as(to, data, pieces, 8);
    }
}

static int64_t count_nonzero(const uint8_t *bytes, int64_t count) {
    uint16_t sum = 0;
    for (int64_t k = 0; k < count; k++) sum += bytes[k] != 0;
    return sum;
}

const wn_strip_kernels WN_BUILT_AS(wn_strips_portable, wn_strips_avx2) = {gather, repeat, count_nonzero};

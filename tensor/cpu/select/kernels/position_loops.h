/* Listing the positions of a bitmap's set bits, by way of the steps of bit_loops.h. Where they are dense, a
 * stretch of 16-bit offsets is compressed and then widened, since storing 64-bit lanes unaligned costs twice
 * as much. Where they are sparse, only the 32-bit units that are not zero are visited. */
#ifndef WN_CPU_SELECT_KERNELS_POSITION_LOOPS_H
#define WN_CPU_SELECT_KERNELS_POSITION_LOOPS_H

#include "cpu/select/kernels/bit_loops.h"
#include "cpu/select/shuffles.h"

enum {
    /* With fewer bits than this set in a block, most of its units have none, or one or two. */
    SPARSE_BLOCK = 24,
    BLOCK_UNITS = WN_BLOCK_BITS / 32,
    SURE_POSITIONS = 2,
    LINE_POSITIONS = WN_CACHE_LINE / 8
};

/* Whether block `b` after the one of `ranks` is sparse, and the span's `count` reaches safely past it. */
WN_SPECIALISED bool is_sparse(const int64_t *ranks, int64_t b, int64_t count) {
    return ranks[b + 1] - ranks[b] < SPARSE_BLOCK && ranks[b + 1] - ranks[0] + SURE_POSITIONS <= count;
}

WN_SPECIALISED int64_t list_used_units(uint16_t *used, const uint32_t *units, int64_t total) {
    int64_t count = 0;
    for (int64_t first = 0; first < total; first += 64) {
        uint32_t padded[64];
        const uint32_t *some = units + first;
        if (total - first < 64) {
            memset(padded, 0, sizeof padded);
            some = memcpy(padded, some, (size_t)(total - first) * sizeof *some);
        }
        uint64_t word = pack_word((const char *)some, 4, UINT32_MAX);
        compress_word((char *)(used + count), (const char *)(wn_ramp + first), word, 2);
        count += wn_popcount(word);
    }
    return count;
}

/* Lists whole sparse blocks from the span's start, at least one, and moves the span past them. Two positions
 * are stored for each unit, needed or not: any branch on how many there are would be mispredicted. */
WN_SPECIALISED int64_t sparse_positions(int64_t *positions, wn_bit_span *span, int64_t origin) {
    const uint64_t past_unit = UINT64_C(3) << 32;
    _Alignas(WN_CACHE_LINE) uint16_t used[WN_RAMP_LENGTH + 64];
    const int64_t *ranks = span->map->ranks + span->first / WN_BLOCK_BITS;
    const uint32_t *units = (const uint32_t *)span->map->data + span->first / 32;
    int64_t blocks = 1, first = origin + span->first;
    while (blocks < WN_RAMP_LENGTH / BLOCK_UNITS && is_sparse(ranks, blocks, span->count)) blocks++;
    for (int64_t i = 0, count = list_used_units(used, units, blocks * BLOCK_UNITS); i < count; i++) {
        int64_t start = first + 32 * used[i], found = wn_popcount(units[used[i]]);
        uint64_t rest = units[used[i]] | past_unit;
        for (int k = 0; k < SURE_POSITIONS; k++, rest &= rest - 1) {
            int64_t position = start + __builtin_ctzll(rest);
            __asm__("" : "+r"(position)); /* keeps the compiler from gathering them into a vector */
            positions[k] = position;
        }
        for (int64_t k = SURE_POSITIONS; __builtin_expect(k < found, 0); k++, rest &= rest - 1)
            positions[k] = start + __builtin_ctzll(rest);
        positions += found;
    }
    span->first += blocks * WN_BLOCK_BITS;
    return ranks[blocks] - ranks[0];
}

WN_SPECIALISED void widen(int64_t *positions, const uint16_t *offsets, int64_t count, int64_t base,
                          bool bypasses) {
    int64_t i = 0;
#ifdef WN_BUILD_AVX2
    for (; bypasses && i < count && (uintptr_t)(positions + i) % 32 != 0; i++)
        positions[i] = base + offsets[i];
    for (; bypasses && i + 4 <= count; i += 4) {
        __m256i four = _mm256_cvtepu16_epi64(_mm_loadl_epi64((const void *)(offsets + i)));
        _mm256_stream_si256((void *)(positions + i), _mm256_add_epi64(four, _mm256_set1_epi64x(base)));
    }
#endif
    (void)bypasses;
    for (; i < count; i++) positions[i] = base + offsets[i];
}

/* Lists some of the span from the words before `end`, and moves the span past them. A stretch ends at a cache
 * line of the output if it can, so that no line is stored partly through the cache and partly past it. */
WN_SPECIALISED int64_t dense_positions(int64_t *positions, wn_bit_span *span, int64_t end, int64_t origin,
                                       bool bypasses) {
    _Alignas(WN_CACHE_LINE) uint16_t offsets[WN_RAMP_LENGTH + 64];
    const uint64_t *words = span->map->data;
    int64_t top = span->first / 64, w = top, found = 0;
    for (uint64_t wanted = UINT64_MAX << span->first % 64; w < end && found < span->count;
         w++, wanted = UINT64_MAX) {
        compress_word((char *)(offsets + found), (const char *)(wn_ramp + (w - top) * 64), words[w] & wanted,
                      2);
        found += wn_popcount(words[w] & wanted);
    }
    int64_t taken = wn_min(found, span->count);
    if (bypasses && taken < span->count && taken > LINE_POSITIONS)
        taken -= (int64_t)((uintptr_t)(positions + taken) / 8 % LINE_POSITIONS);
    widen(positions, offsets, taken, origin + top * 64, bypasses);
    span->first = taken < found ? top * 64 + offsets[taken] : w * 64;
    return taken;
}

static int64_t list_positions(int64_t *positions, wn_bit_span span, int64_t origin, bool bypasses) {
    const int64_t *ranks = span.map->ranks;
    int64_t all_words = wn_bitmap_blocks(span.map->limit) * WN_BLOCK_WORDS;
    for (int64_t taken; span.count > 0; positions += taken, span.count -= taken) {
        int64_t block = span.first / WN_BLOCK_BITS, start = block * WN_BLOCK_BITS;
        taken = ranks[block + 1] - ranks[block];
        if (taken == 0) {
            span.first = start + WN_BLOCK_BITS;
        } else if (span.first == start && is_sparse(ranks + block, 0, span.count)) {
            taken = sparse_positions(positions, &span, origin);
        } else {
            /* Short stretches let the stores of one drain while the next is compressed. */
            int64_t end = (taken < SPARSE_BLOCK ? start + WN_BLOCK_BITS : span.first + WN_RAMP_LENGTH) / 64;
            taken = dense_positions(positions, &span, wn_min(end, all_words), origin, bypasses);
        }
    }
    return span.first;
}

#endif

/* A map is an immutable list of positions, each in [0, limit), counted from 0.
 * Whatever input it was made from, reading one of its `length` entries gives a value in that range. */
#ifndef WN_CORE_MAP_H
#define WN_CORE_MAP_H

#include "core/shared.h"
#include "winnow/types.h"

typedef struct wn_storage wn_storage;

typedef enum wn_encoding {
    /* Unsigned integers of `bits` bits (1 to 8, 16, 32 or 64), lowest bit first. */
    WN_PACKED,
    /* Entry k is the position of the k-th set bit among `limit` bits; ranks[b] counts those before block b,
     * and ranks[blocks] all of them. Bits past `limit` are 0. If fewer than `length` are set, the rest read
     * as 0.
     */
    WN_BITMAP,
    /* A caller's dense int64 index as it stands: from 1, negative from the end, unchecked. A bad one reads as
     * 0. Only the source of a `copy`, or on the host the layout of a `locate`, has such a map, and no tensor
     * that a caller sees. */
    WN_BORROWED,
    /* No list at all: the only term of an expression, whose entry k stands for its k-th element. A backend
     * sees one only on the host, as a source, and `data` is then the program that cpu/lazy/program.h has
     * opened. */
    WN_COMPUTED,
    /* No list either, and only on the host: `data` is what core/chain.h describes. */
    WN_CHAINED
} wn_encoding;

enum {
    /* One cache line of bits: a scan never touches a second line. A bitmap holds whole blocks. */
    WN_BLOCK_BITS = 512,
    WN_BLOCK_WORDS = WN_BLOCK_BITS / 64,
    /* Bytes after packed entries, of any value, so that a decoder may always load a whole vector. */
    WN_MAP_PADDING = 32
};

typedef struct wn_map {
    wn_storage *storage; /* owns the memory below, which is on the device of the tensors that use the map */
    void *data;
    int64_t *ranks;
    /* Non-zero once bad input has gone into the map. A backend that defers errors writes nothing through a
     * spoiled map; the primitive that fills a map sets this word either way. For WN_BORROWED it starts at 0
     * and a backend that reports errors at once sets it on meeting a bad position; on other backends it is
     * NULL. */
    int32_t *spoiled;
    int64_t length, limit;
    wn_encoding encoding;
    int bits;
} wn_map;

WN_SHARED int64_t wn_bitmap_blocks(int64_t limit) {
    return (limit + WN_BLOCK_BITS - 1) / WN_BLOCK_BITS;
}

/* The position of a word's set bit number `rank`, counted from 0. */
WN_SHARED int wn_nth_set_bit(uint64_t word, int rank) {
    int position = 0;
    for (int half = 32; half > 0; half /= 2) {
        int below = wn_popcount(word >> position & ((UINT64_C(1) << half) - 1));
        int skip = rank >= below;
        rank -= skip ? below : 0;
        position += skip ? half : 0;
    }
    return position;
}

WN_SHARED int64_t wn_bitmap_entry(const wn_map *map, int64_t k) {
    int64_t block = 0, end = wn_bitmap_blocks(map->limit);
    if (k >= map->ranks[end]) return 0;
    while (end - block > 1) {
        int64_t middle = block + (end - block) / 2;
        if (map->ranks[middle] <= k) {
            block = middle;
        } else {
            end = middle;
        }
    }
    const uint64_t *words = (const uint64_t *)map->data;
    int64_t word = block * WN_BLOCK_WORDS;
    int rank = (int)(k - map->ranks[block]);
    while (rank >= wn_popcount(words[word])) rank -= wn_popcount(words[word++]);
    return word * 64 + wn_nth_set_bit(words[word], rank);
}

WN_SHARED int64_t wn_packed_entry(const wn_map *map, int64_t k) {
    const uint8_t *bytes = (const uint8_t *)map->data;
    switch (map->bits) {
    case 8: return bytes[k];
    case 16: return ((const uint16_t *)map->data)[k];
    case 32: return ((const uint32_t *)map->data)[k];
    case 64: return ((const int64_t *)map->data)[k];
    default: break;
    }
    int64_t bit = k * map->bits;
    int shift = (int)(bit & 7);
    unsigned pair = bytes[bit >> 3];
    if (shift + map->bits > 8) pair |= (unsigned)bytes[(bit >> 3) + 1] << 8;
    return pair >> shift & ((1U << map->bits) - 1);
}

/* A user's position counted from 0; outside [0, size) if it is not valid. */
WN_SHARED int64_t wn_from_position(int64_t position, int64_t size) {
    return position < 0 ? position + size : position - 1;
}

#ifndef __cplusplus
int64_t wn_chained_entry(const wn_map *map, int64_t k);
#endif

WN_SHARED int64_t wn_map_entry(const wn_map *map, int64_t k) {
    if (map->encoding == WN_PACKED) return wn_packed_entry(map, k);
    if (map->encoding == WN_BITMAP) return wn_bitmap_entry(map, k);
#ifndef __cplusplus
    if (map->encoding == WN_CHAINED) return wn_chained_entry(map, k);
#endif
    int64_t position = wn_from_position(((const int64_t *)map->data)[k], map->limit);
    return (uint64_t)position < (uint64_t)map->limit ? position : 0;
}

#endif

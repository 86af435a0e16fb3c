/* Maps are decoded a tile at a time. A bitmap is searched once for a tile, and then followed. */
#include "cpu/iterator/kernels/maps.h"

#include "cpu/iterator/kernels/widths.h"
#include "cpu/iterator/lines.h"
#include "cpu/select/kernels/bits.h"

/* Entries of a bitmap are decoded in one go if they lie within so many, and at least one in so many is
 * wanted. */
enum { CLOSE_ENTRIES = 4096, SEARCH_COST = 24 };

/* About as many cache lines as a core can have in flight. */
enum { PICKS_AHEAD = 32 };

static void ramp(int64_t *sums, int64_t first, int64_t step, int64_t count) {
    for (int64_t i = 0; i < count; i++) sums[i] = first + i * step;
}

static void scale(int64_t *to, const int64_t *values, int64_t factor, int64_t offset, int64_t count) {
    if (factor == 0) {
        for (int64_t i = 0; i < count; i++) to[i] = offset;
    } else if (factor != 1) {
        for (int64_t i = 0; i < count; i++) to[i] = values[i] * factor + offset;
    } else if (offset != 0 || to != values) {
        for (int64_t i = 0; i < count; i++) to[i] = values[i] + offset;
    }
}

static void add_scaled(int64_t *restrict sums, const int64_t *restrict values, int64_t factor,
                       int64_t count) {
    if (factor == 1) {
        for (int64_t i = 0; i < count; i++) sums[i] += values[i];
    } else if (factor != 0) {
        for (int64_t i = 0; i < count; i++) sums[i] += values[i] * factor;
    }
}

WN_SPECIALISED void add_columns(int64_t *restrict sums, const int64_t *restrict starts, int64_t rows,
                                const int64_t *restrict offsets, int64_t columns) {
    for (int64_t i = 0; i < rows; i++) {
        for (int64_t j = 0; j < columns; j++) sums[i * columns + j] = starts[i] + offsets[j];
    }
}

static void add_outer(int64_t *sums, const int64_t *starts, int64_t rows, const int64_t *offsets,
                      int64_t columns) {
    switch (columns) {
    case 2: add_columns(sums, starts, rows, offsets, 2); break;
    case 3: add_columns(sums, starts, rows, offsets, 3); break;
    case 4: add_columns(sums, starts, rows, offsets, 4); break;
    default: add_columns(sums, starts, rows, offsets, columns);
    }
}

/* In doubles, which vectorise. Beside 1.5 * 2^52 a double's unit in the last place is 1, so adding that
 * rounds and leaves the integer in the low bits. The quotient of value + 0.5 is at least 0.5 / divisor from
 * an integer, and below 2^48 the error of the product is an eighth of that at most. */
static void divide(int64_t *restrict values, int64_t *restrict remainders, int64_t divisor, int64_t origin,
                   int64_t count) {
    typedef union {
        double real;
        int64_t bits;
    } both;
    const both magic = {0x1.8p52};
    double size = (double)divisor, inverse = 1 / size;
    for (int64_t i = 0; i < count; i++) {
        double value = (both){.bits = values[i] + magic.bits}.real - magic.real;
        both quotient = {(value + 0.5) * inverse - 0.5 + magic.real};
        both remainder = {value - (quotient.real - magic.real) * size + magic.real};
        values[i] = quotient.bits - magic.bits;
        remainders[i] = remainder.bits - magic.bits + origin;
    }
}

static int64_t find_breach(const int64_t *values, int64_t count, const wn_rule *rule) {
    int64_t low = rule->low, high = rule->high, zero_counts = rule->refuse_zero, broken = 0;
    for (int64_t i = 0; i < count; i++)
        broken |= (values[i] < low) | (values[i] > high) | ((values[i] == 0) & zero_counts);
    if (!broken) return count;
    int64_t first = 0;
    while (first < count && wn_rule_allows(rule, values[first])) first++;
    return first;
}

static bool from_positions(int64_t *indices, const int64_t *positions, int64_t count, int64_t limit) {
    int64_t all_valid = -1;
    for (int64_t i = 0; i < count; i++) {
        int64_t position = positions[i] + (positions[i] < 0 ? limit : -1);
        int64_t valid = -(int64_t)((position >= 0) & (position < limit));
        indices[i] = position & valid;
        all_valid &= valid;
    }
    return all_valid != 0;
}

static void spoil(const wn_map *map) {
    __atomic_store_n(map->spoiled, 1, __ATOMIC_RELAXED);
}

static void decode_positions(int64_t *indices, const int64_t *positions, int64_t count, const wn_map *map) {
    if (!from_positions(indices, positions, count, map->limit)) spoil(map);
}

/* The block that holds set bit k, by steps that double from a guess. */
static int64_t find_block(const int64_t *ranks, int64_t blocks, int64_t k, int64_t guess) {
    int64_t low = guess, high = guess + 1;
    for (int64_t step = 1; ranks[low] > k; step *= 2) high = low, low = wn_max(low - step, 0);
    for (int64_t step = 1; ranks[high] <= k; step *= 2) low = high, high = wn_min(high + step, blocks);
    for (int64_t size = high - low; size > 1; size -= size / 2)
        low += ranks[low + size / 2] <= k ? size / 2 : 0;
    return low;
}

WN_SPECIALISED int64_t position_in_block(const wn_map *map, int64_t block, int64_t k) {
    const uint64_t *words = (const uint64_t *)map->data + block * WN_BLOCK_WORDS;
    int rank = (int)(k - map->ranks[block]), w = 0, before = 0;
#pragma GCC unroll 3
    for (int half = WN_BLOCK_WORDS / 2; half > 0; half /= 2) {
        int below = 0;
        for (int i = 0; i < half; i++) below += wn_popcount(words[w + i]);
        int skips = -(before + below <= rank);
        w += half & skips, before += below & skips;
    }
#ifdef WN_BUILD_AVX2
    int bit = __builtin_ctzll(_pdep_u64(UINT64_C(1) << (rank - before), words[w]));
#else
    int bit = wn_nth_set_bit(words[w], rank - before);
#endif
    return block * WN_BLOCK_BITS + w * 64 + bit;
}

static int64_t bitmap_entry(const wn_map *map, int64_t k) {
    int64_t blocks = wn_bitmap_blocks(map->limit), total = map->ranks[blocks];
    if (k >= total) return 0;
    int64_t guess = (int64_t)((double)k / (double)total * (double)(blocks - 1));
    return position_in_block(map, find_block(map->ranks, blocks, k, guess), k);
}

static void decode_bitmap(int64_t *positions, const wn_map *map, int64_t first, int64_t count) {
    int64_t present = wn_max(0, wn_min(count, wn_set_bits(map) - first));
    if (present)
        wn_bits()->positions(positions, (wn_bit_span){map, first ? bitmap_entry(map, first) : 0, present}, 0,
                             false);
    for (int64_t i = present; i < count; i++) positions[i] = 0;
}

/* Replaces the listed ks. Each guess is corrected by the ranks, for all of them at once and with no branch,
 * so that the misses overlap and the search mostly has nothing left to do. */
static void search_bitmap(int64_t *ks, const int32_t *listed, int64_t count, const wn_map *map) {
    const int64_t *ranks = map->ranks;
    int64_t blocks = wn_bitmap_blocks(map->limit), total = ranks[blocks], guesses[WN_TILE];
    /* With 20 bits of fraction. No k is further from a rank than the total, so no product overflows. */
    int64_t blocks_per_bit = (blocks << 20) / total;
    for (int64_t i = 0; i < count; i++) {
        int64_t k = ks[listed[i]], guess = k * blocks_per_bit >> 20;
        for (int round = 0; round < 2; round++)
            guess = wn_min(wn_max(guess + ((k - ranks[guess]) * blocks_per_bit >> 20), 0), blocks - 1);
        guesses[i] = guess + (ranks[guess + 1] <= k) - (ranks[guess] > k);
    }
    for (int64_t i = 0; i < count; i++) {
        int64_t k = ks[listed[i]], guess = guesses[i];
        if (ranks[guess] > k || ranks[guess + 1] <= k) guesses[i] = find_block(ranks, blocks, k, guess);
        wn_prefetch(map->data, guesses[i] * (WN_BLOCK_BITS / 8));
    }
    for (int64_t i = 0; i < count; i++) ks[listed[i]] = position_in_block(map, guesses[i], ks[listed[i]]);
}

static void look_up_bitmap(int64_t *ks, const wn_map *map, int64_t count) {
    int64_t positions[CLOSE_ENTRIES], scattered = 0;
    int32_t listed[WN_TILE];
    for (int64_t first = 0, end; first < count; first = end) {
        int64_t low = ks[first], high = low;
        for (end = first + 1; end < count && wn_max(high, ks[end]) - wn_min(low, ks[end]) < CLOSE_ENTRIES;
             end++)
            low = wn_min(low, ks[end]), high = wn_max(high, ks[end]);
        if (high - low >= SEARCH_COST * (end - first - 2) && high < wn_set_bits(map)) {
            for (int64_t i = first; i < end; i++) listed[scattered++] = (int32_t)i;
            continue;
        }
        decode_bitmap(positions, map, low, high - low + 1);
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): every k lies in what was decoded */
        for (int64_t i = first; i < end; i++) ks[i] = positions[ks[i] - low];
    }
    if (scattered) search_bitmap(ks, listed, scattered, map);
}

/* `size` is an entry's bytes, or 0 if it has fewer than 8 bits; the map's padding covers the second byte. */
WN_SPECIALISED int64_t packed_entry(const void *data, int bits, int64_t k, int size) {
    if (size) return (int64_t)wn_lane(data, k, size);
    return (int64_t)(wn_lane((const char *)data + (k * bits >> 3), 0, 2) >> (k * bits & 7) &
                     ((1U << bits) - 1));
}

/* Replaces each k in `entries` by entry k if `is_named`, and else reads `count` entries from `first`. */
WN_SPECIALISED void read_sized(int64_t *restrict entries, const wn_map *map, bool is_named, int64_t first,
                               int64_t count, int size) {
    const void *data = map->data;
    int bits = map->bits;
    for (int64_t i = 0; i < count; i++)
        entries[i] = packed_entry(data, bits, is_named ? entries[i] : first + i, size);
}

WN_SPECIALISED void read_packed(int64_t *positions, const wn_map *map, bool is_named, int64_t first,
                                int64_t count) {
    switch (map->encoding == WN_BORROWED ? 64 : map->bits) {
    case 8: read_sized(positions, map, is_named, first, count, 1); break;
    case 16: read_sized(positions, map, is_named, first, count, 2); break;
    case 32: read_sized(positions, map, is_named, first, count, 4); break;
    case 64: read_sized(positions, map, is_named, first, count, 8); break;
    default: read_sized(positions, map, is_named, first, count, 0);
    }
}

static void look_up(int64_t *ks, const wn_map *map, int64_t count) {
    if (map->encoding == WN_BITMAP) {
        look_up_bitmap(ks, map, count);
    } else if (map->encoding == WN_CHAINED) {
        wn_chain_look_up(ks, map, count);
    } else {
        read_packed(ks, map, true, 0, count);
        if (map->encoding == WN_BORROWED) decode_positions(ks, ks, count, map);
    }
}

static void decode(int64_t *positions, const wn_map *map, int64_t first, int64_t step, int64_t count) {
    if (step != 1) {
        ramp(positions, first, step, count);
        look_up(positions, map, count);
    } else if (map->encoding == WN_PACKED) {
        read_packed(positions, map, false, first, count);
    } else if (map->encoding == WN_BITMAP) {
        decode_bitmap(positions, map, first, count);
    } else if (map->encoding == WN_CHAINED) {
        wn_chain_decode(positions, map, first, count);
    } else {
        decode_positions(positions, (const int64_t *)map->data + first, count, map);
    }
}

static int64_t entry(const wn_map *map, int64_t k) {
    if (map->encoding == WN_PACKED) return wn_packed_entry(map, k);
    if (map->encoding == WN_BITMAP) return bitmap_entry(map, k);
    if (map->encoding == WN_CHAINED) {
        int64_t found;
        wn_chain_decode(&found, map, k, 1);
        return found;
    }
    int64_t position = wn_from_position(((const int64_t *)map->data)[k], map->limit);
    if ((uint64_t)position < (uint64_t)map->limit) return position;
    spoil(map);
    return 0;
}

#ifdef WN_BUILD_AVX2
/* Codes of up to 4 bits pick 4-byte values from a table in two registers. Takes whole groups of eight. */
static void pick_in_registers(char *to, const char *table, const wn_map *map, int64_t first, int64_t groups) {
    float padded[16] = {0};
    memcpy(padded, table, (size_t)wn_min(map->limit, 16) * sizeof *padded);
    __m256 low = _mm256_loadu_ps(padded), high = _mm256_loadu_ps(padded + 8);
    int bits = map->bits;
    __m256i shifts = _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32(bits));
    __m256i mask = _mm256_set1_epi32((1 << bits) - 1);
    const char *bytes = (const char *)map->data + first / 8 * bits;
    for (int64_t g = 0; g < groups; g++) {
        __m256i all = _mm256_set1_epi32((int)wn_lane(bytes + g * bits, 0, 4));
        __m256i codes = _mm256_and_si256(_mm256_srlv_epi32(all, shifts), mask);
        __m256 values =
            _mm256_blendv_ps(_mm256_permutevar8x32_ps(low, codes), _mm256_permutevar8x32_ps(high, codes),
                             _mm256_castsi256_ps(_mm256_slli_epi32(codes, 28)));
        _mm256_storeu_si256((void *)(to + g * 32), _mm256_castps_si256(values));
    }
}
#endif

WN_SPECIALISED void pick_groups(char *to, const char *table, const wn_map *map, int64_t first, int64_t groups,
                                int width) {
    int bits = map->bits;
#ifdef WN_BUILD_AVX2
    if (width == 4 && bits <= 4) {
        pick_in_registers(to, table, map, first, groups);
        return;
    }
#endif
    const char *bytes = (const char *)map->data + first / 8 * bits;
    for (int64_t g = 0; g < groups; g++) {
        uint64_t codes = wn_lane(bytes + g * bits, 0, 8);
        for (int i = 0; i < 8; i++, codes >>= bits)
            wn_set_lane(to, g * 8 + i, width, wn_lane(table, (int64_t)(codes & ((1U << bits) - 1)), width));
    }
}

WN_SPECIALISED void pick_each(char *to, const char *table, const wn_map *map, int64_t first, int64_t count,
                              int size, int width) {
    const void *data = map->data;
    int bits = map->bits;
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; i++)
        wn_set_lane(to, i, width, wn_lane(table, packed_entry(data, bits, first + i, size), width));
}

#ifdef WN_BUILD_AVX2
/* Inserting lanes one by one is twice as fast as AMD's gather instruction. */
WN_SPECIALISED __m128i pick_four(const int32_t *table, const void *entries, int64_t k, int size) {
    uint64_t four = wn_lane((const char *)entries + k * size, 0, 4 * size), mask = (1U << 8 * size) - 1;
    __m128i values = _mm_cvtsi32_si128(table[four & mask]);
    values = _mm_insert_epi32(values, table[four >> 8 * size & mask], 1);
    values = _mm_insert_epi32(values, table[four >> 16 * size & mask], 2);
    return _mm_insert_epi32(values, table[four >> 24 * size], 3);
}

/* So large an output comes from many small tables, and the next one most often follows this one. */
WN_SPECIALISED void pick_lines(char *to, const char *table, const wn_map *map, int64_t first, int64_t count,
                               int size) {
    const void *entries = map->data;
    int64_t i = wn_min((int64_t)(-(uintptr_t)to % WN_CACHE_LINE) / 4, count), limit = map->limit;
    pick_each(to, table, map, first, i, size, 4);
    for (; i + 16 <= count; i += 16) {
        if (i < limit) wn_prefetch(table, (limit + i) * 4);
        for (int j = 0; j < 16; j += 4)
            _mm_stream_si128((void *)(to + (i + j) * 4),
                             pick_four((const int32_t *)table, entries, first + i + j, size));
    }
    pick_each(to + i * 4, table, map, first + i, count - i, size, 4);
}

static bool pick_bypassing(char *to, const char *table, const wn_map *map, int64_t first, int64_t count,
                           int width) {
    if (width != 4 || ((uintptr_t)to | (uintptr_t)table) % 4 != 0 || (map->bits != 8 && map->bits != 16))
        return false;
    if (map->bits == 8) pick_lines(to, table, map, first, count, 1);
    if (map->bits == 16) pick_lines(to, table, map, first, count, 2);
    return true;
}
#else
static bool pick_bypassing(char *to, const char *table, const wn_map *map, int64_t first, int64_t count,
                           int width) {
    (void)to, (void)table, (void)map, (void)first, (void)count, (void)width;
    return false;
}
#endif

WN_SPECIALISED void pick_codes(char *to, const char *table, const wn_map *map, int64_t first, int64_t count,
                               int width) {
    int64_t head = wn_min(-first & 7, count), groups = (count - head) / 8, done = head + groups * 8;
    for (int64_t i = 0; i < head; i++)
        wn_set_lane(to, i, width, wn_lane(table, wn_packed_entry(map, first + i), width));
    pick_groups(to + head * width, table, map, first + head, groups, width);
    for (int64_t i = done; i < count; i++)
        wn_set_lane(to, i, width, wn_lane(table, wn_packed_entry(map, first + i), width));
}

/* Takes positions, four at a time, for as long as they are positive and in range. With `ahead`, that many
 * more exist, and are prefetched unchecked. */
WN_SPECIALISED int64_t pick_plain(char *restrict to, const char *table, int64_t step,
                                  const int64_t *positions, int64_t count, uint64_t limit, int ahead,
                                  int width) {
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
        uint64_t values[4];
        for (int j = 0; j < 4; j++) {
            if (ahead)
                wn_prefetch(table, (int64_t)(((uint64_t)positions[i + j + ahead] - 1) * (uint64_t)step));
            uint64_t position = (uint64_t)positions[i + j] - 1;
            if (__builtin_expect(position >= limit, 0)) return i;
            values[j] = wn_lane(table + (int64_t)position * step, 0, width);
            __asm__("" : "+r"(values[j])); /* keeps the compiler from gathering the four into a vector */
        }
        for (int j = 0; j < 4; j++) wn_set_lane(to, i + j, width, values[j]);
    }
    return i;
}

WN_SPECIALISED int64_t pick_stepped(char *to, const char *table, int64_t step, const int64_t *positions,
                                    int64_t count, uint64_t limit, bool is_far, int width) {
    int64_t i =
        is_far ? pick_plain(to, table, step, positions, count - PICKS_AHEAD, limit, PICKS_AHEAD, width) : 0;
    return i + pick_plain(to + i * width, table, step, positions + i, count - i, limit, 0, width);
}

WN_SPECIALISED int64_t pick_borrowed_sized(char *to, const char *table, int64_t step, const wn_map *map,
                                           int64_t first, int64_t count, bool is_far, int width) {
    const int64_t *positions = (const int64_t *)map->data + first;
    uint64_t limit = (uint64_t)map->limit;
    int64_t i = step == width ? pick_stepped(to, table, width, positions, count, limit, is_far, width)
                              : pick_stepped(to, table, step, positions, count, limit, is_far, width);
    if (count - i >= 4) return i;
    for (; i < count; i++) wn_set_lane(to, i, width, wn_lane(table + entry(map, first + i) * step, 0, width));
    return count;
}

static int64_t pick_borrowed(char *to, const char *table, int64_t step, const wn_map *map, int64_t first,
                             int64_t count, bool is_far, int width) {
    switch (width) {
    case 1: return pick_borrowed_sized(to, table, step, map, first, count, is_far, 1);
    case 2: return pick_borrowed_sized(to, table, step, map, first, count, is_far, 2);
    case 4: return pick_borrowed_sized(to, table, step, map, first, count, is_far, 4);
    default: return pick_borrowed_sized(to, table, step, map, first, count, is_far, 8);
    }
}

WN_SPECIALISED void pick_width(char *to, const char *table, const wn_map *map, int64_t first, int64_t count,
                               int width) {
    switch (map->bits) {
    case 8: pick_each(to, table, map, first, count, 1, width); break;
    case 16: pick_each(to, table, map, first, count, 2, width); break;
    case 32: pick_each(to, table, map, first, count, 4, width); break;
    default: pick_codes(to, table, map, first, count, width);
    }
}

static bool pick(char *to, const char *table, const wn_map *map, int64_t first, int64_t count, int width,
                 bool bypasses) {
    if (map->encoding != WN_PACKED || map->bits == 64) return false;
    if (bypasses) return pick_bypassing(to, table, map, first, count, width);
    switch (width) {
    case 1: pick_width(to, table, map, first, count, 1); break;
    case 2: pick_width(to, table, map, first, count, 2); break;
    case 4: pick_width(to, table, map, first, count, 4); break;
    default: pick_width(to, table, map, first, count, 8);
    }
    return true;
}

WN_SPECIALISED void encode_sized(char *restrict data, int64_t first, const int64_t *restrict positions,
                                 int64_t count, int size) {
    for (int64_t i = 0; i < count; i++) wn_set_lane(data, first + i, size, (uint64_t)positions[i]);
}

/* Eight codes fill whole bytes. */
static void encode_codes(uint8_t *bytes, int bits, const int64_t *positions, int64_t count) {
    for (int64_t i = 0; i < count; i += 8) {
        int n = (int)wn_min(8, count - i);
        uint64_t codes = 0;
        for (int j = 0; j < n; j++) codes |= (uint64_t)positions[i + j] << j * bits;
        for (int bit = 0; bit < n * bits; bit += 8) *bytes++ = (uint8_t)(codes >> bit);
    }
}

static void encode(const wn_map *map, int64_t first, const int64_t *positions, int64_t count) {
    switch (map->bits) {
    case 8: encode_sized(map->data, first, positions, count, 1); break;
    case 16: encode_sized(map->data, first, positions, count, 2); break;
    case 32: encode_sized(map->data, first, positions, count, 4); break;
    case 64: encode_sized(map->data, first, positions, count, 8); break;
    default: encode_codes((uint8_t *)map->data + first / 8 * map->bits, map->bits, positions, count);
    }
}

const wn_map_kernels WN_BUILT_AS(wn_maps_portable, wn_maps_avx2) = {
    entry,          decode, look_up, pick,       pick_borrowed, encode, find_breach,
    from_positions, ramp,   scale,   add_scaled, add_outer,     divide};

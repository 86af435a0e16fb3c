/* The loops of cpu/sort/sort.h. A few items are ranked by counting the smaller ones. More are sorted by radix
 * on their highest bits, and then each run of ties is sorted the same way. */
#include "cpu/sort/sort.h"

#include "cpu/elementwise/kernels/values.h"

enum {
    /* Up to here, comparing every pair in vectors beats clearing counters. */
    FEW_ITEMS = 96,
    /* More items than this tie too often on two digits. */
    MANY_ITEMS = 1 << 14,
    /* Elements tested together before any is looked at alone. */
    STRIP = 32
};

WN_SHARED int64_t key_at(wn_sort_row row, wn_dtype dtype, int64_t i) {
    return wn_key_of(row.values, i, dtype, row.ordering, true);
}

WN_SHARED uint64_t index_of(wn_sort_row row, uint64_t item) {
    return item & ((UINT64_C(1) << row.index_bits) - 1);
}

/* The bits above those that fit are dropped: the items that are compared have them in common. */
WN_SHARED uint64_t item_for(wn_sort_row row, wn_dtype dtype, int64_t i, int shift) {
    uint64_t distance = (uint64_t)key_at(row, dtype, i) - (uint64_t)row.lowest_key;
    return (distance >> shift << row.index_bits & INT64_MAX) | (uint64_t)i;
}

WN_SHARED wn_key_range key_range_as(wn_sort_row row, wn_dtype dtype, int64_t first, int64_t count) {
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (int64_t i = first; i < first + count; i++) {
        low = wn_min(low, key_at(row, dtype, i));
        high = wn_max(high, key_at(row, dtype, i));
    }
    return (wn_key_range){low, high};
}

static wn_key_range key_range(const wn_sort_row *row, int64_t first, int64_t count) {
    if (row->dtype == WN_INT64) return key_range_as(*row, WN_INT64, first, count);
    if (row->dtype == WN_FLOAT64) return key_range_as(*row, WN_FLOAT64, first, count);
    /* Narrow keys fit whole, so bounds will do. */
    return (wn_key_range){INT32_MIN, INT32_MAX};
}

WN_SHARED void make_items_as(wn_sort_row row, wn_dtype dtype, uint64_t *restrict items, int64_t first,
                             int64_t count, int shift) {
    for (int64_t i = 0; i < count; i++) items[i] = item_for(row, dtype, first + i, shift);
}

static void make_items(const wn_sort_row *row, uint64_t *items, int64_t first, int64_t count, int shift) {
    switch (row->dtype) {
    case WN_FLOAT32: make_items_as(*row, WN_FLOAT32, items, first, count, shift); break;
    case WN_FLOAT64: make_items_as(*row, WN_FLOAT64, items, first, count, shift); break;
    case WN_INT32: make_items_as(*row, WN_INT32, items, first, count, shift); break;
    default: make_items_as(*row, WN_INT64, items, first, count, shift);
    }
}

static void rekey(const wn_sort_row *row, uint64_t *items, int64_t count, int shift) {
    wn_sort_row own = *row;
    for (int64_t i = 0; i < count; i++)
        items[i] = item_for(own, own.dtype, (int64_t)index_of(own, items[i]), shift);
}

static wn_key_range item_range(const wn_sort_row *row, const uint64_t *items, int64_t count) {
    int64_t low = INT64_MAX, high = 0;
    for (int64_t i = 0; i < count; i++) {
        low = wn_min(low, (int64_t)items[i]);
        high = wn_max(high, (int64_t)items[i]);
    }
    return (wn_key_range){low >> row->index_bits, high >> row->index_bits};
}

static void sort_by_rank(uint64_t *items, int64_t count) {
    enum { LANES = 8 };
    if (count == 2) {
        int64_t a = (int64_t)items[0], b = (int64_t)items[1];
        items[0] = (uint64_t)wn_min(a, b);
        items[1] = (uint64_t)wn_max(a, b);
        return;
    }
    int64_t copy[FEW_ITEMS + LANES];
    for (int64_t i = 0; i < count; i++) copy[i] = (int64_t)items[i];
    memset(copy + count, 0, LANES * sizeof *copy);
    for (int64_t first = 0; first < count; first += LANES) {
        int64_t ranks[LANES] = {0};
        for (int64_t i = 0; i < count; i++) {
#pragma GCC unroll 1
            for (int l = 0; l < LANES; l++) ranks[l] += copy[i] < copy[first + l];
        }
        for (int64_t l = 0; l < wn_min(LANES, count - first); l++)
            items[ranks[l]] = (uint64_t)copy[first + l];
    }
}

/* A digit of an item's distance from `base`. */
typedef struct digit {
    uint64_t base, mask;
    int shift;
} digit;

WN_SHARED uint64_t digit_of(digit d, uint64_t item) {
    return (item - d.base) >> d.shift & d.mask;
}

/* Moves items into the order of one digit. Not inlined, so that its counters stay out of the recursion. */
static __attribute__((noinline)) void distribute(uint64_t *restrict to, const uint64_t *restrict from,
                                                 int64_t count, digit d) {
    uint32_t offsets[WN_BUCKETS], start = 0;
    memset(offsets, 0, (d.mask + 1) * sizeof *offsets);
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) offsets[digit_of(d, from[i])]++;
#pragma GCC unroll 4
    for (uint64_t b = 0; b <= d.mask; b++) {
        uint32_t size = offsets[b];
        offsets[b] = start;
        start += size;
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) to[offsets[digit_of(d, from[i])]++] = from[i];
}

/* Sorts by the highest few digits of the `bits` that vary, which part nearly all items, and says how many
 * bits that leaves. `lowest` describes the lowest bit. */
static int sort_by_digits(uint64_t *items, uint64_t *spare, int64_t count, digit lowest, int bits) {
    int widest = (int)wn_min(WN_DIGIT_BITS, wn_bit_length((uint64_t)count) + 1);
    int taken = (int)wn_min(bits, widest * (count > MANY_ITEMS ? 3 : 2));
    int passes = 1 + (taken > widest) + (taken > 2 * widest);
    digit d = {lowest.base, (UINT64_C(1) << (taken + passes - 1) / passes) - 1, lowest.shift + bits - taken};
    for (int pass = 0; pass < passes; pass++, d.shift += wn_bit_length(d.mask))
        distribute(pass % 2 ? items : spare, pass % 2 ? spare : items, count, d);
    if (passes % 2) memcpy(items, spare, (size_t)count * sizeof *items);
    return bits - taken;
}

/* Each level takes at least 16 bits off the key, or all that its items hold, so the recursion is shallow. */
static void sort(const wn_sort_row *row, uint64_t *items, uint64_t *spare, int64_t count, int shift) {
    digit sorted = {0, UINT64_MAX, row->index_bits};
    int unsorted_bits = 0;
    if (count <= FEW_ITEMS) {
        sort_by_rank(items, count);
    } else {
        wn_key_range range = item_range(row, items, count);
        sorted.base = (uint64_t)range.low << row->index_bits;
        if (range.low < range.high)
            unsorted_bits = sort_by_digits(items, spare, count, sorted, wn_range_bits(range));
        sorted.shift += unsorted_bits;
    }
    if (unsorted_bits == 0 && shift == 0) return;
    int next_shift = unsorted_bits > 0 ? shift : wn_shift_for(row, shift);
    for (int64_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && digit_of(sorted, items[end]) == digit_of(sorted, items[first])) end++;
        if (end - first == 1) continue;
        if (next_shift != shift) rekey(row, items + first, end - first, next_shift);
        sort(row, items + first, spare + first, end - first, next_shift);
    }
}

/* An item holds all of a narrow key, which spares a random read, except for zeros and NaNs: they share keys.
 */
WN_SHARED uint32_t narrow_value(wn_sort_row row, uint64_t item) {
    int32_t key = (int32_t)((int64_t)(item >> row.index_bits) + row.lowest_key) ^ row.ordering.flip;
    bool is_real = row.dtype == WN_FLOAT32;
    if (row.index_bits > 31 || (is_real && (key == 0 || key == INT32_MAX)))
        return ((const uint32_t *)row.values)[index_of(row, item)];
    return (uint32_t)(is_real ? wn_straighten_narrow(key) : key);
}

static void unpack(const wn_sort_row *row, const uint64_t *items, int64_t count, void *values,
                   int64_t *positions) {
    wn_sort_row own = *row;
    if (values && wn_width(own.dtype) == 4) {
        for (int64_t i = 0; i < count; i++) ((uint32_t *)values)[i] = narrow_value(own, items[i]);
    } else if (values) {
        for (int64_t i = 0; i < count; i++)
            ((uint64_t *)values)[i] = ((const uint64_t *)own.values)[index_of(own, items[i])];
    }
    WN_IN_STEP
    for (int64_t i = 0; i < count; i++) positions[i] = (int64_t)index_of(own, items[i]) + 1;
}

WN_SHARED bool is_below(wn_sort_row row, wn_dtype dtype, int64_t i, int64_t bound) {
    if (wn_width(dtype) == 8) return key_at(row, dtype, i) < bound;
    return wn_narrow_key(row.values, i, dtype, row.ordering, true) < (int32_t)bound;
}

WN_SHARED int64_t list_below_as(wn_sort_row row, wn_dtype dtype, int64_t count, int64_t bound,
                                uint16_t *list) {
    int64_t listed = 0;
    for (int64_t first = 0; first < count; first += STRIP) {
        int64_t end = wn_min(first + STRIP, count);
        int any = end - first < STRIP;
        if (!any) {
#pragma GCC unroll 1
            for (int i = 0; i < STRIP; i++) any |= is_below(row, dtype, first + i, bound);
        }
        for (int64_t i = first; any && i < end; i++) {
            list[listed] = (uint16_t)i;
            listed += is_below(row, dtype, i, bound);
        }
    }
    return listed;
}

static int64_t list_below(const wn_sort_row *row, int64_t count, int64_t bound, uint16_t *list) {
    switch (row->dtype) {
    case WN_FLOAT32: return list_below_as(*row, WN_FLOAT32, count, bound, list);
    case WN_FLOAT64: return list_below_as(*row, WN_FLOAT64, count, bound, list);
    case WN_INT32: return list_below_as(*row, WN_INT32, count, bound, list);
    default: return list_below_as(*row, WN_INT64, count, bound, list);
    }
}

const wn_sort_kernels WN_BUILT_AS(wn_sort_portable, wn_sort_avx2) = {
    key_range, make_items, rekey, item_range, sort, unpack, list_below};

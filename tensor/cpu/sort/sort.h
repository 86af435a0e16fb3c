/* A row is sorted by way of items: 64-bit words that hold a value's key above its index in the row. Items are
 * all different, so their order is the stable one, and moving one word moves both.
 *
 * A 64-bit key may not fit beside the index. An item then holds the key's bits from `shift` up, and items
 * that tie are given the next lower bits and sorted again. */
#ifndef WN_CPU_SORT_SORT_H
#define WN_CPU_SORT_SORT_H

#include "core/context.h"
#include "cpu/isa.h"
#include "cpu/sort/order_key.h"

/* The counters of one digit fit the first-level cache. */
enum { WN_DIGIT_BITS = 11, WN_BUCKETS = 1 << WN_DIGIT_BITS };

/* Rows longer than this outgrow a core's cache, so they are first split into buckets. */
enum { WN_LONG_ROW = 1 << 16 };

typedef struct wn_sort_row {
    const void *values; /* side by side */
    wn_dtype dtype;     /* a wn_keyed_dtype */
    wn_ordering ordering;
    int index_bits;
    int64_t lowest_key; /* items hold the distance from it */
} wn_sort_row;

/* The lowest and highest of some keys, or of the keys' bits that some items hold. */
typedef struct wn_key_range {
    int64_t low, high;
} wn_key_range;

typedef struct wn_sort_kernels {
    wn_key_range (*key_range)(const wn_sort_row *row, int64_t first, int64_t count);
    /* Makes the items of elements [first, first + count). */
    void (*make_items)(const wn_sort_row *row, uint64_t *items, int64_t first, int64_t count, int shift);
    /* Gives items other bits of their keys. */
    void (*rekey)(const wn_sort_row *row, uint64_t *items, int64_t count, int shift);
    wn_key_range (*item_range)(const wn_sort_row *row, const uint64_t *items, int64_t count);
    /* Sorts up to WN_LONG_ROW items whose indices ascend, using as many `spare` words. */
    void (*sort)(const wn_sort_row *row, uint64_t *items, uint64_t *spare, int64_t count, int shift);
    /* The values that items stand for, unless `values` is NULL, and their positions, which may replace them.
     */
    void (*unpack)(const wn_sort_row *row, const uint64_t *items, int64_t count, void *values,
                   int64_t *positions);
    /* Lists the elements among the first `count` whose key is below `bound`, and says how many there are. */
    int64_t (*list_below)(const wn_sort_row *row, int64_t count, int64_t bound, uint16_t *list);
} wn_sort_kernels;

extern const wn_sort_kernels wn_sort_portable, wn_sort_avx2;

static inline const wn_sort_kernels *wn_sorting(void) {
    return WN_CHOSEN(wn_sort_portable, wn_sort_avx2);
}

WN_SHARED int wn_bit_length(uint64_t value) {
    return value ? 64 - __builtin_clzll(value) : 0;
}

WN_SHARED int wn_range_bits(wn_key_range range) {
    return wn_bit_length((uint64_t)range.high - (uint64_t)range.low);
}

/* The shift at which an item holds the highest of `bits` bits that are still to be sorted. The sign bit stays
 * clear, because vectors compare signed. */
WN_SHARED int wn_shift_for(const wn_sort_row *row, int bits) {
    return (int)wn_max(0, bits - (63 - row->index_bits));
}

/* Fills `items` so that the first `wanted` are those of the sorted row, using all threads. */
bool wn_sort_long_row(wn_context *cx, wn_sort_row *row, uint64_t *items, uint64_t *spare, int64_t count,
                      int64_t wanted);

#endif

/* The loops of cpu/sort/kth.h. Counting moves nothing and has no branches, so a round of bisection costs a
 * fraction of a cycle for each key. */
#include "cpu/sort/kth.h"

#include "cpu/elementwise/kernels/values.h"
#include "cpu/iterator/kernels/widths.h"

/* Keys tested together before any is looked at alone. */
enum { STRIP = 64 };

WN_SPECIALISED void make_as(void *keys, const void *values, wn_dtype dtype, int64_t count) {
    const wn_ordering ascending = {0, 0};
    WN_IN_STEP
    for (int64_t i = 0; i < count; i++) {
        if (dtype == WN_FLOAT32) ((int32_t *)keys)[i] = wn_narrow_key(values, i, dtype, ascending, true);
        if (dtype == WN_FLOAT64) ((int64_t *)keys)[i] = wn_key_of(values, i, dtype, ascending, true);
    }
}

static void make(wn_keys keys, const void *values, wn_dtype dtype) {
    if (dtype == WN_FLOAT32) make_as(keys.data, values, WN_FLOAT32, keys.count);
    if (dtype == WN_FLOAT64) make_as(keys.data, values, WN_FLOAT64, keys.count);
    if (!wn_is_float(dtype)) memmove(keys.data, values, (size_t)(keys.count * keys.width));
}

WN_SPECIALISED bool is_in(const void *keys, int width, int64_t i, wn_key_range range) {
    uint64_t low = (uint64_t)range.low, span = (uint64_t)range.high - low;
    if (width == 4) return ((const uint32_t *)keys)[i] - (uint32_t)low <= (uint32_t)span;
    return ((const uint64_t *)keys)[i] - low <= span;
}

static int64_t count_in(wn_keys keys, wn_key_range range) {
    enum { MOST_NARROW = 1 << 30 };
    int64_t count = 0;
    for (int64_t i = 0; keys.width == 8 && i < keys.count; i++) count += is_in(keys.data, 8, i, range);
    for (int64_t first = 0; keys.width == 4 && first < keys.count; first += MOST_NARROW) {
        uint32_t some = 0;
        for (int64_t i = first, end = wn_min(first + MOST_NARROW, keys.count); i < end; i++)
            some += is_in(keys.data, 4, i, range);
        count += some;
    }
    return count;
}

/* A bit for each of up to STRIP keys that is in the range. */
WN_SPECIALISED uint64_t test_strip(wn_keys keys, int64_t first, wn_key_range range) {
    uint8_t found[STRIP] = {0};
    int64_t count = wn_min(STRIP, keys.count - first);
    for (int64_t i = 0; keys.width == 4 && i < count; i++) found[i] = is_in(keys.data, 4, first + i, range);
    for (int64_t i = 0; keys.width == 8 && i < count; i++) found[i] = is_in(keys.data, 8, first + i, range);
    uint64_t bits = 0;
    for (int i = 0; i < STRIP / 8; i++) bits |= wn_nonzero_bytes(wn_lane(found, i, 8)) << 8 * i;
    return bits;
}

static int64_t keep(void *to, wn_keys keys, wn_key_range range) {
    int64_t kept = 0;
    for (int64_t first = 0; first < keys.count; first += STRIP) {
        for (uint64_t bits = test_strip(keys, first, range); bits; bits &= bits - 1) {
            int64_t i = first + __builtin_ctzll(bits);
            if (keys.width == 4) wn_set_lane(to, kept++, 4, wn_lane(keys.data, i, 4));
            if (keys.width == 8) wn_set_lane(to, kept++, 8, wn_lane(keys.data, i, 8));
        }
    }
    return kept;
}

static int64_t find(wn_keys keys, int64_t key, int64_t rank) {
    for (int64_t first = 0;; first += STRIP) {
        for (uint64_t bits = test_strip(keys, first, (wn_key_range){key, key}); bits; bits &= bits - 1)
            if (rank-- == 0) return first + __builtin_ctzll(bits);
    }
}

/* The least and greatest of the keys in the range, which has some. The distances of the others wrap. */
static wn_key_range tighten(wn_keys keys, wn_key_range range) {
    uint64_t low = (uint64_t)range.low, high = (uint64_t)range.high, above = UINT64_MAX, below = UINT64_MAX;
    uint32_t narrow_above = UINT32_MAX, narrow_below = UINT32_MAX;
    for (int64_t i = 0; keys.width == 4 && i < keys.count; i++) {
        uint32_t up = ((const uint32_t *)keys.data)[i] - (uint32_t)low, down = (uint32_t)(high - low) - up;
        narrow_above = up < narrow_above ? up : narrow_above;
        narrow_below = down < narrow_below ? down : narrow_below;
    }
    for (int64_t i = 0; keys.width == 8 && i < keys.count; i++) {
        uint64_t up = ((const uint64_t *)keys.data)[i] - low, down = high - low - up;
        above = up < above ? up : above;
        below = down < below ? down : below;
    }
    if (keys.width == 4) above = narrow_above, below = narrow_below;
    return (wn_key_range){(int64_t)(low + above), (int64_t)(high - below)};
}

/* Halving that parts no keys has met a gap, or ties, so the range is then drawn tight. */
static wn_bracket bisect(wn_keys keys, int64_t rank) {
    wn_bracket b = {wn_all_keys(keys.width), rank};
    for (int64_t count = keys.count, before = count;;) {
        if (count == before || count == 1) b.range = tighten(keys, b.range);
        if (b.range.low == b.range.high) return b;
        int64_t middle = wn_middle_key(b.range), lower = count_in(keys, (wn_key_range){b.range.low, middle});
        int64_t is_above = -(int64_t)(b.rank >= lower); /* a mask, since a branch could not be predicted */
        b.range.low ^= (b.range.low ^ (middle + 1)) & is_above;
        b.range.high ^= (b.range.high ^ middle) & ~is_above;
        b.rank -= lower & is_above;
        before = count;
        count = lower + ((count - 2 * lower) & is_above);
    }
}

const wn_kth_kernels WN_BUILT_AS(wn_kth_portable, wn_kth_avx2) = {make, count_in, keep, bisect, find};

/* Finding a row's k-th element without sorting it: a range of keys is narrowed to that element's own.
 * Keys are those of cpu/sort/order_key.h, in arrays of their own width. */
#ifndef WN_CPU_SORT_KTH_H
#define WN_CPU_SORT_KTH_H

#include "core/layout.h"
#include "cpu/sort/sort.h"

/* The wanted element is number `rank`, from 0, of those whose keys are in the range. */
typedef struct wn_bracket {
    wn_key_range range;
    int64_t rank;
} wn_bracket;

typedef struct wn_keys {
    void *data;
    int64_t count;
    int width;
} wn_keys;

WN_SHARED wn_key_range wn_all_keys(int width) {
    return width == 4 ? (wn_key_range){INT32_MIN, INT32_MAX} : (wn_key_range){INT64_MIN, INT64_MAX};
}

WN_SHARED int64_t wn_middle_key(wn_key_range range) {
    return range.low + (int64_t)(((uint64_t)range.high - (uint64_t)range.low) / 2);
}

typedef struct wn_kth_kernels {
    /* Gives `keys` those of as many values, in ascending order with NaN last. They may replace the values. */
    void (*make)(wn_keys keys, const void *values, wn_dtype dtype);
    int64_t (*count_in)(wn_keys keys, wn_key_range range);
    /* Copies the keys that are in the range, and says how many they are. */
    int64_t (*keep)(void *to, wn_keys keys, wn_key_range range);
    /* The bracket, of a single key, around the key of that rank. */
    wn_bracket (*bisect)(wn_keys keys, int64_t rank);
    /* Where the key comes for the time number `rank`, from 0, which it must. */
    int64_t (*find)(wn_keys keys, int64_t key, int64_t rank);
} wn_kth_kernels;

extern const wn_kth_kernels wn_kth_portable, wn_kth_avx2;

/* The backend's `sort`, ascending, when it keeps only the k-th of each row. */
bool wn_find_kth(wn_context *cx, const wn_array *values, const wn_array *positions, const wn_array *in);

#endif

/* Keys: signed integers that compare as the values they stand for, so that one integer loop orders every
 * dtype. `dtype` is float32, int32 (narrow keys), float64 or int64, and is meant to be a constant. */
#ifndef WN_CPU_SORT_ORDER_KEY_H
#define WN_CPU_SORT_ORDER_KEY_H

#include "core/convert.h"

/* `flip` is 0, or -1 to reverse the order. NaN's key is the highest, or with `nan_flip` -1 the lowest. */
typedef struct wn_ordering {
    int32_t flip, nan_flip;
} wn_ordering;

/* Negative floats count downwards. Doing this twice gives the bits back. */
WN_SHARED int32_t wn_straighten_narrow(int32_t bits) {
    return bits ^ (int32_t)((uint32_t)(bits >> 31) >> 1);
}

WN_SHARED int64_t wn_straighten_wide(int64_t bits) {
    return bits ^ (bits < 0 ? INT64_MAX : 0);
}

/* With `one_zero`, -0.0 has the key of 0.0. Masks pick NaN's key, since a branch would stop vectorising. */
WN_SHARED int32_t wn_narrow_key(const void *values, int64_t i, wn_dtype dtype, wn_ordering ordering,
                                bool one_zero) {
    if (dtype == WN_INT32) return ((const int32_t *)values)[i] ^ ordering.flip;
    float value = ((const float *)values)[i];
    int32_t key = wn_straighten_narrow((int32_t)wn_float_bits(one_zero ? value + 0.0F : value));
    int32_t is_nan = -(int32_t)(value != value);
    return ((key ^ ordering.flip) & ~is_nan) | ((INT32_MAX ^ ordering.nan_flip) & is_nan);
}

WN_SHARED int64_t wn_key_of(const void *values, int64_t i, wn_dtype dtype, wn_ordering ordering,
                            bool one_zero) {
    if (wn_width(dtype) == 4) return wn_narrow_key(values, i, dtype, ordering, one_zero);
    if (dtype == WN_INT64) return ((const int64_t *)values)[i] ^ ordering.flip;
    double value = ((const double *)values)[i], plain = one_zero ? value + 0.0 : value;
    int64_t bits;
    memcpy(&bits, &plain, sizeof bits);
    int64_t is_nan = -(int64_t)(value != value);
    return ((wn_straighten_wide(bits) ^ ordering.flip) & ~is_nan) |
           ((INT64_MAX ^ ordering.nan_flip) & is_nan);
}

/* The dtype in which values of any dtype are keyed. */
WN_SHARED wn_dtype wn_keyed_dtype(wn_dtype dtype) {
    return dtype == WN_BOOL ? WN_INT32 : wn_compute_dtype(dtype);
}

#endif

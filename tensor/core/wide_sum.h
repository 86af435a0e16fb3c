/* How a scatter's sums stay accurate, for the CPU and for CUDA. Floats of up to 32 bits are added in a
 * double. A float64 has a second double for the rounding errors, and an integer mean a second word for the
 * carries. */
#ifndef WN_CORE_WIDE_SUM_H
#define WN_CORE_WIDE_SUM_H

#include "core/backend.h"

/* The backend's `how` for a scatter that is not a REPLACE, taken apart. */
typedef struct wn_scatter_kind {
    wn_reduction how; /* a row of WN_COMBINERS */
    bool is_mean, includes_self;
} wn_scatter_kind;

WN_SHARED wn_scatter_kind wn_scatter_kind_of(unsigned how) {
    unsigned way = how & ~(unsigned)WN_WITHOUT_SELF;
    wn_scatter_kind kind = {WN_REDUCE_SUM, way == WN_COMBINE_MEAN, way == how};
    if (way == WN_COMBINE_PROD) kind.how = WN_REDUCE_PROD;
    if (way == WN_COMBINE_MIN) kind.how = WN_REDUCE_MIN;
    if (way == WN_COMBINE_MAX) kind.how = WN_REDUCE_MAX;
    return kind;
}

/* Whether combining in the target's own dtype would lose what `sum`, `mean` or `prod` keep. */
WN_SHARED bool wn_scatter_widens(wn_scatter_kind kind, wn_dtype dtype) {
    if (kind.is_mean) return true;
    return wn_is_float(dtype) &&
           (kind.how == WN_REDUCE_SUM || (kind.how == WN_REDUCE_PROD && dtype != WN_FLOAT64));
}

/* Exactly what a + b loses by rounding (Knuth's two-sum). NaN if the sum is not finite. */
WN_SHARED double wn_rounding_error(double a, double b) {
    double sum = a + b, from_b = sum - a;
    return (a - (sum - from_b)) + (b - from_b);
}

/* `sum`, which has lost `error`, plus `last`. */
WN_SHARED double wn_compensated_total(double sum, double error, double last) {
    error += wn_rounding_error(sum, last);
    /* Subtracting +0.0 keeps a total of -0.0, where adding it would not. */
    return fabs(error) < (double)INFINITY ? sum + last - (0.0 - error) : sum + last;
}

/* What the high word of a 128-bit sum gains when `value` is added to its low word. */
WN_SHARED int64_t wn_carry(int64_t low, int64_t value) {
    return ((uint64_t)low + (uint64_t)value < (uint64_t)low) - (value < 0);
}

/* The floor of (the 128-bit sum + last) / count. The count is at most 2^48, so 16-bit digits cannot overflow.
 */
WN_SHARED int64_t wn_floor_mean(int64_t low, int64_t high, int64_t last, int64_t count) {
    high += wn_carry(low, last);
    low = (int64_t)((uint64_t)low + (uint64_t)last);
    if (high == -(low < 0)) return low / count - (low % count < 0);
    uint64_t rest = (uint64_t)((high % count + count) % count), quotient = 0;
    for (int shift = 48; shift >= 0; shift -= 16) {
        rest = rest << 16 | ((uint64_t)low >> shift & 0xFFFF);
        quotient = quotient << 16 | rest / (uint64_t)count;
        rest %= (uint64_t)count;
    }
    return (int64_t)quotient;
}

/* A product starts from the target's own value, so that a zero there is never met by an overflow. */
WN_SHARED double wn_first_factor(wn_scatter_kind kind, wn_dtype dtype, const void *target) {
    return kind.includes_self ? wn_load_real(target, dtype) : wn_real_identity(WN_REDUCE_PROD);
}

/* Adds to the element at `target` a wide sum of `count` terms, or stores their mean or a product. Only a mean
 * needs the count, and only float64 and the integers need `extra`. */
WN_SHARED void wn_settle(wn_scatter_kind kind, wn_dtype dtype, void *target, wn_cell value, wn_cell extra,
                         int64_t count) {
    count += kind.includes_self;
    if (!wn_is_float(dtype)) {
        int64_t self = kind.includes_self ? wn_load_integer(target, dtype) : 0;
        wn_store_integer(target, dtype, wn_floor_mean(value.i64, extra.i64, self, count));
        return;
    }
    if (kind.how == WN_REDUCE_PROD) {
        wn_store_real(target, dtype, value.f64);
        return;
    }
    double self = kind.includes_self ? wn_load_real(target, dtype) : 0;
    double total = dtype == WN_FLOAT64 ? wn_compensated_total(value.f64, extra.f64, self) : value.f64 + self;
    wn_store_real(target, dtype, kind.is_mean ? total / (double)count : total);
}

#endif

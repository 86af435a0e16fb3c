/* The meaning of the reductions, for the CPU and for CUDA. Folds, segments, scans and scatters all take their
 * identity and their combiner from here. A backend may have a faster fold that gives the same result. */
#ifndef WN_CORE_REDUCTION_H
#define WN_CORE_REDUCTION_H

#include "core/convert.h"
#include "core/op_math.h"

/* The reductions that only combine their elements, and so can also scan. A row is X(id, combiner, identity).
 * The combiner is an associative and commutative meaning from core/op_math.h. For integers, an infinite
 * identity stands for the end of their range.
 *
 * Elements are combined in int64, which wraps, if input and output are both integers or bool, and else in
 * double. */
/* clang-format off */
#define WN_COMBINERS(X) \
    X(WN_REDUCE_SUM,       wn_op_add,       0) \
    X(WN_REDUCE_PROD,      wn_op_mul,       1) \
    X(WN_REDUCE_MIN,       wn_op_minimum,   INFINITY) \
    X(WN_REDUCE_MAX,       wn_op_maximum,   -INFINITY) \
    X(WN_REDUCE_LOGSUMEXP, wn_op_logaddexp, -INFINITY)

#define WN_COMBINER_ID(id, combiner, identity) id,
#define WN_COMBINER_CASE(id, combiner, identity) case id: return combiner(a, b);
#define WN_IDENTITY_CASE(id, combiner, identity) case id: return identity;

typedef enum wn_reduction {
    WN_COMBINERS(WN_COMBINER_ID)
    WN_REDUCE_MEAN,
    WN_REDUCE_VAR,    /* the squared deviations over max(0, count - correction) */
    WN_REDUCE_ARGMIN, /* int64: the first such position, row-major over the reduced dimensions, from 1 */
    WN_REDUCE_ARGMAX, /* NaN wins both, as it does MIN and MAX */
    WN_REDUCE_ANY,
    WN_REDUCE_ALL,
    WN_REDUCE_COUNT   /* int64: how many are not zero */
} wn_reduction;
/* clang-format on */

/* The others add up what they make of their elements, or do not combine values at all. */
#define WN_OTHER_REDUCTIONS                                                                                  \
    case WN_REDUCE_MEAN:                                                                                     \
    case WN_REDUCE_VAR:                                                                                      \
    case WN_REDUCE_ARGMIN:                                                                                   \
    case WN_REDUCE_ARGMAX:                                                                                   \
    case WN_REDUCE_ANY:                                                                                      \
    case WN_REDUCE_ALL:                                                                                      \
    case WN_REDUCE_COUNT

WN_SHARED wn_value wn_combined(wn_reduction how, wn_value a, wn_value b) {
    switch (how) {
        WN_COMBINERS(WN_COMBINER_CASE)
    WN_OTHER_REDUCTIONS:
        break;
    }
    return wn_op_add(a, b);
}

WN_SHARED double wn_combined_reals(wn_reduction how, double a, double b) {
    return wn_combined(how, wn_float_value(0, a), wn_float_value(0, b)).d;
}

WN_SHARED int64_t wn_combined_integers(wn_reduction how, int64_t a, int64_t b) {
    return wn_combined(how, wn_integer_value(a), wn_integer_value(b)).i;
}

WN_SHARED double wn_real_identity(wn_reduction how) {
    switch (how) {
        WN_COMBINERS(WN_IDENTITY_CASE)
    WN_OTHER_REDUCTIONS:
        break;
    }
    return 0;
}

WN_SHARED int64_t wn_integer_identity(wn_reduction how) {
    return wn_saturate(wn_real_identity(how), WN_INT64);
}

WN_SHARED wn_scalar wn_identity_in(wn_reduction how, wn_dtype dtype) {
    double real = wn_real_identity(how);
    wn_scalar identity = {wn_is_float(dtype) ? WN_FLOAT64 : WN_INT64, wn_saturate(real, dtype), real};
    return identity;
}

WN_SHARED bool wn_finds_position(wn_reduction how) {
    return how == WN_REDUCE_ARGMIN || how == WN_REDUCE_ARGMAX;
}

/* Whether the result is one of the elements, or its position, so that there must be one. */
WN_SHARED bool wn_picks_element(wn_reduction how) {
    return how == WN_REDUCE_MIN || how == WN_REDUCE_MAX || wn_finds_position(how);
}

WN_SHARED double wn_value_of_empty_segment(wn_reduction how) {
    return wn_picks_element(how) ? 0 : wn_real_identity(how);
}

/* A flag beside a scatter's wn_combine: the old value of an element that is written does not count. */
enum { WN_WITHOUT_SELF = 1 << 8 };

/* A partial LOGSUMEXP, which folds use since a chain of logaddexp is slow and rounds at every link: the
 * largest element, and the sum of exp(element - shift). A NaN reaches the result through the sum. */
typedef struct wn_exp_sum {
    double peak, sum;
} wn_exp_sum;

/* An infinite peak shifts nothing, since inf - inf would be NaN. */
WN_SHARED double wn_exp_shift(double peak) {
    return fabs(peak) < (double)INFINITY ? peak : 0;
}

WN_SHARED wn_exp_sum wn_merge_exp_sums(wn_exp_sum a, wn_exp_sum b) {
    wn_exp_sum high = a.peak < b.peak ? b : a, low = a.peak < b.peak ? a : b;
    high.sum += low.sum * exp(low.peak - wn_exp_shift(high.peak));
    return high;
}

#endif

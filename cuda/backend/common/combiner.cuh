/* The rows of WN_COMBINERS as types, so that a kernel is compiled for each. T is double or int64_t. */
#ifndef WN_CUDA_COMMON_COMBINER_CUH
#define WN_CUDA_COMMON_COMBINER_CUH

#include "core/reduction.h"

#include <type_traits>

template <wn_reduction HOW, class T> struct Combiner {
    using Value = T;
    static constexpr wn_reduction how = HOW;

    static __device__ T identity() {
        if constexpr (std::is_integral_v<T>) {
            return wn_integer_identity(HOW);
        } else {
            return wn_real_identity(HOW);
        }
    }

    static __device__ T combine(T a, T b) {
        if constexpr (std::is_integral_v<T>) {
            return wn_combined_integers(HOW, a, b);
        } else {
            return wn_combined_reals(HOW, a, b);
        }
    }
};

#define WN_TRY_COMBINER(id, combiner, identity)                                                              \
    if (how == (id)) return is_real ? action(Combiner<id, double>()) : action(Combiner<id, int64_t>());

/* Calls `action` with the Combiner of a row. */
template <class Action> bool with_combiner(wn_reduction how, bool is_real, Action action) {
    WN_COMBINERS(WN_TRY_COMBINER)
    return false;
}

#endif

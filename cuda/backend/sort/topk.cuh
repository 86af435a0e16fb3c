/* The first few of each row in sorted order, without sorting the rest. */
#ifndef WN_CUDA_SORT_TOPK_CUH
#define WN_CUDA_SORT_TOPK_CUH

#include "runtime/runtime.cuh"

/* Whether that costs less than a sort. */
inline bool is_worth_selecting(int64_t kept, int64_t length) {
    return kept <= 128 && 2 * kept <= length;
}

/* As the backend's `sort`. */
bool select_first(wn_context *cx, const wn_array *values, const wn_array &positions, const wn_array &in,
                  bool descending);

#endif

/* The scatters that would lose accuracy in the target's own dtype. */
#ifndef WN_CUDA_REDUCE_SCATTER_WIDE_CUH
#define WN_CUDA_REDUCE_SCATTER_WIDE_CUH

#include "core/wide_sum.h"
#include "runtime/runtime.cuh"

bool scatter_widely(wn_context *cx, wn_scatter_kind kind, const wn_array &out, const wn_array &in);

#endif

/* The elementwise kernels, as copies use them. */
#ifndef WN_CUDA_ELEMENTWISE_APPLY_CUH
#define WN_CUDA_ELEMENTWISE_APPLY_CUH

#include "runtime/runtime.cuh"

/* out = in, cast. Integers keep their bits, and floats their values. */
bool convert(wn_context *cx, const wn_array &out, const wn_array &in);

#endif

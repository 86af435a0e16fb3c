/* Softmax, as segments use it. */
#ifndef WN_CUDA_REDUCE_SOFTMAX_CUH
#define WN_CUDA_REDUCE_SOFTMAX_CUH

#include "packed/segments.cuh"

/* Along the first dimension, within each segment. */
bool softmax_within(wn_context *cx, const wn_array &out, const wn_array &in, const Segments &segments,
                    bool logarithm);

#endif

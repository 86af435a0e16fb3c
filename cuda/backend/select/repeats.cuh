/* Which positions of a layout share an address. */
#ifndef WN_CUDA_SELECT_REPEATS_CUH
#define WN_CUDA_SELECT_REPEATS_CUH

#include "runtime/runtime.cuh"

/* Makes `last`, bool of the layout's shape, true at the last position in row-major order to have each
 * address. Its elements are in `flags`. If no two positions can share one, it is a constant. */
bool mark_last_positions(wn_context *cx, const wn_layout &layout, Scratch<uint8_t> *flags, wn_array *last);

#endif

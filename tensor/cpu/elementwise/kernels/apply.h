/* The loops of elementwise operations, over elements that lie side by side. */
#ifndef WN_CPU_ELEMENTWISE_KERNELS_APPLY_H
#define WN_CPU_ELEMENTWISE_KERNELS_APPLY_H

#include "core/op_list.h"
#include "cpu/isa.h"

typedef struct wn_apply_kernels {
    /* Inputs are of `compute`, and so is `out` unless the operation gives bool. `out` may be an input.
     * A result depends on its own inputs alone, never on its neighbours or its position. */
    void (*run)(wn_op op, wn_dtype compute, void *out, const void *const *inputs, int64_t count);
} wn_apply_kernels;

extern const wn_apply_kernels wn_apply_portable, wn_apply_avx2;

#endif

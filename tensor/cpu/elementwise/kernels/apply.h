/* The loops of elementwise operations, over elements that lie side by side. */
#ifndef WN_CPU_ELEMENTWISE_KERNELS_APPLY_H
#define WN_CPU_ELEMENTWISE_KERNELS_APPLY_H

#include "core/op_list.h"
#include "cpu/isa.h"

/* The dtype to run an operation in: that of its inputs, `common`, if they are 8- or 16-bit integers and the
 * result is to be no wider. Wrapping at once gives what wrapping later would, and fills more lanes. */
static inline wn_dtype wn_lane_dtype(wn_op op, wn_dtype compute, wn_dtype common, wn_dtype out) {
    bool is_narrow = compute == WN_INT32 && wn_is_integer(common) && wn_width(common) < 4;
    return is_narrow && (out == common || wn_op_typing(op) == WN_TESTS) ? common : compute;
}

typedef struct wn_apply_kernels {
    /* Inputs are of `compute`, and so is `out` unless the operation gives bool. `out` may be an input.
     * A result depends on its own inputs alone, never on its neighbours or its position. */
    void (*run)(wn_op op, wn_dtype compute, void *out, const void *const *inputs, int64_t count);
} wn_apply_kernels;

extern const wn_apply_kernels wn_apply_portable, wn_apply_avx2;

/* The AVX2 table hands its floats on to this, which says whether it has a loop for the operation. */
bool wn_apply_avx512(wn_op op, wn_dtype compute, void *out, const void *in, int64_t count);

#endif

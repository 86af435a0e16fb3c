/* Integer operations that are much quicker when their second input is the same throughout. */
#ifndef WN_CPU_ELEMENTWISE_KERNELS_BY_CONSTANT_H
#define WN_CPU_ELEMENTWISE_KERNELS_BY_CONSTANT_H

#include "core/op_list.h"

WN_SHARED bool wn_gains_from_constant(wn_op op) {
    return wn_op_typing(op) == WN_DIVIDES || op == WN_OP_LEFT_SHIFT || op == WN_OP_RIGHT_SHIFT;
}

/* Gives what the operation's meaning gives, or does nothing and returns false. For the AVX2 build. */
bool wn_by_constant(wn_op op, wn_dtype dtype, void *out, const void *a, const void *b, int64_t count);

#endif

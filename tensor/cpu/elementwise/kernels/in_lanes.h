/* Some meanings would make the compiler widen every integer to int64. These give the same results in lanes of
 * 32 bits or fewer. */
#ifndef WN_CPU_ELEMENTWISE_KERNELS_IN_LANES_H
#define WN_CPU_ELEMENTWISE_KERNELS_IN_LANES_H

#include "core/op_math.h"

WN_SHARED bool wn_has_lane_form(wn_op op, wn_dtype compute) {
    return wn_is_integer(compute) && compute != WN_INT64 &&
           (op == WN_OP_NEG || op == WN_OP_ABS || op == WN_OP_SIGN || op == WN_OP_LEFT_SHIFT ||
            op == WN_OP_RIGHT_SHIFT || wn_op_typing(op) == WN_DIVIDES);
}

/* A double holds such a quotient closely enough for its whole part to be exact. The divisors 0 and -1 give
 * way to 1, and masks mend the result. */
WN_SHARED int32_t wn_divided_in_lanes(wn_op op, int32_t a, int32_t b) {
    uint32_t is_usual = 0 - (uint32_t)((uint32_t)b + 1 > 1), is_zero = 0 - (uint32_t)(b == 0);
    int32_t divisor = (int32_t)(((uint32_t)b & is_usual) | (1 & ~is_usual));
    int32_t whole = (int32_t)((double)a / divisor), rest = a - whole * divisor;
    int32_t over = op != WN_OP_TRUNC_DIVIDE ? -((rest != 0) & ((rest ^ b) < 0)) : 0;
    if (op == WN_OP_REMAINDER) return rest + (b & over);
    return (int32_t)((((uint32_t)(whole + over) ^ ~is_usual) - ~is_usual) & ~is_zero);
}

WN_SHARED int64_t wn_in_lanes(wn_op op, wn_dtype compute, int32_t a, int32_t b) {
    int64_t negated = -(int64_t)a;
    if (op == WN_OP_NEG) return negated;
    negated = compute == WN_INT8    ? (int8_t)negated
              : compute == WN_INT16 ? (int16_t)negated
                                    : (int32_t)negated;
    if (op == WN_OP_ABS) return wn_is_signed(compute) ? wn_max(a, negated) : a;
    if (op == WN_OP_SIGN) return wn_min(wn_max(a, -1), 1);
    if (op == WN_OP_LEFT_SHIFT) return (int32_t)((uint32_t)a << (b & 31)) & -(int32_t)((uint32_t)b < 32);
    if (op == WN_OP_RIGHT_SHIFT) return a >> ((uint32_t)b < 31 ? (uint32_t)b : 31);
    return wn_divided_in_lanes(op, a, b);
}

#endif

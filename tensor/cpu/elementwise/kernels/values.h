/* Moves elements between memory and the values of core/op_math.h. With a constant `compute`, a loop written
 * with these is a plain typed loop, which the compiler vectorises. */
#ifndef WN_CPU_ELEMENTWISE_KERNELS_VALUES_H
#define WN_CPU_ELEMENTWISE_KERNELS_VALUES_H

#include "core/op_math.h"

/* Before a loop whose output either is an input, element for element, or does not overlap it. */
#ifdef __clang__
#define WN_IN_STEP _Pragma("clang loop interleave(enable)")
#else
#define WN_IN_STEP _Pragma("GCC ivdep")
#endif

WN_SHARED wn_value wn_load_value(wn_dtype compute, const void *from, int64_t k) {
    switch (compute) {
    case WN_BOOL: return wn_integer_value(((const uint8_t *)from)[k] != 0);
    case WN_UINT8: return wn_integer_value(((const uint8_t *)from)[k]);
    case WN_INT8: return wn_integer_value(((const int8_t *)from)[k]);
    case WN_INT16: return wn_integer_value(((const int16_t *)from)[k]);
    case WN_INT32: return wn_integer_value(((const int32_t *)from)[k]);
    case WN_INT64: return wn_integer_value(((const int64_t *)from)[k]);
    case WN_FLOAT32: return wn_float_value(((const float *)from)[k], 0);
    default: return wn_float_value(0, ((const double *)from)[k]);
    }
}

WN_SHARED void wn_store_value(wn_dtype compute, void *to, int64_t k, wn_value value) {
    switch (compute) {
    case WN_BOOL: ((uint8_t *)to)[k] = (uint8_t)value.i != 0; break;
    case WN_UINT8:
    case WN_INT8: ((uint8_t *)to)[k] = (uint8_t)value.i; break;
    case WN_INT16: ((int16_t *)to)[k] = (int16_t)value.i; break;
    case WN_INT32: ((int32_t *)to)[k] = (int32_t)value.i; break;
    case WN_INT64: ((int64_t *)to)[k] = value.i; break;
    case WN_FLOAT32: ((float *)to)[k] = value.f; break;
    default: ((double *)to)[k] = value.d;
    }
}

WN_SHARED bool wn_value_is_true(wn_dtype compute, wn_value value) {
    return compute == WN_FLOAT32 ? value.f != 0 : compute == WN_FLOAT64 ? value.d != 0 : value.i != 0;
}

#endif

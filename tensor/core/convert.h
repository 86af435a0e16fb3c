/* The meaning of every cast, one element at a time. Floats round to nearest even, reaching 16 bits by way of
 * float32; a float saturates into an integer, NaN giving 0; integers wrap; all but zero is true. */
#ifndef WN_CORE_CONVERT_H
#define WN_CORE_CONVERT_H

#include "core/dtype.h"

#include <string.h>

/* Room for one element of any dtype. */
typedef union wn_cell {
    int64_t i64;
    int32_t i32;
    int16_t i16;
    int8_t i8;
    uint8_t u8;
    uint16_t u16;
    float f32;
    double f64;
} wn_cell;

WN_SHARED uint32_t wn_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

WN_SHARED float wn_bits_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

WN_SHARED float wn_from_bfloat16(uint16_t half) {
    return wn_bits_float((uint32_t)half << 16);
}

WN_SHARED uint16_t wn_to_bfloat16(float value) {
    uint32_t bits = wn_float_bits(value);
    uint32_t rounded = bits + 0x7FFF + (bits >> 16 & 1);
    return (uint16_t)((value == value ? rounded : bits | 0x400000) >> 16);
}

WN_SHARED float wn_from_float16(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = half & 0x7FFFU;
    if (magnitude >= 0x7C00) return wn_bits_float(sign | 0x7F800000 | magnitude << 13);
    if (magnitude < 0x400) return wn_bits_float(sign | wn_float_bits((float)magnitude * 0x1p-24F));
    return wn_bits_float(sign | ((magnitude << 13) + ((127 - 15) << 23)));
}

WN_SHARED uint16_t wn_to_float16(float value) {
    uint32_t bits = wn_float_bits(value), sign = bits >> 16 & 0x8000, magnitude = bits & 0x7FFFFFFF;
    if (magnitude > 0x7F800000) return (uint16_t)(sign | 0x7E00 | (magnitude >> 13 & 0x3FF));
    if (magnitude >= 0x47800000) return (uint16_t)(sign | 0x7C00);
    /* Below 2^-14: beside 0.5 a float32's last digit is worth 2^-24, so the addition does the rounding. */
    if (magnitude < 0x38800000)
        return (uint16_t)(sign | (wn_float_bits(wn_bits_float(magnitude) + 0.5F) & 0x7FF));
    return (uint16_t)(sign | (magnitude - ((127 - 15) << 23) + 0xFFF + (magnitude >> 13 & 1)) >> 13);
}

WN_SHARED int64_t wn_saturate(double value, wn_dtype dtype) {
    if (value >= (double)wn_highest(dtype)) return wn_highest(dtype);
    if (value <= (double)wn_lowest(dtype)) return wn_lowest(dtype);
    return value == value ? (int64_t)value : 0;
}

/* For bool and the integer dtypes. */
WN_SHARED int64_t wn_load_integer(const void *position, wn_dtype dtype) {
    switch (dtype) {
    case WN_BOOL: return *(const uint8_t *)position != 0;
    case WN_UINT8: return *(const uint8_t *)position;
    case WN_INT8: return *(const int8_t *)position;
    case WN_INT16: return *(const int16_t *)position;
    case WN_INT32: return *(const int32_t *)position;
    case WN_INT64:
    case WN_FLOAT16:
    case WN_BFLOAT16:
    case WN_FLOAT32:
    case WN_FLOAT64: break;
    }
    return *(const int64_t *)position;
}

WN_SHARED double wn_load_real(const void *position, wn_dtype dtype) {
    switch (dtype) {
    case WN_FLOAT16: return wn_from_float16(*(const uint16_t *)position);
    case WN_BFLOAT16: return wn_from_bfloat16(*(const uint16_t *)position);
    case WN_FLOAT32: return *(const float *)position;
    case WN_FLOAT64: return *(const double *)position;
    case WN_BOOL:
    case WN_UINT8:
    case WN_INT8:
    case WN_INT16:
    case WN_INT32:
    case WN_INT64: break;
    }
    return (double)wn_load_integer(position, dtype);
}

WN_SHARED void wn_store_integer(void *position, wn_dtype dtype, int64_t value) {
    switch (dtype) {
    case WN_BOOL: *(uint8_t *)position = value != 0; return;
    case WN_UINT8:
    case WN_INT8: *(uint8_t *)position = (uint8_t)value; return;
    case WN_INT16: *(int16_t *)position = (int16_t)value; return;
    case WN_INT32: *(int32_t *)position = (int32_t)value; return;
    case WN_INT64: *(int64_t *)position = value; return;
    case WN_FLOAT16: *(uint16_t *)position = wn_to_float16((float)value); return;
    case WN_BFLOAT16: *(uint16_t *)position = wn_to_bfloat16((float)value); return;
    case WN_FLOAT32: *(float *)position = (float)value; return;
    case WN_FLOAT64: break;
    }
    *(double *)position = (double)value;
}

WN_SHARED void wn_store_real(void *position, wn_dtype dtype, double value) {
    switch (dtype) {
    case WN_BOOL: *(uint8_t *)position = value != 0; return;
    case WN_FLOAT16: *(uint16_t *)position = wn_to_float16((float)value); return;
    case WN_BFLOAT16: *(uint16_t *)position = wn_to_bfloat16((float)value); return;
    case WN_FLOAT32: *(float *)position = (float)value; return;
    case WN_FLOAT64: *(double *)position = value; return;
    case WN_UINT8:
    case WN_INT8:
    case WN_INT16:
    case WN_INT32:
    case WN_INT64: break;
    }
    wn_store_integer(position, dtype, wn_saturate(value, dtype));
}

WN_SHARED wn_scalar wn_load_scalar(const void *position, wn_dtype dtype) {
    wn_scalar scalar = {wn_is_float(dtype) ? WN_FLOAT64 : dtype == WN_BOOL ? WN_BOOL : WN_INT64, 0, 0};
    if (wn_is_float(dtype)) {
        scalar.real = wn_load_real(position, dtype);
    } else {
        scalar.integer = wn_load_integer(position, dtype);
    }
    return scalar;
}

WN_SHARED double wn_scalar_real(wn_scalar scalar) {
    return wn_is_float(scalar.dtype) ? scalar.real : (double)scalar.integer;
}

WN_SHARED void wn_store_scalar(void *position, wn_dtype dtype, wn_scalar scalar) {
    if (scalar.dtype == WN_FLOAT64) {
        wn_store_real(position, dtype, scalar.real);
    } else {
        wn_store_integer(position, dtype, scalar.integer);
    }
}

#endif

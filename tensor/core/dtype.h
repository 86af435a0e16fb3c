/* What each dtype is: one row of traits each. Nothing follows from the order of the enum. */
#ifndef WN_CORE_DTYPE_H
#define WN_CORE_DTYPE_H

#include "core/shared.h"
#include "winnow/types.h"

/* The kinds of dtype, and sets of them. Promotion goes from a lesser kind to a greater. */
enum {
    WN_BOOLS = 1,
    WN_INTEGERS = 2,
    WN_FLOATS = 4,
    WN_BITS = WN_BOOLS | WN_INTEGERS,
    WN_NUMBERS = WN_INTEGERS | WN_FLOATS,
    WN_ALL_KINDS = WN_BOOLS | WN_NUMBERS
};

/* A row is X(id, name, kind, width, compute, is_signed, digits). Ten dtypes are stored, but arithmetic is
 * done in four, and in bytes for bool: that is `compute`. `digits` counts an integer's bits without the sign,
 * and a float's significand with its leading one. */
/* clang-format off */
#define WN_DTYPES(X) \
    X(WN_BOOL,     "bool",     WN_BOOLS,    1, WN_BOOL,    false, 1) \
    X(WN_UINT8,    "uint8",    WN_INTEGERS, 1, WN_INT32,   false, 8) \
    X(WN_INT8,     "int8",     WN_INTEGERS, 1, WN_INT32,   true,  7) \
    X(WN_INT16,    "int16",    WN_INTEGERS, 2, WN_INT32,   true,  15) \
    X(WN_INT32,    "int32",    WN_INTEGERS, 4, WN_INT32,   true,  31) \
    X(WN_INT64,    "int64",    WN_INTEGERS, 8, WN_INT64,   true,  63) \
    X(WN_FLOAT16,  "float16",  WN_FLOATS,   2, WN_FLOAT32, true,  11) \
    X(WN_BFLOAT16, "bfloat16", WN_FLOATS,   2, WN_FLOAT32, true,  8) \
    X(WN_FLOAT32,  "float32",  WN_FLOATS,   4, WN_FLOAT32, true,  24) \
    X(WN_FLOAT64,  "float64",  WN_FLOATS,   8, WN_FLOAT64, true,  53)

/* A column is read by a switch, which works on a device too and folds away for a constant. */
#define WN_KIND_CASE(id, name, kind, ...) case id: return kind;
#define WN_WIDTH_CASE(id, name, kind, width, ...) case id: return width;
#define WN_COMPUTE_CASE(id, name, kind, width, compute, ...) case id: return compute;
#define WN_SIGNED_CASE(id, name, kind, width, compute, is_signed, ...) case id: return is_signed;
#define WN_DIGITS_CASE(id, name, kind, width, compute, is_signed, digits) case id: return digits;
/* clang-format on */

WN_SHARED int wn_kind_of(wn_dtype dtype) {
    switch (dtype) { WN_DTYPES(WN_KIND_CASE) }
    return WN_FLOATS;
}

WN_SHARED int wn_width(wn_dtype dtype) {
    switch (dtype) { WN_DTYPES(WN_WIDTH_CASE) }
    return 1;
}

WN_SHARED wn_dtype wn_compute_dtype(wn_dtype dtype) {
    switch (dtype) { WN_DTYPES(WN_COMPUTE_CASE) }
    return dtype;
}

WN_SHARED bool wn_is_signed(wn_dtype dtype) {
    switch (dtype) { WN_DTYPES(WN_SIGNED_CASE) }
    return true;
}

WN_SHARED int wn_digits(wn_dtype dtype) {
    switch (dtype) { WN_DTYPES(WN_DIGITS_CASE) }
    return 1;
}

WN_SHARED bool wn_is_float(wn_dtype dtype) {
    return wn_kind_of(dtype) == WN_FLOATS;
}

WN_SHARED bool wn_is_integer(wn_dtype dtype) {
    return wn_kind_of(dtype) == WN_INTEGERS;
}

/* The bits of which one is set in any element but zero. A float's sign does not count: -0.0 is zero. */
WN_SHARED uint64_t wn_significant_bits(wn_dtype dtype) {
    return UINT64_MAX >> (64 - 8 * wn_width(dtype) + wn_is_float(dtype));
}

/* The range of an integer dtype, or of bool. A float is given int64's. */
WN_SHARED int64_t wn_highest(wn_dtype dtype) {
    return wn_is_float(dtype) ? INT64_MAX : INT64_MAX >> (63 - wn_digits(dtype));
}

WN_SHARED int64_t wn_lowest(wn_dtype dtype) {
    return wn_is_signed(dtype) ? -wn_highest(dtype) - 1 : 0;
}

/* The common dtype of two tensors, as PyTorch has it: the greater kind, then the greater width. Two of one
 * kind and width (uint8 and int8, float16 and bfloat16) take the next width, which holds both. */
WN_SHARED wn_dtype wn_promote(wn_dtype a, wn_dtype b) {
    if (a == b) return a;
    if (wn_kind_of(a) != wn_kind_of(b)) return wn_kind_of(a) > wn_kind_of(b) ? a : b;
    if (wn_width(a) != wn_width(b)) return wn_width(a) > wn_width(b) ? a : b;
    return wn_is_float(a) ? WN_FLOAT32 : WN_INT16;
}

#endif

/* One loop for each way of combining and each dtype. Integers wrap, and every step rounds to the dtype. */
#include "cpu/reduce/kernels/combine.h"

#include "cpu/iterator/kernels/widths.h"

enum { AHEAD_ELEMENTS = 32, AHEAD_ROWS = 4, AHEAD_BYTES = 1024 };

WN_SPECIALISED int64_t combine_integers(wn_combine how, int64_t a, int64_t b) {
    switch (how) {
    case WN_COMBINE_SUM: return (int64_t)((uint64_t)a + (uint64_t)b);
    case WN_COMBINE_PROD: return (int64_t)((uint64_t)a * (uint64_t)b);
    case WN_COMBINE_MIN: return wn_min(a, b);
    default: return wn_max(a, b);
    }
}

WN_SPECIALISED double combine_doubles(wn_combine how, double a, double b) {
    if (how == WN_COMBINE_SUM || how == WN_COMBINE_PROD) return how == WN_COMBINE_SUM ? a + b : a * b;
    return ((how == WN_COMBINE_MIN ? b < a : b > a) | (b != b)) ? b : a;
}

WN_SPECIALISED float combine_floats(wn_combine how, float a, float b) {
    if (how == WN_COMBINE_SUM || how == WN_COMBINE_PROD) return how == WN_COMBINE_SUM ? a + b : a * b;
    return ((how == WN_COMBINE_MIN ? b < a : b > a) | (b != b)) ? b : a;
}

WN_SPECIALISED void combine_one(wn_combine how, wn_dtype dtype, char *to, const char *from) {
    if (dtype == WN_FLOAT64) {
        wn_store_real(to, dtype, combine_doubles(how, wn_load_real(to, dtype), wn_load_real(from, dtype)));
    } else if (wn_is_float(dtype)) {
        wn_store_real(to, dtype,
                      combine_floats(how, (float)wn_load_real(to, dtype), (float)wn_load_real(from, dtype)));
    } else {
        wn_store_integer(to, dtype,
                         combine_integers(how, wn_load_integer(to, dtype), wn_load_integer(from, dtype)));
    }
}

WN_SPECIALISED void combine_row(wn_combine how, wn_dtype dtype, char *to, const char *from, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        combine_one(how, dtype, to + i * wn_width(dtype), from + i * wn_width(dtype));
}

WN_SPECIALISED void combine_rows(wn_combine how, wn_dtype dtype, wn_scattered to, const char *from) {
    int width = wn_width(dtype);
    if (to.bytes == width) {
        for (int64_t i = 0; i < to.count; i++) {
            if (to.is_far && i + AHEAD_ELEMENTS < to.count)
                wn_prefetch(to.base, to.positions[i + AHEAD_ELEMENTS] * to.step);
            combine_one(how, dtype, to.base + to.positions[i] * to.step, from + i * width);
        }
        return;
    }
    for (int64_t i = 0; i < to.count; i++) {
        int64_t ahead = to.is_far && i + AHEAD_ROWS < to.count ? wn_min(to.bytes, AHEAD_BYTES) : 0;
        for (int64_t at = 0; at < ahead; at += WN_CACHE_LINE)
            wn_prefetch(to.base, to.positions[i + AHEAD_ROWS] * to.step + at);
        combine_row(how, dtype, to.base + to.positions[i] * to.step, from + i * to.bytes, to.bytes / width);
    }
}

WN_SPECIALISED void combine_any_dtype(wn_combine how, wn_dtype dtype, const wn_scattered *to,
                                      const char *from) {
    switch (dtype) {
    case WN_BOOL: combine_rows(how, WN_BOOL, *to, from); break;
    case WN_UINT8: combine_rows(how, WN_UINT8, *to, from); break;
    case WN_INT8: combine_rows(how, WN_INT8, *to, from); break;
    case WN_INT16: combine_rows(how, WN_INT16, *to, from); break;
    case WN_INT32: combine_rows(how, WN_INT32, *to, from); break;
    case WN_INT64: combine_rows(how, WN_INT64, *to, from); break;
    case WN_FLOAT16: combine_rows(how, WN_FLOAT16, *to, from); break;
    case WN_BFLOAT16: combine_rows(how, WN_BFLOAT16, *to, from); break;
    case WN_FLOAT32: combine_rows(how, WN_FLOAT32, *to, from); break;
    default: combine_rows(how, WN_FLOAT64, *to, from);
    }
}

static void combine(wn_combine how, wn_dtype dtype, const wn_scattered *to, const char *from) {
    switch (how) {
    case WN_COMBINE_SUM: combine_any_dtype(WN_COMBINE_SUM, dtype, to, from); break;
    case WN_COMBINE_PROD: combine_any_dtype(WN_COMBINE_PROD, dtype, to, from); break;
    case WN_COMBINE_MIN: combine_any_dtype(WN_COMBINE_MIN, dtype, to, from); break;
    default: combine_any_dtype(WN_COMBINE_MAX, dtype, to, from);
    }
}

const wn_combine_kernels WN_BUILT_AS(wn_combine_portable, wn_combine_avx2) = {combine};

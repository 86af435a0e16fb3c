/* One loop for each way of combining and each dtype. Integers wrap, and every step rounds to the dtype. */
#include "cpu/reduce/kernels/combine.h"

#include "cpu/iterator/kernels/widths.h"

enum { AHEAD_ELEMENTS = 32, AHEAD_ROWS = 4, AHEAD_BYTES = 1024 };

WN_SPECIALISED wn_value value_at(wn_dtype dtype, const char *position) {
    if (!wn_is_float(dtype)) return wn_integer_value(wn_load_integer(position, dtype));
    return wn_float_value((float)wn_load_real(position, dtype), wn_load_real(position, dtype));
}

/* Of equal extremes a combiner keeps its second, which is the one that came first. */
WN_SPECIALISED void combine_one(wn_reduction how, wn_dtype dtype, char *to, const char *from) {
    wn_value result = wn_combined(how, value_at(dtype, from), value_at(dtype, to));
    if (wn_is_float(dtype)) {
        wn_store_real(to, dtype, dtype == WN_FLOAT64 ? result.d : result.f);
    } else {
        wn_store_integer(to, dtype, result.i);
    }
}

WN_SPECIALISED void combine_row(wn_reduction how, wn_dtype dtype, char *to, const char *from, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        combine_one(how, dtype, to + i * wn_width(dtype), from + i * wn_width(dtype));
}

WN_SPECIALISED void combine_rows(wn_reduction how, wn_dtype dtype, wn_scattered to, const char *from) {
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

WN_SPECIALISED void combine_any_dtype(wn_reduction how, wn_dtype dtype, const wn_scattered *to,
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
    case WN_FLOAT64: combine_rows(how, WN_FLOAT64, *to, from); break;
    }
}

static void combine(wn_reduction how, wn_dtype dtype, const wn_scattered *to, const char *from) {
    if (how == WN_REDUCE_SUM) combine_any_dtype(WN_REDUCE_SUM, dtype, to, from);
    if (how == WN_REDUCE_PROD) combine_any_dtype(WN_REDUCE_PROD, dtype, to, from);
    if (how == WN_REDUCE_MIN) combine_any_dtype(WN_REDUCE_MIN, dtype, to, from);
    if (how == WN_REDUCE_MAX) combine_any_dtype(WN_REDUCE_MAX, dtype, to, from);
}

const wn_combine_kernels WN_BUILT_AS(wn_combine_portable, wn_combine_avx2) = {combine};

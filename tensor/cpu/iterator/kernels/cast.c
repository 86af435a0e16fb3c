/* One loop for each pair of dtypes, made from core/convert.h. The 16-bit floats go by way of float32. */
#include "cpu/iterator/kernels/cast.h"

#include "core/convert.h"
#include "cpu/iterator/kernels/widths.h"

enum { CHUNK = 512 };

WN_SPECIALISED void saturate_to_int32(int32_t *restrict to, const char *restrict from, wn_dtype dtype,
                                      int64_t count) {
    int64_t i = 0;
#ifdef WN_BUILD_AVX2
    /* The instruction gives the lowest integer for all that does not fit. */
    for (; dtype == WN_FLOAT32 && i + 8 <= count; i += 8) {
        __m256 value = _mm256_loadu_ps((const float *)from + i);
        __m256i whole = _mm256_cvttps_epi32(value) ^ (__m256i)(value >= 0x1p31F);
        _mm256_storeu_si256((void *)(to + i), whole & (__m256i)_mm256_cmp_ps(value, value, _CMP_ORD_Q));
    }
    for (; dtype == WN_FLOAT64 && i + 4 <= count; i += 4) {
        __m256d value = _mm256_loadu_pd((const double *)from + i);
        value = _mm256_min_pd(_mm256_and_pd(value, _mm256_cmp_pd(value, value, _CMP_ORD_Q)),
                              _mm256_set1_pd(INT32_MAX));
        _mm_storeu_si128((void *)(to + i), _mm256_cvttpd_epi32(value));
    }
#endif
    for (; i < count; i++) {
        double value = wn_load_real(from + i * wn_width(dtype), dtype);
        value = value == value ? value : 0;
        value = value > INT32_MIN ? value : INT32_MIN;
        to[i] = (int32_t)(value < INT32_MAX ? value : INT32_MAX);
    }
}

/* By way of int32, the only integer to which AVX2 converts. A chunk that reaches its limits is done again. */
WN_SPECIALISED void saturate(char *restrict to, wn_dtype to_dtype, const char *restrict from,
                             wn_dtype from_dtype, int64_t count) {
    int32_t wholes[CHUNK];
    int32_t low = (int32_t)wn_max(wn_lowest(to_dtype), INT32_MIN);
    int32_t high = (int32_t)wn_min(wn_highest(to_dtype), INT32_MAX);
    for (int64_t n; count > 0; count -= n, to += n * wn_width(to_dtype), from += n * wn_width(from_dtype)) {
        n = wn_min(CHUNK, count);
        int32_t is_at_limit = 0;
        saturate_to_int32(wholes, from, from_dtype, n);
        for (int64_t i = 0; i < n; i++) {
            int32_t raised = wholes[i] > low ? wholes[i] : low;
            wn_store_integer(to + i * wn_width(to_dtype), to_dtype, raised < high ? raised : high);
            is_at_limit |= (wholes[i] == INT32_MIN) | (wholes[i] == INT32_MAX);
        }
        for (int64_t i = 0; to_dtype == WN_INT64 && is_at_limit && i < n; i++)
            ((int64_t *)to)[i] =
                wn_saturate(wn_load_real(from + i * wn_width(from_dtype), from_dtype), to_dtype);
    }
}

/* A byte is the low bits of 2^23 plus itself. Compilers vectorise this, and not the plain conversion. */
WN_SPECIALISED float float_of_byte(uint32_t byte) {
    return wn_bits_float(wn_float_bits(0x1p23F) | byte) - 0x1p23F;
}

WN_SPECIALISED void cast_pair(char *restrict to, wn_dtype to_dtype, const char *restrict from,
                              wn_dtype from_dtype, int64_t count) {
    if (wn_is_float(from_dtype) && wn_is_integer(to_dtype)) {
        if (to_dtype == WN_INT32) {
            saturate_to_int32((int32_t *)to, from, from_dtype, count);
        } else {
            saturate(to, to_dtype, from, from_dtype, count);
        }
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        char *position = to + i * wn_width(to_dtype);
        const char *source = from + i * wn_width(from_dtype);
        if (wn_is_float(from_dtype)) {
            wn_store_real(position, to_dtype, wn_load_real(source, from_dtype));
        } else if (wn_is_float(to_dtype) && (from_dtype == WN_BOOL || from_dtype == WN_UINT8)) {
            wn_store_real(position, to_dtype, float_of_byte((uint32_t)wn_load_integer(source, from_dtype)));
        } else {
            wn_store_integer(position, to_dtype, wn_load_integer(source, from_dtype));
        }
    }
}

WN_SPECIALISED void cast_from(void *to, wn_dtype to_dtype, const void *from, wn_dtype from_dtype,
                              int64_t count) {
    switch (to_dtype) {
    case WN_BOOL: cast_pair(to, WN_BOOL, from, from_dtype, count); break;
    case WN_UINT8: cast_pair(to, WN_UINT8, from, from_dtype, count); break;
    case WN_INT8: cast_pair(to, WN_INT8, from, from_dtype, count); break;
    case WN_INT16: cast_pair(to, WN_INT16, from, from_dtype, count); break;
    case WN_INT32: cast_pair(to, WN_INT32, from, from_dtype, count); break;
    case WN_INT64: cast_pair(to, WN_INT64, from, from_dtype, count); break;
    case WN_FLOAT32: cast_pair(to, WN_FLOAT32, from, from_dtype, count); break;
    case WN_FLOAT64: cast_pair(to, WN_FLOAT64, from, from_dtype, count); break;
    case WN_FLOAT16:
    case WN_BFLOAT16: break; /* these go by way of float32 */
    }
}

static void cast_plain(void *to, wn_dtype to_dtype, const void *from, wn_dtype from_dtype, int64_t count) {
    switch (from_dtype) {
    case WN_BOOL: cast_from(to, to_dtype, from, WN_BOOL, count); break;
    case WN_UINT8: cast_from(to, to_dtype, from, WN_UINT8, count); break;
    case WN_INT8: cast_from(to, to_dtype, from, WN_INT8, count); break;
    case WN_INT16: cast_from(to, to_dtype, from, WN_INT16, count); break;
    case WN_INT32: cast_from(to, to_dtype, from, WN_INT32, count); break;
    case WN_INT64: cast_from(to, to_dtype, from, WN_INT64, count); break;
    case WN_FLOAT32: cast_from(to, to_dtype, from, WN_FLOAT32, count); break;
    case WN_FLOAT64: cast_from(to, to_dtype, from, WN_FLOAT64, count); break;
    case WN_FLOAT16:
    case WN_BFLOAT16: break;
    }
}

static void widen(float *restrict to, const uint16_t *restrict from, wn_dtype dtype, int64_t count) {
    int64_t i = 0;
    if (dtype == WN_BFLOAT16) {
        for (; i < count; i++) to[i] = wn_from_bfloat16(from[i]);
        return;
    }
#ifdef WN_BUILD_AVX2
    for (; i + 8 <= count; i += 8)
        _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(from + i))));
    for (; i < count; i++) to[i] = _cvtsh_ss(from[i]);
#else
    for (; i < count; i++) to[i] = wn_from_float16(from[i]);
#endif
}

static void narrow(uint16_t *restrict to, wn_dtype dtype, const float *restrict from, int64_t count) {
    int64_t i = 0;
    if (dtype == WN_BFLOAT16) {
        for (; i < count; i++) to[i] = wn_to_bfloat16(from[i]);
        return;
    }
#ifdef WN_BUILD_AVX2
    for (; i + 8 <= count; i += 8)
        _mm_storeu_si128((void *)(to + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
#endif
    for (; i < count; i++) to[i] = wn_to_float16(from[i]);
}

static bool is_half(wn_dtype dtype) {
    return dtype == WN_FLOAT16 || dtype == WN_BFLOAT16;
}

static void cast(void *to, wn_dtype to_dtype, const void *from, wn_dtype from_dtype, int64_t count) {
    if (!is_half(to_dtype) && !is_half(from_dtype)) {
        cast_plain(to, to_dtype, from, from_dtype, count);
    } else if (to_dtype == WN_FLOAT32) {
        widen(to, from, from_dtype, count);
    } else if (from_dtype == WN_FLOAT32) {
        narrow(to, to_dtype, from, count);
    } else {
        float floats[CHUNK];
        for (int64_t i = 0; i < count; i += CHUNK) {
            int64_t n = wn_min(CHUNK, count - i);
            cast(floats, WN_FLOAT32, (const char *)from + i * wn_width(from_dtype), from_dtype, n);
            cast((char *)to + i * wn_width(to_dtype), to_dtype, floats, WN_FLOAT32, n);
        }
    }
}

const wn_cast_kernels WN_BUILT_AS(wn_cast_portable, wn_cast_avx2) = {cast};

/* One element in and out of a register, with the meanings of core/convert.h. Float32 arithmetic never passes
 * through a double, which most cards are slow at. */
#ifndef WN_CUDA_COMMON_ELEMENTS_CUH
#define WN_CUDA_COMMON_ELEMENTS_CUH

#include "runtime/runtime.cuh"

#include <type_traits>

/* The card's own conversions, which differ from core/convert.h only in which NaN they give. CUDA's headers
 * for them are slow to compile. */
__device__ inline float from_float16(uint16_t half) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return value;
}

__device__ inline uint16_t to_float16(float value) {
    uint16_t half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
}

__device__ inline uint16_t to_bfloat16(float value) {
#if __CUDA_ARCH__ >= 800
    uint16_t half;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
#else
    return wn_to_bfloat16(value);
#endif
}

/* T is int64_t, float or double; for int64_t the dtype is not a float. */
template <class T> __device__ T load(const void *element, wn_dtype dtype) {
    if constexpr (std::is_integral_v<T>) {
        return (T)wn_load_integer(element, dtype);
    } else {
        if (dtype == WN_FLOAT32) return *(const float *)element;
        if (dtype == WN_FLOAT64) return (T) * (const double *)element;
        if (dtype == WN_FLOAT16) return from_float16(*(const uint16_t *)element);
        if (dtype == WN_BFLOAT16) return wn_from_bfloat16(*(const uint16_t *)element);
        return (T)wn_load_integer(element, dtype);
    }
}

template <class T> __device__ void store(void *element, wn_dtype dtype, T value) {
    if constexpr (std::is_integral_v<T>) {
        wn_store_integer(element, dtype, value);
    } else if (dtype == WN_FLOAT32) {
        *(float *)element = (float)value;
    } else if (dtype == WN_FLOAT16) {
        *(uint16_t *)element = to_float16((float)value);
    } else if (dtype == WN_BFLOAT16) {
        *(uint16_t *)element = to_bfloat16((float)value);
    } else {
        wn_store_real(element, dtype, value);
    }
}

__device__ inline void cast(void *to, wn_dtype to_dtype, const void *from, wn_dtype from_dtype) {
    if (from_dtype == WN_FLOAT64) {
        store(to, to_dtype, *(const double *)from);
    } else if (wn_is_float(from_dtype)) {
        store(to, to_dtype, load<float>(from, from_dtype));
    } else {
        store(to, to_dtype, wn_load_integer(from, from_dtype));
    }
}

__device__ inline uint64_t load_bits(const void *element, int width) {
    if (width == 4) return *(const uint32_t *)element;
    if (width == 1) return *(const uint8_t *)element;
    return width == 2 ? *(const uint16_t *)element : *(const uint64_t *)element;
}

__device__ inline void store_bits(void *element, int width, uint64_t bits) {
    if (width == 4) {
        *(uint32_t *)element = (uint32_t)bits;
    } else if (width == 1) {
        *(uint8_t *)element = (uint8_t)bits;
    } else if (width == 2) {
        *(uint16_t *)element = (uint16_t)bits;
    } else {
        *(uint64_t *)element = bits;
    }
}

__device__ inline wn_cell cell_of(uint64_t bits) {
    wn_cell cell;
    memcpy(&cell, &bits, sizeof cell);
    return cell;
}

template <class T> __device__ T decode(uint64_t bits, wn_dtype dtype) {
    wn_cell cell = cell_of(bits);
    return load<T>(&cell, dtype);
}

/* What the bits of a dtype mean for truth and for order. */
struct Format {
    int width;
    bool is_bool;
    uint64_t all, sign; /* no sign if unsigned */
    uint64_t infinity;  /* 0 unless of floats */

    explicit Format(wn_dtype dtype) : width(wn_width(dtype)), is_bool(dtype == WN_BOOL) {
        all = ~UINT64_C(0) >> (64 - 8 * width);
        sign = wn_is_signed(dtype) ? all / 2 + 1 : 0;
        int fraction_bits = wn_digits(dtype) - 1;
        infinity = wn_is_float(dtype) ? (sign - 1) >> fraction_bits << fraction_bits : 0;
    }

    __device__ bool is_nonzero(uint64_t bits) const {
        return (bits & (infinity ? sign - 1 : all)) != 0;
    }

    /* Keys ascend as values do. Both zeros share one, and every NaN has the largest, `all`. */
    template <class Bits> __device__ Bits key(Bits bits) const {
        Bits top = (Bits)sign;
        if (!infinity) return is_bool ? bits != 0 : bits ^ top;
        Bits magnitude = bits & (top - 1);
        if (magnitude > (Bits)infinity) return (Bits)all;
        return bits & top ? top - magnitude : top + magnitude;
    }

    __device__ uint64_t key_at(const void *element) const {
        return key(load_bits(element, width));
    }

    /* A key by which the least, or the greatest, is the largest, and NaN wins either way. */
    template <class Bits> __device__ Bits merit(Bits bits, bool least) const {
        Bits ascending = key(bits);
        return least && !(infinity && ascending == (Bits)all) ? (Bits)all - ascending : ascending;
    }
};

#endif

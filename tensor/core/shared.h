/* Marks the inline functions that define a meaning once for the CPU and for CUDA. */
#ifndef WN_CORE_SHARED_H
#define WN_CORE_SHARED_H

#include <stdint.h>

#ifdef __CUDACC__
#define WN_SHARED __host__ __device__ __forceinline__
#elif defined(__OPTIMIZE__)
#define WN_SHARED static inline __attribute__((always_inline))
#else
/* Unoptimised, every inlined copy keeps all its branches: minutes to compile, and megabytes of stack. */
#define WN_SHARED static inline
#endif

WN_SHARED int wn_popcount(uint64_t word) {
#ifdef __CUDA_ARCH__
    return __popcll(word);
#else
    return __builtin_popcountll(word);
#endif
}

/* A bit for each of eight bytes that is not zero. */
WN_SHARED uint64_t wn_nonzero_bytes(uint64_t bytes) {
    const uint64_t low = UINT64_C(0x7F7F7F7F7F7F7F7F), tops = (((bytes & low) + low) | bytes) & ~low;
    return tops * UINT64_C(0x0002040810204081) >> 56;
}

WN_SHARED int64_t wn_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

WN_SHARED int64_t wn_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* Never negative; 0 only if both are. */
WN_SHARED int64_t wn_gcd(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

/* For a >= 0 and b > 0. */
WN_SHARED int64_t wn_ceil_div(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}

#endif

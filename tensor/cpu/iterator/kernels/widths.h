/* Elements as bits of a width. Callers pass constant widths, so each use compiles to one instruction. */
#ifndef WN_CPU_ITERATOR_KERNELS_WIDTHS_H
#define WN_CPU_ITERATOR_KERNELS_WIDTHS_H

#include "core/shared.h"

#include <string.h>

#ifdef WN_BUILD_AVX2
#include <immintrin.h>
#endif

#define WN_SPECIALISED WN_SHARED

enum { WN_CACHE_LINE = 64 };

/* A stripe is a long run of addresses. The hardware prefetches each by itself, so a core reads a quarter
 * faster from several at once, if they are far enough apart. Prefetching them by hand only slows that. */
enum { WN_STRIPES = 4, WN_STRIPE_GAP = 16 << 10 };

/* Rows of several narrow elements move as one lane, so a lane need not be aligned. */
typedef uint16_t wn_loose16 __attribute__((aligned(1)));
typedef uint32_t wn_loose32 __attribute__((aligned(1)));
typedef uint64_t wn_loose64 __attribute__((aligned(1)));

WN_SPECIALISED uint64_t wn_lane(const void *from, int64_t i, int width) {
    switch (width) {
    case 1: return ((const uint8_t *)from)[i];
    case 2: return ((const wn_loose16 *)from)[i];
    case 4: return ((const wn_loose32 *)from)[i];
    default: return ((const wn_loose64 *)from)[i];
    }
}

WN_SPECIALISED void wn_set_lane(void *to, int64_t i, int width, uint64_t bits) {
    switch (width) {
    case 1: ((uint8_t *)to)[i] = (uint8_t)bits; break;
    case 2: ((wn_loose16 *)to)[i] = (uint16_t)bits; break;
    case 4: ((wn_loose32 *)to)[i] = (uint32_t)bits; break;
    default: ((wn_loose64 *)to)[i] = bits;
    }
}

/* An element repeated through 64 bits. */
WN_SPECIALISED uint64_t wn_repeated(const void *value, int width) {
    switch (width) {
    case 1: return wn_lane(value, 0, 1) * UINT64_C(0x0101010101010101);
    case 2: return wn_lane(value, 0, 2) * UINT64_C(0x0001000100010001);
    case 4: return wn_lane(value, 0, 4) * UINT64_C(0x0000000100000001);
    default: return wn_lane(value, 0, 8);
    }
}

/* GCC would split a memcpy of this size in two. */
WN_SPECIALISED void wn_move32(void *to, const void *from) {
    typedef char bytes32 __attribute__((vector_size(32), aligned(1)));
    *(bytes32 *)to = *(const bytes32 *)from;
}

/* Copies to one aligned cache line, past the cache where that can be done. */
WN_SPECIALISED void wn_bypass_line(char *to, const char *from) {
#ifdef WN_BUILD_AVX2
    _mm256_stream_si256((void *)to, _mm256_loadu_si256((const void *)from));
    _mm256_stream_si256((void *)(to + 32), _mm256_loadu_si256((const void *)(from + 32)));
#else
    memcpy(to, from, WN_CACHE_LINE);
#endif
}

/* By way of an integer, since the address may be outside the array. */
WN_SPECIALISED void wn_prefetch(const void *base, int64_t bytes) {
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)bytes));
}

/* More of these can be in flight at once. */
WN_SPECIALISED void wn_prefetch_second_level(const void *base, int64_t bytes) {
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)bytes), 0, 2);
}

#endif

/* AVX-512's intrinsics, or SIMDe's with plain loops for those that it lacks. */
#ifndef WN_CPU_AVX512_H
#define WN_CPU_AVX512_H

#include "cpu/iterator/kernels/widths.h"

#include <stdbool.h>

#ifdef WN_SIMDE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512/blend.h>
#include <simde/x86/avx512/cast.h>
#include <simde/x86/avx512/compress.h>
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/fmadd.h>
#include <simde/x86/avx512/loadu.h>
#include <simde/x86/avx512/max.h>
#include <simde/x86/avx512/mov.h>
#include <simde/x86/avx512/mov_mask.h>
#include <simde/x86/avx512/multishift.h>
#include <simde/x86/avx512/permutex2var.h>
#include <simde/x86/avx512/permutexvar.h>
#include <simde/x86/avx512/set1.h>
#include <simde/x86/avx512/setzero.h>
#include <simde/x86/avx512/storeu.h>
#include <simde/x86/avx512/test.h>
#include <simde/x86/avx512/unpackhi.h>
#include <simde/x86/avx512/unpacklo.h>

static inline __m512i wn_route_lanes(__m512i to, uint64_t mask, __m512i from, int width, bool expands) {
    for (int lane = 0, rank = 0; lane < 64 / width; lane++) {
        if (!(mask >> lane & 1)) continue;
        wn_set_lane(&to, expands ? lane : rank, width, wn_lane(&from, expands ? rank : lane, width));
        rank++;
    }
    return to;
}

static inline void *wn_copy_lanes(void *to, uint64_t mask, const void *from, int width) {
    for (; mask; mask &= mask - 1)
        wn_set_lane(to, __builtin_ctzll(mask), width, wn_lane(from, __builtin_ctzll(mask), width));
    return to;
}

static inline __m512 wn_widen_halves(__m256i halves) {
    __m256 parts[] = {_mm256_cvtph_ps(_mm256_castsi256_si128(halves)),
                      _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1))};
    return _mm512_loadu_ps(parts);
}

typedef uint16_t wn_sixteen_shorts __attribute__((vector_size(32)));
typedef int32_t wn_sixteen_ints __attribute__((vector_size(64)));

/* NOLINTBEGIN(bugprone-reserved-identifier) */
#define _mm512_mask_compress_epi8(to, mask, from) wn_route_lanes(to, mask, from, 1, false)
#define _mm512_mask_compress_epi16(to, mask, from) wn_route_lanes(to, mask, from, 2, false)
#define _mm512_mask_expand_epi8(to, mask, from) wn_route_lanes(to, mask, from, 1, true)
#define _mm512_mask_expand_epi16(to, mask, from) wn_route_lanes(to, mask, from, 2, true)
#define _mm512_mask_expand_epi32(to, mask, from) wn_route_lanes(to, mask, from, 4, true)
#define _mm512_mask_expand_epi64(to, mask, from) wn_route_lanes(to, mask, from, 8, true)
#define _mm512_maskz_loadu_epi8(mask, from) (*(__m512i *)wn_copy_lanes((__m512i[1]){0}, mask, from, 1))
#define _mm256_maskz_loadu_epi16(mask, from) (*(__m256i *)wn_copy_lanes((__m256i[1]){0}, mask, from, 2))
#define _mm512_maskz_loadu_ps(mask, from) (*(__m512 *)wn_copy_lanes((__m512[1]){0}, mask, from, 4))
#define _mm512_mask_storeu_ps(to, mask, from) wn_copy_lanes(to, mask, (__m512[]){from}, 4)
#define _mm512_extractf32x8_ps(from, half) (((const __m256 *)(__m512[]){from})[half])
#define _mm512_cvtph_ps(from) wn_widen_halves(from)
#define _mm512_cvtepu16_epi32(from) __builtin_convertvector((wn_sixteen_shorts)(from), wn_sixteen_ints)
#define _mm512_cvtepi32_ps(from) __builtin_convertvector((wn_sixteen_ints)(from), __m512)
/* NOLINTEND(bugprone-reserved-identifier) */
#endif

#endif

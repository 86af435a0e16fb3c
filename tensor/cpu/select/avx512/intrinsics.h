/* AVX-512's intrinsics, or SIMDe's with plain loops for those that it lacks. */
#ifndef WN_CPU_SELECT_AVX512_INTRINSICS_H
#define WN_CPU_SELECT_AVX512_INTRINSICS_H

#include "cpu/iterator/kernels/widths.h"

#include <stdbool.h>

#ifdef WN_SIMDE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512/add.h>
#include <simde/x86/avx512/compress.h>
#include <simde/x86/avx512/loadu.h>
#include <simde/x86/avx512/mov.h>
#include <simde/x86/avx512/set1.h>
#include <simde/x86/avx512/storeu.h>
#include <simde/x86/avx512/test.h>

static inline __m512i wn_route_lanes(__m512i to, uint64_t mask, __m512i from, int width, bool expands) {
    for (int lane = 0, rank = 0; lane < 64 / width; lane++) {
        if (!(mask >> lane & 1)) continue;
        wn_set_lane(&to, expands ? lane : rank, width, wn_lane(&from, expands ? rank : lane, width));
        rank++;
    }
    return to;
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
#define _mm512_mask_compress_epi8(to, mask, from) wn_route_lanes(to, mask, from, 1, false)
#define _mm512_mask_compress_epi16(to, mask, from) wn_route_lanes(to, mask, from, 2, false)
#define _mm512_mask_expand_epi8(to, mask, from) wn_route_lanes(to, mask, from, 1, true)
#define _mm512_mask_expand_epi16(to, mask, from) wn_route_lanes(to, mask, from, 2, true)
#define _mm512_mask_expand_epi32(to, mask, from) wn_route_lanes(to, mask, from, 4, true)
#define _mm512_mask_expand_epi64(to, mask, from) wn_route_lanes(to, mask, from, 8, true)
/* NOLINTEND(bugprone-reserved-identifier) */
#endif

#endif

/* The steps of bit_loops.h: with AVX2, shuffles from a table for eight bits at a time; else branch-free C. */
#include "cpu/select/kernels/bit_loops.h"
#include "cpu/select/kernels/position_loops.h"
#include "cpu/select/shuffles.h"

WN_SPECIALISED int overrun(int width) {
    (void)width;
    return 8;
}

#ifdef WN_BUILD_AVX2

WN_SPECIALISED int walk_limit(void) {
    return 0;
}

WN_SPECIALISED __m256i load(const char *from) {
    return _mm256_loadu_si256((const void *)from);
}

WN_SPECIALISED __m128i load16(const void *from) {
    return _mm_loadu_si128(from);
}

WN_SPECIALISED __m128i load8(const void *from) {
    return _mm_loadl_epi64(from);
}

/* A bit for each lane of a vector that is zero; for 2 bytes, of two vectors. */
WN_SPECIALISED uint32_t zero_lanes(const char *values, int width, __m256i significant) {
    __m256i zero = _mm256_setzero_si256(), first = _mm256_and_si256(load(values), significant);
    switch (width) {
    case 1: return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(load(values), zero));
    case 4: return (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(first, zero)));
    case 8: return (uint32_t)_mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpeq_epi64(first, zero)));
    default: break;
    }
    __m256i both = _mm256_packs_epi16(first, _mm256_and_si256(load(values + 32), significant));
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_permute4x64_epi64(both, 0xD8), zero));
}

WN_SPECIALISED uint64_t pack_word(const char *values, int width, uint64_t significant) {
    __m256i wide = _mm256_set1_epi64x((int64_t)wn_repeated(&significant, width));
    uint64_t zeros = 0;
    for (int i = 0; i < 64; i += width == 2 ? 32 : 32 / width)
        zeros |= (uint64_t)zero_lanes(values + i * width, width, wide) << i;
    return ~zeros;
}

WN_SPECIALISED int lanes_per_step(int width) {
    return width == 8 ? 4 : 8;
}

/* For widths 4 and 8. The sign of a lane tells that the pattern leaves it out. */
WN_SPECIALISED __m256i permutation(const wn_shuffles *table, unsigned pattern, int width) {
    return _mm256_cvtepi8_epi32(load8(width == 4 ? table->singles[pattern] : table->pairs[pattern]));
}

WN_SPECIALISED void compress_word(char *dense, const char *spaced, uint64_t word, int width) {
    const int lanes = lanes_per_step(width);
#pragma GCC unroll 16
    for (int i = 0; i < 64; i += lanes) {
        unsigned pattern = word >> i & ((1U << lanes) - 1);
        const char *from = spaced + i * width;
        if (width == 1) {
            _mm_storel_epi64((void *)dense,
                             _mm_shuffle_epi8(load8(from), load8(wn_compressing.singles[pattern])));
        } else if (width == 2) {
            _mm_storeu_si128((void *)dense,
                             _mm_shuffle_epi8(load16(from), load16(wn_compressing.pairs[pattern])));
        } else {
            __m256i order = permutation(&wn_compressing, pattern, width);
            _mm256_storeu_si256((void *)dense, _mm256_permutevar8x32_epi32(load(from), order));
        }
        dense += (int64_t)wn_popcount(pattern) * width;
    }
}

WN_SPECIALISED void expand_word(char *spaced, const char *dense, uint64_t word, int width) {
    const int lanes = lanes_per_step(width);
#pragma GCC unroll 16
    for (int i = 0; i < 64; i += lanes) {
        unsigned pattern = word >> i & ((1U << lanes) - 1);
        void *to = spaced + i * width;
        if (width == 1) {
            __m128i order = load8(wn_expanding.singles[pattern]);
            _mm_storel_epi64(to, _mm_blendv_epi8(_mm_shuffle_epi8(load8(dense), order), load8(to), order));
        } else if (width == 2) {
            __m128i order = load16(wn_expanding.pairs[pattern]);
            _mm_storeu_si128(to, _mm_blendv_epi8(_mm_shuffle_epi8(load16(dense), order), load16(to), order));
        } else {
            __m256i order = permutation(&wn_expanding, pattern, width);
            __m256 values = _mm256_permutevar8x32_ps(_mm256_castsi256_ps(load(dense)), order);
            __m256 old = _mm256_castsi256_ps(load(to));
            _mm256_storeu_si256(
                to, _mm256_castps_si256(_mm256_blendv_ps(values, old, _mm256_castsi256_ps(order))));
        }
        dense += (int64_t)wn_popcount(pattern) * width;
    }
}

/* All ones in the lanes of one vector whose bits are set. */
WN_SPECIALISED __m256i lane_mask(uint64_t bits, int width) {
    __m256i own, all;
    switch (width) {
    case 1:
        own = _mm256_set1_epi64x((int64_t)UINT64_C(0x8040201008040201));
        all = _mm256_shuffle_epi8(
            _mm256_set1_epi32((int)bits),
            _mm256_setr_epi64x(0, 0x0101010101010101, 0x0202020202020202, 0x0303030303030303));
        return _mm256_cmpeq_epi8(_mm256_and_si256(all, own), own);
    case 2:
        own = _mm256_setr_epi16(1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384,
                                INT16_MIN);
        return _mm256_cmpeq_epi16(_mm256_and_si256(_mm256_set1_epi16((short)bits), own), own);
    default:
        own = width == 4 ? _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128)
                         : _mm256_setr_epi32(1, 1, 2, 2, 4, 4, 8, 8);
        return _mm256_cmpeq_epi32(_mm256_and_si256(_mm256_set1_epi32((int)bits), own), own);
    }
}

/* A blend, because AMD's masked stores are slow and none exists for narrow lanes. */
WN_SPECIALISED void fill_word(char *spaced, uint64_t pattern, uint64_t word, int width) {
    __m256i value = _mm256_set1_epi64x((int64_t)pattern);
#pragma GCC unroll 16
    for (int i = 0; i < 64; i += 32 / width) {
        char *to = spaced + i * width;
        _mm256_storeu_si256((void *)to, _mm256_blendv_epi8(load(to), value, lane_mask(word >> i, width)));
    }
}

#else

/* A walk mispredicts one branch a word, so it wins until the word is nearly full. */
WN_SPECIALISED int walk_limit(void) {
    return 56;
}

WN_SPECIALISED uint64_t pack_word(const char *values, int width, uint64_t significant) {
    return pack_some(values, 64, width, significant);
}

WN_SPECIALISED void compress_word(char *dense, const char *spaced, uint64_t word, int width) {
    for (int i = 0; i < 64; i++, word >>= 1) {
        wn_set_lane(dense, 0, width, wn_lane(spaced, i, width));
        dense += (word & 1) * (unsigned)width;
    }
}

WN_SPECIALISED void expand_word(char *spaced, const char *dense, uint64_t word, int width) {
    for (int i = 0; word; i++, word &= word - 1)
        wn_set_lane(spaced, __builtin_ctzll(word), width, wn_lane(dense, i, width));
}

WN_SPECIALISED void fill_word(char *spaced, uint64_t pattern, uint64_t word, int width) {
    for (; word; word &= word - 1) wn_set_lane(spaced, __builtin_ctzll(word), width, pattern);
}

#endif

const wn_bit_kernels WN_BUILT_AS(wn_bits_portable, wn_bits_avx2) = {
    pack, count_blocks, compress, compress_bypassing, expand, fill, list_positions};

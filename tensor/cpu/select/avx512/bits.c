/* The steps of bit_loops.h with AVX-512. Lanes are compressed in a register, with merge masking, and then
 * stored: on Zen 4 the memory form is microcoded, and zero masking has a false dependency. */
#include "cpu/avx512.h"
#include "cpu/select/kernels/bit_loops.h"
#include "cpu/select/kernels/position_loops.h"

WN_SPECIALISED int overrun(int width) {
    return 64 / width;
}

WN_SPECIALISED int walk_limit(void) {
    return 0;
}

/* The bits of the vector that starts at lane `first` of a word. */
WN_SPECIALISED uint64_t vector_bits(uint64_t word, int first, int width) {
    return word >> first & UINT64_MAX >> (64 - 64 / width);
}

WN_SPECIALISED uint64_t pack_word(const char *values, int width, uint64_t significant) {
    __m512i wide = _mm512_set1_epi64((int64_t)wn_repeated(&significant, width));
    uint64_t word = 0, bits;
    for (int i = 0; i < 64; i += 64 / width) {
        __m512i lanes = _mm512_loadu_si512(values + i * width);
        switch (width) {
        case 1: bits = _mm512_mask_test_epi8_mask(UINT64_MAX, lanes, wide); break;
        case 2: bits = _mm512_mask_test_epi16_mask(UINT32_MAX, lanes, wide); break;
        case 4: bits = _mm512_mask_test_epi32_mask(UINT16_MAX, lanes, wide); break;
        default: bits = _mm512_mask_test_epi64_mask(UINT8_MAX, lanes, wide);
        }
        word |= bits << i;
    }
    return word;
}

WN_SPECIALISED void compress_word(char *dense, const char *spaced, uint64_t word, int width) {
    for (int i = 0; i < 64; i += 64 / width) {
        uint64_t bits = vector_bits(word, i, width);
        __m512i lanes = _mm512_loadu_si512(spaced + i * width);
        switch (width) {
        case 1: lanes = _mm512_mask_compress_epi8(lanes, bits, lanes); break;
        case 2: lanes = _mm512_mask_compress_epi16(lanes, (uint32_t)bits, lanes); break;
        case 4: lanes = _mm512_mask_compress_epi32(lanes, (uint16_t)bits, lanes); break;
        default: lanes = _mm512_mask_compress_epi64(lanes, (uint8_t)bits, lanes);
        }
        _mm512_storeu_si512(dense, lanes);
        dense += (int64_t)wn_popcount(bits) * width;
    }
}

WN_SPECIALISED void expand_word(char *spaced, const char *dense, uint64_t word, int width) {
    for (int i = 0; i < 64; i += 64 / width) {
        uint64_t bits = vector_bits(word, i, width);
        __m512i lanes = _mm512_loadu_si512(spaced + i * width), values = _mm512_loadu_si512(dense);
        switch (width) {
        case 1: lanes = _mm512_mask_expand_epi8(lanes, bits, values); break;
        case 2: lanes = _mm512_mask_expand_epi16(lanes, (uint32_t)bits, values); break;
        case 4: lanes = _mm512_mask_expand_epi32(lanes, (uint16_t)bits, values); break;
        default: lanes = _mm512_mask_expand_epi64(lanes, (uint8_t)bits, values);
        }
        _mm512_storeu_si512(spaced + i * width, lanes);
        dense += (int64_t)wn_popcount(bits) * width;
    }
}

WN_SPECIALISED void fill_word(char *spaced, uint64_t pattern, uint64_t word, int width) {
    __m512i value = _mm512_set1_epi64((int64_t)pattern);
    for (int i = 0; i < 64; i += 64 / width) {
        uint64_t bits = vector_bits(word, i, width);
        __m512i lanes = _mm512_loadu_si512(spaced + i * width);
        switch (width) {
        case 1: lanes = _mm512_mask_mov_epi8(lanes, bits, value); break;
        case 2: lanes = _mm512_mask_mov_epi16(lanes, (uint32_t)bits, value); break;
        case 4: lanes = _mm512_mask_mov_epi32(lanes, (uint16_t)bits, value); break;
        default: lanes = _mm512_mask_mov_epi64(lanes, (uint8_t)bits, value);
        }
        _mm512_storeu_si512(spaced + i * width, lanes);
    }
}

const wn_bit_kernels wn_bits_avx512 = {pack,   count_blocks, compress,      compress_bypassing,
                                       expand, fill,         list_positions};

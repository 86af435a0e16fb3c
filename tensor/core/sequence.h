/* Sequences whose element k depends only on k: ranges, and counter-based random numbers.
 * So any thread or device may make any part of one, and all agree but for the rounding of log, sin and cos.
 */
#ifndef WN_CORE_SEQUENCE_H
#define WN_CORE_SEQUENCE_H

#include "core/convert.h"

#include <math.h>

typedef enum wn_sequence_kind {
    WN_INTEGER_RANGE,  /* first + k * stride */
    WN_REAL_RANGE,     /* start + k * step below `pivot`, and from there on end - (length - 1 - k) * step */
    WN_RANDOM_INTEGER, /* one of the `span` integers from `first`; a span of 0 stands for 2^64 */
    WN_RANDOM_UNIFORM, /* floats in [0, 1) */
    WN_RANDOM_NORMAL   /* floats */
} wn_sequence_kind;

typedef struct wn_sequence {
    wn_sequence_kind kind;
    int64_t first, stride, pivot, length;
    double start, step, end;
    /* Each draw under one seed has its own 2^64 blocks of random bits. */
    uint64_t span, seed, draw;
} wn_sequence;

typedef struct wn_random_block {
    uint32_t words[4];
} wn_random_block;

/* Philox4x32-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3" (2011). */
enum { WN_PHILOX_ROUNDS = 10 };
#define WN_PHILOX_FACTOR_0 UINT32_C(0xD2511F53)
#define WN_PHILOX_FACTOR_1 UINT32_C(0xCD9E8D57)
#define WN_PHILOX_KEY_STEP_0 UINT32_C(0x9E3779B9)
#define WN_PHILOX_KEY_STEP_1 UINT32_C(0xBB67AE85)

WN_SHARED wn_random_block wn_philox(uint64_t seed, uint64_t draw, uint64_t block) {
    uint32_t a = (uint32_t)block, b = (uint32_t)(block >> 32), c = (uint32_t)draw, d = (uint32_t)(draw >> 32);
    uint32_t key_0 = (uint32_t)seed, key_1 = (uint32_t)(seed >> 32);
    for (int pass = 0; pass < WN_PHILOX_ROUNDS; pass++) {
        uint64_t left = (uint64_t)WN_PHILOX_FACTOR_0 * a, right = (uint64_t)WN_PHILOX_FACTOR_1 * c;
        a = (uint32_t)(right >> 32) ^ b ^ key_0;
        b = (uint32_t)right;
        c = (uint32_t)(left >> 32) ^ d ^ key_1;
        d = (uint32_t)left;
        key_0 += WN_PHILOX_KEY_STEP_0;
        key_1 += WN_PHILOX_KEY_STEP_1;
    }
    wn_random_block result = {{a, b, c, d}};
    return result;
}

WN_SHARED uint64_t wn_join_words(uint32_t low, uint32_t high) {
    return (uint64_t)high << 32 | low;
}

WN_SHARED uint64_t wn_high_product(uint64_t a, uint64_t b) {
#ifdef __CUDA_ARCH__
    return __umul64hi(a, b);
#else
    return (uint64_t)((__uint128_t)a * b >> 64);
#endif
}

/* Scales a whole block, a 128-bit fraction, by the span: no value's chance is off by over 2^-64 of itself. */
WN_SHARED int64_t wn_random_integer(const wn_sequence *sequence, const uint32_t *words) {
    uint64_t low = wn_join_words(words[0], words[1]), high = wn_join_words(words[2], words[3]);
    uint64_t span = sequence->span, middle = high * span;
    uint64_t position = wn_high_product(high, span) + (middle + wn_high_product(low, span) < middle);
    return (int64_t)((uint64_t)sequence->first + (span ? position : high));
}

/* 24 random bits, rounded down to the dtype. So none reaches 1, and a share t of them is below each t that
 * the dtype holds, however small. */
WN_SHARED float wn_uniform_float(uint32_t word, wn_dtype dtype) {
    uint32_t kept = dtype == WN_BFLOAT16 ? 0xFFFF0000 : dtype == WN_FLOAT16 ? 0xFFFFE000 : 0xFFFFFFFF;
    return wn_bits_float(wn_float_bits((float)(int32_t)(word >> 8) * 0x1p-24F) & kept);
}

WN_SHARED double wn_uniform_double(uint64_t bits) {
    return (double)(int64_t)(bits >> 11) * 0x1p-53;
}

/* Box and Muller: a level in (0, 1] and an angle give the two normal numbers r cos(angle) and r sin(angle),
 * where r = sqrt(-2 log(level)). */
#define WN_TURN 6.28318530717958647692

WN_SHARED float wn_level_float(uint32_t word) {
    return ((float)(int32_t)(word >> 1) + 0.5F) * 0x1p-31F;
}

WN_SHARED float wn_angle_float(uint32_t word) {
    return wn_uniform_float(word, WN_FLOAT32) * (float)WN_TURN;
}

WN_SHARED double wn_level_double(uint64_t bits) {
    return 1 - wn_uniform_double(bits);
}

WN_SHARED double wn_angle_double(uint64_t bits) {
    return wn_uniform_double(bits) * WN_TURN;
}

/* Four to a block. */
WN_SHARED float wn_random_float(const wn_sequence *sequence, int64_t k, wn_dtype dtype) {
    wn_random_block block = wn_philox(sequence->seed, sequence->draw, (uint64_t)k / 4);
    uint32_t even = k & 2 ? block.words[2] : block.words[0], odd = k & 2 ? block.words[3] : block.words[1];
    if (sequence->kind == WN_RANDOM_UNIFORM) return wn_uniform_float(k & 1 ? odd : even, dtype);
    float angle = wn_angle_float(odd);
    return sqrtf(-2 * logf(wn_level_float(even))) * (k & 1 ? sinf(angle) : cosf(angle));
}

/* Two to a block. */
WN_SHARED double wn_random_double(const wn_sequence *sequence, int64_t k) {
    wn_random_block block = wn_philox(sequence->seed, sequence->draw, (uint64_t)k / 2);
    uint64_t even = wn_join_words(block.words[0], block.words[1]);
    uint64_t odd = wn_join_words(block.words[2], block.words[3]);
    if (sequence->kind == WN_RANDOM_UNIFORM) return wn_uniform_double(k & 1 ? odd : even);
    double angle = wn_angle_double(odd);
    return sqrt(-2 * log(wn_level_double(even))) * (k & 1 ? sin(angle) : cos(angle));
}

WN_SHARED int64_t wn_integer_range_at(const wn_sequence *sequence, int64_t k) {
    return (int64_t)((uint64_t)sequence->first + (uint64_t)k * (uint64_t)sequence->stride);
}

WN_SHARED double wn_real_range_at(const wn_sequence *sequence, int64_t k) {
    if (k < sequence->pivot) return sequence->start + (double)k * sequence->step;
    return sequence->end - (double)(sequence->length - 1 - k) * sequence->step;
}

/* Stores element k, counted from 0. This is the definition; the CPU computes the same a tile at a time. */
WN_SHARED void wn_sequence_store(const wn_sequence *sequence, int64_t k, void *position, wn_dtype dtype) {
    if (sequence->kind == WN_INTEGER_RANGE) {
        wn_store_integer(position, dtype, wn_integer_range_at(sequence, k));
    } else if (sequence->kind == WN_REAL_RANGE) {
        wn_store_real(position, dtype, wn_real_range_at(sequence, k));
    } else if (sequence->kind == WN_RANDOM_INTEGER) {
        wn_random_block block = wn_philox(sequence->seed, sequence->draw, (uint64_t)k);
        wn_store_integer(position, dtype, wn_random_integer(sequence, block.words));
    } else if (dtype == WN_FLOAT64) {
        wn_store_real(position, dtype, wn_random_double(sequence, k));
    } else {
        wn_store_real(position, dtype, wn_random_float(sequence, k, dtype));
    }
}

#endif

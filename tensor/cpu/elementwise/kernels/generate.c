/* wn_sequence_store, split into passes over a tile that each vectorise. */
#include "cpu/elementwise/kernels/generate.h"

#include "cpu/elementwise/kernels/apply.h"
#include "cpu/elementwise/kernels/values.h"

#ifdef WN_BUILD_AVX2
#include <immintrin.h>
#endif

enum { BLOCK_WORDS = 4 };

#ifdef WN_BUILD_AVX2
enum { BLOCKS_AT_ONCE = 4 };

/* wn_philox, with each word in the low half of a 64-bit lane; the high halves never matter. The lanes hold
 * blocks 0, 2, 1 and 3, which the final interleaving puts in order. */
WN_SHARED void draw_blocks(uint64_t seed, uint64_t draw, uint64_t block, uint32_t *words) {
    __m256i a = _mm256_add_epi64(_mm256_set1_epi64x((int64_t)block), _mm256_setr_epi64x(0, 2, 1, 3));
    __m256i c = _mm256_set1_epi64x((int64_t)draw), b = _mm256_srli_epi64(a, 32), d = _mm256_srli_epi64(c, 32);
    uint32_t key_0 = (uint32_t)seed, key_1 = (uint32_t)(seed >> 32);
    for (int pass = 0; pass < WN_PHILOX_ROUNDS; pass++) {
        __m256i left = _mm256_mul_epu32(a, _mm256_set1_epi64x(WN_PHILOX_FACTOR_0));
        __m256i right = _mm256_mul_epu32(c, _mm256_set1_epi64x(WN_PHILOX_FACTOR_1));
        a = _mm256_srli_epi64(right, 32) ^ (b ^ _mm256_set1_epi64x(key_0));
        b = right;
        c = _mm256_srli_epi64(left, 32) ^ (d ^ _mm256_set1_epi64x(key_1));
        d = left;
        key_0 += WN_PHILOX_KEY_STEP_0;
        key_1 += WN_PHILOX_KEY_STEP_1;
    }
    __m256i low = _mm256_blend_epi32(a, _mm256_slli_epi64(b, 32), 0xAA);
    __m256i high = _mm256_blend_epi32(c, _mm256_slli_epi64(d, 32), 0xAA);
    _mm256_storeu_si256((__m256i *)words, _mm256_unpacklo_epi64(low, high));
    _mm256_storeu_si256((__m256i *)words + 1, _mm256_unpackhi_epi64(low, high));
}
#else
enum { BLOCKS_AT_ONCE = 1 };

WN_SHARED void draw_blocks(uint64_t seed, uint64_t draw, uint64_t block, uint32_t *words) {
    wn_random_block drawn = wn_philox(seed, draw, block);
    memcpy(words, drawn.words, sizeof drawn.words);
}
#endif

/* The random words of `count` elements that take `share` of them each. */
static void draw_words(const wn_sequence *sequence, int64_t first, int count, int share, uint32_t *words) {
    uint64_t seed = sequence->seed, draw = sequence->draw, start = (uint64_t)first * share / BLOCK_WORDS;
    int64_t blocks = wn_ceil_div((int64_t)count * share, BLOCK_WORDS), done = 0;
    do {
        draw_blocks(seed, draw, start + done, words + done * BLOCK_WORDS);
        done += BLOCKS_AT_ONCE;
    } while (done < blocks);
}

static void transform(wn_op op, wn_dtype compute, void *out, const void *in, int count) {
    WN_BUILT_AS(wn_apply_portable, wn_apply_avx2).run(op, compute, out, &in, count);
}

WN_SHARED void make_normal(wn_dtype compute, const uint32_t *words, int64_t pairs, wn_tile *out) {
    wn_tile levels, angles, sines;
    if (pairs < 1) return; /* so the compiler sees that the tiles get set */
    for (int64_t p = 0; p < pairs; p++) {
        if (compute == WN_FLOAT32) {
            levels.f32[p] = wn_level_float(words[2 * p]);
            angles.f32[p] = wn_angle_float(words[2 * p + 1]);
        } else {
            levels.f64[p] = wn_level_double(wn_join_words(words[4 * p], words[4 * p + 1]));
            angles.f64[p] = wn_angle_double(wn_join_words(words[4 * p + 2], words[4 * p + 3]));
        }
    }
    transform(WN_OP_LOG, compute, &levels, &levels, (int)pairs);
    transform(WN_OP_SIN, compute, &sines, &angles, (int)pairs);
    transform(WN_OP_COS, compute, &angles, &angles, (int)pairs);
    for (int64_t p = 0; p < pairs; p++) {
        wn_value radius = wn_op_sqrt(wn_op_mul(wn_float_value(-2, -2), wn_load_value(compute, &levels, p)));
        wn_store_value(compute, out, 2 * p, wn_op_mul(radius, wn_load_value(compute, &angles, p)));
        wn_store_value(compute, out, 2 * p + 1, wn_op_mul(radius, wn_load_value(compute, &sines, p)));
    }
}

static wn_dtype make_random(const wn_sequence *sequence, int64_t first, int count, wn_dtype dtype,
                            wn_tile *tile) {
    uint32_t words[WN_TILE * BLOCK_WORDS];
    wn_dtype made = sequence->kind == WN_RANDOM_INTEGER ? WN_INT64 : wn_compute_dtype(dtype);
    draw_words(sequence, first, count, made == WN_INT64 ? BLOCK_WORDS : wn_width(made) / 4, words);
    if (made == WN_INT64) {
        for (int k = 0; k < count; k++) tile->i64[k] = wn_random_integer(sequence, words + k * BLOCK_WORDS);
    } else if (sequence->kind == WN_RANDOM_NORMAL && made == WN_FLOAT32) {
        make_normal(WN_FLOAT32, words, (count + 1) / 2, tile);
    } else if (sequence->kind == WN_RANDOM_NORMAL) {
        make_normal(WN_FLOAT64, words, (count + 1) / 2, tile);
    } else if (made == WN_FLOAT32) {
        for (int k = 0; k < count; k++) tile->f32[k] = wn_uniform_float(words[k], dtype);
    } else {
        for (int k = 0; k < count; k++)
            tile->f64[k] = wn_uniform_double(wn_join_words(words[2 * k], words[2 * k + 1]));
    }
    return made;
}

static wn_dtype make(const wn_sequence *sequence, int64_t first, int count, wn_dtype dtype, wn_tile *tile) {
    const wn_sequence range = *sequence;
    switch (range.kind) {
    case WN_INTEGER_RANGE:
        for (int k = 0; k < count; k++) tile->i64[k] = wn_integer_range_at(&range, first + k);
        return WN_INT64;
    case WN_REAL_RANGE:
        for (int k = 0; k < count; k++) tile->f64[k] = wn_real_range_at(&range, first + k);
        return WN_FLOAT64;
    default: return make_random(sequence, first, count, dtype, tile);
    }
}

const wn_generate_kernels WN_BUILT_AS(wn_generate_portable, wn_generate_avx2) = {make};

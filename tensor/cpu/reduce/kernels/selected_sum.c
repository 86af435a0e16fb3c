/* Sums under a bitmap, with its bits as a predicate: unselected elements are zeroed in registers, so nothing
 * is stored and the loop runs at the speed of reading. */
#include "cpu/reduce/kernels/selected_sum.h"

#include "cpu/iterator/kernels/widths.h"

/* Lanes hold float32 sums for so many words, and then pass them on to a double. */
enum { WORDS_IN_LANES = 4 };

typedef float floats __attribute__((vector_size(32)));
typedef int32_t integers __attribute__((vector_size(32), aligned(4)));
typedef uint32_t masks __attribute__((vector_size(32)));

static double sum_by_walking(const float *values, uint64_t word) {
    double sum = 0;
    for (; word; word &= word - 1) sum += values[__builtin_ctzll(word)];
    return sum;
}

/* Takes `count` words from each of several stripes, `gap` words apart. */
static double sum_words(const float *values, const uint64_t *words, int64_t count, int64_t gap) {
    const masks own = {1, 2, 4, 8, 16, 32, 64, 128};
    floats sums[4] = {0};
    for (int64_t half = 0; half < 2 * count; half++) {
        for (int64_t at = half, s = 0; s < WN_STRIPES; s++, at += 2 * gap) {
            masks bits = (masks){0} + (uint32_t)wn_lane(words, at, 4);
            for (int i = 0; i < 4; i++) {
                integers chosen = (bits & own << 8 * i) == own << 8 * i;
                sums[i] += (floats)(((const integers *)values)[4 * at + i] & chosen);
            }
        }
    }
    floats all = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    double sum = 0;
    for (int lane = 0; lane < 8; lane++) sum += all[lane];
    return sum;
}

/* The words at both ends are walked, since their other elements may lie outside the tensor. */
static double sum_floats(const float *values, const uint64_t *words, int64_t first, int64_t last) {
    int64_t w = first / 64, end = last / 64;
    uint64_t head = words[w] & UINT64_MAX << first % 64, up_to_last = UINT64_MAX >> (63 - last % 64);
    if (w == end) return sum_by_walking(values + w * 64, head & up_to_last);
    double sum = sum_by_walking(values + w * 64, head);
    int64_t gap = (end - ++w) / WN_STRIPES;
    for (int64_t at = w; at < w + gap; at += WORDS_IN_LANES)
        sum += sum_words(values + at * 64, words + at, wn_min(WORDS_IN_LANES, w + gap - at), gap);
    for (w += WN_STRIPES * gap; w < end; w++) sum += sum_by_walking(values + w * 64, words[w]);
    return sum + sum_by_walking(values + end * 64, words[end] & up_to_last);
}

const wn_selected_sum_kernels WN_BUILT_AS(wn_selected_sum_portable, wn_selected_sum_avx2) = {sum_floats};

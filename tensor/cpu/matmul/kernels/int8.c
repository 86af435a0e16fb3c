/* A rounded centroid is (byte - 128) * scale, so one shuffle looks up 32 codes and two multiplications sum
 * them in fours. Largest sizes are found as integers, where infinity and NaN win, and so reach the result as
 * scales. */
#include "cpu/matmul/int8.h"

#include "cpu/isa.h"

#ifdef WN_BUILD_AVX2
#include "cpu/matmul/kernels/lookup.h"

WN_SHARED __m256i size_bits(lanes values) {
    return _mm256_and_si256((__m256i)values, _mm256_set1_epi32(INT32_MAX));
}

WN_SHARED __m256i largest_of_four(__m256i sizes) {
    sizes = _mm256_max_epi32(sizes, _mm256_shuffle_epi32(sizes, 0x4E));
    return _mm256_max_epi32(sizes, _mm256_shuffle_epi32(sizes, 0xB1));
}

/* The step that makes each size at most `steps`, and has a finite inverse. */
WN_SHARED lanes step_for(__m256i sizes, int steps) {
    return (lanes)_mm256_max_epi32(sizes, (__m256i)_mm256_set1_ps(0x1p-118F)) * (1.0F / (float)steps);
}

/* Four registers of small integers as bytes, in order. */
WN_SHARED __m256i to_bytes(const __m256i *words) {
    __m256i bytes =
        _mm256_packs_epi16(_mm256_packs_epi32(words[0], words[1]), _mm256_packs_epi32(words[2], words[3]));
    return _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

/* Eight elements of a block, in the order of the unpacked codes. */
WN_SHARED lanes load_quarter(const float *block, int64_t quarter, bool nibbles) {
    if (!nibbles) return lanes_load(block + 8 * quarter);
    lanes front = lanes_load(block + quarter % 2 * 16), back = lanes_load(block + quarter % 2 * 16 + 8);
    lanes picked = quarter < 2 ? _mm256_shuffle_ps(front, back, 0x88) : _mm256_shuffle_ps(front, back, 0xDD);
    return (lanes)_mm256_permute4x64_pd((__m256d)picked, 0xD8);
}

static void round_vector(const float *vector, int64_t length, int bits, wn_rounded_vector *to) {
    lanes sum = {0};
    for (int64_t b = 0; b < length / BLOCK; b++) {
        __m256i words[4];
        for (int64_t q = 0; q < 4; q++) {
            lanes values = load_quarter(vector + b * BLOCK, q, bits == 4);
            lanes steps = step_for(largest_of_four(size_bits(values)), WN_LARGEST_VALUE);
            words[q] = _mm256_cvtps_epi32(values / steps);
            sum += _mm256_cvtepi32_ps(words[q]) * steps;
            to->blocks[b].scales[2 * q] = steps[0];
            to->blocks[b].scales[2 * q + 1] = steps[4];
        }
        lanes_store(to->blocks[b].values, (lanes)to_bytes(words));
    }
    to->sum = lanes_total(WN_FLOAT32, sum)[0];
}

WN_SHARED lanes load_centroids(wn_dtype dtype, const char *table, int64_t eighth) {
    if (dtype == WN_FLOAT32) return lanes_load(table + 32 * eighth);
    __m128i halves = _mm_loadu_si128((const __m128i *)table + eighth);
    if (dtype == WN_FLOAT16) return _mm256_cvtph_ps(halves);
    return (lanes)_mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16);
}

/* Writes a line's codebook as bytes, and returns their scale. */
WN_SHARED float round_table(const wn_coded_lines *lines, int64_t line, int64_t eighths, uint8_t *to) {
    int64_t width = wn_width(lines->dtype), limit = lines->codes->limit;
    const char *table = lines->centroids + lines->tables[line] * width;
    char padded[MOST_PARTS * PART * sizeof(float)];
    if (limit != 8 * eighths) {
        memset(padded, 0, (size_t)(8 * eighths * width));
        table = memcpy(padded, table, (size_t)(limit * width));
    }
    lanes centroids[2 * MOST_PARTS];
    __m256i sizes = {0};
    for (int64_t i = 0; i < eighths; i++) {
        centroids[i] = load_centroids(lines->dtype, table, i);
        sizes = _mm256_max_epi32(sizes, size_bits(centroids[i]));
    }
    sizes = largest_of_four(_mm256_max_epi32(sizes, _mm256_permute2x128_si256(sizes, sizes, 1)));
    lanes step = step_for(sizes, WN_LARGEST_CENTROID), inverse = 1 / step;
    for (int64_t first = 0; first < eighths; first += 4) {
        __m256i words[4];
        for (int i = 0; i < 4; i++) words[i] = _mm256_cvtps_epi32(centroids[first + i % eighths] * inverse);
        lanes_store(to + 8 * first, (lanes)(to_bytes(words) ^ _mm256_set1_epi8((char)WN_ZERO_BYTE)));
    }
    return step[0];
}

WN_SHARED lanes add_block(const __m256i *table, int parts, __m256i codes, const wn_rounded_block *block,
                          lanes sum) {
    __m256i weights = {0};
#pragma GCC unroll 8
    for (int part = 0; part < parts; part++) {
        weights ^= _mm256_shuffle_epi8(table[part], codes);
        codes = _mm256_sub_epi8(codes, _mm256_set1_epi8(PART));
    }
    __m256i pairs = _mm256_maddubs_epi16(weights, (__m256i)lanes_load(block->values));
    __m256i fours = _mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
    return _mm256_fmadd_ps(_mm256_cvtepi32_ps(fours), lanes_load(block->scales), sum);
}

WN_SHARED lanes dot_line(const uint8_t *bytes, int64_t bits, const unpacker *u, const __m256i *table,
                         int parts, bool nibbles, const wn_rounded_block *block,
                         const wn_rounded_block *end) {
    lanes even = {0}, odd = {0};
    for (; end - block >= 2; block += 2, bytes += 8 * bits) {
        __builtin_prefetch(bytes + PREFETCHED_BYTES, 0, 0);
        even = add_block(table, parts, nibbles ? unpack_nibbles(bytes) : unpack(u, bytes, bits), block, even);
        const uint8_t *next = bytes + 4 * bits;
        odd = add_block(table, parts, nibbles ? unpack_nibbles(next) : unpack(u, next, bits), block + 1, odd);
    }
    if (block < end)
        even = add_block(table, parts, nibbles ? unpack_nibbles(bytes) : unpack(u, bytes, bits), block, even);
    return even + odd;
}

/* All codebooks are rounded first, since each takes long to come out, but many can be under way. */
WN_SHARED void dots_as(const wn_coded_lines *given, const wn_rounded_vector *vector, float *sums,
                       int64_t eighths) {
    const wn_coded_lines lines = *given;
    const wn_rounded_vector x = *vector;
    const int parts = (int)(eighths + 1) / 2;
    const int64_t bits = eighths == 1 ? lines.codes->bits : 3 + __builtin_ctzll(eighths),
                  room = wn_max(8 * eighths, 32);
    _Alignas(32) uint8_t rounded[WN_LINES_AT_ONCE * MOST_PARTS * PART];
    float scales[WN_LINES_AT_ONCE], scale = 0;
    const uint8_t *bytes = (const uint8_t *)lines.codes->data + lines.first / 8 * bits;
    for (int64_t ahead = 0; ahead < PREFETCHED_BYTES; ahead += 64) __builtin_prefetch(bytes + ahead, 0, 0);
    int64_t count = 0;
    for (int64_t line = 0; line < lines.count; line++) {
        if (!wn_has_new_table(&lines, line)) continue;
        scales[count] = round_table(&lines, line, eighths, rounded + count * room);
        count++;
    }
    unpacker u = unpacker_for((int)bits, 0);
    __m256i table[MOST_PARTS] = {0};
    for (int64_t line = 0, taken = 0; line < lines.count; line++) {
        if (wn_has_new_table(&lines, line)) {
            for (int64_t part = 0; part < parts; part++)
                table[part] = in_both_halves(rounded + taken * room + part * PART);
            for (int part = parts - 1; part > 0; part--) table[part] ^= table[part - 1];
            scale = scales[taken++];
        }
        lanes sum = dot_line(bytes + line * (lines.step / 8 * bits), bits, &u, table, parts, eighths == 2,
                             x.blocks, x.blocks + lines.length / BLOCK);
        sums[line] = scale * (lanes_total(WN_FLOAT32, sum)[0] - WN_ZERO_BYTE * x.sum);
    }
}

static void dots(const wn_coded_lines *lines, const wn_rounded_vector *vector, float *sums) {
    switch (lines->codes->bits) {
    case 4: dots_as(lines, vector, sums, 2); break;
    case 5: dots_as(lines, vector, sums, 4); break;
    case 6: dots_as(lines, vector, sums, 8); break;
    case 7: dots_as(lines, vector, sums, 16); break;
    default: dots_as(lines, vector, sums, 1);
    }
}

const wn_int8_kernels wn_int8_avx2 = {round_vector, dots};
#else
const wn_int8_kernels wn_int8_portable = {NULL, NULL};
#endif

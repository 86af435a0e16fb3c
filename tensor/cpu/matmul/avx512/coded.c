/* Reading float32 values straight from packed codes, 64 at a time and in order. Every codebook is looked up
 * in registers: up to 32 centroids as floats, and more as planes that hold one byte of each. */
#include "cpu/matmul/avx512/lookup.h"

enum { MOST_VECTORS = 4, QUARTERS = BLOCK / LANES };

typedef enum method {
    /* Sixteen codes lie within eight bytes. */
    NARROW,
    FLOATS,
    PLANES,
    /* Codes are bytes, whose top bit picks one of two pairs of registers. */
    BYTE_PLANES
} method;

/* Constants after inlining. The lowest two bytes of a widened bfloat16 are zero, and need no plane. */
typedef struct format {
    method method;
    int first_plane;
} format;

typedef struct codebook {
    __m512 floats[2];
    __m512i planes[4][4];
} codebook;

WN_SHARED void load_codebook(const wn_coded_lines *lines, format f, int64_t line, codebook *to) {
    int bits = lines->codes->bits;
    if (f.method == NARROW || f.method == FLOATS) {
        __m512 first = load_centroids(lines, line, 0);
        to->floats[0] = _mm512_permutexvar_ps((__m512i)(word_numbers() & ((1U << bits) - 1)), first);
        if (f.method == FLOATS)
            to->floats[1] = bits == 5 ? load_centroids(lines, line, LANES) : to->floats[0];
        return;
    }
    int64_t parts = f.method == PLANES ? 2 : 4;
#pragma GCC unroll 4
    for (int64_t part = 0; part < parts; part++) {
        __m512 centroids[QUARTERS];
        for (int64_t q = 0; q < QUARTERS; q++)
            centroids[q] = load_centroids(lines, line, (bits == 6 ? 0 : part * BLOCK) + q * LANES);
        for (int b = f.first_plane; b < 4; b++) to->planes[b][part] = plane_of(centroids, b);
    }
}

WN_SHARED void look_up_planes(format f, const codebook *table, __m512i codes, __m512 *values) {
    /* Interleaving works within each 128 bits, which this transposition makes up for. */
    codes = _mm512_permutexvar_epi32((__m512i)(word_numbers() % 4 * 4 + word_numbers() / 4), codes);
    __m512i bytes[4] = {0};
#pragma GCC unroll 4
    for (int b = f.first_plane; b < 4; b++) {
        const __m512i *plane = table->planes[b];
        bytes[b] = _mm512_permutex2var_epi8(plane[0], codes, plane[1]);
        if (f.method == BYTE_PLANES)
            bytes[b] = _mm512_mask_blend_epi8(_mm512_movepi8_mask(codes), bytes[b],
                                              _mm512_permutex2var_epi8(plane[2], codes, plane[3]));
    }
    __m512i front = _mm512_unpacklo_epi8(bytes[2], bytes[3]), back = _mm512_unpackhi_epi8(bytes[2], bytes[3]);
    __m512i low_front = f.first_plane ? bytes[0] : _mm512_unpacklo_epi8(bytes[0], bytes[1]);
    __m512i low_back = f.first_plane ? bytes[0] : _mm512_unpackhi_epi8(bytes[0], bytes[1]);
    values[0] = (__m512)_mm512_unpacklo_epi16(low_front, front);
    values[1] = (__m512)_mm512_unpackhi_epi16(low_front, front);
    values[2] = (__m512)_mm512_unpacklo_epi16(low_back, back);
    values[3] = (__m512)_mm512_unpackhi_epi16(low_back, back);
}

/* Where a line has got to. */
typedef struct reader {
    unpacker unpacker;
    const uint8_t *bytes;
    int64_t bits;
    uint8_t skew;
} reader;

/* The values of the next `count` codes, and junk after them. It reads at most 32 bytes of a map's padding. */
WN_SHARED void look_up(format f, const codebook *table, const reader *r, int64_t count, __m512 *values) {
    if (f.method == NARROW) {
        __m512i shifts = (__m512i)(word_numbers() * (uint32_t)r->bits + r->skew);
#pragma GCC unroll 4
        for (int64_t q = 0; q < QUARTERS; q++) {
            __m512i word = _mm512_set1_epi64((int64_t)wn_lane(r->bytes + 2 * q * r->bits, 0, 8));
            values[q] = _mm512_permutexvar_ps(_mm512_multishift_epi64_epi8(shifts, word), table->floats[0]);
        }
        return;
    }
    uint64_t wanted = first_lanes((r->skew + count * r->bits + 7) / 8);
    __m512i codes = f.method == BYTE_PLANES ? _mm512_maskz_loadu_epi8(wanted, r->bytes)
                                            : unpack(&r->unpacker, r->bytes, r->skew, wanted);
    if (f.method != FLOATS) {
        look_up_planes(f, table, codes, values);
        return;
    }
#pragma GCC unroll 4
    for (int q = 0; q < QUARTERS; q++) {
        __m512i quarter = _mm512_permutexvar_epi8((__m512i)(word_numbers() + (uint32_t)q * LANES), codes);
        values[q] = _mm512_permutex2var_ps(table->floats[0], quarter, table->floats[1]);
    }
}

/* Multiplies the next `count` values by `vector_count` vectors, or stores them in `to` if there are none.
 * With fewer vectors, each has several running sums, which hides the latency of an addition. */
WN_SHARED void take(const __m512 *values, int64_t count, const float *vectors, int vector_count,
                    int64_t length, __m512 *sums, float *to) {
    uint64_t wanted = first_lanes(count);
#pragma GCC unroll 4
    for (int64_t q = 0; q < QUARTERS; q++) {
        if (q * LANES >= count) break;
        uint16_t mask = count == BLOCK ? UINT16_MAX : (uint16_t)(wanted >> q * LANES);
        if (vector_count == 0) _mm512_mask_storeu_ps(to + q * LANES, mask, values[q]);
#pragma GCC unroll 4
        for (int v = 0; v < vector_count; v++) {
            __m512 *sum = &sums[(q * vector_count + v) % MOST_VECTORS];
            __m512 factors = _mm512_maskz_loadu_ps(mask, vectors + v * length + q * LANES);
            *sum = _mm512_fmadd_ps(_mm512_maskz_mov_ps(mask, values[q]), factors, *sum);
        }
    }
}

WN_SHARED void read_as(const wn_coded_lines *given, format f, const float *vectors, int vector_count,
                       float *to, int64_t sum_step) {
    const wn_coded_lines lines = *given;
    reader r = {.unpacker = unpacker_for(lines.codes->bits), .bits = lines.codes->bits};
    codebook table = {0};
    for (int64_t line = 0; line < lines.count; line++) {
        if (wn_has_new_table(&lines, line)) load_codebook(&lines, f, line, &table);
        int64_t bit = (lines.first + line * lines.step) * r.bits, at = 0;
        r.bytes = (const uint8_t *)lines.codes->data + (bit >> 3), r.skew = bit & 7;
        float *row = vector_count ? to : to + line * lines.length;
        __m512 sums[MOST_VECTORS] = {0}, values[QUARTERS];
        for (; at + BLOCK <= lines.length; at += BLOCK, r.bytes += BLOCK / 8 * r.bits) {
            wn_prefetch(r.bytes, PREFETCHED_BYTES);
            look_up(f, &table, &r, BLOCK, values);
            take(values, BLOCK, vector_count ? vectors + at : NULL, vector_count, lines.length, sums,
                 vector_count ? NULL : row + at);
        }
        if (at < lines.length) {
            look_up(f, &table, &r, lines.length - at, values);
            take(values, lines.length - at, vector_count ? vectors + at : NULL, vector_count, lines.length,
                 sums, vector_count ? NULL : row + at);
        }
#pragma GCC unroll 4
        for (int v = 0; v < vector_count; v++) {
            for (int other = v + vector_count; other < MOST_VECTORS; other += vector_count)
                sums[v] += sums[other];
            to[v * sum_step + line] += total_of(sums[v]);
        }
    }
}

WN_SHARED void read_lines(const wn_coded_lines *lines, const float *vectors, int count, float *to,
                          int64_t sum_step) {
    int bits = lines->codes->bits;
    bool is_brain = lines->dtype == WN_BFLOAT16;
    if (bits < 4 || (bits == 4 && lines->first % 2 == 0 && lines->step % 2 == 0)) {
        read_as(lines, (format){NARROW, 0}, vectors, count, to, sum_step);
    } else if (bits <= 5) {
        read_as(lines, (format){FLOATS, 0}, vectors, count, to, sum_step);
    } else if (bits <= 7) {
        is_brain ? read_as(lines, (format){PLANES, 2}, vectors, count, to, sum_step)
                 : read_as(lines, (format){PLANES, 0}, vectors, count, to, sum_step);
    } else {
        is_brain ? read_as(lines, (format){BYTE_PLANES, 2}, vectors, count, to, sum_step)
                 : read_as(lines, (format){BYTE_PLANES, 0}, vectors, count, to, sum_step);
    }
}

static void expand(const wn_coded_lines *lines, float *to) {
    read_lines(lines, NULL, 0, to, 0);
}

static void dots(const wn_coded_lines *lines, const float *vectors, int64_t count, float *sums,
                 int64_t sum_step) {
    for (int64_t v = 0, taken; v < count; v += taken) {
        const float *some = vectors + v * lines->length;
        taken = count - v >= MOST_VECTORS ? MOST_VECTORS : wn_min(count - v, 2);
        switch (taken) {
        case 1: read_lines(lines, some, 1, sums + v * sum_step, sum_step); break;
        case 2: read_lines(lines, some, 2, sums + v * sum_step, sum_step); break;
        default: read_lines(lines, some, MOST_VECTORS, sums + v * sum_step, sum_step);
        }
    }
}

const wn_coded_kernels wn_coded_avx512 = {expand, NULL, dots};

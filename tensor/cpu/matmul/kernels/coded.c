/* Reading float32 values straight from packed codes. Loads may run into a map's padding, but only codes
 * inside a line are ever looked up. With AVX2, a codebook that fits a few registers is looked up there. */
#include "cpu/isa.h"
#include "cpu/iterator/iterator.h"
#include "cpu/matmul/kernels/multiply_add.h"
#include "cpu/matmul/product.h"

#ifdef WN_BUILD_AVX2
#include "cpu/matmul/kernels/lookup.h"
#endif

enum { LANES = LANE_BYTES / sizeof(float), MOST_VECTORS = 4, MOST_CODES = 256 };

/* What to do with the values: multiply them by `count` vectors, or store them in `to` if there are none. */
typedef struct sink {
    const float *vectors;
    int count;
    float *to;
    int64_t sum_step;
} sink;

/* Sends on the values at one position. With fewer vectors, each has several running sums, which hides the
 * latency of an addition; `turn` picks among them. */
WN_SHARED void take(sink s, int64_t length, int64_t line, int64_t at, lanes values, int turn, lanes *sums) {
    if (s.count == 0) lanes_store(s.to + line * length + at, values);
    for (int v = 0; v < s.count; v++) {
        lanes *sum = &sums[(turn * s.count + v) % MOST_VECTORS];
        *sum = lanes_multiply_add(WN_FLOAT32, values, lanes_load(s.vectors + v * length + at), *sum);
    }
}

/* Takes what is left of a line from position `at`, one value at a time, and adds up its sums. */
WN_SHARED void finish_line(const wn_coded_lines *lines, wn_dtype dtype, const char *table, sink s,
                           int64_t line, int64_t at, const lanes *sums) {
    float totals[MOST_VECTORS];
    for (int v = 0; v < s.count; v++) {
        lanes sum = sums[v];
        for (int other = v + s.count; other < MOST_VECTORS; other += s.count) sum += sums[other];
        totals[v] = lanes_total(WN_FLOAT32, sum)[0];
    }
    for (; at < lines->length; at++) {
        int64_t code = wn_packed_entry(lines->codes, lines->first + line * lines->step + at);
        float value = (float)wn_load_real(table + code * wn_width(dtype), dtype);
        if (s.count == 0) s.to[line * lines->length + at] = value;
        for (int v = 0; v < s.count; v++) totals[v] += value * s.vectors[v * lines->length + at];
    }
    for (int v = 0; v < s.count; v++) s.to[v * s.sum_step + line] += totals[v];
}

/* ---- Codebooks in memory ---- */

/* The values of LANES codes from a bit on. */
WN_SHARED lanes look_up(const float *table, const uint8_t *codes, uint64_t bit, int bits) {
    uint64_t word, mask = (1U << bits) - 1;
    memcpy(&word, codes + bit / 8, sizeof word);
    if (bits < 8) word >>= bit % 8;
#ifdef WN_BUILD_AVX2
    /* Broadcasts and blends beat the gather instruction, which is microcoded on many processors. */
    __m256 each[LANES];
    for (int i = 0; i < LANES; i++) {
        bool is_loaded = bits == 8 && i >= LANES / 2; /* shares the work between loads and shifts */
        each[i] = _mm256_broadcast_ss(table + (is_loaded ? codes[bit / 8 + i] : word >> i * bits & mask));
    }
    __m256 low = _mm256_blend_ps(_mm256_blend_ps(each[0], each[1], 0x02),
                                 _mm256_blend_ps(each[2], each[3], 0x08), 0x0C);
    __m256 high = _mm256_blend_ps(_mm256_blend_ps(each[4], each[5], 0x20),
                                  _mm256_blend_ps(each[6], each[7], 0x80), 0xC0);
    return _mm256_blend_ps(low, high, 0xF0);
#else
    return (lanes){table[word & mask], table[word >> bits & mask], table[word >> 2 * bits & mask],
                   table[word >> 3 * bits & mask]};
#endif
}

WN_SHARED void read_from_memory(const wn_coded_lines *lines, sink s, int bits) {
    float widened[MOST_CODES];
    int64_t length = lines->length;
    for (int64_t line = 0; line < lines->count; line++) {
        const void *table = lines->centroids + lines->tables[line] * wn_width(lines->dtype);
        if (lines->dtype != WN_FLOAT32) {
            if (wn_has_new_table(lines, line))
                wn_cast(widened, WN_FLOAT32, table, lines->dtype, lines->codes->limit);
            table = widened;
        }
        int64_t bit = (lines->first + line * lines->step) * bits, at = 0;
        const uint8_t *codes = (const uint8_t *)lines->codes->data + bit / 8;
        lanes sums[MOST_VECTORS] = {0};
        for (; at + 2 * LANES <= length; at += 2 * LANES, codes += 2 * LANES * bits / 8) {
            for (int half = 0; half < 2; half++) {
                lanes values = look_up(table, codes, (bits < 8 ? bit % 8 : 0) + half * LANES * bits, bits);
                take(s, length, line, at + half * LANES, values, half, sums);
            }
        }
        finish_line(lines, WN_FLOAT32, table, s, line, at, sums);
    }
}

/* ---- Codebooks in registers ---- */

#ifdef WN_BUILD_AVX2
/* Past 16 shuffles a block, loading each centroid is as fast. */
static bool fits_registers(const wn_coded_lines *lines) {
    return wn_width(lines->dtype) << lines->codes->bits <= 16 * PART;
}

static bool has_whole_nibbles(const wn_coded_lines *lines) {
    return lines->codes->bits == 4 && lines->first % 2 == 0 && lines->step % 2 == 0;
}

WN_SHARED void load_table(const wn_coded_lines *lines, block_format format, int64_t line, planes *table) {
    int64_t width = wn_width(format.dtype), entries = (int64_t)format.parts * PART;
    const char *centroids = lines->centroids + lines->tables[line] * width;
    char padded[16 * PART];
    if (lines->tables[line] + entries > lines->readable) {
        memset(padded, 0, sizeof padded);
        centroids = memcpy(padded, centroids, (size_t)(lines->codes->limit * width));
    }
    split_table(format, centroids, table);
}

WN_SHARED void read_from_registers(const wn_coded_lines *given, sink s, block_format format) {
    const wn_coded_lines lines = *given;
    int64_t bits = format.nibbles      ? 4
                   : format.parts == 1 ? lines.codes->bits
                                       : 4 + __builtin_ctz(format.parts);
    /* Lines that are eight apart start at the same bit of a byte. */
    unpacker unpackers[8];
    int64_t last_skew = lines.step * bits % 8 == 0 ? 0 : 7;
    for (int64_t line = 0; line <= last_skew && !format.nibbles; line++)
        unpackers[line] = unpacker_for((int)bits, (int)((lines.first + line * lines.step) * bits & 7));
    planes table = {0};
    for (int64_t line = 0; line < lines.count; line++) {
        if (wn_has_new_table(&lines, line)) load_table(&lines, format, line, &table);
        const uint8_t *bytes =
            (const uint8_t *)lines.codes->data + ((lines.first + line * lines.step) * bits >> 3);
        lanes sums[MOST_VECTORS] = {0}, values[4];
        int64_t at = 0;
        for (; at + BLOCK <= lines.length; at += BLOCK, bytes += BLOCK / 8 * bits) {
            __builtin_prefetch(bytes + PREFETCHED_BYTES);
            __m256i codes =
                format.nibbles ? unpack_nibbles(bytes) : unpack(&unpackers[line & last_skew], bytes, bits);
            look_up_block(format, &table, s.count == 0 ? in_order(format, codes) : codes, values);
#pragma GCC unroll 4
            for (int q = 0; q < 4; q++)
                take(s, lines.length, line, at + (int64_t)q * LANES, values[q], q, sums);
        }
        finish_line(&lines, format.dtype, lines.centroids + lines.tables[line] * wn_width(format.dtype), s,
                    line, at, sums);
    }
}

WN_SHARED void read_as(const wn_coded_lines *lines, sink s, wn_dtype dtype) {
    int bits = lines->codes->bits;
    if (s.count > 0 && has_whole_nibbles(lines)) {
        read_from_registers(lines, s, (block_format){dtype, 1, true});
    } else if (bits <= 4) {
        read_from_registers(lines, s, (block_format){dtype, 1, false});
    } else if (bits == 5) {
        read_from_registers(lines, s, (block_format){dtype, 2, false});
    } else if (bits == 6 || dtype == WN_FLOAT32) {
        read_from_registers(lines, s, (block_format){dtype, 4, false});
    } else {
        read_from_registers(lines, s, (block_format){dtype, 8, false});
    }
}

WN_SHARED void arrange_as(float *vector, int64_t length, block_format format) {
    for (float *block = vector; vector + length - block >= BLOCK; block += BLOCK) {
        float arranged[BLOCK];
#pragma GCC unroll 32
        for (int i = 0; i < BLOCK; i++) arranged[i] = block[code_at(format, i)];
        memcpy(block, arranged, sizeof arranged);
    }
}
#endif

static void arrange(const wn_coded_lines *lines, float *vector) {
#ifdef WN_BUILD_AVX2
    if (!fits_registers(lines)) return;
    if (lines->dtype == WN_FLOAT16) {
        if (has_whole_nibbles(lines)) arrange_as(vector, lines->length, (block_format){WN_FLOAT16, 1, true});
    } else if (has_whole_nibbles(lines)) {
        arrange_as(vector, lines->length, (block_format){WN_FLOAT32, 1, true});
    } else {
        arrange_as(vector, lines->length, (block_format){WN_FLOAT32, 1, false});
    }
#else
    (void)lines, (void)vector;
#endif
}

WN_SHARED void read_lines(const wn_coded_lines *lines, sink s) {
#ifdef WN_BUILD_AVX2
    if (fits_registers(lines)) {
        switch (lines->dtype) {
        case WN_FLOAT16: read_as(lines, s, WN_FLOAT16); break;
        case WN_BFLOAT16: read_as(lines, s, WN_BFLOAT16); break;
        default: read_as(lines, s, WN_FLOAT32);
        }
        return;
    }
#endif
    switch (lines->codes->bits) {
    case 8: read_from_memory(lines, s, 8); break;
#ifdef WN_BUILD_AVX2
    default: read_from_memory(lines, s, 7);
#else
    case 4: read_from_memory(lines, s, 4); break;
    default: read_from_memory(lines, s, lines->codes->bits);
#endif
    }
}

static void expand(const wn_coded_lines *lines, float *to) {
    read_lines(lines, (sink){.to = to});
}

static void dots(const wn_coded_lines *lines, const float *vectors, int64_t count, float *sums,
                 int64_t sum_step) {
    for (int64_t v = 0, taken; v < count; v += taken) {
        const float *some = vectors + v * lines->length;
        taken = count - v >= MOST_VECTORS ? MOST_VECTORS : wn_min(count - v, 2);
        switch (taken) {
        case 1: read_lines(lines, (sink){some, 1, sums + v * sum_step, sum_step}); break;
        case 2: read_lines(lines, (sink){some, 2, sums + v * sum_step, sum_step}); break;
        default: read_lines(lines, (sink){some, MOST_VECTORS, sums + v * sum_step, sum_step});
        }
    }
}

const wn_coded_kernels WN_BUILT_AS(wn_coded_portable, wn_coded_avx2) = {expand, arrange, dots};

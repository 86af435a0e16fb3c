/* A plain loop that only reads and writes a workload's bytes, and so shows what memory allows. */
#include <stdbool.h>
#include <stdint.h>

#ifdef __AVX__
#include <immintrin.h>
#endif

enum { LINE = 64, AHEAD = 2048, ELEMENTS_AHEAD = 32, STEP_BYTES = 4096 };

typedef uint64_t half_line __attribute__((vector_size(LINE / 2), aligned(1)));

typedef struct span {
    char *data;
    int64_t count;
} span;

/* `picks` are int64 rows of `table`; the other spans count cache lines. */
typedef struct traffic {
    span read[2], picks, written;
    const char *table;
    int64_t row_bytes;
} traffic;

/* What a step takes of a span: [first, end). */
typedef struct share {
    int64_t first, end;
} share;

static share share_of(span whole, int64_t step, double steps_inverse) {
    double each = (double)whole.count * steps_inverse;
    return (share){(int64_t)((double)step * each), (int64_t)((double)(step + 1) * each)};
}

static void read_lines(half_line *seen, const char *from, int64_t lines, const char *later) {
    for (int64_t at = 0; at < lines * LINE; at += LINE) {
        __builtin_prefetch(later + at);
        *seen ^= *(const half_line *)(from + at) ^ *(const half_line *)(from + at + LINE / 2);
    }
}

static void write_lines(char *to, int64_t lines, const half_line *value, bool bypasses) {
    for (int64_t at = 0; at < lines * LINE; at += LINE / 2) {
#ifdef __AVX__
        if (bypasses) _mm256_stream_si256((__m256i *)(to + at), (__m256i)*value);
#else
        bypasses = false;
#endif
        if (!bypasses) *(half_line *)(to + at) = *value;
    }
}

/* Long rows are written line by line as they are read, which overlaps the two better than steps do. */
static void move_rows(half_line *seen, const traffic *t, share rows, bool bypasses) {
    const int64_t *picks = (const int64_t *)t->picks.data;
    int64_t lines = t->row_bytes / LINE, ahead = 2 * AHEAD / t->row_bytes + 1;
    half_line value = *seen;
    for (int64_t i = rows.first; i < rows.end && (i + 1) * lines <= t->written.count; i++) {
        const char *from = t->table + picks[i] * t->row_bytes;
        const char *later = t->table + picks[i + ahead < t->picks.count ? i + ahead : i] * t->row_bytes;
        for (int64_t at = 0; at < t->row_bytes; at += LINE) {
            read_lines(&value, from + at, 1, later + at);
            write_lines(t->written.data + i * t->row_bytes + at, 1, &value, bypasses);
        }
    }
    *seen = value;
}

static void read_rows(half_line *seen, const traffic *t, share rows) {
    const int64_t *picks = (const int64_t *)t->picks.data;
    int64_t ahead = t->row_bytes < LINE ? ELEMENTS_AHEAD : 2 * AHEAD / t->row_bytes + 1;
    uint32_t elements = 0;
    for (int64_t i = rows.first; i < rows.end; i++) {
        const char *later = t->table + picks[i + ahead < t->picks.count ? i + ahead : i] * t->row_bytes;
        if (t->row_bytes >= LINE) {
            read_lines(seen, t->table + picks[i] * t->row_bytes, t->row_bytes / LINE, later);
        } else {
            __builtin_prefetch(later);
            elements ^= ((const uint32_t *)t->table)[picks[i]];
        }
    }
    *seen ^= elements;
}

/* One thread's part of `calls` passes. Reads and writes take turns in short steps, so that they overlap. */
__attribute__((visibility("default"))) uint64_t move(const traffic *t, int part, int parts, int calls,
                                                     bool bypasses) {
    int64_t bytes =
        (t->read[0].count + t->read[1].count + t->written.count) * LINE + t->picks.count * t->row_bytes;
    int64_t steps = bytes / STEP_BYTES + 1;
    double inverse = 1.0 / (double)steps;
    half_line seen = {0};
    for (int call = 0; call < calls; call++) {
        for (int64_t step = steps * part / parts; step < steps * (part + 1) / parts; step++) {
            for (int i = 0; i < 2 && t->read[i].count > 0; i++) {
                share s = share_of(t->read[i], step, inverse);
                const char *from = t->read[i].data + s.first * LINE;
                read_lines(&seen, from, s.end - s.first, from + AHEAD);
            }
            if (t->row_bytes > LINE && t->picks.count > 0 && t->written.count > 0) {
                move_rows(&seen, t, share_of(t->picks, step, inverse), bypasses);
                continue;
            }
            if (t->picks.count > 0) read_rows(&seen, t, share_of(t->picks, step, inverse));
            share s = share_of(t->written, step, inverse);
            write_lines(t->written.data + s.first * LINE, s.end - s.first, &(half_line){(uint64_t)call},
                        bypasses);
        }
    }
    return seen[0] ^ seen[1] ^ seen[2] ^ seen[3];
}

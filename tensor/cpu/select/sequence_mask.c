/* Masks from lengths, a range of the output's rows to a task. */
#include "cpu/backend.h"
#include "cpu/iterator/lines.h"
#include "cpu/ranges.h"

typedef struct sequence_job {
    wn_iterator lengths;
    char *out;
    int64_t maxlen;
} sequence_job;

enum { SHORT_ROW = 16 };

/* Stores SHORT_ROW bytes a row, the excess being overwritten by the next. Returns how many rows had room. */
static int64_t short_rows(char *out, int64_t room, const int64_t *lengths, int64_t count, int64_t maxlen) {
    static const char ones_then_zeros[2 * SHORT_ROW] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    int64_t i = 0;
    for (; i < count && i * maxlen + SHORT_ROW <= room; i++)
        memcpy(out + i * maxlen, ones_then_zeros + SHORT_ROW - wn_min(lengths[i], SHORT_ROW), SHORT_ROW);
    return i;
}

static void batch_major_rows(void *argument, int64_t first, int64_t end) {
    const sequence_job *job = argument;
    int64_t maxlen = job->maxlen;
    wn_tile tile;
    for (; first < end; first += WN_TILE) {
        int64_t count = wn_min(WN_TILE, end - first);
        const int64_t *lengths = wn_iterator_read(&job->lengths, first, count, WN_INT64, &tile);
        char *out = job->out + first * maxlen;
        int64_t i = maxlen <= SHORT_ROW ? short_rows(out, (end - first) * maxlen, lengths, count, maxlen) : 0;
        for (; i < count; i++) {
            int64_t length = wn_min(lengths[i], maxlen);
            memset(out + i * maxlen, 1, (size_t)length);
            memset(out + i * maxlen + length, 0, (size_t)(maxlen - length));
        }
    }
}

/* Lengths counted from the first of at most 255 steps fit in bytes, which compare a vector at a time. */
static void time_major_block(char *out, int64_t pitch, const int64_t *lengths, int64_t count, int64_t time,
                             int steps) {
    typedef uint8_t bytes16 __attribute__((vector_size(16)));
    uint8_t left[WN_TILE];
    for (int64_t i = 0; i < count; i++) left[i] = (uint8_t)wn_min(wn_max(lengths[i] - time, 0), UINT8_MAX);
    for (int step = 0; step < steps; step++, out += pitch) {
        int64_t i = 0;
        for (bytes16 some; i + 16 <= count; i += 16) {
            memcpy(&some, left + i, sizeof some);
            some = (bytes16)(some > (uint8_t)step) & 1;
            memcpy(out + i, &some, sizeof some);
        }
        for (; i < count; i++) out[i] = (char)(left[i] > step);
    }
}

static void time_major_rows(void *argument, int64_t first, int64_t end) {
    const sequence_job *job = argument;
    int64_t batch = job->lengths.length;
    wn_tile tile;
    for (int64_t column = 0; column < batch; column += WN_TILE) {
        int64_t count = wn_min(WN_TILE, batch - column);
        const int64_t *lengths = wn_iterator_read(&job->lengths, column, count, WN_INT64, &tile);
        for (int64_t time = first; time < end; time += UINT8_MAX)
            time_major_block(job->out + time * batch + column, batch, lengths, count, time,
                             (int)wn_min(UINT8_MAX, end - time));
    }
}

bool wn_cpu_sequence_mask(wn_context *cx, const wn_array *out, const wn_array *lengths, bool time_major,
                          const wn_rule *rule) {
    if (!wn_cpu_check(cx, lengths, rule)) return false;
    sequence_job job;
    wn_iterator_open(&job.lengths, lengths);
    int64_t batch = job.lengths.length;
    job.out = out->data + out->layout.offset;
    job.maxlen = wn_layout_numel(&out->layout) / batch;
    if (time_major) return wn_over_ranges(cx, job.maxlen, batch, 64, time_major_rows, &job);
    return wn_over_ranges(cx, batch, job.maxlen + 8, 1, batch_major_rows, &job);
}

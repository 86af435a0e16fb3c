/* A row that fits a core's cache is bisected there. Of a longer one, a sample gives two keys that almost
 * surely lie on either side of the wanted one, and one pass keeps the few keys between them. */
#include "cpu/sort/kth.h"

#include "core/storage.h"
#include "cpu/backend.h"
#include "cpu/iterator/iterator.h"
#include "cpu/pool.h"

enum {
    SHORT_ROW = 1 << 15,
    SAMPLE = 8 * WN_TILE,
    /* Four standard deviations of a rank in the sample. That leaves a twentieth of the row in between. */
    MARGIN = 192,
    ROOM_PER_KEPT = 16
};

typedef struct job {
    const wn_context *cx;
    const wn_kth_kernels *kernels;
    wn_iterator in;
    wn_dtype keyed;
    char *values; /* may be NULL */
    int64_t *positions;
    int64_t rows, length, rank, rows_per_task;
    char *scratch;
    int64_t room; /* keys for each worker */
} job;

static wn_keys read_keys(const job *work, int64_t start, int64_t at, wn_tile *tile) {
    wn_keys keys = {tile, wn_min(WN_TILE, work->length - at), wn_width(work->keyed)};
    work->kernels->make(keys, wn_iterator_read(&work->in, start + at, keys.count, work->keyed, tile),
                        work->keyed);
    return keys;
}

/* Multiples of the golden ratio cover the row evenly, and keep step with no period in it. */
static wn_key_range guess_from_sample(const job *work, int64_t start, char *room) {
    wn_keys sample = {room, SAMPLE, wn_width(work->keyed)};
    int64_t positions[WN_TILE];
    for (int64_t first = 0; first < SAMPLE; first += WN_TILE) {
        for (int64_t i = 0; i < WN_TILE; i++) {
            uint64_t fraction = (uint64_t)(first + i) * UINT64_C(0x9E3779B97F4A7C15);
            positions[i] = start + (int64_t)((double)(fraction >> 16) * 0x1p-48 * (double)work->length);
        }
        wn_iterator_gather(&work->in, (wn_pieces){positions, WN_TILE, 0, 1}, work->keyed,
                           room + first * sample.width);
    }
    work->kernels->make(sample, room, work->keyed);
    int64_t rank = work->rank * SAMPLE / work->length;
    wn_key_range guess = wn_all_keys(sample.width);
    if (rank >= MARGIN) guess.low = work->kernels->bisect(sample, rank - MARGIN).range.low;
    if (rank + MARGIN < SAMPLE) guess.high = work->kernels->bisect(sample, rank + MARGIN).range.low;
    return guess;
}

/* One pass, which counts the guess's two ends apart since they may be long ties. */
static wn_bracket try_guess(const job *work, int64_t start, wn_bracket b, wn_key_range guess, char *room) {
    const wn_kth_kernels *kernels = work->kernels;
    int64_t up_to_low = 0, at_low = 0, between = 0, at_high = 0;
    bool has_between = (uint64_t)guess.high - (uint64_t)guess.low > 1;
    wn_tile tile;
    for (int64_t at = 0; at < work->length && !wn_should_stop(work->cx); at += WN_TILE) {
        wn_keys keys = read_keys(work, start, at, &tile);
        up_to_low += kernels->count_in(keys, (wn_key_range){b.range.low, guess.low});
        at_low += kernels->count_in(keys, (wn_key_range){guess.low, guess.low});
        if (guess.low < guess.high)
            at_high += kernels->count_in(keys, (wn_key_range){guess.high, guess.high});
        if (!has_between) continue;
        char *to = room + wn_min(between, work->room - WN_TILE) * keys.width;
        between += kernels->keep(to, keys, (wn_key_range){guess.low + 1, guess.high - 1});
    }
    int64_t below = up_to_low - at_low, rank = b.rank;
    if (rank < below) return (wn_bracket){{b.range.low, guess.low - 1}, rank};
    if ((rank -= below) < at_low) return (wn_bracket){{guess.low, guess.low}, rank};
    if ((rank -= at_low) < between) {
        if (between > work->room - WN_TILE) return (wn_bracket){{guess.low + 1, guess.high - 1}, rank};
        return kernels->bisect((wn_keys){room, between, wn_width(work->keyed)}, rank);
    }
    if ((rank -= between) < at_high) return (wn_bracket){{guess.high, guess.high}, rank};
    /* Only an interrupted pass, or a row that another thread writes, can leave nothing above the guess. */
    int64_t low = guess.high < b.range.high ? guess.high + 1 : guess.high;
    return (wn_bracket){{low, b.range.high}, rank - at_high};
}

/* After a wrong guess the row itself is bisected, a pass for each bit. */
static int64_t find_in_long_row(const job *work, int64_t start, char *room) {
    wn_bracket b = {wn_all_keys(wn_width(work->keyed)), work->rank};
    b = try_guess(work, start, b, guess_from_sample(work, start, room), room);
    while (b.range.low < b.range.high)
        b = try_guess(work, start, b, (wn_key_range){wn_middle_key(b.range), wn_middle_key(b.range)}, room);
    wn_tile tile;
    for (int64_t at = 0; at < work->length && !wn_should_stop(work->cx); at += WN_TILE) {
        wn_keys keys = read_keys(work, start, at, &tile);
        int64_t count = work->kernels->count_in(keys, b.range);
        if (b.rank < count) return at + work->kernels->find(keys, b.range.low, b.rank);
        b.rank -= count;
    }
    return 0;
}

static void find_in_short_rows(const job *work, int64_t first, int64_t rows, char *room, int64_t *found) {
    wn_keys keys = {room, rows * work->length, wn_width(work->keyed)};
    const void *window = wn_iterator_window(&work->in, first * work->length, keys.count, work->keyed);
    if (!window) wn_iterator_fetch(&work->in, first * work->length, keys.count, work->keyed, room);
    work->kernels->make(keys, window ? window : room, work->keyed);
    keys.count = work->length;
    for (int64_t r = 0; r < rows; r++) {
        keys.data = room + r * work->length * keys.width;
        wn_bracket b = work->kernels->bisect(keys, work->rank);
        found[r] = work->kernels->find(keys, b.range.low, b.rank);
    }
}

static void find_task(void *argument, int64_t task, int worker) {
    const job *work = argument;
    char *room = work->scratch + worker * work->room * wn_width(work->keyed);
    int64_t first = task * work->rows_per_task, rows = wn_min(work->rows_per_task, work->rows - first);
    int64_t found[WN_TILE];
    if (work->length > SHORT_ROW) {
        for (int64_t r = 0; r < rows; r++)
            found[r] = find_in_long_row(work, (first + r) * work->length, room);
    } else {
        find_in_short_rows(work, first, rows, room, found);
    }
    for (int64_t r = 0; r < rows; r++) {
        work->positions[first + r] = found[r] + 1;
        found[r] += (first + r) * work->length;
    }
    wn_dtype dtype = work->in.array.dtype;
    if (work->values)
        wn_iterator_gather(&work->in, (wn_pieces){found, rows, 0, 1}, dtype,
                           work->values + first * wn_width(dtype));
}

bool wn_find_kth(wn_context *cx, const wn_array *values, const wn_array *positions, const wn_array *in) {
    job work;
    work.cx = cx;
    work.kernels = WN_CHOSEN(wn_kth_portable, wn_kth_avx2);
    wn_iterator_open(&work.in, in);
    work.keyed = wn_keyed_dtype(in->dtype);
    work.values = values ? values->data + values->layout.offset * wn_width(in->dtype) : NULL;
    work.positions = (int64_t *)positions->data + positions->layout.offset;
    work.length = in->layout.shape[in->layout.ndim - 1];
    work.rows = work.in.length / work.length;
    work.rank = positions->layout.shape[positions->layout.ndim - 1] - 1;
    work.rows_per_task = wn_max(1, wn_min(wn_min(WN_TILE, work.rows), SHORT_ROW / work.length));
    work.room =
        work.length > SHORT_ROW ? SAMPLE + work.length / ROOM_PER_KEPT : work.rows_per_task * work.length;
    int64_t tasks = wn_ceil_div(work.rows, work.rows_per_task);
    WN_OWNED_STORAGE wn_storage *scratch = wn_storage_new(
        cx, &wn_cpu_backend, (size_t)(wn_workers(cx, tasks) * work.room * wn_width(work.keyed)));
    if (!scratch) return false;
    work.scratch = scratch->data;
    return wn_parallel(cx, tasks, find_task, &work) && wn_may_continue(cx);
}

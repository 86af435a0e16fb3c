/* Sorts an array's rows in one of three ways. If few of a row's elements are wanted, they are sifted out as
 * the row goes by; otherwise short rows are shared among the threads, and a long one takes them all. */
#include "cpu/sort/sort.h"

#include "core/storage.h"
#include "cpu/backend.h"
#include "cpu/iterator/iterator.h"
#include "cpu/pool.h"
#include "cpu/sort/kth.h"

enum {
    /* Elements in a task that sorts them, and in one that only passes over them. */
    SORT_TASK = 1 << 13,
    PASS_TASK = 1 << 16,
    /* Candidates beyond twice the wanted ones, so that a tiny k is not sorted again at every find. */
    EXTRA_CANDIDATES = 16,
    /* A worker's scratch words for each element: items, spare items and values; and to sift, positions. */
    SORT_WORDS = 3,
    SIFT_WORDS = 4,
    STACK_WORDS = 1024,
    /* The k-th of a shorter row is found sooner by sorting it. */
    LEAST_BISECTED = 48
};

typedef struct job {
    const wn_context *cx;
    wn_iterator in;
    wn_sort_row row; /* what all rows share; for a long row, that row */
    char *values;    /* may be NULL */
    int64_t *positions;
    wn_dtype out_dtype;
    int64_t rows, length, wanted, rows_per_task;
    int64_t skipped;  /* before the wanted ones, in rows too short to sift */
    int64_t capacity; /* the most elements sorted at once */
    uint64_t *scratch;
    int64_t scratch_words; /* for each worker */
    int64_t long_row;
    uint64_t *long_items;
} job;

static void sort_short(wn_sort_row *row, uint64_t *items, uint64_t *spare, int64_t count) {
    const wn_sort_kernels *kernels = wn_sorting();
    wn_key_range keys = kernels->key_range(row, 0, count);
    row->index_bits = wn_bit_length((uint64_t)count - 1);
    row->lowest_key = keys.low;
    int shift = wn_shift_for(row, wn_range_bits(keys));
    kernels->make_items(row, items, 0, count, shift);
    kernels->sort(row, items, spare, count, shift);
}

/* Writes the results from number `first` on. */
static void emit(const job *work, const wn_sort_row *row, const uint64_t *items, int64_t first,
                 int64_t count) {
    int width = wn_width(work->out_dtype);
    if (!work->values || work->out_dtype == row->dtype) {
        wn_sorting()->unpack(row, items, count, work->values ? work->values + first * width : NULL,
                             work->positions + first);
        return;
    }
    wn_tile tile;
    for (int64_t at = 0; at < count; at += WN_TILE) {
        int64_t size = wn_min(WN_TILE, count - at);
        wn_sorting()->unpack(row, items + at, size, &tile, work->positions + first + at);
        wn_cast(work->values + (first + at) * width, work->out_dtype, &tile, row->dtype, size);
    }
}

/* Rows that fit a worker's cache. */

static const char *read_rows(const job *work, int64_t first_row, int64_t rows, wn_tile *tile, void *room) {
    int64_t first = first_row * work->length, count = rows * work->length;
    if (count <= WN_TILE) return wn_iterator_read(&work->in, first, count, work->row.dtype, tile);
    const char *window = wn_iterator_window(&work->in, first, count, work->row.dtype);
    if (!window) wn_iterator_fetch(&work->in, first, count, work->row.dtype, room);
    return window ? window : room;
}

static void sort_task(void *argument, int64_t task, int worker) {
    const job *work = argument;
    uint64_t *items = work->scratch + worker * work->scratch_words, *spare = items + work->length;
    int64_t end = wn_min(work->rows, (task + 1) * work->rows_per_task),
            batch = wn_max(1, WN_TILE / work->length);
    wn_sort_row row = work->row;
    wn_tile tile;
    for (int64_t first = task * work->rows_per_task; first < end; first += batch) {
        int64_t rows = wn_min(batch, end - first);
        const char *values = read_rows(work, first, rows, &tile, spare + work->length);
        for (int64_t r = 0; r < rows; r++) {
            row.values = values + r * work->length * wn_width(row.dtype);
            sort_short(&row, items, spare, work->length);
            emit(work, &row, items + work->skipped, (first + r) * work->wanted, work->wanted);
        }
    }
}

/* Sifting. Among equal candidates the earlier element comes first, so a stable sort keeps the right ones. */

typedef struct sieve {
    wn_sort_row row; /* of the candidates */
    uint64_t *items, *spare;
    char *values;
    int64_t *positions;
    int64_t count;
} sieve;

/* Keeps the wanted candidates, in order, and returns the key that a newcomer must be below. */
static int64_t cull(sieve *kept, int64_t wanted) {
    sort_short(&kept->row, kept->items, kept->spare, kept->count);
    int64_t *order = (int64_t *)kept->items;
    wn_sorting()->unpack(&kept->row, kept->items, wanted, kept->spare, order);
    memcpy(kept->values, kept->spare, (size_t)(wanted * wn_width(kept->row.dtype)));
    for (int64_t i = 0; i < wanted; i++) order[i] = kept->positions[order[i] - 1];
    memcpy(kept->positions, order, (size_t)wanted * sizeof *order);
    kept->count = wanted;
    return wn_key_of(kept->values, wanted - 1, kept->row.dtype, kept->row.ordering, true);
}

static void admit(sieve *kept, const void *values, int64_t i, int64_t position) {
    if (wn_width(kept->row.dtype) == 4) {
        ((uint32_t *)kept->values)[kept->count] = ((const uint32_t *)values)[i];
    } else {
        ((uint64_t *)kept->values)[kept->count] = ((const uint64_t *)values)[i];
    }
    kept->positions[kept->count++] = position;
}

static void sift_row(const job *work, sieve *kept, int64_t start) {
    wn_sort_row piece = work->row;
    wn_tile tile;
    uint16_t list[WN_TILE];
    wn_iterator_fetch(&work->in, start, work->capacity, piece.dtype, kept->values);
    for (int64_t i = 0; i < work->capacity; i++) kept->positions[i] = i + 1;
    kept->count = work->capacity;
    int64_t bound = cull(kept, work->wanted), size;
    for (int64_t at = work->capacity; at < work->length && !wn_should_stop(work->cx); at += size) {
        /* The bound is loose at first, so early pieces are small. */
        size = wn_min(wn_min(4 * at, WN_TILE), work->length - at);
        piece.values = wn_iterator_read(&work->in, start + at, size, piece.dtype, &tile);
        int64_t listed = wn_sorting()->list_below(&piece, size, bound, list);
        for (int64_t i = 0; i < listed; i++) {
            admit(kept, piece.values, list[i], at + list[i] + 1);
            if (kept->count == work->capacity) bound = cull(kept, work->wanted);
        }
    }
    if (kept->count > work->wanted) cull(kept, work->wanted);
}

static void sift_task(void *argument, int64_t task, int worker) {
    const job *work = argument;
    uint64_t *words = work->scratch + worker * work->scratch_words;
    int64_t capacity = work->capacity, wanted = work->wanted;
    sieve kept = {
        work->row, words, words + capacity, (char *)(words + 2 * capacity), (int64_t *)(words + 3 * capacity),
        0};
    kept.row.values = kept.values;
    int64_t end = wn_min(work->rows, (task + 1) * work->rows_per_task);
    for (int64_t row = task * work->rows_per_task; row < end; row++) {
        sift_row(work, &kept, row * work->length);
        memcpy(work->positions + row * wanted, kept.positions, (size_t)wanted * sizeof(int64_t));
        if (!work->values) continue;
        wn_cast(work->values + row * wanted * wn_width(work->out_dtype), work->out_dtype, kept.values,
                kept.row.dtype, wanted);
    }
}

static bool share_rows(wn_context *cx, job *work, wn_task *run, int64_t task_elements, int words) {
    uint64_t small[STACK_WORDS];
    work->rows_per_task = wn_ceil_div(task_elements, work->length);
    /* Whole cache lines, so that workers share none. */
    work->scratch_words = wn_ceil_div(work->capacity * words, 8) * 8;
    int64_t tasks = wn_ceil_div(work->rows, work->rows_per_task);
    int64_t total = wn_workers(cx, tasks) * work->scratch_words;
    WN_OWNED_STORAGE wn_storage *large = NULL;
    if (total > STACK_WORDS) {
        large = wn_storage_new(cx, &wn_cpu_backend, (size_t)total * sizeof(uint64_t));
        if (!large) return false;
    }
    work->scratch = large ? (uint64_t *)large->data : small;
    bool ok = wn_parallel(cx, tasks, run, work) && wn_may_continue(cx);
    work->scratch = NULL;
    return ok;
}

/* Long rows. */

static void fetch_task(void *argument, int64_t task, int worker) {
    (void)worker;
    const job *work = argument;
    int64_t at = task * PASS_TASK;
    wn_iterator_fetch(&work->in, work->long_row * work->length + at, wn_min(PASS_TASK, work->length - at),
                      work->row.dtype, (char *)work->row.values + at * wn_width(work->row.dtype));
}

static void emit_task(void *argument, int64_t task, int worker) {
    (void)worker;
    const job *work = argument;
    int64_t at = task * SORT_TASK;
    emit(work, &work->row, work->long_items + at, work->long_row * work->wanted + at,
         wn_min(SORT_TASK, work->wanted - at));
}

static bool sort_long_rows(wn_context *cx, job *work) {
    int64_t length = work->length;
    bool is_in_place = work->in.run % length == 0 && work->in.array.dtype == work->row.dtype;
    /* A whole sort makes its items where their positions will be. */
    int64_t words = work->wanted == length ? length : 2 * length;
    int64_t bytes = words * 8 + (is_in_place ? 0 : length * wn_width(work->row.dtype));
    WN_OWNED_STORAGE wn_storage *scratch = wn_storage_new(cx, &wn_cpu_backend, (size_t)bytes);
    if (!scratch) return false;
    uint64_t *spare = (uint64_t *)scratch->data;
    work->row.index_bits = wn_bit_length((uint64_t)length - 1);
    for (int64_t row = 0; row < work->rows; row++) {
        work->long_row = row;
        work->long_items =
            work->wanted == length ? (uint64_t *)work->positions + row * length : spare + length;
        work->row.values = is_in_place ? wn_iterator_window(&work->in, row * length, length, work->row.dtype)
                                       : spare + words;
        if (!is_in_place && !wn_parallel(cx, wn_ceil_div(length, PASS_TASK), fetch_task, work)) return false;
        if (!wn_sort_long_row(cx, &work->row, work->long_items, spare, length, work->wanted)) return false;
        if (!wn_parallel(cx, wn_ceil_div(work->wanted, SORT_TASK), emit_task, work)) return false;
    }
    return true;
}

bool wn_cpu_sort(wn_context *cx, const wn_array *values, const wn_array *positions, const wn_array *in,
                 bool descending) {
    int last = positions->layout.ndim - 1;
    int64_t k = positions->layout.shape[last], skipped = positions->layout.strides[last] == 0 ? k - 1 : 0;
    if (skipped && in->layout.shape[last] >= LEAST_BISECTED) return wn_find_kth(cx, values, positions, in);
    job work;
    work.cx = cx;
    wn_iterator_open(&work.in, in);
    int32_t flip = descending ? -1 : 0;
    work.row = (wn_sort_row){.dtype = wn_keyed_dtype(in->dtype), .ordering = {flip, flip}};
    work.out_dtype = in->dtype;
    work.values = values ? values->data + values->layout.offset * wn_width(in->dtype) : NULL;
    work.positions = (int64_t *)positions->data + positions->layout.offset;
    work.length = in->layout.shape[in->layout.ndim - 1];
    work.rows = work.in.length / work.length;
    work.skipped = skipped;
    work.wanted = k - skipped;
    work.capacity = 2 * work.wanted + EXTRA_CANDIDATES;
    if (work.capacity <= WN_LONG_ROW && 3 * work.capacity <= work.length)
        return share_rows(cx, &work, sift_task, PASS_TASK, SIFT_WORDS);
    work.capacity = work.length;
    if (work.length <= WN_LONG_ROW) return share_rows(cx, &work, sort_task, SORT_TASK, SORT_WORDS);
    return sort_long_rows(cx, &work);
}

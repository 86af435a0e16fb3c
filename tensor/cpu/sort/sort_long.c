/* Sorts one long row on all threads. Its items are split by their highest digit, chunk by chunk so that equal
 * keys keep their order, until each bucket fits a core's cache; a task then sorts a bucket alone.
 * Buckets past the wanted items are left as they are. */
#include "core/storage.h"
#include "cpu/backend.h"
#include "cpu/pool.h"
#include "cpu/sort/sort.h"

/* Each chunk has its own counters, 16 KiB of them. */
enum { MIN_CHUNK = 1 << 15, MAX_CHUNKS = 256 };

/* Items at one level of splitting. They move to and fro between two buffers, and end in `home`. */
typedef struct span {
    const wn_sort_row *row;
    uint64_t *items, *spare, *home;
    int64_t count, wanted;
    int shift;
} span;

typedef struct job {
    span span;
    int64_t chunk_size, chunks;
    wn_key_range *ranges;           /* of each chunk */
    int64_t (*offsets)[WN_BUCKETS]; /* each chunk's counts, and then where its next items go */
    uint64_t base;
    int digit_shift;
    const int64_t *starts; /* of the buckets */
} job;

static job job_for(span items, wn_key_range *ranges) {
    int64_t size = wn_max(MIN_CHUNK, wn_ceil_div(items.count, MAX_CHUNKS));
    return (job){
        .span = items, .chunk_size = size, .chunks = wn_ceil_div(items.count, size), .ranges = ranges};
}

static int64_t size_of(const job *work, int64_t chunk) {
    return wn_min(work->chunk_size, work->span.count - chunk * work->chunk_size);
}

static uint64_t *items_of(const job *work, int64_t chunk) {
    return work->span.items + chunk * work->chunk_size;
}

static wn_key_range whole_range(const job *work) {
    wn_key_range all = work->ranges[0];
    for (int64_t chunk = 1; chunk < work->chunks; chunk++)
        all = (wn_key_range){wn_min(all.low, work->ranges[chunk].low),
                             wn_max(all.high, work->ranges[chunk].high)};
    return all;
}

static void find_key_range(void *argument, int64_t chunk, int worker) {
    (void)worker;
    job *work = argument;
    work->ranges[chunk] =
        wn_sorting()->key_range(work->span.row, chunk * work->chunk_size, size_of(work, chunk));
}

static void find_item_range(void *argument, int64_t chunk, int worker) {
    (void)worker;
    job *work = argument;
    work->ranges[chunk] =
        wn_sorting()->item_range(work->span.row, items_of(work, chunk), size_of(work, chunk));
}

static void make_items(void *argument, int64_t chunk, int worker) {
    job *work = argument;
    wn_sorting()->make_items(work->span.row, items_of(work, chunk), chunk * work->chunk_size,
                             size_of(work, chunk), work->span.shift);
    find_item_range(work, chunk, worker);
}

static void rekey_items(void *argument, int64_t chunk, int worker) {
    job *work = argument;
    wn_sorting()->rekey(work->span.row, items_of(work, chunk), size_of(work, chunk), work->span.shift);
    find_item_range(work, chunk, worker);
}

static void send_home(void *argument, int64_t chunk, int worker) {
    (void)worker;
    const job *work = argument;
    memcpy(work->span.home + chunk * work->chunk_size, items_of(work, chunk),
           (size_t)size_of(work, chunk) * sizeof(uint64_t));
}

static void count_digits(void *argument, int64_t chunk, int worker) {
    (void)worker;
    const job work = *(const job *)argument;
    int64_t *counts = work.offsets[chunk], size = size_of(&work, chunk);
    const uint64_t *items = items_of(&work, chunk);
    memset(counts, 0, sizeof work.offsets[chunk]);
    for (int64_t i = 0; i < size; i++) counts[(items[i] - work.base) >> work.digit_shift]++;
}

static void move_items(void *argument, int64_t chunk, int worker) {
    (void)worker;
    const job work = *(const job *)argument;
    int64_t *offsets = work.offsets[chunk], size = size_of(&work, chunk);
    const uint64_t *items = items_of(&work, chunk);
    for (int64_t i = 0; i < size; i++) {
        uint64_t item = items[i];
        work.span.spare[offsets[(item - work.base) >> work.digit_shift]++] = item;
    }
}

/* Turns the counts into offsets, and fills WN_BUCKETS + 1 starts. */
static void lay_out_buckets(const job *work, int64_t *starts) {
    int64_t next[WN_BUCKETS] = {0};
    for (int64_t chunk = 0; chunk < work->chunks; chunk++)
        for (int b = 0; b < WN_BUCKETS; b++) next[b] += work->offsets[chunk][b];
    starts[0] = 0;
    for (int b = 0; b < WN_BUCKETS; b++) starts[b + 1] = starts[b] + next[b];
    memcpy(next, starts, sizeof next);
    for (int64_t chunk = 0; chunk < work->chunks; chunk++) {
        for (int b = 0; b < WN_BUCKETS; b++) {
            int64_t size = work->offsets[chunk][b];
            work->offsets[chunk][b] = next[b];
            next[b] += size;
        }
    }
}

static span bucket_of(const job *work, int64_t bucket) {
    const span *all = &work->span;
    int64_t start = work->starts[bucket];
    return (span){all->row,
                  all->spare + start,
                  all->items + start,
                  all->home + start,
                  work->starts[bucket + 1] - start,
                  all->wanted - start,
                  all->shift};
}

static void sort_small_bucket(void *argument, int64_t bucket, int worker) {
    (void)worker;
    span own = bucket_of(argument, bucket);
    if (own.count == 0 || own.count > WN_LONG_ROW || own.wanted <= 0) return;
    wn_sorting()->sort(own.row, own.items, own.spare, own.count, own.shift);
    if (own.items != own.home) memcpy(own.home, own.items, (size_t)own.count * sizeof(uint64_t));
}

/* A float's highest bits say little, since few exponents occur, so the first split takes a whole digit. Other
 * keys are taken to be even, and get buckets of a few thousand items. */
static int digit_bits_for(const span *items) {
    enum { BUCKET_BITS = 12 };
    int count_bits = wn_bit_length((uint64_t)items->count - 1);
    if (wn_is_float(items->row->dtype) && count_bits == items->row->index_bits) return WN_DIGIT_BITS;
    return (int)wn_min(WN_DIGIT_BITS, count_bits - BUCKET_BITS);
}

static bool split(wn_context *cx, job *work, wn_key_range range, int64_t *starts) {
    WN_OWNED_STORAGE wn_storage *counters =
        wn_storage_new(cx, &wn_cpu_backend, (size_t)work->chunks * sizeof *work->offsets);
    if (!counters) return false;
    int index_bits = work->span.row->index_bits;
    work->offsets = (void *)counters->data;
    work->base = (uint64_t)range.low << index_bits;
    work->digit_shift = index_bits + (int)wn_max(0, wn_range_bits(range) - digit_bits_for(&work->span));
    if (!wn_parallel(cx, work->chunks, count_digits, work)) return false;
    lay_out_buckets(work, starts);
    work->starts = starts;
    return wn_parallel(cx, work->chunks, move_items, work);
}

/* The chunks' ranges are known. Each level takes at least 5 bits off the key, so the recursion is shallow. */
static bool sort_in_range(wn_context *cx, job *work) {
    wn_key_range range = whole_range(work);
    if (range.low == range.high) {
        if (work->span.shift == 0)
            return work->span.items == work->span.home || wn_parallel(cx, work->chunks, send_home, work);
        work->span.shift = wn_shift_for(work->span.row, work->span.shift);
        return wn_parallel(cx, work->chunks, rekey_items, work) && sort_in_range(cx, work);
    }
    WN_OWNED_STORAGE wn_storage *starts =
        wn_storage_new(cx, &wn_cpu_backend, (WN_BUCKETS + 1) * sizeof(int64_t));
    if (!starts || !split(cx, work, range, (int64_t *)starts->data)) return false;
    if (!wn_parallel(cx, WN_BUCKETS, sort_small_bucket, work)) return false;
    for (int b = 0; b < WN_BUCKETS; b++) {
        span bucket = bucket_of(work, b);
        if (bucket.count <= WN_LONG_ROW || bucket.wanted <= 0) continue;
        job next = job_for(bucket, work->ranges);
        if (!wn_parallel(cx, next.chunks, find_item_range, &next) || !sort_in_range(cx, &next)) return false;
    }
    return true;
}

bool wn_sort_long_row(wn_context *cx, wn_sort_row *row, uint64_t *items, uint64_t *spare, int64_t count,
                      int64_t wanted) {
    wn_key_range ranges[MAX_CHUNKS] = {{0}};
    job work = job_for((span){row, items, spare, items, count, wanted, 0}, ranges);
    if (!wn_parallel(cx, work.chunks, find_key_range, &work)) return false;
    wn_key_range keys = whole_range(&work);
    row->lowest_key = keys.low;
    work.span.shift = wn_shift_for(row, wn_range_bits(keys));
    return wn_parallel(cx, work.chunks, make_items, &work) && sort_in_range(cx, &work);
}

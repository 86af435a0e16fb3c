/* Counts and extremes of 8- and 16-bit elements, in lanes of their own width. A key here is unsigned: from 0
 * to wn_top_key for an extreme, and 0 or 1 for a count. */
#include "cpu/reduce/fold.h"

#include "cpu/isa.h"
#include "cpu/iterator/kernels/widths.h"

enum {
    /* A 16-bit lane counts so many elements of a run, and they are still in the cache for a second look. */
    CHUNK = 4096,
    /* A byte counts or numbers so many rows. */
    BAND = 128
};

/* What a loop is specialised for, and how an element becomes its key. */
typedef struct variant {
    wn_fold_kind kind;
    int width;
    uint16_t significant, top, flip;
} variant;

static uint16_t flip_of(const wn_fold *fold) {
    int64_t sign = wn_lowest(fold->dtype);
    return (uint16_t)((sign ^ fold->ordering.flip) & wn_top_key(fold));
}

/* The narrow types tell the compiler which lanes will do. */
WN_SPECIALISED uint8_t byte_key(variant v, const void *values, int64_t i) {
    uint8_t value = ((const uint8_t *)values)[i], top = (uint8_t)v.top;
    return v.kind == WN_FOLD_COUNT ? value != 0 : (uint8_t)((value < top ? value : top) ^ (uint8_t)v.flip);
}

WN_SPECIALISED uint16_t key_at(variant v, const void *values, int64_t i) {
    if (v.width == 1) return byte_key(v, values, i);
    uint16_t value = ((const uint16_t *)values)[i];
    return v.kind == WN_FOLD_COUNT ? (uint16_t)(value & v.significant) != 0 : (uint16_t)(value ^ v.flip);
}

WN_SPECIALISED uint16_t of_chunk(variant v, const void *values, int count) {
    uint8_t of_bytes = 0;
    uint16_t all = 0;
    for (int i = 0; i < count; i++) {
        if (v.kind == WN_FOLD_COUNT) {
            all += key_at(v, values, i);
        } else if (v.width == 1) {
            of_bytes = byte_key(v, values, i) > of_bytes ? byte_key(v, values, i) : of_bytes;
        } else {
            all = key_at(v, values, i) > all ? key_at(v, values, i) : all;
        }
    }
    return all | of_bytes;
}

/* With no early exit, so that it vectorises. */
WN_SPECIALISED int first_with_key(variant v, const void *values, int count, uint16_t key) {
    uint16_t from_end = 0, left = (uint16_t)count;
    for (int i = 0; i < count; i++, left--) {
        uint16_t found = left & (uint16_t) - (key_at(v, values, i) == key);
        from_end = found > from_end ? found : from_end;
    }
    return count - from_end;
}

WN_SPECIALISED void fold_run(variant v, wn_accumulators into, int64_t seen, const char *values,
                             int64_t length) {
    /* In a mask, the first few elements most often decide. */
    if (v.kind == WN_FOLD_ARG && v.top == 1 && seen == 0 && length >= 8) {
        uint64_t decisive = wn_nonzero_bytes(wn_lane(values, 0, 8)) ^ (v.flip ? 0xFF : 0);
        if (decisive) into.value->i64 = 1, into.extra->i64 = __builtin_ctzll(decisive);
    }
    for (int64_t at = 0; at < length && (v.kind == WN_FOLD_COUNT || into.value->i64 < v.top); at += CHUNK) {
        int count = (int)wn_min(CHUNK, length - at);
        int64_t next = of_chunk(v, values + at * v.width, count), held = into.value->i64;
        if (v.kind == WN_FOLD_ARG && next > held)
            into.extra->i64 = seen + at + first_with_key(v, values + at * v.width, count, (uint16_t)next);
        into.value->i64 = v.kind == WN_FOLD_COUNT ? held + next : wn_max(held, next);
    }
}

WN_SPECIALISED void take_row(variant v, void *restrict keys, void *restrict numbers, const void *restrict row,
                             uint8_t number, int64_t width) {
    for (int64_t j = 0; j < width; j++) {
        uint16_t held = (uint16_t)wn_lane(keys, j, v.width), next = key_at(v, row, j);
        if (v.kind == WN_FOLD_ARG)
            wn_set_lane(numbers, j, v.width, next > held ? number : wn_lane(numbers, j, v.width));
        wn_set_lane(keys, j, v.width, v.kind == WN_FOLD_COUNT ? held + next : next > held ? next : held);
    }
}

WN_SPECIALISED void fold_band(variant v, wn_accumulators into, int64_t seen, const void *const *rows,
                              int64_t count, int64_t width) {
    _Alignas(64) uint16_t keys[WN_TILE], numbers[WN_TILE];
    memset(keys, 0, (size_t)(width * v.width));
    if (v.kind == WN_FOLD_ARG) memset(numbers, 0, (size_t)(width * v.width));
    for (int64_t r = 0; r < count; r++) {
        for (int64_t byte = 0; byte < width * v.width; byte += WN_CACHE_LINE)
            wn_prefetch(rows[r + WN_ROWS_AHEAD], byte);
        take_row(v, keys, numbers, rows[r], (uint8_t)r, width);
    }
    for (int64_t j = 0; j < width; j++) {
        int64_t next = (int64_t)wn_lane(keys, j, v.width), held = into.value[j].i64;
        if (v.kind == WN_FOLD_ARG && next > held)
            into.extra[j].i64 = seen + (int64_t)wn_lane(numbers, j, v.width);
        into.value[j].i64 = v.kind == WN_FOLD_COUNT ? held + next : wn_max(held, next);
    }
}

typedef struct request {
    wn_accumulators into;
    int64_t seen;
    const char *values;      /* runs, or else */
    const void *const *rows; /* a list of rows */
    int64_t count, size;
} request;

WN_SPECIALISED void serve_as(variant v, request r) {
    for (int64_t j = 0; !r.rows && j < r.count; j++)
        fold_run(v, wn_accumulators_from(r.into, j), r.seen, r.values + j * r.size * v.width, r.size);
    for (int64_t i = 0; r.rows && i < r.count; i += BAND)
        fold_band(v, r.into, r.seen + i, r.rows + i, wn_min(BAND, r.count - i), r.size);
}

WN_SPECIALISED void serve_kind(const wn_fold *fold, wn_fold_kind kind, request r) {
    uint16_t significant = (uint16_t)wn_significant_bits(fold->dtype), top = (uint16_t)wn_top_key(fold);
    if (wn_width(fold->dtype) == 1) {
        serve_as((variant){kind, 1, significant, top, flip_of(fold)}, r);
    } else {
        serve_as((variant){kind, 2, significant, top, flip_of(fold)}, r);
    }
}

/* The lowest key is 0, and if no other comes it was first at 0. */
static void serve(const wn_fold *fold, request r) {
    for (int64_t j = 0; r.seen == 0 && j < (r.rows ? r.size : r.count); j++)
        r.into.value[j].i64 = r.into.extra[j].i64 = 0;
    if (fold->kind == WN_FOLD_COUNT) serve_kind(fold, WN_FOLD_COUNT, r);
    if (fold->kind == WN_FOLD_EXTREME) serve_kind(fold, WN_FOLD_EXTREME, r);
    if (fold->kind == WN_FOLD_ARG) serve_kind(fold, WN_FOLD_ARG, r);
}

static void runs(const wn_fold *fold, wn_accumulators into, int64_t seen, const void *values, int64_t count,
                 int64_t length) {
    serve(fold, (request){into, seen, values, NULL, count, length});
}

static void rows(const wn_fold *fold, wn_accumulators into, int64_t seen, const void *const *list,
                 int64_t count, int64_t width) {
    serve(fold, (request){into, seen, NULL, list, count, width});
}

static void merge(const wn_fold *fold, wn_accumulators into, int64_t seen, wn_accumulators from, int64_t more,
                  int64_t count) {
    WN_BUILT_AS(wn_fold_portable, wn_fold_avx2).merge(fold, into, seen, from, more, count);
}

static void finish(const wn_fold *fold, wn_accumulators all, int64_t seen, int64_t count) {
    if (fold->kind != WN_FOLD_EXTREME) {
        WN_BUILT_AS(wn_fold_portable, wn_fold_avx2).finish(fold, all, seen, count);
        return;
    }
    int64_t flip = fold->ordering.flip & wn_top_key(fold), lowest = wn_lowest(fold->dtype);
    for (int64_t j = 0; j < count; j++) all.value[j].i64 = (all.value[j].i64 ^ flip) + lowest;
}

const wn_fold_kernels WN_BUILT_AS(wn_fold_narrow_portable, wn_fold_narrow_avx2) = {runs, rows, merge, finish};

/* Binary search of many values at once. A batch takes each halving together and without branches, so that its
 * cache misses overlap. */
#include "cpu/backend.h"
#include "cpu/iterator/iterator.h"
#include "cpu/pool.h"

enum { TASK_ELEMENTS = 1 << 13, BATCH = 64 };

typedef struct job {
    wn_iterator values, boundaries;
    int64_t *out;
    const char *dense;             /* the boundaries, if they are dense and of `dtype` */
    int64_t count, values_per_row; /* of one row of boundaries */
    wn_dtype dtype;
    bool right;
} job;

/* Whether the value goes after the boundary. */
WN_SHARED bool is_past(wn_dtype dtype, bool right, const char *value, const char *boundary) {
    if (!wn_is_float(dtype)) {
        int64_t v = wn_load_integer(value, dtype), b = wn_load_integer(boundary, dtype);
        return right ? b <= v : b < v;
    }
    double v = wn_load_real(value, dtype), b = wn_load_real(boundary, dtype);
    return right ? (b <= v) | (v != v) : !(v <= b) & (b == b);
}

/* Each position moves on by `step` if its value is past the last boundary that this would skip. */
WN_SHARED void advance(const job *work, wn_dtype dtype, bool right, int64_t *at, int64_t step,
                       const char *values, int64_t count) {
    const char *dense = work->dense;
    int64_t width = wn_width(dtype), probes[BATCH];
    wn_cell found[BATCH];
    if (dense) {
        for (int64_t i = 0; i < count; i++)
            at[i] += step &
                     -(int64_t)is_past(dtype, right, values + i * width, dense + (at[i] + step - 1) * width);
        return;
    }
    for (int64_t i = 0; i < count; i++) probes[i] = at[i] + step - 1;
    wn_iterator_gather(&work->boundaries, (wn_pieces){probes, count, 0, 1}, dtype, found);
    for (int64_t i = 0; i < count; i++)
        at[i] += step & -(int64_t)is_past(dtype, right, values + i * width, (const char *)found + i * width);
}

/* `out` comes with where each value's row of boundaries starts. */
WN_SHARED void search_batch(const job *work, wn_dtype dtype, bool right, int64_t *out, const char *values,
                            int64_t count) {
    int64_t at[BATCH];
    for (int64_t i = 0; i < count; i++) at[i] = out[i];
    for (int64_t left = work->count, step; left > 0; left -= step) {
        step = wn_max(left / 2, 1);
        advance(work, dtype, right, at, step, values, count);
    }
    for (int64_t i = 0; i < count; i++) out[i] = at[i] - out[i] + 1;
}

static void list_row_starts(const job *work, int64_t *starts, int64_t first, int64_t count) {
    for (int64_t i = 0, row = first / work->values_per_row; i < count; row++) {
        int64_t end = wn_min(count, (row + 1) * work->values_per_row - first), start = row * work->count;
        for (; i < end; i++) starts[i] = start;
    }
}

WN_SHARED void search_tile(const job *work, wn_dtype dtype, int64_t *out, const char *values, int64_t count) {
    for (int64_t at = 0; at < count; at += BATCH) {
        if (work->right) {
            search_batch(work, dtype, true, out + at, values + at * wn_width(dtype),
                         wn_min(BATCH, count - at));
        } else {
            search_batch(work, dtype, false, out + at, values + at * wn_width(dtype),
                         wn_min(BATCH, count - at));
        }
    }
}

static void search_task(void *argument, int64_t task, int worker) {
    (void)worker;
    const job *work = argument;
    wn_tile tile;
    int64_t end = wn_min(work->values.length, (task + 1) * TASK_ELEMENTS);
    for (int64_t first = task * TASK_ELEMENTS; first < end; first += WN_TILE) {
        int64_t count = wn_min(WN_TILE, end - first), *out = work->out + first;
        const char *values = wn_iterator_read(&work->values, first, count, work->dtype, &tile);
        list_row_starts(work, out, first, count);
        switch (work->dtype) {
        case WN_FLOAT32: search_tile(work, WN_FLOAT32, out, values, count); break;
        case WN_FLOAT64: search_tile(work, WN_FLOAT64, out, values, count); break;
        case WN_UINT8: search_tile(work, WN_UINT8, out, values, count); break;
        case WN_INT8: search_tile(work, WN_INT8, out, values, count); break;
        case WN_INT16: search_tile(work, WN_INT16, out, values, count); break;
        case WN_INT32: search_tile(work, WN_INT32, out, values, count); break;
        case WN_INT64: search_tile(work, WN_INT64, out, values, count); break;
        default: search_tile(work, work->dtype, out, values, count);
        }
    }
}

bool wn_cpu_search(wn_context *cx, const wn_array *out, const wn_array *values, const wn_array *boundaries,
                   bool right) {
    job work;
    wn_iterator_open(&work.values, values);
    wn_iterator_open(&work.boundaries, boundaries);
    work.out = (int64_t *)out->data + out->layout.offset;
    work.dtype = wn_promote(values->dtype, boundaries->dtype);
    work.dense = wn_iterator_window(&work.boundaries, 0, work.boundaries.length, work.dtype);
    work.count = boundaries->layout.shape[boundaries->layout.ndim - 1];
    work.values_per_row = work.values.length / (work.boundaries.length / work.count);
    work.right = right;
    return wn_parallel(cx, wn_ceil_div(work.values.length, TASK_ELEMENTS), search_task, &work);
}

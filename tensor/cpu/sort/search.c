/* Binary search of many values at once. A batch takes each halving together and without branches, so that its
 * cache misses overlap. */
#include "cpu/backend.h"
#include "cpu/iterator/iterator.h"
#include "cpu/pool.h"

enum { TASK_ELEMENTS = 1 << 13, BATCH = 64 };

typedef struct job {
    wn_iterator values;
    int64_t *out;
    const char *boundaries;
    int64_t count;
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

WN_SHARED void search_batch(const job *work, wn_dtype dtype, bool right, int64_t *out, const char *values,
                            int64_t count) {
    const char *boundaries = work->boundaries;
    int64_t width = wn_width(dtype), below[BATCH] = {0};
    for (int64_t left = work->count; left > 1; left -= left / 2) {
        int64_t half = left / 2;
        for (int64_t i = 0; i < count; i++)
            below[i] += half & -(int64_t)is_past(dtype, right, values + i * width,
                                                 boundaries + (below[i] + half - 1) * width);
    }
    for (int64_t i = 0; i < count; i++)
        out[i] = below[i] + 1 + is_past(dtype, right, values + i * width, boundaries + below[i] * width);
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
        switch (work->dtype) {
        case WN_FLOAT32: search_tile(work, WN_FLOAT32, out, values, count); break;
        case WN_FLOAT64: search_tile(work, WN_FLOAT64, out, values, count); break;
        case WN_INT32: search_tile(work, WN_INT32, out, values, count); break;
        case WN_INT64: search_tile(work, WN_INT64, out, values, count); break;
        default: search_tile(work, work->dtype, out, values, count);
        }
    }
}

static bool search_row(wn_context *cx, const wn_array *out, const wn_array *values,
                       const wn_array *boundaries, bool right) {
    job work;
    wn_iterator_open(&work.values, values);
    work.out = (int64_t *)out->data + out->layout.offset;
    work.dtype = boundaries->dtype;
    work.boundaries = boundaries->data + boundaries->layout.offset * wn_width(work.dtype);
    work.count = wn_layout_numel(&boundaries->layout);
    work.right = right;
    return wn_parallel(cx, wn_ceil_div(work.values.length, TASK_ELEMENTS), search_task, &work);
}

/* Rows are numbered over all dimensions but the last. */
static void take_row(wn_array *one, const wn_array *all, int64_t row) {
    wn_array_copy(one, all);
    for (int d = all->layout.ndim - 2; d >= 0; d--) {
        wn_layout_slice(&one->layout, d, row % all->layout.shape[d], 1, 1);
        wn_layout_remove(&one->layout, d);
        row /= all->layout.shape[d];
    }
}

bool wn_cpu_search(wn_context *cx, const wn_array *out, const wn_array *values, const wn_array *boundaries,
                   bool right) {
    const wn_layout *sorted = &boundaries->layout;
    if (sorted->ndim < 2) return search_row(cx, out, values, boundaries, right);
    for (int64_t row = 0, rows = wn_layout_numel(sorted) / sorted->shape[sorted->ndim - 1]; row < rows;
         row++) {
        wn_array out_row, value_row, sorted_row;
        take_row(&out_row, out, row);
        take_row(&value_row, values, row);
        take_row(&sorted_row, boundaries, row);
        if (!wn_may_continue(cx) || !search_row(cx, &out_row, &value_row, &sorted_row, right)) return false;
    }
    return true;
}

/* The norms on the CPU, a batch of rows at a time: a tile of them, or one long row. A batch is used where it
 * lies, or else fetched into a worker's own buffer. */
#include "cpu/norm/kernels/norm.h"
#include "core/norm.h"
#include "core/storage.h"
#include "cpu/backend.h"
#include "cpu/iterator/lines.h"
#include "cpu/pool.h"

enum { TASK_ELEMENTS = 64 * WN_TILE };

typedef struct job {
    const wn_context *cx;
    const wn_norm *call;
    wn_norm_rows shape;
    wn_iterator out, in, gradient;
    int64_t batch, task_length; /* in elements */
    char *scratch;              /* two batches for each worker, unless tiles will do */
} job;

static const char *data_of(const wn_array *dense) {
    return dense ? dense->data + dense->layout.offset * wn_width(dense->dtype) : NULL;
}

static const char *fetch(const wn_iterator *from, int64_t first, int64_t count, wn_dtype dtype, char *room) {
    wn_iterator_fetch(from, first, count, dtype, room);
    return room;
}

static void run_batch(const job *work, wn_norm_rows *rows, int64_t first, int64_t count, char *room) {
    const wn_norm_kernels *kernels = WN_CHOSEN(wn_norm_portable, wn_norm_avx2);
    wn_dtype dtype = rows->dtype;
    char *window = wn_iterator_window(&work->out, first, count, dtype);
    rows->count = count / rows->width;
    rows->out = window ? window : room;
    if (!rows->in) rows->in = fetch(&work->in, first, count, dtype, room);
    if (work->call->gradient) {
        rows->gradient = wn_iterator_window(&work->gradient, first, count, dtype);
        if (!rows->gradient)
            rows->gradient = fetch(&work->gradient, first, count, dtype, room + count * wn_width(dtype));
    }
    (work->call->gradient ? kernels->backward : kernels->forward)(rows);
    if (!window) wn_iterator_write(&work->out, first, count, dtype, room);
}

static void run_task(void *argument, int64_t task, int worker) {
    const job *work = argument;
    wn_norm_rows rows = work->shape;
    wn_tile tiles[2];
    char *room =
        work->scratch ? work->scratch + worker * 2 * work->batch * wn_width(rows.dtype) : (char *)tiles;
    int64_t first = task * work->task_length, end = wn_min(first + work->task_length, work->in.length);
    if (work->call->sums) {
        rows.sums = (double *)data_of(work->call->sums) + task * 2 * rows.width;
        memset(rows.sums, 0, (size_t)rows.width * 2 * sizeof(double));
    }
    for (; first < end && !wn_should_stop(work->cx); first += work->batch) {
        int64_t count = wn_min(work->batch, end - first);
        rows.in = rows.next ? rows.next : wn_iterator_window(&work->in, first, count, rows.dtype);
        bool has_next = first + 2 * count <= end && count == work->batch;
        rows.next = has_next ? wn_iterator_window(&work->in, first + count, count, rows.dtype) : NULL;
        run_batch(work, &rows, first, count, room);
    }
    if (rows.bypasses) wn_rows()->settle();
}

bool wn_cpu_normalize(wn_context *cx, const wn_norm *call) {
    job work;
    work.cx = cx;
    work.call = call;
    wn_iterator_open(&work.out, call->out);
    wn_iterator_open(&work.in, call->in);
    if (call->gradient) wn_iterator_open(&work.gradient, call->gradient);
    wn_dtype dtype = wn_compute_dtype(call->in->dtype);
    int64_t width = call->width, length = work.in.length;
    work.shape =
        (wn_norm_rows){.dtype = dtype,
                       .is_centred = call->is_centred,
                       .eps = call->eps,
                       .width = width,
                       .weight = data_of(call->weight),
                       .bias = data_of(call->bias),
                       .bypasses = dtype == call->out->dtype && length * wn_width(dtype) >= WN_BYPASS_BYTES};
    work.batch = wn_max(WN_TILE / width, 1) * width;
    work.task_length = call->sums ? wn_ceil_div(length / width, call->sums->layout.shape[0]) * width
                                  : wn_ceil_div(TASK_ELEMENTS, work.batch) * work.batch;
    int64_t tasks = wn_ceil_div(length, work.task_length);
    WN_OWNED_STORAGE wn_storage *scratch = NULL;
    if (work.batch > WN_TILE) {
        scratch =
            wn_storage_new(cx, &wn_cpu_backend, wn_workers(cx, tasks) * 2 * work.batch * wn_width(dtype));
        if (!scratch) return false;
    }
    work.scratch = scratch ? scratch->data : NULL;
    return wn_parallel(cx, tasks, run_task, &work) && wn_may_continue(cx);
}

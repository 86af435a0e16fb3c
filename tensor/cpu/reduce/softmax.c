/* Softmax on the CPU. The input is used where it lies, or else fetched into the output and worked on there.
 * Masked positions enter as minus infinity and leave as 0, which also makes a fully masked line zeros. */
#include "cpu/reduce/kernels/softmax.h"
#include "core/storage.h"
#include "cpu/backend.h"
#include "cpu/isa.h"
#include "cpu/pool.h"

#include <math.h>

enum {
    TASK_ELEMENTS = 16 * WN_TILE,
    /* With fewer lines side by side than this, gathering each into a row is faster. */
    FEWEST_COLUMNS = 16,
    PANEL_COLUMNS = 512
};

typedef struct softmax_job {
    const wn_softmax_kernels *kernels;
    wn_dtype compute;
    bool logarithm, masked;
    int64_t length; /* of a line */
    int64_t stride; /* between its elements in the iterators */
    int64_t rows_per_task;
    char *scratch; /* a row for each worker, where a row fits neither a tile nor the output */
    wn_iterator out, in, mask;
} softmax_job;

static void hide(const softmax_job *job, int64_t first, int64_t count, char *out, const char *in,
                 double fill) {
    wn_tile tile;
    for (int64_t done = 0, step; done < count; done += step) {
        step = wn_iterator_step(&job->mask, first + done, first + count);
        const uint8_t *keep = wn_iterator_read(&job->mask, first + done, step, WN_BOOL, &tile);
        int64_t at = done * wn_width(job->compute);
        job->kernels->hide(job->compute, out + at, in + at, keep, step, fill);
    }
}

/* The masked inputs, in `room` unless they can stay where they lie. */
static const char *load(const softmax_job *job, int64_t first, int64_t count, char *room, bool may_stay) {
    const char *in =
        may_stay || job->masked ? wn_iterator_window(&job->in, first, count, job->compute) : NULL;
    if (!in) wn_iterator_fetch(&job->in, first, count, job->compute, room);
    if (job->masked) hide(job, first, count, room, in ? in : room, -INFINITY);
    return in && !job->masked ? in : room;
}

static void do_rows(void *argument, int64_t task, int worker) {
    const softmax_job *job = argument;
    wn_tile tile;
    char *spare = job->scratch ? job->scratch + worker * job->length * wn_width(job->compute) : (char *)&tile;
    int64_t stretch = job->rows_per_task * job->length, end = wn_min((task + 1) * stretch, job->in.length);
    int64_t most = wn_max(WN_TILE / job->length, 1) * job->length;
    for (int64_t first = task * stretch; first < end; first += most) {
        int64_t count = wn_min(most, end - first);
        char *window = wn_iterator_window(&job->out, first, count, job->compute),
             *out = window ? window : spare;
        const char *in = load(job, first, count, out, true);
        job->kernels->rows(
            &(wn_softmax_block){job->compute, job->logarithm, out, in, count / job->length, job->length});
        if (job->masked) hide(job, first, count, out, out, 0);
        if (!window) wn_iterator_write(&job->out, first, count, job->compute, out);
    }
}

static void do_panel(void *argument, int64_t task, int worker) {
    (void)worker;
    const softmax_job *job = argument;
    int64_t panels = wn_ceil_div(job->stride, PANEL_COLUMNS), column = task % panels * PANEL_COLUMNS;
    int64_t first = task / panels * job->length * job->stride + column;
    int64_t count = wn_min(PANEL_COLUMNS, job->stride - column), pitch = job->stride * wn_width(job->compute);
    int64_t span = (job->length - 1) * job->stride + count;
    char *out = wn_iterator_window(&job->out, first, span, job->compute);
    const char *in = job->masked ? NULL : wn_iterator_window(&job->in, first, span, job->compute);
    for (int64_t k = 0; !in && k < job->length; k++)
        load(job, first + k * job->stride, count, out + k * pitch, false);
    job->kernels->columns(
        &(wn_softmax_block){job->compute, job->logarithm, out, in ? in : out, count, job->length},
        job->stride);
    for (int64_t k = 0; job->masked && k < job->length; k++) {
        hide(job, first + k * job->stride, count, out + k * pitch, out + k * pitch, 0);
    }
}

static void open_with_last(wn_iterator *iterator, const wn_array *array, int last) {
    int order[WN_MAX_DIMS], ndim = array->layout.ndim;
    for (int d = 0; d < ndim; d++) order[d] = d == ndim - 1 ? last : d + (d >= last);
    wn_array permuted;
    wn_array_copy(&permuted, array);
    wn_layout_permute(&permuted.layout, order);
    wn_iterator_open(iterator, &permuted);
}

static bool by_rows(wn_context *cx, softmax_job *job) {
    job->rows_per_task = wn_max(TASK_ELEMENTS / job->length, 1);
    int64_t tasks = wn_ceil_div(job->in.length / job->length, job->rows_per_task);
    WN_OWNED_STORAGE wn_storage *scratch = NULL;
    if (job->length > WN_TILE && !wn_iterator_window(&job->out, 0, job->out.length, job->compute)) {
        scratch =
            wn_storage_new(cx, &wn_cpu_backend, wn_workers(cx, tasks) * job->length * wn_width(job->compute));
        if (!scratch) return false;
    }
    job->scratch = scratch ? scratch->data : NULL;
    return wn_parallel(cx, tasks, do_rows, job);
}

bool wn_cpu_softmax(wn_context *cx, const wn_array *out, const wn_array *in, const wn_array *mask, int dim,
                    bool logarithm) {
    softmax_job job;
    job.kernels = WN_CHOSEN(wn_softmax_portable, wn_softmax_avx2);
    job.compute = wn_compute_dtype(out->dtype);
    job.logarithm = logarithm;
    job.masked = mask != NULL;
    job.length = out->layout.shape[dim];
    job.stride = 1;
    for (int d = dim + 1; d < out->layout.ndim; d++) job.stride *= out->layout.shape[d];
    bool by_panels = job.stride >= FEWEST_COLUMNS && out->dtype == job.compute;
    int last = by_panels ? out->layout.ndim - 1 : dim;
    open_with_last(&job.out, out, last);
    open_with_last(&job.in, in, last);
    if (mask) open_with_last(&job.mask, mask, last);
    if (!by_panels) return by_rows(cx, &job);
    int64_t slabs = job.in.length / job.length / job.stride;
    return wn_parallel(cx, slabs * wn_ceil_div(job.stride, PANEL_COLUMNS), do_panel, &job);
}

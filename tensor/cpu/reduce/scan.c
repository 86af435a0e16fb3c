/* Running reductions of [outer, length, inner] along `length`. A task owns whole columns, so each result is
 * made in one order whatever the thread count. Floats are carried in double and rounded only as they are
 * stored. */
#include "cpu/reduce/scan.h"
#include "cpu/backend.h"
#include "cpu/isa.h"
#include "cpu/pool.h"
#include "cpu/reduce/fold.h"

/* A scan is slower than a fold, so a smaller task is worth a thread. */
enum { TASK_ELEMENTS = 1 << 15 };

typedef struct job {
    const wn_context *cx;
    wn_reduction how;
    wn_iterator in;
    char *out;
    wn_dtype out_dtype, dtype;
    int64_t outer, length, inner;
    int64_t blocks_per_task, panel_width, panels, panels_per_task, tasks_per_block;
} job;

static void scan_columns(const job *work, int64_t first_row, int64_t end_row, int64_t column) {
    const wn_scan_kernels *kernels = WN_CHOSEN(wn_scan_portable, wn_scan_avx2);
    wn_tile tile, results;
    wn_cell carry[WN_TILE];
    int64_t width = wn_min(work->panel_width, work->inner - column), batch = wn_max(1, WN_TILE / work->inner);
    wn_scan scan = {work->how, work->dtype, carry, width, work->length, 0};
    for (int64_t row = first_row; row < end_row && !wn_should_stop(work->cx); row += batch) {
        int64_t rows = wn_min(batch, end_row - row), first = row * work->inner + column;
        const void *values = wn_iterator_read(&work->in, first, rows * width, work->dtype, &tile);
        char *to = work->out + first * wn_width(work->out_dtype);
        bool is_direct = work->dtype == work->out_dtype;
        kernels->advance(&scan, is_direct ? (void *)to : &results, values, rows);
        if (!is_direct) wn_cast(to, work->out_dtype, &results, work->dtype, rows * width);
    }
}

static void scan_task(void *argument, int64_t task, int worker) {
    (void)worker;
    const job *work = argument;
    int64_t block = task / work->tasks_per_block * work->blocks_per_task;
    int64_t end_block = wn_min(work->outer, block + work->blocks_per_task);
    int64_t panel = task % work->tasks_per_block * work->panels_per_task;
    int64_t end_panel = wn_min(work->panels, panel + work->panels_per_task);
    for (; panel < end_panel; panel++)
        scan_columns(work, block * work->length, end_block * work->length, panel * work->panel_width);
}

bool wn_cpu_scan(wn_context *cx, wn_reduction how, const wn_array *out, const wn_array *in, int dim) {
    job work;
    work.cx = cx;
    work.how = how;
    wn_iterator_open(&work.in, in);
    work.out = out->data + out->layout.offset * wn_width(out->dtype);
    work.out_dtype = out->dtype;
    work.dtype = wn_is_float(out->dtype) ? wn_compute_dtype(out->dtype) : WN_INT64;
    work.length = in->layout.ndim > 0 ? in->layout.shape[dim] : 1;
    work.inner = 1;
    for (int d = dim + 1; d < in->layout.ndim; d++) work.inner *= in->layout.shape[d];
    work.outer = work.in.length / (work.length * work.inner);
    work.panel_width = wn_panel_width(work.inner);
    work.panels = wn_ceil_div(work.inner, work.panel_width);
    work.panels_per_task = wn_ceil_div(TASK_ELEMENTS, work.length * work.panel_width);
    work.tasks_per_block = wn_ceil_div(work.panels, work.panels_per_task);
    work.blocks_per_task = wn_ceil_div(TASK_ELEMENTS, work.length * work.inner);
    int64_t tasks = wn_ceil_div(work.outer, work.blocks_per_task) * work.tasks_per_block;
    return wn_parallel(cx, tasks, scan_task, &work) && wn_may_continue(cx);
}

/* Softmax and running sums within segments. A task takes a panel of columns of the whole segments that start
 * in its stretch of the rows, so each line is worked on in one order whatever the thread count. */
#include "cpu/packed/segments.h"
#include "core/storage.h"
#include "cpu/backend.h"
#include "cpu/isa.h"
#include "cpu/iterator/iterator.h"
#include "cpu/packed/kernels/softmax.h"
#include "cpu/pool.h"
#include "cpu/reduce/scan.h"

enum { TASK_ELEMENTS = 16 * WN_TILE };

typedef struct job {
    wn_segment_op op;
    wn_dtype dtype; /* of the arithmetic */
    wn_iterator out, in;
    wn_segments segments;
    int64_t inner, panels, stretch;
    char *scratch; /* for each worker, where a softmax cannot be made in the output */
    int64_t worker_bytes;
} job;

/* Columns [column, column + width) of `rows` rows from `row`, which are whole segments. */
typedef struct panel {
    int64_t segment, segments, row, rows, column, width;
} panel;

static panel panel_of(const job *work, int64_t task) {
    int64_t from = task / work->panels * work->stretch, column = task % work->panels * WN_SEGMENT_COLUMNS;
    int64_t first = wn_segment_from(work->segments, from);
    int64_t end = wn_segment_from(work->segments, from + work->stretch);
    int64_t row = wn_segment_start(work->segments, first), rows = wn_segment_start(work->segments, end) - row;
    return (panel){first, end - first, row, rows, column, wn_min(WN_SEGMENT_COLUMNS, work->inner - column)};
}

/* Between the operands and a buffer whose rows are `pitch` elements apart. */
static void move_panel(const job *work, panel p, char *buffer, int64_t pitch, bool is_result) {
    int64_t batch = p.width == work->inner ? p.rows : 1;
    for (int64_t i = 0; i < p.rows; i += batch, buffer += pitch * wn_width(work->dtype)) {
        int64_t first = (p.row + i) * work->inner + p.column;
        if (is_result) {
            wn_iterator_write(&work->out, first, batch * p.width, work->dtype, buffer);
        } else {
            wn_iterator_fetch(&work->in, first, batch * p.width, work->dtype, buffer);
        }
    }
}

static void softmax_task(void *argument, int64_t task, int worker) {
    const job *work = argument;
    panel p = panel_of(work, task);
    if (p.rows == 0) return;
    int64_t first = p.row * work->inner + p.column, span = (p.rows - 1) * work->inner + p.width;
    char *out = work->scratch ? work->scratch + worker * work->worker_bytes
                              : wn_iterator_window(&work->out, first, span, work->dtype);
    const char *in = wn_iterator_window(&work->in, first, span, work->dtype);
    int64_t pitch = work->scratch ? p.width : work->inner;
    if (!in) move_panel(work, p, out, pitch, false);
    wn_segment_block block = {work->dtype, out,   in ? in : out, work->segments.ends + p.segment,
                              p.segments,  p.row, p.width,       pitch};
    WN_CHOSEN(wn_segment_portable, wn_segment_avx2)->softmax(&block, work->op == WN_SEGMENT_LOG_SOFTMAX);
    if (work->scratch) move_panel(work, p, out, pitch, true);
}

static void cumsum_task(void *argument, int64_t task, int worker) {
    (void)worker;
    const job *work = argument;
    const wn_scan_kernels *kernels = WN_CHOSEN(wn_scan_portable, wn_scan_avx2);
    panel p = panel_of(work, task);
    wn_tile tile, sums;
    wn_cell carry[WN_SEGMENT_COLUMNS];
    wn_scan scan = {.how = WN_REDUCE_SUM, .dtype = work->dtype, .carry = carry, .width = p.width};
    int64_t batch = p.width == work->inner ? WN_TILE / p.width : 1, pitch = p.width * wn_width(work->dtype);
    for (int64_t row = p.row, end = p.row + p.rows; row < end; row += batch) {
        int64_t rows = wn_min(batch, end - row), first = row * work->inner + p.column;
        const char *values = wn_iterator_read(&work->in, first, rows * p.width, work->dtype, &tile);
        for (int64_t i = 0, count; i < rows; i += count) {
            while (work->segments.ends[p.segment] == row + i) p.segment++;
            scan.length = work->segments.ends[p.segment] - wn_segment_start(work->segments, p.segment);
            count = wn_min(rows - i, scan.length - scan.done);
            kernels->advance(&scan, sums.u8 + i * pitch, values + i * pitch, count);
        }
        wn_iterator_write(&work->out, first, rows * p.width, work->dtype, &sums);
    }
}

static int64_t largest_panel(const job *work, int64_t tasks) {
    int64_t most = 0;
    for (int64_t task = 0; task < tasks; task += work->panels) {
        panel p = panel_of(work, task);
        most = wn_max(most, p.rows * p.width);
    }
    return most;
}

bool wn_cpu_within_segments(wn_context *cx, wn_segment_op op, const wn_array *out, const wn_array *in,
                            const wn_array *ends) {
    job work;
    work.op = op;
    work.dtype = wn_compute_dtype(out->dtype);
    wn_iterator_open(&work.out, out);
    wn_iterator_open(&work.in, in);
    work.segments = wn_segments_of(ends);
    work.inner = work.in.length / in->layout.shape[0];
    work.panels = wn_ceil_div(work.inner, WN_SEGMENT_COLUMNS);
    work.stretch = TASK_ELEMENTS / wn_min(work.inner, WN_SEGMENT_COLUMNS);
    int64_t tasks = wn_ceil_div(in->layout.shape[0], work.stretch) * work.panels;
    WN_OWNED_STORAGE wn_storage *scratch = NULL;
    if (op != WN_SEGMENT_CUMSUM && work.dtype != out->dtype) {
        work.worker_bytes = largest_panel(&work, tasks) * wn_width(work.dtype);
        scratch = wn_storage_new(cx, &wn_cpu_backend, (size_t)(wn_workers(cx, tasks) * work.worker_bytes));
        if (!scratch) return false;
    }
    work.scratch = scratch ? scratch->data : NULL;
    return wn_parallel(cx, tasks, op == WN_SEGMENT_CUMSUM ? cumsum_task : softmax_task, &work);
}

/* Reduces runs of rows. A task takes the segments that start in its stretch of the work, where each row and
 * each segment counts as one step, so neither long segments nor many empty ones unbalance the tasks. */
#include "cpu/backend.h"
#include "cpu/pool.h"
#include "cpu/reduce/fold.h"

typedef struct job {
    wn_folder folder;
    wn_iterator out;
    const int64_t *ends;
    int64_t segments, steps_per_task, panel_width, panels;
} job;

static int64_t start_of(const job *work, int64_t segment) {
    return segment > 0 ? work->ends[segment - 1] : 0;
}

static int64_t first_segment_from(const job *work, int64_t step) {
    int64_t low = 0, high = work->segments;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (start_of(work, middle) + middle < step) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

enum { LISTED_ROWS = WN_TILE - WN_ROWS_AHEAD, SHORT_SEGMENT = WN_TILE / 4 };

/* Rows [first, end), found for many short segments at once. */
typedef struct row_list {
    int64_t first, end;
    const void *rows[WN_TILE];
} row_list;

/* Elements [first, end) of a single column, read for many short segments at once. */
typedef struct column_part {
    int64_t first, end;
    const char *values;
    wn_tile tile;
} column_part;

static const void *read_segment(const wn_folder *folder, column_part *part, int64_t start, int64_t length) {
    if (start + length > part->end) {
        int64_t count = wn_min(WN_TILE, folder->in.length - start);
        part->first = start;
        part->end = start + count;
        part->values = wn_iterator_read(&folder->in, start, count, folder->fold.dtype, &part->tile);
    }
    return part->values + (start - part->first) * wn_width(folder->fold.dtype);
}

static void reduce_segment(const job *work, row_list *list, column_part *part, wn_accumulators into,
                           int64_t segment, int64_t column, int64_t width) {
    const wn_folder *folder = &work->folder;
    int64_t start = start_of(work, segment), length = work->ends[segment] - start;
    if (length == 0) {
        wn_cell empty;
        wn_store_real(&empty, wn_fold_result_dtype(&folder->fold),
                      wn_value_of_empty_segment(folder->fold.how));
        for (int64_t j = 0; j < width; j++) into.value[j] = empty;
        return;
    }
    if (folder->inner == 1 && length <= SHORT_SEGMENT) {
        folder->kernels->runs(&folder->fold, into, 0, read_segment(folder, part, start, length), 1, length);
    } else if (list && length <= LISTED_ROWS) {
        if (start + length > list->end) {
            list->first = start;
            list->end = wn_min(start + LISTED_ROWS, work->ends[work->segments - 1]);
            wn_list_rows(list->rows, folder, start * folder->inner + column, list->end - start);
        }
        folder->kernels->rows(&folder->fold, into, 0, list->rows + (start - list->first), length, width);
    } else {
        wn_fold_blocks(folder, into, start * folder->inner + column, 1, length, width);
    }
    folder->kernels->finish(&folder->fold, into, length, width);
    for (int64_t j = 0; folder->fold.kind == WN_FOLD_ARG && j < width; j++) into.value[j].i64 += start;
}

static void segments_task(void *argument, int64_t task, int worker) {
    (void)worker;
    const job *work = argument;
    int64_t inner = work->folder.inner, step = task / work->panels * work->steps_per_task;
    int64_t column = task % work->panels * work->panel_width;
    int64_t width = wn_min(work->panel_width, inner - column), batch = wn_max(1, WN_TILE / inner);
    int64_t end = first_segment_from(work, step + work->steps_per_task);
    wn_accumulator_tile tile;
    wn_accumulators all = {tile.value, tile.extra};
    row_list found, *list = wn_folds_listed_rows(&work->folder, width) ? &found : NULL;
    column_part part;
    found.first = found.end = part.first = part.end = 0;
    part.values = NULL;
    for (int64_t first = first_segment_from(work, step); first < end; first += batch) {
        int64_t count = wn_min(batch, end - first);
        for (int64_t s = 0; s < count; s++)
            reduce_segment(work, list, &part, wn_accumulators_from(all, s * width), first + s, column, width);
        wn_iterator_write(&work->out, first * inner + column, count * width,
                          wn_fold_result_dtype(&work->folder.fold), tile.value);
    }
}

bool wn_cpu_reduce_segments(wn_context *cx, wn_reduction how, const wn_array *out, const wn_array *in,
                            const wn_array *ends) {
    job work;
    int64_t rows = in->layout.shape[0], inner = wn_layout_numel(&in->layout) / rows;
    wn_folder_open(&work.folder, cx, how, 0, in, inner, out->dtype);
    wn_iterator_open(&work.out, out);
    work.ends = (const int64_t *)ends->data + ends->layout.offset;
    work.segments = wn_layout_numel(&ends->layout);
    work.panel_width = wn_panel_width(inner);
    work.panels = wn_ceil_div(inner, work.panel_width);
    work.steps_per_task = WN_FOLD_TASK / work.panel_width;
    int64_t tasks = wn_ceil_div(rows + work.segments, work.steps_per_task) * work.panels;
    return wn_parallel(cx, tasks, segments_task, &work) && wn_may_continue(cx);
}

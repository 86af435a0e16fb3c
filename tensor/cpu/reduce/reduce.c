/* A reduction is arranged as [outer, length, inner] in memory order and folded along `length`.
 * When there are too few results to share out, `length` is cut into parts whose accumulators are merged in a
 * fixed tree. Every cut depends on the layout alone, so the thread count never changes a bit. */
#include "core/storage.h"
#include "cpu/backend.h"
#include "cpu/pool.h"
#include "cpu/reduce/fold.h"

enum {
    /* So many tasks keep the threads busy without parts. */
    ENOUGH_TASKS = 64,
    /* These bound the parts' accumulators to 2 MiB, and keep merging cheap beside folding. */
    MAX_PARTIALS = 1 << 17,
    MAX_PARTS = 1024,
    MIN_PART_LENGTH = 256,
    /* A reduced run shorter than this is not worth following if the rest of the reduction lies far away. */
    SHORT_TAIL = 8
};

typedef struct job {
    wn_folder folder;
    wn_iterator out; /* [outer, inner] */
    int64_t outer, length;
    int64_t blocks_per_task, panel_width, panels, part_length, parts;
    wn_accumulators partials; /* [parts, outer, inner], if there are several parts */
    /* How many parts count. With one result, none does after a part that decides it. */
    _Atomic int64_t needed_parts;
} job;

static bool is_in(uint32_t dims, int dim) {
    return dims >> dim & 1;
}

/* Where in `order` the inner dimensions begin: the kept ones that are nearest together in memory. */
static int first_inner(const wn_layout *layout, const int *order, uint32_t dims, int64_t length) {
    int at = layout->ndim;
    int64_t tail = 1;
    while (at > 0 && (is_in(dims, order[at - 1]) || layout->shape[order[at - 1]] == 1))
        tail *= layout->shape[order[--at]];
    if (tail > 1 && (tail >= SHORT_TAIL || tail == length)) return layout->ndim;
    while (at > 0 && (!is_in(dims, order[at - 1]) || layout->shape[order[at - 1]] == 1)) at--;
    return at;
}

/* The dense `out` over the input's dimensions; a reduced one has size 1. */
static void keepdim_output(wn_layout *kept, const wn_array *out, const wn_layout *in, uint32_t dims) {
    int64_t shape[WN_MAX_DIMS];
    for (int d = 0; d < in->ndim; d++) shape[d] = is_in(dims, d) ? 1 : in->shape[d];
    wn_layout_dense(kept, in->ndim, shape);
    kept->offset = out->layout.offset;
}

/* Permutes both arrays into outer, reduced and inner dimensions, and returns the size of the last group. */
static int64_t arrange(wn_array *out, wn_array *in, uint32_t dims, int64_t length, bool keep_order) {
    const wn_layout *layout = &in->layout;
    int by_memory[WN_MAX_DIMS], order[WN_MAX_DIMS], placed = 0;
    wn_layout_memory_order(layout, by_memory);
    int split = first_inner(layout, by_memory, dims, length);
    int64_t inner = 1;
    for (int i = 0; i < split; i++)
        if (!is_in(dims, by_memory[i])) order[placed++] = by_memory[i];
    for (int i = 0; i < layout->ndim; i++) {
        int dim = keep_order ? i : by_memory[i];
        if (is_in(dims, dim)) order[placed++] = dim;
    }
    for (int i = split; i < layout->ndim; i++) {
        if (is_in(dims, by_memory[i])) continue;
        order[placed++] = by_memory[i];
        inner *= layout->shape[by_memory[i]];
    }
    wn_layout_permute(&in->layout, order);
    wn_layout_permute(&out->layout, order);
    return inner;
}

static void open_job(job *work, const wn_context *cx, wn_reduction how, double correction,
                     const wn_array *out, const wn_array *in, uint32_t dims) {
    int64_t results = wn_layout_numel(&out->layout), inner = 1;
    work->length = wn_layout_numel(&in->layout) / results;
    wn_array source, target;
    if (results > 1 || !wn_layout_is_dense(&in->layout)) {
        wn_array_copy(&source, in);
        wn_array_copy(&target, out);
        keepdim_output(&target.layout, out, &in->layout, dims);
        inner = arrange(&target, &source, dims, work->length, wn_finds_position(how));
        in = &source;
        out = &target;
    }
    work->outer = results / inner;
    wn_folder_open(&work->folder, cx, how, correction, in, inner, out->dtype);
    wn_iterator_open(&work->out, out);
}

/* Returns the number of tasks. */
static int64_t divide(job *work) {
    int64_t inner = work->folder.inner;
    work->panel_width = wn_panel_width(inner);
    work->panels = wn_ceil_div(inner, work->panel_width);
    work->part_length = work->length;
    work->parts = 1;
    int64_t panel_size = work->length * work->panel_width;
    work->blocks_per_task = wn_max(1, WN_FOLD_TASK / (work->length * inner));
    if (work->panels > 1 && work->blocks_per_task == 1 && panel_size < WN_FOLD_TASK / 2) {
        /* Short, wide blocks: a task takes several panels. */
        work->panel_width *= WN_FOLD_TASK / panel_size;
        work->panels = wn_ceil_div(inner, work->panel_width);
    } else if (work->blocks_per_task > 1) {
        work->panel_width = inner;
        work->panels = 1;
    }
    int64_t tasks = wn_ceil_div(work->outer, work->blocks_per_task) * work->panels;
    if (tasks >= ENOUGH_TASKS || panel_size <= WN_FOLD_TASK) return tasks;
    int64_t most = wn_min(MAX_PARTS, MAX_PARTIALS / (work->outer * inner));
    int64_t parts = wn_min(wn_ceil_div(panel_size, WN_FOLD_TASK), most);
    work->part_length = wn_ceil_div(wn_ceil_div(work->length, parts), MIN_PART_LENGTH) * MIN_PART_LENGTH;
    work->parts = wn_ceil_div(work->length, work->part_length);
    return tasks * work->parts;
}

static void write_results(const job *work, wn_accumulators all, int64_t first, int64_t count) {
    const wn_fold *fold = &work->folder.fold;
    work->folder.kernels->finish(fold, all, work->length, count);
    wn_iterator_write(&work->out, first, count, wn_fold_result_dtype(fold), all.value);
}

static void drop_parts_after(job *work, int64_t part) {
    int64_t needed = atomic_load(&work->needed_parts);
    while (part + 1 < needed && !atomic_compare_exchange_weak(&work->needed_parts, &needed, part + 1))
        continue;
}

/* At most a tile of results: several whole blocks, or some columns of one. */
static void reduce_tile(job *work, int64_t part, int64_t block, int64_t blocks, int64_t column,
                        int64_t width) {
    wn_accumulator_tile tile;
    wn_accumulators into = {tile.value, tile.extra};
    int64_t inner = work->folder.inner, row = part * work->part_length, result = block * inner + column;
    int64_t length = wn_min(work->part_length, work->length - row);
    wn_fold_blocks(&work->folder, into, (block * work->length + row) * inner + column, blocks, length, width);
    if (work->parts == 1) {
        write_results(work, into, result, blocks * width);
        return;
    }
    if (work->out.length == 1 && wn_fold_is_decided(&work->folder.fold, into.value[0], length))
        drop_parts_after(work, part);
    /* Copied only now, since neighbouring parts share cache lines. */
    wn_accumulators kept = wn_accumulators_from(work->partials, part * work->outer * inner + result);
    memcpy(kept.value, into.value, (size_t)width * sizeof(wn_cell));
    memcpy(kept.extra, into.extra, (size_t)width * sizeof(wn_cell));
}

static void reduce_task(void *argument, int64_t task, int worker) {
    (void)worker;
    job *work = argument;
    int64_t inner = work->folder.inner, part = task % work->parts, unit = task / work->parts;
    if (part > 0 && part >= atomic_load(&work->needed_parts)) return;
    int64_t first_block = unit / work->panels * work->blocks_per_task;
    int64_t end_block = wn_min(work->outer, first_block + work->blocks_per_task);
    int64_t first_column = unit % work->panels * work->panel_width;
    int64_t end_column = wn_min(inner, first_column + work->panel_width);
    int64_t batch = wn_max(1, WN_TILE / inner), width = wn_panel_width(inner);
    for (int64_t block = first_block; block < end_block; block += batch) {
        for (int64_t column = first_column; column < end_column; column += width) {
            reduce_tile(work, part, block, wn_min(batch, end_block - block), column,
                        wn_min(width, end_column - column));
        }
    }
}

static void merge_parts(const job *work) {
    int64_t results = work->outer * work->folder.inner;
    for (int64_t span = 1; span < work->parts; span *= 2) {
        int64_t seen = span * work->part_length;
        for (int64_t part = 0; part + span < work->parts; part += 2 * span) {
            int64_t more = wn_min(seen, work->length - (part + span) * work->part_length);
            work->folder.kernels->merge(
                &work->folder.fold, wn_accumulators_from(work->partials, part * results), seen,
                wn_accumulators_from(work->partials, (part + span) * results), more, results);
        }
    }
    write_results(work, work->partials, 0, results);
}

static bool reduce_in_parts(wn_context *cx, job *work, int64_t tasks) {
    int64_t count = work->parts * work->outer * work->folder.inner;
    WN_OWNED_STORAGE wn_storage *scratch =
        wn_storage_new(cx, &wn_cpu_backend, (size_t)count * 2 * sizeof(wn_cell));
    if (!scratch) return false;
    work->partials = (wn_accumulators){(wn_cell *)scratch->data, (wn_cell *)scratch->data + count};
    atomic_init(&work->needed_parts, work->parts);
    if (!wn_parallel(cx, tasks, reduce_task, work) || !wn_may_continue(cx)) return false;
    work->parts = atomic_load(&work->needed_parts);
    merge_parts(work);
    return true;
}

bool wn_cpu_reduce(wn_context *cx, wn_reduction how, double correction, const wn_array *out,
                   const wn_array *in, uint32_t dims) {
    job work;
    open_job(&work, cx, how, correction, out, in, dims);
    int64_t tasks = divide(&work);
    if (work.parts > 1) return reduce_in_parts(cx, &work, tasks);
    return wn_parallel(cx, tasks, reduce_task, &work) && wn_may_continue(cx);
}

/* Elementwise operations on the CPU. Every operand is an iterator in the output's memory order, and a task
 * takes a stretch of them a tile at a time, in place wherever elements lie side by side. */
#include "cpu/elementwise/kernels/apply.h"
#include "cpu/backend.h"
#include "cpu/iterator/lines.h"
#include "cpu/pool.h"

enum { TASK_TILES = 32 };

typedef struct source {
    wn_iterator iterator;
    /* It repeats after this many elements, at most a tile, as a constant or a broadcast row does; or 0. */
    int64_t period;
} source;

typedef struct apply_job {
    const wn_apply_kernels *kernels;
    wn_op op;
    int count;
    wn_dtype compute, result;
    bool bypasses;
    int64_t tile; /* elements in a step */
    wn_iterator out;
    source inputs[WN_MAX_INPUTS];
} apply_job;

static void *dense_data(const wn_array *array, wn_dtype dtype) {
    if (!array->data || array->dtype != dtype || !wn_layout_is_dense(&array->layout)) return NULL;
    return array->data + array->layout.offset * wn_width(dtype);
}

/* The short way for one tile of dense operands and constants, where opening iterators would cost the most. */
static bool run_directly(const apply_job *job, const wn_array *out, const wn_array *inputs, int64_t length) {
    wn_tile tiles[WN_MAX_INPUTS];
    const void *from[WN_MAX_INPUTS] = {0};
    void *to = dense_data(out, job->result);
    if (!to) return false;
    for (int i = 0; i < job->count; i++) {
        const wn_array *input = &inputs[i];
        if (input->data || input->dtype != job->compute || job->compute == WN_BOOL) {
            from[i] = dense_data(input, job->compute);
        } else if (wn_width(job->compute) < 4) {
            wn_rows()->fill((char *)&tiles[i], length * wn_width(job->compute), &input->constant,
                            wn_width(job->compute));
            from[i] = &tiles[i];
        } else if (wn_width(job->compute) == 4) {
            for (int64_t k = 0; k < length; k++) tiles[i].i32[k] = input->constant.i32;
            from[i] = &tiles[i];
        } else {
            for (int64_t k = 0; k < length; k++) tiles[i].i64[k] = input->constant.i64;
            from[i] = &tiles[i];
        }
        if (!from[i]) return false;
    }
    job->kernels->run(job->op, job->compute, to, from, length);
    return true;
}

static void open_in_order(wn_iterator *iterator, const wn_array *array, const int *order) {
    wn_array permuted;
    if (order) {
        wn_array_copy(&permuted, array);
        wn_layout_permute(&permuted.layout, order);
    }
    wn_iterator_open(iterator, order ? &permuted : array);
}

static int64_t period_of(const wn_iterator *iterator) {
    const wn_layout *layout = &iterator->array.layout;
    if (layout->strides[0] != 0 || wn_layout_is_mapped(layout, 0)) return 0;
    int64_t period = iterator->length / layout->shape[0];
    return period <= WN_TILE ? period : 0;
}

/* A tile of narrow elements is done too soon to repay finding it, so single runs go in longer steps. */
static int64_t tile_for(const apply_job *job) {
    bool are_runs = job->out.run == job->out.length;
    for (int i = 0; i < job->count; i++)
        are_runs &= job->inputs[i].period || job->inputs[i].iterator.run == job->out.length;
    return are_runs ? wn_max(WN_TILE, WN_TILE * 4 / wn_width(job->compute)) : WN_TILE;
}

static int64_t next_step(const apply_job *job, int64_t first, int64_t end) {
    if (job->tile > WN_TILE) return wn_min(job->tile, end - first);
    int64_t step = wn_iterator_step(&job->out, first, end);
    for (int i = 0; i < job->count; i++) {
        if (!job->inputs[i].period) step = wn_iterator_step(&job->inputs[i].iterator, first, first + step);
    }
    return step;
}

static void write_tile(const apply_job *job, int64_t first, int64_t count, const void *const *from) {
    wn_tile tile;
    void *window = wn_iterator_window(&job->out, first, count, job->result);
    job->kernels->run(job->op, job->compute, window && !job->bypasses ? window : &tile, from, count);
    if (!window) {
        wn_iterator_write(&job->out, first, count, job->result, &tile);
    } else if (job->bypasses) {
        wn_rows()->bypass(window, (const char *)&tile, count * wn_width(job->result));
    }
}

static void apply_stretch(void *argument, int64_t task, int worker) {
    (void)worker;
    const apply_job *job = argument;
    int64_t start = task * TASK_TILES * job->tile,
            end = wn_min(start + TASK_TILES * job->tile, job->out.length);
    /* A repeating input is read once, far enough that a tile can start anywhere in its first period. */
    wn_tile tiles[WN_MAX_INPUTS][2];
    for (int i = 0; i < job->count; i++) {
        const source *input = &job->inputs[i];
        if (!input->period) continue;
        wn_iterator_fetch(&input->iterator, start, wn_min(end - start, job->tile + input->period - 1),
                          job->compute, tiles[i]);
    }
    for (int64_t first = start, count; first < end; first += count) {
        count = next_step(job, first, end);
        const void *from[WN_MAX_INPUTS] = {0};
        for (int i = 0; i < job->count; i++) {
            const source *input = &job->inputs[i];
            from[i] = input->period
                          ? (char *)tiles[i] + (first - start) % input->period * wn_width(job->compute)
                          : wn_iterator_read(&input->iterator, first, count, job->compute, tiles[i]);
        }
        write_tile(job, first, count, from);
    }
    if (job->bypasses) wn_rows()->settle();
}

/* Tiles would take one element from each cache line of a transposed input. A copy takes it in bands, so one
 * such input is copied into a dense output that nothing else reads, and worked on there. */
static bool untranspose(wn_context *cx, apply_job *job, const wn_array *out, const wn_array *inputs) {
    for (int i = 0; i < job->count; i++) {
        source *input = &job->inputs[i];
        if (inputs[i].dtype != out->dtype || input->period || wn_iterator_band(&input->iterator) == 0)
            continue;
        job->bypasses = false;
        wn_iterator_open(&input->iterator, out);
        return wn_cpu_copy(cx, out, &inputs[i]);
    }
    return true;
}

bool wn_cpu_apply(wn_context *cx, wn_op op, wn_dtype compute, const wn_array *out, const wn_array *inputs) {
    apply_job job;
    job.kernels = WN_CHOSEN(wn_apply_portable, wn_apply_avx2);
    job.op = op;
    job.count = wn_op_inputs(op);
    wn_dtype common = WN_BOOL;
    for (int i = 0; compute == WN_INT32 && i < job.count; i++) common = wn_promote(common, inputs[i].dtype);
    job.compute = compute = wn_lane_dtype(op, compute, common, out->dtype);
    job.result = wn_op_typing(op) == WN_TESTS ? WN_BOOL : compute;
    int64_t length = wn_layout_numel(&out->layout);
    if (length <= WN_TILE && run_directly(&job, out, inputs, length)) return true;

    int order[WN_MAX_DIMS];
    bool is_dense = wn_layout_is_dense(&out->layout);
    if (!is_dense) wn_layout_memory_order(&out->layout, order);
    open_in_order(&job.out, out, is_dense ? NULL : order);
    bool is_apart = is_dense;
    for (int i = 0; i < job.count; i++) {
        open_in_order(&job.inputs[i].iterator, &inputs[i], is_dense ? NULL : order);
        job.inputs[i].period = period_of(&job.inputs[i].iterator);
        is_apart &= inputs[i].data != out->data;
    }
    job.bypasses = is_apart && length * wn_width(out->dtype) >= WN_BYPASS_BYTES;
    if (is_apart && length > TASK_TILES * WN_TILE && !untranspose(cx, &job, out, inputs)) return false;
    job.tile = tile_for(&job);
    return wn_parallel(cx, wn_ceil_div(length, TASK_TILES * job.tile), apply_stretch, &job);
}

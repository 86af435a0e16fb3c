/* Elementwise operations on the CPU. Every operand is an iterator in the output's memory order, and a task
 * takes a stretch of them a tile at a time, in place wherever elements lie side by side. If an input lies
 * another way, the same is done for each box. */
#include "cpu/elementwise/kernels/apply.h"
#include "cpu/backend.h"
#include "cpu/iterator/boxes.h"
#include "cpu/iterator/kernels/widths.h"
#include "cpu/iterator/lines.h"
#include "cpu/pool.h"

enum {
    TASK_TILES = 32,
    /* A box's lines of this length or more are used where they lie, and so many ahead are prefetched. */
    LONG_LINE = 48,
    LINES_AHEAD = 3,
    LISTED_LINES = 128
};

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

/* Returns whether some input lies another way than the output. */
static bool open_operands(apply_job *job, const wn_array *out, const wn_array *inputs, const int *order) {
    bool is_crosswise = false;
    wn_iterator_open_in_order(&job->out, out, order);
    for (int i = 0; i < job->count; i++) {
        source *input = &job->inputs[i];
        wn_iterator_open_in_order(&input->iterator, &inputs[i], order);
        input->period = period_of(&input->iterator);
        is_crosswise |= input->iterator.slab && !input->period;
    }
    job->tile = tile_for(job);
    return is_crosswise;
}

/* The addresses of an operand's lines, and of LINES_AHEAD more that are only prefetched. */
typedef struct line_list {
    const wn_array *array; /* NULL if the lines are not runs */
    int64_t starts[LISTED_LINES + LINES_AHEAD];
} line_list;

static void list_lines(line_list *list, const wn_iterator *operand, int64_t line, int64_t top,
                       int64_t count) {
    const wn_layout *layout = &operand->array.layout;
    int64_t known = wn_min(count + LINES_AHEAD, operand->length / line - top), *starts = list->starts;
    list->array = operand->run == operand->length || operand->run == line ? &operand->array : NULL;
    if (!list->array) return;
    if (layout->ndim > 1) wn_addresses(starts, layout, layout->ndim - 1, top, known);
    for (int64_t i = 0; layout->ndim <= 1 && i < known; i++) starts[i] = layout->offset + (top + i) * line;
    /* The next box most likely goes on by the same step. */
    int64_t step = known > 1 && layout->term_count == 0 ? starts[known - 1] - starts[known - 2] : 0;
    for (int64_t i = known; i < count + LINES_AHEAD; i++) starts[i] = starts[i - 1] + step;
}

static char *take_line(const line_list *list, int64_t k, int64_t line) {
    int64_t width = wn_width(list->array->dtype), later = list->starts[k + LINES_AHEAD] * width;
    for (int64_t at = 0; list->array->layout.ndim > 1 && at < line * width; at += WN_CACHE_LINE)
        wn_prefetch_second_level(list->array->data, later + at);
    return list->array->data + list->starts[k] * width;
}

static void apply_lines(const apply_job *job, int64_t line, int64_t top, int64_t count) {
    wn_tile tiles[WN_MAX_INPUTS], results;
    line_list lists[WN_MAX_INPUTS], out;
    const void *from[WN_MAX_INPUTS] = {0};
    list_lines(&out, &job->out, line, top, count);
    for (int i = 0; i < job->count; i++) list_lines(&lists[i], &job->inputs[i].iterator, line, top, count);
    for (int64_t k = 0; k < count; k++) {
        for (int i = 0; i < job->count; i++) {
            const source *input = &job->inputs[i];
            if (k > 0 && (input->period == 1 || input->period == line)) continue;
            if (!lists[i].array) {
                from[i] = wn_iterator_read(&input->iterator, (top + k) * line, line, job->compute, &tiles[i]);
                continue;
            }
            from[i] = take_line(&lists[i], k, line);
            if (lists[i].array->dtype == job->compute) continue;
            wn_cast(&tiles[i], job->compute, from[i], lists[i].array->dtype, line);
            from[i] = &tiles[i];
        }
        if (!out.array || job->bypasses) {
            write_tile(job, (top + k) * line, line, from);
            continue;
        }
        char *to = take_line(&out, k, line);
        job->kernels->run(job->op, job->compute, out.array->dtype == job->result ? to : (char *)&results,
                          from, line);
        if (out.array->dtype != job->result) wn_cast(to, out.array->dtype, &results, job->result, line);
    }
}

/* A box's runs are too short to find one by one, and too far apart for the hardware to prefetch. */
static void apply_box(const void *argument, const wn_array *out, const wn_array *inputs, bool bypasses) {
    apply_job job;
    memcpy(&job, argument, offsetof(apply_job, out));
    job.bypasses = bypasses;
    open_operands(&job, out, inputs, NULL);
    int64_t length = job.out.length, line = job.out.run;
    for (int i = 0; i < job.count; i++) {
        if (!job.inputs[i].period) line = wn_min(line, job.inputs[i].iterator.run);
    }
    if (line < LONG_LINE || line > WN_TILE) {
        for (int64_t task = 0; task * TASK_TILES * job.tile < length; task++) apply_stretch(&job, task, 0);
        return;
    }
    for (int64_t top = 0; top < length / line; top += LISTED_LINES)
        apply_lines(&job, line, top, wn_min(LISTED_LINES, length / line - top));
}

/* `abs` or `neg` of 16-bit floats, on their bits, which spares two conversions. */
static bool change_signs(wn_context *cx, wn_op op, const wn_array *out, const wn_array *in) {
    wn_array bits, operands[2];
    wn_array_copy(&bits, out);
    wn_array_copy(&operands[0], in);
    bits.dtype = operands[0].dtype = WN_INT16;
    wn_array_constant(&operands[1], WN_INT16, wn_integer(op == WN_OP_ABS ? INT16_MAX : INT16_MIN),
                      out->layout.ndim, out->layout.shape);
    return wn_cpu_apply(cx, op == WN_OP_ABS ? WN_OP_BITWISE_AND : WN_OP_BITWISE_XOR, WN_INT32, &bits,
                        operands);
}

bool wn_cpu_apply(wn_context *cx, wn_op op, wn_dtype compute, const wn_array *out, const wn_array *inputs) {
    if ((op == WN_OP_ABS || op == WN_OP_NEG) && compute == WN_FLOAT32 && wn_width(out->dtype) == 2 &&
        inputs->dtype == out->dtype)
        return change_signs(cx, op, out, inputs);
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
    if (open_operands(&job, out, inputs, wn_order_unless_dense(&out->layout, order)) && length > WN_TILE)
        return wn_over_boxes(cx, out, inputs, job.count, apply_box, &job);
    job.bypasses = job.out.run == length && length * wn_width(out->dtype) >= WN_BYPASS_BYTES;
    for (int i = 0; i < job.count; i++) job.bypasses &= inputs[i].data != out->data;
    return wn_parallel(cx, wn_ceil_div(length, TASK_TILES * job.tile), apply_stretch, &job);
}

/* Attention on the CPU. Blocks of queries and keys are copied into a worker's own buffers, so any view and
 * dtype will do. A task has one head of keys and a stretch of the queries. Forward, it takes the blocks that
 * start there. Backward, it takes the whole segments that do, so that it alone adds to their keys' gradients.
 * Blocks are counted from a segment's start, so no result depends on the other segments. */
#include "cpu/packed/kernels/attention.h"
#include "core/attention.h"
#include "core/storage.h"
#include "cpu/backend.h"
#include "cpu/isa.h"
#include "cpu/iterator/iterator.h"
#include "cpu/packed/segments.h"
#include "cpu/pool.h"

/* Multiplications that are worth a task. */
enum { TASK_WORK = 1 << 20 };

/* The iterators go head by head of the keys, and then by row, by head within the group, and by column. */
typedef struct job {
    const wn_context *cx;
    const wn_attention *call;
    wn_attention_block shape;
    wn_iterator q, k, v, log_sums, result, gradient, dots;
    bool has_dense_rows;            /* k and v, in a forward pass */
    wn_iterator k_starts, v_starts; /* their first columns, if so */
    wn_segments queries, keys;
    int64_t heads, query_rows, key_rows, stretch;
    char *scratch;
    int64_t worker_bytes;
} job;

/* The array is dense if it has no dimension for columns. */
static void open_by_head(wn_iterator *iterator, const wn_array *array, int64_t heads) {
    const int64_t *shape = array->layout.shape;
    int64_t split[] = {shape[0], heads, shape[1] / heads, array->layout.ndim == 3 ? shape[2] : 1};
    wn_array moved;
    wn_array_copy(&moved, array);
    wn_layout_reshape(&moved.layout, 4, split);
    wn_layout_permute(&moved.layout, (const int[]){1, 0, 2, 3});
    wn_iterator_open(iterator, &moved);
}

/* Points the block's buffers into `memory`, unless that is NULL, and returns the bytes that they take. */
static int64_t lay_out(const job *work, wn_attention_block *b, char *memory) {
    bool is_backward = work->call->gradient != NULL;
    int64_t strips = wn_ceil_div(wn_min(work->query_rows * b->group, WN_QUERY_BLOCK), WN_WIDEST_STRIP);
    int64_t queries = strips * WN_WIDEST_STRIP, keys = wn_min(work->key_rows, WN_KEY_BLOCK);
    int64_t d = b->width, e = b->value_width, result = is_backward ? d : e, size = wn_width(b->dtype);
    int64_t spare = WN_ATTENTION_SLACK / size, back = is_backward, at = 0;
    const struct {
        char **buffer;
        int64_t rows, width;
    } buffers[] = {
        {&b->q, queries, d},
        {&b->q_strips, queries, d},
        {&b->result, queries, result},
        {&b->result_strips, queries, result},
        {&b->log_sums, queries, 1},
        {&b->totals, queries, 1},
        {&b->dots, queries, 1},
        {&b->k, keys, d},
        {&b->v, keys, e},
        {&b->gradient, back * queries, e},
        {&b->gradient_strips, back * queries, e},
        {&b->k_sums, back * keys, d + spare},
        {&b->v_sums, back * keys, e + spare},
    };
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++) {
        if (memory) *buffers[i].buffer = memory + at;
        at += (wn_ceil_div(buffers[i].rows * buffers[i].width, spare) + 1) * WN_ATTENTION_SLACK;
    }
    return at;
}

static char *row_of(const wn_array *dense, int64_t row, int64_t width) {
    return dense->data + (dense->layout.offset + row * width) * wn_width(dense->dtype);
}

static const wn_attention_pass *pass_for(const job *work, const wn_attention_block *b) {
    const wn_attention_kernels *kernels = WN_CHOSEN(wn_attention_portable, wn_attention_avx2);
    if (work->call->gradient) return &kernels->backward;
    return b->queries <= WN_FEW_QUERIES ? &kernels->forward_few : &kernels->forward;
}

/* Few queries use each key too little to pay for its copy. */
static void step_in_place(const job *work, wn_attention_block b, int64_t first) {
    int64_t k_starts[WN_KEY_BLOCK], v_starts[WN_KEY_BLOCK];
    wn_iterator_addresses(&work->k_starts, first, b.keys, k_starts);
    wn_iterator_addresses(&work->v_starts, first, b.keys, v_starts);
    b.k = work->call->k->data;
    b.v = work->call->v->data;
    b.k_starts = k_starts;
    b.v_starts = v_starts;
    pass_for(work, &b)->step(&b);
}

static void visit_keys(const job *work, wn_attention_block *b, int64_t head, int64_t segment) {
    int64_t start = wn_segment_start(work->keys, segment),
            last = (b->first_query + b->queries - 1) / b->group;
    int64_t end = wn_min(work->keys.ends[segment] - start, last + b->lead + 1);
    for (b->first_key = 0; b->first_key < end && !wn_should_stop(work->cx); b->first_key += WN_KEY_BLOCK) {
        int64_t row = start + b->first_key, first = head * work->key_rows + row;
        b->keys = wn_min(WN_KEY_BLOCK, end - b->first_key);
        if (work->has_dense_rows && b->queries <= WN_FEW_QUERIES) {
            step_in_place(work, *b, first);
            continue;
        }
        wn_iterator_fetch(&work->k, first * b->width, b->keys * b->width, b->dtype, b->k);
        wn_iterator_fetch(&work->v, first * b->value_width, b->keys * b->value_width, b->dtype, b->v);
        if (work->call->gradient) {
            b->k_gradient = row_of(work->call->k_gradient, row * work->heads + head, b->width);
            b->v_gradient = row_of(work->call->v_gradient, row * work->heads + head, b->value_width);
        }
        pass_for(work, b)->step(b);
    }
}

static void attend_block(const job *work, wn_attention_block *b, int64_t head, int64_t segment) {
    int64_t row = head * work->query_rows + wn_segment_start(work->queries, segment);
    int64_t first = row * b->group + b->first_query, count = b->queries;
    bool is_backward = work->call->gradient != NULL;
    wn_iterator_fetch(&work->q, first * b->width, count * b->width, b->dtype, b->q);
    if (is_backward) {
        wn_iterator_fetch(&work->gradient, first * b->value_width, count * b->value_width, b->dtype,
                          b->gradient);
        wn_iterator_fetch(&work->log_sums, first, count, b->dtype, b->log_sums);
        wn_iterator_fetch(&work->dots, first, count, b->dtype, b->dots);
    }
    pass_for(work, b)->begin(b);
    visit_keys(work, b, head, segment);
    pass_for(work, b)->end(b);
    int64_t width = is_backward ? b->width : b->value_width;
    wn_iterator_write(&work->result, first * width, count * width, b->dtype, b->result);
    if (!is_backward) wn_iterator_write(&work->log_sums, first, count, b->dtype, b->log_sums);
}

/* The blocks of a segment that start in its rows [from, to). */
static void attend_rows(const job *work, wn_attention_block *b, int64_t head, int64_t segment, int64_t from,
                        int64_t to) {
    int64_t queries = work->queries.ends[segment] - wn_segment_start(work->queries, segment);
    int64_t keys = work->keys.ends[segment] - wn_segment_start(work->keys, segment);
    b->lead = wn_attention_lead(work->call->is_causal, queries, keys);
    b->first_query = wn_ceil_div(wn_max(from, 0) * b->group, WN_QUERY_BLOCK) * WN_QUERY_BLOCK;
    for (; b->first_query < wn_min(to, queries) * b->group; b->first_query += WN_QUERY_BLOCK) {
        b->queries = wn_min(WN_QUERY_BLOCK, queries * b->group - b->first_query);
        attend_block(work, b, head, segment);
    }
}

static void run_task(void *argument, int64_t task, int worker) {
    const job *work = argument;
    bool is_backward = work->call->gradient != NULL;
    int64_t head = task % work->heads, from = task / work->heads * work->stretch, to = from + work->stretch;
    int64_t segment = wn_segment_from(work->queries, from), end = wn_segment_from(work->queries, to);
    wn_attention_block block = work->shape;
    lay_out(work, &block, work->scratch + worker * work->worker_bytes);
    if (!is_backward && segment > 0) segment--;
    for (; segment < end; segment++) {
        int64_t start = wn_segment_start(work->queries, segment);
        attend_rows(work, &block, head, segment, from - start, is_backward ? work->query_rows : to - start);
    }
}

/* False if the rows are not dense and of the compute dtype. */
static bool open_starts(const job *work, wn_iterator *starts, const wn_array *array) {
    if (array->dtype != work->shape.dtype || array->layout.strides[2] != 1 ||
        wn_layout_is_mapped(&array->layout, 2))
        return false;
    wn_array column;
    wn_array_copy(&column, array);
    wn_layout_slice(&column.layout, 2, 0, 1, 1);
    open_by_head(starts, &column, work->heads);
    return true;
}

static void open_operands(job *work, const wn_attention *call) {
    open_by_head(&work->q, call->q, work->heads);
    open_by_head(&work->k, call->k, work->heads);
    open_by_head(&work->v, call->v, work->heads);
    open_by_head(&work->log_sums, call->log_sums, work->heads);
    open_by_head(&work->result, call->gradient ? call->q_gradient : call->out, work->heads);
    work->has_dense_rows = !call->gradient && open_starts(work, &work->k_starts, call->k) &&
                           open_starts(work, &work->v_starts, call->v);
    if (!call->gradient) return;
    open_by_head(&work->gradient, call->gradient, work->heads);
    open_by_head(&work->dots, call->dots, work->heads);
}

bool wn_cpu_attend(wn_context *cx, const wn_attention *call) {
    const int64_t *q = call->q->layout.shape, *v = call->v->layout.shape;
    job work;
    work.cx = cx;
    work.call = call;
    work.shape = (wn_attention_block){.dtype = wn_compute_dtype(call->q->dtype),
                                      .width = q[2],
                                      .value_width = v[2],
                                      .group = q[1] / v[1],
                                      .scale = call->scale,
                                      .k_pitch = v[1] * q[2],
                                      .v_pitch = v[1] * v[2]};
    work.queries = wn_segments_of(call->query_ends);
    work.keys = wn_segments_of(call->key_ends);
    work.heads = v[1];
    work.query_rows = q[0];
    work.key_rows = v[0];
    open_operands(&work, call);

    int64_t usual_keys = wn_ceil_div(work.key_rows, work.keys.count);
    work.stretch = wn_max(1, TASK_WORK / (q[2] + v[2]) / work.shape.group / wn_max(usual_keys, WN_KEY_BLOCK));
    int64_t tasks = wn_ceil_div(work.query_rows, work.stretch) * work.heads;
    work.worker_bytes = lay_out(&work, &work.shape, NULL);
    WN_OWNED_STORAGE wn_storage *scratch =
        wn_storage_new(cx, &wn_cpu_backend, (size_t)wn_workers(cx, tasks) * (size_t)work.worker_bytes);
    if (!scratch) return false;
    work.scratch = scratch->data;
    return wn_parallel(cx, tasks, run_task, &work) && wn_may_continue(cx);
}

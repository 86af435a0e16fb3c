/* Reducing and packing an expression that comes a panel at a time. What one panel leaves for the next stays
 * on the device, so nothing waits that would not for a tensor. */
#include "lazy/panels.h"

#include "winnow/select.h"

/* So many results share a panel even if their runs must then be cut, so that a column's neighbours are read
 * with it. */
enum { MOST_SHARING = 256, LEAST_PART = 1024 };

/* `count` elements of a dense array, from the `first`. */
static wn_array *vector_of(wn_array *vector, const wn_array *dense, int64_t first, int64_t count) {
    *vector = (wn_array){.data = dense->data, .dtype = dense->dtype};
    wn_layout_dense(&vector->layout, 1, &count);
    vector->layout.offset = dense->layout.offset + first;
    return vector;
}

/* out = op(in, value) */
static bool apply_value(wn_context *cx, const wn_backend *backend, wn_op op, const wn_array *out,
                        const wn_array *in, wn_scalar value) {
    wn_array inputs[2];
    wn_array_copy(&inputs[0], in);
    wn_array_constant(&inputs[1], value.dtype, value, in->layout.ndim, in->layout.shape);
    return backend->apply(cx, op, value.dtype, out, inputs);
}

/* The results of a box of kept positions, whose reduced positions come in several parts. */
typedef struct reduction {
    const wn_panels *panels;
    wn_box box;
    uint32_t dims;
    int64_t shape[2]; /* parts, results */
    wn_array out;
} reduction;

/* Row p of each of the two tensors takes a reduction of part p; `second` may be NULL. A variance is left as
 * the sum of squared deviations, and a position counts from the start of the first part. */
static bool reduce_parts(wn_context *cx, reduction *job, wn_reduction first_way, const wn_tensor *first,
                         wn_reduction second_way, const wn_tensor *second) {
    const wn_backend *backend = job->panels->backend;
    int64_t results = job->shape[1], seen = 0;
    for (int64_t part = 0; part < job->shape[0]; part++, wn_box_next(&job->box, job->dims)) {
        const wn_array *panel = wn_panels_run(cx, job->panels, &job->box, NULL);
        int64_t length = wn_box_count(&job->box, job->dims);
        wn_array row;
        vector_of(&row, &first->array, part * results, results);
        if (!panel || !backend->reduce(cx, first_way, 0, &row, panel, job->dims)) return false;
        if (!second) continue;
        vector_of(&row, &second->array, part * results, results);
        if (!backend->reduce(cx, second_way, (double)(length - 1), &row, panel, job->dims)) return false;
        if (wn_finds_position(second_way) &&
            !apply_value(cx, backend, WN_OP_ADD, &row, &row, wn_integer(seen)))
            return false;
        seen += length;
    }
    return true;
}

static wn_tensor *new_matrix(wn_context *cx, const reduction *job, wn_dtype dtype, int64_t rows) {
    return wn_tensor_new(cx, job->panels->backend, dtype, 2, (const int64_t[]){rows, job->shape[1]});
}

static int64_t reduced_length(const reduction *job) {
    int64_t length = 1;
    for (int d = 0; d < job->box.whole->ndim; d++)
        length *= job->dims >> d & 1 ? job->box.whole->shape[d] : 1;
    return length;
}

/* The first part that has the extreme has its position too. */
static bool position_in_parts(wn_context *cx, reduction *job, wn_reduction how) {
    const wn_program *program = job->panels->program;
    const wn_backend *backend = job->panels->backend;
    WN_OWNED wn_tensor *values =
        new_matrix(cx, job, program->steps[program->step_count - 1].dtype, job->shape[0]);
    WN_OWNED wn_tensor *positions = values ? new_matrix(cx, job, WN_INT64, job->shape[0]) : NULL;
    WN_OWNED wn_tensor *winners = positions ? new_matrix(cx, job, WN_INT64, 1) : NULL;
    wn_reduction extreme = how == WN_REDUCE_ARGMIN ? WN_REDUCE_MIN : WN_REDUCE_MAX;
    if (!winners || !reduce_parts(cx, job, extreme, values, how, positions) ||
        !backend->reduce(cx, how, 0, &winners->array, &values->array, 1))
        return false;
    WN_OWNED wn_tensor *chosen = wn_gather(cx, positions, 1, winners);
    wn_array row;
    return chosen && backend->copy(cx, &job->out, vector_of(&row, &chosen->array, 0, job->shape[1]));
}

/* Multiplies each part's row by the part's length. */
static bool weigh_parts(wn_context *cx, reduction *job, const wn_tensor *out, const wn_tensor *in) {
    int64_t results = job->shape[1];
    for (int64_t part = 0; part < job->shape[0]; part++, wn_box_next(&job->box, job->dims)) {
        wn_array to, from;
        if (!apply_value(cx, job->panels->backend, WN_OP_MUL,
                         vector_of(&to, &out->array, part * results, results),
                         vector_of(&from, &in->array, part * results, results),
                         wn_real((double)wn_box_count(&job->box, job->dims))))
            return false;
    }
    return true;
}

/* Sums float64 parts into `out`, over a divisor. */
static bool divide_total(wn_context *cx, const reduction *job, const wn_array *out, const wn_tensor *parts,
                         double divisor) {
    const wn_backend *backend = job->panels->backend;
    WN_OWNED wn_tensor *total = wn_tensor_new(cx, backend, WN_FLOAT64, 1, &job->shape[1]);
    return total && backend->reduce(cx, WN_REDUCE_SUM, 0, &total->array, &parts->array, 1) &&
           apply_value(cx, backend, WN_OP_DIV, out, &total->array, wn_real(divisor));
}

/* x = op(x, other), where `other` broadcasts. */
static bool update(wn_context *cx, wn_op op, const wn_tensor *x, const wn_tensor *other) {
    wn_array inputs[2];
    wn_array_copy(&inputs[0], &x->array);
    wn_array_copy(&inputs[1], &other->array);
    wn_layout_broadcast(&inputs[1].layout, wn_ndim(x), wn_shape(x));
    return wn_backend_of(x)->apply(cx, op, x->array.dtype, &x->array, inputs);
}

/* The squared deviations within the parts, plus those of the parts' means from the mean of all. */
static bool variance_in_parts(wn_context *cx, reduction *job, double correction) {
    WN_OWNED wn_tensor *means = new_matrix(cx, job, WN_FLOAT64, job->shape[0]);
    WN_OWNED wn_tensor *squares = means ? new_matrix(cx, job, WN_FLOAT64, job->shape[0]) : NULL;
    WN_OWNED wn_tensor *weighted = squares ? new_matrix(cx, job, WN_FLOAT64, job->shape[0]) : NULL;
    WN_OWNED wn_tensor *mean =
        weighted ? wn_tensor_new(cx, wn_backend_of(means), WN_FLOAT64, 1, &job->shape[1]) : NULL;
    double length = (double)reduced_length(job);
    return mean && reduce_parts(cx, job, WN_REDUCE_MEAN, means, WN_REDUCE_VAR, squares) &&
           weigh_parts(cx, job, weighted, means) && divide_total(cx, job, &mean->array, weighted, length) &&
           update(cx, WN_OP_SUB, means, mean) && update(cx, WN_OP_MUL, means, means) &&
           weigh_parts(cx, job, weighted, means) && update(cx, WN_OP_ADD, squares, weighted) &&
           divide_total(cx, job, &job->out, squares, length > correction ? length - correction : 0);
}

/* Any other reduction of the whole is a reduction of its parts' own. */
static bool reduce_in_parts(wn_context *cx, reduction *job, wn_reduction how, double correction) {
    if (wn_finds_position(how)) return position_in_parts(cx, job, how);
    if (how == WN_REDUCE_VAR) return variance_in_parts(cx, job, correction);
    wn_dtype wide = wn_is_float(job->out.dtype) ? WN_FLOAT64 : WN_INT64;
    WN_OWNED wn_tensor *parts = new_matrix(cx, job, wide, job->shape[0]);
    if (!parts || !reduce_parts(cx, job, how == WN_REDUCE_MEAN ? WN_REDUCE_SUM : how, parts, how, NULL))
        return false;
    if (how == WN_REDUCE_MEAN) return divide_total(cx, job, &job->out, parts, (double)reduced_length(job));
    return job->panels->backend->reduce(cx, how == WN_REDUCE_COUNT ? WN_REDUCE_SUM : how, 0, &job->out,
                                        &parts->array, 1);
}

bool wn_panels_reduce(wn_context *cx, const wn_panels *panels, const wn_layout *whole, wn_reduction how,
                      double correction, const wn_array *out, uint32_t dims) {
    reduction job = {.panels = panels, .box.whole = whole, .dims = dims};
    int64_t sharing = wn_min(MOST_SHARING, wn_ceil_div(panels->capacity, LEAST_PART)), done = 0;
    wn_box_begin(&job.box, ~dims, wn_max(sharing, panels->capacity / reduced_length(&job)));
    job.shape[0] = wn_box_begin(&job.box, dims, panels->capacity / wn_box_count(&job.box, ~dims));
    do {
        job.shape[1] = wn_box_count(&job.box, ~dims);
        vector_of(&job.out, out, done, job.shape[1]);
        done += job.shape[1];
        if (job.shape[0] > 1) {
            if (!reduce_in_parts(cx, &job, how, correction)) return false;
            continue;
        }
        const wn_array *panel = wn_panels_run(cx, panels, &job.box, NULL);
        if (!panel || !panels->backend->reduce(cx, how, correction, &job.out, panel, dims)) return false;
    } while (wn_box_next(&job.box, ~dims));
    return true;
}

/* Only the device knows where the segments end, so a panel is some columns of all the rows. */
bool wn_panels_reduce_segments(wn_context *cx, const wn_panels *panels, const wn_layout *whole,
                               wn_reduction how, const wn_array *out, const wn_array *ends) {
    const uint32_t columns = ~UINT32_C(1);
    int64_t rows = whole->shape[0], segments = out->layout.shape[0];
    wn_box box = {.whole = whole};
    wn_box_begin(&box, ~columns, rows);
    wn_box_begin(&box, columns, wn_max(1, panels->capacity / wn_max(rows, segments)));
    int64_t most = segments * wn_box_count(&box, columns);
    WN_OWNED wn_tensor *results = wn_tensor_new(cx, panels->backend, out->dtype, 1, &most);
    if (!results) return false;
    do {
        wn_box among_results = box;
        among_results.whole = &out->layout;
        among_results.extents[0] = segments;
        wn_array part, dense;
        wn_box_slice(&part, out, &among_results);
        wn_array_copy(&dense, &results->array);
        wn_layout_dense(&dense.layout, part.layout.ndim, part.layout.shape);
        const wn_array *panel = wn_panels_run(cx, panels, &box, NULL);
        if (!panel || !panels->backend->reduce_segments(cx, how, &dense, panel, ends) ||
            !panels->backend->copy(cx, &part, &dense))
            return false;
    } while (wn_box_next(&box, columns));
    return true;
}

/* Panels need not end with a block of the bitmap, so they queue as bools. */
typedef struct packer {
    const wn_backend *backend;
    const wn_map *bitmap;
    const wn_tensor *queue, *carry; /* `carry` is one int64 */
    int64_t queued, packed;
} packer;

static wn_array *ranks_of(wn_array *ranks, const wn_map *bitmap, int64_t first, int64_t count) {
    wn_array all = {.data = (char *)bitmap->ranks, .dtype = WN_INT64};
    return vector_of(ranks, &all, first, count);
}

/* Packs the queue's first `count` as a bitmap of their own, whose ranks then go on from those before. */
static bool pack_queued(wn_context *cx, packer *state, int64_t count) {
    const wn_backend *backend = state->backend;
    wn_map part = *state->bitmap;
    part.data = (uint64_t *)part.data + state->packed / 64;
    part.ranks += state->packed / WN_BLOCK_BITS;
    part.limit = count;
    wn_array inputs[2], rest;
    if (state->packed > 0 && !backend->copy(cx, &state->carry->array, ranks_of(inputs, &part, 0, 1)))
        return false;
    if (!backend->pack_mask(cx, &part, vector_of(inputs, &state->queue->array, 0, count), NULL, NULL))
        return false;
    ranks_of(&inputs[0], &part, 0, wn_bitmap_blocks(count) + 1);
    wn_array_copy(&inputs[1], &state->carry->array);
    wn_layout_broadcast(&inputs[1].layout, 1, inputs[0].layout.shape);
    if (state->packed > 0 && !backend->apply(cx, WN_OP_ADD, WN_INT64, &inputs[0], inputs)) return false;
    state->packed += count;
    state->queued -= count;
    return state->queued == 0 || backend->copy(cx, vector_of(inputs, &state->queue->array, 0, state->queued),
                                               vector_of(&rest, &state->queue->array, count, state->queued));
}

/* Holds the number of set bits to the rule, and spoils the bitmap if it breaks it. */
static bool check_total(wn_context *cx, const packer *state, const wn_array *total, const wn_rule *rule) {
    wn_array inputs[3], spoiled = {.data = (char *)state->bitmap->spoiled, .dtype = WN_INT32};
    wn_layout_dense(&spoiled.layout, 1, total->layout.shape);
    wn_array_copy(&inputs[0], total);
    wn_array_constant(&inputs[1], WN_INT64, wn_integer(rule->low), 1, total->layout.shape);
    wn_array_constant(&inputs[2], WN_INT64, wn_integer(rule->high), 1, total->layout.shape);
    if (!state->backend->apply(cx, WN_OP_CLAMP, WN_INT64, &state->carry->array, inputs)) return false;
    wn_array_copy(&inputs[1], &state->carry->array);
    return state->backend->apply(cx, WN_OP_NE, WN_INT64, &spoiled, inputs) &&
           state->backend->check(cx, total, rule);
}

static bool pack_in_parts(wn_context *cx, const wn_panels *panels, wn_box *box, packer *state) {
    for (bool has_more = true; has_more;) {
        wn_array room;
        wn_box_slice(&room, panels->program->leaves, box);
        wn_layout_dense(&room.layout, room.layout.ndim, room.layout.shape);
        room.data = state->queue->array.data, room.dtype = WN_BOOL, room.layout.offset = state->queued;
        if (!wn_panels_run(cx, panels, box, &room)) return false;
        state->queued += wn_box_count(box, WN_ALL_DIMS);
        has_more = wn_box_next(box, WN_ALL_DIMS);
        int64_t ready = has_more ? state->queued / WN_BLOCK_BITS * WN_BLOCK_BITS : state->queued;
        if (ready > 0 && !pack_queued(cx, state, ready)) return false;
    }
    return true;
}

bool wn_panels_pack_mask(wn_context *cx, const wn_panels *panels, const wn_layout *whole, const wn_map *out,
                         const wn_rule *rule, int64_t *count) {
    const wn_backend *backend = panels->backend;
    wn_box box = {.whole = whole};
    if (wn_box_begin(&box, WN_ALL_DIMS, panels->capacity) == 1) {
        const wn_array *panel = wn_panels_run(cx, panels, &box, NULL);
        return panel && backend->pack_mask(cx, out, panel, rule, count);
    }
    int64_t room = panels->capacity + WN_BLOCK_BITS, one = 1;
    WN_OWNED wn_tensor *queue = wn_tensor_new(cx, backend, WN_BOOL, 1, &room);
    WN_OWNED wn_tensor *carry = queue ? wn_tensor_new(cx, backend, WN_INT64, 1, &one) : NULL;
    packer state = {backend, out, queue, carry, 0, 0};
    wn_array total;
    ranks_of(&total, out, wn_bitmap_blocks(out->limit), 1);
    return carry && pack_in_parts(cx, panels, &box, &state) &&
           (!rule || check_total(cx, &state, &total, rule)) &&
           (!count || backend->download(cx, count, out->ranks + wn_bitmap_blocks(out->limit), sizeof *count));
}

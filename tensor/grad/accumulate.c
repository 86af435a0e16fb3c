/* Adding to gradients. The first part that covers a variable simply becomes its gradient. Others are added
 * through the edge's layout in one of three ways: summed over the dimensions along which it stands still,
 * then added in place if nothing repeats, or else scattered. */
#include "grad/formula.h"
#include "grad/tape.h"
#include "lazy/expression.h"
#include "ops/write.h"
#include "view/dense.h"
#include "view/operand.h"
#include "winnow.h"

#include <stdlib.h>

/* Each addition rounds. After this many to each element, or to a small variable, they go on in float64. */
enum { MOST_NARROW_ADDITIONS = 256, SMALL_VARIABLE = 1 << 17 };

static wn_dtype sum_dtype(const wn_variable *variable) {
    return variable->is_wide ? WN_FLOAT64 : wn_compute_dtype(variable->dtype);
}

static bool replace(wn_tensor **slot, wn_tensor *x) {
    if (!x) return false;
    wn_release(*slot);
    *slot = x;
    return true;
}

static bool is_whole(const wn_variable *variable, const wn_layout *layout) {
    return wn_layout_numel(layout) == variable->size && wn_layout_is_dense(layout);
}

bool wn_covers(const wn_tape *tape, const wn_edge *edge) {
    return is_whole(&tape->variables[edge->variable], &edge->layout);
}

wn_tensor *wn_lay_over(wn_context *cx, const wn_tensor *dense, const wn_edge *edge) {
    if (!dense) return NULL;
    wn_layout layout;
    wn_layout_copy(&layout, &edge->layout);
    layout.offset += wn_layout_of(dense)->offset;
    wn_tensor *view = wn_tensor_view(cx, dense, &layout, true);
    if (view && edge->is_distinct) atomic_init(&view->sharing, WN_SHARING_NONE);
    return view;
}

wn_tensor *wn_gradient_at(wn_context *cx, wn_tape *tape, const wn_edge *edge) {
    wn_variable *variable = &tape->variables[edge->variable];
    bool covers = wn_covers(tape, edge);
    if (!covers && !replace(&variable->gradient, wn_contiguous(cx, variable->gradient))) return NULL;
    WN_OWNED wn_tensor *view = covers
                                   ? wn_reshape(cx, variable->gradient, edge->layout.ndim, edge->layout.shape)
                                   : wn_lay_over(cx, variable->gradient, edge);
    return wn_to_dtype(cx, view, wn_compute_dtype(variable->dtype));
}

static bool is_own_buffer(const wn_variable *variable) {
    const wn_tensor *x = variable->gradient;
    return x->references == 1 && x->storage->references == 1 && x->storage->account && wn_is_contiguous(x) &&
           (int64_t)x->storage->bytes == variable->size * wn_width(sum_dtype(variable)) &&
           wn_dtype_of(x) == sum_dtype(variable);
}

wn_tensor *wn_writable_gradient(wn_context *cx, wn_tape *tape, const wn_edge *edge) {
    wn_variable *variable = &tape->variables[edge->variable];
    if (!variable->gradient) {
        variable->gradient =
            wn_filled(cx, variable->backend, sum_dtype(variable), 1, &variable->size, wn_real(0));
    } else if (!is_own_buffer(variable) &&
               !replace(&variable->gradient, wn_copy_as(cx, variable->gradient, sum_dtype(variable)))) {
        return NULL;
    }
    return wn_lay_over(cx, variable->gradient, edge);
}

/* `part` broadcast with a shape, and summed over `dims` of that shape and wherever it has grown. */
static wn_tensor *sum_to(wn_context *cx, const wn_tensor *part, int ndim, const int64_t *shape,
                         uint32_t dims) {
    int whole_ndim = ndim;
    int64_t whole[WN_MAX_DIMS], summed[WN_MAX_DIMS];
    memcpy(whole, shape, (size_t)ndim * sizeof *shape);
    if (!part || !wn_broadcast_shape(cx, &whole_ndim, whole, part)) return NULL;
    int added = whole_ndim - ndim;
    wn_over over = {.dims = summed, .keepdim = true};
    for (int d = 0; d < whole_ndim; d++) {
        if (whole[d] != 1 && (d < added || shape[d - added] == 1 || dims >> (d - added) & 1))
            summed[over.count++] = d + 1;
    }
    bool is_whole_already =
        wn_ndim(part) == whole_ndim && memcmp(wn_shape(part), whole, (size_t)whole_ndim * sizeof *whole) == 0;
    WN_OWNED wn_tensor *wide = is_whole_already ? wn_retain(part) : wn_expand(cx, part, whole_ndim, whole);
    WN_OWNED wn_tensor *total = over.count ? wn_sum(cx, wide, &over, NULL) : wn_retain(wide);
    for (int d = 0; d < added; d++) summed[d] = d + 1;
    return added ? wn_squeeze(cx, total, added, summed) : wn_retain(total);
}

/* Whether each stride clears all the smaller ones together. The layout is in memory order, with no terms. */
static bool steps_apart(const wn_layout *layout) {
    int64_t reach = 0;
    for (int d = layout->ndim - 1; d >= 0; d--) {
        int64_t step = llabs(layout->strides[d]);
        if (layout->shape[d] > 1 && step <= reach) return false;
        reach += step * (layout->shape[d] - 1);
    }
    return true;
}

/* Shrinks the edge to what does not stand still, in the order of memory, and returns the part to match. */
static wn_tensor *arrange(wn_context *cx, wn_edge *edge, const wn_tensor *part) {
    wn_layout *layout = &edge->layout;
    uint32_t still = 0;
    for (int d = 0; d < layout->ndim; d++)
        still |= (uint32_t)(layout->strides[d] == 0 && !wn_layout_is_mapped(layout, d)) << d;
    WN_OWNED wn_tensor *summed = sum_to(cx, part, layout->ndim, layout->shape, still);
    wn_layout_unexpand(layout);
    if (layout->term_count) return wn_retain(summed);
    if (wn_layout_is_dense(layout)) return edge->is_distinct = true, wn_retain(summed);
    int order[WN_MAX_DIMS];
    int64_t dims[WN_MAX_DIMS];
    wn_layout_memory_order(layout, order);
    wn_layout_permute(layout, order);
    edge->is_distinct |= steps_apart(layout);
    for (int d = 0; d < layout->ndim; d++) dims[d] = order[d] + 1;
    return wn_permute(cx, summed, layout->ndim, dims);
}

/* They have one shape. */
static bool add_arranged(wn_context *cx, wn_tensor *view, const wn_tensor *part) {
    if (!view || !part) return false;
    if (view->sharing == WN_SHARING_NONE)
        return wn_apply_into(cx, view, WN_OP_ADD, 2, (const wn_tensor *[]){view, part});
    WN_FORMULA(f, cx);
    return wn_write(cx, view, wn_as(f, part, wn_dtype_of(view)), WN_COMBINE_SUM);
}

bool wn_add_through(wn_context *cx, const wn_tensor *view, const wn_tensor *part) {
    if (!view || !part) return false;
    if (wn_numel(view) == 0) return true;
    wn_edge edge = {0};
    wn_layout_copy(&edge.layout, wn_layout_of(view));
    WN_OWNED wn_tensor *arranged = arrange(cx, &edge, part);
    WN_OWNED wn_tensor *target = wn_tensor_view(cx, view, &edge.layout, true);
    if (target && edge.is_distinct) atomic_init(&target->sharing, WN_SHARING_NONE);
    return add_arranged(cx, target, arranged);
}

static void count_addition(wn_variable *variable, int64_t elements) {
    variable->additions++;
    variable->added_elements += wn_min(elements, variable->size);
    variable->is_wide = variable->additions > MOST_NARROW_ADDITIONS &&
                        (variable->size <= SMALL_VARIABLE ||
                         variable->added_elements / MOST_NARROW_ADDITIONS > variable->size);
}

static bool add_to_edge(wn_context *cx, wn_tape *tape, const wn_edge *given, const wn_tensor *part) {
    if (!part) return false;
    if (wn_numel(part) == 0 || wn_layout_numel(&given->layout) == 0) return true;
    wn_variable *variable = &tape->variables[given->variable];
    wn_edge edge;
    edge.variable = given->variable, edge.is_distinct = given->is_distinct;
    wn_layout_copy(&edge.layout, &given->layout);
    WN_OWNED wn_tensor *arranged = arrange(cx, &edge, part);
    if (!arranged) return false;
    count_addition(variable, wn_numel(arranged));
    if (!is_whole(variable, &edge.layout) || (variable->gradient && is_own_buffer(variable))) {
        WN_OWNED wn_tensor *view = wn_writable_gradient(cx, tape, &edge);
        return add_arranged(cx, view, arranged);
    }
    WN_FORMULA(f, cx);
    wn_part total = wn_as(f, arranged, sum_dtype(variable));
    if (variable->gradient)
        total = plus(f, wn_hold(f, wn_reshape(cx, variable->gradient, edge.layout.ndim, edge.layout.shape)),
                     total);
    return total && replace(&variable->gradient, total->node ? wn_clone(cx, total) : wn_retain(total));
}

typedef struct substitution {
    const wn_tensor *seed, *gradient;
} substitution;

static wn_tensor *substitute(wn_context *cx, const wn_tensor *leaf, const void *argument) {
    (void)cx;
    const substitution *job = argument;
    return wn_retain(leaf == job->seed ? job->gradient : leaf);
}

bool wn_add_gradient(wn_context *cx, const wn_entry *entry, int input, const wn_tensor *part) {
    const wn_input *to = &entry->inputs[input];
    if (!part) return wn_fail_missing(cx);
    if (to->count == 0) return true;
    WN_FORMULA(f, cx);
    const wn_backend *backend = entry->tape->variables[to->edges[0].variable].backend;
    if (wn_backend_of(part) != backend) part = wn_hold(f, wn_transfer(cx, part, backend));
    if (!to->seed) return add_to_edge(cx, entry->tape, &to->edges[0], part);
    part = wn_hold(f, sum_to(cx, part, wn_ndim(to->seed), wn_shape(to->seed), 0));
    substitution job = {to->seed, wn_as(f, part, wn_dtype_of(to->seed))};
    for (const wn_edge *edge = to->edges; job.gradient && edge < to->edges + to->count; edge++) {
        WN_OWNED wn_tensor *own = edge->derivative->node
                                      ? wn_expression_rebuild(cx, edge->derivative, substitute, &job)
                                      : wn_retain(job.gradient);
        if (!add_to_edge(cx, entry->tape, edge, own)) return false;
    }
    return job.gradient != NULL;
}

/* The two ends of a tape: its parameters, and the pass from its results back to them. */
#include "grad/tape.h"

#include "lazy/expression.h"
#include "ops/write.h"
#include "view/dense.h"
#include "view/operand.h"
#include "view/sharing.h"
#include "winnow.h"

#include <stdlib.h>

static wn_tensor *detach_leaf(wn_context *cx, const wn_tensor *x, const void *unused) {
    (void)unused;
    wn_tensor *view = wn_tensor_view(cx, x, wn_layout_of(x), false);
    if (view && cx->tape) view->inherited.tracking = (wn_tracking){cx->tape_id, 0};
    return view;
}

wn_tensor *wn_detach(wn_context *cx, const wn_tensor *x) {
    if (!wn_given_lazy(cx, x)) return NULL;
    return x->node ? wn_expression_rebuild(cx, x, detach_leaf, NULL) : detach_leaf(cx, x, NULL);
}

wn_tensor *wn_as_number(wn_context *cx, const wn_tensor *x) {
    wn_tensor *view = wn_given(cx, x) ? wn_tensor_view(cx, x, wn_layout_of(x), false) : NULL;
    if (view) view->stands_for_number = true;
    return view;
}

bool wn_stands_for_number(const wn_tensor *x) {
    return x->stands_for_number;
}

bool wn_loses_gradient(wn_context *cx, const wn_tensor *x) {
    return wn_is_float(wn_dtype_of(x)) && !x->node && wn_numel(x) > 0 && !wn_is_tracked(cx, x);
}

wn_tensor *wn_trained_part(wn_context *cx, const wn_tensor *x) {
    WN_OWNED wn_tensor *part = wn_is_codebook(x) ? wn_centroids(cx, x) : wn_retain(x);
    return wn_check_writable(cx, part) ? wn_retain(part) : NULL;
}

void *wn_storage_identity(const wn_tensor *x) {
    return x->storage;
}

/* Whether its addresses are a range, each once. */
static bool is_compact(const wn_tensor *x) {
    int order[WN_MAX_DIMS];
    wn_layout layout;
    wn_layout_copy(&layout, wn_layout_of(x));
    wn_layout_memory_order(&layout, order);
    wn_layout_permute(&layout, order);
    return wn_layout_is_dense(&layout);
}

static bool check_parameter(wn_context *cx, const wn_tensor *x) {
    if (!wn_given(cx, x)) return false;
    if (!wn_is_float(wn_dtype_of(x))) {
        return wn_fail(cx, WN_ERROR_ARGUMENT,
                       "a parameter must hold floats, not %s; convert it with to(\"float32\")",
                       wn_dtype_name(wn_dtype_of(x)));
    }
    bool repeats = false;
    if (!wn_is_codebook(x) && !wn_has_repeats(cx, x, &repeats)) return false;
    return !repeats ||
           wn_fail(cx, WN_ERROR_ARGUMENT,
                   "two positions of the parameter %s share one element; pass its base, or a clone()",
                   wn_show_shape(x).text);
}

/* A gradient has an element for each address in a range. So that a few rows of a large table do not get one
 * of the table's size, such a parameter is read through a dense copy. */
wn_tensor *wn_track(wn_context *cx, const wn_tensor *x) {
    wn_tape *tape = cx->tape;
    if (!check_parameter(cx, x) ||
        !wn_grow(cx, &tape->parameters, tape->parameter_count, sizeof *tape->parameters))
        return NULL;
    WN_OWNED wn_tensor *values = wn_is_codebook(x) || is_compact(x) ? wn_retain(x) : wn_clone(cx, x);
    WN_OWNED wn_tensor *shaped = values && wn_is_codebook(x) ? wn_centroids(cx, x) : wn_retain(values);
    WN_OWNED wn_tensor *view = shaped ? wn_tensor_view(cx, values, wn_layout_of(values), false) : NULL;
    int64_t variable = view ? wn_variable_new(cx, x, wn_layout_of(shaped)->offset, wn_numel(shaped)) : 0;
    wn_layout *layout = variable ? malloc(sizeof *layout) : NULL;
    if (!layout) {
        if (variable) wn_fail_memory(cx, sizeof *layout);
        return NULL;
    }
    wn_layout_copy(layout, wn_layout_of(shaped));
    layout->offset = 0;
    tape->parameters[tape->parameter_count++] = (wn_parameter){variable, layout};
    view->inherited.tracking = (wn_tracking){cx->tape_id, variable};
    return wn_retain(view);
}

wn_tensor *wn_tape_add_result(wn_context *cx, const wn_tensor *x) {
    wn_tape *tape = cx->tape;
    if (!wn_given(cx, x) || !wn_grow(cx, &tape->results, tape->result_count, sizeof(wn_entry *))) return NULL;
    wn_entry *result = wn_entry_new(cx, &(wn_operation){.inputs = {x}}, NULL);
    if (!result) return NULL;
    tape->results[tape->result_count++] = result;
    return wn_detach(cx, x);
}

static void clear_gradient(wn_variable *variable) {
    wn_release(variable->gradient);
    variable->gradient = NULL;
    variable->additions = variable->added_elements = 0;
    variable->is_wide = false;
}

static bool run_entry(wn_context *cx, wn_tape *tape, const wn_entry *entry) {
    wn_variable *variable = &tape->variables[entry->output.variable];
    if (!variable->gradient) return true;
    if (!wn_may_continue(cx)) return false;
    bool is_empty = wn_layout_numel(&entry->output.layout) == 0;
    WN_OWNED wn_tensor *gradient =
        is_empty || entry->is_write ? NULL : wn_gradient_at(cx, tape, &entry->output);
    bool done = is_empty || ((gradient || entry->is_write) && entry->backward(cx, entry, gradient));
    if (entry->is_first) clear_gradient(variable);
    return done;
}

static bool start_from(wn_context *cx, const wn_entry *result, const wn_tensor *cotangent) {
    if (!cotangent || !wn_wants(result, 0)) return true;
    const wn_variable *variable = &result->tape->variables[result->inputs[0].edges[0].variable];
    WN_OWNED wn_tensor *start = cotangent->is_number
                                    ? wn_filled(cx, variable->backend, wn_compute_dtype(variable->dtype), 0,
                                                NULL, wn_number_value(cotangent))
                                    : wn_to_dtype(cx, cotangent, wn_compute_dtype(variable->dtype));
    return wn_add_gradient(cx, result, 0, start);
}

bool wn_backward(wn_context *cx, wn_tape *tape, const wn_tensor *const *cotangents, bool keep) {
    if (cx->tape) {
        return wn_fail(
            cx, WN_ERROR_ARGUMENT,
            "second derivatives are not supported: a pullback cannot run inside a differentiated function");
    }
    for (int64_t v = 1; v <= tape->variable_count; v++) clear_gradient(&tape->variables[v]);
    bool done = true;
    for (int64_t r = 0; done && r < tape->result_count; r++)
        done = start_from(cx, tape->results[r], cotangents[r]);
    for (wn_entry *entry = tape->newest, *older; done && entry; entry = older) {
        done = run_entry(cx, tape, entry);
        older = entry->older;
        if (!keep) wn_pop_entry(tape);
    }
    for (int64_t v = 1; !done && v <= tape->variable_count; v++) clear_gradient(&tape->variables[v]);
    return done;
}

int64_t wn_result_count(const wn_tape *tape) {
    return tape->result_count;
}

int64_t wn_parameter_count(const wn_tape *tape) {
    return tape->parameter_count;
}

wn_tensor *wn_take_gradient(wn_context *cx, wn_tape *tape, int64_t parameter) {
    wn_edge edge = {.variable = tape->parameters[parameter].variable, .is_distinct = true};
    wn_layout_copy(&edge.layout, tape->parameters[parameter].layout);
    wn_variable *variable = &tape->variables[edge.variable];
    WN_OWNED wn_tensor *view = wn_writable_gradient(cx, tape, &edge);
    wn_tensor *gradient = wn_to_dtype(cx, view, variable->dtype);
    if (gradient) clear_gradient(variable);
    return gradient;
}

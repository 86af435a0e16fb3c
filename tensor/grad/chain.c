/* The chain rule through an expression. It runs when the expression is evaluated, with a placeholder for the
 * gradient to come, and gives one expression for each tracked leaf. So exactly the values that those read are
 * saved, and no step's values are ever stored. */
#include "grad/formula.h"
#include "grad/tape.h"
#include "lazy/expression.h"

#include <stdlib.h>

/* Each leaf's derivative goes over the steps again. Past this many leaves times steps, storing them is
 * cheaper. */
enum { MOST_REPEATED_STEPS = 1 << 13 };

/* What is known of a vertex. */
typedef struct note {
    bool is_tracked;
    wn_tensor *tensor; /* its gradient, or its stored value */
} note;

typedef struct analysis {
    wn_graph graph;
    note *notes;
    int64_t tracked_leaves;
} analysis;

static void release_analysis(analysis *found) {
    for (int64_t v = 0; found->notes && v < found->graph.count; v++) wn_release(found->notes[v].tensor);
    free(found->notes);
    wn_graph_release(&found->graph);
}

#define OWNED_ANALYSIS __attribute__((cleanup(release_analysis)))

static bool analyse(wn_context *cx, analysis *found, const wn_tensor *root) {
    if (!wn_graph_of(cx, &found->graph, root)) return false;
    found->notes = calloc((size_t)found->graph.count, sizeof *found->notes);
    if (!found->notes) return wn_fail_memory(cx, (size_t)found->graph.count * sizeof *found->notes);
    for (int64_t v = 0; v < found->graph.count; v++) {
        const wn_vertex *vertex = &found->graph.vertices[v];
        const wn_node *node = vertex->tensor->node;
        bool is_tracked = !node && wn_is_tracked(cx, vertex->tensor);
        found->tracked_leaves += is_tracked;
        for (int i = 0; node && i < node->count; i++)
            is_tracked |= found->notes[vertex->inputs[i]].is_tracked;
        found->notes[v].is_tracked = is_tracked && wn_is_float(wn_dtype_of(vertex->tensor));
    }
    return true;
}

static note *root_of(const analysis *found) {
    return &found->notes[found->graph.count - 1];
}

/* If memory runs out it says yes, and recording then fails or finds nothing to do. */
bool wn_has_gradient(wn_context *cx, const wn_tensor *x) {
    if (!x || !cx->recording || !wn_is_float(wn_dtype_of(x))) return false;
    if (!x->node) return wn_is_tracked(cx, x);
    OWNED_ANALYSIS analysis found = {0};
    return !analyse(cx, &found, x) || root_of(&found)->is_tracked;
}

/* A tensor like x that has no values. */
static wn_tensor *placeholder(wn_context *cx, const wn_tensor *x) {
    WN_OWNED_STORAGE wn_storage *nothing = wn_storage_wrap(cx, wn_backend_of(x), NULL, 0, NULL, NULL);
    wn_layout layout;
    wn_layout_dense(&layout, wn_ndim(x), wn_shape(x));
    return nothing ? wn_tensor_over(cx, nothing, wn_compute_dtype(wn_dtype_of(x)), &layout) : NULL;
}

static bool pass_to_input(wn_context *cx, analysis *found, int64_t v, int i, const wn_tensor *value) {
    const wn_vertex *vertex = &found->graph.vertices[v];
    const wn_node *node = vertex->tensor->node;
    WN_FORMULA(f, cx);
    wn_part part = found->notes[v].tensor;
    if (node->kind == WN_NODE_APPLY) {
        wn_dtype dtype = wn_compute_dtype(node->common);
        wn_part inputs[WN_MAX_INPUTS] = {0};
        for (int k = 0; k < node->count; k++) {
            bool is_condition = k == 0 && node->op == WN_OP_WHERE;
            inputs[k] = is_condition ? node->inputs[k] : wn_as(f, node->inputs[k], dtype);
            if (!inputs[k]) return false;
        }
        bool is_zero = false;
        part = wn_derivative(f, node->op, i, inputs, wn_as(f, value, dtype), wn_as(f, part, dtype), &is_zero);
        if (is_zero) return true;
    }
    note *input = &found->notes[vertex->inputs[i]];
    wn_tensor *total = wn_retain(input->tensor ? plus(f, input->tensor, part) : part);
    wn_release(input->tensor);
    input->tensor = total;
    return total != NULL;
}

static bool add_edge(wn_context *cx, wn_entry *entry, wn_input *input, const wn_tensor *leaf,
                     const wn_tensor *derivative) {
    if (!wn_grow(cx, &input->edges, input->count, sizeof *input->edges)) return false;
    wn_edge *edge = &input->edges[input->count++];
    wn_edge_of(cx, edge, leaf);
    edge->derivative = derivative ? wn_save_value(cx, entry, derivative, input->seed) : NULL;
    return !derivative || edge->derivative;
}

static bool connect_leaves(wn_context *cx, wn_entry *entry, wn_input *input, analysis *found,
                           const wn_tensor *value) {
    int64_t root = found->graph.count - 1;
    input->seed = placeholder(cx, found->graph.vertices[root].tensor);
    found->notes[root].tensor = wn_retain(input->seed);
    for (int64_t v = root; input->seed && v >= 0; v--) {
        const wn_vertex *vertex = &found->graph.vertices[v];
        const wn_node *node = vertex->tensor->node;
        if (!found->notes[v].tensor) continue;
        if (!node && !add_edge(cx, entry, input, vertex->tensor, found->notes[v].tensor)) return false;
        for (int i = 0; node && i < node->count; i++) {
            if (found->notes[vertex->inputs[i]].is_tracked &&
                !pass_to_input(cx, found, v, i, v == root && value ? value : vertex->tensor))
                return false;
        }
    }
    return input->seed != NULL;
}

/* Evaluates and records the tracked steps one by one, as eager code would. */
static bool store_steps(wn_context *cx, analysis *found) {
    for (int64_t v = 0; v < found->graph.count; v++) {
        const wn_vertex *vertex = &found->graph.vertices[v];
        const wn_tensor *old = vertex->tensor;
        if (!old->node) continue;
        wn_node node = *old->node;
        for (int i = 0; i < node.count; i++) {
            if (node.inputs[i]->node) node.inputs[i] = found->notes[vertex->inputs[i]].tensor;
        }
        WN_OWNED wn_tensor *step =
            wn_expression_new(cx, &node, wn_backend_of(old), wn_dtype_of(old), wn_ndim(old), wn_shape(old));
        found->notes[v].tensor = found->notes[v].is_tracked ? wn_clone(cx, step) : wn_retain(step);
        if (!found->notes[v].tensor) return false;
    }
    return true;
}

bool wn_connect(wn_context *cx, wn_entry *entry, wn_input *input, const wn_tensor *x,
                const wn_tensor *value) {
    if (!x->node) return !wn_is_tracked(cx, x) || add_edge(cx, entry, input, x, NULL);
    OWNED_ANALYSIS analysis found = {0};
    if (!analyse(cx, &found, x)) return false;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the cleanup attribute frees the notes */
    if (!root_of(&found)->is_tracked) return true;
    if (found.tracked_leaves <= WN_MAX_INPUTS ||
        found.tracked_leaves * found.graph.count <= MOST_REPEATED_STEPS)
        return connect_leaves(cx, entry, input, &found, value);
    return store_steps(cx, &found) && add_edge(cx, entry, input, root_of(&found)->tensor, NULL);
}

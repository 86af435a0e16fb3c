/* Expressions as graphs. Nodes are shared between threads, so a walk keeps its marks in a table of its own.
 */
#include "lazy/expression.h"

#include "core/record.h"
#include "winnow/lazy.h"

#include <stdlib.h>

bool wn_is_lazy(const wn_tensor *x) {
    return x->node != NULL;
}

static int64_t depth_of(const wn_tensor *x) {
    return x->node ? x->node->depth : 0;
}

static wn_tensor *new_header(wn_context *cx, const wn_backend *backend, wn_dtype dtype, int ndim,
                             const int64_t *shape) {
    WN_OWNED_STORAGE wn_storage *storage = wn_storage_wrap(cx, backend, NULL, 0, NULL, NULL);
    if (!storage) return NULL;
    storage->read_only = true;
    wn_layout layout;
    wn_layout_computed(&layout, ndim, shape);
    layout.terms[0].map.storage = storage;
    return wn_tensor_over(cx, storage, dtype, &layout);
}

wn_tensor *wn_expression_new(wn_context *cx, const wn_node *node, const wn_backend *backend, wn_dtype dtype,
                             int ndim, const int64_t *shape) {
    for (int i = 0; i < node->count; i++) {
        if (!wn_given_lazy(cx, node->inputs[i])) return NULL;
    }
    wn_tensor *x = new_header(cx, backend, dtype, ndim, shape);
    if (!x) return NULL;
    wn_node *own = wn_record_allocate(sizeof *own);
    if (!own) {
        wn_release(x);
        wn_fail_memory(cx, sizeof *own);
        return NULL;
    }
    *own = *node;
    own->depth = 0;
    for (int i = 0; i < own->count; i++)
        own->depth = wn_max(own->depth, depth_of(wn_retain(own->inputs[i])) + 1);
    x->node = own;
    return x;
}

wn_tensor *wn_expression_cast(wn_context *cx, const wn_tensor *x, wn_dtype dtype) {
    if (!wn_given_lazy(cx, x) || !wn_check_dtype(cx, dtype)) return NULL;
    if (x->node && x->array.dtype == dtype) return wn_retain(x);
    wn_node node = {.kind = WN_NODE_CAST, .count = 1, .inputs = {(wn_tensor *)x}};
    return wn_expression_new(cx, &node, wn_backend_of(x), dtype, wn_ndim(x), wn_shape(x));
}

wn_tensor *wn_lazy(wn_context *cx, const wn_tensor *x) {
    if (x && x->node) return wn_retain(x);
    if (!wn_given(cx, x)) return NULL;
    if (x->is_number)
        return wn_fail_null(cx, WN_ERROR_ARGUMENT, "an expression needs a tensor, not a number");
    return wn_expression_cast(cx, x, x->array.dtype);
}

/* A depth-first walk. The path and the list together never hold more than `room` tensors, and the table,
 * which finds a listed tensor by its address, is twice that size. */
typedef struct walk {
    wn_graph *graph;
    const wn_tensor **path;
    int64_t *table; /* a vertex's number plus 1, or 0 */
    int64_t depth, room;
} walk;

static int64_t *entry_for(const walk *state, const wn_tensor *x) {
    uint64_t mask = 2 * (uint64_t)state->room - 1, at = (uintptr_t)x * UINT64_C(0x9E3779B97F4A7C15) >> 24;
    while (state->table[at & mask] && state->graph->vertices[state->table[at & mask] - 1].tensor != x) at++;
    return &state->table[at & mask];
}

static bool make_room(wn_context *cx, walk *state) {
    wn_graph *graph = state->graph;
    if (graph->count + state->depth < state->room) return true;
    state->room = wn_max(16, 2 * state->room);
    size_t room = (size_t)state->room;
    wn_vertex *vertices = realloc(graph->vertices, room * sizeof *vertices);
    if (vertices) graph->vertices = vertices;
    free(state->table);
    state->table = vertices ? calloc(2 * room, sizeof *state->table) : NULL;
    if (!state->table) {
        wn_fail_memory(cx, room * sizeof *vertices);
        return false;
    }
    for (int64_t v = 0; v < graph->count; v++) *entry_for(state, vertices[v].tensor) = v + 1;
    return true;
}

/* The deepest input goes first, which keeps few values waiting at any time; of equals the first goes last,
 * since an operation starts from it. NULL if all are listed. */
static const wn_tensor *next_input(const walk *state, wn_vertex *vertex) {
    const wn_node *node = vertex->tensor->node;
    const wn_tensor *deepest = NULL;
    for (int i = 0; node && i < node->count; i++) {
        vertex->inputs[i] = *entry_for(state, node->inputs[i]) - 1;
        if (vertex->inputs[i] < 0 && (!deepest || depth_of(node->inputs[i]) >= depth_of(deepest)))
            deepest = node->inputs[i];
    }
    return deepest;
}

static bool list_vertices(wn_context *cx, walk *state) {
    wn_graph *graph = state->graph;
    while (state->depth > 0) {
        if (!make_room(cx, state)) return false;
        wn_vertex vertex = {state->path[state->depth - 1], {0}};
        const wn_tensor *input = next_input(state, &vertex);
        if (input) {
            state->path[state->depth++] = input;
            continue;
        }
        state->depth--;
        graph->vertices[graph->count] = vertex;
        *entry_for(state, vertex.tensor) = ++graph->count;
    }
    return true;
}

bool wn_graph_of(wn_context *cx, wn_graph *graph, const wn_tensor *root) {
    *graph = (wn_graph){0};
    size_t path_bytes = (size_t)(depth_of(root) + 1) * sizeof(const wn_tensor *);
    walk state = {.graph = graph, .path = (const wn_tensor **)malloc(path_bytes), .depth = 1};
    if (!state.path) {
        wn_fail_memory(cx, path_bytes);
        return false;
    }
    state.path[0] = root;
    bool listed = list_vertices(cx, &state);
    free((void *)state.path);
    free(state.table);
    return listed;
}

void wn_graph_release(wn_graph *graph) {
    free(graph->vertices);
}

/* A vertex's node over the inputs that stand for its own. With `reshapes` it takes their shape. */
static wn_tensor *rebuild_node(wn_context *cx, const wn_vertex *vertex, wn_tensor *const *made,
                               bool reshapes) {
    const wn_tensor *old = vertex->tensor, *model = old;
    wn_node node = *old->node;
    bool is_same = true;
    for (int i = 0; i < node.count; i++) {
        wn_tensor *input = made[vertex->inputs[i]];
        if (input == node.inputs[i]) continue;
        node.inputs[i] = input;
        is_same = false;
        if (reshapes) model = input;
    }
    if (is_same) return wn_retain(old);
    return wn_expression_new(cx, &node, wn_backend_of(old), old->array.dtype, wn_ndim(model),
                             wn_shape(model));
}

static wn_tensor *rebuild(wn_context *cx, const wn_tensor *x, wn_leaf_map *replace, const void *argument,
                          bool reshapes) {
    WN_OWNED_GRAPH wn_graph graph = {0};
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the cleanup attribute frees the graph */
    if (!wn_graph_of(cx, &graph, x)) return NULL;
    wn_tensor **made = (wn_tensor **)calloc((size_t)graph.count, sizeof(wn_tensor *));
    if (!made) {
        wn_fail_memory(cx, (size_t)graph.count * sizeof(wn_tensor *));
        return NULL;
    }
    for (int64_t v = 0; v < graph.count && (v == 0 || made[v - 1]); v++) {
        const wn_tensor *old = graph.vertices[v].tensor;
        made[v] = old->node        ? rebuild_node(cx, &graph.vertices[v], made, reshapes)
                  : old->is_number ? wn_retain(old)
                                   : replace(cx, old, argument);
    }
    wn_tensor *root = wn_retain(made[graph.count - 1]);
    for (int64_t v = 0; v < graph.count; v++) wn_release(made[v]);
    free((void *)made);
    return root;
}

wn_tensor *wn_expression_rebuild(wn_context *cx, const wn_tensor *x, wn_leaf_map *replace,
                                 const void *argument) {
    return rebuild(cx, x, replace, argument, false);
}

typedef struct leaf_view {
    const wn_layout *whole;
    wn_leaf_map *view;
    const void *argument;
} leaf_view;

/* Always a new tensor, even if the view is of everything, so that each node above it takes the new shape. */
static wn_tensor *view_leaf(wn_context *cx, const wn_tensor *leaf, const void *argument) {
    const leaf_view *job = argument;
    wn_layout layout;
    wn_layout_copy(&layout, wn_layout_of(leaf));
    wn_layout_broadcast(&layout, job->whole->ndim, job->whole->shape);
    WN_OWNED wn_tensor *expanded =
        wn_tensor_view(cx, leaf, &layout, wn_layout_numel(&layout) > wn_numel(leaf));
    return expanded ? job->view(cx, expanded, job->argument) : NULL;
}

wn_tensor *wn_expression_view(wn_context *cx, const wn_tensor *x, wn_leaf_map *view, const void *argument) {
    leaf_view job = {wn_layout_of(x), view, argument};
    return wn_given_lazy(cx, x) ? rebuild(cx, x, view_leaf, &job, true) : NULL;
}

/* What some strides over a shape add up to at the shape's k-th position. */
static int64_t reach(const wn_layout *layout, const int64_t *strides, int64_t k) {
    int64_t sum = 0;
    for (int d = layout->ndim - 1; d >= 0; k /= layout->shape[d--]) sum += k % layout->shape[d] * strides[d];
    return sum;
}

/* Each step of a strided view moves by a fixed number of positions in each of the old dimensions, so its
 * first step tells all. `view` has the term of an expression of old's shape. */
static void compose(int64_t *offset, int64_t *strides, const wn_layout *view, const wn_layout *old,
                    const int64_t *old_strides) {
    const wn_term *positions = view->terms;
    bool is_empty = wn_layout_numel(view) == 0;
    int64_t start = is_empty ? 0 : reach(old, old_strides, positions->offset);
    *offset += start;
    for (int d = 0; d < view->ndim; d++) {
        bool moves = !is_empty && view->shape[d] > 1;
        strides[d] = moves ? reach(old, old_strides, positions->offset + positions->strides[d]) - start : 0;
    }
}

typedef struct strided_view {
    const wn_layout *layout;
    bool may_repeat;
} strided_view;

static wn_tensor *stride_leaf(wn_context *cx, const wn_tensor *leaf, const void *argument) {
    const strided_view *view = argument;
    const wn_layout *old = wn_layout_of(leaf);
    wn_layout layout;
    wn_layout_begin(&layout, old);
    for (int d = 0; d < view->layout->ndim; d++) wn_layout_append_constant(&layout, view->layout->shape[d]);
    compose(&layout.offset, layout.strides, view->layout, old, old->strides);
    for (int t = 0; t < old->term_count; t++)
        compose(&layout.terms[t].offset, layout.terms[t].strides, view->layout, old, old->terms[t].strides);
    return wn_tensor_view(cx, leaf, &layout, view->may_repeat);
}

wn_tensor *wn_expression_strided(wn_context *cx, const wn_tensor *x, const wn_layout *layout,
                                 bool may_repeat) {
    return wn_expression_view(cx, x, stride_leaf, &(strided_view){layout, may_repeat});
}

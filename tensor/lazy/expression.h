/* Making, walking and rebuilding expressions. None of this reads an element, and none of it recurses, since a
 * loop can make a graph of any depth.
 *
 * An expression is a tensor with a node. Its storage is empty and read-only, and its layout has one
 * WN_COMPUTED term, whose entries count its elements in row-major order. wn_given refuses one, so a function
 * that takes expressions says so with wn_given_lazy. */
#ifndef WN_LAZY_EXPRESSION_H
#define WN_LAZY_EXPRESSION_H

#include "core/tensor.h"

/* Copies the node, of which `depth` and `next_dead` need not be set, and retains its inputs. Nothing is
 * checked but that they are not NULL: wn_lazy_row (ops/typing.h) is the way to apply an operation. */
wn_tensor *wn_expression_new(wn_context *cx, const wn_node *node, const wn_backend *backend, wn_dtype dtype,
                             int ndim, const int64_t *shape);

/* A tensor or an expression in a dtype, as an expression. */
wn_tensor *wn_expression_cast(wn_context *cx, const wn_tensor *x, wn_dtype dtype);

typedef struct wn_vertex {
    const wn_tensor *tensor;       /* an expression, a leaf or a number */
    int64_t inputs[WN_MAX_INPUTS]; /* where its node's inputs are in the list */
} wn_vertex;

/* Each distinct tensor of an expression once, after its inputs; so the root is last. It borrows them. */
typedef struct wn_graph {
    wn_vertex *vertices;
    int64_t count;
} wn_graph;

/* The graph must be released even if this fails. */
bool wn_graph_of(wn_context *cx, wn_graph *graph, const wn_tensor *root);
void wn_graph_release(wn_graph *graph);

/* Marks a local graph, initialised to {0}, that is released when its scope ends. */
#define WN_OWNED_GRAPH __attribute__((cleanup(wn_graph_release)))

static inline bool wn_is_leaf(const wn_tensor *x) {
    return !x->node && !x->is_number;
}

/* A new reference to what stands for a leaf, or NULL with a reason. */
typedef wn_tensor *wn_leaf_map(wn_context *cx, const wn_tensor *leaf, const void *argument);

/* The same expression over other leaves, each of the shape and dtype of the one that it replaces. */
wn_tensor *wn_expression_rebuild(wn_context *cx, const wn_tensor *x, wn_leaf_map *replace,
                                 const void *argument);

/* A view of an expression: `view` is given each leaf, expanded to x's shape. */
wn_tensor *wn_expression_view(wn_context *cx, const wn_tensor *x, wn_leaf_map *view, const void *argument);

wn_tensor *wn_expression_strided(wn_context *cx, const wn_tensor *x, const wn_layout *layout,
                                 bool may_repeat);

/* wn_tensor_view for a tensor or an expression. The layout is x's own after slicing, permuting, broadcasting
 * or adding one dimension's step to another's, but not after a reshape. */
static inline wn_tensor *wn_strided_view(wn_context *cx, const wn_tensor *x, const wn_layout *layout,
                                         bool may_repeat) {
    return x->node ? wn_expression_strided(cx, x, layout, may_repeat)
                   : wn_tensor_view(cx, x, layout, may_repeat);
}

#endif

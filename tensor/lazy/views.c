/* A leaf is viewed by the ordinary functions, so their checks and messages serve expressions too. */
#include "lazy/views.h"

#include "view/mask.h"

static wn_tensor *reshape_leaf(wn_context *cx, const wn_tensor *leaf, const void *argument) {
    const wn_layout *wanted = argument;
    return wn_view(cx, leaf, wanted->ndim, wanted->shape);
}

static bool can_reshape(const wn_tensor *leaf, const wn_layout *whole, const wn_layout *wanted) {
    wn_layout layout;
    wn_layout_copy(&layout, wn_layout_of(leaf));
    wn_layout_broadcast(&layout, whole->ndim, whole->shape);
    return wn_layout_reshape(&layout, wanted->ndim, wanted->shape);
}

wn_tensor *wn_expression_reshape(wn_context *cx, const wn_tensor *x, int ndim, const int64_t *shape) {
    WN_OWNED_GRAPH wn_graph graph = {0};
    if (!wn_graph_of(cx, &graph, x)) return NULL;
    wn_layout wanted;
    wn_layout_dense(&wanted, ndim, shape);
    for (int64_t v = 0; v < graph.count; v++) {
        const wn_tensor *leaf = graph.vertices[v].tensor;
        if (!wn_is_leaf(leaf) || can_reshape(leaf, wn_layout_of(x), &wanted)) continue;
        WN_OWNED wn_tensor *copy = wn_clone(cx, x);
        return wn_view(cx, copy, ndim, shape);
    }
    return wn_expression_view(cx, x, reshape_leaf, &wanted);
}

typedef struct key_list {
    int count;
    const wn_key *keys;
} key_list;

static wn_tensor *index_leaf(wn_context *cx, const wn_tensor *leaf, const void *argument) {
    const key_list *list = argument;
    return wn_index(cx, leaf, list->count, list->keys);
}

/* A lone mask is packed once for all the leaves. */
wn_tensor *wn_expression_index(wn_context *cx, const wn_tensor *x, int count, const wn_key *keys) {
    if (count == 1 && keys && keys->kind == WN_KEY_TENSOR && keys->tensor &&
        keys->tensor->array.dtype == WN_BOOL)
        return wn_masked_view(cx, x, keys->tensor, WN_ABSENT);
    return wn_expression_view(cx, x, index_leaf, &(key_list){count, keys});
}

typedef struct along {
    wn_view_along *view;
    int64_t dim;
    const wn_tensor *index;
} along;

static wn_tensor *view_leaf_along(wn_context *cx, const wn_tensor *leaf, const void *argument) {
    const along *job = argument;
    return job->view(cx, leaf, job->dim, job->index);
}

wn_tensor *wn_expression_along(wn_context *cx, const wn_tensor *x, wn_view_along *view, int64_t dim,
                               const wn_tensor *index) {
    return wn_expression_view(cx, x, view_leaf_along, &(along){view, dim, index});
}

static wn_tensor *select_leaf_rows(wn_context *cx, const wn_tensor *leaf, const void *argument) {
    const wn_selection *rows = argument;
    wn_storage_retain(rows->map.storage);
    return wn_bitmap_view(cx, leaf, rows->dims, &rows->map);
}

wn_tensor *wn_expression_rows(wn_context *cx, const wn_tensor *x, int dims, const wn_map *bitmap) {
    wn_tensor *view = wn_expression_view(cx, x, select_leaf_rows, &(wn_selection){*bitmap, dims});
    wn_storage_release(bitmap->storage);
    return view;
}

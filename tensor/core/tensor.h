/* A tensor is an array that holds a reference to its storage and to each of its maps. */
#ifndef WN_CORE_TENSOR_H
#define WN_CORE_TENSOR_H

#include "core/node.h"
#include "core/storage.h"
#include "winnow/tensor.h"

typedef enum wn_sharing { WN_SHARING_UNKNOWN, WN_SHARING_NONE, WN_SHARING_SOME } wn_sharing;

/* Which index or mask view a tensor is, or is a strided view of; all 0 for other tensors. `family` is the
 * first such view in its ancestry, and `born` the storage's version when it was made. */
typedef struct wn_origin {
    uint64_t view, family, born;
} wn_origin;

/* In strict mode, the result of an x[idx] or x[mask], which PyTorch would have copied: the host's number for
 * the line that made it (0 for other tensors), and the storage's version then. */
typedef struct wn_would_be_copy {
    int64_t line;
    uint64_t born;
} wn_would_be_copy;

/* All that a view takes from its base. State that must follow views goes here and nowhere else. */
typedef struct wn_inherited {
    wn_origin origin;
    wn_would_be_copy would_be_copy;
    /* Set for a parameter, or to cut the graph. Other tensors are tracked by their storage. */
    wn_tracking tracking;
    bool is_read_only;
    /* Its own strides are all 0, and terms are neither dropped, folded nor reordered. */
    bool is_codebook;
} wn_inherited;

/* A layout is final once its tensor has been made. */
struct wn_tensor {
    atomic_llong references;
    wn_storage *storage;
    wn_node *node; /* NULL unless it is an expression; see lazy/expression.h */
    wn_inherited inherited;
    /* Whether two positions share an element: a wn_sharing, found out at the first write. */
    atomic_uchar sharing;
    bool is_number;
    /* A tracked result with no dimensions, which would else have become a number, and promotes as one. */
    bool stands_for_number;
    wn_array array;
};

static inline void wn_release_variable(wn_tensor **variable) {
    wn_release(*variable);
}

/* Marks a local variable whose tensor is released when its scope ends; to return it, wn_retain it. */
#define WN_OWNED __attribute__((cleanup(wn_release_variable), unused))

static inline const wn_backend *wn_backend_of(const wn_tensor *x) {
    return x->storage->backend;
}

static inline const wn_layout *wn_layout_of(const wn_tensor *x) {
    return &x->array.layout;
}

/* The variable of the running tape that takes x's gradient, or 0. */
static inline int64_t wn_variable_of(const wn_context *cx, const wn_tensor *x) {
    if (!cx->recording || !x) return 0;
    if (x->inherited.tracking.tape_id == cx->tape_id) return x->inherited.tracking.variable;
    return x->storage->tracking.tape_id == cx->tape_id ? x->storage->tracking.variable : 0;
}

static inline bool wn_is_tracked(const wn_context *cx, const wn_tensor *x) {
    return wn_variable_of(cx, x) != 0;
}

static inline wn_shape_text wn_show_shape(const wn_tensor *x) {
    return wn_show_sizes(x->array.layout.ndim, x->array.layout.shape);
}

static inline bool wn_is_pending(const wn_tensor *x) {
    return x->node && x->node->kind == WN_NODE_SELECT;
}

/* False, with a reason, for NULL. */
static inline bool wn_given_any(wn_context *cx, const void *argument) {
    if (!argument) wn_fail_missing(cx);
    return argument != NULL;
}

/* Records why x, which is NULL or an expression, will not do. */
void wn_refuse(wn_context *cx, const wn_tensor *x);

/* The guard of a function that takes expressions. A pending selection must be resolved first. */
static inline bool wn_given_lazy(wn_context *cx, const wn_tensor *x) {
    if (x && !wn_is_pending(x)) return true;
    wn_refuse(cx, x);
    return false;
}

static inline bool wn_given_stored(wn_context *cx, const wn_tensor *x) {
    if (x && !x->node) return true;
    wn_refuse(cx, x);
    return false;
}

/* The guard at the top of a public function: false, with a reason, for NULL or an expression. */
#define wn_given(cx, argument)                                                                               \
    _Generic((argument), wn_tensor *: wn_given_stored, const wn_tensor *: wn_given_stored, default: wn_given_any)(cx, argument)

static inline bool wn_check_dtype(wn_context *cx, wn_dtype dtype) {
    return (unsigned)dtype < WN_DTYPE_COUNT ||
           wn_fail(cx, WN_ERROR_ARGUMENT, "%d is not a dtype", (int)dtype);
}

static inline bool wn_check_scalar(wn_context *cx, wn_scalar value) {
    return value.dtype == WN_BOOL || value.dtype == WN_INT64 || value.dtype == WN_FLOAT64 ||
           wn_fail(cx, WN_ERROR_ARGUMENT, "a scalar must be bool, int64 or float64, not %s",
                   wn_dtype_name(value.dtype));
}

static inline bool wn_check_has_dims(wn_context *cx, const wn_tensor *x) {
    if (!wn_given_lazy(cx, x)) return false;
    if (x->array.layout.ndim == 0)
        wn_fail(cx, WN_ERROR_INDEX, "the tensor has no dimensions; item() gives its value");
    return x->array.layout.ndim > 0;
}

static inline bool wn_check_rank(wn_context *cx, int ndim) {
    bool fits = ndim >= 0 && ndim <= WN_MAX_DIMS;
    if (!fits)
        wn_fail(cx, WN_ERROR_ARGUMENT, "a tensor cannot have %d dimensions (at most %d)", ndim, WN_MAX_DIMS);
    return fits;
}

/* Rank, signs and the element limit, which the non-zero sizes must keep even if another is zero. */
bool wn_check_shape(wn_context *cx, int ndim, const int64_t *shape);

/* Turns a user's dimension into one counted from 0. With no dimensions, 1 and -1 both give 0. */
bool wn_resolve_dim(wn_context *cx, int64_t dim, int ndim, int *resolved);

/* The same for a list without repeats, as a set of bits. */
bool wn_resolve_dims(wn_context *cx, int count, const int64_t *dims, int ndim, uint32_t *set);

/* A dense tensor of unset elements, its shape checked. */
wn_tensor *wn_tensor_new(wn_context *cx, const wn_backend *backend, wn_dtype dtype, int ndim,
                         const int64_t *shape);

/* A tensor over a storage that is no other tensor's, such as a map's or a host's; any other needs
 * wn_tensor_view. It retains the storage and the layout's maps. Its sharing is unknown. */
wn_tensor *wn_tensor_over(wn_context *cx, wn_storage *storage, wn_dtype dtype, const wn_layout *layout);

/* A view of base's storage. `may_repeat` says that it might visit one of base's positions twice. */
wn_tensor *wn_tensor_view(wn_context *cx, const wn_tensor *base, const wn_layout *layout, bool may_repeat);

/* Both are for a view that nobody else has seen yet. The first makes it an index or mask view in its own
 * right. */
void wn_mark_selection(wn_tensor *view);
void wn_set_origin(wn_tensor *view, wn_origin origin);

#endif

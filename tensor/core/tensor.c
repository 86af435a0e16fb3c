/* A tensor's life, and what can be read off it with no backend. */
#include "core/tensor.h"

#include "core/chain.h"
#include "core/record.h"
#include "core/write_log.h"

#include <inttypes.h>

bool wn_check_shape(wn_context *cx, int ndim, const int64_t *shape) {
    if (!wn_check_rank(cx, ndim) || (ndim && !wn_given(cx, shape))) return false;
    int64_t count = 1;
    for (int d = 0; d < ndim; d++) {
        if (shape[d] < 0) {
            return wn_fail(cx, WN_ERROR_ARGUMENT, "shape %s has a negative size",
                           wn_show_sizes(ndim, shape).text);
        }
        if (__builtin_mul_overflow(count, wn_max(shape[d], 1), &count) || count > WN_MAX_ELEMENTS) {
            return wn_fail(cx, WN_ERROR_ARGUMENT, "shape %s is too large (at most 2^48 elements)",
                           wn_show_sizes(ndim, shape).text);
        }
    }
    return true;
}

bool wn_resolve_dim(wn_context *cx, int64_t dim, int ndim, int *resolved) {
    int most = ndim ? ndim : 1;
    if (dim == 0 || dim > most || dim < -most) {
        wn_fail(cx, WN_ERROR_INDEX,
                "dimension %" PRId64 " is out of range 1 to %d, or -1 to -%d from the end%s", dim, most, most,
                dim == 0 ? " (dimensions start at 1)" : "");
        return false;
    }
    *resolved = (int)wn_from_position(dim, most);
    return true;
}

bool wn_resolve_dims(wn_context *cx, int count, const int64_t *dims, int ndim, uint32_t *set) {
    *set = 0;
    if (count > 0 && !wn_given(cx, dims)) return false;
    for (int i = 0; i < count; i++) {
        int dim;
        if (!wn_resolve_dim(cx, dims[i], ndim, &dim)) return false;
        if (*set >> dim & 1) return wn_fail(cx, WN_ERROR_ARGUMENT, "dimension %d is listed twice", dim + 1);
        *set |= 1U << dim;
    }
    return true;
}

/* A tensor with no layout yet, which takes over one reference to the storage if it is made. */
static wn_tensor *new_header(wn_context *cx, wn_storage *storage, wn_dtype dtype, wn_sharing sharing) {
    wn_tensor *x = wn_record_allocate(sizeof *x);
    if (!x) {
        wn_fail_memory(cx, sizeof *x);
        return NULL;
    }
    atomic_init(&x->references, 1);
    atomic_init(&x->sharing, sharing);
    x->storage = storage;
    x->node = NULL;
    x->inherited = (wn_inherited){0};
    x->is_number = x->stands_for_number = false;
    x->array.data = storage->data;
    x->array.dtype = dtype;
    x->array.constant.i64 = 0;
    return x;
}

wn_tensor *wn_tensor_new(wn_context *cx, const wn_backend *backend, wn_dtype dtype, int ndim,
                         const int64_t *shape) {
    if (!wn_check_dtype(cx, dtype) || !wn_check_shape(cx, ndim, shape)) return NULL;
    size_t bytes = (size_t)wn_width(dtype);
    for (int d = 0; d < ndim; d++) bytes *= (size_t)shape[d];
    wn_storage *storage = wn_storage_new(cx, backend, bytes);
    if (!storage) return NULL;
    wn_tensor *x = new_header(cx, storage, dtype, WN_SHARING_NONE);
    if (x) {
        wn_layout_dense(&x->array.layout, ndim, shape);
    } else {
        wn_storage_release(storage);
    }
    return x;
}

wn_tensor *wn_tensor_over(wn_context *cx, wn_storage *storage, wn_dtype dtype, const wn_layout *layout) {
    wn_tensor *x = new_header(cx, storage, dtype, WN_SHARING_UNKNOWN);
    if (!x) return NULL;
    wn_storage_retain(storage);
    wn_layout_copy(&x->array.layout, layout);
    for (int t = 0; t < layout->term_count; t++) wn_storage_retain(layout->terms[t].map.storage);
    return x;
}

/* Once no selection is left, none can ask about past writes. */
static void count_selection(wn_storage *storage, int change) {
    bool was_last = atomic_fetch_add_explicit(&storage->selections, change, memory_order_relaxed) == -change;
    if (was_last && storage->log) wn_write_log_clear(storage);
}

void wn_set_origin(wn_tensor *view, wn_origin origin) {
    int change = (origin.view != 0) - (view->inherited.origin.view != 0);
    view->inherited.origin = origin;
    if (change) count_selection(view->storage, change);
}

void wn_mark_selection(wn_tensor *view) {
    static _Atomic uint64_t views_made;
    wn_origin origin = view->inherited.origin;
    origin.view = atomic_fetch_add_explicit(&views_made, 1, memory_order_relaxed) + 1;
    if (!origin.family) origin.family = origin.view;
    origin.born = atomic_load_explicit(&view->storage->version, memory_order_relaxed);
    wn_set_origin(view, origin);
}

wn_tensor *wn_tensor_view(wn_context *cx, const wn_tensor *base, const wn_layout *layout, bool may_repeat) {
    if (!wn_given(cx, base)) return NULL;
    wn_tensor *view = wn_tensor_over(cx, base->storage, base->array.dtype, layout);
    if (!view) return NULL;
    view->array.data = base->array.data;
    view->inherited = base->inherited;
    if (view->inherited.origin.view) count_selection(view->storage, 1);
    if (!may_repeat && atomic_load_explicit(&base->sharing, memory_order_relaxed) == WN_SHARING_NONE) {
        atomic_init(&view->sharing, WN_SHARING_NONE);
    }
    return view;
}

wn_tensor *wn_retain(const wn_tensor *x) {
    wn_tensor *shared = (wn_tensor *)x;
    if (shared) atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
    return shared;
}

static inline void destroy(wn_tensor *x) {
    for (int t = 0; t < x->array.layout.term_count; t++)
        wn_storage_release(x->array.layout.terms[t].map.storage);
    if (x->inherited.origin.view) count_selection(x->storage, -1);
    wn_storage_release(x->storage);
    wn_record_release(x, sizeof *x);
}

/* A chain may be deeper than the stack, so expressions that have died wait in a list. */
__attribute__((noinline)) static void destroy_expression(wn_tensor *dead) {
    for (dead->node->next_dead = NULL; dead;) {
        wn_node *node = dead->node;
        destroy(dead);
        dead = node->next_dead;
        for (int i = 0; i < node->count; i++) {
            wn_tensor *input = node->inputs[i];
            if (!input->node) {
                wn_release(input);
            } else if (wn_drop_reference(&input->references)) {
                input->node->next_dead = dead;
                dead = input;
            }
        }
        wn_record_release(node, sizeof *node);
    }
}

void wn_release(wn_tensor *x) {
    if (!x || !wn_drop_reference(&x->references)) return;
    if (x->node) {
        destroy_expression(x);
    } else {
        destroy(x);
    }
}

void wn_refuse(wn_context *cx, const wn_tensor *x) {
    if (!x) wn_fail_missing(cx);
    if (x) wn_fail(cx, WN_ERROR_ARGUMENT, "needs a tensor, not a lazy expression; clone it first");
}

int wn_ndim(const wn_tensor *x) {
    return x->array.layout.ndim;
}

const int64_t *wn_shape(const wn_tensor *x) {
    return x->array.layout.shape;
}

int64_t wn_numel(const wn_tensor *x) {
    return wn_layout_numel(&x->array.layout);
}

wn_dtype wn_dtype_of(const wn_tensor *x) {
    return x->array.dtype;
}

wn_device wn_device_of(const wn_tensor *x) {
    return wn_backend_of(x)->device;
}

bool wn_is_contiguous(const wn_tensor *x) {
    return wn_layout_is_dense(&x->array.layout);
}

void *wn_data(const wn_tensor *x) {
    const wn_array *array = &x->array;
    return array->layout.term_count ? NULL : array->data + array->layout.offset * wn_width(array->dtype);
}

const int64_t *wn_strides(const wn_tensor *x) {
    return x->array.layout.term_count ? NULL : x->array.layout.strides;
}

int64_t wn_storage_bytes(const wn_tensor *x) {
    return (int64_t)x->storage->bytes;
}

int64_t wn_index_bytes(const wn_tensor *x) {
    return wn_layout_map_bytes(&x->array.layout);
}

bool wn_size(wn_context *cx, const wn_tensor *x, int64_t dim, int64_t *size) {
    int resolved;
    if (!wn_check_has_dims(cx, x) || !wn_resolve_dim(cx, dim, wn_ndim(x), &resolved)) return false;
    *size = wn_shape(x)[resolved];
    return true;
}

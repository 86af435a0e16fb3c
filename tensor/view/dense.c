/* Dense copies of views, on their own device or another. */
#include "view/dense.h"

#include "grad/record.h"
#include "lazy/evaluate.h"
#include "winnow/select.h"

wn_tensor *wn_materialize(wn_context *cx, const wn_backend *backend, const wn_array *array, wn_dtype dtype) {
    wn_tensor *out = wn_tensor_new(cx, backend, dtype, array->layout.ndim, array->layout.shape);
    if (!out || wn_numel(out) == 0 || backend->copy(cx, &out->array, array)) return out;
    wn_release(out);
    return NULL;
}

static wn_tensor *evaluate(wn_context *cx, const wn_tensor *x, wn_dtype dtype) {
    WN_OWNED wn_tensor *out = wn_tensor_new(cx, wn_backend_of(x), dtype, wn_ndim(x), wn_shape(x));
    return out && (wn_numel(x) == 0 || wn_lazy_copy(cx, &out->array, x)) ? wn_retain(out) : NULL;
}

wn_tensor *wn_copy_as(wn_context *cx, const wn_tensor *x, wn_dtype dtype) {
    if (!wn_given_lazy(cx, x)) return NULL;
    wn_tensor *out =
        x->node ? evaluate(cx, x, dtype) : wn_materialize(cx, wn_backend_of(x), &x->array, dtype);
    return cx->recording ? wn_record_copy(cx, out, x) : out;
}

wn_tensor *wn_filled(wn_context *cx, const wn_backend *backend, wn_dtype dtype, int ndim,
                     const int64_t *shape, wn_scalar value) {
    if (!wn_check_dtype(cx, dtype) || !wn_check_shape(cx, ndim, shape)) return NULL;
    wn_array constant;
    wn_array_constant(&constant, dtype, value, ndim, shape);
    return wn_materialize(cx, backend, &constant, dtype);
}

wn_tensor *wn_clone(wn_context *cx, const wn_tensor *x) {
    if (!wn_given_any(cx, x)) return NULL;
    if (wn_is_pending(x)) return wn_masked_select(cx, x->node->inputs[0], x->node->inputs[1], WN_ABSENT);
    return wn_copy_as(cx, x, wn_dtype_of(x));
}

wn_tensor *wn_clone_in_order(wn_context *cx, const wn_tensor *x) {
    if (wn_is_contiguous(x) || wn_layout_of(x)->term_count > 0) return wn_clone(cx, x);
    int order[WN_MAX_DIMS], back[WN_MAX_DIMS];
    wn_layout layout;
    wn_layout_copy(&layout, wn_layout_of(x));
    wn_layout_memory_order(&layout, order);
    wn_layout_permute(&layout, order);
    WN_OWNED wn_tensor *permuted = wn_tensor_view(cx, x, &layout, false);
    WN_OWNED wn_tensor *copy = wn_clone(cx, permuted);
    if (!copy) return NULL;
    for (int d = 0; d < layout.ndim; d++) back[order[d]] = d;
    wn_layout_copy(&layout, wn_layout_of(copy));
    wn_layout_permute(&layout, back);
    return wn_tensor_view(cx, copy, &layout, false);
}

wn_tensor *wn_contiguous(wn_context *cx, const wn_tensor *x) {
    return x && wn_is_contiguous(x) ? wn_retain(x) : wn_clone(cx, x);
}

wn_tensor *wn_to_dtype(wn_context *cx, const wn_tensor *x, wn_dtype dtype) {
    if (x && x->node) return wn_expression_cast(cx, x, dtype);
    return x && wn_dtype_of(x) == dtype ? wn_retain(x) : wn_copy_as(cx, x, dtype);
}

bool wn_move_bytes(wn_context *cx, const wn_backend *to_backend, void *to, const wn_backend *from_backend,
                   const void *from, size_t bytes) {
    if (bytes == 0) return true;
    return from_backend->is_host ? to_backend->upload(cx, to, from, bytes)
                                 : from_backend->download(cx, to, from, bytes);
}

wn_tensor *wn_transfer(wn_context *cx, const wn_tensor *x, const wn_backend *backend) {
    WN_OWNED wn_tensor *dense = wn_contiguous(cx, x);
    if (!dense || wn_backend_of(dense) == backend) return wn_retain(dense);
    WN_OWNED wn_tensor *out = wn_tensor_new(cx, backend, wn_dtype_of(x), wn_ndim(x), wn_shape(x));
    if (!out) return NULL;
    bool moved =
        wn_move_bytes(cx, backend, out->array.data, wn_backend_of(x), wn_data(dense), out->storage->bytes);
    return moved ? wn_record_copy(cx, wn_retain(out), dense) : NULL;
}

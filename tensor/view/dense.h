/* Making dense tensors: copies of views, on their own device or another, and constants. */
#ifndef WN_VIEW_DENSE_H
#define WN_VIEW_DENSE_H

#include "core/tensor.h"

/* x's elements on a backend, as a dense tensor. */
wn_tensor *wn_transfer(wn_context *cx, const wn_tensor *x, const wn_backend *backend);

/* Copies bytes between the host and a backend, or within the host. */
bool wn_move_bytes(wn_context *cx, const wn_backend *to_backend, void *to, const wn_backend *from_backend,
                   const void *from, size_t bytes);

/* A dense copy of an array of a backend, which may be empty. */
wn_tensor *wn_materialize(wn_context *cx, const wn_backend *backend, const wn_array *array, wn_dtype dtype);

/* A dense copy of x in a dtype. */
wn_tensor *wn_copy_as(wn_context *cx, const wn_tensor *x, wn_dtype dtype);

/* A new dense tensor with one value everywhere. */
wn_tensor *wn_filled(wn_context *cx, const wn_backend *backend, wn_dtype dtype, int ndim,
                     const int64_t *shape, wn_scalar value);

/* A copy whose dimensions lie in the order of x's memory, so that making it transposes nothing. */
wn_tensor *wn_clone_in_order(wn_context *cx, const wn_tensor *x);

#endif

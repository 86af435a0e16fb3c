/* The shape rules of matmul. A backend sees two stacks of matrices with the same batch dimensions. */
#include "winnow/matmul.h"

#include "core/matrices.h"
#include "grad/record.h"
#include "view/dense.h"
#include "view/operand.h"

static bool check_factors(wn_context *cx, const wn_tensor *a, const wn_tensor *b) {
    if (!wn_given(cx, a) || !wn_given(cx, b)) return false;
    if (wn_ndim(a) == 0 || wn_ndim(b) == 0) {
        return wn_fail(cx, WN_ERROR_ARGUMENT,
                       "cannot multiply %s by %s: both need at least one dimension (use * to scale)",
                       wn_show_shape(a).text, wn_show_shape(b).text);
    }
    if (a->array.dtype != b->array.dtype && !(wn_is_float(a->array.dtype) && wn_is_float(b->array.dtype))) {
        return wn_fail(
            cx, WN_ERROR_ARGUMENT,
            "the dtypes %s and %s differ, which only floats may (convert the integers with to(dtype))",
            wn_dtype_name(a->array.dtype), wn_dtype_name(b->array.dtype));
    }
    if (a->array.dtype == WN_BOOL) {
        return wn_fail(cx, WN_ERROR_ARGUMENT, "needs integers or floats, not bool (convert with to(dtype))");
    }
    int64_t columns = wn_shape(a)[wn_ndim(a) - 1], rows = wn_shape(b)[wn_max(wn_ndim(b) - 2, 0)];
    if (columns != rows) {
        return wn_fail(cx, WN_ERROR_ARGUMENT,
                       "cannot multiply %s by %s: the inner sizes %lld and %lld differ",
                       wn_show_shape(a).text, wn_show_shape(b).text, (long long)columns, (long long)rows);
    }
    return wn_check_same_device(cx, a, b);
}

/* Gives two stacks of matrices the same batch dimensions. */
static bool broadcast_batches(wn_layout *a, wn_layout *b) {
    while (a->ndim < b->ndim) wn_layout_insert(a, 0, 1);
    while (b->ndim < a->ndim) wn_layout_insert(b, 0, 1);
    for (int d = 0; d < a->ndim - 2; d++) {
        if (a->shape[d] == b->shape[d]) continue;
        if (a->shape[d] != 1 && b->shape[d] != 1) return false;
        wn_layout *single = a->shape[d] == 1 ? a : b;
        int64_t size = a->shape[d] == 1 ? b->shape[d] : a->shape[d];
        wn_layout_remove(single, d);
        wn_layout_insert(single, d, size);
    }
    return true;
}

/* Inner batch dimensions along which b stays the same become more rows of a: one large product is faster than
 * many, and reads b once. */
static void fold_batches_into_rows(wn_layout *a, wn_layout *b) {
    for (int d = a->ndim - 3; d >= 0 && wn_repeats_along(b, d); d--) {
        int64_t shape[WN_MAX_DIMS];
        memcpy(shape, a->shape, (size_t)d * sizeof *shape);
        shape[d] = a->shape[d] * a->shape[d + 1];
        shape[d + 1] = a->shape[d + 2];
        if (!wn_layout_reshape(a, d + 2, shape)) return;
        wn_layout_remove(b, d);
    }
}

static bool multiply(wn_context *cx, const wn_tensor *result, wn_array *a, wn_array *b) {
    if (!wn_check_shape(cx, a->layout.ndim, a->layout.shape)) return false;
    if (!wn_check_shape(cx, b->layout.ndim, b->layout.shape)) return false;
    fold_batches_into_rows(&a->layout, &b->layout);
    int ndim = a->layout.ndim;
    int64_t shape[WN_MAX_DIMS];
    memcpy(shape, a->layout.shape, (size_t)ndim * sizeof *shape);
    shape[ndim - 1] = b->layout.shape[ndim - 1];
    wn_array out;
    wn_array_copy(&out, &result->array);
    wn_layout_dense(&out.layout, ndim, shape);
    return wn_backend_of(result)->gemm(cx, &out, a, b);
}

static wn_tensor *product_of(wn_context *cx, const wn_tensor *a, const wn_tensor *b) {
    if (!check_factors(cx, a, b)) return NULL;
    wn_array left, right;
    wn_array_copy(&left, &a->array);
    wn_array_copy(&right, &b->array);
    if (wn_ndim(a) == 1) wn_layout_insert(&left.layout, 0, 1);
    if (wn_ndim(b) == 1) wn_layout_insert(&right.layout, 1, 1);
    if (!broadcast_batches(&left.layout, &right.layout)) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT,
                            "cannot multiply %s by %s: the dimensions before the last two do not broadcast",
                            wn_show_shape(a).text, wn_show_shape(b).text);
    }

    int batch_dims = left.layout.ndim - 2, ndim = batch_dims;
    int64_t shape[WN_MAX_DIMS];
    memcpy(shape, left.layout.shape, (size_t)batch_dims * sizeof *shape);
    if (wn_ndim(a) > 1) shape[ndim++] = left.layout.shape[batch_dims];
    if (wn_ndim(b) > 1) shape[ndim++] = right.layout.shape[batch_dims + 1];
    wn_dtype dtype = wn_promote(left.dtype, right.dtype);
    if (right.layout.shape[batch_dims] == 0) {
        return wn_filled(cx, wn_backend_of(a), dtype, ndim, shape, wn_integer(0));
    }
    wn_tensor *result = wn_tensor_new(cx, wn_backend_of(a), dtype, ndim, shape);
    if (!result || wn_numel(result) == 0 || multiply(cx, result, &left, &right)) return result;
    wn_release(result);
    return NULL;
}

wn_tensor *wn_matmul(wn_context *cx, const wn_tensor *a, const wn_tensor *b) {
    wn_tensor *result = product_of(cx, a, b);
    return cx->recording ? wn_record_matmul(cx, result, a, b) : result;
}

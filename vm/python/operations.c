/* Shapes have been checked in Python wherever the engine's own message would not fit the caller's call. */
#include "operations.h"

#include <string.h>

#include "internal/add_product.h"
#include "internal/packed_codes.h"

static wn_tensor *hold(py_operands *o, wn_tensor *x) {
    return o->held[o->held_count++] = x;
}

static wn_tensor *apply(py_operands *o, const char *name, const wn_tensor *a, const wn_tensor *b) {
    return a && b ? wn_apply(o->cx, wn_op_find(name), 2, (const wn_tensor *[]){a, b}) : NULL;
}

static wn_tensor *integer(py_operands *o, int64_t value) {
    return hold(o, wn_number(o->cx, wn_integer(value)));
}

static wn_tensor *zeros(py_operands *o, const wn_tensor *beside, wn_dtype dtype, int ndim,
                        const int64_t *shape) {
    return hold(o, wn_full(o->cx, wn_device_of(beside), dtype, ndim, shape, wn_integer(0)));
}

/* Gradients of 16-bit floats are summed in float32. */
static wn_dtype sum_dtype(const wn_tensor *x) {
    return wn_dtype_of(x) == WN_FLOAT64 ? WN_FLOAT64 : WN_FLOAT32;
}

/* Negative positions count from the end on both sides, and so stay as they are. */
static wn_tensor *shift_of(py_operands *o, const wn_tensor *index) {
    wn_tensor *wide = hold(o, wn_to_dtype(o->cx, index, WN_INT64));
    return apply(o, "add", wide, hold(o, apply(o, "ge", wide, integer(o, 0))));
}

static wn_tensor *shift(py_operands *o) {
    return shift_of(o, o->tensors[0]);
}

/* input, mask; mask_len */
static wn_tensor *masked_select(py_operands *o) {
    return wn_masked_select(o->cx, o->tensors[0], o->tensors[1], o->integers[0]);
}

/* input, mask; bound */
static wn_tensor *masked_select_bound(py_operands *o) {
    wn_tensor *count = NULL;
    wn_tensor *rows = wn_masked_select_bound(o->cx, o->tensors[0], o->tensors[1], o->integers[0], &count);
    o->results[1] = wn_view(o->cx, hold(o, count), 0, NULL);
    return rows;
}

/* rows, mask: zeros, with the first rows at the selected positions. */
static wn_tensor *masked_unselect(py_operands *o) {
    const wn_tensor *rows = o->tensors[0], *mask = o->tensors[1];
    int64_t shape[2 * WN_MAX_DIMS];
    int ndim = 0;
    for (int d = 0; d < wn_ndim(mask); d++) shape[ndim++] = wn_shape(mask)[d];
    for (int d = 1; d < wn_ndim(rows); d++) shape[ndim++] = wn_shape(rows)[d];
    wn_tensor *out = zeros(o, rows, wn_dtype_of(rows), ndim, shape);
    return wn_masked_scatter(o->cx, out, mask, rows) ? wn_retain(out) : NULL;
}

/* mask; out_len */
static wn_tensor *nonzero(py_operands *o) {
    wn_tensor *column = hold(o, wn_argwhere(o->cx, o->tensors[0], o->integers[0]));
    const wn_tensor *operands[] = {column, integer(o, 1)};
    bool done = column && wn_apply_into(o->cx, column, wn_op_find("sub"), 2, operands);
    return done ? wn_flatten(o->cx, column, 1, -1) : NULL;
}

/* lengths; maxlen, time_major */
static wn_tensor *sequence_mask(py_operands *o) {
    return wn_sequence_mask(o->cx, o->tensors[0], o->integers[0], o->integers[1]);
}

static wn_tensor *unsqueezed(py_operands *o, const wn_tensor *x, int64_t dim) {
    return hold(o, wn_unsqueeze(o->cx, x, dim));
}

static wn_tensor *rows_at(py_operands *o, const wn_tensor *x, const wn_tensor *index) {
    return hold(o, wn_index_view(o->cx, x, 1, hold(o, shift_of(o, index))));
}

/* x, weights, index */
static wn_tensor *gather_mm(py_operands *o) {
    wn_tensor *matrices = rows_at(o, o->tensors[1], o->tensors[2]);
    return wn_select(o->cx, hold(o, wn_matmul(o->cx, unsqueezed(o, o->tensors[0], 2), matrices)), 2, 1);
}

/* x, gradient, index; count: the gradient of gather_mm's `count` matrices. */
static wn_tensor *gather_mm_weights(py_operands *o) {
    const wn_tensor *x = o->tensors[0], *gradient = o->tensors[1];
    if (wn_ndim(x) != 2 || wn_ndim(gradient) != 2) {
        wn_fail(o->cx, WN_ERROR_ARGUMENT, "x and the gradient must be matrices");
        return NULL;
    }
    const int64_t shape[] = {o->integers[0], wn_shape(x)[1], wn_shape(gradient)[1]};
    wn_tensor *sums = zeros(o, x, sum_dtype(x), 3, shape), *matrices = rows_at(o, sums, o->tensors[2]);
    bool done = wn_add_product(o->cx, matrices, unsqueezed(o, x, 3), unsqueezed(o, gradient, 2));
    return done ? wn_to_dtype(o->cx, sums, wn_dtype_of(x)) : NULL;
}

/* The rest begin with: centroids, codes; rows, columns, group. */
static wn_tensor *codebook(py_operands *o, const wn_tensor *centroids) {
    const int64_t *sizes = o->integers;
    return hold(o, wn_codebook_of_packed(o->cx, centroids, o->tensors[1], sizes[0], sizes[1], sizes[2]));
}

/* ..., x; ..., transposed: x times the matrix, or its transpose. */
static wn_tensor *codebook_mm(py_operands *o) {
    wn_tensor *matrix = codebook(o, o->tensors[0]);
    if (o->integers[3]) matrix = hold(o, wn_transpose(o->cx, matrix, 1, 2));
    return wn_matmul(o->cx, o->tensors[2], matrix);
}

/* An embedding takes no negative id, so those become 0, which is no position. */
static wn_tensor *embedded(py_operands *o, const wn_tensor *centroids) {
    wn_tensor *ids = hold(o, wn_to_dtype(o->cx, o->tensors[2], WN_INT64));
    wn_tensor *index =
        hold(o, apply(o, "maximum", hold(o, apply(o, "add", ids, integer(o, 1))), integer(o, 0)));
    return hold(o, wn_index_view(o->cx, codebook(o, centroids), 1, index));
}

/* ..., ids */
static wn_tensor *codebook_rows(py_operands *o) {
    return wn_clone(o->cx, embedded(o, o->tensors[0]));
}

static wn_tensor *zero_centroids(py_operands *o) {
    const wn_tensor *centroids = o->tensors[0];
    return zeros(o, centroids, sum_dtype(centroids), wn_ndim(centroids), wn_shape(centroids));
}

/* ..., a, b: the centroids' gradient, where that of the matrix is a' b. */
static wn_tensor *codebook_mm_centroids(py_operands *o) {
    wn_tensor *sums = zero_centroids(o), *a = hold(o, wn_transpose(o->cx, o->tensors[2], 1, 2));
    bool done = wn_add_product(o->cx, codebook(o, sums), a, o->tensors[3]);
    return done ? wn_to_dtype(o->cx, sums, wn_dtype_of(o->tensors[0])) : NULL;
}

/* ..., ids, gradient. It is added as a product with 1, since only that may go through a codebook view. */
static wn_tensor *codebook_rows_centroids(py_operands *o) {
    const wn_tensor *gradient = o->tensors[3];
    wn_tensor *sums = zero_centroids(o), *target = unsqueezed(o, embedded(o, sums), 2);
    wn_tensor *one = hold(o, wn_eye(o->cx, wn_device_of(gradient), sum_dtype(gradient), 1, 1));
    bool done = wn_add_product(o->cx, target, one, unsqueezed(o, gradient, 2));
    return done ? wn_to_dtype(o->cx, sums, wn_dtype_of(o->tensors[0])) : NULL;
}

const py_operation *py_find_operation(const char *name) {
    static const py_operation operations[] = {
        {"masked_select", "masked_select", masked_select, 2, 1, 1},
        {"masked_select_bound", "masked_select_bound", masked_select_bound, 2, 1, 2},
        {"masked_unselect", "the gradient of masked_select", masked_unselect, 2, 0, 1},
        {"nonzero", "nonzero", nonzero, 1, 1, 1},
        {"sequence_mask", "sequence_mask", sequence_mask, 1, 2, 1},
        {"gather_mm", "gather_mm", gather_mm, 3, 0, 1},
        {"gather_mm_weights", "the gradient of gather_mm", gather_mm_weights, 3, 1, 1},
        {"codebook_mm", "linear", codebook_mm, 3, 4, 1},
        {"codebook_mm_centroids", "the gradient of linear", codebook_mm_centroids, 4, 3, 1},
        {"codebook_rows", "embedding", codebook_rows, 3, 3, 1},
        {"codebook_rows_centroids", "the gradient of embedding", codebook_rows_centroids, 4, 3, 1},
        {"shift", "positions", shift, 1, 0, 1},
    };
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
        if (strcmp(operations[i].name, name) == 0) return &operations[i];
    }
    return NULL;
}

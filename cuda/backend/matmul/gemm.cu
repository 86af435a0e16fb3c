/* Chooses how to multiply. An operand that cuBLAS cannot read in place is copied a bounded panel at a time. A
 * panel always spans the whole inner dimension, so every sum is rounded once. */
#include "common/addressing.cuh"
#include "entries.cuh"
#include "matmul/product.cuh"

namespace {

/* Large enough that cuBLAS fills the card, small beside any tensor worth a view. */
constexpr int64_t PANEL_BYTES = 32 << 20;

/* The operand without the repeats of a broadcast batch. */
wn_array distinct_matrices(wn_array array) {
    wn_layout &layout = array.layout;
    for (int d = 0; d < layout.ndim - 2; d++)
        if (layout.strides[d] == 0 && !wn_layout_is_mapped(&layout, d)) layout.shape[d] = 1;
    return array;
}

int64_t panel_bytes(const wn_array &array, wn_dtype dtype) {
    wn_array distinct = distinct_matrices(array);
    return array.dtype == dtype && blas_can_read(array) ? 0
                                                        : wn_layout_numel(&distinct.layout) * wn_width(dtype);
}

/* Replaces an operand by a dense copy in the result's dtype if it has to. */
bool make_readable(wn_context *cx, wn_array *array, wn_dtype dtype, Scratch<char> *panel) {
    int64_t bytes = panel_bytes(*array, dtype);
    if (bytes == 0) return true;
    if (!panel->reserve(cx, bytes)) return false;
    wn_array distinct = distinct_matrices(*array);
    wn_array dense = dense_array(panel->data, dtype, distinct.layout.ndim, distinct.layout.shape);
    if (!entry::copy(cx, &dense, &distinct)) return false;
    wn_layout_broadcast(&dense.layout, array->layout.ndim, array->layout.shape);
    *array = dense;
    return true;
}

bool multiply_floats(wn_context *cx, Product product);

/* Takes `step` positions of one of the result's dimensions at a time. */
bool multiply_in_slices(wn_context *cx, const Product &product, int dim, int64_t step) {
    int64_t size = product.out.layout.shape[dim];
    for (int64_t first = 0; first < size; first += step) {
        Product part = product;
        int64_t count = wn_min(step, size - first);
        wn_layout_slice(&part.out.layout, dim, first, count, 1);
        if (dim != product.batch_dims() + 1) wn_layout_slice(&part.a.layout, dim, first, count, 1);
        if (dim != product.batch_dims()) wn_layout_slice(&part.b.layout, dim, first, count, 1);
        if (!multiply_floats(cx, part)) return false;
    }
    return true;
}

/* The outermost batch dimension that has several positions, or -1. */
int first_batch_dim(const Product &product) {
    for (int d = 0; d < product.batch_dims(); d++)
        if (product.out.layout.shape[d] > 1) return d;
    return -1;
}

/* Cuts the larger panel down: by matrices while it has several, then by rows or columns. */
bool multiply_in_panels(wn_context *cx, const Product &product, bool cuts_a, int64_t bytes) {
    wn_array distinct = distinct_matrices(cuts_a ? product.a : product.b);
    int dim = 0;
    while (dim < product.batch_dims() && distinct.layout.shape[dim] == 1) dim++;
    if (dim == product.batch_dims() && !cuts_a) dim++;
    int64_t size = distinct.layout.shape[dim];
    if (size == 1) return multiply_by_tiles(cx, product);
    return multiply_in_slices(cx, product, dim, wn_max(1, PANEL_BYTES / (bytes / size)));
}

bool multiply_floats(wn_context *cx, Product product) {
    wn_dtype dtype = product.out.dtype;
    int64_t a_bytes = panel_bytes(product.a, dtype), b_bytes = panel_bytes(product.b, dtype);
    if (wn_max(a_bytes, b_bytes) > PANEL_BYTES)
        return multiply_in_panels(cx, product, a_bytes >= b_bytes, wn_max(a_bytes, b_bytes));
    Scratch<char> a_panel, b_panel;
    if (!make_readable(cx, &product.a, dtype, &a_panel) || !make_readable(cx, &product.b, dtype, &b_panel))
        return false;
    if (blas_can_read(product.out) && blas_can_read(product.a) && blas_can_read(product.b))
        return multiply_by_blas(cx, product);
    /* What is left is a batch that no single stride describes, or a size past cuBLAS's integers. */
    int dim = first_batch_dim(product);
    return dim < 0 ? multiply_by_tiles(cx, product) : multiply_in_slices(cx, product, dim, 1);
}

} // namespace

bool entry::gemm(wn_context *cx, const wn_array *out, const wn_array *a, const wn_array *b) {
    Product product = {*out, *a, *b};
    if (is_coded_product(product)) return multiply_codes(cx, product);
    if (!wn_is_float(out->dtype) || !blas_is_available()) return multiply_by_tiles(cx, product);
    return multiply_floats(cx, product);
}

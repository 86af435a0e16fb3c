/* The ways to multiply matrices. gemm.cu chooses among them. */
#ifndef WN_CUDA_MATMUL_PRODUCT_CUH
#define WN_CUDA_MATMUL_PRODUCT_CUH

#include "runtime/runtime.cuh"

/* out[batch..., m, n] = a[batch..., m, k] times b[batch..., k, n]. */
struct Product {
    wn_array out, a, b;

    int batch_dims() const {
        return out.layout.ndim - 2;
    }

    int64_t rows() const {
        return out.layout.shape[batch_dims()];
    }

    int64_t columns() const {
        return out.layout.shape[batch_dims() + 1];
    }

    int64_t depth() const {
        return b.layout.shape[batch_dims()];
    }
};

/* Loads cuBLAS on first use. */
bool blas_is_available();

/* Whether cuBLAS can read an operand where it lies. */
bool blas_can_read(const wn_array &matrices);

/* For floats that it can read, and an `out` that it can read and that has unit steps along its rows. */
bool multiply_by_blas(wn_context *cx, const Product &product);

/* For any dtype and layouts. */
bool multiply_by_tiles(wn_context *cx, const Product &product);

/* Whether one operand is packed 4-bit or 8-bit codes and the other a few vectors. */
bool is_coded_product(const Product &product);
bool multiply_codes(wn_context *cx, const Product &product);

#endif

/* OpenBLAS, loaded on first use and only ever run on the calling thread. */
#ifndef WN_CPU_MATMUL_BLAS_H
#define WN_CPU_MATMUL_BLAS_H

#include "core/context.h"
#include "cpu/matmul/product.h"

/* Once this has succeeded, wn_blas_multiply cannot fail. */
bool wn_blas_load(wn_context *cx);

/* Floats only; from any thread. In each panel one step is 1, and the other is from the length of a contiguous
 * line to INT_MAX. */
void wn_blas_multiply(const wn_product *product);

/* Replaces the upper triangle of a symmetric row-major matrix A with U, such that A = U'U. */
bool wn_blas_cholesky(wn_context *cx, double *matrix, int n, bool *is_definite);

#endif

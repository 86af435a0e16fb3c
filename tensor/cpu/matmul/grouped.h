/* Products of batches in which items share matrices. Each function sets *done, and leaves it false, with
 * nothing written, if the operands do not suit it or too few items share. */
#ifndef WN_CPU_MATMUL_GROUPED_H
#define WN_CPU_MATMUL_GROUPED_H

#include "core/context.h"
#include "core/layout.h"

/* As the backend's gemm, where one factor repeats and the other has a few vectors for each item. */
bool wn_cpu_gemm_grouped(wn_context *cx, const wn_array *out, const wn_array *a, const wn_array *b,
                         bool *done);

/* Adds a times b, of floats, to `out`, which repeats. */
bool wn_cpu_add_grouped(wn_context *cx, const wn_array *out, const wn_array *a, const wn_array *b,
                        bool *done);

#endif

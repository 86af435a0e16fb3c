/* A few vectors times columns that an index or a mask picks from a matrix. */
#ifndef WN_CPU_MATMUL_PICKED_H
#define WN_CPU_MATMUL_PICKED_H

#include "core/layout.h"

/* As wn_cpu_gemm if the product is of that kind, or its transpose is; `*done` says so. */
bool wn_cpu_gemm_picked(wn_context *cx, const wn_array *out, const wn_array *a, const wn_array *b,
                        bool *done);

#endif

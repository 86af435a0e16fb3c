/* How a product is cut up. The plan follows from shapes and layouts alone, never from the number of threads,
 * so every sum is taken in one order. */
#ifndef WN_CPU_MATMUL_GEMM_PLAN_H
#define WN_CPU_MATMUL_GEMM_PLAN_H

#include "cpu/matmul/panel.h"

typedef enum wn_gemm_method { WN_GEMM_BLAS, WN_GEMM_ROWS, WN_GEMM_DOTS, WN_GEMM_CODED } wn_gemm_method;

/* A unit of work is one tile of one result, summed over one part of k, `depth` positions at a time. */
typedef struct wn_gemm_plan {
    /* Perhaps the transposed problem, so that a few vectors are always the rows of `a`. */
    wn_matrices out, a, b;
    wn_gemm_method method;
    bool lists_b; /* its lines are read where they lie, through a list of their starts */
    wn_dtype compute;
    int64_t batches, m, n, k;
    int64_t tile_rows, tile_columns, depth;
    /* With too few tiles to keep threads busy, k is cut into several parts, whose results are added. */
    int64_t parts, part_depth;
    int64_t units, units_per_task;
} wn_gemm_plan;

void wn_plan_gemm(wn_gemm_plan *plan, const wn_array *out, const wn_array *a, const wn_array *b);

#endif

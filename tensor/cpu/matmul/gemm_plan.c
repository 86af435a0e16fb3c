/* Chooses a product's kernel and the sizes of its tiles. No panel has more than about a million elements. */
#include "cpu/matmul/gemm_plan.h"

#include "core/matrices.h"

enum {
    /* Up to so many vectors, the time goes into reading the matrix, which BLAS would first copy. */
    FEW_VECTORS = 4,
    FEW_VECTORS_IF_CODED = 12,
    /* Rows of at most so many elements, such as points, are not worth a dot product each. */
    SHORT_ROW = 16,
    /* Elements of the matrix in one step beside vectors. A copy must stay in the second-level cache. */
    COPIED_PANEL = 1 << 15,
    DIRECT_PANEL = 1 << 18,
    /* Each step over codes reorders the vectors again, but one layer of a small model must keep threads busy.
     */
    CODED_PANEL = 1 << 19,
    SMALLEST_CODED_PANEL = 1 << 15,
    CODED_PANELS = 8,
    /* Elements of a vector that stay in the first-level cache while the matrix streams past. */
    CACHED_LINE = 4096,
    LONGEST_SIDE = 1024,
    COPIED_DEPTH = 256,
    /* Multiplications that are worth a task, when arithmetic is the limit and when memory is. */
    TASK_OF_ARITHMETIC = 1 << 20,
    TASK_OF_READING = 1 << 18,
    ENOUGH_UNITS = 32,
    MOST_PARTIAL_SUMS = 1 << 19
};

static void take_operands(wn_gemm_plan *plan, const wn_array *out, const wn_array *a, const wn_array *b,
                          bool transposed) {
    void (*take)(wn_array *, const wn_array *) = transposed ? wn_copy_transposed : wn_array_copy;
    take(&plan->out.array, out);
    take(&plan->a.array, transposed ? b : a);
    take(&plan->b.array, transposed ? a : b);
    const wn_layout *result = &plan->out.array.layout;
    plan->m = result->shape[result->ndim - 2];
    plan->n = result->shape[result->ndim - 1];
    plan->k = a->layout.shape[result->ndim - 1];
    plan->batches = wn_layout_numel(result) / (plan->m * plan->n);
}

/* The size of the fewest equal pieces of at most about `most`, as a multiple of what kernels do at once. */
static int64_t even_piece(int64_t size, int64_t most, int64_t multiple) {
    int64_t piece = wn_ceil_div(size, wn_ceil_div(size, most));
    return wn_min(size, wn_ceil_div(piece, multiple) * multiple);
}

static int64_t count_tiles(const wn_gemm_plan *plan) {
    return plan->batches * wn_ceil_div(plan->m, plan->tile_rows) * wn_ceil_div(plan->n, plan->tile_columns);
}

/* False if `a` has too many rows to count as a few vectors. */
static bool plan_vectors(wn_gemm_plan *plan) {
    bool by_columns = plan->n == 1 || wn_prefers_columns(&plan->b.array.layout);
    wn_matrices_prepare(&plan->b, plan->compute, by_columns, false);
    bool coded = by_columns && plan->b.access == WN_PANEL_CODED;
    if (plan->m > (coded ? FEW_VECTORS_IF_CODED : FEW_VECTORS)) return false;
    plan->method = coded ? WN_GEMM_CODED : by_columns ? WN_GEMM_DOTS : WN_GEMM_ROWS;
    wn_matrices_prepare(&plan->a, plan->compute, !by_columns && wn_prefers_columns(&plan->a.array.layout),
                        false);
    if (coded) plan->a.access = WN_PANEL_COPIED; /* the kernel reorders its own copy */

    plan->lists_b = plan->b.access == WN_PANEL_LISTED;
    bool is_direct = plan->lists_b || plan->b.access == WN_PANEL_IN_PLACE;
    int64_t panel = is_direct ? DIRECT_PANEL : COPIED_PANEL;
    if (coded) panel = wn_min(wn_max(plan->n * plan->k / CODED_PANELS, SMALLEST_CODED_PANEL), CODED_PANEL);
    plan->tile_rows = plan->m;
    if (by_columns) {
        plan->depth = even_piece(plan->k, CACHED_LINE, 64);
        plan->tile_columns = even_piece(plan->n, wn_min(panel / plan->depth, CACHED_LINE), 4);
    } else {
        plan->tile_columns = even_piece(plan->n, CACHED_LINE, 64);
        plan->depth = even_piece(plan->k, wn_min(panel / plan->tile_columns, CACHED_LINE), 8);
    }
    return true;
}

/* Each tile copies its panels again, so smaller tiles cost more: the smaller, the fewer are worth having. */
static bool is_worth_halving(const wn_gemm_plan *plan, int64_t side) {
    double work = (double)plan->tile_rows * (double)plan->tile_columns * (double)plan->k;
    int64_t wanted = side > 768 ? 64 : side > 384 ? 8 : side >= 64 ? 2 : 1;
    return work >= 2.0 * TASK_OF_ARITHMETIC && count_tiles(plan) < wanted;
}

static void plan_matrices(wn_gemm_plan *plan) {
    bool blas = wn_is_float(plan->compute);
    plan->method = blas ? WN_GEMM_BLAS : WN_GEMM_ROWS;
    wn_matrices_prepare(&plan->a, plan->compute, wn_prefers_columns(&plan->a.array.layout), blas);
    wn_matrices_prepare(&plan->b, plan->compute, blas && wn_prefers_columns(&plan->b.array.layout), blas);
    bool direct = blas && plan->a.access == WN_PANEL_IN_PLACE && plan->b.access == WN_PANEL_IN_PLACE;
    plan->depth = even_piece(plan->k, direct ? LONGEST_SIDE : COPIED_DEPTH, 64);
    plan->tile_rows = even_piece(plan->m, blas ? LONGEST_SIDE : COPIED_DEPTH, 16);
    plan->tile_columns = even_piece(plan->n, blas ? LONGEST_SIDE : COPIED_DEPTH, 16);
    for (;;) {
        int64_t *side = plan->tile_rows >= plan->tile_columns ? &plan->tile_rows : &plan->tile_columns;
        if (!is_worth_halving(plan, *side)) return;
        *side = wn_ceil_div(*side, 32) * 16;
    }
}

/* Many short rows times a small matrix. */
static void plan_short_rows(wn_gemm_plan *plan) {
    plan->method = WN_GEMM_ROWS;
    wn_matrices_prepare(&plan->a, plan->compute, wn_prefers_columns(&plan->a.array.layout), false);
    wn_matrices_prepare(&plan->b, plan->compute, false, false);
    plan->depth = plan->k;
    plan->tile_rows = even_piece(plan->m, COPIED_PANEL / SHORT_ROW, 4);
    plan->tile_columns = plan->n;
}

static void plan_tasks(wn_gemm_plan *plan, int64_t task_size) {
    int64_t tiles = count_tiles(plan), area = plan->tile_rows * plan->tile_columns;
    int64_t steps = wn_ceil_div(plan->k, plan->depth);
    int64_t steps_per_task = wn_ceil_div(task_size, area * plan->depth);
    int64_t parts = wn_min(ENOUGH_UNITS / tiles, steps / steps_per_task);
    parts = wn_min(parts, MOST_PARTIAL_SUMS / (plan->batches * plan->m * plan->n));
    /* Adding up a part must cost little beside computing it. */
    parts = wn_max(1, wn_min(parts, plan->k / (plan->m > FEW_VECTORS ? LONGEST_SIDE : 128)));
    int64_t steps_per_part = wn_ceil_div(steps, parts);
    plan->part_depth = steps_per_part * plan->depth;
    plan->parts = wn_ceil_div(steps, steps_per_part);
    plan->units = tiles * plan->parts;
    plan->units_per_task = wn_max(1, steps_per_task / steps_per_part);
}

void wn_plan_gemm(wn_gemm_plan *plan, const wn_array *out, const wn_array *a, const wn_array *b) {
    int64_t m = out->layout.shape[out->layout.ndim - 2], n = out->layout.shape[out->layout.ndim - 1];
    plan->compute = wn_compute_dtype(out->dtype);
    plan->lists_b = false;
    bool short_rows = n > 1 && n <= FEW_VECTORS && a->layout.shape[a->layout.ndim - 1] <= SHORT_ROW;
    take_operands(plan, out, a, b, n < m && !short_rows);
    if (short_rows) {
        plan_short_rows(plan);
        plan_tasks(plan, TASK_OF_READING);
    } else if (plan_vectors(plan)) {
        plan_tasks(plan, plan->method == WN_GEMM_CODED ? SMALLEST_CODED_PANEL / 2 : TASK_OF_READING);
    } else {
        if (n < m) take_operands(plan, out, a, b, false);
        plan_matrices(plan);
        plan_tasks(plan, TASK_OF_ARITHMETIC);
    }
    wn_matrices_prepare(&plan->out, plan->compute, false, plan->method == WN_GEMM_BLAS);
}

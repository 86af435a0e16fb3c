/* Matrix products on the pool. Each unit of a plan writes its own tile, so threads share nothing they write.
 */
#include "core/storage.h"
#include "cpu/backend.h"
#include "cpu/isa.h"
#include "cpu/iterator/iterator.h"
#include "cpu/matmul/blas.h"
#include "cpu/matmul/gemm_plan.h"
#include "cpu/matmul/grouped.h"
#include "cpu/matmul/picked.h"
#include "cpu/pool.h"

static const wn_product_kernels *kernels(void) {
    return WN_CHOSEN(wn_product_portable, wn_product_avx2);
}

/* Matrices so small that a tile holds several: whole ones are copied, with no planning for each. */
typedef struct tiny_job {
    wn_iterator out, a, b;
    wn_product shape;
    int64_t batches, per_tile, per_task;
} tiny_job;

enum { TINY_TILES_PER_TASK = 32 };

static void run_tiny(void *context, int64_t task, int worker) {
    (void)worker;
    const tiny_job *job = context;
    wn_product p = job->shape;
    wn_tile a, b, c;
    int64_t end = wn_min((task + 1) * job->per_task, job->batches);
    for (int64_t first = task * job->per_task; first < end; first += job->per_tile) {
        int64_t count = wn_min(job->per_tile, end - first);
        p.a.data = wn_iterator_read(&job->a, first * p.m * p.k, count * p.m * p.k, p.dtype, &a);
        p.b.data = wn_iterator_read(&job->b, first * p.k * p.n, count * p.k * p.n, p.dtype, &b);
        void *window = wn_iterator_window(&job->out, first * p.m * p.n, count * p.m * p.n, p.dtype);
        p.c = window ? window : &c;
        kernels()->stacked(&p, count);
        if (!window) wn_iterator_write(&job->out, first * p.m * p.n, count * p.m * p.n, p.dtype, &c);
    }
}

static bool multiply_tiny(wn_context *cx, const wn_array *out, const wn_array *a, const wn_array *b,
                          const wn_product *shape, int64_t largest) {
    tiny_job job;
    wn_iterator_open(&job.out, out);
    wn_iterator_open(&job.a, a);
    wn_iterator_open(&job.b, b);
    job.shape = *shape;
    job.batches = job.out.length / (shape->m * shape->n);
    job.per_tile = WN_TILE / largest;
    job.per_task = job.per_tile * TINY_TILES_PER_TASK;
    return wn_parallel(cx, wn_ceil_div(job.batches, job.per_task), run_tiny, &job);
}

/* A worker's scratch space is a panel of a, one of b and a tile, each only if it is needed. */
typedef struct tiled_job {
    const wn_context *cx;
    wn_gemm_plan plan;
    char *scratch;
    int64_t a_bytes, b_bytes, worker_bytes;
    char *partial_sums; /* [parts + 1, batches, m, n] if there are several parts; the last is their total */
} tiled_job;

static void multiply_panels(const tiled_job *job, wn_product *p, const wn_region *tile, int64_t first,
                            char *scratch) {
    const wn_gemm_plan *plan = &job->plan;
    wn_region left = {tile->batch, tile->row, tile->rows, first, p->k};
    wn_region right = {tile->batch, first, p->k, tile->column, tile->columns};
    p->a = wn_panel_read(&plan->a, &left, scratch);
    void *room = scratch + job->a_bytes;
    if (plan->lists_b) {
        p->b = wn_panel_list(&plan->b, &right, room);
        p->b_starts = room;
    } else if (plan->method != WN_GEMM_CODED) {
        p->b = wn_panel_read(&plan->b, &right, room);
    }
    switch (plan->method) {
    case WN_GEMM_BLAS: wn_blas_multiply(p); break;
    case WN_GEMM_ROWS: kernels()->by_rows(p); break;
    case WN_GEMM_DOTS: kernels()->by_dots(p); break;
    case WN_GEMM_CODED: wn_multiply_coded(p, (float *)scratch, &plan->b, &right);
    }
}

static wn_region tile_at(const wn_gemm_plan *plan, int64_t number) {
    int64_t across = wn_ceil_div(plan->n, plan->tile_columns), down = wn_ceil_div(plan->m, plan->tile_rows);
    int64_t row = number / across % down * plan->tile_rows, column = number % across * plan->tile_columns;
    return (wn_region){number / across / down, row, wn_min(plan->tile_rows, plan->m - row), column,
                       wn_min(plan->tile_columns, plan->n - column)};
}

static bool sums_in_scratch(const wn_gemm_plan *plan) {
    return plan->parts == 1 && plan->out.access != WN_PANEL_IN_PLACE;
}

/* Where the sums of a tile go. */
static wn_panel destination(const tiled_job *job, const wn_region *tile, int64_t part, const char *scratch) {
    const wn_gemm_plan *plan = &job->plan;
    if (sums_in_scratch(plan)) return (wn_panel){scratch + job->a_bytes + job->b_bytes, tile->columns, 1};
    if (plan->parts == 1) return wn_panel_read(&plan->out, tile, NULL);
    int64_t row = (part * plan->batches + tile->batch) * plan->m + tile->row;
    return (wn_panel){job->partial_sums + (row * plan->n + tile->column) * wn_width(plan->compute), plan->n,
                      1};
}

static void run_unit(const tiled_job *job, int64_t unit, char *scratch) {
    const wn_gemm_plan *plan = &job->plan;
    int64_t part = unit % plan->parts, end = wn_min((part + 1) * plan->part_depth, plan->k);
    wn_region tile = tile_at(plan, unit / plan->parts);
    wn_panel sums = destination(job, &tile, part, scratch);
    wn_product p = {.dtype = plan->compute,
                    .m = tile.rows,
                    .n = tile.columns,
                    .c = (void *)sums.data,
                    .c_step = sums.row_step};
    for (int64_t first = part * plan->part_depth; first < end; first += plan->depth) {
        if (wn_should_stop(job->cx)) return;
        p.k = wn_min(plan->depth, end - first);
        multiply_panels(job, &p, &tile, first, scratch);
        p.accumulate = true;
    }
    if (sums_in_scratch(plan)) wn_panel_write(&plan->out, &tile, p.c);
}

static void run_units(void *context, int64_t task, int worker) {
    const tiled_job *job = context;
    int64_t first = task * job->plan.units_per_task;
    int64_t end = wn_min(first + job->plan.units_per_task, job->plan.units);
    for (int64_t unit = first; unit < end; unit++)
        run_unit(job, unit, job->scratch + worker * job->worker_bytes);
}

/* The total of the parts is a row of ones times the matrix that has a part in each row. */
static void add_parts(const tiled_job *job) {
    const wn_gemm_plan *plan = &job->plan;
    int64_t count = plan->batches * plan->m * plan->n;
    wn_cell one;
    wn_store_integer(&one, plan->compute, 1);
    wn_product total = {.dtype = plan->compute,
                        .m = 1,
                        .n = count,
                        .k = plan->parts,
                        .a = {&one, 0, 0},
                        .b = {job->partial_sums, count, 1},
                        .c = job->partial_sums + plan->parts * count * wn_width(plan->compute)};
    kernels()->by_rows(&total);
    wn_iterator out;
    wn_iterator_open(&out, &plan->out.array);
    wn_iterator_write(&out, 0, count, plan->compute, total.c);
}

static int64_t room_for(const wn_gemm_plan *plan, bool needed, int64_t elements) {
    return needed ? wn_ceil_div(elements * wn_width(plan->compute), 64) * 64 : 0;
}

/* Returns the bytes for all workers, which the partial sums follow. */
static int64_t lay_out_scratch(tiled_job *job, int workers) {
    const wn_gemm_plan *plan = &job->plan;
    bool copies_b = plan->b.access != WN_PANEL_IN_PLACE && plan->method != WN_GEMM_CODED;
    job->a_bytes = room_for(plan, plan->a.access != WN_PANEL_IN_PLACE, plan->tile_rows * plan->depth);
    int64_t lines = plan->b.by_columns ? plan->tile_columns : plan->depth;
    int64_t list = lines * (int64_t)sizeof(int64_t) / wn_width(plan->compute);
    job->b_bytes = room_for(plan, copies_b, plan->lists_b ? list : plan->depth * plan->tile_columns);
    job->worker_bytes = job->a_bytes + job->b_bytes +
                        room_for(plan, sums_in_scratch(plan), plan->tile_rows * plan->tile_columns);
    return workers * job->worker_bytes;
}

static bool multiply_tiled(wn_context *cx, const wn_array *out, const wn_array *a, const wn_array *b) {
    tiled_job job;
    const wn_gemm_plan *plan = &job.plan;
    job.cx = cx;
    wn_plan_gemm(&job.plan, out, a, b);
    if (plan->method == WN_GEMM_BLAS && !wn_blas_load(cx)) return false;

    int64_t tasks = wn_ceil_div(plan->units, plan->units_per_task);
    int64_t panel_bytes = lay_out_scratch(&job, wn_workers(cx, tasks));
    int64_t bytes =
        panel_bytes + room_for(plan, plan->parts > 1, (plan->parts + 1) * wn_layout_numel(&out->layout));
    _Alignas(64) char small[16384];
    WN_OWNED_STORAGE wn_storage *large = NULL;
    if (bytes > (int64_t)sizeof small) {
        large = wn_storage_new(cx, &wn_cpu_backend, (size_t)bytes);
        if (!large) return false;
    }
    job.scratch = large ? large->data : small;
    job.partial_sums = job.scratch + panel_bytes;

    if (!wn_parallel(cx, tasks, run_units, &job) || !wn_may_continue(cx)) return false;
    if (plan->parts > 1) add_parts(&job);
    return true;
}

bool wn_cpu_gemm(wn_context *cx, const wn_array *out, const wn_array *a, const wn_array *b) {
    bool done;
    if (!wn_cpu_gemm_grouped(cx, out, a, b, &done)) return false;
    if (!done && !wn_cpu_gemm_picked(cx, out, a, b, &done)) return false;
    if (done) return true;
    int last = out->layout.ndim - 1;
    int64_t m = out->layout.shape[last - 1], n = out->layout.shape[last], k = a->layout.shape[last];
    int64_t largest = wn_max(m * n, wn_max(m, n) * k);
    if (largest > WN_TILE) return multiply_tiled(cx, out, a, b);
    wn_product shape = {.dtype = wn_compute_dtype(out->dtype),
                        .m = m,
                        .n = n,
                        .k = k,
                        .a = {NULL, k, 1},
                        .b = {NULL, n, 1},
                        .c_step = n};
    return multiply_tiny(cx, out, a, b, &shape, largest);
}

/* A group is one matrix product: its items' rows are gathered, a panel at a time, and multiplied together.
 * A unit of work is a tile of one group's result, so threads share nothing that they write. */
#include "cpu/matmul/grouped.h"

#include "core/matrices.h"
#include "cpu/backend.h"
#include "cpu/isa.h"
#include "cpu/matmul/blas.h"
#include "cpu/matmul/groups.h"
#include "cpu/pool.h"

#include <stdlib.h>

enum {
    /* An item with more rows than this is a worthwhile product by itself. */
    FEW_ROWS = 32,
    /* Finding an item costs as much as multiplying by a matrix of so many elements. */
    SMALL_MATRIX = 256,
    /* Up to so many rows or multiplications, our own kernels finish before BLAS has copied its operands. */
    FEW_VECTORS = 4,
    SMALL_PRODUCT = 1 << 14,
    /* The sides of panels that fit the second-level cache together. */
    TALLEST = 384,
    WIDEST = 512,
    DEPTH = 256,
    SIDE = 256,
    SHORTEST_SIDE = 64,
    /* Sums of more terms than this go on in double precision. */
    SINGLE_DEPTH = 4 * DEPTH,
    ENOUGH_UNITS = 8,
    TASK_OF_ARITHMETIC = 1 << 20
};

typedef struct grouped_job grouped_job;

/* Room in a worker's scratch space. */
typedef struct panels {
    char *a, *b, *c;
    double *totals;
} panels;

struct grouped_job {
    const wn_context *cx;
    wn_matrices out, a, b;
    wn_groups groups;
    wn_dtype compute;
    int64_t m, n, k, tile_rows, tile_columns, depth;
    void (*run_unit)(const grouped_job *job, int64_t unit, const panels *room);
    int64_t units, units_per_task;
    const int32_t *pieces; /* where each piece of a group starts, among the ordered items */
    char *scratch;
    int64_t a_bytes, b_bytes, c_bytes, worker_bytes;
};

static int64_t even_piece(int64_t size, int64_t most) {
    return wn_min(size, wn_ceil_div(wn_ceil_div(size, wn_ceil_div(size, most)), 16) * 16);
}

static void multiply(const wn_product *p, bool b_by_columns) {
    const wn_product_kernels *kernels = WN_CHOSEN(wn_product_portable, wn_product_avx2);
    if (wn_is_float(p->dtype) && p->m > FEW_VECTORS && p->m * p->n * p->k > SMALL_PRODUCT) {
        wn_blas_multiply(p);
    } else {
        (b_by_columns ? kernels->by_dots : kernels->by_rows)(p);
    }
}

static void run_task(void *context, int64_t task, int worker) {
    const grouped_job *job = context;
    panels room = {.a = job->scratch + worker * job->worker_bytes};
    room.b = room.a + job->a_bytes;
    room.c = room.b + job->b_bytes;
    room.totals = (double *)(room.c + job->c_bytes);
    int64_t first = task * job->units_per_task, end = wn_min(first + job->units_per_task, job->units);
    for (int64_t unit = first; unit < end; unit++) job->run_unit(job, unit, &room);
}

static int64_t room_for(const grouped_job *job, int64_t elements) {
    return wn_ceil_div(elements * wn_width(job->compute), 64) * 64;
}

/* `extra` is the elements that follow the three panels. */
static bool run_units(wn_context *cx, grouped_job *job, int64_t extra) {
    if (wn_is_float(job->compute) && !wn_blas_load(cx)) return false;
    double work = (double)job->groups.items * (double)job->m * (double)job->n * (double)job->k;
    job->units_per_task = (int64_t)(TASK_OF_ARITHMETIC * (double)job->units / work) + 1;
    job->a_bytes = room_for(job, job->tile_rows * job->depth);
    job->b_bytes = room_for(job, job->depth * job->tile_columns);
    job->c_bytes = room_for(job, job->tile_rows * job->tile_columns);
    job->worker_bytes = job->a_bytes + job->b_bytes + job->c_bytes + room_for(job, extra);
    int64_t tasks = wn_ceil_div(job->units, job->units_per_task);
    WN_OWNED_STORAGE wn_storage *scratch =
        wn_storage_new(cx, &wn_cpu_backend, (size_t)(wn_workers(cx, tasks) * job->worker_bytes));
    if (!scratch) return false;
    job->scratch = scratch->data;
    return wn_parallel(cx, tasks, run_task, job) && wn_may_continue(cx);
}

/* The first block decides whether grouping is worth it: on average, two items must share. */
static bool run_blocks(wn_context *cx, grouped_job *job, const wn_array *shared,
                       bool (*run_block)(wn_context *, grouped_job *), bool *done) {
    int64_t items = wn_layout_numel(&job->out.array.layout) / (job->m * job->n);
    bool ok = true;
    *done = true;
    for (int64_t first = 0; first < items && ok && *done; first += WN_GROUPED_ITEMS) {
        if (!wn_groups_find(cx, &job->groups, shared, first)) return false;
        *done = first > 0 || 2 * job->groups.count <= job->groups.items;
        ok = !*done || run_block(cx, job);
        wn_storage_release(job->groups.storage);
    }
    return ok;
}

static void begin_job(wn_context *cx, grouped_job *job, const wn_array *out, const wn_array *a,
                      const wn_array *b, bool transposed) {
    void (*take)(wn_array *, const wn_array *) = transposed ? wn_copy_transposed : wn_array_copy;
    take(&job->out.array, out);
    take(&job->a.array, transposed ? b : a);
    take(&job->b.array, transposed ? a : b);
    job->cx = cx;
    job->compute = wn_compute_dtype(wn_promote(a->dtype, b->dtype));
    job->m = wn_matrix_rows(&job->out.array);
    job->n = wn_matrix_columns(&job->out.array);
    job->k = wn_matrix_columns(a);
}

/* ---- b repeats: a group's rows of `a` are stacked ---- */

static void multiply_piece(const grouped_job *job, int64_t unit, const panels *room) {
    int64_t across = wn_ceil_div(job->n, job->tile_columns), column = unit % across * job->tile_columns;
    const int32_t *piece = job->pieces + unit / across;
    wn_region tile = {job->groups.first + job->groups.order[piece[0]], piece[0] * job->m,
                      (piece[1] - piece[0]) * job->m, column, wn_min(job->tile_columns, job->n - column)};
    wn_product p = {
        .dtype = job->compute, .m = tile.rows, .n = tile.columns, .c = room->c, .c_step = tile.columns};
    for (int64_t first = 0; first < job->k; first += job->depth) {
        if (wn_should_stop(job->cx)) return;
        p.k = wn_min(job->depth, job->k - first);
        wn_groups_gather(&job->groups, &job->a, &(wn_region){0, tile.row, tile.rows, first, p.k}, room->a);
        p.a = (wn_panel){room->a, p.k, 1};
        p.b = wn_panel_read(&job->b, &(wn_region){tile.batch, first, p.k, column, p.n}, room->b);
        multiply(&p, job->b.by_columns);
        p.accumulate = true;
    }
    wn_groups_scatter(&job->groups, &job->out, &tile, room->c);
}

/* Cuts each group into equal pieces of at most `most` items, and returns how many there are in all. */
static int64_t cut_groups(const wn_groups *groups, int64_t most, int32_t *pieces) {
    int64_t count = 0;
    for (int64_t g = 0; g < groups->count; g++) {
        int64_t size = groups->starts[g + 1] - groups->starts[g], parts = wn_ceil_div(size, most);
        for (int64_t i = 0; i < parts; i++) pieces[count++] = (int32_t)(groups->starts[g] + size * i / parts);
    }
    pieces[count] = (int32_t)groups->items;
    return count;
}

static bool multiply_block(wn_context *cx, grouped_job *job) {
    const wn_groups *groups = &job->groups;
    int64_t most = wn_min(TALLEST / job->m, groups->largest);
    size_t bytes = (size_t)(groups->count + groups->items / most + 1) * sizeof(int32_t);
    WN_OWNED_STORAGE wn_storage *pieces = wn_storage_new(cx, &wn_cpu_backend, bytes);
    if (!pieces) return false;
    job->pieces = (int32_t *)pieces->data;
    job->tile_rows = most * job->m;
    job->tile_columns = even_piece(job->n, WIDEST);
    job->depth = even_piece(job->k, DEPTH);
    job->units = cut_groups(groups, most, (int32_t *)pieces->data) * wn_ceil_div(job->n, job->tile_columns);
    job->run_unit = multiply_piece;
    return run_units(cx, job, 0);
}

bool wn_cpu_gemm_grouped(wn_context *cx, const wn_array *out, const wn_array *a, const wn_array *b,
                         bool *done) {
    *done = false;
    int64_t m = wn_matrix_rows(out), n = wn_matrix_columns(out);
    const wn_array *larger = m > n ? a : b;
    if (wn_min(m, n) > FEW_ROWS || wn_max(m, n) * wn_matrix_columns(a) < SMALL_MATRIX) return true;
    if (!wn_may_share_matrices(&larger->layout)) return true;
    grouped_job job;
    begin_job(cx, &job, out, a, b, m > n);
    wn_matrices_prepare(&job.out, job.compute, false, false);
    wn_matrices_prepare(&job.a, job.compute, false, false);
    wn_matrices_prepare(&job.b, job.compute, wn_prefers_columns(&job.b.array.layout), true);
    return run_blocks(cx, &job, larger, multiply_block, done);
}

/* ---- `out` repeats: a group's items lengthen the sum. The job's `a` is transposed. ---- */

/* Sums over the rows [first, end) of both tall matrices, of which there are some. */
static void sum_rows(const grouped_job *job, wn_product p, const wn_region *tile, int64_t first, int64_t end,
                     const panels *room) {
    int64_t depth = wn_ceil_div(end - first, wn_ceil_div(end - first, job->depth));
    for (; first < end; first += depth) {
        p.k = wn_min(depth, end - first);
        wn_groups_gather(&job->groups, &job->a, &(wn_region){0, first, p.k, tile->row, p.m}, room->a);
        wn_groups_gather(&job->groups, &job->b, &(wn_region){0, first, p.k, tile->column, p.n}, room->b);
        p.a = (wn_panel){room->a, 1, p.m};
        p.b = (wn_panel){room->b, p.n, 1};
        multiply(&p, false);
        p.accumulate = true;
    }
}

/* The same for float32, in parts whose total is kept in double precision. */
static void sum_many_rows(const grouped_job *job, wn_product p, const wn_region *tile, int64_t first,
                          int64_t end, const panels *room) {
    float *sums = p.c;
    double *totals = room->totals;
    for (int64_t i = 0; i < p.m; i++) {
        for (int64_t j = 0; j < p.n; j++) totals[i * p.n + j] = sums[i * p.c_step + j];
    }
    p.accumulate = false;
    for (; first < end && !wn_should_stop(job->cx); first += SINGLE_DEPTH) {
        sum_rows(job, p, tile, first, wn_min(first + SINGLE_DEPTH, end), room);
        for (int64_t i = 0; i < p.m; i++) {
            for (int64_t j = 0; j < p.n; j++) totals[i * p.n + j] += sums[i * p.c_step + j];
        }
    }
    for (int64_t i = 0; i < p.m; i++) {
        for (int64_t j = 0; j < p.n; j++) sums[i * p.c_step + j] = (float)totals[i * p.n + j];
    }
}

static void add_tile(const grouped_job *job, int64_t unit, const panels *room) {
    int64_t across = wn_ceil_div(job->n, job->tile_columns), down = wn_ceil_div(job->m, job->tile_rows);
    int64_t row = unit / across % down * job->tile_rows, column = unit % across * job->tile_columns;
    const int32_t *group = job->groups.starts + unit / across / down;
    wn_region tile = {job->groups.first + job->groups.order[group[0]], row,
                      wn_min(job->tile_rows, job->m - row), column,
                      wn_min(job->tile_columns, job->n - column)};
    wn_panel sums = wn_panel_read(&job->out, &tile, room->c);
    wn_product p = {.dtype = job->compute,
                    .m = tile.rows,
                    .n = tile.columns,
                    .c = (void *)sums.data,
                    .c_step = sums.row_step,
                    .accumulate = true};
    int64_t first = group[0] * job->k, end = group[1] * job->k;
    bool is_long = job->compute == WN_FLOAT32 && end - first > SINGLE_DEPTH;
    (is_long ? sum_many_rows : sum_rows)(job, p, &tile, first, end, room);
    if (job->out.access != WN_PANEL_IN_PLACE) wn_panel_write(&job->out, &tile, p.c);
}

static bool add_block(wn_context *cx, grouped_job *job) {
    const wn_groups *groups = &job->groups;
    /* Tiles shrink until those of the largest group leave other threads enough to do. */
    int64_t side = 2 * SIDE, tiles;
    do {
        side /= 2;
        job->tile_rows = even_piece(job->m, side);
        job->tile_columns = even_piece(job->n, side);
        tiles = wn_ceil_div(job->m, job->tile_rows) * wn_ceil_div(job->n, job->tile_columns);
    } while (side > SHORTEST_SIDE && tiles * groups->items < ENOUGH_UNITS * groups->largest);
    job->depth = wn_min(TALLEST, groups->largest * job->k);
    job->units = groups->count * tiles;
    job->run_unit = add_tile;
    bool has_totals = groups->largest * job->k > SINGLE_DEPTH;
    return run_units(cx, job, has_totals ? 2 * job->tile_rows * job->tile_columns : 0);
}

/* True if each step through memory is longer than all shorter ones can add up to, and the matrices have no
 * maps or repeats of their own: two of them are then the same or disjoint. */
static bool keeps_matrices_apart(const wn_layout *layout) {
    int64_t steps[WN_MAX_DIMS + WN_MAX_TERMS], sizes[WN_MAX_DIMS + WN_MAX_TERMS];
    int count = layout->ndim + layout->term_count;
    for (int i = 0; i < count; i++) {
        const wn_term *term = i < layout->ndim ? NULL : &layout->terms[i - layout->ndim];
        steps[i] = llabs(term ? term->scale : layout->strides[i]);
        sizes[i] = term ? term->map.limit : layout->shape[i];
        bool is_inner = !term && i >= layout->ndim - 2 && sizes[i] > 1;
        if (is_inner && (steps[i] == 0 || wn_layout_is_mapped(layout, i))) return false;
    }
    for (int i = 0; i < count; i++) {
        int64_t reach = 0;
        for (int j = 0; j < count; j++)
            reach += j != i && steps[j] <= steps[i] ? steps[j] * (sizes[j] - 1) : 0;
        if (sizes[i] > 1 && steps[i] > 0 && reach >= steps[i]) return false;
    }
    return true;
}

bool wn_cpu_add_grouped(wn_context *cx, const wn_array *out, const wn_array *a, const wn_array *b,
                        bool *done) {
    *done = false;
    if (wn_compute_dtype(out->dtype) != wn_compute_dtype(wn_promote(a->dtype, b->dtype))) return true;
    if (!wn_may_share_matrices(&out->layout) || !keeps_matrices_apart(&out->layout)) return true;
    grouped_job job;
    begin_job(cx, &job, out, a, b, false);
    wn_copy_transposed(&job.a.array, a);
    wn_matrices_prepare(&job.out, job.compute, false, true);
    wn_matrices_prepare(&job.a, job.compute, false, false);
    wn_matrices_prepare(&job.b, job.compute, false, false);
    return run_blocks(cx, &job, out, add_block, done);
}

/* A task takes a band of the product's rows, one cached tile at a time, and sums each row into bins of its
 * own. Those go into `out` afterwards, in the rows' order. */
#include "cpu/matmul/bins.h"

#include "core/matrices.h"
#include "core/storage.h"
#include "cpu/backend.h"
#include "cpu/isa.h"
#include "cpu/iterator/iterator.h"
#include "cpu/matmul/blas.h"
#include "cpu/matmul/kernels/bins.h"
#include "cpu/matmul/panel.h"
#include "cpu/pool.h"

enum {
    /* Each band reads all of b again, so bands are tall where that leaves enough of them. */
    BAND = 256,
    WIDTH = 1024,
    DEPTH = 128,
    /* Up to this depth, summing b's columns by code is faster than making the product. */
    SHALLOW = 2 * WN_BINNED_LANES,
    ENOUGH_BANDS = 8,
    MOST_SUMS = 1 << 19
};

typedef struct bins_job {
    const wn_context *cx;
    const wn_array *out;
    wn_matrices a, b;
    int64_t m, n, k, bins;
    int64_t height, width, depth, first_band;
    float *scratch;
    double *sums; /* [bands at once, height, bins] */
} bins_job;

bool wn_cpu_has_bins(const wn_array *out, wn_dtype product) {
    const wn_layout *layout = &out->layout;
    return wn_compute_dtype(product) == WN_FLOAT32 && wn_has_coded_lines(layout, layout->ndim - 1) &&
           wn_matrix_columns(out) >= layout->terms[0].map.limit;
}

static wn_region band_at(const bins_job *job, int64_t number) {
    int64_t down = wn_ceil_div(job->m, job->height), row = number % down * job->height;
    return (wn_region){number / down, row, wn_min(job->height, job->m - row), 0, job->n};
}

/* The entry of the first code of a band's row, and the address of its table. */
static int64_t locate_row(const bins_job *job, const wn_region *band, int64_t i, int64_t *table) {
    const wn_layout *layout = &job->out->layout;
    int64_t position[WN_MAX_DIMS] = {0}, entry = layout->terms[0].offset;
    int64_t row = band->batch * job->m + band->row + i;
    for (int d = layout->ndim - 2; d >= 0; d--) {
        position[d] = row % layout->shape[d];
        row /= layout->shape[d];
        entry += position[d] * layout->terms[0].strides[d];
    }
    *table = wn_layout_address(layout, position) - wn_packed_entry(&layout->terms[0].map, entry);
    return entry;
}

static const wn_bins_kernels *kernels(void) {
    return WN_CHOSEN(wn_bins_portable, wn_bins_avx2);
}

/* A worker's scratch space is a tile, or b's columns as vectors, and then a panel of each factor. */
static int64_t tile_elements(const bins_job *job) {
    return wn_max(job->height, WN_BINNED_LANES) * job->width;
}

static int64_t worker_elements(const bins_job *job) {
    return tile_elements(job) + (job->height + job->width) * job->depth;
}

/* Takes up to `depth` positions of the inner dimension, from `first`. */
static void read_panels(const bins_job *job, wn_product *p, const wn_region *tile, int64_t first,
                        int64_t depth, float *room) {
    float *a = room + tile_elements(job), *b = a + job->height * job->depth;
    p->k = wn_min(depth, job->k - first);
    p->a = wn_panel_read(&job->a, &(wn_region){tile->batch, tile->row, tile->rows, first, p->k}, a);
    p->b = wn_panel_read(&job->b, &(wn_region){tile->batch, first, p->k, tile->column, tile->columns}, b);
}

static const wn_map *codes_of(const bins_job *job) {
    return &job->out->layout.terms[0].map;
}

static void sum_product(const bins_job *job, const wn_region *tile, const int64_t *entries, double *sums,
                        float *room) {
    wn_product p = {
        .dtype = WN_FLOAT32, .m = tile->rows, .n = tile->columns, .c = room, .c_step = tile->columns};
    for (int64_t first = 0; first < job->k; first += job->depth) {
        if (wn_should_stop(job->cx)) return;
        read_panels(job, &p, tile, first, job->depth, room);
        wn_blas_multiply(&p);
        p.accumulate = true;
    }
    for (int64_t i = 0; i < p.m; i++)
        kernels()->sum(sums + i * job->bins, codes_of(job), entries[i] + tile->column, room + i * p.n, p.n);
}

/* Each column of the panel b, padded with zeros. Blocks keep both sides in the first-level cache. */
static void copy_columns(float *vectors, const wn_product *p, int64_t count) {
    enum { BLOCK = 64 };
    if (p->k < WN_BINNED_LANES) memset(vectors, 0, (size_t)count * WN_BINNED_LANES * sizeof *vectors);
    for (int64_t first = 0; first < count; first += BLOCK) {
        for (int64_t t = 0, end = wn_min(first + BLOCK, count); t < p->k; t++) {
            const float *row = (const float *)p->b.data + t * p->b.row_step;
            for (int64_t j = first; j < end; j++)
                vectors[j * WN_BINNED_LANES + t] = row[j * p->b.column_step];
        }
    }
}

/* A bin's share is its row of the panel a, dot the sum of b's columns in that bin. */
static void add_shares(const bins_job *job, double *sums, const wn_product *p, int64_t i,
                       const wn_vector_bins *bins) {
    float factors[WN_BINNED_LANES] = {0};
    for (int64_t t = 0; t < p->k; t++)
        factors[t] = ((const float *)p->a.data)[i * p->a.row_step + t * p->a.column_step];
    kernels()->add_dots(sums + i * job->bins, job->bins, bins, (int)(i % WN_BINNED_ROWS), factors);
}

static void sum_columns(const bins_job *job, const wn_region *tile, const int64_t *entries, double *sums,
                        float *room) {
    for (int64_t first = 0; first < job->k; first += WN_BINNED_LANES) {
        wn_product p;
        read_panels(job, &p, tile, first, WN_BINNED_LANES, room);
        copy_columns(room, &p, tile->columns);
        for (int64_t i = 0; i < tile->rows; i += WN_BINNED_ROWS) {
            wn_vector_bins bins;
            int64_t starts[WN_BINNED_ROWS], rows = wn_min(WN_BINNED_ROWS, tile->rows - i);
            for (int r = 0; r < WN_BINNED_ROWS; r++) starts[r] = entries[i + r % rows] + tile->column;
            kernels()->sum_vectors(&bins, codes_of(job), starts, room, tile->columns);
            for (int r = 0; r < rows; r++) add_shares(job, sums, &p, i + r, &bins);
        }
    }
}

static void sum_band(void *context, int64_t task, int worker) {
    const bins_job *job = context;
    double *sums = job->sums + task * job->height * job->bins;
    wn_region tile = band_at(job, job->first_band + task);
    int64_t entries[BAND], table;
    for (int64_t i = 0; i < tile.rows; i++) entries[i] = locate_row(job, &tile, i, &table);
    memset(sums, 0, (size_t)(tile.rows * job->bins) * sizeof *sums);
    bool by_columns =
        job->k <= SHALLOW && job->bins <= WN_FEW_BINS && job->width >= WN_BINNED_LANES * job->bins;
    for (; tile.column < job->n; tile.column += job->width) {
        tile.columns = wn_min(job->width, job->n - tile.column);
        (by_columns ? sum_columns : sum_product)(job, &tile, entries, sums,
                                                 job->scratch + worker * worker_elements(job));
    }
}

static void add_band(const bins_job *job, int64_t task) {
    wn_region band = band_at(job, job->first_band + task);
    wn_dtype dtype = job->out->dtype;
    for (int64_t i = 0; i < band.rows; i++) {
        int64_t table;
        locate_row(job, &band, i, &table);
        char *bins = job->out->data + table * wn_width(dtype);
        const double *sums = job->sums + (task * job->height + i) * job->bins;
        double totals[WN_MOST_BINS];
        wn_cast(totals, WN_FLOAT64, bins, dtype, job->bins);
        for (int64_t bin = 0; bin < job->bins; bin++) totals[bin] += sums[bin];
        wn_cast(bins, dtype, totals, WN_FLOAT64, job->bins);
    }
}

static void take_factor(wn_matrices *factor, const wn_array *array) {
    wn_array_copy(&factor->array, array);
    wn_matrices_prepare(factor, WN_FLOAT32, wn_prefers_columns(&array->layout), true);
}

bool wn_cpu_add_to_bins(wn_context *cx, const wn_array *out, const wn_array *a, const wn_array *b) {
    bins_job job = {.cx = cx,
                    .out = out,
                    .m = wn_matrix_rows(out),
                    .n = wn_matrix_columns(out),
                    .k = wn_matrix_columns(a),
                    .bins = out->layout.terms[0].map.limit};
    take_factor(&job.a, a);
    take_factor(&job.b, b);
    job.height = wn_min(job.m >= ENOUGH_BANDS * BAND ? BAND : BAND / 4, job.m);
    job.width = wn_min(WIDTH, job.n);
    job.depth = wn_min(DEPTH, job.k);
    int64_t bands = wn_layout_numel(&out->layout) / (job.m * job.n) * wn_ceil_div(job.m, job.height);
    int64_t at_once = wn_min(bands, MOST_SUMS / (job.height * job.bins)),
            sums = at_once * job.height * job.bins;
    size_t bytes = (size_t)sums * sizeof(double) +
                   (size_t)(wn_workers(cx, at_once) * worker_elements(&job)) * sizeof(float);
    WN_OWNED_STORAGE wn_storage *scratch =
        wn_blas_load(cx) ? wn_storage_new(cx, &wn_cpu_backend, bytes) : NULL;
    if (!scratch) return false;
    job.sums = (double *)scratch->data;
    job.scratch = (float *)(job.sums + sums);
    for (; job.first_band < bands; job.first_band += at_once) {
        int64_t tasks = wn_min(at_once, bands - job.first_band);
        if (!wn_parallel(cx, tasks, sum_band, &job) || !wn_may_continue(cx)) return false;
        for (int64_t task = 0; task < tasks; task++) add_band(&job, task);
    }
    return true;
}

/* A task makes a band of the product's rows, one cached tile at a time, and sums each row into bins of its
 * own. Those go into `out` afterwards, in the rows' order. */
#include "cpu/matmul/bins.h"

#include "core/matrices.h"
#include "core/storage.h"
#include "cpu/backend.h"
#include "cpu/iterator/iterator.h"
#include "cpu/matmul/blas.h"
#include "cpu/matmul/panel.h"
#include "cpu/pool.h"

enum {
    MOST_BINS = 256,
    /* With few bins, neighbours go to separate copies of them, so that an addition seldom waits for the last.
     */
    FEW_BINS = 32,
    COPIES = MOST_BINS / FEW_BINS,
    /* A tile and its two panels fit the second-level cache. */
    BAND = 64,
    WIDTH = 1024,
    DEPTH = 128,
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

bool wn_cpu_has_bins(const wn_array *out, const wn_array *a) {
    const wn_layout *layout = &out->layout;
    return wn_compute_dtype(a->dtype) == WN_FLOAT32 && wn_has_coded_lines(layout, layout->ndim - 1) &&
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

/* Eight codes are a whole number of bytes. The load may run into the map's padding. */
WN_SHARED void add_eights(float *bins, const uint8_t *bytes, const float *values, int64_t count, int bits,
                          int copy_step) {
    for (int64_t i = 0; i < count; i += 8, bytes += bits) {
        uint64_t word;
        memcpy(&word, bytes, sizeof word);
#pragma GCC unroll 8
        for (int j = 0; j < 8; j++)
            (bins + j * copy_step)[word >> j * bits & ((1U << bits) - 1)] += values[i + j];
    }
}

static void sum_run(double *sums, const wn_map *codes, int64_t entry, const float *values, int64_t count) {
    float bins[MOST_BINS] = {0};
    int64_t head = wn_min(count, -entry & 7), body = (count - head) / 8 * 8;
    const uint8_t *bytes = (const uint8_t *)codes->data + (entry + head) / 8 * codes->bits;
    bool has_copies = codes->limit <= FEW_BINS;
    for (int64_t i = 0; i < head; i++) bins[wn_packed_entry(codes, entry + i)] += values[i];
    if (codes->bits == 4) {
        add_eights(bins, bytes, values + head, body, 4, FEW_BINS);
    } else {
        add_eights(bins, bytes, values + head, body, codes->bits, has_copies ? FEW_BINS : 0);
    }
    for (int64_t i = head + body; i < count; i++) bins[wn_packed_entry(codes, entry + i)] += values[i];
    for (int c = 1; c < COPIES && has_copies; c++) {
        for (int bin = 0; bin < FEW_BINS; bin++) bins[bin] += bins[c * FEW_BINS + bin];
    }
    for (int64_t bin = 0; bin < codes->limit; bin++) sums[bin] += bins[bin];
}

static int64_t worker_elements(const bins_job *job) {
    return job->height * job->width + (job->height + job->width) * job->depth;
}

/* Leaves the tile at the start of `room`. */
static void multiply_tile(const bins_job *job, const wn_region *tile, float *room) {
    float *a = room + job->height * job->width, *b = a + job->height * job->depth;
    wn_product p = {
        .dtype = WN_FLOAT32, .m = tile->rows, .n = tile->columns, .c = room, .c_step = tile->columns};
    for (int64_t first = 0; first < job->k && !wn_should_stop(job->cx); first += job->depth) {
        p.k = wn_min(job->depth, job->k - first);
        p.a = wn_panel_read(&job->a, &(wn_region){tile->batch, tile->row, p.m, first, p.k}, a);
        p.b = wn_panel_read(&job->b, &(wn_region){tile->batch, first, p.k, tile->column, p.n}, b);
        wn_blas_multiply(&p);
        p.accumulate = true;
    }
}

static void sum_band(void *context, int64_t task, int worker) {
    const bins_job *job = context;
    float *room = job->scratch + worker * worker_elements(job);
    double *sums = job->sums + task * job->height * job->bins;
    wn_region tile = band_at(job, job->first_band + task);
    int64_t entries[BAND], table;
    for (int64_t i = 0; i < tile.rows; i++) entries[i] = locate_row(job, &tile, i, &table);
    memset(sums, 0, (size_t)(tile.rows * job->bins) * sizeof *sums);
    for (; tile.column < job->n; tile.column += job->width) {
        tile.columns = wn_min(job->width, job->n - tile.column);
        multiply_tile(job, &tile, room);
        for (int64_t i = 0; i < tile.rows; i++) {
            sum_run(sums + i * job->bins, &job->out->layout.terms[0].map, entries[i] + tile.column,
                    room + i * tile.columns, tile.columns);
        }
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
        double totals[MOST_BINS];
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
    job.height = wn_min(BAND, job.m);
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

/* From a mask to a bitmap, in one pass over the mask, and from a bitmap to coordinates. */
#include "cpu/backend.h"
#include "cpu/iterator/kernels/maps.h"
#include "cpu/iterator/lines.h"
#include "cpu/ranges.h"
#include "cpu/select/kernels/bits.h"
#include "cpu/select/mask_columns.h"

typedef struct pack_job {
    wn_iterator mask;
    const wn_map *out;
} pack_job;

/* Leaves each block's own count in the rank after it. `first` starts a block. */
static void pack_into(const wn_map *out, int64_t first, const void *values, int64_t count, wn_dtype dtype) {
    wn_pack_values((uint64_t *)out->data + first / 64, out->ranks + first / WN_BLOCK_BITS + 1, values, count,
                   dtype);
}

static void pack_panels(const pack_job *job, int64_t first, int64_t end) {
    wn_dtype dtype = job->mask.array.dtype;
    _Alignas(64) char panel[WN_PANEL_BYTES];
    for (int64_t count; first < end; first += count) {
        count = wn_min(WN_PANEL_BYTES / wn_width(dtype), end - first);
        wn_iterator_fetch(&job->mask, first, count, dtype, panel);
        pack_into(job->out, first, panel, count, dtype);
    }
}

static void pack_range(void *argument, int64_t first, int64_t end) {
    const pack_job *job = argument;
    uint64_t *words = job->out->data;
    memset(words + (wn_bitmap_blocks(end) - 1) * WN_BLOCK_WORDS, 0, WN_BLOCK_BITS / 8);
    const void *window = wn_iterator_window(&job->mask, first, end - first, job->mask.array.dtype);
    if (window) {
        pack_into(job->out, first, window, end - first, job->mask.array.dtype);
    } else if (wn_has_long_columns(&job->mask.array.layout)) {
        wn_pack_columns(job->out, &job->mask.array, first, end);
    } else {
        pack_panels(job, first, end);
    }
}

bool wn_cpu_pack_mask(wn_context *cx, const wn_map *out, const wn_array *mask, const wn_rule *rule,
                      int64_t *count) {
    pack_job job;
    wn_iterator_open(&job.mask, mask);
    job.out = out;
    *out->spoiled = 1;
    int64_t cost = job.mask.run >= 64 ? wn_width(mask->dtype) : 8, total = 0, *ranks = out->ranks;
    const wn_layout *layout = &job.mask.array.layout;
    int64_t multiple = WN_BLOCK_BITS * (wn_has_long_columns(layout) ? layout->shape[1] : 1);
    if (!wn_over_ranges(cx, job.mask.length, cost, multiple, pack_range, &job)) return false;
    ranks[0] = 0;
    for (int64_t b = 1, blocks = wn_bitmap_blocks(out->limit); b <= blocks; b++) ranks[b] = total += ranks[b];
    if (count) *count = total;
    if (rule && !wn_rule_allows(rule, total)) {
        rule->complain(cx, rule, total);
        return false;
    }
    *out->spoiled = 0;
    return true;
}

typedef struct coordinate_job {
    const wn_map *bitmap;
    const int64_t *shape;
    int64_t *out;
    int64_t row_stride, column_stride;
    int ndim;
    bool bypasses;
} coordinate_job;

/* Where a tile of one coordinate is best computed: in the output, or else in `spare`. */
static int64_t *column_space(const coordinate_job *job, int64_t first, int dim, int64_t *spare) {
    return job->row_stride == 1 && !job->bypasses ? job->out + first + dim * job->column_stride : spare;
}

static void store_column(const coordinate_job *job, int64_t first, int dim, const int64_t *values,
                         int64_t count) {
    int64_t *to = job->out + first * job->row_stride + dim * job->column_stride;
    if (job->bypasses) {
        wn_rows()->bypass((char *)to, (const char *)values, count * 8);
    } else if (values != to) {
        wn_rows()->strided((char *)to, job->row_stride * 8, (const char *)values, 8, count, 8);
    }
}

static void coordinate_range(void *argument, int64_t first, int64_t end) {
    const coordinate_job *job = argument;
    /* Starting from this position makes the last quotient count from 1. */
    int64_t origin = 1, spare[2][WN_TILE];
    for (int d = 1; d < job->ndim; d++) origin *= job->shape[d];
    wn_bit_span span = {job->bitmap, first ? wn_maps()->entry(job->bitmap, first) : 0, 0};
    if (job->bypasses && job->ndim == 1 && (uintptr_t)(job->out + first) % 64 == 0) {
        span.count = end - first;
        wn_bits()->positions(job->out + first, span, origin, true);
        first = end;
    }
    for (; first < end; first += span.count) {
        span.count = wn_min(WN_TILE, end - first);
        int64_t *positions = column_space(job, first, 0, spare[0]);
        span.first = wn_bits()->positions(positions, span, origin, false);
        for (int d = job->ndim - 1; d > 0; d--) {
            int64_t *remainders = column_space(job, first, d, spare[1]);
            wn_maps()->divide(positions, remainders, job->shape[d], 1, span.count);
            store_column(job, first, d, remainders, span.count);
        }
        store_column(job, first, 0, positions, span.count);
    }
    if (job->bypasses) wn_rows()->settle();
}

bool wn_cpu_coordinates(wn_context *cx, const wn_array *out, const wn_map *bitmap, const int64_t *shape,
                        int64_t fill) {
    const wn_layout *layout = &out->layout;
    int ndim = (int)layout->shape[1];
    int64_t rows = layout->shape[0], found = wn_min(rows, wn_set_bits(bitmap));
    coordinate_job job = {
        bitmap, shape, (int64_t *)out->data + layout->offset, layout->strides[0], layout->strides[1],
        ndim,   false};
    job.bypasses = job.row_stride == 1 && found * ndim * 8 >= WN_BYPASS_BYTES;
    int64_t cost = 8 * ndim + (found ? wn_min(bitmap->limit / found, 256) : 0);
    if (!wn_over_ranges(cx, found, cost, WN_TILE, coordinate_range, &job)) return false;
    if (found == rows) return true;
    wn_array rest, value;
    wn_array_copy(&rest, out);
    wn_layout_slice(&rest.layout, 0, found, rows - found, 1);
    wn_array_constant(&value, WN_INT64, wn_integer(fill), 2, rest.layout.shape);
    return wn_cpu_copy(cx, &rest, &value);
}

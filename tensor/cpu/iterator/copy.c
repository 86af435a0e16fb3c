/* Copies go in the order of the output's memory, and straight between the operands when either is dense. If
 * the input lies another way, they go by boxes. */
#include "cpu/backend.h"
#include "cpu/iterator/boxes.h"
#include "cpu/iterator/lines.h"
#include "cpu/ranges.h"

#include <stdlib.h>

typedef struct copy_job {
    wn_iterator out, in;
    bool bypasses;
    wn_cell constant; /* in out's dtype */
} copy_job;

static void fill_range(void *argument, int64_t first, int64_t end) {
    copy_job *job = argument;
    wn_iterator_move(&job->out, first, end - first, WN_FILL, (char *)&job->constant);
}

static void copy_tiles(const copy_job *job, int64_t first, int64_t end) {
    wn_dtype dtype = job->out.array.dtype;
    wn_tile tile;
    for (int64_t count; first < end; first += count) {
        count = wn_min(wn_iterator_step(&job->out, first, end), wn_iterator_step(&job->in, first, end));
        void *window = wn_iterator_window(&job->out, first, count, dtype);
        if (window) {
            wn_iterator_fetch(&job->in, first, count, dtype, window);
        } else {
            wn_iterator_write(&job->out, first, count, dtype,
                              wn_iterator_read(&job->in, first, count, dtype, &tile));
        }
    }
}

/* Whether each line takes many 4-byte elements from a small table, which has a kernel that bypasses. */
static bool picks_from_tables(const wn_iterator *in) {
    const wn_layout *layout = &in->array.layout;
    const wn_term *term = layout->terms;
    int last = layout->ndim - 1;
    return layout->term_count == 1 && wn_width(in->array.dtype) == 4 && layout->shape[last] >= 256 &&
           term->scale == 1 && term->strides[last] == 1 && (term->map.bits == 8 || term->map.bits == 16);
}

/* Short rows that an index picks cannot be stored past the cache one by one, so they collect in a tile first.
 */
static void copy_bypassing(const wn_iterator *in, int64_t first, int64_t end, char *to) {
    int64_t width = wn_width(in->array.dtype);
    const wn_layout *layout = &in->array.layout;
    if (in->run * width >= WN_BYPASS_ROW || layout->term_count == 0 || picks_from_tables(in) ||
        layout->terms[0].map.encoding == WN_BITMAP || layout->terms[0].map.encoding == WN_CHAINED) {
        wn_iterator_move(in, first, end - first, WN_READ_BYPASSING, to);
    } else {
        wn_tile tile;
        for (int64_t count; first < end; first += count, to += count * width) {
            count = wn_min(WN_TILE * sizeof(int64_t) / width, end - first);
            wn_iterator_move(in, first, count, WN_READ, (char *)tile.u8);
            wn_rows()->bypass(to, (char *)tile.u8, count * width);
        }
    }
    wn_rows()->settle();
}

static void copy_range(void *argument, int64_t first, int64_t end) {
    const copy_job *job = argument;
    wn_dtype to_dtype = job->out.array.dtype, from_dtype = job->in.array.dtype;
    int64_t count = end - first;
    char *to = wn_iterator_window(&job->out, first, count, to_dtype);
    const char *from = to ? NULL : wn_iterator_window(&job->in, first, count, from_dtype);
    if (to && job->bypasses) {
        copy_bypassing(&job->in, first, end, to);
    } else if (to) {
        wn_iterator_fetch(&job->in, first, count, to_dtype, to);
    } else if (from) {
        wn_iterator_write(&job->out, first, count, from_dtype, from);
    } else {
        copy_tiles(job, first, end);
    }
}

/* The bytes of memory traffic that one element stands for, roughly. */
static int64_t element_cost(const wn_iterator *iterator) {
    const wn_layout *layout = &iterator->array.layout;
    int64_t width = wn_width(iterator->array.dtype), extra = 0;
    if (!iterator->array.data || iterator->run >= 64) return width;
    for (int t = 0; t < layout->term_count; t++) {
        const wn_map *map = &layout->terms[t].map;
        extra += map->encoding == WN_BITMAP ? wn_min(map->limit / wn_max(map->length, 1) * width, 256) : 16;
    }
    return width + (layout->term_count ? extra : 8) / iterator->run;
}

static void copy_box(const void *argument, const wn_array *out, const wn_array *in, bool bypasses) {
    (void)argument;
    copy_job job;
    wn_iterator_open(&job.out, out);
    wn_iterator_open(&job.in, in);
    job.bypasses = bypasses && out->dtype == in->dtype;
    copy_range(&job, 0, job.out.length);
}

/* Reading transposes by itself, which is the shortest way within the cache. */
static bool needs_boxes(const copy_job *job) {
    const wn_iterator *in = &job->in, *out = &job->out;
    return in->slab && (out->run < out->length || in->array.dtype != out->array.dtype ||
                        out->length * wn_width(out->array.dtype) > WN_NEAR_BYTES);
}

/* Whether all of in's positions hold one value, which it then casts. */
static bool find_constant(copy_job *job) {
    const wn_layout *layout = &job->in.array.layout;
    if (layout->ndim > 1 || layout->strides[0] != 0 || wn_layout_is_mapped(layout, 0)) return false;
    wn_iterator_fetch(&job->in, 0, 1, job->out.array.dtype, &job->constant);
    return true;
}

bool wn_cpu_copy(wn_context *cx, const wn_array *out, const wn_array *in) {
    copy_job job;
    int room[WN_MAX_DIMS];
    const int *order = wn_order_unless_dense(&out->layout, room);
    wn_iterator_open_in_order(&job.out, out, order);
    wn_iterator_open_in_order(&job.in, in, order);
    int64_t length = job.out.length;
    if (length <= WN_TILE && job.in.array.data) {
        job.bypasses = false;
        copy_range(&job, 0, length);
        return true;
    }
    int64_t cost = wn_max(element_cost(&job.out), element_cost(&job.in));
    if (find_constant(&job)) return wn_over_ranges(cx, length, cost, WN_TILE, fill_range, &job);
    if (needs_boxes(&job)) return wn_over_boxes(cx, out, in, 1, copy_box, NULL);
    job.bypasses = out->dtype == in->dtype && length * wn_width(out->dtype) >= WN_BYPASS_BYTES;
    return wn_over_ranges(cx, length, cost, WN_TILE, copy_range, &job);
}

/* Each element takes its values in row-major order. Threads share out a dimension only if no two of its
 * positions can meet in one element, so the result is the same however it is cut. */
#include "cpu/backend.h"
#include "cpu/iterator/lines.h"
#include "cpu/ranges.h"
#include "cpu/reduce/kernels/combine.h"

#include <stdlib.h>

/* Narrower strips of a row would leave threads fighting over its cache lines. */
enum { STRIP_BYTES = 256 };

typedef struct scatter_job {
    wn_combine how;
    const wn_array *out, *in;
    int dim;
    int64_t share;
} scatter_job;

/* How much to take at once: whole short runs, what `in` has in place, or a piece of a long run. */
static int64_t next_count(const wn_iterator *out, const wn_iterator *in, int64_t first) {
    int64_t run = out->run, left = out->length - first;
    if (run > WN_TILE) return wn_min(WN_TILE, run - first % run);
    return wn_min(left, in->run == in->length && in->array.data ? WN_TILE * run : WN_TILE / run * run);
}

static void scatter_all(wn_combine how, const wn_array *out_array, const wn_array *in_array) {
    wn_iterator out, in;
    wn_iterator_open(&out, out_array);
    wn_iterator_open(&in, in_array);
    const wn_layout *layout = &out.array.layout;
    wn_dtype dtype = out.array.dtype;
    int64_t addresses[WN_TILE], width = wn_width(dtype);
    wn_scattered rows = {out.array.data, addresses, width, 0, 0, wn_iterator_is_far(&out)};
    wn_tile tile;
    for (int64_t first = 0, count; first < out.length; first += count) {
        count = next_count(&out, &in, first);
        const char *values = wn_iterator_window(&in, first, count, dtype);
        if (!values) values = wn_iterator_read(&in, first, count, dtype, &tile);
        if (how == WN_COMBINE_REPLACE) {
            wn_iterator_write(&out, first, count, dtype, values);
            continue;
        }
        int64_t row = wn_min(out.run, count);
        rows.count = count / row, rows.bytes = row * width;
        if (rows.count == 1) {
            wn_addresses(addresses, layout, layout->ndim, first, 1);
        } else {
            wn_addresses(addresses, layout, layout->ndim - (row > 1), first / row, rows.count);
        }
        WN_CHOSEN(wn_combine_portable, wn_combine_avx2)->combine(how, dtype, &rows, values);
    }
}

/* True if the steps smaller than the dimension's stride add up to less than one stride, and all the larger
 * ones are multiples of one period that holds the whole dimension: an address then tells its position. */
static bool keeps_positions_apart(const wn_layout *layout, int dim) {
    int64_t stride = llabs(layout->strides[dim]), below = 0, period = 0;
    for (int i = 0; i < layout->ndim + layout->term_count; i++) {
        const wn_term *term = i < layout->ndim ? NULL : &layout->terms[i - layout->ndim];
        int64_t step = llabs(term ? term->scale : layout->strides[i]),
                size = term ? term->map.limit : layout->shape[i];
        if (i == dim || size == 1) continue;
        if (step < stride) below += step * (size - 1);
        if (step >= stride) period = wn_gcd(step, period);
    }
    return below < stride && (period == 0 || period > stride * (layout->shape[dim] - 1) + below);
}

static void scatter_share(void *argument, int64_t task, int worker) {
    (void)worker;
    const scatter_job *job = argument;
    int64_t first = task * job->share, count = wn_min(job->share, job->out->layout.shape[job->dim] - first);
    wn_array out, in;
    wn_array_copy(&out, job->out);
    wn_array_copy(&in, job->in);
    wn_layout_slice(&out.layout, job->dim, first, count, 1);
    wn_layout_slice(&in.layout, job->dim, first, count, 1);
    scatter_all(job->how, &out, &in);
}

bool wn_cpu_scatter(wn_context *cx, wn_combine how, const wn_array *out, const wn_array *in) {
    const wn_layout *layout = &out->layout;
    int64_t width = wn_width(out->dtype);
    int workers = wn_workers(cx, wn_layout_numel(layout) * width / WN_LEAST_TASK_BYTES);
    for (int d = 0; d < layout->ndim && workers > 1; d++) {
        if (!keeps_positions_apart(layout, d)) continue;
        int64_t least = wn_ceil_div(STRIP_BYTES, llabs(layout->strides[d]) * width);
        scatter_job job = {how, out, in, d, wn_ceil_div(layout->shape[d], workers * least) * least};
        if (job.share < layout->shape[d])
            return wn_parallel(cx, wn_ceil_div(layout->shape[d], job.share), scatter_share, &job);
    }
    scatter_all(how, out, in);
    return true;
}

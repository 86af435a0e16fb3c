/* Chooses a way to scatter, and has the simplest: what loses nothing in the target's dtype is combined in
 * place. Threads share out a dimension only if no two of its positions can meet in one element, so the result
 * is the same however it is cut. */
#include "cpu/reduce/scatter.h"

#include "cpu/backend.h"
#include "cpu/iterator/lines.h"
#include "cpu/ranges.h"
#include "cpu/reduce/kernels/combine.h"

#include <stdlib.h>

enum {
    /* Narrower strips of a row would leave threads fighting over its cache lines. */
    STRIP_BYTES = 256,
    /* Rows of this many elements are sorted sooner than hashed, and of the next many sooner than binned. */
    ROW_NOT_WORTH_HASHING = 4,
    ROW_WORTH_SORTING = 16,
    /* Clearing and reading this many bins costs about as much as hashing one element. */
    BINS_PER_ELEMENT = 8
};

/* How much to take at once: whole short runs, what `in` has in place, or a piece of a long run. */
static int64_t next_count(const wn_iterator *out, bool is_in_place, int64_t first, int64_t end) {
    int64_t run = out->run;
    if (run > WN_TILE) return wn_min(WN_TILE, run - first % run);
    return wn_min(end - first, is_in_place ? WN_TILE * run : WN_TILE / run * run);
}

void wn_scatter_range(const wn_iterator *out, const wn_iterator *in, int64_t first, int64_t end,
                      wn_dtype dtype, wn_scatter_sink *sink, const void *job) {
    const wn_layout *layout = &out->array.layout;
    int64_t addresses[WN_TILE], width = wn_width(out->array.dtype);
    wn_scattered rows = {out->array.data, addresses, width, 0, 0, wn_iterator_is_far(out)};
    const char *all = wn_iterator_window(in, 0, in->length, dtype);
    wn_tile tile;
    if (!sink && !in->array.data) {
        wn_iterator_fetch(in, 0, 1, out->array.dtype, &tile);
        wn_iterator_move(out, first, end - first, WN_FILL, (char *)&tile);
        return;
    }
    for (int64_t count; first < end; first += count) {
        count = next_count(out, all != NULL, first, end);
        const void *values =
            all ? all + first * wn_width(dtype) : wn_iterator_read(in, first, count, dtype, &tile);
        if (!sink) {
            wn_iterator_write(out, first, count, dtype, values);
            continue;
        }
        int64_t row = wn_min(out->run, count);
        rows.count = count / row, rows.bytes = row * width;
        if (rows.count == 1) {
            wn_addresses(addresses, layout, layout->ndim, first, 1);
        } else {
            wn_addresses(addresses, layout, layout->ndim - (row > 1), first / row, rows.count);
        }
        sink(job, &rows, values);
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

typedef struct shares {
    const wn_array *out, *in;
    wn_dtype dtype;
    wn_scatter_sink *sink;
    const void *job;
    int dim;
    int64_t share;
} shares;

static void scatter_arrays(const shares *all, const wn_array *out_array, const wn_array *in_array) {
    wn_iterator out, in;
    wn_iterator_open(&out, out_array);
    wn_iterator_open(&in, in_array);
    wn_scatter_range(&out, &in, 0, out.length, all->dtype, all->sink, all->job);
}

static void scatter_share(void *argument, int64_t task, int worker) {
    (void)worker;
    const shares *all = argument;
    int64_t first = task * all->share, count = wn_min(all->share, all->out->layout.shape[all->dim] - first);
    wn_array out, in;
    wn_array_copy(&out, all->out);
    wn_array_copy(&in, all->in);
    wn_layout_slice(&out.layout, all->dim, first, count, 1);
    wn_layout_slice(&in.layout, all->dim, first, count, 1);
    scatter_arrays(all, &out, &in);
}

bool wn_scatter_all(wn_context *cx, const wn_array *out, const wn_array *in, wn_dtype dtype,
                    wn_scatter_sink *sink, const void *job) {
    const wn_layout *layout = &out->layout;
    int64_t width = wn_width(out->dtype);
    int workers = wn_workers(cx, wn_layout_numel(layout) * width / WN_LEAST_TASK_BYTES);
    shares all = {out, in, dtype, sink, job, 0, 0};
    for (; all.dim < layout->ndim && workers > 1; all.dim++) {
        if (!keeps_positions_apart(layout, all.dim)) continue;
        int64_t size = layout->shape[all.dim],
                least = wn_ceil_div(STRIP_BYTES, llabs(layout->strides[all.dim]) * width);
        all.share = wn_ceil_div(size, workers * least) * least;
        if (all.share < size) return wn_parallel(cx, wn_ceil_div(size, all.share), scatter_share, &all);
    }
    scatter_arrays(&all, out, in);
    return true;
}

typedef struct combination {
    wn_reduction how;
    wn_dtype dtype;
} combination;

static void combine(const void *job, const wn_scattered *to, const void *values) {
    const combination *c = job;
    WN_CHOSEN(wn_combine_portable, wn_combine_avx2)->combine(c->how, c->dtype, to, values);
}

static bool scatter_in_place(wn_context *cx, wn_scatter_kind kind, const wn_array *out, const wn_array *in) {
    if (!kind.includes_self) {
        wn_array identity;
        wn_array_constant(&identity, out->dtype, wn_identity_in(kind.how, out->dtype), out->layout.ndim,
                          out->layout.shape);
        if (!wn_scatter_all(cx, out, &identity, out->dtype, NULL, NULL)) return false;
    }
    return wn_scatter_all(cx, out, in, out->dtype, combine, &(combination){kind.how, out->dtype});
}

static bool may_repeat(const wn_layout *layout) {
    for (int d = 0; d < layout->ndim; d++)
        if (layout->shape[d] > 1 && !keeps_positions_apart(layout, d)) return true;
    return false;
}

static int64_t line_length(const wn_iterator *iterator) {
    return iterator->array.layout.shape[iterator->array.layout.ndim - 1];
}

/* The width of rows that have the same addresses or share none, and that lie on lines of the source too. */
static int64_t row_width(const wn_iterator *out, const wn_iterator *in) {
    const wn_layout *layout = &out->array.layout;
    int last = layout->ndim - 1;
    bool has_rows = keeps_positions_apart(layout, last) && !wn_layout_is_mapped(layout, last);
    return has_rows ? wn_gcd(line_length(out), line_length(in)) : 1;
}

static bool scatter_widely(wn_context *cx, wn_scatter_kind kind, const wn_array *out_array,
                           const wn_array *in_array) {
    wn_iterator out, in;
    wn_iterator_open(&out, out_array);
    wn_iterator_open(&in, in_array);
    int64_t low, high, width = row_width(&out, &in);
    wn_layout_bounds(&out_array->layout, &low, &high);
    int64_t span = high - low + 1;
    bool suits_bins = width < ROW_WORTH_SORTING ? span <= BINS_PER_ELEMENT * out.length
                                                : span <= WN_FEW_BINS && span <= out.length;
    if (suits_bins && kind.how == WN_REDUCE_SUM)
        return wn_scatter_into_bins(cx, kind, out_array, in_array, low, span);
    return width < ROW_NOT_WORTH_HASHING ? wn_scatter_by_hashing(cx, kind, &out, &in, span)
                                         : wn_scatter_by_groups(cx, kind, &out, &in, width);
}

/* The order of a crosswise target's memory, except that dimensions whose positions may meet in one element
 * keep their order among themselves. */
static void find_order(const wn_layout *layout, int *order) {
    wn_layout_memory_order(layout, order);
    for (int at = 0, next = 0; at < layout->ndim; at++) {
        if (keeps_positions_apart(layout, order[at]) && !wn_layout_is_mapped(layout, order[at])) continue;
        while (keeps_positions_apart(layout, next) && !wn_layout_is_mapped(layout, next)) next++;
        order[at] = next++;
    }
}

bool wn_cpu_scatter(wn_context *cx, wn_combine how, const wn_array *out, const wn_array *in) {
    wn_array turned[2];
    int last = out->layout.ndim - 1, order[WN_MAX_DIMS];
    if (last > 0 && wn_crosswise_dim(&out->layout, last) >= 0 &&
        (wn_crosswise_dim(&in->layout, last) >= 0 || wn_layout_step_length(&in->layout, last) == 0)) {
        find_order(&out->layout, order);
        for (int k = 0; k < 2; k++) {
            wn_array_copy(&turned[k], k ? in : out);
            wn_layout_permute(&turned[k].layout, order);
        }
        out = &turned[0], in = &turned[1];
    }
    if (how == WN_COMBINE_REPLACE) return wn_scatter_all(cx, out, in, out->dtype, NULL, NULL);
    wn_scatter_kind kind = wn_scatter_kind_of(how);
    bool widens = wn_scatter_widens(kind, out->dtype) && (kind.is_mean || may_repeat(&out->layout));
    return (widens ? scatter_widely : scatter_in_place)(cx, kind, out, in);
}

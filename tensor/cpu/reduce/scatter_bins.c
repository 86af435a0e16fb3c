/* Scattered sums and means by way of a wide bin for each address that the layout can reach. When those are
 * few, the work is cut into parts of a fixed length, each with bins of its own, which are merged in order. */
#include "core/storage.h"
#include "cpu/backend.h"
#include "cpu/ranges.h"
#include "cpu/reduce/kernels/accumulate.h"

enum {
    LEAST_PART = 1 << 16,
    /* So many elements for each bin of a part keep merging cheap beside adding. */
    PART_PER_BIN = 32,
    /* All parts together have at most this many bins, 2 MiB of doubles. */
    MOST_PART_BINS = 1 << 18,
    MOST_PARTS = 64,
    BINS_PER_LINE = 8
};

typedef struct job {
    wn_accumulation accumulation;
    wn_bins bins; /* [parts, pitch] */
    const wn_array *out, *in;
    int64_t low, span, pitch, parts, part_length;
} job;

static const wn_accumulate_kernels *kernels(void) {
    return WN_CHOSEN(wn_accumulate_portable, wn_accumulate_avx2);
}

static void add(const void *argument, const wn_scattered *to, const void *values) {
    const job *work = argument;
    kernels()->add(&work->accumulation, work->bins, work->low, to, values);
}

static void clear(void *argument, int64_t first, int64_t end) {
    const job *work = argument;
    kernels()->clear(&work->accumulation, wn_bins_from(work->bins, first), end - first);
}

static void add_part(void *argument, int64_t part, int worker) {
    (void)worker;
    job own = *(const job *)argument;
    own.bins = wn_bins_from(own.bins, part * own.pitch);
    clear(&own, 0, own.span);
    wn_iterator out, in;
    wn_iterator_open(&out, own.out);
    wn_iterator_open(&in, own.in);
    int64_t length = wn_ceil_div(own.part_length, out.run) * out.run;
    wn_scatter_range(&out, &in, part * length, wn_min(out.length, (part + 1) * length), own.accumulation.read,
                     add, &own);
}

static void settle(void *argument, int64_t first, int64_t end) {
    const job *work = argument;
    wn_bins bins = wn_bins_from(work->bins, first);
    for (int64_t part = 1; part < work->parts; part++)
        kernels()->merge(&work->accumulation, bins, wn_bins_from(bins, part * work->pitch), end - first);
    char *target = work->out->data + (work->low + first) * wn_width(work->out->dtype);
    kernels()->settle(&work->accumulation, target, NULL, bins, end - first);
}

static bool fill_bins(wn_context *cx, job *work) {
    if (work->parts > 1) return wn_parallel(cx, work->parts, add_part, work);
    return wn_over_ranges(cx, work->span, sizeof(wn_cell), BINS_PER_LINE, clear, work) &&
           wn_scatter_all(cx, work->out, work->in, work->accumulation.read, add, work);
}

bool wn_scatter_into_bins(wn_context *cx, wn_scatter_kind kind, const wn_array *out, const wn_array *in,
                          int64_t low, int64_t span) {
    int64_t length = wn_layout_numel(&out->layout), pitch = wn_ceil_div(span, BINS_PER_LINE) * BINS_PER_LINE;
    int64_t most = span <= WN_FEW_BINS ? wn_min(MOST_PARTS, MOST_PART_BINS / pitch) : 1;
    int64_t parts = wn_max(1, wn_min(most, length / wn_max(LEAST_PART, PART_PER_BIN * span)));
    job work = {wn_accumulation_of(kind, out->dtype),
                {0},
                out,
                in,
                low,
                span,
                pitch,
                parts,
                wn_ceil_div(length, parts)};
    size_t cells = (size_t)(parts * pitch * wn_cells_per_bin(&work.accumulation));
    WN_OWNED_STORAGE wn_storage *scratch = wn_storage_new(cx, &wn_cpu_backend, cells * sizeof(wn_cell));
    if (!scratch) return false;
    work.bins = wn_bins_in(&work.accumulation, (wn_cell *)scratch->data, parts * pitch);
    return fill_bins(cx, &work) &&
           wn_over_ranges(cx, span, 2 * parts * (int64_t)sizeof(wn_cell), WN_TILE, settle, &work);
}

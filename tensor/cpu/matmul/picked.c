/* Picking from each row reads most of its cache lines anyway, and costs many times the arithmetic. So the
 * whole rows are multiplied, and the picking is done once, from the result. */
#include "cpu/matmul/picked.h"

#include "core/matrices.h"
#include "core/storage.h"
#include "cpu/backend.h"
#include "cpu/iterator/iterator.h"
#include "cpu/iterator/kernels/maps.h"

enum { MOST_VECTORS = 4, FEWEST_ROWS = 64, MOST_COLUMNS_PER_PICK = 8 };

/* Whether a single map, the same for every row, picks among elements that lie side by side. */
static bool picks_columns(const wn_layout *b) {
    int last = b->ndim - 1;
    if (b->term_count != 1 || b->strides[last] != 0 || b->terms->scale != 1) return false;
    for (int d = 0; d < last; d++) {
        if (b->shape[d] > 1 && b->terms->strides[d] != 0) return false;
    }
    return b->shape[last - 1] >= FEWEST_ROWS;
}

/* The map's limit may reach past the storage, but all that lies between two entries is inside it. */
static int64_t span_of_picks(const wn_layout *b, int64_t *lowest) {
    const wn_term *term = b->terms;
    int64_t entries[WN_TILE], highest = 0, length = b->shape[b->ndim - 1], step = term->strides[b->ndim - 1];
    *lowest = INT64_MAX;
    for (int64_t first = 0; first < length; first += WN_TILE) {
        int64_t count = wn_min(WN_TILE, length - first);
        wn_maps()->decode(entries, &term->map, term->offset + first * step, step, count);
        for (int64_t i = 0; i < count; i++) {
            *lowest = wn_min(*lowest, entries[i]);
            highest = wn_max(highest, entries[i]);
        }
    }
    return highest - *lowest + 1;
}

static bool multiply_then_pick(wn_context *cx, const wn_array *out, const wn_array *a, const wn_array *b,
                               bool *done) {
    int last = out->layout.ndim - 1;
    if (out->layout.shape[last - 1] > MOST_VECTORS || !picks_columns(&b->layout)) return true;
    int64_t lowest, columns = b->layout.shape[last], span = span_of_picks(&b->layout, &lowest);
    if (span > MOST_COLUMNS_PER_PICK * columns) return true;
    *done = true;

    wn_array rows, whole;
    wn_array_copy(&rows, b);
    rows.layout.term_count = 0;
    rows.layout.offset += lowest;
    rows.layout.shape[last] = span;
    rows.layout.strides[last] = 1;
    wn_array_copy(&whole, out);
    int64_t shape[WN_MAX_DIMS];
    memcpy(shape, out->layout.shape, sizeof shape);
    shape[last] = span;
    wn_layout_dense(&whole.layout, last + 1, shape);
    WN_OWNED_STORAGE wn_storage *room =
        wn_storage_new(cx, &wn_cpu_backend, (size_t)(wn_layout_numel(&whole.layout) * wn_width(out->dtype)));
    if (!room) return false;
    whole.data = room->data;
    if (!wn_cpu_gemm(cx, &whole, a, &rows)) return false;

    whole.layout.term_count = 1;
    whole.layout.terms[0] = b->layout.terms[0];
    for (int d = 0; d < last; d++) whole.layout.terms->strides[d] = 0;
    whole.layout.offset = -lowest;
    whole.layout.shape[last] = columns;
    whole.layout.strides[last] = 0;
    return wn_cpu_copy(cx, out, &whole);
}

bool wn_cpu_gemm_picked(wn_context *cx, const wn_array *out, const wn_array *a, const wn_array *b,
                        bool *done) {
    *done = false;
    if (b->layout.term_count > 0) return multiply_then_pick(cx, out, a, b, done);
    if (a->layout.term_count == 0) return true;
    wn_array flipped[3];
    wn_copy_transposed(&flipped[0], out);
    wn_copy_transposed(&flipped[1], b);
    wn_copy_transposed(&flipped[2], a);
    return multiply_then_pick(cx, &flipped[0], &flipped[1], &flipped[2], done);
}

/* Compress and decompress. If the masked dimensions have one stride, the selection is a view with a bitmap
 * term, and this is a copy. Otherwise selected positions become addresses, or dense stretches pass through a
 * panel. */
#include "cpu/select/selection.h"

#include "cpu/backend.h"
#include "cpu/iterator/kernels/maps.h"
#include "cpu/iterator/lines.h"
#include "cpu/ranges.h"
#include "cpu/select/kernels/bits.h"

enum {
    /* Rows this long are moved one by one unless they lie in one piece, and huge ones are shared out. */
    LONG_ROW = 128,
    HUGE_ROW = 1 << 14,
    /* With one row in so many selected, reading them all beats working out each address, unless maps scatter
       them. */
    DENSE = 4,
    DENSE_TO_COMPUTE = 12,
    SMALL = 4096
};

void wn_selected_positions(int64_t *positions, const wn_map *rows, int64_t pieces, int64_t piece,
                           int64_t first, int64_t count) {
    if (pieces == 1 && piece == 1) {
        wn_maps()->decode(positions, rows, first, 1, count);
        return;
    }
    int64_t top = first / pieces, column = first - top * pieces, starts[WN_TILE];
    wn_maps()->decode(starts, rows, top, 1, wn_ceil_div(column + count, pieces));
    for (int64_t i = 0, row = 0; i < count; i++) {
        positions[i] = (starts[row] * pieces + column) * piece;
        if (++column == pieces) column = 0, row++;
    }
}

/* The first `count` selected rows as a view. False if no layout describes them. */
static bool view_rows(wn_array *view, const wn_array *whole, const wn_selection *rows, int64_t count) {
    const wn_layout *from = &whole->layout;
    if (from->term_count > 0 && from->terms[0].map.encoding == WN_COMPUTED) return false;
    if (from->term_count == WN_MAX_TERMS || from->ndim - rows->dims == WN_MAX_DIMS) return false;
    int64_t stride = 0, size = 1;
    for (int d = rows->dims - 1; d >= 0; size *= from->shape[d--]) {
        if (from->shape[d] == 1) continue;
        if (size == 1) stride = from->strides[d];
        if (from->strides[d] != stride * size || wn_layout_is_mapped(from, d)) return false;
    }
    view->data = whole->data, view->dtype = whole->dtype, view->constant = whole->constant;
    wn_layout *to = &view->layout;
    wn_layout_begin(to, from);
    wn_layout_append_constant(to, count);
    for (int d = rows->dims; d < from->ndim; d++) wn_layout_append(to, from, d);
    if (stride == 0) return true;
    wn_term *term = &to->terms[to->term_count++];
    term->map = rows->map, term->scale = stride, term->offset = 0;
    term->map.length = wn_set_bits(&rows->map);
    for (int d = 0; d < to->ndim; d++) term->strides[d] = d == 0;
    return true;
}

typedef struct selection_job {
    wn_iterator whole, packed;
    const wn_map *bitmap;
    wn_direction direction; /* of `whole` */
    int64_t row, count;
    int width;
} selection_job;

/* Elements of `packed`: where a read puts them, or what a write takes, which is at most a tile. */
static char *packed_elements(const selection_job *job, int64_t first, int64_t count, wn_tile *tile) {
    wn_dtype dtype = job->packed.array.dtype;
    if (job->direction == WN_FILL) return (char *)&job->packed.array.constant;
    if (job->direction == WN_READ) return wn_iterator_window(&job->packed, first, count, dtype);
    return (char *)wn_iterator_read(&job->packed, first, count, dtype, tile);
}

/* The longest stretch that lies side by side in every row. */
static int64_t piece_size(const selection_job *job) {
    int64_t run = job->whole.run;
    return run % job->row == 0 ? job->row : job->row % run == 0 ? run : 1;
}

static void move_by_addresses(void *argument, int64_t first_row, int64_t end_row) {
    const selection_job *job = argument;
    const wn_layout *layout = &job->whole.array.layout;
    int64_t piece = piece_size(job), pieces = job->row / piece, positions[WN_TILE], addresses[WN_TILE];
    int64_t batch = job->direction == WN_WRITE ? WN_TILE / piece : WN_TILE;
    /* Pieces that are whole runs are the positions of a layout with one dimension less. */
    bool are_runs = piece > 1 && piece == job->whole.run && layout->ndim > 1;
    wn_scattered rows = {job->whole.array.data,          addresses, job->width, 0, piece * job->width,
                         wn_iterator_is_far(&job->whole)};
    wn_tile tile;
    for (int64_t at = first_row * pieces, end = end_row * pieces; at < end; at += rows.count) {
        rows.count = wn_min(batch, end - at);
        wn_selected_positions(positions, job->bitmap, pieces, are_runs ? 1 : piece, at, rows.count);
        wn_addresses_of(addresses, layout, layout->ndim - are_runs, positions, rows.count);
        wn_move_scattered(&rows, job->width, job->direction,
                          packed_elements(job, at * piece, rows.count * piece, &tile));
    }
}

static void move_long_rows(void *argument, int64_t first, int64_t end) {
    const selection_job *job = argument;
    wn_tile tile;
    for (int64_t count; first < end; first += count) {
        int64_t k = first / job->row, column = first - k * job->row;
        count =
            wn_min(wn_min(job->row - column, end - first), job->direction == WN_WRITE ? WN_TILE : INT64_MAX);
        wn_iterator_move(&job->whole, wn_maps()->entry(job->bitmap, k) * job->row + column, count,
                         job->direction, packed_elements(job, first, count, &tile));
    }
}

/* Short rows of an expression, which has no addresses. Only the selected ones are computed. */
static void compute_rows(void *argument, int64_t first, int64_t end) {
    const selection_job *job = argument;
    int64_t firsts[WN_TILE];
    wn_pieces rows = {firsts, 0, 0, job->row};
    for (; first < end; first += rows.count) {
        rows.count = wn_min(WN_TILE / job->row, end - first);
        wn_selected_positions(firsts, job->bitmap, 1, job->row, first, rows.count);
        wn_iterator_gather(&job->whole, rows, job->whole.array.dtype,
                           packed_elements(job, first * job->row, rows.count * job->row, NULL));
    }
}

static void compress_panels(void *argument, int64_t first, int64_t end) {
    const selection_job *job = argument;
    wn_read_selected(&job->whole, 0, job->bitmap, first, end - first,
                     packed_elements(job, first, end - first, NULL));
}

static bool move_selected(wn_context *cx, const wn_array *whole, const wn_array *packed,
                          const wn_selection *rows, int64_t count, wn_direction direction) {
    selection_job job;
    wn_iterator_open(&job.whole, whole);
    wn_iterator_open(&job.packed, packed);
    job.bitmap = &rows->map, job.direction = direction, job.count = count;
    job.row = wn_row_size(&whole->layout, rows->dims), job.width = wn_width(whole->dtype);
    bool moves_whole_rows = direction != WN_WRITE && job.row <= HUGE_ROW && piece_size(&job) == job.row;
    if (job.row >= LONG_ROW && !moves_whole_rows)
        return wn_over_ranges(cx, count * job.row, job.width, WN_TILE, move_long_rows, &job);
    bool is_dense = job.whole.is_computed           ? count * DENSE_TO_COMPUTE >= rows->map.limit
                    : whole->layout.term_count == 0 ? count * DENSE >= rows->map.limit
                                                    : count * 8 >= rows->map.limit * 7;
    if (job.row == 1 && direction == WN_READ && is_dense)
        return wn_over_ranges(cx, count, 8 * rows->map.limit / count, 1, compress_panels, &job);
    return wn_over_ranges(cx, count, 32 + job.row * job.width, 1,
                          job.whole.is_computed ? compute_rows : move_by_addresses, &job);
}

/* A few single elements of a dense operand need no view. */
static bool is_small_and_dense(const wn_array *whole, const wn_selection *rows) {
    return rows->map.limit <= SMALL && rows->dims == whole->layout.ndim && whole->data &&
           wn_layout_is_dense(&whole->layout);
}

static char *first_element(const wn_array *array) {
    return array->data + array->layout.offset * wn_width(array->dtype);
}

static void take_rows(wn_array *part, const wn_array *array, int64_t first, int64_t count) {
    wn_array_copy(part, array);
    wn_layout_slice(&part->layout, 0, first, count, 1);
}

static bool compress_rows(wn_context *cx, const wn_array *out, const wn_array *in, const wn_selection *rows,
                          int64_t count) {
    if (is_small_and_dense(in, rows)) {
        wn_bits()->compress(first_element(out), first_element(in), (wn_bit_span){&rows->map, 0, count},
                            wn_width(in->dtype));
        return true;
    }
    wn_array packed, view;
    take_rows(&packed, out, 0, count);
    if (view_rows(&view, in, rows, count)) return wn_cpu_copy(cx, &packed, &view);
    return move_selected(cx, in, &packed, rows, count, WN_READ);
}

bool wn_cpu_compress(wn_context *cx, const wn_array *out, const wn_array *in, const wn_selection *rows) {
    int64_t room = out->layout.shape[0], count = wn_min(room, wn_set_bits(&rows->map));
    if (count > 0 && !compress_rows(cx, out, in, rows, count)) return false;
    if (count == room) return true;
    wn_array rest, zero;
    take_rows(&rest, out, count, room - count);
    wn_array_constant(&zero, out->dtype, wn_integer(0), rest.layout.ndim, rest.layout.shape);
    return wn_cpu_copy(cx, &rest, &zero);
}

bool wn_cpu_decompress(wn_context *cx, const wn_array *out, const wn_array *in, const wn_selection *rows) {
    int64_t count = wn_min(in->layout.shape[0], wn_set_bits(&rows->map));
    if (count == 0) return true;
    if (is_small_and_dense(out, rows) && (!in->data || wn_layout_is_dense(&in->layout))) {
        wn_bit_span span = {&rows->map, 0, count};
        if (in->data) wn_bits()->expand(first_element(out), first_element(in), span, wn_width(in->dtype));
        if (!in->data) wn_bits()->fill(first_element(out), &in->constant, span, wn_width(in->dtype));
        return true;
    }
    wn_array packed, view;
    take_rows(&packed, in, 0, count);
    if (view_rows(&view, out, rows, count)) return wn_cpu_copy(cx, &view, &packed);
    return move_selected(cx, out, &packed, rows, count, in->data ? WN_WRITE : WN_FILL);
}

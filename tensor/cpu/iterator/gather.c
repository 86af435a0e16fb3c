/* Reading listed pieces of an iterator. A piece that stays on one plain line is found once, and is then a run
 * or one element repeated; any other is taken element by element. */
#include "cpu/iterator/kernels/maps.h"
#include "cpu/iterator/lines.h"
#include "cpu/lazy/kernels/strips.h"
#include "cpu/lazy/program.h"

/* Lines that are shorter come quicker by wn_iterator_move, which batches them. */
enum { LINE_WORTH_FINDING = 8 };

bool wn_pieces_stay_on_lines(const wn_layout *layout, wn_pieces pieces) {
    int64_t line = layout->shape[layout->ndim - 1], columns[WN_TILE], rows[WN_TILE], farthest = 0;
    if (pieces.length == 1 || layout->ndim == 1) return true;
    memcpy(rows, pieces.firsts, (size_t)pieces.count * sizeof *rows);
    wn_maps()->divide(rows, columns, line, 0, pieces.count);
    for (int64_t i = 0; i < pieces.count; i++) farthest = wn_max(farthest, columns[i]);
    return farthest + pieces.length <= line;
}

void wn_list_elements(int64_t *positions, wn_pieces pieces) {
    int64_t steps[WN_TILE];
    wn_maps()->ramp(steps, 0, 1, pieces.length);
    wn_maps()->add_outer(positions, pieces.firsts, pieces.count, steps, pieces.length);
}

/* The pieces' `firsts` are addresses. */
static void move_pieces(const wn_iterator *iterator, wn_pieces pieces, void *to) {
    const wn_array *array = &iterator->array;
    int width = wn_width(array->dtype);
    if (pieces.length > 1 && array->layout.strides[array->layout.ndim - 1] == 0) {
        wn_strips()->repeat(to, array->data, pieces, width);
    } else {
        wn_strips()->gather(to, array->data, pieces, width);
    }
}

static void gather_stored(const wn_iterator *iterator, wn_pieces pieces, void *to) {
    const wn_layout *layout = &iterator->array.layout;
    int64_t positions[WN_TILE], addresses[WN_TILE];
    if (pieces.length == 1 || (wn_has_plain_lines(layout) && wn_pieces_stay_on_lines(layout, pieces))) {
        memcpy(positions, pieces.firsts, (size_t)(pieces.count + pieces.ahead) * sizeof *positions);
    } else {
        wn_list_elements(positions, pieces);
        pieces = (wn_pieces){NULL, pieces.count * pieces.length, 0, 1};
    }
    wn_addresses_of(addresses, layout, layout->ndim, positions, pieces.count + pieces.ahead);
    pieces.firsts = addresses;
    move_pieces(iterator, pieces, to);
}

void wn_iterator_gather(const wn_iterator *iterator, wn_pieces pieces, wn_dtype dtype, void *to) {
    const wn_array *array = &iterator->array;
    int64_t count = pieces.count * pieces.length;
    if (!array->data || pieces.count == 0) {
        wn_iterator_fetch(iterator, 0, count, dtype, to);
        return;
    }
    wn_tile tile;
    void *own = dtype == array->dtype ? to : &tile;
    (iterator->is_computed ? wn_compute_pieces : gather_stored)(iterator, pieces, own);
    wn_cast(to, dtype, own, array->dtype, count);
}

void wn_iterator_fetch_ahead(const wn_iterator *iterator, int64_t first, int64_t count, void *to) {
    const wn_layout *layout = &iterator->array.layout;
    int64_t line = layout->shape[layout->ndim - 1], width = wn_width(iterator->array.dtype);
    if (layout->ndim == 1 || line < LINE_WORTH_FINDING || line > count || !wn_has_plain_lines(layout)) {
        wn_iterator_move(iterator, first, count, WN_READ, to);
        return;
    }
    int64_t top = wn_ceil_div(first, line), head = top * line - first, addresses[WN_TILE];
    wn_pieces rows = {addresses, (count - head) / line, 0, line};
    int64_t done = head + rows.count * line;
    if (layout->term_count > 0)
        rows.ahead = wn_min(rows.count + (done < count), iterator->length / line - top - rows.count);
    if (head > 0) wn_iterator_move(iterator, first, head, WN_READ, to);
    if (rows.count > 0) {
        wn_addresses(addresses, layout, layout->ndim - 1, top, rows.count + rows.ahead);
        move_pieces(iterator, rows, (char *)to + head * width);
    }
    if (done < count)
        wn_iterator_move(iterator, first + done, count - done, WN_READ, (char *)to + done * width);
}

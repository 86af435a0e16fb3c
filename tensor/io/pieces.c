/* A piece is a box: some positions of one dimension, all of each later one, and one of each earlier one. */
#include "io/pieces.h"

#include "io/input.h"
#include "ops/device.h"

void wn_pieces_open(wn_pieces *pieces, const wn_tensor *x, wn_dtype dtype) {
    wn_array_copy(&pieces->array, &x->array);
    pieces->backend = wn_backend_of(x);
    pieces->dtype = dtype;
    pieces->done = pieces->count = 0;
    pieces->total = wn_numel(x);
    pieces->dense = pieces->downloaded = NULL;
    pieces->data = NULL;
    if (pieces->total > 0) wn_layout_coalesce(&pieces->array.layout);
}

void wn_pieces_close(wn_pieces *pieces) {
    wn_storage_release(pieces->dense);
    wn_storage_release(pieces->downloaded);
    pieces->dense = pieces->downloaded = NULL;
}

/* Narrows the layout to the box of at most `room` elements that starts at element `first`. */
static void cut_box(wn_layout *layout, int64_t first, int64_t room) {
    for (int d = layout->ndim - 1; d >= 0; d--) {
        int64_t size = layout->shape[d], position = first % size, count = wn_min(room, size - position);
        wn_layout_slice(layout, d, position, count, 1);
        room = count == size ? room / size : 1;
        first /= size;
    }
}

static bool reserve(wn_context *cx, const wn_pieces *pieces, const wn_backend *backend, wn_storage **room) {
    size_t bytes = (size_t)wn_min(WN_PIECE_BYTES, pieces->total * wn_width(pieces->dtype));
    if (!*room) *room = wn_storage_new(cx, backend, bytes);
    return *room != NULL;
}

static bool make_dense(wn_context *cx, wn_pieces *pieces, const wn_array *box) {
    /* Bools are tidied afterwards, which must not touch the tensor. */
    bool stays_shared = pieces->dtype == WN_BOOL && pieces->backend->is_host;
    if (box->data && box->dtype == pieces->dtype && wn_layout_is_dense(&box->layout) && !stays_shared) {
        pieces->data = box->data + box->layout.offset * wn_width(box->dtype);
        return true;
    }
    if (!reserve(cx, pieces, pieces->backend, &pieces->dense)) return false;
    wn_array dense = {.data = pieces->dense->data, .dtype = pieces->dtype};
    wn_layout_dense(&dense.layout, box->layout.ndim, box->layout.shape);
    pieces->data = dense.data;
    return pieces->backend->copy(cx, &dense, box);
}

static bool bring_to_host(wn_context *cx, wn_pieces *pieces) {
    if (pieces->backend->is_host) return true;
    if (!reserve(cx, pieces, wn_backend_for(cx, WN_CPU), &pieces->downloaded)) return false;
    const char *from = pieces->data;
    pieces->data = pieces->downloaded->data;
    size_t bytes = (size_t)(pieces->count * wn_width(pieces->dtype));
    return pieces->backend->download(cx, pieces->downloaded->data, from, bytes);
}

static void tidy_bools(char *bools, int64_t count) {
    for (int64_t i = 0; i < count; i++) bools[i] = bools[i] != 0;
}

bool wn_pieces_next(wn_context *cx, wn_pieces *pieces) {
    wn_array box;
    wn_array_copy(&box, &pieces->array);
    cut_box(&box.layout, pieces->done, WN_PIECE_BYTES / wn_width(pieces->dtype));
    pieces->count = wn_layout_numel(&box.layout);
    pieces->done += pieces->count;
    if (!wn_may_continue(cx) || !make_dense(cx, pieces, &box) || !bring_to_host(cx, pieces)) return false;
    if (pieces->dtype == WN_BOOL) tidy_bools((char *)pieces->data, pieces->count);
    return true;
}

bool wn_write_elements(wn_context *cx, wn_output *output, const wn_tensor *x) {
    WN_OWNED_PIECES wn_pieces pieces;
    wn_pieces_open(&pieces, x, x->array.dtype);
    while (pieces.done < pieces.total) {
        if (!wn_pieces_next(cx, &pieces)) return false;
        size_t bytes = (size_t)(pieces.count * wn_width(pieces.dtype));
        if (!wn_output_write(cx, output, pieces.data, bytes)) return false;
    }
    return true;
}

/* Moving an iterator whose memory lies crosswise. Its slabs are the rows of a matrix, and memory runs down
 * the columns. Plain columns are transposed where they lie. Any others, mapped or computed, pass through a
 * buffer in their own order. */
#include "cpu/iterator/kernels/crosswise.h"
#include "cpu/iterator/lines.h"

enum { BUFFER_BYTES = 16 << 10, COLUMN_BYTES = 512 };

int wn_crosswise_dim(const wn_layout *layout, int last) {
    double shortest = wn_layout_step_length(layout, last);
    int found = -1;
    for (int d = 0; d < layout->ndim && shortest > 1; d++) {
        double length = wn_layout_step_length(layout, d);
        if (length > 0 && length < shortest && layout->shape[d] > 1) shortest = length, found = d;
    }
    return found;
}

/* Some columns of the matrix, as they lie, and where they are in the dense buffer. */
typedef struct block {
    char *columns, *dense;
    int64_t column_step, pitch, rows, count;
} block;

static void transpose(block b, int width, wn_direction direction, bool bypasses) {
    wn_transposition read = {b.dense, b.columns, b.pitch, b.column_step, b.rows, b.count};
    wn_transposition write = {b.columns, b.dense, b.column_step, b.pitch, b.count, b.rows};
    wn_crosswise()->transpose(direction == WN_WRITE ? &write : &read, width, bypasses);
}

/* The elements of `rows` slabs from `first` on, column by column. */
static void open_columns(wn_iterator *columns, const wn_iterator *iterator, int64_t first, int64_t rows) {
    int dim = iterator->crosswise;
    wn_array whole, part;
    wn_array_copy(&whole, &iterator->array);
    wn_layout *layout = &whole.layout;
    first /= iterator->slab;
    for (int d = dim; d >= 0; d--) {
        int64_t size = layout->shape[d];
        wn_layout_slice(layout, d, first % size, d == dim ? rows : 1, 1);
        first /= size;
    }
    part.data = whole.data, part.dtype = whole.dtype, part.constant = whole.constant;
    wn_layout_begin(&part.layout, layout);
    for (int d = dim + 1; d < layout->ndim; d++) wn_layout_append(&part.layout, layout, d);
    wn_layout_append(&part.layout, layout, dim);
    wn_iterator_open(columns, &part);
    columns->slab = 0;
}

static void move_buffered(const wn_iterator *iterator, int64_t first, int64_t slabs, wn_direction direction,
                          char *dense) {
    _Alignas(64) char buffer[BUFFER_BYTES];
    int width = wn_width(iterator->array.dtype);
    int64_t slab = iterator->slab, tallest = wn_max(COLUMN_BYTES, BUFFER_BYTES / slab) / width;
    block b = {.columns = buffer, .pitch = slab * width};
    for (int64_t top = 0; top < slabs; top += b.rows) {
        b.rows = wn_min(tallest, slabs - top), b.column_step = b.rows * width;
        wn_iterator columns;
        open_columns(&columns, iterator, first + top * slab, b.rows);
        for (int64_t left = 0; left < slab; left += b.count) {
            b.count = wn_min(BUFFER_BYTES / b.column_step, slab - left);
            b.dense = dense + top * b.pitch + left * width;
            if (direction == WN_WRITE) transpose(b, width, WN_WRITE, false);
            wn_iterator_move(&columns, left * b.rows, b.count * b.rows, direction, buffer);
            if (direction == WN_READ) transpose(b, width, WN_READ, false);
        }
    }
}

/* Columns that lie far apart are read quicker by a copy, which prefetches them. */
static bool moves_in_place(const wn_iterator *iterator, int64_t slabs, wn_direction direction) {
    const wn_layout *layout = &iterator->array.layout;
    int last = layout->ndim - 1;
    int64_t width = wn_width(iterator->array.dtype), size = layout->shape[last];
    if (layout->strides[iterator->crosswise] != 1 || layout->term_count > 0) return false;
    if (size < iterator->slab && size * width < 64) return false;
    return direction == WN_WRITE || slabs * width <= 64 || layout->strides[last] * width < 2048;
}

void wn_move_slabs(const wn_iterator *iterator, int64_t first, int64_t slabs, wn_direction direction,
                   char *buffer, bool bypasses) {
    if (!moves_in_place(iterator, slabs, direction)) {
        move_buffered(iterator, first, slabs, direction, buffer);
        return;
    }
    const wn_layout *layout = &iterator->array.layout;
    int width = wn_width(iterator->array.dtype);
    for (int64_t done = 0, size = layout->shape[layout->ndim - 1]; done < iterator->slab; done += size) {
        wn_line line;
        wn_line_at(&line, layout, layout->ndim, first + done);
        transpose((block){iterator->array.data + line.address * width, buffer + done * width,
                          line.stride * width, iterator->slab * width, slabs, size},
                  width, direction, bypasses);
    }
}

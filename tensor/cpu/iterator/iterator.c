/* Iterators as operations see them: windows, constants and casts, around the moves of move.c. */
#include "cpu/iterator/kernels/cast.h"
#include "cpu/iterator/kernels/maps.h"
#include "cpu/iterator/lines.h"

/* Shorter runs are quicker copied many to a tile than used in place one by one. */
enum { LONG_RUN = 128 };

void wn_cast(void *to, wn_dtype to_dtype, const void *from, wn_dtype from_dtype, int64_t count) {
    if (to_dtype != from_dtype) {
        WN_CHOSEN(wn_cast_portable, wn_cast_avx2)->cast(to, to_dtype, from, from_dtype, count);
    } else if (to != from && count > 0) {
        memmove(to, from, (size_t)(count * wn_width(to_dtype)));
    }
}

void wn_iterator_open(wn_iterator *iterator, const wn_array *array) {
    wn_layout *layout = &iterator->array.layout;
    wn_array_copy(&iterator->array, array);
    if (layout->ndim != 1) wn_layout_coalesce(layout);
    int last = layout->ndim - 1;
    iterator->length = wn_layout_numel(layout);
    iterator->is_computed = layout->term_count > 0 && layout->terms[0].map.encoding == WN_COMPUTED;
    bool has_runs = layout->strides[last] == 1 && iterator->length > 0 && !iterator->is_computed;
    for (int t = 0; t < layout->term_count; t++) has_runs = has_runs && layout->terms[t].strides[last] == 0;
    iterator->run = has_runs ? layout->shape[last] : 1;
    iterator->crosswise = last > 0 && !has_runs ? wn_crosswise_dim(layout, last) : -1;
    iterator->slab = iterator->crosswise >= 0;
    for (int d = last; iterator->slab && d > iterator->crosswise; d--) iterator->slab *= layout->shape[d];
    /* A single run is then found without its maps. */
    for (; has_runs && last == 0 && layout->term_count > 0; layout->term_count--) {
        const wn_term *term = &layout->terms[layout->term_count - 1];
        layout->offset += term->scale * wn_maps()->entry(&term->map, term->offset);
    }
}

void wn_iterator_open_in_order(wn_iterator *iterator, const wn_array *array, const int *order) {
    wn_array permuted;
    if (order) {
        wn_array_copy(&permuted, array);
        wn_layout_permute(&permuted.layout, order);
    }
    wn_iterator_open(iterator, order ? &permuted : array);
}

static int64_t left_in_run(const wn_iterator *iterator, int64_t first) {
    return iterator->run - (first < iterator->run ? first : first % iterator->run);
}

int64_t wn_iterator_step(const wn_iterator *iterator, int64_t first, int64_t end) {
    int64_t count = wn_min(WN_TILE, end - first);
    return iterator->run >= LONG_RUN ? wn_min(count, left_in_run(iterator, first)) : count;
}

void *wn_iterator_window(const wn_iterator *iterator, int64_t first, int64_t count, wn_dtype dtype) {
    const wn_array *array = &iterator->array;
    if (dtype != array->dtype || !array->data || count > iterator->run || iterator->is_computed) return NULL;
    if (iterator->run == iterator->length && array->layout.term_count == 0)
        return array->data + (array->layout.offset + first) * wn_width(dtype);
    if (count > left_in_run(iterator, first)) return NULL;
    wn_line line;
    wn_line_at(&line, &array->layout, array->layout.ndim, first);
    /* Only a single element can lie on a line that varies. */
    for (int t = 0; t < line.varying; t++)
        line.address +=
            line.terms[t].term->scale * wn_maps()->entry(&line.terms[t].term->map, line.terms[t].entry);
    return array->data + line.address * wn_width(dtype);
}

const void *wn_iterator_read(const wn_iterator *iterator, int64_t first, int64_t count, wn_dtype dtype,
                             wn_tile *tile) {
    const void *window = wn_iterator_window(iterator, first, count, dtype);
    if (window) return window;
    wn_iterator_fetch(iterator, first, count, dtype, tile);
    return tile;
}

/* Casts tile by tile, in place wherever the iterator has a window. */
static void move_cast(const wn_iterator *iterator, int64_t first, int64_t count, wn_direction direction,
                      wn_dtype dtype, char *buffer) {
    wn_dtype own = iterator->array.dtype;
    wn_tile tile;
    /* Several runs that are moved together are prefetched. */
    bool is_spread = iterator->run <= WN_TILE / 2;
    for (int64_t at = first, end = first + count, n; at < end; at += n, buffer += n * wn_width(dtype)) {
        n = is_spread ? wn_min(WN_TILE, end - at) : wn_iterator_step(iterator, at, end);
        char *window = wn_iterator_window(iterator, at, n, own), *values = window ? window : (char *)tile.u8;
        if (direction == WN_WRITE) wn_cast(values, own, buffer, dtype, n);
        if (!window) wn_iterator_move(iterator, at, n, direction, values);
        if (direction == WN_READ) wn_cast(buffer, dtype, values, own, n);
    }
}

void wn_iterator_fetch(const wn_iterator *iterator, int64_t first, int64_t count, wn_dtype dtype, void *to) {
    const wn_array *array = &iterator->array;
    if (!array->data) {
        wn_cell value;
        wn_cast(&value, dtype, &array->constant, array->dtype, 1);
        wn_rows()->fill(to, count * wn_width(dtype), &value, wn_width(dtype));
    } else if (dtype == array->dtype) {
        wn_iterator_move(iterator, first, count, WN_READ, to);
    } else {
        move_cast(iterator, first, count, WN_READ, dtype, to);
    }
}

void wn_iterator_write(const wn_iterator *iterator, int64_t first, int64_t count, wn_dtype dtype,
                       const void *from) {
    if (dtype == iterator->array.dtype) {
        wn_iterator_move(iterator, first, count, WN_WRITE, (char *)from);
    } else {
        move_cast(iterator, first, count, WN_WRITE, dtype, (char *)from);
    }
}

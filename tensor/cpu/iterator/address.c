/* Addresses a tile at a time. Long lines are ramps plus decoded maps, short lines repeat patterns, and listed
 * positions take their coordinates by division. None searches or branches for each element. */
#include "cpu/iterator/kernels/maps.h"
#include "cpu/iterator/lines.h"

enum {
    /* From this length on, finding a line costs little beside its elements. */
    LONG_LINE = 128,
    /* Finding a line costs about as much as dividing so many positions. */
    POSITIONS_PER_LINE = 16,
    FREE_LINES = 2
};

void wn_line_at(wn_line *line, const wn_layout *layout, int ndim, int64_t first) {
    int last = ndim - 1;
    int64_t position[WN_MAX_DIMS];
    for (int d = last; d > 0; d--) {
        int64_t size = layout->shape[d], above = first < size ? 0 : first / size;
        position[d] = first - above * size;
        first = above;
    }
    position[0] = first;
    int64_t address = layout->offset;
    for (int d = 0; d < ndim; d++) address += position[d] * layout->strides[d];
    line->varying = 0;
    for (int t = 0; t < layout->term_count; t++) {
        const wn_term *term = &layout->terms[t];
        int64_t entry = term->offset;
        for (int d = 0; d < ndim; d++) entry += position[d] * term->strides[d];
        if (term->strides[last] == 0) {
            address += term->scale * wn_maps()->entry(&term->map, entry);
            continue;
        }
        line->terms[line->varying].term = term;
        line->terms[line->varying].entry = entry;
        line->terms[line->varying++].step = term->strides[last];
    }
    line->address = address;
    line->stride = layout->strides[last];
    line->count = layout->shape[last] - position[last];
}

static void by_lines(int64_t *addresses, const wn_layout *layout, int ndim, int64_t first, int64_t count) {
    const wn_map_kernels *maps = wn_maps();
    int64_t positions[WN_TILE];
    for (int64_t done = 0, n; done < count; done += n) {
        wn_line line;
        wn_line_at(&line, layout, ndim, first + done);
        n = wn_min(line.count, count - done);
        if (line.varying == 1 && line.stride == 0) {
            maps->decode(addresses + done, &line.terms->term->map, line.terms->entry, line.terms->step, n);
            maps->scale(addresses + done, addresses + done, line.terms->term->scale, line.address, n);
            continue;
        }
        maps->ramp(addresses + done, line.address, line.stride, n);
        for (int t = 0; t < line.varying; t++) {
            const wn_term *term = line.terms[t].term;
            maps->decode(positions, &term->map, line.terms[t].entry, line.terms[t].step, n);
            maps->add_scaled(addresses + done, positions, term->scale, n);
        }
    }
}

static void by_division(int64_t *addresses, const wn_layout *layout, int ndim, int64_t *positions,
                        int64_t count) {
    const wn_map_kernels *maps = wn_maps();
    int64_t remainders[WN_TILE], entries[WN_MAX_TERMS][WN_TILE];
    for (int d = ndim - 1; d >= 0; d--) {
        if (d > 0) maps->divide(positions, remainders, layout->shape[d], 0, count);
        const int64_t *coordinates = d > 0 ? remainders : positions;
        for (int t = -1; t < layout->term_count; t++) {
            int64_t *sums = t < 0 ? addresses : entries[t],
                    stride = t < 0 ? layout->strides[d] : layout->terms[t].strides[d];
            if (d == ndim - 1)
                maps->scale(sums, coordinates, stride, t < 0 ? layout->offset : layout->terms[t].offset,
                            count);
            if (d < ndim - 1) maps->add_scaled(sums, coordinates, stride, count);
        }
    }
    for (int t = 0; t < layout->term_count; t++) {
        maps->look_up(entries[t], &layout->terms[t].map, count);
        maps->add_scaled(addresses, entries[t], layout->terms[t].scale, count);
    }
}

bool wn_lines_are_alike(const wn_layout *layout, int ndim) {
    for (int t = 0; t < layout->term_count; t++) {
        const int64_t *strides = layout->terms[t].strides;
        for (int d = 0; strides[ndim - 1] != 0 && d < ndim - 1; d++) {
            if (strides[d] != 0) return false;
        }
    }
    return true;
}

static void by_pattern(int64_t *addresses, const wn_layout *layout, int ndim, int64_t first, int64_t count) {
    int64_t size = layout->shape[ndim - 1], top = first / size, skipped = first - top * size;
    int64_t offsets[LONG_LINE], starts[WN_TILE + 1];
    if (size < 1) __builtin_unreachable(); /* for the analyser: no layout here is empty */
    by_lines(offsets, layout, ndim, top * size, size);
    for (int64_t j = size - 1; j >= 0; j--) offsets[j] -= offsets[0];
    int64_t head = size - skipped, whole = (count - head) / size, tail = count - head - whole * size;
    wn_addresses(starts, layout, ndim - 1, top, 1 + whole + (tail > 0));
    const wn_map_kernels *maps = wn_maps();
    maps->add_outer(addresses, starts, 1, offsets + skipped, head);
    maps->add_outer(addresses + head, starts + 1, whole, offsets, size);
    if (tail) maps->add_outer(addresses + count - tail, starts + 1 + whole, 1, offsets, tail);
}

/* The layout of plain strides that gives the addresses of a layout without its terms, or a term's entries. */
static void strided_part(wn_layout *part, const wn_layout *layout, int ndim, int64_t offset,
                         const int64_t *strides) {
    part->ndim = ndim, part->term_count = 0, part->offset = offset;
    for (int d = 0; d < ndim; d++) part->shape[d] = layout->shape[d], part->strides[d] = strides[d];
    wn_layout_coalesce(part);
}

/* Short lines that differ, as a gather's do. Each part of the sum alone has lines that are alike. */
static void by_parts(int64_t *addresses, const wn_layout *layout, int ndim, int64_t first, int64_t count) {
    const wn_map_kernels *maps = wn_maps();
    int64_t positions[WN_TILE];
    wn_layout part;
    strided_part(&part, layout, ndim, layout->offset, layout->strides);
    wn_addresses(addresses, &part, part.ndim, first, count);
    for (const wn_term *term = layout->terms; term < layout->terms + layout->term_count; term++) {
        strided_part(&part, layout, ndim, term->offset, term->strides);
        if (part.ndim == 1) {
            maps->decode(positions, &term->map, part.offset + first * part.strides[0], part.strides[0],
                         count);
        } else {
            wn_addresses(positions, &part, part.ndim, first, count);
            maps->look_up(positions, &term->map, count);
        }
        maps->add_scaled(addresses, positions, term->scale, count);
    }
}

void wn_addresses(int64_t *addresses, const wn_layout *layout, int ndim, int64_t first, int64_t count) {
    int64_t size = layout->shape[ndim - 1];
    if (ndim == 1 || size >= LONG_LINE || count <= 2 * size) {
        by_lines(addresses, layout, ndim, first, count);
    } else if (wn_lines_are_alike(layout, ndim)) {
        by_pattern(addresses, layout, ndim, first, count);
    } else {
        by_parts(addresses, layout, ndim, first, count);
    }
}

/* For lines that are not mapped. Finds a line anew only when the positions leave it, and stops if they do
 * that too often. Returns how many it took. */
static int64_t by_following(int64_t *addresses, const wn_layout *layout, int ndim, const int64_t *positions,
                            int64_t count) {
    int64_t i = 0;
    for (int64_t lines = 0; i < count && (lines - FREE_LINES) * POSITIONS_PER_LINE <= i; lines++) {
        wn_line line;
        int64_t start = positions[i];
        wn_line_at(&line, layout, ndim, start);
        int64_t address = line.address, stride = line.stride;
        uint64_t size = (uint64_t)line.count;
        for (; i < count && (uint64_t)(positions[i] - start) < size; i++)
            addresses[i] = address + (positions[i] - start) * stride;
    }
    return i;
}

/* One line along which nothing changes but one term, as in x[idx]. */
static void by_one_term(int64_t *addresses, const wn_layout *layout, int64_t *positions, int64_t count) {
    const wn_map_kernels *maps = wn_maps();
    const wn_term *term = layout->terms;
    maps->scale(positions, positions, term->strides[0], term->offset, count);
    maps->look_up(positions, &term->map, count);
    maps->scale(addresses, positions, term->scale, layout->offset, count);
}

void wn_addresses_of(int64_t *addresses, const wn_layout *layout, int ndim, int64_t *positions,
                     int64_t count) {
    if (ndim == 1 && layout->term_count == 0) {
        wn_maps()->scale(addresses, positions, layout->strides[0], layout->offset, count);
    } else if (ndim == 1 && layout->term_count == 1 && layout->strides[0] == 0) {
        by_one_term(addresses, layout, positions, count);
    } else {
        bool follows = layout->shape[ndim - 1] > POSITIONS_PER_LINE && !wn_layout_is_mapped(layout, ndim - 1);
        int64_t done = follows ? by_following(addresses, layout, ndim, positions, count) : 0;
        if (done < count) by_division(addresses + done, layout, ndim, positions + done, count - done);
    }
}

void wn_iterator_addresses(const wn_iterator *iterator, int64_t first, int64_t count, int64_t *addresses) {
    wn_addresses(addresses, &iterator->array.layout, iterator->array.layout.ndim, first, count);
}

/* Moving elements between an iterator and a buffer. The unit is a row: a whole run of the iterator, which may
 * be a single element. Each line of rows goes to the kernel that suits its shape, in either direction. */
#include "cpu/iterator/kernels/grid.h"
#include "cpu/iterator/kernels/maps.h"
#include "cpu/iterator/kernels/widths.h"
#include "cpu/iterator/lines.h"
#include "cpu/lazy/program.h"
#include "cpu/select/kernels/bits.h"

#include <stdlib.h>

enum {
    /* Shorter lines are batched through their addresses. */
    SHORT_LINE = 24,
    GRID_LINE = 64,
    SHORT_STEP = 16,
    LONG_PICK = 256,
    LEAST_TRANSPOSED = 256,
    /* With fewer than one bit in so many set, listing the positions and prefetching beats using the
     * predicate.
     */
    SPARSE = 24,
    /* Within this reach, loads that wait side by side do as well as prefetching. */
    SHARED_CACHE_BYTES = 8 << 20
};

typedef struct mover {
    const wn_iterator *iterator;
    const wn_layout *layout;
    wn_direction direction;
    int width, ndim; /* ndim leaves out the dimension of the runs */
    int64_t bytes;   /* of a row */
} mover;

static bool reads(wn_direction direction) {
    return direction <= WN_READ_BYPASSING;
}

static char *advance(wn_direction direction, char *buffer, int64_t bytes) {
    return direction == WN_FILL ? buffer : buffer + bytes;
}

static char *element(const mover *m, int64_t address) {
    return m->iterator->array.data + address * m->width;
}

bool wn_iterator_is_far(const wn_iterator *iterator) {
    const wn_layout *layout = &iterator->array.layout;
    uint64_t reach = 0;
    for (int d = 0; d < layout->ndim; d++)
        reach += (uint64_t)llabs(layout->strides[d]) * (uint64_t)(layout->shape[d] - 1);
    for (int t = 0; t < layout->term_count; t++)
        reach += (uint64_t)llabs(layout->terms[t].scale) * (uint64_t)layout->terms[t].map.limit;
    return reach * (uint64_t)wn_width(iterator->array.dtype) > WN_NEAR_BYTES;
}

void wn_move_scattered(const wn_scattered *rows, int width, wn_direction direction, char *buffer) {
    if (reads(direction)) {
        wn_rows()->gather(buffer, rows, direction == WN_READ_BYPASSING);
    } else if (direction == WN_WRITE) {
        wn_rows()->scatter(rows, buffer);
    } else {
        wn_rows()->fill_scattered(rows, buffer, width);
    }
}

static void move_run(const mover *m, char *run, int64_t bytes, char *buffer) {
    switch (m->direction) {
    case WN_READ: wn_move_bytes(buffer, run, bytes); break;
    case WN_READ_BYPASSING: wn_rows()->bypass(buffer, run, bytes); break;
    case WN_WRITE: wn_move_bytes(run, buffer, bytes); break;
    default: wn_rows()->fill(run, bytes, buffer, m->width);
    }
}

static void move_by_addresses(const mover *m, int64_t first, int64_t count, char *buffer) {
    int64_t addresses[WN_TILE];
    wn_scattered rows = {element(m, 0), addresses, m->width, 0, m->bytes, wn_iterator_is_far(m->iterator)};
    for (int64_t done = 0; done < count; done += WN_TILE) {
        rows.count = wn_min(WN_TILE, count - done);
        wn_addresses(addresses, m->layout, m->ndim, first + done, rows.count);
        wn_move_scattered(&rows, m->width, m->direction, advance(m->direction, buffer, done * m->bytes));
    }
}

static bool is_lane(int64_t bytes) {
    return bytes <= 8 && (bytes & (bytes - 1)) == 0;
}

/* A predicated write stores unselected elements back, which no other line may be writing. */
static bool lines_are_apart(const mover *m, const wn_term *term) {
    if (m->ndim == 1) return true;
    return m->ndim == 2 && m->layout->term_count == 1 && term->strides[0] == 0 &&
           llabs(m->layout->strides[0]) >= term->map.limit * term->scale;
}

/* Rows that lie side by side, selected by consecutive entries of a bitmap. False if it does not pay. */
static bool move_by_predicate(const mover *m, const wn_line *line, int64_t count, char *buffer) {
    const wn_term *term = line->terms[0].term;
    int64_t entry = line->terms[0].entry, total = wn_set_bits(&term->map);
    if (entry + count > total || total * SPARSE < term->map.limit) return false;
    if (!reads(m->direction) && !lines_are_apart(m, term)) return false;
    wn_bit_span span = {&term->map, entry ? wn_maps()->entry(&term->map, entry) : 0, count};
    char *spaced = element(m, line->address);
    if (m->direction == WN_READ_BYPASSING && (uintptr_t)buffer % 64 == 0) {
        wn_bits()->compress_bypassing(buffer, spaced, span, (int)m->bytes);
    } else if (reads(m->direction)) {
        wn_bits()->compress(buffer, spaced, span, (int)m->bytes);
    } else if (m->direction == WN_WRITE) {
        wn_bits()->expand(spaced, buffer, span, (int)m->bytes);
    } else {
        uint64_t row;
        wn_rows()->fill((char *)&row, sizeof row, buffer, m->width);
        wn_bits()->fill(spaced, &row, span, (int)m->bytes);
    }
    return true;
}

/* A line along which nothing changes but one term. */
static void move_by_term(const mover *m, const wn_line *line, int64_t count, char *buffer) {
    const wn_term *term = line->terms[0].term;
    const wn_map *map = &term->map;
    int64_t entry = line->terms[0].entry, entry_step = line->terms[0].step, positions[WN_TILE];
    wn_scattered rows = {element(m, line->address), positions, term->scale * m->width, 0, m->bytes, false};
    /* A dense bitmap over short steps reaches each cache line in turn, which the hardware follows unaided. */
    bool is_sequential =
        map->encoding == WN_BITMAP && llabs(rows.step) <= 16 && map->length * 4 >= map->limit;
    bool has_short_reads = reads(m->direction) && m->bytes <= WN_CACHE_LINE / 4;
    int64_t reach = llabs(rows.step) * map->limit, done = 0;
    rows.is_far = !is_sequential && reach > (has_short_reads ? SHARED_CACHE_BYTES : WN_NEAR_BYTES);
    if (entry_step == 1 && map->encoding == WN_CHAINED && reads(m->direction) && m->bytes == m->width &&
        wn_read_chained(&m->iterator->array, line->address, term, entry, count, buffer))
        return;
    if (entry_step == 1 && map->encoding == WN_BORROWED && is_lane(m->bytes)) {
        done = wn_maps()->pick_borrowed(buffer, rows.base, rows.step, map, entry, count, rows.is_far,
                                        (int)m->bytes);
    } else if (entry_step == 1 && rows.step == m->bytes && is_lane(m->bytes)) {
        if (map->encoding == WN_BITMAP && move_by_predicate(m, line, count, buffer)) return;
        bool bypasses = m->direction == WN_READ_BYPASSING;
        if (reads(m->direction) && !rows.is_far &&
            wn_maps()->pick(buffer, rows.base, map, entry, count, (int)m->bytes, bypasses))
            return;
    }
    for (; done < count; done += WN_TILE) {
        rows.count = wn_min(WN_TILE, count - done);
        wn_maps()->decode(positions, map, entry + done * entry_step, entry_step, rows.count);
        wn_move_scattered(&rows, m->width, m->direction, advance(m->direction, buffer, done * m->bytes));
    }
}

/* Consecutive entries are read much the quickest, so a short step takes them all, forwards, by way of a tile.
 */
static bool goes_forwards(const mover *m, const wn_map *map, int64_t step) {
    if (step == 1 || !is_lane(m->bytes)) return false;
    if (!reads(m->direction)) return step == -1 && map->encoding == WN_BITMAP;
    bool is_coded = map->encoding == WN_PACKED && map->bits < 8;
    return step == -1 || llabs(step) <= (map->encoding == WN_BITMAP ? SHORT_STEP
                                         : is_coded                 ? SHORT_STEP / 4
                                                                    : 0);
}

static void move_forwards(const mover *m, const wn_line *line, int64_t count, char *buffer) {
    int64_t step = line->terms[0].step, most = WN_TILE * 8 / m->bytes / llabs(step);
    mover forwards = *m;
    wn_line part = *line;
    wn_tile tile;
    part.terms[0].step = 1;
    if (reads(m->direction)) forwards.direction = WN_READ;
    for (int64_t done = 0, n; done < count; done += n) {
        n = wn_min(most, count - done);
        int64_t reach = (n - 1) * llabs(step), start = step < 0 ? reach : 0;
        char *rows = advance(m->direction, buffer, done * m->bytes), *all = (char *)tile.u8;
        part.terms[0].entry = line->terms[0].entry + done * step - start;
        if (m->direction == WN_WRITE)
            wn_rows()->strided(all, m->bytes, rows + reach * m->bytes, -m->bytes, n, m->bytes);
        move_by_term(&forwards, &part, reach + 1, m->direction == WN_FILL ? buffer : all);
        if (reads(m->direction))
            wn_rows()->strided(rows, m->bytes, all + start * m->bytes, step * m->bytes, n, m->bytes);
    }
}

static void move_line(const mover *m, const wn_line *line, int64_t first, int64_t count, char *buffer) {
    int64_t step = line->stride * m->width;
    if (line->varying == 1 && step == 0) {
        bool forwards = goes_forwards(m, &line->terms[0].term->map, line->terms[0].step);
        (forwards ? move_forwards : move_by_term)(m, line, count, buffer);
    } else if (line->varying > 0 || (m->direction == WN_FILL && m->bytes != m->width)) {
        move_by_addresses(m, first, count, buffer);
    } else if (reads(m->direction)) {
        wn_rows()->strided(buffer, m->bytes, element(m, line->address), step, count, m->bytes);
    } else {
        wn_rows()->strided(element(m, line->address), step, buffer, m->direction == WN_FILL ? 0 : m->bytes,
                           count, m->bytes);
    }
}

/* Picks in random order defeat the hardware, so the row that the next line picks from is prefetched whole, if
 * there are enough of them to reach most of it. */
static void prefetch_next_row(const mover *m, const wn_line *line, int64_t count) {
    const wn_term *term = line->terms[0].term;
    int64_t pitch = m->layout->strides[m->ndim - 2] * m->width,
            bytes = term->scale * term->map.limit * m->width;
    if (term->map.bits < 8 || pitch == 0 || bytes > wn_min(count * WN_CACHE_LINE / 2, WN_NEAR_BYTES / 4))
        return;
    for (int64_t at = 0; at < bytes; at += WN_CACHE_LINE)
        wn_prefetch_second_level(element(m, line->address), pitch + at);
}

static void move_by_lines(const mover *m, int64_t first, int64_t count, char *buffer) {
    bool prefetches = m->ndim > 1 && m->layout->term_count > 0 && m->direction != WN_READ_BYPASSING;
    for (int64_t done = 0, n; done < count; done += n) {
        wn_line line;
        wn_line_at(&line, m->layout, m->ndim, first + done);
        n = wn_min(line.count, count - done);
        if (prefetches && line.varying == 1 && n >= LONG_PICK) prefetch_next_row(m, &line, n);
        move_line(m, &line, first + done, n, advance(m->direction, buffer, done * m->bytes));
    }
}

/* Whole lines that are alike, from line `top` on. */
static void move_grid(const mover *m, int64_t top, int64_t lines, char *buffer) {
    int64_t size = m->layout->shape[m->ndim - 1], starts[WN_TILE], offsets[WN_TILE], origin = 0;
    wn_grid grid = {element(m, 0), starts, offsets, m->width, 0, 0, (int)m->bytes};
    uint64_t cell;
    if (m->direction == WN_FILL) wn_rows()->fill((char *)&cell, sizeof cell, buffer, m->width);
    for (int64_t left = 0; left < size; left += WN_TILE) {
        grid.columns = wn_min(WN_TILE, size - left);
        wn_addresses(offsets, m->layout, m->ndim, top * size + left, grid.columns);
        if (left == 0) origin = offsets[0];
        wn_maps()->scale(offsets, offsets, m->width, -origin * m->width, grid.columns);
        for (int64_t done = 0; done < lines; done += WN_TILE) {
            grid.rows = wn_min(WN_TILE, lines - done);
            wn_addresses(starts, m->layout, m->ndim - 1, top + done, grid.rows);
            if (m->direction == WN_FILL) {
                wn_grids()->fill(&grid, &cell);
            } else {
                wn_grids()->gather(buffer + (done * size + left) * m->bytes, size * m->bytes, &grid);
            }
        }
    }
}

/* Short lines are not worth finding one by one, and those of a transposed matrix share their cache lines. */
static bool suits_grid(const mover *m, int64_t size) {
    if (m->direction == WN_WRITE || !is_lane(m->bytes) || !wn_lines_are_alike(m->layout, m->ndim))
        return false;
    return size < GRID_LINE || llabs(m->layout->strides[m->ndim - 1]) * m->width >= WN_CACHE_LINE;
}

static void move_rows(const mover *m, int64_t first, int64_t count, char *buffer) {
    int64_t size = m->layout->shape[m->ndim - 1];
    if (count > 2 * size && suits_grid(m, size)) {
        int64_t top = wn_ceil_div(first, size), head = top * size - first;
        int64_t lines = (count - head) / size, done = head + lines * size;
        move_by_lines(m, first, head, buffer);
        move_grid(m, top, lines, advance(m->direction, buffer, head * m->bytes));
        move_by_lines(m, first + done, count - done, advance(m->direction, buffer, done * m->bytes));
    } else if (count > 2 * size && size < SHORT_LINE) {
        move_by_addresses(m, first, count, buffer);
    } else {
        move_by_lines(m, first, count, buffer);
    }
}

/* Only reads transpose, because writes must keep their order. */
static void read_slabs(const wn_iterator *iterator, int64_t first, int64_t count, char *buffer) {
    int64_t slab = iterator->slab, size = iterator->array.layout.shape[iterator->crosswise];
    int width = wn_width(iterator->array.dtype);
    for (int64_t at = first, end = first + count, n; at < end; at += n, buffer += n * width) {
        int64_t slabs = wn_min((end - at) / slab, size - at / slab % size);
        if (at % slab == 0 && slabs > 0) {
            n = slabs * slab;
            wn_move_slabs(iterator, at, slabs, WN_READ, buffer, false);
        } else {
            n = wn_min(slab - at % slab, end - at);
            wn_iterator_move(iterator, at, n, WN_READ, buffer);
        }
    }
}

static void move_within_run(const mover *m, int64_t first, int64_t count, char *buffer) {
    wn_line line;
    wn_line_at(&line, m->layout, m->layout->ndim, first);
    move_run(m, element(m, line.address), count * m->width, buffer);
}

void wn_iterator_move(const wn_iterator *iterator, int64_t first, int64_t count, wn_direction direction,
                      char *buffer) {
    const wn_layout *layout = &iterator->array.layout;
    int width = wn_width(iterator->array.dtype);
    int64_t run = iterator->run;
    mover m = {iterator, layout, direction, width, layout->ndim - (run > 1), run * width};
    if (count == 0) return;
    if (reads(direction) && iterator->slab && count >= wn_max(2 * iterator->slab, LEAST_TRANSPOSED)) {
        read_slabs(iterator, first, count, buffer);
    } else if (iterator->is_computed) {
        wn_compute_range(iterator, first, count, buffer);
    } else if (run == 1) {
        move_rows(&m, first, count, buffer);
    } else if (m.ndim == 0) {
        move_run(&m, element(&m, layout->offset + first), count * width, buffer);
    } else {
        int64_t top = wn_ceil_div(first, run), head = wn_min(top * run - first, count);
        int64_t rows = (count - head) / run, done = head + rows * run;
        if (head) move_within_run(&m, first, head, buffer);
        if (rows) move_rows(&m, top, rows, advance(direction, buffer, head * width));
        if (done < count)
            move_within_run(&m, first + done, count - done, advance(direction, buffer, done * width));
    }
}

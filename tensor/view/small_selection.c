/* An index is a list of positions, and a mask becomes one. Rows are then found as positions on one line. */
#include "view/small_selection.h"

#include "view/indexer.h"

/* Where the general path starts to win. */
enum { MOST_POSITIONS = WN_SMALL_POSITIONS, MOST_ELEMENTS = 256, MOST_ROWS = 32, MOST_ROW_BYTES = 4096 };

typedef wn_small_line line;

static bool is_on_host(const wn_tensor *x) {
    return wn_backend_of(x)->is_host;
}

/* offset + sum of strides[d] * i[d], for each position i in row-major order. */
static void list_sums(int64_t *sums, int64_t offset, int ndim, const int64_t *shape, const int64_t *strides) {
    sums[0] = offset;
    for (int64_t d = ndim - 1, count = 1; d >= 0; count *= shape[d--]) {
        for (int64_t i = count; i < count * shape[d]; i++) sums[i] = sums[i - count] + strides[d];
    }
}

static void list_addresses(line *positions, const wn_layout *layout, int dims) {
    int64_t entries[MOST_POSITIONS];
    list_sums(positions->addresses, 0, dims, layout->shape, layout->strides);
    for (const wn_term *term = layout->terms; term < layout->terms + layout->term_count; term++) {
        list_sums(entries, term->offset, dims, layout->shape, term->strides);
        for (int64_t i = 0; i < positions->size; i++)
            positions->addresses[i] += term->scale * wn_packed_entry(&term->map, entries[i]);
    }
    positions->listed.data = positions->addresses;
    positions->listed.bits = 64;
}

/* The first `dims` dimensions of a tensor that is not empty. False if they would need too long a list, or a
 * search of a bitmap for each position. */
WN_SHARED bool open_line(line *positions, const wn_tensor *x, int dims) {
    const wn_layout *layout = wn_layout_of(x);
    const wn_term *term = layout->terms;
    int64_t width = wn_width(x->array.dtype), stride = dims ? layout->strides[dims - 1] : 0, size = 1;
    bool is_straight = layout->term_count == 0;
    for (int d = dims - 1; d >= 0; size *= layout->shape[d--])
        is_straight &= layout->strides[d] == stride * size;
    positions->data = x->array.data + layout->offset * width;
    positions->size = size;
    positions->step = stride * width;
    positions->map = NULL;
    if (is_straight) return true;
    for (int t = 0; t < layout->term_count; t++) {
        if (term[t].map.encoding != WN_PACKED) return false;
    }
    if (dims == 1 && layout->term_count == 1) {
        positions->map = &term->map;
        positions->entry = term->offset;
        positions->entry_step = term->strides[0];
        positions->scale = term->scale * width;
        return true;
    }
    if (size > MOST_POSITIONS) return false;
    list_addresses(positions, layout, dims);
    positions->map = &positions->listed;
    positions->step = positions->entry = 0;
    positions->entry_step = 1;
    positions->scale = width;
    return true;
}

typedef enum action { FIND, READ, FILL } action;

/* FIND lists the positions of the elements that have any of the `bits`, and gives their number. READ copies
 * the rows at `positions` to `buffer`, and gives -1 for a bad one. FILL writes the buffer to each. */
typedef struct request {
    int64_t *positions;
    int64_t count;
    char *buffer;
    uint64_t bits;
} request;

WN_SHARED int64_t serve_as(action what, const line *indices, request r, size_t bytes, bool is_mapped) {
    char *data = indices->data;
    int64_t size = indices->size, step = indices->step, found = 0;
    wn_map map;
    int64_t entry = 0, entry_step = 0, scale = 0;
    if (is_mapped) {
        map.data = indices->map->data, map.bits = indices->map->bits;
        entry = indices->entry, entry_step = indices->entry_step, scale = indices->scale;
    }
#pragma GCC unroll 2
    for (int64_t i = 0; i < r.count; i++) {
        uint64_t position = what == FIND ? (uint64_t)i : (uint64_t)r.positions[i] - 1;
        if (what == READ && __builtin_expect(position >= (uint64_t)size, 0)) {
            position = (uint64_t)wn_from_position(r.positions[i], size);
            if (position >= (uint64_t)size) return -1;
        }
        int64_t offset = (int64_t)position * step;
        if (is_mapped) offset += scale * wn_packed_entry(&map, entry + (int64_t)position * entry_step);
        if (what == READ) memcpy(r.buffer + (size_t)i * bytes, data + offset, bytes);
        if (what == FILL) memcpy(data + offset, r.buffer, bytes);
        if (what != FIND) continue;
        uint64_t value = 0;
        memcpy(&value, data + offset, bytes);
        r.positions[found] = i + 1;
        found += (value & r.bits) != 0;
    }
    return found;
}

WN_SHARED int64_t serve_sized(action what, const line *positions, request r, size_t bytes) {
    return positions->map ? serve_as(what, positions, r, bytes, true)
                          : serve_as(what, positions, r, bytes, false);
}

/* Constant sizes make each move one instruction. Only READ takes rows of other sizes. */
WN_SHARED int64_t serve(action what, const line *positions, request r, int64_t bytes) {
    switch (bytes) {
    case 1: return serve_sized(what, positions, r, 1);
    case 2: return serve_sized(what, positions, r, 2);
    case 4: return serve_sized(what, positions, r, 4);
    default: break;
    }
    return what != READ || bytes == 8 ? serve_sized(what, positions, r, 8)
                                      : serve_sized(what, positions, r, (size_t)bytes);
}

/* Eight bytes at a time become bits, so that only the true ones cost anything. */
static int64_t find_among_bytes(int64_t *positions, const char *bytes, int64_t size) {
    int64_t found = 0;
    for (int64_t first = 0; first < size; first += 64) {
        uint64_t bits = 0, eight;
        int64_t i = 0, count = wn_min(64, size - first);
        for (; i + 8 <= count; i += 8) {
            memcpy(&eight, bytes + first + i, sizeof eight);
            bits |= wn_nonzero_bytes(eight) << i;
        }
        for (; i < count; i++) bits |= (uint64_t)(bytes[first + i] != 0) << i;
        for (; bits; bits &= bits - 1) positions[found++] = first + 1 + __builtin_ctzll(bits);
    }
    return found;
}

/* The positions, from 1, of the elements that are not zero, and their number; or -1. */
static int64_t find_positions(int64_t positions[MOST_POSITIONS], const wn_tensor *x) {
    int64_t size = wn_layout_numel(wn_layout_of(x));
    line indices;
    if (!is_on_host(x) || size == 0 || size > MOST_POSITIONS || !open_line(&indices, x, x->array.layout.ndim))
        return -1;
    int width = wn_width(x->array.dtype);
    if (width == 1 && indices.step == 1 && !indices.map)
        return find_among_bytes(positions, indices.data, size);
    return serve(FIND, &indices, (request){positions, size, NULL, wn_significant_bits(x->array.dtype)},
                 width);
}

/* The bytes in one row after `dims` dimensions if they lie side by side; else 0. */
WN_SHARED int64_t row_bytes(const wn_tensor *x, int dims) {
    const wn_layout *layout = wn_layout_of(x);
    int64_t size = 1;
    for (int d = layout->ndim - 1; d >= dims; size *= layout->shape[d--]) {
        if (layout->shape[d] != 1 && (layout->strides[d] != size || wn_layout_is_mapped(layout, d))) return 0;
    }
    return size * wn_width(x->array.dtype);
}

static wn_tensor *copy_rows(wn_context *cx, const wn_tensor *x, int dims, int64_t *positions, int64_t count) {
    const wn_layout *layout = wn_layout_of(x);
    int64_t bytes = row_bytes(x, dims), shape[WN_MAX_DIMS + 1];
    bool is_element = bytes == wn_width(x->array.dtype);
    line indices;
    if (bytes == 0 || bytes > MOST_ROW_BYTES || count > (is_element ? MOST_ELEMENTS : MOST_ROWS) ||
        !open_line(&indices, x, dims))
        return NULL;
    int ndim = 1;
    shape[0] = count;
    for (int d = dims; d < layout->ndim; d++) shape[ndim++] = layout->shape[d];
    wn_tensor *out = wn_tensor_new(cx, wn_backend_of(x), x->array.dtype, ndim, shape);
    if (!out || serve(READ, &indices, (request){positions, count, out->array.data, 0}, bytes) == 0)
        return out;
    wn_release(out);
    return NULL;
}

/* An int64 vector's positions where they lie, if they can pick among x's rows; else NULL. */
WN_SHARED int64_t *plain_positions(const wn_tensor *x, const wn_tensor *index) {
    if (!x || !index || !is_on_host(x) || !is_on_host(index) || index->array.dtype != WN_INT64) return NULL;
    const wn_layout *source = wn_layout_of(x), *list = wn_layout_of(index);
    bool is_plain = source->ndim > 0 && source->shape[0] > 0 && list->ndim == 1 && !list->term_count &&
                    list->strides[0] == 1;
    return is_plain ? (int64_t *)index->array.data + list->offset : NULL;
}

wn_tensor *wn_small_index_select(wn_context *cx, const wn_tensor *x, const wn_tensor *index) {
    int64_t *positions = plain_positions(x, index);
    return positions ? copy_rows(cx, x, 1, positions, wn_layout_of(index)->shape[0]) : NULL;
}

WN_SHARED bool pack_as(const wn_map *map, const int64_t *positions, size_t bytes) {
    char *entries = map->data;
    uint64_t limit = (uint64_t)map->limit;
#pragma GCC unroll 2
    for (int64_t i = 0, count = map->length; i < count; i++) {
        uint64_t position = (uint64_t)positions[i] - 1;
        if (__builtin_expect(position >= limit, 0)) return false;
        memcpy(entries + (size_t)i * bytes, &position, bytes);
    }
    *map->spoiled = 0;
    return true;
}

/* False unless all are positive and in range. */
static bool pack_positions(const wn_map *map, const int64_t *positions) {
    switch (map->bits) {
    case 8: return pack_as(map, positions, 1);
    case 16: return pack_as(map, positions, 2);
    default: return map->bits == 32 && pack_as(map, positions, 4);
    }
}

wn_tensor *wn_small_view(wn_context *cx, const wn_tensor *x, const wn_tensor *index) {
    const int64_t *positions = plain_positions(x, index);
    if (!positions || wn_layout_of(x)->term_count) return NULL;
    int64_t count = wn_layout_of(index)->shape[0], size = wn_layout_of(x)->shape[0],
            row = wn_layout_numel(wn_layout_of(x)) / size;
    if (count < 2 || count > MOST_ELEMENTS || size < 2 || row == 0 || row > WN_MAX_ELEMENTS / MOST_ELEMENTS)
        return NULL;
    wn_map map;
    if (!wn_map_new(cx, wn_backend_of(x), &map, count, size, wn_bits_for(size))) return NULL;
    wn_layout layout;
    wn_layout_copy(&layout, wn_layout_of(x));
    wn_term *term = &layout.terms[layout.term_count++];
    term->map = map, term->scale = layout.strides[0], term->offset = 0;
    for (int d = 0; d < layout.ndim; d++) term->strides[d] = d == 0;
    layout.shape[0] = count, layout.strides[0] = 0;
    wn_tensor *view = pack_positions(&map, positions) ? wn_tensor_view(cx, x, &layout, true) : NULL;
    wn_map_release(&map);
    if (view) wn_mark_selection(view);
    return view;
}

wn_tensor *wn_small_masked_select(wn_context *cx, const wn_tensor *x, const wn_tensor *mask) {
    int64_t positions[MOST_POSITIONS], count = is_on_host(x) ? find_positions(positions, mask) : -1;
    return count < 0 ? NULL : copy_rows(cx, x, mask->array.layout.ndim, positions, count);
}

bool wn_prepare_small_fill(wn_small_fill *fill, const wn_tensor *x, const wn_tensor *mask, wn_cell value) {
    int dims = mask->array.layout.ndim;
    if (!is_on_host(x) || dims != x->array.layout.ndim) return false;
    fill->value = value;
    fill->width = wn_width(x->array.dtype);
    fill->count = find_positions(fill->positions, mask);
    return fill->count >= 0 && open_line(&fill->target, x, dims);
}

bool wn_store_small_fill(wn_context *cx, const void *job) {
    (void)cx;
    wn_small_fill *fill = (wn_small_fill *)job;
    serve(FILL, &fill->target, (request){fill->positions, fill->count, (char *)&fill->value, 0}, fill->width);
    return true;
}

int wn_small_nonzero(wn_context *cx, const wn_tensor *x, wn_tensor **vectors) {
    const wn_layout *layout = wn_layout_of(x);
    int64_t positions[MOST_POSITIONS], count = layout->ndim ? find_positions(positions, x) : -1;
    for (int d = layout->ndim - 1; d >= 0 && count >= 0; d--) {
        vectors[d] = wn_tensor_new(cx, wn_backend_of(x), WN_INT64, 1, &count);
        if (!vectors[d]) {
            while (++d < layout->ndim) wn_release(vectors[d]);
            return 0;
        }
        int64_t *coordinates = (int64_t *)vectors[d]->array.data;
        if (d == 0) memcpy(coordinates, positions, (size_t)count * sizeof *positions);
        for (int64_t i = 0; d > 0 && i < count; i++) {
            /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): `count` are set */
            uint32_t position = (uint32_t)positions[i] - 1, size = (uint32_t)layout->shape[d];
            coordinates[i] = position % size + 1;
            positions[i] = position / size + 1;
        }
    }
    return count < 0 ? 0 : layout->ndim;
}

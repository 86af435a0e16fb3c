/* Reading through a chain. Its entries are two rounds of addresses. Where the first layout takes long runs or
 * a dense mask of the second, elements are read through the second with no addresses at all. */
#include "core/chain.h"

#include "cpu/iterator/kernels/maps.h"
#include "cpu/iterator/lines.h"
#include "cpu/select/kernels/bits.h"

enum {
    LONG_RUN = 64,
    /* With one element in so many selected, reading them all beats working out each address. */
    DENSE = 6
};

void wn_chain_decode(int64_t *entries, const wn_map *map, int64_t first, int64_t count) {
    const wn_chain *chain = map->data;
    int64_t positions[WN_TILE];
    wn_addresses(positions, &chain->first, chain->first.ndim, first, count);
    wn_addresses_of(entries, &chain->second, chain->second.ndim, positions, count);
}

void wn_chain_look_up(int64_t *ks, const wn_map *map, int64_t count) {
    const wn_chain *chain = map->data;
    int64_t positions[WN_TILE];
    wn_addresses_of(positions, &chain->first, chain->first.ndim, ks, count);
    wn_addresses_of(ks, &chain->second, chain->second.ndim, positions, count);
}

static void read_runs(const wn_iterator *second, const wn_layout *runs, int64_t first, int64_t count,
                      char *to) {
    for (int64_t end = first + count, n; first < end; first += n, to += n * wn_width(second->array.dtype)) {
        wn_line line;
        wn_line_at(&line, runs, runs->ndim, first);
        n = wn_min(line.count, end - first);
        wn_iterator_move(second, line.address, n, WN_READ, to);
    }
}

void wn_read_selected(const wn_iterator *whole, int64_t shift, const wn_map *bitmap, int64_t first,
                      int64_t count, char *to) {
    _Alignas(64) char panel[WN_PANEL_BYTES];
    int width = wn_width(whole->array.dtype);
    for (int64_t end = first + count, n; first < end; first += n, to += n * width) {
        int64_t start = wn_maps()->entry(bitmap, first), origin = start / WN_BLOCK_BITS * WN_BLOCK_BITS;
        wn_map part = *bitmap;
        part.data = (uint64_t *)bitmap->data + origin / 64;
        part.ranks += origin / WN_BLOCK_BITS;
        part.limit = wn_min(WN_PANEL_BYTES / width, bitmap->limit - origin);
        n = wn_min(wn_set_bits(&part), end) - first;
        int64_t from = start & -64, stop = origin + part.limit;
        if (first + n == end) stop = wn_min(stop, (wn_maps()->entry(bitmap, end - 1) | 63) + 1);
        wn_iterator_move(whole, shift + from, stop - from, WN_READ, panel + (from - origin) * width);
        wn_bits()->compress(to, panel, (wn_bit_span){&part, start - origin, n}, width);
    }
}

static bool is_dense_mask(const wn_layout *layout) {
    const wn_term *term = layout->terms;
    return layout->ndim == 1 && layout->term_count == 1 && term->map.encoding == WN_BITMAP &&
           layout->strides[0] == 0 && term->scale == 1 && term->strides[0] == 1 &&
           term->map.length * DENSE >= term->map.limit;
}

bool wn_read_chained(const wn_array *array, int64_t address, const wn_term *term, int64_t first,
                     int64_t count, char *to) {
    const wn_chain *chain = term->map.data;
    const wn_layout *outer = &chain->first;
    int last = outer->ndim - 1;
    bool has_runs =
        outer->strides[last] == 1 && outer->shape[last] >= LONG_RUN && !wn_layout_is_mapped(outer, last);
    if (count < LONG_RUN || (!has_runs && !is_dense_mask(outer))) return false;
    wn_array elements = {.data = array->data, .dtype = array->dtype};
    wn_layout *layout = &elements.layout;
    wn_layout_copy(layout, &chain->second);
    layout->offset = address + layout->offset * term->scale;
    for (int d = 0; d < layout->ndim; d++) layout->strides[d] *= term->scale;
    for (int t = 0; t < layout->term_count; t++) layout->terms[t].scale *= term->scale;
    wn_iterator second;
    wn_iterator_open(&second, &elements);
    if (has_runs) {
        read_runs(&second, outer, first, count, to);
    } else {
        wn_read_selected(&second, outer->offset, &outer->terms[0].map, outer->terms[0].offset + first, count,
                         to);
    }
    return true;
}

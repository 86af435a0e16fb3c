/* Finding a strip's blocks. A float32 leaf whose blocks each lie on one line is read where it is, indexed
 * rows included. Any other is first copied into a tile. */
#include "cpu/lazy/fuse.h"

#include "cpu/iterator/kernels/widths.h"
#include "cpu/iterator/lines.h"
#include "cpu/lazy/program.h"

enum { MOST_BLOCKS = WN_TILE / WN_FUSED_BLOCK + WN_FUSED_AHEAD };

/* By way of integers, since the blocks to prefetch may lie outside the array. */
static const float *element(const void *data, int64_t address) {
    return (const float *)((uintptr_t)data + (uintptr_t)address * sizeof(float));
}

static void list_even_blocks(wn_fused_leaf *found, const void *first, int64_t step) {
    for (int64_t b = 0; b < MOST_BLOCKS; b++) found->blocks[b] = element(first, b * step);
}

/* Rows of `length` elements at the addresses, from `column` of the first. Past the last, that one is listed
 * again. */
static void list_row_blocks(wn_fused_leaf *found, const wn_array *leaf, const int64_t *addresses,
                            int64_t rows, int64_t length, int64_t column) {
    int64_t stride = leaf->layout.strides[leaf->layout.ndim - 1];
    for (int64_t b = 0, row = 0; b < MOST_BLOCKS; b++) {
        found->blocks[b] = element(leaf->data, addresses[row] + column * stride);
        column += WN_FUSED_BLOCK;
        if (column == length) column = 0, row += row + 1 < rows;
    }
}

static bool find_range(wn_fused_leaf *found, const wn_iterator *leaf, int64_t first, int64_t count) {
    const wn_layout *layout = &leaf->array.layout;
    int64_t line = layout->shape[layout->ndim - 1], addresses[MOST_BLOCKS + 1];
    if (layout->ndim > 1 && line % WN_FUSED_BLOCK == 0 && first % WN_FUSED_BLOCK == 0) {
        int64_t top = first / line,
                end = wn_min(leaf->length, first + count + WN_FUSED_AHEAD * WN_FUSED_BLOCK);
        int64_t rows = wn_ceil_div(end, line) - top;
        wn_addresses(addresses, layout, layout->ndim - 1, top, rows);
        list_row_blocks(found, &leaf->array, addresses, rows, line, first - top * line);
        return true;
    }
    if (layout->ndim > 1 && first % line + count > line) return false;
    if (layout->ndim == 1 && layout->term_count == 0) {
        addresses[0] = layout->offset + first * layout->strides[0];
    } else {
        wn_iterator_addresses(leaf, first, 1, addresses);
    }
    list_even_blocks(found, (const float *)leaf->array.data + addresses[0],
                     layout->strides[layout->ndim - 1] * WN_FUSED_BLOCK);
    return true;
}

static bool find_pieces(wn_fused_leaf *found, const wn_iterator *leaf, wn_pieces pieces) {
    const wn_layout *layout = &leaf->array.layout;
    if (pieces.length % WN_FUSED_BLOCK != 0 || !wn_pieces_stay_on_lines(layout, pieces)) return false;
    int64_t rows = wn_min(MOST_BLOCKS, pieces.count + pieces.ahead), positions[MOST_BLOCKS],
            addresses[MOST_BLOCKS];
    memcpy(positions, pieces.firsts, (size_t)rows * sizeof *positions);
    wn_addresses_of(addresses, layout, layout->ndim, positions, rows);
    list_row_blocks(found, &leaf->array, addresses, rows, pieces.length, 0);
    return true;
}

bool wn_repeats_in_blocks(const wn_iterator *leaf) {
    const wn_layout *layout = &leaf->array.layout;
    int last = layout->ndim - 1;
    return leaf->array.dtype == WN_FLOAT32 && wn_has_plain_lines(layout) && layout->strides[last] == 0 &&
           (last == 0 || layout->shape[last] % WN_FUSED_BLOCK == 0);
}

static bool find_blocks(wn_fused_leaf *found, const wn_iterator *leaf, bool repeats, const wn_strip *where) {
    if (!repeats && (leaf->array.dtype != WN_FLOAT32 || leaf->run == 1)) return false;
    return where->pieces.firsts ? find_pieces(found, leaf, where->pieces)
                                : find_range(found, leaf, where->first, where->count);
}

static void copy_blocks(wn_fused_leaf *found, const wn_iterator *leaf, const wn_strip *where, float *tile) {
    if (where->pieces.firsts) {
        wn_iterator_gather(leaf, where->pieces, WN_FLOAT32, tile);
    } else if (leaf->array.dtype == WN_FLOAT32) {
        wn_iterator_fetch_ahead(leaf, where->first, where->count, tile);
    } else {
        wn_iterator_fetch(leaf, where->first, where->count, WN_FLOAT32, tile);
    }
    list_even_blocks(found, tile, WN_FUSED_BLOCK);
}

bool wn_run_fused(const wn_fused *code, const wn_iterator *leaves, const wn_strip *where, wn_dtype dtype,
                  void *to, wn_totals *totals) {
    _Alignas(64) float tiles[WN_FUSED_LEAVES + 1][WN_TILE];
    wn_fused_leaf found[WN_FUSED_LEAVES];
    for (int k = 0; k < code->leaf_count; k++) {
        bool is_found = find_blocks(&found[k], &leaves[k], code->repeats[k], where);
        found[k].prefetches =
            is_found && (!code->repeats[k] || where->pieces.firsts || leaves[k].array.layout.term_count);
        if (!is_found && code->repeats[k]) return false;
        if (!is_found) copy_blocks(&found[k], &leaves[k], where, tiles[k + 1]);
    }
    float *out = dtype == WN_FLOAT32 ? to : tiles[0];
    WN_CHOSEN(wn_fused_portable, wn_fused_avx2)->run(code, found, where->count / WN_FUSED_BLOCK, out, totals);
    if (out != to) wn_cast(to, dtype, out, WN_FLOAT32, where->count);
    return true;
}

/* So many that the leaves together make WN_STRIPES runs of addresses; 0 if some leaf is no run or element. */
static int stripes_for(const wn_fused *code, const wn_iterator *leaves) {
    int runs = 0;
    for (int k = 0; k < code->leaf_count; k++) {
        const wn_array *leaf = &leaves[k].array;
        if (leaf->dtype != WN_FLOAT32 || leaf->layout.ndim > 1 || leaf->layout.term_count ||
            !wn_has_plain_lines(&leaf->layout))
            return 0;
        runs += !code->repeats[k];
    }
    return (int)wn_max(1, WN_STRIPES / wn_max(1, runs));
}

int64_t wn_sum_stripes(const wn_fused *code, const wn_iterator *leaves, int64_t first, int64_t count,
                       wn_totals *totals) {
    enum { BLOCKS = WN_TILE / WN_FUSED_BLOCK };
    int64_t stripes = stripes_for(code, leaves), step = stripes ? WN_TILE / stripes : 0,
            gap = count / WN_TILE * step;
    if (gap * (int64_t)sizeof(float) < WN_STRIPE_GAP) return 0;
    wn_fused_leaf found[WN_FUSED_LEAVES];
    for (int k = 0; k < code->leaf_count; k++) {
        const wn_array *leaf = &leaves[k].array;
        found[k].prefetches = false;
        for (int64_t b = 0; b < BLOCKS; b++) {
            int64_t position = first + b % stripes * gap + b / stripes * WN_FUSED_BLOCK;
            found[k].blocks[b] =
                element(leaf->data, leaf->layout.offset + position * leaf->layout.strides[0]);
        }
    }
    for (int64_t done = 0; done < gap; done += step) {
        WN_CHOSEN(wn_fused_portable, wn_fused_avx2)->run(code, found, BLOCKS, NULL, totals);
        for (int k = 0; k < code->leaf_count; k++) {
            for (int64_t b = 0; !code->repeats[k] && b < BLOCKS; b++)
                found[k].blocks[b] = element(found[k].blocks[b], step);
        }
    }
    return gap * stripes;
}

/* Finding a strip's blocks. A float32 leaf whose blocks each lie on one line is read where it is, indexed
 * rows included. Any other is first copied into a tile. */
#include "cpu/lazy/fuse.h"

#include "cpu/iterator/kernels/widths.h"
#include "cpu/lazy/program.h"

enum { TILE_BLOCKS = WN_TILE / WN_FUSED_BLOCK };

static const wn_fused_kernels *kernels(void) {
    return WN_CHOSEN(wn_fused_portable, wn_fused_avx2);
}

static bool has_block_layout(const wn_iterator *leaf) {
    const wn_layout *layout = &leaf->array.layout;
    const wn_map *map = &layout->terms[0].map;
    if (leaf->array.dtype != WN_FLOAT32 || !wn_has_plain_lines(layout) || layout->ndim > WN_BLOCK_DIMS)
        return false;
    if (layout->ndim > 1 && layout->shape[layout->ndim - 1] % WN_FUSED_BLOCK != 0) return false;
    return layout->term_count == 0 ||
           (layout->term_count == 1 && map->encoding == WN_PACKED && map->bits >= 8);
}

static wn_block_dim dim_of(int64_t size, int64_t stride, int64_t entry_stride) {
    int shift = size & (size - 1) ? -1 : __builtin_ctzll((uint64_t)size);
    return (wn_block_dim){size, stride, entry_stride, shift, 1 / (double)size};
}

bool wn_lay_out_blocks(wn_block_layout *blocks, const wn_iterator *leaf) {
    const wn_layout *layout = &leaf->array.layout;
    *blocks = (wn_block_layout){0};
    if (!has_block_layout(leaf)) return false;
    blocks->data = (const float *)leaf->array.data + layout->offset;
    const wn_term *term = layout->term_count ? layout->terms : NULL;
    if (term) {
        blocks->entry_width = term->map.bits / 8;
        blocks->entries = (const char *)term->map.data + term->offset * blocks->entry_width;
        blocks->scale = term->scale;
    }
    int last = layout->ndim - 1;
    blocks->outer = (int)wn_max(last, 1);
    blocks->dims[0] =
        dim_of(wn_ceil_div(layout->shape[last], WN_FUSED_BLOCK), layout->strides[last] * WN_FUSED_BLOCK, 0);
    blocks->dims[1] = dim_of(1, 0, 0);
    for (int d = 0; d < last; d++)
        blocks->dims[last - d] = dim_of(layout->shape[d], layout->strides[d], term ? term->strides[d] : 0);
    return layout->strides[layout->ndim - 1] == 0;
}

bool wn_all_in_place(const wn_fused *code) {
    for (int k = 0; k < code->leaf_count; k++) {
        if (!code->layouts[k].data) return false;
    }
    return true;
}

static void list_even_blocks(wn_fused_leaf *found, const float *first, int64_t step) {
    found->layout = NULL;
    for (int64_t b = 0; b < TILE_BLOCKS; b++)
        found->blocks[b] = (const float *)((uintptr_t)first + (uintptr_t)(b * step) * sizeof(float));
}

/* For a leaf that has no block layout, or a strip that does not start with a block. */
static bool list_blocks(wn_fused_leaf *found, const wn_iterator *leaf, bool repeats, const wn_strip *where,
                        float *tile) {
    const float *window =
        where->pieces.firsts ? NULL : wn_iterator_window(leaf, where->first, where->count, WN_FLOAT32);
    if (repeats && leaf->array.layout.ndim > 1) return false;
    if (repeats) {
        wn_iterator_fetch(leaf, 0, 1, WN_FLOAT32, tile);
    } else if (where->pieces.firsts) {
        wn_iterator_gather(leaf, where->pieces, WN_FLOAT32, tile);
    } else if (leaf->array.dtype != WN_FLOAT32) {
        wn_iterator_fetch(leaf, where->first, where->count, WN_FLOAT32, tile);
    } else if (!window) {
        wn_iterator_fetch_ahead(leaf, where->first, where->count, tile);
    }
    list_even_blocks(found, window ? window : tile, repeats ? 0 : WN_FUSED_BLOCK);
    return true;
}

/* False unless the pieces are whole blocks. Past the last piece, its last block is listed again. */
static bool number_blocks(int64_t numbers[WN_LISTED_BLOCKS], wn_pieces pieces, int64_t last_block) {
    int64_t strays = pieces.length, each = pieces.length / WN_FUSED_BLOCK, listed = 0;
    for (int64_t i = 0; i < pieces.count; i++) strays |= pieces.firsts[i];
    if (strays % WN_FUSED_BLOCK != 0) return false;
    for (int64_t i = 0; i < pieces.count + pieces.ahead && listed < WN_LISTED_BLOCKS; i++) {
        for (int64_t b = 0; b < each && listed < WN_LISTED_BLOCKS; b++)
            numbers[listed++] = wn_min(pieces.firsts[i] / WN_FUSED_BLOCK + b, last_block);
    }
    for (; listed < WN_LISTED_BLOCKS; listed++) numbers[listed] = listed ? numbers[listed - 1] : 0;
    return true;
}

static wn_fused_job job_for(const wn_iterator *leaves, int64_t first, int64_t count) {
    return (wn_fused_job){.first = first / WN_FUSED_BLOCK,
                          .count = count / WN_FUSED_BLOCK,
                          .last = leaves->length / WN_FUSED_BLOCK - 1,
                          .period = count / WN_FUSED_BLOCK};
}

bool wn_run_fused(const wn_fused *code, const wn_iterator *leaves, const wn_strip *where, wn_dtype dtype,
                  void *to, wn_totals *totals) {
    _Alignas(64) float tiles[WN_FUSED_LEAVES + 1][WN_TILE];
    int64_t numbers[WN_LISTED_BLOCKS];
    wn_fused_leaf found[WN_FUSED_LEAVES];
    wn_fused_job job = job_for(leaves, where->first, where->count);
    bool is_aligned = where->pieces.firsts ? number_blocks(numbers, where->pieces, job.last)
                                           : where->first % WN_FUSED_BLOCK == 0;
    for (int k = 0; k < code->leaf_count; k++) {
        found[k].layout = &code->layouts[k];
        if (is_aligned && code->layouts[k].data) continue;
        if (!list_blocks(&found[k], &leaves[k], code->repeats[k], where, tiles[k + 1])) return false;
    }
    double sum = 0;
    job.listed = where->pieces.firsts ? numbers : NULL;
    job.out = dtype == WN_FLOAT32 ? to : tiles[0];
    job.sums = to ? NULL : &sum;
    totals->true_count += kernels()->run(code, found, &job);
    totals->sum += sum;
    if (job.out != to) wn_cast(to, dtype, job.out, WN_FLOAT32, where->count);
    return true;
}

int64_t wn_add_up_in_place(const wn_fused *code, const wn_iterator *leaves, int64_t first, int64_t rows,
                           int64_t width, double *row_sums, float *column_sums) {
    wn_fused_leaf found[WN_FUSED_LEAVES];
    for (int k = 0; k < code->leaf_count; k++) found[k].layout = &code->layouts[k];
    wn_fused_job job = job_for(leaves, first, rows * width);
    job.period = width / WN_FUSED_BLOCK;
    job.sums = row_sums;
    job.out = column_sums;
    return kernels()->run(code, found, &job);
}

/* So many that the leaves together make WN_STRIPES runs of addresses; 0 if some leaf is no run or element. */
static int stripes_for(const wn_fused *code, const wn_iterator *leaves) {
    int runs = 0;
    for (int k = 0; k < code->leaf_count; k++) {
        if (!code->layouts[k].data || code->layouts[k].entries || leaves[k].array.layout.ndim > 1) return 0;
        runs += !code->repeats[k];
    }
    return (int)wn_max(1, WN_STRIPES / wn_max(1, runs));
}

int64_t wn_sum_stripes(const wn_fused *code, const wn_iterator *leaves, int64_t first, int64_t count,
                       wn_totals *totals) {
    int64_t stripes = stripes_for(code, leaves), step = stripes ? WN_TILE / stripes : 0,
            gap = count / WN_TILE * step;
    if (gap * (int64_t)sizeof(float) < WN_STRIPE_GAP) return 0;
    wn_fused_leaf found[WN_FUSED_LEAVES];
    for (int k = 0; k < code->leaf_count; k++) {
        found[k].layout = NULL;
        for (int64_t b = 0; b < TILE_BLOCKS; b++) {
            int64_t position = first + b % stripes * gap + b / stripes * WN_FUSED_BLOCK;
            found[k].blocks[b] = code->layouts[k].data + (code->repeats[k] ? 0 : position);
        }
    }
    double sum;
    const wn_fused_job job = {.count = TILE_BLOCKS, .period = TILE_BLOCKS, .sums = &sum};
    for (int64_t done = 0; done < gap; done += step) {
        totals->true_count += kernels()->run(code, found, &job);
        totals->sum += sum;
        for (int k = 0; k < code->leaf_count; k++) {
            for (int64_t b = 0; !code->repeats[k] && b < TILE_BLOCKS; b++) found[k].blocks[b] += step;
        }
    }
    return gap * stripes;
}

/* A warp lists one block of bits, where its rank says. */
#include "select/listing.cuh"

#include "common/warp.cuh"

namespace {

/* Fewer positions are searched for sooner than a kernel is launched. */
constexpr int64_t WORTH_A_LAUNCH = 1 << 12;

/* A search costs as much as listing this many entries. */
constexpr int64_t SEARCH_COST = 8;

__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS) list_entries(uint32_t *out, wn_map map) {
    __shared__ uint16_t lists[WARPS][WN_BLOCK_BITS];
    uint16_t *positions = lists[threadIdx.x / WARP];
    for (int64_t b = thread_index() / WARP; b < wn_bitmap_blocks(map.limit); b += thread_count() / WARP) {
        BitBlock block(map, b);
        block.list(positions);
        for (int k = lane_index(), kept = block.kept(map.length); k < kept; k += WARP)
            out[block.rank + k] = b * WN_BLOCK_BITS + positions[k];
    }
    for (int64_t k = bitmap_total(map) + thread_index(); k < map.length; k += thread_count()) out[k] = 0;
}

bool is_worth_listing(const wn_map &map, int64_t positions, int64_t least_row) {
    return map.encoding == WN_BITMAP && map.limit <= UINT32_MAX && positions >= WORTH_A_LAUNCH &&
           positions / least_row >= map.length && positions * SEARCH_COST >= map.limit / WARP;
}

} // namespace

bool Listings::replace_bitmaps(wn_context *cx, wn_array *array, int64_t least_row) {
    for (int t = 0; t < array->layout.term_count; t++) {
        wn_map &map = array->layout.terms[t].map;
        if (!is_worth_listing(map, wn_layout_numel(&array->layout), least_row)) continue;
        int at = 0;
        while (at < count && (bitmaps[at].data != map.data || bitmaps[at].length != map.length)) at++;
        if (at == MOST) continue;
        if (at == count) {
            bitmaps[count++] = map;
            if (!lists[at].reserve(cx, map.length) ||
                !launch(cx, list_entries, grid_for(wn_bitmap_blocks(map.limit) * WARP), lists[at].data, map))
                return false;
        }
        map = {nullptr, lists[at].data, nullptr, map.spoiled, map.length, map.limit, WN_PACKED, 32};
    }
    return true;
}

/* The coordinates of a bitmap's set bits, in one launch: a warp lists one block's bits, then its lanes take
 * neighbouring rows of the result. */
#include "common/addressing.cuh"
#include "common/warp.cuh"
#include "entries.cuh"

namespace {

struct Table {
    int64_t *data;
    int64_t row_stride, column_stride;
    int columns;
    Divisor sizes[WN_MAX_DIMS];
};

__device__ void put_coordinates(const Table &table, int64_t row, int64_t position) {
    int64_t *cells = table.data + row * table.row_stride;
#pragma unroll 1
    for (int d = table.columns - 1; d > 0; d--) {
        int64_t outer = table.sizes[d].quotient(position);
        cells[d * table.column_stride] = position - outer * table.sizes[d].size() + 1;
        position = outer;
    }
    cells[0] = position + 1;
}

__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    list_coordinates(const __grid_constant__ Table table, wn_map map, int64_t fill) {
    __shared__ uint16_t lists[WARPS][WN_BLOCK_BITS];
    uint16_t *positions = lists[threadIdx.x / WARP];
    for (int64_t b = thread_index() / WARP; b < wn_bitmap_blocks(map.limit); b += thread_count() / WARP) {
        BitBlock block(map, b);
        block.list(positions);
        for (int k = lane_index(); k < block.kept(map.length); k += WARP)
            put_coordinates(table, block.rank + k, b * WN_BLOCK_BITS + positions[k]);
    }
    for (int64_t row = bitmap_total(map) + thread_index(); row < map.length; row += thread_count()) {
#pragma unroll 1
        for (int d = 0; d < table.columns; d++)
            table.data[row * table.row_stride + d * table.column_stride] = fill;
    }
}

} // namespace

bool entry::coordinates(wn_context *cx, const wn_array *out, const wn_map *bitmap, const int64_t *shape,
                        int64_t fill) {
    const wn_layout &layout = out->layout;
    Table table = {
        (int64_t *)first_element(*out), layout.strides[0], layout.strides[1], (int)layout.shape[1], {}};
    for (int d = 1; d < table.columns; d++) table.sizes[d] = wn_max(1, shape[d]);
    Grid grid = grid_for(wn_bitmap_blocks(wn_max(bitmap->limit, bitmap->length)) * WARP);
    return launch(cx, list_coordinates, grid, table, *bitmap, fill);
}

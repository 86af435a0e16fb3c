/* Products of integers, and of floats where cuBLAS cannot serve: a block makes a square tile of the result
 * from tiles of the operands in shared memory. Operands are read in place, whatever their layout. */
#include "common/addressing.cuh"
#include "common/elements.cuh"
#include "matmul/product.cuh"

namespace {

constexpr int TILE = 16;

struct Sizes {
    int64_t matrices, rows, columns, depth;
};

template <class T>
__global__ void multiply_tiles(const __grid_constant__ Operand out, const __grid_constant__ Operand a,
                               const __grid_constant__ Operand b, Sizes sizes) {
    __shared__ T left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x % TILE, y = threadIdx.x / TILE;
    int64_t across = wn_ceil_div(sizes.columns, TILE), down = wn_ceil_div(sizes.rows, TILE);
    for (int64_t tile = blockIdx.x; tile < sizes.matrices * down * across; tile += gridDim.x) {
        int64_t matrix = tile / across / down, row = tile / across % down * TILE + y,
                column = tile % across * TILE + x;
        bool has_row = row < sizes.rows, has_column = column < sizes.columns;
        T sum = 0;
        for (int64_t first = 0; first < sizes.depth; first += TILE) {
            int count = (int)wn_min(TILE, sizes.depth - first);
            if (has_row && x < count)
                left[y][x] =
                    load<T>(a.source((matrix * sizes.rows + row) * sizes.depth + first + x), a.dtype);
            if (has_column && y < count)
                right[y][x] =
                    load<T>(b.source((matrix * sizes.depth + first + y) * sizes.columns + column), b.dtype);
            __syncthreads();
            for (int i = 0; i < count && has_row && has_column; i++) sum += left[y][i] * right[i][x];
            __syncthreads();
        }
        if (has_row && has_column)
            store(out.target((matrix * sizes.rows + row) * sizes.columns + column), out.dtype, sum);
    }
}

} // namespace

bool multiply_by_tiles(wn_context *cx, const Product &product) {
    Sizes sizes = {size_between(product.out.layout, 0, product.batch_dims()), product.rows(),
                   product.columns(), product.depth()};
    int64_t tiles = sizes.matrices * wn_ceil_div(sizes.rows, TILE) * wn_ceil_div(sizes.columns, TILE);
    return launch(cx, wn_is_float(product.out.dtype) ? multiply_tiles<double> : multiply_tiles<uint64_t>,
                  {dim3(wn_min(tiles, MAX_BLOCKS)), dim3(TILE * TILE)}, operand_of(product.out),
                  operand_of(product.a), operand_of(product.b), sizes);
}

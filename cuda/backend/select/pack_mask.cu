/* A mask becomes a bitmap in two launches with one grid, each block owning a stretch of the bitmap. The first
 * packs the bits and leaves each 512's count in its rank; the second turns counts into ranks, starting from
 * the totals of the stretches before. No block waits for another. A small mask is one block and one launch.
 */
#include "common/addressing.cuh"
#include "common/elements.cuh"
#include "common/warp.cuh"
#include "entries.cuh"
#include "runtime/faults.cuh"

namespace {

/* Loads that a lane has in flight. */
constexpr int DEPTH = 4;

/* Few enough that every block can add up the totals before it, and enough to fill any card. */
constexpr int64_t MAX_STRETCHES = 1024;

/* Up to 32,768 positions, a second launch would cost more than the work. */
constexpr int64_t ONE_BLOCK_STRETCH = 64;

struct Packing {
    wn_map map;
    int64_t stretch; /* in blocks of bits */
    int64_t *totals; /* one for each stretch, then whether the mask was read through a spoiled map */
    bool has_rule;
    Guard guard;

    __device__ int64_t first() const {
        return blockIdx.x * stretch;
    }

    __device__ int64_t end() const {
        return wn_min(first() + stretch, wn_bitmap_blocks(map.limit));
    }
};

/* The sum over this thread and those below it; `total` takes the whole block's. */
__device__ int64_t block_running_sum(int64_t value, int64_t *total) {
    __shared__ int64_t warp_totals[WARPS];
    value = warp_running_sum(value);
    __syncthreads();
    if (lane_index() == WARP - 1) warp_totals[threadIdx.x / WARP] = value;
    __syncthreads();
    *total = 0;
#pragma unroll 1
    for (unsigned warp = 0; warp < blockDim.x / WARP; warp++) {
        if (warp < threadIdx.x / WARP) value += warp_totals[warp];
        *total += warp_totals[warp];
    }
    return value;
}

__device__ void rank_stretch(const Packing &packing, int64_t rank, bool spoiled) {
    int64_t *ranks = packing.map.ranks, end = packing.end();
    for (int64_t first = packing.first(); first < end; first += blockDim.x) {
        int64_t block = first + threadIdx.x, count = block < end ? ranks[block] : 0, total;
        int64_t through = block_running_sum(count, &total);
        if (block < end) ranks[block] = rank + through - count;
        rank += total;
    }
    if (blockIdx.x + 1 < gridDim.x || threadIdx.x > 0) return;
    ranks[end] = rank;
    *packing.map.spoiled = (packing.has_rule && !packing.guard.admits(rank)) || spoiled;
}

/* `count` is this thread's share of the stretch's set bits. */
__device__ void finish_packing(const Packing &packing, int64_t count, bool spoiled) {
    if (gridDim.x == 1) {
        __syncthreads();
        rank_stretch(packing, 0, spoiled);
        return;
    }
    int64_t total;
    block_running_sum(count, &total);
    if (threadIdx.x > 0) return;
    packing.totals[blockIdx.x] = total;
    if (blockIdx.x == 0) packing.totals[gridDim.x] = spoiled;
}

/* Stores each lane's 16 bits and the block's count. Returns the lane's count. */
__device__ int put_block(const wn_map &map, int64_t block, unsigned bits) {
    ((uint16_t *)map.data)[block * WARP + lane_index()] = bits;
    int count = warp_sum(__popc(bits));
    if (lane_index() == 0) map.ranks[block] = count;
    return __popc(bits);
}

/* One bit for each of four bytes: the sum sets a byte's top bit unless it is zero, the product gathers them.
 */
__device__ unsigned nonzero_bytes(unsigned word) {
    unsigned tops = (((word & 0x7F7F7F7F) + 0x7F7F7F7F) | word) & 0x80808080;
    return tops * 0x00204081 >> 28;
}

__device__ unsigned tail_bits(const uint8_t *bytes, int64_t first, int64_t limit) {
    unsigned bits = 0;
#pragma unroll 1
    for (int64_t k = first; k < limit; k++) bits |= (unsigned)(bytes[k] != 0) << (k - first);
    return bits;
}

/* For dense bytes aligned to 16. */
__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    pack_bytes(const __grid_constant__ Packing packing, const uint8_t *bytes) {
    int64_t count = 0, end = packing.end(), limit = packing.map.limit;
    for (int64_t block = packing.first() + threadIdx.x / WARP * DEPTH; block < end;
         block += blockDim.x / WARP * DEPTH) {
        int64_t first = block * WN_BLOCK_BITS + lane_index() * LANE_BITS;
        uint4 loaded[DEPTH] = {};
#pragma unroll
        for (int i = 0; i < DEPTH; i++) {
            int64_t k = first + i * WN_BLOCK_BITS;
            if (block + i < end && k + LANE_BITS <= limit) loaded[i] = *(const uint4 *)(bytes + k);
        }
#pragma unroll
        for (int i = 0; i < DEPTH; i++) {
            if (block + i >= end) break;
            int64_t k = first + i * WN_BLOCK_BITS;
            unsigned bits = nonzero_bytes(loaded[i].x) | nonzero_bytes(loaded[i].y) << 4 |
                            nonzero_bytes(loaded[i].z) << 8 | nonzero_bytes(loaded[i].w) << 12;
            count +=
                put_block(packing.map, block + i, k + LANE_BITS <= limit ? bits : tail_bits(bytes, k, limit));
        }
    }
    finish_packing(packing, count, false);
}

/* For any dtype and layout: lanes read neighbouring positions and vote. A layout takes more registers. */
__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS - 1)
    pack_votes(const __grid_constant__ Packing packing, const __grid_constant__ Operand mask, Format format) {
    int64_t count = 0, end = packing.end();
    for (int64_t block = packing.first() + threadIdx.x / WARP; block < end; block += blockDim.x / WARP) {
        int64_t first = block * WN_BLOCK_BITS;
        int size = (int)wn_min(WN_BLOCK_BITS, packing.map.limit - first);
        unsigned bits = 0;
#pragma unroll 1
        for (int round = 0; round * WARP < size; round += DEPTH) {
            uint64_t loaded[DEPTH];
#pragma unroll
            for (int i = 0; i < DEPTH; i++) {
                int k = (round + i) * WARP + lane_index();
                loaded[i] = k < size ? load_bits(mask.source(first + k), format.width) : 0;
            }
#pragma unroll
            for (int i = 0; i < DEPTH; i++) {
                unsigned votes = __ballot_sync(ALL_LANES, format.is_nonzero(loaded[i]));
                if (lane_index() / 2 == round + i) bits = votes >> lane_index() % 2 * LANE_BITS & 0xFFFF;
            }
        }
        count += put_block(packing.map, block, bits);
    }
    finish_packing(packing, count, threadIdx.x == 0 && mask.addresses.is_spoiled());
}

__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    rank_blocks(const __grid_constant__ Packing packing) {
    int64_t share = 0, rank;
    for (unsigned before = threadIdx.x; before < blockIdx.x; before += blockDim.x)
        share += packing.totals[before];
    block_running_sum(share, &rank);
    rank_stretch(packing, rank, threadIdx.x == 0 && packing.totals[gridDim.x]);
}

} // namespace

cudaError_t probe_kernels() {
    cudaFuncAttributes attributes;
    return cudaFuncGetAttributes(&attributes, (const void *)rank_blocks);
}

bool entry::pack_mask(wn_context *cx, const wn_map *out, const wn_array *mask, const wn_rule *rule,
                      int64_t *count) {
    const uint8_t *bytes = wn_width(mask->dtype) == 1 ? (const uint8_t *)dense_data(*mask) : nullptr;
    bool is_wide = bytes && is_aligned(bytes, sizeof(uint4));
    int64_t blocks = wn_bitmap_blocks(out->limit), step = is_wide ? WARPS * DEPTH : WARPS;
    int64_t stretch =
        blocks <= ONE_BLOCK_STRETCH ? ONE_BLOCK_STRETCH : wn_ceil_div(blocks, MAX_STRETCHES * step) * step;
    Grid grid = {dim3(wn_max(1, wn_ceil_div(blocks, stretch))),
                 grid_for(blocks * WARP, is_wide ? DEPTH : 1).threads};

    Scratch<int64_t> totals;
    if (grid.blocks.x > 1 && !totals.reserve(cx, grid.blocks.x + 1)) return false;
    Packing packing = {*out, stretch, totals.data, rule != nullptr, {}};
    if (rule && !make_guard(cx, rule, &packing.guard)) return false;
    bool packed = is_wide ? launch(cx, pack_bytes, grid, packing, bytes)
                          : launch(cx, pack_votes, grid, packing, operand_of(*mask), Format(mask->dtype));
    if (!packed || (grid.blocks.x > 1 && !launch(cx, rank_blocks, grid, packing))) return false;
    if (count) return download(cx, count, out->ranks + blocks, sizeof *count);
    return !rule || after_guard(cx);
}

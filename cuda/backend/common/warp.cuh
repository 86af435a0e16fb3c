/* Sums across a warp, and the walk over a bitmap that gives each block of bits to one warp.
 * All 32 lanes must make each of these calls together. */
#ifndef WN_CUDA_COMMON_WARP_CUH
#define WN_CUDA_COMMON_WARP_CUH

#include "runtime/runtime.cuh"

__device__ inline int lane_index() {
    return threadIdx.x % WARP;
}

/* Any value, through a shuffle of each of its words. */
template <class T, class Move> __device__ T shuffle(T value, Move move) {
    static_assert(sizeof(T) % sizeof(unsigned) == 0);
    unsigned words[sizeof(T) / sizeof(unsigned)];
    memcpy(words, &value, sizeof value);
#pragma unroll
    for (unsigned &word : words) word = move(word);
    memcpy(&value, words, sizeof value);
    return value;
}

template <class T> __device__ T warp_sum(T value) {
#pragma unroll
    for (int step = WARP / 2; step > 0; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
}

/* The sum over this lane and those below it in its group of GROUP lanes. */
template <int GROUP = WARP, class T> __device__ T warp_running_sum(T value) {
#pragma unroll
    for (int step = 1; step < GROUP; step *= 2) {
        T below = __shfl_up_sync(ALL_LANES, value, step);
        if (lane_index() % GROUP >= step) value += below;
    }
    return value;
}

/* One load for the whole warp. */
template <class T> __device__ T warp_load(const T *address) {
    return __shfl_sync(ALL_LANES, lane_index() == 0 ? *address : T(), 0);
}

/* A lane's share of a block of a bitmap. */
enum { LANE_BITS = WN_BLOCK_BITS / WARP };

struct BitBlock {
    unsigned bits; /* this lane's */
    int before;    /* set bits of the lanes below */
    int count;     /* set bits of all lanes */
    int64_t rank;  /* set bits of earlier blocks */

    __device__ BitBlock(const wn_map &map, int64_t block) {
        bits = ((const uint16_t *)map.data)[block * WARP + lane_index()];
        rank = warp_load(map.ranks + block);
        int through = warp_running_sum(__popc(bits));
        before = through - __popc(bits);
        count = __shfl_sync(ALL_LANES, through, WARP - 1);
    }

    /* How many of its set bits come before number `length` of the whole bitmap. */
    __device__ int kept(int64_t length) const {
        return (int)wn_max(0, wn_min(count, length - rank));
    }

    /* Lists the positions of the set bits in the warp's own shared memory. */
    __device__ void list(uint16_t *positions) const {
        __syncwarp();
        int at = before;
        for (unsigned rest = bits; rest; rest &= rest - 1)
            positions[at++] = lane_index() * LANE_BITS + __ffs(rest) - 1;
        __syncwarp();
    }
};

/* The number of set bits. */
__device__ inline int64_t bitmap_total(const wn_map &map) {
    return warp_load(map.ranks + wn_bitmap_blocks(map.limit));
}

#endif

/* A block's threads form teams, each of which works on one line of elements. Neighbouring threads should read
 * neighbouring elements: they are in one team if a line's elements lie together, and else in different ones.
 * A team's shape depends on the sizes alone, so results are the same on every run and every card. */
#ifndef WN_CUDA_COMMON_TEAM_CUH
#define WN_CUDA_COMMON_TEAM_CUH

#include "common/warp.cuh"

struct Teams {
    int member_bits, team_bits; /* logarithms of the threads in a team and the teams in a block */
    bool is_along;              /* whether neighbouring threads are in one team */

    /* For `lines` lines of `length` elements, of which a member should take about `each`. */
    Teams(int64_t lines, int64_t length, bool along, int each = 8) : is_along(along) {
        constexpr int BLOCK_BITS = 8, WARP_BITS = 5;
        static_assert(1 << BLOCK_BITS == THREADS && 1 << WARP_BITS == WARP);
        int room = along ? BLOCK_BITS : BLOCK_BITS - (int)wn_min(bits_below(lines), WARP_BITS);
        member_bits = (int)wn_min(bits_below(wn_ceil_div(length, each)), room);
        team_bits = (int)wn_min(bits_below(lines), BLOCK_BITS - member_bits);
    }

    Grid grid(int64_t lines) const {
        return {dim3(wn_min(wn_ceil_div(lines, teams()), MAX_BLOCKS)), dim3(teams() * members())};
    }

    __host__ __device__ int members() const {
        return 1 << member_bits;
    }

    __host__ __device__ int teams() const {
        return 1 << team_bits;
    }

    __device__ int member() const {
        return is_along ? threadIdx.x & (members() - 1) : threadIdx.x >> team_bits;
    }

    __device__ int team() const {
        return is_along ? threadIdx.x >> member_bits : threadIdx.x & (teams() - 1);
    }

    /* Gives every member the merger of all their values. The whole block must call it together. */
    template <class T, class Merge> __device__ T merge(T value, Merge merge_two) const {
        if (member_bits == 0) return value;
        return is_along ? merge_along(value, merge_two) : merge_across(value, merge_two);
    }

  private:
    /* By shuffles within each warp, and then over the team's warps in order. */
    template <class T, class Merge> __device__ T merge_along(T value, Merge merge_two) const {
        __shared__ T of_warps[WARPS];
        unsigned lanes = blockDim.x < WARP ? (1U << blockDim.x) - 1 : ALL_LANES;
        int width = min(members(), WARP);
#pragma unroll 1
        for (int half = width / 2; half > 0; half /= 2)
            value = merge_two(value, shuffle(value, [&](unsigned word) {
                                  return __shfl_down_sync(lanes, word, half, width);
                              }));
        if (members() <= WARP)
            return shuffle(value, [&](unsigned word) { return __shfl_sync(lanes, word, 0, width); });
        if (lane_index() == 0) of_warps[threadIdx.x / WARP] = value;
        __syncthreads();
        const T *ours = of_warps + team() * members() / WARP;
        value = ours[0];
#pragma unroll 1
        for (int warp = 1; warp < members() / WARP; warp++) value = merge_two(value, ours[warp]);
        __syncthreads();
        return value;
    }

    template <class T, class Merge> __device__ T merge_across(T value, Merge merge_two) const {
        __shared__ T values[THREADS];
        int apart = teams();
        values[threadIdx.x] = value;
        __syncthreads();
        for (int half = members() / 2; half > 0; half /= 2) {
            if (member() < half)
                values[threadIdx.x] = value = merge_two(value, values[threadIdx.x + half * apart]);
            __syncthreads();
        }
        value = values[threadIdx.x - member() * apart];
        __syncthreads();
        return value;
    }
};

#endif

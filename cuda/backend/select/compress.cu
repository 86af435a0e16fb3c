/* Moves the rows that a bitmap selects, in one launch. A warp takes one block of bits, whose rank says where
 * its rows lie on the packed side, so warps share nothing and that side is read or written in whole runs. */
#include "common/addressing.cuh"
#include "common/warp.cuh"
#include "entries.cuh"

namespace {

/* Loads that a lane has in flight. */
constexpr int DEPTH = 4;

/* Long rows are shared among several warps, each moving about this many units. */
constexpr int64_t WARP_UNITS = 1024;

/* At one position in this many, a word of bits selects two on average. */
constexpr int64_t SPARSE = 32;

/* Zeros after the selected rows of `row` units each. */
template <class Unit> __device__ void pad(Unit *out, const wn_map &map, int64_t row) {
    int64_t first = wn_min(bitmap_total(map), map.length) * row;
    for (int64_t k = first + thread_index(); k < map.length * row; k += thread_count()) out[k] = Unit();
}

template <class T> struct alignas(16) Vector {
    static constexpr int SIZE = 16 / sizeof(T);
    T elements[SIZE];
};

/* Gathers the selected elements of one whole block into shared memory. Lanes load neighbouring vectors, and
 * only those that hold a selected element. */
template <class T> __device__ void stage_vectors(T *staged, const Vector<T> *in, const BitBlock &block) {
    constexpr int SIZE = Vector<T>::SIZE, ROUNDS = LANE_BITS / SIZE;
    Vector<T> loaded[ROUNDS];
    unsigned wanted[ROUNDS], at[ROUNDS];
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        int vector = round * WARP + lane_index(), shift = vector % ROUNDS * SIZE;
        unsigned owner = __shfl_sync(ALL_LANES, block.bits | block.before << LANE_BITS, vector / ROUNDS);
        wanted[round] = owner >> shift & ((1U << SIZE) - 1);
        at[round] = (owner >> LANE_BITS) + __popc(owner & ((1U << shift) - 1));
        if (wanted[round]) loaded[round] = in[vector];
    }
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
#pragma unroll
        for (int i = 0; i < SIZE; i++)
            if (wanted[round] >> i & 1) staged[at[round]++] = loaded[round].elements[i];
    }
}

template <class T> __device__ void stage_singly(T *staged, const T *in, const BitBlock &block) {
    int at = block.before;
    for (unsigned rest = block.bits; rest; rest &= rest - 1)
        staged[at++] = in[lane_index() * LANE_BITS + __ffs(rest) - 1];
}

/* For single elements of a dense source aligned to 16. */
template <class T>
__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    compress_elements(T *__restrict__ out, const T *__restrict__ in, wn_map map) {
    __shared__ T stages[WARPS][WN_BLOCK_BITS];
    T *staged = stages[threadIdx.x / WARP];
    for (int64_t b = thread_index() / WARP; b < wn_bitmap_blocks(map.limit); b += thread_count() / WARP) {
        BitBlock block(map, b);
        int kept = block.kept(map.length);
        if (kept == 0) continue;
        const T *source = in + b * WN_BLOCK_BITS;
        if ((b + 1) * WN_BLOCK_BITS <= map.limit) {
            stage_vectors(staged, (const Vector<T> *)source, block);
        } else {
            stage_singly(staged, source, block);
        }
        __syncwarp();
        for (int k = lane_index(); k < kept; k += WARP) out[block.rank + k] = staged[k];
        __syncwarp();
    }
    pad(out, map, 1);
}

/* For a dense source of which little is selected: a thread takes a whole word of bits, so that there are few
 * enough threads for the card to hold at once, and all their scattered loads are in flight together. */
template <class T>
__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    compress_sparse(T *__restrict__ out, const T *__restrict__ in, wn_map map) {
    int64_t words = wn_bitmap_blocks(map.limit) * WN_BLOCK_WORDS;
    for (int64_t w = thread_index(); w - lane_index() < words; w += thread_count()) {
        uint64_t word = w < words ? ((const uint64_t *)map.data)[w] : 0;
        int64_t through =
            __popcll(word) + (w < words && w % WN_BLOCK_WORDS == 0 ? map.ranks[w / WN_BLOCK_WORDS] : 0);
        int64_t rank = warp_running_sum<WN_BLOCK_WORDS>(through) - __popcll(word);
        for (; word && rank < map.length; word &= word - 1) out[rank++] = in[w * 64 + __ffsll(word) - 1];
    }
    pad(out, map, 1);
}

struct Rows {
    wn_map map;
    Divisor row;   /* in units */
    Divisor parts; /* warps that share a block of bits */
    bool decompresses;
};

/* For rows of any length and layout, either way between the whole tensor and the packed one. The loads in
 * flight and two layouts need more registers than the other kernels do. */
template <class Unit>
__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS - 1)
    move_rows(const __grid_constant__ Operand out, const __grid_constant__ Operand in,
              const __grid_constant__ Rows rows) {
    __shared__ uint16_t lists[WARPS][WN_BLOCK_BITS];
    uint16_t *positions = lists[threadIdx.x / WARP];
    if (rows.decompresses && (warp_load(rows.map.spoiled) || out.addresses.is_spoiled())) return;
    int64_t row = rows.row.size(), parts = rows.parts.size();
    for (int64_t job = thread_index() / WARP; job < wn_bitmap_blocks(rows.map.limit) * parts;
         job += thread_count() / WARP) {
        int64_t b = rows.parts.quotient(job), first = (job - b * parts) * WARP * DEPTH;
        BitBlock block(rows.map, b);
        int64_t units = block.kept(rows.map.length) * row;
        if (first >= units) continue;
        block.list(positions);
        for (first += lane_index(); first < units; first += parts * WARP * DEPTH) {
            Unit loaded[DEPTH];
            int64_t targets[DEPTH];
#pragma unroll
            for (int i = 0; i < DEPTH; i++) {
                int64_t k = first + i * WARP, r = rows.row.quotient(k);
                if (k >= units) break;
                int64_t packed = block.rank * row + k,
                        whole = (b * WN_BLOCK_BITS + positions[r] - r) * row + k;
                loaded[i] = *(const Unit *)in.source(rows.decompresses ? packed : whole);
                targets[i] = rows.decompresses ? whole : packed;
            }
#pragma unroll
            for (int i = 0; i < DEPTH; i++)
                if (first + i * WARP < units) *(Unit *)out.target(targets[i]) = loaded[i];
        }
    }
    if (!rows.decompresses) pad((Unit *)out.data, rows.map, row);
}

/* A warp for each job, and enough of them to pad a result that is far longer than the mask. */
Grid grid_of(int64_t jobs, int64_t result_units) {
    return grid_for(wn_max(jobs, result_units / WARP_UNITS) * WARP);
}

bool launch_rows(wn_context *cx, const wn_array &out, const wn_array &in, const wn_map &map, int64_t row,
                 bool decompresses) {
    int unit = (int)wn_min(widest_unit(out, row), widest_unit(in, row));
    row /= unit / wn_width(out.dtype);
    int64_t parts =
        wn_ceil_div(wn_max(1, wn_min(wn_min(map.limit, map.length), WN_BLOCK_BITS)) * row, WARP_UNITS);
    Rows rows = {map, row, parts, decompresses};
    Grid grid = grid_of(wn_bitmap_blocks(map.limit) * parts, decompresses ? 0 : map.length * row);
    return with_unit(unit, [&](auto type) {
        return launch(cx, move_rows<decltype(type)>, grid, operand_of(out, unit), operand_of(in, unit), rows);
    });
}

template <class T> bool launch_elements(wn_context *cx, char *out, const char *in, const wn_map &map) {
    if (map.length <= map.limit / SPARSE)
        return launch(cx, compress_sparse<T>, grid_for(wn_bitmap_blocks(map.limit) * WN_BLOCK_WORDS),
                      (T *)out, (const T *)in, map);
    return launch(cx, compress_elements<T>, grid_of(wn_bitmap_blocks(map.limit), map.length), (T *)out,
                  (const T *)in, map);
}

} // namespace

bool entry::compress(wn_context *cx, const wn_array *out, const wn_array *in, const wn_selection *rows) {
    int64_t row = size_between(in->layout, rows->dims, in->layout.ndim), bytes = row * wn_width(in->dtype);
    char *target = first_element(*out), *source = dense_data(*in);
    if (source && is_aligned(source, sizeof(uint4)) && bytes <= 8 && is_aligned(target, (int)bytes)) {
        if (bytes == 1) return launch_elements<uint8_t>(cx, target, source, rows->map);
        if (bytes == 2) return launch_elements<uint16_t>(cx, target, source, rows->map);
        if (bytes == 4) return launch_elements<uint32_t>(cx, target, source, rows->map);
        if (bytes == 8) return launch_elements<uint64_t>(cx, target, source, rows->map);
    }
    return launch_rows(cx, *out, *in, rows->map, row, false);
}

bool entry::decompress(wn_context *cx, const wn_array *out, const wn_array *in, const wn_selection *rows) {
    wn_map map = rows->map;
    map.length = in->layout.shape[0];
    return launch_rows(cx, *out, *in, map, size_between(out->layout, rows->dims, out->layout.ndim), true);
}

/* A tournament. A team of up to a warp holds a tile of a row in shared memory, and each member knows the
 * least entry of its own share. The least of those is the next result, and only its share is searched again.
 * A longer row keeps the winners of each tile, in order, and they play again. The cost does not depend on the
 * values. */
#include "sort/topk.cuh"

#include "common/quads.cuh"
#include "common/warp.cuh"

namespace {

/* The most that a member holds. One slot more keeps the shares in different banks. */
enum { SHARE = 32, SLOTS = SHARE + 1, TILE = SHARE * WARP, BLOCK_THREADS = 2 * WARP };

struct Selection {
    QuadOperand in;
    const int64_t *origins; /* where each element of `in` first stood, from 1; NULL in the first round */
    Format format;
    uint64_t flip;                 /* reverses the order of keys, or not */
    int64_t length, jobs, winners; /* the elements of a row, all tiles, and the results of a row */
    Divisor tiles;                 /* of a row */
    int kept, member_bits, share;
    char *values;
    int64_t *positions;
};

/* An entry is a key above a position in the tile, so that the earlier of equal elements wins. */
template <class Bits> using Entry = std::conditional_t<sizeof(Bits) == 4, uint64_t, unsigned __int128>;

template <class T> __device__ T least(T a, T b) {
    return a < b ? a : b;
}

template <class T> __device__ T least_of_team(T entry, int members) {
#pragma unroll
    for (int step = 1; step < WARP; step *= 2)
        if (step < members)
            entry = least(
                entry, shuffle(entry, [&](unsigned word) { return __shfl_xor_sync(ALL_LANES, word, step); }));
    return entry;
}

/* Members take the quads of a tile in turn: of neighbours if those are vectors, and else a team apart. */
__device__ int position_in_tile(const Selection &job, int member, int slot) {
    int first = slot / QUAD * QUAD << job.member_bits;
    return first + (job.in.gap == 1 ? member * QUAD : member) + slot % QUAD * (int)job.in.gap;
}

/* Returns the least of the share. An entry holds the member and the slot too, below the position. */
template <class Bits, class E = Entry<Bits>>
__device__ E load_share(const Selection &job, E *share, int member, int64_t start, int size) {
    E best = ~E();
    for (int slot = 0; slot < job.share; slot += QUAD) {
        int position = position_in_tile(job, member, slot), gap = (int)job.in.gap;
        Span span = span_within(start + position, gap, size - position);
        Quad<Bits> bits = {};
        if (span.valid) bits = load_quad_bits<Bits>(job.in.locate(span), job.in.width);
        unsigned tag = position << 16 | (member * SLOTS + slot);
#pragma unroll
        for (int i = 0; i < QUAD; i++) {
            E entry = (E)(job.format.key(bits.at[i]) ^ (Bits)job.flip) << 32 | (tag + i * (gap << 16 | 1));
            share[slot + i] = entry = span.has(i) ? entry : ~E();
            best = least(best, entry);
        }
    }
    return best;
}

__device__ void put_winner(const Selection &job, int64_t at, int64_t row, int64_t position) {
    int64_t k = row * job.length + position;
    job.positions[at] = job.origins ? job.origins[k] : position + 1;
    if (job.values)
        store_bits(job.values + at * job.in.width, job.in.width, load_bits(job.in.source(k), job.in.width));
}

template <class Bits> __global__ void select_tiles(const __grid_constant__ Selection job) {
    using E = Entry<Bits>;
    __shared__ E entries[BLOCK_THREADS * SLOTS];
    int members = 1 << job.member_bits, member = threadIdx.x & (members - 1);
    E *team = entries + (threadIdx.x - member) * SLOTS;
    for (int64_t thread = thread_index(); (thread - lane_index()) >> job.member_bits < job.jobs;
         thread += thread_count()) {
        int64_t number = thread >> job.member_bits, row = job.tiles.quotient(number),
                tile = number - row * job.tiles.size();
        int size = number < job.jobs ? (int)wn_min(TILE, job.length - tile * TILE) : 0;
        E own = load_share<Bits>(job, team + member * SLOTS, member, row * job.length + tile * TILE, size);
        /* Members keep the winners in turn, and write a team's worth together. */
        unsigned won = 0;
        for (int rank = 0; rank < job.kept; rank++) {
            unsigned tag = (unsigned)least_of_team(own, members), slot = rank < size ? tag & 0xFFFF : 0;
            int owner = slot / SLOTS, turn = rank & (members - 1);
            if (member == owner) team[slot] = ~E();
            __syncwarp();
            E next = ~E();
            for (int i = member; i < job.share; i += members) next = least(next, team[owner * SLOTS + i]);
            next = least_of_team(next, members);
            __syncwarp();
            if (member == owner) own = next;
            if (member == turn) won = tag >> 16;
            if ((turn == members - 1 || rank == job.kept - 1) && member <= turn &&
                rank - turn + member < size)
                put_winner(job, row * job.winners + tile * job.kept + rank - turn + member, row,
                           tile * TILE + won);
        }
    }
}

bool play(wn_context *cx, Selection job, const wn_array &in, int64_t rows) {
    int64_t length = job.length = wn_layout_numel(&in.layout) / rows, tiles = wn_ceil_div(length, TILE);
    job.member_bits = bits_below(wn_ceil_div(wn_min(length, TILE), SHARE));
    job.share = (int)wn_ceil_div(wn_min(length, TILE), QUAD << job.member_bits) * QUAD;
    job.in = quads_of(in, Runs(length, true));
    if (job.in.spacing != Pointers::VECTOR) job.in = quads_apart(in, length, 1 << job.member_bits);
    job.tiles = tiles, job.jobs = rows * tiles;
    job.winners = (tiles - 1) * job.kept + wn_min(job.kept, length - (tiles - 1) * TILE);
    Selection next = job;
    Scratch<char> values;
    Scratch<int64_t> positions;
    if (tiles > 1) {
        if (!values.reserve(cx, rows * job.winners * job.in.width) ||
            !positions.reserve(cx, rows * job.winners))
            return false;
        job.values = values.data, next.origins = job.positions = positions.data;
    }
    Grid grid = {dim3(wn_min(wn_ceil_div(job.jobs << job.member_bits, BLOCK_THREADS), MAX_BLOCKS)),
                 dim3(BLOCK_THREADS)};
    if (!launch(cx, job.in.width == 8 ? select_tiles<uint64_t> : select_tiles<uint32_t>, grid, job))
        return false;
    int64_t shape[] = {rows, job.winners};
    return tiles == 1 || play(cx, next, dense_array(values.data, in.dtype, 2, shape), rows);
}

} // namespace

bool select_first(wn_context *cx, const wn_array *values, const wn_array &positions, const wn_array &in,
                  bool descending) {
    int last = in.layout.ndim - 1;
    int64_t rows = size_between(in.layout, 0, last);
    Format format(in.dtype);
    Selection job = {QuadOperand(),
                     nullptr,
                     format,
                     descending ? format.all : 0,
                     0,
                     0,
                     0,
                     Divisor(1),
                     (int)(wn_layout_numel(&positions.layout) / rows),
                     0,
                     0,
                     values ? first_element(*values) : nullptr,
                     (int64_t *)first_element(positions)};
    return play(cx, job, in, rows);
}

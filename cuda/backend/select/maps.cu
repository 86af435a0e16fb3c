/* Checks integers and fills packed maps. A thread makes whole bytes of a map: one entry, or eight if they are
 * narrower than a byte. */
#include "common/addressing.cuh"
#include "common/elements.cuh"
#include "entries.cuh"
#include "runtime/faults.cuh"

namespace {

/* Entries that one thread makes, when the map is large. */
constexpr int EACH = 4;

__host__ __device__ int group_size(const wn_map &map) {
    return map.bits < 8 ? 8 : 1;
}

template <class Source> __device__ void fill_map(const wn_map &out, Source entry_at) {
    int group = group_size(out);
    for (int64_t g = thread_index(); g * group < out.length; g += thread_count()) {
        int size = (int)wn_min(group, out.length - g * group);
        uint64_t packed = 0;
#pragma unroll 1
        for (int i = 0; i < size; i++) packed |= (uint64_t)entry_at(g * group + i) << i * out.bits;
        if (group == 1) {
            store_bits((char *)out.data + g * (out.bits / 8), out.bits / 8, packed);
            continue;
        }
#pragma unroll 1
        for (int i = 0; i * 8 < size * out.bits; i++)
            ((uint8_t *)out.data)[g * out.bits + i] = (uint8_t)(packed >> i * 8);
    }
}

Grid grid_of(const wn_map &map) {
    return grid_for(map.length, map.length <= THREADS ? group_size(map) : group_size(map) * EACH);
}

__global__ void check_values(const __grid_constant__ Operand values, int64_t count,
                             const __grid_constant__ Guard guard) {
    for (int64_t k = thread_index(); k < count; k += thread_count())
        guard.admits(wn_load_integer(values.source(k), values.dtype));
}

/* With several blocks, the map's `spoiled` word has been cleared. */
__global__ void pack_positions(wn_map out, const __grid_constant__ Operand index,
                               const __grid_constant__ Guard guard) {
    bool spoiled = thread_index() == 0 && index.addresses.is_spoiled();
    fill_map(out, [&](int64_t k) -> int64_t {
        int64_t value = wn_load_integer(index.source(k), index.dtype);
        if (guard.admits(value)) return wn_from_position(value, out.limit);
        spoiled = true;
        return 0;
    });
    spoiled = __syncthreads_or(spoiled);
    if (threadIdx.x == 0 && (spoiled || gridDim.x == 1)) *out.spoiled = spoiled;
}

/* A map that was not given has no data. */
__global__ void locate_positions(wn_map out, const __grid_constant__ Addressing addresses, Map rows,
                                 Divisor row, Map through) {
    if (thread_index() == 0)
        *out.spoiled = addresses.is_spoiled() || rows.is_spoiled() || through.is_spoiled();
    fill_map(out, [&](int64_t k) {
        if (rows.data) {
            int64_t r = row.quotient(k);
            k += (rows[r] - r) * row.size();
        }
        return through.data ? through[addresses[k]] : addresses[k];
    });
}

} // namespace

bool entry::check(wn_context *cx, const wn_array *values, const wn_rule *rule) {
    wn_array distinct = *values;
    wn_layout_unexpand(&distinct.layout);
    int64_t count = wn_layout_numel(&distinct.layout);
    Guard guard;
    return make_guard(cx, rule, &guard) &&
           launch(cx, check_values, grid_for(count, EACH), operand_of(distinct), count, guard) &&
           after_guard(cx);
}

bool entry::pack_index(wn_context *cx, const wn_map *out, const wn_array *index, const wn_rule *rule) {
    Grid grid = grid_of(*out);
    Guard guard;
    return make_guard(cx, rule, &guard) &&
           (grid.blocks.x == 1 || clear(cx, out->spoiled, sizeof *out->spoiled)) &&
           launch(cx, pack_positions, grid, *out, operand_of(*index), guard) && after_guard(cx);
}

bool entry::locate(wn_context *cx, const wn_map *out, const wn_layout *layout, const wn_selection *rows,
                   const wn_map *through) {
    return launch(
        cx, locate_positions, grid_of(*out), *out, addressing_of(*layout), rows ? map_of(rows->map) : Map(),
        rows ? size_between(*layout, rows->dims, layout->ndim) : 1, through ? map_of(*through) : Map());
}

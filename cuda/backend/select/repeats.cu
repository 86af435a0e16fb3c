/* Finds shared addresses with a table that keeps, for each address, the highest position that has it. A slot
 * holds that position plus one, or 0; its address is worked out again when needed. Dimensions that cannot
 * bring two positions together are left out first, so a scatter of rows pays for each row and not for each
 * element. */
#include "select/repeats.cuh"

#include "common/addressing.cuh"
#include "entries.cuh"

#include <numeric>

namespace {

using Slot = unsigned long long;

struct Table {
    Addressing addresses;
    Slot *slots;
    int64_t count, capacity, low;
    bool is_direct; /* a slot for every address from `low` */

    __device__ int64_t home(int64_t address) const {
        /* The golden ratio spreads evenly spaced addresses evenly. */
        return is_direct ? address - low : __umul64hi(address * UINT64_C(0x9E3779B97F4A7C15), capacity);
    }

    /* The slot of an address, given a position that has it. Takes a free one if there is none yet. */
    __device__ Slot *claim(int64_t k) const {
        int64_t address = addresses[k];
        for (int64_t at = home(address);; at = at + 1 == capacity ? 0 : at + 1) {
            if (is_direct) return slots + at;
            Slot holder = atomicCAS(slots + at, 0, k + 1);
            if (holder == 0 || holder == (Slot)k + 1 || addresses[holder - 1] == address) return slots + at;
        }
    }
};

/* `repeated` may be NULL. */
__global__ void enter_positions(const __grid_constant__ Table table, Slot *repeated) {
    bool met_another = false;
    for (int64_t k = thread_index(); k < table.count; k += thread_count()) {
        Slot holder = atomicMax(table.claim(k), k + 1);
        met_another |= holder != 0 && holder != (Slot)k + 1;
    }
    if (repeated && met_another && !table.addresses.is_spoiled()) *repeated = 1;
}

__global__ void mark_holders(const __grid_constant__ Table table, uint8_t *flags) {
    for (int64_t k = thread_index(); k < table.count; k += thread_count())
        flags[k] = *table.claim(k) == (Slot)k + 1;
}

/* Whether positions that differ along `dim` always differ in address: the finer parts of the address together
 * span less than its stride, and with it less than what divides all the coarser parts. */
bool keeps_apart(const wn_layout &layout, int dim) {
    int64_t stride = std::abs(layout.strides[dim]), finer = 0, coarser = 0;
    if (stride == 0 || wn_layout_is_mapped(&layout, dim)) return false;
    auto add_part = [&](int64_t step, int64_t size) {
        if (size > 1 && std::abs(step) < stride) finer += std::abs(step) * (size - 1);
        if (size > 1 && std::abs(step) >= stride) coarser = std::gcd(coarser, step);
    };
    for (int d = 0; d < layout.ndim; d++)
        if (d != dim) add_part(layout.strides[d], layout.shape[d]);
    for (int t = 0; t < layout.term_count; t++) add_part(layout.terms[t].scale, layout.terms[t].map.limit);
    return finer < stride && (coarser == 0 || finer + stride * (layout.shape[dim] - 1) < coarser);
}

/* The layout with size 1 in each dimension that keeps positions apart. */
wn_layout contested_part(const wn_layout &layout) {
    wn_layout part;
    wn_layout_copy(&part, &layout);
    for (int d = 0; d < layout.ndim; d++)
        if (keeps_apart(layout, d)) part.shape[d] = 1;
    return part;
}

/* Leaves one more cleared slot after the table's own. */
bool make_table(wn_context *cx, const wn_layout &layout, Scratch<Slot> *slots, Table *table) {
    int64_t low, high, count = wn_layout_numel(&layout);
    wn_layout_bounds(&layout, &low, &high);
    bool is_direct = high - low < 2 * count;
    int64_t capacity = is_direct ? high - low + 1 : 2 * count;
    if (!slots->reserve(cx, capacity + 1)) return false;
    *table = {addressing_of(layout), slots->data, count, capacity, low, is_direct};
    return clear(cx, slots->data, (capacity + 1) * sizeof(Slot));
}

} // namespace

bool mark_last_positions(wn_context *cx, const wn_layout &layout, Scratch<uint8_t> *flags, wn_array *last) {
    wn_layout part = contested_part(layout);
    int64_t count = wn_layout_numel(&part);
    if (count == 1) {
        wn_array_constant(last, WN_BOOL, wn_boolean(true), layout.ndim, layout.shape);
        return true;
    }
    Scratch<Slot> slots;
    Table table;
    if (!flags->reserve(cx, count) || !make_table(cx, part, &slots, &table)) return false;
    *last = dense_array(flags->data, WN_BOOL, part.ndim, part.shape);
    wn_layout_broadcast(&last->layout, layout.ndim, layout.shape);
    return launch(cx, enter_positions, grid_for(count), table, nullptr) &&
           launch(cx, mark_holders, grid_for(count), table, flags->data);
}

bool entry::find_repeat(wn_context *cx, const wn_layout *layout, int64_t, bool *found) {
    wn_layout part = contested_part(*layout);
    *found = false;
    if (wn_layout_numel(&part) == 1) return true;
    Scratch<Slot> slots;
    Table table;
    if (!make_table(cx, part, &slots, &table)) return false;
    Slot repeated = 0, *flag = table.slots + table.capacity;
    if (!launch(cx, enter_positions, grid_for(table.count), table, flag) ||
        !download(cx, &repeated, flag, sizeof repeated))
        return false;
    *found = repeated != 0;
    return true;
}

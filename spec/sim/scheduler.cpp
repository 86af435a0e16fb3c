// Blocks start in waves of as many as the device can hold. The seed shuffles the order within a wave only, so
// a block that waits for an earlier one, as in CUB's look-back, waits for one that can run. A block keeps the
// processor until it finishes or yields; only then does another need storage of its own.
#include "scheduler.hpp"

#include "device.hpp"
#include "order.hpp"
#include "settings.hpp"

#include <algorithm>
#include <numeric>
#include <random>

namespace sim {
namespace {

constexpr u32 WAVE = MULTIPROCESSORS * BLOCKS_PER_MULTIPROCESSOR;
constexpr u32 MAX_WARPS = THREADS_PER_BLOCK / LANES;

struct alignas(64) CacheLine {
    u8 bytes[64];
};

// Room for one block. It outlives launches, and its registers and local memory are never cleared.
struct Slot {
    Block block;
    Warp warps[MAX_WARPS];
    u32 warp_count = 0; // 0 when the slot is vacant
    std::vector<CacheLine> memory;
};

Slot *const slots = new Slot[WAVE];

void fill_with_order(u32 *order, u32 count) {
    static std::mt19937_64 engine(settings.seed);
    std::iota(order, order + count, 0);
    if (settings.seed) std::shuffle(order, order + count, engine);
}

template <class T> void grow(std::vector<T> &items, size_t count) {
    if (items.size() < count) items.resize(count);
}

void start_block(Block &block, Launch &launch, u64 number) {
    block.launch = &launch;
    for (int axis = 0; axis < 3; axis++) {
        block.index[axis] = number % launch.grid.size[axis];
        number /= launch.grid.size[axis];
    }
    block.shared.assign(launch.shared_bytes, POISON);
    if (block.epoch++ > 1U << 31) {
        block.shared_uses.clear();
        block.epoch = 1;
    }
    grow(block.shared_uses, launch.shared_bytes / launch.kernel.shared_grain + 1);
}

void start_warps(Slot &slot, const Launch &launch) {
    const Kernel &kernel = launch.kernel;
    const u32 threads = launch.block.volume();
    const size_t lines = (kernel.register_bytes + size_t{kernel.local_bytes} * LANES) / sizeof(CacheLine) + 1;
    slot.warp_count = (threads + LANES - 1) / LANES;
    grow(slot.memory, lines * slot.warp_count);
    for (u32 i = 0; i < slot.warp_count; i++) {
        Warp &warp = slot.warps[i];
        warp.registers = reinterpret_cast<u8 *>(&slot.memory[lines * i]);
        warp.local = warp.registers + kernel.register_bytes;
        warp.constants = reinterpret_cast<const u8 *>(kernel.constants.data());
        warp.block = &slot.block;
        warp.index = i;
        warp.patience = PATIENCE;
        warp.live = low_bits(threads - i * LANES);
        warp.active = warp.carry = 0;
        warp.groups[0] = {0, warp.live, State::Ready};
        warp.group_count = 1;
    }
}

// Called when nothing in the block can run. Threads that have exited count as having arrived.
void pass_barrier(Slot &slot) {
    for (Warp *warp = slot.warps; warp < slot.warps + slot.warp_count; warp++) {
        for (const Group *group = warp->groups; group < warp->groups + warp->group_count; group++)
            if (group->state == State::AtCollective)
                warp->fault(warp->waited_in(*group), first_lane(group->lanes),
                            "deadlock: a lane of the member mask never joins this collective");
        warp->release(State::AtBarrier, ALL_LANES);
    }
    slot.block.arrivals = slot.block.votes = 0;
    slot.block.epoch++;
}

// Runs the block until it finishes, which vacates the slot, or until one of its warps yields.
void advance(Slot &slot) {
    for (;; pass_barrier(slot)) {
        u32 order[MAX_WARPS];
        fill_with_order(order, slot.warp_count);
        Mask live = 0, yielded = 0;
        for (u32 i = 0; i < slot.warp_count; i++) {
            Warp &warp = slot.warps[order[i]];
            if (warp.live) warp.run();
            live |= warp.live;
            yielded |= warp.lanes_in(State::Yielded);
        }
        if (!live) slot.warp_count = 0;
        if (!live || yielded) return;
    }
}

void run_wave(Launch &launch, u64 first, u32 count) {
    u32 order[WAVE];
    fill_with_order(order, count);
    Slot *end = slots;
    for (u32 i = 0; i < count; i++) {
        start_block(end->block, launch, first + order[i]);
        start_warps(*end, launch);
        advance(*end);
        if (end->warp_count) end++;
    }
    while (std::any_of(slots, end, [](const Slot &slot) { return slot.warp_count != 0; }))
        std::for_each(slots, end, advance);
}

void number_threads(Launch &launch) {
    u32 index[3] = {};
    for (std::vector<u32> &axis : launch.thread_index) axis.resize(align_up(launch.block.volume(), LANES));
    for (u64 thread = 0; thread < launch.block.volume(); thread++) {
        for (int axis = 0; axis < 3; axis++) launch.thread_index[axis][thread] = index[axis];
        for (int axis = 0; axis < 3 && ++index[axis] == launch.block.size[axis]; axis++) index[axis] = 0;
    }
}

void report_uses(const Launch &launch) {
    for (const Allocation *allocation : launch.touched) {
        for (const bool writes : {false, true}) {
            auto &range = allocation->touched[writes];
            if (range.end) use_memory(*allocation, range.begin, range.end, writes);
            range = {};
        }
    }
}

} // namespace

void run_grid(const Kernel &kernel, Extent grid, Extent block, u32 dynamic_shared_bytes, void **arguments) {
    Launch launch = {kernel, grid, block, kernel.shared_bytes + dynamic_shared_bytes, {}, {}, {}};
    launch.parameters.resize(kernel.parameter_bytes);
    for (const Kernel::Parameter &parameter : kernel.parameters)
        std::memcpy(&launch.parameters[parameter.offset], *arguments++, parameter.size);
    number_threads(launch);
    for (u64 first = 0; first < grid.volume(); first += WAVE)
        run_wave(launch, first, std::min<u64>(WAVE, grid.volume() - first));
    report_uses(launch);
}

} // namespace sim

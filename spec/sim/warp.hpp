// The state of a launch in progress.
// The lanes of a warp that share a program counter form a group and run together. One group is active; the
// rest are parked. The ready group that is furthest behind runs first, which makes diverged lanes meet again.
#pragma once

#include "kernel.hpp"

namespace sim {

struct Extent {
    u32 size[3];

    u64 volume() const {
        return u64{size[0]} * size[1] * size[2];
    }
};

struct Launch {
    const Kernel &kernel;
    Extent grid;
    Extent block;
    u32 shared_bytes; // static and dynamic
    std::vector<u8> parameters;
    std::vector<u32> thread_index[3]; // %tid of each thread, padded to whole warps
    std::vector<const Allocation *> touched;
};

// Which warps have touched a grain of shared memory since the barrier that began `epoch`.
struct SharedUse {
    u32 epoch;
    u32 readers;
    u32 writers;
    u32 updaters;
};

struct Block {
    Launch *launch = nullptr;
    u32 index[3] = {};
    std::vector<u8> shared;
    std::vector<SharedUse> shared_uses;
    u32 epoch = 0; // never repeats, so that `shared_uses` needs no clearing
    u32 arrivals = 0;
    u32 votes = 0; // how many of the arrivals at a bar.red brought a true predicate
};

enum class State : u8 { Ready, Yielded, AtCollective, AtBarrier };

struct Group {
    u32 pc; // of the next instruction, so a waiting group waits in the one before
    Mask lanes;
    State state;
};

// How many backward branches a warp takes before others get a turn. A poll of memory counts as many.
constexpr int PATIENCE = 4096;
constexpr int POLL_COST = 1024;

struct Warp {
    u8 *registers;
    const u8 *constants;
    u32 pc;
    u32 horizon; // the active group runs while it is behind this, the nearest other ready group
    Mask active;
    Mask live;
    Mask carry;
    int patience;
    Block *block;
    u8 *local;
    u32 index;
    int group_count;
    Group groups[LANES];
    // What each lane brought to the collective that it is in.
    u64 offers[LANES];
    Mask members[LANES];

    const Kernel &kernel() const {
        return block->launch->kernel;
    }
    const Instruction &waited_in(const Group &group) const {
        return kernel().code[group.pc - 1];
    }

    // Runs until every lane has exited, waits or has yielded.
    void run();
    void park(Mask lanes, u32 next_pc, State state);
    void retire(Mask lanes);
    Mask lanes_in(State state) const;
    // Completes the instruction that these lanes wait in, and makes them ready.
    void release(State state, Mask lanes);

    [[noreturn]] void fault(const Instruction &instruction, int lane, const std::string &problem) const;

  private:
    bool activate_next_group();
};

// Releases the lanes whose partners have all arrived. Returns whether there were any.
bool complete_collectives(Warp &warp);

} // namespace sim

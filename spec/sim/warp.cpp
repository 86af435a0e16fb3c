// The interpreter's loop. A live lane is either active or in exactly one parked group.
#include "warp.hpp"

#include "lanes.hpp"
#include "lexer.hpp"
#include "stats.hpp"

#include <algorithm>
#include <cstdlib>
#include <cxxabi.h>

namespace sim {

void Warp::run() {
    release(State::Yielded, ALL_LANES);
    const Instruction *code = kernel().code.data();
    u64 issued = 0, float64 = 0;
    while (activate_next_group() || (complete_collectives(*this) && activate_next_group())) {
        do {
            const Instruction &instruction = code[pc++];
            issued += instruction.is_counted;
            float64 += instruction.is_float64;
            const Mask lanes =
                instruction.guard.is_register() ? active & predicate(*this, instruction.guard) : active;
            if (lanes) instruction.run(*this, instruction, lanes);
        } while (pc < horizon);
        if (active) park(active, pc, State::Ready);
    }
    stats.instructions += issued * LANES;
    stats.float64 += float64 * LANES;
}

bool Warp::activate_next_group() {
    Group *chosen = nullptr;
    horizon = ~0U;
    for (Group *group = groups; group < groups + group_count; group++) {
        if (group->state != State::Ready) continue;
        if (chosen) horizon = std::min(horizon, std::max(chosen->pc, group->pc));
        if (!chosen || group->pc < chosen->pc) chosen = group;
    }
    if (!chosen) return false;
    pc = chosen->pc;
    active = chosen->lanes;
    *chosen = groups[--group_count];
    return true;
}

void Warp::park(Mask lanes, u32 next_pc, State state) {
    Group *group = groups;
    while (group < groups + group_count && (group->pc != next_pc || group->state != state)) group++;
    if (group == groups + group_count) groups[group_count++] = {next_pc, 0, state};
    group->lanes |= lanes;
    active &= ~lanes;
    if (!active) horizon = 0;
    if (state == State::Ready) horizon = std::min(horizon, next_pc);
}

void Warp::retire(Mask lanes) {
    live &= ~lanes;
    active &= ~lanes;
    if (!active) horizon = 0;
}

Mask Warp::lanes_in(State state) const {
    Mask lanes = 0;
    for (int i = 0; i < group_count; i++)
        if (groups[i].state == state) lanes |= groups[i].lanes;
    return lanes;
}

void Warp::release(State state, Mask lanes) {
    for (int i = group_count - 1; i >= 0; i--) {
        const Group group = groups[i];
        const Mask freed = group.lanes & lanes;
        if (group.state != state || !freed) continue;
        groups[i].lanes &= ~freed;
        if (!groups[i].lanes) groups[i] = groups[--group_count];
        if (state != State::Yielded) waited_in(group).inner(*this, waited_in(group), freed);
        park(freed, group.pc, State::Ready);
    }
}

void Warp::fault(const Instruction &instruction, int lane, const std::string &problem) const {
    const char *mangled = kernel().name.c_str(),
               *readable = abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr);
    die(format("%s\n  at `%s`\n  in thread %u of block (%u, %u, %u) of %.400s", problem.c_str(),
               statement_at(instruction.text).c_str(), index * LANES + lane, block->index[0], block->index[1],
               block->index[2], readable ? readable : mangled));
}

} // namespace sim

// All memory that a kernel may touch through a global address.
// Device addresses lie in a range that the host cannot access; the bytes live elsewhere, in `data`.
#pragma once

#include "base.hpp"

namespace sim {

enum class Origin : u8 { Malloc, Pool, Pinned, Module };

// Records are recycled but never destroyed, and a free one has size 0, so a stale pointer is safe to ask.
struct Allocation {
    u64 base;
    u64 size;
    u8 *data;
    u8 *written; // 1 for each byte that has been given a value; null where that is not tracked
    Origin origin;
    void *pool;
    // The addresses that the running kernel has read, and written; `end` is 0 if there are none.
    mutable struct { u64 begin, end; } touched[2];

    bool holds(u64 address, u64 bytes) const {
        return address - base < size && bytes <= size - (address - base);
    }
    u8 *at(u64 address) const {
        return data + (address - base);
    }
    bool on_device() const {
        return origin != Origin::Pinned;
    }
};

// Returns poisoned memory, or null when there is no room or CUDASIM_FAIL_ALLOC names this call.
Allocation *allocate(u64 size, Origin origin);
void release(Allocation *allocation);

// The live allocation that holds the byte, or null.
Allocation *find_allocation(u64 address);
bool is_device_address(u64 address);

// Says where a range lies that no allocation holds.
std::string describe_stray(u64 address, u64 bytes);

u64 device_bytes_in_use();
void report_leaks();

} // namespace sim

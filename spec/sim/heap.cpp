// Device addresses are dealt in rising order with gaps between them, and come round again only after the
// whole range is spent. An overrun or a use after free therefore finds no allocation.
#include "heap.hpp"

#include "address_range.hpp"
#include "order.hpp"
#include "settings.hpp"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <vector>

// A host may set this, to fail allocations of its own choosing.
extern "C" {
bool (*cudasim_refuses_allocation)();
}

namespace sim {
namespace {

constexpr u64 ALIGNMENT = 256;
constexpr u64 GAP = 4096;
constexpr size_t REMEMBERED_FREES = 1024;

struct Heap {
    std::map<u64, Allocation *> live;
    std::vector<Allocation *> spare;
    Allocation freed[REMEMBERED_FREES] = {};
    AddressRange range = {};
    u64 cursor = 0;
    u64 in_use = 0;
    u64 requests = 0;
    u64 frees = 0;
};

// Never destroyed: a program may free memory from its own exit handlers.
Heap &heap = *new Heap;

bool is_counted(Origin origin) {
    return origin == Origin::Malloc || origin == Origin::Pool;
}

u64 first_gap_from(u64 base, u64 size) {
    auto next = heap.live.lower_bound(base);
    for (; next != heap.live.end() && next->first < base + size + GAP; ++next)
        base = align_up(next->first + next->second->size + GAP, ALIGNMENT);
    return base + size + GAP <= heap.range.base + heap.range.size ? base : 0;
}

u64 next_address(u64 size) {
    if (!heap.range.size) {
        heap.range = reserve_forbidden_range();
        heap.cursor = heap.range.base + GAP;
    }
    u64 base = first_gap_from(heap.cursor, size);
    if (!base) base = first_gap_from(heap.range.base + GAP, size);
    if (base) heap.cursor = align_up(base + size + GAP, ALIGNMENT);
    return base;
}

bool provide_storage(Allocation &fresh) {
    if (fresh.on_device()) {
        fresh.base = next_address(fresh.size);
        fresh.data = static_cast<u8 *>(std::malloc(fresh.size));
    } else {
        fresh.data = static_cast<u8 *>(std::aligned_alloc(ALIGNMENT, align_up(fresh.size + 1, ALIGNMENT)));
        fresh.base = reinterpret_cast<u64>(fresh.data);
    }
    if (is_counted(fresh.origin)) fresh.written = static_cast<u8 *>(std::calloc(fresh.size, 1));
    if (fresh.base && fresh.data && (fresh.written || !is_counted(fresh.origin))) return true;
    std::free(fresh.data);
    std::free(fresh.written);
    return false;
}

bool may_allocate(u64 size, Origin origin) {
    if (!is_counted(origin)) return size < u64{1} << 36;
    if (cudasim_refuses_allocation && cudasim_refuses_allocation()) return false;
    return ++heap.requests != settings.failing_allocation && size <= settings.memory - heap.in_use;
}

} // namespace

Allocation *allocate(u64 size, Origin origin) {
    Allocation fresh = {0, size, nullptr, nullptr, origin, nullptr, {}};
    if (!may_allocate(size, origin) || !provide_storage(fresh)) return nullptr;
    std::memset(fresh.data, POISON, size);
    if (is_counted(origin)) heap.in_use += size;
    if (heap.spare.empty()) heap.spare.push_back(new Allocation);
    Allocation *record = heap.spare.back();
    heap.spare.pop_back();
    *record = fresh;
    return heap.live[fresh.base] = record;
}

void release(Allocation *allocation) {
    if (is_counted(allocation->origin)) heap.in_use -= allocation->size;
    forget_uses(*allocation);
    heap.live.erase(allocation->base);
    heap.freed[heap.frees++ % REMEMBERED_FREES] = *allocation;
    std::free(allocation->data);
    std::free(allocation->written);
    *allocation = {};
    heap.spare.push_back(allocation);
}

Allocation *find_allocation(u64 address) {
    auto after = heap.live.upper_bound(address);
    if (after == heap.live.begin()) return nullptr;
    Allocation *candidate = std::prev(after)->second;
    return candidate->holds(address, 1) ? candidate : nullptr;
}

bool is_device_address(u64 address) {
    return heap.range.holds(address);
}

std::string describe_stray(u64 address, u64 bytes) {
    const std::string range = format("%lu bytes at %#lx", bytes, address);
    for (const auto &[base, live] : heap.live)
        if (address + GAP / 2 - base < live->size + GAP)
            return range + format(" are out of bounds: offset %ld in an allocation of %lu bytes",
                                  static_cast<s64>(address - base), live->size);
    for (const Allocation &freed : heap.freed)
        if (freed.holds(address, 1))
            return range + format(" are used after free: the allocation had %lu bytes", freed.size);
    return range + (is_device_address(address) ? " are in no live allocation" : " are not device memory");
}

u64 device_bytes_in_use() {
    return heap.in_use;
}

void report_leaks() {
    for (const auto &[base, live] : heap.live)
        if (is_counted(live->origin))
            std::fprintf(stderr, "cudasim: leak of %lu bytes at %#lx\n", live->size, base);
}

} // namespace sim

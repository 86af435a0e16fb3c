// The lanes of one access nearly always fall in one region (an allocation, or shared, local or parameter
// memory), so a region is looked up once and all of its lanes are checked together.
#include "access.hpp"

#include "lanes.hpp"
#include "order.hpp"
#include "settings.hpp"
#include "stats.hpp"

#include <algorithm>

namespace sim {
namespace {

// The least that a card moves to or from its memory.
constexpr u64 SECTOR_BYTES = 32;

struct Region {
    u64 base = 0;
    u64 size = 0;
    u8 *data = nullptr;
    u8 *written = nullptr;
    u64 lane_stride = 0;
};

const char *window_name(u64 base) {
    return base == SHARED_WINDOW ? "shared" : base == LOCAL_WINDOW ? "local" : "parameter";
}

bool is_window(u64 base) {
    return base == SHARED_WINDOW || base == LOCAL_WINDOW || base == PARAMETER_WINDOW;
}

Region region_of(Warp &warp, const Instruction &instruction, u64 address) {
    const Space space = instruction.mode.space;
    if (space == Space::Generic || space == Space::Shared) {
        Launch &launch = *warp.block->launch;
        const u64 window = address & ~low_bits(WINDOW_SHIFT), frame = launch.kernel.local_bytes;
        if (window == SHARED_WINDOW) return {window, launch.shared_bytes, warp.block->shared.data()};
        if (window == LOCAL_WINDOW) return {window, frame, warp.local, nullptr, frame};
        if (window == PARAMETER_WINDOW) return {window, launch.parameters.size(), launch.parameters.data()};
    }
    const Allocation *&found = instruction.last_allocation;
    if (!found || !found->holds(address, 1)) found = find_allocation(address);
    return found ? Region{found->base, found->size, found->data, found->written} : Region{};
}

[[noreturn]] void refuse(Warp &warp, const Instruction &instruction, int lane, const Region &region,
                         u64 address) {
    const u32 bytes = instruction.mode.bytes;
    if (address % bytes)
        warp.fault(instruction, lane, format("misaligned access: %u bytes at %#lx", bytes, address));
    if (!is_window(region.base)) warp.fault(instruction, lane, describe_stray(address, bytes));
    warp.fault(instruction, lane,
               format("%u bytes are out of bounds: offset %lu in %lu bytes of %s memory", bytes,
                      address - region.base, region.size, window_name(region.base)));
}

void read_addresses(const Warp &warp, const Instruction &instruction, Operand operand,
                    u64 *__restrict addresses) {
    const u64 offset = instruction.offset;
    if (operand.is_wide())
        std::copy_n(cells<u64>(warp, operand), LANES, addresses);
    else
        std::copy_n(cells<u32>(warp, operand), LANES, addresses);
    const bool is_shared = instruction.mode.space == Space::Shared;
    const u64 kept = low_bits(is_shared ? 32 : 64), window = is_shared ? SHARED_WINDOW : 0;
    for (int lane = 0; lane < LANES; lane++) addresses[lane] = ((addresses[lane] + offset) & kept) | window;
}

// A read passes if any of its bytes was written: wide loads of a tail and copies of padding are legitimate.
template <class Word, int WORDS = 1>
Mask track_words(const Region &region, const u64 *addresses, Mask lanes, Access access) {
    Mask fresh = 0;
    for (int lane : LanesOf{lanes}) {
        u8 *marks = region.written + (addresses[lane] - region.base);
        if (access != Access::Write &&
            !(read_as<Word>(marks) | read_as<Word>(marks + sizeof(Word) * (WORDS - 1))))
            fresh |= LANE_BIT[lane];
        if (access != Access::Read) std::memset(marks, 1, sizeof(Word) * WORDS);
    }
    return fresh;
}

// Marks what is written, and returns the lanes that read nothing but fresh bytes.
Mask track(const Region &region, const u64 *addresses, Mask lanes, Access access, u32 bytes) {
    switch (bytes) {
    case 1: return track_words<u8>(region, addresses, lanes, access);
    case 2: return track_words<u16>(region, addresses, lanes, access);
    case 4: return track_words<u32>(region, addresses, lanes, access);
    case 8: return track_words<u64>(region, addresses, lanes, access);
    default: return track_words<u64, 2>(region, addresses, lanes, access);
    }
}

void check_written(Warp &warp, const Instruction &instruction, const Region &region, const u64 *addresses,
                   Mask lanes, Access access) {
    const Mask fresh = track(region, addresses, lanes, instruction.mode.overwrites ? Access::Write : access,
                             instruction.mode.bytes);
    if (!fresh || settings.allows_fresh_reads) return;
    warp.fault(instruction, first_lane(fresh),
               format("read of memory that was never written: offset %lu in an allocation of %lu bytes",
                      addresses[first_lane(fresh)] - region.base, region.size));
}

u64 count_sectors(const u64 *addresses, Mask lanes) {
    u64 sectors[LANES], *end = sectors;
    for (int lane : LanesOf{lanes}) *end++ = addresses[lane] / SECTOR_BYTES;
    std::sort(sectors, end);
    return std::unique(sectors, end) - sectors;
}

void note_use(Launch &launch, const Allocation &allocation, const u64 *addresses, Mask lanes, u64 bytes,
              bool writes) {
    if (!allocation.touched[0].end && !allocation.touched[1].end) launch.touched.push_back(&allocation);
    auto &range = allocation.touched[writes];
    if (!has_several_streams()) {
        range = {allocation.base, allocation.base + allocation.size};
        return;
    }
    if (!range.end) range.begin = ~u64{0};
    for (int lane : LanesOf{lanes})
        range = {std::min(range.begin, addresses[lane]), std::max(range.end, addresses[lane] + bytes)};
}

void count_traffic(const Mode &mode, const u64 *addresses, Mask lanes, Access access) {
    if (settings.stats && mode.space != Space::Constant)
        stats.sector_bytes += SECTOR_BYTES * count_sectors(addresses, lanes);
    const u64 bytes = mode.space == Space::Constant ? 0 : u64{mode.bytes} * __builtin_popcount(lanes);
    if (access != Access::Write) stats.bytes_read += bytes;
    if (access != Access::Read) stats.bytes_written += bytes;
}

// The lanes whose access is aligned and lies wholly in the region.
Mask lanes_inside(const Region &region, const u64 *addresses, u64 bytes) {
    const u64 base = region.base, last = region.size - bytes;
    if (region.size < bytes) return 0;
    return lanes_where(
        [&](int lane) { return (addresses[lane] - base <= last) & !(addresses[lane] & (bytes - 1)); });
}

void set_places(Places &places, const Region &region, const u64 *addresses, Mask lanes,
                bool is_first_region) {
    const auto place = [addresses, start = reinterpret_cast<u64>(region.data) - region.base,
                        stride = static_cast<u32>(region.lane_stride)](u32 lane) {
        return reinterpret_cast<u8 *>(start + addresses[lane] + stride * lane);
    };
    if (is_first_region)
        for (int lane = 0; lane < LANES; lane++) places.of[lane] = place(lane);
    else
        for (int lane : LanesOf{lanes}) places.of[lane] = place(lane);
}

} // namespace

void locate(Warp &warp, const Instruction &instruction, Operand address, Mask lanes, Access access,
            Places &places) {
    alignas(32) u64 addresses[LANES];
    read_addresses(warp, instruction, address, addresses);
    if (instruction.mode.is_volatile)
        warp.patience -= POLL_COST * (warp.patience > 0 && access != Access::Write);
    for (Mask rest = lanes; rest;) {
        const int first = first_lane(rest);
        const u64 wanted = addresses[first];
        const Region region = region_of(warp, instruction, wanted);
        Mask inside = rest & lanes_inside(region, addresses, instruction.mode.bytes);
        if (!(inside & LANE_BIT[first])) refuse(warp, instruction, first, region, wanted);
        if (!is_window(region.base)) {
            count_traffic(instruction.mode, addresses, inside, access);
            note_use(*warp.block->launch, *instruction.last_allocation, addresses, inside,
                     instruction.mode.bytes, access != Access::Read);
        }
        set_places(places, region, addresses, inside, rest == lanes);
        rest &= ~inside;
        places.is_uniform = access == Access::Read && !region.lane_stride &&
                            addresses[31 - __builtin_clz(lanes)] == wanted &&
                            !(lanes & lanes_where([&](int lane) { return addresses[lane] != wanted; }));
        if (places.is_uniform) inside = LANE_BIT[first];
        if (region.written) check_written(warp, instruction, region, addresses, inside, access);
        if (region.base == SHARED_WINDOW) places.shared = inside;
    }
}

void take_access_modifiers(Decoding &d, u32 elements) {
    constexpr Space SPACES[] = {Space::Generic, Space::Global,  Space::Constant, Space::Shared,
                                Space::Shared,  Space::Generic, Space::Generic};
    d.mode.space = SPACES[1 + d.take_one_of({"global", "const", "shared", "shared::cta", "local", "param"})];
    d.mode.is_volatile = d.take_one_of({"volatile", "relaxed", "acquire", "release", "acq_rel"}) >= 0;
    d.mode.bytes = d.type.bytes() * elements;
    d.take_one_of({"weak", "cta", "gpu", "sys"});
    d.take_one_of({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
    d.take("nc");
    d.ignore("L1::");
    // L2::cache_hint brings an operand of its own, and so stays unknown.
    d.ignore("L2::evict");
    d.take_one_of({"L2::64B", "L2::128B", "L2::256B"});
}

} // namespace sim

// The order that streams, events and waits give to queued work, kept as vector clocks. Work runs at once, so
// what is checked is whether it could have run otherwise: two streams may use the same bytes, one of them
// writing, only if something orders them.
#pragma once

#include "heap.hpp"

#include <vector>

namespace sim {

// For each stream, by its number, how many of its pieces of work are known to be over.
using Clock = std::vector<u64>;

constexpr u32 LEGACY_STREAM = 0;

// The new stream's number. A blocking stream takes turns with the legacy one.
u32 add_stream(bool is_blocking);

// Starts a piece of work, to which the uses that follow belong.
void queue_work(u32 stream, const char *name);
// Returns to the stream's latest piece.
void resume_work(u32 stream, const char *name);

// Aborts if the use is not ordered after another stream's. The range is of addresses.
void use_memory(const Allocation &allocation, u64 begin, u64 end, bool writes);
void forget_uses(const Allocation &allocation);

// Until there is a second stream, whole allocations stand for the bytes that a kernel uses.
bool has_several_streams();

Clock record_clock(u32 stream);
void stream_waits(u32 stream, const Clock &clock);
void host_waits(const Clock &clock);
void host_waits_for_device();

} // namespace sim

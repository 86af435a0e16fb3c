// An allocation keeps, for each stream, the ranges that it has read and written and when it last did.
#include "order.hpp"

#include <algorithm>
#include <unordered_map>

namespace sim {
namespace {

struct Stream {
    Clock clock;
    bool is_blocking;
};

struct Use {
    u32 stream;
    u64 time;
    const char *name;
    u64 begin, end;
    bool writes;
};

// Never destroyed: a program may queue work from its own exit handlers.
auto &streams = *new std::vector<Stream>{{{}, true}};
auto &uses = *new std::unordered_map<const Allocation *, std::vector<Use>>;
Clock &seen_by_host = *new Clock;
u32 current_stream;
const char *current_name;

void join(Clock &clock, const Clock &other) {
    if (clock.size() < other.size()) clock.resize(other.size());
    for (size_t i = 0; i < other.size(); i++) clock[i] = std::max(clock[i], other[i]);
}

Clock &advance(u32 number) {
    Stream &stream = streams[number];
    stream.clock.resize(streams.size());
    join(stream.clock, seen_by_host);
    if (stream.is_blocking) join(stream.clock, streams[LEGACY_STREAM].clock);
    for (const Stream &other : streams)
        if (number == LEGACY_STREAM && other.is_blocking) join(stream.clock, other.clock);
    stream.clock[number]++;
    return stream.clock;
}

const char *verb(bool writes) {
    return writes ? "writes" : "reads";
}

} // namespace

u32 add_stream(bool is_blocking) {
    streams.push_back({{}, is_blocking});
    return streams.size() - 1;
}

void queue_work(u32 stream, const char *name) {
    advance(stream);
    resume_work(stream, name);
}

void resume_work(u32 stream, const char *name) {
    current_stream = stream;
    current_name = name;
}

void use_memory(const Allocation &allocation, u64 begin, u64 end, bool writes) {
    Clock &clock = streams[current_stream].clock;
    clock.resize(streams.size());
    Use fresh = {current_stream, clock[current_stream], current_name, begin, end, writes};
    std::vector<Use> &earlier = uses[&allocation];
    for (const Use &use : earlier)
        if ((writes || use.writes) && use.begin < end && begin < use.end && use.time > clock[use.stream])
            die(format(
                "an order between streams is missing: %.200s on stream %u %s what %.200s on stream %u %s",
                fresh.name, fresh.stream, verb(writes), use.name, use.stream, verb(use.writes)));
    const auto absorb = [&](const Use &use) {
        if (use.stream != fresh.stream || use.writes != writes || use.end < begin || end < use.begin)
            return false;
        const bool is_covered = begin <= use.begin && use.end <= end;
        if (!is_covered && use.time != fresh.time) return false;
        fresh.begin = std::min(fresh.begin, use.begin);
        fresh.end = std::max(fresh.end, use.end);
        return true;
    };
    const auto is_over = [](const Use &use) {
        return use.stream < seen_by_host.size() && use.time <= seen_by_host[use.stream];
    };
    earlier.erase(std::remove_if(earlier.begin(), earlier.end(),
                                 [&](const Use &use) { return is_over(use) || absorb(use); }),
                  earlier.end());
    earlier.push_back(fresh);
}

void forget_uses(const Allocation &allocation) {
    uses.erase(&allocation);
}

bool has_several_streams() {
    return streams.size() > 1;
}

Clock record_clock(u32 stream) {
    return advance(stream);
}

void stream_waits(u32 stream, const Clock &clock) {
    join(advance(stream), clock);
}

void host_waits(const Clock &clock) {
    join(seen_by_host, clock);
}

void host_waits_for_device() {
    for (const Stream &stream : streams) host_waits(stream.clock);
}

} // namespace sim

// What the program has asked of the device so far. Guarded by the runtime's lock.
#pragma once

#include "base.hpp"

namespace sim {

struct Stats {
    u64 launches;
    u64 syncs;
    u64 bytes_read;
    u64 bytes_written;
    u64 instructions;
    u64 float64;
    u64 sector_bytes;
};

extern Stats stats;

void count_launch(const std::string &kernel);
void count_sync(const char *call);

} // namespace sim

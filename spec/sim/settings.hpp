// The CUDASIM_* variables, read once when the library loads. README.md describes them.
#pragma once

#include "base.hpp"

namespace sim {

struct Settings {
    u64 seed;
    u64 failing_allocation;
    u64 memory;
    u64 devices;
    u64 open_error;
    u64 failing_launch;
    u64 stats;
    bool prints_leaks;
    bool traces;
    bool allows_fresh_reads;
};

extern const Settings settings;

} // namespace sim

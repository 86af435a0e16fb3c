// Counting, tracing, and the reports at exit, which come after every dependent library has been finalised.
#include "stats.hpp"

#include "heap.hpp"
#include "settings.hpp"

#include <cstdio>

namespace sim {

Stats stats;

void count_launch(const std::string &kernel) {
    stats.launches++;
    if (settings.traces) std::fprintf(stderr, "cudasim: launch %s\n", kernel.c_str());
}

static void print_stats() {
    std::fprintf(stderr,
                 "launches=%lu syncs=%lu bytes_read=%lu bytes_written=%lu instructions=%lu float64=%lu "
                 "sector_bytes=%lu\n",
                 stats.launches, stats.syncs, stats.bytes_read, stats.bytes_written, stats.instructions,
                 stats.float64, stats.sector_bytes);
}

void count_sync(const char *call) {
    stats.syncs++;
    if (settings.traces) std::fprintf(stderr, "cudasim: sync %s\n", call);
    if (settings.stats > 1) print_stats();
}

[[gnu::destructor]] static void report_at_exit() {
    if (settings.prints_leaks) report_leaks();
    if (settings.stats) print_stats();
}

} // namespace sim

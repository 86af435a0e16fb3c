// Device memory for stand-in libraries. Unlike a kernel's wide load, every byte that is read must have a
// value.
#include "library.hpp"

#include "api.hpp"
#include "settings.hpp"
#include "stats.hpp"

using namespace sim;

// That of this thread's latest launch.
static thread_local u32 library_stream;

static const Allocation &holder(const char *name, u64 address, size_t bytes, bool writes) {
    const Allocation *found = find_allocation(address);
    if (!found || !found->holds(address, bytes))
        die(format("%s: %s", name, describe_stray(address, bytes).c_str()));
    resume_work(library_stream, name);
    use_memory(*found, address, address + bytes, writes);
    return *found;
}

void cudasim_launch(const char *name, void *stream) {
    const std::lock_guard<std::mutex> guard(runtime_lock());
    library_stream = use_stream(static_cast<cudaStream_t>(stream), name);
    queue_work(library_stream, name);
    count_launch(name);
}

void cudasim_read(const char *name, void *host, const void *device, size_t bytes) {
    const std::lock_guard<std::mutex> guard(runtime_lock());
    const u64 address = address_of(device);
    const Allocation &source = holder(name, address, bytes, false);
    if (source.written && !settings.allows_fresh_reads &&
        std::memchr(source.written + (address - source.base), 0, bytes))
        die(format("%s: read of memory that was never written", name));
    std::memcpy(host, source.at(address), bytes);
    stats.bytes_read += bytes;
}

void cudasim_write(const char *name, void *device, const void *host, size_t bytes) {
    const std::lock_guard<std::mutex> guard(runtime_lock());
    const u64 address = address_of(device);
    const Allocation &target = holder(name, address, bytes, true);
    if (target.written) std::memset(target.written + (address - target.base), 1, bytes);
    std::memcpy(target.at(address), host, bytes);
    stats.bytes_written += bytes;
}

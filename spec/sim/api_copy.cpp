// Copies and fills. A copy within the device carries along which bytes have been written; one to the host
// does not check, and delivers the poison. Which calls wait follows the runtime's "API synchronization
// behavior".
#include "api.hpp"

using namespace sim;

namespace {

// The driver stages a pageable upload of up to this size without waiting for the stream.
constexpr size_t STAGED_UPLOAD_BYTES = 64 << 10;

enum class Side { Pageable, Pinned, Device };

struct Range {
    Side side;
    u8 *data;
    u8 *written;
    const Allocation *allocation;
};

void use(const Range &range, const void *pointer, size_t bytes, bool writes) {
    if (range.allocation)
        use_memory(*range.allocation, address_of(pointer), address_of(pointer) + bytes, writes);
}

Range range_of(const void *pointer, size_t bytes, const char *call) {
    const u64 address = address_of(pointer);
    const Allocation *found = find_allocation(address);
    if (!found && !is_device_address(address))
        return {Side::Pageable, reinterpret_cast<u8 *>(address), nullptr, nullptr};
    if (!found || !found->holds(address, bytes))
        die(format("%s: %s", call, describe_stray(address, bytes).c_str()));
    u8 *written = found->written ? found->written + (address - found->base) : nullptr;
    return {found->on_device() ? Side::Device : Side::Pinned, found->at(address), written, found};
}

bool matches(Side side, bool is_declared_on_device) {
    return side == Side::Pinned || (side == Side::Device) == is_declared_on_device;
}

bool fits_kind(cudaMemcpyKind kind, Side to, Side from) {
    if (kind == cudaMemcpyDefault) return true;
    return matches(to, kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice) &&
           matches(from, kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice);
}

bool waits(Side to, Side from, size_t bytes, bool is_async) {
    if (to == Side::Device && from == Side::Device) return false;
    if (!is_async || (to != Side::Device && from != Side::Device)) return true;
    return to == Side::Pageable || (from == Side::Pageable && bytes > STAGED_UPLOAD_BYTES);
}

cudaError_t copy(void *target, const void *source, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream,
                 bool is_async) {
    const char *call = is_async ? "cudaMemcpyAsync" : "cudaMemcpy";
    const u32 number = use_stream(stream, call);
    if (bytes == 0) return cudaSuccess;
    if (!target || !source) return cudaErrorInvalidValue;
    const Range to = range_of(target, bytes, call), from = range_of(source, bytes, call);
    if (!fits_kind(kind, to.side, from.side)) return cudaErrorInvalidValue;
    if (target != source && address_of(target) < address_of(source) + bytes &&
        address_of(source) < address_of(target) + bytes)
        die(format("%s: the source and the target overlap", call));
    queue_work(number, call);
    use(from, source, bytes, false);
    use(to, target, bytes, true);
    std::memmove(to.data, from.data, bytes);
    if (to.written && from.written)
        std::memmove(to.written, from.written, bytes);
    else if (to.written)
        std::memset(to.written, 1, bytes);
    if (waits(to.side, from.side, bytes, is_async))
        (is_async ? wait_for_copy : wait_for_stream)(number, call);
    return cudaSuccess;
}

cudaError_t fill(void *target, int value, size_t bytes, cudaStream_t stream, bool is_async) {
    const u32 number = use_stream(stream, "cudaMemset");
    if (bytes == 0) return cudaSuccess;
    const Range to = range_of(target, bytes, "cudaMemset");
    if (to.side == Side::Pageable) return cudaErrorInvalidValue;
    queue_work(number, "cudaMemset");
    use(to, target, bytes, true);
    std::memset(to.data, value, bytes);
    if (to.written) std::memset(to.written, 1, bytes);
    if (to.side == Side::Pinned && !is_async) wait_for_stream(number, "cudaMemset");
    return cudaSuccess;
}

} // namespace

cudaError_t cudaMemcpy(void *target, const void *source, size_t bytes, cudaMemcpyKind kind) {
    return api([&] { return copy(target, source, bytes, kind, nullptr, false); });
}

cudaError_t cudaMemcpyAsync(void *target, const void *source, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    return api([&] { return copy(target, source, bytes, kind, stream, true); });
}

cudaError_t cudaMemset(void *target, int value, size_t bytes) {
    return api([&] { return fill(target, value, bytes, nullptr, false); });
}

cudaError_t cudaMemsetAsync(void *target, int value, size_t bytes, cudaStream_t stream) {
    return api([&] { return fill(target, value, bytes, stream, true); });
}

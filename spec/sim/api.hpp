// What the runtime's entry points share. Each holds the one lock from start to end, and all work is finished
// when it returns: order.hpp checks that running it later, as a card may, would have changed nothing.
#pragma once

#include "order.hpp"

#include <cuda_runtime_api.h>
#include <mutex>

namespace sim {

std::mutex &runtime_lock();

// Records a failure as the calling thread's last error, and returns its argument.
cudaError_t remember(cudaError_t error);
cudaError_t device_status();

// Runs the body of an entry point that needs the device.
template <class Body> cudaError_t api(Body body) {
    const std::lock_guard<std::mutex> guard(runtime_lock());
    const cudaError_t status = device_status();
    return remember(status == cudaSuccess ? body() : status);
}

bool is_device(int ordinal);
// As the runtime does before work: opens device 0 for a thread that has no current context.
void require_context();

// The stream's number. Aborts on one that was never created or has been destroyed, which would crash the real
// runtime, and on work that a capture would take or be spoiled by.
u32 use_stream(cudaStream_t stream, const char *call);

// Aborts if a capture in global mode forbids this thread the calls that CUDA counts as unsafe.
void check_unsafe_call(const char *call);

// The host waits for a stream. After a copy that has just waited for it, that is not counted again.
void wait_for_stream(u32 stream, const char *call);
void wait_for_copy(u32 stream, const char *call);

template <class T, class Value> cudaError_t answer(T *result, const Value &value) {
    if (!result) return cudaErrorInvalidValue;
    *result = value;
    return cudaSuccess;
}

inline u64 address_of(const void *pointer) {
    return reinterpret_cast<u64>(pointer);
}

// Sets `*pointer` to new memory, or to null for 0 bytes.
cudaError_t allocate_into(void **pointer, size_t size, Origin origin);
// The allocation that starts at `pointer`; aborts if there is none, as after a double free.
Allocation &allocation_to_free(const void *pointer, const char *call);
// Frees device memory, whether or not it came from a pool.
void free_device_memory(Allocation &allocation);

} // namespace sim

// Allocation outside pools, and questions about pointers. Pinned memory has one address for host and device.
#include "api.hpp"
#include "settings.hpp"
#include "stats.hpp"

using namespace sim;

cudaError_t sim::allocate_into(void **pointer, size_t size, Origin origin) {
    check_unsafe_call("an allocation");
    const cudaError_t status = answer(pointer, nullptr);
    if (status != cudaSuccess || size == 0) return status;
    const Allocation *allocation = allocate(size, origin);
    return allocation ? answer(pointer, reinterpret_cast<void *>(allocation->base))
                      : cudaErrorMemoryAllocation;
}

Allocation &sim::allocation_to_free(const void *pointer, const char *call) {
    check_unsafe_call(call);
    Allocation *allocation = find_allocation(address_of(pointer));
    if (!allocation || allocation->base != address_of(pointer) || allocation->origin == Origin::Module)
        die(format("%s: %p is not the start of a live allocation (a double free?)", call, pointer));
    return *allocation;
}

cudaError_t cudaMalloc(void **pointer, size_t size) {
    return api([&] { return allocate_into(pointer, size, Origin::Malloc); });
}

cudaError_t cudaFree(void *pointer) {
    return api([&] {
        if (!pointer) return cudaSuccess;
        Allocation &allocation = allocation_to_free(pointer, "cudaFree");
        if (!allocation.on_device()) return cudaErrorInvalidValue;
        if (allocation.origin == Origin::Malloc) {
            host_waits_for_device();
            count_sync("cudaFree");
        }
        free_device_memory(allocation);
        return cudaSuccess;
    });
}

cudaError_t cudaHostAlloc(void **pointer, size_t size, unsigned) {
    return api([&] { return allocate_into(pointer, size, Origin::Pinned); });
}

cudaError_t cudaMallocHost(void **pointer, size_t size) {
    return cudaHostAlloc(pointer, size, cudaHostAllocDefault);
}

cudaError_t cudaFreeHost(void *pointer) {
    return api([&] {
        if (!pointer) return cudaSuccess;
        Allocation &allocation = allocation_to_free(pointer, "cudaFreeHost");
        if (allocation.on_device()) return cudaErrorInvalidValue;
        host_waits_for_device();
        count_sync("cudaFreeHost");
        release(&allocation);
        return cudaSuccess;
    });
}

cudaError_t cudaHostGetDevicePointer(void **device, void *host, unsigned) {
    return api([&] {
        const Allocation *allocation = find_allocation(address_of(host));
        return allocation && !allocation->on_device() ? answer(device, host) : cudaErrorInvalidValue;
    });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *result, const void *pointer) {
    return api([&] {
        cudaPointerAttributes attributes = {};
        attributes.device = cudaInvalidDeviceId;
        if (const Allocation *allocation = find_allocation(address_of(pointer))) {
            attributes.type = allocation->on_device() ? cudaMemoryTypeDevice : cudaMemoryTypeHost;
            attributes.device = 0;
            attributes.devicePointer = const_cast<void *>(pointer);
            attributes.hostPointer = allocation->on_device() ? nullptr : attributes.devicePointer;
        }
        return answer(result, attributes);
    });
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total) {
    return api([&] {
        answer(total, settings.memory);
        return answer(available, settings.memory - device_bytes_in_use());
    });
}

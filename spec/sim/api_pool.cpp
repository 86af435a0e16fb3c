// Stream-ordered pools. A pool caches nothing, so that every use after free is caught: it reserves what it
// uses.
#include "api.hpp"
#include "settings.hpp"

#include <algorithm>
#include <cstdio>
#include <list>

using namespace sim;

struct CUmemPoolHandle_st {
    u64 used = 0;
    u64 most_used = 0;
    u64 release_threshold = 0;
    bool is_destroyed = false;
};

// The first is the default pool. None is erased, since allocations may outlive their pool.
static auto &pools = *new std::list<CUmemPoolHandle_st>(1);

static bool is_pool(cudaMemPool_t pool) {
    return std::any_of(pools.begin(), pools.end(),
                       [&](auto &known) { return &known == pool && !known.is_destroyed; });
}

template <class Body> static cudaError_t with_pool(cudaMemPool_t pool, Body body) {
    return api([&] { return is_pool(pool) ? body() : cudaErrorInvalidValue; });
}

static u64 *attribute(cudaMemPool_t pool, cudaMemPoolAttr which) {
    switch (which) {
    case cudaMemPoolAttrReleaseThreshold: return &pool->release_threshold;
    case cudaMemPoolAttrUsedMemCurrent:
    case cudaMemPoolAttrReservedMemCurrent: return &pool->used;
    case cudaMemPoolAttrUsedMemHigh:
    case cudaMemPoolAttrReservedMemHigh: return &pool->most_used;
    default: die(format("unknown pool attribute %d", which));
    }
}

// Taking memory from a pool and returning it are ordered as writes are.
static void use_whole(const Allocation &allocation) {
    use_memory(allocation, allocation.base, allocation.base + allocation.size, true);
}

void sim::free_device_memory(Allocation &allocation) {
    if (allocation.pool) static_cast<cudaMemPool_t>(allocation.pool)->used -= allocation.size;
    release(&allocation);
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device) {
    return api([&] { return is_device(device) ? answer(pool, &pools.front()) : cudaErrorInvalidDevice; });
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t *pool, int device) {
    return cudaDeviceGetDefaultMemPool(pool, device);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const cudaMemPoolProps *wanted) {
    return api([&] {
        const bool is_valid = wanted && wanted->allocType == cudaMemAllocationTypePinned &&
                              wanted->location.type == cudaMemLocationTypeDevice &&
                              is_device(wanted->location.id);
        return is_valid ? answer(pool, &pools.emplace_back()) : cudaErrorInvalidValue;
    });
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
    return with_pool(pool, [&] {
        return pool == &pools.front() ? cudaErrorInvalidValue : answer(&pool->is_destroyed, true);
    });
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const cudaMemAccessDesc *grants, size_t count) {
    return with_pool(pool, [&] {
        for (const cudaMemAccessDesc *grant = grants; grant < grants + count; grant++) {
            if (!is_device(grant->location.id)) return cudaErrorInvalidDevice;
            if (settings.traces && grant->flags == cudaMemAccessFlagsProtReadWrite)
                std::fprintf(stderr, "cudasim: device %d may access a pool\n", grant->location.id);
        }
        return cudaSuccess;
    });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t) {
    return with_pool(pool, [] { return cudaSuccess; });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr which, void *value) {
    return with_pool(pool, [&] { return answer(static_cast<u64 *>(value), *attribute(pool, which)); });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr which, void *value) {
    return with_pool(pool, [&] {
        u64 *field = attribute(pool, which);
        if (!value || field == &pool->used) return cudaErrorInvalidValue;
        if (field == &pool->release_threshold) return answer(field, read_as<u64>(value));
        return read_as<u64>(value) == 0 ? answer(field, pool->used) : cudaErrorInvalidValue;
    });
}

cudaError_t cudaMallocFromPoolAsync(void **pointer, size_t size, cudaMemPool_t pool, cudaStream_t stream) {
    return with_pool(pool, [&] {
        queue_work(use_stream(stream, "cudaMallocAsync"), "cudaMallocAsync");
        const cudaError_t status = allocate_into(pointer, size, Origin::Pool);
        if (status != cudaSuccess || size == 0) return status;
        Allocation &allocation = *find_allocation(address_of(*pointer));
        allocation.pool = pool;
        use_whole(allocation);
        pool->used += size;
        pool->most_used = std::max(pool->most_used, pool->used);
        return cudaSuccess;
    });
}

cudaError_t cudaMallocAsync(void **pointer, size_t size, cudaStream_t stream) {
    static CUmemPoolHandle_st *const default_pool = &pools.front();
    return cudaMallocFromPoolAsync(pointer, size, default_pool, stream);
}

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream) {
    return api([&] {
        queue_work(use_stream(stream, "cudaFreeAsync"), "cudaFreeAsync");
        if (!pointer) return cudaSuccess;
        Allocation &allocation = allocation_to_free(pointer, "cudaFreeAsync");
        if (!allocation.on_device()) return cudaErrorInvalidValue;
        use_whole(allocation);
        free_device_memory(allocation);
        return cudaSuccess;
    });
}

/* Device memory comes from a stream-ordered pool of our own, so neither taking nor returning it waits, and
 * the host's default pool keeps its settings. */
#include "entries.cuh"

namespace {

/* Up to this much of the card stays with the pool across a Synchronize call, when the driver trims it. */
constexpr uint64_t RETAINED_SHARE = 2;

cudaMemPool_t pool;
uint64_t retained_bytes;

int64_t pool_bytes(cudaMemPoolAttr attribute) {
    uint64_t bytes = 0;
    cudaMemPoolGetAttribute(pool, attribute, &bytes);
    return (int64_t)bytes;
}

} // namespace

cudaError_t open_pool(int device) {
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, device};
    size_t free_bytes = 0, total_bytes = 0;
    cudaError_t error = pool ? cudaSuccess : cudaMemPoolCreate(&pool, &properties);
    if (!error) error = cudaMemGetInfo(&free_bytes, &total_bytes);
    retained_bytes = total_bytes / RETAINED_SHARE;
    return error ? error : cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &retained_bytes);
}

cudaError_t trim_idle_pool() {
    bool is_over = (uint64_t)pool_bytes(cudaMemPoolAttrReservedMemCurrent) > retained_bytes;
    return is_over ? cudaStreamSynchronize(STREAM) : cudaSuccess;
}

void *entry::allocate(size_t bytes) {
    /* Whole words, because an atomic update of a narrow element touches the word around it. */
    size_t words = bytes / 4 + (bytes % 4 != 0 || bytes == 0);
    void *memory = nullptr;
    if (cudaMallocFromPoolAsync(&memory, words * 4, pool, STREAM) == cudaSuccess) return memory;
    cudaGetLastError();
    return nullptr;
}

void entry::release(void *memory, size_t) {
    /* This fails only on a device that is lost, and its memory with it. */
    if (cudaFreeAsync(memory, STREAM) != cudaSuccess) cudaGetLastError();
}

int64_t entry::cached_bytes() {
    return wn_max(0,
                  pool_bytes(cudaMemPoolAttrReservedMemCurrent) - pool_bytes(cudaMemPoolAttrUsedMemCurrent));
}

void entry::empty_cache() {
    /* The pool gives back only what the host has seen to be free. */
    cudaStreamSynchronize(STREAM);
    cudaMemPoolTrimTo(pool, 0);
}

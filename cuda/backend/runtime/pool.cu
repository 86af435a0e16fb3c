/* Device memory comes from a stream-ordered pool of our own, so neither taking nor returning it waits, and
 * the host's default pool keeps its settings. */
#include "entries.cuh"
#include "runtime/streams.cuh"

#include <atomic>
#include <mutex>
#include <new>

namespace {

/* Up to this much of the card stays with the pool across a Synchronize call, when the driver trims it. */
constexpr uint64_t RETAINED_SHARE = 2;

cudaMemPool_t pool;

/* Memory that was released while its stream was capturing, when a free would have spoiled the graph. */
struct Postponed {
    void *memory;
    cudaStream_t stream;
    Postponed *next;
};

std::mutex postponed_mutex;
std::atomic<Postponed *> postponed;

void postpone(void *memory, cudaStream_t stream) {
    std::lock_guard<std::mutex> lock(postponed_mutex);
    if (Postponed *entry = new (std::nothrow) Postponed{memory, stream, postponed}) postponed = entry;
}

/* This fails only on a device that is lost, and its memory with it. */
void free_now(void *memory, cudaStream_t stream) {
    if (cudaFreeAsync(memory, stream) != cudaSuccess) cudaGetLastError();
}

/* Pools ignore cudaDeviceEnablePeerAccess, so a host could not read an export from another GPU. A grant that
 * is refused takes nothing from winnow itself. */
void grant_peers(int device) {
    int count = 0;
    cudaGetDeviceCount(&count);
    for (int peer = 0; peer < count; peer++) {
        int can_access = 0;
        if (peer != device) cudaDeviceCanAccessPeer(&can_access, peer, device);
        cudaMemAccessDesc grant = {};
        grant.location = {cudaMemLocationTypeDevice, peer};
        grant.flags = cudaMemAccessFlagsProtReadWrite;
        if (can_access) cudaMemPoolSetAccess(pool, &grant, 1);
    }
    cudaGetLastError();
}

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
    if (!error) grant_peers(device);
    uint64_t retained_bytes = total_bytes / RETAINED_SHARE;
    return error ? error : cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &retained_bytes);
}

void release_postponed(cudaStream_t stream) {
    if (!postponed) return;
    std::lock_guard<std::mutex> lock(postponed_mutex);
    Postponed *others = nullptr;
    for (Postponed *entry = postponed, *next; entry; entry = next) {
        next = entry->next;
        if (entry->stream == stream) {
            free_now(entry->memory, stream);
            delete entry;
        } else {
            entry->next = others;
            others = entry;
        }
    }
    postponed = others;
}

void *entry::allocate(size_t bytes, void *stream) {
    if (is_capturing((cudaStream_t)stream)) return nullptr;
    release_postponed((cudaStream_t)stream);
    /* Whole words, because an atomic update of a narrow element touches the word around it. */
    size_t words = bytes / 4 + (bytes % 4 != 0 || bytes == 0);
    void *memory = nullptr;
    if (cudaMallocFromPoolAsync(&memory, words * 4, pool, (cudaStream_t)stream) == cudaSuccess) return memory;
    cudaGetLastError();
    return nullptr;
}

void entry::release(void *memory, size_t, void *stream) {
    (is_capturing((cudaStream_t)stream) ? postpone : free_now)(memory, (cudaStream_t)stream);
}

int64_t entry::cached_bytes() {
    return wn_max(0,
                  pool_bytes(cudaMemPoolAttrReservedMemCurrent) - pool_bytes(cudaMemPoolAttrUsedMemCurrent));
}

void entry::empty_cache() {
    /* The pool gives back only what the host has seen to be free. */
    if (!is_capturing(nullptr)) cudaStreamSynchronize(nullptr);
    cudaMemPoolTrimTo(pool, 0);
}

// Questions about a device. An attribute that is not listed aborts rather than being guessed.
#include "api.hpp"
#include "device.hpp"
#include "settings.hpp"
#include "stats.hpp"

using namespace sim;

static cudaDeviceProp properties() {
    cudaDeviceProp card = {};
    std::strcpy(card.name, "winnow CUDA simulator");
    card.major = ARCHITECTURE / 10;
    card.minor = ARCHITECTURE % 10;
    card.totalGlobalMem = settings.memory;
    card.multiProcessorCount = MULTIPROCESSORS;
    card.warpSize = LANES;
    card.maxBlocksPerMultiProcessor = BLOCKS_PER_MULTIPROCESSOR;
    card.maxThreadsPerMultiProcessor = THREADS_PER_MULTIPROCESSOR;
    card.maxThreadsPerBlock = card.maxThreadsDim[0] = card.maxThreadsDim[1] = THREADS_PER_BLOCK;
    card.maxThreadsDim[2] = BLOCK_DEPTH;
    card.maxGridSize[0] = GRID_WIDTH;
    card.maxGridSize[1] = card.maxGridSize[2] = GRID_HEIGHT;
    card.sharedMemPerBlock = SHARED_BYTES;
    card.sharedMemPerBlockOptin = SHARED_BYTES_OPT_IN;
    card.sharedMemPerMultiprocessor = SHARED_BYTES_PER_MULTIPROCESSOR;
    card.regsPerBlock = card.regsPerMultiprocessor = REGISTERS;
    card.l2CacheSize = 1 << 20;
    card.canMapHostMemory = card.unifiedAddressing = card.memoryPoolsSupported = 1;
    return card;
}

static int attribute(cudaDeviceAttr which) {
    static const cudaDeviceProp card = properties();
    switch (which) {
    case cudaDevAttrComputeCapabilityMajor: return card.major;
    case cudaDevAttrComputeCapabilityMinor: return card.minor;
    case cudaDevAttrMultiProcessorCount: return MULTIPROCESSORS;
    case cudaDevAttrWarpSize: return LANES;
    case cudaDevAttrMaxBlocksPerMultiprocessor: return BLOCKS_PER_MULTIPROCESSOR;
    case cudaDevAttrMaxThreadsPerMultiProcessor: return THREADS_PER_MULTIPROCESSOR;
    case cudaDevAttrMaxThreadsPerBlock: return THREADS_PER_BLOCK;
    case cudaDevAttrMaxGridDimX: return GRID_WIDTH;
    case cudaDevAttrMaxGridDimY:
    case cudaDevAttrMaxGridDimZ: return GRID_HEIGHT;
    case cudaDevAttrMaxSharedMemoryPerBlock: return SHARED_BYTES;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return SHARED_BYTES_OPT_IN;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return SHARED_BYTES_PER_MULTIPROCESSOR;
    case cudaDevAttrL2CacheSize: return card.l2CacheSize;
    case cudaDevAttrCanMapHostMemory:
    case cudaDevAttrUnifiedAddressing:
    case cudaDevAttrMemoryPoolsSupported: return 1;
    default: die(format("unknown device attribute %d", which));
    }
}

cudaError_t cudaGetDeviceCount(int *count) {
    if (count) *count = 0;
    return api([&] { return answer(count, static_cast<int>(settings.devices)); });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *result, int device) {
    return api([&] { return is_device(device) ? answer(result, properties()) : cudaErrorInvalidDevice; });
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr which, int device) {
    return api([&] { return is_device(device) ? answer(value, attribute(which)) : cudaErrorInvalidDevice; });
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer) {
    return api([&] {
        return is_device(device) && is_device(peer) ? answer(can, device != peer) : cudaErrorInvalidDevice;
    });
}

cudaError_t cudaDriverGetVersion(int *version) {
    return remember(answer(version, CUDART_VERSION));
}

cudaError_t cudaRuntimeGetVersion(int *version) {
    return remember(answer(version, CUDART_VERSION));
}

cudaError_t cudaDeviceSynchronize() {
    return api([] {
        check_unsafe_call("cudaDeviceSynchronize");
        host_waits_for_device();
        count_sync("cudaDeviceSynchronize");
        return cudaSuccess;
    });
}

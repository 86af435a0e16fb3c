// The runtime's entry points, with the results that CUDA documents for them.
#include "check.cuh"

#include <cstring>
#include <thread>

static __global__ void __launch_bounds__(128) increment(int *values) {
    values[(blockIdx.z * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y] += 1;
}

static int attribute(cudaDeviceAttr which) {
    int value = -1;
    succeed(cudaDeviceGetAttribute(&value, which, 0));
    return value;
}

static void device() {
    int count, version;
    cudaDeviceProp card;
    succeed(cudaGetDeviceCount(&count));
    succeed(cudaGetDeviceProperties(&card, 0));
    succeed(cudaRuntimeGetVersion(&version));
    expect(count == 1 && version == CUDART_VERSION && std::strstr(card.name, "simulator"));
    succeed(cudaDriverGetVersion(&version));
    const std::map<cudaDeviceAttr, size_t> stated = {
        {cudaDevAttrMultiProcessorCount, card.multiProcessorCount},
        {cudaDevAttrComputeCapabilityMinor, 0},
        {cudaDevAttrWarpSize, 32},
        {cudaDevAttrMaxThreadsPerBlock, 1024},
        {cudaDevAttrMaxGridDimY, 65535},
        {cudaDevAttrMaxBlocksPerMultiprocessor, card.maxBlocksPerMultiProcessor},
        {cudaDevAttrMaxThreadsPerMultiProcessor, 2048},
        {cudaDevAttrMaxSharedMemoryPerBlock, 49152},
        {cudaDevAttrMaxSharedMemoryPerBlockOptin, 232448},
        {cudaDevAttrMaxSharedMemoryPerMultiprocessor, 233472},
        {cudaDevAttrL2CacheSize, card.l2CacheSize}};
    for (const auto &[which, value] : stated) expect(static_cast<size_t>(attribute(which)) == value);
    expect(attribute(cudaDevAttrComputeCapabilityMajor) == 9 && attribute(cudaDevAttrMemoryPoolsSupported));
    expect(cudaSetDevice(1) == cudaErrorInvalidDevice && cudaPeekAtLastError() == cudaErrorInvalidDevice);
    expect(std::strcmp(cudaGetErrorName(cudaGetLastError()), "cudaErrorInvalidDevice") == 0);
    succeed(cudaGetLastError());
}

static void describe() {
    int count = -1;
    const cudaError_t error = cudaGetDeviceCount(&count);
    std::printf("%d: %s\n", count, cudaGetErrorString(error));
}

static void launches() {
    int *values = upload(std::vector<int>(24)), blocks;
    increment<<<1, 129>>>(values);
    expect(cudaGetLastError() == cudaErrorInvalidConfiguration);
    increment<<<0, 1>>>(values);
    expect(cudaGetLastError() == cudaErrorInvalidConfiguration);
    increment<<<1, 1, 50000>>>(values);
    expect(cudaGetLastError() == cudaErrorInvalidValue);
    succeed(cudaFuncSetAttribute(increment, cudaFuncAttributeMaxDynamicSharedMemorySize, 50000));
    const cudaLaunchConfig_t launch = {{1, 1, 2}, {1, 4, 3}, 50000, nullptr, nullptr, 0};
    succeed(cudaLaunchKernelEx(&launch, increment, values));
    expect(download(values, 24) == std::vector<int>(24, 1));
    cudaFuncAttributes attributes;
    succeed(cudaFuncGetAttributes(&attributes, increment));
    succeed(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, increment, 128, 50000));
    expect(attributes.maxThreadsPerBlock == 128 && attributes.ptxVersion == 90 && blocks == 4);
}

static uint64_t pool_attribute(cudaMemPool_t pool, cudaMemPoolAttr which) {
    uint64_t value = 0;
    succeed(cudaMemPoolGetAttribute(pool, which, &value));
    return value;
}

static void pools() {
    cudaMemPool_t pool, standard;
    cudaMemPoolProps wanted = {};
    expect(cudaMemPoolCreate(&pool, &wanted) == cudaErrorInvalidValue);
    wanted.allocType = cudaMemAllocationTypePinned;
    wanted.location.type = cudaMemLocationTypeDevice;
    succeed(cudaMemPoolCreate(&pool, &wanted));
    uint64_t threshold = 77, zero = 0;
    void *first, *second;
    succeed(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
    succeed(cudaMallocFromPoolAsync(&first, 100, pool, nullptr));
    succeed(cudaMallocFromPoolAsync(&second, 20, pool, nullptr));
    succeed(cudaFreeAsync(first, nullptr));
    succeed(cudaMemPoolTrimTo(pool, 0));
    expect(pool_attribute(pool, cudaMemPoolAttrReleaseThreshold) == 77);
    expect(pool_attribute(pool, cudaMemPoolAttrUsedMemCurrent) == 20 &&
           pool_attribute(pool, cudaMemPoolAttrUsedMemHigh) == 120);
    succeed(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &zero));
    expect(pool_attribute(pool, cudaMemPoolAttrUsedMemHigh) == 20);
    succeed(cudaMemPoolDestroy(pool));
    succeed(cudaFree(second));
    succeed(cudaDeviceGetMemPool(&standard, 0));
    expect(cudaMemPoolTrimTo(pool, 0) == cudaErrorInvalidValue &&
           cudaMemPoolDestroy(standard) == cudaErrorInvalidValue);
}

static cudaMemoryType type_of(const void *pointer) {
    cudaPointerAttributes attributes;
    succeed(cudaPointerGetAttributes(&attributes, pointer));
    return attributes.type;
}

static void pointers() {
    int *on_device = fresh<int>(4), *pinned, plain = 0;
    succeed(cudaMallocHost(&pinned, 4));
    expect(type_of(on_device + 3) == cudaMemoryTypeDevice && type_of(pinned) == cudaMemoryTypeHost);
    expect(type_of(&plain) == cudaMemoryTypeUnregistered);
    expect(cudaMemcpy(&plain, on_device, 4, cudaMemcpyHostToDevice) == cudaErrorInvalidValue);
    expect(cudaMemset(&plain, 0, 4) == cudaErrorInvalidValue && cudaFree(pinned) == cudaErrorInvalidValue);
}

static void events() {
    cudaStream_t stream;
    cudaEvent_t start, end;
    float elapsed = -1;
    succeed(cudaStreamCreate(&stream));
    succeed(cudaEventCreate(&start));
    succeed(cudaEventCreate(&end));
    succeed(cudaEventRecord(start, stream));
    expect(cudaEventElapsedTime(&elapsed, start, end) == cudaErrorInvalidResourceHandle);
    succeed(cudaEventRecord(end, stream));
    succeed(cudaStreamWaitEvent(nullptr, end));
    succeed(cudaEventSynchronize(end));
    succeed(cudaEventQuery(end));
    succeed(cudaStreamQuery(stream));
    succeed(cudaEventElapsedTime(&elapsed, start, end));
    succeed(cudaEventDestroy(end));
    expect(elapsed >= 0 && cudaEventQuery(end) == cudaErrorInvalidResourceHandle);
}

// Two launches that each read and write 40 bytes, and no wait.
static void asynchronous() {
    int plain[10] = {}, *values, *pinned;
    succeed(cudaHostAlloc(&pinned, sizeof plain, cudaHostAllocDefault));
    succeed(cudaMallocAsync(&values, 2 * sizeof plain, nullptr));
    succeed(cudaMemsetAsync(values, 0, sizeof plain));
    succeed(cudaMemcpyAsync(values, plain, sizeof plain, cudaMemcpyHostToDevice));
    succeed(cudaMemcpy(values + 10, values, sizeof plain, cudaMemcpyDeviceToDevice));
    increment<<<1, dim3(1, 10)>>>(values);
    increment<<<1, dim3(1, 10)>>>(values + 10);
    succeed(cudaMemcpyAsync(pinned, values, sizeof plain, cudaMemcpyDeviceToHost));
    succeed(cudaFreeAsync(values, nullptr));
}

// Six waits: the one right after a copy that has waited is not another.
static void synchronous() {
    std::vector<char> plain(1 << 20);
    char *values = upload(plain);
    succeed(cudaMemcpyAsync(values, plain.data(), plain.size(), cudaMemcpyHostToDevice));
    succeed(cudaMemcpyAsync(plain.data(), values, 1, cudaMemcpyDefault));
    succeed(cudaStreamSynchronize(nullptr));
    succeed(cudaStreamSynchronize(nullptr));
    succeed(cudaDeviceSynchronize());
    succeed(cudaFree(values));
}

static void allocate() {
    void *memory;
    size_t available, total;
    for (int i = 0; i < 3; i++)
        std::printf("%s, ", cudaGetErrorString(cudaMallocAsync(&memory, 400, nullptr)));
    succeed(cudaMemGetInfo(&available, &total));
    std::printf("%zu in use\n", total - available);
}

// Run with little address space, this spends the device's addresses and must then step round the live block.
static void recycling() {
    int *kept = upload(std::vector<int>(1000, 7));
    for (int turn = 0; turn < 80; turn++) {
        char *passing = fresh<char>(4 << 20);
        expect(passing > reinterpret_cast<char *>(kept + 1000));
        succeed(cudaFree(passing));
    }
    expect(download(kept, 1000) == std::vector<int>(1000, 7));
}

static void host_threads() {
    std::vector<std::thread> threads;
    for (int i = 0; i < 4; i++)
        threads.emplace_back([] {
            int *values = upload(std::vector<int>(100));
            for (int turn = 0; turn < 500; turn++) increment<<<1, dim3(1, 100)>>>(values);
            expect(download(values, 100) == std::vector<int>(100, 500));
            succeed(cudaFree(values));
        });
    for (std::thread &thread : threads) thread.join();
}

int main(int argc, char **argv) {
    return run_case(argc, argv,
                    {{"device", device},
                     {"describe", describe},
                     {"launches", launches},
                     {"pools", pools},
                     {"pointers", pointers},
                     {"events", events},
                     {"asynchronous", asynchronous},
                     {"synchronous", synchronous},
                     {"allocate", allocate},
                     {"recycling", recycling},
                     {"host_threads", host_threads}});
}

// Programs with a bug each. A real device would run most of them without complaint; the simulator must not.
#include "check.cuh"

static __global__ void put(int *out, int at) {
    out[at + threadIdx.x] = 1;
}

static __global__ void get(const int *in, int at, int *out) {
    *out = in[at];
}

static __global__ void reverse(int *out, bool waits) {
    __shared__ int staged[64];
    staged[threadIdx.x] = threadIdx.x;
    if (waits) __syncthreads();
    out[threadIdx.x] = staged[63 - threadIdx.x];
}

static __global__ void reuse_too_soon(int *out) {
    __shared__ int staged[64];
    staged[threadIdx.x] = threadIdx.x;
    __syncthreads();
    int seen = staged[63 - threadIdx.x];
    staged[threadIdx.x] = seen + 100;
    __syncthreads();
    out[threadIdx.x] = staged[threadIdx.x ^ 1];
}

static __global__ void count_too_soon(int *out) {
    __shared__ int count;
    if (threadIdx.x == 0) count = 0;
    atomicAdd(&count, 1);
    __syncthreads();
    *out = count;
}

static __global__ void get_shared(int at, int *out) {
    extern __shared__ int dynamic[];
    *out = dynamic[at];
}

static __global__ void get_local(int at, int *out) {
    volatile int table[4] = {1, 2, 3, 4};
    *out = table[at];
}

static __global__ void split_barrier() {
    if (threadIdx.x % 2)
        asm volatile("bar.sync 0; // odd");
    else
        asm volatile("bar.sync 0; // even");
}

static __global__ void shuffle_half(int *out, unsigned members) {
    if (threadIdx.x < 16) *out = __shfl_sync(members, 1, 0);
    __syncthreads();
}

static __global__ void unknown_opcode() {
    asm volatile("pmevent 1;");
}

static __global__ void unknown_modifier(int *out) {
    asm volatile("add.sat.s32 %0, %0, 1;" : "+r"(*out));
}

static __global__ void trap() {
    __trap();
}

static int *zeros(size_t count) {
    return upload(std::vector<int>(count));
}

static int *freed() {
    int *memory = zeros(8);
    succeed(cudaFreeAsync(memory, nullptr));
    return memory;
}

static void copy_of_fresh() {
    int *copy = zeros(8);
    succeed(cudaMemcpy(copy, fresh<int>(8), 8 * sizeof(int), cudaMemcpyDeviceToDevice));
    get<<<1, 1>>>(copy, 0, fresh<int>(1));
}

static void neighbour_written() {
    int *memory = fresh<int>(8);
    put<<<1, 3>>>(memory, 0);
    get<<<1, 1>>>(memory, 3, fresh<int>(1));
}

static void overlapping_copy() {
    int *memory = zeros(8);
    cudaMemcpy(memory + 1, memory, 16, cudaMemcpyDeviceToDevice);
}

static void dead_stream() {
    cudaStream_t stream;
    succeed(cudaStreamCreate(&stream));
    succeed(cudaStreamDestroy(stream));
    put<<<1, 1, 0, stream>>>(fresh<int>(1), 0);
}

// The same kernels, used within their rights.
static void sound() {
    int *out = fresh<int>(64);
    put<<<1, 33>>>(fresh<int>(33), 0);
    reverse<<<1, 64>>>(out, true);
    expect(download(out, 64)[3] == 60);
    get_local<<<1, 1>>>(3, out);
    shuffle_half<<<1, 32>>>(out + 1, 0xFFFF);
    get_shared<<<1, 1, 16>>>(3, out + 2);
    expect(download(out, 3) == std::vector<int>({4, 1, static_cast<int>(0xCDCDCDCD)}));
}

static int on_host[8];

int main(int argc, char **argv) {
    return run_case(
        argc, argv,
        {
            {"sound", sound},
            {"overrun", [] { put<<<1, 34>>>(fresh<int>(33), 0); }},
            {"underrun", [] { get<<<1, 1>>>(zeros(8), -1, fresh<int>(1)); }},
            {"misaligned", [] { put<<<1, 1>>>(reinterpret_cast<int *>(fresh<char>(64) + 2), 0); }},
            {"use_after_free", [] { get<<<1, 1>>>(freed(), 0, fresh<int>(1)); }},
            {"double_free", [] { cudaFree(freed()); }},
            {"host_pointer", [] { put<<<1, 1>>>(on_host, 0); }},
            {"shared_overrun", [] { get_shared<<<1, 1, 16>>>(4, fresh<int>(1)); }},
            {"local_overrun", [] { get_local<<<1, 1>>>(4, fresh<int>(1)); }},
            {"copy_overrun", [] { download(zeros(8), 9); }},
            {"overlapping_copy", overlapping_copy},
            {"fresh_read", neighbour_written},
            {"fresh_copy", copy_of_fresh},
            {"missing_barrier", [] { reverse<<<1, 64>>>(fresh<int>(64), false); }},
            {"early_reuse", [] { reuse_too_soon<<<1, 64>>>(fresh<int>(64)); }},
            {"early_atomic", [] { count_too_soon<<<1, 64>>>(fresh<int>(1)); }},
            {"divergent_barrier", [] { split_barrier<<<1, 32>>>(); }},
            {"absent_lanes", [] { shuffle_half<<<1, 32>>>(fresh<int>(1), ~0u); }},
            {"wrong_mask", [] { shuffle_half<<<1, 32>>>(fresh<int>(1), 0xFF); }},
            {"host_read", [] { std::printf("%d\n", *zeros(1)); }},
            {"host_write", [] { *static_cast<volatile int *>(zeros(1)) = 1; }},
            {"host_crash", [] { *static_cast<volatile int *>(zeros(1) ? nullptr : on_host) = 1; }},
            {"dead_stream", dead_stream},
            {"unknown_opcode", [] { unknown_opcode<<<1, 1>>>(); }},
            {"unknown_modifier", [] { unknown_modifier<<<1, 1>>>(zeros(1)); }},
            {"trap", [] { trap<<<1, 1>>>(); }},
        });
}

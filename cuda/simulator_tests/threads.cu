// Sound kernels that lean on the execution model: calls, parameters, collectives, atomics and waiting.
#include "check.cuh"

#include <algorithm>
#include <numeric>

constexpr unsigned ALL = ~0u;

struct Large {
    int16_t table[2000];
    int bias;
};

struct Pair {
    int low;
    double high;
};

static __constant__ int primes[] = {2, 3, 5, 7, -11};
static __device__ double halves[] = {0.5, 1.5};
static __device__ const double *second_half = &halves[1];

static __device__ __noinline__ int look_up(const Large &large, int i) {
    return large.table[i] + large.bias;
}

static __host__ __device__ __noinline__ Pair swap_parts(Pair pair, int *scratch) {
    if (pair.low % 3 == 0) return pair;
    scratch[pair.low % 4] += 1;
    return {static_cast<int>(pair.high), static_cast<double>(pair.low)};
}

static __host__ __device__ int through_calls(int i) {
    int scratch[4] = {1, 2, 3, 4};
    Pair pair = swap_parts({i, 2.0 * i}, scratch);
    if (i % 2) pair = swap_parts(pair, scratch);
    return pair.low + 3 * static_cast<int>(pair.high) + scratch[i % 4];
}

static __global__ void use_calls(const __grid_constant__ Large large, int *out) {
    int i = threadIdx.x;
    out[i] =
        look_up(large, 27 * i) + large.table[i] + primes[i % 5] + through_calls(i) + int(2 * *second_half);
}

static void calls() {
    Large large{{}, 9};
    std::iota(large.table, large.table + 2000, -500);
    int *out = fresh<int>(70);
    use_calls<<<1, 70>>>(large, out);
    const int table[] = {2, 3, 5, 7, -11};
    auto got = download(out, 70);
    for (int i = 0; i < 70; i++) expect(got[i] == 28 * i - 1000 + 9 + table[i % 5] + through_calls(i) + 3);
}

static __global__ void jump(int *out) {
    asm volatile("{ targets: .branchtargets first, second, third;\n brx.idx %1, targets;\n"
                 "first: mov.b32 %0, 10; bra done;\n second: mov.b32 %0, 20; bra done;\n"
                 "third: mov.b32 %0, 30;\n done: }"
                 : "=r"(out[threadIdx.x])
                 : "r"(threadIdx.x % 3));
}

static void jump_table() {
    int *out = fresh<int>(5);
    jump<<<1, 5>>>(out);
    expect(download(out, 5) == std::vector<int>({10, 20, 30, 10, 20}));
}

static __global__ void use_collectives(unsigned *results) {
    unsigned lane = threadIdx.x % 32, *out = results + 12 * threadIdx.x;
    out[0] = __shfl_up_sync(ALL, lane, 2, 8);
    out[1] = __shfl_down_sync(ALL, lane, 3);
    out[2] = __shfl_sync(ALL, lane, 5, 16);
    out[3] = __ballot_sync(ALL, lane % 4 == 0);
    out[4] = __match_any_sync(ALL, lane / 8);
    out[5] = __reduce_add_sync(lane < 16 ? 0xFFFF : 0xFFFF0000, lane);
    out[6] = __reduce_min_sync(ALL, 3 - int(lane));
    out[7] = __all_sync(ALL, lane < 31) + 2 * __any_sync(ALL, lane == 31);
    out[8] = __syncthreads_count(lane < 5) + 100 * __syncthreads_or(threadIdx.x == 40) +
             1000 * __syncthreads_and(lane);
    // The two branches meet in one shuffle although they run different instructions.
    if (lane % 2)
        asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1;" : "=r"(out[9]) : "r"(lane));
    else
        asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 0x1f, -1;" : "=r"(out[9]) : "r"(lane + 100));
    int same;
    out[10] = __match_all_sync(ALL, threadIdx.x / 32, &same) + same;
    out[11] = lane < 4 ? __activemask() : 15;
    out[7] += 4 * __uni_sync(ALL, lane > 40) + 8 * __uni_sync(ALL, lane > 4);
}

static void collectives() {
    unsigned *out = fresh<unsigned>(12 * 64);
    use_collectives<<<1, 64>>>(out);
    auto got = download(out, 12 * 64);
    for (unsigned thread = 0; thread < 64; thread++) {
        unsigned lane = thread % 32;
        const unsigned expected[] = {lane % 8 < 2 ? lane : lane - 2,
                                     lane > 28 ? lane : lane + 3,
                                     lane / 16 * 16 + 5,
                                     0x11111111,
                                     0xFFu << lane / 8 * 8,
                                     lane < 16 ? 120u : 376u,
                                     -28u,
                                     6,
                                     110,
                                     lane % 2 ? lane + 99 : lane + 1,
                                     0,
                                     15};
        expect(std::equal(expected, expected + 12, &got[12 * thread]));
    }
}

struct Totals {
    int sum, least, most;
    unsigned ored, anded, xored, wrapped, lowered, swapped;
    unsigned short narrow;
    unsigned long long wide;
    float single;
    double precise;
};

template <class T> static __device__ void increment_by_cas(T *cell) {
    for (T seen = 0, old; (old = atomicCAS(cell, seen, T(seen + 1))) != seen;) seen = old;
}

static __global__ void use_atomics(Totals *totals) {
    extern __shared__ int block_sum[];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (threadIdx.x == 0) block_sum[0] = 0;
    __syncthreads();
    atomicAdd(block_sum, i);
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd_system(&totals->sum, block_sum[0]);
    atomicMin(&totals->least, -i), atomicMax(&totals->most, i);
    atomicOr(&totals->ored, i), atomicAnd(&totals->anded, ~i), atomicXor(&totals->xored, i + 1);
    atomicInc(&totals->wrapped, 6), atomicDec(&totals->lowered, 6), atomicExch(&totals->swapped, 4);
    increment_by_cas(&totals->narrow), increment_by_cas(&totals->wide);
    atomicAdd(&totals->single, 0.5f), atomicAdd(&totals->precise, 0.25);
}

static void atomics() {
    Totals *host, *device;
    succeed(cudaHostAlloc(&host, sizeof *host, cudaHostAllocMapped));
    succeed(cudaHostGetDevicePointer(&device, host, 0));
    *host = {};
    host->anded = ALL;
    use_atomics<<<4, 50, sizeof(int)>>>(device);
    succeed(cudaDeviceSynchronize());
    expect(host->sum == 19900 && host->least == -199 && host->most == 199 && host->ored == 255);
    expect(host->anded == ~255u && host->xored == 200 && host->wrapped == 4 && host->lowered == 3 &&
           host->swapped == 4);
    expect(host->narrow == 200 && host->wide == 200 && host->single == 100 && host->precise == 50);
    succeed(cudaFreeHost(host));
}

// Threads take turns from last to first, so each waits for later lanes, warps and blocks.
static __global__ void take_turns(volatile int *turn) {
    int mine = gridDim.x * blockDim.x - 1 - (blockIdx.x * blockDim.x + threadIdx.x);
    asm("prefetch.global.L2 [%0];" ::"l"(turn));
    while (*turn != mine)
        if (mine % 2) __nanosleep(20);
    *turn = mine + 1;
}

static void waiting() {
    int *turn = upload(std::vector<int>{0});
    take_turns<<<2, 40>>>(turn);
    expect(download(turn, 1)[0] == 80);
}

// Lanes leave the loop and its branches at different times, while their registers share storage.
static __host__ __device__ uint64_t wander(uint64_t n) {
    uint64_t sum = 0;
    for (int turn = 0; n > 1; turn++) {
        if (n % 2 == 0)
            n /= 2;
        else
            for (uint64_t rest = n = 3 * n + 1; rest % 4 == 0; rest /= 2) sum += rest;
        if (n % 97 == 0) return sum * n;
        sum ^= n << turn % 7;
    }
    return sum;
}

static __global__ void diverge(uint64_t *out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = wander(i);
}

static void divergence() {
    uint64_t *out = fresh<uint64_t>(40 * 45);
    diverge<<<40, 45>>>(out);
    auto got = download(out, 40 * 45);
    for (size_t i = 0; i < got.size(); i++) expect(got[i] == wander(i));
}

// One generic load and store, whose lanes point into global, shared and local memory.
static __device__ __noinline__ void triple(int *cell) {
    *cell *= 3;
}

static __global__ void mix_spaces(int *global) {
    __shared__ int shared[6];
    extern __shared__ int dynamic[];
    int i = threadIdx.x, local = 100;
    shared[i] = 10;
    dynamic[i] = 0;
    triple(i % 3 == 0 ? &global[i] : i % 3 == 1 ? &shared[i] : &local);
    global[i] += shared[i] + local + dynamic[i];
}

static void spaces() {
    int *values = upload(std::vector<int>(6, 1));
    mix_spaces<<<1, 6, 6 * sizeof(int)>>>(values);
    expect(download(values, 6) == std::vector<int>({113, 131, 311, 113, 131, 311}));
}

static __global__ void copy_vector(const int4 *in, int4 *out) {
    __stcs(out, __ldg(in));
}

static void padding() {
    int *in = fresh<int>(4), *out = fresh<int>(4);
    succeed(cudaMemset(in, 0, sizeof(int)));
    copy_vector<<<1, 1>>>(reinterpret_cast<int4 *>(in), reinterpret_cast<int4 *>(out));
    expect(download(out, 2) == std::vector<int>({0, static_cast<int>(0xCDCDCDCD)}));
}

static __global__ void sign_in(int *next, int *order) {
    if (threadIdx.x % 32 == 0) order[atomicAdd(next, 1)] = blockIdx.x * 4 + threadIdx.x / 32;
}

static void order() {
    int *warps = fresh<int>(32);
    sign_in<<<8, 128>>>(upload(std::vector<int>{0}), warps);
    for (int warp : download(warps, 32)) std::printf("%d ", warp);
}

int main(int argc, char **argv) {
    return run_case(argc, argv,
                    {{"calls", calls},
                     {"jump_table", jump_table},
                     {"collectives", collectives},
                     {"atomics", atomics},
                     {"waiting", waiting},
                     {"divergence", divergence},
                     {"spaces", spaces},
                     {"padding", padding},
                     {"order", order}});
}

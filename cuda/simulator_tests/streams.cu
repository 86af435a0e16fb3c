// Work on two streams, with and without what orders it, and calls during a capture.
#include "check.cuh"

__global__ void put(int *out, int value) {
    *out = value;
}

__global__ void relay(int *out, const int *in) {
    *out = *in;
}

static cudaStream_t make_stream(unsigned flags = cudaStreamNonBlocking) {
    cudaStream_t stream;
    succeed(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

static void order(cudaStream_t later, cudaStream_t earlier) {
    cudaEvent_t event;
    succeed(cudaEventCreate(&event));
    succeed(cudaEventRecord(event, earlier));
    succeed(cudaStreamWaitEvent(later, event));
}

// One stream writes, `between` runs, and the other reads.
template <class Between> static void hand_over(cudaStream_t first, cudaStream_t second, Between between) {
    int *cells = fresh<int>(2);
    put<<<1, 1, 0, first>>>(cells, 7);
    between();
    relay<<<1, 1, 0, second>>>(cells + 1, cells);
    succeed(cudaStreamSynchronize(second));
    expect(download(cells, 2)[1] == 7);
}

static void ordered() {
    cudaStream_t a = make_stream(), b = make_stream(), c = make_stream();
    hand_over(a, b, [&] { order(b, a); });
    hand_over(a, b, [&] { order(c, a), order(b, c); });
    hand_over(a, b, [&] { cudaStreamSynchronize(a); });
    hand_over(a, b, cudaDeviceSynchronize);
    hand_over(make_stream(cudaStreamDefault), nullptr, [] {});
    hand_over(nullptr, make_stream(cudaStreamDefault), [] {});
}

static void apart() {
    cudaStream_t a = make_stream(), b = make_stream();
    int *cells = upload<int>({5, 0, 0});
    relay<<<1, 1, 0, a>>>(cells + 1, cells);
    relay<<<1, 1, 0, b>>>(cells + 2, cells);
    succeed(cudaDeviceSynchronize());
    expect(download(cells, 3) == std::vector<int>({5, 5, 5}));
}

static void backwards() {
    cudaStream_t a = make_stream(), b = make_stream();
    hand_over(a, b, [&] { order(a, b); });
}

static void early_event() {
    cudaStream_t a = make_stream(), b = make_stream();
    order(b, a);
    hand_over(a, b, [] {});
}

static void early_free() {
    cudaStream_t a = make_stream(), b = make_stream();
    int *cell;
    succeed(cudaMallocAsync(&cell, sizeof *cell, a));
    order(b, a);
    put<<<1, 1, 0, b>>>(cell, 1);
    cudaFreeAsync(cell, a);
}

static void early_use() {
    cudaStream_t a = make_stream(), b = make_stream();
    int *cell;
    succeed(cudaMallocAsync(&cell, sizeof *cell, a));
    cudaMemsetAsync(cell, 0, sizeof *cell, b);
}

static void allocate_during_capture(cudaStreamCaptureMode own_mode, unsigned flags) {
    succeed(cudaStreamBeginCapture(make_stream(flags), cudaStreamCaptureModeGlobal));
    succeed(cudaThreadExchangeStreamCaptureMode(&own_mode));
    int *cell;
    succeed(cudaMallocAsync(&cell, sizeof *cell, nullptr));
}

static void launch_thrice() {
    int *cell = upload<int>({0});
    for (int value = 1; value <= 3; value++) {
        put<<<1, 1>>>(cell, value);
        const char *outcome = cudaGetErrorString(cudaGetLastError());
        std::printf("%s %d, ", outcome, download(cell, 1)[0]);
    }
}

// Four instructions a round, one of float64, and then a sector for each thread.
__global__ void count_down(const char *bytes, unsigned rounds) {
    asm volatile(
        "{ .reg .pred p; .reg .f64 d; .reg .u32 n; mov.f64 d, 0d0000000000000000; mov.u32 n, %0;\n"
        "again: add.f64 d, d, d; sub.u32 n, n, 1; setp.ne.u32 p, n, 0; @p bra again; }" ::"r"(rounds));
    (void)*(const volatile char *)(bytes + 32 * threadIdx.x);
}

static void counted() {
    const char *bytes = upload(std::vector<char>(32 * 40));
    for (unsigned rounds : {1, 11}) {
        count_down<<<1, 40>>>(bytes, rounds);
        succeed(cudaDeviceSynchronize());
    }
}

int main(int argc, char **argv) {
    return run_case(
        argc, argv,
        {
            {"ordered", ordered},
            {"apart", apart},
            {"relaxed", [] { allocate_during_capture(cudaStreamCaptureModeRelaxed, cudaStreamNonBlocking); }},
            {"unordered", [] { hand_over(make_stream(), make_stream(), [] {}); }},
            {"beside_legacy", [] { hand_over(nullptr, make_stream(), [] {}); }},
            {"backwards", backwards},
            {"early_event", early_event},
            {"early_free", early_free},
            {"early_use", early_use},
            {"global", [] { allocate_during_capture(cudaStreamCaptureModeGlobal, cudaStreamNonBlocking); }},
            {"implicit", [] { allocate_during_capture(cudaStreamCaptureModeRelaxed, cudaStreamDefault); }},
            {"launch_thrice", launch_thrice},
            {"counted", counted},
        });
}

/* What every entry needs from the CUDA runtime. A context's work goes to one stream, so its order is the
 * order of the calls, and memory may be released as soon as the last launch that uses it has been queued. */
#ifndef WN_CUDA_RUNTIME_RUNTIME_CUH
#define WN_CUDA_RUNTIME_RUNTIME_CUH

#include "core/backend.h"

#include <cuda_runtime.h>

enum { WARP = 32, THREADS = 256, WARPS = THREADS / WARP };
constexpr unsigned ALL_LANES = 0xFFFFFFFF;

/* Blocks that a bounded kernel promises to fit on a multiprocessor: that leaves each thread 80 registers. */
constexpr int RESIDENT_BLOCKS = 3;

/* Far more blocks than any card runs at once. Kernels loop over the rest, so no size is too large. */
constexpr int64_t MAX_BLOCKS = 1 << 16;

/* Set once, when the plug-in opens. */
extern wn_services engine;

/* False, with the reason in the context, unless the runtime reported success. */
bool succeeded(wn_context *cx, cudaError_t error);

/* NULL is the legacy default stream. */
inline cudaStream_t stream_of(const wn_context *cx) {
    return (cudaStream_t)engine.stream(cx);
}

struct Grid {
    dim3 blocks, threads;
};

/* Enough threads for each to take `each` of `count` items, in whole warps. */
inline Grid grid_for(int64_t count, int each = 1) {
    int64_t threads = wn_max(1, wn_ceil_div(count, each));
    return {dim3(wn_min(wn_ceil_div(threads, THREADS), MAX_BLOCKS)),
            dim3(wn_min(wn_ceil_div(threads, WARP) * WARP, THREADS))};
}

__device__ inline int64_t thread_index() {
    return (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

__device__ inline int64_t thread_count() {
    return (int64_t)gridDim.x * blockDim.x;
}

/* Keeps an argument out of template deduction, so that it converts to the kernel's own type. */
template <class T> struct Exactly { using Type = T; };

template <class... Parameters>
bool launch(wn_context *cx, void (*kernel)(Parameters...), Grid grid,
            const typename Exactly<Parameters>::Type &...arguments) {
    static_assert((sizeof(Parameters) + ...) + 8 * sizeof...(Parameters) <= 32764,
                  "a kernel takes no more parameters than this");
    void *pointers[] = {(void *)&arguments...};
    return succeeded(
        cx, cudaLaunchKernel((const void *)kernel, grid.blocks, grid.threads, pointers, 0, stream_of(cx)));
}

inline bool clear(wn_context *cx, void *memory, size_t bytes) {
    return succeeded(cx, cudaMemsetAsync(memory, 0, bytes, stream_of(cx)));
}

/* Device memory that lasts to the end of a scope and counts against the context. */
template <class T> class Scratch {
  public:
    T *data = nullptr;

    Scratch() = default;
    Scratch(const Scratch &) = delete;
    Scratch &operator=(const Scratch &) = delete;

    ~Scratch() {
        if (storage) engine.release(storage);
    }

    bool reserve(wn_context *cx, int64_t count) {
        void *memory = nullptr;
        storage = engine.scratch(cx, (size_t)wn_max(count, 1) * sizeof(T), &memory);
        data = (T *)memory;
        return storage != nullptr;
    }

  private:
    wn_storage *storage = nullptr;
};

/* Calls `action` with a value of the type that moves `bytes` bytes at once: 1, 2, 4, 8 or 16. */
template <class Action> bool with_unit(int bytes, Action action) {
    switch (bytes) {
    case 1: return action(uint8_t());
    case 2: return action(uint16_t());
    case 4: return action(uint32_t());
    case 8: return action(uint64_t());
    default: return action(uint4());
    }
}

inline bool is_aligned(const void *memory, int bytes) {
    return (uintptr_t)memory % bytes == 0;
}

/* The fewest bits that hold every value below `limit`. */
inline int bits_below(int64_t limit) {
    return limit <= 1 ? 0 : 64 - __builtin_clzll(limit - 1);
}

#endif

// Registration and launch. Code that nvcc generates registers each fatbin, and each kernel under the address
// of its host stub, which also serves as the kernel's handle. Nothing is parsed until it is needed.
#include "api.hpp"
#include "device.hpp"
#include "fatbin.hpp"
#include "module.hpp"
#include "scheduler.hpp"
#include "settings.hpp"
#include "stats.hpp"

#include <algorithm>
#include <optional>

using namespace sim;

namespace {

struct Binary {
    const void *wrapper;
    std::optional<Module> module;
};

struct Function {
    Binary *binary;
    std::string name;
    std::optional<Kernel> kernel;
    int dynamic_shared_limit = -1; // until the program opts in to more than the default

    int max_dynamic_shared() const {
        return dynamic_shared_limit >= 0 ? dynamic_shared_limit
                                         : SHARED_BYTES - static_cast<int>(kernel->shared_bytes);
    }
};

struct Configuration {
    dim3 grid;
    dim3 block;
    size_t shared_bytes;
    void *stream;
};

auto &functions = *new std::unordered_map<const void *, Function>;

// A stack, since the arguments of one launch may make another. A fixed one, since launches can come at exit.
constexpr int MAX_NESTED_LAUNCHES = 8;
thread_local Configuration configurations[MAX_NESTED_LAUNCHES];
thread_local int configuration_count;

template <class Body> cudaError_t with_function(const void *stub, Body body) {
    return api([&] {
        const auto found = functions.find(stub);
        if (found == functions.end()) return cudaErrorInvalidDeviceFunction;
        Function &function = found->second;
        Binary &binary = *function.binary;
        if (!binary.module) binary.module.emplace(ptx_of_fatbin(binary.wrapper));
        if (!function.kernel) function.kernel = parse_kernel(*binary.module, function.name);
        return body(function);
    });
}

bool is_within(dim3 extent, unsigned width, unsigned height, unsigned depth) {
    return extent.x - 1 < width && extent.y - 1 < height && extent.z - 1 < depth;
}

} // namespace

// A host may set this, to fail launches of its own choosing.
extern "C" {
bool (*cudasim_refuses_launch)();
}

// For want of memory, as a driver may when it first loads a kernel.
static bool refuses_launch() {
    static u64 requests;
    return ++requests == settings.failing_launch || (cudasim_refuses_launch && cudasim_refuses_launch());
}

// NOLINTBEGIN(bugprone-reserved-identifier): nvcc chooses these names.
extern "C" {

void **__cudaRegisterFatBinary(void *wrapper) {
    return reinterpret_cast<void **>(new Binary{wrapper, {}});
}

void __cudaRegisterFatBinaryEnd(void **) {}

// Kernels find their variables by name, and no entry point takes a host symbol.
void __cudaRegisterVar(void **, char *, char *, const char *, int, size_t, int, int) {}

char __cudaInitModule(void **) {
    return 1;
}

void __cudaRegisterFunction(void **binary, const char *stub, char *, const char *name, int, uint3 *, uint3 *,
                            dim3 *, dim3 *, int *) {
    const std::lock_guard<std::mutex> guard(runtime_lock());
    functions.try_emplace(stub, Function{reinterpret_cast<Binary *>(binary), name, {}});
}

void __cudaUnregisterFatBinary(void **handle) {
    const std::lock_guard<std::mutex> guard(runtime_lock());
    auto *binary = reinterpret_cast<Binary *>(handle);
    for (auto entry = functions.begin(); entry != functions.end();)
        entry = entry->second.binary == binary ? functions.erase(entry) : std::next(entry);
    delete binary;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, void *stream) {
    if (configuration_count == MAX_NESTED_LAUNCHES) die("launches are nested too deeply");
    configurations[configuration_count++] = {grid, block, shared_bytes, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, void **stream) {
    if (configuration_count == 0) return remember(cudaErrorInvalidConfiguration);
    const Configuration &top = configurations[--configuration_count];
    *grid = top.grid;
    *block = top.block;
    *shared_bytes = top.shared_bytes;
    *stream = top.stream;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *stub) {
    return answer(kernel, static_cast<cudaKernel_t>(const_cast<void *>(stub)));
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream) {
    return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

} // extern "C"
// NOLINTEND(bugprone-reserved-identifier)

cudaError_t cudaLaunchKernel(const void *stub, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
                             cudaStream_t stream) {
    return with_function(stub, [&](Function &function) {
        const u32 number = use_stream(stream, function.name.c_str());
        const Extent blocks = {{grid.x, grid.y, grid.z}}, threads = {{block.x, block.y, block.z}};
        if (!is_within(grid, GRID_WIDTH, GRID_HEIGHT, GRID_HEIGHT) ||
            !is_within(block, THREADS_PER_BLOCK, THREADS_PER_BLOCK, BLOCK_DEPTH) ||
            threads.volume() > function.kernel->max_threads)
            return cudaErrorInvalidConfiguration;
        if (shared_bytes > static_cast<size_t>(function.max_dynamic_shared())) return cudaErrorInvalidValue;
        if (refuses_launch()) return cudaErrorMemoryAllocation;
        queue_work(number, function.name.c_str());
        count_launch(function.name);
        run_grid(*function.kernel, blocks, threads, shared_bytes, arguments);
        return cudaSuccess;
    });
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *launch, const void *stub, void **arguments) {
    for (const cudaLaunchAttribute *attribute = launch->attrs; attribute < launch->attrs + launch->numAttrs;
         attribute++)
        if (attribute->id != cudaLaunchAttributeProgrammaticStreamSerialization)
            die(format("unknown launch attribute %d", attribute->id));
    return cudaLaunchKernel(stub, launch->gridDim, launch->blockDim, arguments, launch->dynamicSmemBytes,
                            launch->stream);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *result, const void *stub) {
    return with_function(stub, [&](Function &function) {
        cudaFuncAttributes attributes = {};
        attributes.ptxVersion = function.binary->module->architecture();
        attributes.binaryVersion = ARCHITECTURE;
        attributes.maxThreadsPerBlock = static_cast<int>(function.kernel->max_threads);
        attributes.sharedSizeBytes = function.kernel->shared_bytes;
        attributes.localSizeBytes = function.kernel->local_bytes;
        attributes.maxDynamicSharedSizeBytes = function.max_dynamic_shared();
        attributes.numRegs = REGISTERS / THREADS_PER_MULTIPROCESSOR;
        return answer(result, attributes);
    });
}

cudaError_t cudaFuncSetAttribute(const void *stub, cudaFuncAttribute which, int value) {
    return with_function(stub, [&](Function &function) {
        if (which == cudaFuncAttributePreferredSharedMemoryCarveout) return cudaSuccess;
        const bool fits = value >= 0 && value + function.kernel->shared_bytes <= SHARED_BYTES_OPT_IN;
        if (which != cudaFuncAttributeMaxDynamicSharedMemorySize || !fits) return cudaErrorInvalidValue;
        return answer(&function.dynamic_shared_limit, value);
    });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *stub, int threads,
                                                                   size_t shared_bytes, unsigned) {
    return with_function(stub, [&](Function &function) {
        if (threads <= 0) return cudaErrorInvalidValue;
        const int by_memory = SHARED_BYTES_PER_MULTIPROCESSOR /
                              std::max<size_t>(1, function.kernel->shared_bytes + shared_bytes);
        return answer(blocks,
                      std::min({BLOCKS_PER_MULTIPROCESSOR, THREADS_PER_MULTIPROCESSOR / threads, by_memory}));
    });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *stub, int threads,
                                                          size_t shared_bytes) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, stub, threads, shared_bytes, 0);
}

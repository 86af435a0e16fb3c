/* The plug-in's one symbol, and its table. Every entry runs in the CUDA context that the plug-in opened in,
 * and leaves the calling thread's own as it was. In a forked child, and once the process is exiting, CUDA is
 * unusable and no entry reaches it. */
#include "entries.cuh"
#include "runtime/streams.cuh"

#include <atomic>
#include <cudaTypedefs.h>
#include <mutex>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

wn_services engine;

bool succeeded(wn_context *cx, cudaError_t error) {
    if (error == cudaSuccess) return true;
    /* The runtime also keeps the error for the thread, where CUB or the host would take it for their own. */
    cudaGetLastError();
    wn_status status = error == cudaErrorMemoryAllocation ? WN_ERROR_MEMORY : WN_ERROR_DEVICE;
    return engine.fail(cx, status, "CUDA failed: %s", cudaGetErrorString(error));
}

namespace {

CUcontext our_context;
bool is_open;
std::atomic<const char *> why_unusable;

/* The runtime works in the thread's current context, but cannot leave a thread with none: going back with
 * cudaSetDevice would open device 0 for a thread that never chose one. */
struct {
    PFN_cuCtxGetCurrent_v4000 current;
    PFN_cuCtxPushCurrent_v4000 push;
    PFN_cuCtxPopCurrent_v4000 pop;
} contexts;

class InOurContext {
  public:
    InOurContext() {
        CUcontext current = nullptr;
        contexts.current(&current);
        has_pushed = current != our_context && contexts.push(our_context) == CUDA_SUCCESS;
    }

    ~InOurContext() {
        CUcontext popped;
        if (has_pushed) contexts.pop(&popped);
    }

  private:
    BesideCaptures beside_captures;
    bool has_pushed;
};

template <auto function, class... Arguments> bool guarded(wn_context *cx, Arguments... arguments) {
    if (const char *when = why_unusable)
        return engine.fail(cx, WN_ERROR_DEVICE, "CUDA cannot be used %s", when);
    InOurContext scope;
    return is_usable(cx, stream_of(cx)) && function(cx, arguments...);
}

/* For the entries that have no context to complain to. */
template <auto function, class Result, class... Arguments> Result quiet(Arguments... arguments) {
    if (why_unusable) return Result();
    InOurContext scope;
    return function(arguments...);
}

constexpr wn_backend make_table() {
    wn_backend table = {};
    table.device = WN_CUDA;
    table.allocate = quiet<entry::allocate>;
    table.release = quiet<entry::release>;
    table.cached_bytes = quiet<entry::cached_bytes>;
    table.empty_cache = quiet<entry::empty_cache>;
    table.forget = quiet<entry::forget>;
    table.upload = guarded<entry::upload>;
    table.download = guarded<entry::download>;
    table.synchronize = guarded<entry::synchronize>;
    table.order = guarded<entry::order>;
    table.copy = guarded<entry::copy>;
    table.apply = guarded<entry::apply>;
    table.generate = guarded<entry::generate>;
    table.check = guarded<entry::check>;
    table.pack_index = guarded<entry::pack_index>;
    table.pack_mask = guarded<entry::pack_mask>;
    table.locate = guarded<entry::locate>;
    table.find_repeat = guarded<entry::find_repeat>;
    table.compress = guarded<entry::compress>;
    table.decompress = guarded<entry::decompress>;
    table.coordinates = guarded<entry::coordinates>;
    table.sequence_mask = guarded<entry::sequence_mask>;
    table.scatter = guarded<entry::scatter>;
    table.reduce = guarded<entry::reduce>;
    table.reduce_segments = guarded<entry::reduce_segments>;
    table.scan = guarded<entry::scan>;
    table.softmax = guarded<entry::softmax>;
    table.sort = guarded<entry::sort>;
    table.search = guarded<entry::search>;
    table.gemm = guarded<entry::gemm>;
    table.within_segments = guarded<entry::within_segments>;
    table.normalize = guarded<entry::normalize>;
    table.attend = guarded<entry::attend>;
    return table;
}

wn_backend backend = make_table();

/* Through the runtime, so that the plug-in loads where there is no driver. */
template <class Function> cudaError_t find_in_driver(const char *name, Function **function) {
    constexpr unsigned VERSION = 4000;
    cudaError_t error = cudaGetDriverEntryPointByVersion(name, (void **)function, VERSION, cudaEnableDefault);
    return error || *function ? error : cudaErrorInsufficientDriver;
}

/* After a call that needed a context, which the runtime has therefore made current. */
cudaError_t keep_context() {
    cudaError_t error = find_in_driver("cuCtxGetCurrent", &contexts.current);
    if (!error) error = find_in_driver("cuCtxPushCurrent", &contexts.push);
    if (!error) error = find_in_driver("cuCtxPopCurrent", &contexts.pop);
    if (!error) contexts.current(&our_context);
    return error || our_context ? error : cudaErrorDeviceUninitialized;
}

/* Takes the device that is current in the calling thread. */
cudaError_t open_device() {
    BesideCaptures beside_captures;
    int count = 0;
    cudaError_t error = cudaGetDeviceCount(&count);
    if (!error && count == 0) error = cudaErrorNoDevice;
    if (!error) error = cudaGetDevice(&backend.ordinal);
    if (!error && is_capturing(nullptr)) error = cudaErrorStreamCaptureImplicit;
    if (!error) error = probe_kernels();
    if (!error) error = open_pool(backend.ordinal);
    if (!error) error = open_faults();
    if (!error) error = open_staging();
    return error ? error : keep_context();
}

const char *advice(cudaError_t error) {
    switch (error) {
    case cudaErrorInsufficientDriver: return "no NVIDIA driver was found, or it is too old";
    case cudaErrorNoDevice: return "no GPU was found";
    case cudaErrorMemoryAllocation: return "the GPU's memory is full";
    case cudaErrorNotSupported:
        return "this GPU or its driver has no memory pools, as some virtual ones do not";
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion: return "the plug-in was not built for this GPU: set CUDA_ARCHS";
    default: return "the GPU could not be opened";
    }
}

} // namespace

extern "C" WN_API wn_plugin_entry wn_plugin_open;

const wn_backend *wn_plugin_open(const wn_services *services, char *reason, size_t reason_size) {
    if (services->version != WN_BACKEND_VERSION) {
        snprintf(reason, reason_size, "the plug-in is of interface version %d and the engine of %d",
                 WN_BACKEND_VERSION, services->version);
        return nullptr;
    }
    static std::mutex opening;
    std::lock_guard<std::mutex> lock(opening);
    if (is_open) return &backend;
    engine = *services;
    if (cudaError_t error = open_device()) {
        cudaGetLastError();
        snprintf(reason, reason_size, "%s (%s)", advice(error), cudaGetErrorString(error));
        return nullptr;
    }
    pthread_atfork(nullptr, nullptr, [] { why_unusable = "in a child forked after its first use"; });
    /* Registered after the runtime's own handlers, so it runs before them. */
    atexit([] { why_unusable = "while the process exits"; });
    is_open = true;
    return &backend;
}

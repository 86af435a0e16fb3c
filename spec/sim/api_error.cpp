// The lock, the last error of each thread, and the names of errors.
#include "api.hpp"
#include "settings.hpp"

#include <utility>

namespace sim {
namespace {

struct ErrorText {
    cudaError_t error;
    const char *name;
    const char *text;
};

constexpr ErrorText ERRORS[] = {
    {cudaSuccess, "cudaSuccess", "no error"},
    {cudaErrorInvalidValue, "cudaErrorInvalidValue", "invalid argument"},
    {cudaErrorMemoryAllocation, "cudaErrorMemoryAllocation", "out of memory"},
    {cudaErrorInvalidConfiguration, "cudaErrorInvalidConfiguration", "invalid configuration argument"},
    {cudaErrorInvalidDeviceFunction, "cudaErrorInvalidDeviceFunction", "invalid device function"},
    {cudaErrorNoDevice, "cudaErrorNoDevice", "no CUDA-capable device is detected"},
    {cudaErrorInvalidDevice, "cudaErrorInvalidDevice", "invalid device ordinal"},
    {cudaErrorInvalidResourceHandle, "cudaErrorInvalidResourceHandle", "invalid resource handle"},
    {cudaErrorStreamCaptureImplicit, "cudaErrorStreamCaptureImplicit",
     "operation would make the legacy stream depend on a capturing blocking stream"},
};

ErrorText describe(cudaError_t error) {
    for (const ErrorText &known : ERRORS)
        if (known.error == error) return known;
    return {error, "unrecognized error code", "unrecognized error code"};
}

thread_local cudaError_t last_error = cudaSuccess;

} // namespace

std::mutex &runtime_lock() {
    static std::mutex lock;
    return lock;
}

cudaError_t remember(cudaError_t error) {
    if (error != cudaSuccess) last_error = error;
    return error;
}

cudaError_t device_status() {
    return settings.devices > 0 ? static_cast<cudaError_t>(settings.open_error) : cudaErrorNoDevice;
}

} // namespace sim

cudaError_t cudaGetLastError() {
    return std::exchange(sim::last_error, cudaSuccess);
}

cudaError_t cudaPeekAtLastError() {
    return sim::last_error;
}

const char *cudaGetErrorName(cudaError_t error) {
    return sim::describe(error).name;
}

const char *cudaGetErrorString(cudaError_t error) {
    return sim::describe(error).text;
}

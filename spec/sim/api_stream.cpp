// Streams and events. Handles are serial numbers, so a destroyed one is never mistaken for a live one.
// An event reads the host's clock: elapsed times are those of the simulation and say nothing about a GPU.
#include "api.hpp"
#include "stats.hpp"

#include <chrono>
#include <map>
#include <optional>
#include <utility>

using namespace sim;

namespace {

struct Stream {
    u32 number;
    bool is_blocking;
    std::optional<cudaStreamCaptureMode> capture;
};

struct Event {
    bool is_timed;
    std::optional<std::chrono::steady_clock::time_point> recorded;
    Clock clock;
};

auto &streams = *new std::map<cudaStream_t, Stream>{{cudaStreamLegacy, {LEGACY_STREAM, true, {}}}};
auto &events = *new std::map<cudaEvent_t, Event>;

thread_local cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;

// The stream for which this thread's latest call waited, if that was a copy.
constexpr u32 NONE = ~0U;
thread_local u32 awaited_by_copy = NONE;

template <class Handle> Handle next_handle() {
    static u64 serial = 0x1000;
    return reinterpret_cast<Handle>(serial += 16);
}

Stream &find_stream(cudaStream_t handle) {
    require_context();
    const auto found = streams.find(handle ? handle : cudaStreamLegacy);
    if (found == streams.end()) die(format("%p is not a live stream", static_cast<void *>(handle)));
    return found->second;
}

// The legacy stream would have to wait for a blocking one that captures.
bool is_held_by_capture(const Stream &stream) {
    for (const auto &[handle, other] : streams)
        if (stream.number == LEGACY_STREAM && other.is_blocking && other.capture) return true;
    return false;
}

template <class Body> cudaError_t with_event(cudaEvent_t event, Body body) {
    return api([&] { return events.count(event) ? body(events[event]) : cudaErrorInvalidResourceHandle; });
}

} // namespace

u32 sim::use_stream(cudaStream_t handle, const char *call) {
    const Stream &stream = find_stream(handle);
    if (stream.capture || is_held_by_capture(stream)) die(format("%.200s disturbs a capture", call));
    awaited_by_copy = NONE;
    return stream.number;
}

void sim::check_unsafe_call(const char *call) {
    for (const auto &[handle, stream] : streams)
        if (stream.capture == cudaStreamCaptureModeGlobal && thread_mode == cudaStreamCaptureModeGlobal)
            die(format("%s is forbidden during a capture in global mode", call));
}

void sim::wait_for_stream(u32 stream, const char *call) {
    check_unsafe_call(call);
    host_waits(record_clock(stream));
    count_sync(call);
}

void sim::wait_for_copy(u32 stream, const char *call) {
    wait_for_stream(stream, call);
    awaited_by_copy = stream;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    return api([&] {
        const auto handle = next_handle<cudaStream_t>();
        const bool is_blocking = !(flags & cudaStreamNonBlocking);
        streams[handle] = {add_stream(is_blocking), is_blocking, {}};
        return answer(stream, handle);
    });
}

cudaError_t cudaStreamCreate(cudaStream_t *stream) {
    return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    return api([&] {
        if (find_stream(stream).number == LEGACY_STREAM) return cudaErrorInvalidResourceHandle;
        streams.erase(stream);
        return cudaSuccess;
    });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    return api([&] {
        check_unsafe_call("cudaStreamQuery");
        host_waits(record_clock(use_stream(stream, "cudaStreamQuery")));
        return cudaSuccess;
    });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return api([&] {
        const u32 awaited = awaited_by_copy, number = use_stream(stream, "cudaStreamSynchronize");
        if (number != awaited) wait_for_stream(number, "cudaStreamSynchronize");
        return cudaSuccess;
    });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
    return with_event(event, [&](Event &state) {
        stream_waits(use_stream(stream, "cudaStreamWaitEvent"), state.clock);
        return cudaSuccess;
    });
}

// A capture records nothing and gives no graph. It is here for what it forbids meanwhile.
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
    return api([&] { return answer(&find_stream(stream).capture, mode); });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    return api([&] {
        find_stream(stream).capture.reset();
        return answer(graph, nullptr);
    });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t handle, cudaStreamCaptureStatus *status) {
    return api([&] {
        const Stream &stream = find_stream(handle);
        if (is_held_by_capture(stream)) return cudaErrorStreamCaptureImplicit;
        return answer(status, stream.capture ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone);
    });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode *mode) {
    std::swap(*mode, thread_mode);
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    return api([&] {
        const auto handle = next_handle<cudaEvent_t>();
        events[handle].is_timed = !(flags & cudaEventDisableTiming);
        return answer(event, handle);
    });
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
    return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return api([&] { return events.erase(event) ? cudaSuccess : cudaErrorInvalidResourceHandle; });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return with_event(event, [&](Event &state) {
        state.clock = record_clock(use_stream(stream, "cudaEventRecord"));
        return answer(&state.recorded, std::chrono::steady_clock::now());
    });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    return with_event(event, [](Event &state) {
        check_unsafe_call("cudaEventQuery");
        host_waits(state.clock);
        return cudaSuccess;
    });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return with_event(event, [](Event &state) {
        check_unsafe_call("cudaEventSynchronize");
        host_waits(state.clock);
        if (state.recorded) count_sync("cudaEventSynchronize");
        return cudaSuccess;
    });
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    return api([&] {
        for (cudaEvent_t event : {start, end})
            if (!events.count(event) || !events[event].is_timed || !events[event].recorded)
                return cudaErrorInvalidResourceHandle;
        const std::chrono::duration<float, std::milli> elapsed =
            *events[end].recorded - *events[start].recorded;
        return answer(milliseconds, elapsed.count());
    });
}

/* A wait takes the event as it stands, so an event serves one order and is destroyed at once. */
#include "runtime/streams.cuh"

#include "entries.cuh"

cudaError_t order_streams(cudaStream_t later, cudaStream_t earlier) {
    if (later == earlier) return cudaSuccess;
    cudaEvent_t event;
    cudaError_t error = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    if (error) return error;
    error = cudaEventRecord(event, earlier);
    if (!error) error = cudaStreamWaitEvent(later, event, 0);
    cudaEventDestroy(event);
    return error;
}

bool is_capturing(cudaStream_t stream) {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    cudaError_t error = cudaStreamIsCapturing(stream, &status);
    if (error) cudaGetLastError();
    return error == cudaErrorStreamCaptureImplicit || status != cudaStreamCaptureStatusNone;
}

bool is_usable(wn_context *cx, cudaStream_t stream) {
    if (is_capturing(stream))
        return engine.fail(cx, WN_ERROR_DEVICE,
                           "CUDA cannot be used on a stream that is capturing a graph, nor on the default "
                           "stream while a blocking one is");
    release_postponed(stream);
    return true;
}

bool entry::order(wn_context *cx, void *later, void *earlier) {
    return is_usable(cx, (cudaStream_t)later) && is_usable(cx, (cudaStream_t)earlier) &&
           succeeded(cx, order_streams((cudaStream_t)later, (cudaStream_t)earlier));
}

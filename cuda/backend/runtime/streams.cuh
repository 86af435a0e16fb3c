/* Order between streams, and living beside a host that captures graphs. */
#ifndef WN_CUDA_RUNTIME_STREAMS_CUH
#define WN_CUDA_RUNTIME_STREAMS_CUH

#include "runtime/runtime.cuh"

/* Later work on `later` follows what is queued on `earlier`. */
cudaError_t order_streams(cudaStream_t later, cudaStream_t earlier);

/* Whether work on the stream would join a capture, or spoil one. */
bool is_capturing(cudaStream_t stream);

/* False, with the reason in the context, if it would. Otherwise frees what was released meanwhile. */
bool is_usable(wn_context *cx, cudaStream_t stream);

/* A capture in global mode forbids every thread to allocate, free or wait, on any stream, unless the thread
 * says that it knows better. We touch no stream that is capturing, so we do. */
class BesideCaptures {
  public:
    BesideCaptures() {
        cudaThreadExchangeStreamCaptureMode(&mode);
    }

    ~BesideCaptures() {
        cudaThreadExchangeStreamCaptureMode(&mode);
    }

  private:
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
};

#endif

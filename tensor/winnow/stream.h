/* CUDA streams. A context queues all its work on one stream, at first the legacy default one. Nothing here
 * makes the host wait: it orders one stream after another.
 *
 * A `stream` is a cudaStream_t of winnow's device, or NULL for the legacy default stream; cudaStreamPerThread
 * is refused. For tensors on the CPU it is ignored. */
#ifndef WINNOW_STREAM_H
#define WINNOW_STREAM_H

#include "dlpack.h"
#include "tensor.h"

WN_BEGIN_DECLARATIONS

/* The context's later work goes to `stream`, after all its earlier work. The stream must live until it is
 * replaced or the context is freed. A tensor's memory is freed in the stream of the context that made it. */
WN_API bool wn_set_stream(wn_context *cx, void *stream);
WN_API void *wn_stream(const wn_context *cx);

/* As wn_wrap and wn_from_dlpack, for memory that the host uses on `stream`. The context's later work follows
 * what is queued there now. When the last view goes, `stream` is made to follow the context's work, and the
 * host's release runs with no wait: so the stream must live until then. */
WN_API wn_tensor *wn_wrap_async(wn_context *cx, const wn_buffer *buffer, void *stream);
WN_API wn_tensor *wn_from_dlpack_async(wn_context *cx, struct DLManagedTensorVersioned *managed,
                                       void *stream);

/* As wn_to_dlpack, with no wait, so deferred errors stay unreported. The data is ready for later work on
 * `stream`, and that work need only have been queued when the deleter is called. The stream must live until
 * then. */
WN_API struct DLManagedTensorVersioned *wn_to_dlpack_async(wn_context *cx, const wn_tensor *x, bool copy,
                                                           void *stream);

WN_END_DECLARATIONS

#endif

/* Sharing memory with other libraries through DLPack 1.x. The struct is the one in your own dlpack.h.
 * CUDA tensors are on the one device that winnow uses. Unless told otherwise it works on the legacy default
 * stream (stream 1 to `__dlpack__`); stream.h has the forms that never wait. */
#ifndef WINNOW_DLPACK_H
#define WINNOW_DLPACK_H

#include "types.h"

WN_BEGIN_DECLARATIONS

struct DLManagedTensorVersioned;

/* x's own memory, or with `copy` a dense copy, kept alive until the result's deleter is called, from any
 * thread. Index, mask, codebook, flipped and read-only views need `copy`. It waits for the device, so the
 * data is ready on every stream; work on other streams must have ended when the deleter is called. */
WN_API struct DLManagedTensorVersioned *wn_to_dlpack(wn_context *cx, const wn_tensor *x, bool copy);

/* A tensor over the producer's memory, with no copy. The deleter runs exactly once: when the last view is
 * gone, or at once on failure. */
WN_API wn_tensor *wn_from_dlpack(wn_context *cx, struct DLManagedTensorVersioned *managed);

WN_END_DECLARATIONS

#endif

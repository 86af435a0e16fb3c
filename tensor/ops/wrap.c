/* Tensors that come from outside the engine: unset memory, a single value, or a host's buffer. */
#include "core/tensor.h"
#include "internal/ownership.h"
#include "ops/device.h"
#include "ops/stream.h"
#include "winnow/stream.h"

#include <stdlib.h>

wn_tensor *wn_empty(wn_context *cx, wn_device device, wn_dtype dtype, int ndim, const int64_t *shape) {
    const wn_backend *backend = wn_backend_for(cx, device);
    return backend ? wn_tensor_new(cx, backend, dtype, ndim, shape) : NULL;
}

wn_tensor *wn_number(wn_context *cx, wn_scalar value) {
    if (!wn_check_scalar(cx, value)) return NULL;
    wn_tensor *number = wn_empty(cx, WN_CPU, value.dtype, 0, NULL);
    if (!number) return NULL;
    wn_store_scalar(number->array.data, value.dtype, value);
    number->is_number = true;
    return number;
}

/* Strides that no address is computed from are dropped, so that they cannot overflow later. */
static bool describe(wn_context *cx, const wn_buffer *buffer, wn_layout *layout) {
    if (!wn_check_dtype(cx, buffer->dtype) || !wn_check_shape(cx, buffer->ndim, buffer->shape)) return false;
    wn_layout_dense(layout, buffer->ndim, buffer->shape);
    if (wn_layout_numel(layout) == 0) return true;
    if (!buffer->data || (uintptr_t)buffer->data % (uintptr_t)wn_width(buffer->dtype)) {
        return wn_fail(cx, WN_ERROR_ARGUMENT,
                       "the address %p is not valid for %s: it must be a non-zero multiple of %d",
                       buffer->data, wn_dtype_name(buffer->dtype), wn_width(buffer->dtype));
    }
    for (int d = 0; buffer->strides && d < buffer->ndim; d++) {
        if (layout->shape[d] == 1) continue;
        int64_t most = WN_MAX_ELEMENTS / layout->shape[d];
        if (buffer->strides[d] > most || buffer->strides[d] < -most) {
            return wn_fail(cx, WN_ERROR_ARGUMENT, "strides %s span more than 2^48 elements",
                           wn_show_sizes(buffer->ndim, buffer->strides).text);
        }
        layout->strides[d] = buffer->strides[d];
    }
    return true;
}

/* The storage starts at the lowest address, which negative strides put before the first element. */
static wn_storage *storage_around(wn_context *cx, const wn_buffer *buffer, wn_layout *layout) {
    const wn_backend *backend = wn_backend_for(cx, buffer->device);
    if (!backend || !describe(cx, buffer, layout)) return NULL;
    if (wn_layout_numel(layout) == 0)
        return wn_storage_wrap(cx, backend, NULL, 0, buffer->release, buffer->owner);
    int64_t low, high, width = wn_width(buffer->dtype);
    wn_layout_bounds(layout, &low, &high);
    layout->offset = -low;
    return wn_storage_wrap(cx, backend, (char *)buffer->data + low * width,
                           (size_t)((high - low + 1) * width), buffer->release, buffer->owner);
}

static void *refuse(const wn_buffer *buffer) {
    if (buffer->release) buffer->release(buffer->owner);
    return NULL;
}

static wn_tensor *wrap(wn_context *cx, const wn_buffer *buffer) {
    wn_layout layout;
    WN_OWNED_STORAGE wn_storage *storage = storage_around(cx, buffer, &layout);
    if (!storage) return refuse(buffer);
    storage->read_only = buffer->read_only;
    return wn_tensor_over(cx, storage, buffer->dtype, &layout);
}

/* Stands as the owner of a device's buffer, which queued kernels may still use when its last view goes. */
typedef struct borrowed {
    wn_loan loan;
    bool waits;
    void (*release)(void *owner);
    void *owner;
} borrowed;

static void give_back(void *owner) {
    borrowed *buffer = owner;
    if (buffer->waits) {
        wn_loan_end_by_waiting(&buffer->loan);
    } else {
        wn_loan_end(&buffer->loan, WN_HOST_LENDS);
    }
    if (buffer->release) buffer->release(buffer->owner);
    free(buffer);
}

static wn_tensor *borrow(wn_context *cx, const wn_buffer *buffer, void *stream, bool waits) {
    const wn_backend *backend = wn_backend_for(cx, buffer->device);
    borrowed *owner = backend ? malloc(sizeof *owner) : NULL;
    if (backend && !owner) wn_fail_memory(cx, sizeof *owner);
    if (!owner || !wn_loan_begin(cx, &owner->loan, WN_HOST_LENDS, backend, stream)) {
        free(owner);
        return refuse(buffer);
    }
    owner->waits = waits, owner->release = buffer->release, owner->owner = buffer->owner;
    wn_buffer lent = *buffer;
    lent.release = give_back, lent.owner = owner;
    return wrap(cx, &lent);
}

wn_tensor *wn_wrap(wn_context *cx, const wn_buffer *buffer) {
    if (!wn_given(cx, buffer)) return NULL;
    return buffer->device == WN_CPU || !buffer->release ? wrap(cx, buffer)
                                                        : borrow(cx, buffer, wn_stream(cx), true);
}

wn_tensor *wn_wrap_async(wn_context *cx, const wn_buffer *buffer, void *stream) {
    if (!wn_given(cx, buffer)) return NULL;
    return buffer->device == WN_CPU ? wrap(cx, buffer) : borrow(cx, buffer, stream, false);
}

bool wn_is_sole_owner(const wn_tensor *x) {
    const wn_storage *storage = x->storage;
    if (x->node || x->is_number || x->inherited.is_read_only || storage->read_only) return false;
    return x->references == 1 && storage->references == 1 && storage->account && wn_is_contiguous(x) &&
           storage->bytes == (size_t)(wn_numel(x) * wn_width(wn_dtype_of(x)));
}

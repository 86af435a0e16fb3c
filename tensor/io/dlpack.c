/* An export holds one reference to its tensor; an import's storage holds the producer's struct. */
#include "winnow/dlpack.h"

#include "io/dlpack_abi.h"
#include "ops/device.h"
#include "ops/stream.h"
#include "ops/write.h"
#include "winnow/stream.h"

#include <stdlib.h>

static uint8_t code_of(wn_dtype dtype) {
    switch (dtype) {
    case WN_BOOL: return DL_BOOL;
    case WN_UINT8: return DL_UINT;
    case WN_BFLOAT16: return DL_BFLOAT;
    default: return wn_is_float(dtype) ? DL_FLOAT : DL_INT;
    }
}

typedef struct exported {
    dl_managed managed;
    int64_t shape[WN_MAX_DIMS], strides[WN_MAX_DIMS];
    wn_loan loan;
} exported;

static void delete_exported(dl_managed *managed) {
    wn_loan_end(&((exported *)managed)->loan, WN_CONTEXT_LENDS);
    wn_release(managed->manager);
    free(managed);
}

static bool fail_needs_copy(wn_context *cx, const char *what) {
    return wn_fail(cx, WN_ERROR_ARGUMENT, "%s cannot be shared through DLPack: ask for a copy", what);
}

/* PyTorch refuses negative strides and writes through the read-only flag, so neither is ever offered. */
static bool check_shareable(wn_context *cx, const wn_tensor *x) {
    const wn_layout *layout = wn_layout_of(x);
    if (x->is_number) return fail_needs_copy(cx, "a number");
    if (layout->term_count > 0) return fail_needs_copy(cx, "an index, mask or codebook view");
    for (int d = 0; d < layout->ndim; d++) {
        if (layout->strides[d] < 0 && layout->shape[d] > 1) return fail_needs_copy(cx, "a flipped view");
    }
    if (wn_check_writable(cx, x)) return true;
    return wn_last_status(cx) == WN_ERROR_READ_ONLY && fail_needs_copy(cx, "a read-only tensor");
}

static void describe(exported *result, const wn_tensor *x) {
    const wn_layout *layout = wn_layout_of(x);
    for (int d = 0; d < layout->ndim; d++) {
        result->shape[d] = layout->shape[d];
        result->strides[d] = layout->strides[d] < 0 ? 1 : layout->strides[d];
    }
    result->managed.tensor = (dl_tensor){
        .data = wn_numel(x) > 0 ? wn_data(x) : NULL,
        .device_type = wn_device_of(x) == WN_CUDA ? DL_CUDA : DL_CPU,
        .device_id = wn_backend_of(x)->ordinal,
        .ndim = layout->ndim,
        .code = code_of(x->array.dtype),
        .bits = (uint8_t)(8 * wn_width(x->array.dtype)),
        .lanes = 1,
        .shape = result->shape,
        .strides = result->strides,
    };
}

dl_managed *wn_to_dlpack_async(wn_context *cx, const wn_tensor *x, bool copy, void *stream) {
    if (!wn_given(cx, x) || (!copy && !check_shareable(cx, x))) return NULL;
    WN_OWNED wn_tensor *shared = copy ? wn_clone(cx, x) : wn_retain(x);
    if (!shared) return NULL;
    exported *result = malloc(sizeof *result);
    if (!result) {
        wn_fail_memory(cx, sizeof *result);
        return NULL;
    }
    if (!wn_loan_begin(cx, &result->loan, WN_CONTEXT_LENDS, wn_backend_of(shared), stream)) {
        free(result);
        return NULL;
    }
    result->managed = (dl_managed){.major = DL_MAJOR_VERSION,
                                   .minor = DL_MINOR_VERSION,
                                   .manager = wn_retain(shared),
                                   .deleter = delete_exported,
                                   .flags = copy ? DL_IS_COPIED : 0};
    describe(result, shared);
    return &result->managed;
}

/* The consumer's work has ended by the time of the deleter, so the default stream, which always lives, will
 * do for it. */
dl_managed *wn_to_dlpack(wn_context *cx, const wn_tensor *x, bool copy) {
    dl_managed *managed = wn_to_dlpack_async(cx, x, copy, NULL);
    if (!managed || wn_synchronize(cx, wn_device_of(x))) return managed;
    delete_exported(managed);
    return NULL;
}

static void delete_imported(void *owner) {
    dl_managed *managed = owner;
    if (managed->deleter) managed->deleter(managed);
}

static bool find_device(wn_context *cx, const dl_tensor *tensor, wn_device *device) {
    bool on_host = tensor->device_type == DL_CPU || tensor->device_type == DL_CUDA_HOST;
    bool on_cuda = tensor->device_type == DL_CUDA || tensor->device_type == DL_CUDA_MANAGED;
    *device = on_host ? WN_CPU : WN_CUDA;
    if (!on_host && !on_cuda)
        return wn_fail(cx, WN_ERROR_DEVICE, "DLPack device type %d is neither the CPU nor CUDA",
                       tensor->device_type);
    /* Managed memory belongs to no one device. */
    if (tensor->device_type != DL_CUDA) return true;
    const wn_backend *backend = wn_backend_for(cx, WN_CUDA);
    if (!backend)
        return wn_fail(cx, WN_ERROR_DEVICE, "the DLPack tensor is on CUDA device %d, but %s",
                       tensor->device_id, wn_last_error(cx));
    return tensor->device_id == backend->ordinal ||
           wn_fail(cx, WN_ERROR_DEVICE, "the DLPack tensor is on CUDA device %d, but winnow uses device %d",
                   tensor->device_id, backend->ordinal);
}

static bool find_dtype(wn_context *cx, const dl_tensor *tensor, wn_dtype *dtype) {
    for (int i = 0; i < WN_DTYPE_COUNT && tensor->lanes == 1; i++) {
        *dtype = (wn_dtype)i;
        if (tensor->code == code_of(*dtype) && tensor->bits == 8 * wn_width(*dtype)) return true;
    }
    return wn_fail(cx, WN_ERROR_ARGUMENT,
                   "the DLPack dtype of code %d, %d bits and %d lanes is not supported", tensor->code,
                   tensor->bits, tensor->lanes);
}

static bool check_version(wn_context *cx, const dl_managed *managed) {
    if (managed->major == DL_MAJOR_VERSION) return true;
    return wn_fail(cx, WN_ERROR_ARGUMENT, "DLPack version %u.%u is not supported: only 1.x is",
                   managed->major, managed->minor);
}

/* On failure the deleter has run. */
static bool as_buffer(wn_context *cx, dl_managed *managed, wn_buffer *buffer) {
    if (!wn_given(cx, managed)) return false;
    const dl_tensor *tensor = &managed->tensor;
    *buffer = (wn_buffer){.release = delete_imported, .owner = managed};
    if (!check_version(cx, managed) || !find_device(cx, tensor, &buffer->device) ||
        !find_dtype(cx, tensor, &buffer->dtype)) {
        delete_imported(managed);
        return false;
    }
    buffer->data = tensor->data ? (void *)((uintptr_t)tensor->data + tensor->byte_offset) : NULL;
    buffer->ndim = tensor->ndim;
    buffer->shape = tensor->shape;
    buffer->strides = tensor->strides;
    buffer->read_only = managed->flags & DL_READ_ONLY;
    return true;
}

wn_tensor *wn_from_dlpack(wn_context *cx, dl_managed *managed) {
    wn_buffer buffer;
    return as_buffer(cx, managed, &buffer) ? wn_wrap(cx, &buffer) : NULL;
}

wn_tensor *wn_from_dlpack_async(wn_context *cx, dl_managed *managed, void *stream) {
    wn_buffer buffer;
    return as_buffer(cx, managed, &buffer) ? wn_wrap_async(cx, &buffer, stream) : NULL;
}

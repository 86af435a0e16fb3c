/* The public names and sizes of dtypes and devices. */
#include "core/dtype.h"
#include "winnow/context.h"
#include "winnow/tensor.h"

#define NAME(id, name, ...) [id] = (name),

const char *wn_dtype_name(wn_dtype dtype) {
    static const char *const names[WN_DTYPE_COUNT] = {WN_DTYPES(NAME)};
    return (unsigned)dtype < WN_DTYPE_COUNT ? names[dtype] : "unknown";
}

int wn_dtype_size(wn_dtype dtype) {
    return (unsigned)dtype < WN_DTYPE_COUNT ? wn_width(dtype) : 0;
}

const char *wn_device_name(wn_device device) {
    return device == WN_CPU ? "cpu" : device == WN_CUDA ? "cuda" : "unknown";
}

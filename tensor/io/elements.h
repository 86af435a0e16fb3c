/* From a file's row-major bytes to a tensor. */
#ifndef WN_IO_ELEMENTS_H
#define WN_IO_ELEMENTS_H

#include "core/tensor.h"
#include "io/input.h"
#include "winnow/files.h"

/* What a file may hold that is no dtype of ours. The 8-bit floats widen to bfloat16, exactly. */
typedef enum wn_widening { WN_AS_DTYPE, WN_UNSIGNED, WN_E4M3, WN_E5M2 } wn_widening;

/* How a file stores an element, and the dtype that it loads as. */
typedef struct wn_stored {
    wn_dtype dtype;
    int width;
    wn_widening widening;
    bool big_endian;
} wn_stored;

/* A dense tensor on the options' device, mapped if they ask for that and the bytes allow it. The shape and
 * the source's size are checked first. */
wn_tensor *wn_read_elements(wn_context *cx, wn_source *source, wn_stored stored, int ndim,
                            const int64_t *shape, const wn_load_options *options);

#endif

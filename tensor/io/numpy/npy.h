/* One array in NumPy's format, as a file of its own or as a member of an archive. */
#ifndef WN_IO_NUMPY_NPY_H
#define WN_IO_NUMPY_NPY_H

#include "io/elements.h"

wn_tensor *wn_npy_read(wn_context *cx, wn_source *source, const wn_load_options *options);

/* All that comes before the elements. */
typedef struct wn_npy_header {
    char bytes[512];
    size_t size;
} wn_npy_header;

bool wn_npy_describe(wn_context *cx, const wn_tensor *x, wn_npy_header *header);

#endif

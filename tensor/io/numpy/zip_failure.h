/* libzip's errors as the engine's. */
#ifndef WN_IO_NUMPY_ZIP_FAILURE_H
#define WN_IO_NUMPY_ZIP_FAILURE_H

#include "io/failure.h"

#include <errno.h>
#include <zip.h>

static inline bool wn_fail_zip(wn_context *cx, const char *action, zip_error_t *error) {
    int code = zip_error_code_zip(error);
    /* libzip sets no code after some failed allocations. */
    if (code == ZIP_ER_MEMORY || code == ZIP_ER_OK || errno == ENOMEM)
        return wn_fail(cx, WN_ERROR_MEMORY, "out of memory");
    return wn_fail_file(cx, "%s: %s", action, zip_error_strerror(error));
}

#endif

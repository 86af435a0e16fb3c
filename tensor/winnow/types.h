/* The types and limits that every part of the API shares. The values of enums never change, and their order
 * means nothing. */
#ifndef WINNOW_TYPES_H
#define WINNOW_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WN_VERSION "0.1.0"

#define WN_API __attribute__((visibility("default")))

/* clang-format off */
#ifdef __cplusplus
#define WN_BEGIN_DECLARATIONS extern "C" {
#define WN_END_DECLARATIONS }
#else
#define WN_BEGIN_DECLARATIONS
#define WN_END_DECLARATIONS
#endif
/* clang-format on */

/* The rank limit keeps a layout a small fixed-size value. */
enum { WN_MAX_DIMS = 16 };

/* No product of a count and an element's width in bits can overflow below this. */
#define WN_MAX_ELEMENTS (INT64_C(1) << 48)

/* Stands for an optional integer that was not given. */
#define WN_ABSENT INT64_MIN

typedef struct wn_context wn_context;
typedef struct wn_tensor wn_tensor;

typedef enum wn_dtype {
    WN_BOOL = 0,
    WN_UINT8 = 1,
    WN_INT8 = 2,
    WN_INT16 = 3,
    WN_INT32 = 4,
    WN_INT64 = 5,
    WN_FLOAT16 = 6,
    WN_BFLOAT16 = 7,
    WN_FLOAT32 = 8,
    WN_FLOAT64 = 9
} wn_dtype;

enum { WN_DTYPE_COUNT = 10 };

typedef enum wn_device { WN_CPU = 0, WN_CUDA = 1 } wn_device;

enum { WN_DEVICE_COUNT = 2 };

typedef enum wn_status {
    WN_OK = 0,
    WN_ERROR_ARGUMENT = 1,
    WN_ERROR_INDEX = 2,
    WN_ERROR_READ_ONLY = 3,
    WN_ERROR_MEMORY = 4,
    WN_ERROR_DEVICE = 5,
    WN_ERROR_FILE = 6,
    WN_ERROR_INTERRUPTED = 7
} wn_status;

/* One value outside any tensor: WN_BOOL or WN_INT64 in `integer`, or WN_FLOAT64 in `real`. */
typedef struct wn_scalar {
    wn_dtype dtype;
    int64_t integer;
    double real;
} wn_scalar;

static inline wn_scalar wn_boolean(bool value) {
    wn_scalar scalar = {WN_BOOL, value, 0};
    return scalar;
}

static inline wn_scalar wn_integer(int64_t value) {
    wn_scalar scalar = {WN_INT64, value, 0};
    return scalar;
}

static inline wn_scalar wn_real(double value) {
    wn_scalar scalar = {WN_FLOAT64, 0, value};
    return scalar;
}

#endif

/* A context holds what one user of the engine does not share: its last error, limits, memory account and
 * seed. */
#ifndef WINNOW_CONTEXT_H
#define WINNOW_CONTEXT_H

#include "types.h"

WN_BEGIN_DECLARATIONS

/* NULL when out of memory. A context's tensors may outlive it. */
WN_API wn_context *wn_context_new(void);
WN_API void wn_context_free(wn_context *cx);

/* Fails if a WINNOW_* environment variable has a value that the engine had to ignore. */
WN_API bool wn_check_environment(wn_context *cx);

/* The latest failure. A call that succeeds leaves it as it was. */
WN_API wn_status wn_last_status(const wn_context *cx);
WN_API const char *wn_last_error(const wn_context *cx);
WN_API void wn_clear_error(wn_context *cx);

/* Later messages, deferred ones too, start with "label: ". The text must outlive the context; NULL is none.
 */
WN_API void wn_set_label(wn_context *cx, const char *label);

/* Records a failure as the engine does, for bindings. Returns false. */
WN_API bool wn_fail(wn_context *cx, wn_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Makes running and later operations fail with WN_ERROR_INTERRUPTED, until cleared. A write that has begun
 * finishes first. Safe from any thread and from a signal handler. */
WN_API void wn_interrupt(wn_context *cx);
WN_API bool wn_is_interrupted(const wn_context *cx);
WN_API void wn_clear_interrupt(wn_context *cx);

/* Strict mode makes errors of silent differences from PyTorch: here, a negative entry in the index of a
 * copying selection or a scatter, and a value that its dtype cannot hold. WINNOW_STRICT=1 starts it on. */
WN_API void wn_set_strict(wn_context *cx, bool strict);
WN_API bool wn_is_strict(const wn_context *cx);

WN_API bool wn_set_num_threads(wn_context *cx, int64_t count);
WN_API int wn_num_threads(const wn_context *cx);

/* The instruction set of the CPU kernels in use: "portable", "avx2" or "avx512". */
WN_API const char *wn_isa(void);

WN_API void wn_manual_seed(wn_context *cx, uint64_t seed);

/* Bytes on one device. `cached` is freed memory that the whole process keeps for reuse. */
typedef struct wn_memory_use {
    int64_t live, peak, cached;
} wn_memory_use;

WN_API wn_memory_use wn_memory(const wn_context *cx, wn_device device);

/* The bytes that this context's tensors hold on all devices, wrapped host buffers aside. Cheap. */
WN_API int64_t wn_live_bytes(const wn_context *cx);
WN_API void wn_reset_peak(wn_context *cx);
WN_API void wn_empty_cache(void);

/* Caps wn_live_bytes; 0 lifts the cap. */
WN_API bool wn_set_memory_limit(wn_context *cx, int64_t bytes);

WN_API const char *wn_device_name(wn_device device);

/* Loads the device's backend on first use. When false, the context says why. */
WN_API bool wn_device_available(wn_context *cx, wn_device device);

/* Waits for the device and reports the first error that it deferred. True for a device never used. */
WN_API bool wn_synchronize(wn_context *cx, wn_device device);

WN_END_DECLARATIONS

#endif

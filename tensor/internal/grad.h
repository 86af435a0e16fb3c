/* Reverse-mode differentiation, as the Lua binding drives it. Not public. */
#ifndef WN_INTERNAL_GRAD_H
#define WN_INTERNAL_GRAD_H

#include "winnow/types.h"

typedef struct wn_tape wn_tape;

/* The context records on the new tape until wn_tape_end. It has at most one at a time. */
WN_API wn_tape *wn_tape_begin(wn_context *cx);
WN_API void wn_tape_end(wn_context *cx);

/* It must have ended. Accepts NULL. */
WN_API void wn_tape_free(wn_tape *tape);

/* How much the running tape holds, and a way back there for a call that is to be tried again. */
WN_API int64_t wn_tape_length(const wn_context *cx);
WN_API void wn_tape_rewind(wn_context *cx, int64_t length);

/* x's values as the running tape's next parameter. */
WN_API wn_tensor *wn_track(wn_context *cx, const wn_tensor *x);

/* Names one more tensor from which wn_backward starts, and returns its values, untracked. */
WN_API wn_tensor *wn_tape_add_result(wn_context *cx, const wn_tensor *x);

/* Carries cotangents back to the parameters of a tape that has ended. Each result has one: of its shape, a
 * number, or NULL. Without `keep` the tape is freed on the way, and cannot be run again. */
WN_API bool wn_backward(wn_context *cx, wn_tape *tape, const wn_tensor *const *cotangents, bool keep);

WN_API int64_t wn_result_count(const wn_tape *tape);
WN_API int64_t wn_parameter_count(const wn_tape *tape);

/* Hands over the gradient that the last wn_backward found for a parameter, counted from 0. */
WN_API wn_tensor *wn_take_gradient(wn_context *cx, wn_tape *tape, int64_t parameter);

/* Whether x is, or is an expression that depends on, a tracked value. */
WN_API bool wn_has_gradient(wn_context *cx, const wn_tensor *x);

/* Whether x holds floats, and is neither tracked nor an expression. */
WN_API bool wn_loses_gradient(wn_context *cx, const wn_tensor *x);

/* What an optimiser writes: x, or a codebook's centroids. Fails if that cannot be written. */
WN_API wn_tensor *wn_trained_part(wn_context *cx, const wn_tensor *x);

/* Equal for tensors that have one storage. */
WN_API void *wn_storage_identity(const wn_tensor *x);

/* A view of x that is not tracked. */
WN_API wn_tensor *wn_detach(wn_context *cx, const wn_tensor *x);

/* A view of a tensor with no dimensions that promotes as a number does. */
WN_API wn_tensor *wn_as_number(wn_context *cx, const wn_tensor *x);
WN_API bool wn_stands_for_number(const wn_tensor *x);

#endif

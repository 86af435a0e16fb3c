/* The gate through which every write to an existing tensor passes:
 *
 *     wn_check_writable, wn_safe_source for each input, any allocation,
 *     wn_begin_write, the backend's calls, wn_end_write. */
#ifndef WN_OPS_WRITE_H
#define WN_OPS_WRITE_H

#include "core/tensor.h"

/* Fails for NULL, an interrupt, a read-only buffer, or a view in which two positions share an element. */
bool wn_check_writable(wn_context *cx, const wn_tensor *target);

/* `source` retained, or a copy of it if writing `target` could change it before it is read. With `in_step`,
 * each position is read just before the same position is written, so the target itself needs no copy. */
wn_tensor *wn_safe_source(wn_context *cx, const wn_tensor *target, const wn_tensor *source, bool in_step);

/* Fails if `source` is an index or mask view of target's storage, and that storage has been written since the
 * view was made, other than through it. Its maker may have meant to keep the old values. */
bool wn_check_fresh(wn_context *cx, const wn_tensor *target, const wn_tensor *source);

/* A source made ready for a backend: on target's device, and safe as above. It is of target's dtype if
 * `cast`. A wn_number stays one, once it is known to fit. */
wn_tensor *wn_prepare_source(wn_context *cx, const wn_tensor *target, const wn_tensor *source, bool cast);

/* Records the write and holds off interrupts. */
void wn_begin_write(wn_context *cx, const wn_tensor *target);

/* Returns `ok`. */
bool wn_end_write(wn_context *cx, bool ok);

/* The whole of a write of a source that broadcasts into a view of a writable tensor. The view's positions may
 * share elements. */
bool wn_write(wn_context *cx, const wn_tensor *view, const wn_tensor *source, wn_combine how);

#endif

/* The gate. Only a wn_store, called by wn_guarded_store, changes a tensor that anybody else may have seen. */
#ifndef WN_OPS_WRITE_H
#define WN_OPS_WRITE_H

#include "core/write_log.h"

/* Calls the backend, and takes no memory of its own. */
typedef bool wn_store(wn_context *cx, const void *job);

/* Refuses a target that may not be written, lets all that depends on the region's old values know, and only
 * then runs `store`, with interrupts held off. The region lies within the target and is not empty. */
bool wn_guarded_store(wn_context *cx, const wn_tensor *target, wn_region region, wn_store *store,
                      const void *job);

static inline wn_region wn_all_of(const wn_tensor *x) {
    return (wn_region){wn_layout_of(x), NULL};
}

/* What the gate refuses, said before any work is done. */
bool wn_check_allowed(wn_context *cx, const wn_tensor *target);

/* The same, and also NULL, an interrupt, and a view in which two
 * positions share an element, of which only a scatter's own view may be written. */
bool wn_check_writable(wn_context *cx, const wn_tensor *target);

/* `source` retained, or a copy of it if writing `target` could change it before it is read. With `in_step`,
 * each position is read just before the same position is written, so the target itself needs no copy. */
wn_tensor *wn_safe_source(wn_context *cx, const wn_tensor *target, const wn_tensor *source, bool in_step);

/* A source made ready for a backend: on target's device, and safe as above. It is of target's dtype if
 * `cast`. A wn_number stays one, once it is known to fit. */
wn_tensor *wn_prepare_source(wn_context *cx, const wn_tensor *target, const wn_tensor *source, bool cast);

/* Whether such a write is a copy, and not a scatter. */
static inline bool wn_is_plain_write(const wn_tensor *view, wn_combine how) {
    return how == WN_COMBINE_REPLACE &&
           atomic_load_explicit(&view->sharing, memory_order_relaxed) == WN_SHARING_NONE;
}

/* The whole of a write of a source that broadcasts into a view, whose positions may share elements. The
 * source may be an expression. */
bool wn_write(wn_context *cx, const wn_tensor *view, const wn_tensor *source, wn_combine how);

/* Writes one value, which fits, into all of a layout that lies within the target and has no repeats. */
bool wn_write_value(wn_context *cx, const wn_tensor *target, const wn_layout *layout, wn_scalar value);

#endif

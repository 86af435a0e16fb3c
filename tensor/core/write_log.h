/* The writes to a storage while it has index or mask views, kept so that a view can later be asked whether
 * its own elements were overwritten. The log is bounded: old writes merge into the range that spans them, so
 * an answer may err towards "yes", but never towards "no". */
#ifndef WN_CORE_WRITE_LOG_H
#define WN_CORE_WRITE_LOG_H

#include "core/tensor.h"

/* Some of a storage's elements: the layout's, or only its rows that a bitmap selects if `rows` is not NULL.
 */
typedef struct wn_region {
    const wn_layout *layout;
    const wn_selection *rows;
} wn_region;

/* It holds a reference to each of its maps. `rows` has no storage if the whole layout was written. */
typedef struct wn_logged_write {
    struct wn_logged_write *newer;
    uint64_t version; /* the storage's, just before */
    wn_origin writer;
    wn_selection rows;
    wn_layout layout;
} wn_logged_write;

/* Whether a write through x could matter to another view. */
static inline bool wn_write_is_logged(const wn_tensor *x) {
    return atomic_load_explicit(&x->storage->selections, memory_order_relaxed) >
           (x->inherited.origin.view != 0);
}

/* Notes a write through `target` that is about to happen, and raises the storage's version. */
bool wn_log_write(wn_context *cx, const wn_tensor *target, wn_region region);

/* Copies the oldest write at or after a version; the caller releases the copy. False if there is none. */
bool wn_next_logged_write(wn_storage *storage, uint64_t version, wn_logged_write *write);
void wn_logged_write_release(wn_logged_write *write);

/* Whether all writes since x was made went through x, or through views made of it. */
bool wn_wrote_alone(const wn_tensor *x);

void wn_write_log_clear(wn_storage *storage);

#endif

/* Reference-counted bytes on one device: a tensor's elements, a map, or scratch space. */
#ifndef WN_CORE_STORAGE_H
#define WN_CORE_STORAGE_H

#include "core/backend.h"
#include "core/context.h"

/* An unbroken run of writes by one writer: it began when the storage was at version `since`. */
typedef struct wn_streak {
    _Atomic uint64_t writer, since;
} wn_streak;

/* Which of a tape's variables takes the gradient; 0 for none. It means nothing to any other tape. */
typedef struct wn_tracking {
    uint64_t tape_id;
    int64_t variable;
} wn_tracking;

struct wn_storage {
    atomic_llong references;
    char *data;
    size_t bytes;
    bool read_only;
    const wn_backend *backend;
    wn_account *account;          /* NULL for a host's buffer */
    uint64_t attempt;             /* that of the account's context, when this was made */
    void (*release)(void *owner); /* for a host's buffer, or a chain's maps */
    void *owner;
    /* What tells when a view has gone stale; see core/write_log.h. */
    _Atomic uint64_t version;
    wn_streak by_view, by_family;
    atomic_llong selections; /* how many tensors are index or mask views of it, or views of those */
    struct wn_write_log *_Atomic log;
    /* The tape is the one that was running when the storage was made. */
    wn_tracking tracking;
    /* The values in it that a backward pass needs; see grad/saved.h. */
    struct wn_saved *_Atomic saved;
};

/* Unset bytes, aligned to 64 and counted against the context. NULL with a message on failure. */
wn_storage *wn_storage_new(wn_context *cx, const wn_backend *backend, size_t bytes);

/* A host's bytes. On failure `release` has not run. */
wn_storage *wn_storage_wrap(wn_context *cx, const wn_backend *backend, void *data, size_t bytes,
                            void (*release)(void *owner), void *owner);

static inline wn_storage *wn_storage_retain(wn_storage *storage) {
    atomic_fetch_add_explicit(&storage->references, 1, memory_order_relaxed);
    return storage;
}

/* Whether it was the last. A sole owner has nobody to race with, and spares the locked instruction. */
static inline bool wn_drop_reference(atomic_llong *references) {
    return atomic_load_explicit(references, memory_order_acquire) == 1 ||
           atomic_fetch_sub_explicit(references, 1, memory_order_acq_rel) == 1;
}

/* Accepts NULL. */
void wn_storage_release(wn_storage *storage);

static inline void wn_storage_release_variable(wn_storage **variable) {
    wn_storage_release(*variable);
}

/* Marks a local variable whose storage is released when its scope ends. */
#define WN_OWNED_STORAGE __attribute__((cleanup(wn_storage_release_variable), unused))

#endif

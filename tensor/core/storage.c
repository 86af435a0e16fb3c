/* Storage is made in one of three ways: small host bytes follow their header in one allocation, other bytes
 * come from the backend, and a host's buffer is only pointed at. */
#include "core/storage.h"

#include "core/account.h"
#include "core/allocator.h"
#include "core/record.h"

#include <inttypes.h>

/* Up to here one malloc, with no lock, beats the cache. */
enum { INLINE_BYTES = 2048 };

static bool is_inline(const wn_backend *backend, size_t bytes) {
    return backend->is_host && bytes <= INLINE_BYTES;
}

static wn_storage *new_header(wn_context *cx, const wn_backend *backend, size_t bytes, size_t extra) {
    wn_storage *storage = wn_record_allocate(sizeof *storage + extra);
    if (!storage) {
        wn_fail_memory(cx, sizeof *storage + extra);
        return NULL;
    }
    /* Copied from a constant: the compiler would clear it with a string instruction, which is slow to start.
     */
    static const wn_storage blank = {.references = 1};
    memcpy(storage, &blank, sizeof blank);
    storage->bytes = bytes;
    storage->backend = backend;
    storage->tracking.tape_id = cx->tape_id;
    return storage;
}

static wn_storage *new_inline(wn_context *cx, const wn_backend *backend, size_t bytes) {
    wn_storage *storage = new_header(cx, backend, bytes, bytes + WN_ALIGNMENT);
    if (!storage) return NULL;
    size_t lead = -(uintptr_t)(storage + 1) & (WN_ALIGNMENT - 1);
    storage->data = (char *)(storage + 1) + lead;
    WN_FORBID_ACCESS(storage + 1, lead);
    WN_FORBID_ACCESS(storage->data + bytes, WN_ALIGNMENT - lead);
    return storage;
}

/* An empty tensor still gets an address, since an array with none is a constant. */
static size_t backend_bytes(size_t bytes) {
    return bytes ? bytes : 1;
}

static wn_storage *new_separate(wn_context *cx, const wn_backend *backend, size_t bytes) {
    wn_storage *storage = new_header(cx, backend, bytes, 0);
    if (!storage) return NULL;
    storage->data = backend->allocate(backend_bytes(bytes), cx->account->stream);
    if (storage->data) return storage;
    wn_record_release(storage, sizeof *storage);
    /* A device that has failed refuses memory too, and a wait finds the real reason. */
    if (!backend->is_host && !backend->synchronize(cx)) return NULL;
    return wn_fail_null(cx, WN_ERROR_MEMORY, "out of memory: cannot allocate %zu bytes on %s", bytes,
                        wn_device_name(backend->device));
}

wn_storage *wn_storage_new(wn_context *cx, const wn_backend *backend, size_t bytes) {
    wn_account *account = cx->account;
    if (account->limit && bytes > (size_t)wn_max(0, account->limit - wn_account_total(account))) {
        return wn_fail_null(cx, WN_ERROR_MEMORY,
                            "out of memory: %zu more bytes would pass the limit of %" PRId64 " (%" PRId64
                            " in use)",
                            bytes, account->limit, wn_account_total(account));
    }
    wn_storage *storage =
        is_inline(backend, bytes) ? new_inline(cx, backend, bytes) : new_separate(cx, backend, bytes);
    if (!storage) return NULL;
    storage->account = account;
    storage->attempt = cx->attempt;
    wn_account_charge(account, backend->device, (int64_t)bytes);
    return storage;
}

wn_storage *wn_storage_wrap(wn_context *cx, const wn_backend *backend, void *data, size_t bytes,
                            void (*release)(void *owner), void *owner) {
    wn_storage *storage = new_header(cx, backend, bytes, 0);
    if (!storage) return NULL;
    storage->data = data ? data : (char *)storage;
    storage->tracking.tape_id = 0;
    storage->release = release;
    storage->owner = owner;
    return storage;
}

void wn_storage_release(wn_storage *storage) {
    if (!storage || !wn_drop_reference(&storage->references)) return;
    size_t extra = 0;
    if (storage->release) storage->release(storage->owner);
    if (storage->account) {
        const wn_backend *backend = storage->backend;
        if (is_inline(backend, storage->bytes)) {
            extra = storage->bytes + WN_ALIGNMENT;
        } else {
            backend->release(storage->data, backend_bytes(storage->bytes), storage->account->stream);
        }
        wn_account_refund(storage->account, backend->device, (int64_t)storage->bytes);
    }
    wn_record_release(storage, sizeof *storage + extra);
}

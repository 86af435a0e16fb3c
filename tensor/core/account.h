/* The bytes that one context's storage holds. The context keeps the account alive, and so does each device
 * while it holds any. Only the context's thread charges it; any thread may refund. */
#ifndef WN_CORE_ACCOUNT_H
#define WN_CORE_ACCOUNT_H

#include "core/context.h"

#include <stdlib.h>

struct wn_account {
    atomic_llong references;
    atomic_llong live[WN_DEVICE_COUNT];
    int64_t peak[WN_DEVICE_COUNT];
    int64_t limit, host_limit, script_limit; /* 0 for none; the first is the lower of the others */
    void *_Atomic stream; /* where the context works and its device memory is freed; NULL for the default */
};

static inline int64_t wn_account_total(const wn_account *account) {
    return atomic_load_explicit(&account->live[WN_CPU], memory_order_relaxed) +
           atomic_load_explicit(&account->live[WN_CUDA], memory_order_relaxed);
}

static inline void wn_account_retain(wn_account *account) {
    atomic_fetch_add_explicit(&account->references, 1, memory_order_relaxed);
}

static inline void wn_account_charge(wn_account *account, wn_device device, int64_t bytes) {
    if (bytes == 0) return;
    int64_t live = atomic_fetch_add_explicit(&account->live[device], bytes, memory_order_relaxed) + bytes;
    if (live == bytes) wn_account_retain(account);
    if (live > account->peak[device]) account->peak[device] = live;
}

static inline void wn_account_release(wn_account *account) {
    if (atomic_fetch_sub_explicit(&account->references, 1, memory_order_acq_rel) == 1) free(account);
}

static inline void wn_account_refund(wn_account *account, wn_device device, int64_t bytes) {
    if (bytes == 0) return;
    if (atomic_fetch_sub_explicit(&account->live[device], bytes, memory_order_acq_rel) == bytes)
        wn_account_release(account);
}

#endif

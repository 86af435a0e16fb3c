/* A set of addresses in bounded memory: an open hash table if they are few, and else a bit for each address
 * of a window. The addresses are gone through again for each window that holds any. */
#ifndef WN_CORE_ADDRESS_SET_H
#define WN_CORE_ADDRESS_SET_H

#include "core/storage.h"

typedef struct wn_address_set {
    wn_storage *storage; /* NULL if `local` is enough */
    uint64_t *words;
    int64_t size;
    bool is_hashed;
    int64_t span, low, next_low; /* this window's start, and the lowest address that was added above it */
    uint64_t local[512];
} wn_address_set;

/* For up to `count` addresses in [0, span). The caller releases `storage`. */
bool wn_address_set_open(wn_context *cx, const wn_backend *host, wn_address_set *set, int64_t count,
                         int64_t span);

/* Empties the set for the first window, or the next. False after the last. */
bool wn_address_set_next(wn_address_set *set);

/* Each says whether one of the addresses was in the set already. */
bool wn_address_set_add(wn_address_set *set, const int64_t *addresses, int64_t count);
bool wn_address_set_has_any(const wn_address_set *set, const int64_t *addresses, int64_t count);

#endif

/* Making maps. Each function that fills a wn_map leaves the caller one reference to its storage, or on
 * failure none and a NULL storage, so `wn_storage_release(map.storage)` is right either way. */
#ifndef WN_VIEW_MAP_H
#define WN_VIEW_MAP_H

#include "core/tensor.h"

static inline void wn_map_release(wn_map *map) {
    wn_storage_release(map->storage);
}

/* Marks a local map, initialised to {0}, that is released when its scope ends. */
#define WN_OWNED_MAP __attribute__((cleanup(wn_map_release)))

/* The narrowest of 8, 16, 32 and 64 bits that holds every value below `limit`. */
int wn_bits_for(int64_t limit);

/* An unfilled packed map. Its entries are followed by the padding and then the `spoiled` word. */
bool wn_map_new(wn_context *cx, const wn_backend *backend, wn_map *map, int64_t length, int64_t limit,
                int bits);

/* A packed map's entries on another device. */
bool wn_map_transfer(wn_context *cx, const wn_backend *backend, wn_map *map, const wn_map *from);

/* A packed snapshot of an index, held to a wn_position_rule. */
bool wn_map_from_index(wn_context *cx, const wn_backend *backend, wn_map *map, const wn_array *index,
                       const wn_rule *rule);

/* A bitmap of the positions where `mask` is not zero, their number held to `rule` unless that is NULL. The
 * map's length is `length`, or if that is WN_ABSENT the true number, for which it waits. */
bool wn_map_from_mask(wn_context *cx, wn_map *map, const wn_tensor *mask, const wn_rule *rule,
                      int64_t length);

/* A packed map of what the backend's `locate` gives. The values must be below `limit` and fit `bits`. */
bool wn_map_locate(wn_context *cx, const wn_backend *backend, wn_map *map, const wn_layout *layout,
                   const wn_selection *rows, const wn_map *through, int64_t limit, int bits);

#endif

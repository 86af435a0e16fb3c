/* What every reader of maps must know of chains. */
#include "core/chain.h"

#include "core/storage.h"

static int64_t address_at(const wn_layout *layout, int64_t k) {
    int64_t position[WN_MAX_DIMS];
    for (int d = layout->ndim - 1; d >= 0; k /= layout->shape[d--]) position[d] = k % layout->shape[d];
    return wn_layout_address(layout, position);
}

int64_t wn_chained_entry(const wn_map *map, int64_t k) {
    const wn_chain *chain = map->data;
    return address_at(&chain->second, address_at(&chain->first, k));
}

int64_t wn_layout_map_bytes(const wn_layout *layout) {
    int64_t bytes = 0;
    for (int t = 0; t < layout->term_count; t++) {
        const wn_map *map = &layout->terms[t].map;
        bytes +=
            map->encoding == WN_CHAINED ? ((const wn_chain *)map->data)->bytes : (int64_t)map->storage->bytes;
    }
    return bytes;
}

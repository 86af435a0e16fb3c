/* A chain lies in its map's storage, which lets go of the chain's own maps as it is freed. */
#include "view/chain.h"

#include "core/chain.h"
#include "view/terms.h"

void wn_layout_of_entries(wn_layout *layout, const wn_map *map) {
    layout->ndim = layout->term_count = 1;
    layout->offset = layout->strides[0] = 0;
    layout->shape[0] = map->length;
    layout->terms[0] = (wn_term){.map = *map, .scale = 1, .strides = {1}};
}

bool wn_has_chain(const wn_layout *layout) {
    for (int t = 0; t < layout->term_count; t++) {
        if (layout->terms[t].map.encoding == WN_CHAINED) return true;
    }
    return false;
}

static int64_t chain_bytes(const wn_layout *first, const wn_layout *second) {
    return (int64_t)sizeof(wn_chain) + wn_layout_map_bytes(first) + wn_layout_map_bytes(second);
}

bool wn_chain_is_smaller(const wn_layout *first, const wn_layout *second, int64_t limit) {
    return chain_bytes(first, second) < wn_layout_numel(first) * wn_bits_for(limit) / 8;
}

static void take_layout(wn_layout *to, const wn_layout *from) {
    wn_layout_copy(to, from);
    wn_layout_coalesce(to);
    for (int t = 0; t < to->term_count; t++) wn_storage_retain(to->terms[t].map.storage);
}

static void release_chain(void *argument) {
    wn_chain *chain = argument;
    wn_layout_release_terms(&chain->first);
    wn_layout_release_terms(&chain->second);
}

bool wn_map_chain(wn_context *cx, const wn_backend *backend, wn_map *map, const wn_layout *first,
                  const wn_layout *second, int64_t limit) {
    *map = (wn_map){.length = wn_layout_numel(first), .limit = limit, .encoding = WN_CHAINED};
    map->storage = wn_storage_new(cx, backend, sizeof(wn_chain));
    if (!map->storage) return false;
    wn_chain *chain = map->data = map->storage->owner = map->storage->data;
    map->storage->release = release_chain;
    take_layout(&chain->first, first);
    take_layout(&chain->second, second);
    chain->bytes = chain_bytes(first, second);
    return true;
}

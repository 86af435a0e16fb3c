/* A map's memory is one storage: the entries, or the bits and their ranks, and last the `spoiled` word. */
#include "view/map.h"

#include "lazy/evaluate.h"
#include "view/dense.h"

enum { SPOILED_BYTES = 8 };

int wn_bits_for(int64_t limit) {
    return limit <= 1 << 8 ? 8 : limit <= 1 << 16 ? 16 : limit <= INT64_C(1) << 32 ? 32 : 64;
}

static size_t entry_bytes(int64_t length, int bits) {
    return (size_t)wn_ceil_div(length * bits, 8);
}

static bool allocate(wn_context *cx, const wn_backend *backend, wn_map *map, size_t bytes) {
    map->storage = wn_storage_new(cx, backend, bytes + SPOILED_BYTES);
    if (!map->storage) return false;
    map->data = map->storage->data;
    map->spoiled = (int32_t *)(map->storage->data + bytes);
    return true;
}

/* Returns `filled`, and drops the map if that is false. */
static bool keep_if(wn_map *map, bool filled) {
    if (!filled) {
        wn_map_release(map);
        map->storage = NULL;
    }
    return filled;
}

bool wn_map_new(wn_context *cx, const wn_backend *backend, wn_map *map, int64_t length, int64_t limit,
                int bits) {
    *map = (wn_map){.length = length, .limit = limit, .encoding = WN_PACKED, .bits = bits};
    return allocate(cx, backend, map, (entry_bytes(length, bits) + 7) / 8 * 8 + WN_MAP_PADDING);
}

bool wn_map_transfer(wn_context *cx, const wn_backend *backend, wn_map *map, const wn_map *from) {
    static const char zeros[7 + WN_MAP_PADDING + SPOILED_BYTES];
    if (!wn_map_new(cx, backend, map, from->length, from->limit, from->bits)) return false;
    size_t bytes = entry_bytes(from->length, from->bits);
    return keep_if(map,
                   wn_move_bytes(cx, backend, map->data, from->storage->backend, from->data, bytes) &&
                       backend->upload(cx, (char *)map->data + bytes, zeros, map->storage->bytes - bytes));
}

bool wn_map_from_index(wn_context *cx, const wn_backend *backend, wn_map *map, const wn_array *index,
                       const wn_rule *rule) {
    int64_t length = wn_layout_numel(&index->layout), limit = wn_max(rule->high, 1);
    if (!wn_map_new(cx, backend, map, length, limit, wn_bits_for(limit))) return false;
    if (length == 0) return true;
    if (!keep_if(map, backend->pack_index(cx, map, index, rule))) return false;
    if (rule->high > 0) return true;
    /* In an empty dimension no address is safe to fall back on, so the error cannot stay deferred. */
    backend->synchronize(cx);
    return keep_if(map, false);
}

static bool allows_none(wn_context *cx, const wn_rule *rule) {
    if (!rule || wn_rule_allows(rule, 0)) return true;
    rule->complain(cx, rule, 0);
    return false;
}

bool wn_map_from_mask(wn_context *cx, wn_map *map, const wn_tensor *mask, const wn_rule *rule,
                      int64_t length) {
    const wn_backend *backend = wn_backend_of(mask);
    bool must_count = length == WN_ABSENT;
    *map = (wn_map){
        .length = must_count ? 0 : length, .limit = wn_numel(mask), .encoding = WN_BITMAP, .bits = 1};
    size_t blocks = (size_t)wn_bitmap_blocks(map->limit);
    if (!allocate(cx, backend, map, (blocks * WN_BLOCK_WORDS + blocks + 1) * sizeof(int64_t))) return false;
    map->ranks = (int64_t *)map->data + blocks * WN_BLOCK_WORDS;
    if (map->limit == 0) return keep_if(map, allows_none(cx, rule));
    int64_t count = map->length, *wanted = must_count ? &count : NULL;
    if (!keep_if(map, mask->node ? wn_lazy_pack_mask(cx, map, mask, rule, wanted)
                                 : backend->pack_mask(cx, map, &mask->array, rule, wanted)))
        return false;
    map->length = count;
    return true;
}

bool wn_map_locate(wn_context *cx, const wn_backend *backend, wn_map *map, const wn_layout *layout,
                   const wn_selection *rows, const wn_map *through, int64_t limit, int bits) {
    int64_t length = rows ? rows->map.length : 1;
    for (int d = rows ? rows->dims : 0; d < layout->ndim; d++) length *= layout->shape[d];
    if (!wn_map_new(cx, backend, map, length, limit, bits)) return false;
    return keep_if(map, length == 0 || backend->locate(cx, map, layout, rows, through));
}

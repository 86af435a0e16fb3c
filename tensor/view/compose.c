/* Ending an indexer: its index arrays and the base's own terms become the terms of one layout. */
#include "view/chain.h"
#include "view/dense.h"
#include "view/indexer.h"
#include "view/operand.h"
#include "view/terms.h"

/* A list of up to so many entries stays in the cache, and is quicker than a chain or a search. */
enum { SHORT_LIST = 1 << 15 };

#define OWNED_LAYOUT __attribute__((cleanup(wn_layout_release_terms)))

static bool moves_term(const wn_indexer *indexer, int t) {
    for (int a = 0; a < indexer->count; a++) {
        if (indexer->arrays[a].steps[t]) return true;
    }
    return false;
}

static void begin_layout(wn_layout *layout, const wn_layout *result, int64_t offset, const int64_t *strides) {
    layout->ndim = result->ndim;
    layout->term_count = 0;
    layout->offset = offset;
    for (int d = 0; d < result->ndim; d++) {
        layout->shape[d] = result->shape[d];
        layout->strides[d] = strides[d];
    }
}

/* A view chains a bitmap, so its depth stays at most two. A copy chains any map whose list it would read
 * once. */
static bool is_better_chained(const wn_indexer *indexer, const wn_layout *entries, const wn_layout *old,
                              bool is_copy) {
    const wn_map *map = &old->terms[0].map;
    if (!wn_backend_of(indexer->base)->is_host || indexer->base->inherited.is_codebook) return false;
    int64_t count = wn_layout_numel(entries);
    if (is_copy && count > SHORT_LIST && count == wn_layout_numel(&indexer->result)) return true;
    return map->encoding == WN_BITMAP && wn_chain_is_smaller(entries, old, map->limit);
}

/* Whether a bitmap is about to be searched for many of its entries, one by one. A long one is listed only for
 * a view whose own list is about as long. */
static bool is_better_listed(const wn_layout *entries, const wn_map *old, bool is_copy) {
    int64_t count = wn_layout_numel(entries);
    bool is_many =
        old->length <= 2 * SHORT_LIST ? count * 16 >= old->length : !is_copy && count * 2 >= old->length;
    if (old->encoding != WN_BITMAP || !old->storage->backend->is_host || !is_many) return false;
    int last = entries->ndim - 1;
    while (last > 0 && entries->shape[last] == 1) last--;
    for (const wn_term *term = entries->terms; last >= 0 && term < entries->terms + entries->term_count;
         term++) {
        if (term->strides[last] != 0 && term->map.encoding != WN_BITMAP) return true;
    }
    return false;
}

/* The result's term t with its map gathered at the indexed positions; the caller owns it. */
static bool gather_term(wn_context *cx, const wn_indexer *indexer, int t, bool is_copy, wn_term *gathered) {
    const wn_backend *backend = wn_backend_of(indexer->base);
    const wn_term *old = &indexer->result.terms[t];
    OWNED_LAYOUT wn_layout entries;
    begin_layout(&entries, &indexer->result, old->offset, old->strides);
    for (int a = 0; a < indexer->count; a++) {
        wn_term step = indexer->arrays[a].term;
        step.scale = indexer->arrays[a].steps[t];
        if (step.scale && !wn_layout_add_term(cx, backend, &entries, &step)) return false;
    }
    wn_layout old_entries;
    wn_layout_of_entries(&old_entries, &old->map);
    wn_layout_unexpand(&entries);
    int64_t limit = old->map.limit;
    WN_OWNED_MAP wn_map listed = {0};
    if (is_better_listed(&entries, &old->map, is_copy) &&
        !wn_map_locate(cx, backend, &listed, &old_entries, NULL, NULL, limit, wn_bits_for(limit)))
        return false;
    if (!listed.storage && is_better_chained(indexer, &entries, &old_entries, is_copy)) {
        wn_term_set_dense(gathered, entries.ndim, entries.shape);
        if (!wn_map_chain(cx, backend, &gathered->map, &entries, &old_entries, limit)) return false;
    } else if (!wn_term_from_layout(cx, backend, gathered, &entries, listed.storage ? &listed : &old->map,
                                    limit)) {
        return false;
    }
    gathered->scale = old->scale;
    return true;
}

/* A term that has gone into a chain is left behind like this. */
static bool is_idle(const wn_indexer *indexer, const wn_term *term) {
    return term->scale == 0 && !wn_term_dims(&indexer->result, term) &&
           wn_backend_of(indexer->base)->is_host && !indexer->base->inherited.is_codebook;
}

/* The base's terms stay apart and in order, which a codebook relies on. */
static bool carry_terms(wn_context *cx, const wn_indexer *indexer, wn_layout *layout, bool is_empty,
                        bool is_copy) {
    for (int t = 0; t < indexer->result.term_count; t++) {
        const wn_term *term = &indexer->result.terms[t];
        if (is_empty || !moves_term(indexer, t)) {
            if (is_empty || !is_idle(indexer, term)) wn_layout_append_term(layout, term);
            continue;
        }
        if (!gather_term(cx, indexer, t, is_copy, &layout->terms[layout->term_count])) return false;
        layout->term_count++;
    }
    return true;
}

/* An index array that moves nothing is still kept, so that a write through it sees if it was spoiled. */
static bool needs_own_term(const wn_indexer *indexer, const wn_index_array *array) {
    if (indexer->base->inherited.is_codebook) return false;
    bool was_gathered = false;
    for (int t = 0; t < indexer->result.term_count; t++) was_gathered |= array->steps[t] != 0;
    return array->term.scale != 0 || !was_gathered;
}

static bool compose(wn_context *cx, const wn_indexer *indexer, bool is_copy, wn_layout *layout) {
    begin_layout(layout, &indexer->result, indexer->result.offset, indexer->result.strides);
    bool is_empty = wn_layout_numel(layout) == 0;
    if (!carry_terms(cx, indexer, layout, is_empty, is_copy)) return false;
    for (int a = 0; a < indexer->count && !is_empty; a++) {
        const wn_index_array *array = &indexer->arrays[a];
        if (needs_own_term(indexer, array) &&
            !wn_layout_add_term(cx, wn_backend_of(indexer->base), layout, &array->term))
            return false;
    }
    return true;
}

wn_tensor *wn_indexer_view(wn_context *cx, const wn_indexer *indexer) {
    if (indexer->count == 0) return wn_tensor_view(cx, indexer->base, &indexer->result, false);
    OWNED_LAYOUT wn_layout layout;
    if (!compose(cx, indexer, false, &layout)) return NULL;
    wn_tensor *view = wn_tensor_view(cx, indexer->base, &layout, indexer->may_repeat);
    if (view) wn_mark_selection(view);
    return view;
}

/* The host's copy notices a bad position for free, so only then is the index read again, to find the value.
 */
static bool check_borrowed(wn_context *cx, const wn_indexer *indexer, const wn_tensor *copy) {
    if (!indexer->borrowed || (wn_backend_of(copy)->is_host && wn_numel(copy) > 0 && !indexer->spoiled))
        return true;
    return wn_check_values(cx, indexer->borrowed, &indexer->borrowed_rule);
}

wn_tensor *wn_indexer_copy(wn_context *cx, const wn_indexer *indexer) {
    wn_array selected;
    selected.data = indexer->base->array.data;
    selected.dtype = indexer->base->array.dtype;
    selected.constant.i64 = 0;
    wn_tensor *copy = NULL;
    if (compose(cx, indexer, true, &selected.layout))
        copy = wn_materialize(cx, wn_backend_of(indexer->base), &selected, selected.dtype);
    wn_layout_release_terms(&selected.layout);
    if (!copy || check_borrowed(cx, indexer, copy)) return copy;
    wn_release(copy);
    return NULL;
}

/* Ending an indexer: its index arrays and the base's own terms become the terms of one layout. */
#include "view/dense.h"
#include "view/indexer.h"
#include "view/operand.h"
#include "view/terms.h"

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

/* The result's term t with its map gathered at the indexed positions; the caller owns it. */
static bool gather_term(wn_context *cx, const wn_indexer *indexer, int t, wn_term *gathered) {
    const wn_backend *backend = wn_backend_of(indexer->base);
    const wn_term *old = &indexer->result.terms[t];
    OWNED_LAYOUT wn_layout entries;
    begin_layout(&entries, &indexer->result, old->offset, old->strides);
    for (int a = 0; a < indexer->count; a++) {
        wn_term step = indexer->arrays[a].term;
        step.scale = indexer->arrays[a].steps[t];
        if (step.scale && !wn_layout_add_term(cx, backend, &entries, &step)) return false;
    }
    if (!wn_term_from_layout(cx, backend, gathered, &entries, &old->map, old->map.limit)) return false;
    gathered->scale = old->scale;
    return true;
}

/* The base's terms stay apart and in order, which a codebook relies on. */
static bool carry_terms(wn_context *cx, const wn_indexer *indexer, wn_layout *layout, bool is_empty) {
    for (int t = 0; t < indexer->result.term_count; t++) {
        if (is_empty || !moves_term(indexer, t)) {
            wn_layout_append_term(layout, &indexer->result.terms[t]);
            continue;
        }
        if (!gather_term(cx, indexer, t, &layout->terms[t])) return false;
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

static bool compose(wn_context *cx, const wn_indexer *indexer, wn_layout *layout) {
    begin_layout(layout, &indexer->result, indexer->result.offset, indexer->result.strides);
    bool is_empty = wn_layout_numel(layout) == 0;
    if (!carry_terms(cx, indexer, layout, is_empty)) return false;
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
    if (!compose(cx, indexer, &layout)) return NULL;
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
    if (compose(cx, indexer, &selected.layout))
        copy = wn_materialize(cx, wn_backend_of(indexer->base), &selected, selected.dtype);
    wn_layout_release_terms(&selected.layout);
    if (!copy || check_borrowed(cx, indexer, copy)) return copy;
    wn_release(copy);
    return NULL;
}

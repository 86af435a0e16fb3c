/* Filling an indexer: each index or mask becomes an index array, bound to the dimensions that it selects. */
#include "view/indexer.h"
#include "view/chain.h"
#include "view/operand.h"
#include "view/terms.h"

void wn_indexer_release(wn_indexer *indexer) {
    while (indexer->count) wn_map_release(&indexer->arrays[--indexer->count].term.map);
    wn_release(indexer->borrowed);
}

/* The map is all of the index's storage that it reaches, and the term has the index's strides. Only the
 * host takes one that is not dense. */
static void borrow(wn_indexer *indexer, wn_term *term, const wn_tensor *index, const wn_layout *distinct,
                   const wn_rule *rule) {
    int64_t low = distinct->offset, length = wn_layout_numel(distinct);
    if (!wn_layout_is_dense(distinct)) {
        wn_layout_bounds(distinct, &low, &length);
        length += 1 - low;
        term->offset = distinct->offset - low;
        for (int d = 0; d < distinct->ndim; d++)
            term->strides[d] = distinct->shape[d] > 1 ? distinct->strides[d] : 0;
    }
    term->map = (wn_map){.storage = wn_storage_retain(index->storage),
                         .data = (int64_t *)index->array.data + low,
                         .spoiled = wn_backend_of(index)->is_host ? &indexer->spoiled : NULL,
                         .length = length,
                         .limit = rule->high,
                         .encoding = WN_BORROWED,
                         .bits = 64};
    indexer->spoiled = 0;
    indexer->borrowed = wn_retain(index);
    indexer->borrowed_rule = *rule;
}

bool wn_indexer_add_index(wn_context *cx, wn_indexer *indexer, const wn_tensor *index, const wn_rule *rule,
                          bool may_borrow) {
    const wn_backend *backend = wn_backend_of(indexer->base);
    WN_OWNED wn_tensor *uploaded = NULL;
    if (wn_backend_of(index) != backend) {
        /* While the host has the index, a bad position can be reported at once. */
        if (wn_backend_of(index)->is_host && !wn_check_values(cx, index, rule)) return false;
        index = uploaded = wn_beside(cx, indexer->base, index, "the index");
        if (!index) return false;
    }
    wn_array distinct;
    wn_array_copy(&distinct, &index->array);
    wn_layout_unexpand(&distinct.layout);
    wn_term *term = &indexer->arrays[indexer->count].term;
    wn_term_set_dense(term, distinct.layout.ndim, distinct.layout.shape);
    bool can_borrow = rule->high > 0 && (backend->is_host || !wn_layout_of(indexer->base)->term_count);
    bool is_plain = backend->is_host ? distinct.layout.term_count == 0 : wn_layout_is_dense(&distinct.layout);
    if (may_borrow && can_borrow && distinct.dtype == WN_INT64 && is_plain) {
        borrow(indexer, term, index, &distinct.layout, rule);
    } else if (!wn_map_from_index(cx, backend, &term->map, &distinct, rule)) {
        return false;
    }
    indexer->count++;
    indexer->may_repeat |= wn_numel(index) > 1;
    return true;
}

/* Replaces the map of a term by a packed one of the addresses that `layout` gives the positions it held. */
static bool readdress(wn_context *cx, wn_indexer *indexer, wn_term *term, const wn_layout *layout,
                      int64_t limit) {
    wn_selection rows = {term->map, layout->ndim};
    wn_map located;
    if (!wn_map_locate(cx, wn_backend_of(indexer->base), &located, layout, &rows, NULL, limit,
                       wn_bits_for(limit)))
        return false;
    wn_map_release(&term->map);
    term->map = located;
    return true;
}

bool wn_indexer_add_bitmap(wn_context *cx, wn_indexer *indexer, const wn_map *bitmap) {
    wn_term *term = &indexer->arrays[indexer->count++].term;
    term->map = *bitmap;
    wn_term_set_dense(term, 1, &bitmap->length);
    int64_t packed_bytes = bitmap->length * wn_bits_for(bitmap->limit) / 8 + 2 * WN_MAP_PADDING;
    if (packed_bytes >= (int64_t)bitmap->storage->bytes) return true;
    wn_layout positions;
    wn_layout_dense(&positions, 1, &bitmap->limit);
    return readdress(cx, indexer, term, &positions, bitmap->limit);
}

static void take_dims(wn_layout *part, const wn_layout *layout, int first, int dims) {
    wn_layout_begin(part, layout);
    for (int d = first; d < first + dims; d++) wn_layout_append(part, layout, d);
}

/* Whether `dims` dimensions from `first` step like one. */
static bool dims_collapse(const wn_layout *layout, int first, int dims) {
    if (dims <= 1) return true;
    wn_layout part;
    take_dims(&part, layout, first, dims);
    wn_layout_coalesce(&part);
    return part.ndim == 1 || wn_layout_numel(&part) == 0;
}

/* With no dimension (-1), the index array moves nothing. */
static void bind_along(wn_index_array *array, const wn_layout *source, int dim) {
    bool moves = dim >= 0 && source->shape[dim] > 1;
    array->term.scale = moves ? source->strides[dim] : 0;
    for (int t = 0; t < WN_MAX_TERMS; t++)
        array->steps[t] = moves && t < source->term_count ? source->terms[t].strides[dim] : 0;
}

/* Strided dimensions that do not collapse: the index array's positions become addresses. */
static bool bind_by_address(wn_context *cx, wn_indexer *indexer, wn_layout *source, wn_layout *part) {
    wn_index_array *array = &indexer->arrays[indexer->count - 1];
    int64_t shift, unit;
    part->term_count = 0;
    part->offset = 0;
    int64_t limit = wn_layout_normalize(part, &shift, &unit);
    bind_along(array, source, -1);
    array->term.scale = unit;
    source->offset += shift;
    return readdress(cx, indexer, &array->term, part, limit);
}

/* Mapped dimensions that do not collapse: one index array for each, of its coordinate. */
static bool bind_by_coordinates(wn_context *cx, wn_indexer *indexer, const wn_layout *source, int first,
                                wn_layout *part) {
    wn_index_array *arrays = &indexer->arrays[indexer->count - 1];
    for (int d = 1; d < part->ndim; d++) {
        indexer->arrays[indexer->count++] = arrays[0];
        wn_storage_retain(arrays[0].term.map.storage);
    }
    part->term_count = 0;
    part->offset = 0;
    for (int d = 0; d < part->ndim; d++) {
        for (int other = 0; other < part->ndim; other++) part->strides[other] = other == d;
        bind_along(&arrays[d], source, first + d);
        if (!readdress(cx, indexer, &arrays[d].term, part, part->shape[d])) return false;
    }
    return true;
}

/* Leaves in `part` the terms that vary along its dimensions, which are source's from `first` on, and returns
 * them as a set of bits; or -1 if one varies along other dimensions too. */
static int keep_own_terms(wn_layout *part, const wn_layout *source, int first) {
    uint32_t own = ((UINT32_C(1) << part->ndim) - 1) << first;
    int kept = 0, count = 0;
    for (int t = 0; t < source->term_count; t++) {
        uint32_t dims = wn_term_dims(source, &source->terms[t]);
        if (!(dims & own)) continue;
        if (dims & ~own) return -1;
        part->terms[count++] = part->terms[t];
        kept |= 1 << t;
    }
    part->term_count = count;
    return kept;
}

/* A bitmap is kept, and chained to the dimensions that it is over, if that is smaller than a list. So is a
 * borrowed index always, which only a copy reads. */
static bool bind_by_chain(wn_context *cx, wn_indexer *indexer, wn_layout *source, int first, int dims,
                          bool *bound) {
    const wn_backend *backend = wn_backend_of(indexer->base);
    wn_index_array *array = &indexer->arrays[indexer->count - 1];
    *bound = false;
    bool is_borrowed = array->term.map.encoding == WN_BORROWED;
    bool is_bitmap =
        array->term.map.encoding == WN_BITMAP && backend->is_host && !indexer->base->inherited.is_codebook;
    if (!is_borrowed && !is_bitmap) return true;
    wn_layout positions, part;
    take_dims(&part, source, first, dims);
    int moved = keep_own_terms(&part, source, first);
    if (moved < 0 || (is_bitmap && wn_has_chain(&part))) return true;
    int64_t shift, unit;
    part.offset = 0;
    int64_t limit = wn_layout_normalize(&part, &shift, &unit);
    wn_layout_of_entries(&positions, &array->term.map);
    if (is_bitmap && !wn_chain_is_smaller(&positions, &part, limit)) return true;
    wn_map chain;
    if (!wn_map_chain(cx, backend, &chain, &positions, &part, limit)) return false;
    wn_map_release(&array->term.map);
    bind_along(array, source, -1);
    array->term.map = chain, array->term.scale = unit;
    source->offset += shift;
    for (int t = 0; t < source->term_count; t++) source->terms[t].scale *= !(moved >> t & 1);
    return *bound = true;
}

bool wn_indexer_bind(wn_context *cx, wn_indexer *indexer, wn_layout *source, int first, int dims) {
    if (dims_collapse(source, first, dims)) {
        int innermost = first + dims - 1;
        while (innermost >= first && source->shape[innermost] == 1) innermost--;
        bind_along(&indexer->arrays[indexer->count - 1], source, innermost >= first ? innermost : -1);
        return true;
    }
    bool bound;
    if (!bind_by_chain(cx, indexer, source, first, dims, &bound) || bound) return bound;
    wn_layout part;
    take_dims(&part, source, first, dims);
    for (int d = 0; d < dims; d++) {
        if (wn_layout_is_mapped(&part, d)) return bind_by_coordinates(cx, indexer, source, first, &part);
    }
    return bind_by_address(cx, indexer, source, &part);
}

void wn_indexer_align(wn_indexer *indexer, wn_index_array *array, int ndim, int first) {
    int64_t *strides = array->term.strides;
    for (int d = indexer->result.ndim - 1; d >= 0; d--)
        strides[d] = d >= first && d < first + ndim ? strides[d - first] : 0;
}

bool wn_indexer_set_result(wn_context *cx, wn_indexer *indexer, const wn_layout *source, int first, int dims,
                           int ndim, const int64_t *shape) {
    wn_layout *result = &indexer->result;
    if (!wn_check_rank(cx, source->ndim - dims + ndim)) return false;
    take_dims(result, source, 0, first);
    for (int d = 0; d < ndim; d++) wn_layout_append_constant(result, shape[d]);
    for (int d = first + dims; d < source->ndim; d++) wn_layout_append(result, source, d);
    for (int a = 0; a < indexer->count; a++) wn_indexer_align(indexer, &indexer->arrays[a], ndim, first);
    return wn_check_shape(cx, result->ndim, result->shape);
}

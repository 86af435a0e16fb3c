/* Filling a plan: from an index or a bitmap to picks that know what they address. */
#include "view/operand.h"
#include "view/indexer.h"
#include "view/terms.h"

void wn_plan_release(wn_plan *plan) {
    while (plan->count) wn_map_release(&plan->picks[--plan->count].term.map);
    wn_release(plan->borrowed);
}

static void borrow(wn_plan *plan, wn_map *map, const wn_tensor *index, int64_t length, const wn_rule *rule) {
    *map = (wn_map){.storage = wn_storage_retain(index->storage),
                    .data = wn_data(index),
                    .spoiled = wn_backend_of(index)->is_host ? &plan->spoiled : NULL,
                    .length = length,
                    .limit = rule->high,
                    .encoding = WN_BORROWED,
                    .bits = 64};
    plan->spoiled = 0;
    plan->borrowed = wn_retain(index);
    plan->borrowed_rule = *rule;
}

bool wn_plan_add_index(wn_context *cx, wn_plan *plan, const wn_tensor *index, const wn_rule *rule,
                       bool may_borrow) {
    const wn_backend *backend = wn_backend_of(plan->base);
    WN_OWNED wn_tensor *uploaded = NULL;
    if (wn_backend_of(index) != backend) {
        /* While the host has the index, a bad position can be reported at once. */
        if (wn_backend_of(index)->is_host && !wn_check_values(cx, index, rule)) return false;
        index = uploaded = wn_beside(cx, plan->base, index, "the index");
        if (!index) return false;
    }
    wn_array distinct;
    wn_array_copy(&distinct, &index->array);
    wn_layout_unexpand(&distinct.layout);
    wn_term *term = &plan->picks[plan->count].term;
    wn_term_set_dense(term, distinct.layout.ndim, distinct.layout.shape);
    bool can_borrow = rule->high > 0 && (backend->is_host || !wn_layout_of(plan->base)->term_count);
    if (may_borrow && can_borrow && distinct.dtype == WN_INT64 && wn_layout_is_dense(&distinct.layout)) {
        borrow(plan, &term->map, index, wn_layout_numel(&distinct.layout), rule);
    } else if (!wn_map_from_index(cx, backend, &term->map, &distinct, rule)) {
        return false;
    }
    plan->count++;
    plan->may_repeat |= wn_numel(index) > 1;
    return true;
}

/* Replaces the map of a term by a packed one of the addresses that `layout` gives the places it held. */
static bool readdress(wn_context *cx, wn_plan *plan, wn_term *term, const wn_layout *layout, int64_t limit) {
    wn_selection rows = {term->map, layout->ndim};
    wn_map located;
    if (!wn_map_locate(cx, wn_backend_of(plan->base), &located, layout, &rows, NULL, limit,
                       wn_bits_for(limit)))
        return false;
    wn_map_release(&term->map);
    term->map = located;
    return true;
}

bool wn_plan_add_bitmap(wn_context *cx, wn_plan *plan, const wn_map *bitmap) {
    wn_term *term = &plan->picks[plan->count++].term;
    term->map = *bitmap;
    wn_term_set_dense(term, 1, &bitmap->length);
    int64_t packed_bytes = bitmap->length * wn_bits_for(bitmap->limit) / 8 + 2 * WN_MAP_PADDING;
    if (packed_bytes >= (int64_t)bitmap->storage->bytes) return true;
    wn_layout places;
    wn_layout_dense(&places, 1, &bitmap->limit);
    return readdress(cx, plan, term, &places, bitmap->limit);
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

/* With no dimension (-1), the pick moves nothing. */
static void aim_along(wn_pick *pick, const wn_layout *source, int dim) {
    bool moves = dim >= 0 && source->shape[dim] > 1;
    pick->term.scale = moves ? source->strides[dim] : 0;
    for (int t = 0; t < WN_MAX_TERMS; t++)
        pick->steps[t] = moves && t < source->term_count ? source->terms[t].strides[dim] : 0;
}

/* Strided dimensions that do not collapse: the pick comes to hold their addresses instead of their positions.
 */
static bool aim_by_address(wn_context *cx, wn_plan *plan, wn_layout *source, wn_layout *part) {
    wn_pick *pick = &plan->picks[plan->count - 1];
    int64_t shift, unit;
    part->term_count = 0;
    part->offset = 0;
    int64_t limit = wn_layout_normalize(part, &shift, &unit);
    aim_along(pick, source, -1);
    pick->term.scale = unit;
    source->offset += shift;
    return readdress(cx, plan, &pick->term, part, limit);
}

/* Mapped dimensions that do not collapse: one pick for each, of its coordinate. */
static bool aim_by_coordinates(wn_context *cx, wn_plan *plan, const wn_layout *source, int first,
                               wn_layout *part) {
    wn_pick *picks = &plan->picks[plan->count - 1];
    for (int d = 1; d < part->ndim; d++) {
        plan->picks[plan->count++] = picks[0];
        wn_storage_retain(picks[0].term.map.storage);
    }
    part->term_count = 0;
    part->offset = 0;
    for (int d = 0; d < part->ndim; d++) {
        for (int other = 0; other < part->ndim; other++) part->strides[other] = other == d;
        aim_along(&picks[d], source, first + d);
        if (!readdress(cx, plan, &picks[d].term, part, part->shape[d])) return false;
    }
    return true;
}

bool wn_plan_aim(wn_context *cx, wn_plan *plan, wn_layout *source, int first, int dims) {
    if (dims_collapse(source, first, dims)) {
        int innermost = first + dims - 1;
        while (innermost >= first && source->shape[innermost] == 1) innermost--;
        aim_along(&plan->picks[plan->count - 1], source, innermost >= first ? innermost : -1);
        return true;
    }
    wn_layout part;
    take_dims(&part, source, first, dims);
    for (int d = 0; d < dims; d++) {
        if (wn_layout_is_mapped(&part, d)) return aim_by_coordinates(cx, plan, source, first, &part);
    }
    return aim_by_address(cx, plan, source, &part);
}

void wn_plan_place(wn_plan *plan, wn_pick *pick, int ndim, int first) {
    int64_t *strides = pick->term.strides;
    for (int d = plan->frame.ndim - 1; d >= 0; d--)
        strides[d] = d >= first && d < first + ndim ? strides[d - first] : 0;
}

bool wn_plan_frame(wn_context *cx, wn_plan *plan, const wn_layout *source, int first, int dims, int ndim,
                   const int64_t *shape) {
    wn_layout *frame = &plan->frame;
    if (!wn_check_rank(cx, source->ndim - dims + ndim)) return false;
    take_dims(frame, source, 0, first);
    for (int d = 0; d < ndim; d++) wn_layout_append_constant(frame, shape[d]);
    for (int d = first + dims; d < source->ndim; d++) wn_layout_append(frame, source, d);
    for (int p = 0; p < plan->count; p++) wn_plan_place(plan, &plan->picks[p], ndim, first);
    return wn_check_shape(cx, frame->ndim, frame->shape);
}

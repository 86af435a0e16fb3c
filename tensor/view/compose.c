/* Ending a plan: its picks and the base's own terms become the terms of one layout. */
#include "view/dense.h"
#include "view/operand.h"
#include "view/indexer.h"
#include "view/terms.h"

#define OWNED_DRAFT __attribute__((cleanup(wn_draft_release)))

static bool moves_term(const wn_plan *plan, int t) {
    for (int p = 0; p < plan->count; p++) {
        if (plan->picks[p].steps[t]) return true;
    }
    return false;
}

static void begin_draft(wn_layout *draft, const wn_layout *frame, int64_t offset, const int64_t *strides) {
    draft->ndim = frame->ndim;
    draft->term_count = 0;
    draft->offset = offset;
    for (int d = 0; d < frame->ndim; d++) {
        draft->shape[d] = frame->shape[d];
        draft->strides[d] = strides[d];
    }
}

/* The frame's term t with its map gathered at the picked places; the caller owns it. */
static bool gather_term(wn_context *cx, const wn_plan *plan, int t, wn_term *gathered) {
    const wn_backend *backend = wn_backend_of(plan->base);
    const wn_term *old = &plan->frame.terms[t];
    OWNED_DRAFT wn_layout entries;
    begin_draft(&entries, &plan->frame, old->offset, old->strides);
    for (int p = 0; p < plan->count; p++) {
        wn_term step = plan->picks[p].term;
        step.scale = plan->picks[p].steps[t];
        if (step.scale && !wn_draft_add(cx, backend, &entries, &step)) return false;
    }
    if (!wn_term_from_layout(cx, backend, gathered, &entries, &old->map, old->map.limit)) return false;
    gathered->scale = old->scale;
    return true;
}

/* The base's terms stay apart and in order, which a codebook relies on. */
static bool carry_terms(wn_context *cx, const wn_plan *plan, wn_layout *draft, bool is_empty) {
    for (int t = 0; t < plan->frame.term_count; t++) {
        if (is_empty || !moves_term(plan, t)) {
            wn_draft_append(draft, &plan->frame.terms[t]);
            continue;
        }
        if (!gather_term(cx, plan, t, &draft->terms[t])) return false;
        draft->term_count++;
    }
    return true;
}

/* A pick that moves nothing is kept all the same, so that a write through it sees if it was spoiled. */
static bool needs_own_term(const wn_plan *plan, const wn_pick *pick) {
    if (plan->base->is_codebook) return false;
    bool was_gathered = false;
    for (int t = 0; t < plan->frame.term_count; t++) was_gathered |= pick->steps[t] != 0;
    return pick->term.scale != 0 || !was_gathered;
}

static bool compose(wn_context *cx, const wn_plan *plan, wn_layout *draft) {
    begin_draft(draft, &plan->frame, plan->frame.offset, plan->frame.strides);
    bool is_empty = wn_layout_numel(draft) == 0;
    if (!carry_terms(cx, plan, draft, is_empty)) return false;
    for (int p = 0; p < plan->count && !is_empty; p++) {
        const wn_pick *pick = &plan->picks[p];
        if (needs_own_term(plan, pick) && !wn_draft_add(cx, wn_backend_of(plan->base), draft, &pick->term))
            return false;
    }
    return true;
}

void wn_start_lineage(wn_tensor *view) {
    static _Atomic uint64_t views_made;
    wn_lineage *lineage = &view->lineage;
    lineage->view = atomic_fetch_add_explicit(&views_made, 1, memory_order_relaxed) + 1;
    if (!lineage->family) lineage->family = lineage->view;
    lineage->born = atomic_load_explicit(&view->storage->version, memory_order_relaxed);
}

wn_tensor *wn_plan_view(wn_context *cx, const wn_plan *plan) {
    if (plan->count == 0) return wn_tensor_view(cx, plan->base, &plan->frame, false);
    OWNED_DRAFT wn_layout draft;
    if (!compose(cx, plan, &draft)) return NULL;
    wn_tensor *view = wn_tensor_view(cx, plan->base, &draft, plan->may_repeat);
    if (view) wn_start_lineage(view);
    return view;
}

/* The host's copy notices a bad position for free, so only then is the index read again, to find the value.
 */
static bool check_borrowed(wn_context *cx, const wn_plan *plan, const wn_tensor *copy) {
    if (!plan->borrowed || (wn_backend_of(copy)->is_host && wn_numel(copy) > 0 && !plan->spoiled))
        return true;
    return wn_check_values(cx, plan->borrowed, &plan->borrowed_rule);
}

wn_tensor *wn_plan_copy(wn_context *cx, const wn_plan *plan) {
    wn_array selected;
    selected.data = plan->base->array.data;
    selected.dtype = plan->base->array.dtype;
    selected.constant.i64 = 0;
    wn_tensor *copy = NULL;
    if (compose(cx, plan, &selected.layout))
        copy = wn_materialize(cx, wn_backend_of(plan->base), &selected, selected.dtype);
    wn_draft_release(&selected.layout);
    if (!copy || check_borrowed(cx, plan, copy)) return copy;
    wn_release(copy);
    return NULL;
}

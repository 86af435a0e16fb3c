/* Selecting by one index tensor. A view and its copying twin share a plan; the copy may borrow the index. */
#include "winnow/select.h"

#include "view/small_selection.h"
#include "view/operand.h"
#include "view/indexer.h"

/* An index that is decoded more often than this is cheaper to pack first. */
enum { MOST_BORROWED_PASSES = 2 };

/* Copies x's layout, in which a tensor with no dimensions counts as a vector of one, and resolves `dim`. */
static bool begin(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_tensor *index, wn_layout *source,
                  int *d) {
    if (!wn_given(cx, x) || !wn_check_integers(cx, index, "the index") ||
        !wn_resolve_dim(cx, dim, wn_ndim(x), d))
        return false;
    wn_layout_copy(source, wn_layout_of(x));
    if (source->ndim == 0) wn_layout_append_constant(source, 1);
    return true;
}

static bool add_pick(wn_context *cx, wn_plan *plan, wn_layout *source, int d, const wn_tensor *index,
                     bool may_borrow) {
    wn_rule rule = wn_position_rule(source->shape[d], d);
    if (!wn_plan_add_index(cx, plan, index, &rule, may_borrow)) return false;
    if (wn_ndim(index) == 0) plan->picks[0].term.strides[0] = 0;
    return wn_plan_aim(cx, plan, source, d, 1);
}

static bool plan_index(wn_context *cx, wn_plan *plan, int64_t dim, const wn_tensor *index, bool is_copy) {
    wn_layout source;
    int d;
    if (!begin(cx, plan->base, dim, index, &source, &d)) return false;
    int64_t count = wn_numel(index), passes = 1;
    if (wn_ndim(index) > 1 || (wn_ndim(plan->base) == 0 && count != 1)) {
        return wn_fail(cx, WN_ERROR_ARGUMENT,
                       "index %s does not suit input %s: it must be a vector (x[idx] takes any shape)",
                       wn_show_shape(index).text, wn_show_shape(plan->base).text);
    }
    for (int outer = 0; outer < d; outer++) passes *= source.shape[outer];
    return add_pick(cx, plan, &source, d, index, is_copy && passes <= MOST_BORROWED_PASSES) &&
           wn_plan_frame(cx, plan, &source, d, 1, wn_ndim(plan->base) > 0, &count);
}

static bool fits_gather(const wn_layout *source, int dim, const wn_layout *index) {
    if (wn_max(index->ndim, 1) != source->ndim) return false;
    for (int d = 0; d < index->ndim; d++) {
        if (d != dim && index->shape[d] > source->shape[d]) return false;
    }
    return true;
}

static bool plan_gather(wn_context *cx, wn_plan *plan, int64_t dim, const wn_tensor *index, bool is_copy) {
    wn_layout source;
    int d;
    if (!begin(cx, plan->base, dim, index, &source, &d)) return false;
    const wn_layout *wanted = wn_layout_of(index);
    if (!fits_gather(&source, d, wanted)) {
        return wn_fail(
            cx, WN_ERROR_ARGUMENT,
            "index %s does not suit input %s: it needs as many dimensions, none larger but dimension %d",
            wn_show_shape(index).text, wn_show_shape(plan->base).text, d + 1);
    }
    int64_t passes = 1;
    for (int outer = 0; outer < wanted->ndim && wanted->strides[outer] == 0; outer++)
        passes *= wanted->shape[outer];
    if (!add_pick(cx, plan, &source, d, index, is_copy && passes <= MOST_BORROWED_PASSES)) return false;
    wn_layout_begin(&plan->frame, &source);
    for (int at = 0; at < wanted->ndim; at++) {
        if (at == d) {
            wn_layout_append_constant(&plan->frame, wanted->shape[at]);
        } else {
            wn_layout_append(&plan->frame, &source, at);
            plan->frame.shape[at] = wanted->shape[at];
        }
    }
    return true;
}

static bool is_vector(const wn_tensor *x) {
    return x && wn_layout_of(x)->ndim == 1;
}

wn_tensor *wn_index_view(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_tensor *index) {
    WN_OWNED_PLAN wn_plan plan;
    wn_plan_begin(&plan, x);
    return plan_index(cx, &plan, dim, index, false) ? wn_plan_view(cx, &plan) : NULL;
}

wn_tensor *wn_index_select(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_tensor *index) {
    wn_tensor *few = dim == 1 ? wn_few_by_index(cx, x, index) : NULL;
    if (few) return few;
    WN_OWNED_PLAN wn_plan plan;
    wn_plan_begin(&plan, x);
    return plan_index(cx, &plan, dim, index, true) ? wn_plan_copy(cx, &plan) : NULL;
}

wn_tensor *wn_gather_view(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_tensor *index) {
    WN_OWNED_PLAN wn_plan plan;
    wn_plan_begin(&plan, x);
    return plan_gather(cx, &plan, dim, index, false) ? wn_plan_view(cx, &plan) : NULL;
}

wn_tensor *wn_gather(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_tensor *index) {
    wn_tensor *few = dim == 1 && is_vector(x) ? wn_few_by_index(cx, x, index) : NULL;
    if (few) return few;
    WN_OWNED_PLAN wn_plan plan;
    wn_plan_begin(&plan, x);
    return plan_gather(cx, &plan, dim, index, true) ? wn_plan_copy(cx, &plan) : NULL;
}

wn_tensor *wn_take(wn_context *cx, const wn_tensor *x, const wn_tensor *index) {
    wn_tensor *few = is_vector(x) ? wn_few_by_index(cx, x, index) : NULL;
    if (few) return few;
    if (!wn_given(cx, x) || !wn_check_integers(cx, index, "the index")) return NULL;
    WN_OWNED_PLAN wn_plan plan;
    wn_plan_begin(&plan, x);
    wn_layout source;
    wn_layout_copy(&source, wn_layout_of(x));
    wn_layout_coalesce(&source);
    wn_rule rule = wn_position_rule(wn_numel(x), -1);
    bool planned = wn_plan_add_index(cx, &plan, index, &rule, source.ndim == 1) &&
                   wn_plan_aim(cx, &plan, &source, 0, source.ndim) &&
                   wn_plan_frame(cx, &plan, &source, 0, source.ndim, wn_ndim(index), wn_shape(index));
    return planned ? wn_plan_copy(cx, &plan) : NULL;
}

wn_tensor *wn_take_along_dim(wn_context *cx, const wn_tensor *x, const wn_tensor *index, int64_t dim) {
    int along;
    if (!wn_given(cx, x) || !wn_given(cx, index) || !wn_resolve_dim(cx, dim, wn_ndim(x), &along)) return NULL;
    int64_t x_shape[WN_MAX_DIMS], index_shape[WN_MAX_DIMS];
    bool fits = wn_ndim(x) == wn_ndim(index);
    for (int d = 0; fits && d < wn_ndim(x); d++) {
        x_shape[d] = wn_shape(x)[d];
        index_shape[d] = wn_shape(index)[d];
        if (d == along) continue;
        if (x_shape[d] == 1) x_shape[d] = index_shape[d];
        if (index_shape[d] == 1) index_shape[d] = x_shape[d];
        fits = x_shape[d] == index_shape[d];
    }
    if (!fits) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT,
                            "index %s does not suit input %s: it needs as many dimensions, and all but "
                            "dimension %d must broadcast",
                            wn_show_shape(index).text, wn_show_shape(x).text, along + 1);
    }
    WN_OWNED wn_tensor *wide_x = wn_expand(cx, x, wn_ndim(x), x_shape);
    WN_OWNED wn_tensor *wide_index = wn_expand(cx, index, wn_ndim(x), index_shape);
    return wn_gather(cx, wide_x, dim, wide_index);
}

/* Selecting by one index tensor. A view and its copying twin share an indexer; the copy may borrow the index.
 */
#include "winnow/select.h"

#include "lazy/views.h"
#include "view/indexer.h"
#include "view/operand.h"
#include "view/small_selection.h"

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

static bool add_array(wn_context *cx, wn_indexer *indexer, wn_layout *source, int d, const wn_tensor *index,
                      bool may_borrow) {
    wn_rule rule = wn_position_rule(source->shape[d], d);
    if (!wn_indexer_add_index(cx, indexer, index, &rule, may_borrow)) return false;
    if (wn_ndim(index) == 0) indexer->arrays[0].term.strides[0] = 0;
    return wn_indexer_bind(cx, indexer, source, d, 1);
}

static bool parse_index(wn_context *cx, wn_indexer *indexer, int64_t dim, const wn_tensor *index,
                        bool is_copy) {
    wn_layout source;
    int d;
    if (!begin(cx, indexer->base, dim, index, &source, &d)) return false;
    int64_t count = wn_numel(index), passes = 1;
    if (wn_ndim(index) > 1 || (wn_ndim(indexer->base) == 0 && count != 1)) {
        return wn_fail(cx, WN_ERROR_ARGUMENT,
                       "index %s does not suit input %s: it must be a vector (x[idx] takes any shape)",
                       wn_show_shape(index).text, wn_show_shape(indexer->base).text);
    }
    for (int outer = 0; outer < d; outer++) passes *= source.shape[outer];
    return add_array(cx, indexer, &source, d, index, is_copy && passes <= MOST_BORROWED_PASSES) &&
           wn_indexer_set_result(cx, indexer, &source, d, 1, wn_ndim(indexer->base) > 0, &count);
}

static bool fits_gather(const wn_layout *source, int dim, const wn_layout *index) {
    if (wn_max(index->ndim, 1) != source->ndim) return false;
    for (int d = 0; d < index->ndim; d++) {
        if (d != dim && index->shape[d] > source->shape[d]) return false;
    }
    return true;
}

static bool parse_gather(wn_context *cx, wn_indexer *indexer, int64_t dim, const wn_tensor *index,
                         bool is_copy) {
    wn_layout source;
    int d;
    if (!begin(cx, indexer->base, dim, index, &source, &d)) return false;
    const wn_layout *wanted = wn_layout_of(index);
    if (!fits_gather(&source, d, wanted)) {
        return wn_fail(
            cx, WN_ERROR_ARGUMENT,
            "index %s does not suit input %s: it needs as many dimensions, none larger but dimension %d",
            wn_show_shape(index).text, wn_show_shape(indexer->base).text, d + 1);
    }
    int64_t passes = 1;
    for (int outer = 0; outer < wanted->ndim && wanted->strides[outer] == 0; outer++)
        passes *= wanted->shape[outer];
    if (!add_array(cx, indexer, &source, d, index, is_copy && passes <= MOST_BORROWED_PASSES)) return false;
    wn_layout_begin(&indexer->result, &source);
    for (int at = 0; at < wanted->ndim; at++) {
        if (at == d) {
            wn_layout_append_constant(&indexer->result, wanted->shape[at]);
        } else {
            wn_layout_append(&indexer->result, &source, at);
            indexer->result.shape[at] = wanted->shape[at];
        }
    }
    return true;
}

static bool is_vector(const wn_tensor *x) {
    return x && wn_layout_of(x)->ndim == 1;
}

/* A gradient needs the view's own snapshot of the index. */
static bool is_copied_by_view(const wn_context *cx, const wn_tensor *x) {
    return x && (x->node || wn_is_tracked(cx, x));
}

static wn_tensor *copy_of_view(wn_context *cx, const wn_tensor *x, wn_view_along *view, int64_t dim,
                               const wn_tensor *index) {
    WN_OWNED wn_tensor *selected = view(cx, x, dim, index);
    return wn_clone(cx, selected);
}

wn_tensor *wn_index_view(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_tensor *index) {
    if (x && x->node) return wn_expression_along(cx, x, wn_index_view, dim, index);
    WN_OWNED_INDEXER wn_indexer indexer;
    wn_indexer_begin(&indexer, x);
    return parse_index(cx, &indexer, dim, index, false) ? wn_indexer_view(cx, &indexer) : NULL;
}

wn_tensor *wn_index_select(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_tensor *index) {
    if (!wn_check_strict_index(cx, index)) return NULL;
    if (is_copied_by_view(cx, x)) return copy_of_view(cx, x, wn_index_view, dim, index);
    wn_tensor *small = dim == 1 ? wn_small_index_select(cx, x, index) : NULL;
    if (small) return small;
    WN_OWNED_INDEXER wn_indexer indexer;
    wn_indexer_begin(&indexer, x);
    return parse_index(cx, &indexer, dim, index, true) ? wn_indexer_copy(cx, &indexer) : NULL;
}

wn_tensor *wn_gather_view(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_tensor *index) {
    if (x && x->node) return wn_expression_along(cx, x, wn_gather_view, dim, index);
    WN_OWNED_INDEXER wn_indexer indexer;
    wn_indexer_begin(&indexer, x);
    return parse_gather(cx, &indexer, dim, index, false) ? wn_indexer_view(cx, &indexer) : NULL;
}

wn_tensor *wn_gather(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_tensor *index) {
    if (!wn_check_strict_index(cx, index)) return NULL;
    if (is_copied_by_view(cx, x)) return copy_of_view(cx, x, wn_gather_view, dim, index);
    wn_tensor *small = dim == 1 && is_vector(x) ? wn_small_index_select(cx, x, index) : NULL;
    if (small) return small;
    WN_OWNED_INDEXER wn_indexer indexer;
    wn_indexer_begin(&indexer, x);
    return parse_gather(cx, &indexer, dim, index, true) ? wn_indexer_copy(cx, &indexer) : NULL;
}

wn_tensor *wn_take(wn_context *cx, const wn_tensor *x, const wn_tensor *index) {
    bool is_tracked = wn_is_tracked(cx, x);
    wn_tensor *small = is_vector(x) && !is_tracked ? wn_small_index_select(cx, x, index) : NULL;
    if (small) return small;
    if (!wn_given(cx, x) || !wn_check_integers(cx, index, "the index")) return NULL;
    WN_OWNED_INDEXER wn_indexer indexer;
    wn_indexer_begin(&indexer, x);
    wn_layout source;
    wn_layout_copy(&source, wn_layout_of(x));
    wn_layout_coalesce(&source);
    wn_rule rule = wn_position_rule(wn_numel(x), -1);
    bool may_borrow = source.ndim == 1 || (wn_backend_of(x)->is_host && !x->inherited.is_codebook);
    bool parsed =
        wn_indexer_add_index(cx, &indexer, index, &rule, may_borrow && !is_tracked) &&
        wn_indexer_bind(cx, &indexer, &source, 0, source.ndim) &&
        wn_indexer_set_result(cx, &indexer, &source, 0, source.ndim, wn_ndim(index), wn_shape(index));
    if (!parsed || !is_tracked) return parsed ? wn_indexer_copy(cx, &indexer) : NULL;
    WN_OWNED wn_tensor *view = wn_indexer_view(cx, &indexer);
    return wn_clone(cx, view);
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

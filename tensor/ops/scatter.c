/* The scatter family: a write that combines, through the view that gather_view or index_view makes. */
#include "winnow/write.h"

#include "grad/record.h"
#include "lazy/expression.h"
#include "ops/masked_write.h"
#include "ops/write.h"
#include "view/dense.h"
#include "view/operand.h"

typedef wn_tensor *view_maker(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_tensor *index);

/* The source in the view's shape, or a failure. */
typedef wn_tensor *source_fitter(wn_context *cx, const wn_tensor *source, const wn_tensor *view);

/* A device takes an expression a panel at a time. Where that would show in the result, it is evaluated first.
 */
static wn_tensor *whole_if_needed(wn_context *cx, const wn_tensor *source, wn_combine how,
                                  bool include_self) {
    bool rounds_coarsely = wn_is_float(wn_dtype_of(source)) && wn_width(wn_dtype_of(source)) == 2;
    bool needs_whole =
        how != WN_COMBINE_REPLACE && (how == WN_COMBINE_MEAN || !include_self || rounds_coarsely);
    return source->node && needs_whole && !wn_backend_of(source)->is_host ? wn_clone(cx, source)
                                                                          : wn_retain(source);
}

static wn_tensor *fit_or_broadcast(wn_context *cx, source_fitter *fit, const wn_tensor *source,
                                   const wn_tensor *view) {
    return wn_ndim(source) ? fit(cx, source, view) : wn_retain(source);
}

static bool scatter(wn_context *cx, wn_tensor *x, int64_t dim, const wn_tensor *index,
                    const wn_tensor *source, wn_combine how, bool include_self, view_maker *make_view,
                    source_fitter *fit) {
    if (!wn_check_writable(cx, x) || !wn_check_source_dtype(cx, x, source) ||
        !wn_check_strict_index(cx, index))
        return false;
    if ((unsigned)how > WN_COMBINE_MEAN)
        return wn_fail(cx, WN_ERROR_ARGUMENT, "%d is not a way to combine", (int)how);
    if (how == WN_COMBINE_MEAN && wn_dtype_of(x) == WN_BOOL) {
        return wn_fail(cx, WN_ERROR_ARGUMENT, "a mean of bool is not defined; convert with to(\"float32\")");
    }
    bool is_linear = how == WN_COMBINE_REPLACE || (how == WN_COMBINE_SUM && include_self);
    if (!is_linear && wn_write_needs_gradient(cx, x, source)) {
        WN_OWNED wn_tensor *copy = wn_copy_as(cx, x, wn_compute_dtype(wn_dtype_of(x)));
        WN_OWNED wn_tensor *selected = make_view(cx, copy, dim, index);
        WN_OWNED wn_tensor *values = selected ? fit_or_broadcast(cx, fit, source, selected) : NULL;
        WN_OWNED wn_tensor *result =
            values ? wn_tracked_combine(cx, copy, selected, values, how, include_self) : NULL;
        return result && wn_copy(cx, x, result);
    }
    WN_OWNED wn_tensor *view = make_view(cx, x, dim, index);
    if (!view) return false;
    wn_set_origin(view, x->inherited.origin);
    WN_OWNED wn_tensor *fitted = fit_or_broadcast(cx, fit, source, view);
    WN_OWNED wn_tensor *ready = fitted ? whole_if_needed(cx, fitted, how, include_self) : NULL;
    return ready &&
           wn_write(cx, view, ready, include_self || how == WN_COMBINE_REPLACE ? how : how | WN_WITHOUT_SELF);
}

/* A tensor with no dimensions goes with a vector of one. */
static wn_tensor *fit_single(wn_context *cx, const wn_tensor *source) {
    return wn_select(cx, source, 1, 1);
}

static wn_tensor *fit_corner(wn_context *cx, const wn_tensor *source, const wn_tensor *view) {
    if (wn_ndim(view) == 0 && wn_ndim(source) == 1 && wn_numel(source) > 0) return fit_single(cx, source);
    wn_layout corner;
    wn_layout_copy(&corner, wn_layout_of(source));
    bool fits = corner.ndim == wn_ndim(view);
    for (int d = 0; fits && d < corner.ndim; d++) {
        fits = corner.shape[d] >= wn_shape(view)[d];
        corner.shape[d] = wn_shape(view)[d];
    }
    if (fits) return wn_strided_view(cx, source, &corner, false);
    return wn_fail_null(cx, WN_ERROR_ARGUMENT,
                        "source %s does not suit index %s: it needs as many dimensions, none smaller",
                        wn_show_shape(source).text, wn_show_shape(view).text);
}

static wn_tensor *fit_exactly(wn_context *cx, const wn_tensor *source, const wn_tensor *view) {
    if (wn_ndim(view) == 0 && wn_ndim(source) == 1 && wn_numel(source) == 1) return fit_single(cx, source);
    if (wn_layout_same_shape(wn_layout_of(source), wn_layout_of(view))) return wn_retain(source);
    return wn_fail_null(cx, WN_ERROR_ARGUMENT, "source %s must have the shape that the index selects, %s",
                        wn_show_shape(source).text, wn_show_shape(view).text);
}

bool wn_scatter(wn_context *cx, wn_tensor *x, int64_t dim, const wn_tensor *index, const wn_tensor *source,
                wn_combine how, bool include_self) {
    return scatter(cx, x, dim, index, source, how, include_self, wn_gather_view, fit_corner);
}

bool wn_index_scatter(wn_context *cx, wn_tensor *x, int64_t dim, const wn_tensor *index,
                      const wn_tensor *source, wn_combine how, bool include_self) {
    return scatter(cx, x, dim, index, source, how, include_self, wn_index_view, fit_exactly);
}

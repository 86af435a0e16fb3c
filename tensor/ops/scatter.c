/* The scatter family: a write that combines, through the view that gather_view or index_view makes. */
#include "winnow/write.h"

#include "lazy/expression.h"
#include "ops/masked_write.h"
#include "ops/write.h"
#include "view/dense.h"
#include "view/operand.h"
#include "winnow/elementwise.h"

#include <math.h>

typedef wn_tensor *view_maker(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_tensor *index);

/* The source in the view's shape, or a failure. */
typedef wn_tensor *source_fitter(wn_context *cx, const wn_tensor *source, const wn_tensor *view);

static wn_scalar identity_of(wn_combine how, wn_dtype dtype) {
    if (how == WN_COMBINE_MIN) return wn_is_float(dtype) ? wn_real(INFINITY) : wn_integer(wn_highest(dtype));
    if (how == WN_COMBINE_MAX) return wn_is_float(dtype) ? wn_real(-INFINITY) : wn_integer(wn_lowest(dtype));
    return wn_integer(how == WN_COMBINE_PROD);
}

static bool write_value(wn_context *cx, const wn_tensor *view, wn_scalar value, wn_combine how) {
    WN_OWNED wn_tensor *number = wn_number(cx, value);
    return number && wn_write(cx, view, number, how);
}

/* Each sum over how many values went into it, counting a position that was not selected once. */
static wn_tensor *means_of(wn_context *cx, const wn_tensor *sums, const wn_tensor *selected,
                           bool include_self) {
    WN_OWNED wn_tensor *counts =
        wn_filled(cx, wn_backend_of(sums), WN_INT64, wn_ndim(sums), wn_shape(sums), wn_integer(1));
    WN_OWNED wn_tensor *view = counts ? wn_tensor_view(cx, counts, wn_layout_of(selected), true) : NULL;
    if (!view || (!include_self && !write_value(cx, view, wn_integer(0), WN_COMBINE_REPLACE))) return NULL;
    if (!write_value(cx, view, wn_integer(1), WN_COMBINE_SUM)) return NULL;
    const wn_tensor *inputs[] = {sums, counts};
    return wn_apply(cx, wn_is_float(wn_dtype_of(sums)) ? WN_OP_DIV : WN_OP_FLOOR_DIVIDE, 2, inputs);
}

/* Several passes, so they are made on a dense copy, of which `view` is a view: x changes once or not at all.
 */
static bool combine_in_passes(wn_context *cx, wn_tensor *x, const wn_tensor *copy, const wn_tensor *view,
                              const wn_tensor *source, wn_combine how, bool include_self) {
    if (!include_self && !write_value(cx, view, identity_of(how, wn_dtype_of(x)), WN_COMBINE_REPLACE))
        return false;
    if (!wn_write(cx, view, source, how == WN_COMBINE_MEAN ? WN_COMBINE_SUM : how)) return false;
    WN_OWNED wn_tensor *result =
        how == WN_COMBINE_MEAN ? means_of(cx, copy, view, include_self) : wn_retain(copy);
    return result && wn_copy(cx, x, result);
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
    bool is_one_pass = how == WN_COMBINE_REPLACE || (include_self && how != WN_COMBINE_MEAN);
    WN_OWNED wn_tensor *target = is_one_pass ? wn_retain(x) : wn_clone(cx, x);
    WN_OWNED wn_tensor *view = make_view(cx, target, dim, index);
    if (!view) return false;
    wn_set_origin(view, target->inherited.origin);
    WN_OWNED wn_tensor *fitted = wn_ndim(source) ? fit(cx, source, view) : wn_retain(source);
    if (!fitted) return false;
    return is_one_pass ? wn_write(cx, view, fitted, how)
                       : combine_in_passes(cx, x, target, view, fitted, how, include_self);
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

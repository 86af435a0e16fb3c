/* Reductions: the shapes, dtypes and empty cases. A backend sees only what has elements. */
#include "winnow/reduce.h"

#include "grad/record.h"
#include "internal/lazy.h"
#include "lazy/evaluate.h"
#include "lazy/predicate.h"
#include "ops/reduce.h"
#include "view/dense.h"
#include "winnow/elementwise.h"

#include <math.h>

/* The reduced dimensions as a set of bits, and the result's shape. */
typedef struct plan {
    uint32_t dims;
    int ndim;
    int64_t shape[WN_MAX_DIMS];
} plan;

static bool make_plan(wn_context *cx, plan *made, const wn_tensor *x, const wn_over *over) {
    const wn_layout *layout = wn_layout_of(x);
    uint32_t every = (UINT32_C(1) << layout->ndim) - 1;
    made->dims = every;
    if (over && over->count != 0 && !wn_resolve_dims(cx, over->count, over->dims, layout->ndim, &made->dims))
        return false;
    made->dims &= every;
    made->ndim = 0;
    for (int d = 0; d < layout->ndim; d++) {
        bool is_reduced = made->dims >> d & 1;
        if (!is_reduced || (over && over->keepdim))
            made->shape[made->ndim++] = is_reduced ? 1 : layout->shape[d];
    }
    return true;
}

static wn_scalar value_of_nothing(wn_reduction how) {
    if (how == WN_REDUCE_MEAN || how == WN_REDUCE_VAR) return wn_real(NAN);
    return wn_real(how == WN_REDUCE_ALL ? 1 : wn_real_identity(how));
}

static wn_tensor *reduce_empty(wn_context *cx, wn_reduction how, const wn_tensor *x, const plan *made,
                               wn_dtype dtype) {
    for (int d = 0; wn_picks_element(how) && d < wn_ndim(x); d++) {
        if (made->dims >> d & 1 && wn_shape(x)[d] == 0) {
            return wn_fail_null(cx, WN_ERROR_ARGUMENT,
                                "dimension %d of input %s is empty, so it has no extreme value", d + 1,
                                wn_show_shape(x).text);
        }
    }
    return wn_filled(cx, wn_backend_of(x), dtype, made->ndim, made->shape, value_of_nothing(how));
}

static wn_tensor *reduce_elements(wn_context *cx, wn_reduction how, double correction, const wn_tensor *x,
                                  const plan *made, wn_dtype dtype) {
    wn_tensor *out = wn_tensor_new(cx, wn_backend_of(x), dtype, made->ndim, made->shape);
    if (out && (x->node ? wn_lazy_reduce(cx, how, correction, &out->array, x, made->dims)
                        : wn_backend_of(x)->reduce(cx, how, correction, &out->array, &x->array, made->dims)))
        return out;
    wn_release(out);
    return NULL;
}

static wn_tensor *reduce(wn_context *cx, wn_reduction how, double correction, const wn_tensor *x,
                         const wn_over *over, wn_dtype dtype);

static wn_tensor *reduce_pending(wn_context *cx, wn_reduction how, double correction, const wn_tensor *x,
                                 const wn_over *over, wn_dtype dtype, const plan *made) {
    if (made->dims == (UINT32_C(1) << wn_ndim(x)) - 1 && !wn_needs_gradient(cx, x)) {
        WN_OWNED wn_tensor *out = wn_tensor_new(cx, wn_backend_of(x), dtype, made->ndim, made->shape);
        bool is_done;
        if (!out || !wn_reduce_by_predicate(cx, how, out, x, &is_done)) return NULL;
        if (is_done) return wn_retain(out);
    }
    WN_OWNED wn_tensor *resolved = wn_resolve(cx, x);
    return resolved ? reduce(cx, how, correction, resolved, over, dtype) : NULL;
}

static wn_tensor *reduce(wn_context *cx, wn_reduction how, double correction, const wn_tensor *x,
                         const wn_over *over, wn_dtype dtype) {
    plan made;
    if (!make_plan(cx, &made, x, over)) return NULL;
    if (wn_is_pending(x)) return reduce_pending(cx, how, correction, x, over, dtype, &made);
    wn_tensor *out = wn_numel(x) == 0 ? reduce_empty(cx, how, x, &made, dtype)
                                      : reduce_elements(cx, how, correction, x, &made, dtype);
    return cx->recording ? wn_record_reduce(cx, out, x, how, correction, made.dims) : out;
}

bool wn_choose_total_dtype(wn_context *cx, const wn_tensor *x, const wn_dtype *asked, wn_dtype *dtype) {
    if (!wn_given_any(cx, x)) return false;
    *dtype = asked ? *asked : wn_is_float(x->array.dtype) ? x->array.dtype : WN_INT64;
    return wn_check_dtype(cx, *dtype);
}

/* Floats must lose their fractions one by one. Any other cast does as well when it is left to the end. */
wn_tensor *wn_cast_if_needed(wn_context *cx, const wn_tensor *x, wn_dtype dtype) {
    return wn_is_float(x->array.dtype) && wn_is_integer(dtype) ? wn_to_dtype(cx, x, dtype) : wn_retain(x);
}

static wn_tensor *cast_lazily_if_needed(wn_context *cx, const wn_tensor *x, wn_dtype dtype) {
    if (!wn_is_float(x->array.dtype) || !wn_is_integer(dtype)) return wn_retain(x);
    WN_OWNED wn_tensor *resolved = wn_resolve(cx, x);
    return wn_expression_cast(cx, resolved, dtype);
}

static wn_tensor *accumulate(wn_context *cx, wn_reduction how, wn_reduction of_bools, const wn_tensor *x,
                             const wn_over *over, const wn_dtype *asked) {
    wn_dtype dtype;
    if (!wn_choose_total_dtype(cx, x, asked, &dtype)) return NULL;
    WN_OWNED wn_tensor *source = cast_lazily_if_needed(cx, x, dtype);
    return source ? reduce(cx, dtype == WN_BOOL ? of_bools : how, 0, source, over, dtype) : NULL;
}

wn_tensor *wn_sum(wn_context *cx, const wn_tensor *x, const wn_over *over, const wn_dtype *dtype) {
    return accumulate(cx, WN_REDUCE_SUM, WN_REDUCE_ANY, x, over, dtype);
}

wn_tensor *wn_prod(wn_context *cx, const wn_tensor *x, const wn_over *over, const wn_dtype *dtype) {
    return accumulate(cx, WN_REDUCE_PROD, WN_REDUCE_ALL, x, over, dtype);
}

wn_tensor *wn_mean(wn_context *cx, const wn_tensor *x, const wn_over *over, const wn_dtype *dtype) {
    wn_dtype chosen;
    if (!wn_choose_total_dtype(cx, x, dtype, &chosen)) return NULL;
    if (wn_is_float(chosen)) return reduce(cx, WN_REDUCE_MEAN, 0, x, over, chosen);
    return wn_fail_null(cx, WN_ERROR_ARGUMENT, "%s must be of floats, not %s (pass {dtype = \"float32\"})",
                        dtype ? "dtype" : "input", wn_dtype_name(dtype ? chosen : x->array.dtype));
}

wn_tensor *wn_logsumexp(wn_context *cx, const wn_tensor *x, const wn_over *over) {
    return wn_given_any(cx, x) ? reduce(cx, WN_REDUCE_LOGSUMEXP, 0, x, over, wn_real_dtype(x)) : NULL;
}

static bool check_variance(wn_context *cx, const wn_tensor *x, double correction) {
    if (!wn_given_any(cx, x)) return false;
    if (!isfinite(correction)) return wn_fail(cx, WN_ERROR_ARGUMENT, "correction must be a finite number");
    return wn_is_float(x->array.dtype) ||
           wn_fail(cx, WN_ERROR_ARGUMENT, "input must be of floats, not %s (convert it with to(\"float32\"))",
                   wn_dtype_name(x->array.dtype));
}

wn_tensor *wn_var(wn_context *cx, const wn_tensor *x, const wn_over *over, double correction) {
    return check_variance(cx, x, correction) ? reduce(cx, WN_REDUCE_VAR, correction, x, over, x->array.dtype)
                                             : NULL;
}

wn_tensor *wn_std(wn_context *cx, const wn_tensor *x, const wn_over *over, double correction) {
    if (!check_variance(cx, x, correction)) return NULL;
    /* A variance can overflow a dtype that holds its root. */
    WN_OWNED wn_tensor *variance = reduce(cx, WN_REDUCE_VAR, correction, x, over, WN_FLOAT64);
    const wn_tensor *inputs[] = {variance};
    if (!variance || !wn_apply_into(cx, variance, WN_OP_SQRT, 1, inputs)) return NULL;
    return wn_to_dtype(cx, variance, x->array.dtype);
}

wn_tensor *wn_amin(wn_context *cx, const wn_tensor *x, const wn_over *over) {
    return wn_given_any(cx, x) ? reduce(cx, WN_REDUCE_MIN, 0, x, over, x->array.dtype) : NULL;
}

wn_tensor *wn_amax(wn_context *cx, const wn_tensor *x, const wn_over *over) {
    return wn_given_any(cx, x) ? reduce(cx, WN_REDUCE_MAX, 0, x, over, x->array.dtype) : NULL;
}

wn_tensor *wn_argmin(wn_context *cx, const wn_tensor *x, const wn_over *over) {
    return wn_given_any(cx, x) ? reduce(cx, WN_REDUCE_ARGMIN, 0, x, over, WN_INT64) : NULL;
}

wn_tensor *wn_argmax(wn_context *cx, const wn_tensor *x, const wn_over *over) {
    return wn_given_any(cx, x) ? reduce(cx, WN_REDUCE_ARGMAX, 0, x, over, WN_INT64) : NULL;
}

/* Only the element at the position gets a gradient, where amax would share it among ties. */
static wn_tensor *tracked_extreme_along(wn_context *cx, bool is_max, const wn_tensor *x, const wn_over *over,
                                        wn_tensor **positions) {
    if (positions) *positions = NULL;
    int along;
    WN_OWNED wn_tensor *source = wn_resolve(cx, x);
    WN_OWNED wn_tensor *found = is_max ? wn_argmax(cx, source, over) : wn_argmin(cx, source, over);
    if (!found || !wn_resolve_dim(cx, over->dims[0], wn_ndim(x), &along)) return NULL;
    WN_OWNED wn_tensor *constant = wn_detach(cx, source);
    wn_tensor *values = is_max ? wn_amax(cx, constant, over) : wn_amin(cx, constant, over);
    values = wn_record_gather(cx, values, source, along, found);
    if (values && positions) *positions = wn_retain(found);
    return values;
}

static wn_tensor *extreme_along(wn_context *cx, bool is_max, const wn_tensor *x, int64_t dim, bool keepdim,
                                wn_tensor **positions) {
    wn_over over = {1, &dim, keepdim};
    if (wn_needs_gradient(cx, x)) return tracked_extreme_along(cx, is_max, x, &over, positions);
    WN_OWNED wn_tensor *values = is_max ? wn_amax(cx, x, &over) : wn_amin(cx, x, &over);
    if (!positions) return wn_retain(values);
    *positions = !values ? NULL : is_max ? wn_argmax(cx, x, &over) : wn_argmin(cx, x, &over);
    return *positions ? wn_retain(values) : NULL;
}

wn_tensor *wn_min_along(wn_context *cx, const wn_tensor *x, int64_t dim, bool keepdim,
                        wn_tensor **positions) {
    return extreme_along(cx, false, x, dim, keepdim, positions);
}

wn_tensor *wn_max_along(wn_context *cx, const wn_tensor *x, int64_t dim, bool keepdim,
                        wn_tensor **positions) {
    return extreme_along(cx, true, x, dim, keepdim, positions);
}

static wn_dtype truth_dtype(const wn_tensor *x) {
    return x->array.dtype == WN_UINT8 ? WN_UINT8 : WN_BOOL;
}

wn_tensor *wn_any(wn_context *cx, const wn_tensor *x, const wn_over *over) {
    return wn_given_any(cx, x) ? reduce(cx, WN_REDUCE_ANY, 0, x, over, truth_dtype(x)) : NULL;
}

wn_tensor *wn_all(wn_context *cx, const wn_tensor *x, const wn_over *over) {
    return wn_given_any(cx, x) ? reduce(cx, WN_REDUCE_ALL, 0, x, over, truth_dtype(x)) : NULL;
}

wn_tensor *wn_count_nonzero(wn_context *cx, const wn_tensor *x, const wn_over *over) {
    return wn_given_any(cx, x) ? reduce(cx, WN_REDUCE_COUNT, 0, x, over, WN_INT64) : NULL;
}

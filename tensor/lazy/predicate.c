/* Masks that choose between values, and so need no bitmap: masked_fill, and a reduction in which the elements
 * that are not selected give way to its identity. */
#include "lazy/predicate.h"

#include "internal/lazy.h"
#include "lazy/evaluate.h"
#include "ops/masked_write.h"
#include "view/mask.h"
#include "view/operand.h"

#include <math.h>

/* where(condition, a, b) in the shape and dtype of `model`, whatever the type rules would say. */
static wn_tensor *choose(wn_context *cx, const wn_tensor *model, const wn_tensor *condition,
                         const wn_tensor *a, const wn_tensor *b) {
    wn_dtype dtype = model->array.dtype;
    WN_OWNED wn_tensor *first = wn_expression_cast(cx, a, dtype);
    WN_OWNED wn_tensor *second = first ? wn_expression_cast(cx, b, dtype) : NULL;
    wn_node node = {.kind = WN_NODE_APPLY,
                    .op = WN_OP_WHERE,
                    .common = dtype,
                    .count = 3,
                    .inputs = {(wn_tensor *)condition, first, second}};
    return wn_expression_new(cx, &node, wn_backend_of(model), dtype, wn_ndim(model), wn_shape(model));
}

wn_tensor *wn_lazy_masked_fill(wn_context *cx, const wn_tensor *x, const wn_tensor *mask,
                               const wn_tensor *value) {
    WN_OWNED wn_tensor *single = wn_fill_value(cx, value);
    WN_OWNED wn_tensor *full = single ? wn_broadcast_mask(cx, x, mask) : NULL;
    if (!full || !wn_check_same_device(cx, x, single)) return NULL;
    if (single->is_number && !wn_check_fits(cx, wn_number_value(single), x->array.dtype)) return NULL;
    return choose(cx, x, full, single, x);
}

wn_tensor *wn_lazy_select(wn_context *cx, const wn_tensor *x, const wn_tensor *mask) {
    if (!wn_check_mask_fits(cx, x, 0, mask)) return NULL;
    if (wn_backend_of(x) != wn_backend_of(mask) || wn_ndim(mask) == 0)
        return wn_masked_view(cx, x, mask, WN_ABSENT);
    int64_t shape[WN_MAX_DIMS] = {wn_numel(mask)};
    int ndim = 1;
    for (int d = wn_ndim(mask); d < wn_ndim(x); d++) shape[ndim++] = wn_shape(x)[d];
    wn_node node = {.kind = WN_NODE_SELECT, .count = 2, .inputs = {(wn_tensor *)x, (wn_tensor *)mask}};
    return wn_expression_new(cx, &node, wn_backend_of(x), x->array.dtype, ndim, shape);
}

wn_tensor *wn_resolve(wn_context *cx, const wn_tensor *x) {
    if (!x || !wn_is_pending(x)) return wn_retain(x);
    return wn_masked_view(cx, x->node->inputs[0], x->node->inputs[1], WN_ABSENT);
}

/* The values of a pending selection, with `identity` for those that are not selected. */
static wn_tensor *with_identity(wn_context *cx, const wn_tensor *x, wn_scalar identity) {
    const wn_tensor *values = x->node->inputs[0], *mask = x->node->inputs[1];
    wn_layout layout;
    wn_layout_copy(&layout, wn_layout_of(mask));
    while (layout.ndim < wn_ndim(values)) wn_layout_append_constant(&layout, wn_shape(values)[layout.ndim]);
    WN_OWNED wn_tensor *full =
        layout.ndim == wn_ndim(mask) ? wn_retain(mask) : wn_strided_view(cx, mask, &layout, true);
    WN_OWNED wn_tensor *number = full ? wn_number(cx, identity) : NULL;
    return number ? choose(cx, values, full, values, number) : NULL;
}

/* The CPU sums float32 quickest into float32, and can see at no cost whether that overflowed. */
static bool take_mean(wn_context *cx, const wn_tensor *out, const wn_tensor *filled, bool *is_done) {
    const wn_backend *backend = wn_backend_of(out);
    bool is_narrow = backend->is_host && out->array.dtype == WN_FLOAT32 && filled->array.dtype == WN_FLOAT32;
    WN_OWNED wn_tensor *sum =
        wn_tensor_new(cx, backend, is_narrow ? WN_FLOAT32 : WN_FLOAT64, wn_ndim(out), wn_shape(out));
    WN_OWNED wn_tensor *count =
        sum ? wn_tensor_new(cx, backend, WN_INT64, wn_ndim(out), wn_shape(out)) : NULL;
    if (!count || !wn_lazy_sum_and_count(cx, &sum->array, &count->array, filled)) return false;
    *is_done = !is_narrow || !isinf(wn_load_real(sum->array.data, WN_FLOAT32));
    wn_array inputs[2];
    wn_array_copy(&inputs[0], &sum->array);
    wn_array_copy(&inputs[1], &count->array);
    return backend->apply(cx, WN_OP_DIV, WN_FLOAT64, &out->array, inputs);
}

static wn_scalar identity_for(wn_reduction how, wn_dtype dtype) {
    double identity = how == WN_REDUCE_ALL ? 1 : wn_real_identity(how);
    if (wn_is_float(dtype) || isfinite(identity)) return wn_real(identity);
    return wn_integer(identity < 0 ? wn_lowest(dtype) : wn_highest(dtype));
}

bool wn_reduce_by_predicate(wn_context *cx, wn_reduction how, const wn_tensor *out, const wn_tensor *x,
                            bool *is_done) {
    wn_dtype dtype = x->array.dtype;
    *is_done = false;
    if (wn_numel(x) == 0 || how == WN_REDUCE_VAR || wn_finds_position(how) ||
        (how == WN_REDUCE_LOGSUMEXP && !wn_is_float(dtype)))
        return true;
    wn_scalar identity = identity_for(how, dtype), result;
    WN_OWNED wn_tensor *filled = with_identity(cx, x, identity);
    if (!filled) return false;
    if (how == WN_REDUCE_MEAN) return take_mean(cx, out, filled, is_done);
    if (!wn_lazy_reduce(cx, how, 0, &out->array, filled, (UINT32_C(1) << wn_ndim(filled)) - 1)) return false;
    /* An extreme that equals the identity may mean that nothing is selected, which is an error. */
    if (wn_picks_element(how) && !wn_item(cx, out, &result)) return false;
    *is_done = !wn_picks_element(how) || wn_scalar_real(result) != wn_scalar_real(identity);
    return true;
}

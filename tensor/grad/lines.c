/* The gradients of what works along one dimension: running sums and products, and softmax. */
#include "grad/formula.h"
#include "grad/record.h"
#include "winnow.h"

static wn_part running_sum(wn_formula *f, wn_part x, int64_t dim) {
    return wn_hold(f,
                   wn_cumsum(f->cx, wn_hold(f, x && x->node ? wn_clone(f->cx, x) : wn_retain(x)), dim, NULL));
}

/* Each element's sum with those after it. */
static wn_part remaining_sum(wn_formula *f, wn_part x, int64_t dim) {
    wn_part sums = running_sum(f, wn_hold(f, wn_flip(f->cx, x, 1, &dim)), dim);
    return wn_hold(f, wn_flip(f->cx, sums, 1, &dim));
}

static bool cumsum_backward(wn_context *cx, const wn_entry *entry, const wn_tensor *g) {
    WN_FORMULA(f, cx);
    return wn_add_gradient(cx, entry, 0, remaining_sum(f, g, entry->integers[0]));
}

/* Before a line's first zero, each later product is divided by the element. That zero gets the products with
 * it left out, and what follows it gets nothing. */
static bool cumprod_backward(wn_context *cx, const wn_entry *entry, const wn_tensor *g) {
    int64_t dim = entry->integers[0];
    WN_FORMULA(f, cx);
    wn_part x = wn_as(f, entry->saved[0], wn_dtype_of(g)), is_zero = equals(f, x, 0);
    wn_part zeros = running_sum(f, is_zero, dim),
            is_first = wn_binary(f, WN_OP_LOGICAL_AND, is_zero, equals(f, zeros, 1));
    wn_part factors = wn_hold(f, wn_clone(cx, choose(f, is_first, wn_constant(f, 1), x)));
    wn_part terms = times(f, g, wn_hold(f, wn_cumprod(cx, factors, dim, NULL))),
            is_before = equals(f, zeros, 0);
    wn_part before = over(f, remaining_sum(f, only_if(f, is_before, terms), dim), x);
    return wn_add_gradient(cx, entry, 0,
                           choose(f, is_before, before, only_if(f, is_first, remaining_sum(f, terms, dim))));
}

/* The positive and negative parts of the gradient are summed apart, as logarithms, so that nothing overflows.
 */
static wn_part weighted_shares(wn_formula *f, wn_part weights, wn_part x, wn_part y, int64_t dim) {
    wn_part terms = minus(f, wn_unary(f, WN_OP_LOG, wn_unary(f, WN_OP_RELU, weights)), y);
    wn_part reversed = wn_hold(f, wn_clone(f->cx, wn_hold(f, wn_flip(f->cx, terms, 1, &dim))));
    wn_part sums = wn_hold(f, wn_flip(f->cx, wn_hold(f, wn_logcumsumexp(f->cx, reversed, dim)), 1, &dim));
    return wn_unary(f, WN_OP_EXP, plus(f, sums, x));
}

static bool logcumsumexp_backward(wn_context *cx, const wn_entry *entry, const wn_tensor *g) {
    int64_t dim = entry->integers[0];
    WN_FORMULA(f, cx);
    wn_part x = wn_as(f, entry->saved[0], wn_dtype_of(g)), y = wn_as(f, entry->saved[1], wn_dtype_of(g));
    wn_part losses = weighted_shares(f, wn_unary(f, WN_OP_NEG, g), x, y, dim);
    return wn_add_gradient(cx, entry, 0, minus(f, weighted_shares(f, g, x, y, dim), losses));
}

wn_tensor *wn_record_scan(wn_context *cx, wn_tensor *out, const wn_tensor *x, wn_reduction how, int dim) {
    if (!out || !wn_is_float(wn_dtype_of(out)) || !wn_needs_gradient(cx, x)) return out;
    wn_operation scan = {cumsum_backward, .inputs = {x}, .integers = {dim + 1}};
    if (how != WN_REDUCE_SUM) scan.saved[0] = x, scan.backward = cumprod_backward;
    if (how == WN_REDUCE_LOGSUMEXP) scan.saved[1] = out, scan.backward = logcumsumexp_backward;
    return wn_record(cx, out, &scan);
}

static wn_part line_sums(wn_formula *f, wn_part x, int64_t dim) {
    return wn_hold(f, wn_sum(f->cx, x, &(wn_over){1, &dim, true}, NULL));
}

static bool softmax_backward(wn_context *cx, const wn_entry *entry, const wn_tensor *g) {
    WN_FORMULA(f, cx);
    wn_part y = wn_as(f, entry->saved[0], wn_dtype_of(g));
    return wn_add_gradient(cx, entry, 0,
                           times(f, y, minus(f, g, line_sums(f, times(f, g, y), entry->integers[0]))));
}

static bool log_softmax_backward(wn_context *cx, const wn_entry *entry, const wn_tensor *g) {
    WN_FORMULA(f, cx);
    wn_part shares = wn_unary(f, WN_OP_EXP, wn_as(f, entry->saved[0], wn_dtype_of(g)));
    return wn_add_gradient(cx, entry, 0, minus(f, g, times(f, shares, line_sums(f, g, entry->integers[0]))));
}

wn_tensor *wn_record_softmax(wn_context *cx, wn_tensor *out, const wn_tensor *x, int dim, bool logarithm) {
    if (!wn_needs_gradient(cx, x)) return out;
    return wn_record(cx, out,
                     &(wn_operation){logarithm ? log_softmax_backward : softmax_backward, .inputs = {x},
                                     .saved = {out}, .integers = {dim + 1}});
}

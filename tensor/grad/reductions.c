/* The gradients of reductions. Whether elements are grouped by dimensions, by segments or by a scatter's
 * index, the grouping is a layout over the result, so each rule is written once. A scatter has a second
 * input, the target's old values, each of which is in its own element's group. */
#include "grad/formula.h"
#include "grad/tape.h"
#include "ops/write.h"
#include "view/dense.h"
#include "view/operand.h"
#include "winnow.h"

#include <math.h>

/* The entry's saved values. The first two are also its inputs. */
enum { VALUES, OLD_VALUES, RESULT, COUNTS };

typedef struct grouped {
    wn_formula *f;
    const wn_entry *entry;
    wn_dtype dtype;
    int members;
    wn_part x[2];
} grouped;

/* For each element of a member, its group's value. */
static wn_part expand(const grouped *by, int member, wn_part per_group) {
    wn_context *cx = by->f->cx;
    wn_part dense = wn_hold(by->f, wn_contiguous(cx, per_group));
    return member == OLD_VALUES ? dense : wn_hold(by->f, wn_lay_over(cx, dense, by->entry->grouping));
}

/* The sum or product of each group of these. */
static wn_part combine(const grouped *by, wn_combine how, const wn_part *parts) {
    wn_context *cx = by->f->cx;
    const wn_layout *shape = &by->entry->output.layout;
    const wn_backend *backend = by->entry->tape->variables[by->entry->output.variable].backend;
    wn_part total =
        wn_hold(by->f, by->members > 1 ? wn_copy_as(cx, parts[OLD_VALUES], by->dtype)
                                       : wn_filled(cx, backend, by->dtype, shape->ndim, shape->shape,
                                                   wn_real(how == WN_COMBINE_PROD)));
    wn_part view = expand(by, VALUES, total), part = wn_as(by->f, parts[VALUES], by->dtype);
    bool done =
        view && (how == WN_COMBINE_SUM ? wn_add_through(cx, view, part) : wn_write(cx, view, part, how));
    return done ? total : NULL;
}

/* Ties share evenly. */
static bool of_extreme(const grouped *by, wn_part g) {
    wn_formula *f = by->f;
    wn_part wins[2] = {0};
    for (int m = 0; m < by->members; m++) {
        wn_part x = by->entry->saved[m],
                is_equal = wn_binary(f, WN_OP_EQ, x, expand(by, m, by->entry->saved[RESULT]));
        wins[m] = wn_binary(f, WN_OP_LOGICAL_OR, is_equal, wn_unary(f, WN_OP_ISNAN, x));
    }
    wn_part share = wn_hold(f, wn_clone(f->cx, over(f, g, combine(by, WN_COMBINE_SUM, wins))));
    for (int m = 0; m < by->members; m++) {
        if (!wn_add_gradient(f->cx, by->entry, m, only_if(f, wins[m], expand(by, m, share)))) return false;
    }
    return true;
}

/* The product of the others, which is zero if any of them is. */
static bool of_product(const grouped *by, wn_part g) {
    wn_formula *f = by->f;
    wn_part is_zero[2] = {0}, factors[2] = {0};
    for (int m = 0; m < by->members; m++) {
        is_zero[m] = equals(f, by->x[m], 0);
        factors[m] = choose(f, is_zero[m], wn_constant(f, 1), by->x[m]);
    }
    wn_part zeros = combine(by, WN_COMBINE_SUM, is_zero);
    wn_part whole = wn_hold(f, wn_clone(f->cx, times(f, g, combine(by, WN_COMBINE_PROD, factors))));
    for (int m = 0; m < by->members; m++) {
        wn_part has_no_other = wn_binary(f, WN_OP_EQ, expand(by, m, zeros), is_zero[m]);
        if (!wn_add_gradient(f->cx, by->entry, m,
                             only_if(f, has_no_other, over(f, expand(by, m, whole), factors[m]))))
            return false;
    }
    return true;
}

/* It is zero at the mean even if the gradient is infinite, as that of a standard deviation of 0 is. */
static wn_part of_variance(const grouped *by, wn_part g) {
    wn_formula *f = by->f;
    wn_part count = by->entry->saved[COUNTS], x = by->x[VALUES];
    wn_part deviation = minus(f, x, expand(by, VALUES, over(f, combine(by, WN_COMBINE_SUM, by->x), count)));
    wn_part part = times(f, deviation, expand(by, VALUES, scaled(f, g, by->entry->reals[0])));
    return unless(f, equals(f, deviation, 0), part);
}

static bool backward(wn_context *cx, const wn_entry *entry, const wn_tensor *g) {
    WN_FORMULA(f, cx);
    grouped by = {f, entry, wn_dtype_of(g), entry->saved[OLD_VALUES] ? 2 : 1, {0}};
    for (int m = 0; m < by.members; m++) by.x[m] = wn_as(f, entry->saved[m], by.dtype);
    wn_part part = NULL;
    switch ((wn_reduction)entry->integers[0]) {
    case WN_REDUCE_SUM: part = expand(&by, VALUES, g); break;
    case WN_REDUCE_MEAN: part = expand(&by, VALUES, over(f, g, entry->saved[COUNTS])); break;
    case WN_REDUCE_VAR: part = of_variance(&by, g); break;
    case WN_REDUCE_LOGSUMEXP:
        part = wn_unary(f, WN_OP_EXP, minus(f, by.x[VALUES], expand(&by, VALUES, entry->saved[RESULT])));
        part = times(f, part, expand(&by, VALUES, g));
        break;
    case WN_REDUCE_PROD: return of_product(&by, g);
    case WN_REDUCE_MIN:
    case WN_REDUCE_MAX: return of_extreme(&by, g);
    case WN_REDUCE_ARGMIN:
    case WN_REDUCE_ARGMAX:
    case WN_REDUCE_ANY:
    case WN_REDUCE_ALL:
    case WN_REDUCE_COUNT: return true;
    }
    return wn_add_gradient(cx, entry, VALUES, part);
}

/* `counts` broadcasts to the result. */
static wn_tensor *record(wn_context *cx, wn_tensor *out, wn_reduction how, const wn_tensor *x,
                         const wn_tensor *old, const wn_tensor *grouping, const wn_tensor *counts,
                         double factor) {
    if (!grouping || (!old && !counts)) {
        wn_release(out);
        return NULL;
    }
    bool is_linear = how == WN_REDUCE_SUM || how == WN_REDUCE_MEAN;
    bool reads_result = !is_linear && how != WN_REDUCE_VAR && how != WN_REDUCE_PROD;
    return wn_record(cx, out,
                     &(wn_operation){backward, .inputs = {x, old},
                                     .saved = {is_linear ? NULL : x, old, reads_result ? out : NULL, counts},
                                     .integers = {how}, .reals = {factor}, .grouping = grouping});
}

static bool is_recorded(wn_context *cx, const wn_tensor *out, const wn_tensor *x) {
    return out && wn_is_float(wn_dtype_of(out)) && wn_needs_gradient(cx, x);
}

wn_tensor *wn_record_reduce(wn_context *cx, wn_tensor *out, const wn_tensor *x, wn_reduction how,
                            double correction, uint32_t dims) {
    if (!is_recorded(cx, out, x)) return out;
    int64_t kept[WN_MAX_DIMS];
    double count = 1;
    for (int d = 0; d < wn_ndim(x); d++) {
        kept[d] = dims >> d & 1 ? 1 : wn_shape(x)[d];
        count *= dims >> d & 1 ? (double)wn_shape(x)[d] : 1;
    }
    WN_FORMULA(f, cx);
    wn_part grouping =
        wn_hold(f, wn_expand(cx, wn_hold(f, wn_view(cx, out, wn_ndim(x), kept)), wn_ndim(x), wn_shape(x)));
    return record(cx, out, how, x, NULL, grouping, wn_constant(f, count), 2 / fmax(count - correction, 0));
}

static wn_tensor *lengths_of(wn_context *cx, const wn_tensor *ends) {
    int64_t later = wn_numel(ends) - 1;
    WN_OWNED wn_tensor *lengths = wn_clone(cx, ends);
    if (!lengths || later < 1) return wn_retain(lengths);
    WN_OWNED wn_tensor *rest = wn_narrow(cx, lengths, 1, 2, later);
    WN_OWNED wn_tensor *starts = wn_narrow(cx, ends, 1, 1, later);
    return wn_apply_into(cx, rest, WN_OP_SUB, 2, (const wn_tensor *[]){rest, starts}) ? wn_retain(lengths)
                                                                                      : NULL;
}

wn_tensor *wn_record_segments(wn_context *cx, wn_tensor *out, const wn_tensor *x, wn_reduction how,
                              const wn_tensor *ends) {
    if (!is_recorded(cx, out, x)) return out;
    WN_OWNED wn_tensor *lengths = lengths_of(cx, ends);
    int64_t column[WN_MAX_DIMS] = {wn_numel(ends)};
    for (int d = 1; d < wn_ndim(x); d++) column[d] = 1;
    WN_FORMULA(f, cx);
    wn_part grouping =
        wn_hold(f, wn_index_view(cx, out, 1, wn_hold(f, wn_repeat_positions(cx, lengths, wn_shape(x)[0]))));
    return record(cx, out, how, x, NULL, grouping, wn_hold(f, wn_reshape(cx, lengths, wn_ndim(x), column)),
                  0);
}

static wn_tensor *over_another(wn_context *cx, const wn_tensor *dense, const wn_tensor *view) {
    return dense ? wn_tensor_view(cx, dense, wn_layout_of(view), true) : NULL;
}

static wn_tensor *combine_unrecorded(wn_context *cx, const wn_tensor *copy, const wn_tensor *view,
                                     const wn_tensor *source, wn_combine how) {
    WN_PAUSED wn_pause pause = wn_pause_recording(cx);
    WN_OWNED wn_tensor *out = wn_clone(cx, copy);
    WN_OWNED wn_tensor *target = over_another(cx, out, view);
    return target && wn_write(cx, target, source, how) ? wn_retain(out) : NULL;
}

static wn_tensor *means_of(wn_formula *f, const wn_tensor *sums, const wn_tensor *view, bool include_self) {
    wn_context *cx = f->cx;
    wn_part counts = wn_hold(f, wn_filled(cx, wn_backend_of(sums), WN_INT64, wn_ndim(sums), wn_shape(sums),
                                          wn_integer(include_self)));
    wn_part selected = wn_hold(f, over_another(cx, counts, view)),
            one = wn_hold(f, wn_number(cx, wn_integer(1)));
    if (!selected || !wn_write(cx, selected, one, WN_COMBINE_SUM)) return NULL;
    return wn_clone(cx, over(f, sums, wn_binary(f, WN_OP_MAXIMUM, counts, one)));
}

wn_tensor *wn_tracked_combine(wn_context *cx, const wn_tensor *copy, const wn_tensor *view,
                              const wn_tensor *source, wn_combine how, bool include_self) {
    bool adds = how == WN_COMBINE_SUM || how == WN_COMBINE_MEAN, multiplies = how == WN_COMBINE_PROD;
    double identity = adds ? 0 : multiplies ? 1 : how == WN_COMBINE_MIN ? INFINITY : -INFINITY;
    WN_FORMULA(f, cx);
    if (!include_self && !wn_write(cx, view, wn_constant(f, identity), WN_COMBINE_REPLACE)) return NULL;
    if (adds && !wn_write(cx, view, source, WN_COMBINE_SUM)) return NULL;
    if (adds) return how == WN_COMBINE_SUM ? wn_retain(copy) : means_of(f, copy, view, include_self);
    wn_part values = source->is_number ? wn_hold(f, wn_filled(cx, wn_backend_of(copy), wn_dtype_of(copy), 0,
                                                              NULL, wn_number_value(source)))
                                       : source;
    values = wn_hold(f, wn_expand(cx, values, wn_ndim(view), wn_shape(view)));
    wn_tensor *out = values ? combine_unrecorded(cx, copy, view, values, how) : NULL;
    wn_reduction reduction = multiplies              ? WN_REDUCE_PROD
                             : how == WN_COMBINE_MIN ? WN_REDUCE_MIN
                                                     : WN_REDUCE_MAX;
    return record(cx, out, reduction, values, copy, wn_hold(f, over_another(cx, out, view)), NULL, 0);
}

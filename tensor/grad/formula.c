/* A formula's steps are lazy, so a whole derivative is one pass and stores nothing between. */
#include "grad/formula.h"

#include "lazy/expression.h"
#include "ops/typing.h"

void wn_formula_release(wn_formula (*formula)[1]) {
    wn_formula *f = *formula;
    while (f->count) wn_release(f->held[--f->count]);
}

wn_part wn_hold(wn_formula *f, wn_tensor *x) {
    if (f->count < WN_FORMULA_STEPS) return f->held[f->count++] = x;
    wn_release(x);
    return wn_fail_null(f->cx, WN_ERROR_ARGUMENT, "a derivative has more than %d steps", WN_FORMULA_STEPS);
}

wn_part wn_constant(wn_formula *f, double value) {
    return wn_hold(f, wn_number(f->cx, wn_real(value)));
}

wn_part wn_as(wn_formula *f, wn_part x, wn_dtype dtype) {
    return !x || x->is_number || wn_dtype_of(x) == dtype ? x
                                                         : wn_hold(f, wn_expression_cast(f->cx, x, dtype));
}

wn_part wn_ternary(wn_formula *f, wn_op op, wn_part a, wn_part b, wn_part c) {
    return wn_hold(f, wn_lazy_row(f->cx, op, (const wn_part[]){a, b, c}));
}

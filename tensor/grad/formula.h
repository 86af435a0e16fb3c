/* Writing a derivative as nested calls. Each makes an expression, which the formula holds until its scope
 * ends; a failure gives NULL, and so does whatever is given NULL. */
#ifndef WN_GRAD_FORMULA_H
#define WN_GRAD_FORMULA_H

#include "core/op_list.h"
#include "core/tensor.h"

/* More than the longest formula needs. */
enum { WN_FORMULA_STEPS = 64 };

typedef const wn_tensor *wn_part;

typedef struct wn_formula {
    wn_context *cx;
    int count;
    wn_tensor *held[WN_FORMULA_STEPS];
} wn_formula;

void wn_formula_release(wn_formula (*formula)[1]);

/* Declares a formula for a scope. */
#define WN_FORMULA(name, context)                                                                            \
    __attribute__((cleanup(wn_formula_release))) wn_formula name[1] = {{.cx = (context)}}

/* Takes over any new tensor. */
wn_part wn_hold(wn_formula *f, wn_tensor *x);

wn_part wn_constant(wn_formula *f, double value);

/* x in a dtype, as an expression if it needs a cast. A number stays one. */
wn_part wn_as(wn_formula *f, wn_part x, wn_dtype dtype);

wn_part wn_ternary(wn_formula *f, wn_op op, wn_part a, wn_part b, wn_part c);

static inline wn_part wn_binary(wn_formula *f, wn_op op, wn_part a, wn_part b) {
    return wn_ternary(f, op, a, b, NULL);
}

static inline wn_part wn_unary(wn_formula *f, wn_op op, wn_part a) {
    return wn_ternary(f, op, a, NULL, NULL);
}

static inline wn_part plus(wn_formula *f, wn_part a, wn_part b) {
    return wn_binary(f, WN_OP_ADD, a, b);
}

static inline wn_part minus(wn_formula *f, wn_part a, wn_part b) {
    return wn_binary(f, WN_OP_SUB, a, b);
}

static inline wn_part times(wn_formula *f, wn_part a, wn_part b) {
    return wn_binary(f, WN_OP_MUL, a, b);
}

static inline wn_part over(wn_formula *f, wn_part a, wn_part b) {
    return wn_binary(f, WN_OP_DIV, a, b);
}

static inline wn_part scaled(wn_formula *f, wn_part a, double factor) {
    return times(f, a, wn_constant(f, factor));
}

static inline wn_part shifted(wn_formula *f, wn_part a, double addend) {
    return plus(f, a, wn_constant(f, addend));
}

static inline wn_part equals(wn_formula *f, wn_part a, double value) {
    return wn_binary(f, WN_OP_EQ, a, wn_constant(f, value));
}

static inline wn_part choose(wn_formula *f, wn_part condition, wn_part a, wn_part b) {
    return wn_ternary(f, WN_OP_WHERE, condition, a, b);
}

/* Zero elsewhere, even where `a` is NaN. */
static inline wn_part only_if(wn_formula *f, wn_part condition, wn_part a) {
    return choose(f, condition, a, wn_constant(f, 0));
}

static inline wn_part unless(wn_formula *f, wn_part condition, wn_part a) {
    return choose(f, condition, wn_constant(f, 0), a);
}

/* What `gradient`, of y = op(x...), gives input i. All floats have one dtype. *is_zero may become true
 * instead. */
wn_part wn_derivative(wn_formula *f, wn_op op, int i, const wn_part *x, wn_part y, wn_part gradient,
                      bool *is_zero);

#endif

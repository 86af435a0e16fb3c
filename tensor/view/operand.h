/* Checks and conversions that operations share for their arguments. `role` names the argument in messages. */
#ifndef WN_VIEW_OPERAND_H
#define WN_VIEW_OPERAND_H

#include "core/tensor.h"

/* Valid positions, positive or negative, of dimension `dim` (from 0; -1 for a flattened tensor). */
wn_rule wn_position_rule(int64_t size, int dim);

/* Holds one position to that rule and counts it from 0. */
static inline bool wn_resolve_position(wn_context *cx, int64_t position, int64_t size, int dim,
                                       int64_t *index) {
    *index = wn_from_position(position, size);
    if ((uint64_t)*index < (uint64_t)size) return true;
    wn_rule rule = wn_position_rule(size, dim);
    rule.complain(cx, &rule, position);
    return false;
}

/* In strict mode, fails for a negative position. */
bool wn_check_strict_index(wn_context *cx, const wn_tensor *index);

/* Lengths and counts: not negative. */
wn_rule wn_length_rule(void);

/* Integer divisors: not zero. */
wn_rule wn_divisor_rule(void);

/* Holds an integer tensor to a rule, on its own device. It may be empty. */
bool wn_check_values(wn_context *cx, const wn_tensor *values, const wn_rule *rule);

/* Fails unless both are on one device. A wn_number is on every device. */
bool wn_check_same_device(wn_context *cx, const wn_tensor *a, const wn_tensor *b);

/* Fails if an integer is outside the range of an integer dtype. Floats saturate, so they pass, but for strict
 * mode. */
bool wn_check_fits(wn_context *cx, wn_scalar value, wn_dtype dtype);

/* Fail unless the tensor is given and of integers, or of bool. An empty tensor of any dtype will do as
 * integers, since an empty Lua list has no dtype of its own. */
bool wn_check_integers(wn_context *cx, const wn_tensor *x, const char *role);
bool wn_check_mask(wn_context *cx, const wn_tensor *mask);

/* An index, mask or list of lengths on x's device: uploaded if it is on the CPU, and else refused. */
wn_tensor *wn_beside(wn_context *cx, const wn_tensor *x, const wn_tensor *helper, const char *role);

/* The mask of masked_fill and masked_softmax, which has x's rank: beside x and expanded to its shape. */
wn_tensor *wn_broadcast_mask(wn_context *cx, const wn_tensor *x, const wn_tensor *mask);

/* Grows `shape`, of rank *ndim (0 at first), to broadcast with x. */
bool wn_broadcast_shape(wn_context *cx, int *ndim, int64_t *shape, const wn_tensor *x);

/* The same for a bare shape. False, with no change and no message, if they do not broadcast. */
bool wn_broadcast_sizes(int *ndim, int64_t *shape, int other_ndim, const int64_t *other);

/* The value of a wn_number. */
wn_scalar wn_number_value(const wn_tensor *number);

/* x broadcast to a shape, for a backend. A wn_number becomes a constant of `number_dtype`. */
bool wn_operand(wn_context *cx, wn_array *operand, const wn_tensor *x, wn_dtype number_dtype, int ndim,
                const int64_t *shape);

#endif

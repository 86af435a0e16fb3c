/* Elementwise operations, with PyTorch's names, broadcasting and promotion. An input is a tensor or a
 * wn_number. Operations are found by name; their numbers may change between versions. */
#ifndef WINNOW_ELEMENTWISE_H
#define WINNOW_ELEMENTWISE_H

#include "types.h"

WN_BEGIN_DECLARATIONS

/* The number of an operation such as "add", "exp", "lt" or "where"; -1 if there is none. */
WN_API int wn_op_find(const char *name);

/* Operations are numbered from 0 with no gaps; for any other number these give NULL and 0. */
WN_API const char *wn_op_name(int op);
WN_API int wn_op_arity(int op);

/* op(inputs...) as a new dense tensor. `count` is the arity, but "add" and "sub" take a wn_number as an
 * optional third input, which scales the second. Either bound of "clamp" may be NULL. "softplus" takes beta
 * and the threshold as wn_numbers. */
WN_API wn_tensor *wn_apply(wn_context *cx, int op, int count, const wn_tensor *const *inputs);

/* The same into `target`, which may be one of the inputs. They broadcast to its shape, and the result must
 * not be of a higher kind (bool, integer, float) than its dtype. */
WN_API bool wn_apply_into(wn_context *cx, wn_tensor *target, int op, int count,
                          const wn_tensor *const *inputs);

/* Of floats. In wn_masked_softmax the mask has x's rank, and a fully masked row is zeros. */
WN_API wn_tensor *wn_softmax(wn_context *cx, const wn_tensor *x, int64_t dim);
WN_API wn_tensor *wn_log_softmax(wn_context *cx, const wn_tensor *x, int64_t dim);
WN_API wn_tensor *wn_masked_softmax(wn_context *cx, const wn_tensor *x, const wn_tensor *mask, int64_t dim);

/* Where a equals b, or |a - b| is finite and at most atol + rtol * |b|. */
WN_API wn_tensor *wn_isclose(wn_context *cx, const wn_tensor *a, const wn_tensor *b, double rtol, double atol,
                             bool equal_nan);

/* Whether that holds everywhere; and whether the shapes and all values are the same. Both wait for CUDA. */
WN_API bool wn_allclose(wn_context *cx, const wn_tensor *a, const wn_tensor *b, double rtol, double atol,
                        bool equal_nan, bool *close);
WN_API bool wn_equal(wn_context *cx, const wn_tensor *a, const wn_tensor *b, bool *equal);

WN_END_DECLARATIONS

#endif

/* Lazy expressions. An expression is a read-only wn_tensor whose elements are computed when they are read,
 * from what its operands hold then. It is retained, released and asked for its shape as any tensor is.
 *
 * - These give an expression if an operand is one: wn_apply, wn_isclose, wn_to_dtype and all of view.h.
 * - These evaluate one in a single pass, with no temporary of its size: wn_clone, wn_contiguous, wn_item,
 *   wn_allclose, wn_equal, the reductions, wn_segment_reduce, wn_index_select, wn_gather, wn_masked_select,
 *   wn_nonzero and wn_argwhere. So do selections and writes for their mask, and writes for their source.
 * - Other functions refuse one, with an error that says to clone it. */
#ifndef WINNOW_LAZY_H
#define WINNOW_LAZY_H

#include "types.h"

WN_BEGIN_DECLARATIONS

/* x as an expression. */
WN_API wn_tensor *wn_lazy(wn_context *cx, const wn_tensor *x);

/* Needs a tensor, not NULL. */
WN_API bool wn_is_lazy(const wn_tensor *x);

WN_END_DECLARATIONS

#endif

/* Reducing a pending selection with its mask as a predicate. */
#ifndef WN_LAZY_PREDICATE_H
#define WN_LAZY_PREDICATE_H

#include "core/tensor.h"

/* Tries to reduce all of x into the one element of `out`. If it succeeds with *is_done false, x must be
 * resolved and reduced as any expression is. */
bool wn_reduce_by_predicate(wn_context *cx, wn_reduction how, const wn_tensor *out, const wn_tensor *x,
                            bool *is_done);

#endif

/* What the binding needs of lazy expressions, beyond winnow/lazy.h. */
#ifndef WN_INTERNAL_LAZY_H
#define WN_INTERNAL_LAZY_H

#include "winnow/types.h"

/* What wn_masked_fill would make of a clone of x, as an expression. */
WN_API wn_tensor *wn_lazy_masked_fill(wn_context *cx, const wn_tensor *x, const wn_tensor *mask,
                                      const wn_tensor *value);

/* x[mask] of two expressions as a pending selection: the mask is not read yet, so that a reduction over
 * everything reads it with the values, in one pass. Its length is not known: wn_shape gives the most that it
 * can be, and only the reductions, wn_clone, wn_explain and wn_resolve take it. */
WN_API wn_tensor *wn_lazy_select(wn_context *cx, const wn_tensor *x, const wn_tensor *mask);

/* A pending selection as an ordinary expression, by what its mask holds now. Anything else is retained. */
WN_API wn_tensor *wn_resolve(wn_context *cx, const wn_tensor *x);

#endif

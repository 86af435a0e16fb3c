/* The gradient of a matrix product's operand, which may be any view. Not public. */
#ifndef WN_INTERNAL_ADD_PRODUCT_H
#define WN_INTERNAL_ADD_PRODUCT_H

#include "winnow/types.h"

/* target[batch..., m, n] += a[batch..., m, k] times b[batch..., k, n], where the batches of a and b broadcast
 * to target's. Positions of target may share elements, which then get the sum. The whole product never
 * exists.
 *
 * All are floats on one device, of any dtypes, and neither overlaps target. This is no user's write:
 * it passes no gate, and a failure may leave target partly changed. */
WN_API bool wn_add_product(wn_context *cx, const wn_tensor *target, const wn_tensor *a, const wn_tensor *b);

#endif

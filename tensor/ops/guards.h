/* Whether a live view still holds the values that it had when it was made. */
#ifndef WN_OPS_GUARDS_H
#define WN_OPS_GUARDS_H

#include "core/tensor.h"

/* Fails if `source` is an index or mask view of target's storage, some of whose elements have been written
 * since it was made, other than through it. Its maker may have meant to keep the old values. */
bool wn_check_fresh(wn_context *cx, const wn_tensor *target, const wn_tensor *source);

#endif

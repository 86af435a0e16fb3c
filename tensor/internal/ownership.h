/* For a host whose results must alias nothing. Not public. */
#ifndef WN_INTERNAL_OWNERSHIP_H
#define WN_INTERNAL_OWNERSHIP_H

#include "winnow/types.h"

/* Whether x is as good as a clone: dense, writable, and the only way to all of some memory of the engine's.
 */
WN_API bool wn_is_sole_owner(const wn_tensor *x);

#endif

/* What a binding needs to try a failed call again, which is safe only until the call has written to a tensor
 * that it did not make itself. Not public. */
#ifndef WN_INTERNAL_ATTEMPT_H
#define WN_INTERNAL_ATTEMPT_H

#include "winnow/types.h"

/* Returns a mark for wn_has_written_since. Attempts may nest. */
WN_API uint64_t wn_begin_attempt(wn_context *cx);

WN_API bool wn_has_written_since(const wn_context *cx, uint64_t mark);

#endif

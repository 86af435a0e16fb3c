/* For the binding alone, as all of this folder is. */
#ifndef WN_INTERNAL_ACCUMULATE_H
#define WN_INTERNAL_ACCUMULATE_H

#include "winnow/view.h"

/* As wn_assign, but it adds, so that repeated positions get the sum. */
WN_API bool wn_accumulate(wn_context *cx, wn_tensor *x, int count, const wn_key *keys,
                          const wn_tensor *source);

#endif

/* The forms of an elementwise operation that the Lua binding offers. Not public. */
#ifndef WN_INTERNAL_OP_FORMS_H
#define WN_INTERNAL_OP_FORMS_H

#include "winnow/types.h"

/* Whether PyTorch has a form of it that works in place, such as exp_. */
WN_API bool wn_op_has_in_place(int op);

/* The number, for wn_apply, of "div" with the rounding mode "floor" or "trunc", or of "gelu" with the
 * approximation "none" or "tanh". It is `op` itself if `mode` is NULL, and -1, with a message, for any other
 * mode. */
WN_API int wn_op_with_mode(wn_context *cx, int op, const char *mode);

#endif

/* The product behind linear's `int8` option. */
#ifndef WN_INTERNAL_INT8_H
#define WN_INTERNAL_INT8_H

#include "winnow/types.h"

/* Whether rounding makes x [..., inputs] times the transpose of w [outputs, inputs] faster. */
WN_API bool wn_suits_int8(const wn_context *cx, const wn_tensor *x, const wn_tensor *w);

/* That product as float32, for operands that suit. */
WN_API wn_tensor *wn_linear_int8(wn_context *cx, const wn_tensor *x, const wn_tensor *w);

#endif

/* The writes of winnow/write.h as functions that leave x alone and return a new tensor. Not public. */
#ifndef WN_INTERNAL_OUT_OF_PLACE_H
#define WN_INTERNAL_OUT_OF_PLACE_H

#include "winnow/write.h"

/* An expression, if any argument is one. */
WN_API wn_tensor *wn_masked_filled(wn_context *cx, const wn_tensor *x, const wn_tensor *mask,
                                   const wn_tensor *value);

WN_API wn_tensor *wn_masked_scattered(wn_context *cx, const wn_tensor *x, const wn_tensor *mask,
                                      const wn_tensor *source);
WN_API wn_tensor *wn_scattered(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_tensor *index,
                               const wn_tensor *source, wn_combine how, bool include_self);
WN_API wn_tensor *wn_index_scattered(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_tensor *index,
                                     const wn_tensor *source, wn_combine how, bool include_self);

/* A source times `alpha`, with no copy. A wn_number stays one, so that it still fits every device and dtype.
 */
WN_API wn_tensor *wn_scaled_source(wn_context *cx, const wn_tensor *source, wn_scalar alpha);

#endif

/* Writes through a mask, which need no view and so no count from the device. */
#ifndef WN_OPS_MASKED_WRITE_H
#define WN_OPS_MASKED_WRITE_H

#include "core/tensor.h"

/* x[mask] = source, for a writable x. */
bool wn_assign_masked(wn_context *cx, const wn_tensor *x, const wn_tensor *mask, const wn_tensor *source);

/* Fails unless the source is a wn_number or has the target's dtype, as PyTorch's scatters require. */
bool wn_check_source_dtype(wn_context *cx, const wn_tensor *target, const wn_tensor *source);

/* The value of a masked_fill, checked to be one, with no dimensions. */
wn_tensor *wn_fill_value(wn_context *cx, const wn_tensor *value);

#endif

/* Normalising floats over their last `ndim` dimensions, whose sizes must be `shape`. `weight` and `bias` are
 * NULL, or floats of that shape. The result is dense, with x's dtype. */
#ifndef WINNOW_NORM_H
#define WINNOW_NORM_H

#include "types.h"

WN_BEGIN_DECLARATIONS

/* (x - mean) / sqrt(variance + eps) * weight + bias, with no correction to the variance. */
WN_API wn_tensor *wn_layer_norm(wn_context *cx, const wn_tensor *x, int ndim, const int64_t *shape,
                                const wn_tensor *weight, const wn_tensor *bias, double eps);

/* x / sqrt(mean of the squares + eps) * weight. */
WN_API wn_tensor *wn_rms_norm(wn_context *cx, const wn_tensor *x, int ndim, const int64_t *shape,
                              const wn_tensor *weight, double eps);

WN_END_DECLARATIONS

#endif

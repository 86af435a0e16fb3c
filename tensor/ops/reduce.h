/* The dtypes of results, which reductions, scans and segments choose alike. */
#ifndef WN_OPS_REDUCE_H
#define WN_OPS_REDUCE_H

#include "core/tensor.h"

/* The dtype of a sum or a product: `asked` unless that is NULL, and else int64 for all but floats. */
bool wn_choose_total_dtype(wn_context *cx, const wn_tensor *x, const wn_dtype *asked, wn_dtype *dtype);

/* The dtype of a function of real numbers. */
static inline wn_dtype wn_real_dtype(const wn_tensor *x) {
    return wn_is_float(x->array.dtype) ? x->array.dtype : WN_FLOAT32;
}

/* x, ready to be accumulated into `dtype`. */
wn_tensor *wn_cast_if_needed(wn_context *cx, const wn_tensor *x, wn_dtype dtype);

#endif

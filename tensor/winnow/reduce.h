/* Reductions and scans. Each reads any view where it lies, and returns a dense tensor.
 * Float sums stay accurate however long they are, and do not depend on the number of threads. */
#ifndef WINNOW_REDUCE_H
#define WINNOW_REDUCE_H

#include "types.h"
#include "view.h"
#include "write.h"

WN_BEGIN_DECLARATIONS

/* The dimensions to reduce: `count` of them, or all if that is 0. With `keepdim` they stay, with size 1.
 * A NULL wn_over means all of them, dropped. */
typedef struct wn_over {
    int count;
    const int64_t *dims;
    bool keepdim;
} wn_over;

/* If `dtype` is not NULL, elements are cast to it first and the result has it. Otherwise sums and products of
 * integers and bools are int64, and a mean needs floats. */
WN_API wn_tensor *wn_sum(wn_context *cx, const wn_tensor *x, const wn_over *over, const wn_dtype *dtype);
WN_API wn_tensor *wn_prod(wn_context *cx, const wn_tensor *x, const wn_over *over, const wn_dtype *dtype);
WN_API wn_tensor *wn_mean(wn_context *cx, const wn_tensor *x, const wn_over *over, const wn_dtype *dtype);

/* log(sum(exp(x))), with no overflow. Integers give float32, and no elements minus infinity. */
WN_API wn_tensor *wn_logsumexp(wn_context *cx, const wn_tensor *x, const wn_over *over);

/* Of floats. The squared deviations are divided by max(0, count - correction). */
WN_API wn_tensor *wn_var(wn_context *cx, const wn_tensor *x, const wn_over *over, double correction);
WN_API wn_tensor *wn_std(wn_context *cx, const wn_tensor *x, const wn_over *over, double correction);

/* NaN wins, and a reduced dimension may not be empty. A position is the first extreme's, counted in row-major
 * order over the reduced dimensions. */
WN_API wn_tensor *wn_amin(wn_context *cx, const wn_tensor *x, const wn_over *over);
WN_API wn_tensor *wn_amax(wn_context *cx, const wn_tensor *x, const wn_over *over);
WN_API wn_tensor *wn_argmin(wn_context *cx, const wn_tensor *x, const wn_over *over);
WN_API wn_tensor *wn_argmax(wn_context *cx, const wn_tensor *x, const wn_over *over);

/* Both of the above at once. On failure *positions is NULL. */
WN_API wn_tensor *wn_min_along(wn_context *cx, const wn_tensor *x, int64_t dim, bool keepdim,
                               wn_tensor **positions);
WN_API wn_tensor *wn_max_along(wn_context *cx, const wn_tensor *x, int64_t dim, bool keepdim,
                               wn_tensor **positions);

/* wn_any and wn_all give bool, or uint8 for uint8. NaN is not zero; -0.0 is. */
WN_API wn_tensor *wn_any(wn_context *cx, const wn_tensor *x, const wn_over *over);
WN_API wn_tensor *wn_all(wn_context *cx, const wn_tensor *x, const wn_over *over);
WN_API wn_tensor *wn_count_nonzero(wn_context *cx, const wn_tensor *x, const wn_over *over);

/* `dtype` is as for wn_sum, but never bool. */
WN_API wn_tensor *wn_cumsum(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_dtype *dtype);
WN_API wn_tensor *wn_cumprod(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_dtype *dtype);

WN_API wn_tensor *wn_logcumsumexp(wn_context *cx, const wn_tensor *x, int64_t dim);

/* Running extremes, where NaN wins. Unless it is NULL, `positions` takes where each came last, or NULL on
 * failure. */
WN_API wn_tensor *wn_cummin(wn_context *cx, const wn_tensor *x, int64_t dim, wn_tensor **positions);
WN_API wn_tensor *wn_cummax(wn_context *cx, const wn_tensor *x, int64_t dim, wn_tensor **positions);

/* Reduces each run of rows, to [runs, rest...], in the dtype that wn_sum and its kin would give. The vector
 * `lengths` adds up to x's first size. Positions are rows of x. An empty run gives 0, but 1 for PROD and
 * minus infinity for LOGSUMEXP. */
WN_API wn_tensor *wn_segment_reduce(wn_context *cx, const wn_tensor *x, wn_combine how,
                                    const wn_tensor *lengths);

WN_END_DECLARATIONS

#endif

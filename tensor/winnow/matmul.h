/* Matrix products. */
#ifndef WINNOW_MATMUL_H
#define WINNOW_MATMUL_H

#include "types.h"

WN_BEGIN_DECLARATIONS

/* [batch..., m, k] times [batch..., k, n], as PyTorch has it: batches broadcast, and a vector counts as a row
 * on the left or a column on the right, whose dimension the result lacks. Both have one dtype, not bool,
 * or are floats, which promote. Integers wrap, and 16-bit floats are summed as float32. No view is ever
 * expanded as a whole. */
WN_API wn_tensor *wn_matmul(wn_context *cx, const wn_tensor *a, const wn_tensor *b);

WN_END_DECLARATIONS

#endif

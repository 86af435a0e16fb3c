/* Lengths as the operations on segments take them. */
#ifndef WN_OPS_LENGTHS_H
#define WN_OPS_LENGTHS_H

#include "internal/lengths.h"

/* wn_segment_ends of lengths that cut up x's first dimension, on x's device. Lengths on the CPU are checked
 * there, at once. */
wn_tensor *wn_ends_beside(wn_context *cx, const wn_tensor *x, const wn_tensor *lengths, wn_total_of source);

#endif

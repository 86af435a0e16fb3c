/* The checks of a vector of lengths, for the functions of packed sequences that are written in Lua. */
#ifndef WN_INTERNAL_LENGTHS_H
#define WN_INTERNAL_LENGTHS_H

#include "winnow/types.h"

/* What the lengths must add up to, which a message names. */
typedef enum wn_total_of { WN_TOTAL_GIVEN, WN_TOTAL_OF_INPUT, WN_TOTAL_OF_Q, WN_TOTAL_OF_K } wn_total_of;

/* Where each segment ends: the running sum of the lengths, as dense int64 on their device. Each length is
 * from 0 to `longest`, and they add up to `total`; either may be WN_ABSENT. CUDA reports a breach at its next
 * wait. */
WN_API wn_tensor *wn_segment_ends(wn_context *cx, const wn_tensor *lengths, int64_t longest, int64_t total,
                                  wn_total_of source);

#endif

/* Elementwise work on operands whose memory lies along different dimensions. */
#ifndef WN_CPU_ITERATOR_BOXES_H
#define WN_CPU_ITERATOR_BOXES_H

#include "core/context.h"
#include "core/layout.h"

/* Sets `order` to the memory order of one of some arrays of one shape, the one that leaves the fewest bytes
 * to transpose, and returns it; or NULL if row-major order is as good. */
const int *wn_common_order(const wn_array *arrays, int64_t count, int *order);

/* Does the work for one box, whose operands all lie along their last dimension. It may store past the cache
 * if `bypasses`. */
typedef void wn_box_task(const void *job, const wn_array *out, const wn_array *inputs, bool bypasses);

/* Runs a task over boxes that cover the shape, in no particular order. Some input lies crosswise to `out`. */
bool wn_over_boxes(wn_context *cx, const wn_array *out, const wn_array *inputs, int count, wn_box_task *run,
                   const void *job);

#endif

/* The cut of points on a line into k runs that has the least squared error. */
#ifndef WN_CPU_CLUSTER_PARTITION_H
#define WN_CPU_CLUSTER_PARTITION_H

#include "core/context.h"

/* So many equal values, or the mean of so many close ones: at least 1. */
typedef struct wn_point {
    double value, weight;
} wn_point;

/* The scratch space for up to `count` points; a multiple of 8. */
size_t wn_partition_bytes(int64_t count);

/* For more than k points, finite and strictly ascending. Run r becomes the points [cuts[r], cuts[r + 1]),
 * never empty. When interrupted it gives some cut, quickly. */
void wn_partition(const wn_context *cx, const wn_point *points, int32_t count, int32_t k, int32_t *cuts,
                  void *scratch);

#endif

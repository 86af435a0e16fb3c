/* One-dimensional k-means on the host, which serves every device: it needs only sorted values or a summary.
 */
#ifndef WN_CPU_CLUSTER_KMEANS_H
#define WN_CPU_CLUSTER_KMEANS_H

#include "cpu/cluster/partition.h"

/* Independent problems, each `count` finite values that ascend, though not strictly. */
typedef struct wn_kmeans_problems {
    const char *values; /* [groups, count] */
    wn_dtype dtype;
    const double *weights; /* [groups, count], finite and not negative; or NULL if each value counts once */
    int64_t groups, count, k;
    bool keep_zeros; /* a problem with a zero in it gets a centroid of exactly 0 */
} wn_kmeans_problems;

/* Writes [groups, k] ascending centroids. With at most k distinct values these are the values themselves, the
 * last repeated. */
bool wn_kmeans(wn_context *cx, const wn_kmeans_problems *problems, double *centroids);

#endif

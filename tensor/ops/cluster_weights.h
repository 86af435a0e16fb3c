/* The weights of a clustering's squared errors, checked and on the host. */
#ifndef WN_OPS_CLUSTER_WEIGHTS_H
#define WN_OPS_CLUSTER_WEIGHTS_H

#include "core/tensor.h"

/* A view of x's shape. With `by_row` it is float64, and must not vary along a row of the matrix x. */
wn_tensor *wn_cluster_weights(wn_context *cx, const wn_tensor *x, const wn_tensor *weights, bool by_row);

/* The weights of whole rows, from element `first` on, in the order that a sort's [groups, length] `positions`
 * give. `weights` is from wn_cluster_weights, and `costs` has a further factor for each of `columns`. Either
 * may be NULL. */
wn_tensor *wn_sorted_weights(wn_context *cx, const wn_tensor *weights, const double *costs, int64_t columns,
                             const wn_tensor *positions, int64_t first);

#endif

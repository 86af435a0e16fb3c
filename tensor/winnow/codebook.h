/* Codebook views: read-only tensors whose elements are a few centroids, chosen by bit-packed codes.
 * `group` is how many rows (positions of dimension 1) share a codebook, or WN_ABSENT for one codebook in all.
 */
#ifndef WINNOW_CODEBOOK_H
#define WINNOW_CODEBOOK_H

#include "types.h"

WN_BEGIN_DECLARATIONS

/* Codes take at most 16 bits. */
enum { WN_MAX_CENTROIDS = 65536 };

/* Deterministic k-means of finite floats. The centroids have x's dtype and ascend. A group with at most k
 * distinct values keeps them exactly. */
WN_API wn_tensor *wn_cluster(wn_context *cx, const wn_tensor *x, int64_t k, int64_t group);

/* The same with another objective. Either tensor may be NULL.
 * - `weights` broadcasts to x and weighs each squared error.
 * - `hessian` is X'X of a layer's inputs, for x of [outputs, inputs], and makes the error of the layer's
 * outputs the objective. `weights` must then be [outputs, 1]. The work is done on the host.
 * - `keep_zeros` keeps exact zeros exact. */
WN_API wn_tensor *wn_cluster_weighted(wn_context *cx, const wn_tensor *x, int64_t k, int64_t group,
                                      const wn_tensor *weights, const wn_tensor *hessian, bool keep_zeros);

/* `centroids` is [k], or [groups, k] with `group`, and stays shared if it is contiguous. `codes` holds
 * integers from 1 to k, of which the view keeps a snapshot. */
WN_API wn_tensor *wn_codebook(wn_context *cx, const wn_tensor *centroids, const wn_tensor *codes,
                              int64_t group);

/* True for a codebook view and for any view of one. It needs a tensor, not NULL. */
WN_API bool wn_is_codebook(const wn_tensor *x);

/* A writable view of all the centroids: [k], or [groups, k]. */
WN_API wn_tensor *wn_centroids(wn_context *cx, const wn_tensor *x);

/* A view that shares x's codes and takes the values and dtype of `centroids`, which have the shape of x's and
 * stay shared if they are contiguous. */
WN_API wn_tensor *wn_with_centroids(wn_context *cx, const wn_tensor *x, const wn_tensor *centroids);

/* The `group` with which wn_codebook rebuilds x from its centroids and codes. Fails if there is none, as for
 * most transposed or indexed views of several codebooks. */
WN_API bool wn_group_size(wn_context *cx, const wn_tensor *x, int64_t *group);

/* A dense int64 copy of the codes, from 1, in x's shape. */
WN_API wn_tensor *wn_codes(wn_context *cx, const wn_tensor *x);

WN_END_DECLARATIONS

#endif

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

/* `centroids` is [k], or [groups, k] with `group`, and stays shared if it is contiguous. `codes` holds
 * integers from 1 to k, of which the view keeps a snapshot. */
WN_API wn_tensor *wn_codebook(wn_context *cx, const wn_tensor *centroids, const wn_tensor *codes,
                              int64_t group);

/* True for a codebook view and for any view of one. It needs a tensor, not NULL. */
WN_API bool wn_is_codebook(const wn_tensor *x);

/* A writable view of all the centroids: [k], or [groups, k]. */
WN_API wn_tensor *wn_centroids(wn_context *cx, const wn_tensor *x);

/* A dense int64 copy of the codes, from 1, in x's shape. */
WN_API wn_tensor *wn_codes(wn_context *cx, const wn_tensor *x);

WN_END_DECLARATIONS

#endif

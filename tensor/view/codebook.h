/* The inside of a codebook view. Its storage holds the centroids, [groups, k] and dense from the layout's
 * offset. Its own strides are all 0. Term 0 is the packed codes (scale 1, limit k), and term 1, if it is
 * grouped, gives each position's group (scale k, limit groups). Codes and groups count from 0 here. */
#ifndef WN_VIEW_CODEBOOK_H
#define WN_VIEW_CODEBOOK_H

#include "view/map.h"
#include "winnow/codebook.h"

/* The width of a code: ceil(log2 k) but at least 1, and 16 above 256. For k from 1 to WN_MAX_CENTROIDS. */
int wn_code_bits(int64_t k);

/* The bytes that `count` packed codes take. */
int64_t wn_code_bytes(int64_t count, int64_t k);

/* Fails unless k is from 1 to WN_MAX_CENTROIDS. */
bool wn_check_centroid_count(wn_context *cx, int64_t k);

/* How many codebooks x's rows make, `group` to each; 1 for WN_ABSENT. Fails if `group` does not suit x. */
bool wn_count_groups(wn_context *cx, const wn_tensor *x, int64_t group, int64_t *count);

/* A user's codes: from 1 to k. */
wn_rule wn_code_rule(int64_t k);

/* The view, from trusted parts on one device, which it retains: contiguous centroids, row-major codes, and
 * groups (or NULL) to be read with the given strides. */
wn_tensor *wn_codebook_over(wn_context *cx, const wn_tensor *centroids, const wn_map *codes,
                            const wn_map *groups, const int64_t *group_strides, int ndim,
                            const int64_t *shape);

/* The same with a codebook for each `group` rows, or with one for WN_ABSENT. */
wn_tensor *wn_codebook_by_rows(wn_context *cx, const wn_tensor *centroids, const wn_map *codes, int64_t group,
                               int ndim, const int64_t *shape);

/* What a file holds of a codebook view. All are dense and on the CPU. */
typedef struct wn_codebook_parts {
    /* [k], or [groups, k] if `groups` is not NULL. */
    wn_tensor *centroids;
    /* uint8 [wn_code_bytes]: the codes in row-major order, lowest bit first; unused bits are 0. */
    wn_tensor *codes;
    /* NULL, or each position's group in the narrowest of uint8, int16, int32 and int64. It has the view's
     * rank, and size 1 wherever the group does not vary. */
    wn_tensor *groups;
} wn_codebook_parts;

/* Takes apart any view of a codebook, on any device. The parts may share its memory, so only read them.
 * On failure all are NULL. */
bool wn_codebook_split(wn_context *cx, const wn_tensor *x, wn_codebook_parts *parts);
void wn_codebook_parts_release(wn_codebook_parts *parts);

/* Rebuilding takes two steps, so that codes are read straight into the view. The first checks k and the
 * shape, and makes a map whose `data` the caller fills with wn_code_bytes(length, limit) bytes. */
bool wn_codes_new(wn_context *cx, const wn_backend *backend, wn_map *codes, int64_t k, int ndim,
                  const int64_t *shape);

/* The second trusts nothing: it checks every code, every group (of any integer dtype; NULL if there are none)
 * and the parts' shapes. It retains `codes`, and copies the centroids and the groups, which are small. */
wn_tensor *wn_codebook_join(wn_context *cx, const wn_tensor *centroids, const wn_map *codes,
                            const wn_tensor *groups, int ndim, const int64_t *shape);

#endif

/* An indexer says how to select from a tensor by indices and masks, and ends as a view or as a copy.
 *
 * `result` is the selection's layout as if every index were at its first position. Each index array then adds
 * one map's share of the address. A dimension that is already mapped is not mapped twice: its map is
 * gathered, or a bitmap is chained, so the depth of a view stays at most two. */
#ifndef WN_VIEW_INDEXER_H
#define WN_VIEW_INDEXER_H

#include "view/map.h"
#include "winnow/view.h"

typedef struct wn_index_array {
    wn_term term;                /* owns its map; `scale` is what one position adds to the address */
    int64_t steps[WN_MAX_TERMS]; /* and these are what it adds to the entry of each of the result's terms */
} wn_index_array;

typedef struct wn_indexer {
    const wn_tensor *base;
    wn_layout result;
    bool may_repeat;
    /* An index that is read in place, and so is checked only once the copy has read it. */
    wn_tensor *borrowed;
    wn_rule borrowed_rule;
    int32_t spoiled;
    int count;
    /* A key's entries, or one for each dimension under its masks. */
    wn_index_array arrays[WN_MAX_KEYS + WN_MAX_DIMS];
} wn_indexer;

void wn_indexer_release(wn_indexer *indexer);

/* Marks a local indexer, begun at once, that is released when its scope ends. */
#define WN_OWNED_INDEXER __attribute__((cleanup(wn_indexer_release)))

static inline void wn_indexer_begin(wn_indexer *indexer, const wn_tensor *base) {
    indexer->base = base;
    indexer->may_repeat = false;
    indexer->borrowed = NULL;
    indexer->count = 0;
}

/* Adds an index's positions, with strides over the index's own dimensions. `may_borrow` is for the only index
 * of an indexer that ends as a copy. */
bool wn_indexer_add_index(wn_context *cx, wn_indexer *indexer, const wn_tensor *index, const wn_rule *rule,
                          bool may_borrow);

/* Adds a mask's true positions, with one dimension. It takes over the bitmap. */
bool wn_indexer_add_bitmap(wn_context *cx, wn_indexer *indexer, const wn_map *bitmap);

/* Says that the last index array holds row-major positions in `dims` dimensions of `source`, from `first`.
 * This may move source's offset and turn the index array into several. */
bool wn_indexer_bind(wn_context *cx, wn_indexer *indexer, wn_layout *source, int first, int dims);

/* Moves an index array's `ndim` dimensions to the result's, from `first` on. */
void wn_indexer_align(wn_indexer *indexer, wn_index_array *array, int ndim, int first);

/* Lays out the result with the index arrays, which share one shape, in the place of `dims` dimensions of
 * `source`, from `first`. */
bool wn_indexer_set_result(wn_context *cx, wn_indexer *indexer, const wn_layout *source, int first, int dims,
                           int ndim, const int64_t *shape);

wn_tensor *wn_indexer_view(wn_context *cx, const wn_indexer *indexer);
wn_tensor *wn_indexer_copy(wn_context *cx, const wn_indexer *indexer);

#endif

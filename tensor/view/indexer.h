/* A plan says how to select from a tensor by indices and masks, and ends as a view or as a copy.
 *
 * Its frame is the result's layout as if every index were at its first position. Each pick then adds one
 * map's share of the address. A dimension that is already mapped is not mapped twice: its map is gathered, so
 * the depth of a view stays one. */
#ifndef WN_VIEW_INDEXER_H
#define WN_VIEW_INDEXER_H

#include "view/map.h"
#include "winnow/view.h"

typedef struct wn_pick {
    wn_term term;                /* owns its map; `scale` is what one position adds to the address */
    int64_t steps[WN_MAX_TERMS]; /* and these are what it adds to the entry of each of the frame's terms */
} wn_pick;

typedef struct wn_plan {
    const wn_tensor *base;
    wn_layout frame;
    bool may_repeat;
    /* An index that is read in place, and so is checked only once the copy has read it. */
    wn_tensor *borrowed;
    wn_rule borrowed_rule;
    int32_t spoiled;
    int count;
    /* A key's entries, or one for each dimension under its masks. */
    wn_pick picks[WN_MAX_KEYS + WN_MAX_DIMS];
} wn_plan;

void wn_plan_release(wn_plan *plan);

/* Marks a local plan, begun at once, that is released when its scope ends. */
#define WN_OWNED_PLAN __attribute__((cleanup(wn_plan_release)))

static inline void wn_plan_begin(wn_plan *plan, const wn_tensor *base) {
    plan->base = base;
    plan->may_repeat = false;
    plan->borrowed = NULL;
    plan->count = 0;
}

/* Adds a pick of an index's positions, with strides over the index's own dimensions. `may_borrow` is for a
 * plan with no other pick that ends as a copy. */
bool wn_plan_add_index(wn_context *cx, wn_plan *plan, const wn_tensor *index, const wn_rule *rule,
                       bool may_borrow);

/* Adds a pick of a mask's true places, with one dimension. It takes over the bitmap. */
bool wn_plan_add_bitmap(wn_context *cx, wn_plan *plan, const wn_map *bitmap);

/* Says that the last pick holds row-major positions in `dims` dimensions of `source`, from `first`. This may
 * move source's offset and turn the pick into several. */
bool wn_plan_aim(wn_context *cx, wn_plan *plan, wn_layout *source, int first, int dims);

/* Moves a pick's `ndim` dimensions to the frame's, from `first` on. */
void wn_plan_place(wn_plan *plan, wn_pick *pick, int ndim, int first);

/* Frames the picks, which share one shape, in the place of `dims` dimensions of `source`, from `first`. */
bool wn_plan_frame(wn_context *cx, wn_plan *plan, const wn_layout *source, int first, int dims, int ndim,
                   const int64_t *shape);

/* Marks a new index or mask view, as wn_plan_view does. */
void wn_start_lineage(wn_tensor *view);

wn_tensor *wn_plan_view(wn_context *cx, const wn_plan *plan);
wn_tensor *wn_plan_copy(wn_context *cx, const wn_plan *plan);

#endif

/* From a user's mask to the bitmap that selects with it. */
#ifndef WN_VIEW_MASK_H
#define WN_VIEW_MASK_H

#include "view/map.h"

/* Fails unless the mask is bool and its shape is that of x's dimensions from `first` on. */
bool wn_check_mask_fits(wn_context *cx, const wn_tensor *x, int first, const wn_tensor *mask);

/* wn_map_from_mask on x's device. */
bool wn_bitmap_beside(wn_context *cx, wn_map *bitmap, const wn_tensor *x, const wn_tensor *mask,
                      const wn_rule *rule, int64_t length);

/* The two names under which a user promises how many positions are true. */
typedef enum wn_promise { WN_MASK_LEN, WN_OUT_LEN } wn_promise;

/* The same, as long as the number of true positions. That is `promised`, and checked, unless WN_ABSENT. */
bool wn_bitmap_exact(wn_context *cx, wn_map *bitmap, const wn_tensor *x, const wn_tensor *mask,
                     wn_promise name, int64_t promised);

/* The view of the rows that a bitmap selects among x's first `dims` dimensions. It takes over the bitmap. */
wn_tensor *wn_bitmap_view(wn_context *cx, const wn_tensor *x, int dims, const wn_map *bitmap);

#endif

/* Views: each shares its base's elements, sees later writes to them and writes into them. */
#ifndef WINNOW_VIEW_H
#define WINNOW_VIEW_H

#include "types.h"

WN_BEGIN_DECLARATIONS

/* One size may be -1. wn_view fails where no view exists; wn_reshape and wn_flatten then copy. */
WN_API wn_tensor *wn_view(wn_context *cx, const wn_tensor *x, int ndim, const int64_t *shape);
WN_API wn_tensor *wn_reshape(wn_context *cx, const wn_tensor *x, int ndim, const int64_t *shape);
WN_API wn_tensor *wn_flatten(wn_context *cx, const wn_tensor *x, int64_t first_dim, int64_t last_dim);

WN_API wn_tensor *wn_narrow(wn_context *cx, const wn_tensor *x, int64_t dim, int64_t start, int64_t length);
WN_API wn_tensor *wn_select(wn_context *cx, const wn_tensor *x, int64_t dim, int64_t position);

/* Drops those of the listed dimensions that have size 1; with no list, all that have. */
WN_API wn_tensor *wn_squeeze(wn_context *cx, const wn_tensor *x, int count, const int64_t *dims);
WN_API wn_tensor *wn_unsqueeze(wn_context *cx, const wn_tensor *x, int64_t dim);
WN_API wn_tensor *wn_transpose(wn_context *cx, const wn_tensor *x, int64_t dim_a, int64_t dim_b);
WN_API wn_tensor *wn_permute(wn_context *cx, const wn_tensor *x, int count, const int64_t *dims);

/* A size of -1 keeps the dimension as it is. */
WN_API wn_tensor *wn_expand(wn_context *cx, const wn_tensor *x, int ndim, const int64_t *shape);
WN_API wn_tensor *wn_flip(wn_context *cx, const wn_tensor *x, int count, const int64_t *dims);
WN_API wn_tensor *wn_unfold(wn_context *cx, const wn_tensor *x, int64_t dim, int64_t size, int64_t step);
WN_API wn_tensor *wn_diagonal(wn_context *cx, const wn_tensor *x, int64_t offset, int64_t dim_a,
                              int64_t dim_b);

/* Each keeps its own snapshot of the index or mask. `mask_len` may be WN_ABSENT. */
WN_API wn_tensor *wn_index_view(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_tensor *index);
WN_API wn_tensor *wn_gather_view(wn_context *cx, const wn_tensor *x, int64_t dim, const wn_tensor *index);
WN_API wn_tensor *wn_masked_view(wn_context *cx, const wn_tensor *x, const wn_tensor *mask, int64_t mask_len);

/* A view of all of x through which, and through whose own views, every write fails. */
WN_API wn_tensor *wn_read_only(wn_context *cx, const wn_tensor *x);

typedef enum wn_key_kind {
    WN_KEY_POSITION = 0, /* `first`; the dimension goes */
    WN_KEY_PLACE = 1,    /* `first`; the dimension stays, with size 1 */
    WN_KEY_RANGE = 2,    /* `first` to `last` by `step`, clipped as Lua's string.sub clips */
    WN_KEY_ALL = 3,      /* the whole dimension by `step`, from its end if that is negative */
    WN_KEY_TENSOR = 4,   /* `tensor`: integer positions, or a bool mask over as many dimensions as it has */
    WN_KEY_ELLIPSIS = 5,
    WN_KEY_NEWAXIS = 6
} wn_key_kind;

/* One entry of a key. Fields that its kind does not name are ignored. */
typedef struct wn_key {
    wn_key_kind kind;
    int64_t first, last, step;
    const wn_tensor *tensor;
} wn_key;

/* Every dimension indexed, as many added, and an ellipsis. */
enum { WN_MAX_KEYS = 2 * WN_MAX_DIMS + 1 };

/* x[{keys...}] */
WN_API wn_tensor *wn_index(wn_context *cx, const wn_tensor *x, int count, const wn_key *keys);

WN_END_DECLARATIONS

#endif

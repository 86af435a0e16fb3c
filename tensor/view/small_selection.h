/* A selection of at most 128 rows on the host is done in one loop, with no indexer, bitmap or iterator, which
 * would cost more than the copying does. Each function gives NULL, 0 or false for whatever it does not serve,
 * bad input included, and leaves that to the general path. */
#ifndef WN_VIEW_SMALL_SELECTION_H
#define WN_VIEW_SMALL_SELECTION_H

#include "core/tensor.h"

enum { WN_SMALL_POSITIONS = 128 };

/* Position p starts p * step bytes from `data`, plus what the map, if there is one, adds. */
typedef struct wn_small_line {
    char *data;
    int64_t size, step;
    const wn_map *map;
    int64_t entry, entry_step, scale;
    /* For dimensions that are no line themselves. */
    wn_map listed;
    int64_t addresses[WN_SMALL_POSITIONS];
} wn_small_line;

/* The rows of x at an int64 vector's positions. */
wn_tensor *wn_small_index_select(wn_context *cx, const wn_tensor *x, const wn_tensor *index);

/* The same as a view. */
wn_tensor *wn_small_view(wn_context *cx, const wn_tensor *x, const wn_tensor *index);

/* In the next two the mask must fit x. */
wn_tensor *wn_small_masked_select(wn_context *cx, const wn_tensor *x, const wn_tensor *mask);

typedef struct wn_small_fill {
    wn_small_line target;
    int64_t positions[WN_SMALL_POSITIONS], count;
    wn_cell value;
    int width;
} wn_small_fill;

/* The first finds the true positions. The second, which is for the write gate, stores the value there. */
bool wn_prepare_small_fill(wn_small_fill *fill, const wn_tensor *x, const wn_tensor *mask, wn_cell value);
bool wn_store_small_fill(wn_context *cx, const void *job);

/* As wn_nonzero. */
int wn_small_nonzero(wn_context *cx, const wn_tensor *x, wn_tensor **vectors);

#endif

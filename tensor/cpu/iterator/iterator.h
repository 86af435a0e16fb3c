/* An iterator is an array seen as one row-major sequence of elements, read and written a tile at a time.
 * It is how every CPU operation takes every view. It keeps no cursor, so threads share one. */
#ifndef WN_CPU_ITERATOR_ITERATOR_H
#define WN_CPU_ITERATOR_ITERATOR_H

#include "core/layout.h"

/* Elements in a tile: three of the widest fit the first-level cache with room to spare. */
enum { WN_TILE = 1024 };

/* Room for a tile of any dtype, and for the vector that a kernel may store past its end. */
typedef union wn_tile {
    _Alignas(64) uint8_t u8[WN_TILE * 8 + 64];
    int32_t i32[WN_TILE];
    int64_t i64[WN_TILE];
    float f32[WN_TILE];
    double f64[WN_TILE];
} wn_tile;

typedef struct wn_iterator {
    wn_array array; /* coalesced */
    int64_t length;
    /* Elements lie side by side in memory in runs of this many, the first starting at 0; 1 if they do not. */
    int64_t run;
    /* If memory lies along a dimension other than the last, as a transpose's does: that dimension, and the
     * elements in one of its positions. Otherwise `slab` is 0. */
    int crosswise;
    int64_t slab;
    /* An expression's elements are computed as they are read. They have no addresses and no windows. */
    bool is_computed;
} wn_iterator;

void wn_iterator_open(wn_iterator *iterator, const wn_array *array);

/* The same with the dimensions in `order`, or as they are if that is NULL. */
void wn_iterator_open_in_order(wn_iterator *iterator, const wn_array *array, const int *order);

/* Sets `order` to that of a layout's memory, and returns it; or NULL if it is the row-major one of a dense
 * layout. */
static inline const int *wn_order_unless_dense(const wn_layout *layout, int *order) {
    if (layout->ndim < 2 || wn_layout_is_dense(layout)) return NULL;
    wn_layout_memory_order(layout, order);
    return order;
}

/* How many elements to take from `first`, at least 1 and at most WN_TILE or `end - first`: it stops at the
 * end of a long run, so that tiles can be used in place. */
int64_t wn_iterator_step(const wn_iterator *iterator, int64_t first, int64_t end);

/* Elements [first, first + count) where they lie, if they lie side by side and are of `dtype`; else NULL. */
void *wn_iterator_window(const wn_iterator *iterator, int64_t first, int64_t count, wn_dtype dtype);

/* Up to WN_TILE elements as `dtype`: their window if they have one, or else `tile`, filled.
 * Bools read as bool are the stored bytes, of which any but 0 is true. */
const void *wn_iterator_read(const wn_iterator *iterator, int64_t first, int64_t count, wn_dtype dtype,
                             wn_tile *tile);

/* Any number of elements as `dtype`, always copied to `to`, with nothing stored past their end. */
void wn_iterator_fetch(const wn_iterator *iterator, int64_t first, int64_t count, wn_dtype dtype, void *to);

/* Pieces of `length` elements each, of which piece i starts at element firsts[i]. After the `count` that are
 * wanted the list has `ahead` more, which are only prefetched. It has at most WN_TILE in all. */
typedef struct wn_pieces {
    const int64_t *firsts;
    int64_t count, ahead, length;
} wn_pieces;

/* Whether no wanted piece crosses from one line of a coalesced layout to the next. */
bool wn_pieces_stay_on_lines(const wn_layout *layout, wn_pieces pieces);

/* The position of each element of the wanted pieces. */
void wn_list_elements(int64_t *positions, wn_pieces pieces);

/* Copies pieces that together fit a tile end to end, as `dtype`, with nothing stored past their end. */
void wn_iterator_gather(const wn_iterator *iterator, wn_pieces pieces, wn_dtype dtype, void *to);

/* wn_iterator_fetch of up to a tile in the iterator's own dtype, by a reader that will take the next as many
 * after it. Rows that an index picks among those are prefetched. */
void wn_iterator_fetch_ahead(const wn_iterator *iterator, int64_t first, int64_t count, void *to);

/* Stores any number of values of `dtype`, in order. */
void wn_iterator_write(const wn_iterator *iterator, int64_t first, int64_t count, wn_dtype dtype,
                       const void *from);

/* The addresses, in elements from array.data, of up to WN_TILE elements. */
void wn_iterator_addresses(const wn_iterator *iterator, int64_t first, int64_t count, int64_t *addresses);

/* Casts elements that lie side by side. */
void wn_cast(void *to, wn_dtype to_dtype, const void *from, wn_dtype from_dtype, int64_t count);

#endif

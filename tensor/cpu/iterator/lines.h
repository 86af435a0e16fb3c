/* The inside of iterators, shared with the entries that move data. A line is a stretch of a layout along the
 * last of its first `ndim` dimensions. Positions count row-major over those; the others stay at 0. */
#ifndef WN_CPU_ITERATOR_LINES_H
#define WN_CPU_ITERATOR_LINES_H

#include "cpu/iterator/iterator.h"
#include "cpu/iterator/kernels/rows.h"

enum {
    /* Memory within this reach stays in a core's own cache, so prefetching from it only costs. */
    WN_NEAR_BYTES = 1 << 19,
    /* An output this large would push itself out of the cache, so it is stored past it. */
    WN_BYPASS_BYTES = 12 << 20,
    /* A buffer on the stack that holds several lines, so that reading into it can transpose. */
    WN_PANEL_BYTES = 1 << 16
};

/* Element i of a line is at address + i * stride, plus what the varying terms give from their entries on. */
typedef struct wn_line {
    int64_t address, stride;
    int64_t count; /* up to the end of the dimension */
    int varying;
    struct {
        const wn_term *term;
        int64_t entry, step;
    } terms[WN_MAX_TERMS];
} wn_line;

void wn_line_at(wn_line *line, const wn_layout *layout, int ndim, int64_t first);

/* Each gives up to WN_TILE addresses: of positions first, first + 1, ..., or of the positions listed, which
 * it destroys. */
void wn_addresses(int64_t *addresses, const wn_layout *layout, int ndim, int64_t first, int64_t count);
void wn_addresses_of(int64_t *addresses, const wn_layout *layout, int ndim, int64_t *positions,
                     int64_t count);

/* Whether every line has the same addresses, apart from its start. */
bool wn_lines_are_alike(const wn_layout *layout, int ndim);

typedef enum wn_direction {
    WN_READ,
    WN_READ_BYPASSING, /* may store past the cache; the row kernels' `settle` must follow */
    WN_WRITE,
    WN_FILL /* writes the buffer's one element everywhere */
} wn_direction;

/* Moves any number of elements between an iterator with data and a buffer of the same dtype. */
void wn_iterator_move(const wn_iterator *iterator, int64_t first, int64_t count, wn_direction direction,
                      char *buffer);
void wn_move_scattered(const wn_scattered *rows, int width, wn_direction direction, char *buffer);

/* For the map kernels: up to a tile of a chain's entries. */
void wn_chain_decode(int64_t *entries, const wn_map *map, int64_t first, int64_t count);
void wn_chain_look_up(int64_t *ks, const wn_map *map, int64_t count);

/* Reads the elements at `address` plus a chained term's share, for consecutive entries. False, with nothing
 * done, if their addresses are the quicker way. */
bool wn_read_chained(const wn_array *array, int64_t address, const wn_term *term, int64_t first,
                     int64_t count, char *to);

/* Reads the elements that a bitmap's entries from `first` on select, where bit 0 stands for element `shift`.
 * Each panel is read whole, and then compressed. */
void wn_read_selected(const wn_iterator *whole, int64_t shift, const wn_map *bitmap, int64_t first,
                      int64_t count, char *to);

/* Whether the addresses reach beyond WN_NEAR_BYTES. */
bool wn_iterator_is_far(const wn_iterator *iterator);

/* The dimension with the shortest steps, if the layout moves along `last` by longer ones; else -1. */
int wn_crosswise_dim(const wn_layout *layout, int last);

/* Reads or writes whole slabs from element `first` on, within one pass of the crosswise dimension, in no
 * particular order. After a write that `bypasses` the cache, the row kernels' `settle` must follow. */
void wn_move_slabs(const wn_iterator *iterator, int64_t first, int64_t slabs, wn_direction direction,
                   char *buffer, bool bypasses);

#endif

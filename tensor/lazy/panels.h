/* Running a program with a backend's own `apply` and `copy`, a panel at a time. A panel is a box of positions
 * that is small enough for all the slots to stay in a GPU's second-level cache. Nothing here waits. */
#ifndef WN_LAZY_PANELS_H
#define WN_LAZY_PANELS_H

#include "core/program.h"
#include "core/tensor.h"

/* What the slots hold together. */
enum { WN_SLOTS_BYTES = 8 << 20 };

/* The positions from `first` on, at most `extents` of them in each dimension of `whole`. */
typedef struct wn_box {
    const wn_layout *whole;
    int64_t first[WN_MAX_DIMS], extents[WN_MAX_DIMS];
} wn_box;

#define WN_ALL_DIMS UINT32_MAX

/* Puts the box at the start of the dimensions in a set, with at most `most` of their positions, which follow
 * one another in row-major order. Returns how many boxes cover them. */
int64_t wn_box_begin(wn_box *box, uint32_t dims, int64_t most);

/* Moves on within those dimensions. After the last box it is back at their start, and gives false. */
bool wn_box_next(wn_box *box, uint32_t dims);

/* How many positions of those dimensions it has now. */
int64_t wn_box_count(const wn_box *box, uint32_t dims);

/* The box's part of an array of the whole shape. */
void wn_box_slice(wn_array *part, const wn_array *array, const wn_box *box);

typedef struct wn_panel_slot {
    wn_array array;
    int64_t width, offset; /* of its own memory, of which a slot that only loads has none */
} wn_panel_slot;

typedef struct wn_panels {
    const wn_program *program;
    const wn_backend *backend;
    int64_t capacity; /* the most elements in a panel */
    wn_panel_slot *slots;
    wn_storage *memory;
} wn_panels;

/* Takes all the memory, for panels of at least `least` elements. They must be released even if this fails. */
bool wn_panels_open(wn_context *cx, wn_panels *panels, const wn_program *program, const wn_tensor *expression,
                    int64_t least);
void wn_panels_release(wn_panels *panels);

/* Computes a box into `out`, which has the box's shape, or if that is NULL into a slot. Returns where it is,
 * or NULL. */
const wn_array *wn_panels_run(wn_context *cx, const wn_panels *panels, const wn_box *box,
                              const wn_array *out);

/* The backend's entries of these names, with the expression as their source. */
bool wn_panels_reduce(wn_context *cx, const wn_panels *panels, const wn_layout *whole, wn_reduction how,
                      double correction, const wn_array *out, uint32_t dims);
bool wn_panels_reduce_segments(wn_context *cx, const wn_panels *panels, const wn_layout *whole,
                               wn_reduction how, const wn_array *out, const wn_array *ends);
bool wn_panels_pack_mask(wn_context *cx, const wn_panels *panels, const wn_layout *whole, const wn_map *out,
                         const wn_rule *rule, int64_t *count);

#endif

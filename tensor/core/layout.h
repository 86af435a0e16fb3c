/* How positions become addresses. Everything here counts from 0, in elements:
 *
 *     address(i) = offset + sum of strides[d] * i[d] + sum over terms of scale * map[term's address(i)]
 *     term's address(i) = term.offset + sum of term.strides[d] * i[d]
 *
 * A layout is a plain value that owns nothing. Only its first `ndim` and `term_count` entries are set. */
#ifndef WN_CORE_LAYOUT_H
#define WN_CORE_LAYOUT_H

#include "core/convert.h"
#include "core/map.h"

WN_BEGIN_DECLARATIONS

/* Enough for an outer product of three indices. A further term is folded into one of these. */
enum { WN_MAX_TERMS = 3 };

typedef struct wn_term {
    wn_map map;
    int64_t scale, offset;
    int64_t strides[WN_MAX_DIMS];
} wn_term;

typedef struct wn_layout {
    int ndim, term_count;
    int64_t offset;
    int64_t shape[WN_MAX_DIMS], strides[WN_MAX_DIMS];
    wn_term terms[WN_MAX_TERMS];
} wn_layout;

/* An operand as a backend sees it. With no `data`, every element is `constant` and all strides are 0. */
typedef struct wn_array {
    char *data;
    wn_dtype dtype;
    wn_cell constant;
    wn_layout layout;
} wn_array;

WN_SHARED int64_t wn_layout_numel(const wn_layout *layout) {
    int64_t count = 1;
    for (int d = 0; d < layout->ndim; d++) count *= layout->shape[d];
    return count;
}

WN_SHARED int64_t wn_layout_address(const wn_layout *layout, const int64_t *position) {
    int64_t address = layout->offset;
    for (int d = 0; d < layout->ndim; d++) address += layout->strides[d] * position[d];
    for (int t = 0; t < layout->term_count; t++) {
        const wn_term *term = &layout->terms[t];
        int64_t entry = term->offset;
        for (int d = 0; d < layout->ndim; d++) entry += term->strides[d] * position[d];
        address += term->scale * wn_map_entry(&term->map, entry);
    }
    return address;
}

/* Row-major at offset 0. */
void wn_layout_dense(wn_layout *layout, int ndim, const int64_t *shape);

/* An expression's: one WN_COMPUTED term, with no data or storage yet, that counts in row-major order. */
void wn_layout_computed(wn_layout *layout, int ndim, const int64_t *shape);

/* Cheaper than assignment: they skip the unused terms. */
void wn_layout_copy(wn_layout *to, const wn_layout *from);
void wn_array_copy(wn_array *to, const wn_array *from);

/* `value`, cast to `dtype`, at every position of a shape. */
void wn_array_constant(wn_array *array, wn_dtype dtype, wn_scalar value, int ndim, const int64_t *shape);

/* Row-major with no gaps and no terms, at any offset. */
bool wn_layout_is_dense(const wn_layout *layout);
bool wn_layout_same_shape(const wn_layout *a, const wn_layout *b);

/* Whether some term's entry changes along the dimension. */
bool wn_layout_is_mapped(const wn_layout *layout, int dim);

/* How far a step along the dimension moves, supposing that neighbouring entries of a map hold neighbouring
 * positions. */
double wn_layout_step_length(const wn_layout *layout, int dim);

/* Bounds on the addresses of a layout that is not empty, both included; exact when it has no terms. */
void wn_layout_bounds(const wn_layout *layout, int64_t *low, int64_t *high);

/* Starts `to` with from's offsets and maps and no dimensions, to be given some by the two functions after it.
 */
void wn_layout_begin(wn_layout *to, const wn_layout *from);
void wn_layout_append(wn_layout *to, const wn_layout *from, int dim);

/* Appends a dimension along which the address stays the same. */
void wn_layout_append_constant(wn_layout *to, int64_t size);

/* The functions below edit in place and check nothing. */

/* Keeps `count` positions of a dimension: first, first + step, ... */
void wn_layout_slice(wn_layout *layout, int dim, int64_t first, int64_t count, int64_t step);

/* Drops a dimension, staying at its first position. */
void wn_layout_remove(wn_layout *layout, int dim);

/* Adds a dimension along which the address stays the same. */
void wn_layout_insert(wn_layout *layout, int dim, int64_t size);

/* Dimension d becomes the old dimension order[d]. */
void wn_layout_permute(wn_layout *layout, const int *order);

/* Aligns dimensions from the right and stretches those of size 1. False, with no change, if that cannot be.
 */
bool wn_layout_broadcast(wn_layout *layout, int ndim, const int64_t *shape);

/* Shrinks to size 1 each dimension along which the address stays the same. */
void wn_layout_unexpand(wn_layout *layout);

/* The same addresses in the same row-major order, in the fewest dimensions, but at least one. */
void wn_layout_coalesce(wn_layout *layout);

/* The same again in a given shape of as many elements. False, with no change, if no layout does that. */
bool wn_layout_reshape(wn_layout *layout, int ndim, const int64_t *shape);

/* An order for wn_layout_permute in which row-major traversal takes the shortest steps through memory. */
void wn_layout_memory_order(const wn_layout *layout, int *order);

WN_END_DECLARATIONS

#endif

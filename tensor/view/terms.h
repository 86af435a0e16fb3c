/* Building a layout term by term. Such a layout holds a reference to each of its maps. */
#ifndef WN_VIEW_TERMS_H
#define WN_VIEW_TERMS_H

#include "view/map.h"

void wn_layout_release_terms(wn_layout *layout);

/* Appends a term for which there is room. */
void wn_layout_append_term(wn_layout *layout, const wn_term *term);

/* Adds a term, folding it with one that varies along the same dimensions, or folding the cheapest pair if
 * there is no room. The layout is not empty. */
bool wn_layout_add_term(wn_context *cx, const wn_backend *backend, wn_layout *layout, const wn_term *term);

/* A term of scale 1, owned by the caller, whose value at each position is the layout's address there, or the
 * entry of `through` at that address. Without `through`, addresses must be in [0, limit). Shrinks the layout.
 */
bool wn_term_from_layout(wn_context *cx, const wn_backend *backend, wn_term *term, wn_layout *layout,
                         const wn_map *through, int64_t limit);

/* The dimensions along which a term's entry changes, as a set of bits. */
uint32_t wn_term_dims(const wn_layout *layout, const wn_term *term);

/* Gives a term the strides of a row-major map of a shape, with 0 where a size is 1. */
void wn_term_set_dense(wn_term *term, int ndim, const int64_t *shape);

/* Rewrites a layout that is not empty so that old address = *shift + *unit * new address, with the largest
 * unit and new addresses from 0. Returns their limit. */
int64_t wn_layout_normalize(wn_layout *layout, int64_t *shift, int64_t *unit);

/* The greatest common divisor of all steps but that of dimension `skipped` (-1 for none); 0 if there are
 * none. */
int64_t wn_layout_unit(const wn_layout *layout, int skipped);

#endif

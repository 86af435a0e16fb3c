/* Making chains, which core/chain.h describes. */
#ifndef WN_VIEW_CHAIN_H
#define WN_VIEW_CHAIN_H

#include "view/map.h"

/* The vector whose addresses are a map's entries. */
void wn_layout_of_entries(wn_layout *layout, const wn_map *map);

/* Whether a layout reads through a chain. */
bool wn_has_chain(const wn_layout *layout);

/* Whether a chain of two layouts would hold less than a list of its entries, which are below `limit`. */
bool wn_chain_is_smaller(const wn_layout *first, const wn_layout *second, int64_t limit);

/* As the functions of view/map.h. The backend is the host's, and `first` is not empty. */
bool wn_map_chain(wn_context *cx, const wn_backend *backend, wn_map *map, const wn_layout *first,
                  const wn_layout *second, int64_t limit);

#endif

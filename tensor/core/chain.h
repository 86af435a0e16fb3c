/* A chain is a map that is worked out as it is read, where a list would be much larger than its parts: a mask
 * over dimensions that do not step like one, or an index or a mask of a mask view. A copy
 * chains its index too. Only the host has chains.
 */
#ifndef WN_CORE_CHAIN_H
#define WN_CORE_CHAIN_H

#include "core/layout.h"

/* Entry k is the address, in `second`, of the row-major position that is the k-th address of `first`. Both
 * are coalesced, and hold references to their maps. */
typedef struct wn_chain {
    wn_layout first, second;
    int64_t bytes; /* of itself and those maps */
} wn_chain;

/* The memory that a layout's maps keep alive. */
int64_t wn_layout_map_bytes(const wn_layout *layout);

#endif

/* The items of a batch, sorted into groups that have the same matrix, as w[ids] has for equal indices. */
#ifndef WN_CPU_MATMUL_GROUPS_H
#define WN_CPU_MATMUL_GROUPS_H

#include "core/storage.h"
#include "cpu/matmul/panel.h"

/* A longer batch is taken in blocks of so many items, which bounds the memory for grouping. */
enum { WN_GROUPED_ITEMS = 1 << 16 };

/* Group g is the items first + order[starts[g]] up to before first + order[starts[g + 1]], in the batch's own
 * order. Groups come in the order of their first items. */
typedef struct wn_groups {
    wn_storage *storage;
    int64_t first, items, count, largest;
    int32_t *order, *starts;
} wn_groups;

/* Whether items may share a matrix, and do so whenever their first elements have one address. */
bool wn_may_share_matrices(const wn_layout *layout);

/* Groups the block that begins at item `first`. The caller releases the storage. */
bool wn_groups_find(wn_context *cx, wn_groups *groups, const wn_array *matrices, int64_t first);

/* These see another stack of the same batch as one tall matrix: its items' rows, in the groups' order. They
 * copy a region of that, whose `batch` is unused, to and from dense rows in the compute dtype. */
void wn_groups_gather(const wn_groups *groups, const wn_matrices *from, const wn_region *region, void *to);
void wn_groups_scatter(const wn_groups *groups, const wn_matrices *to, const wn_region *region,
                       const void *from);

#endif

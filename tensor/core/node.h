/* What makes a tensor an expression: an immutable node, which says how its elements follow from its inputs'.
 * An input is an ordinary tensor (a leaf), a wn_number or another expression, so nodes form a graph without
 * cycles. Inputs broadcast to the expression's shape, and all but numbers are on its device. */
#ifndef WN_CORE_NODE_H
#define WN_CORE_NODE_H

#include "core/op_list.h"

typedef enum wn_node_kind {
    /* A row of the op list. Inputs go straight to wn_compute_dtype(common): one that must be rounded to
     * `common` first is a cast. The result is rounded to the expression's dtype. */
    WN_NODE_APPLY,
    /* The input in the expression's dtype, which may be its own. */
    WN_NODE_CAST,
    /* inputs[0][inputs[1]], a pending selection. It is never an input. */
    WN_NODE_SELECT
} wn_node_kind;

typedef struct wn_node {
    wn_node_kind kind;
    wn_op op;
    wn_dtype common;
    int count;
    wn_tensor *inputs[WN_MAX_INPUTS];
    int64_t depth;        /* of the longest path to a leaf */
    wn_tensor *next_dead; /* for wn_release, which does not recurse */
} wn_node;

#endif

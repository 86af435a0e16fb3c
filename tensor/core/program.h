/* An expression as a list of steps over numbered slots. Each step fills one slot from a leaf, from other
 * slots and from constants, never from its own; the last one gives the result. A device runs the list over as
 * many elements at a time as suits it, so a slot is a strip in the CPU's cache or a panel in a GPU's. */
#ifndef WN_CORE_PROGRAM_H
#define WN_CORE_PROGRAM_H

#include "core/layout.h"
#include "core/op_list.h"

enum { WN_NO_SLOT = -1 };

typedef struct wn_argument {
    int64_t slot; /* WN_NO_SLOT for a constant */
    wn_dtype dtype;
    wn_cell constant;
} wn_argument;

typedef enum wn_step_kind { WN_STEP_LOAD, WN_STEP_CAST, WN_STEP_APPLY } wn_step_kind;

typedef struct wn_step {
    wn_step_kind kind;
    wn_dtype dtype; /* of what it gives */
    int64_t slot, leaf;
    /* These mean what they do to a backend's `apply`. Its constants are of `compute` already. */
    wn_op op;
    int count;
    wn_dtype compute;
    wn_argument arguments[WN_MAX_INPUTS];
} wn_step;

typedef struct wn_program {
    wn_step *steps;
    wn_array *leaves; /* each of the expression's shape */
    int64_t step_count, leaf_count, slot_count;
} wn_program;

#endif

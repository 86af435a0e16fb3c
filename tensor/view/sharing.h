/* Whether positions share elements, within one view or between two. */
#ifndef WN_VIEW_SHARING_H
#define WN_VIEW_SHARING_H

#include "core/tensor.h"

/* Exact, and remembered by the tensor. It waits for the device if only the maps' entries can tell. */
bool wn_has_repeats(wn_context *cx, const wn_tensor *x, bool *repeats);

/* Addresses, not storages, since a host may wrap one buffer twice. `end` is past the last byte. */
typedef struct wn_extent {
    uintptr_t start, end;
} wn_extent;

/* Bounds on the bytes of a tensor that is not empty. */
wn_extent wn_extent_of(const wn_tensor *x);
wn_extent wn_extent_of_both(const wn_tensor *a, const wn_tensor *b);

/* False if the two have no byte in common. True means only that they might. */
bool wn_may_overlap(const wn_tensor *a, const wn_tensor *b);

/* Whether two tensors of one width have an element in common, by a mark for each element within their bounds.
 */
bool wn_marks_meet(wn_context *cx, const wn_tensor *a, const wn_tensor *b, bool *shared);

/* Whether each position of one is the same element as that position of the other. False if unsure. */
bool wn_same_elements(const wn_tensor *a, const wn_tensor *b);

#endif

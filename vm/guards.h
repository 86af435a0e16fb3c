/* The checks of strict mode that need Lua's lines. Each costs one test while that mode is off. */
#ifndef VM_GUARDS_H
#define VM_GUARDS_H

#include "binding.h"

/* Notes the line of a user's x[key] whose result PyTorch would have copied. */
void vm_mark_would_be_copy(vm_call *call, wn_tensor *view, int count, const wn_key *keys);

/* The same for a call, such as flip, whose result PyTorch always copies. */
void vm_mark_as_copy(vm_call *call, wn_tensor *view);

/* Takes and returns the result of reshape or its kin, which may be NULL. PyTorch's would be a view of its
 * copy of x, so a write to ours, which x may not see, is refused as one to x is. */
wn_tensor *vm_as_alias(const wn_tensor *x, wn_tensor *result);

/* After a refused write: the "file:line" that made its target, if that is such a result; else NULL. The
 * registry keeps the text. */
const char *vm_line_of_target(vm_call *call);

/* Raises if x is such a result and its elements have been overwritten. */
void vm_refuse_stale(vm_call *call, int slot, const wn_tensor *x);

/* Raises for a Lua boolean that a user gave. */
void vm_refuse_boolean(vm_call *call, int slot);

/* Raises for a user's range that starts at 0, which would be clipped. */
void vm_refuse_start_at_zero(vm_call *call);

#endif

/* The checks of strict mode that need Lua's lines. Each costs one test while that mode is off. */
#ifndef VM_GUARDS_H
#define VM_GUARDS_H

#include "binding.h"

/* Notes the line of a user's x[key] whose result PyTorch would have copied. */
void vm_mark_would_be_copy(vm_call *call, wn_tensor *view, int count, const wn_key *keys);

/* Raises if x is such a result and its elements have been overwritten. */
void vm_refuse_stale(vm_call *call, int slot, const wn_tensor *x);

/* Raises for a Lua boolean that a user gave. */
void vm_refuse_boolean(vm_call *call, int slot);

#endif

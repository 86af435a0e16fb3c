/* What keeps a binding from losing a gradient in silence. These are called only while a tape is running. */
#ifndef VM_GRAD_H
#define VM_GRAD_H

#include "binding.h"

/* Notes that the call reads x's values. */
void vm_note_read(vm_call *call, const wn_tensor *x);

/* Raises if the call has read tracked values and x, its result, holds floats that are not tracked. */
void vm_check_tracked(vm_call *call, const wn_tensor *x);

/* Raises if the tensor in a slot is tracked, for a call that would turn it into something that is no tensor.
 */
void vm_refuse_tracked(vm_call *call, int slot, const wn_tensor *x);

/* Takes over a tracked result with no dimensions, which stays a tensor. */
int vm_result_tracked(vm_call *call, wn_tensor *x);

void vm_open_grad(vm_module *module);

#endif

/* How bindings meet lazy expressions. */
#ifndef VM_LAZY_H
#define VM_LAZY_H

#include "binding.h"

/* The expression in a slot as the running function takes it, by its flags: held, and by default evaluated. */
wn_tensor *vm_expression(vm_call *call, int slot, wn_tensor *x);

/* x, or if it is an expression its value, held. */
wn_tensor *vm_stored(vm_call *call, wn_tensor *x);

/* The tensor in a slot, neither evaluated nor resolved. Its length is not known if it is a pending selection.
 */
const wn_tensor *vm_as_given(vm_call *call, int slot);

void vm_open_lazy(vm_module *module);

#endif

/* Lazy expressions in Lua. An expression is a tensor's userdata, and this is the one place where it is
 * evaluated for a function that wants stored elements. */
#include "lazy.h"

#include <string.h>

#include "frame.h"
#include "internal/lazy.h"
#include "module.h"

/* As in PyTorch, the name of a function that writes into its first argument ends in an underscore. */
static bool is_written(const vm_signature *signature, int slot) {
    return slot == 1 && signature->label[strlen(signature->label) - 1] == '_';
}

wn_tensor *vm_expression(vm_call *call, int slot, wn_tensor *x) {
    const vm_signature *signature = vm_frame_of(call)->signature;
    if (slot == 1 && signature->flags & VM_PENDING) return x;
    /* A write into a clone would be lost in silence, so the engine gets the expression, to refuse. */
    bool stays_lazy = signature->flags & (VM_LAZY | VM_PENDING) || is_written(signature, slot);
    return vm_hold(call, stays_lazy ? wn_resolve(call->cx, x) : wn_clone(call->cx, x));
}

wn_tensor *vm_stored(vm_call *call, wn_tensor *x) {
    return wn_is_lazy(x) ? vm_hold(call, wn_clone(call->cx, x)) : x;
}

/* x:lazy() */
static int lazy(vm_call *call) {
    return vm_result_tensor(call, wn_lazy(call->cx, vm_tensor(call, 1)));
}

/* wn.is_lazy(value) */
static int is_lazy(vm_call *call) {
    return vm_result_scalar(call, wn_boolean(vm_is_tensor(call, 1) && wn_is_lazy(vm_as_given(call, 1))));
}

void vm_open_lazy(vm_module *module) {
    static const vm_function functions[] = {
        {"lazy", "input", lazy, VM_PENDING, 0},
        {"is_lazy", "value{}", is_lazy, VM_ALSO_METHOD, 0},
        {0},
    };
    vm_register_all(module, functions);
}

/* A shortcut serves the plainest forms of x[key] with no frame, which would cost such a call a third
 * of its time. Whatever a shortcut cannot do, errors included, is done again by the full binding. */
#ifndef VM_SHORTCUT_H
#define VM_SHORTCUT_H

#include "collector.h"
#include "handle.h"

/* NULL unless the value is an open CPU tensor, and no expression. On CUDA a failed shortcut could use up a
 * deferred error. The checks of strict mode and of gradients are all in the full binding. */
static inline const vm_handle *vm_cpu_handle(lua_State *L, const vm_state *state, int index) {
    const vm_handle *handle = vm_handle_at(L, state, index);
    return handle && handle->tensor && wn_device_of(handle->tensor) == WN_CPU &&
                   !wn_is_lazy(handle->tensor) && !wn_is_strict(state->cx) && !state->is_tracking
               ? handle
               : NULL;
}

/* A tensor result on its way. */
typedef struct vm_pending {
    vm_state *state;
    int64_t bytes_before;
    vm_handle *handle;
} vm_pending;

/* Pushes the result's userdata. That may run finalizers, so read the arguments' tensors only afterwards: the
 * engine refuses one that has become NULL. */
static inline vm_pending vm_expect_result(lua_State *L, vm_state *state) {
    int64_t bytes_before = vm_pressure_relieve(L, state);
    return (vm_pending){state, bytes_before, vm_handle_new(L, state)};
}

/* Takes over x. False, with the userdata popped, if x is NULL or must become a Lua value. */
static inline bool vm_deliver(lua_State *L, vm_pending result, wn_tensor *x) {
    if (x && wn_ndim(x) > 0 && vm_handle_fill(result.state, result.handle, x)) {
        vm_pressure_note(result.state, result.bytes_before);
        return true;
    }
    wn_release(x);
    lua_pop(L, 1);
    return false;
}

#endif

/* Pushing results. The call holds a tensor until its userdata exists, since making that may raise. */
#include <lauxlib.h>

#include "frame.h"
#include "grad.h"
#include "internal/grad.h"

void vm_push_scalar(lua_State *L, wn_scalar value) {
    if (value.dtype == WN_BOOL) {
        lua_pushboolean(L, value.integer != 0);
    } else if (value.dtype == WN_INT64) {
        lua_pushinteger(L, value.integer);
    } else {
        lua_pushnumber(L, value.real);
    }
}

int vm_result_scalar(vm_call *call, wn_scalar value) {
    vm_push_scalar(call->L, value);
    return 1;
}

int vm_result_tensor(vm_call *call, wn_tensor *x) {
    vm_state *state = vm_frame_of(call)->state;
    size_t held_before = state->held_count;
    vm_hold(call, x);
    if (state->is_tracking) vm_check_tracked(call, x);
    if (!vm_handle_fill(state, vm_handle_new(call->L, state), x)) vm_out_of_memory(call);
    /* A finalizer that ran out of memory meanwhile has left what it held above x. */
    vm_state_unwind(state, held_before + 1);
    state->held_count = held_before;
    return 1;
}

static int as_value(vm_call *call, wn_tensor *x) {
    wn_scalar value;
    bool has_value = wn_item(call->cx, x, &value);
    wn_release(x);
    vm_check(call, has_value);
    return vm_result_scalar(call, value);
}

static int tracked_or_plain(vm_call *call, wn_tensor *x) {
    if (wn_has_gradient(call->cx, x)) return vm_result_tracked(call, x);
    vm_check_tracked(call, vm_hold(call, x));
    return as_value(call, wn_retain(x));
}

int vm_result(vm_call *call, wn_tensor *x) {
    if (!x || wn_ndim(x) > 0 || vm_frame_of(call)->state->composed) return vm_result_tensor(call, x);
    if (vm_frame_of(call)->state->is_tracking) return tracked_or_plain(call, x);
    return as_value(call, x);
}

int vm_results(vm_call *call, int count, wn_tensor *const *tensors) {
    vm_hold_all(call, count, tensors);
    for (int i = 0; i < count; i++) vm_check(call, tensors[i] != NULL);
    if (!lua_checkstack(call->L, count + 2)) vm_out_of_memory(call);
    for (int i = 0; i < count; i++) vm_result(call, wn_retain(tensors[i]));
    return count;
}

int vm_result_self(vm_call *call, bool succeeded) {
    vm_check(call, succeeded);
    lua_pushvalue(call->L, 1);
    return 1;
}

int vm_result_integers(vm_call *call, int count, const int64_t *values) {
    lua_createtable(call->L, count, 0);
    for (int i = 0; i < count; i++) {
        lua_pushinteger(call->L, values[i]);
        lua_rawseti(call->L, -2, i + 1);
    }
    return 1;
}

/* Tapes in Lua. lua/winnow/grad.lua makes the public functions out of the private ones here. */
#include "grad.h"

#include <lauxlib.h>

#include "composed.h"
#include "frame.h"
#include "internal/grad.h"
#include "lazy.h"
#include "module.h"

#define TAPE_TYPE "winnow.tape"

/* An expression needs no note: whatever evaluates one records it. */
void vm_note_read(vm_call *call, const wn_tensor *x) {
    vm_frame *frame = vm_frame_of(call);
    if (!(frame->signature->flags & VM_COMPOSED) && !wn_is_lazy(x))
        frame->reads_tracked |= wn_has_gradient(call->cx, x);
}

void vm_check_tracked(vm_call *call, const wn_tensor *x) {
    if (vm_frame_of(call)->reads_tracked && wn_loses_gradient(call->cx, x))
        vm_error(call, "has no gradient, but an argument is tracked; detach() it to treat it as a constant");
}

void vm_refuse_tracked(vm_call *call, int slot, const wn_tensor *x) {
    if (!wn_has_gradient(call->cx, x)) return;
    vm_error(call,
             "%s is tracked, and its gradient would be lost here; detach() it to treat it as a constant",
             vm_slot_name(call, slot));
}

int vm_result_tracked(vm_call *call, wn_tensor *x) {
    return vm_result_tensor(call, wn_as_number(call->cx, vm_stored(call, vm_hold(call, x))));
}

/* x:detach() */
static int detach(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    vm_frame_of(call)->reads_tracked = false;
    return (wn_stands_for_number(x) ? vm_result : vm_result_tensor)(call, wn_detach(call->cx, x));
}

/* The private functions take the public one's name first, for messages. */
static void set_label(vm_call *call) {
    static const char *const names[] = {"grad", "value_and_grad", "vjp", "step", "clip_grad_norm_", NULL};
    wn_set_label(call->cx, names[vm_choice(call, 1, names)]);
}

static int free_tape(lua_State *L) {
    wn_tape **tape = luaL_checkudata(L, 1, TAPE_TYPE);
    wn_tape_free(*tape);
    *tape = NULL;
    return 0;
}

/* An error is raised again once the stack has unwound, so the interpreter finds its traceback in the
 * registry, under the function that raises it: the upvalue. */
static int keep_traceback(lua_State *L) {
    lua_pushvalue(L, lua_upvalueindex(1));
    luaL_traceback(L, L, "", 1);
    lua_rawset(L, LUA_REGISTRYINDEX);
    return 1;
}

/* private.record(label, body) calls the body, which cannot yield, and gives the tape of what it did */
static int record(vm_call *call) {
    lua_State *L = call->L;
    vm_frame *frame = vm_frame_of(call);
    set_label(call);
    lua_Debug self;
    lua_getstack(L, 0, &self);
    lua_getinfo(L, "f", &self);
    lua_pushcclosure(L, keep_traceback, 1);
    int handler = lua_gettop(L);
    wn_tape **tape = (wn_tape **)lua_newuserdatauv(L, sizeof(wn_tape *), 0);
    *tape = NULL;
    luaL_setmetatable(L, TAPE_TYPE);
    *tape = wn_tape_begin(call->cx);
    vm_check(call, *tape != NULL);
    frame->may_retry = false;
    frame->state->is_tracking = true;
    lua_pushvalue(L, 2);
    int status = lua_pcall(L, 0, 0, handler);
    frame->state->is_tracking = false;
    wn_tape_end(call->cx);
    if (status == LUA_OK) return 1;
    wn_tape_free(*tape);
    *tape = NULL;
    vm_leave(frame);
    return lua_error(L);
}

/* private.track(label, x) and private.add_result(label, x) */
static int track(vm_call *call) {
    set_label(call);
    const wn_tensor *x = vm_tensor(call, 2);
    vm_frame *frame = vm_frame_of(call);
    if (!frame->state->is_tracking) vm_error(call, "no function is being differentiated");
    frame->reads_tracked = false;
    /* A second try would count it twice. */
    frame->may_retry = false;
    return vm_result_tensor(call, (call->data ? wn_track : wn_tape_add_result)(call->cx, x));
}

/* private.backward(label, tape, cotangents, keep) gives a list of the parameters' gradients. A result
 * whose cotangent is nil is left out. */
static int backward(vm_call *call) {
    set_label(call);
    wn_tape *const *tape = (wn_tape **)luaL_testudata(call->L, 2, TAPE_TYPE);
    if (!tape || !*tape) vm_expected(call, 2, "a tape");
    if (!lua_istable(call->L, 3)) vm_expected(call, 3, "a table");
    int64_t count = wn_result_count(*tape);
    const wn_tensor **cotangents = vm_scratch(call, (size_t)count, sizeof(const wn_tensor *));
    for (int64_t r = 0; r < count; r++) {
        if (lua_rawgeti(call->L, 3, r + 1) != LUA_TNIL) cotangents[r] = vm_operand(call, lua_gettop(call->L));
        lua_pop(call->L, 1);
    }
    bool keep = vm_boolean(call, 4);
    /* What has been freed cannot be run again. */
    vm_frame_of(call)->may_retry &= keep;
    vm_check(call, wn_backward(call->cx, *tape, cotangents, keep));
    lua_newtable(call->L);
    for (int64_t p = 0; p < wn_parameter_count(*tape); p++) {
        vm_result_tensor(call, wn_take_gradient(call->cx, *tape, p));
        lua_rawseti(call->L, -2, p + 1);
    }
    return 1;
}

/* private.trained_part(label, x) gives what an optimiser writes, which is writable, and its storage's
 * identity */
static int trained_part(vm_call *call) {
    set_label(call);
    const wn_tensor *x = vm_as_given(call, 2);
    vm_result_tensor(call, wn_trained_part(call->cx, x));
    lua_pushlightuserdata(call->L, wn_storage_identity(x));
    return 2;
}

/* A tracked tensor with no dimensions compares as the number that it would have been. */
static double compared(vm_call *call, int slot) {
    if (lua_type(call->L, slot) == LUA_TNUMBER) return lua_tonumber(call->L, slot);
    const wn_tensor *x = vm_tensor_at(call, slot);
    if (!x || wn_ndim(x) > 0 || !(wn_stands_for_number(x) || wn_has_gradient(call->cx, x)))
        vm_error(call, "Lua turns <, <=, > and >= into one boolean; for a mask use x:lt(y), le, gt or ge");
    wn_scalar value;
    vm_check(call, wn_item(call->cx, x, &value));
    return value.real;
}

/* x < y, and x <= y */
static int compare(vm_call *call) {
    double left = compared(call, 1), right = compared(call, 2);
    return vm_result_scalar(call, wn_boolean(call->data ? left <= right : left < right));
}

void vm_open_grad(vm_module *module) {
    static const vm_function functions[] = {
        {"detach", "input", detach, VM_LAZY, 0},
        {"__lt", "left, right", compare, 0, false},
        {"__le", "left, right", compare, 0, true},
        {"private.record", "label, body", record, 0, 0},
        {"private.track", "label, params", track, 0, true},
        {"private.add_result", "label, result", track, 0, false},
        {"private.backward", "label, tape, cotangents, keep", backward, 0, 0},
        {"private.trained_part", "label, params", trained_part, 0, 0},
        {0},
    };
    static const char optim[] = "winnow.composed.optim", tree[] = "winnow.composed.tree";
    static const char of_adam[] = "*lr: number, *betas: any, *eps: number, *weight_decay: number";
    static const vm_composed composed[] = {
        {optim, "optim.sgd", "*lr: number, *momentum: number, *weight_decay: number", 0},
        {optim, "optim.adam", of_adam, 0},
        {optim, "optim.adamw", of_adam, 0},
        {optim, "optim.clip_grad_norm_", "grads{}: any, max_norm: number", 0},
        {tree, "tree.flatten", "params{}: any", 0},
        {tree, "tree.unflatten", "flat{}: any", 0},
        {0},
    };
    vm_register_all(module, functions);
    vm_register_composed(module, composed);
    luaL_newmetatable(module->L, TAPE_TYPE);
    luaL_setfuncs(module->L, (const luaL_Reg[]){{"__gc", free_tape}, {"__close", free_tape}, {0}}, 0);
    lua_pop(module->L, 1);
}

/* Runs a binding. What a call holds is on the state's stack, not C's, so no error can lose it. */
#include <lauxlib.h>
#include <stdlib.h>

#include "collector.h"
#include "frame.h"
#include "internal/attempt.h"
#include "internal/grad.h"

static void set_label(vm_state *state, const char *label) {
    state->label = label;
    wn_set_label(state->cx, label);
}

/* When Lua itself runs out of memory it jumps past vm_leave. Calls nest only inside a finalizer, where the
 * collector does not count as running: anywhere else, whatever is still held was abandoned. */
static void release_abandoned(lua_State *L, vm_state *state) {
    if (state->held_count == 0 || lua_gc(L, LUA_GCISRUNNING) != 1) return;
    vm_state_unwind(state, 0);
    set_label(state, NULL);
}

/* vm_raise comes back here the first time that memory runs out, unless the call has written. */
static int run_body(vm_frame *frame) {
    lua_State *L = frame->call.L;
    frame->may_retry = true;
    frame->tape_length = frame->state->is_tracking ? wn_tape_length(frame->call.cx) : 0;
    frame->attempt = wn_begin_attempt(frame->call.cx);
    if (_setjmp(frame->retry)) {
        frame->may_retry = false;
        vm_state_unwind(frame->state, frame->held_before);
        wn_tape_rewind(frame->call.cx, frame->tape_length);
        lua_settop(L, frame->signature->count + frame->extra_count);
        vm_collect(L, frame->state);
        wn_empty_cache();
    }
    return frame->signature->body(&frame->call);
}

/* Whether each parameter has its argument by position, as in most calls. */
static bool is_arranged(lua_State *L, const vm_signature *signature) {
    int count = signature->count;
    if (signature->positional != count || lua_gettop(L) != count) return false;
    return !signature->takes_keywords || count == 0 || lua_type(L, count) != LUA_TTABLE;
}

int vm_dispatch(lua_State *L, vm_state *state, const vm_signature *signature) {
    if (!state->cx) return luaL_error(L, "%s: this Lua state is closing", signature->label);
    release_abandoned(L, state);
    int64_t bytes_before = vm_pressure_relieve(L, state);

    vm_frame frame; /* set field by field, to spare clearing the jump buffer */
    frame.call = (vm_call){L, state->cx, signature->data};
    frame.state = state;
    frame.signature = signature;
    frame.extra_count = 0;
    frame.held_before = state->held_count;
    frame.label_before = state->label;
    frame.may_retry = frame.reads_tracked = false;
    set_label(state, state->composed ? state->composed : signature->label);

    if (!is_arranged(L, signature)) vm_arrange_arguments(&frame);
    int results = run_body(&frame);
    vm_leave(&frame);
    vm_pressure_note(state, bytes_before);
    return results;
}

void vm_leave(vm_frame *frame) {
    vm_state_unwind(frame->state, frame->held_before);
    set_label(frame->state, frame->label_before);
}

void vm_defer(vm_call *call, void (*release)(void *object), void *object) {
    if (vm_state_hold(vm_frame_of(call)->state, release, object)) return;
    release(object);
    vm_out_of_memory(call);
}

static void release_tensor(void *x) {
    wn_release(x);
}

wn_tensor *vm_hold(vm_call *call, wn_tensor *x) {
    if (!x) vm_raise(call);
    vm_defer(call, release_tensor, x);
    return x;
}

void vm_hold_all(vm_call *call, int count, wn_tensor *const *tensors) {
    vm_state *state = vm_frame_of(call)->state;
    for (int i = 0; i < count; i++) {
        if (vm_state_hold(state, release_tensor, tensors[i])) continue;
        while (i < count) wn_release(tensors[i++]);
        vm_out_of_memory(call);
    }
}

void *vm_scratch(vm_call *call, size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory) vm_out_of_memory(call);
    vm_defer(call, free, memory);
    return memory;
}

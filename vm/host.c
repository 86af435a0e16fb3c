/* winnow_lua.h. Whatever may raise runs in a protected call, since the host may not be in one. */
#include "winnow_lua.h"

#include <lauxlib.h>

#include "collector.h"
#include "handle.h"
#include "module.h"

enum {
    /* Slots for a protected call and its argument, or for a look at the registry or a metatable. */
    WORKING_SLOTS = 3,
    /* A few microseconds of Lua code. */
    INSTRUCTIONS_PER_POLL = 1000
};

static vm_state *open_state(lua_State *L) {
    return lua_checkstack(L, WORKING_SLOTS) ? vm_state_of(L) : NULL;
}

wn_context *wn_lua_context(lua_State *L) {
    const vm_state *state = open_state(L);
    return state ? state->cx : NULL;
}

static int require_module(lua_State *L) {
    if (lua_getglobal(L, "setmetatable") == LUA_TNIL)
        return luaL_error(L, "winnow: open Lua's libraries first, as luaL_openlibs does");
    luaopen_winnow(L);
    if (!vm_state_of(L)) return luaL_error(L, "winnow: this Lua state is closing");
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_pushvalue(L, -2);
    lua_setfield(L, -2, "winnow");
    lua_pop(L, 1);
    return 1;
}

wn_context *wn_lua_open(lua_State *L) {
    lua_pushcfunction(L, require_module);
    return lua_pcall(L, 0, 1, 0) == LUA_OK ? wn_lua_context(L) : NULL;
}

static int push_empty_handle(lua_State *L) {
    vm_state *state = lua_touserdata(L, 1);
    vm_require_finalizers(L, state);
    vm_handle_new(L, state);
    return 1;
}

static bool push_handle(lua_State *L, vm_state *state, wn_tensor *x) {
    vm_pressure_admit(L, state, wn_storage_bytes(x) + wn_index_bytes(x));
    lua_pushcfunction(L, push_empty_handle);
    lua_pushlightuserdata(L, state);
    if (lua_pcall(L, 1, 1, 0) == LUA_OK && vm_handle_fill(state, lua_touserdata(L, -1), x)) return true;
    lua_pop(L, 1);
    return wn_fail(state->cx, WN_ERROR_MEMORY, "out of memory");
}

bool wn_lua_push(lua_State *L, wn_tensor *x) {
    vm_state *state = open_state(L);
    if (state && x && push_handle(L, state, x)) return true;
    wn_release(x);
    return false;
}

static const vm_handle *handle_at(lua_State *L, int index) {
    const vm_state *state = open_state(L);
    return state ? vm_handle_at(L, state, index) : NULL;
}

wn_tensor *wn_lua_test(lua_State *L, int index) {
    const vm_handle *handle = handle_at(L, index);
    if (!handle || !handle->tensor || !wn_is_lazy(handle->tensor)) return handle ? handle->tensor : NULL;
    wn_context *cx = wn_lua_context(L);
    wn_tensor *values = wn_clone(cx, handle->tensor), *x = wn_read_only(cx, values);
    wn_release(values);
    index = lua_absindex(L, index);
    if (!wn_lua_push(L, x)) return NULL;
    lua_replace(L, index);
    return x;
}

wn_tensor *wn_lua_check(lua_State *L, int argument) {
    wn_tensor *x = wn_lua_test(L, argument);
    const vm_handle *handle = x ? NULL : handle_at(L, argument);
    if (handle)
        luaL_argerror(L, argument,
                      handle->tensor ? wn_last_error(wn_lua_context(L)) : "the tensor has been closed");
    luaL_argexpected(L, x, argument, "tensor");
    return x;
}

/* The hook stays in place because setting one from another thread is a race, and would miss coroutines.
 * Once interrupted it fires at every instruction, so that the code after a pcall fails too. */
static void poll_interrupt(lua_State *L, lua_Debug *event) {
    (void)event;
    const wn_context *cx = wn_lua_context(L);
    bool interrupted = cx && wn_is_interrupted(cx);
    int period = interrupted ? 1 : INSTRUCTIONS_PER_POLL;
    if (lua_gethookcount(L) != period) lua_sethook(L, poll_interrupt, LUA_MASKCOUNT, period);
    if (!interrupted) return;
    luaL_where(L, 0);
    lua_pushliteral(L, "interrupted");
    lua_concat(L, 2);
    lua_error(L);
}

void wn_lua_set_interruptible(lua_State *L, bool interruptible) {
    if (interruptible) {
        lua_sethook(L, poll_interrupt, LUA_MASKCOUNT, INSTRUCTIONS_PER_POLL);
    } else if (lua_gethook(L) == poll_interrupt) {
        lua_sethook(L, NULL, 0, 0);
    }
}

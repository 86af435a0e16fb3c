/* The life of a vm_state, and its stack of things that running calls own. */
#include "state.h"

#include <lauxlib.h>
#include <stdlib.h>

#include "handle.h"
#include "module.h"

static int close_state(lua_State *L) {
    vm_state *state = lua_touserdata(L, 1);
    if (state->reclaimer) *state->reclaimer = (vm_reclaimer){0};
    vm_state_unwind(state, 0);
    for (size_t i = 0; i < state->record_count; i++) wn_release(state->records[i].tensor);
    free(state->records);
    free(state->held);
    if (state->cx) wn_context_free(state->cx);
    *state = (vm_state){.is_closed = true};
    return 0;
}

/* The registry keeps the state from its birth, for every attempt to open the module. If a failed attempt left
 * it as garbage, Lua might have no memory to call its finalizer. */
static vm_state *push_only_state(lua_State *L) {
    static const char key = 0;
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &key) == LUA_TUSERDATA) return lua_touserdata(L, -1);
    lua_pop(L, 1);
    vm_state *state = lua_newuserdatauv(L, sizeof *state, 1);
    *state = (vm_state){.metatable_ref = LUA_NOREF, .shape_metatable_ref = LUA_NOREF};
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, close_state);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &key);
    return state;
}

vm_state *vm_state_open(lua_State *L) {
    vm_state *state = push_only_state(L);
    if (state->is_closed) luaL_error(L, "winnow: this Lua state is closing");
    if (!state->cx && !(state->cx = wn_context_new())) luaL_error(L, "winnow: out of memory");
    state->label = NULL;
    wn_set_label(state->cx, NULL);
    luaL_unref(L, LUA_REGISTRYINDEX, state->metatable_ref);
    luaL_unref(L, LUA_REGISTRYINDEX, state->shape_metatable_ref);
    state->metatable_ref = state->shape_metatable_ref = LUA_NOREF;
    lua_newtable(L);
    lua_setiuservalue(L, -2, 1);
    return state;
}

vm_state *vm_state_of(lua_State *L) {
    lua_getfield(L, LUA_REGISTRYINDEX, VM_STATE_KEY);
    vm_state *state = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return state && state->cx ? state : NULL;
}

bool vm_state_grow_held(vm_state *state) {
    size_t capacity = state->held_capacity ? 2 * state->held_capacity : 32;
    vm_held *held = realloc(state->held, capacity * sizeof *held);
    if (!held) return false;
    state->held = held;
    state->held_capacity = capacity;
    return true;
}

/* A shape is an ordinary list whose metatable adds negative positions and a way to print. */
#include "shape.h"

#include <lauxlib.h>

#include "module.h"

/* Runs only for a key that the list lacks. */
static int from_the_end(lua_State *L) {
    lua_Integer position = lua_type(L, 2) == LUA_TNUMBER ? lua_tointeger(L, 2) : 0;
    if (position >= 0) return 0;
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_rawgeti(L, 1, (lua_Integer)lua_rawlen(L, 1) + 1 + position);
    return 1;
}

static int shape_text(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    luaL_addchar(&text, '[');
    for (lua_Integer i = 1; i <= (lua_Integer)lua_rawlen(L, 1); i++) {
        if (i > 1) luaL_addstring(&text, ", ");
        lua_rawgeti(L, 1, i);
        luaL_tolstring(L, -1, NULL);
        lua_remove(L, -2);
        luaL_addvalue(&text);
    }
    luaL_addchar(&text, ']');
    luaL_pushresult(&text);
    return 1;
}

void vm_open_shapes(vm_module *module) {
    static const luaL_Reg metamethods[] = {
        {"__index", from_the_end}, {"__tostring", shape_text}, {NULL, NULL}};
    luaL_newlib(module->L, metamethods);
    module->state->shape_metatable_ref = luaL_ref(module->L, LUA_REGISTRYINDEX);
}

int vm_push_shape(lua_State *L, const vm_state *state, const wn_tensor *x) {
    /* Making the table may run a finalizer that closes x. */
    int ndim = wn_ndim(x);
    int64_t sizes[WN_MAX_DIMS];
    const int64_t *shape = wn_shape(x);
    for (int dim = 0; dim < ndim; dim++) sizes[dim] = shape[dim];
    lua_createtable(L, ndim, 0);
    for (int dim = 0; dim < ndim; dim++) {
        lua_pushinteger(L, sizes[dim]);
        lua_rawseti(L, -2, dim + 1);
    }
    lua_rawgeti(L, LUA_REGISTRYINDEX, state->shape_metatable_ref);
    lua_setmetatable(L, -2);
    return 1;
}

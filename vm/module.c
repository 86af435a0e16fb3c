/* Opens the module, once per Lua state: requiring it again gives the same table and the same tensors. */
#include "module.h"

#include <lauxlib.h>
#include <string.h>

#include "composed.h"
#include "json.h"

static void (*const topics[])(vm_module *) = {
    vm_open_indexing, vm_open_tensor,   vm_open_views,       vm_open_selection, vm_open_writes,
    vm_open_system,   vm_open_create,   vm_open_elementwise, vm_open_reduce,    vm_open_order,
    vm_open_matmul,   vm_open_codebook, vm_open_files,       vm_open_json,      vm_open_layers,
    vm_open_packed,   vm_open_private,  vm_open_guards,
};

static int require_embedded(lua_State *L);

/* A loader, as `require` calls one. The file gets its name and require_embedded. */
static int run_embedded(lua_State *L) {
    const char *name = luaL_checkstring(L, 1);
    const vm_embedded_file *file = vm_embedded_files;
    while (file->name && strcmp(file->name, name) != 0) file++;
    if (!file->name) return luaL_error(L, "winnow has no part named %s", name);
    const char *chunk_name = lua_pushfstring(L, VM_CHUNK_PREFIX "%s", name);
    if (luaL_loadbufferx(L, (const char *)file->text, file->size, chunk_name, "t") != LUA_OK)
        return lua_error(L);
    lua_pushvalue(L, 1);
    lua_pushcfunction(L, require_embedded);
    lua_call(L, 2, 1);
    return 1;
}

void vm_push_part(lua_State *L, const char *name) {
    luaL_requiref(L, name, run_embedded, false);
}

/* `require` for embedded files, which works in a host that left out the package library. */
static int require_embedded(lua_State *L) {
    vm_push_part(L, luaL_checkstring(L, 1));
    return 1;
}

static void preload_embedded(lua_State *L) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    for (const vm_embedded_file *file = vm_embedded_files; file->name; file++) {
        lua_pushcfunction(L, run_embedded);
        lua_setfield(L, -2, file->name);
    }
    lua_pop(L, 1);
}

/* lua/winnow/init.lua returns the function that adds what is written in Lua. */
static void add_lua_parts(const vm_module *module) {
    lua_State *L = module->L;
    preload_embedded(L);
    lua_pushcfunction(L, run_embedded);
    lua_pushliteral(L, "winnow.init");
    lua_call(L, 1, 1);
    lua_pushvalue(L, module->functions);
    lua_pushvalue(L, module->members);
    lua_pushvalue(L, module->metatable);
    lua_pushcfunction(L, require_embedded);
    lua_call(L, 4, 0);
}

static int push_table(lua_State *L, int size) {
    lua_createtable(L, 0, size);
    return lua_gettop(L);
}

/* The registry keeps the metatable, and its metamethods keep the state. */
static int push_metatable(lua_State *L, vm_state *state) {
    int metatable = push_table(L, 32);
    lua_pushliteral(L, "tensor");
    lua_setfield(L, metatable, "__name");
    lua_pushliteral(L, "tensor");
    lua_setfield(L, metatable, "__metatable");
    lua_pushvalue(L, metatable);
    state->metatable_ref = luaL_ref(L, LUA_REGISTRYINDEX);
    return metatable;
}

static void publish(lua_State *L, int index, const char *key) {
    lua_pushvalue(L, index);
    lua_setfield(L, LUA_REGISTRYINDEX, key);
}

int luaopen_winnow(lua_State *L) {
    enum { ROOM_FOR_NAMES = 1024 }; /* mostly spare, so that few names collide */
    luaL_checkversion(L);
    if (lua_getfield(L, LUA_REGISTRYINDEX, VM_MODULE_KEY) == LUA_TTABLE) return 1;

    vm_module module = {.L = L, .state = vm_state_open(L)};
    module.state_index = lua_gettop(L);
    if (!wn_check_environment(module.state->cx)) return luaL_error(L, "%s", wn_last_error(module.state->cx));
    /* Those of an attempt that failed would keep all its functions alive. */
    lua_pushnil(L);
    lua_setfield(L, LUA_REGISTRYINDEX, VM_SIGNATURES_KEY);
    lua_getiuservalue(L, module.state_index, 1);
    module.anchors = lua_gettop(L);
    module.members = push_table(L, ROOM_FOR_NAMES);
    module.metatable = push_metatable(L, module.state);
    module.functions = push_table(L, ROOM_FOR_NAMES);
    for (size_t i = 0; i < sizeof topics / sizeof *topics; i++) topics[i](&module);
    add_lua_parts(&module);

    publish(L, module.state_index, VM_STATE_KEY);
    publish(L, module.members, VM_MEMBERS_KEY);
    publish(L, module.functions, VM_MODULE_KEY);
    return 1;
}

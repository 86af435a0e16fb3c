/* Read-only views and strict mode. The module's own Lua code is written for live views, so it is exempt. */
#include "guards.h"

#include <lauxlib.h>
#include <string.h>

#include "frame.h"
#include "internal/strict.h"
#include "module.h"

/* In the registry: each "file:line" by its number, and each number by its text. */
#define LINES_KEY "winnow.lines"

static bool is_users_strict_call(vm_call *call, lua_Debug *caller) {
    if (!wn_is_strict(call->cx)) return false;
    for (int level = 1; lua_getstack(call->L, level, caller); level++) {
        lua_getinfo(call->L, "Sl", caller);
        if (caller->currentline > 0)
            return strncmp(caller->source, VM_CHUNK_PREFIX, strlen(VM_CHUNK_PREFIX)) != 0;
    }
    return false;
}

static int64_t number_line(lua_State *L, const lua_Debug *caller) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LINES_KEY);
    int lines = lua_gettop(L);
    lua_pushfstring(L, "%s:%d", caller->short_src, caller->currentline);
    lua_pushvalue(L, -1);
    int64_t number = lua_rawget(L, lines) ? lua_tointeger(L, -1) : (int64_t)lua_rawlen(L, lines) + 1;
    lua_pushvalue(L, lines + 1);
    lua_rawseti(L, lines, number);
    lua_settop(L, lines + 1);
    lua_pushinteger(L, number);
    lua_rawset(L, lines);
    lua_pop(L, 1);
    return number;
}

/* An integer tensor with no dimensions acts as a position does, in PyTorch too. */
static bool is_advanced(const wn_key *key) {
    return key->kind == WN_KEY_TENSOR && (wn_ndim(key->tensor) > 0 || wn_dtype_of(key->tensor) == WN_BOOL);
}

void vm_mark_as_copy(vm_call *call, wn_tensor *view) {
    lua_Debug caller;
    if (is_users_strict_call(call, &caller)) wn_mark_would_be_copy(view, number_line(call->L, &caller));
}

void vm_mark_would_be_copy(vm_call *call, wn_tensor *view, int count, const wn_key *keys) {
    while (count > 0 && !is_advanced(&keys[count - 1])) count--;
    if (count > 0) vm_mark_as_copy(call, view);
}

wn_tensor *vm_as_alias(const wn_tensor *x, wn_tensor *result) {
    int64_t line = wn_would_be_copy_line(x);
    if (line && result && !wn_would_be_copy_line(result)) wn_mark_would_be_copy(result, line);
    return result;
}

static const char *line_text(lua_State *L, int64_t line) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LINES_KEY);
    return lua_rawgeti(L, -1, line) == LUA_TSTRING ? lua_tostring(L, -1) : "another state";
}

/* A write's target is its first argument, or swap's second. */
const char *vm_line_of_target(vm_call *call) {
    for (int slot = 1; slot <= 2 && wn_is_strict(call->cx); slot++) {
        const vm_handle *x = vm_handle_at(call->L, vm_frame_of(call)->state, slot);
        int64_t line = x && x->tensor ? wn_would_be_copy_line(x->tensor) : 0;
        if (line) return line_text(call->L, line);
    }
    return NULL;
}

void vm_refuse_stale(vm_call *call, int slot, const wn_tensor *x) {
    int64_t line;
    vm_check(call, wn_find_stale_line(call->cx, x, &line));
    if (!line) return;
    const char *where = line_text(call->L, line);
    vm_error(
        call,
        "strict mode: %s reads the live view made at %s, whose elements have since been overwritten; PyTorch "
        "would have copied them there, so add :clone() to that line",
        vm_slot_name(call, slot), where);
}

void vm_refuse_boolean(vm_call *call, int slot) {
    lua_Debug caller;
    if (!lua_isboolean(call->L, slot) || !is_users_strict_call(call, &caller)) return;
    vm_error(
        call,
        "strict mode: %s is the Lua boolean %s, as y == 1 gives; for a mask use y:eq(1) or y:ne(1), and for "
        "a constant wn.tensor(%s)",
        vm_slot_name(call, slot), vm_describe(call, slot).text, vm_describe(call, slot).text);
}

void vm_refuse_start_at_zero(vm_call *call) {
    lua_Debug caller;
    if (!is_users_strict_call(call, &caller)) return;
    vm_error(call, "strict mode: a range starts at 0, but positions start at 1 and both ends are included; "
                   "Python's a:b is {a + 1, b}, and 0:-1 is {1, -2}");
}

/* x:read_only() */
static int read_only(vm_call *call) {
    return vm_result_tensor(call, wn_read_only(call->cx, vm_tensor(call, 1)));
}

/* wn.set_strict(strict) */
static int set_strict(vm_call *call) {
    wn_set_strict(call->cx, vm_boolean(call, 1));
    return 0;
}

/* wn.is_strict() */
static int is_strict(vm_call *call) {
    return vm_result_scalar(call, wn_boolean(wn_is_strict(call->cx)));
}

void vm_open_guards(vm_module *module) {
    static const vm_function functions[] = {
        {"read_only", "input", read_only, VM_PENDING, 0},
        {"set_strict", "strict", set_strict, 0, 0},
        {"is_strict", "", is_strict, 0, 0},
        {0},
    };
    vm_register_all(module, functions);
}

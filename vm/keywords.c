/* Matches a call's arguments to its parameters. Afterwards the stack is one slot per parameter, then the
 * further arguments of a variadic one. */
#include <string.h>

#include "frame.h"

enum { NAME_LIST_BYTES = 256 };

static bool is_variadic(const vm_signature *signature) {
    return signature->positional > 0 && signature->kinds[signature->positional - 1] == VM_VARIADIC;
}

/* A nil past the parameters is an absent table of keywords; among several sizes it is a mistake. */
static int count_arguments(lua_State *L, const vm_signature *signature) {
    int count = lua_gettop(L);
    if (count <= signature->positional || !lua_isnil(L, count)) return count;
    if (is_variadic(signature) && !lua_istable(L, signature->positional)) return count;
    while (count > signature->positional && lua_isnil(L, count)) count--;
    lua_settop(L, count);
    return count;
}

static bool is_keyword_table(lua_State *L, const vm_signature *signature, int index) {
    if (index == 0 || !signature->takes_keywords || !lua_istable(L, index)) return false;
    vm_parameter_kind kind = index <= signature->positional ? signature->kinds[index - 1] : VM_KEYWORD;
    if (kind == VM_ANY_TABLE) return false;
    lua_pushnil(L);
    if (!lua_next(L, index)) return kind == VM_OPTIONAL || kind == VM_KEYWORD;
    bool has_name = lua_type(L, -2) == LUA_TSTRING;
    lua_pop(L, 2);
    return has_name;
}

static _Noreturn void refuse_keyword(vm_frame *frame, int key) {
    vm_call *call = &frame->call;
    const vm_signature *signature = frame->signature;
    char allowed[NAME_LIST_BYTES] = "";
    for (int i = 0; i < signature->count; i++) {
        if (strcmp(signature->names[i], "input") != 0)
            vm_append_word(allowed, sizeof allowed, signature->names[i]);
    }
    if (lua_type(call->L, key) != LUA_TSTRING) {
        vm_error(call, "a keyword must be a name, not %s", vm_describe(call, key).text);
    }
    if (strcmp(lua_tostring(call->L, key), "requires_grad") == 0)
        vm_error(call,
                 "there is no requires_grad; use wn.grad(f) or wn.value_and_grad(f); see docs/gradients.md");
    vm_error(call, "unknown keyword \"%.40s\" (allowed: %s)", lua_tostring(call->L, key),
             *allowed ? allowed : "none");
}

static int keyword_slot(vm_frame *frame, int key) {
    lua_State *L = frame->call.L;
    if (lua_type(L, key) == LUA_TSTRING) {
        size_t length;
        const char *name = lua_tolstring(L, key, &length);
        for (int i = 0; i < frame->signature->count; i++) {
            if (strcmp(frame->signature->names[i], name) == 0 && strlen(name) == length) return i + 1;
        }
    }
    refuse_keyword(frame, key);
}

/* Pops the table of keywords. */
static void unpack_keywords(vm_frame *frame) {
    lua_State *L = frame->call.L;
    int table = lua_gettop(L);
    lua_pushnil(L);
    while (lua_next(L, table)) {
        int slot = keyword_slot(frame, table + 1);
        if (!lua_isnil(L, slot)) {
            vm_error(&frame->call, "%s is given both by position and by keyword",
                     frame->signature->names[slot - 1]);
        }
        lua_replace(L, slot);
    }
    lua_pop(L, 1);
}

static _Noreturn void refuse_surplus(vm_frame *frame, int given) {
    const vm_signature *signature = frame->signature;
    char positional[NAME_LIST_BYTES] = "", keywords[NAME_LIST_BYTES] = "";
    for (int i = 0; i < signature->count; i++) {
        vm_append_word(i < signature->positional ? positional : keywords, NAME_LIST_BYTES,
                       signature->names[i]);
    }
    vm_error(&frame->call, "too many arguments: got %d, but it takes %s%s%s", given,
             *positional ? positional : "none", *keywords ? " and, in a table of keywords, " : "", keywords);
}

static void check_required(vm_frame *frame, int given) {
    for (int slot = given + 1; slot <= frame->signature->required; slot++) {
        if (!lua_isnil(frame->call.L, slot)) continue;
        const char *name = frame->signature->names[slot - 1];
        if (strcmp(name, "input") == 0) vm_expected(&frame->call, slot, "a tensor");
        bool lacks_self =
            given > 0 && strcmp(frame->signature->names[0], "input") == 0 && !vm_is_tensor(&frame->call, 1);
        vm_error(&frame->call, "%s is missing%s", name, lacks_self ? " (call a method with a colon)" : "");
    }
}

void vm_arrange_arguments(vm_frame *frame) {
    lua_State *L = frame->call.L;
    const vm_signature *signature = frame->signature;
    int given = count_arguments(L, signature);
    bool has_keywords = is_keyword_table(L, signature, given);
    given -= has_keywords;
    if (given > signature->positional) {
        if (!is_variadic(signature)) refuse_surplus(frame, given);
        frame->extra_count = given - signature->positional;
        given = signature->positional;
    }
    int absent = signature->count - given;
    if (absent > 0) {
        /* Lua promises LUA_MINSTACK free slots, and a binding may count on half of them. */
        bool has_room = absent <= LUA_MINSTACK / 2 || lua_checkstack(L, absent + LUA_MINSTACK / 2);
        if (!has_room) vm_out_of_memory(&frame->call);
        lua_settop(L, signature->count + frame->extra_count + has_keywords);
        if (has_keywords || frame->extra_count > 0) lua_rotate(L, given + 1, absent);
    }
    if (has_keywords) unpack_keywords(frame);
    check_required(frame, given);
}

/* Raising: a message is the user's file and line, then the context's text. */
#include <lauxlib.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "frame.h"
#include "guards.h"
#include "internal/attempt.h"
#include "module.h"

enum { MESSAGE_BYTES = 1024, QUOTED_BYTES = 40 };

/* The nearest caller that is Lua code and not ours. */
static int user_level(lua_State *L) {
    lua_Debug caller;
    for (int level = 1; lua_getstack(L, level, &caller); level++) {
        lua_getinfo(L, "Sl", &caller);
        bool is_ours = strncmp(caller.source, VM_CHUNK_PREFIX, strlen(VM_CHUNK_PREFIX)) == 0;
        if (caller.currentline > 0 && !is_ours) return level;
    }
    return 0;
}

void vm_raise(vm_call *call) {
    vm_frame *frame = vm_frame_of(call);
    if (frame->may_retry && wn_last_status(call->cx) == WN_ERROR_MEMORY &&
        !wn_has_written_since(call->cx, frame->attempt))
        _longjmp(frame->retry, 1);
    lua_State *L = call->L;
    bool was_write = wn_last_status(call->cx) == WN_ERROR_READ_ONLY;
    vm_leave(frame);
    lua_settop(L, 2);
    lua_pushstring(L, wn_last_error(call->cx)); /* first, before a finalizer can replace the text */
    const char *made_at = was_write ? vm_line_of_target(call) : NULL;
    lua_settop(L, 3);
    if (made_at) lua_pushfstring(L, " (it was made at %s: add :clone() to that line)", made_at);
    luaL_where(L, user_level(L));
    lua_insert(L, 3);
    lua_concat(L, lua_gettop(L) - 2);
    lua_error(L);
    __builtin_unreachable();
}

void vm_error(vm_call *call, const char *format, ...) {
    char message[MESSAGE_BYTES];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    wn_fail(call->cx, WN_ERROR_ARGUMENT, "%s", message);
    vm_raise(call);
}

void vm_out_of_memory(vm_call *call) {
    wn_fail(call->cx, WN_ERROR_MEMORY, "out of memory");
    vm_raise(call);
}

const char *vm_slot_name(vm_call *call, int slot) {
    const vm_frame *frame = vm_frame_of(call);
    const vm_signature *signature = frame->signature;
    if (slot >= 1 && slot <= signature->count) return signature->names[slot - 1];
    if (slot > signature->count && slot <= signature->count + frame->extra_count) {
        return signature->names[signature->positional - 1];
    }
    return "an item";
}

static void describe_number(lua_State *L, int index, vm_phrase *phrase) {
    double real = lua_tonumber(L, index);
    if (lua_isinteger(L, index)) {
        snprintf(phrase->text, sizeof phrase->text, "%lld", (long long)lua_tointeger(L, index));
    } else if (isnan(real)) {
        snprintf(phrase->text, sizeof phrase->text, "nan");
    } else {
        snprintf(phrase->text, sizeof phrase->text, "%.14g", real);
        char *comma = strchr(phrase->text, ','); /* some locales' decimal point */
        if (comma) *comma = '.';
    }
}

vm_phrase vm_describe(vm_call *call, int index) {
    lua_State *L = call->L;
    vm_phrase phrase;
    int type = lua_type(L, index);
    if (type == LUA_TNUMBER) {
        describe_number(L, index, &phrase);
    } else if (type == LUA_TSTRING) {
        snprintf(phrase.text, sizeof phrase.text, "the string \"%.*s\"", QUOTED_BYTES,
                 lua_tostring(L, index));
    } else if (type == LUA_TBOOLEAN) {
        snprintf(phrase.text, sizeof phrase.text, "%s", lua_toboolean(L, index) ? "true" : "false");
    } else if (type <= LUA_TNIL) {
        snprintf(phrase.text, sizeof phrase.text, "nil");
    } else {
        const char *kind = vm_is_tensor(call, index) ? "tensor" : lua_typename(L, type);
        snprintf(phrase.text, sizeof phrase.text, "a %s", kind);
    }
    return phrase;
}

void vm_expected(vm_call *call, int slot, const char *what) {
    const char *name = vm_slot_name(call, slot);
    bool is_self = slot == 1 && strcmp(name, "input") == 0;
    const char *hint = "";
    if (is_self && lua_istable(call->L, slot)) {
        hint = " (wn.tensor makes one from a list)";
    } else if (is_self) {
        hint = " (call a method with a colon)";
    }
    vm_error(call, "%s must be %s, not %s%s", name, what, vm_describe(call, slot).text, hint);
}

void vm_append_word(char *list, size_t size, const char *word) {
    size_t used = strlen(list);
    snprintf(list + used, size - used, "%s%s", used ? ", " : "", word);
}

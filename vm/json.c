/* Lua values from JSON. The engine has finished with Jansson before any is made, so Lua may raise freely. */
#include "json.h"

#include <limits.h>
#include <stdlib.h>

#include "internal/json.h"

static const wn_json_item *push_value(vm_call *call, const wn_json_item *item);

static const wn_json_item *push_table(vm_call *call, const wn_json_item *item) {
    bool is_array = item->kind == WN_JSON_ARRAY;
    int64_t count = item->count;
    int room = count < INT_MAX ? (int)count : 0;
    lua_createtable(call->L, is_array ? room : 0, is_array ? 0 : room);
    item++;
    for (int64_t i = 1; i <= count; i++) {
        if (is_array) {
            lua_pushinteger(call->L, i);
        } else {
            item = push_value(call, item);
        }
        item = push_value(call, item);
        lua_rawset(call->L, -3);
    }
    return item;
}

/* Returns the item after the value's last. */
static const wn_json_item *push_value(vm_call *call, const wn_json_item *item) {
    if (!lua_checkstack(call->L, 2)) vm_error(call, "out of memory");
    switch (item->kind) {
    case WN_JSON_NULL: lua_pushnil(call->L); break;
    case WN_JSON_BOOLEAN: lua_pushboolean(call->L, item->count != 0); break;
    case WN_JSON_INTEGER: lua_pushinteger(call->L, item->count); break;
    case WN_JSON_REAL: lua_pushnumber(call->L, item->real); break;
    case WN_JSON_STRING:
        lua_pushlstring(call->L, (const char *)(item + 1), (size_t)item->count);
        return item + 2 + item->count / (int64_t)sizeof *item;
    case WN_JSON_ARRAY:
    case WN_JSON_OBJECT: return push_table(call, item);
    }
    return item + 1;
}

/* wn.parse_json(text) */
static int parse_json(vm_call *call) {
    const char *text = vm_string(call, 1);
    wn_json_item *items = wn_json_flatten(call->cx, text, lua_rawlen(call->L, 1));
    vm_check(call, items != NULL);
    vm_defer(call, free, items);
    push_value(call, items);
    return 1;
}

void vm_open_json(vm_module *module) {
    vm_register(module, &(vm_function){"parse_json", "text", parse_json, 0, 0});
}

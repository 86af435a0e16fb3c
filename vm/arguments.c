/* Readers of arguments. None converts a string, rounds a fraction or triggers a metamethod. */
#include <lauxlib.h>
#include <stdio.h>
#include <string.h>

#include "frame.h"
#include "grad.h"
#include "guards.h"
#include "internal/lazy.h"
#include "lazy.h"

enum { CHOICE_LIST_BYTES = 256 };

bool vm_is_tensor(vm_call *call, int slot) {
    return vm_handle_at(call->L, vm_frame_of(call)->state, slot) != NULL;
}

/* It is retained because a finalizer may close it during the call. */
static wn_tensor *held_at(vm_call *call, int slot) {
    const vm_handle *handle = vm_handle_at(call->L, vm_frame_of(call)->state, slot);
    if (!handle) return NULL;
    if (!handle->tensor)
        vm_error(call, "%s is a tensor that was released (by <close>)", vm_slot_name(call, slot));
    return vm_hold(call, wn_retain(handle->tensor));
}

wn_tensor *vm_tensor_at(vm_call *call, int slot) {
    wn_tensor *x = held_at(call, slot);
    if (x && wn_is_strict(call->cx)) vm_refuse_stale(call, slot, x);
    if (x && wn_is_lazy(x)) x = vm_expression(call, slot, x);
    if (x && vm_frame_of(call)->state->is_tracking) vm_note_read(call, x);
    return x;
}

const wn_tensor *vm_as_given(vm_call *call, int slot) {
    const wn_tensor *x = held_at(call, slot);
    if (!x) vm_expected(call, slot, "a tensor");
    return x;
}

const wn_tensor *vm_model(vm_call *call, int slot) {
    const wn_tensor *x = vm_as_given(call, slot);
    return wn_is_lazy(x) ? vm_hold(call, wn_resolve(call->cx, x)) : x;
}

wn_tensor *vm_tensor(vm_call *call, int slot) {
    wn_tensor *x = vm_tensor_at(call, slot);
    if (!x) vm_expected(call, slot, "a tensor");
    return x;
}

bool vm_to_scalar(lua_State *L, int index, wn_scalar *value) {
    int type = lua_type(L, index);
    if (type == LUA_TBOOLEAN) {
        *value = wn_boolean(lua_toboolean(L, index));
    } else if (type == LUA_TNUMBER) {
        *value =
            lua_isinteger(L, index) ? wn_integer(lua_tointeger(L, index)) : wn_real(lua_tonumber(L, index));
    }
    return type == LUA_TBOOLEAN || type == LUA_TNUMBER;
}

wn_tensor *vm_operand(vm_call *call, int slot) {
    wn_tensor *x = vm_tensor_at(call, slot);
    if (x) return x;
    wn_scalar value;
    if (!vm_to_scalar(call->L, slot, &value)) vm_expected(call, slot, "a tensor, a number or a boolean");
    return vm_hold(call, wn_number(call->cx, value));
}

wn_tensor *vm_source(vm_call *call, int slot, const wn_tensor *target) {
    if (!lua_istable(call->L, slot)) return vm_operand(call, slot);
    wn_dtype dtype = wn_dtype_of(target);
    return vm_hold(call, wn_to_device(call->cx, vm_nested_tensor(call, slot, &dtype), wn_device_of(target)));
}

int64_t vm_list_length(vm_call *call, int slot) {
    lua_State *L = call->L;
    if (!lua_istable(L, slot)) vm_expected(call, slot, "a list");
    int list = lua_absindex(L, slot);
    int64_t count = 0, last = 0;
    lua_pushnil(L);
    while (lua_next(L, list)) {
        int64_t key = lua_isinteger(L, -2) ? lua_tointeger(L, -2) : 0;
        if (key < 1)
            vm_error(call, "a list has %s as a key; keys must be 1 to n", vm_describe(call, -2).text);
        if (key > last) last = key;
        count++;
        lua_pop(L, 1);
    }
    if (count == last) return count;
    int64_t hole = 1;
    for (; lua_rawgeti(L, list, hole) != LUA_TNIL; hole++) lua_pop(L, 1);
    vm_error(call, "a list has a hole: item %lld is nil", (long long)hole);
}

/* It goes to the device of `like`, which may be NULL, and keeps its digits if that is float64. */
static wn_tensor *number_beside(vm_call *call, int slot, const wn_tensor *like) {
    wn_dtype wide = WN_FLOAT64;
    wn_tensor *x = vm_nested_tensor(call, slot, like && wn_dtype_of(like) == wide ? &wide : NULL);
    return like ? vm_hold(call, wn_to_device(call->cx, x, wn_device_of(like))) : x;
}

const wn_tensor *const *vm_tensors(vm_call *call, int slot, bool takes_numbers, int64_t *count) {
    lua_State *L = call->L;
    if (!lua_istable(L, slot)) vm_expected(call, slot, "a list of tensors");
    *count = vm_list_length(call, slot);
    const wn_tensor **tensors = vm_scratch(call, (size_t)*count, sizeof(const wn_tensor *)), *like = NULL;
    for (int64_t i = 1; i <= *count; i++) {
        lua_rawgeti(L, slot, i);
        tensors[i - 1] = vm_tensor_at(call, -1);
        if (tensors[i - 1] && (!like || wn_dtype_of(tensors[i - 1]) == WN_FLOAT64)) like = tensors[i - 1];
        if (!tensors[i - 1] && !(takes_numbers && lua_type(L, -1) == LUA_TNUMBER)) {
            vm_error(call, "item %lld of %s must be a tensor, not %s", (long long)i, vm_slot_name(call, slot),
                     vm_describe(call, -1).text);
        }
        lua_pop(L, 1);
    }
    for (int64_t i = 1; i <= *count; i++) {
        if (tensors[i - 1]) continue;
        lua_rawgeti(L, slot, i);
        tensors[i - 1] = number_beside(call, lua_gettop(L), like);
        lua_pop(L, 1);
    }
    return tensors;
}

int64_t vm_any_integer(vm_call *call, int slot) {
    int64_t value;
    if (!vm_to_integer(call->L, slot, &value)) vm_expected(call, slot, "an integer");
    return value;
}

static int64_t refuse_absent(vm_call *call, int slot, int64_t value) {
    if (value == WN_ABSENT)
        vm_error(call, "%s %lld is out of range", vm_slot_name(call, slot), (long long)value);
    return value;
}

int64_t vm_integer(vm_call *call, int slot) {
    return refuse_absent(call, slot, vm_any_integer(call, slot));
}

int64_t vm_integer_or(vm_call *call, int slot, int64_t fallback) {
    return vm_given(call, slot) ? vm_integer(call, slot) : fallback;
}

static wn_scalar only_element(vm_call *call, int slot, const wn_tensor *x) {
    if (wn_numel(x) != 1) {
        vm_error(call, "%s must have one element, not %lld", vm_slot_name(call, slot),
                 (long long)wn_numel(x));
    }
    wn_scalar value;
    vm_check(call, wn_item(call->cx, x, &value));
    return value;
}

int64_t vm_length(vm_call *call, int slot) {
    const wn_tensor *x = vm_tensor_at(call, slot);
    if (!x) return vm_integer_or(call, slot, WN_ABSENT);
    wn_scalar value = only_element(call, slot, x);
    if (value.dtype != WN_INT64) {
        vm_error(call, "%s must hold an integer, not %s", vm_slot_name(call, slot),
                 wn_dtype_name(wn_dtype_of(x)));
    }
    return refuse_absent(call, slot, value.integer);
}

double vm_real(vm_call *call, int slot) {
    if (lua_type(call->L, slot) != LUA_TNUMBER) vm_expected(call, slot, "a number");
    return lua_tonumber(call->L, slot);
}

double vm_real_or(vm_call *call, int slot, double fallback) {
    return vm_given(call, slot) ? vm_real(call, slot) : fallback;
}

wn_scalar vm_scalar(vm_call *call, int slot) {
    wn_scalar value;
    if (vm_to_scalar(call->L, slot, &value)) return value;
    const wn_tensor *x = vm_tensor_at(call, slot);
    if (!x) vm_expected(call, slot, "a number or a boolean");
    vm_refuse_tracked(call, slot, x);
    return only_element(call, slot, x);
}

bool vm_boolean(vm_call *call, int slot) {
    if (!lua_isboolean(call->L, slot)) vm_expected(call, slot, "true or false");
    return lua_toboolean(call->L, slot);
}

bool vm_boolean_or(vm_call *call, int slot, bool fallback) {
    return vm_given(call, slot) ? vm_boolean(call, slot) : fallback;
}

const char *vm_string(vm_call *call, int slot) {
    if (lua_type(call->L, slot) != LUA_TSTRING) vm_expected(call, slot, "a string");
    size_t length;
    const char *text = lua_tolstring(call->L, slot, &length);
    if (strlen(text) != length) vm_error(call, "%s has a zero byte in it", vm_slot_name(call, slot));
    if (slot >= 1 && slot <= vm_frame_of(call)->signature->count) return text;
    /* Nothing anchors a list's item once it is popped. */
    return memcpy(vm_scratch(call, length + 1, 1), text, length + 1);
}

int vm_choice(vm_call *call, int slot, const char *const *choices) {
    if (lua_type(call->L, slot) == LUA_TSTRING) {
        const char *text = vm_string(call, slot);
        for (int i = 0; choices[i]; i++) {
            if (strcmp(text, choices[i]) == 0) return i;
        }
    }
    char list[CHOICE_LIST_BYTES] = "";
    for (int i = 0; choices[i]; i++) vm_append_word(list, sizeof list, choices[i]);
    vm_error(call, "%s must be one of %s, not %s", vm_slot_name(call, slot), list,
             vm_describe(call, slot).text);
}

int vm_choice_or(vm_call *call, int slot, const char *const *choices, int fallback) {
    return vm_given(call, slot) ? vm_choice(call, slot, choices) : fallback;
}

wn_dtype vm_dtype(vm_call *call, int slot) {
    const char *names[WN_DTYPE_COUNT + 1] = {0};
    for (int i = 0; i < WN_DTYPE_COUNT; i++) names[i] = wn_dtype_name((wn_dtype)i);
    return (wn_dtype)vm_choice(call, slot, names);
}

wn_dtype vm_dtype_or(vm_call *call, int slot, wn_dtype fallback) {
    return vm_given(call, slot) ? vm_dtype(call, slot) : fallback;
}

wn_device vm_device_or(vm_call *call, int slot, wn_device fallback) {
    if (!vm_given(call, slot)) return fallback;
    const char *names[WN_DEVICE_COUNT + 1] = {0};
    for (int i = 0; i < WN_DEVICE_COUNT; i++) names[i] = wn_device_name((wn_device)i);
    return (wn_device)vm_choice(call, slot, names);
}

static int checked_count(vm_call *call, int slot, int64_t count) {
    if (count > WN_MAX_DIMS) {
        vm_error(call, "%s has %lld entries, but a tensor has at most %d dimensions",
                 vm_slot_name(call, slot), (long long)count, WN_MAX_DIMS);
    }
    return (int)count;
}

static void read_integer_list(vm_call *call, int slot, vm_integers *list) {
    list->count = checked_count(call, slot, vm_list_length(call, slot));
    for (int i = 0; i < list->count; i++) {
        lua_rawgeti(call->L, slot, i + 1);
        if (!vm_to_integer(call->L, -1, &list->values[i])) {
            vm_error(call, "%s must hold integers, not %s", vm_slot_name(call, slot),
                     vm_describe(call, -1).text);
        }
        lua_pop(call->L, 1);
    }
}

vm_integers vm_shape(vm_call *call, int slot) {
    const vm_frame *frame = vm_frame_of(call);
    int extra_count = slot == frame->signature->positional ? frame->extra_count : 0;
    vm_integers list;
    if (extra_count == 0 && lua_istable(call->L, slot)) {
        read_integer_list(call, slot, &list);
        return list;
    }
    if (extra_count > 0 && lua_istable(call->L, slot)) {
        vm_error(call, "too many arguments: only a table of keywords may follow the list %s",
                 vm_slot_name(call, slot));
    }
    list.count = checked_count(call, slot, 1 + (int64_t)extra_count);
    if (!vm_to_integer(call->L, slot, &list.values[0]))
        vm_expected(call, slot, "an integer or a list of integers");
    for (int i = 1; i < list.count; i++) list.values[i] = vm_any_integer(call, frame->signature->count + i);
    return list;
}

vm_integers vm_dims(vm_call *call, int slot) {
    const vm_frame *frame = vm_frame_of(call);
    bool has_extras = slot == frame->signature->positional && frame->extra_count > 0;
    return vm_given(call, slot) || has_extras ? vm_shape(call, slot) : (vm_integers){0};
}

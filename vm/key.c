/* A key is one entry or a list of them. Only its form is checked here; the engine checks its values. */
#include "key.h"

#include <string.h>

#include "frame.h"
#include "guards.h"
#include "lazy.h"

#define LIST_HINT "to pick several positions write x[wn.tensor{1, 5, 9}]"

static int64_t range_number(vm_call *call, const char *role) {
    int64_t value;
    if (!vm_to_integer(call->L, -1, &value)) {
        vm_error(call, "a range's %s must be an integer, not %s", role, vm_describe(call, -1).text);
    }
    return value;
}

static bool is_step(lua_State *L, int index) {
    return lua_type(L, index) == LUA_TSTRING && lua_rawlen(L, index) == strlen("step") &&
           strcmp(lua_tostring(L, index), "step") == 0;
}

enum { HAS_FIRST = 1, HAS_LAST = 2, HAS_STEP = 4 };

/* Takes in the key and value on top of the stack, and says which part they were. */
static int read_range_part(vm_call *call, wn_key *range) {
    int64_t field = 0;
    vm_to_integer(call->L, -2, &field);
    if (field == 1) {
        range->first = range_number(call, "start");
        return HAS_FIRST;
    }
    if (field == 2) {
        range->last = range_number(call, "end");
        return HAS_LAST;
    }
    if (field > 2) vm_error(call, "a range is {first, last, step = s}, not three numbers; " LIST_HINT);
    if (!is_step(call->L, -2)) {
        vm_error(call, "a range is {first, last, step = s}, and %s is not one of its keys",
                 vm_describe(call, -2).text);
    }
    range->step = range_number(call, "step");
    return HAS_STEP;
}

static wn_key read_range(vm_call *call, int table) {
    wn_key range = {.step = 1};
    int parts = 0;
    lua_pushnil(call->L);
    while (lua_next(call->L, table)) {
        parts |= read_range_part(call, &range);
        lua_pop(call->L, 1);
    }
    if (parts == HAS_FIRST) {
        range.kind = WN_KEY_PLACE;
    } else if ((parts & ~HAS_STEP) == 0) {
        range.kind = WN_KEY_ALL;
    } else if ((parts & ~HAS_STEP) == (HAS_FIRST | HAS_LAST)) {
        range.kind = WN_KEY_RANGE;
        if (range.first == 0) vm_refuse_start_at_zero(call);
    } else {
        vm_error(
            call,
            "this range needs both ends, as in {2, -1, step = 2}: 1 is the first position and -1 the last");
    }
    return range;
}

static wn_key read_picker(vm_call *call, int index) {
    wn_tensor *x = vm_tensor(call, index);
    return (wn_key){.kind = WN_KEY_TENSOR, .tensor = wn_dtype_of(x) == WN_BOOL ? x : vm_stored(call, x)};
}

static wn_key read_entry(vm_call *call, int index) {
    lua_State *L = call->L;
    const vm_state *state = vm_frame_of(call)->state;
    wn_key entry = {.kind = WN_KEY_POSITION, .step = 1};
    switch (lua_type(L, index)) {
    case LUA_TNUMBER:
        if (vm_to_integer(L, index, &entry.first)) return entry;
        vm_error(call, "a position must be an integer, not %s", vm_describe(call, index).text);
    case LUA_TTABLE: return read_range(call, index);
    case LUA_TBOOLEAN:
        vm_error(call,
                 "a key cannot be a boolean; Lua's comparisons give no mask, so use x:lt(y), le, gt, ge, eq "
                 "or ne, or wn.tensor{true, false}");
    case LUA_TUSERDATA:
        if (lua_touserdata(L, index) == state->ellipsis) return (wn_key){.kind = WN_KEY_ELLIPSIS};
        if (lua_touserdata(L, index) == state->newaxis) return (wn_key){.kind = WN_KEY_NEWAXIS};
        if (vm_is_tensor(call, index)) return read_picker(call, index);
        break;
    default: break;
    }
    vm_error(call, "a key holds integers, ranges, index or mask tensors, wn.ellipsis and wn.newaxis, not %s",
             vm_describe(call, index).text);
}

static void refuse_bare_range(vm_call *call, int slot) {
    lua_pushnil(call->L);
    while (lua_next(call->L, slot)) {
        if (is_step(call->L, -2))
            vm_error(call, "a range goes inside the key's own braces: x[{{1, -1, step = 2}}]");
        lua_pop(call->L, 1);
    }
}

/* As vm_list_length, with a hint for a range that lacks its outer braces. */
static int64_t count_entries(vm_call *call, int slot) {
    lua_State *L = call->L;
    int64_t count = 0, field;
    lua_pushnil(L);
    while (lua_next(L, slot)) {
        if (!vm_to_integer(L, -2, &field) || field != ++count) {
            lua_pop(L, 2);
            refuse_bare_range(call, slot);
            return vm_list_length(call, slot);
        }
        lua_pop(L, 1);
    }
    return count;
}

int vm_key(vm_call *call, int slot, const wn_tensor *x, wn_key entries[WN_MAX_KEYS]) {
    lua_State *L = call->L;
    if (!lua_istable(L, slot)) {
        entries[0] = read_entry(call, slot);
        return 1;
    }
    int64_t count = count_entries(call, slot);
    if (count > WN_MAX_KEYS)
        vm_error(call, "a key cannot have %lld entries (at most %d); " LIST_HINT, (long long)count,
                 WN_MAX_KEYS);
    int top = lua_gettop(L), indexed = 0;
    for (int i = 0; i < count; i++) {
        lua_rawgeti(L, slot, i + 1);
        entries[i] = read_entry(call, top + 1);
        indexed += entries[i].kind != WN_KEY_ELLIPSIS && entries[i].kind != WN_KEY_NEWAXIS;
        lua_pop(L, 1);
    }
    if (indexed > wn_ndim(x)) {
        vm_error(call,
                 "too many entries: the key has %d, one per dimension, but the tensor has %d; " LIST_HINT,
                 indexed, wn_ndim(x));
    }
    return (int)count;
}

/* x.name, x[key] and x[key] = value. Methods, shapes, elements, rows and a single index or mask have
 * shortcuts. */
#include <lauxlib.h>
#include <string.h>

#include "frame.h"
#include "guards.h"
#include "internal/lazy.h"
#include "key.h"
#include "lazy.h"
#include "module.h"
#include "shape.h"
#include "shortcut.h"

enum { STATE_UPVALUE = 1, MEMBERS_UPVALUE };

typedef enum field { FIELD_SHAPE, FIELD_NDIM, FIELD_DTYPE, FIELD_DEVICE, FIELD_COUNT } field;

static const char *const field_names[FIELD_COUNT] = {"shape", "ndim", "dtype", "device"};

static int get_field(vm_call *call) {
    const wn_tensor *x = vm_as_given(call, 1);
    lua_State *L = call->L;
    lua_pushvalue(L, 2);
    lua_rawget(L, lua_upvalueindex(MEMBERS_UPVALUE));
    switch (lua_tointeger(L, -1)) {
    case FIELD_SHAPE: return vm_push_shape(L, vm_frame_of(call)->state, vm_model(call, 1));
    case FIELD_NDIM: lua_pushinteger(L, wn_ndim(x)); break;
    case FIELD_DTYPE: lua_pushstring(L, wn_dtype_name(wn_dtype_of(x))); break;
    default: lua_pushstring(L, wn_device_name(wn_device_of(x))); break;
    }
    return 1;
}

/* ipairs stops at the first nil, so it alone may read one position past the end. */
static bool ends_ipairs(lua_State *L, const wn_tensor *x, int64_t position) {
    if (position != wn_shape(x)[0] + 1) return false;
    lua_Debug caller;
    if (!lua_getstack(L, 1, &caller) || !lua_getinfo(L, "Sn", &caller)) return false;
    return strcmp(caller.what, "C") == 0 && caller.name && strcmp(caller.name, "for iterator") == 0;
}

/* A mask that is a tensor is read at once, as every view reads its own. */
static bool is_lazy_selection(const wn_tensor *x, int count, const wn_key *entries) {
    return wn_is_lazy(x) && count == 1 && entries->kind == WN_KEY_TENSOR && wn_is_lazy(entries->tensor);
}

/* x[key] */
static int get(vm_call *call) {
    if (lua_type(call->L, 2) == LUA_TSTRING) return get_field(call);
    const wn_tensor *x = vm_tensor(call, 1);
    int64_t position;
    if (wn_ndim(x) > 0 && vm_to_integer(call->L, 2, &position)) {
        return ends_ipairs(call->L, x, position) ? 0 : vm_result(call, wn_select(call->cx, x, 1, position));
    }
    wn_key entries[WN_MAX_KEYS];
    int count = vm_key(call, 2, x, entries);
    if (is_lazy_selection(x, count, entries))
        return vm_result(call, wn_lazy_select(call->cx, x, entries->tensor));
    wn_tensor *view = wn_index(call->cx, x, count, entries);
    if (!wn_is_strict(call->cx) || wn_is_lazy(x)) return vm_result(call, view);
    vm_mark_would_be_copy(call, vm_hold(call, view), count, entries);
    return vm_result(call, wn_retain(view));
}

/* x[key] = value */
static int set(vm_call *call) {
    wn_tensor *x = vm_tensor(call, 1);
    if (lua_type(call->L, 2) == LUA_TSTRING) {
        vm_error(call, "cannot set \"%.40s\": a tensor's fields never change", lua_tostring(call->L, 2));
    }
    wn_key entries[WN_MAX_KEYS];
    int count = vm_key(call, 2, x, entries);
    vm_check(call, wn_assign(call->cx, x, count, entries, vm_source(call, 3, x)));
    return 0;
}

/* Whether the key is a list of one integer per dimension. */
static bool read_positions(lua_State *L, int ndim, int64_t *positions) {
    if (ndim == 0 || lua_rawlen(L, 2) != (lua_Unsigned)ndim) return false;
    int top = lua_gettop(L), is_element = 1;
    for (int dim = 0; dim < ndim && is_element; dim++) {
        is_element = lua_rawgeti(L, 2, dim + 1) == LUA_TNUMBER;
        if (is_element) positions[dim] = lua_tointegerx(L, -1, &is_element);
    }
    if (is_element) {
        /* Finds a stray key after a constructor's items. lua_next promises no order, so the length is what
         * finds a further entry. */
        lua_pushinteger(L, ndim);
        is_element = !lua_next(L, 2);
    }
    lua_settop(L, top);
    return is_element;
}

static inline bool push_element(lua_State *L, const vm_state *state, const wn_tensor *x,
                                const int64_t *positions) {
    wn_scalar value;
    if (!wn_get(state->cx, x, positions, &value)) return false;
    vm_push_scalar(L, value);
    return true;
}

static bool get_by_number(lua_State *L, vm_state *state, const vm_handle *x) {
    int is_whole;
    int64_t position = lua_tointegerx(L, 2, &is_whole);
    if (!is_whole) return false;
    if (wn_ndim(x->tensor) == 1) return push_element(L, state, x->tensor, &position);
    vm_pending result = vm_expect_result(L, state);
    return vm_deliver(L, result, wn_select(state->cx, x->tensor, 1, position));
}

static bool get_by_list(lua_State *L, const vm_state *state, const vm_handle *x) {
    int64_t positions[WN_MAX_DIMS];
    return read_positions(L, wn_ndim(x->tensor), positions) && push_element(L, state, x->tensor, positions);
}

static bool get_by_tensor(lua_State *L, vm_state *state, const vm_handle *x) {
    const vm_handle *picker = vm_cpu_handle(L, state, 2);
    if (!picker) return false;
    vm_pending result = vm_expect_result(L, state);
    wn_key key = {.kind = WN_KEY_TENSOR, .tensor = picker->tensor};
    return vm_deliver(L, result, wn_index(state->cx, x->tensor, 1, &key));
}

static int index_tensor(lua_State *L) {
    static const vm_signature signature = {.label = "index",
                                           .body = get,
                                           .flags = VM_LAZY,
                                           .count = 2,
                                           .positional = 2,
                                           .names = {"the value", "the key"}};
    int key_type = lua_type(L, 2);
    bool wants_shape = false;
    if (key_type == LUA_TSTRING) {
        lua_pushvalue(L, 2);
        /* For an unknown name, the members' metatable raises the error. */
        if (lua_gettable(L, lua_upvalueindex(MEMBERS_UPVALUE)) == LUA_TFUNCTION) return 1;
        wants_shape = lua_tointeger(L, -1) == FIELD_SHAPE;
        lua_pop(L, 1);
    }
    vm_state *state = lua_touserdata(L, lua_upvalueindex(STATE_UPVALUE));
    const vm_handle *x = vm_cpu_handle(L, state, 1);
    if (x && wants_shape) return vm_push_shape(L, state, x->tensor);
    bool is_done = x && (key_type == LUA_TNUMBER  ? get_by_number(L, state, x)
                         : key_type == LUA_TTABLE ? get_by_list(L, state, x)
                                                  : get_by_tensor(L, state, x));
    return is_done ? 1 : vm_dispatch(L, state, &signature);
}

static bool set_scalar(lua_State *L, const vm_state *state, wn_tensor *x, wn_scalar value) {
    int64_t positions[WN_MAX_DIMS];
    int ndim = wn_ndim(x);
    if (vm_to_integer(L, 2, positions)) return ndim == 1 && wn_set(state->cx, x, positions, value);
    if (lua_istable(L, 2))
        return read_positions(L, ndim, positions) && wn_set(state->cx, x, positions, value);
    const vm_handle *picker = vm_cpu_handle(L, state, 2);
    wn_tensor *number = picker ? wn_number(state->cx, value) : NULL;
    bool is_done = number && wn_assign(state->cx, x, 1,
                                       &(wn_key){.kind = WN_KEY_TENSOR, .tensor = picker->tensor}, number);
    wn_release(number);
    return is_done;
}

static int assign_tensor(lua_State *L) {
    static const vm_signature signature = {.label = "assignment",
                                           .body = set,
                                           .flags = VM_LAZY,
                                           .count = 3,
                                           .positional = 3,
                                           .names = {"the target", "the key", "the value"}};
    vm_state *state = lua_touserdata(L, lua_upvalueindex(STATE_UPVALUE));
    wn_scalar value;
    const vm_handle *x = vm_to_scalar(L, 3, &value) ? vm_cpu_handle(L, state, 1) : NULL;
    return x && set_scalar(L, state, x->tensor, value) ? 0 : vm_dispatch(L, state, &signature);
}

static void set_metamethod(vm_module *module, const char *name, lua_CFunction function) {
    lua_pushvalue(module->L, module->state_index);
    lua_pushvalue(module->L, module->members);
    lua_pushcclosure(module->L, function, 2);
    lua_setfield(module->L, module->metatable, name);
}

static int marker_text(lua_State *L) {
    lua_pushvalue(L, lua_upvalueindex(1));
    return 1;
}

/* A value with no meaning but its identity, as wn.NAME. */
static const void *add_marker(vm_module *module, const char *name) {
    lua_State *L = module->L;
    const void *marker = lua_newuserdatauv(L, 1, 0);
    lua_createtable(L, 0, 2);
    lua_pushfstring(L, "wn.%s", name);
    lua_pushcclosure(L, marker_text, 1);
    lua_setfield(L, -2, "__tostring");
    lua_pushboolean(L, false);
    lua_setfield(L, -2, "__metatable");
    lua_setmetatable(L, -2);
    lua_pushvalue(L, -1);
    lua_setfield(L, module->anchors, name);
    lua_setfield(L, module->functions, name);
    return marker;
}

void vm_open_indexing(vm_module *module) {
    for (int i = 0; i < FIELD_COUNT; i++) {
        lua_pushinteger(module->L, i);
        lua_setfield(module->L, module->members, field_names[i]);
    }
    vm_open_shapes(module);
    set_metamethod(module, "__index", index_tensor);
    set_metamethod(module, "__newindex", assign_tensor);
    set_metamethod(module, "__gc", vm_handle_release);
    set_metamethod(module, "__close", vm_handle_release);
    module->state->ellipsis = add_marker(module, "ellipsis");
    module->state->newaxis = add_marker(module, "newaxis");
}

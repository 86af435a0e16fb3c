/* Public functions whose bodies are Lua. Each is a binding like any other, which reads its arguments by their
 * declared types and then calls the body. While a body runs, state->composed is its function's name. */
#include "composed.h"

#include <lauxlib.h>
#include <string.h>

#include "frame.h"
#include "lazy.h"
#include "module.h"

enum { DECLARATION_BYTES = 256, MOST_CHOICES = 8 };

/* ---- Readers: each pushes the argument as the body takes it ---- */

static int push_same(vm_call *call, int slot) {
    lua_pushvalue(call->L, slot);
    return 1;
}

/* The argument itself, unless x was made from it. */
static int push_read_tensor(vm_call *call, int slot, wn_tensor *x) {
    const vm_handle *handle = vm_handle_at(call->L, vm_frame_of(call)->state, slot);
    return handle && handle->tensor == x ? push_same(call, slot) : vm_result_tensor(call, wn_retain(x));
}

static int read_tensor(vm_call *call, int slot) {
    return push_read_tensor(call, slot, vm_tensor(call, slot));
}

static int read_operand(vm_call *call, int slot) {
    wn_tensor *x = vm_operand(call, slot);
    return vm_is_tensor(call, slot) ? push_read_tensor(call, slot, x) : push_same(call, slot);
}

static int read_index(vm_call *call, int slot) {
    return push_read_tensor(call, slot, vm_tensor_or_list(call, slot, WN_INT64));
}

static int read_mask(vm_call *call, int slot) {
    return push_read_tensor(call, slot, vm_tensor_or_list(call, slot, WN_BOOL));
}

static int read_source(vm_call *call, int slot) {
    return lua_istable(call->L, slot) ? read_index(call, slot) : read_operand(call, slot);
}

/* A list, or for a `...` parameter also several tensors. */
static int read_tensors(vm_call *call, int slot) {
    const vm_frame *frame = vm_frame_of(call);
    bool is_list = frame->extra_count == 0 && !vm_is_tensor(call, slot);
    int64_t count = 1 + frame->extra_count;
    const wn_tensor *const *listed = is_list ? vm_tensors(call, slot, false, &count) : NULL;
    lua_newtable(call->L);
    for (int64_t i = 0; i < count; i++) {
        if (is_list) {
            vm_result_tensor(call, wn_retain(listed[i]));
        } else {
            read_tensor(call, i == 0 ? slot : frame->signature->count + (int)i);
        }
        lua_rawseti(call->L, -2, i + 1);
    }
    return 1;
}

static int read_integer(vm_call *call, int slot) {
    return vm_result_scalar(call, wn_integer(vm_integer(call, slot)));
}

static int read_length(vm_call *call, int slot) {
    return vm_result_scalar(call, wn_integer(vm_length(call, slot)));
}

static int read_number(vm_call *call, int slot) {
    return vm_result_scalar(call, wn_real(vm_real(call, slot)));
}

static int read_boolean(vm_call *call, int slot) {
    return vm_result_scalar(call, wn_boolean(vm_boolean(call, slot)));
}

static int read_integers(vm_call *call, int slot) {
    vm_integers list = vm_shape(call, slot);
    return vm_result_integers(call, list.count, list.values);
}

static int read_string(vm_call *call, int slot) {
    vm_string(call, slot);
    return push_same(call, slot);
}

static int read_dtype(vm_call *call, int slot) {
    vm_dtype(call, slot);
    return push_same(call, slot);
}

static int read_choice(vm_call *call, int slot, char *type) {
    const char *choices[MOST_CHOICES + 1] = {0};
    char *rest;
    for (int i = 0; i < MOST_CHOICES; i++) choices[i] = strtok_r(i ? NULL : type, "|", &rest);
    vm_choice(call, slot, choices);
    return push_same(call, slot);
}

static const struct {
    const char *type;
    int (*read)(vm_call *call, int slot);
} readers[] = {
    {"Tensor", read_tensor}, {"integer", read_integer},  {"number", read_number}, {"boolean", read_boolean},
    {"Index", read_index},   {"Mask", read_mask},        {"Dims", read_integers}, {"Operand", read_operand},
    {"Source", read_source}, {"Tensor[]", read_tensors}, {"Length", read_length}, {"string", read_string},
    {"Dtype", read_dtype},   {"any", push_same},
};

static int read_argument(vm_call *call, int slot, char *parameter) {
    vm_parameter_kind kind = vm_frame_of(call)->signature->kinds[slot - 1];
    if (!vm_given(call, slot) && (kind == VM_OPTIONAL || kind == VM_KEYWORD)) return push_same(call, slot);
    char *colon = strchr(parameter, ':');
    if (!colon) return read_tensor(call, slot);
    for (size_t i = 0; i < sizeof readers / sizeof *readers; i++) {
        if (strcmp(colon + 2, readers[i].type) == 0) return readers[i].read(call, slot);
    }
    return read_choice(call, slot, colon + 2);
}

static int push_arguments(vm_call *call, const char *parameters) {
    char text[DECLARATION_BYTES], *rest;
    memcpy(text, parameters, strlen(parameters) + 1);
    int count = vm_frame_of(call)->signature->count;
    if (!lua_checkstack(call->L, count + LUA_MINSTACK)) vm_out_of_memory(call);
    for (int slot = 1; slot <= count; slot++)
        read_argument(call, slot, strtok_r(slot == 1 ? text : NULL, ",", &rest));
    return count;
}

/* ---- Calling ---- */

/* Takes the arguments and then the vm_composed. */
static int run_body(lua_State *L) {
    const vm_composed *function = lua_touserdata(L, -1);
    lua_pop(L, 1);
    vm_push_part(L, function->part);
    lua_getfield(L, -1, function->name);
    lua_insert(L, 1);
    lua_pop(L, 1);
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    return lua_gettop(L);
}

/* A body's own refusal is a list of one message. Any other error already has its place and its label. */
static int raise_again(vm_call *call) {
    lua_State *L = call->L;
    if (lua_istable(L, -1) && lua_rawgeti(L, -1, 1) == LUA_TSTRING) vm_error(call, "%s", lua_tostring(L, -1));
    vm_leave(vm_frame_of(call));
    lua_settop(L, 1);
    return lua_error(L);
}

/* Results with no dimensions become Lua values here, if this is the outermost body. */
static int finish_results(vm_call *call) {
    int count = lua_gettop(call->L);
    if (!lua_checkstack(call->L, LUA_MINSTACK)) vm_out_of_memory(call);
    for (int i = 1; i <= count; i++) {
        if (!vm_is_tensor(call, i) || wn_ndim(vm_as_given(call, i)) > 0) continue;
        vm_result(call, wn_retain(vm_tensor(call, i)));
        lua_replace(call->L, i);
    }
    return count;
}

static int call_composed(vm_call *call) {
    lua_State *L = call->L;
    vm_frame *frame = vm_frame_of(call);
    vm_state *state = frame->state;
    vm_composed *function = (vm_composed *)call->data;
    lua_pushcfunction(L, run_body);
    int count = push_arguments(call, function->parameters);
    lua_pushlightuserdata(L, function);
    lua_rotate(L, 1, count + 2);
    lua_settop(L, count + 2);

    /* Lua code may run only while the call holds nothing. Each call inside tries again for itself. */
    frame->may_retry = false;
    vm_state_unwind(state, frame->held_before);
    const char *outer = state->composed;
    if (!outer) state->composed = frame->signature->label;
    int status = lua_pcall(L, count + 1, LUA_MULTRET, 0);
    state->composed = outer;
    state->label = outer ? outer : frame->signature->label;
    wn_set_label(call->cx, state->label);
    return status == LUA_OK ? finish_results(call) : raise_again(call);
}

static void strip_types(char *names, const char *parameters) {
    for (bool in_type = false; *parameters; parameters++) {
        in_type = *parameters == ':' || (in_type && *parameters != ',');
        if (!in_type) *names++ = *parameters;
    }
    *names = '\0';
}

void vm_register_composed(vm_module *module, const vm_composed *functions) {
    for (; functions->name; functions++) {
        char names[DECLARATION_BYTES];
        if (strlen(functions->parameters) >= sizeof names)
            luaL_error(module->L, "%s has too many parameters", functions->name);
        strip_types(names, functions->parameters);
        vm_register(module, &(vm_function){functions->name, names, call_composed,
                                           functions->flags | VM_COMPOSED, (intptr_t)functions});
    }
}

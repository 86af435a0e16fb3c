/* Turns a vm_function into a closure over the state and a parsed signature, and files it under its name. */
#include <lauxlib.h>
#include <string.h>

#include "frame.h"
#include "module.h"

static int call_binding(lua_State *L) {
    const vm_closure *closure = lua_touserdata(L, lua_upvalueindex(1));
    return vm_dispatch(L, closure->state, &closure->signature);
}

static vm_parameter_kind kind_of(const char *word) {
    if (word[0] == '*') return VM_KEYWORD;
    if (strchr(word, '.')) return VM_VARIADIC;
    if (strchr(word, '{')) return VM_ANY_TABLE;
    return strchr(word, '?') ? VM_OPTIONAL : VM_REQUIRED;
}

static void parse_parameters(lua_State *L, vm_signature *signature, char *text) {
    char *rest;
    for (char *word = strtok_r(text, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest)) {
        if (signature->count == VM_MAX_PARAMETERS)
            luaL_error(L, "%s has too many parameters", signature->label);
        vm_parameter_kind kind = kind_of(word);
        word[strcspn(word, "?.{")] = '\0';
        signature->names[signature->count] = word + (kind == VM_KEYWORD);
        signature->kinds[signature->count++] = kind;
        if (kind != VM_KEYWORD) signature->positional = signature->count;
        bool is_required = kind == VM_REQUIRED || kind == VM_ANY_TABLE;
        if (is_required && signature->required == signature->count - 1) signature->required++;
    }
}

static bool is_metamethod(const char *name) {
    return name[0] == '_' && name[1] == '_';
}

/* Its upvalue lasts as long as the state, since a deferred error may still need its label. */
static const vm_signature *push_closure(vm_module *module, const vm_function *function) {
    lua_State *L = module->L;
    size_t name_size = strlen(function->name) + 1, parameters_size = strlen(function->parameters) + 1;
    vm_closure *made = lua_newuserdatauv(L, sizeof *made + name_size + parameters_size, 0);
    memcpy(made->text, function->name, name_size);
    memcpy(made->text + name_size, function->parameters, parameters_size);
    made->state = module->state;
    made->signature = (vm_signature){
        .label = made->text + (is_metamethod(function->name) ? 2 : 0),
        .body = function->body,
        .data = function->data,
        .flags = function->flags,
        .takes_keywords = !is_metamethod(function->name),
    };
    parse_parameters(L, &made->signature, made->text + name_size);
    lua_pushvalue(L, -1);
    lua_rawseti(L, module->anchors, (lua_Integer)lua_rawlen(L, module->anchors) + 1);
    lua_pushcclosure(L, call_binding, 1);
    return &made->signature;
}

/* Each of these leaves the closure on the stack. */
static void record_parameters(lua_State *L, const char *parameters) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, VM_SIGNATURES_KEY);
    lua_pushvalue(L, -2);
    lua_pushstring(L, parameters);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

static void store(lua_State *L, int table, const char *name) {
    lua_pushvalue(L, -1);
    lua_setfield(L, table, name);
}

static void store_in_group(vm_module *module, const char *name, const char *dot) {
    lua_State *L = module->L;
    luaL_getsubtable(L, module->functions, lua_pushlstring(L, name, (size_t)(dot - name)));
    lua_pushvalue(L, -3);
    lua_setfield(L, -2, dot + 1);
    lua_pop(L, 2);
}

void vm_register(vm_module *module, const vm_function *function) {
    lua_State *L = module->L;
    const vm_signature *signature = push_closure(module, function);
    record_parameters(L, function->parameters);
    const char *dot = strchr(function->name, '.');
    if (dot) {
        store_in_group(module, function->name, dot);
    } else if (is_metamethod(function->name)) {
        store(L, module->metatable, function->name);
    } else {
        bool takes_input = signature->count > 0 && strcmp(signature->names[0], "input") == 0;
        bool is_method = takes_input || (function->flags & (VM_ALSO_METHOD | VM_ONLY_METHOD));
        if (is_method && !(function->flags & VM_ONLY_FUNCTION)) store(L, module->members, function->name);
        if (!(function->flags & VM_ONLY_METHOD)) store(L, module->functions, function->name);
    }
    lua_pop(L, 1);
}

void vm_register_all(vm_module *module, const vm_function *functions) {
    for (; functions->name; functions++) vm_register(module, functions);
}

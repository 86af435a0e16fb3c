/* The tensor userdata. A handle's tensor is also in its record in the state, or the handle is released. */
#ifndef VM_HANDLE_H
#define VM_HANDLE_H

#include "state.h"

typedef struct vm_handle {
    /* Tells a handle from other userdata of its size, in fewer calls than a metatable does. */
    const vm_state *state;
    wn_tensor *tensor; /* NULL once released */
    size_t record;
} vm_handle;

/* NULL if the value is not a tensor. A closed state knows no handle. */
static inline vm_handle *vm_handle_at(lua_State *L, const vm_state *state, int index) {
    vm_handle *handle = lua_touserdata(L, index);
    return handle && lua_rawlen(L, index) == sizeof *handle && handle->state == state && state->cx ? handle
                                                                                                   : NULL;
}

/* Pushes a userdata that owns nothing yet. */
static inline vm_handle *vm_handle_new(lua_State *L, const vm_state *state) {
    vm_handle *handle = lua_newuserdatauv(L, sizeof *handle, 0);
    *handle = (vm_handle){.state = state};
    lua_rawgeti(L, LUA_REGISTRYINDEX, state->metatable_ref);
    lua_setmetatable(L, -2);
    return handle;
}

bool vm_add_records(vm_state *state);

/* Takes over x; false, with x still the caller's, when out of memory. */
static inline bool vm_handle_fill(vm_state *state, vm_handle *handle, wn_tensor *x) {
    if (state->first_vacant == state->record_count && !vm_add_records(state)) return false;
    vm_record *record = &state->records[state->first_vacant];
    handle->tensor = x;
    handle->record = state->first_vacant;
    state->first_vacant = record->next_vacant;
    *record = (vm_record){.tensor = x, .owner = handle};
    state->tensor_count++;
    return true;
}

/* __gc and __close; the state is its first upvalue. */
int vm_handle_release(lua_State *L);

/* A finalizer costs more than making a view does. Where Lua's allocator is ours, handles have none: the
 * allocator shows each block that it frees to a reclaimer, which must outlast the Lua state. */
typedef struct vm_reclaimer {
    vm_state *state;
    size_t block_size; /* of a handle's userdata; 0 while there is no state */
} vm_reclaimer;

/* The module must be open and the collector stopped. */
void vm_start_reclaiming(lua_State *L, vm_reclaimer *reclaimer);

void vm_reclaim_handle(vm_state *state, vm_handle *handle);

static inline void vm_reclaim(const vm_reclaimer *reclaimer, void *block, size_t size) {
    if (size != reclaimer->block_size) return;
    vm_handle *handle = (vm_handle *)((char *)block + size) - 1;
    if (handle->state == reclaimer->state) vm_reclaim_handle(reclaimer->state, handle);
}

/* Gives finalizers to the handles made from now on. A host's `release` callback may use Lua, as a finalizer
 * may and an allocator may not. */
void vm_require_finalizers(lua_State *L, vm_state *state);

#endif

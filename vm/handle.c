/* The end of a handle: by <close>, by its finalizer, or when Lua frees its memory. */
#include "handle.h"

#include <stdlib.h>

bool vm_add_records(vm_state *state) {
    size_t count = state->record_count ? 2 * state->record_count : 64;
    vm_record *records = realloc(state->records, count * sizeof *records);
    if (!records) return false;
    for (size_t i = state->record_count; i < count; i++) records[i] = (vm_record){.next_vacant = i + 1};
    state->records = records;
    state->record_count = count;
    return true;
}

static void release(vm_state *state, vm_handle *handle) {
    wn_tensor *x = handle->tensor;
    handle->tensor = NULL;
    state->records[handle->record] = (vm_record){.next_vacant = state->first_vacant};
    state->first_vacant = handle->record;
    state->tensor_count--;
    wn_release(x);
}

int vm_handle_release(lua_State *L) {
    vm_state *state = lua_touserdata(L, lua_upvalueindex(1));
    vm_handle *handle = vm_handle_at(L, state, 1);
    if (handle && handle->tensor) release(state, handle);
    return 0;
}

/* The block may be a string that only looks like a handle, but no record names that as its owner. */
void vm_reclaim_handle(vm_state *state, vm_handle *handle) {
    if (handle->record < state->record_count && state->records[handle->record].owner == handle)
        release(state, handle);
}

static size_t heap_bytes(lua_State *L) {
    return (size_t)lua_gc(L, LUA_GCCOUNT) * 1024 + (size_t)lua_gc(L, LUA_GCCOUNTB);
}

static void set_finalizer(lua_State *L, vm_state *state, bool is_wanted) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, state->metatable_ref);
    if (is_wanted) {
        lua_getfield(L, -1, "__close");
    } else {
        lua_pushnil(L);
    }
    lua_setfield(L, -2, "__gc");
    lua_pop(L, 1);
    state->skips_finalizers = !is_wanted;
}

void vm_start_reclaiming(lua_State *L, vm_reclaimer *reclaimer) {
    vm_state *state = vm_state_of(L);
    size_t before = heap_bytes(L);
    vm_handle_new(L, state);
    *reclaimer = (vm_reclaimer){state, heap_bytes(L) - before};
    lua_pop(L, 1);
    state->reclaimer = reclaimer;
    set_finalizer(L, state, false);
}

void vm_require_finalizers(lua_State *L, vm_state *state) {
    if (state->skips_finalizers) set_finalizer(L, state, true);
}

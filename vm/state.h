/* What the module keeps for one Lua state. The state owns every tensor that Lua can reach, so that closing
 * it frees them all, even those whose finalizers never ran. Once closed, `cx` is NULL and calls fail. */
#ifndef VM_STATE_H
#define VM_STATE_H

#include "binding.h"

/* A tensor and the userdata that stands for it, or a link in the list of vacant records. */
typedef struct vm_record {
    wn_tensor *tensor;
    union {
        const struct vm_handle *owner;
        size_t next_vacant;
    };
} vm_record;

/* Something that a running call owns. */
typedef struct vm_held {
    void (*release)(void *object);
    void *object;
} vm_held;

/* All in bytes outside Lua's heap; see collector.c. */
typedef struct vm_pressure {
    int64_t survived; /* the least in use since the last collection */
    int64_t stepped;  /* the same since the last step */
    int64_t quiet;    /* from `stepped` up to here nothing is due */
    int64_t step_allowance, soft_allowance, hard_allowance;
    int64_t largest_growth, earlier_growth; /* by one call, since the last collection and before it */
    int64_t admitted;                       /* in tensors that the host pushed since then */
} vm_pressure;

typedef struct vm_state {
    wn_context *cx;
    const char *label;
    const char *composed;           /* the outermost running function that is written in Lua, or NULL */
    const void *ellipsis, *newaxis; /* identities */
    int metatable_ref, shape_metatable_ref;

    vm_record *records;
    size_t record_count, first_vacant; /* first_vacant is record_count when none is vacant */
    int64_t tensor_count;
    struct vm_reclaimer *reclaimer; /* NULL unless the allocator is ours */
    bool skips_finalizers, is_closed;
    bool is_tracking; /* a function is being differentiated */

    /* A stack, since a finalizer's calls nest inside another call. */
    vm_held *held;
    size_t held_count, held_capacity;

    vm_pressure pressure;
} vm_state;

/* Pushes the state for a module that is being opened. Its user value is an empty table for things that must
 * last as long as it does. */
vm_state *vm_state_open(lua_State *L);

/* The state of the module, or NULL if it is not open in L. */
vm_state *vm_state_of(lua_State *L);

/* Both are false when out of memory. */
bool vm_state_grow_held(vm_state *state);

static inline bool vm_state_hold(vm_state *state, void (*release)(void *object), void *object) {
    if (state->held_count == state->held_capacity && !vm_state_grow_held(state)) return false;
    state->held[state->held_count++] = (vm_held){release, object};
    return true;
}

/* Releases what was held, newest first, until `count` things remain. */
static inline void vm_state_unwind(vm_state *state, size_t count) {
    while (state->held_count > count) {
        vm_held last = state->held[--state->held_count];
        last.release(last.object);
    }
}

#endif

/* A running call as the framework sees it. Every vm_call is the start of a vm_frame. */
#ifndef VM_FRAME_H
#define VM_FRAME_H

#include <setjmp.h>

#include "handle.h"

typedef enum vm_parameter_kind {
    VM_REQUIRED,
    VM_OPTIONAL,
    VM_KEYWORD,
    VM_VARIADIC,
    VM_ANY_TABLE
} vm_parameter_kind;

/* A vm_function, parsed. */
typedef struct vm_signature {
    const char *label;
    int (*body)(vm_call *call);
    intptr_t data;
    int count, positional, required, flags;
    bool takes_keywords;
    const char *names[VM_MAX_PARAMETERS];
    vm_parameter_kind kinds[VM_MAX_PARAMETERS];
} vm_signature;

/* The one upvalue of a registered function. */
typedef struct vm_closure {
    vm_signature signature;
    vm_state *state;
    char text[]; /* the name, then the parameters, cut into words */
} vm_closure;

typedef struct vm_frame {
    vm_call call;
    vm_state *state;
    const vm_signature *signature;
    int extra_count; /* a variadic parameter's further arguments, which lie above the parameters */
    size_t held_before;
    int64_t tape_length; /* when the body began */
    const char *label_before;
    bool may_retry, reads_tracked;
    uint64_t attempt; /* its mark */
    jmp_buf retry;
} vm_frame;

static inline vm_frame *vm_frame_of(vm_call *call) {
    return (vm_frame *)call;
}

/* Runs a binding on the arguments of the current C function. */
int vm_dispatch(lua_State *L, vm_state *state, const vm_signature *signature);

/* Puts each argument in its parameter's slot. */
void vm_arrange_arguments(vm_frame *frame);

/* Lets go of all that the call holds. */
void vm_leave(vm_frame *frame);

/* The tensor in a slot, held by the call; NULL if the value is no tensor. */
wn_tensor *vm_tensor_at(vm_call *call, int slot);

/* As vm_hold, for several at once; a NULL among them is left for the caller to find. */
void vm_hold_all(vm_call *call, int count, wn_tensor *const *tensors);

_Noreturn void vm_out_of_memory(vm_call *call);

/* For messages: a parameter's name, and a value as in "the string "2"". */
typedef struct vm_phrase {
    char text[80];
} vm_phrase;

const char *vm_slot_name(vm_call *call, int slot);
vm_phrase vm_describe(vm_call *call, int index);

/* Appends a word to a list with commas, cutting it to fit. */
void vm_append_word(char *list, size_t size, const char *word);

/* Whether the value is an integer or a whole float; a string is not. *value is 0 otherwise. */
static inline bool vm_to_integer(lua_State *L, int index, int64_t *value) {
    int is_whole = 0;
    *value = lua_type(L, index) == LUA_TNUMBER ? lua_tointegerx(L, index, &is_whole) : 0;
    return is_whole;
}

/* Whether the value is a number or a boolean. */
bool vm_to_scalar(lua_State *L, int index, wn_scalar *value);
void vm_push_scalar(lua_State *L, wn_scalar value);

/* Nested lists, or one value, as a CPU tensor that the call holds. A NULL dtype is inferred. */
wn_tensor *vm_nested_tensor(vm_call *call, int slot, const wn_dtype *dtype);

/* What may be written into `target`: an operand, or nested lists read in the target's dtype. */
wn_tensor *vm_source(vm_call *call, int slot, const wn_tensor *target);

/* Pushes x as nested lists. */
int vm_result_nested(vm_call *call, const wn_tensor *x);

#endif

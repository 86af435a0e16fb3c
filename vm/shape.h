/* What x.shape and x:size() give. */
#ifndef VM_SHAPE_H
#define VM_SHAPE_H

#include "state.h"

void vm_open_shapes(vm_module *module);

/* Pushes a new list of x's sizes, and returns 1. */
int vm_push_shape(lua_State *L, const vm_state *state, const wn_tensor *x);

#endif

/* Public functions written in Lua. Declaring one is all that happens at start-up:
 *
 *     static const vm_composed functions[] = {
 *         {"winnow.composed.layers", "linear", "input, weight, bias?", 0}, {0}};
 *     vm_register_composed(module, functions);
 *
 * Its body is the field `linear` of what lua/winnow/composed/layers.lua returns, which is loaded on first
 * use.
 * - The body gets one argument for each parameter, nil if not given, and of the declared type.
 * - Every error inside names the public function and the user's line; common.fail raises one.
 * - Inside, a result with no dimensions stays a tensor: it keeps its dtype and gradient, and CUDA does not
 *   wait. So test `x:any():item()`, and prefer `select` to `x[3]`, which may give either. Results with no
 *   dimensions become Lua values on the way out.
 * - A body must not call the user's code. */
#ifndef VM_COMPOSED_H
#define VM_COMPOSED_H

#include "binding.h"

typedef struct vm_composed {
    const char *part, *name;
    /* As a vm_function's, each with ": TYPE" after it unless it is a Tensor. The types are the reference's:
     *   integer, number, boolean, string, Dtype, Operand, any
     *   Index, Mask, Source   lists arrive as CPU tensors
     *   Length                arrives as an integer
     *   Dims                  one integer or a list, or with `...` several; arrives as a list
     *   Tensor[]              a list, or with `...` several; arrives as a list
     *   mean|sum|none         one of these strings */
    const char *parameters;
    int flags;
} vm_composed;

/* The list ends with {0}, and is static. */
void vm_register_composed(vm_module *module, const vm_composed *functions);

void vm_open_layers(vm_module *module);
void vm_open_packed(vm_module *module);

/* Pushes what a file of lua/ returns, such as "winnow.format", and runs it if this is the first time. */
void vm_push_part(lua_State *L, const char *name);

#endif

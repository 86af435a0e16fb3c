/* The module as the interpreter and the framework's own files see it. */
#ifndef VM_MODULE_H
#define VM_MODULE_H

#include "state.h"

/* Keys in Lua's registry, set once the module is open: the vm_state, the table `wn`, and the table of a
 * tensor's members, in which a method is a function and a field is a number. */
#define VM_STATE_KEY "winnow.state"
#define VM_MODULE_KEY "winnow.module"
#define VM_MEMBERS_KEY "winnow.members"

/* The key of a table from each function to its parameters as vm_function declares them, for tools. */
#define VM_SIGNATURES_KEY "winnow.signatures"

/* Embedded Lua code has chunk names that start so, and errors are placed at its caller. */
#define VM_CHUNK_PREFIX "=[winnow] "

/* A module being opened. The integers are stack indices. */
struct vm_module {
    lua_State *L;
    vm_state *state;
    int state_index, anchors, functions, members, metatable;
};

/* The files of lua/, by module name, such as "winnow.format". The list ends with a NULL name. */
typedef struct vm_embedded_file {
    const char *name;
    const unsigned char *text;
    size_t size;
} vm_embedded_file;

extern const vm_embedded_file vm_embedded_files[];

WN_API int luaopen_winnow(lua_State *L);

void vm_open_indexing(vm_module *module);
void vm_open_tensor(vm_module *module);
void vm_open_views(vm_module *module);
void vm_open_selection(vm_module *module);
void vm_open_writes(vm_module *module);
void vm_open_system(vm_module *module);
void vm_open_private(vm_module *module);
void vm_open_guards(vm_module *module);

#endif

/* What the module's Lua files need of C. lua/winnow/init.lua takes the table `private` out of `wn`. */
#include <lauxlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "module.h"

/* private.terminal_size() gives columns and rows, 0 if unknown, or nothing if output is not a terminal */
static int terminal_size(vm_call *call) {
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) return 0;
    lua_pushinteger(call->L, size.ws_col);
    lua_pushinteger(call->L, size.ws_row);
    return 2;
}

/* private.footprint(view, base) */
static int footprint(vm_call *call) {
    const wn_tensor *view = vm_tensor(call, 1), *base = vm_tensor(call, 2);
    wn_set_label(call->cx, "show");
    return vm_result_tensor(call, wn_footprint(call->cx, view, base));
}

void vm_open_private(vm_module *module) {
    static const vm_function functions[] = {
        {"private.terminal_size", "", terminal_size, 0, 0},
        {"private.footprint", "view, base", footprint, 0, 0},
        {0},
    };
    vm_register_all(module, functions);
    lua_getfield(module->L, module->functions, "private");
    luaL_getsubtable(module->L, LUA_REGISTRYINDEX, VM_SIGNATURES_KEY);
    lua_setfield(module->L, -2, "signatures");
    lua_pop(module->L, 1);
}

/* Reads a tensor that a script returns. */
#include <winnow_lua.h>

#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>

/* x may be any view, of any dtype and on any device. Each step copies only if it must. */
static bool print_floats(wn_context *cx, const wn_tensor *x) {
    wn_tensor *on_cpu = wn_to_device(cx, x, WN_CPU);
    wn_tensor *floats = wn_to_dtype(cx, on_cpu, WN_FLOAT32);
    wn_tensor *dense = wn_contiguous(cx, floats);
    bool ok = dense != NULL;
    for (int64_t i = 0; ok && i < wn_numel(dense); i++) printf("%g\n", ((const float *)wn_data(dense))[i]);
    if (!ok) fprintf(stderr, "%s\n", wn_last_error(cx));
    wn_release(dense);
    wn_release(floats);
    wn_release(on_cpu);
    return ok;
}

int main(void) {
    lua_State *L = luaL_newstate();
    if (!L) return 1;
    luaL_openlibs(L);
    wn_context *cx = wn_lua_open(L);
    bool ok = cx && !luaL_dostring(L, "local x = require('winnow').arange(6); return x[x:gt(4)]");
    if (!ok) fprintf(stderr, "%s\n", lua_tostring(L, -1));
    ok = ok && print_floats(cx, wn_lua_test(L, -1));
    lua_close(L);
    return ok ? 0 : 1;
}

/* winnow in a host's own Lua 5.4 state. Only wn_lua_check and luaopen_winnow raise Lua errors, so the rest
 * may be called outside a protected call. A host whose Lua is compiled as C++ is not supported. */
#ifndef WINNOW_LUA_H
#define WINNOW_LUA_H

#include "winnow.h"

WN_BEGIN_DECLARATIONS

#include <lua.h>

/* What `require "winnow"` calls, for a host that fills package.preload itself. */
WN_API int luaopen_winnow(lua_State *L);

/* Opens the module as `require "winnow"` would, pushes it and returns its context. It sets no global.
 * Lua's libraries must be open. On failure it pushes a message and returns NULL. */
WN_API wn_context *wn_lua_open(lua_State *L);

/* The context in which L's scripts run, which lua_close frees; NULL if the module is not open. */
WN_API wn_context *wn_lua_context(lua_State *L);

/* Pushes x and takes over the caller's reference, even on failure. It fails if x is NULL, memory runs out or
 * the module is not open: then nothing is pushed, and the context, if there is one, says why. */
WN_API bool wn_lua_push(lua_State *L, wn_tensor *x);

/* The tensor at a stack index, borrowed: wn_retain it to keep it while Lua code runs or after it is popped.
 * For any other value, or a closed tensor, wn_lua_test gives NULL and wn_lua_check an argument error.
 * A lazy expression is evaluated, and a read-only tensor takes its place on the stack; a failure is as above.
 */
WN_API wn_tensor *wn_lua_test(lua_State *L, int index);
WN_API wn_tensor *wn_lua_check(lua_State *L, int argument);

/* wn_interrupt always stops tensor operations. With this on it also stops plain Lua code, in L and in the
 * coroutines that L makes afterwards, and pcall cannot keep the script going. It takes L's debug hook, which
 * slows Lua code but not tensor operations. */
WN_API void wn_lua_set_interruptible(lua_State *L, bool interruptible);

WN_END_DECLARATIONS

#endif

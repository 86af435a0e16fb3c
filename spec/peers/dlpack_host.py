"""A Lua host in ctypes, which reaches the C interface to DLPack without the Python package."""

import ctypes
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_int, c_void_p, py_object
from typing import Any

# libwinnow-lua uses whichever Lua the process has, so that is loaded first, for all to see.
lua = ctypes.CDLL("liblua5.4.so.0", ctypes.RTLD_GLOBAL)
winnow = ctypes.CDLL("libwinnow-lua.so.0")


def declare(library: ctypes.CDLL, name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    function = library[name]
    function.restype, function.argtypes = result, parameters
    return function


new_state = declare(lua, "luaL_newstate", c_void_p)
open_libraries = declare(lua, "luaL_openlibs", None, c_void_p)
close_state = declare(lua, "lua_close", None, c_void_p)
set_global = declare(lua, "lua_setglobal", None, c_void_p, c_char_p)
set_top = declare(lua, "lua_settop", None, c_void_p, c_int)
load_string = declare(lua, "luaL_loadstring", c_int, c_void_p, c_char_p)
protected_call = declare(lua, "lua_pcallk", c_int, c_void_p, c_int, c_int, c_int, c_void_p, c_void_p)
to_string = declare(lua, "lua_tolstring", c_char_p, c_void_p, c_int, c_void_p)

open_winnow = declare(winnow, "wn_lua_open", c_void_p, c_void_p)
push_tensor = declare(winnow, "wn_lua_push", c_bool, c_void_p, c_void_p)
tensor_at = declare(winnow, "wn_lua_test", c_void_p, c_void_p, c_int)
from_dlpack = declare(winnow, "wn_from_dlpack", c_void_p, c_void_p, c_void_p)
to_dlpack = declare(winnow, "wn_to_dlpack", c_void_p, c_void_p, c_void_p, c_bool)
last_error = declare(winnow, "wn_last_error", c_char_p, c_void_p)

new_capsule = declare(ctypes.pythonapi, "PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
capsule_pointer = declare(ctypes.pythonapi, "PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
rename_capsule = declare(ctypes.pythonapi, "PyCapsule_SetName", c_int, py_object, c_char_p)

# A consumer renames the capsule to say that calling the deleter is now its job.
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"


class Result:
    """A CPU tensor on Lua's stack, as torch.from_dlpack and numpy.from_dlpack expect one."""

    def __init__(self, context: int, tensor: int, copy: bool) -> None:
        self.context, self.tensor, self.copy = context, tensor, copy

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0

    def __dlpack__(self, **_options: Any) -> object:
        managed = to_dlpack(self.context, self.tensor, self.copy)
        if not managed:
            raise BufferError(last_error(self.context).decode())
        return new_capsule(managed, FRESH, None)


class Lua:
    """A Lua state with winnow open as `wn`."""

    def __init__(self) -> None:
        self.state = new_state()
        if not self.state:
            raise MemoryError
        open_libraries(self.state)
        self.context = open_winnow(self.state)
        self.check(self.context is not None)
        set_global(self.state, b"wn")

    def check(self, succeeded: bool) -> None:
        if not succeeded:
            raise RuntimeError((to_string(self.state, -1, None) or b"the script failed").decode())

    def push(self, array: Any) -> None:
        capsule = array.__dlpack__(max_version=(1, 0))
        managed = capsule_pointer(capsule, FRESH)
        rename_capsule(capsule, USED)
        if not push_tensor(self.state, from_dlpack(self.context, managed)):
            raise BufferError(last_error(self.context).decode())

    def run(self, code: str, *arrays: Any, into: Callable[[Any], Any], copy: bool = False) -> Any:
        """Gives the arrays to the code as `...`, and the tensor that it returns, if any, to `into`."""
        try:
            self.check(load_string(self.state, code.encode()) == 0)
            for array in arrays:
                self.push(array)
            self.check(protected_call(self.state, len(arrays), 1, 0, None, None) == 0)
            tensor = tensor_at(self.state, -1)
            return into(Result(self.context, tensor, copy)) if tensor else None
        finally:
            set_top(self.state, 0)

    def close(self) -> None:
        close_state(self.state)

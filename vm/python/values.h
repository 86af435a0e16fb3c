/* Copying nested values between Python and Lua. In Python a tuple `(n,)` stands for tensor n, counted from 0,
 * of a list that travels beside the value. Both directions need the GIL. */
#ifndef VM_PYTHON_VALUES_H
#define VM_PYTHON_VALUES_H

#include "call.h"

#include "winnow_lua.h"

/* Pushes a value that _lua.py has prepared; the tensors are a Lua list at a stack index. May raise in Lua. */
void py_push_value(lua_State *L, PyObject *value, int tensors);

/* Distinct tensors, each with one reference. */
typedef struct py_tensors {
    wn_tensor **items;
    Py_ssize_t count, capacity;
} py_tensors;

/* The value on top of the stack, or NULL with an exception set. It never raises in Lua. */
PyObject *py_take_value(lua_State *L, py_tensors *tensors);

#endif

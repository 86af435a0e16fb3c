/* Pushing only borrows Python's objects, so a Lua error leaks none. */
#include "values.h"

#include <lauxlib.h>

enum {
    /* Deeper than any real result, and so the sign of a table that holds itself. */
    MOST_DEPTH = 100,
    SLOTS_PER_LEVEL = 4
};

static void push_list(lua_State *L, PyObject *list, int tensors) {
    lua_newtable(L);
    for (Py_ssize_t i = 0; i < PyList_Size(list); i++) {
        py_push_value(L, PyList_GetItem(list, i), tensors);
        lua_rawseti(L, -2, i + 1);
    }
}

static void push_dict(lua_State *L, PyObject *dict, int tensors) {
    lua_newtable(L);
    PyObject *key, *item;
    for (Py_ssize_t at = 0; PyDict_Next(dict, &at, &key, &item);) {
        py_push_value(L, key, tensors);
        py_push_value(L, item, tensors);
        lua_rawset(L, -3);
    }
}

void py_push_value(lua_State *L, PyObject *value, int tensors) {
    luaL_checkstack(L, SLOTS_PER_LEVEL, "an argument is nested too deeply");
    if (PyBool_Check(value)) {
        lua_pushboolean(L, value == Py_True);
    } else if (PyLong_Check(value)) {
        lua_pushinteger(L, PyLong_AsLongLong(value));
    } else if (PyFloat_Check(value)) {
        lua_pushnumber(L, PyFloat_AsDouble(value));
    } else if (PyBytes_Check(value)) {
        lua_pushlstring(L, PyBytes_AsString(value), (size_t)PyBytes_Size(value));
    } else if (PyTuple_Check(value)) {
        lua_rawgeti(L, tensors, PyLong_AsLongLong(PyTuple_GetItem(value, 0)) + 1);
    } else if (PyList_Check(value)) {
        push_list(L, value, tensors);
    } else if (PyDict_Check(value)) {
        push_dict(L, value, tensors);
    } else {
        lua_pushnil(L);
    }
}

static PyObject *take(lua_State *L, py_tensors *tensors, int depth);

static PyObject *take_tensor(wn_tensor *x, py_tensors *tensors) {
    Py_ssize_t at = 0;
    while (at < tensors->count && tensors->items[at] != x) at++;
    if (at == tensors->capacity) {
        Py_ssize_t capacity = 2 * at + 4;
        wn_tensor **items = realloc(tensors->items, (size_t)capacity * sizeof(wn_tensor *));
        if (!items) return PyErr_NoMemory();
        tensors->items = items;
        tensors->capacity = capacity;
    }
    if (at == tensors->count) tensors->items[tensors->count++] = wn_retain(x);
    return Py_BuildValue("(n)", at);
}

/* Whether the keys are exactly 1 to `length`. */
static bool is_list(lua_State *L, lua_Integer length) {
    lua_Integer count = 0;
    for (lua_pushnil(L); lua_next(L, -2); count++) {
        lua_pop(L, 1);
        if (lua_isinteger(L, -1) && lua_tointeger(L, -1) >= 1 && lua_tointeger(L, -1) <= length) continue;
        lua_pop(L, 1);
        return false;
    }
    return count == length;
}

static PyObject *take_list(lua_State *L, lua_Integer length, py_tensors *tensors, int depth) {
    PyObject *list = PyList_New(length);
    for (lua_Integer i = 0; list && i < length; i++) {
        lua_rawgeti(L, -1, i + 1);
        PyObject *item = take(L, tensors, depth);
        if (!item || PyList_SetItem(list, i, item) != 0) Py_CLEAR(list);
        lua_pop(L, 1);
    }
    return list;
}

static PyObject *take_key(lua_State *L, py_tensors *tensors, int depth) {
    int type = lua_type(L, -1);
    if (type == LUA_TSTRING || type == LUA_TNUMBER) return take(L, tensors, depth);
    return PyErr_Format(PyExc_TypeError, "a result's keys must be strings or numbers, not a %s",
                        lua_typename(L, type));
}

static PyObject *take_dict(lua_State *L, py_tensors *tensors, int depth) {
    int top = lua_gettop(L);
    PyObject *dict = PyDict_New();
    for (lua_pushnil(L); dict && lua_next(L, top);) {
        PyObject *item = take(L, tensors, depth);
        lua_pop(L, 1);
        PyObject *key = item ? take_key(L, tensors, depth) : NULL;
        if (!key || PyDict_SetItem(dict, key, item) != 0) Py_CLEAR(dict);
        Py_XDECREF(key);
        Py_XDECREF(item);
    }
    lua_settop(L, top);
    return dict;
}

static PyObject *take_table(lua_State *L, py_tensors *tensors, int depth) {
    if (depth > MOST_DEPTH)
        return PyErr_Format(PyExc_ValueError, "a result holds itself, or is over %d tables deep", MOST_DEPTH);
    if (!lua_checkstack(L, SLOTS_PER_LEVEL)) return PyErr_NoMemory();
    lua_Integer length = (lua_Integer)lua_rawlen(L, -1);
    return is_list(L, length) ? take_list(L, length, tensors, depth) : take_dict(L, tensors, depth);
}

static PyObject *take(lua_State *L, py_tensors *tensors, int depth) {
    size_t length;
    switch (lua_type(L, -1)) {
    case LUA_TNIL: return Py_NewRef(Py_None);
    case LUA_TBOOLEAN: return PyBool_FromLong(lua_toboolean(L, -1));
    case LUA_TNUMBER:
        return lua_isinteger(L, -1) ? PyLong_FromLongLong(lua_tointeger(L, -1))
                                    : PyFloat_FromDouble(lua_tonumber(L, -1));
    case LUA_TSTRING: {
        const char *text = lua_tolstring(L, -1, &length);
        return PyUnicode_DecodeUTF8(text, (Py_ssize_t)length, "surrogateescape");
    }
    case LUA_TTABLE: return take_table(L, tensors, depth + 1);
    default: break;
    }
    wn_tensor *x = wn_lua_test(L, -1);
    if (x) return take_tensor(x, tensors);
    return PyErr_Format(PyExc_TypeError,
                        "a result must be an open tensor, a number, a boolean, a string or a table, not a %s",
                        luaL_typename(L, -1));
}

PyObject *py_take_value(lua_State *L, py_tensors *tensors) {
    return take(L, tensors, 0);
}

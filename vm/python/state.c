/* _core.open_lua and call_lua. Between calls a state's stack holds one value, the table of its entry points.
 * _lua.py lets one thread at a time use a state. */
#include "values.h"

#include <lauxlib.h>
#include <lualib.h>
#include <string.h>

#include "internal/packed_codes.h"

static const char STATE[] = "winnow.lua_State";

/* Copying this many bytes takes about as long as a full collection. */
enum { COLLECT_FROM = 1 << 20 };

static int push_result(lua_State *L, wn_tensor *x) {
    return wn_lua_push(L, x) ? 1 : luaL_error(L, "%s", wn_last_error(wn_lua_context(L)));
}

/* host.packed_codes(c) */
static int packed_codes(lua_State *L) {
    return push_result(L, wn_packed_codes(wn_lua_context(L), wn_lua_check(L, 1)));
}

/* host.codebook(centroids, codes, rows, columns, group) */
static int codebook(lua_State *L) {
    const wn_tensor *centroids = wn_lua_check(L, 1), *codes = wn_lua_check(L, 2);
    int64_t rows = luaL_checkinteger(L, 3), columns = luaL_checkinteger(L, 4),
            group = luaL_checkinteger(L, 5);
    return push_result(L, wn_codebook_of_packed(wn_lua_context(L), centroids, codes, rows, columns, group));
}

/* The chunk's name marks it as winnow's own, so that errors name the user's lines and not its. */
static int start(lua_State *L) {
    const char *source = lua_touserdata(L, 1);
    luaL_openlibs(L);
    if (!wn_lua_open(L) || luaL_loadbufferx(L, source, strlen(source), "=[winnow] python", "t") != LUA_OK)
        return lua_error(L);
    lua_newtable(L);
    luaL_setfuncs(L, (const luaL_Reg[]){{"packed_codes", packed_codes}, {"codebook", codebook}, {0}}, 0);
    lua_call(L, 1, 1);
    lua_gc(L, LUA_GCGEN, 0, 0);
    wn_lua_set_interruptible(L, true);
    return 1;
}

/* The engine's status counts only if its message is the one that reached us, and not one that was caught. */
static void *raise_from_lua(lua_State *L, int status) {
    if (lua_type(L, -1) != LUA_TSTRING)
        return PyErr_Format(PyExc_RuntimeError, "Lua raised a %s as its error", luaL_typename(L, -1));
    const wn_context *cx = wn_lua_context(L);
    const char *message = lua_tostring(L, -1);
    bool is_engines = cx && strstr(message, wn_last_error(cx));
    return py_raise(status == LUA_ERRMEM ? WN_ERROR_MEMORY
                    : is_engines         ? wn_last_status(cx)
                                         : WN_OK,
                    message);
}

static void close_state(PyObject *capsule) {
    lua_close(PyCapsule_GetPointer(capsule, STATE));
}

PyObject *py_open_lua(PyObject *module, PyObject *arguments) {
    (void)module;
    char *source;
    if (!PyArg_ParseTuple(arguments, "s", &source)) return NULL;
    lua_State *L = luaL_newstate();
    if (!L) return PyErr_NoMemory();
    lua_pushcfunction(L, start);
    lua_pushlightuserdata(L, source);
    int status = lua_pcall(L, 1, 1, 0);
    PyObject *state = status == LUA_OK ? PyCapsule_New(L, STATE, close_state) : raise_from_lua(L, status);
    if (!state) lua_close(L);
    return state;
}

typedef struct lua_request {
    py_call call;
    const char *entry;
    PyObject *value, *capsules;
    int64_t lent_bytes;
} lua_request;

/* Takes the entry points and a request, and gives the function to call and its argument. */
static int prepare(lua_State *L) {
    lua_request *request = lua_touserdata(L, 2);
    lua_newtable(L);
    for (Py_ssize_t i = 0; i < PyList_Size(request->capsules); i++) {
        wn_tensor *x = py_import(&request->call, PyList_GetItem(request->capsules, i));
        if (!x) return lua_error(L);
        request->lent_bytes += wn_storage_bytes(x);
        push_result(L, x);
        lua_rawseti(L, 3, i + 1);
    }
    lua_getfield(L, 1, request->entry);
    py_push_value(L, request->value, 3);
    return 2;
}

static PyObject *run(lua_State *L, lua_request *request, py_tensors *tensors) {
    lua_pushcfunction(L, prepare);
    lua_pushvalue(L, 1);
    lua_pushlightuserdata(L, request);
    int status = lua_pcall(L, 2, 2, 0);
    if (PyErr_Occurred()) return NULL;
    if (status != LUA_OK) return raise_from_lua(L, status);
    py_leave_python(&request->call, true);
    status = lua_pcall(L, 1, 1, 0);
    if (!py_return_to_python(&request->call)) return NULL;
    return status == LUA_OK ? py_take_value(L, tensors) : raise_from_lua(L, status);
}

/* This gives the inputs back, and leaves most results with no other owner, so that they need no copy. */
static void collect(lua_State *L, const lua_request *request) {
    bool is_large = request->lent_bytes + wn_live_bytes(request->call.cx) >= COLLECT_FROM;
    lua_gc(L, is_large ? LUA_GCCOLLECT : LUA_GCSTEP, 0);
}

/* Takes over the tensors. On CUDA it waits, since that is the only way to learn of a script's errors. */
static PyObject *export_all(py_call *call, const py_tensors *tensors) {
    py_exported **exported = calloc((size_t)tensors->count + 1, sizeof(py_exported *));
    bool done = exported || wn_fail(call->cx, WN_ERROR_MEMORY, "out of memory");
    py_leave_python(call, false);
    for (Py_ssize_t i = 0; i < tensors->count; i++) {
        if (done && exported) {
            done = (exported[i] = py_export(call, tensors->items[i])) != NULL;
        } else {
            wn_release(tensors->items[i]);
        }
    }
    done = done && (!call->has_stream || wn_synchronize(call->cx, WN_CUDA));
    py_return_to_python(call);
    if (!done) py_raise(wn_last_status(call->cx), wn_last_error(call->cx));
    PyObject *capsules = py_capsules(exported, exported ? tensors->count : 0, done);
    free(exported);
    return capsules;
}

PyObject *py_call_lua(PyObject *module, PyObject *arguments) {
    (void)module;
    lua_request request = {0};
    PyObject *state, *threads, *stream;
    if (!PyArg_ParseTuple(arguments, "OsOO!OO", &state, &request.entry, &request.value, &PyList_Type,
                          &request.capsules, &threads, &stream))
        return NULL;
    lua_State *L = PyCapsule_GetPointer(state, STATE);
    if (!L || !py_begin(&request.call, wn_lua_context(L), threads, stream)) return NULL;
    py_tensors tensors = {0};
    PyObject *value = run(L, &request, &tensors);
    lua_settop(L, 1);
    PyObject *type, *error, *trace; /* A collection gives inputs back, which may run Python code. */
    PyErr_Fetch(&type, &error, &trace);
    collect(L, &request);
    PyErr_Restore(type, error, trace);
    for (Py_ssize_t i = 0; !value && i < tensors.count; i++) wn_release(tensors.items[i]);
    PyObject *capsules = value ? export_all(&request.call, &tensors) : NULL;
    free(tensors.items);
    PyObject *both = capsules ? PyTuple_Pack(2, value, capsules) : NULL;
    Py_XDECREF(value);
    Py_XDECREF(capsules);
    return both;
}

/* The extension module, winnow._core. It holds a copy of the engine that no other code sees. */
#include "call.h"

#include <dlfcn.h>

#include "internal/packed_codes.h"
#include "internal/team.h"

static PyObject *use_openmp_of(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *path;
    if (!PyArg_ParseTuple(arguments, "y", &path)) return NULL;
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    wn_use_team(library ? (wn_team *)dlsym(library, "GOMP_parallel") : NULL);
    return Py_NewRef(Py_None);
}

static PyObject *empty_cache(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    wn_empty_cache();
    return Py_NewRef(Py_None);
}

PyMODINIT_FUNC PyInit__core(void) {
    static PyMethodDef functions[] = {
        {"run", (PyCFunction)(void (*)(void))py_run, METH_FASTCALL, NULL},
        {"open_lua", py_open_lua, METH_VARARGS, NULL},
        {"call_lua", py_call_lua, METH_VARARGS, NULL},
        {"use_openmp_of", use_openmp_of, METH_VARARGS, NULL},
        {"empty_cache", empty_cache, METH_NOARGS, NULL},
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "winnow._core", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = py_open_calls() ? PyModule_Create(&definition) : NULL;
    if (module && (PyModule_AddStringConstant(module, "VERSION", WN_VERSION) != 0 ||
                   PyModule_AddIntConstant(module, "CODES_MARGIN", WN_CODES_MARGIN) != 0))
        Py_CLEAR(module);
    return module;
}

/* One call from Python into the engine. Tensors come and go as DLPack capsules, and the engine runs without
 * the GIL, between py_leave_python and py_return_to_python. */
#ifndef VM_PYTHON_CALL_H
#define VM_PYTHON_CALL_H

/* Py_RETURN_NONE is avoided, since that of 3.12's headers takes no reference even for older versions. */
#define Py_LIMITED_API 0x030A0000
#include <Python.h>

#include "winnow.h"

typedef struct DLManagedTensorVersioned py_exported;

typedef struct py_call {
    wn_context *cx;
    void *stream;
    bool has_stream; /* some input is on CUDA */
    bool hears_ctrl_c;
    PyThreadState *thread;
} py_call;

/* These return false or NULL with a Python exception set. */

bool py_open_calls(void);

/* `threads` is a count, or None for the context's own; `stream` is a cudaStream_t's address, or None. */
bool py_begin(py_call *call, wn_context *cx, PyObject *threads, PyObject *stream);

/* A read-only tensor over the memory of a capsule, which it uses up. */
wn_tensor *py_import(const py_call *call, PyObject *capsule);

/* Listening for Ctrl-C takes two system calls, so a call that is sure to be short does without. */
void py_leave_python(py_call *call, bool may_be_long);
bool py_return_to_python(py_call *call);

/* A tuple of capsules. It takes over the exports, and unless the call succeeded only frees them. */
PyObject *py_capsules(py_exported *const *exported, Py_ssize_t count, bool succeeded);

/* Raises the exception that suits a status. */
void *py_raise(wn_status status, const char *message);

/* Needs no GIL, and reports to the context. It takes over x, and copies unless nothing else can reach it. */
py_exported *py_export(const py_call *call, wn_tensor *x);

/* The functions of the module; _core.pyi describes them. */
PyObject *py_run(PyObject *module, PyObject *const *arguments, Py_ssize_t count);
PyObject *py_open_lua(PyObject *module, PyObject *arguments);
PyObject *py_call_lua(PyObject *module, PyObject *arguments);

#endif

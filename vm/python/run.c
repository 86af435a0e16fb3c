/* _core.run: one of operations.h, in a context that belongs to the calling thread. */
#include "call.h"

#include <pthread.h>

#include "operations.h"

/* With fewer elements in its inputs, an operation ends before anyone could press Ctrl-C. */
enum { LONG_FROM = 1 << 16 };

static pthread_key_t context_key;
static bool has_key;

static void free_context(void *cx) {
    wn_context_free(cx);
}

static wn_context *threads_context(void) {
    if (!has_key) has_key = pthread_key_create(&context_key, free_context) == 0;
    wn_context *cx = has_key ? pthread_getspecific(context_key) : NULL;
    if (cx) return cx;
    cx = has_key ? wn_context_new() : NULL;
    if (!cx) return (void *)PyErr_NoMemory();
    /* Strict mode is for Lua code; these operations already follow PyTorch. */
    wn_set_strict(cx, false);
    if (!wn_check_environment(cx)) {
        py_raise(wn_last_status(cx), wn_last_error(cx));
    } else if (pthread_setspecific(context_key, cx) != 0) {
        PyErr_NoMemory();
    } else {
        return cx;
    }
    wn_context_free(cx);
    return NULL;
}

static bool is_tuple_of(PyObject *value, int count) {
    return PyTuple_Check(value) && PyTuple_Size(value) == count;
}

static bool take_operands(const py_call *call, py_operands *o, PyObject *capsules, PyObject *integers) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(integers); i++) {
        PyObject *item = PyTuple_GetItem(integers, i);
        o->integers[i] = item == Py_None ? WN_ABSENT : PyLong_AsLongLong(item);
        if (PyErr_Occurred()) return false;
    }
    for (Py_ssize_t i = 0; i < PyTuple_Size(capsules); i++) {
        if (!(o->tensors[i] = py_import(call, PyTuple_GetItem(capsules, i)))) return false;
    }
    return true;
}

static void release_all(wn_tensor **tensors, int count) {
    for (int i = 0; i < count; i++) wn_release(tensors[i]);
}

/* Temporaries go first, so that a result is seen to be its memory's only owner. */
static bool compute(py_call *call, const py_operation *operation, py_operands *o, py_exported **exported) {
    int64_t elements = 0;
    for (int i = 0; i < operation->tensor_count; i++) elements += wn_numel(o->tensors[i]);
    py_leave_python(call, elements >= LONG_FROM);
    o->results[0] = operation->run(o);
    release_all(o->held, o->held_count);
    bool done = true;
    for (int i = 0; i < operation->result_count; i++) {
        exported[i] = py_export(call, o->results[i]);
        done &= exported[i] != NULL;
    }
    if (!py_return_to_python(call)) return false;
    return done || py_raise(wn_last_status(call->cx), wn_last_error(call->cx));
}

PyObject *py_run(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    const char *name = count == 5 ? PyUnicode_AsUTF8AndSize(arguments[0], NULL) : NULL;
    const py_operation *operation = name ? py_find_operation(name) : NULL;
    if (!operation || !is_tuple_of(arguments[1], operation->tensor_count) ||
        !is_tuple_of(arguments[2], operation->integer_count))
        return PyErr_Format(PyExc_TypeError, "run: these are not an operation and its operands");
    py_operands operands = {.cx = threads_context()};
    if (!operands.cx) return NULL;
    wn_set_label(operands.cx, operation->label);
    py_call call;
    py_exported *exported[PY_MOST_RESULTS] = {0};
    bool done = py_begin(&call, operands.cx, arguments[3], arguments[4]) &&
                take_operands(&call, &operands, arguments[1], arguments[2]) &&
                compute(&call, operation, &operands, exported);
    release_all(operands.tensors, operation->tensor_count);
    return py_capsules(exported, operation->result_count, done);
}

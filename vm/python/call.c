/* Python only notes a signal, and acts on it when it next has the GIL. So while the main thread is in the
 * engine, a handler of ours stands before Python's and interrupts the context. */
#include "call.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "internal/ownership.h"
#include "internal/team.h"

/* A consumer renames the capsule to say that calling the deleter is now its job. */
static const char FRESH[] = "dltensor_versioned", USED[] = "used_dltensor_versioned";

enum { MOST_THREADS = 256 };

/* The start of DLManagedTensorVersioned, which is the same in every version of DLPack. */
struct DLManagedTensorVersioned {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(py_exported *self);
};

static unsigned long main_thread;
static PyObject *get_handler, *default_handler;
static struct sigaction pythons_action;
static wn_context *_Atomic listener;
static atomic_int running_handlers;

static void on_ctrl_c(int number) {
    running_handlers++;
    pythons_action.sa_handler(number);
    wn_context *cx = listener;
    if (cx) wn_interrupt(cx);
    running_handlers--;
}

/* A program with a handler of its own may mean to go on, so its calls are left to finish. */
static bool ctrl_c_raises(void) {
    if (PyThread_get_thread_ident() != main_thread || listener) return false;
    PyObject *handler = PyObject_CallFunction(get_handler, "i", SIGINT);
    bool is_default = handler == default_handler;
    if (!handler) PyErr_Clear();
    Py_XDECREF(handler);
    return is_default;
}

static bool listen_for_ctrl_c(wn_context *cx) {
    if (!ctrl_c_raises() || sigaction(SIGINT, NULL, &pythons_action) != 0) return false;
    struct sigaction ours = pythons_action;
    if (ours.sa_flags & SA_SIGINFO || ours.sa_handler == SIG_IGN || ours.sa_handler == SIG_DFL) return false;
    ours.sa_handler = on_ctrl_c;
    listener = cx;
    sigaction(SIGINT, &ours, NULL);
    return true;
}

static void stop_listening(void) {
    sigaction(SIGINT, &pythons_action, NULL);
    listener = NULL;
}

/* OpenMP's threads do not survive a fork, and a team would wait for them for ever. */
static void after_fork_in_child(void) {
    wn_use_team(NULL);
    main_thread = (unsigned long)pthread_self();
    running_handlers = 0;
    if (listener) stop_listening();
}

static PyObject *from_module(const char *module_name, const char *name) {
    PyObject *module = PyImport_ImportModule(module_name);
    PyObject *value = module ? PyObject_GetAttrString(module, name) : NULL;
    Py_XDECREF(module);
    return value;
}

bool py_open_calls(void) {
    /* Unlike signal.getsignal, this one is C, and so cannot itself be interrupted. */
    get_handler = from_module("_signal", "getsignal");
    default_handler = get_handler ? from_module("_signal", "default_int_handler") : NULL;
    PyObject *find = default_handler ? from_module("threading", "main_thread") : NULL;
    PyObject *thread = find ? PyObject_CallNoArgs(find) : NULL;
    PyObject *identity = thread ? PyObject_GetAttrString(thread, "ident") : NULL;
    if (identity) main_thread = PyLong_AsUnsignedLong(identity);
    Py_XDECREF(identity);
    Py_XDECREF(thread);
    Py_XDECREF(find);
    if (PyErr_Occurred()) return false;
    return pthread_atfork(NULL, NULL, after_fork_in_child) == 0 || PyErr_NoMemory();
}

void *py_raise(wn_status status, const char *message) {
    PyObject *type = PyExc_RuntimeError;
    if (status == WN_ERROR_ARGUMENT || status == WN_ERROR_READ_ONLY) type = PyExc_ValueError;
    if (status == WN_ERROR_INDEX) type = PyExc_IndexError;
    if (status == WN_ERROR_MEMORY) type = PyExc_MemoryError;
    if (status == WN_ERROR_FILE) type = PyExc_OSError;
    return PyErr_Format(type, "%s", message);
}

bool py_begin(py_call *call, wn_context *cx, PyObject *threads, PyObject *stream) {
    *call = (py_call){.cx = cx, .has_stream = stream != Py_None};
    long count = threads == Py_None ? wn_num_threads(cx) : PyLong_AsLong(threads);
    if (call->has_stream) call->stream = PyLong_AsVoidPtr(stream);
    if (PyErr_Occurred()) return false;
    wn_clear_error(cx);
    if (wn_set_num_threads(cx, count < MOST_THREADS ? count : MOST_THREADS) &&
        (!call->has_stream || wn_set_stream(cx, call->stream)))
        return true;
    return py_raise(wn_last_status(cx), wn_last_error(cx));
}

wn_tensor *py_import(const py_call *call, PyObject *capsule) {
    py_exported *lent = PyCapsule_GetPointer(capsule, FRESH);
    if (!lent || PyCapsule_SetName(capsule, USED) != 0) return NULL;
    wn_tensor *x = wn_from_dlpack_async(call->cx, lent, call->stream), *view = wn_read_only(call->cx, x);
    wn_release(x);
    return view ? view : py_raise(wn_last_status(call->cx), wn_last_error(call->cx));
}

void py_leave_python(py_call *call, bool may_be_long) {
    call->hears_ctrl_c = may_be_long && listen_for_ctrl_c(call->cx);
    call->thread = PyEval_SaveThread();
}

bool py_return_to_python(py_call *call) {
    PyEval_RestoreThread(call->thread);
    if (!call->hears_ctrl_c) return true;
    stop_listening();
    /* A handler on another thread may not have reached the context yet. */
    while (running_handlers > 0) sched_yield();
    wn_clear_interrupt(call->cx);
    return PyErr_CheckSignals() == 0;
}

py_exported *py_export(const py_call *call, wn_tensor *x) {
    if (!x) return NULL;
    bool copy = !wn_is_sole_owner(x);
    py_exported *exported = call->has_stream ? wn_to_dlpack_async(call->cx, x, copy, call->stream)
                                             : wn_to_dlpack(call->cx, x, copy);
    wn_release(x);
    return exported;
}

static void discard(py_exported *exported) {
    if (exported) exported->deleter(exported);
}

static void discard_if_unused(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, FRESH)) discard(PyCapsule_GetPointer(capsule, FRESH));
}

PyObject *py_capsules(py_exported *const *exported, Py_ssize_t count, bool succeeded) {
    PyObject *capsules = succeeded ? PyTuple_New(count) : NULL;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *capsule = capsules ? PyCapsule_New(exported[i], FRESH, discard_if_unused) : NULL;
        if (!capsule) discard(exported[i]);
        if (!capsule || PyTuple_SetItem(capsules, i, capsule) != 0) Py_CLEAR(capsules);
    }
    return capsules;
}

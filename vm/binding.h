/* All that a file of bindings needs. A binding is straight-line code:
 *
 *     // x:cumsum(dim, {dtype})
 *     static int cumsum(vm_call *call) {
 *         wn_tensor *x = vm_tensor(call, 1);
 *         int64_t dim = vm_integer(call, 2);
 *         wn_dtype dtype = vm_dtype_or(call, 3, wn_dtype_of(x));
 *         return vm_result(call, wn_cumsum(call->cx, x, dim, dtype));
 *     }
 *
 *     void vm_open_scans(vm_module *module) {
 *         static const vm_function functions[] = {{"cumsum", "input, dim, *dtype", cumsum, 0, 0}, {0}};
 *         vm_register_all(module, functions);
 *     }
 *
 * - Parameter k is in stack slot k, whether it came by position or by keyword, and is nil if not given.
 *   Surplus arguments and unknown keywords have been refused. Leave those slots as they are.
 * - A function here that fails does not return. So a binding owns nothing: the call does (see vm_hold),
 *   and lets go when it ends, however it ends. Any raw lua_* function is therefore safe, but never call
 *   Lua code or a metamethod, and raise only with vm_error or vm_raise.
 * - Messages get the user's line and the function's name in front.
 * - After WN_ERROR_MEMORY the garbage is collected and the binding runs once more from its start. */
#ifndef VM_BINDING_H
#define VM_BINDING_H

#include <lua.h>

#include "winnow.h"

/* The first fields of a running call; only the dispatcher makes one. */
typedef struct vm_call {
    lua_State *L;
    wn_context *cx;
    intptr_t data; /* the vm_function's */
} vm_call;

/* ---- Registering ---- */

/* By default a function is wn.NAME, and also a method if its first parameter is called `input`.
 * A name such as "__add" is a metamethod, which takes no keywords; "cuda.NAME" is in the table wn.cuda. */
enum { VM_ALSO_METHOD = 1, VM_ONLY_METHOD = 2, VM_ONLY_FUNCTION = 4 };

enum { VM_MAX_PARAMETERS = 20 };

/* A function gets a lazy expression evaluated, unless it has one of these. With VM_LAZY it gets expressions
 * as they are, but for indices and lengths; VM_PENDING also leaves its first argument pending
 * (internal/lazy.h). */
enum { VM_LAZY = 8, VM_PENDING = 16 };

/* Inside wn.grad, a function that reads a tracked tensor must give tracked floats, or it raises. This flag is
 * for a body in Lua, each of whose own calls is held to that. */
enum { VM_COMPOSED = 32 };

typedef struct vm_function {
    const char *name;
    /* Names between commas. Each may be given by position or in a trailing table of keywords.
     *   dim       required
     *   dim?      optional; {} in its place is an empty table of keywords
     *   *dtype    optional, by keyword only; these come last
     *   size...   the remaining positional arguments, for vm_shape: 2, 3 or {2, 3}
     *   value{}   required, and a table with string keys in its place is its value, not keywords */
    const char *parameters;
    int (*body)(vm_call *call); /* returns how many results it pushed */
    int flags;
    intptr_t data;
} vm_function;

typedef struct vm_module vm_module;

/* Copies the function and its strings, so they may be made at run time. */
void vm_register(vm_module *module, const vm_function *function);

/* The list ends with {0}. */
void vm_register_all(vm_module *module, const vm_function *functions);

/* Each topic defines one of these, which `require` calls. */
void vm_open_create(vm_module *module);
void vm_open_elementwise(vm_module *module);
void vm_open_reduce(vm_module *module);
void vm_open_order(vm_module *module);
void vm_open_matmul(vm_module *module);
void vm_open_codebook(vm_module *module);
void vm_open_files(vm_module *module);

/* ---- Failing ---- */

/* Raises the context's latest failure. */
_Noreturn void vm_raise(vm_call *call);
_Noreturn void vm_error(vm_call *call, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* "dim must be an integer, not the string "2"", given "an integer". */
_Noreturn void vm_expected(vm_call *call, int slot, const char *what);

static inline void vm_check(vm_call *call, bool succeeded) {
    if (!succeeded) vm_raise(call);
}

/* ---- Owning ---- */

/* Gives a new tensor to the call, and returns it for use until the call ends. Raises for NULL. */
wn_tensor *vm_hold(vm_call *call, wn_tensor *x);

/* Runs release(object) when the call ends, or at once if this fails. */
void vm_defer(vm_call *call, void (*release)(void *object), void *object);

/* Zeroed memory that lasts until the call ends. */
void *vm_scratch(vm_call *call, size_t count, size_t size);

/* ---- Reading arguments ----
 * `slot` is a parameter's number, or the index of a value that the binding pushed, such as a list's item.
 * Tensors and strings stay valid until the call ends. The _or forms give `fallback` for nil. */

static inline bool vm_given(vm_call *call, int slot) {
    return lua_type(call->L, slot) > LUA_TNIL;
}

bool vm_is_tensor(vm_call *call, int slot);
wn_tensor *vm_tensor(vm_call *call, int slot);

/* A tensor of which only the shape, dtype, device or layout is wanted, and no element. */
const wn_tensor *vm_model(vm_call *call, int slot);

/* A tensor, or a Lua number or boolean as a wn_number. */
wn_tensor *vm_operand(vm_call *call, int slot);

/* A tensor, or nested lists as a CPU tensor. Lists with no value in them get the dtype `if_empty`:
 * WN_INT64 for an index or lengths, WN_BOOL for a mask. */
wn_tensor *vm_tensor_or_list(vm_call *call, int slot, wn_dtype if_empty);

/* A list of tensors, which may be empty. */
const wn_tensor *const *vm_tensors(vm_call *call, int slot, bool takes_numbers, int64_t *count);

/* A whole float is an integer too. math.mininteger is refused, so WN_ABSENT is a safe fallback;
 * vm_any_integer and vm_scalar take it. */
int64_t vm_integer(vm_call *call, int slot);
int64_t vm_integer_or(vm_call *call, int slot, int64_t fallback);
int64_t vm_any_integer(vm_call *call, int slot);

/* An integer or a one-element integer tensor; WN_ABSENT for nil. */
int64_t vm_length(vm_call *call, int slot);

/* Any number, NaN included. */
double vm_real(vm_call *call, int slot);
double vm_real_or(vm_call *call, int slot, double fallback);

/* A number, a boolean or a one-element tensor. */
wn_scalar vm_scalar(vm_call *call, int slot);

bool vm_boolean(vm_call *call, int slot);
bool vm_boolean_or(vm_call *call, int slot, bool fallback);

/* Refuses a string with a zero byte in it. */
const char *vm_string(vm_call *call, int slot);

/* The string's index in `choices`, which ends with NULL. */
int vm_choice(vm_call *call, int slot, const char *const *choices);
int vm_choice_or(vm_call *call, int slot, const char *const *choices, int fallback);

wn_dtype vm_dtype(vm_call *call, int slot);
wn_dtype vm_dtype_or(vm_call *call, int slot, wn_dtype fallback);
wn_device vm_device_or(vm_call *call, int slot, wn_device fallback);

typedef struct vm_integers {
    int count;
    int64_t values[WN_MAX_DIMS];
} vm_integers;

/* One integer or a list; for a `...` parameter also several integers. For nil vm_dims has count 0, and
 * vm_shape fails. */
vm_integers vm_shape(vm_call *call, int slot);
vm_integers vm_dims(vm_call *call, int slot);

/* The length of a table whose keys are exactly 1 to n, for reading with lua_rawgeti. */
int64_t vm_list_length(vm_call *call, int slot);

/* ---- Results ----
 * Each pushes and returns how many values it pushed. Those that take a `wn_tensor *` take it over, and
 * raise for NULL. To return a held tensor or an argument, pass wn_retain(x). */

/* A tensor with no dimensions becomes a Lua value, except inside a function of composed.h. */
int vm_result(vm_call *call, wn_tensor *x);

/* Stays a tensor, whatever its rank. */
int vm_result_tensor(vm_call *call, wn_tensor *x);

/* Up to WN_MAX_DIMS results, each as by vm_result. All are taken over before anything can fail. */
int vm_results(vm_call *call, int count, wn_tensor *const *tensors);

/* For work in place: raises unless `succeeded`, and returns the first argument. */
int vm_result_self(vm_call *call, bool succeeded);

int vm_result_scalar(vm_call *call, wn_scalar value);

/* A Lua list of integers. For a table of tensors use lua_createtable, vm_result_tensor and lua_rawseti. */
int vm_result_integers(vm_call *call, int count, const int64_t *values);

#endif

/* Bindings of the constructors. Each ends with the keywords dtype and device. */
#include "binding.h"

/* A binding's `data`: what a new tensor of a given shape holds. */
typedef enum contents { EMPTY, ZEROS, ONES, UNIFORM, NORMAL } contents;

typedef struct placement {
    wn_dtype dtype;
    wn_device device;
} placement;

static placement placement_at(vm_call *call, int slot, wn_dtype dtype, wn_device device) {
    dtype = vm_dtype_or(call, slot, dtype);
    return (placement){dtype, vm_device_or(call, slot + 1, device)};
}

static placement placement_like(vm_call *call, int slot, const wn_tensor *model) {
    return placement_at(call, slot, wn_dtype_of(model), wn_device_of(model));
}

static wn_dtype dtype_for(wn_scalar value) {
    return value.dtype == WN_FLOAT64 ? WN_FLOAT32 : value.dtype;
}

static wn_tensor *make(vm_call *call, placement at, int ndim, const int64_t *shape) {
    switch (call->data) {
    case EMPTY: return wn_empty(call->cx, at.device, at.dtype, ndim, shape);
    case UNIFORM: return wn_rand(call->cx, at.device, at.dtype, ndim, shape);
    case NORMAL: return wn_randn(call->cx, at.device, at.dtype, ndim, shape);
    default: return wn_full(call->cx, at.device, at.dtype, ndim, shape, wn_integer(call->data == ONES));
    }
}

/* wn.zeros(size..., {dtype, device}), and ones, empty, rand, randn */
static int of_size(vm_call *call) {
    vm_integers size = vm_shape(call, 1);
    return vm_result(call, make(call, placement_at(call, 2, WN_FLOAT32, WN_CPU), size.count, size.values));
}

/* wn.zeros_like(input, {dtype, device}), and ones_like, empty_like, rand_like, randn_like */
static int like(vm_call *call) {
    const wn_tensor *x = vm_model(call, 1);
    return vm_result(call, make(call, placement_like(call, 2, x), wn_ndim(x), wn_shape(x)));
}

/* wn.full(size, fill_value, {dtype, device}) */
static int full(vm_call *call) {
    vm_integers size = vm_shape(call, 1);
    wn_scalar value = vm_scalar(call, 2);
    placement at = placement_at(call, 3, dtype_for(value), WN_CPU);
    return vm_result(call, wn_full(call->cx, at.device, at.dtype, size.count, size.values, value));
}

/* wn.full_like(input, fill_value, {dtype, device}) */
static int full_like(vm_call *call) {
    const wn_tensor *x = vm_model(call, 1);
    wn_scalar value = vm_scalar(call, 2);
    placement at = placement_like(call, 3, x);
    return vm_result(call, wn_full(call->cx, at.device, at.dtype, wn_ndim(x), wn_shape(x), value));
}

static wn_scalar number_at(vm_call *call, int slot) {
    if (lua_isboolean(call->L, slot)) vm_expected(call, slot, "a number");
    return vm_scalar(call, slot);
}

/* wn.arange(last) or wn.arange(first, last, step?), with {dtype, device} */
static int arange(vm_call *call) {
    bool has_first = vm_given(call, 2);
    wn_scalar first = has_first ? number_at(call, 1) : wn_integer(1);
    wn_scalar last = number_at(call, has_first ? 2 : 1);
    wn_scalar step = vm_given(call, 3) ? number_at(call, 3) : wn_integer(1);
    bool is_real = first.dtype == WN_FLOAT64 || last.dtype == WN_FLOAT64 || step.dtype == WN_FLOAT64;
    placement at = placement_at(call, 4, is_real ? WN_FLOAT32 : WN_INT64, WN_CPU);
    return vm_result(call, wn_arange(call->cx, at.device, at.dtype, first, last, step));
}

/* wn.linspace(first, last, steps, {dtype, device}) */
static int linspace(vm_call *call) {
    double first = vm_real(call, 1), last = vm_real(call, 2);
    int64_t steps = vm_integer(call, 3);
    placement at = placement_at(call, 4, WN_FLOAT32, WN_CPU);
    return vm_result(call, wn_linspace(call->cx, at.device, at.dtype, first, last, steps));
}

/* wn.eye(n, m?, {dtype, device}) */
static int eye(vm_call *call) {
    int64_t rows = vm_integer(call, 1), columns = vm_integer_or(call, 2, rows);
    placement at = placement_at(call, 3, WN_FLOAT32, WN_CPU);
    return vm_result(call, wn_eye(call->cx, at.device, at.dtype, rows, columns));
}

/* wn.randint(low, high, size) or wn.randint(high, size), from 1, with {dtype, device} */
static int randint(vm_call *call) {
    bool has_low = vm_given(call, 3) || !lua_istable(call->L, 2);
    int64_t low = has_low ? vm_any_integer(call, 1) : 1, high = vm_any_integer(call, has_low ? 2 : 1);
    vm_integers size = vm_shape(call, has_low ? 3 : 2);
    placement at = placement_at(call, 4, WN_INT64, WN_CPU);
    return vm_result(call, wn_randint(call->cx, at.device, at.dtype, size.count, size.values, low, high));
}

/* wn.randint_like(input, low, high) or wn.randint_like(input, high), from 1, with {dtype, device} */
static int randint_like(vm_call *call) {
    const wn_tensor *x = vm_model(call, 1);
    bool has_low = vm_given(call, 3);
    int64_t low = has_low ? vm_any_integer(call, 2) : 1, high = vm_any_integer(call, has_low ? 3 : 2);
    placement at = placement_like(call, 4, x);
    return vm_result(call, wn_randint(call->cx, at.device, at.dtype, wn_ndim(x), wn_shape(x), low, high));
}

/* wn.randperm(n, {dtype, device}) */
static int randperm(vm_call *call) {
    int64_t n = vm_integer(call, 1);
    placement at = placement_at(call, 2, WN_INT64, WN_CPU);
    return vm_result(call, wn_randperm(call->cx, at.device, at.dtype, n));
}

/* wn.cat(tensors, dim?) and wn.stack(tensors, dim?) */
static int join(vm_call *call) {
    int64_t count;
    const wn_tensor *const *parts = vm_tensors(call, 1, call->data, &count);
    int64_t dim = vm_integer_or(call, 2, 1);
    return vm_result(call, (call->data ? wn_stack : wn_cat)(call->cx, count, parts, dim));
}

/* x:tril(diagonal?) and x:triu(diagonal?) */
static int triangle(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    int64_t diagonal = vm_integer_or(call, 2, 0);
    return vm_result(call, (call->data ? wn_triu : wn_tril)(call->cx, x, diagonal));
}

#define PLACED ", *dtype, *device"

void vm_open_create(vm_module *module) {
    static const vm_function functions[] = {{"empty", "size..." PLACED, of_size, 0, EMPTY},
                                            {"zeros", "size..." PLACED, of_size, 0, ZEROS},
                                            {"ones", "size..." PLACED, of_size, 0, ONES},
                                            {"rand", "size..." PLACED, of_size, 0, UNIFORM},
                                            {"randn", "size..." PLACED, of_size, 0, NORMAL},
                                            {"empty_like", "input" PLACED, like, 0, EMPTY},
                                            {"zeros_like", "input" PLACED, like, 0, ZEROS},
                                            {"ones_like", "input" PLACED, like, 0, ONES},
                                            {"rand_like", "input" PLACED, like, 0, UNIFORM},
                                            {"randn_like", "input" PLACED, like, 0, NORMAL},
                                            {"full", "size, fill_value" PLACED, full, 0, 0},
                                            {"full_like", "input, fill_value" PLACED, full_like, 0, 0},
                                            {"arange", "start, end?, step?" PLACED, arange, 0, 0},
                                            {"linspace", "start, end, steps" PLACED, linspace, 0, 0},
                                            {"eye", "n, m?" PLACED, eye, 0, 0},
                                            {"randint", "low, high, size?" PLACED, randint, 0, 0},
                                            {"randint_like", "input, low, high?" PLACED, randint_like, 0, 0},
                                            {"randperm", "n" PLACED, randperm, 0, 0},
                                            {"cat", "tensors, dim?", join, 0, false},
                                            {"stack", "tensors, dim?", join, 0, true},
                                            {"tril", "input, diagonal?", triangle, 0, false},
                                            {"triu", "input, diagonal?", triangle, 0, true},
                                            {0}};
    vm_register_all(module, functions);
}

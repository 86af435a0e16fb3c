/* Making tensors from Lua values, converting them and asking about them. A conversion of a tensor with no
 * dimensions stays a tensor. */
#include "frame.h"
#include "grad.h"
#include "guards.h"
#include "lazy.h"
#include "module.h"
#include "shape.h"

enum { EXPLANATION_BYTES = 2048 };

/* Converts on the side that sends fewer bytes between devices. */
static wn_tensor *converted(vm_call *call, wn_tensor *x, wn_dtype dtype, wn_device device) {
    if (wn_dtype_size(dtype) > wn_dtype_size(wn_dtype_of(x)))
        x = vm_hold(call, wn_to_device(call->cx, x, device));
    return wn_to_device(call->cx, vm_hold(call, wn_to_dtype(call->cx, x, dtype)), device);
}

static wn_tensor *converted_copy(vm_call *call, wn_tensor *x, wn_dtype dtype, wn_device device) {
    if (wn_is_lazy(x)) return wn_contiguous(call->cx, vm_hold(call, converted(call, x, dtype, device)));
    bool is_unchanged = dtype == wn_dtype_of(x) && device == wn_device_of(x);
    return is_unchanged ? wn_clone(call->cx, x) : converted(call, x, dtype, device);
}

/* wn.tensor(data, {dtype, device}) */
static int tensor(vm_call *call) {
    if (vm_is_tensor(call, 1)) {
        wn_tensor *x = vm_tensor(call, 1);
        wn_dtype dtype = vm_dtype_or(call, 2, wn_dtype_of(x));
        return vm_result_tensor(call, converted_copy(call, x, dtype, vm_device_or(call, 3, wn_device_of(x))));
    }
    wn_dtype dtype = vm_dtype_or(call, 2, WN_FLOAT32);
    wn_device device = vm_device_or(call, 3, WN_CPU);
    wn_tensor *x = vm_nested_tensor(call, 1, vm_given(call, 2) ? &dtype : NULL);
    return vm_result_tensor(call, wn_to_device(call->cx, x, device));
}

/* The target of `to` names a dtype or a device, or is a tensor whose dtype and device are wanted. */
static void read_target(vm_call *call, int slot, wn_dtype *dtype, wn_device *device) {
    if (vm_is_tensor(call, slot)) {
        const wn_tensor *model = vm_model(call, slot);
        *dtype = wn_dtype_of(model);
        *device = wn_device_of(model);
        return;
    }
    const char *names[WN_DTYPE_COUNT + WN_DEVICE_COUNT + 1] = {0};
    for (int i = 0; i < WN_DTYPE_COUNT; i++) names[i] = wn_dtype_name((wn_dtype)i);
    for (int i = 0; i < WN_DEVICE_COUNT; i++) names[WN_DTYPE_COUNT + i] = wn_device_name((wn_device)i);
    int choice = vm_choice(call, slot, names);
    if (choice < WN_DTYPE_COUNT) {
        *dtype = (wn_dtype)choice;
    } else {
        *device = (wn_device)(choice - WN_DTYPE_COUNT);
    }
}

/* x:to(dtype or device or tensor, dtype, {device, copy}) */
static int to(vm_call *call) {
    wn_tensor *x = vm_tensor(call, 1);
    wn_dtype dtype = wn_dtype_of(x);
    wn_device device = wn_device_of(x);
    if (vm_given(call, 2) || !(vm_given(call, 3) || vm_given(call, 4))) read_target(call, 2, &dtype, &device);
    dtype = vm_dtype_or(call, 3, dtype);
    device = vm_device_or(call, 4, device);
    bool must_copy = vm_boolean_or(call, 5, false);
    return vm_result_tensor(call, (must_copy ? converted_copy : converted)(call, x, dtype, device));
}

/* x:clone() */
static int clone_tensor(vm_call *call) {
    return vm_result_tensor(call, wn_clone(call->cx, vm_tensor(call, 1)));
}

/* x:contiguous() */
static int contiguous(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    return vm_result_tensor(call, vm_as_alias(x, wn_contiguous(call->cx, x)));
}

/* x:tolist() */
static int tolist(vm_call *call) {
    return vm_result_nested(call, vm_tensor(call, 1));
}

/* x:item() */
static int item(vm_call *call) {
    wn_scalar value;
    vm_check(call, wn_item(call->cx, vm_tensor(call, 1), &value));
    return vm_result_scalar(call, value);
}

/* x:size(dim) */
static int size(vm_call *call) {
    const wn_tensor *x = vm_model(call, 1);
    if (!vm_given(call, 2)) return vm_push_shape(call->L, vm_frame_of(call)->state, x);
    int64_t length;
    vm_check(call, wn_size(call->cx, x, vm_integer(call, 2), &length));
    return vm_result_scalar(call, wn_integer(length));
}

/* x:stride(dim) */
static int stride(vm_call *call) {
    const wn_tensor *x = vm_model(call, 1);
    const int64_t *strides = wn_strides(x);
    if (!strides)
        vm_error(call,
                 "an index, mask or codebook view has no strides, nor has an expression; its clone() has");
    if (!vm_given(call, 2)) return vm_result_integers(call, wn_ndim(x), strides);
    int64_t dim = vm_integer(call, 2), length;
    vm_check(call, wn_size(call->cx, x, dim, &length));
    if (wn_ndim(x) == 0) vm_error(call, "the tensor has no dimensions");
    return vm_result_scalar(call, wn_integer(strides[dim < 0 ? dim + wn_ndim(x) : dim - 1]));
}

/* x:numel() */
static int numel(vm_call *call) {
    return vm_result_scalar(call, wn_integer(wn_numel(vm_model(call, 1))));
}

/* x:element_size() */
static int element_size(vm_call *call) {
    return vm_result_scalar(call, wn_integer(wn_dtype_size(wn_dtype_of(vm_model(call, 1)))));
}

/* x:is_contiguous() */
static int is_contiguous(vm_call *call) {
    return vm_result_scalar(call, wn_boolean(wn_is_contiguous(vm_model(call, 1))));
}

/* wn.is_tensor(value) */
static int is_tensor(vm_call *call) {
    return vm_result_scalar(call, wn_boolean(vm_is_tensor(call, 1)));
}

/* wn.shares_memory(a, b) */
static int shares_memory(vm_call *call) {
    const wn_tensor *a = vm_model(call, 1), *b = vm_model(call, 2);
    bool shared = false; /* an expression has no elements of its own */
    vm_check(call, wn_is_lazy(a) || wn_is_lazy(b) || wn_shares_memory(call->cx, a, b, &shared));
    return vm_result_scalar(call, wn_boolean(shared));
}

/* wn.explain(x) */
static int explain(vm_call *call) {
    char text[EXPLANATION_BYTES];
    wn_explain(vm_as_given(call, 1), text, sizeof text);
    lua_pushstring(call->L, text);
    return 1;
}

/* #x */
static int length(vm_call *call) {
    const wn_tensor *x = vm_model(call, 1);
    if (wn_ndim(x) == 0) vm_error(call, "a tensor with no dimensions has no length; item() gives its value");
    return vm_result_scalar(call, wn_integer(wn_shape(x)[0]));
}

void vm_open_tensor(vm_module *module) {
    static const vm_function functions[] = {
        {"tensor", "data{}, *dtype, *device", tensor, 0, 0},
        {"to", "input, target?, dtype?, *device, *copy", to, VM_LAZY, 0},
        {"clone", "input", clone_tensor, VM_PENDING, 0},
        {"contiguous", "input", contiguous, 0, 0},
        {"tolist", "input", tolist, 0, 0},
        {"item", "input", item, VM_LAZY, 0},
        {"size", "input, dim?", size, 0, 0},
        {"stride", "input, dim?", stride, 0, 0},
        {"numel", "input", numel, 0, 0},
        {"element_size", "input", element_size, 0, 0},
        {"is_contiguous", "input", is_contiguous, 0, 0},
        {"is_tensor", "value{}", is_tensor, 0, 0},
        {"shares_memory", "input, other", shares_memory, 0, 0},
        {"explain", "input", explain, 0, 0},
        {"__len", "input, same?", length, 0, 0},
        {0},
    };
    vm_register_all(module, functions);
    vm_open_grad(module);
}

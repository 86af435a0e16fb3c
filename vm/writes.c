/* Writes. A function without the trailing underscore returns a new tensor instead. */
#include <stdio.h>

#include "frame.h"
#include "internal/grad.h"
#include "internal/out_of_place.h"
#include "module.h"

enum { IN_PLACE, OUT_OF_PLACE };

/* x:copy_(src) */
static int copy(vm_call *call) {
    wn_tensor *x = vm_tensor(call, 1);
    return vm_result_self(call, wn_copy(call->cx, x, vm_source(call, 2, x)));
}

/* x:fill_(value) */
static int fill(vm_call *call) {
    wn_tensor *x = vm_tensor(call, 1);
    const wn_tensor *value = vm_tensor_at(call, 2);
    if (value && wn_numel(value) == 1 && wn_has_gradient(call->cx, value))
        return vm_result_self(call, wn_copy(call->cx, x, vm_hold(call, wn_view(call->cx, value, 0, NULL))));
    return vm_result_self(call, wn_fill(call->cx, x, vm_scalar(call, 2)));
}

/* x:zero_() */
static int zero(vm_call *call) {
    return vm_result_self(call, wn_fill(call->cx, vm_tensor(call, 1), wn_integer(0)));
}

/* wn.swap(a, b) */
static int swap(vm_call *call) {
    wn_tensor *a = vm_tensor(call, 1), *b = vm_tensor(call, 2);
    vm_check(call, wn_swap(call->cx, a, b));
    return 0;
}

/* x:masked_fill_(mask, value) */
static int masked_fill(vm_call *call) {
    wn_tensor *x = vm_tensor(call, 1);
    const wn_tensor *mask = vm_tensor_or_list(call, 2, WN_BOOL), *value = vm_operand(call, 3);
    if (call->data == OUT_OF_PLACE) return vm_result(call, wn_masked_filled(call->cx, x, mask, value));
    return vm_result_self(call, wn_masked_fill(call->cx, x, mask, value));
}

/* x:masked_scatter_(mask, source) */
static int masked_scatter(vm_call *call) {
    wn_tensor *x = vm_tensor(call, 1);
    const wn_tensor *mask = vm_tensor_or_list(call, 2, WN_BOOL), *source = vm_source(call, 3, x);
    if (call->data == OUT_OF_PLACE) return vm_result(call, wn_masked_scattered(call->cx, x, mask, source));
    return vm_result_self(call, wn_masked_scatter(call->cx, x, mask, source));
}

/* The arguments that all scatters start with. */
typedef struct scattering {
    wn_tensor *x;
    int64_t dim;
    const wn_tensor *index, *source;
} scattering;

static scattering read_scattering(vm_call *call) {
    scattering job = {.x = vm_tensor(call, 1)};
    job.dim = vm_integer(call, 2);
    job.index = vm_tensor_or_list(call, 3, WN_INT64);
    job.source = vm_source(call, 4, job.x);
    return job;
}

static int scatter_elements(vm_call *call, scattering job, wn_combine how, bool include_self) {
    if (call->data == OUT_OF_PLACE)
        return vm_result(call,
                         wn_scattered(call->cx, job.x, job.dim, job.index, job.source, how, include_self));
    return vm_result_self(call,
                          wn_scatter(call->cx, job.x, job.dim, job.index, job.source, how, include_self));
}

static int scatter_slices(vm_call *call, scattering job, wn_combine how, bool include_self) {
    if (call->data == OUT_OF_PLACE)
        return vm_result(
            call, wn_index_scattered(call->cx, job.x, job.dim, job.index, job.source, how, include_self));
    return vm_result_self(
        call, wn_index_scatter(call->cx, job.x, job.dim, job.index, job.source, how, include_self));
}

static wn_combine read_reduction(vm_call *call, int slot) {
    static const char *const names[] = {"sum", "prod", "mean", "amin", "amax", "min", "max", NULL};
    static const wn_combine meanings[] = {WN_COMBINE_SUM, WN_COMBINE_PROD, WN_COMBINE_MEAN, WN_COMBINE_MIN,
                                          WN_COMBINE_MAX, WN_COMBINE_MIN,  WN_COMBINE_MAX};
    return meanings[vm_choice(call, slot, names)];
}

/* x:scatter_(dim, index, src) */
static int scatter(vm_call *call) {
    return scatter_elements(call, read_scattering(call), WN_COMBINE_REPLACE, true);
}

/* x:scatter_add_(dim, index, src) */
static int scatter_add(vm_call *call) {
    return scatter_elements(call, read_scattering(call), WN_COMBINE_SUM, true);
}

/* x:scatter_reduce_(dim, index, src, reduce, {include_self = true}) */
static int scatter_reduce(vm_call *call) {
    scattering job = read_scattering(call);
    wn_combine how = read_reduction(call, 5);
    return scatter_elements(call, job, how, vm_boolean_or(call, 6, true));
}

/* x:index_copy_(dim, index, source), x:index_fill_(dim, index, value) */
static int index_replace(vm_call *call) {
    return scatter_slices(call, read_scattering(call), WN_COMBINE_REPLACE, true);
}

/* x:index_add_(dim, index, source, {alpha = 1}) */
static int index_add(vm_call *call) {
    scattering job = read_scattering(call);
    if (vm_given(call, 5))
        job.source = vm_hold(call, wn_scaled_source(call->cx, job.source, vm_scalar(call, 5)));
    return scatter_slices(call, job, WN_COMBINE_SUM, true);
}

/* x:index_reduce_(dim, index, source, reduce, {include_self = true}) */
static int index_reduce(vm_call *call) {
    scattering job = read_scattering(call);
    wn_combine how = read_reduction(call, 5);
    return scatter_slices(call, job, how, vm_boolean_or(call, 6, true));
}

static void register_twins(vm_module *module, const char *name, const char *parameters,
                           int (*body)(vm_call *)) {
    char in_place_name[32];
    snprintf(in_place_name, sizeof in_place_name, "%s_", name);
    vm_register(module, &(vm_function){in_place_name, parameters, body, VM_LAZY, IN_PLACE});
    vm_register(module, &(vm_function){name, parameters, body, VM_LAZY, OUT_OF_PLACE});
}

void vm_open_writes(vm_module *module) {
    static const vm_function functions[] = {
        {"copy_", "input, src", copy, VM_LAZY, 0},
        {"fill_", "input, value", fill, 0, 0},
        {"zero_", "input", zero, 0, 0},
        {"swap", "input, other", swap, VM_LAZY, 0},
        {0},
    };
    vm_register_all(module, functions);
    register_twins(module, "masked_fill", "input, mask, value", masked_fill);
    register_twins(module, "masked_scatter", "input, mask, source", masked_scatter);
    register_twins(module, "scatter", "input, dim, index, src", scatter);
    register_twins(module, "scatter_add", "input, dim, index, src", scatter_add);
    register_twins(module, "scatter_reduce", "input, dim, index, src, reduce, *include_self", scatter_reduce);
    register_twins(module, "index_copy", "input, dim, index, source", index_replace);
    register_twins(module, "index_fill", "input, dim, index, value", index_replace);
    register_twins(module, "index_add", "input, dim, index, source, *alpha", index_add);
    register_twins(module, "index_reduce", "input, dim, index, source, reduce, *include_self", index_reduce);
}

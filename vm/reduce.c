/* Bindings of reductions and scans. `dim` is one dimension or a list, and all of them if not given. */
#include "binding.h"

typedef wn_tensor *plain_reduction(wn_context *cx, const wn_tensor *x, const wn_over *over);
typedef wn_tensor *typed_reduction(wn_context *cx, const wn_tensor *x, const wn_over *over,
                                   const wn_dtype *dtype);

/* The first parameters of most functions here. */
enum { INPUT = 1, DIM, KEEPDIM };

static wn_over read_over(vm_call *call, vm_integers *dims, int keepdim_slot) {
    *dims = vm_dims(call, DIM);
    return (wn_over){dims->count, dims->values, vm_boolean_or(call, keepdim_slot, false)};
}

static const wn_dtype *read_dtype(vm_call *call, int slot, wn_dtype *room) {
    if (!vm_given(call, slot)) return NULL;
    *room = vm_dtype(call, slot);
    return room;
}

/* With keepdim even the reduction of a tensor that has no dimensions stays a tensor. */
static int push(vm_call *call, wn_tensor *result, bool keepdim) {
    return keepdim ? vm_result_tensor(call, result) : vm_result(call, result);
}

/* x:sum(dim, {keepdim, dtype}), and so mean and prod */
static int reduce_typed(vm_call *call) {
    wn_tensor *x = vm_tensor(call, INPUT);
    vm_integers dims;
    wn_dtype room;
    wn_over over = read_over(call, &dims, KEEPDIM);
    const wn_dtype *dtype = read_dtype(call, KEEPDIM + 1, &room);
    return push(call, ((typed_reduction *)call->data)(call->cx, x, &over, dtype), over.keepdim);
}

/* x:amax(dim, {keepdim}), and so amin, argmin, argmax, logsumexp and count_nonzero */
static int reduce_plain(vm_call *call) {
    wn_tensor *x = vm_tensor(call, INPUT);
    vm_integers dims;
    wn_over over = read_over(call, &dims, KEEPDIM);
    return push(call, ((plain_reduction *)call->data)(call->cx, x, &over), over.keepdim);
}

/* x:any(dim, {keepdim}), and so all. Of uint8 they give uint8, but a Lua 0 would be true in `if`. */
static int reduce_truth(vm_call *call) {
    reduce_plain(call);
    if (lua_isinteger(call->L, -1)) lua_pushboolean(call->L, lua_tointeger(call->L, -1) != 0);
    return 1;
}

/* x:var(dim, {correction = 1, keepdim}), and so std; unbiased = false means correction = 0 */
static int variance(vm_call *call) {
    enum { UNBIASED = DIM + 1, KEEP, CORRECTION };
    wn_tensor *x = vm_tensor(call, INPUT);
    vm_integers dims;
    wn_over over = read_over(call, &dims, KEEP);
    if (vm_given(call, UNBIASED) && vm_given(call, CORRECTION))
        vm_error(call, "give correction or unbiased, not both");
    double correction = vm_real_or(call, CORRECTION, vm_boolean_or(call, UNBIASED, true));
    return push(call, (call->data ? wn_std : wn_var)(call->cx, x, &over, correction), over.keepdim);
}

static int extreme_of_two(vm_call *call, bool is_max) {
    if (vm_given(call, KEEPDIM)) vm_error(call, "keepdim goes with a dimension, not with a second tensor");
    const wn_tensor *inputs[] = {vm_model(call, INPUT), vm_tensor(call, DIM)};
    return vm_result(call, wn_apply(call->cx, wn_op_find(is_max ? "maximum" : "minimum"), 2, inputs));
}

/* x:max({keepdim}); values, positions = x:max(dim, {keepdim}); x:max(other), which is maximum; and so min */
static int extreme(vm_call *call) {
    bool is_max = call->data;
    if (vm_is_tensor(call, DIM)) return extreme_of_two(call, is_max);
    wn_tensor *x = vm_tensor(call, INPUT);
    wn_over all = {.keepdim = vm_boolean_or(call, KEEPDIM, false)};
    if (!vm_given(call, DIM)) return push(call, (is_max ? wn_amax : wn_amin)(call->cx, x, &all), all.keepdim);
    if (lua_istable(call->L, DIM))
        vm_error(call, "dim must be one dimension; %s takes a list", is_max ? "amax" : "amin");
    int64_t dim = vm_integer(call, DIM);
    wn_tensor *results[2];
    results[0] = (is_max ? wn_max_along : wn_min_along)(call->cx, x, dim, all.keepdim, &results[1]);
    return vm_results(call, 2, results);
}

/* x:cumsum(dim, {dtype}), and so cumprod */
static int scan_typed(vm_call *call) {
    wn_tensor *x = vm_tensor(call, INPUT);
    int64_t dim = vm_integer(call, DIM);
    wn_dtype room;
    return vm_result(
        call, (call->data ? wn_cumprod : wn_cumsum)(call->cx, x, dim, read_dtype(call, DIM + 1, &room)));
}

/* x:logcumsumexp(dim) */
static int logcumsumexp(vm_call *call) {
    wn_tensor *x = vm_tensor(call, INPUT);
    return vm_result(call, wn_logcumsumexp(call->cx, x, vm_integer(call, DIM)));
}

/* values, positions = x:cummax(dim), and so cummin */
static int scan_extremes(vm_call *call) {
    wn_tensor *x = vm_tensor(call, INPUT), *results[2];
    results[0] = (call->data ? wn_cummax : wn_cummin)(call->cx, x, vm_integer(call, DIM), &results[1]);
    return vm_results(call, 2, results);
}

/* wn.segment_reduce(x, "sum", lengths) */
static int segment_reduce(vm_call *call) {
    static const char *const names[] = {"sum",    "prod",   "mean", "min",  "max", "logsumexp",
                                        "argmin", "argmax", "amin", "amax", NULL};
    static const wn_combine ways[] = {
        WN_COMBINE_SUM,       WN_COMBINE_PROD,   WN_COMBINE_MEAN,   WN_COMBINE_MIN, WN_COMBINE_MAX,
        WN_COMBINE_LOGSUMEXP, WN_COMBINE_ARGMIN, WN_COMBINE_ARGMAX, WN_COMBINE_MIN, WN_COMBINE_MAX};
    wn_tensor *x = vm_tensor(call, INPUT);
    wn_combine how = ways[vm_choice(call, 2, names)];
    return vm_result(call, wn_segment_reduce(call->cx, x, how, vm_tensor_or_list(call, 3, WN_INT64)));
}

void vm_open_reduce(vm_module *module) {
    static const char plain[] = "input, dim?, keepdim?", typed[] = "input, dim?, keepdim?, *dtype";
    static const char of_variance[] = "input, dim?, unbiased?, keepdim?, *correction";
    const vm_function functions[] = {
        {"sum", typed, reduce_typed, VM_PENDING, (intptr_t)wn_sum},
        {"mean", typed, reduce_typed, VM_PENDING, (intptr_t)wn_mean},
        {"prod", typed, reduce_typed, VM_PENDING, (intptr_t)wn_prod},
        {"logsumexp", plain, reduce_plain, VM_PENDING, (intptr_t)wn_logsumexp},
        {"amin", plain, reduce_plain, VM_PENDING, (intptr_t)wn_amin},
        {"amax", plain, reduce_plain, VM_PENDING, (intptr_t)wn_amax},
        {"argmin", plain, reduce_plain, VM_PENDING, (intptr_t)wn_argmin},
        {"argmax", plain, reduce_plain, VM_PENDING, (intptr_t)wn_argmax},
        {"any", plain, reduce_truth, VM_PENDING, (intptr_t)wn_any},
        {"all", plain, reduce_truth, VM_PENDING, (intptr_t)wn_all},
        {"count_nonzero", plain, reduce_plain, VM_PENDING, (intptr_t)wn_count_nonzero},
        {"var", of_variance, variance, VM_PENDING, false},
        {"std", of_variance, variance, VM_PENDING, true},
        {"min", plain, extreme, VM_PENDING, false},
        {"max", plain, extreme, VM_PENDING, true},
        {"cumsum", "input, dim, *dtype", scan_typed, 0, false},
        {"cumprod", "input, dim, *dtype", scan_typed, 0, true},
        {"logcumsumexp", "input, dim", logcumsumexp, 0, 0},
        {"cummin", "input, dim", scan_extremes, 0, false},
        {"cummax", "input, dim", scan_extremes, 0, true},
        {"segment_reduce", "input, reduce, lengths", segment_reduce, VM_LAZY, 0},
        {0},
    };
    vm_register_all(module, functions);
}

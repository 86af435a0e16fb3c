/* Bindings of sorting, searching and counting. PyTorch's `stable` and `sorted` are taken but change nothing,
 * since every order here is both. */
#include <math.h>
#include <string.h>

#include "binding.h"

static void accept_flag(vm_call *call, int slot) {
    vm_boolean_or(call, slot, true);
}

/* values, positions = x:sort(dim = -1, descending = false) */
static int sort(vm_call *call) {
    wn_tensor *x = vm_tensor(call, 1), *results[2];
    int64_t dim = vm_integer_or(call, 2, -1);
    bool descending = vm_boolean_or(call, 3, false);
    accept_flag(call, 4);
    results[0] = wn_sort(call->cx, x, dim, descending, &results[1]);
    return vm_results(call, 2, results);
}

/* x:argsort(dim = -1, descending = false) */
static int argsort(vm_call *call) {
    wn_tensor *x = vm_tensor(call, 1);
    int64_t dim = vm_integer_or(call, 2, -1);
    bool descending = vm_boolean_or(call, 3, false);
    accept_flag(call, 4);
    return vm_result(call, wn_argsort(call->cx, x, dim, descending));
}

/* values, positions = x:topk(k, dim = -1, largest = true) */
static int topk(vm_call *call) {
    wn_tensor *x = vm_tensor(call, 1), *results[2];
    int64_t k = vm_integer(call, 2), dim = vm_integer_or(call, 3, -1);
    bool largest = vm_boolean_or(call, 4, true);
    accept_flag(call, 5);
    results[0] = wn_topk(call->cx, x, k, dim, largest, &results[1]);
    return vm_results(call, 2, results);
}

/* values, positions = x:kthvalue(k, dim = -1, keepdim = false) */
static int kthvalue(vm_call *call) {
    wn_tensor *x = vm_tensor(call, 1), *results[2];
    int64_t k = vm_integer(call, 2), dim = vm_integer_or(call, 3, -1);
    bool keepdim = vm_boolean_or(call, 4, false);
    results[0] = wn_kthvalue(call->cx, x, k, dim, keepdim, &results[1]);
    return vm_results(call, 2, results);
}

/* values, inverse, counts = private.unique(x, {return_inverse, return_counts}), with only those asked for */
static int unique(vm_call *call) {
    wn_tensor *x = vm_tensor(call, 1), *results[3];
    accept_flag(call, 2);
    int count = 1;
    wn_tensor **inverse = vm_boolean_or(call, 3, false) ? &results[count++] : NULL;
    wn_tensor **counts = vm_boolean_or(call, 4, false) ? &results[count++] : NULL;
    results[0] = wn_unique(call->cx, x, inverse, counts);
    return vm_results(call, count, results);
}

/* x:bincount(weights = nil, minlength = 0) */
static int bincount(vm_call *call) {
    wn_tensor *x = vm_tensor_or_list(call, 1, WN_INT64), *weights = NULL;
    if (vm_is_tensor(call, 2)) {
        weights = vm_tensor(call, 2);
    } else if (vm_given(call, 2)) {
        weights =
            vm_hold(call, wn_to_device(call->cx, vm_tensor_or_list(call, 2, WN_FLOAT64), wn_device_of(x)));
    }
    return vm_result(call, wn_bincount(call->cx, x, weights, vm_integer_or(call, 3, 0)));
}

/* Beside a fraction an integer is compared as a float64, which tells neighbours apart only below 2^53. */
static void refuse_long_integers(vm_call *call, const wn_tensor *list) {
    const double *values = wn_data(list);
    for (int64_t i = 0; i < wn_numel(list); i++) {
        if (fabs(values[i]) >= 0x1p53 && fabs(values[i]) < 0x1p63)
            vm_error(call,
                     "a list mixes floats with %.17g, which is too large to compare exactly with int64; give "
                     "integers alone",
                     values[i]);
    }
}

static bool is_narrow_float(wn_dtype dtype) {
    return dtype == WN_FLOAT16 || dtype == WN_BFLOAT16 || dtype == WN_FLOAT32;
}

/* A list keeps its precision, unless it meets narrower floats: then 0.1 must find the float32 0.1. */
static wn_tensor *beside(vm_call *call, int slot, wn_tensor *list, const wn_tensor *other) {
    if (!lua_istable(call->L, slot)) return list;
    if (is_narrow_float(wn_dtype_of(other))) return vm_hold(call, wn_to_dtype(call->cx, list, WN_FLOAT32));
    if (wn_dtype_of(list) == WN_FLOAT64 && wn_dtype_of(other) == WN_INT64) refuse_long_integers(call, list);
    return list;
}

typedef struct search {
    wn_tensor *sorted, *values;
} search;

static search read_search(vm_call *call, int sorted_slot, int values_slot) {
    bool is_list = lua_istable(call->L, values_slot);
    wn_tensor *sorted = vm_tensor_or_list(call, sorted_slot, WN_INT64);
    wn_tensor *values =
        is_list ? vm_tensor_or_list(call, values_slot, WN_INT64) : vm_operand(call, values_slot);
    search both = {beside(call, sorted_slot, sorted, values), beside(call, values_slot, values, sorted)};
    if (is_list) both.values = vm_hold(call, wn_to_device(call->cx, both.values, wn_device_of(sorted)));
    return both;
}

/* x:bucketize(boundaries, {right = false}) */
static int bucketize(vm_call *call) {
    search job = read_search(call, 2, 1);
    return vm_result(call, wn_bucketize(call->cx, job.values, job.sorted, vm_boolean_or(call, 3, false)));
}

static wn_tensor *in_order(vm_call *call, const wn_tensor *sequence, const wn_tensor *sorter) {
    size_t bytes = (size_t)wn_ndim(sorter) * sizeof(int64_t);
    if (wn_ndim(sorter) != wn_ndim(sequence) || memcmp(wn_shape(sorter), wn_shape(sequence), bytes) != 0)
        vm_error(call, "sorter must have the shape of sorted_sequence, as argsort gives it");
    return vm_hold(call, wn_gather(call->cx, sequence, -1, sorter));
}

/* sorted:searchsorted(values, {right = false, sorter}), or with {side = "left" | "right"} */
static int searchsorted(vm_call *call) {
    static const char *const sides[] = {"left", "right", NULL};
    search job = read_search(call, 1, 2);
    if (vm_given(call, 5)) job.sorted = in_order(call, job.sorted, vm_tensor_or_list(call, 5, WN_INT64));
    bool flag = vm_boolean_or(call, 3, false), right = vm_choice_or(call, 4, sides, flag);
    if (flag && !right) vm_error(call, "right = true contradicts side = \"left\"");
    return vm_result(call, wn_searchsorted(call->cx, job.sorted, job.values, right));
}

/* x:repeat_interleave(repeats, dim = nil, {output_size}); wn.repeat_interleave(repeats) repeats positions */
static int repeat_interleave(vm_call *call) {
    int64_t output_size = vm_length(call, 4);
    if (!vm_given(call, 2) && !vm_given(call, 3))
        return vm_result(call,
                         wn_repeat_positions(call->cx, vm_tensor_or_list(call, 1, WN_INT64), output_size));
    wn_tensor *x = vm_tensor(call, 1);
    wn_tensor *repeats = lua_type(call->L, 2) == LUA_TNUMBER
                             ? vm_hold(call, wn_number(call->cx, wn_integer(vm_integer(call, 2))))
                             : vm_tensor_or_list(call, 2, WN_INT64);
    return vm_result(
        call, wn_repeat_interleave(call->cx, x, repeats, vm_integer_or(call, 3, WN_ABSENT), output_size));
}

void vm_open_order(vm_module *module) {
    static const vm_function functions[] = {
        {"sort", "input, dim?, descending?, *stable", sort, 0, 0},
        {"argsort", "input, dim?, descending?, *stable", argsort, 0, 0},
        {"topk", "input, k, dim?, largest?, sorted?", topk, 0, 0},
        {"kthvalue", "input, k, dim?, keepdim?", kthvalue, 0, 0},
        {"private.unique", "input, sorted?, return_inverse?, return_counts?", unique, 0, 0},
        {"bincount", "input, weights?, minlength?", bincount, 0, 0},
        {"bucketize", "input, boundaries, *right", bucketize, 0, 0},
        {"searchsorted", "sorted_sequence, values, *right, *side, *sorter", searchsorted, VM_ALSO_METHOD, 0},
        {"repeat_interleave", "input, repeats?, dim?, *output_size", repeat_interleave, 0, 0},
        {0},
    };
    vm_register_all(module, functions);
}

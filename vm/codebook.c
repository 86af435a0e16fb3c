/* Weight clustering and codebook views. A codebook stays a tensor even with no dimensions. */
#include "binding.h"
#include "internal/int8.h"

/* wn.cluster(w, k, {group, weights, hessian, keep_zeros}) */
static int cluster(vm_call *call) {
    wn_tensor *w = vm_tensor(call, 1);
    int64_t k = vm_integer(call, 2), group = vm_integer_or(call, 3, WN_ABSENT);
    wn_tensor *weights = vm_given(call, 4) ? vm_tensor_or_list(call, 4, WN_FLOAT32) : NULL;
    wn_tensor *hessian = vm_given(call, 5) ? vm_tensor(call, 5) : NULL;
    bool keep_zeros = vm_boolean_or(call, 6, false);
    return vm_result_tensor(call, wn_cluster_weighted(call->cx, w, k, group, weights, hessian, keep_zeros));
}

/* wn.codebook(centroids, codes, {group}) */
static int codebook(vm_call *call) {
    wn_tensor *table = vm_tensor_or_list(call, 1, WN_FLOAT32),
              *numbers = vm_tensor_or_list(call, 2, WN_INT64);
    return vm_result_tensor(call, wn_codebook(call->cx, table, numbers, vm_integer_or(call, 3, WN_ABSENT)));
}

/* c:centroids() */
static int centroids(vm_call *call) {
    return vm_result(call, wn_centroids(call->cx, vm_tensor(call, 1)));
}

/* c:with_centroids(centroids) */
static int with_centroids(vm_call *call) {
    const wn_tensor *c = vm_model(call, 1), *table = vm_tensor(call, 2);
    return vm_result_tensor(call, wn_with_centroids(call->cx, c, table));
}

/* c:group_size() */
static int group_size(vm_call *call) {
    int64_t group;
    vm_check(call, wn_group_size(call->cx, vm_tensor(call, 1), &group));
    if (group != WN_ABSENT) return vm_result_scalar(call, wn_integer(group));
    lua_pushnil(call->L);
    return 1;
}

/* c:codes() */
static int codes(vm_call *call) {
    return vm_result(call, wn_codes(call->cx, vm_tensor(call, 1)));
}

/* x:is_codebook() */
static int is_codebook(vm_call *call) {
    return vm_result_scalar(call, wn_boolean(wn_is_codebook(vm_tensor(call, 1))));
}

/* private.linear_int8(x, w) gives nothing if the exact product should be used */
static int linear_int8(vm_call *call) {
    wn_tensor *x = vm_tensor(call, 1), *w = vm_tensor(call, 2);
    return wn_suits_int8(call->cx, x, w) ? vm_result(call, wn_linear_int8(call->cx, x, w)) : 0;
}

void vm_open_codebook(vm_module *module) {
    static const vm_function functions[] = {
        {"cluster", "input, k, *group, *weights, *hessian, *keep_zeros", cluster, 0, 0},
        {"codebook", "centroids, codes, *group", codebook, VM_ALSO_METHOD, 0},
        {"centroids", "input", centroids, 0, 0},
        {"with_centroids", "input, centroids", with_centroids, 0, 0},
        {"group_size", "input", group_size, 0, 0},
        {"codes", "input", codes, 0, 0},
        {"is_codebook", "input", is_codebook, 0, 0},
        {"private.linear_int8", "x, w", linear_int8, 0, 0},
        {0},
    };
    vm_register_all(module, functions);
}

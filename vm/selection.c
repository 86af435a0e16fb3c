/* Selection by index and by mask. A view and its copying twin share a binding. */
#include "module.h"

enum { COPY, VIEW };
enum { BATCH_MAJOR, TIME_MAJOR };

/* x:index_select(dim, index), x:index_view(dim, index) */
static int by_index(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    int64_t dim = vm_integer(call, 2);
    const wn_tensor *index = vm_tensor_or_list(call, 3, WN_INT64);
    return vm_result(call, (call->data == VIEW ? wn_index_view : wn_index_select)(call->cx, x, dim, index));
}

/* x:gather(dim, index), x:gather_view(dim, index) */
static int gather(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    int64_t dim = vm_integer(call, 2);
    const wn_tensor *index = vm_tensor_or_list(call, 3, WN_INT64);
    return vm_result(call, (call->data == VIEW ? wn_gather_view : wn_gather)(call->cx, x, dim, index));
}

/* x:masked_select(mask, {mask_len}), x:masked_view(mask, {mask_len}) */
static int by_mask(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1), *mask = vm_tensor_or_list(call, 2, WN_BOOL);
    int64_t length = vm_length(call, 3);
    return vm_result(call,
                     (call->data == VIEW ? wn_masked_view : wn_masked_select)(call->cx, x, mask, length));
}

/* x:take(index) */
static int take(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    return vm_result(call, wn_take(call->cx, x, vm_tensor_or_list(call, 2, WN_INT64)));
}

/* x:take_along_dim(indices, dim); without dim both are flattened */
static int take_along_dim(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1), *index = vm_tensor_or_list(call, 2, WN_INT64);
    if (vm_given(call, 3)) return vm_result(call, wn_take_along_dim(call->cx, x, index, vm_integer(call, 3)));
    return vm_result(call, wn_take(call->cx, x, vm_hold(call, wn_flatten(call->cx, index, 1, -1))));
}

static int64_t required_length(vm_call *call, int slot) {
    if (!vm_given(call, slot)) vm_expected(call, slot, "an integer");
    return vm_length(call, slot);
}

/* x:masked_select_bound(mask, bound) gives the selection and the true count */
static int masked_select_bound(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1), *mask = vm_tensor_or_list(call, 2, WN_BOOL);
    wn_tensor *results[2] = {0};
    results[0] = wn_masked_select_bound(call->cx, x, mask, required_length(call, 3), &results[1]);
    return vm_results(call, 2, results);
}

/* x:nonzero({out_len}) gives one vector per dimension */
static int nonzero(vm_call *call) {
    const wn_tensor *x = vm_tensor_or_list(call, 1, WN_BOOL);
    wn_tensor *vectors[WN_MAX_DIMS];
    int count = wn_nonzero(call->cx, x, vm_length(call, 2), vectors);
    vm_check(call, count > 0);
    return vm_results(call, count, vectors);
}

/* x:argwhere({out_len}) */
static int argwhere(vm_call *call) {
    const wn_tensor *x = vm_tensor_or_list(call, 1, WN_BOOL);
    return vm_result(call, wn_argwhere(call->cx, x, vm_length(call, 2)));
}

/* x:nonzero_static(size, {fill_value = 0}) gives the positions and the true count */
static int nonzero_static(vm_call *call) {
    const wn_tensor *x = vm_tensor_or_list(call, 1, WN_BOOL);
    int64_t size = required_length(call, 2), fill = vm_given(call, 3) ? vm_any_integer(call, 3) : 0;
    wn_tensor *results[2] = {0};
    results[0] = wn_nonzero_static(call->cx, x, size, fill, &results[1]);
    return vm_results(call, 2, results);
}

/* wn.sequence_mask(lengths, {maxlen}), wn.sequence_mask_time_major(lengths, {maxlen}) */
static int sequence_mask(vm_call *call) {
    const wn_tensor *lengths = vm_tensor_or_list(call, 1, WN_INT64);
    return vm_result(call, wn_sequence_mask(call->cx, lengths, vm_length(call, 2), call->data == TIME_MAJOR));
}

/* wn.unravel_index(indices, shape) gives one result per dimension */
static int unravel_index(vm_call *call) {
    wn_tensor *index;
    if (lua_type(call->L, 1) == LUA_TNUMBER) {
        int64_t position = vm_integer(call, 1);
        index = vm_hold(call, wn_empty(call->cx, WN_CPU, WN_INT64, 0, NULL));
        vm_check(call, wn_fill(call->cx, index, wn_integer(position)));
    } else {
        index = vm_tensor_or_list(call, 1, WN_INT64);
    }
    vm_integers shape = vm_shape(call, 2);
    const wn_tensor *all = vm_hold(call, wn_unravel_index(call->cx, index, shape.count, shape.values));
    wn_tensor *coordinates[WN_MAX_DIMS];
    for (int i = 0; i < shape.count; i++) coordinates[i] = wn_select(call->cx, all, 1, i + 1);
    return vm_results(call, shape.count, coordinates);
}

void vm_open_selection(vm_module *module) {
    static const vm_function functions[] = {
        {"index_select", "input, dim, index", by_index, VM_LAZY, COPY},
        {"index_view", "input, dim, index", by_index, VM_LAZY, VIEW},
        {"gather", "input, dim, index", gather, VM_LAZY, COPY},
        {"gather_view", "input, dim, index", gather, VM_LAZY, VIEW},
        {"masked_select", "input, mask, *mask_len", by_mask, VM_LAZY, COPY},
        {"masked_view", "input, mask, *mask_len", by_mask, VM_LAZY, VIEW},
        {"take", "input, index", take, 0, 0},
        {"take_along_dim", "input, indices, dim?", take_along_dim, 0, 0},
        {"masked_select_bound", "input, mask, bound", masked_select_bound, 0, 0},
        {"nonzero", "input, *out_len", nonzero, VM_LAZY, 0},
        {"argwhere", "input, *out_len", argwhere, VM_LAZY, 0},
        {"nonzero_static", "input, size, *fill_value", nonzero_static, VM_LAZY, 0},
        {"sequence_mask", "lengths, maxlen?", sequence_mask, VM_ALSO_METHOD, BATCH_MAJOR},
        {"sequence_mask_time_major", "lengths, maxlen?", sequence_mask, VM_ALSO_METHOD, TIME_MAJOR},
        {"unravel_index", "indices, shape...", unravel_index, VM_ALSO_METHOD, 0},
        {0},
    };
    vm_register_all(module, functions);
}

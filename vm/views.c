/* Views by name. */
#include "frame.h"
#include "guards.h"
#include "internal/split.h"
#include "lazy.h"
#include "module.h"

/* x:view(size...) */
static int view(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    vm_integers shape = vm_shape(call, 2);
    return vm_result(call, wn_view(call->cx, x, shape.count, shape.values));
}

/* x:view_as(other) */
static int view_as(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1), *other = vm_model(call, 2);
    return vm_result(call, wn_view(call->cx, x, wn_ndim(other), wn_shape(other)));
}

/* x:reshape(shape...) */
static int reshape(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    vm_integers shape = vm_shape(call, 2);
    return vm_result(call, vm_as_alias(x, wn_reshape(call->cx, x, shape.count, shape.values)));
}

/* x:flatten(start_dim = 1, end_dim = -1) */
static int flatten(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    int64_t first = vm_integer_or(call, 2, 1), last = vm_integer_or(call, 3, -1);
    return vm_result(call, vm_as_alias(x, wn_flatten(call->cx, x, first, last)));
}

/* x:narrow(dim, start, length) */
static int narrow(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    int64_t dim = vm_integer(call, 2), start = vm_integer(call, 3), length = vm_integer(call, 4);
    return vm_result(call, wn_narrow(call->cx, x, dim, start, length));
}

/* x:select(dim, index) */
static int select_position(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    int64_t dim = vm_integer(call, 2), position = vm_integer(call, 3);
    return vm_result(call, wn_select(call->cx, x, dim, position));
}

/* x:squeeze(dim...) */
static int squeeze(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    vm_integers dims = vm_dims(call, 2);
    if (dims.count == 0 && vm_given(call, 2)) return vm_result(call, wn_retain(x));
    return vm_result(call, wn_squeeze(call->cx, x, dims.count, dims.count ? dims.values : NULL));
}

/* x:unsqueeze(dim) */
static int unsqueeze(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    return vm_result(call, wn_unsqueeze(call->cx, x, vm_integer(call, 2)));
}

/* x:transpose(dim0, dim1) */
static int transpose(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    int64_t dim_a = vm_integer(call, 2), dim_b = vm_integer(call, 3);
    return vm_result(call, wn_transpose(call->cx, x, dim_a, dim_b));
}

/* x:t() */
static int transpose_matrix(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    if (wn_ndim(x) > 2) {
        vm_error(call, "input has %d dimensions, and 2 is the most; use transpose or permute", wn_ndim(x));
    }
    return vm_result(call, wn_ndim(x) == 2 ? wn_transpose(call->cx, x, 1, 2) : wn_retain(x));
}

/* x:permute(dims...) */
static int permute(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    vm_integers dims = vm_shape(call, 2);
    return vm_result(call, wn_permute(call->cx, x, dims.count, dims.values));
}

/* x:expand(size...) */
static int expand(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    vm_integers shape = vm_shape(call, 2);
    return vm_result(call, wn_expand(call->cx, x, shape.count, shape.values));
}

/* x:expand_as(other) */
static int expand_as(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1), *other = vm_model(call, 2);
    return vm_result(call, wn_expand(call->cx, x, wn_ndim(other), wn_shape(other)));
}

/* x:flip(dims...) */
static int flip(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    vm_integers dims = vm_shape(call, 2);
    wn_tensor *view = vm_hold(call, wn_flip(call->cx, x, dims.count, dims.values));
    vm_mark_as_copy(call, view);
    return vm_result(call, wn_retain(view));
}

/* x:unfold(dimension, size, step) */
static int unfold(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    int64_t dim = vm_integer(call, 2), size = vm_integer(call, 3), step = vm_integer(call, 4);
    return vm_result(call, wn_unfold(call->cx, x, dim, size, step));
}

/* x:diagonal(offset = 0, dim1 = 1, dim2 = 2) */
static int diagonal(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    int64_t offset = vm_integer_or(call, 2, 0);
    int64_t dim_a = vm_integer_or(call, 3, 1), dim_b = vm_integer_or(call, 4, 2);
    return vm_result(call, wn_diagonal(call->cx, x, offset, dim_a, dim_b));
}

static int result_pieces(vm_call *call, wn_cut *cut, bool has_begun) {
    vm_check(call, has_begun);
    lua_createtable(call->L, (int)cut->count, 0);
    for (int64_t piece = 1; piece <= cut->count; piece++) {
        vm_result(call, wn_next_piece(call->cx, cut));
        lua_rawseti(call->L, -2, piece);
    }
    return 1;
}

/* A list, or a vector, which on CUDA is waited for. */
static const int64_t *read_sizes(vm_call *call, int slot, int64_t *count) {
    const wn_tensor *vector = vm_tensor_at(call, slot);
    if (vector && wn_ndim(vector) != 1) vm_expected(call, slot, "an integer, a list or a vector of integers");
    if (vector) vm_result_nested(call, vm_stored(call, (wn_tensor *)vector));
    int list = vector ? lua_gettop(call->L) : slot;
    *count = vm_list_length(call, list);
    int64_t *sizes = vm_scratch(call, (size_t)*count, sizeof *sizes);
    for (int64_t i = 0; i < *count; i++) {
        lua_rawgeti(call->L, list, i + 1);
        sizes[i] = vm_integer(call, -1);
        lua_pop(call->L, 1);
    }
    return sizes;
}

/* x:split(size or sizes, dim = 1) gives a list */
static int split(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    int64_t dim = vm_integer_or(call, 3, 1), count;
    wn_cut cut;
    if (!lua_istable(call->L, 2) && !vm_is_tensor(call, 2))
        return result_pieces(call, &cut, wn_split(call->cx, &cut, x, dim, vm_integer(call, 2)));
    const int64_t *sizes = read_sizes(call, 2, &count);
    return result_pieces(call, &cut, wn_split_with_sizes(call->cx, &cut, x, dim, count, sizes));
}

/* x:chunk(chunks, dim = 1) gives a list */
static int chunk(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    int64_t chunks = vm_integer(call, 2), dim = vm_integer_or(call, 3, 1);
    wn_cut cut;
    return result_pieces(call, &cut, wn_chunk(call->cx, &cut, x, dim, chunks));
}

/* x:unbind(dim = 1) gives a list */
static int unbind(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    wn_cut cut;
    return result_pieces(call, &cut, wn_unbind(call->cx, &cut, x, vm_integer_or(call, 2, 1)));
}

void vm_open_views(vm_module *module) {
    static const vm_function functions[] = {
        {"view", "input, size...", view, VM_LAZY, 0},
        {"view_as", "input, other", view_as, VM_LAZY, 0},
        {"reshape", "input, shape...", reshape, VM_LAZY, 0},
        {"flatten", "input, start_dim?, end_dim?", flatten, VM_LAZY, 0},
        {"narrow", "input, dim, start, length", narrow, VM_LAZY, 0},
        {"select", "input, dim, index", select_position, VM_LAZY, 0},
        {"squeeze", "input, dim...", squeeze, VM_LAZY, 0},
        {"unsqueeze", "input, dim", unsqueeze, VM_LAZY, 0},
        {"transpose", "input, dim0, dim1", transpose, VM_LAZY, 0},
        {"t", "input", transpose_matrix, VM_LAZY, 0},
        {"permute", "input, dims...", permute, VM_LAZY, 0},
        {"expand", "input, size...", expand, VM_LAZY, 0},
        {"expand_as", "input, other", expand_as, VM_LAZY, 0},
        {"flip", "input, dims...", flip, VM_LAZY, 0},
        {"unfold", "input, dimension, size, step", unfold, VM_LAZY, 0},
        {"diagonal", "input, offset?, dim1?, dim2?", diagonal, VM_LAZY, 0},
        {"split", "input, split_size, dim?", split, VM_LAZY, 0},
        {"chunk", "input, chunks, dim?", chunk, VM_LAZY, 0},
        {"unbind", "input, dim?", unbind, VM_LAZY, 0},
        {0},
    };
    vm_register_all(module, functions);
    vm_open_lazy(module);
}

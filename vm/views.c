/* Views by name. */
#include "guards.h"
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

/* A tensor being cut along a dimension into the list on top of the stack. */
typedef struct cutter {
    const wn_tensor *x;
    int64_t dim, size, done, count;
} cutter;

static cutter start_cutting(vm_call *call, int dim_slot) {
    cutter cut = {.x = vm_tensor(call, 1)};
    if (wn_ndim(cut.x) == 0) vm_error(call, "input has no dimensions");
    cut.dim = vm_integer_or(call, dim_slot, 1);
    vm_check(call, wn_size(call->cx, cut.x, cut.dim, &cut.size));
    return cut;
}

/* An expanded view can have more rows than memory has room for views: the limit makes that fail at once. */
static void push_piece_list(vm_call *call, int64_t count) {
    enum { MAX_PIECES = 1 << 24 };
    if (count > MAX_PIECES)
        vm_error(call, "%lld pieces are too many; the most is %d", (long long)count, MAX_PIECES);
    lua_createtable(call->L, (int)count, 0);
}

static void cut_piece(vm_call *call, cutter *cut, int64_t length) {
    int64_t start = length > 0 ? cut->done + 1 : 1;
    vm_result(call,
              length == cut->size ? wn_retain(cut->x) : wn_narrow(call->cx, cut->x, cut->dim, start, length));
    lua_rawseti(call->L, -2, ++cut->count);
    cut->done += length;
}

static int64_t divide_up(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}

static int cut_evenly(vm_call *call, cutter *cut, int64_t count, int64_t length) {
    push_piece_list(call, count);
    while (cut->count < count)
        cut_piece(call, cut, length < cut->size - cut->done ? length : cut->size - cut->done);
    return 1;
}

static int cut_by_list(vm_call *call, cutter *cut, int slot) {
    int64_t count = vm_list_length(call, slot);
    push_piece_list(call, count);
    while (cut->count < count) {
        lua_rawgeti(call->L, slot, cut->count + 1);
        int64_t length = vm_integer(call, -1);
        lua_pop(call->L, 1);
        if (length < 0) vm_error(call, "size %lld is negative", (long long)length);
        if (length > cut->size - cut->done) {
            vm_error(call, "the sizes add up to more than the dimension's %lld", (long long)cut->size);
        }
        cut_piece(call, cut, length);
    }
    if (cut->done < cut->size) {
        vm_error(call, "the sizes add up to %lld, not the dimension's %lld", (long long)cut->done,
                 (long long)cut->size);
    }
    return 1;
}

/* x:split(size or list of sizes, dim = 1) gives a list */
static int split(vm_call *call) {
    cutter cut = start_cutting(call, 3);
    if (lua_istable(call->L, 2)) return cut_by_list(call, &cut, 2);
    int64_t length = vm_integer(call, 2);
    if (length < (cut.size > 0)) vm_error(call, "split_size must be positive, not %lld", (long long)length);
    return cut_evenly(call, &cut, cut.size > 0 ? divide_up(cut.size, length) : 1, length);
}

/* x:chunk(chunks, dim = 1) gives a list */
static int chunk(vm_call *call) {
    cutter cut = start_cutting(call, 3);
    int64_t chunks = vm_integer(call, 2);
    if (chunks < 1) vm_error(call, "chunks must be positive, not %lld", (long long)chunks);
    int64_t length = divide_up(cut.size, chunks);
    return cut_evenly(call, &cut, length > 0 ? divide_up(cut.size, length) : chunks, length);
}

/* x:unbind(dim = 1) gives a list */
static int unbind(vm_call *call) {
    cutter cut = start_cutting(call, 2);
    push_piece_list(call, cut.size);
    for (int64_t position = 1; position <= cut.size; position++) {
        vm_result(call, wn_select(call->cx, cut.x, cut.dim, position));
        lua_rawseti(call->L, -2, position);
    }
    return 1;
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

/* Nested lists to tensors and back. Values travel as int64 or as float64, and an integer that is to stay
 * one never passes through a double. */
#include <limits.h>
#include <math.h>

#include "frame.h"
#include "lazy.h"

/* One list per dimension, and room to look into the innermost. */
enum { STACK_SLOTS = WN_MAX_DIMS + 4 };

typedef struct reader {
    vm_call *call;
    const wn_dtype *wanted; /* NULL to infer */
    bool wants_positions;   /* when inferring, a whole float counts as an integer */
    int ndim;
    int64_t shape[WN_MAX_DIMS];
    wn_tensor *buffer;
    void *elements; /* the buffer's */
    bool holds_reals;
    int64_t count, boolean_count;
} reader;

static bool is_float(wn_dtype dtype) {
    return dtype == WN_FLOAT16 || dtype == WN_BFLOAT16 || dtype == WN_FLOAT32 || dtype == WN_FLOAT64;
}

/* Follows first items down. A cyclic table ends at the rank limit. */
static void guess_shape(reader *from, int slot) {
    lua_State *L = from->call->L;
    lua_pushvalue(L, slot);
    while (lua_istable(L, -1)) {
        if (from->ndim == WN_MAX_DIMS) {
            vm_error(from->call, "lists are nested deeper than %d, or one holds itself", WN_MAX_DIMS);
        }
        from->shape[from->ndim++] = vm_list_length(from->call, -1);
        lua_rawgeti(L, -1, 1);
        lua_remove(L, -2);
    }
    lua_pop(L, 1);
}

static void start_buffer(reader *from, bool holds_reals) {
    wn_dtype dtype = holds_reals ? WN_FLOAT64 : WN_INT64;
    from->buffer = vm_hold(from->call, wn_empty(from->call->cx, WN_CPU, dtype, from->ndim, from->shape));
    from->elements = wn_data(from->buffer);
    from->holds_reals = holds_reals;
}

static void switch_to_reals(reader *from) {
    const int64_t *integers = from->elements;
    start_buffer(from, true);
    for (int64_t i = 0; i < from->count; i++) ((double *)from->elements)[i] = (double)integers[i];
}

/* A float saturates, as it does in `to`; an integer that does not fit is a mistake. */
static int64_t as_integer(const reader *from, wn_scalar value, wn_dtype dtype) {
    if (dtype == WN_BOOL) return value.dtype == WN_FLOAT64 ? value.real != 0 : value.integer != 0;
    int64_t most = dtype == WN_UINT8 ? UINT8_MAX : INT64_MAX >> (64 - 8 * wn_dtype_size(dtype));
    int64_t least = dtype == WN_UINT8 ? 0 : -most - 1;
    if (value.dtype == WN_FLOAT64) {
        if (isnan(value.real)) return 0;
        if (value.real >= (double)most) return most;
        return value.real <= (double)least ? least : (int64_t)value.real;
    }
    if (value.integer < least || value.integer > most) {
        vm_error(from->call, "%lld does not fit in %s, which holds %lld to %lld", (long long)value.integer,
                 wn_dtype_name(dtype), (long long)least, (long long)most);
    }
    return value.integer;
}

static _Noreturn void refuse_value(const reader *from) {
    vm_call *call = from->call;
    if (lua_istable(call->L, -1)) {
        vm_error(call, "ragged lists: found a list among the values of dimension %d", from->ndim);
    }
    vm_error(call, "a value must be a number or a boolean, not %s%s", vm_describe(call, -1).text,
             vm_is_tensor(call, -1) ? " (wn.stack joins tensors)" : "");
}

static void read_value(reader *from) {
    lua_State *L = from->call->L;
    wn_scalar value;
    if (!vm_to_scalar(L, -1, &value)) refuse_value(from);
    from->boolean_count += value.dtype == WN_BOOL;
    if (!from->holds_reals && from->wanted) {
        value = wn_integer(as_integer(from, value, *from->wanted));
    } else if (!from->holds_reals && value.dtype == WN_FLOAT64) {
        bool is_position = from->wants_positions && vm_to_integer(L, -1, &value.integer);
        if (!is_position) switch_to_reals(from);
    }
    if (from->holds_reals) {
        ((double *)from->elements)[from->count++] =
            value.dtype == WN_FLOAT64 ? value.real : (double)value.integer;
    } else {
        ((int64_t *)from->elements)[from->count++] = value.integer;
    }
}

/* Shared rows can make small tables stand for very large ones. */
static void stop_if_interrupted(vm_call *call) {
    if (wn_is_interrupted(call->cx)) vm_check(call, wn_fail(call->cx, WN_ERROR_INTERRUPTED, "interrupted"));
}

/* Reads and pops the value on top, which stands for dimensions `dim` and later. */
static void read_level(reader *from, int dim) {
    vm_call *call = from->call;
    if (dim == from->ndim) {
        read_value(from);
    } else if (!lua_istable(call->L, -1)) {
        vm_error(call, "ragged lists: found %s where dimension %d needs a list", vm_describe(call, -1).text,
                 dim + 1);
    } else {
        stop_if_interrupted(call);
        int64_t length = dim == 0 ? from->shape[0] : vm_list_length(call, -1);
        if (length != from->shape[dim]) {
            vm_error(call, "ragged lists: dimension %d has length %lld in one and %lld in another", dim + 1,
                     (long long)from->shape[dim], (long long)length);
        }
        for (int64_t i = 1; i <= length; i++) {
            lua_rawgeti(call->L, -1, i);
            read_level(from, dim + 1);
        }
    }
    lua_pop(call->L, 1);
}

static wn_dtype inferred_dtype(const reader *from, wn_dtype if_empty) {
    if (from->count == 0) return if_empty;
    if (from->boolean_count == from->count) return WN_BOOL;
    if (from->boolean_count > 0) vm_error(from->call, "a list mixes booleans and numbers");
    if (!from->holds_reals) return WN_INT64;
    return is_float(if_empty) ? if_empty : WN_FLOAT64;
}

static wn_tensor *read_nested(vm_call *call, int slot, const wn_dtype *wanted, wn_dtype if_empty) {
    if (!lua_checkstack(call->L, STACK_SLOTS)) vm_out_of_memory(call);
    reader from = {.call = call, .wanted = wanted, .wants_positions = if_empty == WN_INT64};
    guess_shape(&from, slot);
    start_buffer(&from, wanted && is_float(*wanted));
    lua_pushvalue(call->L, slot);
    read_level(&from, 0);
    wn_dtype dtype = wanted ? *wanted : inferred_dtype(&from, if_empty);
    return vm_hold(call, wn_to_dtype(call->cx, from.buffer, dtype));
}

wn_tensor *vm_nested_tensor(vm_call *call, int slot, const wn_dtype *dtype) {
    return read_nested(call, slot, dtype, WN_FLOAT32);
}

wn_tensor *vm_tensor_or_list(vm_call *call, int slot, wn_dtype if_empty) {
    wn_tensor *x = vm_tensor_at(call, slot);
    if (x) return if_empty == WN_BOOL ? x : vm_stored(call, x);
    if (!lua_istable(call->L, slot)) vm_expected(call, slot, "a tensor or a list");
    return read_nested(call, slot, NULL, if_empty);
}

typedef struct writer {
    vm_call *call;
    wn_dtype dtype; /* WN_BOOL, WN_INT64 or WN_FLOAT64 */
    int ndim;
    const int64_t *shape;
    const void *elements;
    int64_t count;
} writer;

static void push_next_value(writer *to) {
    int64_t i = to->count++;
    if (to->dtype == WN_BOOL) {
        lua_pushboolean(to->call->L, ((const uint8_t *)to->elements)[i] != 0);
    } else if (to->dtype == WN_INT64) {
        lua_pushinteger(to->call->L, ((const int64_t *)to->elements)[i]);
    } else {
        lua_pushnumber(to->call->L, ((const double *)to->elements)[i]);
    }
}

static void push_level(writer *to, int dim) {
    if (dim == to->ndim) {
        push_next_value(to);
        return;
    }
    stop_if_interrupted(to->call);
    lua_createtable(to->call->L, (int)to->shape[dim], 0);
    for (int64_t i = 1; i <= to->shape[dim]; i++) {
        push_level(to, dim + 1);
        lua_rawseti(to->call->L, -2, i);
    }
}

/* An empty tensor can stand for any number of empty lists. */
static void check_list_count(vm_call *call, const wn_tensor *x) {
    int64_t items = 1;
    for (int dim = 0; dim < wn_ndim(x) && items > 0; dim++) {
        items *= wn_shape(x)[dim];
        if (items > INT_MAX) vm_error(call, "%lld items are too many for Lua lists", (long long)items);
    }
}

int vm_result_nested(vm_call *call, const wn_tensor *x) {
    if (!lua_checkstack(call->L, STACK_SLOTS)) vm_out_of_memory(call);
    check_list_count(call, x);
    wn_dtype dtype = wn_dtype_of(x);
    if (dtype != WN_BOOL) dtype = is_float(dtype) ? WN_FLOAT64 : WN_INT64;
    x = vm_hold(call, wn_to_device(call->cx, x, WN_CPU));
    x = vm_hold(call, wn_to_dtype(call->cx, x, dtype));
    x = vm_hold(call, wn_contiguous(call->cx, x));
    writer to = {call, dtype, wn_ndim(x), wn_shape(x), wn_data(x), 0};
    push_level(&to, 0);
    return 1;
}

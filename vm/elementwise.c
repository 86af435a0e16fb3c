/* Bindings of the elementwise operations. Each row of the engine's list becomes a function, a method and, if
 * it has that form, a method that works in place; the few with further arguments have bodies of their own. */
#include "guards.h"

#include "internal/op_forms.h"

#include <stdio.h>
#include <string.h>

/* A binding's `data` is an operation's number, with this bit if it works in place. */
enum { IN_PLACE = 1 << 16 };

static int op_of(const vm_call *call) {
    return (int)(call->data & ~IN_PLACE);
}

static const wn_tensor *operand(vm_call *call, int slot) {
    if (wn_is_strict(call->cx)) vm_refuse_boolean(call, slot);
    return vm_operand(call, slot);
}

static int finish(vm_call *call, int op, int count, const wn_tensor *const *inputs) {
    if (!(call->data & IN_PLACE)) return vm_result(call, wn_apply(call->cx, op, count, inputs));
    return vm_result_self(call, wn_apply_into(call->cx, vm_tensor(call, 1), op, count, inputs));
}

static int apply_to_arguments(vm_call *call, int op, int count) {
    const wn_tensor *inputs[3];
    for (int i = 0; i < count; i++) inputs[i] = operand(call, i + 1);
    return finish(call, op, count, inputs);
}

/* x:exp(), x:mul(other), x:lt(other), the operators, and so on */
static int plain(vm_call *call) {
    return apply_to_arguments(call, op_of(call), wn_op_arity(op_of(call)));
}

/* x:add(other, {alpha}) and x:sub(other, {alpha}) */
static int add(vm_call *call) {
    return apply_to_arguments(call, op_of(call), vm_given(call, 3) ? 3 : 2);
}

/* x:div(other, {rounding_mode}) and x:gelu({approximate}) */
static int with_mode(vm_call *call) {
    int count = wn_op_arity(op_of(call));
    int op =
        wn_op_with_mode(call->cx, op_of(call), vm_given(call, count + 1) ? vm_string(call, count + 1) : NULL);
    vm_check(call, op >= 0);
    return apply_to_arguments(call, op, count);
}

static const wn_tensor *operand_or_null(vm_call *call, int slot) {
    return vm_given(call, slot) ? operand(call, slot) : NULL;
}

/* x:clamp(min?, max?) */
static int clamp(vm_call *call) {
    const wn_tensor *inputs[] = {operand(call, 1), operand_or_null(call, 2), operand_or_null(call, 3)};
    return finish(call, op_of(call), 3, inputs);
}

static const wn_tensor *real_or(vm_call *call, int slot, double fallback) {
    return vm_hold(call, wn_number(call->cx, wn_real(vm_real_or(call, slot, fallback))));
}

/* x:softplus(beta?, threshold?) */
static int softplus(vm_call *call) {
    const wn_tensor *inputs[] = {operand(call, 1), real_or(call, 2, 1), real_or(call, 3, 20)};
    return finish(call, op_of(call), 3, inputs);
}

static const wn_tensor *condition_at(vm_call *call, int slot) {
    return lua_istable(call->L, slot) ? vm_tensor_or_list(call, slot, WN_BOOL) : operand(call, slot);
}

/* wn.where(condition, input, other) */
static int where(vm_call *call) {
    const wn_tensor *inputs[] = {condition_at(call, 1), operand(call, 2), operand(call, 3)};
    return finish(call, op_of(call), 3, inputs);
}

/* x:where(condition, other) */
static int where_method(vm_call *call) {
    const wn_tensor *inputs[] = {condition_at(call, 2), vm_tensor(call, 1), operand(call, 3)};
    return finish(call, op_of(call), 3, inputs);
}

/* x:softmax(dim, {dtype}) and x:log_softmax(dim, {dtype}) */
static int softmax(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1);
    int64_t dim = vm_integer(call, 2);
    if (vm_given(call, 3)) x = vm_hold(call, wn_to_dtype(call->cx, x, vm_dtype(call, 3)));
    return vm_result(call, (call->data ? wn_log_softmax : wn_softmax)(call->cx, x, dim));
}

/* x:masked_softmax(mask, dim) */
static int masked_softmax(vm_call *call) {
    const wn_tensor *x = vm_tensor(call, 1), *mask = vm_tensor_or_list(call, 2, WN_BOOL);
    return vm_result(call, wn_masked_softmax(call->cx, x, mask, vm_integer(call, 3)));
}

/* x:isclose(other, rtol?, atol?, equal_nan?) and x:allclose(other, rtol?, atol?, equal_nan?) */
static int closeness(vm_call *call) {
    const wn_tensor *a = operand(call, 1), *b = operand(call, 2);
    double rtol = vm_real_or(call, 3, 1e-5), atol = vm_real_or(call, 4, 1e-8);
    bool equal_nan = vm_boolean_or(call, 5, false), close = false;
    if (!call->data) return vm_result(call, wn_isclose(call->cx, a, b, rtol, atol, equal_nan));
    vm_check(call, wn_allclose(call->cx, a, b, rtol, atol, equal_nan, &close));
    return vm_result_scalar(call, wn_boolean(close));
}

/* x:equal(other) */
static int equal(vm_call *call) {
    const wn_tensor *a = operand(call, 1), *b = operand(call, 2);
    bool same = false;
    vm_check(call, wn_equal(call->cx, a, b, &same));
    return vm_result_scalar(call, wn_boolean(same));
}

static vm_function function_for(int op) {
    static const vm_function special[] = {
        {"add", "input, other, *alpha", add, 0, 0},
        {"sub", "input, other, *alpha", add, 0, 0},
        {"div", "input, other, *rounding_mode", with_mode, 0, 0},
        {"gelu", "input, *approximate", with_mode, 0, 0},
        {"softplus", "input, beta?, threshold?", softplus, 0, 0},
        {"pow", "input, exponent", plain, 0, 0},
        {"clamp", "input, min?, max?", clamp, 0, 0},
        {"where", "input, condition, other", where_method, VM_ONLY_METHOD, 0}};
    vm_function function = {wn_op_name(op), wn_op_arity(op) == 1 ? "input" : "input, other", plain, 0, 0};
    for (size_t i = 0; i < sizeof special / sizeof *special; i++) {
        if (strcmp(special[i].name, function.name) == 0) function = special[i];
    }
    function.data = op;
    function.flags |= VM_LAZY;
    return function;
}

static void register_op(vm_module *module, int op) {
    vm_function function = function_for(op);
    vm_register(module, &function);
    if (!wn_op_has_in_place(op)) return;
    char name[64];
    (void)snprintf(name, sizeof name, "%s_", function.name);
    function.name = name;
    function.data |= IN_PLACE;
    vm_register(module, &function);
}

static void register_operators(vm_module *module) {
    static const char *const operators[][2] = {{"__add", "add"},
                                               {"__sub", "sub"},
                                               {"__mul", "mul"},
                                               {"__div", "div"},
                                               {"__idiv", "floor_divide"},
                                               {"__mod", "remainder"},
                                               {"__pow", "pow"},
                                               {"__unm", "neg"},
                                               {"__band", "bitwise_and"},
                                               {"__bor", "bitwise_or"},
                                               {"__bxor", "bitwise_xor"},
                                               {"__bnot", "bitwise_not"},
                                               {"__shl", "bitwise_left_shift"},
                                               {"__shr", "bitwise_right_shift"}};
    /* Lua passes a unary operator its operand twice. */
    for (size_t i = 0; i < sizeof operators / sizeof *operators; i++) {
        vm_register(module, &(vm_function){operators[i][0], "input, other", plain, VM_LAZY,
                                           wn_op_find(operators[i][1])});
    }
}

void vm_open_elementwise(vm_module *module) {
    static const vm_function functions[] = {
        {"softmax", "input, dim, *dtype", softmax, 0, false},
        {"log_softmax", "input, dim, *dtype", softmax, 0, true},
        {"masked_softmax", "input, mask, dim", masked_softmax, 0, 0},
        {"isclose", "input, other, rtol?, atol?, equal_nan?", closeness, VM_LAZY, false},
        {"allclose", "input, other, rtol?, atol?, equal_nan?", closeness, VM_LAZY, true},
        {"equal", "input, other", equal, VM_LAZY, 0},
        {0}};
    vm_register_all(module, functions);
    for (int op = 0; wn_op_name(op); op++) register_op(module, op);
    vm_register(module, &(vm_function){"where", "condition, input, other", where, VM_ONLY_FUNCTION | VM_LAZY,
                                       wn_op_find("where")});
    register_operators(module);
}

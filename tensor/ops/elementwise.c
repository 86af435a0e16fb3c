/* Elementwise operations: find the signature, broadcast, and make one call of the backend's `apply`. */
#include "winnow/elementwise.h"

#include "grad/record.h"
#include "internal/op_forms.h"
#include "lazy/expression.h"
#include "ops/typing.h"
#include "ops/write.h"
#include "view/dense.h"
#include "view/operand.h"

/* A copy of so few elements costs less than compiling an expression. */
enum { MOST_COPIED = 4096 };

/* A call that is being made ready. `held` keeps the copies that stand in for some inputs. */
typedef struct application {
    wn_signature signature;
    int count;
    bool is_lazy; /* some input is an expression */
    const wn_tensor *inputs[WN_MAX_INPUTS];
    wn_tensor *held[WN_MAX_INPUTS];
    wn_array operands[WN_MAX_INPUTS];
} application;

static bool is_public(int op) {
    return op >= 0 && op < WN_OP_COUNT && wn_op_table[op].name;
}

int wn_op_find(const char *name) {
    for (int op = 0; name && is_public(op); op++) {
        if (strcmp(name, wn_op_table[op].name) == 0) return op;
    }
    return -1;
}

const char *wn_op_name(int op) {
    return is_public(op) ? wn_op_table[op].name : NULL;
}

int wn_op_arity(int op) {
    return is_public(op) ? wn_op_inputs(op) : 0;
}

bool wn_op_has_in_place(int op) {
    return is_public(op) && wn_op_table[op].in_place;
}

/* The rows that a string argument selects, two for each operation that has one. */
static const struct modes {
    wn_op op;
    const char *parameter, *names[2];
    wn_op rows[2];
} modes[] = {{WN_OP_DIV, "rounding_mode", {"floor", "trunc"}, {WN_OP_FLOOR_DIVIDE, WN_OP_TRUNC_DIVIDE}},
             {WN_OP_GELU, "approximate", {"none", "tanh"}, {WN_OP_GELU, WN_OP_GELU_TANH}}};

int wn_op_with_mode(wn_context *cx, int op, const char *mode) {
    if (!mode) return op;
    for (const struct modes *m = modes; m < modes + sizeof modes / sizeof *modes; m++) {
        if ((int)m->op != op) continue;
        if (strcmp(mode, m->names[0]) == 0) return (int)m->rows[0];
        if (strcmp(mode, m->names[1]) == 0) return (int)m->rows[1];
        wn_fail(cx, WN_ERROR_ARGUMENT, "%s must be \"%s\" or \"%s\", not \"%.40s\"", m->parameter,
                m->names[0], m->names[1], mode);
        return -1;
    }
    wn_fail(cx, WN_ERROR_ARGUMENT, "operation number %d has no modes", op);
    return -1;
}

/* A clamp with one bound is a row of its own, whose second input is that bound. */
static int clamp_row(wn_context *cx, const wn_tensor **inputs) {
    if (inputs[1]) return inputs[2] ? WN_OP_CLAMP : WN_OP_CLAMP_MIN;
    inputs[1] = inputs[2];
    if (inputs[1]) return WN_OP_CLAMP_MAX;
    wn_fail(cx, WN_ERROR_ARGUMENT, "needs min, max or both");
    return -1;
}

/* The row that a public call means, with its `inputs`; or -1 with a reason. */
static int row_for(wn_context *cx, int op, int count, const wn_tensor *const *given,
                   const wn_tensor **inputs) {
    if (!wn_given(cx, given)) return -1;
    int row = op;
    if (count == 3 && op == WN_OP_ADD) row = WN_OP_ADD_SCALED;
    if (count == 3 && op == WN_OP_SUB) row = WN_OP_SUB_SCALED;
    if (!is_public(op) && op != WN_OP_GELU_TANH) {
        wn_fail(cx, WN_ERROR_ARGUMENT, "there is no operation number %d", op);
    } else if (count != wn_op_inputs(row)) {
        wn_fail(cx, WN_ERROR_ARGUMENT, "%s takes %d inputs, not %d",
                is_public(op) ? wn_op_name(op) : "this form", wn_op_inputs(op), count);
    } else {
        for (int i = 0; i < count; i++) inputs[i] = given[i];
        return row == WN_OP_CLAMP ? clamp_row(cx, inputs) : row;
    }
    return -1;
}

static bool begin(wn_context *cx, application *app, wn_op op, const wn_tensor *const *inputs) {
    app->is_lazy = false;
    for (int i = 0; i < WN_MAX_INPUTS; i++) {
        app->held[i] = NULL;
        app->inputs[i] = i < wn_op_inputs(op) ? inputs[i] : inputs[0];
        if (!wn_given_lazy(cx, app->inputs[i])) return false;
        app->is_lazy |= app->inputs[i]->node != NULL;
    }
    if (!wn_find_signature(cx, &app->signature, op, app->inputs)) return false;
    app->count = wn_op_inputs(app->signature.op);
    return true;
}

static void end(application *app) {
    for (int i = 0; i < app->count; i++) {
        if (app->held[i]) wn_release(app->held[i]);
    }
}

static bool replace_input(application *app, int i, wn_tensor *stand_in) {
    wn_release(app->held[i]);
    app->inputs[i] = app->held[i] = stand_in;
    return stand_in != NULL;
}

/* The input whose device the others must share. */
static const wn_tensor *leader_of(const application *app) {
    for (int i = app->count - 1; i > 0; i--) {
        if (!app->inputs[i]->is_number) return app->inputs[i];
    }
    return app->inputs[0];
}

/* A mask on the CPU may steer tensors on another device. */
static bool gather_on_device(wn_context *cx, application *app, const wn_tensor *leader) {
    const wn_tensor *first = app->inputs[0];
    if (app->signature.op == WN_OP_WHERE && !first->is_number &&
        wn_backend_of(first) != wn_backend_of(leader) &&
        !replace_input(app, 0, wn_beside(cx, leader, first, "condition"))) {
        return false;
    }
    for (int i = 0; i < app->count; i++) {
        if (app->inputs[i] != leader && !wn_check_same_device(cx, app->inputs[i], leader)) return false;
    }
    return true;
}

/* As in PyTorch, a lone factor or divisor of 16-bit floats is not rounded to 16 bits first. */
static bool stays_precise(const application *app, int i) {
    wn_op op = app->signature.op;
    if (op == WN_OP_SOFTPLUS) return true; /* nor are its parameters */
    bool scales = op == WN_OP_MUL || op == WN_OP_DIV || op == WN_OP_FLOOR_DIVIDE || op == WN_OP_TRUNC_DIVIDE;
    bool is_lone =
        wn_promotes_as_number(app->inputs[i]) || (i == 1 && wn_layout_of(app->inputs[i])->ndim == 0);
    return scales && is_lone && wn_is_float(app->signature.common);
}

/* The backend casts inputs straight to the wider dtype that it computes in. That is wrong for those whose
 * values the common dtype would round or wrap. */
static bool must_narrow(const application *app, int i) {
    wn_dtype common = app->signature.common, own = app->inputs[i]->array.dtype;
    if (own == common || own == WN_BOOL || common == wn_compute_dtype(common)) return false;
    if (wn_width(own) == 1 && wn_width(common) > 1) return false;
    return !stays_precise(app, i);
}

static bool make_operands(wn_context *cx, application *app, const wn_layout *layout) {
    wn_dtype common = app->signature.common;
    for (int i = 0; i < app->count; i++) {
        bool narrows = must_narrow(app, i);
        if (narrows && !app->inputs[i]->is_number &&
            !replace_input(app, i, wn_copy_as(cx, app->inputs[i], common))) {
            return false;
        }
        if (app->inputs[i]->is_number) {
            wn_array_constant(&app->operands[i], narrows ? common : wn_compute_dtype(common),
                              wn_number_value(app->inputs[i]), layout->ndim, layout->shape);
        } else if (wn_layout_same_shape(wn_layout_of(app->inputs[i]), layout)) {
            wn_array_copy(&app->operands[i], &app->inputs[i]->array);
        } else if (!wn_operand(cx, &app->operands[i], app->inputs[i], common, layout->ndim, layout->shape)) {
            return false;
        }
    }
    return true;
}

static bool divides_integers(const application *app) {
    return wn_op_table[app->signature.op].typing == WN_DIVIDES && !wn_is_float(app->signature.common);
}

static bool check_number_divisor(wn_context *cx, const application *app) {
    if (!divides_integers(app) || !app->inputs[1]->is_number) return true;
    wn_cell divisor;
    wn_store_scalar(&divisor, app->signature.common, wn_number_value(app->inputs[1]));
    if (wn_load_integer(&divisor, app->signature.common) != 0) return true;
    wn_rule rule = wn_divisor_rule();
    rule.complain(cx, &rule, 0);
    return false;
}

/* `now` waits for a device that defers errors, so that a failed write changes nothing. */
static bool check_divisor(wn_context *cx, const application *app, bool now) {
    if (!divides_integers(app)) return true;
    const wn_tensor *divisor = app->inputs[1];
    if (divisor->is_number) return check_number_divisor(cx, app);
    wn_rule rule = wn_divisor_rule();
    return wn_check_values(cx, divisor, &rule) && (!now || wn_backend_of(divisor)->synchronize(cx));
}

static bool run(wn_context *cx, const application *app, const wn_tensor *out) {
    wn_dtype compute = wn_compute_dtype(app->signature.common);
    return wn_backend_of(out)->apply(cx, app->signature.op, compute, &out->array, app->operands);
}

/* A new tensor of the shape that the inputs broadcast to, which is most often the leader's. */
static wn_tensor *new_result(wn_context *cx, const application *app, const wn_tensor *leader) {
    const wn_layout *layout = wn_layout_of(leader);
    bool alike = true;
    for (int i = 0; i < app->count; i++) {
        const wn_tensor *input = app->inputs[i];
        alike &= input == leader || input->is_number || wn_layout_same_shape(wn_layout_of(input), layout);
    }
    int ndim = alike ? layout->ndim : 0;
    int64_t shape[WN_MAX_DIMS];
    for (int i = 0; !alike && i < app->count; i++) {
        if (!wn_broadcast_shape(cx, &ndim, shape, app->inputs[i])) return NULL;
    }
    return wn_tensor_new(cx, wn_backend_of(leader), app->signature.result, ndim,
                         alike ? layout->shape : shape);
}

static wn_tensor *into_new(wn_context *cx, application *app) {
    if (!gather_on_device(cx, app, leader_of(app))) return NULL;
    wn_tensor *out = new_result(cx, app, leader_of(app));
    if (!out || wn_numel(out) == 0) return out;
    if (make_operands(cx, app, wn_layout_of(out)) && check_divisor(cx, app, false) && run(cx, app, out))
        return out;
    wn_release(out);
    return NULL;
}

/* The inputs are on the leader's device. Every decision that the eager call makes is made here, once. */
static wn_tensor *into_node(wn_context *cx, application *app, const wn_tensor *leader) {
    const wn_backend *backend = wn_backend_of(leader);
    wn_node node = {
        .kind = WN_NODE_APPLY, .op = app->signature.op, .common = app->signature.common, .count = app->count};
    int ndim = 0;
    int64_t shape[WN_MAX_DIMS];
    bool is_empty = false;
    for (int i = 0; i < app->count; i++) {
        if (!wn_broadcast_shape(cx, &ndim, shape, app->inputs[i])) return NULL;
        is_empty |= wn_numel(app->inputs[i]) == 0;
    }
    if (!is_empty && !check_number_divisor(cx, app)) return NULL;
    for (int i = 0; i < app->count; i++) {
        if (must_narrow(app, i) &&
            !replace_input(app, i, wn_expression_cast(cx, app->inputs[i], node.common)))
            return NULL;
        node.inputs[i] = (wn_tensor *)app->inputs[i];
    }
    return wn_expression_new(cx, &node, backend, app->signature.result, ndim, shape);
}

static wn_tensor *into_expression(wn_context *cx, application *app) {
    return gather_on_device(cx, app, leader_of(app)) ? into_node(cx, app, leader_of(app)) : NULL;
}

static bool reads_tracked(const wn_context *cx, const application *app) {
    bool is_tracked = false;
    for (int i = 0; i < app->count; i++) is_tracked |= wn_is_tracked(cx, app->inputs[i]);
    return is_tracked;
}

/* Whether the host would copy a large input only to narrow it, which an expression does as it reads. */
static bool narrows_much(const wn_context *cx, const application *app) {
    wn_dtype common = app->signature.common;
    if (common == wn_compute_dtype(common) || cx->recording) return false;
    for (int i = 0; i < app->count; i++) {
        const wn_tensor *input = app->inputs[i];
        if (must_narrow(app, i) && wn_numel(input) > MOST_COPIED && wn_backend_of(input)->is_host)
            return true;
    }
    return false;
}

static wn_tensor *into_new_by_steps(wn_context *cx, application *app) {
    WN_OWNED wn_tensor *result = into_expression(cx, app);
    return wn_clone(cx, result);
}

wn_tensor *wn_apply_row(wn_context *cx, wn_op op, const wn_tensor *const *inputs) {
    application app;
    if (!begin(cx, &app, op, inputs)) return NULL;
    wn_tensor *out = app.is_lazy              ? into_expression(cx, &app)
                     : narrows_much(cx, &app) ? into_new_by_steps(cx, &app)
                                              : into_new(cx, &app);
    if (cx->recording && out && !app.is_lazy && wn_is_float(out->array.dtype) && reads_tracked(cx, &app)) {
        WN_OWNED wn_tensor *step = into_expression(cx, &app);
        out = wn_record_step(cx, out, step);
    }
    end(&app);
    return out;
}

wn_tensor *wn_lazy_row(wn_context *cx, wn_op op, const wn_tensor *const *inputs) {
    application app;
    if (!begin(cx, &app, op, inputs)) return NULL;
    wn_tensor *out = into_expression(cx, &app);
    end(&app);
    return out;
}

wn_tensor *wn_apply(wn_context *cx, int op, int count, const wn_tensor *const *inputs) {
    const wn_tensor *used[WN_MAX_INPUTS] = {0};
    int row = row_for(cx, op, count, inputs, used);
    return row < 0 ? NULL : wn_apply_row(cx, row, used);
}

static bool check_castable(wn_context *cx, wn_dtype result, wn_dtype target) {
    if (wn_kind_of(result) <= wn_kind_of(target)) return true;
    return wn_fail(cx, WN_ERROR_ARGUMENT,
                   "the %s result cannot be stored in place in %s (convert with to(dtype))",
                   wn_dtype_name(result), wn_dtype_name(target));
}

/* Whether storing straight into the target would skip the result's own rounding or wrapping. */
static bool skips_narrowing(wn_dtype result, wn_dtype target) {
    return result != wn_compute_dtype(result) && wn_promote(result, target) != result;
}

typedef struct in_place {
    const application *app;
    const wn_tensor *target;
} in_place;

static bool store_result(wn_context *cx, const void *job) {
    const in_place *work = job;
    return run(cx, work->app, work->target);
}

/* A divisor that has widened the result is refused in place, where the result would wrap instead. */
static bool check_divisor_fits(wn_context *cx, const application *app, const wn_tensor *target) {
    bool has_number = wn_op_table[app->signature.op].typing == WN_DIVIDES && app->inputs[1]->is_number;
    if (!has_number || app->signature.result == app->inputs[0]->array.dtype) return true;
    return wn_is_float(app->signature.result) ||
           wn_check_fits(cx, wn_number_value(app->inputs[1]), target->array.dtype);
}

/* Whether one call of the backend cannot do it without a large copy of an input, or of the result. */
static bool needs_steps(const application *app, const wn_tensor *target) {
    bool copies = skips_narrowing(app->signature.result, target->array.dtype);
    for (int i = 0; i < app->count; i++) copies |= !app->inputs[i]->is_number && must_narrow(app, i);
    return app->is_lazy || (copies && wn_numel(target) > MOST_COPIED);
}

static bool into_target_by_steps(wn_context *cx, application *app, const wn_tensor *target) {
    for (int i = 0; i < app->count; i++) {
        if (!wn_operand(cx, &app->operands[i], app->inputs[i], WN_BOOL, wn_ndim(target), wn_shape(target)))
            return false;
    }
    WN_OWNED wn_tensor *result = into_node(cx, app, target);
    return result && wn_write(cx, target, result, WN_COMBINE_REPLACE);
}

static bool into_target(wn_context *cx, application *app, wn_tensor *target) {
    if (!check_castable(cx, app->signature.result, target->array.dtype) ||
        !check_divisor_fits(cx, app, target) || !wn_check_writable(cx, target) ||
        !gather_on_device(cx, app, target)) {
        return false;
    }
    if (needs_steps(app, target) || (cx->recording && (wn_is_tracked(cx, target) || reads_tracked(cx, app))))
        return into_target_by_steps(cx, app, target);
    for (int i = 0; i < app->count; i++) {
        const wn_tensor *input = app->inputs[i];
        if (input == target || input->is_number) continue;
        if (!replace_input(app, i, wn_safe_source(cx, target, input, true))) return false;
    }
    if (!make_operands(cx, app, wn_layout_of(target))) return false;
    if (wn_numel(target) == 0) return true;
    if (skips_narrowing(app->signature.result, target->array.dtype)) {
        WN_OWNED wn_tensor *result = into_new(cx, app);
        return result && wn_write(cx, target, result, WN_COMBINE_REPLACE);
    }
    if (!check_divisor(cx, app, true)) return false;
    return wn_guarded_store(cx, target, wn_all_of(target), store_result, &(in_place){app, target});
}

bool wn_apply_into(wn_context *cx, wn_tensor *target, int op, int count, const wn_tensor *const *inputs) {
    application app;
    const wn_tensor *used[WN_MAX_INPUTS] = {0};
    int row = wn_given_any(cx, target) ? row_for(cx, op, count, inputs, used) : -1;
    if (row < 0 || !begin(cx, &app, row, used)) return false;
    bool done = into_target(cx, &app, target);
    end(&app);
    return done;
}

/* Each sink compiles its expression anew, which is quick beside reading it, so nothing is cached. */
#include "lazy/evaluate.h"

#include "cpu/lazy/program.h"
#include "lazy/compile.h"
#include "view/mask.h"
#include "view/operand.h"

#include <stdlib.h>

void wn_evaluation_release(wn_evaluation *evaluation) {
    wn_graph_release(&evaluation->graph);
    wn_program_release(&evaluation->program);
    free(evaluation->open);
    wn_panels_release(&evaluation->panels);
}

bool wn_runs_in_strips(const wn_tensor *x, const wn_program *program) {
    return wn_backend_of(x)->is_host && program->slot_count <= WN_CPU_MAX_SLOTS;
}

/* What a sink asks of an evaluation. */
typedef struct needs {
    bool any_order;  /* it follows its source's memory */
    bool is_checked; /* the divisors are known to be good */
    bool waits;      /* for the check of the divisors */
    bool counts;     /* how often the condition of its last step is true */
    int64_t least_panel;
} needs;

static bool check_divisors(wn_context *cx, const wn_graph *graph, bool waits);

static bool prepare(wn_context *cx, wn_evaluation *evaluation, const wn_tensor *x, needs sink) {
    wn_program *program = &evaluation->program;
    evaluation->expression = x;
    if (!wn_graph_of(cx, &evaluation->graph, x) ||
        (!sink.is_checked && !check_divisors(cx, &evaluation->graph, sink.waits)) ||
        !wn_compile(cx, program, &evaluation->graph))
        return false;
    if (!wn_runs_in_strips(x, program))
        return wn_panels_open(cx, &evaluation->panels, program, x, wn_max(1, sink.least_panel));
    evaluation->open =
        wn_cpu_program_open(cx, program, wn_layout_of(x), sink.any_order, sink.counts, &evaluation->computed);
    return evaluation->open != NULL;
}

static bool run_reduce(wn_context *cx, const wn_evaluation *evaluation, wn_reduction how, double correction,
                       const wn_array *out, uint32_t dims) {
    const wn_tensor *x = evaluation->expression;
    if (evaluation->open)
        return wn_backend_of(x)->reduce(cx, how, correction, out, &evaluation->computed, dims);
    return wn_panels_reduce(cx, &evaluation->panels, wn_layout_of(x), how, correction, out, dims);
}

static uint32_t every_dim(const wn_tensor *x) {
    return (UINT32_C(1) << wn_ndim(x)) - 1;
}

static bool check_divisor(wn_context *cx, const wn_tensor *divisor) {
    wn_rule rule = wn_divisor_rule();
    if (!divisor->node) return wn_check_values(cx, divisor, &rule);
    WN_OWNED wn_tensor *none_is_zero = wn_tensor_new(cx, wn_backend_of(divisor), WN_UINT8, 0, NULL);
    WN_OWNED_EVALUATION wn_evaluation evaluation = {0};
    return none_is_zero &&
           prepare(cx, &evaluation, divisor, (needs){.any_order = true, .is_checked = true}) &&
           run_reduce(cx, &evaluation, WN_REDUCE_ALL, 0, &none_is_zero->array, every_dim(divisor)) &&
           wn_check_values(cx, none_is_zero, &rule);
}

/* A number was checked when its node was made. */
static bool check_divisors(wn_context *cx, const wn_graph *graph, bool waits) {
    const wn_backend *asked = NULL;
    for (int64_t v = 0; v < graph->count; v++) {
        const wn_node *node = graph->vertices[v].tensor->node;
        if (!node || node->kind != WN_NODE_APPLY || wn_op_typing(node->op) != WN_DIVIDES ||
            wn_is_float(node->common))
            continue;
        const wn_tensor *divisor = node->inputs[1];
        bool is_cast = divisor->node && divisor->node->kind == WN_NODE_CAST;
        if ((is_cast ? divisor->node->inputs[0] : divisor)->is_number) continue;
        if (!check_divisor(cx, divisor)) return false;
        asked = wn_backend_of(divisor);
    }
    return !asked || !waits || asked->synchronize(cx);
}

bool wn_prepare_store(wn_context *cx, wn_evaluation *evaluation, const wn_tensor *x, bool is_plain) {
    return prepare(cx, evaluation, x, (needs){.any_order = is_plain, .waits = true});
}

bool wn_run_store(wn_context *cx, const wn_evaluation *evaluation, const wn_array *out, wn_combine how,
                  bool is_plain) {
    const wn_backend *backend = wn_backend_of(evaluation->expression);
    if (evaluation->open) {
        return is_plain ? backend->copy(cx, out, &evaluation->computed)
                        : backend->scatter(cx, how, out, &evaluation->computed);
    }
    wn_box box = {.whole = &out->layout};
    wn_box_begin(&box, WN_ALL_DIMS, evaluation->panels.capacity);
    do {
        wn_array part;
        wn_box_slice(&part, out, &box);
        const wn_array *panel = wn_panels_run(cx, &evaluation->panels, &box, is_plain ? &part : NULL);
        if (!panel || (!is_plain && !backend->scatter(cx, how, &part, panel))) return false;
    } while (wn_box_next(&box, WN_ALL_DIMS));
    return true;
}

bool wn_lazy_copy(wn_context *cx, const wn_array *out, const wn_tensor *x) {
    WN_OWNED_EVALUATION wn_evaluation evaluation = {0};
    return prepare(cx, &evaluation, x, (needs){.any_order = true}) &&
           wn_run_store(cx, &evaluation, out, WN_COMBINE_REPLACE, true);
}

bool wn_lazy_reduce(wn_context *cx, wn_reduction how, double correction, const wn_array *out,
                    const wn_tensor *x, uint32_t dims) {
    WN_OWNED_EVALUATION wn_evaluation evaluation = {0};
    return prepare(cx, &evaluation, x, (needs){.any_order = true}) &&
           run_reduce(cx, &evaluation, how, correction, out, dims);
}

bool wn_lazy_sum_and_count(wn_context *cx, const wn_array *out, const wn_array *count, const wn_tensor *x) {
    WN_OWNED_EVALUATION wn_evaluation evaluation = {0};
    if (!prepare(cx, &evaluation, x, (needs){.any_order = true, .counts = true})) return false;
    if (!run_reduce(cx, &evaluation, WN_REDUCE_SUM, 0, out, every_dim(x))) return false;
    if (!evaluation.open)
        return wn_lazy_reduce(cx, WN_REDUCE_COUNT, 0, count, x->node->inputs[0], every_dim(x));
    ((int64_t *)count->data)[count->layout.offset] = evaluation.open->true_count;
    return true;
}

bool wn_lazy_reduce_segments(wn_context *cx, wn_reduction how, const wn_array *out, const wn_tensor *x,
                             const wn_array *ends) {
    WN_OWNED_EVALUATION wn_evaluation evaluation = {0};
    if (!prepare(cx, &evaluation, x, (needs){.least_panel = wn_shape(x)[0]})) return false;
    if (evaluation.open) return wn_backend_of(x)->reduce_segments(cx, how, out, &evaluation.computed, ends);
    return wn_panels_reduce_segments(cx, &evaluation.panels, wn_layout_of(x), how, out, ends);
}

bool wn_lazy_pack_mask(wn_context *cx, const wn_map *out, const wn_tensor *mask, const wn_rule *rule,
                       int64_t *count) {
    WN_OWNED_EVALUATION wn_evaluation evaluation = {0};
    if (!prepare(cx, &evaluation, mask, (needs){0})) return false;
    if (evaluation.open) return wn_backend_of(mask)->pack_mask(cx, out, &evaluation.computed, rule, count);
    return wn_panels_pack_mask(cx, &evaluation.panels, wn_layout_of(mask), out, rule, count);
}

bool wn_lazy_compress(wn_context *cx, const wn_array *out, const wn_tensor *x, const wn_selection *rows) {
    {
        WN_OWNED_EVALUATION wn_evaluation evaluation = {0};
        if (!prepare(cx, &evaluation, x, (needs){0})) return false;
        if (evaluation.open) return wn_backend_of(x)->compress(cx, out, &evaluation.computed, rows);
    }
    /* Only the device knows where a panel's rows would go, so the leaves are selected instead. */
    wn_storage_retain(rows->map.storage);
    WN_OWNED wn_tensor *selected = wn_bitmap_view(cx, x, rows->dims, &rows->map);
    return selected && wn_lazy_copy(cx, out, selected);
}

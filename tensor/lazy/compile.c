/* Each vertex of a graph becomes one step, or a constant, or another name for its input. A slot is free again
 * after the last step that reads it, and the slot that was freed last is used first, while it is in the
 * cache. */
#include "lazy/compile.h"

#include <stdlib.h>

typedef struct value {
    int64_t source; /* the vertex that computes it: itself, unless it is a cast that changes nothing */
    int64_t readers;
    wn_argument argument;
    int64_t next_free; /* a list of the vertices whose slots are free */
} value;

typedef struct compiler {
    wn_program *program;
    const wn_graph *graph;
    value *values;
    int64_t first_free;
} compiler;

static bool changes_nothing(const wn_tensor *x) {
    return x->node && x->node->kind == WN_NODE_CAST && x->node->inputs[0]->array.dtype == x->array.dtype &&
           !x->node->inputs[0]->is_number;
}

static value *input_of(const compiler *state, int64_t v, int i) {
    return &state->values[state->values[state->graph->vertices[v].inputs[i]].source];
}

static void count_readers(const compiler *state) {
    for (int64_t v = 0; v < state->graph->count; v++) {
        const wn_tensor *x = state->graph->vertices[v].tensor;
        bool is_alias = changes_nothing(x);
        state->values[v].source = is_alias ? input_of(state, v, 0) - state->values : v;
        for (int i = 0; x->node && !is_alias && i < x->node->count; i++) input_of(state, v, i)->readers++;
    }
}

static wn_argument constant_as(wn_argument constant, wn_dtype dtype) {
    wn_argument cast = {WN_NO_SLOT, dtype, {0}};
    wn_store_scalar(&cast.constant, dtype, wn_load_scalar(&constant.constant, constant.dtype));
    return cast;
}

static int64_t take_slot(compiler *state) {
    if (state->first_free < 0) return state->program->slot_count++;
    const value *freed = &state->values[state->first_free];
    state->first_free = freed->next_free;
    return freed->argument.slot;
}

static wn_argument read_value(compiler *state, value *input) {
    if (--input->readers == 0 && input->argument.slot != WN_NO_SLOT) {
        input->next_free = state->first_free;
        state->first_free = input - state->values;
    }
    return input->argument;
}

static wn_step *add_step(compiler *state, int64_t v, wn_step_kind kind) {
    wn_step *step = &state->program->steps[state->program->step_count++];
    wn_dtype dtype = state->graph->vertices[v].tensor->array.dtype;
    *step = (wn_step){.kind = kind, .dtype = dtype, .slot = take_slot(state)};
    state->values[v].argument = (wn_argument){step->slot, dtype, {0}};
    return step;
}

static void add_load(compiler *state, int64_t v) {
    const wn_layout *whole = wn_layout_of(state->graph->vertices[state->graph->count - 1].tensor);
    wn_array *leaf = &state->program->leaves[state->program->leaf_count];
    wn_array_copy(leaf, &state->graph->vertices[v].tensor->array);
    wn_layout_broadcast(&leaf->layout, whole->ndim, whole->shape);
    add_step(state, v, WN_STEP_LOAD)->leaf = state->program->leaf_count++;
}

static void add_node(compiler *state, int64_t v, const wn_node *node) {
    bool is_cast = node->kind == WN_NODE_CAST;
    wn_step *step = add_step(state, v, is_cast ? WN_STEP_CAST : WN_STEP_APPLY);
    step->op = node->op;
    step->count = node->count;
    step->compute = is_cast ? step->dtype : wn_compute_dtype(node->common);
    for (int i = 0; i < node->count; i++) {
        wn_argument argument = read_value(state, input_of(state, v, i));
        step->arguments[i] = argument.slot == WN_NO_SLOT ? constant_as(argument, step->compute) : argument;
    }
}

static void add_vertex(compiler *state, int64_t v) {
    const wn_tensor *x = state->graph->vertices[v].tensor;
    wn_argument *argument = &state->values[v].argument;
    if (x->is_number) {
        *argument = (wn_argument){WN_NO_SLOT, x->array.dtype, {0}};
        memcpy(&argument->constant, x->array.data, (size_t)wn_width(x->array.dtype));
    } else if (!x->node) {
        add_load(state, v);
    } else if (x->node->kind == WN_NODE_CAST && x->node->inputs[0]->is_number &&
               v < state->graph->count - 1) {
        *argument = constant_as(input_of(state, v, 0)->argument, x->array.dtype);
    } else if (!changes_nothing(x)) {
        add_node(state, v, x->node);
    }
}

bool wn_compile(wn_context *cx, wn_program *program, const wn_graph *graph) {
    size_t count = (size_t)graph->count, leaves = 1;
    for (int64_t v = 0; v < graph->count; v++) leaves += wn_is_leaf(graph->vertices[v].tensor);
    *program =
        (wn_program){.steps = malloc(count * sizeof(wn_step)), .leaves = malloc(leaves * sizeof(wn_array))};
    compiler state = {program, graph, calloc(count, sizeof(value)), -1};
    bool has_room = program->steps && program->leaves && state.values;
    if (has_room) {
        count_readers(&state);
        for (int64_t v = 0; v < graph->count; v++) add_vertex(&state, v);
    } else {
        wn_fail_memory(cx, count * sizeof(wn_step));
    }
    free(state.values);
    return has_room;
}

void wn_program_release(wn_program *program) {
    free(program->steps);
    free(program->leaves);
}

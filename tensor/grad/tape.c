/* A tape's life, and putting entries on it. */
#include "grad/tape.h"

#include "view/terms.h"

#include <stdlib.h>

bool wn_grow(wn_context *cx, void *array, int64_t count, size_t item_bytes) {
    if (count & (count - 1)) return true;
    size_t bytes = (size_t)wn_max(2 * count, 1) * item_bytes;
    void *grown = realloc(*(void **)array, bytes);
    if (grown) *(void **)array = grown;
    return grown || wn_fail_memory(cx, bytes);
}

wn_tape *wn_tape_begin(wn_context *cx) {
    static _Atomic uint64_t tapes_made;
    if (cx->tape) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT,
                            "second derivatives are not supported: a gradient cannot be taken inside a "
                            "differentiated function");
    }
    wn_tape *tape = calloc(1, sizeof *tape);
    if (!tape) {
        wn_fail_memory(cx, sizeof *tape);
        return NULL;
    }
    cx->tape = tape;
    cx->tape_id = atomic_fetch_add(&tapes_made, 1) + 1;
    cx->recording = true;
    return tape;
}

void wn_tape_end(wn_context *cx) {
    cx->tape = NULL;
    cx->tape_id = 0;
    cx->recording = false;
}

void wn_tape_free(wn_tape *tape) {
    if (!tape) return;
    while (tape->newest) wn_pop_entry(tape);
    for (int64_t r = 0; r < tape->result_count; r++) wn_entry_free(tape->results[r]);
    for (int64_t v = 1; v <= tape->variable_count; v++) wn_release(tape->variables[v].gradient);
    for (int64_t p = 0; p < tape->parameter_count; p++) free(tape->parameters[p].layout);
    free(tape->variables);
    free(tape->parameters);
    free(tape->results);
    free(tape);
}

int64_t wn_tape_length(const wn_context *cx) {
    return cx->tape ? cx->tape->length : 0;
}

void wn_tape_rewind(wn_context *cx, int64_t length) {
    while (wn_tape_length(cx) > length) wn_pop_entry(cx->tape);
}

int64_t wn_variable_new(wn_context *cx, const wn_tensor *x, int64_t first, int64_t size) {
    wn_tape *tape = cx->tape;
    if (!wn_grow(cx, &tape->variables, tape->variable_count + 1, sizeof *tape->variables)) return 0;
    tape->variables[++tape->variable_count] =
        (wn_variable){.backend = wn_backend_of(x), .dtype = wn_dtype_of(x), .first = first, .size = size};
    return tape->variable_count;
}

void wn_edge_of(const wn_context *cx, wn_edge *edge, const wn_tensor *x) {
    edge->variable = wn_variable_of(cx, x);
    edge->is_distinct = atomic_load_explicit(&x->sharing, memory_order_relaxed) == WN_SHARING_NONE;
    edge->derivative = NULL;
    wn_layout_copy(&edge->layout, wn_layout_of(x));
    if (edge->variable) edge->layout.offset -= cx->tape->variables[edge->variable].first;
    for (int t = 0; t < edge->layout.term_count; t++) wn_storage_retain(edge->layout.terms[t].map.storage);
}

void wn_entry_free(wn_entry *entry) {
    if (!entry) return;
    wn_forget_saved(entry);
    for (int s = 0; s < WN_MOST_SAVED; s++) wn_release(entry->saved[s]);
    for (wn_input *input = entry->inputs; input < entry->inputs + WN_MOST_OPERANDS; input++) {
        for (int64_t e = 0; e < input->count; e++) {
            wn_release(input->edges[e].derivative);
            wn_layout_release_terms(&input->edges[e].layout);
        }
        free(input->edges);
        wn_release(input->seed);
    }
    if (entry->grouping) wn_layout_release_terms(&entry->grouping->layout);
    free(entry->grouping);
    wn_layout_release_terms(&entry->output.layout);
    free(entry);
}

static bool fill_entry(wn_context *cx, wn_entry *entry, const wn_operation *operation,
                       const wn_tensor *value) {
    for (int i = 0; i < WN_MOST_OPERANDS; i++) {
        const wn_tensor *input = operation->inputs[i];
        if (input && !wn_connect(cx, entry, &entry->inputs[i], input, i == 0 ? value : NULL)) return false;
    }
    for (int s = 0; s < WN_MOST_SAVED; s++) {
        if (!operation->saved[s]) continue;
        entry->saved[s] = wn_save_value(cx, entry, operation->saved[s], NULL);
        if (!entry->saved[s]) return false;
    }
    if (!operation->grouping) return true;
    entry->grouping = malloc(sizeof *entry->grouping);
    if (!entry->grouping) return wn_fail_memory(cx, sizeof *entry->grouping);
    wn_edge_of(cx, entry->grouping, operation->grouping);
    return true;
}

wn_entry *wn_entry_new(wn_context *cx, const wn_operation *operation, const wn_tensor *value) {
    wn_entry *entry = calloc(1, sizeof *entry);
    if (!entry) {
        wn_fail_memory(cx, sizeof *entry);
        return NULL;
    }
    entry->tape = cx->tape;
    entry->backward = operation->backward;
    memcpy(entry->integers, operation->integers, sizeof entry->integers);
    memcpy(entry->reals, operation->reals, sizeof entry->reals);
    if (fill_entry(cx, entry, operation, value)) return entry;
    wn_entry_free(entry);
    return NULL;
}

bool wn_push_entry(wn_context *cx, wn_entry *entry, const wn_tensor *out) {
    if (!entry) return false;
    wn_storage *storage = out->storage;
    entry->is_first = storage->tracking.variable == 0;
    if (entry->is_first)
        storage->tracking.variable =
            wn_variable_new(cx, out, 0, (int64_t)storage->bytes / wn_width(wn_dtype_of(out)));
    if (!storage->tracking.variable) {
        wn_entry_free(entry);
        return false;
    }
    wn_edge_of(cx, &entry->output, out);
    entry->older = cx->tape->newest;
    cx->tape->newest = entry;
    cx->tape->length++;
    return true;
}

void wn_pop_entry(wn_tape *tape) {
    wn_entry *entry = tape->newest;
    tape->newest = entry->older;
    tape->length--;
    wn_entry_free(entry);
}

wn_tensor *wn_record(wn_context *cx, wn_tensor *out, const wn_operation *operation) {
    if (!out || wn_push_entry(cx, wn_entry_new(cx, operation, NULL), out)) return out;
    wn_release(out);
    return NULL;
}

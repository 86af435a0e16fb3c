/* Boxes, and one run of the steps over a box. A leaf is read where it lies, so only computed slots have
 * memory. */
#include "lazy/panels.h"

#include <stdlib.h>

enum { SLOT_ALIGNMENT = 256 };

static int64_t size_along(const wn_box *box, int dim) {
    return wn_min(box->extents[dim], box->whole->shape[dim] - box->first[dim]);
}

int64_t wn_box_begin(wn_box *box, uint32_t dims, int64_t most) {
    int64_t boxes = 1;
    for (int d = box->whole->ndim - 1; d >= 0; d--) {
        if (!(dims >> d & 1)) continue;
        int64_t size = box->whole->shape[d];
        box->first[d] = 0;
        box->extents[d] = wn_min(size, most);
        boxes *= wn_ceil_div(size, box->extents[d]);
        most = wn_max(1, most / size);
    }
    return boxes;
}

bool wn_box_next(wn_box *box, uint32_t dims) {
    for (int d = box->whole->ndim - 1; d >= 0; d--) {
        if (!(dims >> d & 1)) continue;
        box->first[d] += box->extents[d];
        if (box->first[d] < box->whole->shape[d]) return true;
        box->first[d] = 0;
    }
    return false;
}

int64_t wn_box_count(const wn_box *box, uint32_t dims) {
    int64_t count = 1;
    for (int d = 0; d < box->whole->ndim; d++) count *= dims >> d & 1 ? size_along(box, d) : 1;
    return count;
}

void wn_box_slice(wn_array *part, const wn_array *array, const wn_box *box) {
    wn_array_copy(part, array);
    for (int d = 0; d < box->whole->ndim; d++)
        wn_layout_slice(&part->layout, d, box->first[d], size_along(box, d), 1);
}

bool wn_panels_open(wn_context *cx, wn_panels *panels, const wn_program *program, const wn_tensor *expression,
                    int64_t least) {
    wn_panel_slot *slots = calloc((size_t)program->slot_count, sizeof *slots);
    *panels = (wn_panels){.program = program, .backend = wn_backend_of(expression), .slots = slots};
    if (!slots) return wn_fail_memory(cx, (size_t)program->slot_count * sizeof *slots);
    for (const wn_step *step = program->steps; step < program->steps + program->step_count; step++) {
        if (step->kind != WN_STEP_LOAD)
            slots[step->slot].width = wn_max(slots[step->slot].width, wn_width(step->dtype));
    }
    int64_t widths = 0, bytes = 0;
    for (int64_t s = 0; s < program->slot_count; s++) widths += slots[s].width;
    panels->capacity = wn_min(wn_numel(expression), wn_max(least, WN_SLOTS_BYTES / wn_max(widths, 1)));
    for (int64_t s = 0; s < program->slot_count; s++) {
        slots[s].offset = bytes;
        bytes += wn_ceil_div(panels->capacity * slots[s].width, SLOT_ALIGNMENT) * SLOT_ALIGNMENT;
    }
    panels->memory = wn_storage_new(cx, panels->backend, (size_t)bytes);
    return panels->memory != NULL;
}

void wn_panels_release(wn_panels *panels) {
    free(panels->slots);
    wn_storage_release(panels->memory);
}

static bool compute(wn_context *cx, const wn_panels *panels, const wn_step *step, const wn_array *out) {
    wn_array inputs[WN_MAX_INPUTS];
    for (int i = 0; i < step->count; i++) {
        const wn_argument *argument = &step->arguments[i];
        if (argument->slot == WN_NO_SLOT) {
            wn_array_constant(&inputs[i], argument->dtype, wn_integer(0), out->layout.ndim,
                              out->layout.shape);
            inputs[i].constant = argument->constant;
        } else {
            wn_array_copy(&inputs[i], &panels->slots[argument->slot].array);
        }
    }
    return step->kind == WN_STEP_CAST ? panels->backend->copy(cx, out, inputs)
                                      : panels->backend->apply(cx, step->op, step->compute, out, inputs);
}

const wn_array *wn_panels_run(wn_context *cx, const wn_panels *panels, const wn_box *box,
                              const wn_array *out) {
    const wn_program *program = panels->program;
    const wn_step *last = program->steps + program->step_count - 1;
    int64_t shape[WN_MAX_DIMS];
    for (int d = 0; d < box->whole->ndim; d++) shape[d] = size_along(box, d);
    if (!wn_may_continue(cx)) return NULL;
    for (const wn_step *step = program->steps; step <= last; step++) {
        wn_panel_slot *slot = &panels->slots[step->slot];
        if (step->kind == WN_STEP_LOAD) {
            wn_box_slice(&slot->array, &program->leaves[step->leaf], box);
            continue;
        }
        if (step == last && out && out->dtype == step->dtype)
            return compute(cx, panels, step, out) ? out : NULL;
        slot->array.data = panels->memory->data + slot->offset;
        slot->array.dtype = step->dtype;
        wn_layout_dense(&slot->array.layout, box->whole->ndim, shape);
        if (!compute(cx, panels, step, &slot->array)) return NULL;
    }
    const wn_array *result = &panels->slots[last->slot].array;
    return !out ? result : panels->backend->copy(cx, out, result) ? out : NULL;
}

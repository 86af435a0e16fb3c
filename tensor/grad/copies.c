/* The gradients of copies and writes: it goes to the source, and no further through what was overwritten. */
#include "grad/formula.h"
#include "grad/tape.h"
#include "ops/write.h"
#include "view/dense.h"
#include "winnow.h"

static bool copy_backward(wn_context *cx, const wn_entry *entry, const wn_tensor *gradient) {
    if (!wn_wants(entry, 0)) return true;
    const wn_input *input = &entry->inputs[0];
    const wn_layout *source = input->seed ? wn_layout_of(input->seed) : &input->edges[0].layout;
    WN_OWNED wn_tensor *shaped = wn_reshape(cx, gradient, source->ndim, source->shape);
    return wn_add_gradient(cx, entry, 0, shaped);
}

static wn_tensor *record_copy(wn_context *cx, wn_tensor *out, const wn_tensor *x, const wn_tensor *value) {
    if (out && x && !(wn_is_float(wn_dtype_of(out)) && wn_needs_gradient(cx, x))) return out;
    if (out && x &&
        wn_push_entry(cx, wn_entry_new(cx, &(wn_operation){copy_backward, .inputs = {x}}, value), out))
        return out;
    wn_release(out);
    return NULL;
}

wn_tensor *wn_record_copy(wn_context *cx, wn_tensor *out, const wn_tensor *x) {
    return record_copy(cx, out, x, NULL);
}

wn_tensor *wn_record_step(wn_context *cx, wn_tensor *out, const wn_tensor *expression) {
    return record_copy(cx, out, expression, out);
}

wn_tensor *wn_record_gather(wn_context *cx, wn_tensor *out, const wn_tensor *x, int dim,
                            const wn_tensor *positions) {
    if (!out || !wn_needs_gradient(cx, x)) return out;
    bool lacks_dim = positions && wn_ndim(positions) < wn_ndim(x);
    WN_OWNED wn_tensor *index = lacks_dim ? wn_unsqueeze(cx, positions, dim + 1) : wn_retain(positions);
    WN_OWNED wn_tensor *view = wn_gather_view(cx, x, dim + 1, index);
    return wn_record_copy(cx, out, view);
}

/* Among repeated positions only the last was written. To find it, each position writes its number where its
 * gradient was, which is to be zeroed anyway. */
static wn_tensor *of_last_writers(wn_context *cx, const wn_tensor *view, const wn_tensor *gradient) {
    wn_dtype dtype = wn_width(wn_dtype_of(view)) == 8 ? WN_INT64 : WN_INT32;
    WN_FORMULA(f, cx);
    wn_part slots = wn_hold(f, wn_tensor_over(cx, view->storage, dtype, wn_layout_of(view)));
    wn_part numbers = wn_hold(f, wn_arange(cx, wn_device_of(view), dtype, wn_integer(1),
                                           wn_integer(wn_numel(view)), wn_integer(1)));
    numbers = wn_hold(f, wn_view(cx, numbers, wn_ndim(view), wn_shape(view)));
    if (!slots || !wn_write(cx, slots, numbers, WN_COMBINE_REPLACE)) return NULL;
    return wn_clone(cx, only_if(f, wn_binary(f, WN_OP_EQ, slots, numbers), gradient));
}

/* The gradient of the written elements, which is zero from here back. */
static bool take_gradient(wn_context *cx, const wn_entry *entry, wn_tensor **taken) {
    wn_variable *variable = &entry->tape->variables[entry->output.variable];
    if (wn_covers(entry->tape, &entry->output)) {
        *taken = wn_gradient_at(cx, entry->tape, &entry->output);
        wn_release(variable->gradient);
        variable->gradient = NULL;
        return *taken != NULL;
    }
    WN_OWNED wn_tensor *view = wn_writable_gradient(cx, entry->tape, &entry->output);
    if (wn_wants(entry, 0)) {
        WN_OWNED wn_tensor *all = wn_clone(cx, view);
        *taken = !all || entry->output.is_distinct ? wn_retain(all) : of_last_writers(cx, view, all);
        if (!*taken) return false;
    }
    WN_OWNED wn_tensor *zero = wn_number(cx, wn_real(0));
    return view && wn_write(cx, view, zero, WN_COMBINE_REPLACE);
}

static bool replace_backward(wn_context *cx, const wn_entry *entry, const wn_tensor *unused) {
    (void)unused;
    WN_OWNED wn_tensor *taken = NULL;
    return take_gradient(cx, entry, &taken) && (!wn_wants(entry, 0) || wn_add_gradient(cx, entry, 0, taken));
}

static bool sum_backward(wn_context *cx, const wn_entry *entry, const wn_tensor *gradient) {
    return wn_add_gradient(cx, entry, 0, gradient);
}

static bool write_unrecorded(wn_context *cx, const wn_tensor *view, const wn_tensor *source, wn_combine how) {
    WN_PAUSED wn_pause pause = wn_pause_recording(cx);
    return wn_write(cx, view, source, how);
}

bool wn_tracked_write(wn_context *cx, const wn_tensor *view, const wn_tensor *source, wn_combine how) {
    if (!wn_given_lazy(cx, source) || !wn_check_allowed(cx, view)) return false;
    if (how != WN_COMBINE_REPLACE && how != WN_COMBINE_SUM)
        return wn_fail(cx, WN_ERROR_ARGUMENT, "this write has no gradient; detach() its arguments");
    if (view->storage->tracking.tape_id != cx->tape_id) {
        return wn_fail(
            cx, WN_ERROR_READ_ONLY,
            "a tracked value cannot be written into a tensor from outside the differentiated function; "
            "clone() the target inside it, or detach() the value");
    }
    wn_operation write = {how == WN_COMBINE_SUM ? sum_backward : replace_backward, .inputs = {source}};
    if (!wn_push_entry(cx, wn_entry_new(cx, &write, NULL), view)) return false;
    wn_entry *entry = cx->tape->newest;
    entry->is_write = how != WN_COMBINE_SUM;
    if (write_unrecorded(cx, view, source, how)) return true;
    if (entry->is_first) view->storage->tracking.variable = 0;
    wn_pop_entry(cx->tape);
    return false;
}

/* The rules that every write obeys: shared elements are read-only, sources are read first, and the last of
 * repeated positions wins. */
#include "ops/write.h"

#include "grad/record.h"
#include "lazy/evaluate.h"
#include "view/dense.h"
#include "view/operand.h"
#include "view/sharing.h"

static const char *refusal(const wn_context *cx, const wn_tensor *target) {
    if (target->node) return "a lazy expression is read-only; clone() gives a tensor";
    if (target->storage->read_only || target->is_number)
        return "this tensor's memory is read-only; clone() gives a writable copy";
    if (target->inherited.is_read_only) return "this view is read-only; clone() gives a writable copy";
    if (target->inherited.is_codebook)
        return "a codebook view is read-only; write to its centroids(), or clone() it for a dense copy";
    if (cx->strict && target->inherited.would_be_copy.line) {
        return "strict mode: this is a live view, which PyTorch would have copied; clone() it, or to write "
               "into x use x[key] = v, index_view or masked_view";
    }
    if (cx->recording && target->inherited.tracking.tape_id == cx->tape_id) {
        return target->inherited.tracking.variable
                   ? "a parameter cannot be written while it is being differentiated; clone() it first"
                   : "a result of detach() cannot be written inside a differentiated function; clone() it "
                     "first";
    }
    return NULL;
}

bool wn_check_allowed(wn_context *cx, const wn_tensor *target) {
    const char *reason = refusal(cx, target);
    return !reason || wn_fail(cx, WN_ERROR_READ_ONLY, "%s", reason);
}

bool wn_guarded_store(wn_context *cx, const wn_tensor *target, wn_region region, wn_store *store,
                      const void *job) {
    if (!wn_check_allowed(cx, target)) return false;
    /* A write that has been recorded comes here with recording paused. */
    if (wn_is_tracked(cx, target))
        return wn_fail(cx, WN_ERROR_ARGUMENT, "this write has no gradient; write into a detach():clone()");
    if (target->storage->saved && !wn_protect_saved(cx, target, region.layout)) return false;
    if (!wn_log_write(cx, target, region)) return false;
    cx->writing = true;
    bool stored = store(cx, job);
    cx->writing = false;
    /* A store that fails has written nothing. */
    const wn_storage *storage = target->storage;
    cx->lasting_writes += stored && (storage->account != cx->account || storage->attempt != cx->attempt);
    return stored;
}

bool wn_check_writable(wn_context *cx, const wn_tensor *target) {
    bool repeats;
    if (!wn_given_any(cx, target) || !wn_may_continue(cx) || !wn_check_allowed(cx, target) ||
        !wn_has_repeats(cx, target, &repeats))
        return false;
    return !repeats ||
           wn_fail(cx, WN_ERROR_READ_ONLY,
                   "this view is read-only because two of its positions share one element; clone() it first");
}

/* An expanded source is copied at its own size. */
static wn_tensor *snapshot(wn_context *cx, const wn_tensor *source, wn_dtype dtype) {
    wn_layout layout;
    wn_layout_copy(&layout, wn_layout_of(source));
    wn_layout_unexpand(&layout);
    WN_OWNED wn_tensor *distinct = wn_tensor_view(cx, source, &layout, false);
    WN_OWNED wn_tensor *copy = wn_copy_as(cx, distinct, dtype);
    return wn_expand(cx, copy, wn_ndim(source), wn_shape(source));
}

wn_tensor *wn_safe_source(wn_context *cx, const wn_tensor *target, const wn_tensor *source, bool in_step) {
    if (!wn_given(cx, source)) return NULL;
    if (!wn_may_overlap(target, source) || (in_step && wn_same_elements(target, source)))
        return wn_retain(source);
    return snapshot(cx, source, wn_dtype_of(source));
}

/* A source that must be of target's dtype is one for a scatter or a decompress, which do not read in step. */
wn_tensor *wn_prepare_source(wn_context *cx, const wn_tensor *target, const wn_tensor *source, bool cast) {
    if (!wn_given_lazy(cx, source) || !wn_check_same_device(cx, target, source)) return NULL;
    wn_dtype dtype = wn_dtype_of(target);
    if (source->node) return wn_copy_as(cx, source, dtype);
    if (source->is_number)
        return wn_check_fits(cx, wn_number_value(source), dtype) ? wn_retain(source) : NULL;
    return cast && wn_dtype_of(source) != dtype ? snapshot(cx, source, dtype)
                                                : wn_safe_source(cx, target, source, !cast);
}

typedef struct transfer {
    const wn_backend *backend;
    const wn_array *out;
    wn_array in;
    wn_combine how;
} transfer;

static bool store_copy(wn_context *cx, const void *job) {
    const transfer *t = job;
    return t->backend->copy(cx, t->out, &t->in);
}

static bool store_scatter(wn_context *cx, const void *job) {
    const transfer *t = job;
    return t->backend->scatter(cx, t->how, t->out, &t->in);
}

bool wn_write(wn_context *cx, const wn_tensor *view, const wn_tensor *source, wn_combine how) {
    if (wn_write_needs_gradient(cx, view, source)) return wn_tracked_write(cx, view, source, how);
    if (source && source->node) return wn_lazy_write(cx, view, source, how);
    bool is_plain = wn_is_plain_write(view, how);
    WN_OWNED wn_tensor *ready = wn_prepare_source(cx, view, source, !is_plain);
    transfer job;
    job.backend = wn_backend_of(view), job.out = &view->array, job.how = how;
    if (!ready || !wn_operand(cx, &job.in, ready, wn_dtype_of(view), wn_ndim(view), wn_shape(view)))
        return false;
    if (wn_numel(view) == 0 || (is_plain && wn_same_elements(view, ready))) return true;
    return wn_guarded_store(cx, view, wn_all_of(view), is_plain ? store_copy : store_scatter, &job);
}

bool wn_write_value(wn_context *cx, const wn_tensor *target, const wn_layout *layout, wn_scalar value) {
    if (wn_layout_numel(layout) == 0) return true;
    wn_array out;
    out.data = target->array.data, out.dtype = wn_dtype_of(target), out.constant.i64 = 0;
    wn_layout_copy(&out.layout, layout);
    transfer job;
    job.backend = wn_backend_of(target), job.out = &out;
    wn_array_constant(&job.in, out.dtype, value, layout->ndim, layout->shape);
    return wn_guarded_store(cx, target, (wn_region){layout, NULL}, store_copy, &job);
}

/* The rules that every write obeys: shared elements are read-only, sources are read first, the last of
 * repeated positions wins, and a view that has gone stale is not written back. */
#include "ops/write.h"

#include "view/dense.h"
#include "view/operand.h"
#include "view/sharing.h"

bool wn_check_writable(wn_context *cx, const wn_tensor *target) {
    if (!wn_given(cx, target) || !wn_may_continue(cx)) return false;
    if (target->storage->read_only || target->is_number) {
        return wn_fail(cx, WN_ERROR_READ_ONLY,
                       "this tensor's memory is read-only; clone() gives a writable copy");
    }
    if (target->is_codebook) {
        return wn_fail(
            cx, WN_ERROR_READ_ONLY,
            "a codebook view is read-only; write to its centroids(), or clone() it for a dense copy");
    }
    bool repeats;
    if (!wn_has_repeats(cx, target, &repeats)) return false;
    return !repeats ||
           wn_fail(cx, WN_ERROR_READ_ONLY,
                   "this view is read-only because two of its positions share one element; clone() it first");
}

/* An expanded source is copied at its own size. */
static wn_tensor *snapshot(wn_context *cx, const wn_tensor *source, wn_dtype dtype) {
    wn_array distinct;
    wn_array_copy(&distinct, &source->array);
    wn_layout_unexpand(&distinct.layout);
    WN_OWNED wn_tensor *copy = wn_materialize(cx, wn_backend_of(source), &distinct, dtype);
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
    if (!wn_given(cx, source) || !wn_check_same_device(cx, target, source)) return NULL;
    wn_dtype dtype = wn_dtype_of(target);
    if (source->is_number)
        return wn_check_fits(cx, wn_number_value(source), dtype) ? wn_retain(source) : NULL;
    return cast && wn_dtype_of(source) != dtype ? snapshot(cx, source, dtype)
                                                : wn_safe_source(cx, target, source, !cast);
}

static uint64_t load(const _Atomic uint64_t *value) {
    return atomic_load_explicit(value, memory_order_relaxed);
}

static void store(_Atomic uint64_t *target, uint64_t value) {
    atomic_store_explicit(target, value, memory_order_relaxed);
}

static bool wrote_alone(const wn_streak *streak, uint64_t writer, uint64_t since) {
    return load(&streak->writer) == writer && load(&streak->since) <= since;
}

bool wn_check_fresh(wn_context *cx, const wn_tensor *target, const wn_tensor *source) {
    const wn_storage *storage = source->storage;
    const wn_origin *origin = &source->origin;
    if (!origin->view || storage != target->storage || load(&storage->version) == origin->born) return true;
    if (wrote_alone(&storage->by_view, origin->view, origin->born)) return true;
    if (wrote_alone(&storage->by_family, origin->view, origin->born)) return true;
    return wn_fail(
        cx, WN_ERROR_ARGUMENT,
        "the source is a live view of this tensor, which has been written since the view was made; "
        "exchange with wn.swap(a, b), or keep old values with clone()");
}

static void extend(wn_streak *streak, uint64_t writer, uint64_t version) {
    if (load(&streak->writer) == writer) return;
    store(&streak->writer, writer);
    store(&streak->since, version);
}

void wn_begin_write(wn_context *cx, const wn_tensor *target) {
    wn_storage *storage = target->storage;
    uint64_t version = load(&storage->version);
    extend(&storage->by_view, target->origin.view, version);
    extend(&storage->by_family, target->origin.family, version);
    store(&storage->version, version + 1);
    cx->writing = true;
}

bool wn_end_write(wn_context *cx, bool ok) {
    cx->writing = false;
    return ok;
}

bool wn_write(wn_context *cx, const wn_tensor *view, const wn_tensor *source, wn_combine how) {
    bool is_plain = how == WN_COMBINE_REPLACE &&
                    atomic_load_explicit(&view->sharing, memory_order_relaxed) == WN_SHARING_NONE;
    WN_OWNED wn_tensor *ready = wn_prepare_source(cx, view, source, !is_plain);
    wn_array in;
    if (!ready || !wn_operand(cx, &in, ready, wn_dtype_of(view), wn_ndim(view), wn_shape(view))) return false;
    if (wn_numel(view) == 0) return true;
    const wn_backend *backend = wn_backend_of(view);
    wn_begin_write(cx, view);
    if (!is_plain) return wn_end_write(cx, backend->scatter(cx, how, &view->array, &in));
    return wn_end_write(cx, wn_same_elements(view, ready) || backend->copy(cx, &view->array, &in));
}

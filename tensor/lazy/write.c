/* Writing an expression. Sources are read first, so leaves that the write could change are copied: each by
 * itself, or all of its storage if that is smaller. If those copies would outweigh the expression, it is
 * evaluated instead. */
#include "ops/write.h"

#include "lazy/evaluate.h"
#include "view/operand.h"
#include "view/sharing.h"

typedef struct writer {
    const wn_tensor *view;
    wn_combine how;
    bool is_plain;
    const wn_evaluation *evaluation;
} writer;

static bool is_at_risk(const writer *job, const wn_tensor *leaf) {
    return wn_may_overlap(job->view, leaf) && !(job->is_plain && wn_same_elements(job->view, leaf));
}

static int64_t distinct_bytes(const wn_tensor *x) {
    wn_layout layout;
    wn_layout_copy(&layout, wn_layout_of(x));
    wn_layout_unexpand(&layout);
    return wn_layout_numel(&layout) * wn_width(x->array.dtype);
}

static wn_tensor *over_copied_storage(wn_context *cx, const wn_tensor *leaf) {
    int64_t bytes = wn_storage_bytes(leaf);
    WN_OWNED wn_tensor *copy = wn_tensor_new(cx, wn_backend_of(leaf), WN_UINT8, 1, &bytes);
    if (!copy) return NULL;
    wn_array whole;
    wn_array_copy(&whole, &copy->array);
    whole.data = leaf->storage->data;
    if (!wn_backend_of(leaf)->copy(cx, &copy->array, &whole)) return NULL;
    wn_tensor *twin = wn_tensor_over(cx, copy->storage, leaf->array.dtype, wn_layout_of(leaf));
    if (twin) twin->array.data += leaf->array.data - leaf->storage->data;
    return twin;
}

static wn_tensor *protect(wn_context *cx, const wn_tensor *leaf, const void *argument) {
    const writer *job = argument;
    if (!is_at_risk(job, leaf)) return wn_retain(leaf);
    if (wn_storage_bytes(leaf) < distinct_bytes(leaf)) return over_copied_storage(cx, leaf);
    return wn_safe_source(cx, job->view, leaf, false);
}

static wn_tensor *safe_source(wn_context *cx, const writer *job, const wn_tensor *source) {
    WN_OWNED_GRAPH wn_graph graph = {0};
    if (!source || !wn_graph_of(cx, &graph, source)) return NULL;
    int64_t bytes = 0, whole = distinct_bytes(source);
    for (int64_t v = 0; v < graph.count && bytes <= whole; v++) {
        const wn_tensor *x = graph.vertices[v].tensor;
        if (wn_is_leaf(x) && is_at_risk(job, x)) bytes += wn_min(wn_storage_bytes(x), distinct_bytes(x));
    }
    if (bytes == 0) return wn_retain(source);
    if (bytes < whole) return wn_expression_rebuild(cx, source, protect, job);
    WN_OWNED wn_tensor *evaluated = wn_clone(cx, source);
    return wn_expression_cast(cx, evaluated, source->array.dtype);
}

static bool store(wn_context *cx, const void *argument) {
    const writer *job = argument;
    return wn_run_store(cx, job->evaluation, &job->view->array, job->how, job->is_plain);
}

/* A mean, and a scatter in which old values do not count, must see all of the source at once. */
static bool goes_by_parts(wn_combine how) {
    return how != WN_COMBINE_MEAN && !(how & WN_WITHOUT_SELF);
}

bool wn_lazy_write(wn_context *cx, const wn_tensor *view, const wn_tensor *source, wn_combine how) {
    wn_array fitted;
    if (!wn_given_lazy(cx, source) || !wn_check_same_device(cx, view, source) ||
        !wn_operand(cx, &fitted, source, view->array.dtype, wn_ndim(view), wn_shape(view)))
        return false;
    if (wn_numel(view) == 0) return true;
    WN_OWNED_EVALUATION wn_evaluation evaluation = {0};
    writer job = {view, how, wn_is_plain_write(view, how), &evaluation};
    WN_OWNED wn_tensor *cast = wn_expression_cast(cx, source, view->array.dtype);
    WN_OWNED wn_tensor *safe = safe_source(cx, &job, cast);
    if (!safe) return false;
    WN_OWNED wn_tensor *ready = wn_layout_same_shape(wn_layout_of(safe), wn_layout_of(view))
                                    ? wn_retain(safe)
                                    : wn_expression_strided(cx, safe, &fitted.layout, true);
    if (!ready || !wn_prepare_store(cx, &evaluation, ready, job.is_plain)) return false;
    if (!evaluation.open && evaluation.panels.capacity < wn_numel(view) && !goes_by_parts(how)) {
        WN_OWNED wn_tensor *stored = wn_clone(cx, ready);
        return wn_write(cx, view, stored, how);
    }
    return wn_guarded_store(cx, view, wn_all_of(view), store, &job);
}

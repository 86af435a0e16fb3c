/* Read-only views, and the two checks that replay a storage's log of writes against a view. */
#include "ops/guards.h"

#include "core/write_log.h"
#include "internal/strict.h"
#include "lazy/expression.h"
#include "view/mask.h"
#include "winnow/view.h"

wn_tensor *wn_read_only(wn_context *cx, const wn_tensor *x) {
    if (!wn_given_any(cx, x) || x->is_number || x->node) return wn_retain(x);
    wn_tensor *view = wn_tensor_view(cx, x, wn_layout_of(x), false);
    if (view) view->inherited.is_read_only = true;
    return view;
}

void wn_set_strict(wn_context *cx, bool strict) {
    cx->strict = strict;
}

bool wn_is_strict(const wn_context *cx) {
    return cx->strict;
}

/* A write's bitmap was never counted on the host. */
static wn_tensor *selected_rows(wn_context *cx, const wn_tensor *whole, wn_selection rows) {
    const int64_t *total = rows.map.ranks + wn_bitmap_blocks(rows.map.limit);
    if (!wn_backend_of(whole)->download(cx, &rows.map.length, total, sizeof *total)) return NULL;
    wn_storage_retain(rows.map.storage);
    return wn_bitmap_view(cx, whole, rows.dims, &rows.map);
}

static bool touches(wn_context *cx, const wn_logged_write *write, const wn_tensor *x, bool *touched) {
    WN_OWNED wn_tensor *whole = wn_tensor_over(cx, x->storage, wn_dtype_of(x), &write->layout);
    if (!whole) return false;
    WN_OWNED wn_tensor *written =
        write->rows.map.storage ? selected_rows(cx, whole, write->rows) : wn_retain(whole);
    return written && wn_shares_memory(cx, written, x, touched);
}

/* Whether a write at or after a version reached one of x's elements, other than through the view `own`. */
static bool find_overwrite(wn_context *cx, const wn_tensor *x, uint64_t version, uint64_t own, bool *found) {
    *found = false;
    wn_logged_write write;
    for (; !*found && wn_next_logged_write(x->storage, version, &write); version = write.version + 1) {
        bool is_own = own && (write.writer.view == own || write.writer.family == own);
        bool ok = is_own || touches(cx, &write, x, found);
        wn_logged_write_release(&write);
        if (!ok) return false;
    }
    return true;
}

static bool check_leaves_fresh(wn_context *cx, const wn_tensor *target, const wn_tensor *source) {
    WN_OWNED_GRAPH wn_graph graph = {0};
    bool is_fresh = wn_graph_of(cx, &graph, source);
    for (int64_t v = 0; is_fresh && v < graph.count; v++)
        is_fresh =
            !wn_is_leaf(graph.vertices[v].tensor) || wn_check_fresh(cx, target, graph.vertices[v].tensor);
    return is_fresh;
}

bool wn_check_fresh(wn_context *cx, const wn_tensor *target, const wn_tensor *source) {
    if (source->node) return check_leaves_fresh(cx, target, source);
    const wn_origin *origin = &source->inherited.origin;
    if (!origin->view || source->storage != target->storage || source->storage->version == origin->born ||
        wn_wrote_alone(source))
        return true;
    bool is_stale;
    if (!find_overwrite(cx, source, origin->born, origin->view, &is_stale)) return false;
    return !is_stale ||
           wn_fail(
               cx, WN_ERROR_ARGUMENT,
               "the source is a live view of this tensor, and its elements have been written since the view "
               "was made; exchange with wn.swap(a, b), or keep old values with clone()");
}

void wn_mark_would_be_copy(wn_tensor *view, int64_t line) {
    /* Writes are logged only while a storage has selections. */
    if (!view->inherited.origin.view) wn_mark_selection(view);
    view->inherited.would_be_copy = (wn_would_be_copy){line, view->storage->version};
}

int64_t wn_would_be_copy_line(const wn_tensor *x) {
    return x->inherited.would_be_copy.line;
}

static bool find_stale_leaf(wn_context *cx, const wn_tensor *x, int64_t *line) {
    WN_OWNED_GRAPH wn_graph graph = {0};
    bool ok = wn_graph_of(cx, &graph, x);
    *line = 0;
    for (int64_t v = 0; ok && !*line && v < graph.count; v++)
        ok = !wn_is_leaf(graph.vertices[v].tensor) || wn_find_stale_line(cx, graph.vertices[v].tensor, line);
    return ok;
}

bool wn_find_stale_line(wn_context *cx, const wn_tensor *x, int64_t *line) {
    if (x->node) return find_stale_leaf(cx, x, line);
    wn_would_be_copy *copy = &((wn_tensor *)x)->inherited.would_be_copy;
    bool is_stale = false;
    *line = 0;
    if (!copy->line || copy->born == x->storage->version) return true;
    if (!find_overwrite(cx, x, copy->born, 0, &is_stale)) return false;
    if (is_stale) *line = copy->line;
    /* So that no write is looked at twice. */
    if (!is_stale) copy->born = x->storage->version;
    return true;
}

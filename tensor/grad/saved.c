/* Copy on write for the values that backward needs. Each is a view that only its entry knows, listed on its
 * storage; before a write that may overlap it, that view is moved onto a copy. Threads may share a storage,
 * so a lock guards the lists. */
#include "grad/tape.h"

#include "lazy/expression.h"
#include "view/dense.h"
#include "view/sharing.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct wn_saved {
    wn_tensor *view;
    struct wn_saved *next_of_entry;
    /* In the storage's list, newest first. `newer` is NULL for the head. */
    struct wn_saved *older, *newer;
    bool is_listed;
    /* Bounds on the addresses of this and all older ones, which spare a loop that fills a buffer any search.
     */
    int64_t low, high;
} wn_saved;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void enlist(wn_saved *saved) {
    wn_storage *storage = saved->view->storage;
    wn_layout_bounds(wn_layout_of(saved->view), &saved->low, &saved->high);
    pthread_mutex_lock(&lock);
    saved->older = storage->saved;
    if (saved->older) {
        saved->older->newer = saved;
        saved->low = wn_min(saved->low, saved->older->low);
        saved->high = wn_max(saved->high, saved->older->high);
    }
    storage->saved = saved;
    saved->is_listed = true;
    pthread_mutex_unlock(&lock);
}

static void unlist(wn_saved *saved) {
    if (!saved->is_listed) return;
    if (saved->older) saved->older->newer = saved->newer;
    if (saved->newer) {
        saved->newer->older = saved->older;
    } else {
        saved->view->storage->saved = saved->older;
    }
    saved->is_listed = false;
}

typedef struct saving {
    wn_entry *entry;
    const wn_tensor *except;
} saving;

static wn_tensor *save_leaf(wn_context *cx, const wn_tensor *x, const void *argument) {
    const saving *job = argument;
    if (x == job->except || x->is_number) return wn_retain(x);
    wn_tensor *view = wn_tensor_view(cx, x, wn_layout_of(x), false);
    if (!view || wn_numel(x) == 0) return view;
    wn_set_origin(view, (wn_origin){0});
    wn_saved *saved = calloc(1, sizeof *saved);
    if (!saved) {
        wn_release(view);
        wn_fail_memory(cx, sizeof *saved);
        return NULL;
    }
    saved->view = view;
    saved->next_of_entry = job->entry->protected_values;
    job->entry->protected_values = saved;
    enlist(saved);
    return wn_retain(view);
}

wn_tensor *wn_save_value(wn_context *cx, wn_entry *entry, const wn_tensor *x, const wn_tensor *except) {
    saving job = {entry, except};
    return x->node ? wn_expression_rebuild(cx, x, save_leaf, &job) : save_leaf(cx, x, &job);
}

void wn_forget_saved(wn_entry *entry) {
    while (entry->protected_values) {
        wn_saved *saved = entry->protected_values;
        entry->protected_values = saved->next_of_entry;
        pthread_mutex_lock(&lock);
        unlist(saved);
        pthread_mutex_unlock(&lock);
        wn_release(saved->view);
        free(saved);
    }
}

/* The smaller of two copies: of the elements, or of the addresses that they span, as for a codebook. */
static wn_tensor *snapshot(wn_context *cx, const wn_tensor *x) {
    int64_t low, high;
    wn_layout_bounds(wn_layout_of(x), &low, &high);
    wn_array copied;
    wn_array_copy(&copied, &x->array);
    wn_layout_unexpand(&copied.layout);
    bool keeps_layout = x->inherited.is_codebook || high - low < wn_layout_numel(&copied.layout);
    if (keeps_layout) {
        wn_layout_dense(&copied.layout, 1, (const int64_t[]){high - low + 1});
        copied.layout.offset = low;
    }
    WN_OWNED wn_tensor *copy = wn_materialize(cx, wn_backend_of(x), &copied, copied.dtype);
    if (!copy) return NULL;
    wn_layout layout;
    wn_layout_copy(&layout, wn_layout_of(keeps_layout ? x : copy));
    if (keeps_layout) layout.offset -= low;
    wn_layout_broadcast(&layout, wn_ndim(x), wn_shape(x));
    return wn_tensor_view(cx, copy, &layout, true);
}

/* Exchanges what two tensors are views of, so that expressions over the first need not be rebuilt. */
static void exchange(wn_tensor *a, wn_tensor *b) {
    wn_storage *storage = a->storage;
    wn_array array = a->array;
    a->storage = b->storage, a->array = b->array;
    b->storage = storage, b->array = array;
}

static bool overlaps(const wn_tensor *x, int64_t low, int64_t high) {
    int64_t own_low, own_high;
    wn_layout_bounds(wn_layout_of(x), &own_low, &own_high);
    return own_low <= high && low <= own_high;
}

/* Neighbours in the list are often one value, saved twice, and then share a copy. */
static bool move_overlapping(wn_context *cx, wn_storage *storage, int64_t low, int64_t high) {
    WN_OWNED wn_tensor *last_original = NULL;
    const wn_tensor *last_copy = NULL;
    for (wn_saved *saved = storage->saved; saved && saved->low <= high && low <= saved->high;
         saved = saved->older) {
        if (!overlaps(saved->view, low, high)) continue;
        bool is_same = last_copy && wn_same_elements(saved->view, last_original);
        wn_tensor *copy = is_same ? wn_tensor_view(cx, last_copy, wn_layout_of(last_copy), true)
                                  : snapshot(cx, saved->view);
        if (!copy) return false;
        unlist(saved);
        exchange(saved->view, copy);
        wn_release(last_original);
        last_original = copy;
        last_copy = saved->view;
    }
    return true;
}

bool wn_protect_saved(wn_context *cx, const wn_tensor *target, const wn_layout *written) {
    int64_t low, high;
    wn_layout_bounds(written, &low, &high);
    pthread_mutex_lock(&lock);
    bool moved = move_overlapping(cx, target->storage, low, high);
    pthread_mutex_unlock(&lock);
    return moved;
}
